#include "formats/h5_file.h"

#include "formats/nifti_frame.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Attributes ---- */

/* Raw text, because a double cannot hold every seed. */
static bool add_count(cJSON *group, const char *name, uint64_t value) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    return cJSON_AddRawToObject(group, name, digits) != NULL;
}

static bool add_real(cJSON *group, const char *name, double value) {
    return cJSON_AddNumberToObject(group, name, value) != NULL;
}

static bool add_reals(cJSON *group, const char *name, const double *values, int count) {
    return group && cJSON_AddItemToObjectCS(group, name, cJSON_CreateDoubleArray(values, count));
}

static bool add_text(cJSON *group, const char *name, const char *text) {
    return cJSON_AddStringToObject(group, name, text) != NULL;
}

/* Row by row, because netCDF allows an attribute only one axis. */
static bool add_affine(cJSON *root, const Simulation *simulation) {
    double matrix[16] = {[15] = 1};
    Mesh mesh = mesh_on(simulation->tallies.mesh, simulation->scene.volume.size);
    Placement placement = volume_placement(&simulation->scene, &mesh);
    memcpy(matrix, placement.affine.rows, sizeof placement.affine.rows);
    return add_reals(root, "affine", matrix, 16);
}

static bool add_identity(cJSON *root, const Simulation *simulation) {
    VoxelSize size = voxel_size_of(&simulation->scene);
    return add_count(root, "format_version", H5_FORMAT_VERSION) &&
           add_text(root, "program", "Turbid") && add_text(root, "version", TURBID_VERSION) &&
           add_real(root, "voxel_mm", simulation->scene.voxel_mm) &&
           add_reals(root, "voxel_edges_mm", size.mm, 3) && add_affine(root, simulation);
}

static const char *arithmetic_of(const RunFacts *facts) {
    for (size_t i = 0; i < facts->device_count; i++)
        if (facts->devices[i].photons)
            return facts->reproducible ? facts->devices[i].arithmetic : "mixed";
    return "";
}

static bool add_run(cJSON *root, const Result *result) {
    const Simulation *simulation = result->simulation;
    const RunFacts *facts = &result->facts;
    return add_count(root, "photons", result->photons) &&
           add_count(root, "seed", simulation->run.seed) &&
           add_count(root, "complete", facts->complete) &&
           add_count(root, "reproducible", facts->reproducible) &&
           add_text(root, "end", END_NAMES[facts->end]) &&
           add_text(root, "arithmetic", arithmetic_of(facts)) &&
           add_real(root, "transport_ms", facts->transport_ms) &&
           add_real(root, "time_start", simulation->tallies.time_start) &&
           add_real(root, "time_end", time_end(&simulation->tallies)) &&
           add_real(root, "gate_width", simulation->tallies.gate_width) &&
           add_real(root, "frequency", simulation->scene.frequency) &&
           add_text(root, "output_type", simulation->output.type_letters) &&
           add_text(root, "importance", IMPORTANCE_NAMES[simulation->tallies.importance.kind]) &&
           add_count(root, "normalized", result->normalized) &&
           (simulation->run.target.error <= 0 ||
            (add_real(root, "target_error", simulation->run.target.error) &&
             add_real(root, "reached_error", facts->reached_error)));
}

static bool add_energy(cJSON *group, const Result *result) {
    const Balance *total = &result->total;
    bool ok = add_real(group, "escaped", balance_escaped(total)) &&
              add_reals(group, "escaped_faces", total->energy + ENERGY_ESCAPED, FACES) &&
              add_count(group, "missed_rays", result->missed_rays);
    for (int account = 0; ok && account < ACCOUNTS; account++)
        if (ENERGY_NAMES[account])
            ok = add_real(group, ENERGY_NAMES[account], total->energy[account]);
    return ok;
}

/* A mean over several cases would be true of none of them. */
static bool add_shares(cJSON *root, const Result *result) {
    const Balance *total = &result->total;
    bool ok = result->shape.batches < 2 || add_count(root, "batches", result->shape.batches);
    if (result->shape.cases > 1)
        return ok;
    for (Fate fate = 0; ok && result->simulation->scene.layer_count && fate < FATES; fate++)
        ok = add_real(root, FATE_NAMES[fate], fate_share(total, fate));
    return ok && add_real(root, "launched_energy", total->energy[ENERGY_LAUNCHED]) &&
           add_real(root, "specular_fraction", incident_share(total, ENERGY_SPECULAR)) &&
           add_real(root, "missed_fraction", incident_share(total, ENERGY_MISSED)) &&
           add_real(root, "absorbed_fraction", total->absorbed_fraction) &&
           (result->shape.batches < 2 ||
            add_real(root, "absorbed_fraction_error", total->absorbed_fraction_error));
}

static bool add_records(cJSON *group, uint64_t count, uint64_t saved, uint32_t stamp) {
    return add_count(group, "count", count) && add_count(group, "saved", saved) &&
           (!stamp || add_count(group, "stamp", stamp));
}

bool h5_list_attributes(const Result *result, cJSON *groups) {
    cJSON *root = cJSON_AddObjectToObject(groups, "/");
    return add_identity(root, result->simulation) && add_run(root, result) &&
           add_shares(root, result) &&
           add_energy(cJSON_AddObjectToObject(groups, "energy"), result) &&
           (!result->detector_count ||
            add_records(cJSON_AddObjectToObject(groups, "detected"), result->detected_count,
                        result->detected_saved, result->stamp)) &&
           (!result->simulation->tallies.trajectories ||
            add_records(cJSON_AddObjectToObject(groups, "trajectories"), result->point_count,
                        result->points_saved, 0));
}

