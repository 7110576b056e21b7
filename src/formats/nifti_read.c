/* NIfTI-1, NIfTI-2 and Analyze volumes, in either byte order, gzipped or not. The voxels are taken
 * in the file's own order, and its orientation passes to the results.
 *
 * nifti_clib decodes the header. Its functions that open files are not used: they print their
 * errors, may take the data from another file of a like name, and replace NaN, our outside, by 0.
 */
#include "formats/volume_reader.h"

#include "base/os/files.h"
#include "base/text.h"
#include "compat/layouts.h"

#include <ctype.h>
#include <nifti2_io.h>
#include <stddef.h>
#include <stdlib.h>
#include <zlib.h>

typedef struct {
    union {
        nifti_1_header one; /* or Analyze's, which lacks the magic */
        nifti_2_header two;
    };
    bool is_two, swapped;
    int16_t origin[3]; /* SPM's, in an Analyze header: the voxel at (0, 0, 0), counted from 1 */
} Header;

#define FIELD(header, name) ((header)->is_two ? (header)->two.name : (header)->one.name)

static bool read_header(gzFile stream, const char *path, Header *header, Log *log) {
    int got = gzread(stream, &header->two, sizeof header->two);
    int size = header->one.sizeof_hdr;
    header->swapped = size != sizeof header->one && size != sizeof header->two;
    if (header->swapped)
        nifti_swap_4bytes(1, &size);
    header->is_two = size == sizeof header->two && NIFTI_VERSION(header->two) == 2;
    if ((size != sizeof header->one && !header->is_two) || got < size)
        return fail(log, TURBID_BAD_SYNTAX, "%s does not start with a NIfTI header", path);
    if (!header->is_two && !NIFTI_VERSION(header->one))
        memcpy(header->origin, (const char *)&header->one + offsetof(nifti_analyze75, originator),
               sizeof header->origin);
    if (header->swapped)
        nifti_swap_2bytes(3, header->origin);
    if (header->swapped && header->is_two)
        nifti_swap_as_nifti2(&header->two);
    else if (header->swapped)
        nifti_swap_as_nifti1(&header->one);
    return true;
}

/* It refuses every header of which nifti_clib would complain on stderr. */
static bool read_shape(const Header *header, const char *path, Tensor *array, Log *log) {
    static const int codes[] = {
        [ELEMENT_UINT8] = DT_UINT8,   [ELEMENT_UINT16] = DT_UINT16, [ELEMENT_UINT32] = DT_UINT32,
        [ELEMENT_UINT64] = DT_UINT64, [ELEMENT_INT8] = DT_INT8,     [ELEMENT_INT16] = DT_INT16,
        [ELEMENT_INT32] = DT_INT32,   [ELEMENT_INT64] = DT_INT64,   [ELEMENT_SINGLE] = DT_FLOAT32,
        [ELEMENT_DOUBLE] = DT_FLOAT64};
    int code = FIELD(header, datatype);
    int type = ELEMENT_DOUBLE;
    while (type >= 0 && (code == DT_UNKNOWN || codes[type] != code))
        type--;
    if (type < 0)
        return complain(log,
                        "%s has the NIfTI datatype %d (%s); it must hold integers or real numbers",
                        path, code, nifti_datatype_string(code));
    int64_t rank = FIELD(header, dim[0]);
    if (rank < 1 || rank > 7)
        return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: it claims %" PRId64 " axes", path,
                    rank);
    *array = (Tensor){.type = (Element)type, .column_major = true};
    for (int axis = 1; axis <= rank; axis++) {
        int64_t size = FIELD(header, dim[axis]);
        if (size < 1 || size > INT32_MAX)
            return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: axis %d has the size %" PRId64,
                        path, axis, size);
        /* NIfTI keeps vectors on the fifth axis, after a time axis of 1. */
        if (axis <= 3 || size > 1)
            array->shape[array->rank++] = (size_t)size;
    }
    return true;
}

static NiftiFrame frame_of(const nifti_image *image) {
    NiftiFrame frame = {.pixdim = {image->dx, image->dy, image->dz},
                        .quaternion = {image->quatern_b, image->quatern_c, image->quatern_d},
                        .offset = {image->qoffset_x, image->qoffset_y, image->qoffset_z},
                        .qfac = image->qfac,
                        .sform_code = image->sform_code,
                        .qform_code = image->qform_code,
                        .unit = image->xyz_units};
    memcpy(frame.srow, image->sto_xyz.m, sizeof frame.srow);
    return frame;
}

/* SPM and nibabel mirror x about the origin, which becomes the sform. ITK ignores the origin and
 * takes the axes as left, posterior and superior, which becomes the qform. */
static void place_at_origin(const Header *header, NiftiFrame *frame) {
    const int16_t *origin = header->origin;
    if (!origin[0] && !origin[1] && !origin[2])
        return;
    for (int axis = 0; axis < 3; axis++) {
        int size = header->one.dim[axis + 1];
        if (origin[axis] <= -size || origin[axis] >= 2 * size)
            return; /* the field holds text */
        double step = fabs(frame->pixdim[axis]) * (axis == 0 ? -1 : 1);
        frame->srow[axis][axis] = step;
        frame->srow[axis][3] = step * (1 - origin[axis]);
    }
    frame->sform_code = NIFTI_XFORM_ALIGNED_ANAT;
    frame->qform_code = NIFTI_XFORM_SCANNER_ANAT;
    frame->quaternion[2] = 1;
}

