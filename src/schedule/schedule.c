#include "schedule/schedule.h"

#include "base/system.h"
#include "importance/plan.h"
#include "schedule/checkpoint.h"
#include "schedule/stage.h"
#include "schedule/stopping.h"

#include <math.h>
#include <stdlib.h>

/* A stop under -d 3 may discard the current stage, so those stages stay short. */
static const double LONGEST_BUFFER_STAGE_MS = 10e3;

/* What rank 0 tells the others before each stage. */
typedef struct {
    uint64_t done, total; /* photons, for the progress callback */
    bool over;
    RunEnd end;
} Plan;

typedef struct {
    Resources resources;
    const Simulation *simulation;
    Stage stage;
    Plan plan;
    ImportancePlan importance;
    double setup_ms, planning_ms;
    /* Rank 0 alone: */
    State *state;
    Saver saver;
    double checkpoint_due_ms;
    double speed;         /* photons/ms in the last stage */
    uint64_t filled_at;   /* the count that fills the buffer, once a stage has gone past it */
    uint64_t measured_at; /* the count at which `error` was found */
    double error;
} Schedule;

RunFacts run_facts(const State *state, RunEnd end) {
    const Accumulator *accumulator = &state->accumulator;
    return (RunFacts){.devices = accumulator->devices,
                      .device_count = accumulator->device_count,
                      .transport_ms = state->header.transport_ms,
                      .complete = end != END_STOPPED && state->header.shards == 0,
                      .reproducible = accumulator_reproducible(accumulator),
                      .end = end,
                      .reached_error = NAN};
}

/* ---- Checkpoints and progress ---- */

static void set_next_checkpoint(Schedule *schedule) {
    double seconds = schedule->simulation->run.checkpoint_seconds;
    bool saves = seconds > 0 && schedule->resources.ranks->rank == 0;
    schedule->checkpoint_due_ms = saves ? now_ms() + 1e3 * seconds : INFINITY;
}

/* A slow disk makes checkpoints rarer; it never holds up the devices. */
static bool checkpoint_is_due(const Schedule *schedule) {
    return now_ms() >= schedule->checkpoint_due_ms && !schedule->saver.busy;
}

static bool report_progress(const Schedule *schedule, uint64_t done, uint64_t total) {
    const Resources *resources = &schedule->resources;
    return !resources->on_progress || resources->on_progress(resources->progress_user, done, total);
}

static StageOrder watch(void *user, uint64_t started) {
    const Schedule *schedule = user;
    /* The last call of all is the first to say that every photon is done. */
    uint64_t done = schedule->plan.done + started, total = schedule->plan.total;
    if (!report_progress(schedule, done < total ? done : total - 1, total))
        return STAGE_STOP;
    bool pause =
        started > 0 && !schedule->simulation->run.stop_when_full && checkpoint_is_due(schedule);
    return pause ? STAGE_PAUSE : STAGE_GO_ON;
}

/* ---- Planning ---- */

static double measure_error(Schedule *schedule) {
    const Tally *tally = schedule->state->accumulator.tally;
    if (schedule->simulation->run.target.error <= 0 || !tally)
        return NAN;
    if (schedule->measured_at != tally->photons)
        schedule->error = target_error(schedule->simulation, tally);
    schedule->measured_at = tally->photons;
    return schedule->error;
}

static bool target_is_reached(Schedule *schedule) {
    const RangeSet *done = &schedule->state->accumulator.photons;
    uint64_t count = ranges_total(done);
    bool predicts = schedule->simulation->tallies.importance.kind != IMPORTANCE_NONE;
    bool tested =
        count == (predicts ? schedule->state->header.next_test : target_test_count(count)) ||
        count == schedule->simulation->run.photons;
    return tested && ranges_unbroken(done) &&
           measure_error(schedule) <= schedule->simulation->run.target.error;
}

