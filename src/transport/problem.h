/* What one pass of a transport works on. It refers to the model, and owns nothing. */
#ifndef TURBID_TRANSPORT_PROBLEM_H
#define TURBID_TRANSPORT_PROBLEM_H

#include "model/simulation.h"
#include "tally/tally.h"

typedef struct {
    const Scene *scene;
    const Tallies *tallies;
    const RunOptions *run;
    int threads;                /* of the CPU runtime; 0: all cores */
    const ReplayPhoton *replay; /* if not NULL, photon i is replay[i] */
    size_t replay_count;
} Problem;

static inline Problem problem_of(const Simulation *simulation) {
    return (Problem){.scene = &simulation->scene,
                     .tallies = &simulation->tallies,
                     .run = &simulation->run,
                     .threads = simulation->run.cpu_threads};
}

#endif
