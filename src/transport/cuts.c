/* The voxels that a true surface cuts, as kernels/surfaces.h reads them. */
#include "base/system.h"
#include "transport/layout.h"
#include "transport/packed_scene.h"

enum { CUTS_A_TASK = 1 << 12 };

typedef struct {
    const Scene *scene;
    const Grid *grid;
    CutVoxel *rows;
} Cutting;

static void indices_of(const Volume *volume, size_t voxel, int64_t at[3]) {
    for (int axis = 0; axis < 3; axis++) {
        at[axis] = (int64_t)(voxel % volume->size[axis]);
        voxel /= volume->size[axis];
    }
}

static u32 padded(const Cutting *cutting, size_t voxel) {
    int64_t at[3];
    indices_of(&cutting->scene->volume, voxel, at);
    return (u32)(at[0] + 1 + (at[1] + 1) * cutting->grid->stride_y +
                 (at[2] + 1) * cutting->grid->stride_z);
}

/* The nearest voxel that is wholly outside, within two; among equals, the most nearly straight out.
 * 0 if there is none. */
static u32 outlet_of(const Cutting *cutting, const Cut *cut, Vector outward) {
    const Volume *volume = &cutting->scene->volume;
    int64_t at[3];
    indices_of(volume, cut->voxel, at);
    u32 outlet = 0;
    float least = INFINITY;
    for (int reach = 1; reach <= 2 && !outlet; reach++)
        for (int64_t z = at[2] - reach; z <= at[2] + reach; z++)
            for (int64_t y = at[1] - reach; y <= at[1] + reach; y++)
                for (int64_t x = at[0] - reach; x <= at[0] + reach; x++) {
                    if (x < 0 || y < 0 || z < 0 || x >= volume->size[0] || y >= volume->size[1] ||
                        z >= volume->size[2])
                        continue;
                    size_t voxel = (size_t)((z * volume->size[1] + y) * volume->size[0] + x);
                    if (volume->surface.kinds[voxel] != VOXEL_WHOLE || volume_label(volume, voxel))
                        continue;
                    Vector off = {(float)(x - at[0]) - outward.x, (float)(y - at[1]) - outward.y,
                                  (float)(z - at[2]) - outward.z};
                    float distance = off.x * off.x + off.y * off.y + off.z * off.z;
                    if (distance < least) {
                        least = distance;
                        outlet = padded(cutting, voxel);
                    }
                }
    return outlet;
}

/* A trilinear field is steepest at a corner, where its gradient is the rise along the three edges.
 */
static double steepest_slope(const int16_t field[8]) {
    double most = 1;
    for (int corner = 0; corner < 8; corner++) {
        double squares = 0;
        for (int bit = 1; bit < 8; bit *= 2)
            squares += (double)(field[corner ^ bit] - field[corner]) *
                       (field[corner ^ bit] - field[corner]);
        most = squares > most ? squares : most;
    }
    return sqrt(most);
}

static CutVoxel row_of(const Cutting *cutting, const Cut *cut) {
    /* A Walsh transform: entry i becomes the factor of the coordinates whose bits are in i. */
    double factors[8], scale = 1 / steepest_slope(cut->field);
    for (int i = 0; i < 8; i++)
        factors[i] = cut->field[i] * scale;
    for (int bit = 1; bit < 8; bit *= 2)
        for (int i = 0; i < 8; i++)
            if (i & bit) {
                double low = factors[i ^ bit], high = factors[i];
                factors[i ^ bit] = (low + high) / 2;
                factors[i] = high - low;
            }
    CutVoxel row = {.centre = (float)factors[0],
                    .slope = {(float)factors[1], (float)factors[2], (float)factors[4]},
                    .twist = {(float)factors[6], (float)factors[5], (float)factors[3]},
                    .xyz = (float)factors[7],
                    .voxel = padded(cutting, cut->voxel)};
    for (int side = 0; side < 2; side++) {
        row.label[side] =
            cut->label[side] == CAVITY_LABEL ? cutting->scene->media_count : cut->label[side];
        row.donor[side] = padded(cutting, cut->donor[side]);
        float sign = side ? 1.0f : -1.0f;
        if (!cut->label[side])
            row.outlet = outlet_of(
                cutting, cut, (Vector){sign * row.slope.x, sign * row.slope.y, sign * row.slope.z});
    }
    return row;
}

static void fill_rows(void *shared, size_t task) {
    const Cutting *cutting = shared;
    const Surface *surface = &cutting->scene->volume.surface;
    for (size_t i = task * CUTS_A_TASK; i < (task + 1) * CUTS_A_TASK && i < surface->cut_count; i++)
        cutting->rows[i] = row_of(cutting, &surface->cuts[i]);
}

u32 cut_slots(const Surface *surface) {
    u32 slots = 16;
    while (slots < 2 * surface->cut_count)
        slots *= 2;
    return slots;
}

bool pack_cuts(PackedScene *packed, const Scene *scene, Log *log) {
    const Surface *surface = &scene->volume.surface;
    u32 size = packed->params.cut_slots;
    packed->cuts.bytes =
        surface->cut_count ? size * sizeof(u32) + surface->cut_count * sizeof(CutVoxel) : 0;
    u32 *slots = packed->cuts.data = allocate(log, packed->cuts.bytes, 1, "the surface");
    if (!slots || !surface->cut_count)
        return slots != NULL;
    Cutting cutting = {scene, &packed->params.grid, (CutVoxel *)(slots + size)};
    parallel_for((surface->cut_count + CUTS_A_TASK - 1) / CUTS_A_TASK, 0, fill_rows, &cutting);
    for (size_t i = 0; i < surface->cut_count; i++) {
        u32 slot = (u32)((u64)(cutting.rows[i].voxel * GOLDEN_32) * size >> 32);
        while (slots[slot])
            slot = (slot + 1) & (size - 1);
        slots[slot] = (u32)i + 1;
    }
    return true;
}
