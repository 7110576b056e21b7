/* Only IEEE operations are used here, so every machine makes the same plan. */
#include "importance/diffusion.h"

#include "base/system.h"
#include "geometry/body.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SWEEPS = 400 };
/* For a power of about 1. The tally cannot hold anything nearly as faint. */
#define NEGLIGIBLE_FLUENCE 1e-22

Box body_bounds(const Scene *scene) {
    const double margin_mm = 100;
    Box box = {0};
    for (int axis = 0; axis < 3; axis++) {
        double low = 0, high = scene->volume.size[axis];
        for (uint32_t i = 0; scene->layers && i < scene->source_count + scene->detector_count;
             i++) {
            double at = i < scene->source_count
                            ? scene->sources[i].position[axis]
                            : scene->detectors[i - scene->source_count].position[axis];
            low = fmin(low, at);
            high = fmax(high, at);
        }
        double margin = scene->layers ? margin_mm / scene->voxel_mm : 0;
        box.low[axis] = axis == 2 ? 0 : low * edge_of(scene, axis) - margin;
        box.high[axis] = high * edge_of(scene, axis) + margin;
    }
    if (scene->layers)
        box.high[2] = fmin(box.high[2], stack_depth(scene));
    return box;
}

bool medium_at(const Scene *scene, const double place[3], Medium *medium) {
    double depth = place[2];
    for (uint32_t i = 0; i < scene->layer_count && depth >= 0; i++) {
        *medium = scene->media[scene->layers[i].label];
        if ((depth -= scene->layers[i].thickness) < 0)
            return true;
    }
    const Volume *volume = &scene->volume;
    size_t voxel = 0;
    for (int axis = 2; axis >= 0; axis--) {
        double index = place[axis] / edge_of(scene, axis);
        if (scene->layers || !(index >= 0 && index < volume->size[axis]))
            return false;
        voxel = voxel * volume->size[axis] + (size_t)index;
    }
    bool in_cavity = volume->surface.kinds && volume->surface.kinds[voxel] == VOXEL_CAVITY;
    *medium = in_cavity ? cavity_medium(scene) : voxel_medium(scene, voxel);
    return in_cavity || volume_label(volume, voxel);
}

static bool is_cyclic(const Scene *scene, int axis) {
    return !scene->layers && scene->faces[axis] == FACE_CYCLIC &&
           scene->faces[axis + 3] == FACE_CYCLIC;
}

/* The kernel interpolates between nodes, so an axis has two cells at least. A cyclic one has an
 * even number, or the colours of the solver's chequerboard would meet at its ends. */
static void choose_cells(CoarseGrid *grid, double cells) {
    double extent[3], edge = 0;
    for (int axis = 0; axis < 3; axis++) {
        extent[axis] = grid->box.high[axis] - grid->box.low[axis];
        edge = fmax(edge, extent[axis]);
    }
    for (double count = 0; count < cells; edge *= 0.95) {
        count = 1;
        for (int axis = 0; axis < 3; axis++) {
            grid->size[axis] = (size_t)fmax(2, floor(extent[axis] / edge + 0.5));
            grid->size[axis] += is_cyclic(grid->scene, axis) ? grid->size[axis] % 2 : 0;
            count *= (double)grid->size[axis];
        }
    }
    grid->count = 1;
    for (int axis = 0; axis < 3; axis++) {
        grid->cell[axis] = extent[axis] / (double)grid->size[axis];
        grid->stride[axis] = grid->count;
        grid->count *= grid->size[axis] + 2;
    }
}

static size_t index_along(const CoarseGrid *grid, size_t cell, int axis) {
    return cell / grid->stride[axis] % (grid->size[axis] + 2);
}

size_t coarse_cell_at(const CoarseGrid *grid, const double point[3]) {
    size_t cell = 0;
    for (int axis = 0; axis < 3; axis++) {
        double place = (point[axis] - grid->box.low[axis]) / grid->cell[axis];
        cell +=
            (1 + (size_t)fmin(fmax(place, 0), (double)grid->size[axis] - 1)) * grid->stride[axis];
    }
    return cell;
}

void coarse_cell_centre(const CoarseGrid *grid, size_t cell, double centre[3]) {
    for (int axis = 0; axis < 3; axis++)
        centre[axis] =
            grid->box.low[axis] + ((double)index_along(grid, cell, axis) - 0.5) * grid->cell[axis];
}

