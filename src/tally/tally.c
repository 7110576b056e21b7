#include "tally/tally.h"

#include "base/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A weight of 1 is 2^54 cell units: 22 bits in the word that ordinary deposits touch and 32 bits
 * below it. That leaves 73 bits above, for 1e12 photons of 1e9 deposits each. */
#define CELL_UNIT 0x1p-54
#define LARGEST_BOOST 0x1p16

double largest_pixel(const Scene *scene) {
    const uint32_t *size = scene->pattern_size;
    size_t count = (size_t)size[0] * size[1] * size[2] * scene->pattern_count;
    double largest = 0;
    for (size_t i = 0; scene->pattern && i < count; i++)
        largest = fmax(largest, fabsf(scene->pattern[i]));
    return largest;
}

static double largest_weight(const Scene *scene) {
    double pixel = largest_pixel(scene);
    double largest = 0;
    for (uint32_t i = 0; i < scene->source_count; i++) {
        const Source *source = &scene->sources[i];
        double weight = scene->pattern_count > 1 ? 1 : fabs(source->weight);
        if (source_has(source->type, HAS_PATTERN))
            weight *= pixel;
        weight *= fmax(1, (1 + fabs(1 - source->floor_share)) / 2);
        largest = fmax(largest, weight);
    }
    return largest > 0 ? largest : 1;
}

/* The strongest absorption anywhere, per voxel length. */
static double largest_mua(const Scene *scene, uint32_t number) {
    const float *own = scene->volume.property[PROPERTY_MUA];
    double largest = 0;
    for (uint32_t i = 1; !own && i < scene->media_count; i++)
        largest = fmax(largest, case_media(scene, number, 0)[i].mua);
    if (own)
        largest = scene->volume.survey.most[PROPERTY_MUA];
    return largest * scene->voxel_mm;
}

/* A power of two that lifts the typical deposit of a full-weight photon back to about 1 where the
 * input makes it small. Being a power of two, it changes no rounding in the transport. */
static double boost(const Scene *scene, const Tallies *tallies, uint32_t number, Score score) {
    double mua = largest_mua(scene, number);
    double gate = tallies->gate_width * LIGHT_SPEED / scene->voxel_mm;
    double typical = fmin(fmin(1, gate), 1 / fmax(mua, 1));
    if (score == SCORE_ABSORPTION && mua > 0)
        typical *= mua;
    /* Most branches are then about as faint as the faintest part that is wanted. */
    if (tallies->importance.kind == IMPORTANCE_VOLUME)
        typical *= fmin(1, 0x1p10 * tallies->importance.peak_share);
    return fmin(exp2(floor(-log2(typical))), LARGEST_BOOST);
}

static double volume_unit(const Scene *scene, const Tallies *tallies, uint32_t number,
                          VolumeTally volume) {
    if (volume.weighting == WEIGHT_BY_TIME)
        return TIME_UNIT;
    return SCORES[volume.score].needs_replay ? 1 : 1 / boost(scene, tallies, number, volume.score);
}

static uint32_t detector_slots(const Scene *scene, const Tallies *tallies) {
    bool faces = false;
    for (int face = 0; face < FACES; face++)
        faces |= scene->detecting_faces[face];
    return tallies->detect ? scene->detector_count + faces : 0;
}

size_t binned_bins(const BinnedTally *tally) {
    size_t bins = has_axis(tally, AXIS_SPATIAL_FREQUENCY) ? 2 : 1;
    for (uint32_t i = 0; i < tally->axis_count; i++)
        bins *= tally->axes[i].count;
    return bins;
}

uint32_t binned_slots(const TallyShape *shape, const Tallies *tallies, const BinnedTally *tally) {
    return tallies->differentiates && takes_escapes(tally) ? 1 + 2 * shape->media : 1;
}

size_t binned_start(const TallyShape *shape, const Tallies *tallies, uint32_t index) {
    size_t start = (size_t)shape->detectors * shape->readings;
    for (const BinnedTally *one = tallies->binned; index--; one++)
        start += binned_bins(one) * binned_slots(shape, tallies, one);
    return start;
}

static void lay_out_readings(TallyShape *shape, const Tallies *tallies) {
    ReadingPlaces *places = &shape->places;
    places->d_mus = READING_GATES + shape->gates + shape->media;
    places->moments = places->d_mus + (tallies->differentiates ? shape->media : 0);
    places->phasors = places->moments + (tallies->moments ? 2 : 0);
    places->correlation = places->phasors + 2 * (unsigned)tallies->frequencies.count;
    shape->readings = places->correlation + (uint32_t)tallies->delays.count;
    shape->row_cells = binned_start(shape, tallies, tallies->binned_count);
}

