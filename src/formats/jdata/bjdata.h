/* Binary JData (https://neurojson.org/bjdata), little-endian as it is from draft 2 on. */
#ifndef TURBID_FORMATS_JDATA_BJDATA_H
#define TURBID_FORMATS_JDATA_BJDATA_H

#include "formats/jdata/json.h"

/* The same document as JSON would give. Packed arrays become JData annotations. */
cJSON *bjdata_parse(const uint8_t *data, size_t size, const char *name, Log *log);

#endif
