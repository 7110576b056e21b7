/* Opening a device and loading a simulation onto it. */
#include "device/cpu.h"
#include "transport/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Transport *transport_open(const Device *device, Log *log) {
    Transport *transport = allocate(log, 1, sizeof *transport, "an engine");
    if (!transport)
        return NULL;
    transport->device = *device;
    transport->queue = device->runtime->open(device, log);
    if (!transport->queue) {
        free(transport);
        return NULL;
    }
    return transport;
}

static void release_buffer(Transport *transport, BufferName name) {
    if (transport->buffers[name])
        transport->device.runtime->free_buffer(transport->queue, transport->buffers[name]);
    transport->buffers[name] = NULL;
    transport->capacity[name] = 0;
}

void transport_close(Transport *transport) {
    if (!transport)
        return;
    for (int name = 0; name < BUFFERS; name++)
        release_buffer(transport, (BufferName)name);
    free_programs(transport);
    transport->device.runtime->close(transport->queue);
    tally_free(transport->tally);
    free(transport);
}

/* Allocating on a GPU takes longer than a short run, so a buffer of about the right size stays. */
bool reserve_buffer(Transport *transport, BufferName name, size_t bytes, Log *log) {
    bytes = bytes < 16 ? 16 : bytes;
    if (bytes <= transport->capacity[name] && transport->capacity[name] <= 2 * bytes + (64U << 20))
        return true;
    release_buffer(transport, name);
    transport->buffers[name] = transport->device.runtime->allocate(transport->queue, bytes, log);
    transport->capacity[name] = transport->buffers[name] ? bytes : 0;
    return transport->buffers[name] != NULL;
}

static bool reserve_zeros(Transport *transport, BufferName name, size_t bytes, Log *log) {
    return reserve_buffer(transport, name, bytes, log) &&
           (!bytes || transport->device.runtime->zero(transport->queue, transport->buffers[name], 0,
                                                      bytes, log));
}

static bool upload(Transport *transport, BufferName name, Bytes bytes, Log *log) {
    return reserve_buffer(transport, name, bytes.bytes, log) &&
           (!bytes.bytes ||
            transport->device.runtime->write(transport->queue, transport->buffers[name], 0,
                                             bytes.bytes, bytes.data, log));
}

size_t account_bytes(const Params *params) {
    return (size_t)params->account_copies * params->batches * params->emitters * ACCOUNTS * 2 *
           sizeof(u64);
}

/* The largest power of two, from `least` to `most`, of copies that together have `room` cells. */
static u32 copies_of(size_t cells, size_t room, u32 least, u32 most) {
    u32 copies = most;
    while (copies > least && copies * cells > room)
        copies /= 2;
    return copies;
}

static size_t history_words(const Params *params) {
    if (!(params->features & FEATURE_DETECT))
        return 0;
    u32 kinds = params->features & FEATURE_MOMENTUM        ? 3
                : params->features & FEATURE_SCATTER_COUNT ? 2
                                                           : 1;
    return (size_t)kinds * params->media;
}

static size_t main_word_bytes(const Transport *transport) {
    return transport->long_cells ? sizeof(u64) : sizeof(u32);
}

static double cell_bytes(const Transport *transport) {
    return (double)(main_word_bytes(transport) + 2 * sizeof(u64));
}

