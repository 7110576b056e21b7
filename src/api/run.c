/* turbid_run: what comes before a job's first photon and after its last. */
#include "api/context.h"
#include "api/sensitivity.h"
#include "base/file.h"
#include "input/load.h"
#include "input/stored.h"
#include "output/replaceable.h"
#include "output/save.h"
#include "schedule/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

/* Lives as long as the result. */
typedef struct {
    const Simulation *simulation;
    State state; /* kept after the run only for a shard's file */
    bool resumed;
} Run;

static void run_free(void *data) {
    Run *run = data;
    state_free(&run->state);
    free(run);
}

/* ---- Before ---- */

static bool check_shard(const Simulation *simulation, Log *log) {
    uint32_t shards = simulation->run.shards;
    if (shards == 0)
        return true;
    if (simulation->run.photons < shards)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.Shard (--shard) asks for %" PRIu32
                    " shards, but there are only %" PRIu64 " photons",
                    shards, simulation->run.photons);
    char *path = shard_path(simulation, log);
    bool writable =
        path && may_write_result(simulation, path, "", log) && file_check_writable(path, "", log);
    free(path);
    return writable && check_mergeable(simulation, log);
}

/* Rank 0's text, to be freed. */
static char *broadcast_text(const Ranks *ranks, const char *text, Log *log) {
    uint64_t bytes = strlen(text) + 1;
    ranks_broadcast(ranks, &bytes, sizeof bytes);
    char *first = allocate(log, bytes, 1, "the input of rank 0");
    if (!first)
        return NULL;
    if (ranks->rank == 0)
        memcpy(first, text, bytes);
    ranks_broadcast(ranks, first, bytes);
    return first;
}

/* Each rank has read the input for itself, perhaps from a disk of its own. */
static bool agree_on_input(const Ranks *ranks, const Simulation *simulation, Log *log) {
    if (ranks->size == 1)
        return true;
    uint64_t own_arrays = arrays_checksum(simulation), first_arrays = own_arrays;
    ranks_broadcast(ranks, &first_arrays, sizeof first_arrays);
    char *own = simulation_to_outline(simulation, log);
    char *first = own ? broadcast_text(ranks, own, log) : NULL;
    Difference difference;
    bool compared = first && compare_outlines(first, own, &difference, log);
    free(first);
    free(own);
    return compared &&
           ((!*difference.key && own_arrays == first_arrays) ||
            fail(log, TURBID_BAD_INPUT,
                 "rank %d has read a different input from rank 0, first in %s", ranks->rank,
                 *difference.key ? difference.key
                                 : "the volume, the patterns or the photons to replay"));
}

static bool prepare(const Ranks *ranks, Run *run, Log *log) {
    const Simulation *simulation = run->simulation;
    Problem problem = problem_of(simulation);
    if (ranks->rank == 0 &&
        !(check_shard(simulation, log) && transport_check_precision(&problem, log) &&
          checkpoint_begin(simulation, &run->state, log)))
        return false;
    run->resumed = run->state.accumulator.tally != NULL;
    return agree_on_input(ranks, simulation, log);
}

/* ---- After ---- */

/* The checkpoint's path, to be freed; NULL if it was not saved. */
static char *save_for_resuming(const Run *run, const RunFacts *facts, Log *log) {
    const Simulation *simulation = run->simulation;
    bool saved =
        (checkpoints_asked_for(&simulation->run) || checkpoint_set_aside(simulation, log)) &&
        checkpoint_save(simulation, &run->state, facts, log);
    return saved ? checkpoint_path(simulation, log) : NULL;
}

static void report_stop(const Run *run, const RunFacts *facts, bool always_save, Log *log) {
    const State *state = &run->state;
    uint64_t done = ranges_total(&state->accumulator.photons),
             total = ranges_total(&state->assigned);
    bool asked = checkpoints_asked_for(&run->simulation->run);
    if (!(asked || always_save) || done == 0) {
        log_error(log, TURBID_STOPPED, "stopped after %" PRIu64 " of %" PRIu64 " photons", done,
                  total);
        return;
    }
    char *path = save_for_resuming(run, facts, log);
    if (path)
        log_error(log, TURBID_STOPPED,
                  "stopped after %" PRIu64 " of %" PRIu64
                  " photons, which are saved in %s; the same command with --resume carries on",
                  done, total, path);
    free(path);
}

static bool ends_with_checkpoint(const Run *run) {
    return run->simulation->run.checkpoint_seconds > 0 || run->resumed;
}

/* The last checkpoint is what a larger -n extends. Failing to write it must not lose the result. */
static bool save_last_checkpoint(const Run *run, const RunFacts *facts, Log *log) {
    Log saving = {0};
    return !ends_with_checkpoint(run) ||
           checkpoint_save(run->simulation, &run->state, facts, &saving) ||
           warn(log, "%s", saving.error);
}

/* A warning that Strict makes an error must not cost the photons. */
static void keep_refused_run(const Run *run, const RunFacts *facts, Log *log) {
    Log saving = {.on_message = log->on_message, .user = log->user};
    char *path = ends_with_checkpoint(run) ? checkpoint_path(run->simulation, &saving)
                                           : save_for_resuming(run, facts, &saving);
    if (path)
        notice(log, "the photons are saved in %s; --resume --strict 0 writes their result", path);
    free(path);
}

static bool save_shard(void *data, Result *result, Log *log) {
    Run *run = data;
    run->state.header.kind = STATE_SHARD;
    char *path = shard_path(run->simulation, log);
    bool saved = path && may_write_result(run->simulation, path, "", log) &&
                 save_state(path, result, &run->state, log) && result_note_file(result, path, log);
    free(path);
    return saved;
}

static Result *finish(Run *run, const RunFacts *facts, bool always_save, Log *log) {
    const Simulation *simulation = run->simulation;
    bool shard = simulation->run.shards > 0;
    if (!save_last_checkpoint(run, facts, log))
        return NULL;
    Result *result = result_new(simulation, run->state.accumulator.tally, facts, log);
    if (!result)
        return NULL;
    if (!result_warn(result, log)) {
        result_free(result);
        if (always_save)
            keep_refused_run(run, facts, log);
        return NULL;
    }
    if (!shard) {
        result_take_rows(result, run->state.accumulator.tally);
        state_free(&run->state);
    }
    result_attach(result, (ResultAttachment){run, run_free, shard ? save_shard : NULL});
    return result;
}

/* On ranks other than 0, success is NULL with the status TURBID_OK. */
turbid_result *turbid_run(turbid_context *context, const turbid_simulation *simulation) {
    Log *log = context_begin_for(context, simulation);
    log->strict = simulation->run.strict;
    const Ranks *ranks = &context->ranks;
    if (ranks->assemble)
        ranks->assemble(ranks->link);
    if (simulation->sensitivity.channel_count)
        return agree_on_input(ranks, simulation, log)
                   ? run_sensitivity(context_resources(context), simulation, log)
                   : NULL;
    Run *run = allocate(log, 1, sizeof *run, "a run");
    if (!run)
        return NULL;
    run->simulation = simulation;
    RunFacts facts;
    Result *result = NULL;
    if (prepare(ranks, run, log) &&
        schedule_run(context_resources(context), simulation, &run->state, &facts, log) &&
        ranks->rank == 0) {
        if (facts.end == END_STOPPED)
            report_stop(run, &facts, context->checkpoint_on_stop, log);
        else
            result = finish(run, &facts, context->checkpoint_on_stop, log);
    }
    if (!result)
        run_free(run);
    return result;
}
