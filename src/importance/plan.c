/* For each source: find the box in which its useful light travels, solve the diffusion equation
 * there for the fluence, and then again for the importance of what is wanted. */
#include "importance/plan.h"

#include "base/system.h"
#include "importance/on_host.h"
#include "importance/responses.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SEARCH_CELLS = 2000, MAP_CELLS = 14000, ALL_MAPS_CELLS = 1 << 21, MOST_ZOOMS = 6 };
enum { RAYS = 512 };
/* Less than this many doublings of the importance leave nothing to gain. */
#define LEAST_USEFUL_LEVEL 2.0f
/* Low enough for any term to count as nothing, however it grows with time. */
#define NO_LEVEL (-90.0f)

/* One term of a map: the light as it counts with a factor exp(-decay c t). */
typedef struct {
    double decay;
    double *power, *fluence, *response, *importance;
} Term;

typedef struct {
    const Scene *scene;
    const Tallies *tallies;
    RaySample *rays;
    size_t ray_count;
    double ballistic_peak;
    double transport_path; /* the mean along the useful light */
    CoarseGrid grid;
    double *wanted; /* of a volume; otherwise NULL */
    Term terms[MAX_TERMS];
    uint32_t term_count;
    atomic_bool short_of_memory;
} Planner;

static double dot(const CoarseGrid *grid, const double *a, const double *b) {
    double sum = 0;
    for (size_t cell = 0; cell < grid->count; cell++)
        sum += a[cell] * b[cell];
    return sum;
}

static void divide(const CoarseGrid *grid, double *values, double divisor) {
    for (size_t cell = 0; cell < grid->count; cell++)
        values[cell] = divisor > 0 ? values[cell] / divisor : 0;
}

static void normalise(const CoarseGrid *grid, double *values) {
    double sum = 0;
    for (size_t cell = 0; cell < grid->count; cell++)
        sum += values[cell];
    divide(grid, values, sum);
}

/* A ray's light goes to the nearest cell along it that has tissue. */
static void gather_power(const Planner *planner, double *power) {
    const CoarseGrid *grid = &planner->grid;
    for (const RaySample *ray = planner->rays; ray < planner->rays + planner->ray_count; ray++) {
        size_t cell = coarse_cell_at(grid, ray->point);
        for (int face = 0; face < FACES && grid->escape[cell] < 0; face++) {
            size_t next = face < 3 ? cell - grid->stride[face] : cell + grid->stride[face - 3];
            cell = grid->escape[next] < 0 ? cell : next;
        }
        if (box_holds(&grid->box, ray->point) && grid->escape[cell] >= 0)
            power[cell] += ray->weight;
    }
    normalise(grid, power);
}

/* The adjoint solution counts every wanted voxel ahead of a photon in full. But their noise is
 * mostly their own, so the variance is least with the square root of that excess. */
static void temper_importance(const Planner *planner, Term *term) {
    const CoarseGrid *grid = &planner->grid;
    double sum = 0, cells = 0;
    for (size_t cell = 0; cell < grid->count; cell++) {
        sum += planner->wanted[cell] * term->importance[cell] * term->fluence[cell];
        cells += planner->wanted[cell];
    }
    for (size_t cell = 0; sum > 0 && cell < grid->count; cell++)
        term->importance[cell] /=
            sqrt(fmax(term->importance[cell] * term->fluence[cell] * cells / sum, 1));
}

/* The first term of a volume has no decay, and decides which cells are wanted. */
static bool solve_term(Planner *planner, Term *term, bool marks_cells) {
    const CoarseGrid *grid = &planner->grid;
    Diffusion diffusion;
    free(term->power);
    term->power = calloc(4 * grid->count, sizeof(double));
    if (!term->power || !diffusion_new(&diffusion, grid, term->decay, &(Log){0}))
        return false;
    term->fluence = term->power + grid->count;
    term->response = term->fluence + grid->count;
    term->importance = term->response + grid->count;
    gather_power(planner, term->power);
    diffusion_solve(&diffusion, term->power, term->fluence);
    if (planner->wanted && marks_cells)
        mark_wanted_cells(grid, planner->tallies, term->fluence, planner->ballistic_peak,
                          planner->wanted);
    if (!planner->wanted)
        add_detector_responses(grid, planner->tallies, term->fluence, term->response);
    for (size_t cell = 0; planner->wanted && cell < grid->count; cell++)
        if (term->fluence[cell] > 1e-100)
            term->response[cell] = planner->wanted[cell] / term->fluence[cell];
    normalise(grid, term->response);
    diffusion_solve(&diffusion, term->response, term->importance);
    diffusion_free(&diffusion);
    return true;
}

