/* A stage is the work between two looks at the tally: all the devices of all ranks run a set of
 * photons until none is left, a checkpoint is due or somebody asks to stop. */
#ifndef TURBID_SCHEDULE_STAGE_H
#define TURBID_SCHEDULE_STAGE_H

#include "schedule/dispatcher.h"
#include "schedule/ranks.h"

typedef enum { STAGE_GO_ON, STAGE_PAUSE, STAGE_STOP } StageOrder;

/* Called about ten times a second with the photons that all the ranks have started in the stage.
 * If the ranks give different orders, the last in StageOrder holds for all. */
typedef StageOrder StageWatch(void *user, uint64_t started);

typedef struct {
    const Ranks *ranks;
    Dispatcher *dispatcher;
    double *speeds; /* of each rank, in any one unit; stages keep them up to date */
    StageWatch *watch;
    void *user;
    bool stopped; /* by an order of any rank */
} Stage;

/* Every rank passes the same photons, and finds those that were not run left in the set. */
bool stage_run(Stage *stage, RangeSet *photons, Log *log);

#endif
