#include "transport/replay.h"

#include "transport/baseline.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Photons are traced, and then launched again, in lots of about these sizes. That bounds memory
 * however many are detected, and still makes changing between the two kernels cheap. */
enum { TRACED_AT_ONCE = 1 << 25, DEPOSITED_AT_ONCE = 1 << 22 };

/* A window that outlasts any photon. */
static const double FOREVER = 1e10; /* s */
/* A path has the same bits in the same window. The end of another window clips other flights, which
 * moves their rounding, and HDF5 rounds paths to mm. A photon that strays is off by whole voxels.
 */
static const float PATH_TOLERANCE = 1e-3f, RELATIVE_PATH_TOLERANCE = 1e-6f;

struct Replay {
    Transport *transport;
    const Simulation *simulation;
    TallyShape shape;
    Problem tracer, depositor; /* the two passes */
    Tallies traced_tallies;
    ReplayPhoton *waiting; /* traced, and not yet deposited */
    size_t waiting_count;
    Tally *traced;              /* since the last collection, without records */
    Tally *deposited;           /* likewise; NULL while empty */
    double build_ms, kernel_ms; /* of the passes before the one that is loaded */
};

typedef struct {
    TransportProgress *call;
    void *user;
    uint64_t before;
    bool stopped;
} Progress;

bool replay_wanted(const Simulation *simulation) {
    return simulation->run.replay_file || simulation->run.replay_seeds ||
           tallies_replay(&simulation->tallies);
}

/* Only the detected photons, with their paths. */
static Tallies tallies_for_tracing(const Problem *problem) {
    const Tallies *wanted = problem->tallies;
    return (Tallies){.time_start = wanted->time_start,
                     .gate_width = wanted->gate_width,
                     .gates = wanted->gates,
                     .steady_state = wanted->steady_state,
                     .separate_sources = wanted->separate_sources,
                     .uncertainty = wanted->uncertainty,
                     .importance = wanted->importance,
                     .detect = true,
                     .columns = COLUMN_DETECTOR |
                                (problem->scene->volume.labelled ? COLUMN_PATH : 0) |
                                (problem->importance ? COLUMN_LINEAGE : 0),
                     .max_detected = UINT64_MAX};
}

Replay *replay_load(Transport *transport, const Simulation *simulation, const Problem *problem,
                    Log *log) {
    Replay *replay = allocate(log, 1, sizeof *replay, "a replay");
    if (!replay)
        return NULL;
    *replay = (Replay){.transport = transport,
                       .simulation = simulation,
                       .shape = tally_shape(problem->scene, problem->tallies),
                       .tracer = *problem,
                       .depositor = *problem,
                       .traced_tallies = tallies_for_tracing(problem)};
    replay->tracer.tallies = &replay->traced_tallies;
    const SavedPhotons *saved = simulation->run.saved_photons;
    if (saved) {
        replay->tracer.replay = saved->photons;
        replay->tracer.replay_count = saved->count;
    }
    replay->traced = tally_new(problem->scene, &replay->traced_tallies, log);
    if (replay->traced && transport_load(transport, &replay->tracer, log)) {
        replay->tracer.maps_are_tried = replay->depositor.maps_are_tried = true;
        replay->depositor.follows_lineage = true;
        return replay;
    }
    replay_free(replay);
    return NULL;
}

static const float *row_paths(const Replay *replay, const uint32_t *row) {
    return (const float *)(row + column_offset(replay->tracer.scene, replay->tracer.tallies,
                                               COLUMN_PATH));
}

static float row_float(const uint32_t *row, int word) {
    float value;
    memcpy(&value, row + word, sizeof value);
    return value;
}

