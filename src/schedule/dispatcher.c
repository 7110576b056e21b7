#include "schedule/dispatcher.h"

#include "base/system.h"
#include "result/capacity.h"
#include "schedule/open_devices.h"
#include "schedule/worker.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The photons in a device's first range, per compute unit, and the largest factor from one range to
 * the next. */
enum { FIRST_RANGE = 1024, RANGE_GROWTH = 16 };
/* Shorter ranges would spend much of their time waiting for their last photon. */
static const double SHORTEST_RANGE_MS = 30;

typedef struct {
    Worker worker;
    Dispatcher *dispatcher;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t in_flight; /* photons started of the current range */
    /* Under the dispatcher's lock while the threads run: */
    RangeSet reserved; /* its fixed share */
    double photons, ms, last_range;
    bool out; /* it has failed, and gets no more ranges */
} DeviceThread;

struct Dispatcher {
    const Simulation *simulation;
    const ImportancePlan *plan;
    pthread_mutex_t lock;
    pthread_cond_t idle;
    atomic_bool halted;
    RangeSet queue; /* for whoever is free */
    uint64_t finished;
    size_t running;
    bool hopeless;
    size_t count;
    DeviceThread threads[];
};

static double speed_of(const DeviceThread *own) { return own->ms > 0 ? own->photons / own->ms : 0; }

/* Guided self-scheduling (Polychronopoulos and Kuck 1987): each device takes half of its fair part
 * of what is left, so that the ranges are few and the devices finish together. */
static uint64_t range_length(const Dispatcher *dispatcher, const DeviceThread *own) {
    double speed = speed_of(own), all = 0, threads = 0;
    for (size_t i = 0; i < dispatcher->count; i++) {
        const DeviceThread *other = &dispatcher->threads[i];
        if (!other->out) {
            all += speed_of(other) > 0 ? speed_of(other) : speed;
            threads++;
        }
    }
    if (threads <= 1)
        return UINT64_MAX;
    double left = (double)ranges_total(&dispatcher->queue);
    double length =
        fmin((double)FIRST_RANGE * own->worker.member.device->units, left / threads / 2);
    if (speed > 0)
        length = fmin(fmax(left * speed / all / 2, speed * SHORTEST_RANGE_MS),
                      own->last_range * RANGE_GROWTH);
    return (uint64_t)fmax(1, fmin(length, 0x1p63));
}

static PhotonRange next_range(Dispatcher *dispatcher, DeviceThread *own) {
    if (dispatcher->halted || own->out)
        return (PhotonRange){0};
    if (own->reserved.count > 0)
        return ranges_take(&own->reserved, UINT64_MAX);
    uint64_t length = range_length(dispatcher, own);
    own->last_range = (double)length;
    return ranges_take(&dispatcher->queue, length);
}

static void give_up(Dispatcher *dispatcher) {
    dispatcher->hopeless = true;
    dispatcher->halted = true;
}

/* All that a failed device holds goes back to the others. */
static void withdraw(Dispatcher *dispatcher, DeviceThread *own) {
    Worker *worker = &own->worker;
    own->out = true;
    bool others = false;
    for (size_t i = 0; i < dispatcher->count; i++)
        others |= !dispatcher->threads[i].out;
    if (!others || worker->log.strict || worker->log.status == TURBID_BAD_INPUT ||
        !ranges_add_all(&dispatcher->queue, &worker->tallied, &worker->log) ||
        !ranges_add_all(&dispatcher->queue, &own->reserved, &worker->log))
        give_up(dispatcher);
    ranges_free(&own->reserved);
}

static void book_range(Dispatcher *dispatcher, DeviceThread *own, PhotonRange range, uint64_t done,
                       double ms) {
    own->in_flight = 0;
    own->photons += (double)done;
    own->ms += ms;
    dispatcher->finished += done;
    PhotonRange rest = {range.first + done, range.count - done};
    if (!ranges_add(&dispatcher->queue, rest, &own->worker.log))
        give_up(dispatcher);
    if (worker_failed(&own->worker))
        withdraw(dispatcher, own);
}

