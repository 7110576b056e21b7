#include "schedule/stage.h"

#include "base/system.h"

#include <stdlib.h>

static const double PULSE_MS = 100;
/* Dealing again idles every device for part of a launch, so it must win more than that. */
static const double WORTH_DEALING_AGAIN_MS = 400;

/* What each rank tells the others at every pulse. They all decide from the same figures. */
typedef struct {
    uint64_t dealt, started;
    double busy_ms;
    uint32_t busy, order;
} Pulse;

typedef struct {
    uint64_t started;
    bool busy, pause, uneven;
} Verdict;

static bool far_behind(const Pulse *pulse) {
    return pulse->busy && pulse->started > 0 && pulse->started < pulse->dealt &&
           pulse->busy_ms > WORTH_DEALING_AGAIN_MS &&
           pulse->busy_ms * (double)(pulse->dealt - pulse->started) / (double)pulse->started >
               WORTH_DEALING_AGAIN_MS;
}

static Verdict judge(Stage *stage, const Pulse *pulses) {
    Verdict verdict = {0};
    bool idle = false, behind = false, measured = true;
    for (int rank = 0; rank < stage->ranks->size; rank++) {
        const Pulse *pulse = &pulses[rank];
        verdict.started += pulse->started;
        verdict.busy |= pulse->busy != 0;
        verdict.pause |= pulse->order != STAGE_GO_ON;
        stage->stopped |= pulse->order == STAGE_STOP;
        idle |= !pulse->busy;
        behind |= far_behind(pulse);
        measured &= pulse->started > 0 && pulse->busy_ms > 0;
    }
    verdict.uneven = idle && behind;
    for (int rank = 0; measured && rank < stage->ranks->size; rank++)
        stage->speeds[rank] = (double)pulses[rank].started / pulses[rank].busy_ms;
    return verdict;
}

/* Follows the devices until those of every rank are at rest. */
static bool follow(Stage *stage, uint64_t dealt, uint64_t earlier, bool *paused, Log *log) {
    double start = now_ms();
    Pulse own = {.dealt = dealt, .busy = true};
    for (Verdict verdict = {.busy = true}; verdict.busy;) {
        DispatcherProgress progress = dispatcher_wait(stage->dispatcher, PULSE_MS);
        if (progress.failed)
            return false;
        if (own.busy)
            own.busy_ms = now_ms() - start;
        /* The others' photons are known as of the last pulse. */
        uint64_t started = earlier + (verdict.started - own.started) + progress.started;
        own.started = progress.started;
        own.busy = progress.busy;
        own.order = stage->watch(stage->user, started);
        size_t bytes = 0;
        Pulse *pulses = ranks_gather(stage->ranks, &own, sizeof own, &bytes, log);
        if (!pulses)
            return false;
        verdict = judge(stage, pulses);
        free(pulses);
        *paused |= verdict.pause;
        if (verdict.pause || verdict.uneven)
            dispatcher_halt(stage->dispatcher);
    }
    return true;
}

/* Deals the photons to the ranks by their speeds, and runs them until the deal is spent or proves
 * uneven. */
static bool run_deal(Stage *stage, RangeSet *photons, uint64_t earlier, bool *paused, Log *log) {
    const Ranks *ranks = stage->ranks;
    RangeSet own = {0};
    bool good =
        ranges_share(photons, stage->speeds, (size_t)ranks->size, (size_t)ranks->rank, &own, log) &&
        dispatcher_start(stage->dispatcher, &own, log) &&
        follow(stage, ranges_total(&own), earlier, paused, log);
    ranges_free(&own);
    ranges_free(photons);
    return dispatcher_finish(stage->dispatcher, photons, log) && good &&
           ranks_unite(ranks, photons, log);
}

bool stage_run(Stage *stage, RangeSet *photons, Log *log) {
    uint64_t total = ranges_total(photons);
    for (bool paused = false; photons->count > 0 && !paused;)
        if (!run_deal(stage, photons, total - ranges_total(photons), &paused, log))
            return false;
    return true;
}
