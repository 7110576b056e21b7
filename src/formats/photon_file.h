/* The columns that a replay needs, from any of our files of detected photons. */
#ifndef TURBID_FORMATS_PHOTON_FILE_H
#define TURBID_FORMATS_PHOTON_FILE_H

#include "model/simulation.h"

/* The start of an .mch or .mct file. */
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

_Static_assert(sizeof(MchHeader) == 64, "the header has no padding");

/* A column that the file lacks is NULL. */
typedef struct {
    size_t count;
    uint8_t *seeds;
    int32_t *detectors; /* from 1, and -1 for a face */
    float *paths;       /* [photon][media], in voxels */
    size_t media;
    uint32_t stamp; /* see baseline.h; without one, only STAMP_TRUNCATED can be set */
} PhotonFile;

/* Tells .h5, .mch and _detp.jdat apart by their content. Free `file` after a failure too. */
bool photon_file_read(const char *path, PhotonFile *file, Log *log);
void photon_file_free(PhotonFile *file);

#endif
