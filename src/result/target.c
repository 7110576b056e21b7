/* The measure that --target-error drives down. */
#include "base/system.h"
#include "result/channel.h"
#include "result/power.h"
#include "result/result.h"

#include <math.h>

enum { SLICES = 256 };

/* The gates and voxels of one channel, cut into slices. Magnitudes are squared. */
typedef struct {
    const Simulation *simulation;
    const Mesh *mesh;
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

static bool holds_reflectance(const Search *search, size_t bin) {
    const Volume *volume = &search->simulation->scene.volume;
    return search->simulation->tallies.save_reflectance &&
           voxel_is_outside(volume, first_voxel_of_bin(search->mesh, volume->size, bin));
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
        if (read_voxel(channel, gate, voxel, &sum) && !holds_reflectance(search, voxel)) {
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

/* Negative for a volume without light. */
static double channel_error(const Simulation *simulation, const Tally *tally, size_t index,
                            uint32_t volume) {
    Search search = {.simulation = simulation,
                     .mesh = &tally->shape.mesh,
                     .channel = channel_at(simulation, tally, index, volume),
                     .values = tally->shape.gates * tally->shape.bins,
                     .threshold = INFINITY};
    for (size_t slice = 0; slice < SLICES; slice++)
        search.peak[slice] = INFINITY;
    int threads = simulation->run.cpu_threads;
    parallel_for(SLICES, threads, search_slice, &search);
    double peak = largest(search.peak), share = simulation->run.target.peak_share;
    if (peak == 0)
        return -1;
    search.threshold = peak * share * share;
    parallel_for(SLICES, threads, search_slice, &search);
    return largest(search.worst);
}

/* A source without energy sends nothing, an exclusion ball takes nothing, and a replay of one
 * detector reads no other. Nor is the light of a detector that stands in as a source a signal. */
static bool can_have_signal(const Simulation *simulation, const Tally *tally, uint32_t emitter,
                            uint32_t detector) {
    bool replayed = simulation->tallies.replay_detector <= 0 ||
                    simulation->tallies.replay_detector == (int)detector + 1;
    bool excludes = detector < simulation->scene.detector_count &&
                    simulation->scene.detectors[detector].radius <= 0;
    return emitter < tally->shape.emitters - simulation->scene.adjoint_sources && replayed &&
           !excludes && sum_account(tally, emitter, ENERGY_LAUNCHED).total != 0;
}

static double reading_error(const Scene *scene, const Tally *tally, uint32_t emitter,
                            uint32_t detector, uint32_t reading) {
    Batched weight = sum_reading(tally, emitter, detector, reading);
    Divisor launched = divisor_for(scene, tally, emitter);
    return weight.total ? ratio_error(&weight, &launched) / fabs(ratio(&weight, &launched))
                        : INFINITY;
}

/* Infinite if the pair has seen no light yet, and negative if it never can. */
static double pair_error(const Simulation *simulation, const Tally *tally, uint32_t emitter,
                         uint32_t detector) {
    if (!can_have_signal(simulation, tally, emitter, detector))
        return -1;
    double worst = reading_error(&simulation->scene, tally, emitter, detector, READING_WEIGHT);
    if (simulation->tallies.importance.kind != IMPORTANCE_DETECTORS || tally->shape.gates == 1)
        return worst;
    /* Importance sampling serves the gates too, so the bright ones are held to the target. */
    double peak = 0;
    for (int judging = 0; judging < 2; judging++)
        for (uint32_t gate = READING_GATES; gate < READING_GATES + tally->shape.gates; gate++) {
            double share = fabs(cell_value(sum_reading(tally, emitter, detector, gate).total));
            peak = fmax(peak, share);
            if (judging && share > 0 && share >= simulation->run.target.peak_share * peak)
                worst =
                    fmax(worst, reading_error(&simulation->scene, tally, emitter, detector, gate));
        }
    return worst;
}

/* `only` is a detector from 1, or 0 for all. */
static double worst_pair(const Simulation *simulation, const Tally *tally, uint32_t only) {
    double worst = -1;
    for (uint32_t emitter = 0; emitter < tally->shape.emitters; emitter++)
        for (uint32_t detector = 0; detector < tally->shape.detectors; detector++)
            if (!only || detector + 1 == only)
                worst = fmax(worst, pair_error(simulation, tally, emitter, detector));
    return worst;
}

/* A dark volume has not met the target if its light may still come: that of a replay, or of a
 * source that launches energy. */
static bool awaits_light(const Simulation *simulation, const Tally *tally, size_t index) {
    const TallyShape *shape = &tally->shape;
    if (shape->channels > shape->emitters)
        return can_have_signal(simulation, tally, (uint32_t)(index / shape->detectors),
                               (uint32_t)(index % shape->detectors));
    return sum_account(tally, (uint32_t)index, ENERGY_LAUNCHED).total != 0;
}

static double worst_volume(const Simulation *simulation, const Tally *tally) {
    double worst = -1;
    for (size_t index = 0; index < tally->shape.channels; index++) {
        double error = -1;
        for (uint32_t volume = 0; volume < simulation->tallies.volume_count; volume++)
            error = fmax(error, channel_error(simulation, tally, index, volume));
        if (error < 0 && awaits_light(simulation, tally, index))
            return INFINITY;
        worst = fmax(worst, error);
    }
    return worst;
}

/* Bins are compared by the light in them, not by its density. A spatial frequency's two parts
 * count as one complex value. */
static double binned_error(const Simulation *simulation, const Tally *tally, uint32_t emitter,
                           uint32_t index) {
    const Tallies *tallies = &simulation->tallies;
    const BinnedTally *binned = &tallies->binned[index];
    size_t first = binned_start(&tally->shape, tallies, index), bins = binned_bins(binned);
    size_t slots = binned_slots(&tally->shape, tallies, binned);
    size_t parts = has_axis(binned, AXIS_SPATIAL_FREQUENCY) ? 2 : 1;
    Divisor launched = divisor_for(&simulation->scene, tally, emitter);
    double peak = 0, worst = 0, share = simulation->run.target.peak_share;
    for (int judging = 0; judging < 2; judging++)
        for (size_t bin = 0; bin < bins; bin += parts) {
            double square = 0, variance = 0;
            for (size_t part = 0; part < parts; part++) {
                Batched sum = sum_cell(tally, emitter, first + (bin + part) * slots);
                square += cell_value(sum.total) * cell_value(sum.total);
                variance += judging ? batch_variance(&sum, &launched) : 0;
            }
            peak = fmax(peak, square);
            if (judging && square > 0 && square >= share * share * peak)
                worst = fmax(worst, sqrt(variance / square));
        }
    return peak > 0 ? worst : INFINITY;
}

static double worst_binned(const Simulation *simulation, const Tally *tally) {
    double worst = -1;
    for (uint32_t e = 0; e < tally->shape.emitters - simulation->scene.adjoint_sources; e++) {
        bool shines = sum_account(tally, e, ENERGY_LAUNCHED).total != 0;
        for (uint32_t i = 0; shines && i < simulation->tallies.binned_count; i++)
            worst = fmax(worst, binned_error(simulation, tally, e, i));
    }
    return worst;
}

double target_error(const Simulation *simulation, const Tally *tally) {
    double worst = targets_pairs(simulation)
                       ? worst_pair(simulation, tally, simulation->run.target.detector)
                       : worst_volume(simulation, tally);
    if (targets_tallies(simulation))
        worst = fmax(worst, worst_binned(simulation, tally));
    return worst < 0 ? INFINITY : worst;
}
