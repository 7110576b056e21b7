/* Compresses a dataset's chunks on many threads, which HDF5's own filters cannot do. The bytes are
 * those that its shuffle and deflate filters read. */
#ifndef TURBID_FORMATS_H5_CHUNKS_H
#define TURBID_FORMATS_H5_CHUNKS_H

#include "base/hdf5_guard.h"
#include "result/result.h"

/* Sets the chunks' shape and the filters in a dataset's creation properties. */
bool h5_plan_chunks(hid_t properties, const Array *array);
bool h5_write_chunks(hid_t dataset, const Array *array, int threads);

#endif
