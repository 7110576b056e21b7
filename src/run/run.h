/* Runs a simulation to a tally, for modes that need a run before their own. */
#ifndef TURBID_RUN_RUN_H
#define TURBID_RUN_RUN_H

#include "run/context.h"
#include "tally/tally.h"

/* Runs all the photons, or up to a stopping rule, and ignores shards and checkpoints. Every rank
 * of a team must call it, and each receives the accounts, readings and detected photons of the
 * whole run. NULL leaves the cause in the context's log. */
Tally *run_baseline(turbid_context *context, const Simulation *simulation);

#endif
