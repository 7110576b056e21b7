#include "run/job.h"

#include "base/system.h"
#include "run/checkpoint.h"
#include "run/stage.h"
#include "run/stopping.h"

#include <math.h>
#include <stdlib.h>

/* A stop under -d 3 may cost the stage in hand, so those stages stay short. */
static const double LONGEST_BUFFER_STAGE_MS = 10e3;

/* What rank 0 tells the others before each stage. */
typedef struct {
    uint64_t done, total; /* photons, for the progress callback */
    bool over;
    RunEnd end;
} Plan;

typedef struct {
    turbid_context *context;
    const Simulation *simulation;
    Simulation on_devices; /* the same, with this rank's part of the cores */
    Stage stage;
    Plan plan;
    double setup_ms;
    /* Rank 0 alone: */
    State *state;
    Saver saver;
    double checkpoint_due_ms;
    double speed;         /* photons/ms in the last stage */
    uint64_t filled_at;   /* the count that fills the buffer, once a stage has gone past it */
    uint64_t measured_at; /* the count at which `error` was found */
    double error;
} Job;

RunFacts job_facts(const State *state, RunEnd end) {
    const Harvest *harvest = &state->harvest;
    return (RunFacts){.devices = harvest->devices,
                      .device_count = harvest->device_count,
                      .transport_ms = state->header.transport_ms,
                      .complete = end != END_STOPPED && state->header.shards == 0,
                      .reproducible = harvest_reproducible(harvest),
                      .end = end,
                      .reached_error = NAN};
}

/* ---- Checkpoints and progress ---- */

static void set_next_checkpoint(Job *job) {
    double seconds = job->simulation->execution.checkpoint_seconds;
    bool saves = seconds > 0 && job->context->team.rank == 0;
    job->checkpoint_due_ms = saves ? now_ms() + 1e3 * seconds : INFINITY;
}

/* A slow disk makes checkpoints rarer; it never holds up the devices. */
static bool checkpoint_is_due(const Job *job) {
    return now_ms() >= job->checkpoint_due_ms && !job->saver.busy;
}

static bool report_progress(const Job *job, uint64_t done, uint64_t total) {
    const turbid_context *context = job->context;
    return !context->on_progress || context->on_progress(context->progress_user, done, total);
}

static StageOrder watch(void *user, uint64_t started) {
    const Job *job = user;
    /* The last call of all is the first to say that every photon is done. */
    uint64_t done = job->plan.done + started, total = job->plan.total;
    if (!report_progress(job, done < total ? done : total - 1, total))
        return STAGE_STOP;
    bool pause = started > 0 && !job->simulation->stop_when_full && checkpoint_is_due(job);
    return pause ? STAGE_PAUSE : STAGE_GO_ON;
}

/* ---- Planning ---- */

static double measure_error(Job *job) {
    const Tally *tally = job->state->harvest.tally;
    if (job->simulation->target.error <= 0 || !tally)
        return NAN;
    if (job->measured_at != tally->photons)
        job->error = target_error(job->simulation, tally);
    job->measured_at = tally->photons;
    return job->error;
}

static bool target_is_reached(Job *job) {
    const RangeSet *done = &job->state->harvest.photons;
    uint64_t count = ranges_total(done);
    bool tested = count == target_test_count(count) || count == job->simulation->photons;
    return tested && ranges_unbroken(done) && measure_error(job) <= job->simulation->target.error;
}

static uint64_t buffer_stage_end(const Job *job) {
    const Harvest *harvest = &job->state->harvest;
    uint64_t done = ranges_end(&harvest->photons);
    if (job->filled_at > done)
        return job->filled_at;
    double seconds = job->simulation->execution.checkpoint_seconds;
    double ms = fmin(LONGEST_BUFFER_STAGE_MS, seconds > 0 ? fmax(1e3 * seconds, 100) : INFINITY);
    double photons = (double)buffer_next_stage(job->simulation, harvest);
    /* Until the speed is known, a stage of any length could outlast the checkpoint interval. */
    return done + (uint64_t)ceil(fmin(photons, job->speed > 0 ? job->speed * ms : 1 << 16));
}

/* The number of the first photon that the next stage must not run. */
static uint64_t stage_end(const Job *job) {
    const RangeSet *done = &job->state->harvest.photons;
    uint64_t end = job->simulation->stop_when_full ? buffer_stage_end(job) : UINT64_MAX;
    if (job->simulation->target.error > 0) {
        uint64_t test = target_test_count(ranges_end(done) + ranges_unbroken(done));
        end = test < end ? test : end;
    }
    return end;
}

