#include "transport/packed_scene.h"

#include "transport/layout.h"

#include <math.h>
#include <stdlib.h>

static u64 when(bool condition, u64 bits) { return condition ? bits : 0; }

static u64 source_features(const Problem *problem) {
    bool aimed = problem->scene->angle_table.count > 0;
    for (uint32_t i = 0; i < problem->scene->source_count; i++)
        aimed |= problem->scene->sources[i].focal_length != 0;
    return when(problem->scene->source_count > 1, FEATURE(SOURCES)) | when(aimed, FEATURE(AIMED)) |
           when(problem->scene->pattern_count > 1, FEATURE(SHARED_PATTERNS)) |
           when(problem->scene->specular, FEATURE(SPECULAR)) |
           when(problem->replay, FEATURE(REPLAY));
}

/* The axis along which a 2-D domain is one voxel thick, or zero. */
static Vector flat_axis(const Volume *volume) {
    Vector axis = {volume->size[0] == 1, volume->size[1] == 1, volume->size[2] == 1};
    return volume_is_flat(volume) ? axis : (Vector){0, 0, 0};
}

static u64 shape_features(const Scene *scene) {
    bool cubes = edge_of(scene, 0) == 1 && edge_of(scene, 1) == 1 && edge_of(scene, 2) == 1;
    return when(scene->volume.surface.kinds, FEATURE(SURFACES)) | when(!cubes, FEATURE(STRETCHED)) |
           when(scene->layers, FEATURE(LAYERS) | FEATURE(STRETCHED) | FEATURE(MESH));
}

static u64 transport_features(const Problem *problem) {
    float *const *own = problem->scene->volume.property;
    bool own_g_n = own[PROPERTY_G] || own[PROPERTY_N];
    /* A photon is cut short long before it could scatter as often as MCX's default asks. */
    bool similarity = problem->scene->isotropic_after != UINT32_MAX &&
                      problem->scene->isotropic_after / 2 < problem->scene->max_events;
    return when(problem->scene->min_weight > 0 && !problem->importance, FEATURE(ROULETTE)) |
           when(problem->importance, FEATURE(IMPORTANCE)) |
           when(problem->tallies->columns & COLUMN_LINEAGE, FEATURE(LINEAGE)) |
           when(volume_is_flat(&problem->scene->volume) && !problem->scene->layers, FEATURE(FLAT)) |
           when(problem->scene->phase_table.count || problem->scene->phase_tables,
                FEATURE(PHASE_TABLE)) |
           when(case_count(problem->scene) * band_count(problem->scene) > 1, FEATURE(SPECTRA)) |
           when(band_count(problem->scene) > 1, FEATURE(FLUORESCENCE)) |
           when(similarity, FEATURE(SIMILARITY) | FEATURE(SCATTER_COUNT)) |
           when(own[PROPERTY_MUA] || own[PROPERTY_MUS] || own_g_n, FEATURE(VOXEL_MEDIA)) |
           when(own_g_n, FEATURE(VOXEL_G_N)) | when(problem->scene->volume.mixed, FEATURE(MIXED)) |
           shape_features(problem->scene) | when(problem->scene->mie, FEATURE(POLARISED));
}

static u64 volume_features(const Problem *problem, const TallyShape *shape) {
    if (!shape->channels)
        return 0;
    const Tallies *tallies = problem->tallies;
    bool jacobian = tallies_replay(tallies);
    bool modulated = !jacobian && tallies->volumes[0].weighting == WEIGHT_BY_PHASE;
    bool gates = !jacobian && (tallies->gates > 1 || tallies->time_start > 0);
    /* The trial of the importance maps tallies nothing. */
    return FEATURE(VOLUME) | when(problem->importance, FEATURE(BLOCKS) | FEATURE(GAPS)) |
           (u64)tallies->volumes[0].score << SCORE_SHIFT |
           when(gates || shape->first_account > shape->bins, FEATURE(BLOCKS)) |
           when(gates, FEATURE(GATES)) | when(gates && tallies->time_start > 0, FEATURE(GAPS)) |
           when(jacobian, FEATURE(JACOBIAN)) | when(modulated, FEATURE(COMPLEX)) |
           when(tallies->volume_count > 1, FEATURE(SCORES)) |
           when(!mesh_is_grid(&shape->mesh, problem->scene->volume.size), FEATURE(MESH)) |
           when(!jacobian && tallies->save_reflectance, FEATURE(REFLECTANCE));
}