static bool use_grid(Planner *planner, Box box, double cells) {
    coarse_grid_free(&planner->grid);
    if (!coarse_grid_new(&planner->grid, planner->scene, box, cells, &(Log){0}))
        return false;
    if (planner->tallies->importance.kind != IMPORTANCE_VOLUME)
        return true;
    free(planner->wanted);
    planner->wanted = calloc(planner->grid.count, sizeof(double));
    return planner->wanted != NULL;
}

/* Where the useful light starts, travels and ends, but for a thousandth on each side. Fluence times
 * importance is the density of the light that will count. */
static Box useful_box(const CoarseGrid *grid, const Term *term, const double *emitted) {
    const double *factors[][2] = {{term->power, term->importance},
                                  {emitted, term->importance},
                                  {term->fluence, term->importance},
                                  {term->fluence, term->response}};
    Box box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (int face = 0; face < FACES; face++)
        for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
            int axis = face % 3;
            size_t stride = grid->stride[axis], layers = grid->size[axis], passed = 0;
            double left = 1e-3 * dot(grid, factors[i][0], factors[i][1]);
            if (left == 0)
                continue;
            for (; passed < layers && left >= 0; passed++)
                for (size_t run = (face < 3 ? passed + 1 : layers - passed) * stride;
                     run < grid->count; run += stride * (layers + 2))
                    for (size_t cell = run; cell < run + stride; cell++)
                        left -= factors[i][0][cell] * factors[i][1][cell];
            double spare = ((double)passed - 1.5) * grid->cell[axis];
            if (face < 3)
                box.low[axis] = fmin(box.low[axis], grid->box.low[axis] + spare);
            else
                box.high[axis] = fmax(box.high[axis], grid->box.high[axis] - spare);
        }
    return box;
}

static double box_volume(Box box) {
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]) * (box.high[2] - box.low[2]);
}

/* Each term serves light of a range of ages: exp(-s t) moves the mean age T of the useful light to
 * T / sqrt(1 + s / (mua c)) in a half-space. A term is used where the gates single out its ages. */
static void choose_terms(Planner *planner) {
    const CoarseGrid *grid = &planner->grid;
    const Term *steady = &planner->terms[0];
    double age = 0, absorbed = 0, length = 0, collisions = 0,
           useful = dot(grid, steady->power, steady->importance);
    for (size_t cell = 0; cell < grid->count; cell++) {
        Material own = grid->materials[cell];
        double path = steady->fluence[cell] * steady->importance[cell] / useful * own.tissue *
                      coarse_cell_volume(grid);
        age += path * own.n;
        absorbed += path * own.mua;
        length += path;
        collisions += path * (own.mua + own.reduced_mus);
    }
    planner->transport_path = length / collisions;
    const Tallies *tallies = planner->tallies;
    planner->term_count = 1;
    if (band_count(planner->scene) > 1) /* a lifetime hides the light's age */
        return;
    double per_second = LIGHT_SPEED / planner->scene->voxel_mm / age;
    double start = tallies->time_start * per_second, end = time_end(tallies) * per_second;
    double width = tallies->steady_state ? INFINITY : tallies->gate_width * per_second;
    const struct {
        bool used;
        double decay;
    } terms[MAX_TERMS] = {
        {end > 0.7 && start < 2, 0},
        {end > 1.5 && (tallies->gates > 1 || start > 1), -0.95 * absorbed},
        {start < 0.7 && end > 0.4 && (width < 0.5 || end < 0.8), 8},
        {start < 0.4 && (width < 0.25 || end < 0.45), fmin(fmax(35, 3.7 / (end * end)), 200)}};
    planner->term_count = 0;
    for (int i = 0; i < MAX_TERMS; i++)
        if (terms[i].used)
            planner->terms[planner->term_count++].decay = terms[i].decay / age;
    planner->term_count += planner->term_count == 0;
}

