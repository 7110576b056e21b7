#include "run/harvest.h"

#include <stdlib.h>
#include <string.h>

bool harvest_take_tally(Harvest *harvest, Tally *tally, Log *log) {
    if (!harvest->tally) {
        harvest->tally = tally;
        return true;
    }
    bool added = !tally || tally_add(harvest->tally, tally, log);
    tally_free(tally);
    return added;
}

bool harvest_append_devices(Harvest *harvest, const DeviceRow *rows, size_t count, Log *log) {
    if (count == 0)
        return true;
    DeviceRow *all = realloc(harvest->devices, (harvest->device_count + count) * sizeof *all);
    if (!all)
        return fail(log, TURBID_NO_MEMORY, "out of memory for the table of devices");
    memcpy(all + harvest->device_count, rows, count * sizeof *all);
    harvest->devices = all;
    harvest->device_count += count;
    return true;
}

static bool same_device(const DeviceRow *a, const DeviceRow *b) {
    return strcmp(a->host, b->host) == 0 && strcmp(a->name, b->name) == 0 &&
           strcmp(a->runtime, b->runtime) == 0 && strcmp(a->arithmetic, b->arithmetic) == 0;
}

/* A host may have several cards that are alike, so each old row is continued at most once. */
static bool continue_devices(Harvest *harvest, const Harvest *later, Log *log) {
    size_t known = harvest->device_count;
    bool *continued = allocate(log, known, sizeof *continued, "the table of devices");
    bool good = continued != NULL;
    for (size_t i = 0; good && i < later->device_count; i++) {
        DeviceRow row = later->devices[i];
        size_t old = 0;
        while (old < known && (continued[old] || !same_device(&harvest->devices[old], &row)))
            old++;
        if (old == known) {
            good = harvest_append_devices(harvest, &row, 1, log);
            continue;
        }
        continued[old] = true;
        row.photons += harvest->devices[old].photons;
        row.kernel_ms += harvest->devices[old].kernel_ms;
        row.build_ms += harvest->devices[old].build_ms;
        harvest->devices[old] = row;
    }
    free(continued);
    return good;
}

bool harvest_continue(Harvest *harvest, Harvest *later, Log *log) {
    Tally *tally = later->tally;
    later->tally = NULL;
    return harvest_take_tally(harvest, tally, log) &&
           ranges_add_all(&harvest->photons, &later->photons, log) &&
           continue_devices(harvest, later, log);
}

bool harvest_reproducible(const Harvest *harvest) {
    const char *arithmetic = NULL;
    for (size_t i = 0; i < harvest->device_count; i++) {
        const DeviceRow *row = &harvest->devices[i];
        if (row->photons == 0)
            continue;
        if (arithmetic && strcmp(arithmetic, row->arithmetic) != 0)
            return false;
        arithmetic = row->arithmetic;
    }
    return true;
}

void harvest_free(Harvest *harvest) {
    tally_free(harvest->tally);
    ranges_free(&harvest->photons);
    free(harvest->devices);
    *harvest = (Harvest){0};
}
