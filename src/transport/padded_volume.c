/* The voxels as the kernel reads them: labels and media, inside a wall. */
#include "base/system.h"
#include "transport/layout.h"
#include "transport/packed_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Optics optics_of(Medium medium, double voxel_mm) {
    const double ln_2 = 0.6931471805599453;
    return (Optics){.mua = (float)fmin(medium.mua * voxel_mm, 1e30),
                    .free_path = (float)(ln_2 / fmin(fmax(medium.mus * voxel_mm, 1e-24), 1e24)),
                    .spread = (float)(1 - medium.g),
                    .n = (float)medium.n};
}

static size_t voxel_words(u64 features) {
    if (features & FEATURE(VOXEL_G_N))
        return 4;
    if (features & FEATURE(VOXEL_MEDIA))
        return 2;
    return features & FEATURE(MIXED) ? 1 : 0;
}

static void write_voxel_data(const Problem *problem, size_t voxel, u32 *words, size_t count) {
    const Volume *volume = &problem->scene->volume;
    bool in_cavity = volume->surface.kinds && volume->surface.kinds[voxel] == VOXEL_CAVITY;
    if (volume->mixed) {
        words[0] = volume->mixed[voxel].other | (u32)volume->mixed[voxel].share << 8;
    } else if (volume_label(volume, voxel) || in_cavity || volume->property[PROPERTY_N]) {
        Optics optics = optics_of(in_cavity ? cavity_medium(problem->scene)
                                            : voxel_medium(problem->scene, voxel),
                                  problem->scene->voxel_mm);
        memcpy(words, &optics, count * sizeof *words);
        /* Rounding by 1e-6 leaves room for embed_labels. */
        for (size_t i = 0; count == 2 && i < count; i++)
            words[i] = (words[i] + EMBEDDED_MASK / 2) & ~(u32)EMBEDDED_MASK;
    }
}

/* What one plane of voxels says about the scattering. */
typedef struct {
    double mus_sum, tissue, largest_mus;
} Survey;

typedef struct {
    PackedScene *packed;
    const Problem *problem;
    Survey *surveys;
} Padding;

static void copy_labels(const Volume *volume, size_t from, const PackedScene *packed, size_t to) {
    size_t bytes = packed->params.grid.label_bytes;
    uint8_t *row = (uint8_t *)packed->labels.data + to * bytes;
    if ((size_t)volume->label_bytes == bytes) {
        memcpy(row, (const uint8_t *)volume->labels + from * bytes, volume->size[0] * bytes);
        return;
    }
    for (size_t x = 0; x < volume->size[0]; x++) {
        uint32_t label = volume_label(volume, from + x);
        memcpy(row + x * bytes, &label, bytes); /* little-endian, like every device */
    }
}

static void mark_surface(const Volume *volume, size_t from, const PackedScene *packed, size_t to) {
    const Params *params = &packed->params;
    size_t bytes = params->grid.label_bytes;
    for (size_t x = 0; volume->surface.kinds && x < volume->size[0]; x++) {
        uint8_t kind = volume->surface.kinds[from + x];
        if (kind != VOXEL_WHOLE)
            memcpy((uint8_t *)packed->labels.data + (to + x) * bytes,
                   &(u32){kind == VOXEL_CUT ? params->grid.wall - 1 : params->cavity}, bytes);
    }
}

static void survey_row(const Problem *problem, size_t from, Survey *survey) {
    const Volume *volume = &problem->scene->volume;
    /* Only the mean of labelled media is needed, and a sample gives it. */
    size_t step = volume->property[PROPERTY_MUS] ? 1 : 7;
    for (size_t voxel = from; voxel < from + volume->size[0]; voxel += step) {
        if (!volume_label(volume, voxel))
            continue;
        double mus = voxel_medium(problem->scene, voxel).mus * problem->scene->voxel_mm;
        survey->mus_sum += mus;
        survey->tissue++;
        if (mus > survey->largest_mus)
            survey->largest_mus = mus;
    }
}

static void pad_plane(void *shared, size_t z) {
    const Padding *padding = shared;
    const PackedScene *packed = padding->packed;
    const Grid *grid = &packed->params.grid;
    size_t words = voxel_words(packed->params.features);
    Survey survey = {0};
    for (size_t y = 0; y < grid->size_y; y++) {
        size_t from = (z * grid->size_y + y) * grid->size_x;
        size_t to = (z + 1) * grid->stride_z + (y + 1) * grid->stride_y + 1;
        copy_labels(&padding->problem->scene->volume, from, packed, to);
        mark_surface(&padding->problem->scene->volume, from, packed, to);
        survey_row(padding->problem, from, &survey);
        for (size_t x = 0; words && x < grid->size_x; x++)
            write_voxel_data(padding->problem, from + x,
                             (u32 *)packed->voxel_data.data + (to + x) * words, words);
    }
    padding->surveys[z] = survey;
}

