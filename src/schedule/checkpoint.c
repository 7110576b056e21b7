#include "schedule/checkpoint.h"

#include "base/file.h"
#include "base/os/files.h"
#include "base/system.h"
#include "base/text.h"
#include "input/stored.h"
#include "output/replaceable.h"
#include "output/save.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* ---- Beginning ---- */

/* Takes on this shard's part of the photons that the job has gained. When a job is extended, each
 * shard keeps what it has and they divide the new photons among them. */
static bool extend(State *state, uint64_t photons, Log *log) {
    StateHeader *header = &state->header;
    uint64_t parts = header->shards ? header->shards : 1, gained = photons - header->photons;
    uint64_t each = gained / parts, over = gained % parts, shard = header->shard;
    PhotonRange range = {header->photons + each * shard + (shard < over ? shard : over),
                         each + (shard < over)};
    header->photons = photons;
    return ranges_add(&state->assigned, range, log);
}

static bool check_same_job(const Simulation *simulation, StateFile *file, const StateHeader *stored,
                           const char *path, Log *log) {
    static const char advice[] = "give the same input, or run without --resume to start afresh";
    if (stored->seed != simulation->run.seed)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot resume: %s has the seed %" PRIu64 ", not %" PRIu64 "; %s", path,
                    stored->seed, simulation->run.seed, advice);
    if (stored->shard != simulation->run.shard || stored->shards != simulation->run.shards)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot resume: %s is of shard %" PRIu64 "/%" PRIu64 "; %s", path,
                    stored->shard, stored->shards, advice);
    Difference difference;
    return state_compare(file, path, stored, simulation, &difference, log) &&
           (!*difference.key ||
            fail(log, TURBID_BAD_INPUT,
                 "cannot resume: %s is of a different input, first in %s (see its /input); %s",
                 path, difference.key, advice));
}

static bool check_photons(const Simulation *simulation, const State *state, const RangeSet *done,
                          const char *path, Log *log) {
    uint64_t least = state->header.shards ? state->header.photons : ranges_end(done);
    return simulation->run.photons >= least ||
           fail(log, TURBID_BAD_INPUT,
                "cannot resume: Session.Photons (-n) is %" PRIu64 ", but %s needs %" PRIu64
                " or more; photons cannot be taken out of a tally",
                simulation->run.photons, path, least);
}

static bool resume(const Simulation *simulation, State *state, const char *path, Log *log) {
    StateFile *file = state_open(path, STATE_CHECKPOINT, &state->header, log);
    RangeSet done = {0};
    bool good = file && check_same_job(simulation, file, &state->header, path, log) &&
                state_read_ranges(file, &state->assigned, &done, log) &&
                check_photons(simulation, state, &done, path, log) &&
                state_add_tally(file, simulation, &state->accumulator, log);
    state_close(file);
    if (good)
        notice(log, "resuming from %s, which holds %" PRIu64 " photons", path, ranges_total(&done));
    ranges_free(&done);
    if (good && simulation->run.photons < state->header.photons) {
        ranges_clip(&state->assigned, simulation->run.photons);
        state->header.photons = simulation->run.photons;
    }
    return good;
}

typedef struct {
    uint64_t photons; /* 0 if the file is no sound checkpoint */
    double transport_ms;
} Work;

static Work work_in(const char *path) {
    Log quiet = {0};
    StateHeader header;
    RangeSet assigned = {0}, done = {0};
    StateFile *file = state_open(path, STATE_CHECKPOINT, &header, &quiet);
    Work work = {0};
    if (file && state_read_ranges(file, &assigned, &done, &quiet))
        work = (Work){ranges_total(&done), header.transport_ms};
    state_close(file);
    ranges_free(&assigned);
    ranges_free(&done);
    return work;
}

/* Another input may need far more time for fewer photons. The margin is for noise in the times. */
static bool may_replace(const char *path, const char *old) {
    if (!path_exists(old))
        return true;
    Work newer = work_in(path), older = work_in(old);
    return older.photons > 0 && older.photons <= newer.photons &&
           older.transport_ms <= 1.25 * newer.transport_ms + 1e3;
}

static char *aside_path(const char *path, int number, Log *log) {
    return number == 1 ? format_text(log, "%s.old", path)
                       : format_text(log, "%s.old%d", path, number);
}

