#include "formats/photon_file.h"

#include "base/os/files.h"
#include "base/system.h"
#include "compat/layouts.h"
#include "formats/h5_objects.h"
#include "formats/jdata/array.h"
#include "formats/jdata/members.h"
#include "model/names.h"
#include "transport/baseline.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool damaged(const char *path, const char *why, Log *log) {
    return fail(log, TURBID_BAD_SYNTAX, "cannot replay %s: %s", path, why);
}

/* The legacy formats add 65536 x source. Anything that is no such number becomes 0. */
static int32_t unpack_detector(double packed) {
    if (!(packed >= -1 && packed <= UINT32_MAX))
        return 0;
    int32_t low = (int32_t)((int64_t)packed & (SOURCE_STRIDE - 1));
    return low == SOURCE_STRIDE - 1 ? -1 : low;
}

static uint32_t stamp_of(double stored, double detected, size_t saved) {
    return (stored > 0 && stored <= UINT32_MAX ? (uint32_t)stored : 0) |
           (detected > (double)saved ? STAMP_TRUNCATED : 0);
}

static bool make_columns(PhotonFile *file, bool seeds, bool detectors, bool paths, Log *log) {
    size_t rows = file->count;
    return (!seeds || (file->seeds = allocate(log, rows, SEED_BYTES, "the saved seeds"))) &&
           (!detectors ||
            (file->detectors = allocate(log, rows, sizeof(int32_t), "the saved detectors"))) &&
           (!paths ||
            (file->paths = allocate(log, rows, file->media * sizeof(float), "the saved paths")));
}

static bool read_mch_rows(FILE *stream, const MchHeader *header, size_t first_path,
                          PhotonFile *file, float *row) {
    for (size_t i = 0; i < file->count; i++) {
        if (fread(row, sizeof *row, header->columns, stream) != header->columns)
            return false;
        if (file->detectors)
            file->detectors[i] = unpack_detector(row[0]);
        if (file->paths)
            memcpy(file->paths + i * file->media, row + first_path, file->media * sizeof *row);
    }
    return fread(file->seeds, SEED_BYTES, file->count, stream) == file->count;
}

static bool read_mch(FILE *stream, size_t size, const char *path, PhotonFile *file, Log *log) {
    MchHeader header;
    if (fread(&header, sizeof header, 1, stream) != 1 || header.version != 1)
        return damaged(path, "its header is not that of a .mch file of version 1", log);
    file->count = header.saved;
    file->media = header.media;
    file->stamp = stamp_of(header.stamp, header.detected, file->count);
    bool detectors = header.column_mask & COLUMN_DETECTOR;
    bool paths = (header.column_mask & COLUMN_PATH) && header.media > 0;
    size_t first_path = detectors + (header.column_mask & COLUMN_SCATTERS ? file->media : 0);
    double row_bytes = 4.0 * header.columns + header.seed_bytes;
    if (first_path + (paths ? file->media : 0) > header.columns ||
        (double)size != sizeof header + row_bytes * header.saved)
        return damaged(path, "its size does not match its header", log);
    if (header.seed_bytes != SEED_BYTES || file->count == 0)
        return true;

    float *row = allocate(log, header.columns + (size_t)1, sizeof *row, "a saved photon");
    bool ok = row && make_columns(file, true, detectors, paths, log) &&
              (read_mch_rows(stream, &header, first_path, file, row) ||
               damaged(path, "it ends early", log));
    free(row);
    return ok;
}

/* Leaves `array` empty if the column is absent. */
static bool read_jdata_column(const cJSON *columns, const char *key, const char *path,
                              Tensor *array, Log *log) {
    const cJSON *item = cJSON_GetObjectItem(columns, key);
    if (!item)
        return true;
    char name[1024];
    snprintf(name, sizeof name, "%s: PhotonData.%s", path, key);
    return jdata_read(item, name, array, log) &&
           ((array->rank == 2 && !array->column_major) ||
            damaged(path, "its columns are not row-major tables", log));
}

static bool take_jdata_columns(const Tensor *seeds, const Tensor *detectors, const Tensor *paths,
                               const char *path, PhotonFile *file, Log *log) {
    file->count = seeds->data ? seeds->shape[0] : detectors->shape[0];
    file->media = paths->shape[1];
    if (!seeds->data || file->count == 0)
        return true;
    if (seeds->type != ELEMENT_UINT8 || seeds->shape[1] != SEED_BYTES ||
        (detectors->data && array_count(detectors) != file->count) ||
        (paths->data && paths->shape[0] != file->count))
        return damaged(path, "its columns do not fit together", log);
    if (!make_columns(file, true, detectors->data, paths->data && file->media, log))
        return false;
    memcpy(file->seeds, seeds->data, file->count * SEED_BYTES);
    for (size_t i = 0; file->detectors && i < file->count; i++)
        file->detectors[i] = unpack_detector(element_value(detectors->type, detectors->data, i));
    for (size_t i = 0; file->paths && i < file->count * file->media; i++)
        file->paths[i] = (float)element_value(paths->type, paths->data, i);
    return true;
}

static bool read_jdata_document(const cJSON *document, const char *path, PhotonFile *file,
                                Log *log) {
    const cJSON *columns =
        cJSON_GetObjectItem(cJSON_GetObjectItem(document, "MCXData"), "PhotonData");
    if (!columns)
        return damaged(path, "it has no MCXData.PhotonData", log);
    Tensor seeds = {0};
    Tensor detectors = {0};
    Tensor paths = {0};
    bool ok = read_jdata_column(columns, "seed", path, &seeds, log) &&
              read_jdata_column(columns, "detid", path, &detectors, log) &&
              read_jdata_column(columns, "ppath", path, &paths, log) &&
              take_jdata_columns(&seeds, &detectors, &paths, path, file, log);
    file->stamp = stamp_of(cJSON_GetNumberValue(member_at(document, "MCXData.Info.Stamp")),
                           cJSON_GetNumberValue(member_at(document, "MCXData.Info.DetectedPhoton")),
                           file->count);
    free(seeds.data);
    free(detectors.data);
    free(paths.data);
    return ok;
}