static u64 record_features(const Problem *problem, const TallyShape *shape) {
    bool detect = shape->detectors > 0;
    return when(detect, FEATURE(DETECT)) | when(shape->batches > 1, FEATURE(BATCHES)) |
           when(detect && column_width(problem->scene, problem->tallies, COLUMN_SCATTERS),
                FEATURE(SCATTER_COUNT)) |
           when(detect && column_width(problem->scene, problem->tallies, COLUMN_MOMENTUM),
                FEATURE(MOMENTUM)) |
           when(problem->tallies->trajectories, FEATURE(TRAJECTORIES));
}

/* Derivatives need the photons' partial sums, which are kept for detectors. */
static u64 binned_features(const Tallies *tallies, const TallyShape *shape) {
    u64 features =
        when(shape->detectors && shape->readings > shape->places.d_mus, FEATURE(FURTHER_READINGS)) |
        when(shape->detectors && tallies->delays.count, FEATURE(MOMENTUM)) |
        when(tallies->differentiates,
             FEATURE(DERIVATIVES) | FEATURE(DETECT) | FEATURE(SCATTER_COUNT));
    for (uint32_t i = 0; i < tallies->binned_count; i++)
        features |= feature_of_tally(&tallies->binned[i]);
    return features;
}

#define IF_TRAIT(name, traits) | when((traits)&trait, FEATURE(name))
u64 features_with(unsigned trait) { return 0 KERNEL_FEATURES(IF_TRAIT); }

static u64 features_of(const Problem *problem, const TallyShape *shape) {
    u64 features = source_features(problem) | transport_features(problem) |
                   volume_features(problem, shape) | record_features(problem, shape) |
                   binned_features(problem->tallies, shape);
    return features |
           when(features & features_with(ATTENDS_COLLISIONS), FEATURE(SCALAR_COLLISIONS)) |
           when(features & features_with(ATTENDS_FACES), FEATURE(SCALAR_FACES)) |
           when(features & features_with(ATTENDS_SCORES), FEATURE(SCALAR_SCORES));
}

static void set_boundaries(Params *params, const Problem *problem) {
    for (int face = 0; face < FACES; face++) {
        params->face_rules |= (u32)problem->scene->faces[face] << 2 * face;
        params->detecting_faces |= (u32)problem->scene->detecting_faces[face] << face;
    }
    params->fresnel = problem->scene->fresnel;
    params->surface_is_outside = problem->scene->specular_on_surface;
    params->void_time = problem->scene->void_time;
    params->max_void_path = (float)problem->scene->max_void_steps;
    params->outside_n = (float)problem->scene->media[0].n;
    params->flat_axis = flat_axis(&problem->scene->volume);
}

/* Among layers, an axis whose voxels the tally does not tell apart has one that is never left.
 * The weight window magnifies the rounding that this changes, so with importance sampling the
 * voxels stay even without a volume: a replay must retrace the branches of such a run. */
static void set_shape(Params *params, const Scene *scene) {
    float edge[3], per_edge[3], pitch[3];
    for (int axis = 0; axis < 3; axis++) {
        bool endless =
            scene->layers && (scene->volume.size[axis] == 1 ||
                              !(params->features & (FEATURE(VOLUME) | FEATURE(IMPORTANCE))));
        edge[axis] = (float)edge_of(scene, axis);
        per_edge[axis] = endless ? 0x1p-40f : (float)(1 / edge_of(scene, axis));
        pitch[axis] = endless ? 0 : edge[axis];
    }
    memcpy(&params->edge, edge, sizeof edge);
    memcpy(&params->per_edge, per_edge, sizeof per_edge);
    memcpy(&params->pitch, pitch, sizeof pitch);
    params->layers = scene->layer_count;
    params->cut_slots = cut_slots(&scene->volume.surface);
    params->cavity = scene->volume.surface.has_cavity ? scene->media_count : UINT32_MAX;
}

