#include "base/zip.h"

#include <stddef.h>

const char *const ZIP_NAMES[] = {"zlib", "gzip", "base64", "lzip", "lzma", "lz4", "lz4hc", NULL};
