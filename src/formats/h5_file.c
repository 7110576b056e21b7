#include "formats/h5_file.h"

#include "input/load.h"
#include "input/placement.h"

#include <stddef.h>
#include <stdlib.h>

/* Row by row, because netCDF allows an attribute only one axis. */
static bool write_affine(hid_t file, const Simulation *simulation) {
    double matrix[16] = {[15] = 1};
    Placement placement = volume_placement(simulation);
    memcpy(matrix, placement.affine.rows, sizeof placement.affine.rows);
    return h5_set_reals(file, ".", "affine", matrix, 16);
}

static bool write_identity(hid_t file, const Simulation *simulation) {
    return h5_set_count(file, ".", "format_version", H5_FORMAT_VERSION) &&
           h5_set_text(file, ".", "program", "Turbid") &&
           h5_set_text(file, ".", "version", TURBID_VERSION) &&
           h5_set_real(file, ".", "voxel_mm", simulation->scene.voxel_mm) &&
           write_affine(file, simulation);
}

static const char *arithmetic_of(const RunFacts *facts) {
    for (size_t i = 0; i < facts->device_count; i++)
        if (facts->devices[i].photons)
            return facts->reproducible ? facts->devices[i].arithmetic : "mixed";
    return "";
}

static bool write_run(hid_t file, const Result *result) {
    const Simulation *simulation = result->simulation;
    const RunFacts *facts = &result->facts;
    const char output_type[] = {(char)simulation->tallies.output_type, 0};
    return h5_set_count(file, ".", "photons", result->photons) &&
           h5_set_count(file, ".", "seed", simulation->run.seed) &&
           h5_set_count(file, ".", "complete", facts->complete) &&
           h5_set_count(file, ".", "reproducible", facts->reproducible) &&
           h5_set_text(file, ".", "end", END_NAMES[facts->end]) &&
           h5_set_text(file, ".", "arithmetic", arithmetic_of(facts)) &&
           h5_set_real(file, ".", "transport_ms", facts->transport_ms) &&
           h5_set_real(file, ".", "time_start", simulation->tallies.time_start) &&
           h5_set_real(file, ".", "time_end", time_end(&simulation->tallies)) &&
           h5_set_real(file, ".", "gate_width", simulation->tallies.gate_width) &&
           h5_set_real(file, ".", "frequency", simulation->scene.frequency) &&
           h5_set_text(file, ".", "output_type", output_type) &&
           h5_set_count(file, ".", "normalized", result->normalized) &&
           (simulation->run.target.error <= 0 ||
            (h5_set_real(file, ".", "target_error", simulation->run.target.error) &&
             h5_set_real(file, ".", "reached_error", facts->reached_error)));
}

static bool write_energy(hid_t file, const Result *result) {
    const Balance *total = &result->total;
    hid_t group = H5Gcreate2(file, "energy", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = h5_set_real(group, ".", "escaped", balance_escaped(total)) &&
              h5_set_reals(group, ".", "escaped_faces", total->energy + ENERGY_ESCAPED, FACES) &&
              h5_set_count(group, ".", "missed_rays", result->missed_rays);
    for (int account = 0; ok && account < COUNT_MISSED_RAYS; account++)
        if (ENERGY_NAMES[account])
            ok = h5_set_real(group, ".", ENERGY_NAMES[account], total->energy[account]);
    h5_close(group);
    return ok && h5_set_real(file, ".", "launched_energy", total->energy[ENERGY_LAUNCHED]) &&
           h5_set_real(file, ".", "absorbed_fraction", total->absorbed_fraction) &&
           (result->shape.batches < 2 ||
            (h5_set_real(file, ".", "absorbed_fraction_error", total->absorbed_fraction_error) &&
             h5_set_count(file, ".", "batches", result->shape.batches)));
}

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

static bool write_arrays(hid_t file, const Array *arrays, size_t count, int threads, Log *log) {
    for (size_t i = 0; i < count; i++)
        if (!h5_write_array(file, &arrays[i], threads, log))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!h5_label_axes(file, &arrays[i]))
            return false;
    return true;
}

static bool write_counts(hid_t file, const char *group, uint64_t count, uint64_t saved) {
    return h5_set_count(file, group, "count", count) && h5_set_count(file, group, "saved", saved);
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
    const Simulation *simulation = result->simulation;
    return write_identity(file, simulation) && write_run(file, result) &&
           write_energy(file, result) && write_devices(file, &result->facts, log) &&
           h5_write_text(file, "input", job->input) &&
           write_arrays(file, result->arrays, result->array_count, simulation->run.cpu_threads,
                        log) &&
           (!result->detector_count ||
            write_counts(file, "detected", result->detected_count, result->detected_saved)) &&
           (!result->stamp || h5_set_count(file, "detected", "stamp", result->stamp)) &&
           (!simulation->tallies.trajectories ||
            write_counts(file, "trajectories", result->point_count, result->points_saved)) &&
           (!job->extra || job->extra(file, job->user, log));
}

bool h5_write_result(NewFile *file, const Result *result, H5Content *extra, void *user, Log *log) {
    char *input = simulation_to_record(result->simulation, log);
    ResultFile job = {result, input, extra, user};
    bool ok = input && h5_write_image(file, write_result, &job, log);
    free(input);
    return ok;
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
    return write_identity(file, job->simulation) &&
           write_arrays(file, arrays, 2, job->simulation->run.cpu_threads, log);
}

bool h5_write_mask(NewFile *file, const Simulation *simulation, const uint8_t *marks, Log *log) {
    MaskFile job = {simulation, marks};
    return h5_write_image(file, write_mask, &job, log);
}