/* Leaves `box` empty if no light is useful. */
static bool find_box(Planner *planner, Box *box) {
    Term *steady = &planner->terms[0];
    *box = body_bounds(planner->scene);
    for (int zoom = 0; zoom < MOST_ZOOMS; zoom++) {
        if (!use_grid(planner, *box, SEARCH_CELLS) || !solve_term(planner, steady, true))
            return false;
        if (!(dot(&planner->grid, steady->power, steady->importance) > 0)) {
            *box = (Box){0};
            return true;
        }
        double *emitted = emitted_power(&planner->grid, steady->fluence);
        if (!emitted)
            return false;
        *box = useful_box(&planner->grid, steady, emitted);
        free(emitted);
        if (box_volume(*box) > 0.3 * box_volume(planner->grid.box))
            break;
    }
    choose_terms(planner);
    /* Late light strays farther. */
    for (uint32_t i = 0; i < planner->term_count; i++)
        for (int axis = 0; axis < 3 && planner->terms[i].decay < 0; axis++) {
            double margin = 0.2 * (box->high[axis] - box->low[axis]);
            box->low[axis] -= margin;
            box->high[axis] += margin;
        }
    return true;
}

static void solve_final_term(void *shared, size_t index) {
    Planner *planner = shared;
    Term *term = &planner->terms[index];
    if (!solve_term(planner, term, planner->term_count == 1 && term->decay == 0)) {
        planner->short_of_memory = true;
        return;
    }
    if (planner->wanted)
        temper_importance(planner, term);
    /* A launched photon then starts at its target weight. */
    double weight = 0;
    for (size_t i = 0; i < planner->ray_count; i++)
        weight += planner->rays[i].weight / (double)planner->ray_count;
    divide(&planner->grid, term->importance,
           dot(&planner->grid, term->power, term->importance) * weight * planner->term_count);
}

static bool solve_terms(Planner *planner, Box box, double cells) {
    if (!use_grid(planner, box, cells))
        return false;
    Term steady = {0};
    bool marked = !planner->wanted || (planner->term_count == 1 && planner->terms[0].decay == 0) ||
                  solve_term(planner, &steady, true);
    free(steady.power);
    if (marked)
        parallel_for(planner->term_count, 0, solve_final_term, planner);
    return marked && !planner->short_of_memory;
}

/* The kernel looks at nodes up to three cells beyond the tissue. Each gets a little less than its
 * best neighbour nearer in. `spare` is overwritten. */
static void extend_beyond_tissue(const CoarseGrid *grid, double *importance, double *spare) {
    for (int layer = 0; layer < 6; layer++) {
        memcpy(spare, importance, grid->count * sizeof *spare);
        for (size_t cell = grid->stride[2]; cell + grid->stride[2] < grid->count; cell++)
            for (int axis = 0; axis < 3 && grid->escape[cell] < 0 && spare[cell] == 0; axis++) {
                double low = spare[cell - grid->stride[axis]],
                       high = spare[cell + grid->stride[axis]];
                double best = 0.7 * (low > high ? low : high);
                importance[cell] = best > importance[cell] ? best : importance[cell];
            }
    }
}

static float level_of(double importance) {
    return importance > 1e-27 ? portable_log2((float)fmin(importance, 1e27)) : NO_LEVEL;
}

/* Returns whether the map would pay: it must rise well above the source's level where light is
 * diffuse enough for it to apply. */
static bool write_map(const Planner *planner, ImportanceMap *map, float *levels) {
    const CoarseGrid *grid = &planner->grid;
    const double *cell = grid->cell, *low = grid->box.low;
    double edge = fmax(cell[0], fmax(cell[1], cell[2]));
    *map = (ImportanceMap){
        .origin = {(float)(low[0] + cell[0] / 2), (float)(low[1] + cell[1] / 2),
                   (float)(low[2] + cell[2] / 2)},
        .per_cell = {(float)(1 / cell[0]), (float)(1 / cell[1]), (float)(1 / cell[2])},
        .size_x = (u32)grid->size[0],
        .size_y = (u32)grid->size[1],
        .size_z = (u32)grid->size[2],
        .terms = planner->term_count,
        .cell = (float)edge,
        .longest_transport_path = (float)(10 * edge)};
    for (uint32_t i = 0; i < map->terms; i++) {
        map->decay[i] = (float)(planner->terms[i].decay * M_LOG2E);
        extend_beyond_tissue(grid, planner->terms[i].importance, planner->terms[i].response);
    }
    bool pays = false;
    for (size_t z = 1; z <= grid->size[2]; z++)
        for (size_t y = 1; y <= grid->size[1]; y++)
            for (size_t x = 1; x <= grid->size[0]; x++)
                for (uint32_t i = 0; i < map->terms; i++, levels++) {
                    size_t at = x + y * grid->stride[1] + z * grid->stride[2];
                    *levels = level_of(planner->terms[i].importance[at]);
                    pays |= *levels > LEAST_USEFUL_LEVEL && grid->materials[at].diffuses;
                }
    return pays;
}

