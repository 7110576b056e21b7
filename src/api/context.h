/* What a caller keeps between calls: the last error, the callbacks and the open devices. */
#ifndef TURBID_API_CONTEXT_H
#define TURBID_API_CONTEXT_H

#include "base/log.h"
#include "schedule/schedule.h"

struct turbid_context {
    Log log;
    turbid_progress_fn *on_progress;
    void *progress_user;
    bool checkpoint_on_stop;
    Ranks ranks;
    OpenDevices open_devices;
};

/* Starts a public call: forgets the last error and returns the log, which is not strict. */
Log *context_begin(turbid_context *context);
/* The same for a call that works on a simulation, and so obeys its Session.Threads. */
Log *context_begin_for(turbid_context *context, const Simulation *simulation);

static inline Resources context_resources(turbid_context *context) {
    return (Resources){&context->ranks, &context->open_devices, context->on_progress,
                       context->progress_user};
}

#endif
