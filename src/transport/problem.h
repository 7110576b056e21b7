/* What one pass of a transport works on. It refers to the model, and owns nothing. */
#ifndef TURBID_TRANSPORT_PROBLEM_H
#define TURBID_TRANSPORT_PROBLEM_H

#include "kernels/params.h"
#include "model/simulation.h"
#include "tally/tally.h"

/* For each case, a map for each source that is kept apart, or one for all. */
typedef struct {
    ImportanceMap *maps; /* their levels count from the start of `levels` */
    float *levels;
    uint32_t map_count;
    size_t level_count;
    bool pays; /* otherwise the run is plain */
} ImportancePlan;

typedef struct {
    const Scene *scene;
    const Tallies *tallies;
    const RunOptions *run;
    int threads;                /* of the CPU runtime; 0: all cores */
    const ReplayPhoton *replay; /* if not NULL, photon i is replay[i] */
    size_t replay_count;
    bool follows_lineage;             /* each of them is one branch, and not its whole family */
    const ImportancePlan *importance; /* NULL for a plain run */
    bool maps_are_tried;              /* by the last load of this transport */
} Problem;

static inline Problem problem_of(const Simulation *simulation) {
    return (Problem){.scene = &simulation->scene,
                     .tallies = &simulation->tallies,
                     .run = &simulation->run,
                     .threads = simulation->run.cpu_threads};
}

#endif