static void sum_surveys(PackedScene *packed, const Problem *problem, const Survey *surveys) {
    Survey all = {0};
    for (size_t z = 0; z < packed->params.grid.size_z; z++) {
        all.mus_sum += surveys[z].mus_sum;
        all.tissue += surveys[z].tissue;
        all.largest_mus = fmax(all.largest_mus, surveys[z].largest_mus);
    }
    for (size_t i = 1;
         !problem->scene->volume.property[PROPERTY_MUS] && i < problem->scene->media_count; i++)
        all.largest_mus =
            fmax(all.largest_mus, problem->scene->media[i].mus * problem->scene->voxel_mm);
    packed->mean_mus = all.mus_sum / fmax(all.tissue, 1);
    /* A leg may pass through any voxel's medium, so the densest one sets its length. */
    packed->params.longest_leg = (float)fmin(256, 16384 / fmin(fmax(all.largest_mus, 1), 1e24));
}

/* The scattering for each face that a photon crosses decides the tuning. */
static void survey_layers(PackedScene *packed, const Scene *scene) {
    Vector per_edge = packed->params.per_edge;
    double faces = fmax((per_edge.x + per_edge.y + per_edge.z) / 3, 1e-6);
    for (uint32_t i = 0; i < scene->layer_count; i++)
        packed->mean_mus +=
            scene->media[scene->layers[i].label].mus * scene->voxel_mm / faces / scene->layer_count;
}

bool pad_volume(PackedScene *packed, const Problem *problem, Log *log) {
    if (problem->scene->layers) {
        survey_layers(packed, problem->scene);
        return true;
    }
    Grid *grid = &packed->params.grid;
    /* The CPU reads a whole word at each label. */
    packed->labels.bytes = ((size_t)grid->voxels * grid->label_bytes + 7) / 4 * 4;
    packed->voxel_data.bytes = grid->voxels * voxel_words(packed->params.features) * sizeof(u32);
    packed->labels.data = allocate(log, packed->labels.bytes, 1, "the padded volume");
    packed->voxel_data.data = allocate(log, packed->voxel_data.bytes, 1, "the voxels' own media");
    Padding padding = {packed, problem, allocate(log, grid->size_z, sizeof(Survey), "the volume")};
    bool ok = packed->labels.data && packed->voxel_data.data && padding.surveys;
    if (ok) {
        /* Whole words of the wall's label. */
        u32 walls = grid->wall * (0xffffffffU / (0xffffffffU >> (32 - 8 * grid->label_bytes)));
        for (size_t i = 0; i < packed->labels.bytes / sizeof walls; i++)
            ((u32 *)packed->labels.data)[i] = walls;
        parallel_for(grid->size_z, grid->voxels < 1 << 20 ? 1 : 0, pad_plane, &padding);
        sum_surveys(packed, problem, padding.surveys);
    }
    free(padding.surveys);
    return ok && pack_cuts(packed, problem->scene, log);
}

typedef struct {
    const PackedScene *packed;
    u32 *embedded;
} Embedding;

static void embed_plane(void *shared, size_t z) {
    const Embedding *embed = shared;
    const PackedScene *packed = embed->packed;
    const Grid *grid = &packed->params.grid;
    for (size_t y = 0; y < grid->size_y + 2; y++)
        for (size_t x = 0; x < grid->size_x + 2; x++) {
            size_t voxel = x + y * grid->stride_y + z * grid->stride_z;
            u32 entry = ((const uint8_t *)packed->labels.data)[voxel];
            const u32 *from = (const u32 *)packed->voxel_data.data + 2 * voxel;
            u32 *to = embed->embedded + 2 * cell_at(&packed->params, x, y, z);
            to[0] = from[0] | entry >> 4;
            to[1] = from[1] | (entry & EMBEDDED_MASK);
        }
}

bool embed_labels(PackedScene *packed, Log *log) {
    bool moves = packed->params.features & FEATURE(BRICKS);
    Embedding embed = {packed,
                       moves ? allocate(log, packed->voxel_data.bytes, 1, "the voxels' own media")
                             : packed->voxel_data.data};
    if (!embed.embedded)
        return false;
    parallel_for(packed->params.grid.size_z + 2, 0, embed_plane, &embed);
    if (moves)
        free(packed->voxel_data.data);
    packed->voxel_data.data = embed.embedded;
    return true;
}
