/* Saving a run's state as it goes, and taking it up again. Only rank 0 does either. */
#ifndef TURBID_SCHEDULE_CHECKPOINT_H
#define TURBID_SCHEDULE_CHECKPOINT_H

#include "formats/state.h"

#include <pthread.h>
#include <stdatomic.h>

/* Writes checkpoints while the devices go on. All zeros is an idle one. */
typedef struct {
    const Simulation *simulation;
    const State *state;
    RunFacts facts;
    Log log;
    pthread_t thread;
    bool has_thread;
    atomic_bool busy;
} Saver;

static inline bool checkpoints_asked_for(const RunOptions *options) {
    return options->resume || options->checkpoint_seconds > 0;
}

/* Renames an earlier run's checkpoint, if there is one, to <path>.old, or to .old2 and so on where
 * that would replace a longer run: forgetting --resume must not cost hours of work. */
bool checkpoint_set_aside(const Simulation *simulation, Log *log);
/* Sets up the state of a new run, or with Resume takes up the checkpoint if there is one. */
bool checkpoint_begin(const Simulation *simulation, State *state, Log *log);
bool checkpoint_save(const Simulation *simulation, const State *state, const RunFacts *facts,
                     Log *log);

/* The state must not change until saver_wait has returned. */
void saver_start(Saver *saver, const Simulation *simulation, const State *state,
                 const RunFacts *facts);
/* A checkpoint that could not be written is a warning: the run itself may still end well. */
bool saver_wait(Saver *saver, Log *log);

#endif
