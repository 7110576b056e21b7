/* Domain.VolumeFile: tells its kind by its name, and reads the raw and the JSON kinds. */
#include "input/volume.h"

#include "input/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

static bool read_raw(const Simulation *simulation, const char *path, MediaFormat format,
                     bool row_major, const size_t size[3], Tensor *grid, Log *log) {
    if (!size[0] || !size[1] || !size[2])
        return complain(log, "Domain.Dim must give the three sizes of the raw volume %s", path);
    const FormatLayout *layout = &FORMAT_LAYOUTS[format];
    *grid =
        (Tensor){layout->element, 4, {size[0], size[1], size[2], layout->channels}, false, NULL};
    uint64_t bytes = 0;
    FILE *file =
        check_volume_shape(simulation, grid, path, log) ? open_file(path, &bytes, log) : NULL;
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
    (void)fclose(file);
    return all_well(log) && grid_of_records(grid, row_major, log);
}

/* By name or by NIfTI's code; 0 if it is neither. A header that does not know means mm. */
static double mm_in(const cJSON *unit) {
    static const struct {
        const char *names; /* each between spaces */
        double mm;
    } by_code[] = {{" unknown ", 1},
                   {" m meter metre meters metres ", 1e3},
                   {" mm millimeter millimetre millimeters millimetres ", 1},
                   {" um micron microns micrometer micrometre ", 1e-3}};
    double code;
    if (!json_number(unit, &code))
        code = is_empty(unit) ? 0 : -1;
    char word[32];
    (void)snprintf(word, sizeof word, " %s ", cJSON_IsString(unit) ? unit->valuestring : "");
    for (size_t i = 0; i < sizeof by_code / sizeof *by_code; i++)
        if (code == (double)i || strcasestr(by_code[i].names, word))
            return by_code[i].mm;
    return 0;
}

static void read_jnifti_voxel_size(const cJSON *header, VolumeFile *file) {
    double scale = mm_in(member_at(header, "Unit.L"));
    file->unit_unknown = scale == 0;
    const cJSON *sizes = member(header, "VoxelSize");
    Tensor array = {0};
    Log quiet = {0};
    if (sizes && jdata_read(sizes, "VoxelSize", &array, &quiet))
        for (size_t axis = 0; axis < 3 && axis < array_count(&array); axis++)
            file->voxel_mm[axis] = scale * element_value(array.type, array.data, axis);
    free(array.data);
}

static bool read_json(const Simulation *simulation, const char *path, VolumeFile *file, Log *log) {
    char *text = read_text(path, log);
    file->document = text ? json_parse(text, path, NULL, log) : NULL;
    free(text);
    if (!file->document)
        return false;
    if (member(file->document, "Shapes"))
        return true;
    Field root = {file->document, "Domain.VolumeFile", log};
    if (is_jdata_array(root.json))
        return read_jdata_volume(simulation, root, &file->grid);
    if (!child(root, "NIFTIData").json)
        return complain(log, "%s holds no volume: it needs Shapes or NIFTIData", path);
    Field header = child(root, "NIFTIHeader");
    double slope = 0;
    double offset = 0;
    (void)json_number(member(header.json, "ScaleSlope"), &slope);
    (void)json_number(member(header.json, "ScaleOffset"), &offset);
    read_jnifti_voxel_size(header.json, file);
    return read_jdata_volume(simulation, child(root, "NIFTIData"), &file->grid) &&
           rescale(&file->grid, slope, offset, log);
}

/* Cuts "head.h5:/labels" in two, and returns the dataset's name. */
static const char *split_dataset(char *name) {
    static const char *const marks[] = {".h5:", ".hdf5:"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        char *mark = strcasestr(name, marks[i]);
        if (mark) {
            mark[strlen(marks[i]) - 1] = 0;
            return mark + strlen(marks[i]);
        }
    }
    return NULL;
}

static bool read_by_kind(const Reader *reader, const char *path, const char *dataset,
                         MediaFormat format, const size_t size[3], VolumeFile *file) {
    const Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    bool row_major = flag_or(child(reader->domain, "RowMajor"), false);
    if (!all_well(log))
        return false;
    if (ends_with(path, ".json") || ends_with(path, ".jnii") || ends_with(path, ".jdat"))
        return read_json(simulation, path, file, log);
    if (ends_with(path, ".nii") || ends_with(path, ".nii.gz") || ends_with(path, ".hdr"))
        return read_nifti(simulation, path, file, log);
    if (ends_with(path, ".h5") || ends_with(path, ".hdf5"))
        return read_hdf5_volume(simulation, path, dataset, row_major, size, &file->grid, log);
    if (ends_with(path, ".bnii") || ends_with(path, ".npy") || ends_with(path, ".mat"))
        return complain(log,
                        "%s is in a format that cannot be a volume: use raw values, .nii, .nii.gz, "
                        ".hdr, .jnii, .json or .h5",
                        path);
    return read_raw(simulation, path, format, row_major, size, &file->grid, log);
}

bool read_volume_file(const Reader *reader, MediaFormat format, const size_t size[3],
                      VolumeFile *file) {
    Field field = child(reader->domain, "VolumeFile");
    char *root = text_copy(child(reader->domain, "VolumeRoot"));
    cJSON name = {.type = cJSON_String, .valuestring = text_copy(field)};
    const char *dataset = name.valuestring ? split_dataset(name.valuestring) : NULL;
    field.json = &name;
    char *path = name.valuestring ? find_file(reader, field, root) : NULL;
    bool read = path && read_by_kind(reader, path, dataset, format, size, file);
    const size_t *real = file->grid.shape + 1;
    if (read && file->grid.data && size[0] && memcmp(size, real, 3 * sizeof *size) != 0)
        read = warn(reader->log, "%s is %zu x %zu x %zu; Domain.Dim, %zu x %zu x %zu, is ignored",
                    path, real[0], real[1], real[2], size[0], size[1], size[2]);
    reader->simulation->volume_file = path;
    free(name.valuestring);
    free(root);
    return read;
}
