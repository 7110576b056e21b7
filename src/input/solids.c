#include "input/solids.h"

#include "base/system.h"
#include "model/bounds.h"

#include <math.h>
#include <string.h>

/* No test divides or takes a root, so centres that lie exactly on a surface are decided exactly. */
static bool holds(const Solid *solid, const double centre[3]) {
    if (solid->kind == SOLID_HALF_SPACE)
        return dot(solid->vector, centre) > solid->size;
    double p[3], axis[3];
    true_offsets(solid, centre, p, axis);
    double radius_squared = solid->size * solid->size;
    if (solid->kind == SOLID_SPHERE)
        return dot(p, p) <= radius_squared;
    const double across[3] = {p[1] * axis[2] - p[2] * axis[1], p[2] * axis[0] - p[0] * axis[2],
                              p[0] * axis[1] - p[1] * axis[0]};
    return dot(p, axis) >= 0 && dot(p, axis) <= dot(axis, axis) &&
           dot(across, across) <= radius_squared * dot(axis, axis);
}

/* A thin, oblique cylinder fills little of its bounds. Only the part of its axis that passes
 * near the row can reach it. */
static Span near_axis(const Solid *solid, const double centre[3], uint32_t size) {
    double reach = solid->size + 1;
    double from = 0;
    double to = 1;
    for (int i = 1; i < 3; i++)
        if (solid->vector[i] != 0) {
            double a = (centre[i] - reach - solid->point[i]) / solid->vector[i];
            double b = (centre[i] + reach - solid->point[i]) / solid->vector[i];
            from = fmax(from, fmin(a, b));
            to = fmin(to, fmax(a, b));
        }
    if (from > to)
        return (Span){0, 0};
    double a = solid->point[0] + from * solid->vector[0];
    double b = solid->point[0] + to * solid->vector[0];
    return span_of(fmin(a, b) - reach, fmax(a, b) + reach, size);
}

/* A convex solid meets a row in one piece, so only the ends need to be found. */
static Span trim_row(const Solid *solid, Span row, double centre[3]) {
    for (; row.first < row.end; row.first++) {
        centre[0] = (double)row.first + 0.5;
        if (holds(solid, centre))
            break;
    }
    for (; row.first < row.end; row.end--) {
        centre[0] = (double)row.end - 0.5;
        if (holds(solid, centre))
            break;
    }
    return row;
}

typedef struct {
    Volume *volume;
    const Solid *solids;
    size_t count;
    size_t slab;    /* the layers of z in one task */
    CutList *lists; /* one for each task; NULL for a staircase */
} Painting;

void fill_labels(const Volume *volume, size_t first, size_t count, uint32_t label) {
    if (volume->label_bytes == 1)
        memset((uint8_t *)volume->labels + first, (int)label, count);
    else
        for (size_t i = first; i < first + count; i++)
            ((uint16_t *)volume->labels)[i] = (uint16_t)label;
}

static void paint_mesh_row(Cutter *cutter, const Solid *solid, Span row, size_t y, size_t z) {
    size_t start = (z * cutter->volume->size[1] + y) * cutter->volume->size[0];
    for (size_t x = row.first; x < row.end; x++)
        if (solid->mesh->inside[sample_at(solid->mesh, x, y, z)]) {
            fill_labels(cutter->volume, start + x, 1, solid->label);
            drop_cuts(cutter, start + x, 1);
        }
}

static void paint_layer(Cutter *cutter, const Solid *solid, size_t z) {
    const Volume *volume = cutter->volume;
    Span layers = span_of(solid->low[2], solid->high[2], volume->size[2]);
    if (z < layers.first || z >= layers.end)
        return;
    Span columns = span_of(solid->low[0], solid->high[0], volume->size[0]);
    Span rows = span_of(solid->low[1], solid->high[1], volume->size[1]);
    for (size_t y = rows.first; y < rows.end; y++) {
        if (solid->mesh) {
            paint_mesh_row(cutter, solid, columns, y, z);
            continue;
        }
        double centre[3] = {0, (double)y + 0.5, (double)z + 0.5};
        Span row =
            solid->kind == SOLID_CYLINDER ? near_axis(solid, centre, volume->size[0]) : columns;
        if (solid->kind != SOLID_BOX)
            row = trim_row(solid, row, centre);
        size_t start = (z * volume->size[1] + y) * volume->size[0];
        fill_labels(volume, start + row.first, row.end - row.first, solid->label);
        drop_cuts(cutter, start + row.first, row.end - row.first);
    }
}

