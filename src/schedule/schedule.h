/* One run from its first photon to its last, stage by stage. Rank 0 keeps the tally, plans each
 * stage and saves the checkpoints; the other ranks only run what it plans. */
#ifndef TURBID_SCHEDULE_SCHEDULE_H
#define TURBID_SCHEDULE_SCHEDULE_H

#include "api/context.h"
#include "formats/state.h"

/* Carries the state on until the run ends or is stopped, and says how in `facts`. Those refer to
 * the state, and only their `end` is valid on ranks other than 0. */
bool schedule_run(turbid_context *context, const Simulation *simulation, State *state,
                  RunFacts *facts);
/* For a result of the state as it is. */
RunFacts run_facts(const State *state, RunEnd end);

#endif
