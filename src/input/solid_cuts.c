/* The cuts that curved and tilted solids make, in the order of painting. */
#include "input/solids.h"

#include <math.h>
#include <stdlib.h>

/* Along an axis of one voxel nothing varies, or light would be turned out of a 2-D domain. */
static bool varies_along(const Volume *volume, int axis) { return volume->size[axis] > 1; }

static int axes_of(const Volume *volume, const double vector[3]) {
    int count = 0;
    for (int axis = 0; axis < 3; axis++)
        count += vector[axis] != 0 && varies_along(volume, axis);
    return count;
}

bool makes_cuts(const Volume *volume, const Solid *solid) {
    if (solid->kind == SOLID_HALF_SPACE)
        return axes_of(volume, solid->vector) > 1;
    /* Anything thinner could pass between the corners. */
    bool thick = solid->kind != SOLID_BOX;
    for (int i = 0; i < 3; i++) {
        bool lengthwise = solid->vector[i] != 0 && solid->vector[(i + 1) % 3] == 0 &&
                          solid->vector[(i + 2) % 3] == 0;
        thick &= lengthwise || solid->size >= solid->aspect[i];
    }
    return solid->mesh || thick;
}

static bool has_voxel_caps(const Solid *solid) {
    const double *axis = solid->vector;
    return solid->kind == SOLID_CYLINDER && (axis[0] != 0) + (axis[1] != 0) + (axis[2] != 0) == 1;
}

/* Trilinear interpolation would move a surface inward by 1/12 of its curvature along each edge,
 * times that edge's square, so the radius is larger by that much. `outward` is from the centre or
 * the axis, and `along` is the unit axis, or zeros. */
static double widened_radius(const Solid *solid, const double outward[3], const double along[3]) {
    double extra = solid->kind == SOLID_SPHERE ? 1.0 / 3 : 1.0 / 6, length2 = dot(outward, outward);
    for (int i = 0; i < 3 && length2 > 0; i++)
        extra += (solid->aspect[i] * solid->aspect[i] - 1) / 6 *
                 fmax(1 - outward[i] * outward[i] / length2 - along[i] * along[i], 0);
    return sqrt(solid->size * solid->size + extra);
}

/* How far a point is inside. Outside it is negative, and never beyond the true distance in grid
 * coordinates. */
static double depth_in(const Solid *solid, const double point[3]) {
    if (solid->kind == SOLID_HALF_SPACE)
        return (dot(solid->vector, point) - solid->size) / sqrt(dot(solid->vector, solid->vector));
    double p[3], axis[3], outward[3];
    double longest = fmax(solid->aspect[0], fmax(solid->aspect[1], solid->aspect[2]));
    true_offsets(solid, point, p, axis);
    if (solid->kind == SOLID_SPHERE)
        return (widened_radius(solid, p, axis) - sqrt(dot(p, p))) / longest;
    double length = sqrt(dot(axis, axis)), along = dot(p, axis) / length;
    for (int i = 0; i < 3; i++) {
        axis[i] /= length;
        outward[i] = p[i] - along * axis[i];
    }
    double depth = widened_radius(solid, outward, axis) - sqrt(fmax(dot(p, p) - along * along, 0));
    return (has_voxel_caps(solid) ? depth : fmin(depth, fmin(along, length - along))) / longest;
}

static void find_field(const Volume *volume, const Solid *solid, const size_t at[3],
                       int16_t field[8]) {
    for (int i = 0; i < 8; i++) {
        if (solid->mesh) {
            field[i] = solid->mesh->field[sample_at(solid->mesh, at[0] + (i & 1),
                                                    at[1] + (i >> 1 & 1), at[2] + (i >> 2))];
            continue;
        }
        double corner[3];
        for (int axis = 0; axis < 3; axis++)
            corner[axis] = (double)at[axis] + (varies_along(volume, axis) ? i >> axis & 1 : 0.5);
        field[i] = field_of_distance(depth_in(solid, corner));
    }
}

/* Adds the solid to one side of a cut. */
static void widen(Cut *cut, int side, const int16_t field[8]) {
    for (int i = 0; i < 8; i++)
        if (side ? field[i] > cut->field[i] : -field[i] < cut->field[i])
            cut->field[i] = (int16_t)(side ? field[i] : -field[i]);
}

