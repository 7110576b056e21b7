/* What is wanted of a run. */
#ifndef TURBID_MODEL_TALLIES_H
#define TURBID_MODEL_TALLIES_H

#include "model/scene.h"

/* The letters of -O. */
typedef enum {
    OUTPUT_FLUENCE_RATE = 'x',
    OUTPUT_FLUENCE = 'f',
    OUTPUT_ABSORPTION = 'e',
    OUTPUT_PATHLENGTH = 'l',
    OUTPUT_REPLAY_PATH = 'j',
    OUTPUT_REPLAY_SCATTERS = 'p',
    OUTPUT_REPLAY_MOMENTUM = 'm',
    OUTPUT_REPLAY_TIMED_PATH = 't',
    OUTPUT_REPLAY_TIMED_SCATTERS = 'b',
    OUTPUT_REPLAY_PHASED_PATH = 'r',
    OUTPUT_REPLAY_PHASED_SCATTERS = 's',
    OUTPUT_ADJOINT_MUA = 'a',
    OUTPUT_ADJOINT_DIFFUSION = 'd',
    OUTPUT_ADJOINT_MUS = 'u',
    OUTPUT_ADJOINT_REDUCED_MUS = 'v',
    OUTPUT_ADJOINT_MUA_DIFFUSION = 'w',
    OUTPUT_ADJOINT_MUA_REDUCED_MUS = 'q'
} OutputType;

typedef struct {
    double time_start, gate_width; /* s */
    uint32_t gates;
    /* The one gate has no end. Its width is then only what the fluence rate is divided by. */
    bool steady_state;
    bool separate_sources;
    bool uncertainty;

    bool save_volume;
    OutputType output_type;
    bool save_reflectance;
    bool random_volume;  /* uniform numbers in place of the light, to test the generator */
    int replay_detector; /* a replay's volume is of this one; 0 adds all, -1 keeps them apart */

    bool detect;      /* on, and something can detect */
    unsigned columns; /* COLUMN_ bits */
    bool save_seeds;
    uint64_t max_detected;

    bool trajectories, trajectory_stokes;
    uint64_t max_trajectory_points;
} Tallies;

static inline bool is_adjoint_output(OutputType type) {
    return strchr("aduvwq", (int)type) != NULL;
}

/* When the last gate ends, in s. */
static inline double time_end(const Tallies *tallies) {
    if (tallies->steady_state)
        return INFINITY;
    return tallies->time_start + tallies->gates * tallies->gate_width;
}

#endif
