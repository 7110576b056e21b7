/* Compiled kernels on disk. An entry holds its whole key and a checksum, and appears by rename, so
 * many jobs may share the folder. Every failure is a miss, which only costs time. */
#ifndef TURBID_DEVICE_CACHE_H
#define TURBID_DEVICE_CACHE_H

#include <stddef.h>

typedef struct {
    const char *target; /* the architecture and the versions of the tools */
    const char *options;
    const char *source;
} CacheKey;

/* The stored bytes, followed by a zero that `size` does not count, to be freed; or NULL. */
void *cache_load(const CacheKey *key, size_t *size);
void cache_store(const CacheKey *key, const void *data, size_t size);

#endif