/* The fluence that the unscattered light alone gives in the bin where most rays enter. */
static double ballistic_peak(const Planner *planner) {
    Mesh mesh = mesh_on(planner->tallies->mesh, planner->scene->volume.size);
    const RaySample *rays = planner->rays;
    double in_bin = 0, all = 0;
    for (size_t i = 0; i < planner->ray_count; i++) {
        bool near = true;
        for (int axis = 0; axis < 3; axis++)
            near &= fabs(rays[i].entry[axis] - rays[0].entry[axis]) < 0.5 &&
                    is_in_region(planner->scene, &mesh, axis, rays[i].entry[axis], 0);
        in_bin += near && i > 0 ? rays[i].weight : 0;
        all += rays[i].weight;
    }
    double volume = 1;
    for (int axis = 0; axis < 3; axis++)
        volume *= planner->scene->layers && planner->scene->volume.size[axis] == 1
                      ? INFINITY
                      : mesh.bin[axis] * edge_of(planner->scene, axis);
    return 0.5 * in_bin / all / volume;
}

typedef struct {
    const Problem *problem;
    const PackedScene *packed;
    ImportancePlan *plan;
    float **levels; /* of each map; NULL for one that is left flat */
    atomic_bool short_of_memory;
} Planning;

static size_t map_levels(const ImportanceMap *map) {
    return (size_t)map->size_x * map->size_y * map->size_z * map->terms;
}

/* Emitted light is weighed against the exciting light that is useful, which is 1. */
static bool find_emission_level(const Planner *planner, ImportanceMap *map) {
    if (band_count(planner->scene) == 1)
        return true;
    double *emitted = emitted_power(&planner->grid, planner->terms[0].fluence);
    if (!emitted)
        return false;
    double useful = dot(&planner->grid, emitted, planner->terms[0].importance);
    map->emission_level = useful > 0 ? -level_of(fmin(fmax(useful, 1e-9), 1)) : 0;
    free(emitted);
    return true;
}

static bool make_map(Planner *planner, ImportanceMap *map, double cells, float **levels) {
    Box box;
    planner->ballistic_peak = ballistic_peak(planner);
    if (!find_box(planner, &box))
        return false;
    if (box_volume(box) == 0)
        return true;
    /* Diffusion says nothing about what is finer than a transport path. */
    double finest = 0.6 * planner->transport_path;
    cells = fmin(cells, fmax(box_volume(box) / (finest * finest * finest), 512));
    if (!solve_terms(planner, box, cells) ||
        !(*levels = malloc(planner->grid.count * planner->term_count * sizeof **levels)))
        return false;
    if (!write_map(planner, map, *levels)) {
        free(*levels);
        *levels = NULL;
    }
    return find_emission_level(planner, map);
}

/* One map serves all the bands of a case. Made for the clearest of them, it splits none too much.
 * Release the media with free(). */
static Scene clearest_scene(const Scene *all, size_t number) {
    Scene scene = scene_of_case(all, number);
    scene.media = malloc(scene.media_count * sizeof(Medium));
    for (uint32_t label = 0; scene.media && label < scene.media_count; label++)
        for (uint32_t band = 0; band < band_count(all); band++) {
            Medium own = case_media(all, number, band)[label], *best = &scene.media[label];
            if (band == 0 ||
                own.mua * own.mus * (1 - own.g) < best->mua * best->mus * (1 - best->g))
                *best = own;
        }
    return scene;
}

