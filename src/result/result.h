/* A tally in physical units: what writers and callers see. */
#ifndef TURBID_RESULT_RESULT_H
#define TURBID_RESULT_RESULT_H

#include "tally/tally.h"

/* One row of the throughput table. Plain data, so that it can be sent between ranks. */
typedef struct {
    char host[64], name[128], runtime[8], precision[8];
    char arithmetic[512];
    uint64_t photons;
    double kernel_ms, build_ms;
    uint32_t groups, group_size, registers;
} DeviceRow;

typedef enum { END_ALL_PHOTONS, END_TARGET_REACHED, END_BUFFER_FULL, END_STOPPED } RunEnd;

/* How the tally came about. */
typedef struct {
    const DeviceRow *devices;
    size_t device_count;
    double setup_ms, transport_ms;
    bool complete, reproducible;
    RunEnd end;
    double reached_error; /* the target's measure; NaN without a target */
} RunFacts;

typedef struct turbid_result Result;

/* Copies what it needs from the tally and the facts. The simulation must outlive the result. */
Result *result_new(const Simulation *simulation, const Tally *tally, const RunFacts *facts,
                   Log *log);
void result_free(Result *result);
/* The relative standard error that Simulation.target measures; infinite if there is no light. */
double target_error(const Simulation *simulation, const Tally *tally);

#endif
