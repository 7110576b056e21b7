/* Opening a device and loading a simulation onto it. */
#include "engine/state.h"
#include "runtime/cpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Engine *engine_open(const Device *device, Log *log) {
    Engine *engine = allocate(log, 1, sizeof *engine, "an engine");
    if (!engine)
        return NULL;
    engine->device = *device;
    engine->queue = device->runtime->open(device, log);
    if (!engine->queue) {
        free(engine);
        return NULL;
    }
    return engine;
}

static void release_buffer(Engine *engine, BufferName name) {
    if (engine->buffers[name])
        engine->device.runtime->free_buffer(engine->queue, engine->buffers[name]);
    engine->buffers[name] = NULL;
    engine->capacity[name] = 0;
}

void engine_close(Engine *engine) {
    if (!engine)
        return;
    for (int name = 0; name < BUFFERS; name++)
        release_buffer(engine, (BufferName)name);
    free_programs(engine);
    engine->device.runtime->close(engine->queue);
    tally_free(engine->tally);
    free(engine);
}

/* Allocating on a GPU takes longer than a short run, so a buffer of about the right size stays. */
bool reserve_buffer(Engine *engine, BufferName name, size_t bytes, Log *log) {
    bytes = bytes < 16 ? 16 : bytes;
    if (bytes <= engine->capacity[name] && engine->capacity[name] <= 2 * bytes + (64U << 20))
        return true;
    release_buffer(engine, name);
    engine->buffers[name] = engine->device.runtime->allocate(engine->queue, bytes, log);
    engine->capacity[name] = engine->buffers[name] ? bytes : 0;
    return engine->buffers[name] != NULL;
}

static bool reserve_zeros(Engine *engine, BufferName name, size_t bytes, Log *log) {
    return reserve_buffer(engine, name, bytes, log) &&
           (!bytes ||
            engine->device.runtime->zero(engine->queue, engine->buffers[name], 0, bytes, log));
}

static bool upload(Engine *engine, BufferName name, Bytes bytes, Log *log) {
    return reserve_buffer(engine, name, bytes.bytes, log) &&
           (!bytes.bytes || engine->device.runtime->write(engine->queue, engine->buffers[name], 0,
                                                          bytes.bytes, bytes.data, log));
}

size_t account_bytes(const Job *job) {
    return (size_t)job->account_copies * job->batches * job->emitters * ACCOUNTS * 2 * sizeof(u64);
}

/* The largest power of two, from `least` to `most`, of copies that together have `room` cells. */
static u32 copies_of(size_t cells, size_t room, u32 least, u32 most) {
    u32 copies = most;
    while (copies > least && copies * cells > room)
        copies /= 2;
    return copies;
}

static size_t history_words(const Job *job) {
    if (!(job->features & FEATURE_DETECT))
        return 0;
    u32 kinds = job->features & FEATURE_MOMENTUM        ? 3
                : job->features & FEATURE_SCATTER_COUNT ? 2
                                                        : 1;
    return (size_t)kinds * job->media;
}

static size_t main_word_bytes(const Engine *engine) {
    return engine->long_cells ? sizeof(u64) : sizeof(u32);
}

static double cell_bytes(const Engine *engine) {
    return (double)(main_word_bytes(engine) + 2 * sizeof(u64));
}

