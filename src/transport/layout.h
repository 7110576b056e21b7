/* Where voxels and their cells lie on a device. kernels/grid.h is the kernel's side of this. */
#ifndef TURBID_TRANSPORT_LAYOUT_H
#define TURBID_TRANSPORT_LAYOUT_H

#include "kernels/params.h"
#include "model/tallies.h"

/* Puts a wall around the volume, with strides that suit the on-chip cache. */
bool lay_out_grid(Grid *grid, const Scene *scene, Log *log);
/* Sets the bins and the size of a block. */
void lay_out_bins(Params *params, const Mesh *mesh);
bool divides_into_bricks(const Grid *grid);

/* A voxel's place in a block of the tally. x, y and z count from the wall. */
size_t cell_at(const Params *params, size_t x, size_t y, size_t z);
/* The place of a device's cell in the host's tally, which has no wall. */
size_t volume_index(const Params *params, u32 cell);

#endif
