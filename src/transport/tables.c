/* The kernel's small read-only tables, one after another in one buffer. */
#include "transport/packed_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)MIE_ROWS == (int)MIE_ANGLES && sizeof(MieEntry) == 4 * sizeof(float),
               "the kernel reads the Mie table as it is");

void *add_table(PackedScene *packed, u32 *start, size_t count, size_t size, Log *log) {
    HostBuffer *tables = &packed->tables;
    size_t bytes = (count * size + 16) / 16 * 16;
    char *data = (tables->bytes + bytes) / 4 <= UINT32_MAX
                     ? realloc(tables->data, tables->bytes + bytes)
                     : NULL;
    if (!data) {
        log_error(log, TURBID_NO_MEMORY, "no room for a table of %zu entries", count);
        return NULL;
    }
    char *table = memset(data + tables->bytes, 0, bytes);
    *start = (u32)(tables->bytes / 4);
    *tables = (HostBuffer){data, tables->bytes + bytes};
    return table;
}

static bool pack_layers(PackedScene *packed, const Scene *scene, Log *log) {
    Slab *slabs =
        add_table(packed, &packed->params.tables.layers, scene->layer_count, sizeof *slabs, log);
    double top = 0;
    for (uint32_t i = 0; slabs && i < scene->layer_count; i++) {
        double thickness = fmin(scene->layers[i].thickness, 1e20);
        slabs[i] = (Slab){(float)top, (float)thickness, scene->layers[i].label};
        top += thickness;
    }
    return slabs != NULL;
}

static bool pack_sources(PackedScene *packed, const Problem *problem, Log *log) {
    Params *params = &packed->params;
    PackedSource *rows =
        add_table(packed, &params->tables.sources, problem->scene->source_count, sizeof *rows, log);
    for (uint32_t i = 0; rows && i < problem->scene->source_count; i++) {
        double weight = problem->scene->pattern_count > 1 ? 1 : problem->scene->sources[i].weight;
        rows[i] =
            packed_source(problem->scene, &problem->scene->sources[i],
                          weight / params->physical_weight, problem->scene->angle_table.count);
        params->source_types |= 1U << problem->scene->sources[i].type;
    }
    return rows != NULL;
}

/* The kernel's draw_from_map gives the layout. */
static bool pack_map(PackedScene *packed, const float *values, size_t count, Log *log) {
    double total = 0;
    u32 lit = 0;
    for (size_t i = 0; i < count; i++) {
        total += values[i];
        lit += values[i] > 0;
    }
    packed->params.lit_pixels = lit;
    u64 *shares =
        add_table(packed, &packed->params.tables.pattern, lit, sizeof(u64) + sizeof(u32), log);
    if (!shares)
        return false;
    u32 *pixels = (u32 *)(shares + lit);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i] > 0) {
            sum += values[i];
            *shares++ = sum / total < 1 ? (u64)(sum / total * 0x1p64) : UINT64_MAX;
            *pixels++ = (u32)i;
        }
    return true;
}

static bool pack_pattern(PackedScene *packed, const Problem *problem, Log *log) {
    if (!problem->scene->pattern)
        return true;
    Params *params = &packed->params;
    params->pattern_x = problem->scene->pattern_size[0];
    params->pattern_y = problem->scene->pattern_size[1];
    params->pattern_z = problem->scene->pattern_size[2];
    size_t count = (size_t)params->pattern_x * params->pattern_y * params->pattern_z *
                   problem->scene->pattern_count;
    if (problem->scene->sources[0].type == SOURCE_MAP)
        return pack_map(packed, problem->scene->pattern, count, log);
    double scale = problem->scene->pattern_count > 1
                       ? tally_shape(problem->scene, problem->tallies).largest_weight
                       : 1;
    float *pixels = add_table(packed, &params->tables.pattern, count, sizeof *pixels, log);
    for (size_t i = 0; pixels && i < count; i++)
        pixels[i] = (float)(problem->scene->pattern[i] / scale);
    return pixels != NULL;
}

static bool pack_angles(PackedScene *packed, const Table *table, Log *log) {
    packed->params.angle_knots = (u32)table->count;
    float *knots =
        add_table(packed, &packed->params.tables.angles, table->count, sizeof *knots, log);
    for (size_t i = 0; knots && i < table->count; i++)
        knots[i] = (float)table->values[i];
    return knots != NULL;
}

