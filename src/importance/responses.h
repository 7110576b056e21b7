/* The adjoint source: what is wanted, with each part divided by its own expected size, so that all
 * get a like relative error. This is FW-CADIS (Wagner, Peplow and Mosher, 2014). Arrays are over
 * the cells of a coarse grid. */
#ifndef TURBID_IMPORTANCE_RESPONSES_H
#define TURBID_IMPORTANCE_RESPONSES_H

#include "importance/diffusion.h"
#include "model/tallies.h"

/* Adds that of the wanted detectors to `response`, for the given fluence of a source of power 1.
 * Where none records, the fibres among the tallies take their place. */
void add_detector_responses(const CoarseGrid *grid, const Tallies *tallies, const double *fluence,
                            double *response);

/* Whether a place along an axis is within `margin` of the tally's region. */
bool is_in_region(const Scene *scene, const Mesh *mesh, int axis, double place, double margin);

/* How far each cell belongs to the wanted volume, from 0 to 1. The steady fluence peaks at
 * `ballistic_peak` at least, in a bin that may be much smaller than a cell. */
void mark_wanted_cells(const CoarseGrid *grid, const Tallies *tallies, const double *fluence,
                       double ballistic_peak, double *wanted);

/* The fluorescence of each cell under that fluence. Release with free(); NULL without memory. */
double *emitted_power(const CoarseGrid *grid, const double *fluence);

#endif