/* Whether saved photon `index` did again what it did then. If not, `how` says what it did. */
static bool retraced(const Replay *replay, size_t index, const uint32_t *row, char *how,
                     size_t room) {
    const SavedPhotons *saved = replay->simulation->run.saved_photons;
    if (!row || record_number(row) != saved->photons[index].number) {
        snprintf(how, room, "reaches no detector");
        return false;
    }
    int32_t detector = (int32_t)row[DETECTED_DETECTOR];
    if (saved->detectors && detector != saved->detectors[index]) {
        snprintf(how, room, "reaches detector %d instead of %d", detector, saved->detectors[index]);
        return false;
    }
    uint32_t media =
        saved->paths ? column_width(replay->tracer.scene, replay->tracer.tallies, COLUMN_PATH) : 0;
    for (uint32_t medium = 0; medium < media; medium++) {
        float now = row_paths(replay, row)[medium];
        float then = saved->paths[index * media + medium];
        if (!(fabsf(now - then) <= PATH_TOLERANCE + RELATIVE_PATH_TOLERANCE * now)) {
            snprintf(how, room, "travels %.8g voxels in medium %u instead of %.8g", now, medium + 1,
                     then);
            return false;
        }
    }
    return true;
}

static bool verify(const Replay *replay, PhotonRange range, const Records *records, Log *log) {
    const Simulation *simulation = replay->simulation;
    for (size_t i = 0, next = 0; i < range.count; i++) {
        const uint32_t *row = next < records->count ? records->words + next * records->width : NULL;
        /* The other branches of its family follow. */
        while (next < records->count &&
               record_number(records->words + next * records->width) == record_number(row))
            next++;
        char how[128];
        if (!retraced(replay, range.first + i, row, how, sizeof how))
            return fail(log, TURBID_BAD_INPUT,
                        "cannot replay %s: photon %" PRIu64 " now %s. A replay needs the "
                        "baseline's input, runtime, precision and kind of device (now: %s); leave "
                        "out the saved photons to run a new baseline",
                        saved_photons_name(simulation),
                        simulation->run.saved_photons->photons[range.first + i].number, how,
                        transport_report(replay->transport).arithmetic);
    }
    return true;
}

static double row_time(const Replay *replay, const uint32_t *row) {
    const Simulation *simulation = replay->simulation;
    return paths_give_time(simulation) ? time_from_paths(simulation, row_paths(replay, row))
                                       : row_float(row, DETECTED_TIME);
}

/* False for a photon that -Y or the time window leaves out. */
static bool describe(const Replay *replay, const uint32_t *row, ReplayPhoton *photon) {
    const Simulation *simulation = replay->simulation;
    int32_t detector = (int32_t)row[DETECTED_DETECTOR];
    double time = row_time(replay, row);
    if ((simulation->tallies.replay_detector > 0 &&
         detector != simulation->tallies.replay_detector) ||
        !gate_of_time(simulation, time, &photon->gate))
        return false;

    photon->number = record_number(row);
    photon->weight = (float)(row_float(row, DETECTED_WEIGHT) / replay->shape.largest_weight);
    photon->time = (float)time;
    size_t lineage = column_offset(replay->tracer.scene, replay->tracer.tallies, COLUMN_LINEAGE);
    for (size_t i = 0; i < LINEAGE_WORDS; i++)
        photon->lineage[i] = replay->tracer.importance ? row[lineage + i] : 0;
    photon->channel = simulation->tallies.separate_sources ? row[DETECTED_SOURCE] : 0;
    if (simulation->tallies.replay_detector == -1) {
        uint32_t detectors = replay->shape.detectors;
        photon->channel *= detectors;
        photon->channel += (detector > 0 ? (uint32_t)detector : detectors) - 1;
    }
    return true;
}

static bool enlist(Replay *replay, const Records *records, Log *log) {
    size_t most = replay->waiting_count + records->count + 1;
    ReplayPhoton *waiting = realloc(replay->waiting, most * sizeof *waiting);
    if (!waiting)
        return fail(log, TURBID_NO_MEMORY, "out of memory for %zu photons to replay", most);
    replay->waiting = waiting;
    for (size_t i = 0; i < records->count; i++)
        if (describe(replay, records->words + i * records->width, waiting + replay->waiting_count))
            replay->waiting_count++;
    return true;
}

static bool pass_on_progress(void *user, uint64_t photons) {
    Progress *progress = user;
    if (progress->call && !progress->call(progress->user, progress->before + photons))
        progress->stopped = true;
    return !progress->stopped;
}

