/* Whether a simulation fits the memory that this process may use. */
#ifndef TURBID_RESULT_CAPACITY_H
#define TURBID_RESULT_CAPACITY_H

#include "base/log.h"
#include "model/simulation.h"

/* Asked once the devices are chosen: `host_devices` of them keep their buffers in host memory. */
bool run_fits(const Simulation *simulation, size_t devices, size_t host_devices, Log *log);

/* Refuses a volume that is too large, or whose tally is, before anything is allocated for it. */
bool grid_fits(const Simulation *simulation, const size_t size[3], Log *log);

#endif