static uint64_t buffer_stage_end(const Schedule *schedule) {
    const Accumulator *accumulator = &schedule->state->accumulator;
    uint64_t done = ranges_end(&accumulator->photons);
    if (schedule->filled_at > done)
        return schedule->filled_at;
    double seconds = schedule->simulation->run.checkpoint_seconds;
    double ms = fmin(LONGEST_BUFFER_STAGE_MS, seconds > 0 ? fmax(1e3 * seconds, 100) : INFINITY);
    double photons = (double)buffer_next_stage(schedule->simulation, accumulator);
    /* Until the speed is known, a stage of any length could outlast the checkpoint interval. */
    return done +
           (uint64_t)ceil(fmin(photons, schedule->speed > 0 ? schedule->speed * ms : 1 << 16));
}

/* The state keeps a predicted count, so that a run which is resumed tests at the same ones. */
static uint64_t next_test(Schedule *schedule) {
    const RangeSet *done = &schedule->state->accumulator.photons;
    uint64_t *predicted = &schedule->state->header.next_test;
    if (schedule->simulation->tallies.importance.kind == IMPORTANCE_NONE)
        return target_test_count(ranges_end(done) + ranges_unbroken(done));
    if (ranges_end(done) + ranges_unbroken(done) > *predicted || !*predicted) {
        *predicted =
            predicted_test_count(schedule->simulation, ranges_end(done), measure_error(schedule));
    }
    return *predicted;
}

/* The number of the first photon that the next stage must not run. */
static uint64_t stage_end(Schedule *schedule) {
    uint64_t end =
        schedule->simulation->run.stop_when_full ? buffer_stage_end(schedule) : UINT64_MAX;
    if (schedule->simulation->run.target.error > 0) {
        uint64_t test = next_test(schedule);
        end = test < end ? test : end;
    }
    return end;
}

static bool plan_stage(Schedule *schedule, RangeSet *photons, Log *log) {
    const State *state = schedule->state;
    const Accumulator *accumulator = &state->accumulator;
    Plan *plan = &schedule->plan;
    *plan =
        (Plan){ranges_total(&accumulator->photons), ranges_total(&state->assigned), .over = true};
    if (schedule->simulation->run.stop_when_full &&
        buffer_is_full(schedule->simulation, accumulator))
        plan->end = END_BUFFER_FULL;
    else if (target_is_reached(schedule))
        plan->end = END_TARGET_REACHED;
    else if (plan->done == plan->total)
        plan->end = END_ALL_PHOTONS;
    else if (schedule->stage.stopped)
        plan->end = END_STOPPED;
    else
        plan->over = false;
    if (plan->over)
        return true;
    if (!ranges_add_all(photons, &state->assigned, log) ||
        !ranges_remove_all(photons, &accumulator->photons, log))
        return false;
    ranges_clip(photons, stage_end(schedule));
    return true;
}

/* ---- Running ---- */

static bool plan_importance(Schedule *schedule, Log *log) {
    double start = now_ms();
    Problem problem = problem_of(schedule->simulation);
    if (!importance_plan(&schedule->importance, &problem, log))
        return false;
    schedule->planning_ms = now_ms() - start;
    if (schedule->importance.map_count && !schedule->importance.pays)
        notice(log, "importance sampling would not pay here, so the photons run plainly");
    return true;
}

static bool start_devices(Schedule *schedule, Log *log) {
    double start = now_ms();
    const Ranks *ranks = schedule->resources.ranks;
    const RunOptions *options = &schedule->simulation->run;
    schedule->stage.speeds = allocate(log, (size_t)ranks->size, sizeof(double), "the ranks");
    if (!schedule->stage.speeds)
        return false;
    for (int rank = 0; rank < ranks->size; rank++)
        schedule->stage.speeds[rank] = 1;
    DeviceShare members[MAX_DEVICES];
    size_t count =
        open_devices_choose(schedule->resources.open_devices, options, ranks, members, log);
    schedule->stage.dispatcher =
        count && plan_importance(schedule, log)
            ? dispatcher_new(members, count, schedule->simulation, &schedule->importance, log)
            : NULL;
    schedule->setup_ms = now_ms() - start;
    set_next_checkpoint(schedule);
    /* Only a run that can start moves an earlier one's checkpoint out of its way. */
    bool afresh = ranks->rank == 0 && options->checkpoint_seconds > 0 && !options->resume;
    return schedule->stage.dispatcher &&
           (!afresh || checkpoint_set_aside(schedule->simulation, log));
}

