#include "result/accumulator.h"

#include <stdlib.h>
#include <string.h>

bool accumulator_take_tally(Accumulator *accumulator, Tally *tally, Log *log) {
    if (!accumulator->tally) {
        accumulator->tally = tally;
        return true;
    }
    bool added = !tally || tally_add(accumulator->tally, tally, log);
    tally_free(tally);
    return added;
}

bool accumulator_append_devices(Accumulator *accumulator, const DeviceRow *rows, size_t count,
                                Log *log) {
    if (count == 0)
        return true;
    DeviceRow *all =
        realloc(accumulator->devices, (accumulator->device_count + count) * sizeof *all);
    if (!all)
        return fail(log, TURBID_NO_MEMORY, "out of memory for the table of devices");
    memcpy(all + accumulator->device_count, rows, count * sizeof *all);
    accumulator->devices = all;
    accumulator->device_count += count;
    return true;
}

static bool same_device(const DeviceRow *a, const DeviceRow *b) {
    return strcmp(a->host, b->host) == 0 && strcmp(a->name, b->name) == 0 &&
           strcmp(a->runtime, b->runtime) == 0 && strcmp(a->arithmetic, b->arithmetic) == 0;
}

/* A host may have several cards that are alike, so each old row is continued at most once. */
static bool continue_devices(Accumulator *accumulator, const Accumulator *later, Log *log) {
    size_t known = accumulator->device_count;
    bool *continued = allocate(log, known, sizeof *continued, "the table of devices");
    bool good = continued != NULL;
    for (size_t i = 0; good && i < later->device_count; i++) {
        DeviceRow row = later->devices[i];
        size_t old = 0;
        while (old < known && (continued[old] || !same_device(&accumulator->devices[old], &row)))
            old++;
        if (old == known) {
            good = accumulator_append_devices(accumulator, &row, 1, log);
            continue;
        }
        continued[old] = true;
        row.photons += accumulator->devices[old].photons;
        row.kernel_ms += accumulator->devices[old].kernel_ms;
        row.build_ms += accumulator->devices[old].build_ms;
        accumulator->devices[old] = row;
    }
    free(continued);
    return good;
}

bool accumulator_continue(Accumulator *accumulator, Accumulator *later, Log *log) {
    Tally *tally = later->tally;
    later->tally = NULL;
    return accumulator_take_tally(accumulator, tally, log) &&
           ranges_add_all(&accumulator->photons, &later->photons, log) &&
           continue_devices(accumulator, later, log);
}

bool accumulator_reproducible(const Accumulator *accumulator) {
    const char *arithmetic = NULL;
    for (size_t i = 0; i < accumulator->device_count; i++) {
        const DeviceRow *row = &accumulator->devices[i];
        if (row->photons == 0)
            continue;
        if (arithmetic && strcmp(arithmetic, row->arithmetic) != 0)
            return false;
        arithmetic = row->arithmetic;
    }
    return true;
}

void accumulator_free(Accumulator *accumulator) {
    tally_free(accumulator->tally);
    ranges_free(&accumulator->photons);
    free(accumulator->devices);
    *accumulator = (Accumulator){0};
}
