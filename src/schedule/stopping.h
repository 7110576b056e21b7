/* The two rules that end a run before its photons are spent. Each ends it at a number that depends
 * on the photons alone, never on devices, ranks or pauses. */
#ifndef TURBID_SCHEDULE_STOPPING_H
#define TURBID_SCHEDULE_STOPPING_H

#include "result/accumulator.h"

/* The lowest count from `photons` on at which a target error is tested. */
uint64_t target_test_count(uint64_t photons);
/* With importance sampling a run is short, so its few tests are placed by the error so far. */
uint64_t predicted_test_count(const Simulation *simulation, uint64_t photons, double error);

/* For -d 3, with `so_far` running from photon 0 without a gap: */

bool buffer_is_full(const Simulation *simulation, const Accumulator *so_far);
/* How many more photons to run before looking again. */
uint64_t buffer_next_stage(const Simulation *simulation, const Accumulator *so_far);
/* The photon count at which the next photons, `part`, fill the buffer; 0 if they do not. */
uint64_t buffer_filled_at(const Simulation *simulation, const Accumulator *so_far,
                          const Accumulator *part);

#endif
