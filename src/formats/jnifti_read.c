/* A volume in JSON or Binary JData: JNIfTI, a bare JData array, or a document with Shapes. */
#include "formats/volume_reader.h"

#include "base/text.h"
#include "compat/layouts.h"
#include "formats/jdata/json.h"
#include "formats/jdata/members.h"

#include <stdlib.h>
#include <strings.h>

/* Up to `most` numbers of an array in any notation, row by row. Returns how many. */
static size_t read_numbers(const cJSON *item, size_t most, double *values) {
    if (json_number(item, values))
        return 1;
    Tensor array = {0};
    size_t count = item && jdata_read(item, "", &array, &(Log){0}) ? array_count(&array) : 0;
    count = count < most ? count : most;
    bool turned = array.column_major && array.rank == 2;
    size_t rows = array.shape[0], columns = array.shape[1];
    for (size_t i = 0; i < count; i++)
        values[i] =
            element_value(array.type, array.data, turned ? i % columns * rows + i / columns : i);
    free(array.data);
    return count;
}

static double number_at(const cJSON *header, const char *path) {
    double value = 0;
    (void)read_numbers(member_at(header, path), 1, &value);
    return value;
}

static int form_code(const cJSON *header, const char *key) {
    static const char *const names[] = {"", "scanner", "aligned", "talairach", "mni", "template"};
    const char *name = cJSON_GetStringValue(member(header, key));
    for (int code = 1; code < (int)(sizeof names / sizeof *names); code++)
        if (name ? strncasecmp(name, names[code], strlen(names[code])) == 0
                 : number_at(header, key) == code)
            return code;
    return 0;
}

static void read_frame(const cJSON *header, VolumeFile *file) {
    const char *side = cJSON_GetStringValue(member_at(header, "Orientation.x"));
    NiftiFrame frame = {
        .quaternion = {number_at(header, "Quatern.b"), number_at(header, "Quatern.c"),
                       number_at(header, "Quatern.d")},
        .offset = {number_at(header, "QuaternOffset.x"), number_at(header, "QuaternOffset.y"),
                   number_at(header, "QuaternOffset.z")},
        .qfac = side && (*side == 'l' || *side == 'L') ? -1 : 1,
        .sform_code = member(header, "SForm") ? form_code(header, "SForm") : 1,
        .qform_code = form_code(header, "QForm"),
        .unit = length_unit_code(member_at(header, "Unit.L"))};
    file->unit_unknown = frame.unit < 0;
    size_t sizes = read_numbers(member(header, "VoxelSize"), 3, frame.pixdim);
    if (sizes == 1)
        frame.pixdim[1] = frame.pixdim[2] = frame.pixdim[0];
    double rows[12] = {0};
    bool placed = read_numbers(member(header, "Affine"), 12, rows) == 12;
    if (!sizes && !placed)
        return;
    memcpy(frame.srow, rows, sizeof rows);
    /* MCX writes the identity whatever the voxel size. */
    bool identity = true;
    for (int i = 0; i < 12; i++)
        identity &= rows[i] == (i % 5 == 0);
    if (!placed || (identity && !frame.qform_code))
        frame.sform_code = 0;
    file->placement = placement_of_frame(&frame);
    if (!file->placement.sform_code && !file->placement.qform_code)
        file->placement = placement_of_affine(file->placement.affine);
}

static void drop_detector_marks(Tensor *grid) {
    uint32_t *labels = (void *)grid->data;
    for (size_t i = 0, count = array_count(grid); i < count; i++)
        labels[i] &= ~MASK_DETECTOR_BIT;
}

static cJSON *read_document(const char *path, Log *log) {
    if (!ends_with(path, ".bnii")) {
        char *text = read_text(path, log);
        cJSON *document = text ? json_parse(text, path, NULL, log) : NULL;
        free(text);
        return document;
    }
    uint64_t size = 0;
    FILE *stream = open_file(path, &size, log);
    if (!stream)
        return NULL;
    uint8_t *bytes = allocate(log, size + 1, 1, path);
    cJSON *document = bytes ? bjdata_parse(bytes, fread(bytes, 1, size, stream), path, log) : NULL;
    (void)fclose(stream);
    free(bytes);
    return document;
}

bool read_jnifti(const VolumeRequest *request, VolumeFile *file) {
    file->document = read_document(request->path, request->log);
    if (!file->document)
        return false;
    if (member(file->document, "Shapes"))
        return true;
    const cJSON *root = file->document, *data = member(root, "NIFTIData");
    if (is_jdata_array(root))
        return read_jdata_volume(request->simulation, root, "Domain.VolumeFile", &file->grid,
                                 request->log);
    if (!data)
        return complain(request->log, "%s holds no volume: it needs Shapes or NIFTIData",
                        request->path);
    if (!read_jdata_volume(request->simulation, data, "Domain.VolumeFile.NIFTIData", &file->grid,
                           request->log))
        return false;
    if (request->format <= MEDIA_INTEGER && file->grid.type == ELEMENT_UINT32)
        drop_detector_marks(&file->grid);
    const cJSON *header = member(root, "NIFTIHeader");
    read_frame(header, file);
    return rescale(request, &file->grid, number_at(header, "ScaleSlope"),
                   number_at(header, "ScaleOffset"));
}
