/* A volume in a MATLAB file: the array (x, y, z) or (x, y, z, channel) in a variable, or in a field
 * of one, such as cfg.vol. matio reads the versions up to 7. Version 7.3 is HDF5 and is read as
 * that, since matio locks such a file and does not find the arrays of those that h5py wrote. */
#include "formats/volume_reader.h"

#include "base/text.h"

#include <matio.h>
#include <stdlib.h>
#include <zlib.h>

/* -1 if it is no full, real array. */
static int element_of(const matvar_t *variable) {
    static const enum matio_classes classes[] = {
        MAT_C_UINT8, MAT_C_UINT16, MAT_C_UINT32, MAT_C_UINT64, MAT_C_INT8,  MAT_C_INT16,
        MAT_C_INT32, MAT_C_INT64,  MAT_C_EMPTY,  MAT_C_SINGLE, MAT_C_DOUBLE}; /* by Element */
    for (int type = 0; type <= ELEMENT_DOUBLE; type++)
        if (type != ELEMENT_HALF && classes[type] == variable->class_type && !variable->isComplex)
            return type;
    return -1;
}

static bool is_one_struct(const matvar_t *variable) {
    return variable->class_type == MAT_C_STRUCT && variable->rank == 2 && variable->dims[0] == 1 &&
           variable->dims[1] == 1;
}

static bool could_be_volume(const matvar_t *variable) {
    return variable && element_of(variable) >= 0 && (variable->rank == 3 || variable->rank == 4);
}

static Candidates find_candidates(mat_t *mat) {
    Candidates found = {0};
    for (matvar_t *variable; (variable = Mat_VarReadNextInfo(mat)); Mat_VarFree(variable)) {
        if (!variable->name)
            continue;
        if (could_be_volume(variable))
            add_candidate(&found, "", "", variable->name);
        unsigned fields = is_one_struct(variable) ? Mat_VarGetNumberOfFields(variable) : 0;
        for (unsigned i = 0; i < fields; i++)
            if (could_be_volume(Mat_VarGetStructFieldByIndex(variable, i, 0)))
                add_candidate(&found, variable->name, ".", Mat_VarGetStructFieldnames(variable)[i]);
    }
    (void)Mat_Rewind(mat);
    return found;
}

bool check_matlab_shape(const VolumeRequest *request, VolumeFile *file) {
    Tensor *array = &file->grid;
    /* MCXLAB puts the channels first. */
    size_t first = array->shape[0];
    if (array->rank == 4 && (first == 1 || first == 2 || first == 4 || first == 8) &&
        first != request->size[0])
        return complain(request->log,
                        "%s:%s is %zu x %zu x %zu x %zu, so its channels seem to come first; they "
                        "must be the last axis: save permute(vol, [2 3 4 1]), or give Domain.Dim "
                        "if they are",
                        request->path, file->part, first, array->shape[1], array->shape[2],
                        array->shape[3]);
    return check_volume_shape(request->simulation, array, request->path, request->log);
}

static bool read_shape(const VolumeRequest *request, const matvar_t *variable, VolumeFile *file) {
    Tensor *array = &file->grid;
    int type = element_of(variable);
    if (type < 0 || variable->rank > TURBID_MAX_RANK)
        return complain(request->log, "%s:%s must be a full array of integers or real numbers",
                        request->path, file->part);
    *array = (Tensor){.type = (Element)type, .rank = variable->rank, .column_major = true};
    for (int axis = 0; axis < array->rank; axis++)
        array->shape[axis] = variable->dims[axis];
    return check_matlab_shape(request, file);
}

/* `whole` is the variable that is, or holds, `variable`. */
static bool read_values(const VolumeRequest *request, mat_t *mat, matvar_t *whole,
                        const matvar_t *variable, Tensor *array) {
    size_t bytes = array_count(array) * element_bytes(array->type);
    if (Mat_VarReadDataAll(mat, whole) != 0 || !variable->data || variable->nbytes != bytes)
        return fail(request->log, TURBID_BAD_SYNTAX, "%s is damaged or cut short", request->path);
    array->data = allocate(request->log, bytes, 1, request->path);
    if (array->data)
        memcpy(array->data, variable->data, bytes);
    return array->data != NULL;
}

