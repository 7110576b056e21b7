#include "formats/h5_objects.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Below this, a chunk index takes more room than compression saves. */
enum { SMALLEST_COMPRESSED = 8192 };

void h5_close(hid_t id) {
    if (id >= 0)
        H5Idec_ref(id);
}

static hid_t native_type(turbid_type type) {
    const hid_t types[] = {[TURBID_UINT8] = H5T_NATIVE_UINT8,   [TURBID_UINT16] = H5T_NATIVE_UINT16,
                           [TURBID_UINT32] = H5T_NATIVE_UINT32, [TURBID_UINT64] = H5T_NATIVE_UINT64,
                           [TURBID_INT32] = H5T_NATIVE_INT32,   [TURBID_FLOAT32] = H5T_NATIVE_FLOAT,
                           [TURBID_FLOAT64] = H5T_NATIVE_DOUBLE};
    return types[type];
}

hid_t h5_text_type(size_t bytes) {
    hid_t type = H5Tcopy(H5T_C_S1);
    if (H5Tset_size(type, bytes) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0)
        return type;
    h5_close(type);
    return -1;
}

static bool set_attribute(hid_t parent, const char *path, const char *name, hid_t type,
                          hsize_t count, const void *value) {
    hid_t space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR);
    hid_t object = H5Oopen(parent, path, H5P_DEFAULT);
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = H5Awrite(attribute, type, value) >= 0;
    h5_close(attribute);
    h5_close(object);
    h5_close(space);
    return ok;
}

bool h5_set_text(hid_t parent, const char *path, const char *name, const char *text) {
    hid_t type = h5_text_type(H5T_VARIABLE);
    bool ok = set_attribute(parent, path, name, type, 0, &text);
    h5_close(type);
    return ok;
}

bool h5_set_count(hid_t parent, const char *path, const char *name, uint64_t value) {
    return set_attribute(parent, path, name, H5T_NATIVE_UINT64, 0, &value);
}

bool h5_set_real(hid_t parent, const char *path, const char *name, double value) {
    return set_attribute(parent, path, name, H5T_NATIVE_DOUBLE, 0, &value);
}

bool h5_set_reals(hid_t parent, const char *path, const char *name, const double *values,
                  size_t count) {
    return set_attribute(parent, path, name, H5T_NATIVE_DOUBLE, count, values);
}

static hid_t create_dataset(hid_t parent, const char *name, hid_t type, int rank,
                            const size_t *shape, hid_t properties) {
    hsize_t sizes[TURBID_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = shape[axis];
    hid_t space = H5Screate_simple(rank, sizes, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    hid_t dataset = H5Dcreate2(parent, name, type, space, links, properties, H5P_DEFAULT);
    h5_close(links);
    h5_close(space);
    return dataset;
}

bool h5_write_plain(hid_t parent, const char *name, hid_t type, int rank, const size_t *shape,
                    const void *data) {
    hid_t dataset = create_dataset(parent, name, type, rank, shape, H5P_DEFAULT);
    bool ok = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
    h5_close(dataset);
    return ok;
}

/* HDF5 copies a string of variable length four times over, so a long one has a fixed length. */
bool h5_write_text(hid_t parent, const char *name, const char *text) {
    enum { LONGEST_VARIABLE = 1 << 22 };
    size_t length = strlen(text);
    bool fixed = length > LONGEST_VARIABLE;
    hid_t type = h5_text_type(fixed ? length + 1 : H5T_VARIABLE);
    bool ok = h5_write_plain(parent, name, type, 0, NULL, fixed ? text : (const void *)&text);
    h5_close(type);
    return ok;
}

static char *read_string(hid_t dataset, hid_t type) {
    if (H5Tis_variable_str(type) > 0) {
        char *stored = NULL;
        (void)H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (void *)&stored);
        char *text = stored ? strdup(stored) : NULL;
        H5free_memory(stored);
        return text;
    }
    char *text = calloc(H5Tget_size(type) + 1, 1);
    if (text && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text) >= 0)
        return text;
    free(text);
    return NULL;
}