/* From eight points. A clear layer conducts well along itself and adds little resistance across,
 * so the scattering lies between its arithmetic and its harmonic mean. Light does not travel along
 * such a layer as freely as its own scattering would say, hence the floor. */
static Material sample_cell(const CoarseGrid *grid, const size_t index[3]) {
    const Scene *scene = grid->scene;
    double floor_mus = 0.5 / fmax(grid->cell[0], fmax(grid->cell[1], grid->cell[2]));
    double points = 0, mua = 0, mus = 0, free_path = 0, n = 0;
    bool diffuses = false;
    for (int corner = 0; corner < 8; corner++) {
        double place[3];
        for (int axis = 0; axis < 3; axis++) {
            double within = corner >> axis & 1 ? 0.75 : 0.25;
            place[axis] = grid->box.low[axis] + ((double)index[axis] + within) * grid->cell[axis];
        }
        Medium medium;
        if (!medium_at(scene, place, &medium))
            continue;
        double reduced = medium.mus * (1 - medium.g) * scene->voxel_mm;
        diffuses |= reduced >= floor_mus / 5;
        if (reduced < floor_mus / 5)
            reduced = floor_mus / 2;
        points++;
        mua += medium.mua * scene->voxel_mm;
        mus += reduced;
        free_path += 1 / reduced;
        n += medium.n;
    }
    if (points == 0)
        return (Material){0};
    return (Material){(float)(points / 8), (float)(mua / points), (float)sqrt(mus / free_path),
                      (float)(n / points), diffuses};
}

static void sample_layer(void *shared, size_t z) {
    const CoarseGrid *grid = shared;
    for (size_t y = 0; y < grid->size[1]; y++)
        for (size_t x = 0; x < grid->size[0]; x++)
            grid->materials[x + 1 + (y + 1) * grid->stride[1] + (z + 1) * grid->stride[2]] =
                sample_cell(grid, (size_t[]){x, y, z});
}

/* 1 / (3 mut) in the diffusive limit. The other factor makes the decay tend to exp(-mua r) where
 * absorption dominates, as that of the true light does. */
static double diffusivity(double mua, double reduced_mus) {
    double total = mua + reduced_mus;
    return (total + 2 * mua) / (3 * total * total);
}

typedef enum { BESIDE_CELL, BESIDE_MORE_TISSUE, BESIDE_MIRROR, BESIDE_AIR, BESIDE_ABSORBER } Beside;

/* What lies across a face of the cell with this index along the face's axis. */
static Beside beside(const CoarseGrid *grid, size_t index, int face) {
    const Scene *scene = grid->scene;
    int axis = face % 3;
    if (index != (face < 3 ? 1 : grid->size[axis]) || is_cyclic(scene, axis))
        return BESIDE_CELL;
    bool endless =
        scene->layers && (axis < 2 || (face == 5 && grid->bounds.high[2] < stack_depth(scene)));
    if (endless || (face < 3 ? grid->box.low[axis] > grid->bounds.low[axis]
                             : grid->box.high[axis] < grid->bounds.high[axis]))
        return BESIDE_MORE_TISSUE;
    bool flat = !scene->layers && scene->volume.size[axis] == 1 && volume_is_flat(&scene->volume);
    if (flat || scene->faces[face] == FACE_MIRROR || scene->faces[face] == FACE_CYCLIC)
        return BESIDE_MIRROR;
    return scene->faces[face] == FACE_FRESNEL ? BESIDE_AIR : BESIDE_ABSORBER;
}

/* Robin's condition, with a straight line through A = 1 at n = 1 and 2.95 at n = 1.37. */
static double escape_of(const CoarseGrid *grid, size_t cell) {
    const Scene *scene = grid->scene;
    Material own = grid->materials[cell];
    double escape = 0;
    for (int face = 0; face < FACES && own.tissue > 0; face++) {
        int axis = face % 3;
        Beside what = beside(grid, index_along(grid, cell, axis), face);
        size_t next = face < 3 ? cell - grid->stride[axis] : cell + grid->stride[axis];
        double exposed = own.tissue - grid->materials[next].tissue;
        if (exposed <= 0 || what == BESIDE_MORE_TISSUE || what == BESIDE_MIRROR)
            continue;
        bool reflects = what == BESIDE_CELL ? scene->fresnel : what == BESIDE_AIR;
        double a = 1 + (reflects ? 5.3 * fmax(own.n / scene->media[0].n - 1, 0) : 0);
        double depth = grid->cell[axis] * own.tissue / 2;
        escape += exposed * coarse_cell_volume(grid) / grid->cell[axis] /
                  (2 * a + depth / diffusivity(own.mua, own.reduced_mus));
    }
    return escape;
}