TallyShape tally_layout(const Scene *scene, const Tallies *tallies, size_t bins) {
    TallyShape shape = {.gates = tallies->gates, .bins = bins};
    shape.batches = tallies->uncertainty ? TALLY_BATCHES : 1;
    shape.volume_batches = tallies->pooled_volume ? 1 : shape.batches;
    shape.cases = case_count(scene);
    shape.bands = band_count(scene);
    shape.sources = scene->pattern_count > 1    ? scene->pattern_count
                    : tallies->separate_sources ? scene->source_count
                                                : 1;
    shape.emitters = shape.cases * shape.bands * shape.sources;
    shape.channels = !tallies->save_volume ? 0 : tallies->for_gradient ? 1 : shape.emitters;
    shape.detectors = detector_slots(scene, tallies);
    if (tallies->replay_detector < 0 && shape.detectors)
        shape.channels *= shape.detectors;
    shape.parts = tallies->volumes[0].weighting == WEIGHT_BY_PHASE ? 2 : tallies->volume_count;
    shape.media = scene->volume.labelled ? scene->media_count - 1 : 0;
    lay_out_readings(&shape, tallies);

    size_t rows = (size_t)shape.batches * shape.emitters;
    shape.first_account =
        (size_t)shape.volume_batches * shape.channels * shape.gates * shape.parts * bins;
    shape.first_reading = shape.first_account + rows * ACCOUNTS;
    shape.cells = shape.first_reading + rows * shape.row_cells;
    return shape;
}

TallyShape tally_shape(const Scene *scene, const Tallies *tallies) {
    Mesh mesh = mesh_on(tallies->mesh, scene->volume.size);
    TallyShape shape = tally_layout(scene, tallies, mesh_bins(&mesh));
    shape.mesh = mesh;
    shape.largest_weight = largest_weight(scene);
    shape.weight_unit = shape.largest_weight * CELL_UNIT;
    for (uint32_t i = 0; i < MAX_SCORES; i++)
        shape.volume_units[i] = shape.weight_unit;
    for (uint32_t i = 0; i < tallies->volume_count; i++) {
        double finest = INFINITY;
        for (uint32_t number = 0; number < shape.cases; number++)
            finest = fmin(finest, volume_unit(scene, tallies, number, tallies->volumes[i]));
        shape.volume_units[i] *= finest;
    }
    return shape;
}

double case_unit(const Scene *scene, const Tallies *tallies, const TallyShape *shape,
                 uint32_t number, uint32_t volume) {
    return shape->weight_unit * volume_unit(scene, tallies, number, tallies->volumes[volume]) /
           shape->volume_units[volume];
}

Tally *tally_new(const Scene *scene, const Tallies *tallies, Log *log) {
    Tally *tally = allocate(log, 1, sizeof *tally, "the tally");
    if (!tally)
        return NULL;
    tally->shape = tally_shape(scene, tallies);
    tally->detected = records_for_detected(scene, tallies);
    tally->points = records_for_points(tallies);
    tally->cells = allocate(log, tally->shape.cells, sizeof(Cell), "the tally");
    if (!tally->cells) {
        free(tally);
        return NULL;
    }
    /* A very large tally is mostly empty, and huge pages would make all of it resident. */
    if (tally->shape.cells < 1 << 25)
        prefer_huge_pages(tally->cells, tally->shape.cells * sizeof(Cell));
    return tally;
}

void cells_add(Cell *total, const Cell *part, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (part[i])
            total[i] += part[i];
}

enum { CELLS_A_TASK = 1 << 18 };

typedef struct {
    Cell *total;
    const Cell *part;
    size_t cells;
} Sum;

static void add_cells(void *shared, size_t task) {
    const Sum *sum = shared;
    size_t first = task * CELLS_A_TASK;
    size_t end = first + CELLS_A_TASK < sum->cells ? first + CELLS_A_TASK : sum->cells;
    cells_add(sum->total + first, sum->part + first, end - first);
}

static bool add_records(Records *total, const Records *part, Log *log) {
    return records_append(total, part->words, part->count, log) && records_settle(total, log);
}

bool tally_add(Tally *total, const Tally *part, Log *log) {
    if (!add_records(&total->detected, &part->detected, log) ||
        !add_records(&total->points, &part->points, log))
        return false;
    Sum sum = {total->cells, part->cells, total->shape.cells};
    parallel_for((sum.cells + CELLS_A_TASK - 1) / CELLS_A_TASK, 0, add_cells, &sum);
    total->photons += part->photons;
    return true;
}

void tally_free(Tally *tally) {
    if (!tally)
        return;
    records_free(&tally->detected);
    records_free(&tally->points);
    free(tally->cells);
    free(tally);
}
