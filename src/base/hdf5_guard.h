/* The HDF5 library may be built without thread safety, and by default it prints its errors. Every
 * use of it stands between these two calls, which may nest. Give no warning or notice between them:
 * Python's callback needs the interpreter's lock, which a thread that waits to fork holds. */
#ifndef TURBID_BASE_HDF5_GUARD_H
#define TURBID_BASE_HDF5_GUARD_H

#include <hdf5.h>

/* The error handler of the program that we are part of. */
typedef struct {
    H5E_auto2_t handler;
    void *data;
} Hdf5Guard;

Hdf5Guard hdf5_enter(void);
void hdf5_leave(Hdf5Guard guard);

#endif
