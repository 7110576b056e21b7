/* The kernel's small read-only tables, one after another in one buffer. */
#include "engine/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)MIE_ROWS == (int)MIE_ANGLES && sizeof(MieEntry) == 4 * sizeof(float),
               "the kernel reads the Mie table as it is");

void *add_table(Scene *scene, u32 *start, size_t count, size_t size, Log *log) {
    Bytes *tables = &scene->tables;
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

static bool pack_media(Scene *scene, const Simulation *s, Log *log) {
    Optics *media = add_table(scene, &scene->job.tables.media, s->media_count, sizeof *media, log);
    for (uint32_t i = 0; media && i < s->media_count; i++)
        media[i] = optics_of(s->media[i], s->voxel_mm);
    return media != NULL;
}

static bool pack_sources(Scene *scene, const Simulation *s, Log *log) {
    Job *job = &scene->job;
    Emitter *rows = add_table(scene, &job->tables.sources, s->source_count, sizeof *rows, log);
    for (uint32_t i = 0; rows && i < s->source_count; i++) {
        double weight = s->pattern_count > 1 ? 1 : s->sources[i].weight;
        rows[i] = emitter_of(&s->sources[i], weight / job->physical_weight, s->angle_table.count);
        job->source_types |= 1U << s->sources[i].type;
    }
    return rows != NULL;
}

static bool pack_pattern(Scene *scene, const Simulation *s, Log *log) {
    if (!s->pattern)
        return true;
    Job *job = &scene->job;
    job->pattern_x = s->pattern_size[0];
    job->pattern_y = s->pattern_size[1];
    job->pattern_z = s->pattern_size[2];
    size_t count = (size_t)job->pattern_x * job->pattern_y * job->pattern_z * s->pattern_count;
    double scale = s->pattern_count > 1 ? tally_shape(s).largest_weight : 1;
    float *pixels = add_table(scene, &job->tables.pattern, count, sizeof *pixels, log);
    for (size_t i = 0; pixels && i < count; i++)
        pixels[i] = (float)(s->pattern[i] / scale);
    return pixels != NULL;
}

static bool pack_angles(Scene *scene, const Table *table, Log *log) {
    scene->job.angle_knots = (u32)table->count;
    float *knots = add_table(scene, &scene->job.tables.angles, table->count, sizeof *knots, log);
    for (size_t i = 0; knots && i < table->count; i++)
        knots[i] = (float)table->values[i];
    return knots != NULL;
}

/* As 1 - cos, between the end knots cos = -1 and cos = 1. A spare knot follows, for a draw that
 * rounds up to the last. */
static bool pack_phase_function(Scene *scene, const Table *table, Log *log) {
    scene->job.phase_knots = (u32)table->count + 2;
    float *knots = add_table(scene, &scene->job.tables.phase, table->count + 3, sizeof *knots, log);
    if (!knots)
        return false;
    knots[0] = 2;
    for (size_t i = 0; i < table->count; i++)
        knots[i + 1] = (float)(1 - table->values[i]);
    return true;
}

static bool pack_mie(Scene *scene, const Simulation *s, Log *log) {
    if (!s->mie)
        return true;
    size_t count = (size_t)(s->media_count - 1) * MIE_ANGLES;
    MieEntry *rows = add_table(scene, &scene->job.tables.mie, count, sizeof *rows, log);
    if (rows)
        memcpy(rows, s->mie, count * sizeof *rows);
    return rows != NULL;
}

static Replayed replayed_of(const Simulation *s, ReplayPhoton photon) {
    double size = (double)photon.weight * UNIT_WEIGHT;
    double phase = 0;
    if (replay_time_unit(s) > 0)
        size *= photon.time / replay_time_unit(s);
    if (s->output_type == OUTPUT_REPLAY_PHASED_PATH)
        size = -size;
    if (s->output_type == OUTPUT_REPLAY_PHASED_PATH ||
        s->output_type == OUTPUT_REPLAY_PHASED_SCATTERS)
        phase = 2 * M_PI * s->frequency * photon.time;
    return (Replayed){(u32)photon.number, (u32)(photon.number >> 32), photon.gate,
                      photon.channel,     (float)(size * cos(phase)), (float)(size * sin(phase))};
}

static bool pack_replay(Scene *scene, const Simulation *s, Log *log) {
    if (!s->replay)
        return true;
    Replayed *rows = add_table(scene, &scene->job.tables.replay, s->photons, sizeof *rows, log);
    for (size_t i = 0; rows && i < s->photons; i++)
        rows[i] = replayed_of(s, s->replay[i]);
    return rows != NULL;
}

bool pack_tables(Scene *scene, const Simulation *simulation, Log *log) {
    const Simulation *s = simulation;
    return pack_media(scene, s, log) && pack_sources(scene, s, log) &&
           pack_pattern(scene, s, log) && pack_angles(scene, &s->angle_table, log) &&
           pack_phase_function(scene, &s->phase_table, log) && pack_mie(scene, s, log) &&
           pack_replay(scene, s, log);
}
