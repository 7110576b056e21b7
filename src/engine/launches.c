/* Running a range of photons as a series of short launches.
 *
 * Photons in flight are parked between launches, so only the end of a range waits for the slowest.
 * The first launches double as the pilot: their tally shows which cells to keep on chip.
 *
 * A *block* is one gate of one channel and batch of the volume. A *class* is the photons of one
 * source and batch. A *lot* is photons that must all be finished once the first has begun. */
#include "base/system.h"
#include "engine/state.h"
#include "runtime/cpu.h"

#include <math.h>

#define LAUNCH_MS 100.0
#define LOT_MS 500.0 /* bounds the wait for a stop */
#define FASTEST_GROWTH 32.0

typedef struct {
    Engine *engine;
    EngineProgress *progress;
    void *user;
    uint64_t started; /* photons of the range, each counted once */
    bool stop;
    Log *log;
} Run;

/* Photons first, first + step, ... */
typedef struct {
    uint64_t first, count;
    uint32_t step;
} Series;

static bool choose_cache(Engine *engine, Log *log) {
    if (engine->device.runtime == &cpu_runtime || !(engine->job.features & FEATURE_VOLUME))
        return true;
    const Tuning *tuning = &engine->tuning;
    uint32_t size = tuning->group_size < 128 ? tuning->group_size : 128;
    /* Enough work-items to fill the device, as long as each has some cells to look at. */
    uint32_t slots = 1U << tuning->cache_bits;
    uint32_t items = slots;
    while (items < 2 * engine->job.lanes && items < engine->job.cache_span / 16)
        items *= 2;
    Span span = {.first = engine->job.cache_base, .count = engine->job.cache_span, .each = items};
    Buffer *buffers[] = {engine->buffers[BUFFER_MAIN], engine->buffers[BUFFER_HIGH],
                         engine->buffers[BUFFER_CACHE_CHOICE]};
    Launch launch = {.kernel = "choose_cache",
                     .groups = (items + size - 1) / size,
                     .group_size = size,
                     .parameters = &span,
                     .parameter_bytes = sizeof span,
                     .buffers = buffers,
                     .buffer_count = 3};
    const Runtime *runtime = engine->device.runtime;
    return runtime->zero(engine->queue, buffers[2], 0, slots * sizeof(u32), log) &&
           runtime->launch(engine->queue, engine->program, &launch, log);
}

static double pilot_tickets(const Engine *engine) { return 3.0 * engine->job.lanes; }

/* A launch ends when its tickets run out. The limit on rounds is for photons that live on. */
static void learn_pace(Pace *pace, const Control *control, uint32_t taken, double ms) {
    ms = fmax(ms, 1e-3);
    if (control->rounds)
        pace->rounds = fmin(2 * LAUNCH_MS * control->rounds / ms, FASTEST_GROWTH * pace->rounds);
    if (taken >= pace->tickets / 4 || (taken && ms > LAUNCH_MS)) {
        pace->photons_per_ms = taken / ms;
        pace->tickets = fmin(LAUNCH_MS * pace->photons_per_ms, FASTEST_GROWTH * pace->tickets);
    }
}

/* A photon that ends waits half a round, and a round's events cost about three passes. For a life
 * of L passes the two balance at a round of sqrt(3 L). */
static void learn_round(Engine *engine, uint32_t taken) {
    Job *job = &engine->job;
    if (job->drain || taken < 2 * job->lanes)
        return;
    double life = ((double)engine->control.rounds * job->lanes / taken - 0.5) * job->passes;
    u32 passes = (u32)fmin(ceil(sqrt(3 * fmax(life, 1))), engine->tuning.passes);
    engine->pace.rounds *= (double)job->passes / passes;
    job->passes = passes;
}

/* Once enough photons are recorded, none with a higher number than all so far can be kept. Knowing
 * that needs no fetching or sorting. */
static void stop_recording_when_full(Engine *engine) {
    const Records *kept = &engine->tally->detected;
    Shelf *shelf = &engine->job.detected;
    if (kept->count + engine->control.detected >= kept->limit &&
        engine->photons_end < shelf->last_wanted && !(engine->job.features & FEATURE_REPLAY))
        shelf->last_wanted = engine->photons_end;
}

