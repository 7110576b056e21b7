/* The HDF5 file that doc/output.md describes. */
#ifndef TURBID_OUTPUT_H5_FILE_H
#define TURBID_OUTPUT_H5_FILE_H

#include "base/file.h"
#include "output/h5_objects.h"

/* Raised only if a reader of the old layout would misread the new one. */
enum { H5_FORMAT_VERSION = 1 };

/* Adds the caller's own objects to the file. The HDF5 guard is held. */
typedef bool H5Extra(hid_t file, void *user, Log *log);

/* `extra` may be NULL. */
bool h5_write_result(NewFile *file, const Result *result, H5Extra *extra, void *user, Log *log);
/* Writes one file, whole or not at all, that survives a power cut: a shard or a checkpoint. */
bool h5_save_durably(const char *path, const Result *result, H5Extra *extra, void *user, Log *log);

#endif
