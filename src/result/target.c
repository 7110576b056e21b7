/* The measure that --target-error drives down. */
#include "base/system.h"
#include "result/channel.h"
#include "result/result.h"

#include <math.h>

enum { SLICES = 256 };

/* The gates and voxels of one channel, cut into slices. Magnitudes are squared. */
typedef struct {
    const Volume *volume;
    Channel channel;
    size_t values;
    double threshold;
    double peak[SLICES], worst[SLICES];
} Search;

static double squared_magnitude(const Channel *channel, const VoxelSum *sum) {
    double square = 0;
    for (uint32_t part = 0; part < channel->parts; part++)
        square += cell_value(sum->part[part].total) * cell_value(sum->part[part].total);
    return square;
}

/* Finds a slice's peak, and its largest error among the values that reach the threshold. */
static void search_slice(void *shared, size_t slice) {
    Search *search = shared;
    if (search->peak[slice] < search->threshold)
        return;
    const Channel *channel = &search->channel;
    size_t first = search->values * slice / SLICES, end = search->values * (slice + 1) / SLICES;
    size_t gate = first / channel->voxels, voxel = first % channel->voxels;
    double peak = 0, worst = 0;
    for (size_t i = first; i < end; i++) {
        VoxelSum sum;
        if (read_voxel(channel, gate, voxel, &sum) && !voxel_is_outside(search->volume, voxel)) {
            double square = squared_magnitude(channel, &sum);
            peak = fmax(peak, square);
            if (square >= search->threshold)
                worst = fmax(worst, voxel_error(channel, &sum));
        }
        if (++voxel == channel->voxels) {
            voxel = 0;
            gate++;
        }
    }
    search->peak[slice] = peak;
    search->worst[slice] = worst;
}

static double largest(const double *values) {
    double found = 0;
    for (size_t slice = 0; slice < SLICES; slice++)
        found = fmax(found, values[slice]);
    return found;
}

/* Negative for a channel without light. */
static double channel_error(const Simulation *simulation, const Tally *tally, size_t index) {
    Search search = {.volume = &simulation->volume,
                     .channel = channel_at(simulation, tally, index),
                     .values = tally->shape.gates * tally->shape.voxels,
                     .threshold = INFINITY};
    for (size_t slice = 0; slice < SLICES; slice++)
        search.peak[slice] = INFINITY;
    int threads = simulation->execution.cpu_threads;
    parallel_for(SLICES, threads, search_slice, &search);
    double peak = largest(search.peak), share = simulation->target.peak_share;
    if (peak == 0)
        return -1;
    search.threshold = peak * share * share;
    parallel_for(SLICES, threads, search_slice, &search);
    return largest(search.worst);
}

static double signal_error(Signal signal) {
    if (!signal.weight.total)
        return INFINITY;
    return sqrt(batch_variance(&signal.weight, &signal.launched)) /
           fabs(cell_value(signal.weight.total));
}

double target_error(const Simulation *simulation, const Tally *tally) {
    if (simulation->target.detector)
        return signal_error(signal_of(simulation, tally, simulation->target.detector - 1));
    double worst = -1;
    for (size_t index = 0; index < tally->shape.channels; index++)
        worst = fmax(worst, channel_error(simulation, tally, index));
    return worst < 0 ? INFINITY : worst;
}
