/* Writes each voxel's clearance above its label: the number of faces that a photon can cross from
 * there without meeting another medium. The kernel then skips that many reads of the volume, which
 * on a large grid compete with the tally for the same cache. */
#include "base/system.h"
#include "transport/packed_scene.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    PackedScene *packed;
    uint8_t *distance; /* along the axes, to the nearest voxel with another medium beside it */
    size_t data_bytes; /* of one voxel */
    uint8_t most;
} Transform;

/* Clears the distances of the pairs of neighbours, `step` apart, whose entries differ. */
static void mark_changes(uint8_t *distance, const uint8_t *entries, size_t size, size_t count,
                         ptrdiff_t step) {
    if (size == 1) {
        for (size_t i = 0; i < count; i++)
            distance[i] = entries[i] == (entries + step)[i] ? distance[i] : 0;
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (distance[i] &&
            memcmp(entries + i * size, entries + i * size + step * (ptrdiff_t)size, size) != 0)
            distance[i] = 0;
}

/* `from` may trail `to` by a single entry. */
static void approach(uint8_t *to, const uint8_t *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = from[i] < to[i] ? (uint8_t)(from[i] + 1) : to[i];
}

static void measure_row(const Transform *transform, size_t first) {
    const PackedScene *packed = transform->packed;
    const Grid *grid = &packed->params.grid;
    uint8_t *row = memset(transform->distance + first, transform->most, grid->size_x);
    const ptrdiff_t strides[] = {1, grid->stride_y, grid->stride_z};
    for (int face = 0; face < FACES; face++) {
        ptrdiff_t step = face < 3 ? -strides[face] : strides[face - 3];
        mark_changes(row, (const uint8_t *)packed->labels.data + first * grid->label_bytes,
                     grid->label_bytes, grid->size_x, step);
        if (transform->data_bytes)
            mark_changes(row,
                         (const uint8_t *)packed->voxel_data.data + first * transform->data_bytes,
                         transform->data_bytes, grid->size_x, step);
    }
    approach(row + 1, row, grid->size_x - 1);
    for (size_t x = grid->size_x - 1; x > 0; x--)
        approach(row + x - 1, row + x, 1);
}

/* Forward and back over `count` rows that lie `stride` apart. */
static void sweep(uint8_t *rows, size_t length, size_t stride, size_t count) {
    for (size_t i = 1; i < count; i++)
        approach(rows + i * stride, rows + (i - 1) * stride, length);
    for (size_t i = count - 1; i > 0; i--)
        approach(rows + (i - 1) * stride, rows + i * stride, length);
}

static void measure_plane(void *shared, size_t z) {
    const Transform *transform = shared;
    const Grid *grid = &transform->packed->params.grid;
    size_t first = (z + 1) * grid->stride_z + grid->stride_y + 1;
    for (size_t y = 0; y < grid->size_y; y++)
        measure_row(transform, first + y * grid->stride_y);
    sweep(transform->distance + first, grid->size_x, grid->stride_y, grid->size_y);
}

static void finish_column_of_rows(void *shared, size_t y) {
    const Transform *transform = shared;
    const Grid *grid = &transform->packed->params.grid;
    size_t first = grid->stride_z + (y + 1) * grid->stride_y + 1;
    sweep(transform->distance + first, grid->size_x, grid->stride_z, grid->size_z);
    /* The clearance lies in a label's last byte. */
    size_t bytes = grid->label_bytes;
    size_t length = grid->size_x;
    unsigned shift = grid->label_bits % 8;
    for (size_t z = 0; z < grid->size_z; z++, first += grid->stride_z) {
        uint8_t *last_bytes = (uint8_t *)transform->packed->labels.data + (first + 1) * bytes - 1;
        const uint8_t *distance = transform->distance + first;
        for (size_t x = 0; x < length; x++)
            last_bytes[x * bytes] |= (uint8_t)(distance[x] << shift);
    }
}

bool add_clearance(PackedScene *packed, Log *log) {
    const Grid *grid = &packed->params.grid;
    Transform transform = {
        .packed = packed,
        .distance = allocate(log, grid->voxels, 1, "the voxels' clearance"),
        .data_bytes = packed->voxel_data.bytes / grid->voxels,
        .most = (uint8_t)(0x7fU >> (grid->label_bits % 8 ? grid->label_bits % 8 - 1 : 0))};
    if (!transform.distance)
        return false;
    int threads = grid->voxels < 1 << 20 ? 1 : 0;
    parallel_for(grid->size_z, threads, measure_plane, &transform);
    parallel_for(grid->size_y, threads, finish_column_of_rows, &transform);
    free(transform.distance);
    return true;
}
