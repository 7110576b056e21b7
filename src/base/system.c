#include "base/system.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* Read once, since every parallel loop asks. */
static CgroupLimits limits;
static pthread_once_t limits_once = PTHREAD_ONCE_INIT;

static void read_limits(void) { limits = cgroup_limits(); }

int usable_cores(void) {
    pthread_once(&limits_once, read_limits);
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin((double)cores, ceil(limits.cores)));
}

uint64_t physical_memory(void) {
    pthread_once(&limits_once, read_limits);
    return (uint64_t)fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                          limits.memory);
}

void prefer_huge_pages(void *data, size_t bytes) {
    const size_t huge = 2 << 20;
    size_t skip = (huge - (uintptr_t)data % huge) % huge;
    if (bytes >= skip + huge)
        (void)madvise((char *)data + skip, (bytes - skip) / huge * huge, MADV_HUGEPAGE);
}

static _Thread_local int thread_limit;

void limit_threads(int threads) { thread_limit = threads; }

int allowed_threads(void) { return thread_limit > 0 ? thread_limit : usable_cores(); }

typedef struct {
    void *(*run)(void *);
    void *argument;
    int thread_limit;
} ThreadStart;

static void *inherit_and_run(void *argument) {
    ThreadStart start = *(ThreadStart *)argument;
    free(argument);
    thread_limit = start.thread_limit;
    return start.run(start.argument);
}

bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    ThreadStart *start = malloc(sizeof *start);
    if (!start)
        return false;
    *start = (ThreadStart){run, argument, thread_limit};
    if (pthread_create(thread, NULL, inherit_and_run, start) == 0)
        return true;
    free(start);
    return false;
}

typedef struct {
    atomic_size_t next;
    size_t count;
    ParallelTask *task;
    void *shared;
} Loop;

static void *take_tasks(void *argument) {
    Loop *loop = argument;
    for (size_t i = loop->next++; i < loop->count; i = loop->next++)
        loop->task(loop->shared, i);
    return NULL;
}

void parallel_for(size_t count, int threads, ParallelTask *task, void *shared) {
    Loop loop = {.count = count, .task = task, .shared = shared};
    size_t wanted = (size_t)(threads > 0 ? threads : allowed_threads());
    if (wanted > count)
        wanted = count;
    pthread_t *helpers = wanted > 1 ? calloc(wanted - 1, sizeof *helpers) : NULL;
    size_t started = 0;
    while (helpers && started + 1 < wanted && start_thread(&helpers[started], take_tasks, &loop))
        started++;
    take_tasks(&loop);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    free(helpers);
}
