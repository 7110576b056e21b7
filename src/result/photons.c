/* Detected photons and trajectories: from rows of words to an array for each quantity. */
#include "base/system.h"
#include "result/parts.h"
#include "transport/baseline.h"
#include "transport/replay.h"

#include <assert.h>
#include <string.h>

typedef enum { AS_IS, ITS_SOURCE, ITS_BAND, ITS_CASE, VOXELS_TO_MM, SEED } Treatment;

typedef struct {
    const char *name;
    turbid_type type;
    uint32_t offset, words; /* in a row */
    Treatment treatment;
    const char *axis; /* the second one, if any */
    const char *quantity, *units;
} Column;

/* Of a detected photon: five that it always has, its case and band, eight groups of -w, and the
 * seed. */
enum { MAX_COLUMNS = 5 + 2 + 8 + 1 };

typedef struct {
    const Simulation *simulation;
    const Records *records;
    Column columns[MAX_COLUMNS];
    void *data[MAX_COLUMNS];
    size_t count;
} Columns;

/* One word holds (case x bands + band) x sources + source. */
static uint32_t unpacked(const Scene *scene, uint32_t word, Treatment treatment) {
    switch (treatment) {
    case ITS_SOURCE:
        return word % scene->source_count + 1;
    case ITS_BAND:
        return word / scene->source_count % band_count(scene);
    case ITS_CASE:
        return word / scene->source_count / band_count(scene);
    default:
        return word;
    }
}

/* A task's rows stay in a core's cache while each column is taken from them. */
enum { ROWS_A_TASK = 1 << 13 };

static void copy_column(const Columns *table, size_t index, size_t first, size_t end) {
    const Column column = table->columns[index];
    const Scene *scene = &table->simulation->scene;
    const uint32_t width = table->records->width, words = column.words;
    const uint32_t *row = table->records->words + first * width + column.offset;
    uint32_t *out = table->data[index];
    out += first * (column.treatment == SEED ? SEED_BYTES / sizeof *out : words);
    uint64_t seed = table->simulation->run.seed;
    for (size_t i = first; i < end; i++, row += width) {
        if (column.treatment == SEED) {
            *out++ = (uint32_t)seed;
            *out++ = (uint32_t)(seed >> 32);
        }
        for (uint32_t w = 0; w < words; w++, out++) {
            *out = unpacked(scene, row[w], column.treatment);
            if (column.treatment == VOXELS_TO_MM) {
                float length;
                memcpy(&length, out, sizeof length);
                length = (float)(length * scene->voxel_mm);
                memcpy(out, &length, sizeof length);
            }
        }
    }
}

static void copy_rows(void *shared, size_t task) {
    const Columns *table = shared;
    size_t first = task * ROWS_A_TASK, count = table->records->count;
    for (size_t i = 0; i < table->count; i++)
        copy_column(table, i, first, first + ROWS_A_TASK < count ? first + ROWS_A_TASK : count);
}

static bool add_columns(Result *result, Columns *table, const char *row_axis, Log *log) {
    for (size_t i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        Array array = {.name = column->name,
                       .type = column->type,
                       .rank = column->axis ? 2 : 1,
                       .shape = {table->records->count,
                                 column->treatment == SEED ? SEED_BYTES : column->words},
                       .axes = {row_axis, column->axis},
                       .quantity = column->quantity,
                       .units = column->units};
        if (!(table->data[i] = result_add(result, array, log)))
            return false;
        prefer_huge_pages(table->data[i], array_elements(&array) * type_bytes(array.type));
    }
    parallel_for((table->records->count + ROWS_A_TASK - 1) / ROWS_A_TASK,
                 result->simulation->run.cpu_threads, copy_rows, table);
    return true;
}

/* A replay saves only the photons that -Y and its window select, so it vouches for no baseline. */
static uint32_t stamp_of(const Result *result) {
    const Simulation *simulation = result->simulation;
    return (replay_wanted(simulation) ? 0 : baseline_stamp(simulation)) |
           (result->detected_saved < result->detected_count ? STAMP_TRUNCATED : 0);
}

static void append(Columns *table, Column column) {
    assert(table->count < MAX_COLUMNS);
    table->columns[table->count++] = column;
}

static void add_group(Columns *table, unsigned group, Column column) {
    if (!(table->simulation->tallies.columns & group))
        return;
    column.offset = column_offset(&table->simulation->scene, &table->simulation->tallies, group);
    column.words = column_width(&table->simulation->scene, &table->simulation->tallies, group);
    if (column.words)
        append(table, column);
}

