#include "tally/tally.h"

#include "base/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A weight of 1 is 2^54 cell units: 22 bits in the word that ordinary deposits touch and 32 bits
 * below it. That leaves 73 bits above, for 1e12 photons of 1e9 deposits each. */
#define CELL_UNIT 0x1p-54
#define LARGEST_BOOST 0x1p16

static bool is_one_of(const Simulation *simulation, const char *letters) {
    return strchr(letters, (int)simulation->tallies.output_type) != NULL;
}

bool tallies_replay(const Simulation *simulation) { return is_one_of(simulation, "jpmtbrs"); }

double largest_pixel(const Simulation *simulation) {
    const uint32_t *size = simulation->scene.pattern_size;
    size_t count = (size_t)size[0] * size[1] * size[2] * simulation->scene.pattern_count;
    double largest = 0;
    for (size_t i = 0; simulation->scene.pattern && i < count; i++)
        largest = fmax(largest, fabsf(simulation->scene.pattern[i]));
    return largest;
}

static double largest_weight(const Simulation *simulation) {
    double pixel = largest_pixel(simulation);
    double largest = 0;
    for (uint32_t i = 0; i < simulation->scene.source_count; i++) {
        const Source *source = &simulation->scene.sources[i];
        double weight = simulation->scene.pattern_count > 1 ? 1 : fabs(source->weight);
        if (source->type == SOURCE_PATTERN || source->type == SOURCE_PATTERN3D)
            weight *= pixel;
        if (source->type == SOURCE_FOURIERX)
            weight *= fmax(1, (1 + fabs(1 - source->param2[3])) / 2);
        largest = fmax(largest, weight);
    }
    return largest > 0 ? largest : 1;
}

/* The strongest absorption anywhere, per voxel length. */
static double largest_mua(const Simulation *simulation) {
    const float *own = simulation->scene.volume.property[PROPERTY_MUA];
    double largest = 0;
    for (uint32_t i = 1; !own && i < simulation->scene.media_count; i++)
        largest = fmax(largest, simulation->scene.media[i].mua);
    for (size_t i = 0, end = own ? volume_voxels(&simulation->scene.volume) : 0; i < end; i++)
        if (own[i] > largest)
            largest = own[i];
    return largest * simulation->scene.voxel_mm;
}

/* A power of two that lifts the typical deposit of a full-weight photon back to about 1 where the
 * input makes it small. Being a power of two, it changes no rounding in the transport. */
static double boost(const Simulation *simulation) {
    double mua = largest_mua(simulation);
    double gate = simulation->tallies.gate_width * LIGHT_SPEED / simulation->scene.voxel_mm;
    double typical = fmin(fmin(1, gate), 1 / fmax(mua, 1));
    if (simulation->tallies.output_type == OUTPUT_ABSORPTION && mua > 0)
        typical *= mua;
    return fmin(exp2(floor(-log2(typical))), LARGEST_BOOST);
}

double replay_time_unit(const Simulation *simulation) {
    return is_one_of(simulation, "tb") ? 0x1p-30 : 0;
}

static double volume_unit(const Simulation *simulation, double weight_unit) {
    if (replay_time_unit(simulation) > 0)
        return weight_unit * replay_time_unit(simulation);
    return tallies_replay(simulation) ? weight_unit : weight_unit / boost(simulation);
}

static uint32_t detector_slots(const Simulation *simulation) {
    bool faces = false;
    for (int face = 0; face < FACES; face++)
        faces |= simulation->scene.detecting_faces[face];
    return simulation->tallies.detect ? simulation->scene.detector_count + faces : 0;
}

TallyShape tally_shape(const Simulation *simulation) {
    const Simulation *s = simulation;
    TallyShape shape = {.gates = s->tallies.gates, .voxels = volume_voxels(&s->scene.volume)};
    shape.batches = s->tallies.uncertainty || s->run.target.error > 0 ? TALLY_BATCHES : 1;
    shape.emitters = s->scene.pattern_count > 1    ? s->scene.pattern_count
                     : s->tallies.separate_sources ? s->scene.source_count
                                                   : 1;
    shape.channels = shape.emitters;
    shape.detectors = detector_slots(s);
    if (s->tallies.replay_detector < 0 && shape.detectors)
        shape.channels *= shape.detectors;
    if (!s->tallies.save_volume)
        shape.channels = 0;
    bool phased = tallies_replay(s) ? is_one_of(s, "rs") : s->scene.frequency > 0;
    shape.parts = phased ? 2 : 1;
    shape.media = s->scene.volume.labelled ? s->scene.media_count - 1 : 0;
    shape.readings = READING_GATES + shape.gates + shape.media;

    size_t rows = (size_t)shape.batches * shape.emitters;
    shape.first_account =
        (size_t)shape.batches * shape.channels * shape.gates * shape.parts * shape.voxels;
    shape.first_reading = shape.first_account + rows * ACCOUNTS;
    shape.cells = shape.first_reading + rows * shape.detectors * shape.readings;

    shape.largest_weight = largest_weight(s);
    shape.weight_unit = shape.largest_weight * CELL_UNIT;
    shape.volume_unit = volume_unit(s, shape.weight_unit);
    return shape;
}

Tally *tally_new(const Simulation *simulation, Log *log) {
    Tally *tally = allocate(log, 1, sizeof *tally, "the tally");
    if (!tally)
        return NULL;
    tally->shape = tally_shape(simulation);
    tally->detected = records_for_detected(simulation);
    tally->points = records_for_points(simulation);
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
