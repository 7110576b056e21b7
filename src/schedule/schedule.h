/* One run from its first photon to its last, stage by stage. Rank 0 keeps the tally, plans each
 * stage and saves the checkpoints; the other ranks only run what it plans. */
#ifndef TURBID_SCHEDULE_SCHEDULE_H
#define TURBID_SCHEDULE_SCHEDULE_H

#include "formats/state.h"
#include "schedule/open_devices.h"

/* What a process runs its photons with. It lasts from run to run. */
typedef struct {
    const Ranks *ranks;
    OpenDevices *open_devices;
    turbid_progress_fn *on_progress;
    void *progress_user;
} Resources;

/* Carries the state on until the run ends or is stopped, and says how in `facts`. Those refer to
 * the state, and only their `end` is valid on ranks other than 0. */
bool schedule_run(Resources resources, const Simulation *simulation, State *state, RunFacts *facts,
                  Log *log);
/* For a result of the state as it is. */
RunFacts run_facts(const State *state, RunEnd end);

#endif
