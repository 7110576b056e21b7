#include "compat/layouts.h"

#include "base/system.h"

enum { TASK_VALUES = 1 << 16 };

typedef struct {
    const float *block, *reflectance; /* [pattern][value]; the second may be NULL */
    size_t patterns, values;
    float *out; /* [value][pattern] */
} Interleaving;

static void interleave(void *shared, size_t task) {
    const Interleaving *job = shared;
    size_t first = task * TASK_VALUES;
    size_t end = first + TASK_VALUES < job->values ? first + TASK_VALUES : job->values;
    for (size_t pattern = 0; pattern < job->patterns; pattern++)
        for (size_t i = first; i < end; i++) {
            size_t from = pattern * job->values + i;
            float value = job->block[from] - (job->reflectance ? job->reflectance[from] : 0);
            if (value != 0)
                job->out[i * job->patterns + pattern] = value;
        }
}

bool legacy_sequence(const Result *result, Sequence *sequence, Log *log) {
    const Simulation *simulation = result->simulation;
    const Array *first = result->blocks[0];
    bool adjoint = simulation->tallies.derivative_count;
    const Array *reflectance = adjoint ? NULL : result_find(result, "reflectance");
    size_t patterns = adjoint ? 1 : simulation->scene.pattern_count;
    size_t block_values = array_elements(first);
    *sequence = (Sequence){
        .shape = {patterns, first->shape[1], first->shape[0] / patterns * result->block_count},
        .values = first->data,
        .count = block_values * result->block_count};
    if (patterns == 1 && !reflectance && result->block_count == 1)
        return true;

    sequence->values = sequence->copy = allocate(log, sequence->count, sizeof(float), "the volume");
    for (size_t b = 0; sequence->copy && b < result->block_count; b++) {
        Interleaving job = {.block = result->blocks[b]->data,
                            .reflectance = reflectance && b == 0 ? reflectance->data : NULL,
                            .patterns = patterns,
                            .values = block_values / patterns,
                            .out = sequence->copy + b * block_values};
        parallel_for((job.values + TASK_VALUES - 1) / TASK_VALUES, simulation->run.cpu_threads,
                     interleave, &job);
    }
    return sequence->copy;
}

static PhotonHeader common_header(const Result *result) {
    const Simulation *simulation = result->simulation;
    PhotonHeader header = {.media = result->shape.media,
                           .detectors = simulation->scene.detector_count,
                           .photons = result->photons,
                           .voxel_mm = simulation->scene.voxel_mm,
                           .normalizer = result->volume_count ? result->normalizers[0] : 1,
                           .repeat = simulation->run.repeat < 0 ? simulation->run.repeat : 1,
                           .patterns = simulation->scene.pattern_count,
                           .sources = simulation->scene.source_count};
    /* Readers multiply the two again, which a run that stopped early may not allow. */
    if (simulation->run.repeat > 1 && result->photons % (uint64_t)simulation->run.repeat == 0) {
        header.repeat = simulation->run.repeat;
        header.photons /= (uint64_t)simulation->run.repeat;
    }
    return header;
}

PhotonHeader detected_header(const Result *result) {
    const Simulation *simulation = result->simulation;
    PhotonHeader header = common_header(result);
    /* Readers take a mask of 0 for an older layout. */
    header.column_mask =
        simulation->tallies.columns ? simulation->tallies.columns : COLUMN_DETECTOR;
    if (legacy_weight_is_scaled(result))
        header.column_mask |= COLUMN_LAUNCH_WEIGHT;
    header.stamp = result->stamp;
    bool added = header.column_mask & ~simulation->tallies.columns & COLUMN_LAUNCH_WEIGHT;
    header.columns =
        result->detected.width - DETECTED_COLUMNS + added + (header.column_mask & COLUMN_DETECTOR);
    header.detected = result->detected_count;
    header.saved = result->detected_saved;
    header.seed_bytes = simulation->tallies.save_seeds ? SEED_BYTES : 0;
    return header;
}

PhotonHeader trajectory_header(const Result *result) {
    PhotonHeader header = common_header(result);
    /* With the bit for partial paths, readers would scale some coordinates by the voxel size. */
    header.column_mask = COLUMN_DETECTOR;
    header.columns = result->simulation->tallies.trajectory_stokes ? 10 : 6;
    header.saved = result->points_saved;
    return header;
}

int64_t legacy_detector(const Simulation *simulation, const uint32_t *row) {
    int32_t detector = (int32_t)row[DETECTED_DETECTOR];
    if (detector < 0 || simulation->scene.source_count == 1)
        return detector;
    return detector + SOURCE_STRIDE * (int64_t)(row[DETECTED_SOURCE] + 1);
}

uint32_t legacy_launch_weight(const Result *result, const uint32_t *row) {
    const Simulation *simulation = result->simulation;
    float weight = (float)(result->total.energy[ENERGY_LAUNCHED] / (double)result->photons);
    if (simulation->tallies.columns & COLUMN_LAUNCH_WEIGHT)
        memcpy(&weight,
               row + column_offset(&simulation->scene, &simulation->tallies, COLUMN_LAUNCH_WEIGHT),
               sizeof weight);
    if (legacy_weight_is_scaled(result))
        weight = (float)(weight * detected_per_saved(result));
    uint32_t word;
    memcpy(&word, &weight, sizeof word);
    return word;
}

uint32_t legacy_point_source(const Result *result, const uint32_t *row) {
    return result->simulation->scene.source_count > 1 ? row[POINT_SOURCE] + 1 : 0;
}

const void *legacy_seeds(const Result *result) {
    const Array *seeds = result_find(result, "detected/seed");
    return seeds ? seeds->data : NULL;
}
