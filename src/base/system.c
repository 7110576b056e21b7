#include "base/system.h"

#include <pthread.h>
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

int usable_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

uint64_t physical_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void prefer_huge_pages(void *data, size_t bytes) {
    const size_t huge = 2 << 20;
    size_t skip = (huge - (uintptr_t)data % huge) % huge;
    if (bytes >= skip + huge)
        (void)madvise((char *)data + skip, (bytes - skip) / huge * huge, MADV_HUGEPAGE);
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
    size_t wanted = (size_t)(threads > 0 ? threads : usable_cores());
    if (wanted > count)
        wanted = count;
    pthread_t *helpers = wanted > 1 ? calloc(wanted - 1, sizeof *helpers) : NULL;
    size_t started = 0;
    while (helpers && started + 1 < wanted &&
           pthread_create(&helpers[started], NULL, take_tasks, &loop) == 0)
        started++;
    take_tasks(&loop);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    free(helpers);
}
