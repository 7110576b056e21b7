#include "geometry/surface.h"

#include "base/system.h"

#include <stdlib.h>

enum { TASK_CUTS = 1 << 13 };

static void measure_cuts(void *shared, size_t task) {
    const Surface *surface = shared;
    for (size_t i = task * TASK_CUTS; i < surface->cut_count && i < (task + 1) * TASK_CUTS; i++) {
        Cut *cut = &surface->cuts[i];
        bool lit = cut->label[0] && cut->label[1];
        cut->lit_share = lit ? 1 : (float)side_share(cut->field, cut->label[1] != 0);
        surface->kinds[cut->voxel] = VOXEL_CUT;
    }
}

static bool has_whole_outside(const Volume *volume) {
    size_t voxels = volume->survey.has_outside ? volume_voxels(volume) : 0;
    for (size_t voxel = 0; voxel < voxels; voxel++)
        if (voxel_is_outside(volume, voxel))
            return true;
    return false;
}

bool is_smoothed(const Scene *scene) {
    return !scene->staircase && !scene->volume.mixed && !scene->layer_count;
}

bool settle_surface(Scene *scene, bool exact, Log *log) {
    Volume *volume = &scene->volume;
    Surface *surface = &volume->surface;
    if (is_smoothed(scene) && !exact && !smooth_staircase(scene, log))
        return false;
    if (surface->cut_count || (is_smoothed(scene) && volume->survey.has_outside)) {
        surface->kinds = allocate(log, volume_voxels(volume), 1, "the surfaces");
        if (!surface->kinds || (is_smoothed(scene) && !mark_cavities(scene, log)))
            return false;
        parallel_for((surface->cut_count + TASK_CUTS - 1) / TASK_CUTS, 0, measure_cuts, surface);
        if (!surface->cut_count && !surface->has_cavity)
            surface_free(surface);
    }
    volume->survey.has_open_outside = has_whole_outside(volume);
    return true;
}

static bool ranks_agree(const Scene *base, const Scene *scene) {
    if (base->volume.property[PROPERTY_N])
        return base->fresnel == scene->fresnel;
    Log quiet = {0};
    uint16_t *before = rank_media(base, &quiet), *now = rank_media(scene, &quiet);
    size_t bytes = (base->volume.survey.largest_label + 1) * sizeof *now;
    bool agree = before && now && memcmp(before, now, bytes) == 0;
    free(before);
    free(now);
    return agree;
}

bool surface_suits(const Scene *base, const Scene *scene, bool exact) {
    if (!is_smoothed(base))
        return true;
    for (int face = 0; face < FACES; face++)
        if (face_is_open(base, face) != face_is_open(scene, face) ||
            (base->faces[face] == FACE_CYCLIC) != (scene->faces[face] == FACE_CYCLIC))
            return false;
    return exact || ranks_agree(base, scene);
}

bool detach_surface(Volume *volume, bool exact, Log *log) {
    const Surface lent = volume->surface;
    Surface *own = &volume->surface;
    *own = (Surface){0};
    if (!exact || !lent.cut_count)
        return true;
    if (!(own->cuts = allocate(log, lent.cut_count, sizeof(Cut), "the surfaces")))
        return false;
    own->cut_count = lent.cut_count;
    for (size_t i = 0; i < lent.cut_count; i++) {
        own->cuts[i] = lent.cuts[i];
        for (int side = 0; side < 2; side++)
            if (own->cuts[i].label[side] == CAVITY_LABEL)
                own->cuts[i].label[side] = 0;
    }
    return true;
}

void surface_free(Surface *surface) {
    free(surface->kinds);
    free(surface->cuts);
    *surface = (Surface){0};
}
