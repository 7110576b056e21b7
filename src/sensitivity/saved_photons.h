/* The detected photons of an earlier run, read back for a replay. */
#ifndef TURBID_SENSITIVITY_SAVED_PHOTONS_H
#define TURBID_SENSITIVITY_SAVED_PHOTONS_H

#include "input/simulation.h"

typedef struct SavedPhotons {
    size_t count;
    ReplayPhoton *photons; /* by rising number; only the number is filled in */
    int32_t *detectors;    /* from 1, and -1 for a face; NULL if only seeds were given */
    float *paths;          /* [photon][label from 1], or NULL */
    double path_scale;     /* the unit of `paths` that one voxel length makes */
} SavedPhotons;

/* The last step of validating a simulation. Checks the replay settings; with replay_file or
 * replay_seeds, also sets saved_photons to those that -Y and the time window select, and sets
 * photons, repeat and seed to match. */
bool saved_photons_load(Simulation *simulation, Log *log);
void saved_photons_free(SavedPhotons *saved);

#endif