/* Under -d 3 the tally may hold no photon beyond the one that fills the buffer. Photons after a
 * gap might turn out to be such. */
static bool fits_the_buffer(Schedule *schedule, const Accumulator *part) {
    const Accumulator *so_far = &schedule->state->accumulator;
    const RangeSet *photons = &part->photons;
    if (photons->count != 1 || photons->items[0].first != ranges_end(&so_far->photons))
        return false;
    uint64_t filled_at = buffer_filled_at(schedule->simulation, so_far, part);
    if (filled_at)
        schedule->filled_at = filled_at;
    return filled_at == 0 || filled_at == ranges_end(photons);
}

/* The only place where the state changes, and so the one that waits for the saver. */
static bool keep_part(Schedule *schedule, Accumulator *part, double transport_ms, Log *log) {
    schedule->speed = (double)ranges_total(&part->photons) / fmax(transport_ms, 1e-3);
    if (!saver_wait(&schedule->saver, log))
        return false;
    schedule->state->header.transport_ms += transport_ms;
    bool wanted = schedule->simulation->run.stop_when_full ? fits_the_buffer(schedule, part)
                                                           : part->photons.count > 0;
    return !wanted || accumulator_continue(&schedule->state->accumulator, part, log);
}

static bool run_stage(Schedule *schedule, RangeSet *photons, Log *log) {
    const Ranks *ranks = schedule->resources.ranks;
    if (!schedule->stage.dispatcher && !start_devices(schedule, log))
        return false;
    if (schedule->state->accumulator.tally && checkpoint_is_due(schedule)) {
        RunFacts facts = run_facts(schedule->state, END_STOPPED);
        saver_start(&schedule->saver, schedule->simulation, schedule->state, &facts);
        set_next_checkpoint(schedule);
    }
    double start = now_ms();
    Accumulator part = {0};
    bool good = stage_run(&schedule->stage, photons, log);
    /* As in MCX, the transport's time ends with the last photon, before the tally is fetched. */
    double transport_ms = now_ms() - start;
    good = good && dispatcher_collect(schedule->stage.dispatcher, &part, log) &&
           ranks_sum(ranks, schedule->simulation, &part, log) &&
           (ranks->rank > 0 || keep_part(schedule, &part, transport_ms, log));
    accumulator_free(&part);
    return good;
}

static bool next_stage(Schedule *schedule, Log *log) {
    const Ranks *ranks = schedule->resources.ranks;
    RangeSet photons = {0};
    bool good = ranks->rank > 0 || plan_stage(schedule, &photons, log);
    if (good)
        ranks_broadcast(ranks, &schedule->plan, sizeof schedule->plan);
    if (good && !schedule->plan.over)
        good = ranks_unite(ranks, &photons, log) && run_stage(schedule, &photons, log);
    ranges_free(&photons);
    return good;
}

bool schedule_run(Resources resources, const Simulation *simulation, State *state, RunFacts *facts,
                  Log *log) {
    Schedule schedule = {.resources = resources,
                         .simulation = simulation,
                         .stage = {.ranks = resources.ranks, .watch = watch, .user = &schedule},
                         .state = state};
    bool good = true;
    while (good && !schedule.plan.over)
        good = next_stage(&schedule, log);
    saver_wait(&schedule.saver, &(Log){0}); /* one is still at work only after another error */
    dispatcher_free(schedule.stage.dispatcher);
    bool split = schedule.importance.pays;
    importance_plan_free(&schedule.importance);
    free(schedule.stage.speeds);
    if (!good)
        return false;
    *facts = run_facts(state, schedule.plan.end);
    facts->setup_ms = schedule.setup_ms;
    facts->planning_ms = schedule.planning_ms;
    facts->went_plain = schedule.planning_ms > 0 && !split;
    if (schedule.plan.end != END_STOPPED) {
        facts->reached_error = measure_error(&schedule);
        report_progress(&schedule, schedule.plan.done, schedule.plan.done);
    }
    return true;
}
