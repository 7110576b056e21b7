/* The devices of one process at work on one simulation, each on a thread of its own. */
#ifndef TURBID_SCHEDULE_DISPATCHER_H
#define TURBID_SCHEDULE_DISPATCHER_H

#include "result/accumulator.h"

typedef struct Dispatcher Dispatcher;
typedef struct OpenDevices OpenDevices;

typedef struct {
    const Device *device;
    Transport **transport; /* where it is kept between runs; opened if NULL, closed if it fails */
    double weight; /* its fixed share, or 0 for all when the photons go to whoever is free */
    OpenDevices *open_devices; /* where it was chosen */
    int threads; /* for the CPU runtime: Session.Threads, or this rank's part of the cores */
} DeviceShare;

typedef struct {
    uint64_t started; /* photons, since dispatcher_start */
    bool busy;
    bool failed; /* no device can go on: dispatcher_finish has the error */
} DispatcherProgress;

/* Opens the devices and loads the simulation. Here and below, a device that fails is a warning as
 * long as another is left; it is dropped, and its photons count as not run. Unless the runtime
 * was named, a card that cannot load the kernel first tries its next runtime. */
Dispatcher *dispatcher_new(const DeviceShare *members, size_t count, const Simulation *simulation,
                           const ImportancePlan *plan, Log *log);
/* Sets the devices to work and returns at once. dispatcher_finish must follow, also after a
 * failure. */
bool dispatcher_start(Dispatcher *dispatcher, const RangeSet *photons, Log *log);
/* Returns when the devices are idle, or after `ms` at the latest. */
DispatcherProgress dispatcher_wait(Dispatcher *dispatcher, double ms);
/* Asks the devices to start no more photons. */
void dispatcher_halt(Dispatcher *dispatcher);
/* Halts the devices, waits for them, and adds the photons that were not run to `left`. */
bool dispatcher_finish(Dispatcher *dispatcher, RangeSet *left, Log *log);
/* Moves all that the devices have tallied since the last call into an empty accumulator. */
bool dispatcher_collect(Dispatcher *dispatcher, Accumulator *accumulator, Log *log);
void dispatcher_free(Dispatcher *dispatcher);

#endif