static bool plan_stage(Job *job, RangeSet *photons, Log *log) {
    const State *state = job->state;
    const Harvest *harvest = &state->harvest;
    Plan *plan = &job->plan;
    *plan = (Plan){ranges_total(&harvest->photons), ranges_total(&state->assigned), .over = true};
    if (job->simulation->stop_when_full && buffer_is_full(job->simulation, harvest))
        plan->end = END_BUFFER_FULL;
    else if (target_is_reached(job))
        plan->end = END_TARGET_REACHED;
    else if (plan->done == plan->total)
        plan->end = END_ALL_PHOTONS;
    else if (job->stage.stopped)
        plan->end = END_STOPPED;
    else
        plan->over = false;
    if (plan->over)
        return true;
    if (!ranges_add_all(photons, &state->assigned, log) ||
        !ranges_remove_all(photons, &harvest->photons, log))
        return false;
    ranges_clip(photons, stage_end(job));
    return true;
}

/* ---- Running ---- */

static bool start_devices(Job *job, Log *log) {
    double start = now_ms();
    const Team *team = &job->context->team;
    Execution *execution = &job->on_devices.execution;
    if (execution->cpu_threads == 0)
        execution->cpu_threads = team->cores;
    job->stage.speeds = allocate(log, (size_t)team->size, sizeof(double), "the ranks");
    if (!job->stage.speeds)
        return false;
    for (int rank = 0; rank < team->size; rank++)
        job->stage.speeds[rank] = 1;
    Member members[MAX_DEVICES];
    size_t count = pool_choose(&job->context->pool, execution, team, members, log);
    job->stage.crew = count ? crew_new(members, count, &job->on_devices, log) : NULL;
    job->setup_ms = now_ms() - start;
    set_next_checkpoint(job);
    /* Only a run that can start moves an earlier one's checkpoint out of its way. */
    bool afresh = team->rank == 0 && execution->checkpoint_seconds > 0 && !execution->resume;
    return job->stage.crew && (!afresh || checkpoint_set_aside(job->simulation, log));
}

/* Under -d 3 the tally may hold no photon beyond the one that fills the buffer. Photons after a
 * gap might turn out to be such. */
static bool fits_the_buffer(Job *job, const Harvest *part) {
    const Harvest *so_far = &job->state->harvest;
    const RangeSet *photons = &part->photons;
    if (photons->count != 1 || photons->items[0].first != ranges_end(&so_far->photons))
        return false;
    uint64_t filled_at = buffer_filled_at(job->simulation, so_far, part);
    if (filled_at)
        job->filled_at = filled_at;
    return filled_at == 0 || filled_at == ranges_end(photons);
}

/* The only place where the state changes, and so the one that waits for the saver. */
static bool keep_part(Job *job, Harvest *part, double transport_ms, Log *log) {
    job->speed = (double)ranges_total(&part->photons) / fmax(transport_ms, 1e-3);
    if (!saver_wait(&job->saver, log))
        return false;
    job->state->header.transport_ms += transport_ms;
    bool wanted =
        job->simulation->stop_when_full ? fits_the_buffer(job, part) : part->photons.count > 0;
    return !wanted || harvest_continue(&job->state->harvest, part, log);
}

static bool run_stage(Job *job, RangeSet *photons, Log *log) {
    const Team *team = &job->context->team;
    if (!job->stage.crew && !start_devices(job, log))
        return false;
    if (job->state->harvest.tally && checkpoint_is_due(job)) {
        RunFacts facts = job_facts(job->state, END_STOPPED);
        saver_start(&job->saver, job->simulation, job->state, &facts);
        set_next_checkpoint(job);
    }
    double start = now_ms();
    Harvest part = {0};
    bool good = stage_run(&job->stage, photons, log);
    /* As in MCX, the transport's time ends with the last photon, before the tally is fetched. */
    double transport_ms = now_ms() - start;
    good = good && crew_collect(job->stage.crew, &part, log) &&
           team_sum(team, job->simulation, &part, log) &&
           (team->rank > 0 || keep_part(job, &part, transport_ms, log));
    harvest_free(&part);
    return good;
}

static bool next_stage(Job *job, Log *log) {
    const Team *team = &job->context->team;
    RangeSet photons = {0};
    bool good = team->rank > 0 || plan_stage(job, &photons, log);
    if (good)
        team_broadcast(team, &job->plan, sizeof job->plan);
    if (good && !job->plan.over)
        good = team_unite(team, &photons, log) && run_stage(job, &photons, log);
    ranges_free(&photons);
    return good;
}

bool job_run(turbid_context *context, const Simulation *simulation, State *state, RunFacts *facts) {
    Log *log = &context->log;
    Job job = {.context = context,
               .simulation = simulation,
               .on_devices = *simulation,
               .stage = {.team = &context->team, .watch = watch, .user = &job},
               .state = state};
    bool good = true;
    while (good && !job.plan.over)
        good = next_stage(&job, log);
    saver_wait(&job.saver, &(Log){0}); /* one is still at work only after another error */
    crew_free(job.stage.crew);
    free(job.stage.speeds);
    if (!good)
        return false;
    *facts = job_facts(state, job.plan.end);
    facts->setup_ms = job.setup_ms;
    if (job.plan.end != END_STOPPED) {
        facts->reached_error = measure_error(&job);
        report_progress(&job, job.plan.done, job.plan.done);
    }
    return true;
}
