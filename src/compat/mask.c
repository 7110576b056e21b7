/* The detector marks of the mask dump. They only show where the detectors lie: detection itself
 * tests the exit point against the ball. */
#include "compat/layouts.h"

#include "geometry/body.h"
#include "geometry/cuts.h"

#include <math.h>

/* A voxel in which the tissue ends, or tissue with label 0 among its 26 neighbours. Layers
 * have no sides. */
static bool is_surface(const Scene *scene, const int64_t at[3]) {
    const Volume *volume = &scene->volume;
    const Cut *cut = cut_at(volume, volume_voxel_at(volume, at));
    if (cut && is_tissue(cut->label[0]) != is_tissue(cut->label[1]))
        return true;
    if (!volume_label_at(volume, at))
        return false;
    if (scene->layers)
        return at[2] == 0 || share_in_stack(scene, (uint32_t)at[2] + 1) == 0;
    for (int i = 0; i < 27; i++)
        if (!volume_label_at(
                volume, (int64_t[]){at[0] + i % 3 - 1, at[1] + i / 3 % 3 - 1, at[2] + i / 9 - 1}))
            return true;
    return false;
}

/* The ball reaches into the voxel, or, as in MCX's masks, comes within half a voxel of one corner
 * while the farthest is no more than a diagonal beyond it. */
static bool covers(const Scene *scene, const Detector *detector, const int64_t at[3]) {
    double to_box = 0, to_nearest = 0, to_farthest = 0;
    for (int axis = 0; axis < 3; axis++) {
        double edge = edge_of(scene, axis);
        double low = ((double)at[axis] - detector->position[axis]) * edge, high = low + edge;
        double nearest = fmin(low * low, high * high);
        to_box += low * high > 0 ? nearest : 0;
        to_nearest += nearest;
        to_farthest += fmax(low * low, high * high);
    }
    double radius = detector->radius;
    return sqrt(to_box) < radius ||
           (sqrt(to_nearest) < radius + 0.5 && sqrt(to_farthest) <= radius + sqrt(3) + 1e-4);
}

static void mark_ball(const Scene *scene, const Detector *detector, uint8_t *marks) {
    const Volume *volume = &scene->volume;
    int64_t first[3], end[3], at[3];
    for (int axis = 0; axis < 3; axis++) {
        double size = volume->size[axis], reach = detector->radius + 2;
        first[axis] = (int64_t)fmin(fmax(detector->position[axis] - reach, 0), size);
        end[axis] = (int64_t)fmin(fmax(detector->position[axis] + reach, 0), size);
    }
    for (at[2] = first[2]; at[2] < end[2]; at[2]++)
        for (at[1] = first[1]; at[1] < end[1]; at[1]++)
            for (at[0] = first[0]; at[0] < end[0]; at[0]++)
                if (covers(scene, detector, at) && is_surface(scene, at))
                    marks[(at[2] * volume->size[1] + at[1]) * volume->size[0] + at[0]] = 1;
}

uint8_t *detector_marks(const Simulation *simulation, Log *log) {
    uint8_t *marks =
        allocate(log, volume_voxels(&simulation->scene.volume), 1, "the detector marks");
    for (uint32_t d = 0; marks && d < simulation->scene.detector_count; d++)
        if (simulation->scene.detectors[d].radius > 0)
            mark_ball(&simulation->scene, &simulation->scene.detectors[d], marks);
    return marks;
}
