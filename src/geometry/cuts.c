#include "geometry/cuts.h"

#include <stdlib.h>

void add_cut(CutList *list, Cut cut) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 256;
        Cut *grown = realloc(list->cuts, capacity * sizeof cut);
        if (!grown) {
            list->failed = true;
            return;
        }
        list->cuts = grown;
        list->capacity = capacity;
    }
    list->cuts[list->count++] = cut;
}

static int by_voxel(const void *a, const void *b) {
    uint32_t first = ((const Cut *)a)->voxel, second = ((const Cut *)b)->voxel;
    return (first > second) - (first < second);
}

/* Sorts by the voxel, 11 bits at a time from the lowest. The result is in `to`. */
static void sort_cuts(Cut *from, Cut *to, size_t count) {
    enum { BITS = 11, DIGITS = 1 << BITS };
    for (int shift = 0; shift < 32; shift += BITS) {
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].voxel >> shift) % DIGITS + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].voxel >> shift) % DIGITS]++] = from[i];
        Cut *sorted = to;
        to = from;
        from = sorted;
    }
}

bool gather_cuts(Surface *surface, CutList *lists, size_t count, Log *log) {
    size_t total = 0;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        total += lists[i].count;
        ok &= !lists[i].failed;
    }
    Cut *joined = ok && total ? malloc(total * sizeof(Cut)) : NULL;
    for (size_t i = 0, at = 0; i < count; at += lists[i++].count) {
        if (joined && lists[i].count)
            memcpy(joined + at, lists[i].cuts, lists[i].count * sizeof(Cut));
        free(lists[i].cuts);
    }
    free(surface->cuts);
    surface->cuts = joined ? malloc(total * sizeof(Cut)) : NULL;
    surface->cut_count = surface->cuts ? total : 0;
    if (surface->cuts)
        sort_cuts(joined, surface->cuts, total);
    free(joined);
    return (ok && surface->cut_count == total) ||
           fail(log, TURBID_NO_MEMORY, "out of memory for the surfaces");
}

/* Shrinks the box along an axis to where the field can be positive, and returns what share of its
 * length is left. Across the axis the field is bilinear, so it is largest on one of four edges. */
static float crop(float field[8], int axis) {
    int far = 1 << axis;
    float low = 1, high = 0;
    for (int i = 0; i < 8; i++) {
        float a = field[i], b = field[i | far];
        if (i & far || (a <= 0 && b <= 0))
            continue;
        float from = a > 0 ? 0 : a / (a - b), to = b > 0 ? 1 : a / (a - b);
        low = from < low ? from : low;
        high = to > high ? to : high;
    }
    for (int i = 0; i < 8; i++)
        if (!(i & far)) {
            float a = field[i], rise = field[i | far] - a;
            field[i] = a + low * rise;
            field[i | far] = a + high * rise;
        }
    return high > low ? high - low : 0;
}

/* The field is linear along each of a grid of lines, which run along its steepest axis. */
static float positive_share(float field[8]) {
    enum { LINES = 8 };
    float box = 1, steepest = -1;
    int along = 0;
    for (int axis = 0; axis < 3; axis++)
        box *= crop(field, axis);
    for (int axis = 0; axis < 3; axis++) {
        float slope = 0;
        for (int i = 0; i < 8; i++)
            slope += i >> axis & 1 ? field[i] : -field[i];
        if (fabsf(slope) > steepest) {
            steepest = fabsf(slope);
            along = axis;
        }
    }
    int u = 1 << (along + 1) % 3, v = 1 << (along + 2) % 3;
    float sums[LINES] = {0}, sum = 0;
    for (int j = 0; j < LINES; j++) {
        float t = ((float)j + 0.5f) / LINES, start[2], rise[2];
        for (int end = 0; end < 2; end++) {
            const float *f = field + (end << along);
            start[end] = f[0] + t * (f[v] - f[0]);
            rise[end] = f[u] + t * (f[u + v] - f[u]) - start[end];
        }
        for (int i = 0; i < LINES; i++) {
            float s = ((float)i + 0.5f) / LINES;
            float a = start[0] + s * rise[0], b = start[1] + s * rise[1];
            sums[i] += 0.5f * ((a + fabsf(a)) + (b + fabsf(b))) / (fabsf(a) + fabsf(b) + 1e-20f);
        }
    }
    for (int i = 0; i < LINES; i++)
        sum += sums[i];
    return box * sum / (LINES * LINES);
}

double side_share(const int16_t field[8], int side) {
    int sum = 0;
    for (int i = 0; i < 8; i++)
        sum += field[i];
    int smaller = sum < 0;
    float turned[8];
    for (int i = 0; i < 8; i++)
        turned[i] = (float)(smaller ? field[i] : -field[i]);
    double share = positive_share(turned);
    return side == smaller ? share : 1 - share;
}

const Cut *cut_at(const Volume *volume, size_t voxel) {
    const Surface *surface = &volume->surface;
    if (!surface->kinds || surface->kinds[voxel] != VOXEL_CUT)
        return NULL;
    return bsearch(&(Cut){.voxel = (uint32_t)voxel}, surface->cuts, surface->cut_count, sizeof(Cut),
                   by_voxel);
}

double lit_share(const Volume *volume, size_t voxel) {
    const Cut *cut = cut_at(volume, voxel);
    return cut ? cut->lit_share : (float)!voxel_is_outside(volume, voxel);
}

double tissue_share(const Volume *volume, size_t voxel) {
    const Cut *cut = cut_at(volume, voxel);
    if (!cut)
        return volume_label(volume, voxel) != 0;
    if (cut->label[0] != CAVITY_LABEL && cut->label[1] != CAVITY_LABEL)
        return cut->lit_share;
    return side_share(cut->field, is_tissue(cut->label[1]));
}

uint32_t tissue_label(const Volume *volume, size_t voxel) {
    uint32_t label = volume_label(volume, voxel);
    const Cut *cut = label ? NULL : cut_at(volume, voxel);
    return cut ? cut->label[is_tissue(cut->label[1])] : label;
}

Medium tissue_medium(const Scene *scene, size_t voxel) {
    const Cut *cut = volume_label(&scene->volume, voxel) ? NULL : cut_at(&scene->volume, voxel);
    if (!cut)
        return voxel_medium(scene, voxel);
    int side = is_tissue(cut->label[1]);
    return cut->donor[side] == voxel ? scene->media[cut->label[side]]
                                     : voxel_medium(scene, cut->donor[side]);
}

/* A corner on the surface is on neither side of it. */
static bool corner_has(const Volume *volume, const int64_t at[3], int corner, bool tissue) {
    const Cut *cut = volume_holds(volume, at) ? cut_at(volume, volume_voxel_at(volume, at)) : NULL;
    if (!cut)
        return (volume_label_at(volume, at) != 0) == tissue;
    return cut->field[corner] != 0 && is_tissue(cut->label[cut->field[corner] > 0]) == tissue;
}

bool face_leads_out(const Volume *volume, const int64_t at[3], int face) {
    int axis = face % 3;
    int64_t next[3] = {at[0], at[1], at[2]};
    next[axis] += face < 3 ? -1 : 1;
    for (int i = 0; i < 8; i++)
        if ((i >> axis & 1) == face / 3 && corner_has(volume, at, i, true) &&
            corner_has(volume, next, i ^ 1 << axis, false))
            return true;
    return false;
}
