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

/* The edge of the cubes that an affine describes, or 0 if they are none. The thickness of a 2-D
 * domain's one layer does not count. */
static double cube_edge(const Affine *affine, const size_t size[3]) {
    bool flat = (size[0] == 1) + (size[1] == 1) + (size[2] == 1) == 1;
    double mm[3];
    affine_edges(affine, mm);
    for (int a = 0; a < 3; a++) {
        int b = (a + 1) % 3;
        double overlap = 0;
        for (int row = 0; row < 3; row++)
            overlap += affine->rows[row][a] * affine->rows[row][b];
        if (!(flat && (size[a] == 1 || size[b] == 1)) &&
            (!same_length(mm[a], mm[b]) || fabs(overlap) > 1e-3 * mm[a] * mm[b]))
            return 0;
    }
    /* A header's single precision turns 0.1 into 0.100000001. */
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.7g", mm[flat && size[0] == 1]);
    return strtod(digits, NULL);
}

static bool has_edges(const double mm[3], const double other[3]) {
    return same_length(mm[0], other[0]) && same_length(mm[1], other[1]) &&
           same_length(mm[2], other[2]);
}

/* A header has two voxel sizes, pixdim and the sform's, and writers often set only one. Returns 0
 * after an error. `given` is the input's size, or 0. */
static double header_voxel_size(const VolumeRequest *request, const VolumeFile *file,
                                double given) {
    const Placement *header = &file->placement;
    const size_t *size = file->grid.shape + 1;
    const double unset[3] = {1, 1, 1};
    double pixdim[3], sform[3];
    affine_edges(&header->qform, pixdim);
    affine_edges(&header->affine, sform);
    double by_pixdim = cube_edge(&header->qform, size), by_sform = cube_edge(&header->affine, size);
    /* An sform into an atlas's space stretches the subject. */
    bool to_atlas = header->qform_code && header->sform_code >= NIFTI_XFORM_TALAIRACH;
    const double *mm = pixdim;
    double edge = by_pixdim;
    if (has_edges(sform, pixdim)) {
        edge = to_atlas || by_sform > 0 ? by_pixdim : 0;
    } else if (!header->qform_code && has_edges(pixdim, unset)) {
        mm = sform;
        edge = by_sform;
    } else if (!to_atlas && !has_edges(sform, unset)) {
        if (given > 0 && (same_length(by_pixdim, given) || same_length(by_sform, given)))
            return given;
        (void)complain(request->log,
                       "the header of %s has voxels of %g x %g x %g mm in pixdim, but of %g x %g x "
                       "%g mm in its sform: give the true one, a cube, as Domain.LengthUnit",
                       request->path, pixdim[0], pixdim[1], pixdim[2], sform[0], sform[1],
                       sform[2]);
        return 0;
    }
    if (edge == 0)
        (void)complain(request->log,
                       "%s has %svoxels of %g x %g x %g mm; they must be cubes, whatever "
                       "Domain.LengthUnit says: resample it",
                       request->path,
                       same_length(mm[0], mm[1]) && same_length(mm[0], mm[2]) ? "sheared " : "",
                       mm[0], mm[1], mm[2]);
    return edge;
}

/* A file's voxel size counts only where the document gives none. */
static bool settle_voxel_size(const VolumeRequest *request, const VolumeFile *file, bool given,
                              double *voxel_mm) {
    if (file->unit_unknown && !given)
        return complain(request->log,
                        "the length unit of %s is not m, mm or um: give the voxel size as "
                        "Domain.LengthUnit",
                        request->path);
    if (file->voxel_mm == 0 && !file->placement.known)
        return true;
    double edge = file->voxel_mm != 0 ? file->voxel_mm
                                      : header_voxel_size(request, file, given ? *voxel_mm : 0);
    if (!(edge >= 1e-9 && edge <= 1e9))
        return complain(request->log, "%s has voxels of %g mm; they must be from 1e-9 to 1e9 mm",
                        request->path, edge);
    if (!given)
        *voxel_mm = edge;
    return file->unit_unknown || same_length(edge, *voxel_mm) ||
           warn(request->log, "%s has voxels of %g mm, but the input's %g mm is used",
                request->path, edge, *voxel_mm);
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
        !settle_voxel_size(request, file, given, &simulation->scene.voxel_mm))
        return false;
    if (size[0] && memcmp(size, real, 3 * sizeof *size) != 0 &&
        !warn(request->log, "%s is %zu x %zu x %zu; Domain.Dim, %zu x %zu x %zu, is ignored", name,
              real[0], real[1], real[2], size[0], size[1], size[2]))
        return false;
    bool stated = file->placement.known || file->voxel_mm != 0;
    notice(request->log, "Volume: %s has %zu x %zu x %zu voxels along x, y and z, of %g mm (%s)",
           name, real[0], real[1], real[2], simulation->scene.voxel_mm,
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
