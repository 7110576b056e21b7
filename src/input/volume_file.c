/* Tells a volume file's format by its name, reads the raw one, and settles the voxel size. */
#include "input/reader.h"

#include "base/os/files.h"
#include "base/text.h"

#include <inttypes.h>
#include <nifti1.h>
#include <stdlib.h>

/* Writers that append a line end or pad a block leave a few bytes. More may be a header. */
enum { MOST_SPARE_BYTES = 64 };

static bool refuse_size(const char *path, uint64_t bytes, MediaFormat format, const size_t size[3],
                        Log *log) {
    size_t voxels = size[0] * size[1] * size[2];
    char fitting[200] = "";
    for (int other = 0; other < MEDIA_FORMATS; other++)
        if (voxels * record_bytes((MediaFormat)other) == bytes)
            (void)snprintf(fitting + strlen(fitting), sizeof fitting - strlen(fitting), "%s%s",
                           *fitting ? " or " : "; it would fit the MediaFormat ",
                           MEDIA_FORMAT_NAMES[other]);
    return complain(
        log,
        "%s has %" PRIu64 " bytes, but Domain.Dim %zu x %zu x %zu in the MediaFormat %s "
        "needs %zu%s",
        path, bytes, size[0], size[1], size[2], MEDIA_FORMAT_NAMES[format],
        voxels * record_bytes(format), *fitting ? fitting : "; a raw volume has no header");
}

/* If the last bytes are voxels, the spare ones are a header, and every voxel would be shifted. */
static bool only_padding_is_left(FILE *file) {
    for (int byte; (byte = fgetc(file)) != EOF;)
        if (!strchr("\r\n ", byte)) /* it finds 0 too */
            return false;
    return true;
}

static bool read_raw(const VolumeRequest *request, VolumeFile *volume) {
    const char *path = request->path;
    const size_t *size = request->size;
    MediaFormat format = request->format;
    Tensor *grid = &volume->grid;
    Log *log = request->log;
    volume->order = request->row_major ? "raw values with z fastest" : "raw values with x fastest";
    if (!size[0] || !size[1] || !size[2])
        return complain(log, "Domain.Dim must give the three sizes of the raw volume %s", path);
    const FormatLayout *layout = &FORMAT_LAYOUTS[format];
    *grid =
        (Tensor){layout->element, 4, {size[0], size[1], size[2], layout->channels}, false, NULL};
    uint64_t bytes = 0;
    FILE *file = check_volume_shape(request->simulation, grid, path, log)
                     ? open_file(path, &bytes, log)
                     : NULL;
    if (!file)
        return false;
    size_t voxels = size[0] * size[1] * size[2];
    size_t needed = voxels * record_bytes(format);
    if (bytes < needed || bytes - needed > MOST_SPARE_BYTES || bytes - needed >= voxels)
        (void)refuse_size(path, bytes, format, size, log);
    else if (bytes == needed ||
             warn(log, "%s has %" PRIu64 " bytes; those after the first %zu are ignored", path,
                  bytes, needed))
        grid->data = allocate(log, needed, 1, path);
    if (grid->data && fread(grid->data, 1, needed, file) != needed)
        log_error(log, TURBID_FILE_ERROR, "cannot read all of %s", path);
    if (grid->data && !only_padding_is_left(file))
        (void)refuse_size(path, bytes, format, size, log);
    (void)fclose(file);
    return all_well(log) && grid_of_records(grid, request->row_major, log);
}

/* ---- The voxel size ---- */

static bool is_flat(const size_t size[3]) {
    return (size[0] == 1) + (size[1] == 1) + (size[2] == 1) == 1;
}

/* The thickness of a 2-D domain's one layer does not count, here and below. */
static bool is_sheared(const Affine *affine, const size_t size[3]) {
    VoxelSize edges = affine_edges(affine);
    for (int a = 0; a < 3; a++) {
        int b = (a + 1) % 3;
        double overlap = 0;
        for (int row = 0; row < 3; row++)
            overlap += affine->rows[row][a] * affine->rows[row][b];
        if (!(is_flat(size) && (size[a] == 1 || size[b] == 1)) &&
            fabs(overlap) > 1e-3 * edges.mm[a] * edges.mm[b])
            return true;
    }
    return false;
}

static VoxelSize edges_in_header(const Affine *affine, const size_t size[3]) {
    VoxelSize edges = affine_edges(affine);
    for (int axis = 0; axis < 3; axis++) {
        /* A header's single precision turns 0.1 into 0.100000001. */
        char digits[32];
        (void)snprintf(digits, sizeof digits, "%.7g", edges.mm[axis]);
        edges.mm[axis] = strtod(digits, NULL);
    }
    for (int axis = 0; is_flat(size) && axis < 3; axis++)
        if (size[axis] == 1)
            edges.mm[axis] = fmin(edges.mm[(axis + 1) % 3], edges.mm[(axis + 2) % 3]);
    return cube_if_nearly(edges);
}

