#include "importance/responses.h"

#include <stdlib.h>

typedef struct {
    const CoarseGrid *grid;
    const Detector *ball; /* NULL for the detecting faces */
    size_t first[3], end[3];
    double centre[3];
    double blur;
} Patch;

/* A detector is usually smaller than a cell, so it is spread over those that lie about it. */
static Patch patch_of(const CoarseGrid *grid, const Detector *ball) {
    Patch patch = {grid, ball,
                   .blur = 1.3 * fmax(grid->cell[0], fmax(grid->cell[1], grid->cell[2]))};
    for (int axis = 0; axis < 3; axis++) {
        patch.centre[axis] = ball ? ball->position[axis] * edge_of(grid->scene, axis) : 0;
        double centre = patch.centre[axis] - grid->box.low[axis];
        double reach = ball ? ball->radius + patch.blur : INFINITY,
               cells = (double)grid->size[axis];
        patch.first[axis] = 1 + (size_t)fmin(fmax((centre - reach) / grid->cell[axis], 0), cells);
        patch.end[axis] = 1 + (size_t)fmin(fmax((centre + reach) / grid->cell[axis] + 1, 0), cells);
    }
    return patch;
}

static double share_of_cell(const Patch *patch, size_t cell) {
    const CoarseGrid *grid = patch->grid;
    const Scene *scene = grid->scene;
    double centre[3], squares = 0;
    coarse_cell_centre(grid, cell, centre);
    for (int axis = 0; axis < 3; axis++) {
        if (patch->ball)
            squares += (centre[axis] - patch->centre[axis]) * (centre[axis] - patch->centre[axis]);
        else if ((scene->detecting_faces[axis] &&
                  centre[axis] < grid->bounds.low[axis] + grid->cell[axis]) ||
                 (scene->detecting_faces[axis + 3] &&
                  centre[axis] > grid->bounds.high[axis] - grid->cell[axis]))
            return 1;
    }
    return patch->ball ? fmin(fmax(1 - (sqrt(squares) - patch->ball->radius) / patch->blur, 0), 1)
                       : 0;
}

/* Returns the reading, and adds `factor` times the response. */
static double visit_patch(const Patch *patch, const double *fluence, double factor,
                          double *response) {
    const CoarseGrid *grid = patch->grid;
    double reading = 0;
    for (size_t z = patch->first[2]; z < patch->end[2]; z++)
        for (size_t y = patch->first[1]; y < patch->end[1]; y++)
            for (size_t x = patch->first[0]; x < patch->end[0]; x++) {
                size_t cell = x + y * grid->stride[1] + z * grid->stride[2];
                if (grid->escape[cell] <= 0)
                    continue;
                double taken = grid->escape[cell] * share_of_cell(patch, cell);
                reading += taken * fluence[cell];
                response[cell] += factor * taken;
            }
    return reading;
}

/* A reading's relative variance for each photon that is meant for it, but for a factor. Each
 * doubling on the way adds to it, and so does a small or narrow detector, which takes few of the
 * branches that come near. */
static double difficulty(const Patch *patch, double reading) {
    int exponent;
    (void)frexp(reading, &exponent);
    double doublings = fmax(-exponent - 5, 2);
    const Detector *ball = patch->ball;
    if (!ball)
        return doublings;
    double sine = ball->aperture > 0 ? fmin(ball->aperture / patch->grid->scene->media[0].n, 1) : 1;
    double size = fmin(4 * ball->radius / patch->blur, 1);
    return doublings + 3 / (size * size * sine * sine);
}

/* A fibre in the tissue reads the fluence of its cell. */
static void add_fiber_responses(const CoarseGrid *grid, const Tallies *tallies,
                                const double *fluence, double *response) {
    for (uint32_t i = 0; i < tallies->binned_count; i++) {
        double tip[3];
        for (int axis = 0; axis < 3; axis++)
            tip[axis] = tallies->binned[i].position[axis] * edge_of(grid->scene, axis);
        size_t cell = coarse_cell_at(grid, tip);
        if (tallies->binned[i].kind == TALLY_FIBER && fluence[cell] > 1e-100)
            response[cell] += 1 / fluence[cell];
    }
}

void add_detector_responses(const CoarseGrid *grid, const Tallies *tallies, const double *fluence,
                            double *response) {
    if (!tallies->detect) {
        add_fiber_responses(grid, tallies, fluence, response);
        return;
    }
    const Scene *scene = grid->scene;
    uint32_t only = tallies->importance.detector;
    for (uint32_t i = 0; i <= scene->detector_count; i++) {
        const Detector *ball = i < scene->detector_count ? &scene->detectors[i] : NULL;
        if ((only && only != i + 1) || (ball && ball->radius <= 0))
            continue;
        Patch patch = patch_of(grid, ball);
        double reading = visit_patch(&patch, fluence, 0, response);
        if (reading > 1e-100)
            visit_patch(&patch, fluence, difficulty(&patch, reading) / reading, response);
    }
}

