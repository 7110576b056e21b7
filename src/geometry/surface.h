/* From a staircase of voxels to the body that it stands for. Only integer and IEEE arithmetic
 * decides where a surface lies, so all machines agree on it. */
#ifndef TURBID_GEOMETRY_SURFACE_H
#define TURBID_GEOMETRY_SURFACE_H

#include "geometry/cuts.h"

bool is_smoothed(const Scene *scene);
/* Completes scene->volume.surface. If it is `exact`, the cuts that it holds are all there are;
 * otherwise they are reconstructed from the voxels. */
bool settle_surface(Scene *scene, bool exact, Log *log);
/* Whether a scene with the voxels of `base` would get the same surface. */
bool surface_suits(const Scene *base, const Scene *scene, bool exact);
/* Gives a volume that borrows its surface one of its own to settle. */
bool detach_surface(Volume *volume, bool exact, Log *log);
void surface_free(Surface *surface);

/* The steps of settle_surface. */

/* For each label, the rank of its index among the media's, from 1, and 0 for the outside. Without
 * Fresnel's law all tissue has rank 1. Release with free(). */
uint16_t *rank_media(const Scene *scene, Log *log);
bool smooth_staircase(Scene *scene, Log *log);
/* Whether label 0 that touches this face of the grid is the outside. */
bool face_is_open(const Scene *scene, int face);
/* Fills in the kinds, which must all be VOXEL_WHOLE, and the labels of the cuts' sides. */
bool mark_cavities(Scene *scene, Log *log);

#endif
