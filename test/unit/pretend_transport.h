/* Takes the place of transport/ at link time. Its devices have any speed and fail on cue, and its
 * tally holds the count and the sum of the photon numbers, which a lost or repeated photon changes.
 * A device's `units` are the photons of one launch, `memory` is the launch that fails (from 1; 0:
 * none), and its name may be that of a step that fails: "open", "load", "collect" or "input". */
#ifndef TURBID_TEST_PRETEND_TRANSPORT_H
#define TURBID_TEST_PRETEND_TRANSPORT_H

#include "transport/transport.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LAUNCH_US = 1000, DETECTED_EVERY = 97, FIRST_DETECTED = 5 };

static atomic_int transports_opened, ranges_run;

struct Transport {
    const Device *device;
    Problem problem;
    Tally *tally;
    uint64_t launches;
};

static bool passes(const Device *device, const char *step, turbid_status status, Log *log) {
    return strcmp(device->name, step) != 0 || fail(log, status, "no luck at %s", step);
}

static Cell sum_of_numbers(PhotonRange range) {
    return (Cell)range.count * (2 * (Cell)range.first + range.count - 1) / 2;
}

bool transport_check_precision(const Problem *problem, Log *log) {
    return problem != NULL && log != NULL;
}

Transport *transport_open(const Device *device, Log *log) {
    if (!passes(device, "open", TURBID_DEVICE_ERROR, log))
        return NULL;
    Transport *transport = allocate(log, 1, sizeof *transport, "a transport");
    if (transport)
        transport->device = device;
    transports_opened++;
    return transport;
}

void transport_close(Transport *transport) {
    tally_free(transport->tally);
    free(transport);
}

bool transport_load(Transport *transport, const Problem *problem, Log *log) {
    tally_free(transport->tally);
    transport->tally = NULL;
    transport->problem = *problem;
    return passes(transport->device, "load", TURBID_NO_MEMORY, log);
}

static bool tally_range(Tally *tally, PhotonRange range, Log *log) {
    tally->photons += range.count;
    tally->cells[0] += range.count;
    tally->cells[tally->shape.cells - 1] += sum_of_numbers(range);
    uint64_t number =
        range.first +
        (FIRST_DETECTED + DETECTED_EVERY - range.first % DETECTED_EVERY) % DETECTED_EVERY;
    for (uint64_t kept = 0; kept < tally->detected.limit && number < range.first + range.count;
         kept++, number += DETECTED_EVERY) {
        uint32_t row[64] = {(uint32_t)number, (uint32_t)(number >> 32)};
        if (!records_append(&tally->detected, row, 1, log))
            return false;
    }
    return true;
}

bool transport_run(Transport *transport, PhotonRange range, TransportProgress *progress, void *user,
                   uint64_t *done, Log *log) {
    const Device *device = transport->device;
    if (!passes(device, "input", TURBID_BAD_INPUT, log) ||
        (!transport->tally && !(transport->tally = tally_new(transport->problem.scene,
                                                             transport->problem.tallies, log))))
        return false;
    ranges_run++;
    *done = 0;
    do {
        usleep(LAUNCH_US);
        if (++transport->launches == device->memory)
            return fail(log, TURBID_DEVICE_ERROR, "the card fell off the bus");
        *done += range.count - *done < device->units ? range.count - *done : device->units;
    } while (*done < range.count && progress(user, *done));
    return tally_range(transport->tally, (PhotonRange){range.first, *done}, log);
}

Tally *transport_collect(Transport *transport, Log *log) {
    Tally *tally = transport->tally;
    if (!passes(transport->device, "collect", TURBID_DEVICE_ERROR, log) ||
        !records_settle(&tally->detected, log))
        return NULL;
    transport->tally = NULL;
    return tally;
}

TransportReport transport_report(const Transport *transport) {
    TransportReport report = {0};
    (void)snprintf(report.arithmetic, sizeof report.arithmetic, "%s",
                   transport->device->architecture);
    return report;
}

#endif