static bool read_values(gzFile stream, double offset, const char *path, Tensor *array, Log *log) {
    if (!(offset >= 0 && offset <= 1e9))
        return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: its data offset is %g", path, offset);
    size_t bytes = array_count(array) * element_bytes(array->type);
    array->data = allocate(log, bytes, 1, path);
    if (!array->data)
        return false;
    size_t got =
        gzseek(stream, (z_off_t)offset, SEEK_SET) < 0 ? 0 : gzfread(array->data, 1, bytes, stream);
    int status = Z_OK;
    (void)gzgetc(stream); /* reaching the end tests gzip's checksum */
    (void)gzerror(stream, &status);
    if (got != bytes || status != Z_OK)
        return fail(log, TURBID_BAD_SYNTAX,
                    "%s is damaged or cut short: its header asks for %zu bytes of data, and %zu "
                    "could be read",
                    path, bytes, status == Z_OK ? got : 0);
    return true;
}

static gzFile open_stream(const char *path, Log *log) {
    gzFile stream = gzdopen(open_descriptor(path), "rb");
    if (!stream)
        log_error(log, TURBID_FILE_ERROR, "cannot read %s", path);
    return stream;
}

static bool is_image_name(const char *path) {
    return ends_with(path, ".img") || ends_with(path, ".img.gz");
}

char *nifti_twin(const char *path, Log *log) {
    if (!is_image_name(path) && !ends_with(path, ".hdr") && !ends_with(path, ".hdr.gz"))
        return NULL;
    size_t stem = strlen(path) - strlen(ends_with(path, ".gz") ? "img.gz" : "img");
    static const char *const endings[2][2] = {{"img", "IMG"}, {"hdr", "HDR"}};
    return format_text(log, "%.*s%s%s", (int)stem, path,
                       endings[is_image_name(path)][isupper((unsigned char)path[stem]) != 0],
                       path + stem + 3);
}

bool rescale(const VolumeRequest *request, Tensor *grid, double slope, double offset) {
    offset = isfinite(offset) ? offset : 0;
    if (!isfinite(slope) || slope == 0 || (slope == 1 && offset == 0))
        return true;
    size_t count = array_count(grid);
    double *values = allocate(request->log, count, sizeof *values, "the volume");
    if (!values)
        return false;
    /* A writer that spreads real numbers over an integer type's range misses each label by up to
     * half a step, and by the rounding of the header's two floats. */
    bool labels =
        request->format <= MEDIA_INTEGER && grid->shape[0] == 1 && grid->type < ELEMENT_HALF;
    for (size_t i = 0; i < count; i++) {
        double value = slope * element_value(grid->type, grid->data, i) + offset;
        double slack = fmin(0.51 * fabs(slope) + 1e-6 * (fabs(value) + fabs(offset)), 0.25);
        values[i] = labels && fabs(value - round(value)) < slack ? round(value) : value;
    }
    free(grid->data);
    grid->data = (uint8_t *)values;
    grid->type = ELEMENT_DOUBLE;
    return true;
}

/* `image_path` is NULL if the data follows the header. */
static bool read_image(const VolumeRequest *request, const Header *header, gzFile stream,
                       const char *image_path, Tensor *array) {
    Log *log = request->log;
    double offset = header->is_two ? (double)header->two.vox_offset : header->one.vox_offset;
    if (!image_path)
        return read_values(stream, fmax(offset, header->one.sizeof_hdr + 4), request->path, array,
                           log);
    stream = open_stream(image_path, log);
    bool read = stream && read_values(stream, offset, image_path, array, log);
    (void)gzclose(stream);
    return read;
}

static bool interpret(const VolumeRequest *request, const Header *header, VolumeFile *file) {
    Tensor *array = &file->grid;
    nifti_image *image = header->is_two ? nifti_convert_n2hdr2nim(header->two, NULL)
                                        : nifti_convert_n1hdr2nim(header->one, NULL);
    if (!image)
        return fail(request->log, TURBID_NO_MEMORY, "out of memory for a NIfTI header");
    NiftiFrame frame = frame_of(image);
    place_at_origin(header, &frame);
    file->placement = placement_of_frame(&frame);
    if (strcmp(image->intent_name, MASK_INTENT) == 0)
        array->shape[3] = 1; /* the labels come first */
    if (header->swapped && image->swapsize > 1)
        nifti_swap_Nbytes((int64_t)array_count(array), image->swapsize, array->data);
    nifti_image_free(image);
    /* SPM scales Analyze files by the same fields, which nifti_clib reads only from NIfTI. */
    return make_grid(array, request->log) &&
           rescale(request, array, FIELD(header, scl_slope), FIELD(header, scl_inter));
}

bool read_nifti(const VolumeRequest *request, VolumeFile *file) {
    Log *log = request->log;
    char *twin = nifti_twin(request->path, log);
    bool by_image = twin && is_image_name(request->path);
    const char *path = by_image ? twin : request->path;
    Header header = {0};
    gzFile stream = all_well(log) ? open_stream(path, log) : NULL;
    bool read = stream && read_header(stream, path, &header, log) &&
                read_shape(&header, path, &file->grid, log) &&
                check_volume_shape(request->simulation, &file->grid, path, log) &&
                read_image(request, &header, stream, by_image ? request->path : twin, &file->grid);
    (void)gzclose(stream);
    free(twin);
    return read && interpret(request, &header, file);
}
