/* Whether a simulation fits the memory that this process may use. */
#ifndef TURBID_INPUT_CAPACITY_H
#define TURBID_INPUT_CAPACITY_H

#include "base/log.h"
#include "model/simulation.h"

/* Asked once the devices are chosen: `host_devices` of them keep their buffers in host memory. */
bool run_fits(const Simulation *simulation, size_t devices, size_t host_devices, Log *log);

#endif
