/* A tally together with the numbers of its photons and the devices that ran them. */
#ifndef TURBID_RUN_HARVEST_H
#define TURBID_RUN_HARVEST_H

#include "result/result.h"
#include "run/ranges.h"

/* All zeros is an empty harvest. */
typedef struct {
    Tally *tally; /* NULL until there are photons */
    RangeSet photons;
    DeviceRow *devices;
    size_t device_count;
} Harvest;

/* Takes over the tally, also on failure. The first one is kept as it is, without a copy. */
bool harvest_take_tally(Harvest *harvest, Tally *tally, Log *log);
bool harvest_append_devices(Harvest *harvest, const DeviceRow *rows, size_t count, Log *log);
/* Adds a later part of the same run and takes over its tally. A device that is already listed
 * keeps its one row. */
bool harvest_continue(Harvest *harvest, Harvest *later, Log *log);
/* Whether all the photons were run with the same arithmetic. */
bool harvest_reproducible(const Harvest *harvest);
/* Leaves an empty harvest. */
void harvest_free(Harvest *harvest);

#endif