/* The planes hold as many blocks of the volume as fit, then the detectors' readings. */
static bool plan_cells(Transport *transport, Log *log) {
    const TallyShape *shape = &transport->shape;
    Params *params = &transport->params;
    size_t readings = shape->cells - shape->first_reading;
    params->reading_copies = copies_of(readings, 1 << 16, 1, 64);
    params->account_copies = copies_of((size_t)params->batches * params->emitters, 1024, 1, 256);
    readings *= params->reading_copies;

    size_t held = transport->capacity[BUFFER_MAIN] + transport->capacity[BUFFER_FAINT] +
                  transport->capacity[BUFFER_HIGH];
    double room = 0.75 * (double)(transport->device.runtime->free_memory(transport->queue) + held);
    size_t all = shape->first_account / shape->voxels;
    /* Long cells gain far less than a second pass over the photons costs. */
    if ((double)all * params->grid.stride_block + (double)readings > room / cell_bytes(transport))
        transport->long_cells = false;
    double cells = fmin(fmin(room / cell_bytes(transport), NOWHERE - 1.0),
                        (double)transport->device.max_buffer / sizeof(u64));
    double fitting = floor((cells - (double)readings) / params->grid.stride_block);
    if (fitting < (all ? 1 : 0) || all > UINT32_MAX)
        return fail(log, TURBID_NO_MEMORY,
                    "%s has room for %.3g GB of tally; one gate and the detectors need %.3g GB",
                    transport->device.name, cells * cell_bytes(transport) / 1e9,
                    (double)(params->grid.stride_block + readings) * cell_bytes(transport) / 1e9);
    uint32_t group = transport->simulation->run.gate_group;
    if (group && group < shape->gates)
        fitting = fmin(fitting, (double)group * shape->parts);
    transport->all_blocks = (uint32_t)all;
    transport->resident_blocks = (uint32_t)fmin(fitting, (double)all);
    if (transport->resident_blocks < all)
        params->features |= FEATURE_GAPS;
    params->first_reading = transport->resident_blocks * params->grid.stride_block;
    transport->device_cells = params->first_reading + (u32)readings;
    return true;
}

static bool reserve_cells(Transport *transport, Log *log) {
    /* Gathering leaves the planes empty; after an abandoned run, fresh ones are the quick way. */
    for (int name = BUFFER_MAIN; name <= BUFFER_HIGH && transport->cells_used; name++)
        release_buffer(transport, (BufferName)name);
    transport->cells_used = false;
    size_t cells = transport->device_cells;
    return reserve_buffer(transport, BUFFER_HIGH, cells * sizeof(u64), log) &&
           reserve_buffer(transport, BUFFER_MAIN, cells * main_word_bytes(transport), log) &&
           reserve_buffer(transport, BUFFER_FAINT, cells * sizeof(u64), log);
}

/* `margin`: the rows that all lanes can write in one round. */
static bool reserve_record_buffer(Transport *transport, BufferName name,
                                  RecordBuffer *record_buffer, Records records, size_t margin,
                                  Log *log) {
    size_t words = transport->device.is_gpu ? 1 << 24 : 1 << 19;
    *record_buffer = (RecordBuffer){.last_wanted = records_last_wanted(&records),
                                    .width = records.width,
                                    .room = (u32)(words / records.width + 1)};
    size_t rows = margin ? record_buffer->room + margin : 0;
    return reserve_buffer(transport, name, rows * record_buffer->width * sizeof(u32), log);
}

static bool reserve_lanes(Transport *transport, Log *log) {
    Params *params = &transport->params;
    size_t lanes = params->lanes;
    size_t detections = params->features & FEATURE_DETECT ? lanes : 0;
    size_t points = params->features & FEATURE_TRAJECTORIES
                        ? lanes * (params->passes * params->scatters + 4)
                        : 0;
    return reserve_zeros(transport, BUFFER_PARKED, lanes * PARKED_BYTES, log) &&
           reserve_zeros(transport, BUFFER_CONTROL, sizeof(Control) + account_bytes(params), log) &&
           reserve_zeros(transport, BUFFER_CACHE_CHOICE,
                         sizeof(u32) << transport->tuning.cache_bits, log) &&
           reserve_buffer(transport, BUFFER_HISTORY, lanes * history_words(params) * sizeof(u32),
                          log) &&
           reserve_record_buffer(transport, BUFFER_DETECTED, &params->detected,
                                 records_for_detected(transport->simulation), detections, log) &&
           reserve_record_buffer(transport, BUFFER_POINTS, &params->points,
                                 records_for_points(transport->simulation), points, log);
}

