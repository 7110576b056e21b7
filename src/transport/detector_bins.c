/* Detectors for the kernel, sorted into coarse bins of the grid, so that an escaping photon tests
 * only the balls near it. */
#include "transport/packed_scene.h"

#include <math.h>

enum { MOST_BINS = 1 << 13, MOST_MEMBERS = 1 << 22 };

typedef struct {
    const Problem *problem;
    double margin;
    u32 shift;
    size_t count[3];
} DetectorBins;

typedef struct {
    size_t first[3], end[3];
} Box;

static double near_range(const Problem *problem) {
    const ImportancePlan *plan = problem->importance;
    double cell = 0;
    for (uint32_t i = 0; plan && i < plan->map_count; i++)
        cell = fmax(cell, plan->maps[i].cell);
    return problem->tallies->importance.kind == IMPORTANCE_DETECTORS ? NEAR_CELLS * cell : 0;
}

/* An exit point can lie on the grid's far face. */
static DetectorBins bins_of(const Problem *problem, u32 shift) {
    DetectorBins bins = {.problem = problem, .margin = near_range(problem), .shift = shift};
    for (int axis = 0; axis < 3; axis++)
        bins.count[axis] = problem->scene->layers
                               ? 1
                               : (((size_t)ceil(problem->scene->volume.size[axis] *
                                                edge_of(problem->scene, axis)) +
                                   1) >>
                                  shift) +
                                     1;
    return bins;
}

static size_t bin_count(const DetectorBins *bins) {
    return (size_t)fmin((double)bins->count[0] * (double)bins->count[1] * (double)bins->count[2],
                        1e18);
}

static Box box_of(const DetectorBins *bins, const Detector *detector) {
    Box box = {{0, 0, 0}, {1, 1, 1}};
    for (int axis = 0; axis < 3 && !bins->problem->scene->layers; axis++) {
        double centre = detector->position[axis] * edge_of(bins->problem->scene, axis);
        double reach = bins->margin + fabs(detector->radius) * (1 + 1e-5) +
                       1e-5 * fabs(centre); /* fp32 tests it */
        double first = floor(ldexp(centre - reach, -(int)bins->shift));
        double end = floor(ldexp(centre + reach, -(int)bins->shift)) + 1;
        box.first[axis] = (size_t)fmin(fmax(first, 0), (double)bins->count[axis]);
        box.end[axis] = (size_t)fmin(fmax(end, 0), (double)bins->count[axis]);
    }
    return box;
}

static size_t member_count(const DetectorBins *bins) {
    size_t members = 0;
    for (uint32_t i = 0; i < bins->problem->scene->detector_count; i++) {
        Box box = box_of(bins, &bins->problem->scene->detectors[i]);
        members +=
            (box.end[0] - box.first[0]) * (box.end[1] - box.first[1]) * (box.end[2] - box.first[2]);
    }
    return members;
}

/* Counts the balls of each bin; or, given `members`, files them from each bin's end backward. */
static void visit_bins(const DetectorBins *bins, u32 *starts, u32 *members) {
    for (uint32_t i = bins->problem->scene->detector_count; i-- > 0;) {
        Box box = box_of(bins, &bins->problem->scene->detectors[i]);
        for (size_t z = box.first[2]; z < box.end[2]; z++)
            for (size_t y = box.first[1]; y < box.end[1]; y++)
                for (size_t x = box.first[0]; x < box.end[0]; x++) {
                    u32 *start = starts + (z * bins->count[1] + y) * bins->count[0] + x;
                    if (members)
                        members[--*start] = i;
                    else
                        ++*start;
                }
    }
}

static Ball ball_of(const Scene *scene, const Detector *detector) {
    const double *d = detector->direction;
    double sine = fmin(detector->aperture / scene->media[0].n, 1);
    return (Ball){.centre = true_place(scene, detector->position),
                  .radius = (float)detector->radius,
                  .axis = {(float)-d[0], (float)-d[1], (float)-d[2]},
                  .min_cosine = sine > 0 ? (float)sqrt(1 - sine * sine) : -2};
}

bool pack_detectors(PackedScene *packed, const Problem *problem, Log *log) {
    Params *params = &packed->params;
    if (!(params->features & FEATURE(DETECT)))
        return true;
    params->balls = problem->scene->detector_count;
    Ball *balls = add_table(packed, &params->tables.balls, params->balls, sizeof *balls, log);
    if (!balls)
        return false;
    for (uint32_t i = 0; i < params->balls; i++)
        balls[i] = ball_of(problem->scene, &problem->scene->detectors[i]);

    DetectorBins bins = bins_of(problem, 0);
    while (bin_count(&bins) > 1 &&
           (bin_count(&bins) > MOST_BINS || member_count(&bins) > MOST_MEMBERS))
        bins = bins_of(problem, bins.shift + 1);
    params->near_range = (float)bins.margin;
    params->bin_shift = bins.shift;
    params->bins_x = (u32)bins.count[0];
    params->bins_y = (u32)bins.count[1];
    if (!add_table(packed, &params->tables.bin_starts, bin_count(&bins) + 1, sizeof(u32), log))
        return false;
    u32 *members =
        add_table(packed, &params->tables.bin_members, member_count(&bins), sizeof(u32), log);
    if (!members)
        return false;
    u32 *starts = (u32 *)packed->tables.data + params->tables.bin_starts;
    visit_bins(&bins, starts, NULL);
    for (size_t bin = 1; bin <= bin_count(&bins); bin++)
        starts[bin] += starts[bin - 1];
    visit_bins(&bins, starts, members);
    return true;
}
