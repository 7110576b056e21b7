/* One volume of a tally, read voxel by voxel across its batches. */
#ifndef TURBID_RESULT_CHANNEL_H
#define TURBID_RESULT_CHANNEL_H

#include "result/batches.h"

typedef struct {
    const Cell *cells; /* of the first batch */
    size_t batch_stride, gate_stride, voxels;
    uint32_t batches, parts;
    Divisor divisor;
} Channel;

/* The real and the imaginary part, in cells. */
typedef struct {
    Batched part[2];
} VoxelSum;

/* Of one of the volume tallies. */
Channel channel_at(const Simulation *simulation, const Tally *tally, size_t index, uint32_t volume);

/* The standard error over the magnitude; 0 where the sum is. */
double voxel_error(const Channel *channel, const VoxelSum *sum);

/* Whether no photon came to the voxels from `first` to before `end`: a quick test for a stretch. */
bool stretch_is_dark(const Channel *channel, size_t gate, size_t first, size_t end);

/* False if no photon came there. */
static inline bool read_voxel(const Channel *channel, size_t gate, size_t voxel, VoxelSum *sum) {
    bool lit = false;
    for (uint32_t part = 0; part < channel->parts; part++) {
        const Cell *cell =
            channel->cells + gate * channel->gate_stride + part * channel->voxels + voxel;
        Cell total = 0;
        for (uint32_t b = 0; b < channel->batches; b++)
            total += sum->part[part].batch[b] = cell[b * channel->batch_stride];
        sum->part[part].count = channel->batches;
        sum->part[part].total = total;
        lit |= total != 0;
    }
    return lit;
}

#endif