static bool load_pass(Replay *replay, const Problem *pass, Log *log) {
    TransportReport report = transport_report(replay->transport);
    replay->build_ms += report.build_ms;
    replay->kernel_ms += report.kernel_ms;
    return transport_load(replay->transport, pass, log);
}

/* Runs a range of another pass, and returns the transport to tracing. */
static Tally *run_watched(Replay *replay, const Problem *pass, PhotonRange range,
                          TransportProgress *watch, Progress *progress, Log *log) {
    uint64_t done = 0;
    if (!load_pass(replay, pass, log) ||
        !transport_run(replay->transport, range, watch, progress, &done, log))
        return NULL;
    Tally *tally = transport_collect(replay->transport, log);
    if (tally && load_pass(replay, &replay->tracer, log))
        return tally;
    tally_free(tally);
    return NULL;
}

/* The same, to the range's end. */
static Tally *run_aside(Replay *replay, const Problem *pass, PhotonRange range, Log *log) {
    return run_watched(replay, pass, range, pass_on_progress, &(Progress){0}, log);
}

/* A photon that is missing may only have outlived a shorter window than the baseline's. */
static bool verify_arrivals(Replay *replay, PhotonRange range, const Records *records, Log *log) {
    if (records->count == range.count && !replay->tracer.importance)
        return verify(replay, range, records, log);
    Tallies forever = replay->traced_tallies;
    forever.time_start = 0;
    forever.gate_width = FOREVER;
    forever.gates = 1;
    Problem patient = replay->tracer;
    patient.tallies = &forever;
    Tally *tally = run_aside(replay, &patient, range, log);
    bool ok = tally && verify(replay, range, &tally->detected, log);
    tally_free(tally);
    return ok;
}

static int by_number(const void *number, const void *photon) {
    uint64_t a = *(const uint64_t *)number, b = ((const ReplayPhoton *)photon)->number;
    return (a > b) - (a < b);
}

/* Rounding may have put a photon at the window's edge outside it when the saved ones were selected.
 */
static bool is_missing(const Replay *replay, const uint32_t *row) {
    const Simulation *simulation = replay->simulation;
    const SavedPhotons *saved = simulation->run.saved_photons;
    double time = row_time(replay, row), rounding = 10 * RELATIVE_PATH_TOLERANCE * time;
    ReplayPhoton photon;
    return describe(replay, row, &photon) &&
           gate_of_time(simulation, time - rounding, &photon.gate) &&
           gate_of_time(simulation, time + rounding, &photon.gate) &&
           !bsearch(&photon.number, saved->photons, saved->count, sizeof photon, by_number);
}

static bool verify_none_missing(const Replay *replay, const Records *records, Log *log) {
    for (size_t i = 0; i < records->count; i++) {
        const uint32_t *row = records->words + i * records->width;
        if (is_missing(replay, row))
            return fail(log, TURBID_BAD_INPUT,
                        "cannot replay %s: it lacks photons that this input detects, such as "
                        "number %" PRIu64 " at detector %d after %.3g s. Its run had an earlier "
                        "Forward.T1, other detectors, other roulette or another domain; leave out "
                        "the saved photons to run a new baseline",
                        saved_photons_name(replay->simulation), record_number(row),
                        (int32_t)row[DETECTED_DETECTOR], row_time(replay, row));
    }
    return true;
}

static bool ask_whether_to_stop(void *user, uint64_t photons) {
    (void)photons;
    return pass_on_progress(user, 0);
}

/* Traces the photons of the baseline that lead up to each saved one of the range. */
static bool search_baseline(Replay *replay, PhotonRange range, Progress *progress, Log *log) {
    const ReplayPhoton *saved = replay->tracer.replay;
    uint64_t next = range.first ? saved[range.first - 1].number + 1 : 0;
    uint64_t end = saved[range.first + range.count - 1].number + 1;
    Problem baseline = replay->tracer;
    baseline.replay = NULL;
    bool ok = true;
    while (ok && next < end && !progress->stopped) {
        PhotonRange lot = {next, end - next < TRACED_AT_ONCE ? end - next : TRACED_AT_ONCE};
        Tally *tally = run_watched(replay, &baseline, lot, ask_whether_to_stop, progress, log);
        ok = tally && verify_none_missing(replay, &tally->detected, log);
        tally_free(tally);
        next += lot.count;
    }
    return ok;
}

