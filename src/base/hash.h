/* FNV-1a: enough to tell texts apart. Results record it, so it must not change. */
#ifndef TURBID_BASE_HASH_H
#define TURBID_BASE_HASH_H

#include <stdint.h>

#define HASH_START 0xcbf29ce484222325ULL

static inline uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3ULL;
    return hash;
}

#endif
