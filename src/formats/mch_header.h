/* The start of an .mch or .mct file, which a replay reads too. */
#ifndef TURBID_FORMATS_MCH_HEADER_H
#define TURBID_FORMATS_MCH_HEADER_H

#include <stdint.h>

typedef struct {
    char magic[4];
    uint32_t version, media, detectors, columns, photons, detected, saved;
    float voxel_mm;
    uint32_t seed_bytes;
    float normalizer;
    int32_t repeat;
    uint32_t patterns, column_mask, sources;
    uint32_t stamp; /* in a word that MCX leaves unused; see transport/baseline.h */
} MchHeader;

/* With several sources, the detector column holds detector + SOURCE_STRIDE x source. */
enum { SOURCE_STRIDE = 65536 };

_Static_assert(sizeof(MchHeader) == 64, "the header has no padding");

#endif