/* As 1 - cos, between the end knots cos = -1 and cos = 1. A spare knot follows, for a draw that
 * rounds up to the last. */
static bool pack_phase_table(PackedScene *packed, const Table *table, u32 *start, Log *log) {
    float *words = add_table(packed, start, table->count + 4, sizeof *words, log);
    if (!words)
        return false;
    words[0] = (float)(table->count + 1);
    words[1] = 2;
    for (size_t i = 0; i < table->count; i++)
        words[i + 2] = (float)(1 - table->values[i]);
    return true;
}

static bool pack_phase_functions(PackedScene *packed, const Scene *scene, Log *log) {
    Params *params = &packed->params;
    u32 common = 0;
    if (!(params->features & FEATURE(PHASE_TABLE)))
        return true;
    if (!add_table(packed, &params->tables.phase, params->media_rows, sizeof(u32), log) ||
        (scene->phase_table.count && !pack_phase_table(packed, &scene->phase_table, &common, log)))
        return false;
    for (uint32_t label = 0; label < scene->media_count; label++) {
        u32 start = common;
        if (scene->phase_tables && scene->phase_tables[label].count &&
            !pack_phase_table(packed, &scene->phase_tables[label], &start, log))
            return false;
        ((u32 *)packed->tables.data)[params->tables.phase + label] = start;
    }
    return true;
}

static bool pack_mie(PackedScene *packed, const Problem *problem, Log *log) {
    if (!problem->scene->mie)
        return true;
    size_t count = (size_t)(problem->scene->media_count - 1) * MIE_ANGLES;
    MieEntry *rows = add_table(packed, &packed->params.tables.mie, count, sizeof *rows, log);
    if (rows)
        memcpy(rows, problem->scene->mie, count * sizeof *rows);
    return rows != NULL;
}

static Replayed replayed_of(const Problem *problem, ReplayPhoton photon) {
    double size = (double)photon.weight * UNIT_WEIGHT;
    double phase = 0;
    VolumeTally volume = problem->tallies->volumes[0];
    if (volume.weighting == WEIGHT_BY_TIME)
        size *= photon.time / TIME_UNIT;
    if (volume.weighting == WEIGHT_BY_PHASE)
        phase = 2 * M_PI * problem->scene->frequency * photon.time;
    /* This one is the derivative by mua itself, and so has its sign. */
    if (volume.weighting == WEIGHT_BY_PHASE && volume.score == SCORE_DETECTED_PATH)
        size = -size;
    Replayed row = {(u32)photon.number,
                    (u32)(photon.number >> 32),
                    photon.gate,
                    photon.channel,
                    (float)size,
                    0,
                    {0}};
    if (phase != 0) {
        row.real = (float)(size * cos(phase));
        row.imaginary = (float)(size * sin(phase));
    }
    memcpy(row.lineage, photon.lineage, sizeof row.lineage);
    return row;
}

static bool pack_replay(PackedScene *packed, const Problem *problem, Log *log) {
    if (!problem->replay)
        return true;
    Replayed *rows =
        add_table(packed, &packed->params.tables.replay, problem->replay_count, sizeof *rows, log);
    for (size_t i = 0; rows && i < problem->replay_count; i++)
        rows[i] = replayed_of(problem, problem->replay[i]);
    return rows != NULL;
}

static bool pack_importance(PackedScene *packed, const ImportancePlan *plan, Log *log) {
    if (!plan)
        return true;
    u32 start = 0;
    float *levels = add_table(packed, &start, plan->level_count, sizeof *levels, log);
    if (!levels)
        return false;
    memcpy(levels, plan->levels, plan->level_count * sizeof *levels);
    ImportanceMap *maps =
        add_table(packed, &packed->params.tables.maps, plan->map_count, sizeof *maps, log);
    for (uint32_t i = 0; maps && i < plan->map_count; i++) {
        maps[i] = plan->maps[i];
        maps[i].levels += start;
    }
    return maps != NULL;
}

bool pack_tables(PackedScene *packed, const Problem *problem, Log *log) {
    return pack_layers(packed, problem->scene, log) && pack_sources(packed, problem, log) &&
           pack_pattern(packed, problem, log) &&
           pack_angles(packed, &problem->scene->angle_table, log) &&
           pack_phase_functions(packed, problem->scene, log) && pack_mie(packed, problem, log) &&
           pack_replay(packed, problem, log) && pack_importance(packed, problem->importance, log);
}