Launch walk_launch(const Transport *transport) {
    const Tuning *tuning = &transport->tuning;
    uint32_t memory = group_bytes(tuning);
    if (transport->device.runtime == &cpu_runtime)
        memory = transport->params.cache_span <= CPU_PRIVATE_CELLS
                     ? transport->params.cache_span * sizeof(u32)
                     : CPU_CACHE_SLOTS * sizeof(u64);
    return (Launch){.kernel = "walk",
                    .groups = tuning->groups,
                    .group_size = tuning->group_size,
                    .group_memory = transport->params.features & FEATURE_VOLUME ? memory : 0,
                    .parameters = &transport->params,
                    .parameter_bytes = sizeof transport->params,
                    .buffers = transport->buffers,
                    .buffer_count = BUFFER_PARKED + 1};
}

static bool tune_and_build(Transport *transport, const PackedScene *packed, Log *log) {
    Params *params = &transport->params;
    size_t lane_words = history_words(params) + records_for_detected(transport->simulation).width;
    transport->tuning = tuning_for(&transport->device, &transport->simulation->run, packed,
                                   params->first_reading, lane_words * sizeof(u32) + PARKED_BYTES);
    params->passes = transport->tuning.passes;
    params->scatters = transport->tuning.scatters;
    params->crossings = transport->tuning.crossings;
    params->lanes = tuning_lanes(&transport->tuning);
    if (!use_program(transport, log))
        return false;
    Launch launch = walk_launch(transport);
    transport->report.groups = launch.groups;
    transport->report.group_size = launch.group_size;
    return transport->device.runtime->count_registers(transport->queue, transport->program, &launch,
                                                      &transport->report.registers, log);
}

/* The tuning follows from the scattering, and is compiled in. New optical properties in the same
 * study keep the old tuning, since a compilation costs more than a better one would save. */
static void keep_to_study(Transport *transport, PackedScene *packed) {
    Study *study = &transport->study;
    if (study->features != packed->params.features || study->voxels != transport->shape.voxels)
        *study = (Study){packed->params.features, transport->shape.voxels, packed->mean_mus};
    packed->mean_mus = study->mean_mus;
}

static bool load(Transport *transport, const Simulation *simulation, Log *log) {
    tally_free(transport->tally);
    transport->tally = NULL;
    transport->simulation = simulation;
    transport->shape = tally_shape(simulation);
    transport->report = (TransportReport){0};
    transport->control = (Control){0};
    transport->pace = (Pace){0};
    transport->unbooked = transport->photons_end = 0;

    PackedScene packed;
    if (!pack_scene(&packed, simulation, &transport->shape, log))
        return false;
    keep_to_study(transport, &packed);
    packed.params.features |= layout_features(&transport->device, &simulation->run, &packed);
    transport->params = packed.params;
    transport->long_cells = wants_long_cells(&transport->device, &simulation->run, &packed);
    bool ok = !(packed.params.features & FEATURE_CLEARANCE) || add_clearance(&packed, log);
    ok = ok && (!(packed.params.features & FEATURE_EMBEDDED_LABELS) || embed_labels(&packed, log));
    ok = ok && upload(transport, BUFFER_LABELS, packed.labels, log) &&
         upload(transport, BUFFER_VOXEL_DATA, packed.voxel_data, log) &&
         upload(transport, BUFFER_TABLES, packed.tables, log) && plan_cells(transport, log) &&
         tune_and_build(transport, &packed, log) && reserve_lanes(transport, log) &&
         reserve_cells(transport, log);
    release_packed(&packed);
    /* Reading waits for the clearing, which is not part of the transport's time. */
    return ok &&
           transport->device.runtime->read(transport->queue, transport->buffers[BUFFER_CONTROL], 0,
                                           sizeof(Control), &transport->control, log);
}

bool transport_load(Transport *transport, const Simulation *simulation, Log *log) {
    /* NVIDIA's OpenCL reports 48 KB of group memory, but on Hopper it compiles for all that there
     * is. Nothing promises that, so a failure gets a second try. */
    Device *device = &transport->device;
    uint32_t reported = device->group_memory;
    if (device->runtime == &opencl_runtime && strcmp(device->architecture, "sm_90") == 0) {
        device->group_memory = 200 << 10;
        bool loaded = load(transport, simulation, log);
        device->group_memory = reported;
        if (loaded)
            return true;
    }
    return load(transport, simulation, log);
}

TransportReport transport_report(const Transport *transport) { return transport->report; }
