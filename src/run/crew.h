/* The devices of one process at work on one simulation, each on a thread of its own. */
#ifndef TURBID_RUN_CREW_H
#define TURBID_RUN_CREW_H

#include "run/harvest.h"

typedef struct Crew Crew;
typedef struct Pool Pool;

typedef struct {
    const Device *device;
    Engine **engine; /* where it is kept between runs; opened if NULL, closed if it fails */
    double weight;   /* its fixed share, or 0 for all when the photons go to whoever is free */
    Pool *pool;      /* where it was chosen */
} Member;

typedef struct {
    uint64_t started; /* photons, since crew_start */
    bool busy;
    bool failed; /* beyond saving: crew_finish has the error */
} CrewProgress;

/* Opens the devices and loads the simulation. Here and below, a device that fails is a warning as
 * long as another is left; it is dropped, and its photons count as not run. Unless the runtime
 * was named, a card that cannot load the kernel first tries its next runtime. */
Crew *crew_new(const Member *members, size_t count, const Simulation *simulation, Log *log);
/* Sets the devices to work and returns at once. crew_finish must follow, also after a failure. */
bool crew_start(Crew *crew, const RangeSet *photons, Log *log);
/* Returns when the devices have come to rest, or after `ms` at the latest. */
CrewProgress crew_wait(Crew *crew, double ms);
/* Asks the devices to start no more photons. */
void crew_halt(Crew *crew);
/* Halts the devices, waits for them, and adds the photons that were not run to `left`. */
bool crew_finish(Crew *crew, RangeSet *left, Log *log);
/* Moves all that the devices have tallied since the last call into an empty harvest. */
bool crew_collect(Crew *crew, Harvest *harvest, Log *log);
void crew_free(Crew *crew);

#endif
