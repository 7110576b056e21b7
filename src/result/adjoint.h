/* Jacobians from the fluence of the sources and of the detectors run as sources. */
#ifndef TURBID_RESULT_ADJOINT_H
#define TURBID_RESULT_ADJOINT_H

#include "model/simulation.h"

typedef struct {
    OutputType type;      /* a, d, u or v */
    const char *property; /* what the fluence at the detector is differentiated by */
    const char *units;
} AdjointKind;

/* Fills in what an output type asks for and returns how many: two for w and q, and none for a
 * type that is not adjoint. */
uint32_t adjoint_kinds(OutputType type, AdjointKind kinds[2]);

/* Pair = source x detectors + detector, both from 0. */
static inline size_t adjoint_pairs(const Simulation *simulation) {
    return (size_t)(simulation->scene.source_count - simulation->scene.adjoint_sources) *
           simulation->scene.adjoint_sources;
}

/* `fluence` is [source_count][voxel] in 1/mm^2, summed over the gates, with each source normalised
 * by its own energy; its label-0 voxels are not read. `jacobian` receives [pair][voxel]. The two
 * imaginary arrays are NULL without a frequency. `type` is that of one AdjointKind. */
void adjoint_jacobian(const Simulation *simulation, OutputType type, const float *fluence,
                      const float *fluence_imaginary, float *jacobian, float *jacobian_imaginary);

#endif
