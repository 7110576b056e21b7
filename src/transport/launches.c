/* Running a range of photons as a series of short launches.
 *
 * Photons in flight are parked between launches, so only the end of a range waits for the slowest.
 * The first launches double as the pilot: their tally shows which cells to keep on chip.
 *
 * A *block* is one gate of one channel and batch of the volume. A *stratum* is the photons of one
 * case, source and batch. A *lot* is photons that must all be finished once the first has begun.
 *
 * In this file each case of a photon counts as one, with the number photon x cases + case. */
#include "base/system.h"
#include "device/cpu.h"
#include "transport/state.h"

#include <math.h>

#define LAUNCH_MS 100.0
#define LOT_MS 500.0 /* bounds the wait for a stop */
#define FASTEST_GROWTH 32.0
/* A sound map makes from ten to a few hundred branches of a photon. */
#define MOST_BRANCHES 2048ULL
#define MOST_STRAY_BRANCHES (1ULL << 26)

typedef struct {
    Transport *transport;
    TransportProgress *progress;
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

static bool choose_cache(Transport *transport, Log *log) {
    if (transport->device.runtime == &cpu_runtime ||
        !(transport->params.features & FEATURE(VOLUME)))
        return true;
    const Tuning *tuning = &transport->tuning;
    uint32_t size = tuning->group_size < 128 ? tuning->group_size : 128;
    /* Enough work-items to fill the device, as long as each has some cells to look at. */
    uint32_t slots = 1U << tuning->cache_bits;
    uint32_t items = slots;
    while (items < 2 * transport->params.lanes && items < transport->params.cache_span / 16)
        items *= 2;
    Span span = {.first = transport->params.cache_base,
                 .count = transport->params.cache_span,
                 .each = items};
    Buffer *buffers[] = {transport->buffers[BUFFER_MAIN], transport->buffers[BUFFER_HIGH],
                         transport->buffers[BUFFER_CACHE_CHOICE]};
    Launch launch = {.kernel = "choose_cache",
                     .groups = (items + size - 1) / size,
                     .group_size = size,
                     .parameters = &span,
                     .parameter_bytes = sizeof span,
                     .buffers = buffers,
                     .buffer_count = 3};
    const Runtime *runtime = transport->device.runtime;
    return runtime->zero(transport->queue, buffers[2], 0, slots * sizeof(u32), log) &&
           runtime->launch(transport->queue, transport->program, &launch, log);
}

static double pilot_tickets(const Transport *transport) { return 3.0 * transport->params.lanes; }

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
static void learn_round(Transport *transport, uint32_t taken) {
    Params *params = &transport->params;
    if (params->drain || params->features & FEATURE(IMPORTANCE) || taken < 2 * params->lanes)
        return;
    double life =
        ((double)transport->control.rounds * params->lanes / taken - 0.5) * params->passes;
    u32 passes = (u32)fmin(ceil(sqrt(3 * fmax(life, 1))), transport->tuning.passes);
    transport->pace.rounds *= (double)params->passes / passes;
    params->passes = passes;
}

/* Once enough photons are recorded, none with a higher number than all so far can be kept. Knowing
 * that needs no fetching or sorting. */
static void stop_recording_when_full(Transport *transport) {
    const Records *kept = &transport->tally->detected;
    RecordBuffer *record_buffer = &transport->params.detected;
    if (kept->count + transport->control.detected >= kept->limit &&
        transport->photons_end / transport->params.cases < record_buffer->last_wanted &&
        !(transport->params.features & FEATURE(REPLAY)))
        record_buffer->last_wanted = transport->photons_end / transport->params.cases;
}

static bool tidy_up(Transport *transport, Log *log) {
    const Params *params = &transport->params;
    if (transport->control.gave_up)
        return fail(log, TURBID_BAD_INPUT,
                    "the source misses the volume: %d rays in a row met no voxel with a non-zero "
                    "label within %.0f voxel lengths, or had no weight; check "
                    "Optode.Source.Pos, Optode.Source.Dir and Domain.OriginType",
                    MAX_DRAWS, params->max_void_path);
    stop_recording_when_full(transport);
    bool crowded = transport->control.detected >= params->detected.room ||
                   transport->control.points >= params->points.room;
    if (crowded && !fetch_records(transport, log))
        return false;
    return transport->unbooked < PHOTONS_PER_ACCOUNT / 2 || fetch_accounts(transport, log);
}

/* A warp runs as long as its longest history, at a speed that falls with the other warps on its
 * unit. So a few photons end sooner in a few warps, which take several each. */
static u32 count_takers(const Transport *transport) {
    enum { PHOTONS_A_TAKER = 3 };
    const Params *params = &transport->params;
    const Tuning *tuning = &transport->tuning;
    if (!params->drain || transport->photons_end || params->features & FEATURE(IMPORTANCE))
        return tuning->group_size;
    u32 warps = params->tickets / (PHOTONS_A_TAKER * tuning->groups * 64) + 1;
    return 64 * warps < tuning->group_size ? 64 * warps : tuning->group_size;
}

/* Once no new photons are left, short launches spread the waiting branches over the lanes. */
static void plan_sharing(Transport *transport) {
    Params *params = &transport->params;
    Pace *pace = &transport->pace;
    params->drain &= params->tickets == 0;
    params->bank.shares = params->drain;
    params->bank.limit = transport->control.bank_taken + params->bank.size;
    if (!params->drain) {
        pace->sharing_rounds = 0;
        return;
    }
    u32 least = transport->device.is_gpu ? 8 : 2048;
    bool few = transport->control.branches < params->lanes / 256;
    pace->sharing_rounds = few && pace->sharing_rounds ? 2 * pace->sharing_rounds : least;
    pace->sharing_rounds = pace->sharing_rounds < 8 * least ? pace->sharing_rounds : 8 * least;
    params->rounds = pace->sharing_rounds;
}

/* Lanes count on past the ends of the bank, so its counters are set back to those. */
static bool review_branches(Transport *transport, uint32_t taken, Log *log) {
    Bank *bank = &transport->params.bank;
    Control *control = &transport->control;
    u32 first = control->bank_taken < bank->filled ? control->bank_taken : bank->filled;
    u32 end = control->bank_given < bank->limit ? control->bank_given : bank->limit;
    control->bank_taken = first % bank->size;
    control->bank_given = bank->filled = control->bank_taken + (end - first);
    control->unfinished += end - first;
    transport->families += taken;
    transport->branches += control->branches;
    transport->unbooked += control->branches;
    return transport->branches < MOST_STRAY_BRANCHES + 32 * MOST_BRANCHES * transport->families ||
           fail(log, TURBID_BAD_INPUT,
                "importance sampling does not suit this input, as a few photons split without "
                "end: give --importance none (Session.Importance)");
}

/* Starts some of the series, and takes them off it. */
static bool launch_once(Run *run, Series *series, bool drain_at_end) {
    Transport *transport = run->transport;
    const Runtime *runtime = transport->device.runtime;
    Params *params = &transport->params;
    Pace *pace = &transport->pace;
    double most = pace->caching == CACHE_NEEDS_PILOT ? pilot_tickets(transport)
                                                     : fmax(pace->tickets, params->lanes);
    most = fmin(most, PHOTONS_PER_ACCOUNT / 2.0);
    params->first_photon = series->first;
    params->photon_step = series->step;
    params->tickets = (u32)fmin(most, (double)series->count);
    params->drain = drain_at_end && params->tickets == series->count;
    params->rounds = (u32)fmin(fmax(pace->rounds, 1), 1e9);
    params->takers = count_takers(transport);
    if (params->features & FEATURE(IMPORTANCE))
        plan_sharing(transport);

    Control *control = &transport->control;
    Buffer *counters = transport->buffers[BUFFER_CONTROL];
    control->next_ticket = control->unfinished = control->rounds = control->branches = 0;
    transport->cells_used = true;
    Launch launch = walk_launch(transport);
    double start = now_ms();
    if (!runtime->write(transport->queue, counters, 0, sizeof *control, control, run->log) ||
        !runtime->launch(transport->queue, transport->program, &launch, run->log) ||
        !runtime->read(transport->queue, counters, 0, sizeof *control, control, run->log))
        return false;

    uint32_t taken =
        control->next_ticket < params->tickets ? control->next_ticket : params->tickets;
    if (params->features & FEATURE(IMPORTANCE) && !review_branches(transport, taken, run->log))
        return false;
    learn_pace(pace, control, taken, now_ms() - start);
    learn_round(transport, taken);
    series->first += (uint64_t)taken * series->step;
    series->count -= taken;
    if (taken && series->first > transport->photons_end)
        transport->photons_end = series->first;
    if (params->first_pass) {
        run->started += taken;
        transport->unbooked += taken;
    }
    if (pace->caching != CACHE_CHOSEN && !params->drain) {
        pace->caching--;
        if (!choose_cache(transport, run->log))
            return false;
    }
    if (run->progress && !run->progress(run->user, run->started / params->cases))
        run->stop = true;
    return tidy_up(transport, run->log);
}

/* Photons whose numbers are equal modulo this deposit in the same part of the volume. */
static uint64_t count_strata(const Transport *transport) {
    const Params *params = &transport->params;
    bool whole = transport->resident_blocks == transport->all_blocks && transport->all_blocks;
    if (!whole || params->features & FEATURE(REPLAY) ||
        (params->volume_batches == 1 && !params->separate_sources && params->cases == 1))
        return 1;
    return (uint64_t)params->cases * params->sources * params->volume_batches;
}

static void point_cache_at_all(Params *params) {
    params->cache_base = 0;
    params->cache_span = params->blocks * params->block_cells;
}

static void point_cache_at_stratum(Params *params, uint32_t number, uint32_t source,
                                   uint32_t batch) {
    uint32_t channel_cells = params->gates * params->parts * params->block_cells;
    uint32_t case_channels = params->channels / params->cases;
    uint32_t channel =
        batch * params->channels + number * case_channels + (params->separate_sources ? source : 0);
    params->cache_base = channel * channel_cells;
    params->cache_span = (params->separate_sources ? 1 : case_channels) * channel_cells;
}

/* Runs a lot one stratum after another, so that the caches see one volume at a time. The batches of
 * a source are alike, and share a choice of cells; so do its cases. */
static bool run_by_stratum(Run *run, PhotonRange lot) {
    Transport *transport = run->transport;
    Params *params = &transport->params;
    uint32_t strata = (uint32_t)count_strata(transport);
    for (uint32_t source = 0; source < params->sources; source++)
        for (uint32_t i = 0; i < params->volume_batches * params->cases; i++) {
            uint32_t batch = i / params->cases, number = i % params->cases;
            uint32_t stratum = (batch * params->sources + source) * params->cases + number;
            uint64_t skip = (stratum + strata - lot.first % strata) % strata;
            Series series = {lot.first + skip, (lot.count + strata - 1 - skip) / strata, strata};
            point_cache_at_stratum(params, number, source, batch);
            if (i == 0 && (source == 0 || params->separate_sources))
                transport->pace.caching = CACHE_NEEDS_PILOT;
            while (series.count)
                if (!launch_once(run, &series, false))
                    return false;
        }
    point_cache_at_all(params);
    transport->pace.caching = CACHE_NEEDS_PILOT;
    return true;
}

/* The size of the next lot to run by stratum; 0 if its launches would be too short to pay. */
static uint64_t lot_by_stratum(const Transport *transport, uint64_t left) {
    double rate = transport->pace.photons_per_ms;
    double shortest_ms = transport->device.is_gpu ? 1.5 : 15;
    double lot = (double)left < 2 * LOT_MS * rate ? (double)left : LOT_MS * rate;
    double strata = (double)count_strata(transport);
    return strata > 1 && rate > 0 && lot >= strata * shortest_ms * rate ? (uint64_t)lot : 0;
}

/* Runs the photons to their ends for the blocks that are on the device. Only a first pass may stop
 * early, and it then shortens the range. */
static bool run_pass(Run *run, PhotonRange *range) {
    Transport *transport = run->transport;
    Series series = {range->first, range->count, 1};
    point_cache_at_all(&transport->params);
    if (run->stop && transport->params.first_pass)
        series.count = 0;
    while (series.count) {
        PhotonRange lot = {series.first, lot_by_stratum(transport, series.count)};
        if (!(lot.count ? run_by_stratum(run, lot) : launch_once(run, &series, true)))
            return false;
        series.first += lot.count;
        series.count -= lot.count;
        if (run->stop && transport->params.first_pass) /* a photon runs in all cases or in none */
            series.count %= transport->params.cases;
    }
    range->count = series.first - range->first;
    while (transport->control.unfinished)
        if (!launch_once(run, &series, true))
            return false;
    return true;
}

/* When the volume does not fit, the same photons run once for each group of its blocks. */
static bool run_in_groups(Run *run, PhotonRange *range) {
    Transport *transport = run->transport;
    Params *params = &transport->params;
    for (uint32_t first = 0; first < transport->all_blocks; first += params->blocks) {
        uint32_t left = transport->all_blocks - first;
        params->first_block = first;
        params->blocks = left < transport->resident_blocks ? left : transport->resident_blocks;
        params->first_pass = first == 0;
        transport->pace.caching = CACHE_NEEDS_PILOT;
        if (!run_pass(run, range) || !fetch_cells(transport, run->log))
            return false;
    }
    return true;
}

static bool run_range(Run *run, PhotonRange range) {
    Transport *transport = run->transport;
    Params *params = &transport->params;
    if (transport->resident_blocks == transport->all_blocks) {
        params->blocks = transport->all_blocks;
        params->first_pass = true;
        return run_pass(run, &range);
    }
    /* A stop waits for the passes of all the groups. */
    double groups = ceil((double)transport->all_blocks / transport->resident_blocks);
    double pass_ms = fmin(2 * LOT_MS, 4 * LOT_MS / groups);
    while (run->started < range.count && !run->stop) {
        double enough = fmax(pass_ms * transport->pace.photons_per_ms, 32.0 * params->lanes);
        PhotonRange lot = {range.first + run->started, range.count - run->started};
        if ((double)lot.count > enough)
            lot.count = (uint64_t)ceil(enough / params->cases) * params->cases;
        if (!run_in_groups(run, &lot))
            return false;
    }
    return true;
}

static Pace first_pace(const Transport *transport, Caching caching) {
    return (Pace){.tickets = pilot_tickets(transport), .rounds = 256, .caching = caching};
}

/* Runs the first photons without tallying them. Whether their branches ever pass the limit does not
 * depend on the order in which they run. */
static bool splits_too_much(Transport *transport, uint32_t number, bool *too_much, Log *log) {
    Params *params = &transport->params;
    Series series = {number, 1024 + (uint64_t)8 * params->sources, params->cases};
    uint64_t limit = MOST_BRANCHES * series.count;
    Run run = {.transport = transport, .log = log};
    transport->pace = first_pace(transport, CACHE_CHOSEN);
    while ((series.count || transport->control.unfinished) && transport->branches <= limit) {
        transport->families = MOST_STRAY_BRANCHES; /* this trial has its own limit */
        transport->unbooked = 0;
        if (!launch_once(&run, &series, true))
            return false;
    }
    *too_much = transport->branches > limit;
    return clear_lanes(transport, log);
}

static bool set_importance_power(Transport *transport, uint32_t number, float power, Log *log) {
    Params *params = &transport->params;
    params->importance_power = transport->importance_power = power;
    bool ok = true;
    for (size_t i = (size_t)number * params->bands; ok && i < (number + 1ULL) * params->bands; i++)
        ok = transport->device.runtime->write(transport->queue, transport->buffers[BUFFER_TABLES],
                                              params->tables.spectra * sizeof(u32) +
                                                  i * sizeof(Spectrum) +
                                                  offsetof(Spectrum, importance_power),
                                              sizeof power, &power, log);
    return ok;
}

/* Where the diffusion equation is far from the truth, a map may split photons faster than they are
 * lost. It is flattened until it does not, at worst to nothing. */
bool try_importance(Transport *transport, Log *log) {
    Params *params = &transport->params;
    if (transport->problem.maps_are_tried) {
        params->importance_power = transport->importance_power;
        return true;
    }
    u32 replays = params->replays;
    params->replays = params->first_pass = params->blocks = 0;
    bool ok = need_tally(transport, log);
    for (uint32_t number = 0; ok && number < params->cases; number++) {
        bool too_much = true;
        for (int quarters = 4; ok && too_much && quarters >= 0; quarters--)
            ok = set_importance_power(transport, number, 0.25f * (float)quarters, log) &&
                 splits_too_much(transport, number, &too_much, log);
    }
    params->replays = replays;
    transport->cells_used = false;
    return ok && transport->device.runtime->zero(
                     transport->queue, transport->buffers[BUFFER_CONTROL], 0, sizeof(Control), log);
}

bool transport_run(Transport *transport, PhotonRange range, TransportProgress *progress, void *user,
                   uint64_t *done, Log *log) {
    *done = 0;
    if (!need_tally(transport, log))
        return false;
    if (transport->pace.tickets == 0)
        transport->pace = first_pace(transport, CACHE_NEEDS_PILOT);
    Run run = {.transport = transport, .progress = progress, .user = user, .log = log};
    double start = now_ms();
    uint32_t cases = transport->params.cases;
    if (!run_range(&run, (PhotonRange){range.first * cases, range.count * cases}))
        return false;
    transport->report.kernel_ms += now_ms() - start;
    *done = run.started / cases;
    transport->tally->photons += *done;
    return true;
}
