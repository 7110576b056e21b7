/* The kernel's small read-only tables, one after another in one buffer. */
#include "transport/packed_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)MIE_ROWS == (int)MIE_ANGLES && sizeof(MieEntry) == 4 * sizeof(float),
               "the kernel reads the Mie table as it is");

void *add_table(PackedScene *packed, u32 *start, size_t count, size_t size, Log *log) {
    Bytes *tables = &packed->tables;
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
    *tables = (Bytes){data, tables->bytes + bytes};
    return table;
}

static bool pack_media(PackedScene *packed, const Simulation *s, Log *log) {
    Optics *media =
        add_table(packed, &packed->params.tables.media, s->scene.media_count, sizeof *media, log);
    for (uint32_t i = 0; media && i < s->scene.media_count; i++)
        media[i] = optics_of(s->scene.media[i], s->scene.voxel_mm);
    return media != NULL;
}

static bool pack_sources(PackedScene *packed, const Simulation *s, Log *log) {
    Params *params = &packed->params;
    Emitter *rows =
        add_table(packed, &params->tables.sources, s->scene.source_count, sizeof *rows, log);
    for (uint32_t i = 0; rows && i < s->scene.source_count; i++) {
        double weight = s->scene.pattern_count > 1 ? 1 : s->scene.sources[i].weight;
        rows[i] = emitter_of(&s->scene.sources[i], weight / params->physical_weight,
                             s->scene.angle_table.count);
        params->source_types |= 1U << s->scene.sources[i].type;
    }
    return rows != NULL;
}

static bool pack_pattern(PackedScene *packed, const Simulation *s, Log *log) {
    if (!s->scene.pattern)
        return true;
    Params *params = &packed->params;
    params->pattern_x = s->scene.pattern_size[0];
    params->pattern_y = s->scene.pattern_size[1];
    params->pattern_z = s->scene.pattern_size[2];
    size_t count =
        (size_t)params->pattern_x * params->pattern_y * params->pattern_z * s->scene.pattern_count;
    double scale = s->scene.pattern_count > 1 ? tally_shape(s).largest_weight : 1;
    float *pixels = add_table(packed, &params->tables.pattern, count, sizeof *pixels, log);
    for (size_t i = 0; pixels && i < count; i++)
        pixels[i] = (float)(s->scene.pattern[i] / scale);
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
static bool pack_phase_function(PackedScene *packed, const Table *table, Log *log) {
    packed->params.phase_knots = (u32)table->count + 2;
    float *knots =
        add_table(packed, &packed->params.tables.phase, table->count + 3, sizeof *knots, log);
    if (!knots)
        return false;
    knots[0] = 2;
    for (size_t i = 0; i < table->count; i++)
        knots[i + 1] = (float)(1 - table->values[i]);
    return true;
}

static bool pack_mie(PackedScene *packed, const Simulation *s, Log *log) {
    if (!s->scene.mie)
        return true;
    size_t count = (size_t)(s->scene.media_count - 1) * MIE_ANGLES;
    MieEntry *rows = add_table(packed, &packed->params.tables.mie, count, sizeof *rows, log);
    if (rows)
        memcpy(rows, s->scene.mie, count * sizeof *rows);
    return rows != NULL;
}

static Replayed replayed_of(const Simulation *s, ReplayPhoton photon) {
    double size = (double)photon.weight * UNIT_WEIGHT;
    double phase = 0;
    if (replay_time_unit(s) > 0)
        size *= photon.time / replay_time_unit(s);
    if (s->tallies.output_type == OUTPUT_REPLAY_PHASED_PATH)
        size = -size;
    if (s->tallies.output_type == OUTPUT_REPLAY_PHASED_PATH ||
        s->tallies.output_type == OUTPUT_REPLAY_PHASED_SCATTERS)
        phase = 2 * M_PI * s->scene.frequency * photon.time;
    return (Replayed){(u32)photon.number, (u32)(photon.number >> 32), photon.gate,
                      photon.channel,     (float)(size * cos(phase)), (float)(size * sin(phase))};
}

static bool pack_replay(PackedScene *packed, const Simulation *s, Log *log) {
    if (!s->replay)
        return true;
    Replayed *rows =
        add_table(packed, &packed->params.tables.replay, s->run.photons, sizeof *rows, log);
    for (size_t i = 0; rows && i < s->run.photons; i++)
        rows[i] = replayed_of(s, s->replay[i]);
    return rows != NULL;
}

bool pack_tables(PackedScene *packed, const Simulation *simulation, Log *log) {
    const Simulation *s = simulation;
    return pack_media(packed, s, log) && pack_sources(packed, s, log) &&
           pack_pattern(packed, s, log) && pack_angles(packed, &s->scene.angle_table, log) &&
           pack_phase_function(packed, &s->scene.phase_table, log) && pack_mie(packed, s, log) &&
           pack_replay(packed, s, log);
}