static bool write_attribute(hid_t file, const char *group, const cJSON *item) {
    if (cJSON_IsRaw(item))
        return h5_set_count(file, group, item->string, strtoull(item->valuestring, NULL, 10));
    if (cJSON_IsString(item))
        return h5_set_text(file, group, item->string, item->valuestring);
    if (cJSON_IsNumber(item))
        return h5_set_real(file, group, item->string, item->valuedouble);
    double *values = calloc((size_t)cJSON_GetArraySize(item), sizeof *values);
    size_t count = 0;
    for (const cJSON *entry = item->child; values && entry; entry = entry->next)
        values[count++] = entry->valuedouble;
    bool ok = values && h5_set_reals(file, group, item->string, values, count);
    free(values);
    return ok;
}

static bool write_attributes(hid_t file, const cJSON *groups) {
    for (const cJSON *group = groups->child; group; group = group->next) {
        if (H5Lexists(file, group->string, H5P_DEFAULT) <= 0)
            h5_close(H5Gcreate2(file, group->string, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        for (const cJSON *item = group->child; item; item = item->next)
            if (!write_attribute(file, group->string, item))
                return false;
    }
    return true;
}

/* ---- Datasets ---- */

typedef struct {
    DeviceRow device;
    double photons_per_ms;
} DeviceLine;

static bool insert_text(hid_t compound, const char *name, size_t offset, size_t bytes) {
    hid_t type = h5_text_type(bytes);
    bool ok = H5Tinsert(compound, name, offset, type) >= 0;
    h5_close(type);
    return ok;
}

hid_t h5_device_type(size_t row_bytes) {
#define TEXT(member)                                                                               \
    insert_text(type, #member, offsetof(DeviceRow, member), sizeof(((DeviceRow *)0)->member))
#define NUMBER(member, native) (H5Tinsert(type, #member, offsetof(DeviceRow, member), native) >= 0)
    hid_t type = H5Tcreate(H5T_COMPOUND, row_bytes);
    size_t speed = offsetof(DeviceLine, photons_per_ms);
    bool ok = TEXT(name) && TEXT(runtime) && TEXT(precision) &&
              NUMBER(photons, H5T_NATIVE_UINT64) && NUMBER(kernel_ms, H5T_NATIVE_DOUBLE) &&
              (row_bytes < sizeof(DeviceLine) ||
               H5Tinsert(type, "photons_per_ms", speed, H5T_NATIVE_DOUBLE) >= 0) &&
              NUMBER(build_ms, H5T_NATIVE_DOUBLE) && NUMBER(groups, H5T_NATIVE_UINT32) &&
              NUMBER(group_size, H5T_NATIVE_UINT32) && NUMBER(registers, H5T_NATIVE_UINT32) &&
              TEXT(host) && TEXT(arithmetic);
    if (!ok)
        h5_close(type);
    return ok ? type : -1;
#undef TEXT
#undef NUMBER
}

static bool write_devices(hid_t file, const RunFacts *facts, Log *log) {
    DeviceLine *lines = allocate(log, facts->device_count, sizeof *lines, "the device table");
    if (!lines)
        return false;
    for (size_t i = 0; i < facts->device_count; i++) {
        const DeviceRow *device = &facts->devices[i];
        lines[i].device = *device;
        lines[i].photons_per_ms = photons_per_ms(device->photons, device->kernel_ms);
    }
    Array table = {
        .name = "devices", .rank = 1, .shape = {facts->device_count}, .axes = {"device"}};
    hid_t type = h5_device_type(sizeof *lines);
    bool ok = type >= 0 && h5_write_plain(file, table.name, type, 1, table.shape, lines) &&
              h5_label_axes(file, &table);
    h5_close(type);
    free(lines);
    return ok;
}

static bool write_arrays(hid_t file, const Array *arrays, size_t count, Log *log) {
    for (size_t i = 0; i < count; i++)
        if (!h5_write_array(file, &arrays[i], log))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!h5_label_axes(file, &arrays[i]))
            return false;
    return true;
}

typedef struct {
    const Result *result;
    const char *input;
    H5Content *extra;
    void *user;
} ResultFile;

static bool write_result(hid_t file, void *user, Log *log) {
    const ResultFile *job = user;
    const Result *result = job->result;
    cJSON *groups = cJSON_CreateObject();
    bool ok = h5_list_attributes(result, groups) && write_devices(file, &result->facts, log) &&
              h5_write_text(file, "input", job->input) &&
              write_arrays(file, result->arrays, result->array_count, log) &&
              write_attributes(file, groups) && (!job->extra || job->extra(file, job->user, log));
    cJSON_Delete(groups);
    return ok;
}

bool h5_write_result(NewFile *file, const Result *result, const char *input, H5Content *extra,
                     void *user, Log *log) {
    ResultFile job = {result, input, extra, user};
    return h5_write_image(file, write_result, &job, log);
}

typedef struct {
    const Simulation *simulation;
    const uint8_t *marks;
} MaskFile;

static bool write_mask(hid_t file, void *user, Log *log) {
    const MaskFile *job = user;
    Array arrays[2] = {labels_array(&job->simulation->scene.volume)};
    arrays[1] = arrays[0];
    arrays[1].name = "detector_marks";
    arrays[1].quantity = "1 where a detector covers the surface";
    arrays[1].type = TURBID_UINT8;
    arrays[1].data = (void *)job->marks;
    cJSON *groups = cJSON_CreateObject();
    bool ok = add_identity(cJSON_AddObjectToObject(groups, "/"), job->simulation) &&
              write_attributes(file, groups) && write_arrays(file, arrays, 2, log);
    cJSON_Delete(groups);
    return ok;
}

bool h5_write_mask(NewFile *file, const Simulation *simulation, const uint8_t *marks, Log *log) {
    MaskFile job = {simulation, marks};
    return h5_write_image(file, write_mask, &job, log);
}