static void add_chosen_groups(Columns *table) {
    static const struct {
        unsigned group;
        Column column;
    } groups[] = {
        {COLUMN_SCATTERS,
         {"detected/scatters", TURBID_UINT32, 0, 0, AS_IS, "medium", "scatterings", "1"}},
        {COLUMN_PATH,
         {"detected/path", TURBID_FLOAT32, 0, 0, VOXELS_TO_MM, "medium", "partial path", "mm"}},
        {COLUMN_MOMENTUM,
         {"detected/momentum", TURBID_FLOAT32, 0, 0, AS_IS, "medium", "momentum transfer", "1"}},
        {COLUMN_POSITION,
         {"detected/position", TURBID_FLOAT32, 0, 0, VOXELS_TO_MM, "xyz", "exit point", "mm"}},
        {COLUMN_DIRECTION,
         {"detected/direction", TURBID_FLOAT32, 0, 0, AS_IS, "xyz", "exit direction", "1"}},
        {COLUMN_STOKES,
         {"detected/stokes", TURBID_FLOAT32, 0, 0, AS_IS, "iquv", "Stokes vector", "1"}},
        {COLUMN_LINEAGE,
         {"detected/branch", TURBID_UINT32, 0, 0, AS_IS, "word", "choices at the splits", NULL}},
    };
    static const Column weight = {"detected/launch_weight",
                                  TURBID_FLOAT32,
                                  0,
                                  0,
                                  AS_IS,
                                  NULL,
                                  "weight at launch, times the gain at roulette",
                                  "1"};
    static const Column pixel = {"detected/pixel",       TURBID_UINT32, 0, 0, AS_IS, NULL,
                                 "launch pixel, from 0", NULL};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        add_group(table, groups[i].group, groups[i].column);
    add_group(table, COLUMN_LAUNCH_WEIGHT,
              table->simulation->scene.pattern_count > 1 ? pixel : weight);
}

bool add_detected(Result *result, const Tally *tally, Log *log) {
    const Simulation *simulation = result->simulation;
    if (!result->detector_count)
        return true;
    Columns table = {.simulation = simulation,
                     .records = &tally->detected,
                     .columns = {{"detected/photon", TURBID_UINT64, RECORD_NUMBER_LOW, 2, AS_IS,
                                  NULL, "photon number, from 0", NULL},
                                 {"detected/source", TURBID_UINT32, DETECTED_SOURCE, 1, ITS_SOURCE,
                                  NULL, "source, from 1", NULL},
                                 {"detected/detector", TURBID_INT32, DETECTED_DETECTOR, 1, AS_IS,
                                  NULL, "detector, from 1; -1 is a face", NULL},
                                 {"detected/weight", TURBID_FLOAT32, DETECTED_WEIGHT, 1, AS_IS,
                                  NULL, "weight at the exit", "1"},
                                 {"detected/time", TURBID_FLOAT32, DETECTED_TIME, 1, AS_IS, NULL,
                                  "time of flight", "s"}},
                     .count = 5};
    if (simulation->scene.cases.axis != CASES_UNLISTED)
        append(&table, (Column){"detected/case", TURBID_UINT32, DETECTED_SOURCE, 1, ITS_CASE, NULL,
                                "case or wavelength, from 0", NULL});
    if (tally->shape.bands > 1)
        append(&table, (Column){"detected/band", TURBID_UINT32, DETECTED_SOURCE, 1, ITS_BAND, NULL,
                                "band; 0 is the excitation", NULL});
    add_chosen_groups(&table);
    if (simulation->tallies.save_seeds)
        append(&table, (Column){"detected/seed", TURBID_UINT8, RECORD_NUMBER_LOW, 2, SEED, "byte",
                                "seed and photon number", NULL});
    result->detected_saved = tally->detected.count;
    result->stamp = simulation->tallies.save_seeds ? stamp_of(result) : 0;
    bool per_medium = tally->shape.media && simulation->tallies.columns &
                                                (COLUMN_SCATTERS | COLUMN_PATH | COLUMN_MOMENTUM);
    return add_columns(result, &table, "photon", log) &&
           (!per_medium || add_counting_axis(result, "detected/medium", tally->shape.media, log));
}

bool add_trajectories(Result *result, const Tally *tally, Log *log) {
    const Simulation *simulation = result->simulation;
    if (!simulation->tallies.trajectories)
        return true;
    Columns table = {.simulation = simulation,
                     .records = &tally->points,
                     .columns = {{"trajectories/photon", TURBID_UINT64, RECORD_NUMBER_LOW, 2, AS_IS,
                                  NULL, "photon number, from 0", NULL},
                                 {"trajectories/source", TURBID_UINT32, POINT_SOURCE, 1, ITS_SOURCE,
                                  NULL, "source, from 1", NULL},
                                 {"trajectories/position", TURBID_FLOAT32, POINT_POSITION, 3,
                                  VOXELS_TO_MM, "xyz", "position", "mm"},
                                 {"trajectories/weight", TURBID_FLOAT32, POINT_WEIGHT, 1, AS_IS,
                                  NULL, "weight", "1"},
                                 {"trajectories/stokes", TURBID_FLOAT32, POINT_STOKES, 4, AS_IS,
                                  "iquv", "Stokes vector", "1"}},
                     .count = simulation->tallies.trajectory_stokes ? 5 : 4};
    result->points_saved = tally->points.count;
    return add_columns(result, &table, "point", log);
}

static void positions_to_grid(const Scene *scene, Records *records, uint32_t offset) {
    for (int axis = 0; axis < 3; axis++)
        for (size_t i = 0; edge_of(scene, axis) != 1 && i < records->count; i++) {
            uint32_t *word = records->words + i * records->width + offset + axis;
            float place;
            memcpy(&place, word, sizeof place);
            place = (float)(place / edge_of(scene, axis));
            memcpy(word, &place, sizeof place);
        }
}

void result_take_rows(Result *result, Tally *tally) {
    const Scene *scene = &result->simulation->scene;
    const Tallies *tallies = &result->simulation->tallies;
    if (tallies->columns & COLUMN_POSITION)
        positions_to_grid(scene, &tally->detected, column_offset(scene, tallies, COLUMN_POSITION));
    positions_to_grid(scene, &tally->points, POINT_POSITION);
    result->detected = tally->detected;
    result->points = tally->points;
    tally->detected = tally->points = (Records){0};
}
