/* The HDF5 file that doc/output.md describes. */
#ifndef TURBID_FORMATS_H5_FILE_H
#define TURBID_FORMATS_H5_FILE_H

#include "formats/h5_objects.h"

#include <cjson/cJSON.h>

/* Raised only if a reader of the old layout would misread the new one. */
enum { H5_FORMAT_VERSION = 1 };

/* Adds an object with the attributes of each of the file's groups, under its path. A count is raw
 * text. False when out of memory. */
bool h5_list_attributes(const Result *result, cJSON *groups);
/* `input` is the resolved input as JSON. `extra`, which may be NULL, adds the caller's own objects.
 */
bool h5_write_result(NewFile *file, const Result *result, const char *input, H5Content *extra,
                     void *user, Log *log);
bool h5_write_mask(NewFile *file, const Simulation *simulation, const uint8_t *marks, Log *log);
/* The type of /devices, for rows that begin with a DeviceRow; with sizeof(DeviceRow) it leaves out
 * the derived speed. The caller closes it. */
hid_t h5_device_type(size_t row_bytes);

#endif