/* A header has two voxel sizes, pixdim and the sform's, and writers often set only one. `given` is
 * the input's size, or NULL. */
static VoxelSize header_voxel_size(const VolumeRequest *request, const VolumeFile *file,
                                   const VoxelSize *given) {
    const Placement *header = &file->placement;
    const size_t *size = file->grid.shape + 1;
    VoxelSize pixdim = affine_edges(&header->qform), sform = affine_edges(&header->affine);
    /* An sform into an atlas's space stretches the subject. */
    bool to_atlas = header->qform_code && header->sform_code >= NIFTI_XFORM_TALAIRACH;
    const Affine *form = &header->qform;
    bool sheared = false;
    if (same_size(sform, pixdim)) {
        sheared = !to_atlas && is_sheared(&header->affine, size);
    } else if (!header->qform_code && same_size(pixdim, cube_of(1))) {
        form = &header->affine;
    } else if (!to_atlas && !same_size(sform, cube_of(1))) {
        if (given && (same_size(edges_in_header(&header->qform, size), *given) ||
                      (same_size(edges_in_header(&header->affine, size), *given) &&
                       !is_sheared(&header->affine, size))))
            return *given;
        (void)complain(request->log,
                       "the header of %s has voxels of %g x %g x %g mm in pixdim, but of %g x %g x "
                       "%g mm in its sform: give the true one as Domain.LengthUnit",
                       request->path, pixdim.mm[0], pixdim.mm[1], pixdim.mm[2], sform.mm[0],
                       sform.mm[1], sform.mm[2]);
    }
    VoxelSize edges = affine_edges(form);
    if (sheared || is_sheared(form, size))
        (void)complain(request->log,
                       "%s has sheared voxels of %g x %g x %g mm; they must have right angles: "
                       "resample it",
                       request->path, edges.mm[0], edges.mm[1], edges.mm[2]);
    return edges_in_header(form, size);
}

/* A file's voxel size counts only where the document gives none. */
static bool settle_voxel_size(const Reader *reader, const VolumeRequest *request,
                              const VolumeFile *file, bool given) {
    if (file->unit_unknown && !given)
        return complain(request->log,
                        "the length unit of %s is not m, mm or um: give the voxel size as "
                        "Domain.LengthUnit",
                        request->path);
    if (file->voxel_size.mm[0] == 0 && !file->placement.known)
        return true;
    const VoxelSize *used = &reader->simulation->provenance->voxel_size;
    VoxelSize own = file->voxel_size.mm[0] != 0
                        ? file->voxel_size
                        : header_voxel_size(request, file, given ? used : NULL);
    for (int axis = 0; axis < 3; axis++)
        if (!(own.mm[axis] >= 1e-9 && own.mm[axis] <= 1e9))
            return complain(request->log,
                            "%s has voxels of %g mm; they must be from 1e-9 to 1e9 mm",
                            request->path, own.mm[axis]);
    if (!given)
        set_voxel_size(reader->simulation, own, request->log);
    /* Templates hold a LengthUnit, which must not squeeze a scan into cubes. */
    if (!is_cube(own) && is_cube(*used) && !cJSON_IsArray(child(reader->domain, "LengthUnit").json))
        return complain(request->log,
                        "%s has voxels of %s mm, but the input gives cubes of %g mm: leave "
                        "Domain.LengthUnit out, or give it all three edges",
                        request->path, size_text(own).text, used->mm[0]);
    return all_well(request->log) &&
           (file->unit_unknown || same_size(own, *used) ||
            warn(request->log, "%s has voxels of %s mm, but the input's %s mm is used",
                 request->path, size_text(own).text, size_text(*used).text));
}

/* ---- The file ---- */

/* Cuts "head.h5:/labels" in two, and returns the second part. */
static const char *split_part(char *name) {
    static const char *const marks[] = {".h5:", ".hdf5:", ".mat:"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        char *mark = strcasestr(name, marks[i]);
        if (mark) {
            mark[strlen(marks[i]) - 1] = 0;
            return mark + strlen(marks[i]);
        }
    }
    return NULL;
}

static bool refuse_format(const VolumeRequest *request, VolumeFile *file) {
    (void)file;
    return complain(request->log,
                    "%s is in a format (%s) that cannot be a volume: convert it to .nii, .nii.gz, "
                    ".hdr, .jnii, .bnii, .npy, .mat, .h5 or raw values",
                    request->path, strrchr(request->path, '.'));
}

