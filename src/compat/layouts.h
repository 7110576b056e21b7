/* What MCX's formats have in common: one sequence of floats for the volume, one header and one
 * order of columns for the photons. */
#ifndef TURBID_COMPAT_LAYOUTS_H
#define TURBID_COMPAT_LAYOUTS_H

#include "result/result.h"

/* Axes from the fastest: [pattern,] x, y, z, gate, then all the volumes. */
typedef struct {
    size_t patterns; /* 1 unless they are shared */
    size_t gates, volumes;
} SequenceShape;

typedef struct {
    SequenceShape shape;
    const float *values; /* reflectance is negative */
    size_t count;
    float *copy; /* what to free, if the values had to be rearranged */
} Sequence;

bool legacy_sequence(const Result *result, Sequence *sequence, Log *log);

/* The figures that head a file of photons. */
typedef struct {
    uint32_t media, detectors, columns;
    uint64_t photons; /* of one repeat */
    uint64_t detected, saved;
    double voxel_mm;
    uint32_t seed_bytes;
    double normalizer;
    int64_t repeat;
    uint32_t patterns, column_mask, sources, stamp;
} PhotonHeader;

PhotonHeader detected_header(const Result *result);
PhotonHeader trajectory_header(const Result *result);

/* With several sources, the detector column holds detector + SOURCE_STRIDE x source. */
enum { SOURCE_STRIDE = 65536 };

/* The detector of a row, plus SOURCE_STRIDE x its source if several ran. A face is always -1. */
int64_t legacy_detector(const Simulation *simulation, const uint32_t *row);
/* The bits of a row's launch weight, or of its pixel number. A row without one has the mean. */
uint32_t legacy_launch_weight(const Result *result, const uint32_t *row);
/* The source of a trajectory point: from 1, or 0 if only one ran. */
uint32_t legacy_point_source(const Result *result, const uint32_t *row);
/* SEED_BYTES for each saved photon, or NULL without -q. */
const void *legacy_seeds(const Result *result);

/* How a mask (-M) is told from plain labels: by NIfTI's intent_name, and by JNIfTI's top bit. */
#define MASK_INTENT "labels, marks"
#define MASK_DETECTOR_BIT 0x80000000u

/* Which surface voxels the detectors cover: a byte for each voxel. Release it with free(). */
uint8_t *detector_marks(const Simulation *simulation, Log *log);

#endif
