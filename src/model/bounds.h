/* What one simulation may hold. The manual's input page states the same limits. */
#ifndef TURBID_MODEL_BOUNDS_H
#define TURBID_MODEL_BOUNDS_H

enum {
    MAX_TEXT_BYTES = 2000000000,
    MAX_PADDED_VOXELS = 2147483647, /* with a layer on every face: kernels index them in 32 bits */
    MAX_GATES = 1000000,
    MAX_MEDIA = 65536,
    MAX_MIE_ROWS = 1000,
    MAX_DETECTORS = 65535, /* legacy files pack a detector and a source into 16 bits each */
    MAX_SOURCES = 32767,
    MAX_PATTERN_VALUES = 1000000000,
    MAX_SHAPES = 1000000,
    MAX_NAME_BYTES = 4000
};

#define MAX_PHOTONS 1e15
#define ALL_DETECTED MAX_PHOTONS /* as MaxDetPhoton: as many as a share of the memory holds */
#define TARGET_PHOTONS 1e10      /* where a run with a target error and no photon count gives up */
#define MAX_PAINTED_VOXELS 2e11  /* tested by all the shapes together */
/* Of a length in voxels, a weight or a coefficient: their products must fit in single precision. */
#define MAX_MAGNITUDE 1e12

#endif