/* Without a header beside it, an .img file is raw. */
static bool read_img(const VolumeRequest *request, VolumeFile *file) {
    char *header = nifti_twin(request->path, request->log);
    bool paired = header && path_exists(header);
    free(header);
    return paired ? read_nifti(request, file) : read_raw(request, file);
}

static VolumeReader *reader_for(const char *path) {
    static const struct {
        VolumeReader *read;
        const char *endings[16];
    } kinds[] = {{read_nifti, {".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img.gz"}},
                 {read_img, {".img"}},
                 {read_jnifti, {".json", ".jnii", ".bnii", ".jdat"}},
                 {read_hdf5_volume, {".h5", ".hdf5"}},
                 {read_matlab_volume, {".mat"}},
                 {read_numpy_volume, {".npy"}},
                 {refuse_format,
                  {".mgz", ".mgh", ".nrrd", ".nhdr", ".mha", ".mhd", ".mnc", ".dcm", ".tif",
                   ".tiff", ".npz", ".vtk", ".zip", ".gz"}}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (const char *const *ending = kinds[i].endings; *ending; ending++)
            if (ends_with(path, *ending))
                return kinds[i].read;
    return read_raw;
}

static bool read_and_report(const Reader *reader, const VolumeRequest *request, VolumeFile *file) {
    Simulation *simulation = reader->simulation;
    if (!reader_for(request->path)(request, file))
        return false;
    if (!file->grid.data)
        return true;
    const char *order = file->order ? file->order : "[x, y, z]";
    const size_t *real = file->grid.shape + 1, *size = request->size;
    char name[600];
    (void)snprintf(name, sizeof name, "%.300s%s%s, read as %s,", request->path,
                   *file->part ? ":" : "", file->part, order);
    bool given = voxel_size_is_given(reader->domain, simulation);
    if (!check_axis_order(&file->grid, size, name, request->log) ||
        !settle_voxel_size(reader, request, file, given))
        return false;
    if (size[0] && memcmp(size, real, 3 * sizeof *size) != 0 &&
        !warn(request->log, "%s is %zu x %zu x %zu; Domain.Dim, %zu x %zu x %zu, is ignored", name,
              real[0], real[1], real[2], size[0], size[1], size[2]))
        return false;
    bool stated = file->placement.known || file->voxel_size.mm[0] != 0;
    notice(request->log, "Volume: %s has %zu x %zu x %zu voxels along x, y and z, of %s mm (%s)",
           name, real[0], real[1], real[2], size_text(simulation->provenance->voxel_size).text,
           given    ? "from the input"
           : stated ? "from the file"
                    : "the default");
    return true;
}

bool read_volume_file(const Reader *reader, MediaFormat format, const size_t size[3],
                      VolumeFile *file) {
    Field field = child(reader->domain, "VolumeFile");
    char *root = text_copy(child(reader->domain, "VolumeRoot"));
    cJSON name = {.type = cJSON_String, .valuestring = text_copy(field)};
    VolumeRequest request = {.simulation = reader->simulation,
                             .part = name.valuestring ? split_part(name.valuestring) : NULL,
                             .format = format,
                             .row_major = flag_or(child(reader->domain, "RowMajor"), false),
                             .size = size,
                             .log = reader->log};
    field.json = &name;
    char *path = name.valuestring ? find_file(reader, field, root) : NULL;
    request.path = reader->simulation->provenance->volume_file = path;
    bool read = path && all_well(reader->log) && read_and_report(reader, &request, file);
    free(name.valuestring);
    free(root);
    return read;
}

bool read_map_file(const Reader *reader, Field name, VolumeFile *file) {
    const uint32_t *size = reader->simulation->scene.volume.size;
    cJSON text = {.type = cJSON_String, .valuestring = text_copy(name)};
    VolumeRequest request = {.part = text.valuestring ? split_part(text.valuestring) : NULL,
                             .format = MEDIA_MUA_FLOAT,
                             .row_major = flag_or(child(reader->domain, "RowMajor"), false),
                             .size = (const size_t[]){size[0], size[1], size[2]},
                             .log = reader->log};
    name.json = &text;
    char *path = text.valuestring ? find_file(reader, name, NULL) : NULL;
    request.path = reader->simulation->provenance->pattern_file = path;
    bool read = path && all_well(reader->log) && reader_for(path)(&request, file) &&
                (file->grid.data || complain(reader->log, "%s holds no array", path));
    free(text.valuestring);
    return read;
}
