#include "transport/layout.h"

#include <stdlib.h>

/* Cells share a slot of the cache when they are a multiple of this apart. */
enum { CACHE_PERIOD = 1 << 15 };
/* Along a shorter axis, one more voxel would be much of the memory. */
enum { LEAST_FOR_BRICKS = 33 };
#define MOST_CELLS 0x7fffffffULL

/* The squared distance between the nearest two voxels that share a slot, up to `reach`. */
static int64_t nearest_rivals(const uint32_t *size, int64_t stride_y, int64_t stride_z) {
    const int64_t reach = 32;
    int64_t nearest = reach * reach;
    int64_t rows = size[1] < reach ? (int64_t)size[1] - 1 : reach;
    for (int64_t dz = 0; dz < reach && dz < size[2]; dz++)
        for (int64_t dy = dz ? -rows : 1; dy <= rows; dy++) {
            int64_t apart = dy * stride_y + dz * stride_z + CACHE_PERIOD / 2;
            int64_t dx = (int64_t)((uint64_t)apart % CACHE_PERIOD) - CACHE_PERIOD / 2;
            if (llabs(dx) < size[0] && dx * dx + dy * dy + dz * dz < nearest)
                nearest = dx * dx + dy * dy + dz * dz;
        }
    return nearest;
}

/* A size with its two walls, made even so that the grid divides into bricks. */
static uint64_t walled(uint32_t size) {
    return size >= LEAST_FOR_BRICKS ? (size + 3ULL) / 2 * 2 : size + 2ULL;
}

/* Hot voxels lie close together, so the planes are spaced to keep rivals far apart. */
static uint64_t plane_stride(const uint32_t *size, uint64_t stride_y) {
    uint64_t tight = stride_y * walled(size[1]);
    uint64_t best = tight;
    int64_t farthest = 0;
    for (uint64_t i = 0; i < 24; i++) {
        uint64_t stride = tight + i * (tight / 1024 + 1) * 4;
        if (stride - tight > tight / 8 || stride * walled(size[2]) > MOST_CELLS / 2)
            break;
        int64_t distance = nearest_rivals(size, (int64_t)stride_y, (int64_t)stride);
        if (distance > farthest) {
            farthest = distance;
            best = stride;
        }
    }
    return best;
}

/* Exact for every dividend below 2^31 (Granlund and Montgomery's rounded-up reciprocal). */
static Divisor divisor_of(u32 value) {
    u32 bits = 1;
    while ((1ULL << bits) < value)
        bits++;
    return (Divisor){(u32)(((1ULL << (31 + bits)) + value - 1) / value), bits - 1};
}

bool lay_out_grid(Grid *grid, const Scene *scene, Log *log) {
    const uint32_t *size = scene->volume.size;
    uint64_t stride_y = walled(size[0]);
    uint64_t stride_z = plane_stride(size, stride_y);
    uint64_t cells = stride_z * walled(size[2]);
    if (cells > MOST_CELLS)
        return fail(log, TURBID_BAD_INPUT,
                    "a grid of %u x %u x %u has more than 2^31 voxels with its border", size[0],
                    size[1], size[2]);
    /* The same voxel in successive gates should not share a slot either: the golden section. */
    if (cells > 4ULL * CACHE_PERIOD && cells < MOST_CELLS / 2)
        cells += (CACHE_PERIOD * 382 / 8000 * 8 - cells) % CACHE_PERIOD;

    /* At least three bits stay free for the clearance. */
    /* A surface needs two more labels: that of a cavity, and that of a cut voxel. */
    uint32_t media = scene->media_count + (scene->volume.surface.kinds ? 2 : 0);
    u32 bits = media < 1 << 4 ? 4 : media < 1 << 5 ? 5 : media < 1 << 12 ? 12 : 24;
    *grid = (Grid){.size_x = size[0],
                   .size_y = size[1],
                   .size_z = size[2],
                   .stride_y = (u32)stride_y,
                   .stride_z = (u32)stride_z,
                   .voxels = (u32)cells,
                   .by_stride_y = divisor_of((u32)stride_y),
                   .by_stride_z = divisor_of((u32)stride_z),
                   .back_z = 0 - (u32)stride_z,
                   .back_2y = 0 - 2 * (u32)stride_y,
                   .odd_y = 2 - 2 * (u32)stride_y,
                   .odd_z = 4 - (u32)stride_z,
                   .label_bytes = bits / 8 + 1,
                   .label_bits = bits,
                   .wall = (1U << bits) - 1};
    return true;
}

void lay_out_bins(Params *params, const Mesh *mesh) {
    Bins *bins = &params->bins;
    for (int axis = 0; axis < 3; axis++) {
        bins->first[axis] = mesh->first[axis] + 1;
        bins->extent[axis] = mesh->extent[axis];
        bins->by_twice_the_bin[axis] = divisor_of(2 * mesh->bin[axis]);
    }
    bins->stride_y = bins_along(mesh, 0);
    bins->stride_z = bins->stride_y * bins_along(mesh, 1);
    params->block_cells =
        params->features & FEATURE(MESH) ? (u32)mesh_bins(mesh) + 1 : params->grid.voxels;
}

bool divides_into_bricks(const Grid *grid) {
    return grid->size_x >= LEAST_FOR_BRICKS && grid->size_y >= LEAST_FOR_BRICKS &&
           grid->size_z >= LEAST_FOR_BRICKS;
}

size_t cell_at(const Params *params, size_t x, size_t y, size_t z) {
    const Grid *grid = &params->grid;
    if (!(params->features & FEATURE(BRICKS)))
        return x + y * grid->stride_y + z * grid->stride_z;
    size_t brick = z / 2 * 2 * grid->stride_z + y / 2 * 4 * grid->stride_y + x / 2 * 8;
    return brick + z % 2 * 4 + y % 2 * 2 + x % 2;
}

size_t volume_index(const Params *params, u32 cell) {
    const Grid *grid = &params->grid;
    size_t block = params->first_block + cell / params->block_cells;
    u32 place = cell % params->block_cells;
    if (params->features & FEATURE(MESH))
        return block * (params->block_cells - 1) + place - 1;
    u32 edge = params->features & FEATURE(BRICKS) ? 2 : 1;
    u32 layer = edge * grid->stride_z;
    u32 row = edge * edge * grid->stride_y;
    u32 odd = edge - 1;
    size_t z = place / layer * edge + (place >> 2 & odd) - 1;
    size_t y = place % layer / row * edge + (place >> 1 & odd) - 1;
    size_t x = (place % layer % row >> 3 * odd) * edge + (place & odd) - 1;
    return ((block * grid->size_z + z) * grid->size_y + y) * grid->size_x + x;
}