static bool read_variable(const VolumeRequest *request, mat_t *mat, VolumeFile *file) {
    Candidates found = find_candidates(mat);
    if (!request->part && found.count != 1)
        return refuse_candidates(request, &found, "variable");
    char name[sizeof file->part];
    (void)snprintf(name, sizeof name, "%.199s", request->part ? request->part : found.names);
    memcpy(file->part, name, sizeof name);
    char *rest = name;
    matvar_t *whole = Mat_VarReadInfo(mat, strsep(&rest, "."));
    matvar_t *variable = whole;
    while (variable && rest)
        variable = is_one_struct(variable)
                       ? Mat_VarGetStructFieldByName(variable, strsep(&rest, "."), 0)
                       : NULL;
    bool read = variable ? read_shape(request, variable, file) &&
                               read_values(request, mat, whole, variable, &file->grid)
                         : refuse_candidates(request, &found, "variable");
    Mat_VarFree(whole);
    return read;
}

/* Whether the next `bytes` are one zlib stream with the right checksum. */
static bool inflates(FILE *stream, size_t bytes) {
    uint8_t packed[1 << 14], plain[1 << 14];
    z_stream zlib = {0};
    int status = inflateInit(&zlib);
    while (status == Z_OK) {
        if (!zlib.avail_in) {
            zlib.next_in = packed;
            zlib.avail_in =
                (uInt)fread(packed, 1, bytes < sizeof packed ? bytes : sizeof packed, stream);
            bytes -= zlib.avail_in;
        }
        zlib.next_out = plain;
        zlib.avail_out = sizeof plain;
        status = inflate(&zlib, Z_NO_FLUSH);
    }
    (void)inflateEnd(&zlib);
    return status == Z_STREAM_END;
}

/* matio gives zeros, and no error, for data that is missing or does not inflate. Each variable
 * starts with its type and its length. */
static bool variables_are_whole(FILE *stream, uint64_t size, bool swapped) {
    for (uint64_t at = (uint64_t)ftello(stream); at + 8 <= size;) {
        uint32_t tag[2];
        if (fseeko(stream, (off_t)at, SEEK_SET) != 0 || fread(tag, sizeof tag, 1, stream) != 1)
            return false;
        for (int i = 0; swapped && i < 2; i++)
            tag[i] = __builtin_bswap32(tag[i]);
        at += sizeof tag + tag[1];
        if (at > size || (tag[0] == MAT_T_COMPRESSED && !inflates(stream, tag[1])))
            return false;
    }
    return true;
}

/* MAT_FT_UNDEFINED after an error. */
static enum mat_ft check_file(const char *path, Log *log) {
    uint64_t size = 0;
    FILE *stream = open_file(path, &size, log);
    if (!stream)
        return MAT_FT_UNDEFINED;
    struct {
        char text[124];
        uint16_t version;
        char order[2];
    } header = {0};
    bool whole = fread(&header, sizeof header, 1, stream) == 1;
    bool swapped = memcmp(header.order, "MI", 2) == 0;
    int version = swapped ? __builtin_bswap16(header.version) : header.version;
    if (!whole || (version != MAT_FT_MAT5 && version != MAT_FT_MAT73))
        log_error(log, TURBID_BAD_SYNTAX,
                  "%s is no MATLAB file of version 5 or later (Octave writes one with save -v7)",
                  path);
    else if (version == MAT_FT_MAT5 && !variables_are_whole(stream, size, swapped))
        log_error(log, TURBID_BAD_SYNTAX, "%s is damaged or cut short", path);
    (void)fclose(stream);
    return all_well(log) ? (enum mat_ft)version : MAT_FT_UNDEFINED;
}

bool read_matlab_volume(const VolumeRequest *request, VolumeFile *file) {
    enum mat_ft version = check_file(request->path, request->log);
    if (version != MAT_FT_MAT5)
        return version == MAT_FT_MAT73 && read_matlab_hdf5(request, file);
    mat_t *mat = Mat_Open(request->path, MAT_ACC_RDONLY);
    if (!mat)
        return fail(request->log, TURBID_FILE_ERROR, "cannot open %s as a MATLAB file",
                    request->path);
    bool read = read_variable(request, mat, file);
    (void)Mat_Close(mat);
    return read && make_grid(&file->grid, request->log);
}
