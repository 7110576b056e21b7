/* The grid on which a result's volumes lie. */
#include "base/system.h"
#include "result/parts.h"

#include <stdlib.h>

typedef struct {
    const Volume *volume;
    const Mesh *mesh;
    BinnedGrid *grid;
} Binning;

/* A split voxel whose lower side is the outside counts as its upper side's tissue. */
static uint32_t tissue_label(const Volume *volume, size_t voxel) {
    uint32_t label = volume_label(volume, voxel);
    return label || !volume->split ? label : volume->split[voxel].upper;
}

/* Boyer and Moore's vote finds the label of most of the tissue, if there is one. */
static void survey_bin(const Binning *binning, size_t bin, const uint32_t index[3]) {
    const Mesh *mesh = binning->mesh;
    const uint32_t *size = binning->volume->size;
    size_t span[3], first = first_voxel_of_bin(mesh, size, bin), chosen = first, lead = 0;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t left = mesh->extent[axis] - index[axis] * mesh->bin[axis];
        span[axis] = left < mesh->bin[axis] ? left : mesh->bin[axis];
    }
    for (size_t row = 0; row < span[1] * span[2]; row++)
        for (size_t x = 0; x < span[0]; x++) {
            size_t voxel = first + (row / span[1] * size[1] + row % span[1]) * size[0] + x;
            uint32_t label = tissue_label(binning->volume, voxel);
            if (!label)
                continue;
            binning->grid->tissue[bin]++;
            chosen = lead ? chosen : voxel;
            lead = label == tissue_label(binning->volume, chosen) ? lead + 1 : lead - 1;
        }
    binning->grid->typical[bin] = (uint32_t)chosen;
    Volume *bins = &binning->grid->volume;
    uint32_t label = tissue_label(binning->volume, chosen);
    memcpy((char *)bins->labels + bin * (size_t)bins->label_bytes, &label,
           (size_t)bins->label_bytes);
}

static void survey_layer(void *shared, size_t z) {
    const Binning *binning = shared;
    const uint32_t *size = binning->grid->volume.size;
    size_t bin = z * size[0] * size[1];
    for (uint32_t y = 0; y < size[1]; y++)
        for (uint32_t x = 0; x < size[0]; x++)
            survey_bin(binning, bin++, (uint32_t[]){x, y, (uint32_t)z});
}

bool binned_grid_new(BinnedGrid *grid, const Scene *scene, const Mesh *mesh, Log *log) {
    const Volume *volume = &scene->volume;
    *grid = (BinnedGrid){.volume = *volume};
    for (int axis = 0; axis < 3; axis++) {
        grid->bin_mm[axis] = mesh->bin[axis] * scene->voxel_mm;
        grid->start_mm[axis] = mesh->first[axis] * scene->voxel_mm;
    }
    if (mesh_is_grid(mesh, volume->size))
        return true;
    size_t bins = mesh_bins(mesh);
    grid->volume = (Volume){.size = {bins_along(mesh, 0), bins_along(mesh, 1), bins_along(mesh, 2)},
                            .label_bytes = volume->label_bytes,
                            .labelled = volume->labelled};
    /* One block, so that `tissue` alone says whether the grid owns anything. */
    grid->tissue =
        allocate(log, bins, 2 * sizeof(uint32_t) + (size_t)volume->label_bytes, "the bins");
    if (!grid->tissue)
        return false;
    grid->typical = grid->tissue + bins;
    grid->volume.labels = grid->typical + bins;
    parallel_for(grid->volume.size[2], 0, survey_layer, &(Binning){volume, mesh, grid});
    return true;
}
