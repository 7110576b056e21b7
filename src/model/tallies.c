#include "model/tallies.h"

const ScoreTraits SCORES[SCORE_KINDS] = {
    [SCORE_FLUENCE] = {"fluence", "fluence", "1/mm^2", "voxel", -2, .is_density = true},
    [SCORE_ABSORPTION] = {"absorption", "absorbed fraction", "1", "1", 0, .is_density = false},
    [SCORE_PATH_LENGTH] = {"pathlength", "weighted path length", "voxel", "voxel", 0,
                           .is_density = false},
    [SCORE_DETECTED_PATH] = {"jacobian", "path", "mm", "voxel", 1, .needs_replay = true},
    [SCORE_DETECTED_SCATTERS] = {"jacobian", "scatterings", "1", "1", 0, .needs_replay = true},
    [SCORE_DETECTED_MOMENTUM] = {"jacobian", "momentum transfer", "1", "1", 0,
                                 .needs_replay = true},
    [SCORE_DETECTED_D_MUS] = {"jacobian_mus", "scatterings / mus - path", "mm", "voxel", 1,
                              .needs_replay = true},
};

const char *const IMPORTANCE_CHOICES[] = {"auto", "none", "detectors", "volume", NULL};
const char *const *const IMPORTANCE_NAMES = IMPORTANCE_CHOICES + 1;

Mesh mesh_on(Mesh wanted, const uint32_t size[3]) {
    for (int axis = 0; axis < 3; axis++) {
        if (!wanted.extent[axis])
            wanted.extent[axis] = size[axis];
        if (!wanted.bin[axis])
            wanted.bin[axis] = 1;
        if (wanted.bin[axis] > wanted.extent[axis])
            wanted.bin[axis] = wanted.extent[axis];
    }
    return wanted;
}

bool mesh_is_grid(const Mesh *mesh, const uint32_t size[3]) {
    return mesh_bins(mesh) == (size_t)size[0] * size[1] * size[2];
}

size_t first_voxel_of_bin(const Mesh *mesh, const uint32_t size[3], size_t bin) {
    size_t voxel = 0, stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        voxel += (mesh->first[axis] + bin % bins_along(mesh, axis) * mesh->bin[axis]) * stride;
        bin /= bins_along(mesh, axis);
        stride *= size[axis];
    }
    return voxel;
}
