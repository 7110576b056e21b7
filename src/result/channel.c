#include "result/channel.h"

#include "base/system.h"
#include "result/power.h"

#include <math.h>

Channel channel_at(const Simulation *simulation, const Tally *tally, size_t index,
                   uint32_t volume) {
    const Tallies *tallies = &simulation->tallies;
    const TallyShape *shape = &tally->shape;
    uint32_t emitter = (uint32_t)index, detector = EVERY;
    if (shape->channels > shape->emitters) {
        emitter = (uint32_t)(index / shape->detectors);
        detector = (uint32_t)(index % shape->detectors);
    }
    /* In a replay the readings hold the replayed photons and no others. */
    Divisor divisor = tallies_replay(tallies)
                          ? divisor_of(sum_reading(tally, emitter, detector, READING_WEIGHT))
                          : divisor_for(&simulation->scene, tally, emitter);
    return (Channel){
        .cells = tally_volume(tally, 0, index, 0, volume),
        .batch_stride = (size_t)shape->channels * shape->gates * shape->parts * shape->bins,
        .voxels = shape->bins,
        .batches = shape->volume_batches,
        .gate_stride = shape->parts * shape->bins,
        .parts = shape->parts / tallies->volume_count,
        .divisor = divisor,
    };
}

bool stretch_is_dark(const Channel *channel, size_t gate, size_t first, size_t end) {
    for (uint32_t b = 0; b < channel->batches; b++)
        for (uint32_t part = 0; part < channel->parts; part++) {
            const Cell *cells = channel->cells + b * channel->batch_stride +
                                gate * channel->gate_stride + part * channel->voxels + first;
            if (!all_zeros(cells, (end - first) * sizeof *cells))
                return false;
        }
    return true;
}

double voxel_error(const Channel *channel, const VoxelSum *sum) {
    double variance = 0, square = 0;
    for (uint32_t part = 0; part < channel->parts; part++) {
        double value = cell_value(sum->part[part].total);
        variance += batch_variance(&sum->part[part], &channel->divisor);
        square += value * value;
    }
    return square > 0 ? sqrt(variance / square) : 0;
}
