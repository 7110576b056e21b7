#include "base/hdf5_guard.h"

#include <pthread.h>

/* Global because the state that it protects, HDF5's own, is. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

Hdf5Guard hdf5_enter(void) {
    pthread_mutex_lock(&lock);
    Hdf5Guard guard = {0};
    H5Eget_auto2(H5E_DEFAULT, &guard.handler, &guard.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return guard;
}

void hdf5_leave(Hdf5Guard guard) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, guard.handler, guard.data);
    pthread_mutex_unlock(&lock);
}
