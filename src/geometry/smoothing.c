/* Reconstructs surfaces from voxels. Each voxel has a rank, which rises with its index, and each
 * threshold between two ranks divides the grid in two. The surface is where a low-pass filter of
 * that division is one half. Only the surroundings of steps are filtered, so that boxes, layers and
 * sheets keep their flat faces and sharp edges. */
#include "geometry/surface.h"

#include "base/system.h"

#include <stdlib.h>

/* A tile's row, with its halo, is the 64 bits of a word. */
enum {
    REACH = 5,
    HALO = REACH + 1,
    ROW = 64,
    TILE_X = ROW - 2 * HALO,
    TILE = 32,
    SPAN = TILE + 2 * HALO,
    CORNERS_X = 56, /* TILE_X + 1, rounded up for vector instructions */
    WINDOW = 1 << 2 * REACH,
    RANKS = 1 << 16,
    MOST_THRESHOLDS = 8,
    RANKS_PER_INDEX = 100 /* where voxels have their own n */
};

/* The weights of the voxels on either side of a corner. Their second moment is near 0, so a ball
 * keeps its size. All sums are whole numbers below 2^24, which floats hold exactly. */
static const float TAPS[REACH] = {62, 39, 10, -5, -6};
enum { FILTER_SUM = 200 * 200 * 200, FIELD_UNIT = 512 };

typedef uint64_t Bits[SPAN][SPAN];

typedef struct {
    const Scene *scene;
    const uint16_t *label_ranks;
    float along_x[WINDOW]; /* the filter's value for each pattern of bits */
    size_t tiles[3];
    CutList *lists;
} Smoothing;

typedef struct {
    const Smoothing *job;
    int64_t origin[3];      /* of the halo */
    int inner[3];           /* voxels of the tile proper */
    size_t offsets[3][ROW]; /* their sum is a voxel's number */
    uint16_t ranks[SPAN][SPAN][ROW];
    uint8_t present[RANKS];
    Bits above, wanted, by_above, by_below, taken, spare;
    float rows[SPAN][CORNERS_X], sheets[SPAN][TILE + 1][CORNERS_X];
} Tile;