static bool read_jdata(FILE *stream, size_t size, const char *path, PhotonFile *file, Log *log) {
    char *text = allocate(log, size + 1, 1, "the replay file");
    bool ok = text && (fread(text, 1, size, stream) == size || damaged(path, "it ends early", log));
    cJSON *document = NULL;
    if (ok && text[0] == '{' && (text[1] == 'U' || text[1] == 'i')) /* the type of a key's length */
        document = bjdata_parse((const uint8_t *)text, size, path, log);
    else if (ok)
        document = json_parse(text, path, NULL, log);
    free(text);
    ok = document && read_jdata_document(document, path, file, log);
    cJSON_Delete(document);
    return ok;
}

/* False if the dataset is absent or no table. A list counts as a table of one column. */
static bool h5_table_shape(hid_t h5, const char *name, hsize_t shape[2]) {
    int rank = 0;
    shape[1] = 1;
    return H5LTget_dataset_ndims(h5, name, &rank) >= 0 && (rank == 1 || rank == 2) &&
           H5LTget_dataset_info(h5, name, shape, NULL, NULL) >= 0;
}

/* 0 if the attribute is absent or no single number. */
static double h5_number(hid_t h5, const char *object, const char *name) {
    double value = 0;
    return h5_get(h5, object, name, H5T_NATIVE_DOUBLE, 1, &value) ? value : 0;
}

/* HDF5 files hold paths in mm. */
static bool h5_read_paths(hid_t h5, PhotonFile *file) {
    double voxel_mm = h5_number(h5, ".", "voxel_mm");
    bool ok = voxel_mm > 0 && H5LTread_dataset_float(h5, "detected/path", file->paths) >= 0;
    for (size_t i = 0; ok && i < file->count * file->media; i++)
        file->paths[i] = (float)(file->paths[i] / voxel_mm);
    return ok;
}

static bool read_h5_columns(hid_t h5, const char *path, PhotonFile *file, Log *log) {
    hsize_t detectors[2];
    hsize_t seeds[2];
    hsize_t paths[2];
    if (!h5_table_shape(h5, "detected/detector", detectors))
        return true;
    file->count = detectors[0];
    if (file->count == 0 || !h5_table_shape(h5, "detected/seed", seeds))
        return true;
    bool has_paths = h5_table_shape(h5, "detected/path", paths) && paths[1] > 0;
    file->media = has_paths ? paths[1] : 0;
    double bytes = (double)file->count * (SEED_BYTES + 4 + 4.0 * (double)file->media);
    if (detectors[1] != 1 || seeds[0] != file->count || seeds[1] != SEED_BYTES ||
        (has_paths && paths[0] != file->count))
        return damaged(path, "its columns do not fit together", log);
    if (bytes > (double)physical_memory())
        return fail(log, TURBID_NO_MEMORY,
                    "the photons of %s need %.3g GB, more than this machine has", path,
                    bytes / 1e9);
    if (!make_columns(file, true, true, has_paths, log))
        return false;
    return (H5LTread_dataset(h5, "detected/seed", H5T_NATIVE_UINT8, file->seeds) >= 0 &&
            H5LTread_dataset(h5, "detected/detector", H5T_NATIVE_INT32, file->detectors) >= 0 &&
            (!has_paths || h5_read_paths(h5, file))) ||
           damaged(path, "its detected photons are damaged", log);
}

static bool read_h5(const char *path, PhotonFile *file, Log *log) {
    Hdf5Guard guard = hdf5_enter();
    hid_t h5 = h5_open_unlocked(path, 0);
    bool ok = h5 >= 0 ? read_h5_columns(h5, path, file, log)
                      : damaged(path, "it is a damaged HDF5 file", log);
    if (ok)
        file->stamp = stamp_of(h5_number(h5, "detected", "stamp"),
                               h5_number(h5, "detected", "count"), file->count);
    h5_close(h5);
    hdf5_leave(guard);
    return ok;
}

static bool read_any(FILE *stream, const char *path, PhotonFile *file, Log *log) {
    FileFacts facts;
    char start[65] = {0};
    if (!stream_facts(stream, &facts) || facts.kind != KIND_PLAIN ||
        fread(start, 1, sizeof start - 1, stream) < 4 || fseek(stream, 0, SEEK_SET) != 0)
        return damaged(path, "it is empty, or not a plain file", log);
    if (memcmp(start, "MCXH", 4) == 0)
        return read_mch(stream, facts.size, path, file, log);
    if (memcmp(start, "\x89HDF", 4) == 0)
        return read_h5(path, file, log);
    if (strchr(start, '{'))
        return read_jdata(stream, facts.size, path, file, log);
    return damaged(path, "it is not an .h5, .mch, .jdat, .jdt or .jdb file", log);
}

bool photon_file_read(const char *path, PhotonFile *file, Log *log) {
    *file = (PhotonFile){0};
    FILE *stream = open_path(path, "r");
    if (!stream)
        return fail(log, TURBID_FILE_ERROR, "cannot open Session.ReplayFile %s: %s", path,
                    strerror(errno));
    bool ok = read_any(stream, path, file, log);
    fclose(stream);
    return ok;
}

void photon_file_free(PhotonFile *file) {
    free(file->seeds);
    free(file->detectors);
    free(file->paths);
}
