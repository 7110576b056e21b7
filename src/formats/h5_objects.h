/* Files, datasets and attributes of HDF5. All but h5_write_image need the HDF5 guard held. */
#ifndef TURBID_FORMATS_H5_OBJECTS_H
#define TURBID_FORMATS_H5_OBJECTS_H

#include "base/file.h"
#include "base/hdf5_guard.h"
#include "result/result.h"

/* Creates the groups on the way. Large arrays are compressed in parallel, in
 * chunks that are contiguous in memory; chunks of zeros take no space. */
bool h5_write_array(hid_t parent, const Array *array, Log *log);
/* Attaches to each axis of a written array the dataset of that name in the same group. */
bool h5_label_axes(hid_t parent, const Array *array);
bool h5_write_plain(hid_t parent, const char *name, hid_t type, int rank, const size_t *shape,
                    const void *data);
/* A scalar dataset of UTF-8 text. */
bool h5_write_text(hid_t parent, const char *name, const char *text);
/* NULL if there is no such text. Release with free(). */
char *h5_read_text(hid_t parent, const char *name);

/* Attributes of the object at `path` ("." for `parent` itself). */
bool h5_set_text(hid_t parent, const char *path, const char *name, const char *text);
bool h5_set_count(hid_t parent, const char *path, const char *name, uint64_t value);
bool h5_set_real(hid_t parent, const char *path, const char *name, double value);
bool h5_set_reals(hid_t parent, const char *path, const char *name, const double *values,
                  size_t count);
/* False if the attribute is absent, or has another number of values. */
bool h5_get(hid_t parent, const char *path, const char *name, hid_t type, size_t count,
            void *values);

/* Opens a file that nobody changes in place, for reading. Many cluster file systems have no locks.
 * `cache_bytes` is for its chunks. */
hid_t h5_open_unlocked(const char *path, size_t cache_bytes);
/* UTF-8 text of so many bytes, or of H5T_VARIABLE. The caller closes it. */
hid_t h5_text_type(size_t bytes);
/* Closes an identifier of any kind, and ignores a negative one. */
void h5_close(hid_t id);

/* Adds objects to a file, and closes all that it opens. The HDF5 guard is held. */
typedef bool H5Content(hid_t file, void *user, Log *log);

bool h5_write_image(NewFile *file, H5Content *content, void *user, Log *log);

/* Sets the chunks' shape and the filters in a dataset's creation properties. */
bool h5_plan_chunks(hid_t properties, const Array *array);
bool h5_write_chunks(hid_t dataset, const Array *array);

#endif