static bool tidy_up(Engine *engine, Log *log) {
    const Job *job = &engine->job;
    if (engine->control.gave_up)
        return fail(log, TURBID_BAD_INPUT,
                    "the source misses the volume: %d rays in a row met no voxel with a non-zero "
                    "label within %.0f voxel lengths, or had no weight; check "
                    "Optode.Source.Pos, Optode.Source.Dir and Domain.OriginType",
                    MAX_DRAWS, job->max_void_path);
    stop_recording_when_full(engine);
    bool crowded = engine->control.detected >= job->detected.room ||
                   engine->control.points >= job->points.room;
    if (crowded && !fetch_records(engine, log))
        return false;
    return engine->unbooked < PHOTONS_PER_ACCOUNT / 2 || fetch_accounts(engine, log);
}

/* Starts some of the series, and takes them off it. */
static bool launch_once(Run *run, Series *series, bool drain_at_end) {
    Engine *engine = run->engine;
    const Runtime *runtime = engine->device.runtime;
    Job *job = &engine->job;
    Pace *pace = &engine->pace;
    double most = pace->caching == CACHE_NEEDS_PILOT ? pilot_tickets(engine)
                                                     : fmax(pace->tickets, job->lanes);
    most = fmin(most, PHOTONS_PER_ACCOUNT / 2.0);
    job->first_photon = series->first;
    job->photon_step = series->step;
    job->tickets = (u32)fmin(most, (double)series->count);
    job->drain = drain_at_end && job->tickets == series->count;
    job->rounds = (u32)fmin(fmax(pace->rounds, 1), 1e9);

    Control *control = &engine->control;
    Buffer *counters = engine->buffers[BUFFER_CONTROL];
    control->next_ticket = control->unfinished = control->rounds = 0;
    engine->planes_used = true;
    Launch launch = walk_launch(engine);
    double start = now_ms();
    if (!runtime->write(engine->queue, counters, 0, sizeof *control, control, run->log) ||
        !runtime->launch(engine->queue, engine->program, &launch, run->log) ||
        !runtime->read(engine->queue, counters, 0, sizeof *control, control, run->log))
        return false;

    uint32_t taken = control->next_ticket < job->tickets ? control->next_ticket : job->tickets;
    learn_pace(pace, control, taken, now_ms() - start);
    learn_round(engine, taken);
    series->first += (uint64_t)taken * series->step;
    series->count -= taken;
    if (taken && series->first > engine->photons_end)
        engine->photons_end = series->first;
    if (job->first_pass) {
        run->started += taken;
        engine->unbooked += taken;
    }
    if (pace->caching != CACHE_CHOSEN && !job->drain) {
        pace->caching--;
        if (!choose_cache(engine, run->log))
            return false;
    }
    if (run->progress && !run->progress(run->user, run->started))
        run->stop = true;
    return tidy_up(engine, run->log);
}

/* Photons whose numbers are equal modulo this deposit in the same part of the volume. */
static uint32_t photon_classes(const Engine *engine) {
    const Job *job = &engine->job;
    bool whole = engine->resident_blocks == engine->all_blocks && engine->all_blocks;
    if (!whole || job->features & FEATURE_REPLAY || (job->batches == 1 && !job->separate_sources))
        return 1;
    return job->sources * job->batches;
}

/* The cache serves the cells of one class, or with `sorted` false all of them. */
static void point_cache(Engine *engine, bool sorted, uint32_t source, uint32_t batch) {
    Job *job = &engine->job;
    uint32_t channel_cells = job->gates * job->parts * job->grid.stride_block;
    uint32_t channel = batch * job->channels + (job->separate_sources ? source : 0);
    job->cache_base = sorted ? channel * channel_cells : 0;
    job->cache_span = !sorted                 ? job->blocks * job->grid.stride_block
                      : job->separate_sources ? channel_cells
                                              : job->channels * channel_cells;
}

/* Runs a lot one class after another, so that the caches see one source and one batch at a time.
 * The batches of a source are alike, and share a choice of cells. */
