#include "schedule/stage.h"

#include "base/system.h"

#include <stdlib.h>

static const double POLL_MS = 100;
/* Dividing the photons anew idles every device for part of a launch, so it must win more than that.
 */
static const double WORTH_REBALANCING_MS = 400;

/* What each rank tells the others at every poll. They all decide from the same figures. */
typedef struct {
    uint64_t assigned, started;
    double busy_ms;
    uint32_t busy, order;
} RankStatus;

typedef struct {
    uint64_t started;
    bool busy, pause, uneven;
} Verdict;

static bool far_behind(const RankStatus *status) {
    return status->busy && status->started > 0 && status->started < status->assigned &&
           status->busy_ms > WORTH_REBALANCING_MS &&
           status->busy_ms * (double)(status->assigned - status->started) /
                   (double)status->started >
               WORTH_REBALANCING_MS;
}

static Verdict judge(Stage *stage, const RankStatus *statuses) {
    Verdict verdict = {0};
    bool idle = false, behind = false, measured = true;
    for (int rank = 0; rank < stage->ranks->size; rank++) {
        const RankStatus *status = &statuses[rank];
        verdict.started += status->started;
        verdict.busy |= status->busy != 0;
        verdict.pause |= status->order != STAGE_GO_ON;
        stage->stopped |= status->order == STAGE_STOP;
        idle |= !status->busy;
        behind |= far_behind(status);
        measured &= status->started > 0 && status->busy_ms > 0;
    }
    verdict.uneven = idle && behind;
    for (int rank = 0; measured && rank < stage->ranks->size; rank++)
        stage->speeds[rank] = (double)statuses[rank].started / statuses[rank].busy_ms;
    return verdict;
}

/* Follows the devices until those of every rank are idle. */
static bool follow(Stage *stage, uint64_t assigned, uint64_t earlier, bool *paused, Log *log) {
    double start = now_ms();
    RankStatus own = {.assigned = assigned, .busy = true};
    for (Verdict verdict = {.busy = true}; verdict.busy;) {
        DispatcherProgress progress = dispatcher_wait(stage->dispatcher, POLL_MS);
        if (progress.failed)
            return false;
        if (own.busy)
            own.busy_ms = now_ms() - start;
        /* The others' photons are known as of the last poll. */
        uint64_t started = earlier + (verdict.started - own.started) + progress.started;
        own.started = progress.started;
        own.busy = progress.busy;
        own.order = stage->watch(stage->user, started);
        size_t bytes = 0;
        RankStatus *statuses = ranks_gather(stage->ranks, &own, sizeof own, &bytes, log);
        if (!statuses)
            return false;
        verdict = judge(stage, statuses);
        free(statuses);
        *paused |= verdict.pause;
        if (verdict.pause || verdict.uneven)
            dispatcher_halt(stage->dispatcher);
    }
    return true;
}

/* Divides the photons among the ranks by their speeds, and runs them until all are done or one rank
 * is far behind. */
static bool run_shares(Stage *stage, RangeSet *photons, uint64_t earlier, bool *paused, Log *log) {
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
        if (!run_shares(stage, photons, total - ranges_total(photons), &paused, log))
            return false;
    return true;
}
