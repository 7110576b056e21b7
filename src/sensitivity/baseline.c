#include "sensitivity/baseline.h"

#include "engine/engine.h"

#include <zlib.h>

static void add_bytes(uLong *hash, const void *data, size_t bytes) {
    if (data)
        *hash = crc32_z(*hash, data, bytes);
}

#define ADD_NUMBERS(hash, ...)                                                                     \
    add_bytes(hash, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}))

/* Absorption moves no photon, but it decides who survives roulette. */
static void add_domain(uLong *hash, const Simulation *s) {
    const Volume *volume = &s->volume;
    size_t voxels = volume_voxels(volume);
    bool roulette = s->min_weight > 0;
    ADD_NUMBERS(hash, volume->size[0], volume->size[1], volume->size[2], s->voxel_mm);
    add_bytes(hash, volume->labels, voxels * (size_t)volume->label_bytes);
    add_bytes(hash, volume->split, voxels * sizeof *volume->split);
    for (size_t i = 0; volume->mixed && i < voxels; i++)
        ADD_NUMBERS(hash, volume->mixed[i].other, volume->mixed[i].share);
    for (int property = 0; property < PROPERTIES; property++)
        if (property != PROPERTY_MUA || roulette)
            add_bytes(hash, volume->property[property], voxels * sizeof(float));
    for (const Medium *m = s->media; m < s->media + s->media_count; m++)
        ADD_NUMBERS(hash, roulette ? m->mua : 0, m->mus, m->g, m->n);
    add_bytes(hash, s->phase_table.values, s->phase_table.count * sizeof(double));
    add_bytes(hash, s->mie, (size_t)(s->media_count - 1) * MIE_ANGLES * sizeof *s->mie);
    for (int face = 0; face < FACES; face++)
        ADD_NUMBERS(hash, s->faces[face], s->detecting_faces[face]);
}

static void add_optodes(uLong *hash, const Simulation *s) {
    for (const Source *source = s->sources; source < s->sources + s->source_count; source++) {
        ADD_NUMBERS(hash, source->type, source->focal_length, source->weight);
        add_bytes(hash, source->position, sizeof source->position);
        add_bytes(hash, source->direction, sizeof source->direction);
        add_bytes(hash, source->param1, sizeof source->param1);
        add_bytes(hash, source->param2, sizeof source->param2);
    }
    const uint32_t *size = s->pattern_size;
    add_bytes(hash, s->pattern, sizeof(float) * size[0] * size[1] * size[2] * s->pattern_count);
    add_bytes(hash, s->angle_table.values, s->angle_table.count * sizeof(double));
    add_bytes(hash, s->stokes, sizeof s->stokes);
    add_bytes(hash, s->detectors, s->detector_count * sizeof *s->detectors);
}

uint32_t baseline_stamp(const Simulation *simulation) {
    const Simulation *s = simulation;
    /* The end is a sum of gates, whose last bits change with their number. */
    float end = (float)time_end(s);
    uLong hash = 0;
    ADD_NUMBERS(&hash, KERNEL_VERSION, s->execution.precision, end, s->min_weight,
                (double)s->max_events, s->isotropic_after, s->fresnel, s->specular, s->void_time,
                s->max_void_steps);
    add_domain(&hash, s);
    add_optodes(&hash, s);
    return ((uint32_t)hash | STAMP_PRESENT) & ~STAMP_TRUNCATED;
}
