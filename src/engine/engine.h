/* Runs ranges of photons on one device. An engine keeps its device and its compiled kernels from
 * one simulation to the next. It serves one thread at a time. */
#ifndef TURBID_ENGINE_ENGINE_H
#define TURBID_ENGINE_ENGINE_H

#include "runtime/runtime.h"
#include "tally/tally.h"

/* Raised whenever the same seed and input would give other bits. */
enum { KERNEL_VERSION = 2 };

typedef struct Engine Engine;

typedef struct {
    uint64_t first, count;
} PhotonRange;

typedef struct {
    double build_ms;
    double kernel_ms; /* from each range's first launch until its last photon has ended */
    uint32_t groups, group_size, registers;
    char arithmetic[512]; /* equal strings mean equal bits for equal photons */
} EngineReport;

/* Called between launches with the photons of this range started so far. After false, the
 * engine starts no more and finishes those in flight. */
typedef bool EngineProgress(void *user, uint64_t photons);

/* Refuses, or warns about, an input that the chosen precision cannot follow. */
bool engine_check_precision(const Simulation *simulation, Log *log);

Engine *engine_open(const Device *device, Log *log);
void engine_close(Engine *engine);
/* Compiles and uploads, and forgets anything uncollected. The simulation must stay alive for
 * engine_run and engine_collect. */
bool engine_load(Engine *engine, const Simulation *simulation, Log *log);
/* Runs the first `*done` photons of the range to their ends: all of it unless told to stop.
 * Waiting for the last photon costs milliseconds, so ranges should be long. After a failure, all
 * that was not collected is lost. TURBID_BAD_INPUT (a source that misses) would fail anywhere. */
bool engine_run(Engine *engine, PhotonRange range, EngineProgress *progress, void *user,
                uint64_t *done, Log *log);
/* Hands over what has been tallied since the last call, with its records settled. */
Tally *engine_collect(Engine *engine, Log *log);
/* Since engine_load. */
EngineReport engine_report(const Engine *engine);

#endif
