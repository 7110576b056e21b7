/* The backward pass of a differentiable run. A photon of weight W that travels l and scatters s
 * times in a voxel has dW/dmua = -W l and, as a likelihood ratio, dW/dmus = W (s / mus - l). A
 * replay in which each photon has its own factor on W sums those into one volume each. */
#ifndef TURBID_SCHEDULE_GRADIENT_H
#define TURBID_SCHEDULE_GRADIENT_H

#include "schedule/schedule.h"

/* As turbid_result_gradient. It runs on the first of the result's devices. */
bool replay_gradient(Resources resources, const Result *result, const double *factors, size_t count,
                     double *d_mua, double *d_mus, Log *log);

#endif
