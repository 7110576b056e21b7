/* One device of a dispatcher, and what it has done. It serves one thread at a time. */
#ifndef TURBID_SCHEDULE_WORKER_H
#define TURBID_SCHEDULE_WORKER_H

#include "schedule/dispatcher.h"
#include "transport/replay.h"

typedef struct HeldMessage HeldMessage;

typedef struct {
    DeviceShare member;
    Replay *replay;       /* wraps the transport in a replay, otherwise NULL */
    Log log;              /* its status tells whether the device has failed */
    HeldMessage *held;    /* messages wait here, since callbacks run on the caller's thread */
    RangeSet tallied;     /* run, but still on the device and lost if that fails */
    TransportReport seen; /* at the last collection */
    bool dropped;
} Worker;

/* The worker must stay where it is afterwards. */
void worker_load(Worker *worker, const DeviceShare *member, const Simulation *simulation,
                 const ImportancePlan *plan, bool strict);
/* Returns how many photons from the start of the range were run. */
uint64_t worker_run(Worker *worker, PhotonRange range, TransportProgress *progress, void *user);
/* False only if the accumulator cannot take them: a device's failure is left in the worker's log.
 */
bool worker_collect(Worker *worker, const Simulation *simulation, Accumulator *accumulator,
                    Log *log);
/* Passes on the messages that the transport has given since the last call. */
void worker_pass_messages(Worker *worker, const Log *log);
/* Closes a device that has failed. */
void worker_drop(Worker *worker);
void worker_free(Worker *worker);

static inline bool worker_failed(const Worker *worker) { return worker->log.status != TURBID_OK; }

#endif