/* Shortens the range to what was run. */
static bool trace(Replay *replay, PhotonRange *range, Progress *progress, Log *log) {
    if (!transport_run(replay->transport, *range, pass_on_progress, progress, &range->count, log))
        return false;
    Tally *tally = transport_collect(replay->transport, log);
    if (!tally)
        return false;
    const SavedPhotons *saved = replay->simulation->run.saved_photons;
    bool ok = !saved || verify_arrivals(replay, *range, &tally->detected, log);
    if (ok && saved && saved->unvouched && range->count) {
        ok = search_baseline(replay, *range, progress, log);
        if (progress->stopped) { /* a photon is done only when those before it have been searched */
            range->count = 0;
            tally_free(tally);
            return ok;
        }
    }
    ok = ok && enlist(replay, &tally->detected, log);
    tally->detected.count = tally->detected.sorted = 0;
    ok = ok && tally_add(replay->traced, tally, log);
    tally_free(tally);
    return ok;
}

static bool deposit(Replay *replay, Log *log) {
    if (replay->waiting_count == 0)
        return true;
    PhotonRange all = {0, replay->waiting_count};
    replay->depositor.replay = replay->waiting;
    replay->depositor.replay_count = all.count;
    replay->waiting_count = 0;

    Tally *tally = run_aside(replay, &replay->depositor, all, log);
    if (tally && !replay->deposited) {
        replay->deposited = tally;
        return true;
    }
    bool ok = tally && tally_add(replay->deposited, tally, log);
    tally_free(tally);
    return ok;
}

bool replay_run(Replay *replay, PhotonRange range, TransportProgress *progress, void *user,
                uint64_t *done, Log *log) {
    Progress whole = {progress, user, 0, false};
    while (whole.before < range.count && !whole.stopped) {
        uint64_t left = range.count - whole.before;
        PhotonRange lot = {range.first + whole.before,
                           left < TRACED_AT_ONCE ? left : TRACED_AT_ONCE};
        if (!trace(replay, &lot, &whole, log) ||
            (replay->waiting_count >= DEPOSITED_AT_ONCE && !deposit(replay, log)))
            return false;
        whole.before += lot.count;
    }
    *done = whole.before;
    return true;
}

/* A baseline's energy balance is that of all its photons, detected or not. */
static void take_accounts(Tally *tally, const Tally *baseline) {
    for (uint32_t batch = 0; batch < tally->shape.batches; batch++)
        for (uint32_t emitter = 0; emitter < tally->shape.emitters; emitter++) {
            Cell points = tally_accounts(tally, batch, emitter)[COUNT_TRAJECTORY_POINTS];
            memcpy(tally_accounts(tally, batch, emitter), tally_accounts(baseline, batch, emitter),
                   ACCOUNTS * sizeof(Cell));
            tally_accounts(tally, batch, emitter)[COUNT_TRAJECTORY_POINTS] = points;
        }
}

Tally *replay_collect(Replay *replay, Log *log) {
    if (!deposit(replay, log))
        return NULL;
    Tally *tally = replay->deposited
                       ? replay->deposited
                       : tally_new(&replay->simulation->scene, &replay->simulation->tallies, log);
    replay->deposited = NULL;
    if (!tally)
        return NULL;
    Tally *traced = replay->traced;
    tally->photons = traced->photons;
    if (!replay->simulation->run.saved_photons)
        take_accounts(tally, traced);
    traced->photons = 0;
    memset(traced->cells, 0, traced->shape.cells * sizeof(Cell));
    return tally;
}

TransportReport replay_report(const Replay *replay) {
    TransportReport report = transport_report(replay->transport);
    report.build_ms += replay->build_ms;
    report.kernel_ms += replay->kernel_ms;
    return report;
}

void replay_free(Replay *replay) {
    if (!replay)
        return;
    tally_free(replay->traced);
    tally_free(replay->deposited);
    free(replay->waiting);
    free(replay);
}