static void paint_slab(void *shared, size_t index) {
    const Painting *job = shared;
    const Volume *volume = job->volume;
    size_t area = (size_t)volume->size[0] * volume->size[1];
    Cutter cutter = {
        .volume = volume, .first = index * job->slab * area, .voxels = job->slab * area};
    for (size_t i = 0; job->lists && i < volume->surface.cut_count; i++)
        if (volume->surface.cuts[i].voxel / cutter.voxels == index)
            keep_cut(&cutter, volume->surface.cuts[i]);
    double bottom = (double)(index * job->slab);
    for (const Solid *solid = job->solids; solid < job->solids + job->count; solid++) {
        Span layers =
            span_of(fmax(solid->low[2] - 1, bottom),
                    fmin(solid->high[2] + 1, bottom + (double)job->slab), volume->size[2]);
        for (size_t z = layers.first; z < layers.end; z++) {
            if (job->lists && makes_cuts(volume, solid))
                find_cuts(&cutter, solid, z);
            paint_layer(&cutter, solid, z);
            keep_fresh_cuts(&cutter);
        }
    }
    if (job->lists)
        job->lists[index] = finish_cuts(&cutter);
}

bool misses_every_voxel(const Volume *volume, const Solid *solid) {
    double nearest[3]; /* the voxel centre nearest to the middle of a round solid */
    int leaning = 0;
    for (int axis = 0; axis < 3; axis++) {
        Span span = span_of(solid->low[axis], solid->high[axis], volume->size[axis]);
        if (span.first == span.end)
            return true;
        double middle = floor(solid->point[axis] + solid->vector[axis] / 2);
        nearest[axis] = fmin(fmax(middle, 0), volume->size[axis] - 1) + 0.5;
        leaning += solid->vector[axis] != 0;
    }
    /* An oblique cylinder may hold other centres than that one. */
    bool decided = solid->kind == SOLID_SPHERE || (solid->kind == SOLID_CYLINDER && leaning == 1);
    return decided && !holds(solid, nearest);
}

bool paint_solids(Volume *volume, const Solid *solids, size_t count, bool cutting, Log *log) {
    enum { SLABS = 64, WORTH_THREADS = 1 << 22 };
    double work = 0;
    for (size_t i = 0; i < count; i++) {
        double voxels = 1;
        for (int axis = 0; axis < 3; axis++) {
            Span span = span_of(solids[i].low[axis], solids[i].high[axis], volume->size[axis]);
            double length = (double)(span.end - span.first);
            bool thin = axis == 0 && solids[i].kind == SOLID_CYLINDER;
            voxels *= thin ? fmin(length, 2 * solids[i].size + 2) : length;
        }
        work += voxels;
    }
    if (work > MAX_PAINTED_VOXELS)
        return fail(log, TURBID_BAD_INPUT,
                    "the shapes' bounds hold %.3g voxels in all; the limit is %g", work,
                    MAX_PAINTED_VOXELS);
    for (size_t i = 0; i < count; i++)
        if (solids[i].mesh && !sample_mesh(solids[i].mesh, volume->size, log))
            return false;
    CutList lists[SLABS] = {0};
    Painting job = {volume, solids, count, (volume->size[2] + SLABS - 1) / SLABS,
                    cutting ? lists : NULL};
    parallel_for((volume->size[2] + job.slab - 1) / job.slab, work < WORTH_THREADS ? 1 : 0,
                 paint_slab, &job);
    return !cutting || gather_cuts(&volume->surface, lists, SLABS, log);
}
