/* The reach of fp16. doc/precision.md has the measurements behind the limits. */
#include "engine/engine.h"

#include <stdio.h>

#define DENSEST_MUS 100.0 /* per voxel length */
#define LARGEST_G 0.999
#define SMALLEST_G (-0.9)

static bool beyond_reach(Medium medium, double voxel_mm) {
    bool scatters = medium.mus * voxel_mm > 1e-6 && medium.g != 1;
    return medium.mus * voxel_mm > DENSEST_MUS ||
           (scatters && (medium.g > LARGEST_G || medium.g < SMALLEST_G));
}

static bool warn_of(const char *name, Medium medium, double voxel_mm, Log *log) {
    return warn(log,
                "%s, with mus x LengthUnit = %g and g = %g, is beyond the reach of fp16 (up to %g, "
                "and g from %g to %g); use --precision fp32",
                name, medium.mus * voxel_mm, medium.g, DENSEST_MUS, SMALLEST_G, LARGEST_G);
}

bool engine_check_precision(const Simulation *simulation, Log *log) {
    if (simulation->execution.precision != PRECISION_FP16)
        return true;
    const Volume *volume = &simulation->volume;
    char name[96];
    for (size_t voxel = 0; voxel < volume_voxels(volume); voxel++) {
        uint32_t label = volume_label(volume, voxel);
        Medium medium = voxel_medium(simulation, voxel);
        if (!label || !beyond_reach(medium, simulation->voxel_mm))
            continue;
        if (volume->labelled)
            (void)snprintf(name, sizeof name, "medium %u", label);
        else
            (void)snprintf(name, sizeof name, "the medium of voxel (%zu, %zu, %zu)",
                           voxel % volume->size[0], voxel / volume->size[0] % volume->size[1],
                           voxel / volume->size[0] / volume->size[1]);
        return warn_of(name, medium, simulation->voxel_mm, log);
    }
    return true;
}
