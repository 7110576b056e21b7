/* Opening a device and loading a simulation onto it. */
#include "device/cpu.h"
#include "transport/state.h"

#include <lzma.h>
#include <math.h>
#include <stdlib.h>

Transport *transport_open(const Device *device, Log *log) {
    Transport *transport = allocate(log, 1, sizeof *transport, "a transport");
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
    free(transport->case_factors);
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

static bool upload(Transport *transport, BufferName name, HostBuffer bytes, Log *log) {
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
    if (!(params->features & FEATURE(DETECT)))
        return 0;
    u32 kinds = params->features & FEATURE(MOMENTUM)        ? 3
                : params->features & FEATURE(SCATTER_COUNT) ? 2
                                                            : 1;
    return (size_t)kinds * params->media;
}

/* Of one entry of waiting branches, with their history. */
static size_t branch_words(const Params *params) {
    size_t words = BRANCHES_BYTES / sizeof(u32) + history_words(params);
    return params->features & FEATURE(IMPORTANCE) ? (words + 3) / 4 * 4 : 0;
}

static size_t main_word_bytes(const Transport *transport) {
    return transport->long_cells ? sizeof(u64) : sizeof(u32);
}

static double cell_bytes(const Transport *transport) {
    return (double)(main_word_bytes(transport) + 2 * sizeof(u64));
}

/* The device's cells hold as many blocks of the volume as fit, then the detectors' readings. */
static bool plan_cells(Transport *transport, Log *log) {
    const TallyShape *shape = &transport->shape;
    Params *params = &transport->params;
    size_t readings = shape->cells - shape->first_reading;
    params->reading_copies =
        copies_of(readings, transport->problem.tallies->binned_count ? 1 << 20 : 1 << 16, 1, 64);
    params->account_copies = copies_of((size_t)params->batches * params->emitters,
                                       params->cases > 1 ? 8192 : 1024, 1, 256);
    readings *= params->reading_copies;

    size_t held = transport->capacity[BUFFER_MAIN] + transport->capacity[BUFFER_FAINT] +
                  transport->capacity[BUFFER_HIGH];
    double room = 0.75 * (double)(transport->device.runtime->free_memory(transport->queue) + held);
    size_t all = shape->first_account / shape->bins;
    /* Long cells gain far less than a second pass over the photons costs. */
    if ((double)all * params->block_cells + (double)readings > room / cell_bytes(transport))
        transport->long_cells = false;
    double cells = fmin(fmin(room / cell_bytes(transport), NOWHERE - 1.0),
                        (double)transport->device.max_buffer / sizeof(u64));
    double fitting = floor((cells - (double)readings) / params->block_cells);
    bool together = params->features & (FEATURE(SCORES) | FEATURE(JACOBIAN));
    if (fitting < (!all ? 0 : together ? shape->parts : 1) || all > UINT32_MAX)
        return fail(log, TURBID_NO_MEMORY,
                    "%s has room for %.3g GB of tally; one gate and the detectors need %.3g GB",
                    transport->device.name, cells * cell_bytes(transport) / 1e9,
                    (double)(params->block_cells + readings) * cell_bytes(transport) / 1e9);
    uint32_t group = transport->problem.run->gate_group;
    if (group && group < shape->gates)
        fitting = fmin(fitting, (double)group * shape->parts);
    /* The scores of one visit are deposited together. */
    if (together)
        fitting -= fmod(fitting, shape->parts);
    transport->all_blocks = (uint32_t)all;
    transport->resident_blocks = (uint32_t)fmin(fitting, (double)all);
    if (transport->resident_blocks < all)
        params->features |= FEATURE(GAPS);
    params->first_reading = transport->resident_blocks * params->block_cells;
    transport->device_cells = params->first_reading + (u32)readings;
    params->faint_stride = (transport->device_cells + 15) / 16 * 16; /* whole cache lines */
    params->faint_copies =
        params->features & FEATURE(LAYERS) ? copies_of(params->faint_stride, 1 << 18, 1, 64) : 1;
    return true;
}

/* Where the cells lie in memory changes a wide beam's speed by 7 % on an H100. They come before
 * the lanes' buffers, whose sizes vary. */
static bool reserve_cells(Transport *transport, Log *log) {
    /* Gathering leaves the cells empty; after an abandoned run, fresh ones are the quick way. */
    for (int name = BUFFER_MAIN; name <= BUFFER_HIGH && transport->cells_used; name++)
        release_buffer(transport, (BufferName)name);
    transport->cells_used = false;
    size_t cells = transport->device_cells;
    size_t copied = (size_t)(transport->params.faint_copies - 1) * transport->params.faint_stride;
    return reserve_buffer(transport, BUFFER_HIGH, cells * sizeof(u64), log) &&
           reserve_buffer(transport, BUFFER_MAIN, cells * main_word_bytes(transport), log) &&
           reserve_buffer(transport, BUFFER_FAINT, (cells + copied) * sizeof(u64), log);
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

bool clear_lanes(Transport *transport, Log *log) {
    transport->control = (Control){0};
    transport->pace = (Pace){0};
    transport->params.bank.filled = 0;
    transport->unbooked = transport->photons_end = transport->branches = transport->families = 0;
    return reserve_zeros(transport, BUFFER_PARKED, (size_t)transport->params.lanes * PARKED_BYTES,
                         log);
}

static bool reserve_branches(Transport *transport, Log *log) {
    Params *params = &transport->params;
    params->bank = (Bank){.size = 64, .entry_words = (u32)branch_words(params)};
    while (params->bank.size < 2 * params->lanes)
        params->bank.size *= 2;
    size_t entries =
        params->bank.size + (params->follows_lineage ? 0 : (size_t)STACK_DEPTH * params->lanes);
    return reserve_buffer(transport, BUFFER_BRANCHES, entries * branch_words(params) * sizeof(u32),
                          log);
}

static bool reserve_lanes(Transport *transport, Log *log) {
    Params *params = &transport->params;
    size_t lanes = params->lanes;
    size_t detections = params->features & FEATURE(DETECT) ? lanes : 0;
    size_t points = params->features & FEATURE(TRAJECTORIES)
                        ? lanes * (params->passes * params->scatters + 6)
                        : 0;
    return clear_lanes(transport, log) && reserve_branches(transport, log) &&
           reserve_zeros(transport, BUFFER_CONTROL, sizeof(Control) + account_bytes(params), log) &&
           reserve_zeros(transport, BUFFER_CACHE_CHOICE,
                         sizeof(u32) << transport->tuning.cache_bits, log) &&
           reserve_buffer(transport, BUFFER_HISTORY, lanes * history_words(params) * sizeof(u32),
                          log) &&
           reserve_record_buffer(
               transport, BUFFER_DETECTED, &params->detected,
               records_for_detected(transport->problem.scene, transport->problem.tallies),
               detections, log) &&
           reserve_record_buffer(transport, BUFFER_POINTS, &params->points,
                                 records_for_points(transport->problem.tallies), points, log);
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
                    .group_memory = transport->params.features & FEATURE(VOLUME) ? memory : 0,
                    .parameters = &transport->params,
                    .parameter_bytes = sizeof transport->params,
                    .buffers = transport->buffers,
                    .buffer_count = BUFFER_PARKED + 1};
}

static bool tune_and_build(Transport *transport, const PackedScene *packed, Log *log) {
    Params *params = &transport->params;
    size_t lane_words =
        history_words(params) + (STACK_DEPTH + 4) * branch_words(params) +
        records_for_detected(transport->problem.scene, transport->problem.tallies).width;
    transport->tuning = tuning_for(&transport->device, &transport->problem, packed,
                                   params->first_reading, lane_words * sizeof(u32) + PARKED_BYTES);
    params->surface_steps = transport->tuning.surface_steps;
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
static u64 choose_layout(Transport *transport, PackedScene *packed) {
    const Params *params = &packed->params;
    Study *study = transport->studies, *end = study + KEPT_PROGRAMS;
    while (study < end &&
           (study->features != params->features || study->voxels != params->grid.voxels))
        study++;
    if (study == end) {
        study = &transport->studies[transport->study_count++ % KEPT_PROGRAMS];
        *study = (Study){params->features, params->grid.voxels, packed->mean_mus};
    }
    packed->mean_mus = study->mean_mus;
    return params->features | layout_features(&transport->device, packed);
}

static HeldVolume describe_volume(const Scene *scene, const PackedScene *packed, u64 features) {
    const u64 relevant = FEATURE(SURFACES) | FEATURE(LAYERS) | FEATURE(VOXEL_MEDIA) |
                         FEATURE(VOXEL_G_N) | FEATURE(CLEARANCE) | FEATURE(EMBEDDED_LABELS);
    HeldVolume held = {.serial = scene->volume.serial,
                       .features = features & relevant,
                       .label_bits = packed->params.grid.label_bits,
                       .longest_leg = packed->params.longest_leg,
                       .mean_mus = packed->mean_mus};
    if (features & FEATURE(EMBEDDED_LABELS))
        held.features |= features & FEATURE(BRICKS);
    held.media = features & FEATURE(SURFACES) ? packed->params.cavity : 0;
    if (features & FEATURE(VOXEL_MEDIA))
        held.media =
            lzma_crc64((const uint8_t *)scene->media, scene->media_count * sizeof *scene->media,
                       lzma_crc64((const uint8_t *)&scene->voxel_mm, sizeof(double), 0));
    return held;
}

/* Whether the device holds the voxels as this scene needs them. If so, nothing here takes time in
 * proportion to their number. */
static bool reuse_volume(Transport *transport, PackedScene *packed) {
    const Scene *scene = transport->problem.scene;
    const HeldVolume *held = &transport->held;
    if (!held->serial || scene->layers || held->serial != scene->volume.serial)
        return false;
    packed->mean_mus = held->mean_mus;
    packed->params.longest_leg = held->longest_leg;
    u64 features = choose_layout(transport, packed);
    HeldVolume wanted = describe_volume(scene, packed, features);
    if (wanted.features != held->features || wanted.media != held->media ||
        wanted.label_bits != held->label_bits)
        return false;
    packed->params.features = features;
    return true;
}

static bool upload_volume(Transport *transport, PackedScene *packed, Log *log) {
    transport->held.serial = 0;
    if (!pad_volume(packed, &transport->problem, log))
        return false;
    u64 features = packed->params.features = choose_layout(transport, packed);
    if ((features & FEATURE(CLEARANCE) && !add_clearance(packed, log)) ||
        (features & FEATURE(EMBEDDED_LABELS) && !embed_labels(packed, log)) ||
        !upload(transport, BUFFER_LABELS, packed->labels, log) ||
        !upload(transport, BUFFER_CUTS, packed->cuts, log) ||
        !upload(transport, BUFFER_VOXEL_DATA, packed->voxel_data, log))
        return false;
    transport->held = describe_volume(transport->problem.scene, packed, features);
    return true;
}

static bool list_case_factors(Transport *transport, Log *log) {
    const Problem *problem = &transport->problem;
    const TallyShape *shape = &transport->shape;
    free(transport->case_factors);
    uint32_t *factors = transport->case_factors =
        allocate(log, (size_t)shape->cases * MAX_SCORES, sizeof *factors, "the cases");
    for (uint32_t number = 0; factors && number < shape->cases; number++)
        for (uint32_t i = 0; i < problem->tallies->volume_count; i++)
            factors[number * MAX_SCORES + i] =
                (uint32_t)case_unit(problem->scene, problem->tallies, shape, number, i);
    return factors != NULL;
}

static bool load(Transport *transport, const Problem *problem, Log *log) {
    tally_free(transport->tally);
    transport->tally = NULL;
    transport->problem = *problem;
    transport->shape = tally_shape(problem->scene, problem->tallies);
    transport->report = (TransportReport){0};

    PackedScene packed;
    if (!list_case_factors(transport, log) || !pack_scene(&packed, problem, &transport->shape, log))
        return false;
    bool ok = reuse_volume(transport, &packed) || upload_volume(transport, &packed, log);
    transport->params = packed.params;
    transport->long_cells = wants_long_cells(&transport->device, &packed);
    ok = ok && upload(transport, BUFFER_TABLES, packed.tables, log) && plan_cells(transport, log) &&
         tune_and_build(transport, &packed, log) && reserve_cells(transport, log) &&
         reserve_lanes(transport, log);
    release_packed(&packed);
    ok = ok && (!problem->importance || try_importance(transport, log));
    /* Reading waits for the clearing, which is not part of the transport's time. */
    return ok &&
           transport->device.runtime->read(transport->queue, transport->buffers[BUFFER_CONTROL], 0,
                                           sizeof(Control), &transport->control, log);
}

bool transport_load(Transport *transport, const Problem *problem, Log *log) {
    /* If the driver refuses what it did not promise, there is a second try. */
    Device *device = &transport->device;
    uint32_t reported = device->group_memory;
    if (device->unpromised_group_memory) {
        device->group_memory = device->unpromised_group_memory;
        bool loaded = load(transport, problem, log);
        device->group_memory = reported;
        if (loaded)
            return true;
    }
    return load(transport, problem, log);
}

TransportReport transport_report(const Transport *transport) { return transport->report; }
