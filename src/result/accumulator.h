/* A tally together with the numbers of its photons and the devices that ran them. */
#ifndef TURBID_RESULT_ACCUMULATOR_H
#define TURBID_RESULT_ACCUMULATOR_H

#include "result/result.h"
#include "transport/ranges.h"

/* All zeros is an empty accumulator. */
typedef struct {
    Tally *tally; /* NULL until there are photons */
    RangeSet photons;
    DeviceRow *devices;
    size_t device_count;
} Accumulator;

/* Takes over the tally, also on failure. The first one is kept as it is, without a copy. */
bool accumulator_take_tally(Accumulator *accumulator, Tally *tally, Log *log);
bool accumulator_append_devices(Accumulator *accumulator, const DeviceRow *rows, size_t count,
                                Log *log);
/* Adds a later part of the same run and takes over its tally. A device that is already listed
 * keeps its one row. */
bool accumulator_continue(Accumulator *accumulator, Accumulator *later, Log *log);
/* Whether all the photons were run with the same arithmetic. */
bool accumulator_reproducible(const Accumulator *accumulator);
/* Leaves an empty accumulator. */
void accumulator_free(Accumulator *accumulator);

#endif
