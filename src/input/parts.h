/* The simulations that a sensitivity matrix is made of. They share its volume. */
#ifndef TURBID_INPUT_PARTS_H
#define TURBID_INPUT_PARTS_H

#include "input/load.h"

/* Optode as the dump has it: placed, and in grid coordinates from 0. The caller deletes it. */
cJSON *placed_optodes(const Simulation *whole, Log *log);
/* It gives no warnings, since the whole has given them. */
Simulation *simulation_of_part(const Simulation *whole, const cJSON *optodes,
                               const SensitivityPart *part, Log *log);

#endif
