/* Voxels, their labels and their faces. */

/* The label, and above it the clearance: the faces that can be crossed from there in one medium. */
FUNCTION u32 entry_at(const World *world, u32 voxel) {
    if (LABEL_BITS_OF(world) < 8)
        return world->labels[voxel];
    if (LABEL_BITS_OF(world) < 16)
        return ((GLOBAL const u16 *)world->labels)[voxel];
    return ((GLOBAL const u32 *)world->labels)[voxel];
}

FUNCTION u32 label_at(const World *world, u32 voxel) {
    return entry_at(world, voxel) & wall_label(world);
}

FUNCTION u32 divided(u32 n, Divisor by) { return high_product(n, by.multiplier) >> by.shift; }

FUNCTION Indices indices_of(const World *world, u32 voxel) {
    u32 z = divided(voxel, world->params->grid.by_stride_z);
    u32 in_plane = voxel - z * world->params->grid.stride_z;
    u32 y = divided(in_plane, world->params->grid.by_stride_y);
    Indices indices = {in_plane - y * world->params->grid.stride_y, y, z};
    return indices;
}

FUNCTION float from_centre(float position, float index) {
    return lesser(greater((position - index) - 0.5f, -0.5f), 0.5f);
}

/* Grid coordinates of a point given from a voxel's centre. */
FUNCTION Vector grid_point(const World *world, u32 voxel, Vector point) {
    Indices i = indices_of(world, voxel);
    return vector_of(((float)i.x - 0.5f) + point.x, ((float)i.y - 0.5f) + point.y,
                     ((float)i.z - 0.5f) + point.z);
}

FUNCTION Word quotients(Word n, Divisor by) {
#ifdef ON_CPU
    Word low, high;
    word_multiply_add(n, by.multiplier, word(0), &low, &high);
    return high >> by.shift;
#else
    FOR_LANES (lane, all_lanes(true))
        SET(n, lane, divided(GET(n, lane), by));
    return n;
#endif
}

typedef struct {
    Word x, y, z;
} LaneIndices;

FUNCTION LaneIndices lane_indices(const World *world, Word voxel) {
    const Grid *grid = &world->params->grid;
    Word z = quotients(voxel, grid->by_stride_z);
    Word in_plane = voxel + z * grid->back_z;
    Word y = quotients(in_plane, grid->by_stride_y);
    LaneIndices indices = {in_plane - y * grid->stride_y, y, z};
    return indices;
}

/* The voxels' places in the tally's order. With X, Y and Z rounded down to even, a brick starts
 * at Z stride_z + 2 Y stride_y + 4 X, and holds its cells in the order of 4 z + 2 y + x. The
 * strides are even. */
FUNCTION Word in_bricks(const World *world, Word voxel) {
    if (!HAS(world, BRICKS))
        return voxel;
    const Grid *grid = &world->params->grid;
    Word z = quotients(voxel, grid->by_stride_z);
    Word in_plane = voxel + z * grid->back_z;
    Word y = quotients(in_plane, grid->by_stride_y);
    return voxel + (in_plane & ~1U) * 3U + y * grid->back_2y + (y & 1U) * grid->odd_y +
           (z & 1U) * grid->odd_z;
}

/* The same after a step along an axis, without the divisions. `bit` is the axis's place in a brick:
 * the next brick is 8 / bit times as far as the next voxel. */
FUNCTION Word stepped_in_bricks(Word cell, Mask across_x, Mask across_y, Mask backward, Word step) {
    Word bit = word_pick(across_x, word(1), word_pick(across_y, word(2), word(4)));
    Word jump = step * word_pick(across_x, word(8), word_pick(across_y, word(4), word(2)));
    Mask stays = word_equal((cell ^ word_pick(backward, bit, word(0))) & bit, word(0));
    return word_pick(stays, cell ^ bit, (cell ^ bit) + jump);
}

/* The bins of one axis, and in `within` whether they are in the region. */
FUNCTION Word axis_bins(const Bins *bins, int axis, Word index, Mask *within) {
    index = index - bins->first[axis];
    *within = both(*within, word_less(index, word(bins->extent[axis])));
    return quotients(index + index, bins->by_twice_the_bin[axis]);
}

/* The cells of the voxels with these indices; NOWHERE outside the tally's region. */
FUNCTION Word bin_cells(const World *world, Word x, Word y, Word z) {
    const Bins *bins = &world->params->bins;
    Mask within = all_lanes(true);
    Word cell = axis_bins(bins, 0, x, &within) + 1U;
    cell = cell + axis_bins(bins, 1, y, &within) * bins->stride_y;
    cell = cell + axis_bins(bins, 2, z, &within) * bins->stride_z;
    return word_pick(within, cell, word(NOWHERE));
}

/* The voxels' cells in a block of the tally. */
FUNCTION Word cells_of(const World *world, Word voxel) {
    if (!HAS(world, MESH) || HAS(world, LAYERS))
        return in_bricks(world, voxel);
    LaneIndices index = lane_indices(world, voxel);
    return bin_cells(world, index.x, index.y, index.z);
}

FUNCTION u32 cell_of(const World *world, u32 voxel) { return GET(cells_of(world, word(voxel)), 0); }

FUNCTION Vector grid_size(const World *world) {
    return vector_of((float)world->params->grid.size_x, (float)world->params->grid.size_y,
                     (float)world->params->grid.size_z);
}

FUNCTION u32 axis_stride(const World *world, int axis) {
    return axis == 0 ? 1 : axis == 1 ? world->params->grid.stride_y : world->params->grid.stride_z;
}

FUNCTION u32 axis_size(const World *world, int axis) {
    return axis == 0   ? world->params->grid.size_x
           : axis == 1 ? world->params->grid.size_y
                       : world->params->grid.size_z;
}

typedef struct {
    int axis;
    float forward; /* +1 or -1: the way that the photon crossed it */
} Face;

FUNCTION Face face_of_step(const World *world, u32 voxel_step) {
    bool backward = (int)voxel_step < 0;
    u32 stride = backward ? 0 - voxel_step : voxel_step;
    Face face = {stride == 1                              ? 0
                 : stride == world->params->grid.stride_y ? 1
                                                          : 2,
                 backward ? -1.0f : 1.0f};
    return face;
}

FUNCTION int face_number(Face face) { return face.axis + (face.forward > 0 ? 3 : 0); }

FUNCTION Vector face_normal(Face face) { return along_axis(face.axis, face.forward); }
