/* What one simulation may hold. The manual's input page states the same limits. */
#ifndef TURBID_MODEL_BOUNDS_H
#define TURBID_MODEL_BOUNDS_H

#include "model/scene.h"

enum {
    MAX_PADDED_VOXELS = 2147483647, /* with a layer on every face: kernels index them in 32 bits */
    MAX_GATES = 1000000,
    MAX_MEDIA = 65536,
    MAX_MIE_ROWS = 1000,
    MAX_DETECTORS = 65535, /* legacy files pack a detector and a source into 16 bits each */
    MAX_SOURCES = 32767,
    MAX_PATTERN_VALUES = 1000000000,
    MAX_SHAPES = 1000000,
    MAX_LAYERS = 10000,
    MAX_ASPECT = 10000, /* a voxel's longest edge over its shortest */
    MAX_TALLIES = 64,
    MAX_TALLY_NAME = 48,
    MAX_AXIS_BINS = 1000000,
    MAX_LISTED = 1000, /* frequencies or delays */
    MAX_NAME_BYTES = 4000
};

#define MAX_PHOTONS 1e15
#define ALL_DETECTED MAX_PHOTONS /* as MaxDetPhoton: as many as a share of the memory holds */
#define TARGET_PHOTONS 1e10      /* where a run with a target error and no photon count gives up */
#define MAX_TALLY_CELLS 1e9      /* of the readings and the binned tallies */
#define MAX_PAINTED_VOXELS 2e11  /* tested by all the shapes together */
/* Of a length in voxels, a weight or a coefficient: their products must fit in single precision. */
#define MAX_MAGNITUDE 1e12

typedef struct {
    double least, most;
    bool whole;
} Range;

#define ANY_SIZE ((Range){-MAX_MAGNITUDE, MAX_MAGNITUDE, false})
#define NOT_NEGATIVE ((Range){0, MAX_MAGNITUDE, false})
#define POSITIVE ((Range){1 / MAX_MAGNITUDE, MAX_MAGNITUDE, false})
#define BETWEEN(least, most) ((Range){least, most, false})
/* In nm. No wavelength of light in um or m can pass for one. */
#define WAVELENGTH_NM BETWEEN(100, 1e6)
#define WHOLE(least, most) ((Range){least, most, true})

static inline Range property_range(Property property) {
    if (property == PROPERTY_G)
        return BETWEEN(-1, 1);
    return property == PROPERTY_N ? BETWEEN(1e-3, 1e3) : NOT_NEGATIVE;
}

#endif