static bool run_by_class(Run *run, PhotonRange lot) {
    Engine *engine = run->engine;
    const Job *job = &engine->job;
    uint32_t classes = photon_classes(engine);
    for (uint32_t source = 0; source < job->sources; source++)
        for (uint32_t batch = 0; batch < job->batches; batch++) {
            uint64_t skip =
                (batch * job->sources + source + classes - lot.first % classes) % classes;
            Series series = {lot.first + skip, (lot.count + classes - 1 - skip) / classes, classes};
            point_cache(engine, true, source, batch);
            if (batch == 0 && (source == 0 || job->separate_sources))
                engine->pace.caching = CACHE_NEEDS_PILOT;
            while (series.count)
                if (!launch_once(run, &series, false))
                    return false;
        }
    point_cache(engine, false, 0, 0);
    engine->pace.caching = CACHE_NEEDS_PILOT;
    return true;
}

/* The size of the next lot to run by class; 0 if its launches would be too short to pay. */
static uint64_t lot_by_class(const Engine *engine, uint64_t left) {
    double rate = engine->pace.photons_per_ms;
    double shortest_ms = engine->device.is_gpu ? 1.5 : 15;
    double lot = (double)left < 2 * LOT_MS * rate ? (double)left : LOT_MS * rate;
    uint32_t classes = photon_classes(engine);
    return classes > 1 && rate > 0 && lot >= classes * shortest_ms * rate ? (uint64_t)lot : 0;
}

/* Runs the photons to their ends for the blocks that are on the device. Only a first pass may stop
 * early, and it then shortens the range. */
static bool run_pass(Run *run, PhotonRange *range) {
    Engine *engine = run->engine;
    Series series = {range->first, range->count, 1};
    point_cache(engine, false, 0, 0);
    while (series.count && !(run->stop && engine->job.first_pass)) {
        PhotonRange lot = {series.first, lot_by_class(engine, series.count)};
        if (!(lot.count ? run_by_class(run, lot) : launch_once(run, &series, true)))
            return false;
        series.first += lot.count;
        series.count -= lot.count;
    }
    range->count -= series.count;
    series.count = 0;
    while (engine->control.unfinished)
        if (!launch_once(run, &series, true))
            return false;
    return true;
}

/* When the volume does not fit, the same photons run once for each group of its blocks. */
static bool run_in_groups(Run *run, PhotonRange *range) {
    Engine *engine = run->engine;
    Job *job = &engine->job;
    for (uint32_t first = 0; first < engine->all_blocks; first += job->blocks) {
        uint32_t left = engine->all_blocks - first;
        job->first_block = first;
        job->blocks = left < engine->resident_blocks ? left : engine->resident_blocks;
        job->first_pass = first == 0;
        engine->pace.caching = CACHE_NEEDS_PILOT;
        if (!run_pass(run, range) || !fetch_planes(engine, run->log))
            return false;
    }
    return true;
}

static bool run_range(Run *run, PhotonRange range) {
    Engine *engine = run->engine;
    Job *job = &engine->job;
    if (engine->resident_blocks == engine->all_blocks) {
        job->blocks = engine->all_blocks;
        job->first_pass = true;
        return run_pass(run, &range);
    }
    /* A stop waits for the passes of all the groups. */
    double groups = ceil((double)engine->all_blocks / engine->resident_blocks);
    double pass_ms = fmin(2 * LOT_MS, 4 * LOT_MS / groups);
    while (run->started < range.count && !run->stop) {
        double enough = fmax(pass_ms * engine->pace.photons_per_ms, 32.0 * job->lanes);
        PhotonRange lot = {range.first + run->started, range.count - run->started};
        if ((double)lot.count > enough)
            lot.count = (uint64_t)enough;
        if (!run_in_groups(run, &lot))
            return false;
    }
    return true;
}

bool engine_run(Engine *engine, PhotonRange range, EngineProgress *progress, void *user,
                uint64_t *done, Log *log) {
    *done = 0;
    if (!need_tally(engine, log))
        return false;
    if (engine->pace.tickets == 0)
        engine->pace =
            (Pace){.tickets = pilot_tickets(engine), .rounds = 256, .caching = CACHE_NEEDS_PILOT};
    Run run = {.engine = engine, .progress = progress, .user = user, .log = log};
    double start = now_ms();
    if (!run_range(&run, range))
        return false;
    engine->report.kernel_ms += now_ms() - start;
    engine->tally->photons += run.started;
    *done = run.started;
    return true;
}