static bool note_progress(void *user, uint64_t photons) {
    DeviceThread *own = user;
    own->in_flight = photons;
    return !own->dispatcher->halted;
}

static void *work(void *argument) {
    DeviceThread *own = argument;
    Dispatcher *dispatcher = own->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    for (PhotonRange range; (range = next_range(dispatcher, own)).count > 0;) {
        pthread_mutex_unlock(&dispatcher->lock);
        double start = now_ms();
        uint64_t done = worker_run(&own->worker, range, note_progress, own);
        pthread_mutex_lock(&dispatcher->lock);
        book_range(dispatcher, own, range, done, now_ms() - start);
    }
    if (--dispatcher->running == 0)
        pthread_cond_signal(&dispatcher->idle);
    pthread_mutex_unlock(&dispatcher->lock);
    return NULL;
}

/* ---- On the caller's thread ---- */

/* Passes on what the devices have said, and drops those that have failed. */
static bool review(Dispatcher *dispatcher, Log *log) {
    for (size_t i = 0; i < dispatcher->count; i++)
        if (worker_failed(&dispatcher->threads[i].worker) && !dispatcher->threads[i].out)
            withdraw(dispatcher, &dispatcher->threads[i]);
    bool good = true;
    for (size_t i = 0; i < dispatcher->count; i++) {
        Worker *worker = &dispatcher->threads[i].worker;
        worker_pass_messages(worker, log);
        if (!worker_failed(worker) || worker->dropped)
            continue;
        const Device *device = worker->member.device;
        const Log *cause = &worker->log;
        if (cause->status == TURBID_BAD_INPUT)
            good = fail(log, cause->status, "%s", cause->error);
        else if (dispatcher->hopeless)
            good = good && fail(log, cause->status, "%s (%s): %s", device->name,
                                device->runtime->name, cause->error);
        else
            good = good && warn(log, "%s (%s) failed, and its photons go to the other devices: %s",
                                device->name, device->runtime->name, cause->error);
        worker_drop(worker);
    }
    return good;
}

typedef struct {
    Dispatcher *dispatcher;
    const DeviceShare *members;
    bool strict;
} Loading;

static void load_member(void *shared, size_t index) {
    const Loading *loading = shared;
    DeviceThread *own = &loading->dispatcher->threads[index];
    own->dispatcher = loading->dispatcher;
    worker_load(&own->worker, &loading->members[index], own->dispatcher->simulation,
                own->dispatcher->plan, loading->strict);
}

static bool try_next_runtimes(Dispatcher *dispatcher, Log *log) {
    for (size_t i = 0; i < dispatcher->count; i++) {
        Worker *worker = &dispatcher->threads[i].worker;
        DeviceShare next = worker->member;
        if (worker->log.status != TURBID_DEVICE_ERROR ||
            !open_devices_fall_back(&next, &dispatcher->simulation->run))
            continue;
        const Device *device = worker->member.device;
        bool allowed = warn(log, "%s failed under %s, so it runs under %s: %s", device->name,
                            device->runtime->name, next.device->runtime->name, worker->log.error);
        worker_drop(worker);
        if (!allowed)
            return false;
        worker_load(worker, &next, dispatcher->simulation, dispatcher->plan, log->strict);
    }
    return true;
}

Dispatcher *dispatcher_new(const DeviceShare *members, size_t count, const Simulation *simulation,
                           const ImportancePlan *plan, Log *log) {
    size_t host_devices = 0;
    for (size_t i = 0; i < count; i++)
        host_devices += !members[i].device->is_gpu;
    if (!run_fits(simulation, count, host_devices, log))
        return NULL;
    Dispatcher *dispatcher =
        allocate(log, 1, sizeof *dispatcher + count * sizeof(DeviceThread), "the devices");
    if (!dispatcher)
        return NULL;
    dispatcher->simulation = simulation;
    dispatcher->plan = plan;
    dispatcher->count = count;
    pthread_mutex_init(&dispatcher->lock, NULL);
    init_timed_condition(&dispatcher->idle);
    parallel_for(count, (int)count, load_member, &(Loading){dispatcher, members, log->strict});
    if (try_next_runtimes(dispatcher, log) && review(dispatcher, log))
        return dispatcher;
    dispatcher_free(dispatcher);
    return NULL;
}