/* The planes hold as many blocks of the volume as fit, then the detectors' readings. */
static bool plan_planes(Engine *engine, Log *log) {
    const TallyShape *shape = &engine->shape;
    Job *job = &engine->job;
    size_t readings = shape->cells - shape->first_reading;
    job->reading_copies = copies_of(readings, 1 << 16, 1, 64);
    job->account_copies = copies_of((size_t)job->batches * job->emitters, 1024, 1, 256);
    readings *= job->reading_copies;

    size_t held = engine->capacity[BUFFER_MAIN] + engine->capacity[BUFFER_FAINT] +
                  engine->capacity[BUFFER_HIGH];
    double room = 0.75 * (double)(engine->device.runtime->free_memory(engine->queue) + held);
    size_t all = shape->first_account / shape->voxels;
    /* Long cells gain far less than a second pass over the photons costs. */
    if ((double)all * job->grid.stride_block + (double)readings > room / cell_bytes(engine))
        engine->long_cells = false;
    double cells = fmin(fmin(room / cell_bytes(engine), NOWHERE - 1.0),
                        (double)engine->device.max_buffer / sizeof(u64));
    double fitting = floor((cells - (double)readings) / job->grid.stride_block);
    if (fitting < (all ? 1 : 0) || all > UINT32_MAX)
        return fail(log, TURBID_NO_MEMORY,
                    "%s has room for %.3g GB of tally; one gate and the detectors need %.3g GB",
                    engine->device.name, cells * cell_bytes(engine) / 1e9,
                    (double)(job->grid.stride_block + readings) * cell_bytes(engine) / 1e9);
    uint32_t group = engine->simulation->execution.gate_group;
    if (group && group < shape->gates)
        fitting = fmin(fitting, (double)group * shape->parts);
    engine->all_blocks = (uint32_t)all;
    engine->resident_blocks = (uint32_t)fmin(fitting, (double)all);
    if (engine->resident_blocks < all)
        job->features |= FEATURE_GAPS;
    job->first_reading = engine->resident_blocks * job->grid.stride_block;
    engine->plane_cells = job->first_reading + (u32)readings;
    return true;
}

static bool reserve_planes(Engine *engine, Log *log) {
    /* Gathering leaves the planes empty; after an abandoned run, fresh ones are the quick way. */
    for (int name = BUFFER_MAIN; name <= BUFFER_HIGH && engine->planes_used; name++)
        release_buffer(engine, (BufferName)name);
    engine->planes_used = false;
    size_t cells = engine->plane_cells;
    return reserve_buffer(engine, BUFFER_HIGH, cells * sizeof(u64), log) &&
           reserve_buffer(engine, BUFFER_MAIN, cells * main_word_bytes(engine), log) &&
           reserve_buffer(engine, BUFFER_FAINT, cells * sizeof(u64), log);
}

/* `margin`: the rows that all lanes can write in one round. */
static bool reserve_shelf(Engine *engine, BufferName name, Shelf *shelf, Records records,
                          size_t margin, Log *log) {
    size_t words = engine->device.is_gpu ? 1 << 24 : 1 << 19;
    *shelf = (Shelf){.last_wanted = records_last_wanted(&records),
                     .width = records.width,
                     .room = (u32)(words / records.width + 1)};
    size_t rows = margin ? shelf->room + margin : 0;
    return reserve_buffer(engine, name, rows * shelf->width * sizeof(u32), log);
}

static bool reserve_lanes(Engine *engine, Log *log) {
    Job *job = &engine->job;
    size_t lanes = job->lanes;
    size_t detections = job->features & FEATURE_DETECT ? lanes : 0;
    size_t points =
        job->features & FEATURE_TRAJECTORIES ? lanes * (job->passes * job->scatters + 4) : 0;
    return reserve_zeros(engine, BUFFER_PARKED, lanes * PARKED_BYTES, log) &&
           reserve_zeros(engine, BUFFER_CONTROL, sizeof(Control) + account_bytes(job), log) &&
           reserve_zeros(engine, BUFFER_CACHE_CHOICE, sizeof(u32) << engine->tuning.cache_bits,
                         log) &&
           reserve_buffer(engine, BUFFER_HISTORY, lanes * history_words(job) * sizeof(u32), log) &&
           reserve_shelf(engine, BUFFER_DETECTED, &job->detected,
                         records_for_detected(engine->simulation), detections, log) &&
           reserve_shelf(engine, BUFFER_POINTS, &job->points,
                         records_for_points(engine->simulation), points, log);
}

