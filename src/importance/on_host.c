#include "importance/on_host.h"

#include "importance/diffusion.h"
#include "importance/plan.h"

#define LANES 4
#define HALF 0
#include "kernels/targets/cpu.h"

#include "kernels/kernel.h"

float portable_log2(float x) { return fast_log2(x); }

double importance_of(const ImportancePlan *plan, const Scene *scene, uint32_t map,
                     const double point[3], double time) {
    Vector at =
        vector_of((float)(point[0] * edge_of(scene, 0)), (float)(point[1] * edge_of(scene, 1)),
                  (float)(point[2] * edge_of(scene, 2)));
    float optical_path = (float)(time * LIGHT_SPEED / scene->voxel_mm);
    float level =
        importance_at(&plan->maps[map], (const u32 *)plan->levels, at, optical_path).level;
    return exp2(fmin(fmax(level, LOWEST_LEVEL), HIGHEST_LEVEL));
}

/* Follows a ray straight on, to one transport path into the tissue or to the last that it meets. */
static bool follow_ray(const Scene *scene, Box bounds, Ray ray, RaySample *sample) {
    const double from[] = {ray.position.x, ray.position.y, ray.position.z};
    const double along[] = {ray.direction.x, ray.direction.y, ray.direction.z};
    double near = 0, far = INFINITY, depth = 0;
    for (int axis = 0; axis < 3; axis++)
        if (along[axis] != 0) {
            double low = (bounds.low[axis] - from[axis]) / along[axis];
            double high = (bounds.high[axis] - from[axis]) / along[axis];
            near = fmax(near, fmin(low, high));
            far = fmin(far, fmax(low, high));
        }
    double step = scene->layers ? fmin(0.02 / scene->voxel_mm, (far - near) / 8) : 0.25;
    bool met = false;
    for (size_t i = 0; step > 0 && ((double)i + 0.5) * step < far - near && depth < 1; i++) {
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = from[axis] + (near + ((double)i + 0.5) * step) * along[axis];
        Medium medium;
        if (!medium_at(scene, point, &medium)) {
            if (met)
                break;
            continue;
        }
        if (!met)
            memcpy(sample->entry, point, sizeof point);
        memcpy(sample->point, point, sizeof point);
        met = true;
        depth += (medium.mua + medium.mus * (1 - medium.g)) * scene->voxel_mm * step;
    }
    return met;
}

size_t sample_rays(const PackedScene *packed, const Scene *scene, uint32_t first, uint32_t sources,
                   RaySample *samples, size_t count) {
    World world = {.params = &packed->params, .tables = packed->tables.data};
    Box bounds = body_bounds(scene);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        Stream stream = stream_of(0, i);
        SourceRow source = TABLE(&world, PackedSource, sources) + first + i % sources;
        Ray ray = draw_ray(&world, source, &stream);
        ray.position = place_of_ray(&world, source->position, ray.position);
        samples[found].weight = fabsf(ray.weight) * packed->params.per_full_weight;
        found += samples[found].weight > 0 && follow_ray(scene, bounds, ray, &samples[found]);
    }
    return found;
}