static void set_times(Params *params, const Problem *problem) {
    /* The clock's range, 2^37 voxel lengths, is out of any photon's reach. */
    const double never = 0x1p61;
    double ticks_per_second = LIGHT_SPEED / problem->scene->voxel_mm * TICKS_PER_VOXEL;
    double start = problem->tallies->time_start * ticks_per_second;
    double width = fmax(
        fmin(problem->tallies->gate_width * ticks_per_second, never / problem->tallies->gates), 1);
    params->gate_start = llround(fmax(fmin(start, never), -never));
    params->gate_width = (i64)width;
    params->gate_fraction = (u32)((width - floor(width)) * 0x1p32);
    /* From the product, so that other gates over the same span end at the same tick. */
    double end = time_end(problem->tallies) * ticks_per_second;
    params->end_time = llround(fmax(fmin(end, 2 * never), 1));
    params->follows_dark_photons = !problem->tallies->steady_state;
    params->seconds_per_tick = (float)(1 / ticks_per_second);
    params->cycles_per_voxel =
        (float)(problem->scene->frequency * problem->scene->voxel_mm / LIGHT_SPEED);
    params->max_events =
        problem->scene->max_events < UINT32_MAX ? (u32)problem->scene->max_events : UINT32_MAX;
}

static void set_weights(Params *params, const Problem *problem, const TallyShape *shape) {
    double boost = shape->weight_unit / shape->volume_units[0];
    boost = tallies_replay(problem->tallies) ? 1 : boost;
    for (uint32_t i = 0; i < problem->tallies->volume_count; i++) {
        params->scores[i] = problem->tallies->volumes[i].score;
        params->score_scales[i] = (float)(shape->volume_units[0] / shape->volume_units[i]);
    }
    params->full_weight = (float)(UNIT_WEIGHT * boost);
    params->per_full_weight = 1 / params->full_weight;
    /* Photons that share patterns start at 1, and the patterns carry the scale. */
    double physical =
        (problem->scene->pattern_count > 1 ? 1 : shape->largest_weight) / params->full_weight;
    params->physical_weight = (float)physical;
    params->min_weight = (float)(problem->scene->min_weight / physical);
    double intensity =
        problem->scene->mie && problem->scene->stokes[0] > 0 ? problem->scene->stokes[0] : INFINITY;
    params->stokes_q = (float)(problem->scene->stokes[1] / intensity);
    params->stokes_u = (float)(problem->scene->stokes[2] / intensity);
    params->stokes_v = (float)(problem->scene->stokes[3] / intensity);
}

bool pack_scene(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log) {
    *packed = (PackedScene){
        .params = {
            .seed = problem->run->seed,
            .features = features_of(problem, shape),
            .isotropic_after = problem->scene->isotropic_after,
            .sources = problem->scene->source_count,
            .separate_sources =
                problem->tallies->separate_sources && problem->scene->pattern_count <= 1,
            .patterns = problem->scene->pattern_count,
            .replays = problem->replay != NULL,
            .follows_lineage = problem->follows_lineage,
            .marks_donors = problem->tallies->for_gradient,
            .misses_are_spent = problem->scene->power > 0 && !problem->tallies->separate_sources,
            .cases = shape->cases,
            .bands = shape->bands,
            .media_rows = problem->scene->media_count + 1,
            .spectrum_emitters = shape->sources,
            .batches = shape->batches,
            .volume_batches = shape->volume_batches,
            .emitters = shape->emitters,
            .channels = shape->channels,
            .gates = shape->gates,
            .parts = shape->parts,
            .detectors = shape->detectors,
            .media = shape->media,
            .readings = shape->readings,
            .row_cells = (u32)shape->row_cells,
            .places = shape->places,
            .columns = problem->tallies->columns,
        }};
    set_boundaries(&packed->params, problem);
    set_shape(&packed->params, problem->scene);
    set_times(&packed->params, problem);
    set_weights(&packed->params, problem, shape);
    if (!lay_out_grid(&packed->params.grid, problem->scene, log))
        return false;
    lay_out_bins(&packed->params, &shape->mesh);
    if (pack_tables(packed, problem, log) && pack_spectra(packed, problem, shape, log) &&
        pack_detectors(packed, problem, log) && pack_binned(packed, problem, shape, log))
        return true;
    release_packed(packed);
    return false;
}

void release_packed(PackedScene *packed) {
    free(packed->labels.data);
    free(packed->voxel_data.data);
    free(packed->cuts.data);
    free(packed->tables.data);
    packed->labels = packed->cuts = packed->voxel_data = packed->tables = (HostBuffer){0};
}
