#include "schedule/worker.h"

#include "base/os/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct HeldMessage {
    HeldMessage *next;
    turbid_level level;
    char text[];
};

static void hold_message(void *user, turbid_level level, const char *text) {
    HeldMessage *message = malloc(sizeof *message + strlen(text) + 1);
    if (!message)
        return;
    message->next = NULL;
    message->level = level;
    memcpy(message->text, text, strlen(text) + 1);
    HeldMessage **last = &((Worker *)user)->held;
    while (*last)
        last = &(*last)->next;
    *last = message;
}

void worker_pass_messages(Worker *worker, const Log *log) {
    while (worker->held) {
        HeldMessage *message = worker->held;
        worker->held = message->next;
        if (log->on_message)
            log->on_message(log->user, message->level, message->text);
        free(message);
    }
}

/* A transport that recovers from an error may leave it in the log, so only the outcome counts. */
static bool settle(Worker *worker, bool succeeded) {
    if (succeeded)
        worker->log.status = TURBID_OK;
    else if (!worker_failed(worker))
        log_error(&worker->log, TURBID_DEVICE_ERROR, "the device failed without giving a cause");
    return succeeded;
}

void worker_load(Worker *worker, const DeviceShare *member, const Simulation *simulation,
                 const ImportancePlan *plan, bool strict) {
    *worker = (Worker){.member = *member,
                       .log = {.strict = strict, .on_message = hold_message, .user = worker}};
    if (!*member->transport)
        *member->transport = transport_open(member->device, &worker->log);
    Transport *transport = *member->transport;
    Problem problem = problem_of(simulation);
    problem.threads = member->threads;
    problem.importance = plan->pays ? plan : NULL;
    if (transport && replay_wanted(simulation)) {
        worker->replay = replay_load(transport, simulation, &problem, &worker->log);
        settle(worker, worker->replay != NULL);
    } else {
        settle(worker, transport && transport_load(transport, &problem, &worker->log));
    }
}

uint64_t worker_run(Worker *worker, PhotonRange range, TransportProgress *progress, void *user) {
    uint64_t done = 0;
    Log *log = &worker->log;
    bool ran = worker->replay
                   ? replay_run(worker->replay, range, progress, user, &done, log)
                   : transport_run(*worker->member.transport, range, progress, user, &done, log);
    ran = ran && ranges_add(&worker->tallied, (PhotonRange){range.first, done}, log);
    return settle(worker, ran) ? done : 0;
}

static DeviceRow take_row(Worker *worker, const Simulation *simulation) {
    const Device *device = worker->member.device;
    TransportReport report = worker->replay ? replay_report(worker->replay)
                                            : transport_report(*worker->member.transport);
    DeviceRow row = {.photons = ranges_total(&worker->tallied) * case_count(&simulation->scene),
                     .kernel_ms = report.kernel_ms - worker->seen.kernel_ms,
                     .build_ms = report.build_ms - worker->seen.build_ms,
                     .groups = report.groups,
                     .group_size = report.group_size,
                     .registers = report.registers};
    read_host_name(row.host, sizeof row.host);
    (void)snprintf(row.name, sizeof row.name, "%s", device->name);
    (void)snprintf(row.runtime, sizeof row.runtime, "%s", device->runtime->name);
    (void)snprintf(row.precision, sizeof row.precision, "%s",
                   simulation->run.precision == PRECISION_FP16 ? "fp16" : "fp32");
    (void)snprintf(row.arithmetic, sizeof row.arithmetic, "%s", report.arithmetic);
    worker->seen = report;
    return row;
}

bool worker_collect(Worker *worker, const Simulation *simulation, Accumulator *accumulator,
                    Log *log) {
    Tally *tally = NULL;
    if (worker->tallied.count > 0) {
        tally = worker->replay ? replay_collect(worker->replay, &worker->log)
                               : transport_collect(*worker->member.transport, &worker->log);
        if (!settle(worker, tally != NULL))
            return true;
    }
    DeviceRow row = take_row(worker, simulation);
    bool good = accumulator_take_tally(accumulator, tally, log) &&
                ranges_add_all(&accumulator->photons, &worker->tallied, log) &&
                accumulator_append_devices(accumulator, &row, 1, log);
    ranges_free(&worker->tallied);
    return good;
}

void worker_drop(Worker *worker) {
    worker_free(worker);
    if (*worker->member.transport)
        transport_close(*worker->member.transport);
    *worker->member.transport = NULL;
    worker->dropped = true;
}

void worker_free(Worker *worker) {
    worker_pass_messages(worker, &(Log){0});
    if (worker->replay)
        replay_free(worker->replay);
    worker->replay = NULL;
    ranges_free(&worker->tallied);
}
