/* A validated simulation. Nothing downstream checks these values again or changes them. */
#ifndef TURBID_MODEL_SIMULATION_H
#define TURBID_MODEL_SIMULATION_H

#include "model/options.h"
#include "model/sensitivity.h"

typedef struct turbid_simulation {
    Scene scene;
    Tallies tallies;
    Sensitivity sensitivity;
    RunOptions run;
    OutputOptions output;

    struct Provenance *provenance; /* what only the input module needs, to write the input back */
} Simulation;

#endif
