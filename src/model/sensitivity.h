/* A sensitivity matrix: how each channel of a montage depends on the media in each voxel. */
#ifndef TURBID_MODEL_SENSITIVITY_H
#define TURBID_MODEL_SENSITIVITY_H

#include "model/tallies.h"

/* A row of the matrix. Its members count from 0. */
typedef struct {
    uint32_t source, detector, wavelength;
} ProbeChannel;

typedef struct {
    ProbeChannel *channels;
    size_t channel_count;  /* 0: the simulation is an ordinary one */
    double *separation_mm; /* of each channel */
    Table wavelengths;     /* nm; at least one, which is 0 if it is unknown */
    bool shares_media;     /* one table serves all the wavelengths */
    bool scattering, gates, mean_time;
} Sensitivity;

/* The matrix is made of *parts*: one-step replays of one source at one wavelength, with detectors
 * that do not overlap. A part runs once for each weighting that is wanted, with the same photons.
 */
typedef struct {
    const size_t *rows; /* its channels, in the order of its detectors */
    uint32_t row_count;
    Mesh mesh; /* a box of the whole matrix's bins */
    Weighting weighting;
    bool by_mus;      /* with a weighting: d/d mus in place of d/d mua. A plain run has both */
    uint64_t photons; /* 0: as the simulation says */
} SensitivityPart;

#endif