char *h5_read_text(hid_t parent, const char *name) {
    hid_t dataset = H5Dopen2(parent, name, H5P_DEFAULT);
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    bool is_text = H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1;
    char *text = is_text ? read_string(dataset, type) : NULL;
    h5_close(space);
    h5_close(type);
    h5_close(dataset);
    return text;
}

static bool write_compressed(hid_t parent, const Array *array) {
    hid_t properties = H5Pcreate(H5P_DATASET_CREATE), dataset = -1;
    if (h5_plan_chunks(properties, array))
        dataset = create_dataset(parent, array->name, native_type(array->type), array->rank,
                                 array->shape, properties);
    bool ok = dataset >= 0 && h5_write_chunks(dataset, array);
    h5_close(dataset);
    h5_close(properties);
    return ok;
}

bool h5_write_array(hid_t parent, const Array *array, Log *log) {
    bool ok = array_elements(array) * type_bytes(array->type) >= SMALLEST_COMPRESSED
                  ? write_compressed(parent, array)
                  : h5_write_plain(parent, array->name, native_type(array->type), array->rank,
                                   array->shape, array->data);
    ok = ok && (!array->quantity || h5_set_text(parent, array->name, "quantity", array->quantity));
    ok = ok && (!array->units || h5_set_text(parent, array->name, "units", array->units));
    return ok || fail(log, TURBID_NO_MEMORY, "HDF5 could not store /%s; memory may have run out",
                      array->name);
}

/* An axis without coordinates gets an empty scale, which netCDF readers know by this name. */
static hid_t open_scale(hid_t parent, const char *path, const char *axis, size_t size) {
    char nameless[96];
    hid_t scale = H5Dopen2(parent, path, H5P_DEFAULT);
    if (scale < 0) {
        scale = create_dataset(parent, path, H5T_NATIVE_FLOAT, 1, &size, H5P_DEFAULT);
        (void)snprintf(nameless, sizeof nameless,
                       "This is a netCDF dimension but not a netCDF variable.%10zu", size);
        axis = nameless;
    }
    if (H5DSis_scale(scale) > 0 || H5DSset_scale(scale, axis) >= 0)
        return scale;
    h5_close(scale);
    return -1;
}

bool h5_label_axes(hid_t parent, const Array *array) {
    const char *slash = strrchr(array->name, '/');
    int group_length = slash ? (int)(slash - array->name) + 1 : 0;
    hid_t dataset = H5Dopen2(parent, array->name, H5P_DEFAULT);
    bool ok = dataset >= 0;
    for (int axis = 0; ok && axis < array->rank; axis++) {
        char path[128];
        (void)snprintf(path, sizeof path, "%.*s%s", group_length, array->name, array->axes[axis]);
        hid_t scale = open_scale(parent, path, array->axes[axis], array->shape[axis]);
        ok = scale >= 0 && (strcmp(path, array->name) == 0 ||
                            H5DSattach_scale(dataset, scale, (unsigned)axis) >= 0);
        h5_close(scale);
    }
    h5_close(dataset);
    return ok;
}

hid_t h5_open_unlocked(const char *path, size_t cache_bytes) {
    enum { CACHE_SLOTS = 521 }; /* HDF5's own choice */
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    H5Pset_cache(access, 0, CACHE_SLOTS, cache_bytes, 1);
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    h5_close(access);
    return file;
}

bool h5_get(hid_t parent, const char *path, const char *name, hid_t type, size_t count,
            void *values) {
    hid_t attribute = H5Aopen_by_name(parent, path, name, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    bool read = H5Sget_simple_extent_npoints(space) == (hssize_t)count &&
                H5Aread(attribute, type, values) >= 0;
    h5_close(space);
    h5_close(attribute);
    return read;
}
