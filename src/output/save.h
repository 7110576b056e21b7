/* What others who write a result's files need from save.c. */
#ifndef TURBID_OUTPUT_SAVE_H
#define TURBID_OUTPUT_SAVE_H

#include "input/simulation.h"

/* False, with an error, if <stem><suffix> is a file that the simulation was read from. */
bool spares_inputs(const Simulation *simulation, const char *stem, const char *suffix, Log *log);

#endif
