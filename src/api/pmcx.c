/* The public calls for bindings, which pass named arrays in and out. */
#include "compat/pmcx.h"

#include "api/context.h"
#include "formats/h5_objects.h"

#include <stdio.h>
#include <stdlib.h>

bool turbid_input_set_fields(turbid_context *context, turbid_input *input,
                             const turbid_field *fields, size_t count) {
    return pmcx_set_fields(input, fields, count, context_begin(context));
}

turbid_fields *turbid_pmcx_run(turbid_context *context, turbid_input *input, unsigned options) {
    Log *log = context_begin(context);
    turbid_fields *fields = allocate(log, 1, sizeof *fields, "the result's fields");
    if (!fields)
        return NULL;
    bool save = options & TURBID_PMCX_SAVE;
    pmcx_state_defaults(input);
    fields->simulation = turbid_simulation_new(context, input);
    if (fields->simulation && pmcx_check(fields->simulation, options, log) &&
        (!save || turbid_simulation_check_output(context, fields->simulation)))
        fields->result = turbid_run(context, fields->simulation);
    if (fields->result && (!save || turbid_result_save(context, fields->result)) &&
        pmcx_lay_out(fields, input, options, log))
        return fields;
    turbid_fields_free(fields);
    return NULL;
}

const turbid_field *turbid_fields_at(const turbid_fields *fields, size_t index) {
    return index < fields->count ? &fields->items[index] : NULL;
}

void turbid_fields_free(turbid_fields *fields) {
    if (!fields)
        return;
    for (size_t i = 0; i < fields->block_count; i++)
        free(fields->blocks[i]);
    turbid_result_free(fields->result);
    turbid_simulation_free(fields->simulation);
    free(fields);
}

/* ---- A stored result ---- */

typedef struct {
    turbid_fields *fields;
    const char *owner;  /* of the attributes that are being read */
    const char *column; /* of the table that is being read, or NULL */
    Log *log;
} Reading;

static turbid_type type_to_read(hid_t stored) {
    size_t bytes = H5Tget_size(stored);
    if (H5Tget_class(stored) == H5T_FLOAT)
        return bytes == 8 ? TURBID_FLOAT64 : TURBID_FLOAT32;
    if (H5Tget_sign(stored) != H5T_SGN_NONE)
        return bytes == 8 ? TURBID_FLOAT64 : TURBID_INT32;
    return bytes == 1   ? TURBID_UINT8
           : bytes == 2 ? TURBID_UINT16
           : bytes == 4 ? TURBID_UINT32
                        : TURBID_UINT64;
}