bool is_in_region(const Scene *scene, const Mesh *mesh, int axis, double place, double margin) {
    double edge = edge_of(scene, axis);
    return (scene->layers && scene->volume.size[axis] == 1) ||
           (place + margin > mesh->first[axis] * edge &&
            place - margin < (mesh->first[axis] + mesh->extent[axis]) * edge);
}

static bool touches_region(const CoarseGrid *grid, const Mesh *mesh, size_t cell) {
    double centre[3];
    coarse_cell_centre(grid, cell, centre);
    for (int axis = 0; axis < 3; axis++)
        if (!is_in_region(grid->scene, mesh, axis, centre[axis], grid->cell[axis] / 2))
            return false;
    return true;
}

/* The edge is soft and lies lower than was asked, since the diffusion solution is rough. */
void mark_wanted_cells(const CoarseGrid *grid, const Tallies *tallies, const double *fluence,
                       double ballistic_peak, double *wanted) {
    Mesh mesh = mesh_on(tallies->mesh, grid->scene->volume.size);
    bool absorbed = tallies->volume_count == 1 && tallies->volumes[0].score == SCORE_ABSORPTION;
    double peak = 0;
    for (size_t cell = 0; cell < grid->count; cell++) {
        bool counts = grid->escape[cell] >= 0 && touches_region(grid, &mesh, cell);
        wanted[cell] = counts ? fluence[cell] * (absorbed ? grid->materials[cell].mua : 1) : 0;
        peak = fmax(peak, wanted[cell]);
    }
    double share = fmax(tallies->importance.peak_share, 1e-14);
    double edge = fmin(share * fmax(peak, absorbed ? 0 : ballistic_peak), peak) / 4;
    for (size_t cell = 0; peak > 0 && cell < grid->count; cell++)
        wanted[cell] = fmin(wanted[cell] / edge * (wanted[cell] / edge), 1);
}

/* Per voxel length. */
static double emission_rate(const Scene *scene, uint32_t label) {
    const Fluorophore *own = &scene->cases.fluorophores[label];
    return own->yield * own->mua * scene->voxel_mm;
}

static void add_glowing_layers(const CoarseGrid *grid, double *emitted) {
    const Scene *scene = grid->scene;
    for (size_t cell = 0; cell < grid->count; cell++) {
        double centre[3], top = 0;
        coarse_cell_centre(grid, cell, centre);
        for (const Layer *layer = scene->layers; layer < scene->layers + scene->layer_count;
             top += layer++->thickness) {
            double overlap = fmin(top + layer->thickness, centre[2] + grid->cell[2] / 2) -
                             fmax(top, centre[2] - grid->cell[2] / 2);
            emitted[cell] += emission_rate(scene, layer->label) * fmax(overlap, 0) * grid->cell[0] *
                             grid->cell[1];
        }
    }
}

static void add_glowing_voxels(const CoarseGrid *grid, double *emitted) {
    const Scene *scene = grid->scene;
    const uint32_t *size = scene->volume.size;
    double volume = edge_of(scene, 0) * edge_of(scene, 1) * edge_of(scene, 2);
    for (size_t voxel = 0; voxel < volume_voxels(&scene->volume); voxel++) {
        double rate = emission_rate(scene, volume_label(&scene->volume, voxel));
        if (rate == 0)
            continue;
        const size_t index[] = {voxel % size[0], voxel / size[0] % size[1],
                                voxel / size[0] / size[1]};
        double centre[3];
        for (int axis = 0; axis < 3; axis++)
            centre[axis] = ((double)index[axis] + 0.5) * edge_of(scene, axis);
        if (box_holds(&grid->box, centre))
            emitted[coarse_cell_at(grid, centre)] += rate * volume;
    }
}

/* Every layer and voxel counts, since a dye is often too small for the points at which the cells
 * sample their media. */
double *emitted_power(const CoarseGrid *grid, const double *fluence) {
    double *emitted = calloc(grid->count, sizeof *emitted);
    if (!emitted || !grid->scene->cases.fluorophores)
        return emitted;
    if (grid->scene->layers)
        add_glowing_layers(grid, emitted);
    else
        add_glowing_voxels(grid, emitted);
    for (size_t cell = 0; cell < grid->count; cell++)
        emitted[cell] *= grid->escape[cell] < 0 ? 0 : fluence[cell];
    return emitted;
}
