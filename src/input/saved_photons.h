/* The detected photons of an earlier run, read back for a replay. */
#ifndef TURBID_INPUT_SAVED_PHOTONS_H
#define TURBID_INPUT_SAVED_PHOTONS_H

#include "model/simulation.h"

typedef struct SavedPhotons {
    size_t count;
    ReplayPhoton *photons; /* by rising number; only the number is filled in */
    int32_t *detectors;    /* from 1, and -1 for a face; NULL if only seeds were given */
    float *paths;          /* [photon][label from 1] in voxels, or NULL */
    bool unvouched;        /* the stamp is not this input's, so photons may be missing */
} SavedPhotons;

/* The last step of validating a simulation. Checks the replay settings; with replay_file or
 * replay_seeds, also sets saved_photons to those that -Y and the time window select, and sets
 * photons, repeat and seed to match. */
bool saved_photons_load(Simulation *simulation, Log *log);
void saved_photons_free(SavedPhotons *saved);
/* Whether the output file with this suffix is the very file that the photons came from. */
bool is_replay_file(const Simulation *simulation, const char *suffix);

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