/* Of each of a case's maps. A volume takes longer to run, and so is worth a finer one. */
static double most_cells(const Tallies *tallies, uint32_t maps) {
    double cells = tallies->importance.kind == IMPORTANCE_VOLUME ? 3 * MAP_CELLS : MAP_CELLS;
    return fmax(fmin(cells, (double)ALL_MAPS_CELLS / maps), 512);
}

double importance_plan_bytes(const Scene *scene, const Tallies *tallies) {
    if (tallies->importance.kind == IMPORTANCE_NONE)
        return 0;
    uint32_t maps = tallies->separate_sources && scene->source_count ? scene->source_count : 1;
    double terms = tallies->steady_state || band_count(scene) > 1 ? 1 : MAX_TERMS;
    return (double)case_count(scene) * maps * most_cells(tallies, maps) * terms * sizeof(float);
}

static void plan_source(void *shared, size_t index) {
    Planning *planning = shared;
    const Problem *problem = planning->problem;
    uint32_t maps = planning->plan->map_count / case_count(problem->scene);
    uint32_t sources = problem->scene->source_count / maps;
    Scene scene = clearest_scene(problem->scene, index / maps);
    size_t rays = RAYS + (size_t)8 * sources;
    Planner planner = {.scene = &scene,
                       .tallies = problem->tallies,
                       .rays = scene.media ? malloc(rays * sizeof(RaySample)) : NULL};
    if (planner.rays)
        planner.ray_count = sample_rays(planning->packed, &scene, (uint32_t)index % maps, sources,
                                        planner.rays, rays);
    double cells = most_cells(problem->tallies, maps);
    if (!planner.rays || (planner.ray_count && !make_map(&planner, &planning->plan->maps[index],
                                                         cells, &planning->levels[index])))
        planning->short_of_memory = true;
    for (int i = 0; i < MAX_TERMS; i++)
        free(planner.terms[i].power);
    coarse_grid_free(&planner.grid);
    free(planner.wanted);
    free(planner.rays);
    free(scene.media);
}

/* A source whose map would not pay gets one that applies nowhere. It reads as 1. */
static bool join_levels(ImportancePlan *plan, float *const *levels, Log *log) {
    static const ImportanceMap flat = {.size_x = 2, .size_y = 2, .size_z = 2, .terms = 1};
    bool pays = false;
    for (uint32_t i = 0; i < plan->map_count; i++) {
        pays |= levels[i] != NULL;
        if (!levels[i])
            plan->maps[i] = flat;
        plan->maps[i].levels = (u32)plan->level_count;
        plan->level_count += map_levels(&plan->maps[i]);
    }
    plan->pays = pays;
    plan->levels = allocate(log, plan->level_count, sizeof(float), "the importance maps");
    for (uint32_t i = 0; plan->levels && i < plan->map_count; i++)
        if (levels[i])
            memcpy(plan->levels + plan->maps[i].levels, levels[i],
                   map_levels(&plan->maps[i]) * sizeof(float));
    return plan->levels != NULL;
}

bool importance_plan(ImportancePlan *plan, const Problem *problem, Log *log) {
    *plan = (ImportancePlan){0};
    if (problem->tallies->importance.kind == IMPORTANCE_NONE)
        return true;
    TallyShape shape = tally_shape(problem->scene, problem->tallies);
    PackedScene packed;
    if (!pack_scene(&packed, problem, &shape, log))
        return false;
    plan->map_count =
        shape.cases * (packed.params.separate_sources ? problem->scene->source_count : 1);
    plan->maps = allocate(log, plan->map_count, sizeof *plan->maps, "the importance maps");
    Planning planning = {problem, &packed, plan,
                         allocate(log, plan->map_count, sizeof(float *), "the importance maps"),
                         false};
    bool ok = plan->maps && planning.levels;
    if (ok)
        parallel_for(plan->map_count, 0, plan_source, &planning);
    ok = ok &&
         (!planning.short_of_memory ||
          fail(log, TURBID_NO_MEMORY, "out of memory for the importance maps")) &&
         join_levels(plan, planning.levels, log);
    for (uint32_t i = 0; planning.levels && i < plan->map_count; i++)
        free(planning.levels[i]);
    free(planning.levels);
    release_packed(&packed);
    return ok;
}

void importance_plan_free(ImportancePlan *plan) {
    free(plan->maps);
    free(plan->levels);
    *plan = (ImportancePlan){0};
}
