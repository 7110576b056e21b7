/* Runs ranges of photons on one device. A transport keeps its device and its compiled kernels from
 * one simulation to the next. It serves one thread at a time. */
#ifndef TURBID_TRANSPORT_TRANSPORT_H
#define TURBID_TRANSPORT_TRANSPORT_H

#include "device/runtime.h"
#include "transport/problem.h"

/* Raised whenever the same seed and input would give other bits. */
enum { KERNEL_VERSION = 3 };

typedef struct Transport Transport;

typedef struct {
    uint64_t first, count;
} PhotonRange;

typedef struct {
    double build_ms;
    double kernel_ms; /* from each range's first launch until its last photon has ended */
    uint32_t groups, group_size, registers;
    char arithmetic[512]; /* equal strings mean equal bits for equal photons */
} TransportReport;

/* Called between launches with the photons of this range started so far. After false, the
 * transport starts no more and finishes those in flight. */
typedef bool TransportProgress(void *user, uint64_t photons);

/* Refuses, or warns about, an input that the chosen precision cannot follow. */
bool transport_check_precision(const Problem *problem, Log *log);

Transport *transport_open(const Device *device, Log *log);
void transport_close(Transport *transport);
/* Compiles and uploads, and forgets anything uncollected. The simulation must stay alive for
 * engine_run and engine_collect. */
bool transport_load(Transport *transport, const Problem *problem, Log *log);
/* Runs the first `*done` photons of the range to their ends: all of it unless told to stop.
 * Waiting for the last photon costs milliseconds, so ranges should be long. After a failure, all
 * that was not collected is lost. TURBID_BAD_INPUT (a source that misses) would fail anywhere. */
bool transport_run(Transport *transport, PhotonRange range, TransportProgress *progress, void *user,
                   uint64_t *done, Log *log);
/* Hands over what has been tallied since the last call, with its records settled. */
Tally *transport_collect(Transport *transport, Log *log);
/* Since engine_load. */
TransportReport transport_report(const Transport *transport);

#endif