/* Fixed shares hold for the run as a whole: a device that was ahead at a pause now gets fewer. */
static bool reserve_shares(Dispatcher *dispatcher, Log *log) {
    double weights = 0, photons = (double)ranges_total(&dispatcher->queue);
    for (size_t i = 0; i < dispatcher->count; i++) {
        if (!dispatcher->threads[i].out) {
            weights += dispatcher->threads[i].worker.member.weight;
            photons += dispatcher->threads[i].photons;
        }
    }
    if (weights == 0)
        return true;
    double *owed = allocate(log, dispatcher->count, sizeof *owed, "the devices");
    bool good = owed != NULL;
    for (size_t i = 0; good && i < dispatcher->count; i++) {
        const DeviceThread *own = &dispatcher->threads[i];
        if (!own->out)
            owed[i] = fmax(0, photons * (own->worker.member.weight / weights) - own->photons);
    }
    for (size_t i = 0; good && i < dispatcher->count; i++)
        good = ranges_share(&dispatcher->queue, owed, dispatcher->count, i,
                            &dispatcher->threads[i].reserved, log);
    free(owed);
    ranges_free(&dispatcher->queue);
    return good;
}

bool dispatcher_start(Dispatcher *dispatcher, const RangeSet *photons, Log *log) {
    ranges_free(&dispatcher->queue);
    if (!ranges_add_all(&dispatcher->queue, photons, log) || !reserve_shares(dispatcher, log))
        return false;
    dispatcher->halted = false;
    dispatcher->finished = 0;
    bool started = true;
    pthread_mutex_lock(&dispatcher->lock);
    for (size_t i = 0; i < dispatcher->count && started; i++) {
        DeviceThread *own = &dispatcher->threads[i];
        started = own->has_thread = start_thread(&own->thread, work, own);
        dispatcher->running += started;
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return started || fail(log, TURBID_NO_MEMORY, "cannot start a thread for each device");
}

DispatcherProgress dispatcher_wait(Dispatcher *dispatcher, double ms) {
    double deadline_ms = now_ms() + ms;
    pthread_mutex_lock(&dispatcher->lock);
    while (dispatcher->running > 0 && wait_until(&dispatcher->idle, &dispatcher->lock, deadline_ms))
        continue;
    DispatcherProgress progress = {dispatcher->finished, dispatcher->running > 0,
                                   dispatcher->hopeless};
    for (size_t i = 0; i < dispatcher->count; i++)
        progress.started += dispatcher->threads[i].in_flight;
    pthread_mutex_unlock(&dispatcher->lock);
    return progress;
}

void dispatcher_halt(Dispatcher *dispatcher) { dispatcher->halted = true; }

bool dispatcher_finish(Dispatcher *dispatcher, RangeSet *left, Log *log) {
    dispatcher_halt(dispatcher);
    bool good = true;
    for (size_t i = 0; i < dispatcher->count; i++) {
        DeviceThread *own = &dispatcher->threads[i];
        if (own->has_thread)
            pthread_join(own->thread, NULL);
        own->has_thread = false;
        good = good && ranges_add_all(left, &own->reserved, log);
        ranges_free(&own->reserved);
    }
    return review(dispatcher, log) && good && ranges_add_all(left, &dispatcher->queue, log);
}

bool dispatcher_collect(Dispatcher *dispatcher, Accumulator *accumulator, Log *log) {
    for (size_t i = 0; i < dispatcher->count; i++)
        if (!dispatcher->threads[i].out &&
            !worker_collect(&dispatcher->threads[i].worker, dispatcher->simulation, accumulator,
                            log))
            return false;
    return review(dispatcher, log);
}

void dispatcher_free(Dispatcher *dispatcher) {
    if (!dispatcher)
        return;
    for (size_t i = 0; i < dispatcher->count; i++)
        worker_free(&dispatcher->threads[i].worker);
    ranges_free(&dispatcher->queue);
    pthread_cond_destroy(&dispatcher->idle);
    pthread_mutex_destroy(&dispatcher->lock);
    free(dispatcher);
}
