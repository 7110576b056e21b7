#include "run/crew.h"

#include "base/system.h"
#include "input/capacity.h"
#include "run/pool.h"
#include "run/worker.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

/* A device's first range, for each of its units, and the most that a range grows on the last. */
enum { FIRST_RANGE = 1024, RANGE_GROWTH = 16 };
/* Shorter ranges would spend much of their time waiting for their last photon. */
static const double SHORTEST_RANGE_MS = 30;

typedef struct {
    Worker worker;
    Crew *crew;
    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t in_flight; /* photons started of the range in hand */
    /* Under the crew's lock while the threads run: */
    RangeSet reserved; /* its fixed share */
    double photons, ms, last_range;
    bool out; /* of the handing-out, having failed */
} Hand;

struct Crew {
    const Simulation *simulation;
    pthread_mutex_t lock;
    pthread_cond_t at_rest;
    atomic_bool halted;
    RangeSet queue; /* for whoever is free */
    uint64_t finished;
    size_t running;
    bool hopeless;
    size_t count;
    Hand hands[];
};

static double speed_of(const Hand *hand) { return hand->ms > 0 ? hand->photons / hand->ms : 0; }

/* Guided self-scheduling: each takes half of its fair part of what is left, so that the ranges are
 * few and the devices finish together. */
static uint64_t range_length(const Crew *crew, const Hand *hand) {
    double speed = speed_of(hand), all = 0, hands = 0;
    for (size_t i = 0; i < crew->count; i++) {
        const Hand *other = &crew->hands[i];
        if (!other->out) {
            all += speed_of(other) > 0 ? speed_of(other) : speed;
            hands++;
        }
    }
    if (hands <= 1)
        return UINT64_MAX;
    double left = (double)ranges_total(&crew->queue);
    double length = fmin((double)FIRST_RANGE * hand->worker.member.device->units, left / hands / 2);
    if (speed > 0)
        length = fmin(fmax(left * speed / all / 2, speed * SHORTEST_RANGE_MS),
                      hand->last_range * RANGE_GROWTH);
    return (uint64_t)fmax(1, fmin(length, 0x1p63));
}

static PhotonRange next_range(Crew *crew, Hand *hand) {
    if (crew->halted || hand->out)
        return (PhotonRange){0};
    if (hand->reserved.count > 0)
        return ranges_take(&hand->reserved, UINT64_MAX);
    uint64_t length = range_length(crew, hand);
    hand->last_range = (double)length;
    return ranges_take(&crew->queue, length);
}

static void give_up(Crew *crew) {
    crew->hopeless = true;
    crew->halted = true;
}

/* All that a failed device holds goes back to the others. */
static void withdraw(Crew *crew, Hand *hand) {
    Worker *worker = &hand->worker;
    hand->out = true;
    bool others = false;
    for (size_t i = 0; i < crew->count; i++)
        others |= !crew->hands[i].out;
    if (!others || worker->log.strict || worker->log.status == TURBID_BAD_INPUT ||
        !ranges_add_all(&crew->queue, &worker->tallied, &worker->log) ||
        !ranges_add_all(&crew->queue, &hand->reserved, &worker->log))
        give_up(crew);
    ranges_free(&hand->reserved);
}

static void book_range(Crew *crew, Hand *hand, PhotonRange range, uint64_t done, double ms) {
    hand->in_flight = 0;
    hand->photons += (double)done;
    hand->ms += ms;
    crew->finished += done;
    PhotonRange rest = {range.first + done, range.count - done};
    if (!ranges_add(&crew->queue, rest, &hand->worker.log))
        give_up(crew);
    if (worker_failed(&hand->worker))
        withdraw(crew, hand);
}

static bool note_progress(void *user, uint64_t photons) {
    Hand *hand = user;
    hand->in_flight = photons;
    return !hand->crew->halted;
}

