/* The grid on which a result's volumes lie. */
#include "base/system.h"
#include "geometry/body.h"
#include "geometry/cuts.h"
#include "result/parts.h"

#include <stdlib.h>

typedef struct {
    const Volume *volume;
    const Mesh *mesh;
    BinnedGrid *grid;
    double depth; /* where layers end within a voxel; otherwise infinite */
} Binning;

/* The last bin along an axis may be short. */
static void bin_span(const Mesh *mesh, size_t bin, size_t span[3]) {
    for (int axis = 0; axis < 3; axis++) {
        size_t left = mesh->extent[axis] - bin % bins_along(mesh, axis) * mesh->bin[axis];
        span[axis] = left < mesh->bin[axis] ? left : mesh->bin[axis];
        bin /= bins_along(mesh, axis);
    }
}

static double bin_tissue_share(const Volume *volume, const Mesh *mesh, size_t bin) {
    const uint32_t *size = volume->size;
    size_t span[3], first = first_voxel_of_bin(mesh, size, bin);
    bin_span(mesh, bin, span);
    double sum = 0;
    for (size_t row = 0; row < span[1] * span[2]; row++)
        for (size_t x = 0; x < span[0]; x++)
            sum += tissue_share(volume,
                                first + (row / span[1] * size[1] + row % span[1]) * size[0] + x);
    return sum / (double)(span[0] * span[1] * span[2]);
}

/* Boyer and Moore's vote finds the label of most of the tissue, if there is one. */
static void survey_bin(const Binning *binning, size_t bin) {
    const Mesh *mesh = binning->mesh;
    const uint32_t *size = binning->volume->size;
    size_t span[3], first = first_voxel_of_bin(mesh, size, bin), chosen = first, lead = 0;
    bin_span(mesh, bin, span);
    double lit = 0;
    for (size_t row = 0; row < span[1] * span[2]; row++)
        for (size_t x = 0; x < span[0]; x++) {
            size_t voxel = first + (row / span[1] * size[1] + row % span[1]) * size[0] + x;
            uint32_t label = tissue_label(binning->volume, voxel);
            size_t z = voxel / size[0] / size[1];
            lit += fmin(lit_share(binning->volume, voxel), fmax(binning->depth - (double)z, 0));
            if (!label)
                continue;
            chosen = lead ? chosen : voxel;
            lead = label == tissue_label(binning->volume, chosen) ? lead + 1 : lead - 1;
        }
    binning->grid->typical[bin] = (uint32_t)chosen;
    Volume *bins = &binning->grid->volume;
    uint32_t label = tissue_label(binning->volume, chosen);
    binning->grid->lit[bin] = (float)lit;
    bins->surface.kinds[bin] = !label && lit > 0 ? VOXEL_CAVITY : VOXEL_WHOLE;
    memcpy((char *)bins->labels + bin * (size_t)bins->label_bytes, &label,
           (size_t)bins->label_bytes);
}

static void survey_layer(void *shared, size_t z) {
    const Binning *binning = shared;
    const uint32_t *size = binning->grid->volume.size;
    size_t area = (size_t)size[0] * size[1];
    for (size_t bin = z * area; bin < (z + 1) * area; bin++)
        survey_bin(binning, bin);
}

bool binned_grid_new(BinnedGrid *grid, const Scene *scene, const Mesh *mesh, Log *log) {
    const Volume *volume = &scene->volume;
    *grid = (BinnedGrid){.volume = *volume};
    for (int axis = 0; axis < 3; axis++) {
        grid->bin_mm[axis] = mesh->bin[axis] * scene->voxel_mm * edge_of(scene, axis);
        grid->start_mm[axis] = mesh->first[axis] * scene->voxel_mm * edge_of(scene, axis);
    }
    double depth = stack_depth(scene);
    if (axis_collects(scene, 2) || depth >= volume->size[2] || depth == 0 ||
        fabs(depth - fmax(round(depth), 1)) <= SLIVER)
        depth = INFINITY;
    if (mesh_is_grid(mesh, volume->size) && isinf(depth))
        return true;
    size_t bins = mesh_bins(mesh);
    grid->volume = (Volume){.size = {bins_along(mesh, 0), bins_along(mesh, 1), bins_along(mesh, 2)},
                            .label_bytes = volume->label_bytes,
                            .labelled = volume->labelled};
    /* One block, so that `lit` alone says whether the grid owns anything. */
    size_t label_bytes = (size_t)volume->label_bytes;
    grid->lit = allocate(log, bins, sizeof(float) + sizeof(uint32_t) + label_bytes + 1, "the bins");
    if (!grid->lit)
        return false;
    grid->typical = (void *)(grid->lit + bins);
    grid->volume.labels = grid->typical + bins;
    grid->volume.surface.kinds = (uint8_t *)grid->volume.labels + bins * label_bytes;
    parallel_for(grid->volume.size[2], 0, survey_layer, &(Binning){volume, mesh, grid, depth});
    return true;
}

double lit_voxels(const BinnedGrid *grid, size_t bin) {
    return grid->lit ? grid->lit[bin] : lit_share(&grid->volume, bin);
}

bool add_tissue_share(Result *result, Log *log) {
    const Volume *volume = &result->simulation->scene.volume;
    const Mesh *mesh = &result->shape.mesh;
    const uint32_t *size = result->grid.volume.size;
    if (!volume->surface.cut_count || !result->shape.channels)
        return true;
    Array array = {.name = "tissue_share",
                   .type = TURBID_FLOAT32,
                   .rank = 3,
                   .shape = {size[2], size[1], size[0]},
                   .axes = {"z", "y", "x"},
                   .quantity = "share of the volume that is tissue",
                   .units = "1"};
    float *shares = result_add(result, array, log);
    for (size_t bin = 0, bins = volume_voxels(&result->grid.volume); shares && bin < bins; bin++)
        shares[bin] = (float)(result->grid.lit ? bin_tissue_share(volume, mesh, bin)
                                               : tissue_share(volume, bin));
    return shares != NULL;
}