/* Along a cyclic axis, the border repeats the opposite face. */
static void wrap_border(const CoarseGrid *grid, void *values, size_t bytes) {
    for (int axis = 0; axis < 3; axis++) {
        size_t layer = grid->stride[axis] * bytes, inner = grid->size[axis] * layer;
        char *end = (char *)values + grid->count * bytes;
        for (char *first = values; is_cyclic(grid->scene, axis) && first < end;
             first += inner + 2 * layer) {
            memcpy(first, first + inner, layer);
            memcpy(first + inner + layer, first + layer, layer);
        }
    }
}

bool coarse_grid_new(CoarseGrid *grid, const Scene *scene, Box box, double cells, Log *log) {
    Box bounds = body_bounds(scene);
    for (int axis = 0; axis < 3; axis++) {
        bool whole = is_cyclic(scene, axis);
        box.low[axis] = fmax(whole ? -INFINITY : box.low[axis], bounds.low[axis]);
        box.high[axis] = fmin(whole ? INFINITY : box.high[axis], bounds.high[axis]);
    }
    *grid = (CoarseGrid){.scene = scene, .box = box, .bounds = bounds};
    choose_cells(grid, cells);
    grid->materials = allocate(log, grid->count, sizeof(Material), "the importance map");
    grid->escape = allocate(log, grid->count, sizeof(float), "the importance map");
    if (!grid->materials || !grid->escape)
        return false;
    parallel_for(grid->size[2], grid->count < 1 << 14 ? 1 : 0, sample_layer, grid);
    bool *inner = allocate(log, grid->count, sizeof *inner, "the importance map");
    for (size_t cell = 0; inner && cell < grid->count; cell++)
        inner[cell] = grid->materials[cell].tissue > 0;
    wrap_border(grid, grid->materials, sizeof(Material));
    for (size_t cell = 0; inner && cell < grid->count; cell++)
        grid->escape[cell] = inner[cell] ? (float)escape_of(grid, cell) : -1;
    free(inner);
    return inner != NULL;
}

void coarse_grid_free(CoarseGrid *grid) {
    free(grid->materials);
    free(grid->escape);
    *grid = (CoarseGrid){0};
}

/* A floor keeps the matrix positive where the decay is negative or nothing absorbs. */
static double absorption_of(Material material, double decay) {
    return fmax(material.mua + decay * material.n,
                0.05 * material.mua + 1e-9 * material.reduced_mus);
}

static double conductance_of(const CoarseGrid *grid, size_t cell, int axis, double decay) {
    Material a = grid->materials[cell], b = grid->materials[cell + grid->stride[axis]];
    if (a.tissue == 0 || b.tissue == 0)
        return 0;
    double first = diffusivity(absorption_of(a, decay), a.reduced_mus);
    double second = diffusivity(absorption_of(b, decay), b.reduced_mus);
    return fminf(a.tissue, b.tissue) * 2 * first * second / (first + second) *
           coarse_cell_volume(grid) / (grid->cell[axis] * grid->cell[axis]);
}

/* What a cell loses other than to its neighbours. Where the box cuts the tissue, light goes on
 * outward as exp(-kappa r). A difference equation decays too slowly when kappa h is large, which
 * the series of (sinh x / x)^2 makes up for. */
static double loss_of(const CoarseGrid *grid, size_t cell, double decay) {
    Material own = grid->materials[cell];
    double mua = absorption_of(own, decay), d = diffusivity(mua, own.reduced_mus);
    double volume = own.tissue * coarse_cell_volume(grid);
    double x2 = mua / d * fmax(grid->cell[0], grid->cell[2]) * grid->cell[1] / 6;
    double loss = grid->escape[cell] + mua * volume * (1 + x2 / 3 * (1 + x2 / 7.5));
    for (int face = 0; face < FACES; face++)
        if (beside(grid, index_along(grid, cell, face % 3), face) == BESIDE_MORE_TISSUE)
            loss += volume / grid->cell[face % 3] *
                    (sqrt(mua * d) + d / (grid->box.high[face % 3] - grid->box.low[face % 3]));
    return loss;
}

