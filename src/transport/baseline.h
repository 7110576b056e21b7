/* A replay notices a saved photon that strays, but not one that the baseline never saved. So saved
 * seeds carry a stamp: a hash of everything that decides which photons are detected. A replay whose
 * input has another stamp traces the baseline again, to see that no photon is missing. */
#ifndef TURBID_TRANSPORT_BASELINE_H
#define TURBID_TRANSPORT_BASELINE_H

#include "model/simulation.h"

/* The hash lies between these bits. */
#define STAMP_PRESENT 0x80000000u
#define STAMP_TRUNCATED 1u  /* more photons were detected than saved */
#define STAMP_IMPORTANCE 2u /* they were split toward the detectors */

/* Without STAMP_TRUNCATED. */
uint32_t baseline_stamp(const Simulation *simulation);

static inline const char *saved_photons_name(const Simulation *simulation) {
    return simulation->run.replay_file ? simulation->run.replay_file : "Session.Replay.Seeds";
}

/* Whether partial paths tell a photon's time: they do not when n varies within a label. */
bool paths_give_time(const Simulation *simulation);
/* In s, without the flight before entry. */
double time_from_paths(const Simulation *simulation, const float *paths);
/* False if `time` lies outside the gates. */
bool gate_of_time(const Simulation *simulation, double time, uint32_t *gate);

#endif
