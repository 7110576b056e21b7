#include "base/hdf5_guard.h"

#include <pthread.h>

/* Global because the state that it protects, HDF5's own, is. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void release_lock(void) { pthread_mutex_unlock(&lock); }

/* The child's thread is not the lock's owner, so it could not unlock it. */
static void renew_lock(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

/* A fork waits until no thread is inside HDF5, whose state the child would inherit half changed. */
__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(take_lock, release_lock, renew_lock);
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
