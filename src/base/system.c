#include "base/system.h"

#include <stdatomic.h>
#include <stdlib.h>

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
    /* Linux's usual stack, which drivers' compilers count on. macOS would give 512 kB. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    bool started = pthread_create(thread, &attributes, inherit_and_run, start) == 0;
    pthread_attr_destroy(&attributes);
    if (!started)
        free(start);
    return started;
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
