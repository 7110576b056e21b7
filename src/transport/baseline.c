#include "transport/baseline.h"

#include "transport/transport.h"

#include <zlib.h>

static void add_bytes(uLong *hash, const void *data, size_t bytes) {
    if (data)
        *hash = crc32_z(*hash, data, bytes);
}

#define ADD_NUMBERS(hash, ...)                                                                     \
    add_bytes(hash, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}))

/* The checksum of a volume's arrays, and their length. */
typedef struct {
    uint64_t serial;
    bool with_mua;
    uLong hash;
    size_t bytes;
} VoxelHash;

static void add_array(VoxelHash *sum, const void *data, size_t bytes) {
    add_bytes(&sum->hash, data, bytes);
    sum->bytes += data ? bytes : 0;
}

static VoxelHash hash_voxels(const Volume *volume, bool with_mua) {
    VoxelHash sum = {.serial = volume->serial, .with_mua = with_mua};
    size_t voxels = volume_voxels(volume);
    add_array(&sum, volume->labels, voxels * (size_t)volume->label_bytes);
    add_array(&sum, volume->surface.kinds, voxels);
    add_array(&sum, volume->surface.cuts, volume->surface.cut_count * sizeof(Cut));
    for (size_t i = 0; volume->mixed && i < voxels; i++)
        add_array(&sum, (double[]){volume->mixed[i].other, volume->mixed[i].share},
                  2 * sizeof(double));
    for (int property = 0; property < PROPERTIES; property++)
        if (property != PROPERTY_MUA || with_mua)
            add_array(&sum, volume->property[property], voxels * sizeof(float));
    return sum;
}

/* Absorption moves no photon, but it decides who splits and who survives roulette. */
static void add_domain(uLong *hash, const Simulation *s) {
    /* Kept, so that further runs on the same volume do not read its voxels again. */
    static _Thread_local VoxelHash last;
    const Volume *volume = &s->scene.volume;
    bool roulette = s->scene.min_weight > 0 || s->tallies.importance.kind != IMPORTANCE_NONE;
    ADD_NUMBERS(hash, volume->size[0], volume->size[1], volume->size[2], s->scene.voxel_mm);
    if (edge_of(&s->scene, 0) * edge_of(&s->scene, 1) * edge_of(&s->scene, 2) != 1)
        add_bytes(hash, s->scene.aspect, sizeof s->scene.aspect);
    for (uint32_t i = 0; i < s->scene.layer_count; i++)
        ADD_NUMBERS(hash, s->scene.layers[i].thickness, s->scene.layers[i].label);
    if (!volume->serial || last.serial != volume->serial || last.with_mua != roulette)
        last = hash_voxels(volume, roulette);
    *hash = crc32_combine(*hash, last.hash, (z_off_t)last.bytes);
    for (const Medium *m = s->scene.media; m < s->scene.media + s->scene.media_count; m++)
        ADD_NUMBERS(hash, roulette ? m->mua : 0, m->mus, m->g, m->n);
    add_bytes(hash, s->scene.phase_table.values, s->scene.phase_table.count * sizeof(double));
    for (uint32_t label = 0; s->scene.phase_tables && label < s->scene.media_count; label++)
        add_bytes(hash, s->scene.phase_tables[label].values,
                  s->scene.phase_tables[label].count * sizeof(double));
    add_bytes(hash, s->scene.mie,
              (size_t)(s->scene.media_count - 1) * MIE_ANGLES * sizeof *s->scene.mie);
    for (int face = 0; face < FACES; face++)
        ADD_NUMBERS(hash, s->scene.faces[face], s->scene.detecting_faces[face]);
}

static void add_optodes(uLong *hash, const Simulation *s) {
    /* The landing moves no photon, and only a run with tallies has one. */
    for (uint32_t i = 0; i < s->scene.source_count; i++) {
        Source source = s->scene.sources[i];
        memset(source.landing, 0, sizeof source.landing);
        add_bytes(hash, &source, sizeof source);
    }
    const uint32_t *size = s->scene.pattern_size;
    add_bytes(hash, s->scene.pattern,
              sizeof(float) * size[0] * size[1] * size[2] * s->scene.pattern_count);
    add_bytes(hash, s->scene.angle_table.values, s->scene.angle_table.count * sizeof(double));
    add_bytes(hash, s->scene.stokes, sizeof s->scene.stokes);
    add_bytes(hash, s->scene.detectors, s->scene.detector_count * sizeof *s->scene.detectors);
}

uint32_t baseline_stamp(const Simulation *simulation) {
    const Simulation *s = simulation;
    /* The end is a sum of gates, whose last bits change with their number. */
    float end = (float)time_end(&s->tallies);
    uLong hash = 0;
    ADD_NUMBERS(&hash, KERNEL_VERSION, s->run.precision, end, s->scene.min_weight,
                (double)s->scene.max_events, s->scene.isotropic_after, s->scene.fresnel,
                s->scene.specular, s->scene.specular_on_surface, s->scene.void_time,
                s->scene.max_void_steps);
    add_domain(&hash, s);
    add_optodes(&hash, s);
    const Tallies *t = &s->tallies;
    if (t->importance.kind != IMPORTANCE_NONE)
        ADD_NUMBERS(&hash, t->importance.kind, t->importance.detector, t->time_start, t->gates,
                    t->separate_sources);
    return ((uint32_t)hash & ~(STAMP_TRUNCATED | STAMP_IMPORTANCE)) | STAMP_PRESENT |
           (t->importance.kind == IMPORTANCE_DETECTORS ? STAMP_IMPORTANCE : 0);
}

bool paths_give_time(const Simulation *simulation) {
    const Volume *volume = &simulation->scene.volume;
    return volume->labelled && !volume->property[PROPERTY_N] && !volume->surface.has_cavity;
}

double time_from_paths(const Simulation *simulation, const float *paths) {
    double optical_path = 0;
    for (uint32_t label = 1; label < simulation->scene.media_count; label++)
        optical_path += simulation->scene.media[label].n * paths[label - 1];
    return optical_path * simulation->scene.voxel_mm / LIGHT_SPEED;
}

bool gate_of_time(const Simulation *simulation, double time, uint32_t *gate) {
    double index = floor((time - simulation->tallies.time_start) / simulation->tallies.gate_width);
    if (simulation->tallies.steady_state && index > 0)
        index = 0;
    if (!(index >= 0 && index < simulation->tallies.gates))
        return false;
    *gate = (uint32_t)index;
    return true;
}