/* A voxel holds two labels. Of three, the outside keeps its surface, which matters most. */
static Cut combine(Cut old, Cut new) {
    uint32_t label = new.label[1];
    if (old.label[0] == label || old.label[1] == label) {
        widen(&old, old.label[1] == label, new.field);
        return old;
    }
    if (!old.label[0] || !old.label[1]) {
        int tissue = old.label[1] != 0;
        widen(&old, tissue, new.field);
        if (2 * side_share(new.field, 1) > side_share(old.field, tissue))
            old.label[tissue] = label;
        return old;
    }
    int uncovered = 0;
    for (int i = 0; i < 8; i++)
        uncovered += new.field[i] < 0 ? old.field[i] : 0;
    new.label[0] = old.label[uncovered > 0];
    return new;
}

static void cut_voxel(Cutter *cutter, const Solid *solid, const size_t at[3]) {
    const Volume *volume = cutter->volume;
    uint32_t voxel = (uint32_t)((at[2] * volume->size[1] + at[1]) * volume->size[0] + at[0]);
    uint32_t place = cutter->places ? cutter->places[voxel - cutter->first] : 0;
    Cut cut = {.voxel = voxel,
               .label = {volume_label(volume, voxel), solid->label},
               .donor = {voxel, voxel}};
    if (!place && cut.label[0] == cut.label[1])
        return;
    find_field(volume, solid, at, cut.field);
    if (has_both_signs(cut.field))
        add_cut(&cutter->fresh, place ? combine(cutter->kept.cuts[place - 1], cut) : cut);
}

void find_cuts(Cutter *cutter, const Solid *solid, size_t z) {
    const double half_diagonal = 0.87;
    const uint32_t *size = cutter->volume->size;
    Span spans[3];
    for (int axis = 0; axis < 3; axis++) {
        spans[axis] = span_of(solid->low[axis] - 1, solid->high[axis] + 1, size[axis]);
        double start = solid->point[axis], end = start + solid->vector[axis];
        if (has_voxel_caps(solid) && solid->vector[axis] != 0)
            spans[axis] = span_of(fmin(start, end), fmax(start, end), size[axis]);
    }
    if (z < spans[2].first || z >= spans[2].end)
        return;
    for (size_t y = spans[1].first; y < spans[1].end; y++)
        for (size_t x = spans[0].first; x < spans[0].end; x++) {
            const double centre[3] = {(double)x + 0.5, (double)y + 0.5, (double)z + 0.5};
            double clear = solid->mesh ? 0 : fabs(depth_in(solid, centre)) - half_diagonal;
            if (clear > 0)
                x += (size_t)fmin(clear, size[0]);
            else
                cut_voxel(cutter, solid, (size_t[]){x, y, z});
        }
}

void keep_cut(Cutter *cutter, Cut cut) {
    if (!cutter->places)
        cutter->places = calloc(cutter->voxels, sizeof *cutter->places);
    add_cut(&cutter->kept, cut);
    cutter->kept.failed |= !cutter->places;
    if (!cutter->kept.failed)
        cutter->places[cut.voxel - cutter->first] = (uint32_t)cutter->kept.count;
}

void keep_fresh_cuts(Cutter *cutter) {
    for (size_t i = 0; i < cutter->fresh.count; i++) {
        const Cut *cut = &cutter->fresh.cuts[i];
        if (has_both_signs(cut->field)) {
            keep_cut(cutter, *cut);
            continue;
        }
        /* Two solids have filled it between them. */
        drop_cuts(cutter, cut->voxel, 1);
        fill_labels(cutter->volume, cut->voxel, 1, cut->label[has_positive(cut->field, 1)]);
    }
    cutter->fresh.count = 0;
}

CutList finish_cuts(Cutter *cutter) {
    CutList list = cutter->kept;
    list.failed |= cutter->fresh.failed;
    list.count = 0;
    for (size_t i = 0; !list.failed && i < cutter->kept.count; i++)
        if (cutter->places[list.cuts[i].voxel - cutter->first] == i + 1)
            list.cuts[list.count++] = list.cuts[i];
    free(cutter->places);
    free(cutter->fresh.cuts);
    return list;
}