bool diffusion_new(Diffusion *diffusion, const CoarseGrid *grid, double decay, Log *log) {
    float *all = allocate(log, 4 * grid->count, sizeof *all, "the importance map");
    *diffusion = (Diffusion){.grid = grid, .per_diagonal = all};
    if (!all)
        return false;
    for (int axis = 0; axis < 3; axis++) {
        diffusion->conductance[axis] = all + (size_t)(axis + 1) * grid->count;
        for (size_t cell = 0; cell + grid->stride[axis] < grid->count; cell++)
            diffusion->conductance[axis][cell] = (float)conductance_of(grid, cell, axis, decay);
    }
    double cells = 0, kept = 0;
    for (size_t cell = 0; cell < grid->count; cell++) {
        if (grid->escape[cell] < 0)
            continue;
        double passed = 0;
        for (int axis = 0; axis < 3; axis++)
            passed += (double)diffusion->conductance[axis][cell] +
                      diffusion->conductance[axis][cell - grid->stride[axis]];
        double diagonal = passed + loss_of(grid, cell, decay);
        all[cell] = (float)(1 / diagonal);
        kept += passed / diagonal;
        cells++;
    }
    /* Young's optimal over-relaxation, from an estimate of the Jacobi iteration's rate. */
    double rate = fmin(kept / fmax(cells, 1), 0.995);
    diffusion->relaxation = 2 / (1 + sqrt(1 - rate * rate));
    return true;
}

void diffusion_free(Diffusion *diffusion) { free(diffusion->per_diagonal); }

/* Updates the cells of one colour of the chequerboard, and counts those that change by over 4 %. */
static size_t relax(const Diffusion *diffusion, const double *power, double *fluence, size_t colour,
                    double relaxation) {
    const CoarseGrid *grid = diffusion->grid;
    const float *cx = diffusion->conductance[0], *cy = diffusion->conductance[1];
    const float *cz = diffusion->conductance[2];
    size_t sy = grid->stride[1], sz = grid->stride[2], unsettled = 0;
    for (size_t z = 1; z <= grid->size[2]; z++)
        for (size_t y = 1; y <= grid->size[1]; y++) {
            size_t row = y * sy + z * sz;
            for (size_t i = row + 1 + (y + z + colour) % 2; i <= row + grid->size[0]; i += 2) {
                double inflow = (power[i] + cx[i] * fluence[i + 1] + cx[i - 1] * fluence[i - 1]) +
                                (cy[i] * fluence[i + sy] + cy[i - sy] * fluence[i - sy]) +
                                (cz[i] * fluence[i + sz] + cz[i - sz] * fluence[i - sz]);
                double change = inflow * diffusion->per_diagonal[i] - fluence[i];
                unsettled += fabs(change) > 0.04 * fluence[i] + NEGLIGIBLE_FLUENCE;
                fluence[i] += relaxation * change;
            }
        }
    return unsettled;
}

/* The answer spans many decades, so the test is on each cell's relative change. */
void diffusion_solve(const Diffusion *diffusion, const double *power, double *fluence) {
    const CoarseGrid *grid = diffusion->grid;
    memset(fluence, 0, grid->count * sizeof *fluence);
    /* A few cells may stay restless, once the light has had the sweeps to cross the grid. */
    size_t calm = 0, crossing = (grid->size[0] + grid->size[1] + grid->size[2]) / 3;
    for (size_t sweep = 0; sweep < MOST_SWEEPS && calm < 2 + sweep / 6; sweep++) {
        size_t unsettled = 0;
        for (size_t colour = 0; colour < 2; colour++) {
            unsettled += relax(diffusion, power, fluence, colour, diffusion->relaxation);
            wrap_border(grid, fluence, sizeof *fluence);
        }
        calm = unsettled > (sweep < crossing ? 0 : grid->count / 500) ? 0 : calm + 1;
    }
    for (size_t cell = 0; cell < grid->count; cell++)
        fluence[cell] = grid->escape[cell] < 0 ? 0 : fmax(fluence[cell], 0);
}
