#include "importance/on_host.h"

#include "importance/plan.h"

#define LANES 4
#define HALF 0
#include "kernels/targets/cpu.h"

#include "kernels/kernel.h"

float portable_log2(float x) { return fast_log2(x); }

double importance_of(const ImportancePlan *plan, const Scene *scene, uint32_t map,
                     const double point[3], double time) {
    Vector at = vector_of((float)point[0], (float)point[1], (float)point[2]);
    float optical_path = (float)(time * LIGHT_SPEED / scene->voxel_mm);
    float level = importance_at(&plan->maps[map], (const u32 *)plan->levels, at, optical_path).level;
    return exp2(fmin(fmax(level, LOWEST_LEVEL), HIGHEST_LEVEL));
}

/* Follows a ray straight on, to one transport path into the tissue or to the last that it meets. */
static bool follow_ray(const Scene *scene, Ray ray, RaySample *sample) {
    const double step = 0.25;
    const uint32_t *size = scene->volume.size;
    const double from[] = {ray.position.x, ray.position.y, ray.position.z};
    const double along[] = {ray.direction.x, ray.direction.y, ray.direction.z};
    double near = 0, far = INFINITY, depth = 0;
    for (int axis = 0; axis < 3; axis++)
        if (along[axis] != 0) {
            near = fmax(near, ((along[axis] > 0 ? 0 : size[axis]) - from[axis]) / along[axis]);
            far = fmin(far, ((along[axis] > 0 ? size[axis] : 0) - from[axis]) / along[axis]);
        }
    bool met = false;
    for (size_t i = 0; ((double)i + 0.5) * step < far - near && depth < 1; i++) {
        double point[3];
        int64_t at[3];
        for (int axis = 0; axis < 3; axis++) {
            point[axis] = from[axis] + (near + ((double)i + 0.5) * step) * along[axis];
            at[axis] = (int64_t)floor(fmin(fmax(point[axis], -1), size[axis]));
        }
        if (!volume_label_at(&scene->volume, at)) {
            if (met)
                break;
            continue;
        }
        if (!met)
            memcpy(sample->entry, point, sizeof point);
        memcpy(sample->point, point, sizeof point);
        met = true;
        Medium medium = voxel_medium(scene, (size_t)((at[2] * size[1] + at[1]) * size[0] + at[0]));
        depth += (medium.mua + medium.mus * (1 - medium.g)) * scene->voxel_mm * step;
    }
    return met;
}

size_t sample_rays(const PackedScene *packed, const Scene *scene, uint32_t first, uint32_t sources,
                   RaySample *samples, size_t count) {
    World world = {.params = &packed->params, .tables = packed->tables.data};
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        Stream stream = stream_of(0, i);
        Ray ray = draw_ray(&world, TABLE(&world, Emitter, sources) + first + i % sources, &stream);
        samples[found].weight = fabsf(ray.weight) * packed->params.per_full_weight;
        found += samples[found].weight > 0 && follow_ray(scene, ray, &samples[found]);
    }
    return found;
}