/* To be freed. */
static char *place_aside(const Simulation *simulation, const char *path, Log *log) {
    for (int number = 1;; number++) {
        char *old = aside_path(path, number, log);
        if (!old || (may_replace(path, old) && spares_inputs(simulation, old, "", &(Log){0})))
            return old;
        free(old);
    }
}

static bool rename_aside(const Simulation *simulation, const char *path, Log *log) {
    if (!path_exists(path))
        return true;
    char *old = place_aside(simulation, path, log);
    bool moved = old && move_file(path, old);
    if (moved)
        notice(log, "this run was not given --resume, so the earlier %s is now %s", path, old);
    else if (old)
        log_error(log, TURBID_FILE_ERROR, "cannot rename the earlier %s to %s", path, old);
    free(old);
    return moved;
}

bool checkpoint_set_aside(const Simulation *simulation, Log *log) {
    char *path = checkpoint_path(simulation, log);
    bool good =
        path && spares_inputs(simulation, path, "", log) && rename_aside(simulation, path, log);
    free(path);
    return good;
}

/* Only the user knows whether such a run was given up on purpose, so it is not taken unasked. */
static void mention_longer_runs(const char *path, uint64_t photons, Log *log) {
    bool exists = true;
    for (int number = 1; exists; number++) {
        char *old = aside_path(path, number, &(Log){0});
        exists = old && path_exists(old);
        uint64_t held = exists ? work_in(old).photons : 0;
        if (held > photons)
            notice(log, "%s holds %" PRIu64 " photons; to carry on from those, rename it to %s",
                   old, held, path);
        free(old);
    }
}

static bool begin_at(const Simulation *simulation, State *state, const char *path, Log *log) {
    if (!spares_inputs(simulation, path, "", log) || !file_check_writable(path, "", log))
        return false;
    if (!simulation->run.resume)
        return true;
    if (!path_exists(path) && errno == ENOENT)
        notice(log, "there is no %s to resume from: starting afresh", path);
    else if (!resume(simulation, state, path, log))
        return false;
    mention_longer_runs(path, ranges_total(&state->accumulator.photons), log);
    return true;
}

bool checkpoint_begin(const Simulation *simulation, State *state, Log *log) {
    const RunOptions *options = &simulation->run;
    state->header = (StateHeader){.kind = STATE_CHECKPOINT,
                                  .seed = simulation->run.seed,
                                  .shard = options->shard,
                                  .shards = options->shards,
                                  .stop_when_full = simulation->run.stop_when_full};
    if (checkpoints_asked_for(options)) {
        char *path = checkpoint_path(simulation, log);
        bool begun = path && begin_at(simulation, state, path, log);
        free(path);
        if (!begun)
            return false;
    }
    return extend(state, simulation->run.photons, log);
}

/* ---- Saving ---- */

bool checkpoint_save(const Simulation *simulation, const State *state, const RunFacts *facts,
                     Log *log) {
    /* What a partial result would warn of is said once, of the finished one. */
    Log quiet = {0};
    char *path = checkpoint_path(simulation, &quiet);
    Result *result = path ? result_new(simulation, state->accumulator.tally, facts, &quiet) : NULL;
    bool saved = result && save_state(path, result, state, &quiet);
    result_free(result);
    free(path);
    return saved || fail(log, quiet.status, "the checkpoint was not saved: %s", quiet.error);
}

static void *save_in_background(void *argument) {
    Saver *saver = argument;
    checkpoint_save(saver->simulation, saver->state, &saver->facts, &saver->log);
    saver->busy = false;
    return NULL;
}

void saver_start(Saver *saver, const Simulation *simulation, const State *state,
                 const RunFacts *facts) {
    saver->simulation = simulation;
    saver->state = state;
    saver->facts = *facts;
    saver->busy = true;
    saver->has_thread = start_thread(&saver->thread, save_in_background, saver);
    if (!saver->has_thread)
        save_in_background(saver);
}

bool saver_wait(Saver *saver, Log *log) {
    if (saver->has_thread)
        pthread_join(saver->thread, NULL);
    saver->has_thread = false;
    bool saved = saver->log.status == TURBID_OK;
    saver->log.status = TURBID_OK;
    return saved || warn(log, "%s", saver->log.error);
}