Launch walk_launch(const Engine *engine) {
    const Tuning *tuning = &engine->tuning;
    uint32_t memory = group_bytes(tuning);
    if (engine->device.runtime == &cpu_runtime)
        memory = engine->job.cache_span <= CPU_PRIVATE_CELLS ? engine->job.cache_span * sizeof(u32)
                                                             : CPU_CACHE_SLOTS * sizeof(u64);
    return (Launch){.kernel = "walk",
                    .groups = tuning->groups,
                    .group_size = tuning->group_size,
                    .group_memory = engine->job.features & FEATURE_VOLUME ? memory : 0,
                    .parameters = &engine->job,
                    .parameter_bytes = sizeof engine->job,
                    .buffers = engine->buffers,
                    .buffer_count = BUFFER_PARKED + 1};
}

static bool tune_and_build(Engine *engine, const Scene *scene, Log *log) {
    Job *job = &engine->job;
    size_t lane_words = history_words(job) + records_for_detected(engine->simulation).width;
    engine->tuning = tuning_for(&engine->device, &engine->simulation->execution, scene,
                                job->first_reading, lane_words * sizeof(u32) + PARKED_BYTES);
    job->passes = engine->tuning.passes;
    job->scatters = engine->tuning.scatters;
    job->crossings = engine->tuning.crossings;
    job->lanes = tuning_lanes(&engine->tuning);
    if (!use_program(engine, log))
        return false;
    Launch launch = walk_launch(engine);
    engine->report.groups = launch.groups;
    engine->report.group_size = launch.group_size;
    return engine->device.runtime->count_registers(engine->queue, engine->program, &launch,
                                                   &engine->report.registers, log);
}

/* The tuning follows from the scattering, and is compiled in. New optical properties in the same
 * study keep the old tuning, since a compilation costs more than a better one would save. */
static void keep_to_study(Engine *engine, Scene *scene) {
    Study *study = &engine->study;
    if (study->features != scene->job.features || study->voxels != engine->shape.voxels)
        *study = (Study){scene->job.features, engine->shape.voxels, scene->mean_mus};
    scene->mean_mus = study->mean_mus;
}

static bool load(Engine *engine, const Simulation *simulation, Log *log) {
    tally_free(engine->tally);
    engine->tally = NULL;
    engine->simulation = simulation;
    engine->shape = tally_shape(simulation);
    engine->report = (EngineReport){0};
    engine->control = (Control){0};
    engine->pace = (Pace){0};
    engine->unbooked = engine->photons_end = 0;

    Scene scene;
    if (!scene_build(&scene, simulation, &engine->shape, log))
        return false;
    keep_to_study(engine, &scene);
    scene.job.features |= layout_features(&engine->device, &simulation->execution, &scene);
    engine->job = scene.job;
    engine->long_cells = wants_long_cells(&engine->device, &simulation->execution, &scene);
    bool ok = !(scene.job.features & FEATURE_CLEARANCE) || add_clearance(&scene, log);
    ok = ok && (!(scene.job.features & FEATURE_INLAID_LABELS) || inlay_labels(&scene, log));
    ok = ok && upload(engine, BUFFER_LABELS, scene.labels, log) &&
         upload(engine, BUFFER_VOXEL_DATA, scene.voxel_data, log) &&
         upload(engine, BUFFER_TABLES, scene.tables, log) && plan_planes(engine, log) &&
         tune_and_build(engine, &scene, log) && reserve_lanes(engine, log) &&
         reserve_planes(engine, log);
    scene_release(&scene);
    /* Reading waits for the clearing, which is not part of the transport's time. */
    return ok && engine->device.runtime->read(engine->queue, engine->buffers[BUFFER_CONTROL], 0,
                                              sizeof(Control), &engine->control, log);
}

bool engine_load(Engine *engine, const Simulation *simulation, Log *log) {
    /* NVIDIA's OpenCL reports 48 KB of group memory, but on Hopper it compiles for all that there
     * is. Nothing promises that, so a failure gets a second try. */
    Device *device = &engine->device;
    uint32_t reported = device->group_memory;
    if (device->runtime == &opencl_runtime && strcmp(device->architecture, "sm_90") == 0) {
        device->group_memory = 200 << 10;
        bool loaded = load(engine, simulation, log);
        device->group_memory = reported;
        if (loaded)
            return true;
    }
    return load(engine, simulation, log);
}

EngineReport engine_report(const Engine *engine) { return engine->report; }
