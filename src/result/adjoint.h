/* Jacobians from the fluence of the sources and of the detectors run as sources. */
#ifndef TURBID_RESULT_ADJOINT_H
#define TURBID_RESULT_ADJOINT_H

#include "result/result.h"

typedef struct {
    const char *property, *units;
} DerivativeName;
extern const DerivativeName DERIVATIVES[];

/* `fluence` is [source_count][bin] in 1/mm^2, summed over the gates, with each source normalised
 * by its own energy; its label-0 voxels are not read. `jacobian` receives [pair][bin]. The two
 * imaginary arrays are NULL without a frequency. A pair is a row of Scene.pairs or, without
 * those, source x detectors + detector. */
void adjoint_jacobian(const Result *result, Derivative by, const float *fluence,
                      const float *fluence_imaginary, float *jacobian, float *jacobian_imaginary);

#endif
