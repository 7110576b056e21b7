#include "formats/snirf.h"

#include "formats/h5_objects.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 1 << 24, NAME_BYTES = 48, PROCESSED_DATA = 99999 };

typedef struct {
    const char *path;
    cJSON *probe;
    Log *log;
} Snirf;

/* ---- Datasets. Writers differ in the types of numbers, and store scalars as arrays of one ---- */

static bool has(hid_t group, const char *name) { return H5Lexists(group, name, H5P_DEFAULT) > 0; }

/* Always false. */
static bool refuse_dataset(const Snirf *snirf, hid_t group, const char *name, const char *fault) {
    char home[200] = "";
    (void)H5Iget_name(group, home, sizeof home);
    return complain(snirf->log, "%s: %s/%s %s", snirf->path, home, name, fault);
}

/* A list of the numbers or, with `columns`, of rows of so many. */
static cJSON *list_of(const double *values, size_t count, size_t columns) {
    if (!columns)
        return cJSON_CreateDoubleArray(values, (int)count);
    cJSON *rows = cJSON_CreateArray();
    for (size_t i = 0; i < count; i += columns)
        (void)cJSON_AddItemToArray(rows, cJSON_CreateDoubleArray(values + i, (int)columns));
    return rows;
}

static cJSON *read_numbers(const Snirf *snirf, hid_t group, const char *name, size_t columns) {
    hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT), space = H5Dget_space(dataset);
    hsize_t sizes[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    double *values = NULL;
    cJSON *list = NULL;
    if (rank < 0 || count < 0)
        (void)refuse_dataset(snirf, group, name, "is missing or damaged");
    else if (count > MOST_VALUES)
        (void)refuse_dataset(snirf, group, name, "is too large for a probe");
    else if (columns && (rank < 1 || rank > 2 || sizes[rank - 1] != columns))
        (void)refuse_dataset(snirf, group, name, "must have a row of coordinates for each optode");
    else
        values = allocate(snirf->log, (size_t)count + 1, sizeof *values, name);
    if (values && count &&
        H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        (void)refuse_dataset(snirf, group, name, "cannot be read as numbers");
    else if (values)
        list = list_of(values, (size_t)count, columns);
    free(values);
    h5_close(space);
    h5_close(dataset);
    return list;
}

static void copy_numbers(const Snirf *snirf, hid_t group, const char *name, size_t columns) {
    if (has(group, name))
        (void)cJSON_AddItemToObject(snirf->probe, name, read_numbers(snirf, group, name, columns));
}

/* Fixed-length text may be padded with spaces. */
static void copy_text(const Snirf *snirf, hid_t group, const char *name) {
    char *text = has(group, name) ? h5_read_text(group, name) : NULL;
    if (text) {
        text[strcspn(text, " ")] = '\0';
        (void)cJSON_AddStringToObject(snirf->probe, name, text);
    }
    free(text);
}

/* Indexed groups count from 1, and the only one may have no number. Negative if there is none. */
static hid_t open_indexed(hid_t parent, const char *stem, unsigned index) {
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s%u", stem, index);
    return H5Gopen2(parent, has(parent, name) || index > 1 ? name : stem, H5P_DEFAULT);
}

/* ---- Channels ---- */

/* SNIRF numbers the fluorescence of each kind of instrument from 51 within its hundred. */
static bool is_fluorescence(double type) { return type < 500 && fmod(type, 100) > 50; }

/* Optical densities and the changes of moments keep their wavelength. Concentrations have none. */
static bool keeps_wavelength(const char *label) {
    static const char *const kept[] = {"dOD", "dMean", "dVar", "dSkew", "mua", "musp"};
    for (size_t i = 0; label && i < sizeof kept / sizeof *kept; i++)
        if (strstr(label, kept[i]))
            return true;
    return false;
}

static double take_first(cJSON *list) {
    double value = cJSON_GetNumberValue(cJSON_GetArrayItem(list, 0));
    cJSON_DeleteItemFromArray(list, 0);
    return value;
}

/* A measurementList has one number in each dataset, and measurementLists has them all. The latter's
 * processed data are taken to be of every wavelength. */
static void read_list(const Snirf *snirf, hid_t group, cJSON *rows) {
    enum { SOURCE, DETECTOR, WAVELENGTH, TYPE, COLUMNS };
    static const char *const names[] = {"sourceIndex", "detectorIndex", "wavelengthIndex",
                                        "dataType"};
    cJSON *columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        columns[i] =
            i <= DETECTOR || has(group, names[i]) ? read_numbers(snirf, group, names[i], 0) : NULL;
    char *label = has(group, "dataTypeLabel") ? h5_read_text(group, "dataTypeLabel") : NULL;
    for (int left = cJSON_GetArraySize(columns[SOURCE]); left > 0; left--) {
        double row[COLUMNS];
        for (int i = 0; i < COLUMNS; i++)
            row[i] = take_first(columns[i]);
        if (is_fluorescence(row[TYPE]))
            (void)refuse_dataset(snirf, group, "dataType",
                                 "is a fluorescence measurement, which has no channel here");
        bool of_all = row[TYPE] == PROCESSED_DATA && !keeps_wavelength(label);
        (void)cJSON_AddItemToArray(rows, cJSON_CreateDoubleArray(row, of_all ? 2 : 3));
    }
    free(label);
    for (int i = 0; i < COLUMNS; i++)
        cJSON_Delete(columns[i]);
}

static herr_t count_list(hid_t group, const char *name, const H5L_info_t *link, void *count) {
    (void)group, (void)link;
    *(unsigned *)count += strncmp(name, "measurementList", strlen("measurementList")) == 0 &&
                          strcmp(name, "measurementLists") != 0;
    return 0;
}

static void read_block(const Snirf *snirf, hid_t block, cJSON *rows) {
    unsigned count = 0;
    if (H5Literate(block, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, count_list, &count) < 0)
        (void)refuse_dataset(snirf, block, "", "is damaged");
    bool joined = !count && has(block, "measurementLists");
    for (unsigned index = 1; index <= count + joined && all_well(snirf->log); index++) {
        hid_t list = open_indexed(block, joined ? "measurementLists" : "measurementList", index);
        if (list < 0)
            (void)refuse_dataset(snirf, block, "measurementList", "must count from 1 without gaps");
        else
            read_list(snirf, list, rows);
        h5_close(list);
    }
}

static void read_channels(const Snirf *snirf, hid_t nirs) {
    cJSON *rows = cJSON_AddArrayToObject(snirf->probe, "measurementList");
    for (unsigned index = 1; all_well(snirf->log); index++) {
        hid_t block = open_indexed(nirs, "data", index);
        if (block < 0)
            break;
        read_block(snirf, block, rows);
        h5_close(block);
    }
}

/* ---- The probe ---- */

static void read_optodes(const Snirf *snirf, hid_t probe) {
    bool solid = has(probe, "sourcePos3D") && has(probe, "detectorPos3D");
    const char *names[] = {solid ? "sourcePos3D" : "sourcePos2D",
                           solid ? "detectorPos3D" : "detectorPos2D"};
    if (!has(probe, names[0]) || !has(probe, names[1]))
        (void)complain(snirf->log, "%s has no positions of sources and detectors", snirf->path);
    for (int i = 0; i < 2; i++)
        copy_numbers(snirf, probe, names[i], solid ? 3 : 2);
    copy_numbers(snirf, probe, "wavelengths", 0);
    copy_text(snirf, probe, "coordinateSystem");
    cJSON *local = has(probe, "useLocalIndex") ? read_numbers(snirf, probe, "useLocalIndex", 0) : 0;
    if (take_first(local) > 0)
        (void)refuse_dataset(snirf, probe, "useLocalIndex",
                             "is set, and the file does not say which optodes a module has");
    cJSON_Delete(local);
}

static void read_recording(const Snirf *snirf, hid_t file, unsigned recording) {
    hid_t nirs = open_indexed(file, "nirs", recording ? recording : 1);
    hid_t probe = H5Gopen2(nirs, "probe", H5P_DEFAULT);
    hid_t tags = H5Gopen2(nirs, "metaDataTags", H5P_DEFAULT);
    if (!recording && has(file, "nirs2")) {
        (void)complain(snirf->log,
                       "%s holds several recordings: choose one with Optode.Probe.Recording",
                       snirf->path);
    } else if (probe < 0) {
        (void)complain(snirf->log, "%s has no group /nirs%.0u/probe, as a SNIRF file has",
                       snirf->path, recording);
    } else {
        read_optodes(snirf, probe);
        copy_text(snirf, tags, "LengthUnit");
        copy_numbers(snirf, tags, "MNE_coordFrame", 0);
        read_channels(snirf, nirs);
    }
    h5_close(tags);
    h5_close(probe);
    h5_close(nirs);
}

cJSON *snirf_read_probe(const char *path, unsigned recording, Log *log) {
    Snirf snirf = {path, cJSON_CreateObject(), log};
    Hdf5Guard guard = hdf5_enter();
    hid_t file = h5_open_unlocked(path, 0);
    if (file < 0)
        log_error(log, TURBID_FILE_ERROR, "cannot open %s as a SNIRF file, which is HDF5", path);
    else
        read_recording(&snirf, file, recording);
    h5_close(file);
    hdf5_leave(guard);
    if (all_well(log))
        return snirf.probe;
    cJSON_Delete(snirf.probe);
    return NULL;
}
