/* A replay notices a saved photon that strays, but not one that the baseline never saved. So saved
 * seeds carry a stamp: a hash of everything that decides which photons are detected. A replay whose
 * input has another stamp traces the baseline again, to see that no photon is missing. */
#ifndef TURBID_TRANSPORT_BASELINE_H
#define TURBID_TRANSPORT_BASELINE_H

#include "model/simulation.h"

/* The hash lies between these two bits. */
#define STAMP_PRESENT 0x80000000u
#define STAMP_TRUNCATED 1u /* more photons were detected than saved */

/* Without STAMP_TRUNCATED. */
uint32_t baseline_stamp(const Simulation *simulation);

#endif
