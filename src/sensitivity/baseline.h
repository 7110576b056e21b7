/* A replay notices a saved photon that strays, but not one that the baseline never saved. */
#ifndef TURBID_SENSITIVITY_BASELINE_H
#define TURBID_SENSITIVITY_BASELINE_H

#include "input/simulation.h"

/* Warns if the simulation would detect photons that its baseline did not. `input` is the baseline's
 * resolved input, or NULL if its file has none. */
bool check_baseline(const Simulation *simulation, const char *input, Log *log);

#endif
