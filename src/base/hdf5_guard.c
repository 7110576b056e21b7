#include "base/hdf5_guard.h"

#include <pthread.h>

/* Global because the state that it protects, HDF5's own, is. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;

static void take_lock(void) {
    if (depth++ == 0)
        pthread_mutex_lock(&lock);
}

static void release_lock(void) {
    if (--depth == 0)
        pthread_mutex_unlock(&lock);
}

/* A fork waits until no thread is inside HDF5, whose state the child would inherit half changed. */
__attribute__((constructor)) static void guard_forks(void) {
    (void)pthread_atfork(take_lock, release_lock, release_lock);
}

Hdf5Guard hdf5_enter(void) {
    take_lock();
    Hdf5Guard guard = {0};
    H5Eget_auto2(H5E_DEFAULT, &guard.handler, &guard.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return guard;
}

void hdf5_leave(Hdf5Guard guard) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, guard.handler, guard.data);
    release_lock();
}