static void *work(void *argument) {
    Hand *hand = argument;
    Crew *crew = hand->crew;
    pthread_mutex_lock(&crew->lock);
    for (PhotonRange range; (range = next_range(crew, hand)).count > 0;) {
        pthread_mutex_unlock(&crew->lock);
        double start = now_ms();
        uint64_t done = worker_run(&hand->worker, range, note_progress, hand);
        pthread_mutex_lock(&crew->lock);
        book_range(crew, hand, range, done, now_ms() - start);
    }
    if (--crew->running == 0)
        pthread_cond_signal(&crew->at_rest);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* ---- On the caller's thread ---- */

/* Passes on what the devices have said, and drops those that have failed. */
static bool review(Crew *crew, Log *log) {
    for (size_t i = 0; i < crew->count; i++)
        if (worker_failed(&crew->hands[i].worker) && !crew->hands[i].out)
            withdraw(crew, &crew->hands[i]);
    bool good = true;
    for (size_t i = 0; i < crew->count; i++) {
        Worker *worker = &crew->hands[i].worker;
        worker_speak(worker, log);
        if (!worker_failed(worker) || worker->dropped)
            continue;
        const Device *device = worker->member.device;
        const Log *cause = &worker->log;
        if (cause->status == TURBID_BAD_INPUT)
            good = fail(log, cause->status, "%s", cause->error);
        else if (crew->hopeless)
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
    Crew *crew;
    const Member *members;
    bool strict;
} Loading;

static void load_member(void *shared, size_t index) {
    const Loading *loading = shared;
    Hand *hand = &loading->crew->hands[index];
    hand->crew = loading->crew;
    worker_load(&hand->worker, &loading->members[index], hand->crew->simulation, loading->strict);
}

static bool try_next_runtimes(Crew *crew, Log *log) {
    for (size_t i = 0; i < crew->count; i++) {
        Worker *worker = &crew->hands[i].worker;
        Member next = worker->member;
        if (worker->log.status != TURBID_DEVICE_ERROR ||
            !pool_fall_back(&next, &crew->simulation->execution))
            continue;
        const Device *device = worker->member.device;
        bool allowed = warn(log, "%s failed under %s, so it runs under %s: %s", device->name,
                            device->runtime->name, next.device->runtime->name, worker->log.error);
        worker_drop(worker);
        if (!allowed)
            return false;
        worker_load(worker, &next, crew->simulation, log->strict);
    }
    return true;
}

Crew *crew_new(const Member *members, size_t count, const Simulation *simulation, Log *log) {
    size_t host_devices = 0;
    for (size_t i = 0; i < count; i++)
        host_devices += !members[i].device->is_gpu;
    if (!run_fits(simulation, count, host_devices, log))
        return NULL;
    Crew *crew = allocate(log, 1, sizeof *crew + count * sizeof(Hand), "the devices");
    if (!crew)
        return NULL;
    crew->simulation = simulation;
    crew->count = count;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&crew->at_rest, &attributes);
    pthread_condattr_destroy(&attributes);
    parallel_for(count, (int)count, load_member, &(Loading){crew, members, log->strict});
    if (try_next_runtimes(crew, log) && review(crew, log))
        return crew;
    crew_free(crew);
    return NULL;
}

/* Fixed shares hold for the run as a whole: a device that was ahead at a pause now gets fewer. */
static bool reserve_shares(Crew *crew, Log *log) {
    double weights = 0, photons = (double)ranges_total(&crew->queue);
    for (size_t i = 0; i < crew->count; i++) {
        if (!crew->hands[i].out) {
            weights += crew->hands[i].worker.member.weight;
            photons += crew->hands[i].photons;
        }
    }
    if (weights == 0)
        return true;
    double *owed = allocate(log, crew->count, sizeof *owed, "the devices");
    bool good = owed != NULL;
    for (size_t i = 0; good && i < crew->count; i++) {
        const Hand *hand = &crew->hands[i];
        if (!hand->out)
            owed[i] = fmax(0, photons * (hand->worker.member.weight / weights) - hand->photons);
    }
    for (size_t i = 0; good && i < crew->count; i++)
        good = ranges_share(&crew->queue, owed, crew->count, i, &crew->hands[i].reserved, log);
    free(owed);
    ranges_free(&crew->queue);
    return good;
}

bool crew_start(Crew *crew, const RangeSet *photons, Log *log) {
    ranges_free(&crew->queue);
    if (!ranges_add_all(&crew->queue, photons, log) || !reserve_shares(crew, log))
        return false;
    crew->halted = false;
    crew->finished = 0;
    bool started = true;
    pthread_mutex_lock(&crew->lock);
    for (size_t i = 0; i < crew->count && started; i++) {
        Hand *hand = &crew->hands[i];
        started = hand->has_thread = start_thread(&hand->thread, work, hand);
        crew->running += started;
    }
    pthread_mutex_unlock(&crew->lock);
    return started || fail(log, TURBID_NO_MEMORY, "cannot start a thread for each device");
}

CrewProgress crew_wait(Crew *crew, double ms) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)(ms * 1e6);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_mutex_lock(&crew->lock);
    while (crew->running > 0 && pthread_cond_timedwait(&crew->at_rest, &crew->lock, &until) == 0)
        continue;
    CrewProgress progress = {crew->finished, crew->running > 0, crew->hopeless};
    for (size_t i = 0; i < crew->count; i++)
        progress.started += crew->hands[i].in_flight;
    pthread_mutex_unlock(&crew->lock);
    return progress;
}

void crew_halt(Crew *crew) { crew->halted = true; }

bool crew_finish(Crew *crew, RangeSet *left, Log *log) {
    crew_halt(crew);
    bool good = true;
    for (size_t i = 0; i < crew->count; i++) {
        Hand *hand = &crew->hands[i];
        if (hand->has_thread)
            pthread_join(hand->thread, NULL);
        hand->has_thread = false;
        good = good && ranges_add_all(left, &hand->reserved, log);
        ranges_free(&hand->reserved);
    }
    return review(crew, log) && good && ranges_add_all(left, &crew->queue, log);
}

bool crew_collect(Crew *crew, Harvest *harvest, Log *log) {
    for (size_t i = 0; i < crew->count; i++)
        if (!crew->hands[i].out &&
            !worker_collect(&crew->hands[i].worker, crew->simulation, harvest, log))
            return false;
    return review(crew, log);
}

void crew_free(Crew *crew) {
    if (!crew)
        return;
    for (size_t i = 0; i < crew->count; i++)
        worker_free(&crew->hands[i].worker);
    ranges_free(&crew->queue);
    pthread_cond_destroy(&crew->at_rest);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}
