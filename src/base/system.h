/* Threads, and what they share. */
#ifndef TURBID_BASE_SYSTEM_H
#define TURBID_BASE_SYSTEM_H

#include "base/os/machine.h"

#include <string.h>

/* For one byte or more. Comparing the memory with itself, one byte on, has memcmp's speed. */
static inline bool all_zeros(const void *data, size_t bytes) {
    const uint8_t *first = data;
    return *first == 0 && memcmp(first, first + 1, bytes - 1) == 0;
}

/* Sets the calling thread's limit, which is Session.Threads; 0 lifts it. */
void limit_threads(int threads);
/* That limit, or without one the usable cores. */
int allowed_threads(void);
/* Starts a thread that inherits the caller's limit. */
bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

typedef void ParallelTask(void *shared, size_t index);
/* Calls task(shared, i) for every i < count on up to `threads` threads (0: allowed_threads).
 * The caller is one of them, so this succeeds even when no thread can be started. */
void parallel_for(size_t count, int threads, ParallelTask *task, void *shared);

#endif