static int by_value(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

uint16_t *rank_media(const Scene *scene, Log *log) {
    size_t count = scene->volume.survey.largest_label, distinct = 0;
    uint16_t *ranks = allocate(log, count + 1, sizeof *ranks, "the surfaces");
    double *sorted = ranks ? allocate(log, count + 1, sizeof *sorted, "the surfaces") : NULL;
    if (!sorted) {
        free(ranks);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        sorted[i] = scene->media[i + 1].n;
    qsort(sorted, count, sizeof *sorted, by_value);
    for (size_t i = 0; i < count; i++)
        if (!distinct || sorted[i] != sorted[distinct - 1])
            sorted[distinct++] = sorted[i];
    for (size_t label = 1; label <= count; label++) {
        const double *place =
            bsearch(&scene->media[label].n, sorted, distinct, sizeof *sorted, by_value);
        ranks[label] = scene->fresnel ? (uint16_t)(place - sorted + 1) : 1;
    }
    free(sorted);
    return ranks;
}

static const float *own_indices(const Scene *scene) {
    return scene->fresnel ? scene->volume.property[PROPERTY_N] : NULL;
}

/* Beyond a wall the last voxel goes on, or the far side's if the wall is cyclic. */
static void place_tile(Tile *tile, const size_t number[3]) {
    const Scene *scene = tile->job->scene;
    size_t stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = scene->volume.size[axis], edge = axis ? TILE : TILE_X;
        int64_t first = (int64_t)number[axis] * edge;
        tile->origin[axis] = first - HALO;
        tile->inner[axis] = (int)(size - first < edge ? size - first : edge);
        for (int i = 0; i < ROW; i++) {
            int64_t at = tile->origin[axis] + i;
            if (scene->faces[at < 0 ? axis : axis + 3] == FACE_CYCLIC)
                at = (at % size + size) % size;
            tile->offsets[axis][i] = stride * (size_t)(at < 0 ? 0 : at < size ? at : size - 1);
        }
        stride *= (size_t)size;
    }
}

static int span(const Tile *tile, int axis) { return tile->inner[axis] + 2 * HALO; }

static void load_row(Tile *tile, size_t start, uint16_t *restrict ranks) {
    const Volume volume = tile->job->scene->volume;
    const uint16_t *label_ranks = tile->job->label_ranks;
    const float *indices = own_indices(tile->job->scene);
    for (int x = 0; x < ROW; x++)
        ranks[x] = label_ranks[volume_label(&volume, start + tile->offsets[0][x])];
    for (int x = 0; indices && x < ROW; x++) {
        float rank = 1.5f + RANKS_PER_INDEX * indices[start + tile->offsets[0][x]];
        ranks[x] = !ranks[x] ? 0 : rank < RANKS - 1 ? (uint16_t)rank : RANKS - 1;
    }
}

/* Returns how many thresholds it found: the least rank above each, in rising order. Among voxels'
 * own indices, a gradient has none. */
static int load_tile(Tile *tile, uint16_t thresholds[MOST_THRESHOLDS]) {
    int most = 0, count = 0;
    for (int z = 0; z < span(tile, 2); z++)
        for (int y = 0; y < span(tile, 1); y++) {
            uint16_t *ranks = tile->ranks[z][y];
            load_row(tile, tile->offsets[2][z] + tile->offsets[1][y], ranks);
            int differing = memcmp(ranks, ranks + 1, (ROW - 1) * sizeof *ranks) != 0 ? ROW : 1;
            for (int x = 0; x < differing; x++) {
                tile->present[ranks[x]] = 1;
                most = ranks[x] > most ? ranks[x] : most;
            }
        }
    int least_gap = own_indices(tile->job->scene) ? 2 : 1;
    for (int rank = 0, below = -1; rank <= most; rank++) {
        if (!tile->present[rank])
            continue;
        if (count < MOST_THRESHOLDS && (below == 0 || (below > 0 && rank - below >= least_gap)))
            thresholds[count++] = (uint16_t)(below + 1);
        tile->present[rank] = 0;
        below = rank;
    }
    return count;
}

static void divide(Tile *tile, uint16_t threshold) {
    for (int z = 0; z < span(tile, 2); z++)
        for (int y = 0; y < span(tile, 1); y++) {
            uint8_t flags[ROW];
            for (int x = 0; x < ROW; x++)
                flags[x] = tile->ranks[z][y][x] >= threshold;
            uint64_t bits = 0;
            for (int x = 0; x < ROW; x += 8) {
                uint64_t eight;
                memcpy(&eight, flags + x, sizeof eight);
                bits |= eight * 0x0102040810204080 >> 56 << x; /* gathers each byte's low bit */
            }
            tile->above[z][y] = bits;
        }
}

/* The row whose bit x is that of the voxel `by` away. */
static uint64_t shifted(const Tile *tile, int y, int z, const int by[3]) {
    uint64_t bits = tile->above[z + by[2]][y + by[1]];
    return by[0] > 0 ? bits >> 1 : by[0] < 0 ? bits << 1 : bits;
}

/* A step is a riser one voxel high between two treads:    0 0
 * this finds the voxels on its low side along `across`.   1 0
 *                                                         1 1 */
static uint64_t steps_in_row(const Tile *tile, int y, int z, int across) {
    int by[3] = {across == 0, across == 1, across == 2};
    uint64_t risers = tile->above[z][y] ^ shifted(tile, y, z, by), steps = 0;
    for (int up = 0; risers && up < 3; up++) {
        if (up == across)
            continue;
        uint64_t treads[2][2];
        for (int i = 0; i < 4; i++) {
            by[across] = i & 1;
            by[up] = i & 2 ? 1 : -1;
            treads[i >> 1][i & 1] = shifted(tile, y, z, by);
        }
        by[up] = 0;
        steps |= risers & ~(treads[0][0] ^ treads[0][1]) & ~(treads[1][0] ^ treads[1][1]) &
                 (treads[0][0] ^ treads[1][0]);
    }
    return steps;
}

/* Sets every bit within `reach` of a set one along each axis, in the tile proper. */
static void dilate(Tile *tile, Bits bits, int reach) {
    for (int z = 0; z < span(tile, 2); z++)
        for (int y = HALO; y < HALO + tile->inner[1]; y++) {
            uint64_t row = 0;
            for (int i = -reach; i <= reach; i++)
                row |= bits[z][y + i];
            for (int i = 0; i < reach; i++)
                row |= row << 1 | row >> 1;
            tile->spare[z][y] = row;
        }
    for (int z = HALO; z < HALO + tile->inner[2]; z++)
        for (int y = HALO; y < HALO + tile->inner[1]; y++) {
            bits[z][y] = 0;
            for (int i = -reach; i <= reach; i++)
                bits[z][y] |= tile->spare[z + i][y];
        }
}

/* Those near a step that touch the other side and are not cut yet. False if there are none. */
static bool choose_voxels(Tile *tile) {
    const uint64_t ends = 1 | 1ull << (ROW - 1), proper = ((1ull << tile->inner[0]) - 1) << HALO;
    memset(tile->wanted, 0, sizeof tile->wanted);
    for (int z = 1; z + 1 < span(tile, 2); z++)
        for (int y = 1; y + 1 < span(tile, 1); y++)
            for (int across = 0; across < 3; across++) {
                uint64_t steps = steps_in_row(tile, y, z, across) & ~ends;
                tile->wanted[z][y] |= steps;
                tile->wanted[z + (across == 2)][y + (across == 1)] |= steps << (across == 0);
            }
    for (int z = 0; z < span(tile, 2); z++)
        for (int y = 0; y < span(tile, 1); y++) {
            tile->by_above[z][y] = tile->above[z][y];
            tile->by_below[z][y] = ~tile->above[z][y];
        }
    dilate(tile, tile->wanted, REACH - 1);
    dilate(tile, tile->by_above, 1);
    dilate(tile, tile->by_below, 1);
    uint64_t any = 0;
    for (int z = HALO; z < HALO + tile->inner[2]; z++)
        for (int y = HALO; y < HALO + tile->inner[1]; y++) {
            tile->wanted[z][y] &= tile->by_above[z][y] & tile->by_below[z][y] & ~tile->taken[z][y];
            any |= tile->wanted[z][y] &= proper;
        }
    return any != 0;
}

/* `after` is the first of the rows that follow the corners, `stride` floats apart. */
static void filter_rows(const float *restrict after, ptrdiff_t stride, float *restrict sums) {
    for (int x = 0; x < CORNERS_X; x++)
        sums[x] = 0;
    for (ptrdiff_t i = 0; i < REACH; i++)
        for (int x = 0; x < CORNERS_X; x++)
            sums[x] += TAPS[i] * (after[i * stride + x] + after[-(i + 1) * stride + x]);
}

static void filter_sheets(Tile *tile) {
    for (int z = 1; z + 1 < span(tile, 2); z++) {
        for (int y = 1; y + 1 < span(tile, 1); y++) {
            uint64_t bits = tile->above[z][y] >> (HALO - REACH);
            for (int x = 0; x < CORNERS_X; x++, bits >>= 1)
                tile->rows[y][x] = tile->job->along_x[bits % WINDOW];
        }
        for (int y = 0; y <= tile->inner[1]; y++)
            filter_rows(tile->rows[HALO + y], CORNERS_X, tile->sheets[z][y]);
    }
}

/* The filter wears down what is thinner than two voxels. Such a voxel is better left whole. */
static bool betrays_centre(const int16_t field[8], bool above) {
    int64_t centre = 0, slope[3] = {0}; /* 8 and 4 times their values */
    for (int i = 0; i < 8; i++) {
        centre += field[i];
        for (int axis = 0; axis < 3; axis++)
            slope[axis] += i >> axis & 1 ? field[i] : -field[i];
    }
    /* More than 0.3 voxel on the wrong side. */
    return (centre > 0) != above &&
           100 * centre * centre >
               36 * (slope[0] * slope[0] + slope[1] * slope[1] + slope[2] * slope[2]);
}

/* Gives each side the nearest voxel that lies on it. Between tissues, the outside has no part. */
static bool name_sides(const Tile *tile, const int at[3], uint16_t threshold, Cut *cut) {
    int nearest[2] = {4, 4};
    for (int i = 0; i < 27; i++) {
        int dx = i % 3 - 1, dy = i / 3 % 3 - 1, dz = i / 9 - 1;
        int distance = dx * dx + dy * dy + dz * dz, x = at[0] + dx, y = at[1] + dy, z = at[2] + dz;
        int rank = tile->ranks[z][y][x], side = rank >= threshold;
        if (distance >= nearest[side] || (!rank && threshold > 1))
            continue;
        nearest[side] = distance;
        cut->donor[side] =
            (uint32_t)(tile->offsets[0][x] + tile->offsets[1][y] + tile->offsets[2][z]);
    }
    for (int side = 0; side < 2; side++)
        cut->label[side] = volume_label(&tile->job->scene->volume, cut->donor[side]);
    cut->voxel = cut->donor[nearest[1] == 0];
    return nearest[0] * nearest[1] == 0 && nearest[0] < 4 && nearest[1] < 4;
}

static void cut_row(Tile *tile, int y, int z, uint16_t threshold, CutList *list) {
    float sums[4][CORNERS_X];
    for (int i = 0; i < 4; i++)
        filter_rows(tile->sheets[z + (i >> 1)][y - HALO + (i & 1)],
                    (ptrdiff_t)(TILE + 1) * CORNERS_X, sums[i]);
    for (int x = HALO; x < HALO + TILE_X; x++) {
        if (!(tile->wanted[z][y] >> x & 1))
            continue;
        Cut cut = {0};
        for (int i = 0; i < 8; i++) {
            int32_t sum = (int32_t)sums[i >> 1][x - HALO + (i & 1)];
            cut.field[i] = (int16_t)((2 * sum - FILTER_SUM) / FIELD_UNIT);
        }
        if (!has_both_signs(cut.field) || betrays_centre(cut.field, tile->above[z][y] >> x & 1) ||
            !name_sides(tile, (int[]){x, y, z}, threshold, &cut))
            continue;
        tile->taken[z][y] |= 1ull << x;
        add_cut(list, cut);
    }
}

/* A voxel has one cut at most. The lowest threshold, which is the outside's, comes first. */
static void smooth_tile(Tile *tile, CutList *list) {
    uint16_t thresholds[MOST_THRESHOLDS];
    int count = load_tile(tile, thresholds);
    memset(tile->taken, 0, sizeof tile->taken);
    for (int i = 0; i < count; i++) {
        divide(tile, thresholds[i]);
        if (!choose_voxels(tile))
            continue;
        filter_sheets(tile);
        for (int z = HALO; z < HALO + tile->inner[2]; z++)
            for (int y = HALO; y < HALO + tile->inner[1]; y++)
                if (tile->wanted[z][y])
                    cut_row(tile, y, z, thresholds[i], list);
    }
}

static void smooth_row_of_tiles(void *shared, size_t task) {
    const Smoothing *job = shared;
    Tile *tile = calloc(1, sizeof *tile);
    job->lists[task].failed = !tile;
    for (size_t x = 0; tile && x < job->tiles[0]; x++) {
        tile->job = job;
        place_tile(tile, (size_t[]){x, task % job->tiles[1], task / job->tiles[1]});
        smooth_tile(tile, &job->lists[task]);
    }
    free(tile);
}

static bool has_several_ranks(const Scene *scene, const uint16_t *ranks) {
    const VolumeSurvey *survey = &scene->volume.survey;
    if (own_indices(scene))
        return survey->has_outside || survey->least[PROPERTY_N] < survey->most[PROPERTY_N];
    bool several = survey->has_outside;
    for (uint32_t label = 1; label <= survey->largest_label; label++)
        several |= ranks[label] > 1;
    return several;
}

bool smooth_staircase(Scene *scene, Log *log) {
    const uint32_t *size = scene->volume.size;
    uint16_t *ranks = rank_media(scene, log);
    if (!ranks || !has_several_ranks(scene, ranks)) {
        free(ranks);
        return all_well(log);
    }
    Smoothing job = {.scene = scene,
                     .label_ranks = ranks,
                     .tiles = {(size[0] + TILE_X - 1) / TILE_X, (size[1] + TILE - 1) / TILE,
                               (size[2] + TILE - 1) / TILE}};
    for (int bits = 0; bits < WINDOW; bits++)
        for (int i = 0; i < REACH; i++)
            job.along_x[bits] +=
                TAPS[i] * (float)((bits >> (REACH + i) & 1) + (bits >> (REACH - 1 - i) & 1));
    size_t tasks = job.tiles[1] * job.tiles[2];
    job.lists = allocate(log, tasks, sizeof *job.lists, "the surfaces");
    if (job.lists)
        parallel_for(tasks, 0, smooth_row_of_tiles, &job);
    bool ok = job.lists && gather_cuts(&scene->volume.surface, job.lists, tasks, log);
    free(job.lists);
    free(ranks);
    return ok;
}
