/* HDF5 cannot close a file on a full disk, and then crashes when the program exits. So it builds
 * the file in memory, and we write the bytes. That also avoids its file locks, which many cluster
 * file systems refuse. */
#ifndef TURBID_FORMATS_H5_IMAGE_H
#define TURBID_FORMATS_H5_IMAGE_H

#include "base/file.h"
#include "base/hdf5_guard.h"

/* Adds objects to a file, and closes all that it opens. The HDF5 guard is held. */
typedef bool H5Content(hid_t file, void *user, Log *log);

bool h5_write_image(NewFile *file, H5Content *content, void *user, Log *log);

#endif