static bool read_values(const Reading *job, hid_t object, hid_t type, void *data) {
    if (H5Iget_type(object) == H5I_ATTR)
        return H5Aread(object, type, data) >= 0;
    hid_t row = job->column ? H5Tcreate(H5T_COMPOUND, H5Tget_size(type)) : H5Tcopy(type);
    bool read = (!job->column || H5Tinsert(row, job->column, 0, type) >= 0) &&
                H5Dread(object, row, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
    h5_close(row);
    return read;
}

static bool read_numbers(const Reading *job, const char *name, hid_t object, hid_t stored,
                         hid_t space) {
    const hid_t native[] = {H5T_NATIVE_UINT8,  H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                            H5T_NATIVE_UINT64, H5T_NATIVE_INT32,  H5T_NATIVE_FLOAT,
                            H5T_NATIVE_DOUBLE};
    hsize_t sizes[H5S_MAX_RANK];
    size_t shape[TURBID_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (rank < 0 || rank > TURBID_MAX_RANK)
        return false;
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = sizes[rank - 1 - axis];
    turbid_type type = type_to_read(stored);
    size_t count = (size_t)H5Sget_simple_extent_npoints(space);
    void *data = field_memory(job->fields, count, type_bytes(type), job->log);
    return data && (!count || read_values(job, object, native[type], data)) &&
           add_field(job->fields, name, type, rank, shape, data, job->log);
}

/* A text, or a list of them, as JSON. */
static bool read_texts(const Reading *job, const char *name, hid_t object, hid_t stored,
                       hid_t space) {
    bool variable = H5Tis_variable_str(stored) > 0;
    size_t count = (size_t)H5Sget_simple_extent_npoints(space);
    size_t bytes = variable ? sizeof(char *) : H5Tget_size(stored) + 1;
    hid_t type = H5Tcopy(stored);
    char *data = allocate(job->log, count, bytes, name);
    bool read = data &&
                (variable ||
                 (H5Tset_size(type, bytes) >= 0 && H5Tset_strpad(type, H5T_STR_NULLTERM) >= 0)) &&
                read_values(job, object, type, data);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; read && i < count; i++) {
        char *text = variable ? ((char **)(void *)data)[i] : data + i * bytes;
        (void)cJSON_AddItemToArray(list, cJSON_CreateString(text ? text : ""));
        if (variable)
            (void)H5free_memory(text);
    }
    bool scalar = H5Sget_simple_extent_ndims(space) == 0;
    char *json = read && list ? cJSON_PrintUnformatted(scalar ? list->child : list) : NULL;
    char *copy = json ? field_memory(job->fields, strlen(json) + 1, 1, job->log) : NULL;
    turbid_field *field = add_field(job->fields, name, TURBID_UINT8, 0, NULL, copy, job->log);
    if (field && copy)
        field->json = memcpy(copy, json, strlen(json) + 1);
    free(json);
    cJSON_Delete(list);
    free(data);
    h5_close(type);
    return field;
}

/* References between datasets are passed over. */
static bool read_typed(const Reading *job, const char *name, hid_t object, hid_t stored,
                       hid_t space) {
    H5T_class_t kind = H5Tget_class(stored);
    if (kind == H5T_STRING)
        return read_texts(job, name, object, stored, space);
    if (kind == H5T_INTEGER || kind == H5T_FLOAT)
        return read_numbers(job, name, object, stored, space);
    return kind != H5T_NO_CLASS;
}

/* Each column of a table becomes an array of its own. */
static bool read_columns(Reading job, const char *name, hid_t dataset, hid_t row, hid_t space) {
    bool ok = true;
    for (int i = 0; ok && i < H5Tget_nmembers(row); i++) {
        char path[FIELD_NAME_BYTES], *column = H5Tget_member_name(row, (unsigned)i);
        hid_t stored = H5Tget_member_type(row, (unsigned)i);
        job.column = column;
        ok = column && snprintf(path, sizeof path, "%s/%s", name, column) > 0 &&
             read_typed(&job, path, dataset, stored, space);
        h5_close(stored);
        (void)H5free_memory(column);
    }
    return ok;
}

/* A dataset or an attribute, which it closes. */
static bool read_object(const Reading *job, const char *name, hid_t object) {
    bool attribute = H5Iget_type(object) == H5I_ATTR;
    hid_t stored = attribute ? H5Aget_type(object) : H5Dget_type(object);
    hid_t space = attribute ? H5Aget_space(object) : H5Dget_space(object);
    bool table = !attribute && H5Tget_class(stored) == H5T_COMPOUND;
    bool ok = space >= 0 && (table ? read_columns(*job, name, object, stored, space)
                                   : read_typed(job, name, object, stored, space));
    h5_close(space);
    h5_close(stored);
    h5_close(object);
    return ok;
}

static herr_t read_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *user) {
    (void)info;
    const Reading *job = user;
    char path[FIELD_NAME_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", job->owner, name);
    return read_object(job, path, H5Aopen(owner, name, H5P_DEFAULT)) ? 0 : -1;
}

static bool read_attributes(Reading job, hid_t group, const char *owner) {
    job.owner = owner;
    return H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_INC, NULL, read_attribute, &job) >= 0;
}

static herr_t read_link(hid_t file, const char *name, const H5L_info_t *link, void *user) {
    if (link->type != H5L_TYPE_HARD)
        return 0;
    const Reading *job = user;
    hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    if (H5Iget_type(object) == H5I_DATASET) {
        char units[FIELD_NAME_BYTES];
        (void)snprintf(units, sizeof units, "units/%s", name);
        bool ok = H5Aexists(object, "units") <= 0 ||
                  read_object(job, units, H5Aopen(object, "units", H5P_DEFAULT));
        return read_object(job, name, object) && ok ? 0 : -1;
    }
    bool ok = read_attributes(*job, object, name);
    h5_close(object);
    return ok ? 0 : -1;
}

turbid_fields *turbid_load_fields(turbid_context *context, const char *path) {
    Log *log = context_begin(context);
    Reading job = {allocate(log, 1, sizeof(turbid_fields), path), NULL, NULL, log};
    if (!job.fields)
        return NULL;
    Hdf5Guard guard = hdf5_enter();
    hid_t file = h5_open_unlocked(path, 1 << 20);
    bool ours = file >= 0 && H5Aexists(file, "format_version") > 0;
    bool read = ours && read_attributes(job, file, "attrs") &&
                H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, read_link, &job) >= 0;
    h5_close(file);
    hdf5_leave(guard);
    if (read)
        return job.fields;
    if (log->status == TURBID_OK)
        log_error(log, TURBID_FILE_ERROR, "%s %s", path,
                  ours ? "is damaged" : "cannot be opened, or is not an HDF5 result of Turbid");
    turbid_fields_free(job.fields);
    return NULL;
}
