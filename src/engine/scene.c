#include "engine/scene.h"

#include <math.h>
#include <stdlib.h>

static u32 when(bool condition, u32 bits) { return condition ? bits : 0; }

static u32 source_features(const Simulation *s) {
    bool aimed = s->angle_table.count > 0;
    for (uint32_t i = 0; i < s->source_count; i++)
        aimed |= s->sources[i].focal_length != 0;
    return when(s->source_count > 1, FEATURE_SOURCES) | when(aimed, FEATURE_AIMED) |
           when(s->pattern_count > 1, FEATURE_SHARED_PATTERNS) |
           when(s->specular, FEATURE_SPECULAR) | when(s->replay, FEATURE_REPLAY);
}

/* The axis along which a 2-D domain is one voxel thick, or zero. */
static Vector flat_axis(const Volume *volume) {
    Vector axis = {volume->size[0] == 1, volume->size[1] == 1, volume->size[2] == 1};
    return axis.x + axis.y + axis.z == 1 ? axis : (Vector){0, 0, 0};
}

static u32 transport_features(const Simulation *s) {
    float *const *own = s->volume.property;
    bool own_g_n = own[PROPERTY_G] || own[PROPERTY_N];
    Vector flat = flat_axis(&s->volume);
    /* A photon is cut short long before it could scatter as often as MCX's default asks. */
    bool similarity = s->isotropic_after != UINT32_MAX && s->isotropic_after / 2 < s->max_events;
    return when(s->min_weight > 0, FEATURE_ROULETTE) |
           when(flat.x + flat.y + flat.z > 0, FEATURE_FLAT) |
           when(s->phase_table.count, FEATURE_PHASE_TABLE) |
           when(similarity, FEATURE_SIMILARITY | FEATURE_SCATTER_COUNT) |
           when(own[PROPERTY_MUA] || own[PROPERTY_MUS] || own_g_n, FEATURE_VOXEL_MEDIA) |
           when(own_g_n, FEATURE_VOXEL_G_N) | when(s->volume.mixed, FEATURE_MIXED) |
           when(s->volume.split, FEATURE_SPLIT) | when(s->mie, FEATURE_POLARISED);
}

static u32 volume_features(const Simulation *s, const TallyShape *shape) {
    if (!shape->channels)
        return 0;
    bool jacobian = tallies_replay(s) && s->replay;
    bool modulated = !jacobian && shape->parts == 2;
    bool gates = !jacobian && (s->gates > 1 || s->time_start > 0);
    return FEATURE_VOLUME | when(gates || shape->first_account > shape->voxels, FEATURE_BLOCKS) |
           when(gates, FEATURE_GATES) | when(gates && s->time_start > 0, FEATURE_GAPS) |
           when(jacobian, FEATURE_JACOBIAN) | when(modulated, FEATURE_COMPLEX) |
           when(!modulated && s->output_type == OUTPUT_ABSORPTION, FEATURE_ABSORPTION) |
           when(!modulated && s->output_type == OUTPUT_PATHLENGTH, FEATURE_PATHLENGTH) |
           when(!jacobian && s->save_reflectance, FEATURE_REFLECTANCE);
}

static u32 record_features(const Simulation *s, const TallyShape *shape) {
    bool detect = shape->detectors > 0;
    return when(detect, FEATURE_DETECT) | when(shape->batches > 1, FEATURE_BATCHES) |
           when(detect && column_width(s, COLUMN_SCATTERS), FEATURE_SCATTER_COUNT) |
           when(detect && column_width(s, COLUMN_MOMENTUM), FEATURE_MOMENTUM) |
           when(s->trajectories, FEATURE_TRAJECTORIES);
}

static void set_boundaries(Job *job, const Simulation *s) {
    for (int face = 0; face < FACES; face++) {
        job->face_rules |= (u32)s->faces[face] << 2 * face;
        job->detecting_faces |= (u32)s->detecting_faces[face] << face;
    }
    job->fresnel = s->fresnel;
    job->void_time = s->void_time;
    job->max_void_path = (float)s->max_void_steps;
    job->outside_n = (float)s->media[0].n;
    job->flat_axis = flat_axis(&s->volume);
}

static void set_times(Job *job, const Simulation *s) {
    /* The clock's range, 2^37 voxel lengths, is out of any photon's reach. */
    const double never = 0x1p61;
    double ticks_per_second = LIGHT_SPEED / s->voxel_mm * TICKS_PER_VOXEL;
    double start = s->time_start * ticks_per_second;
    double width = fmax(fmin(s->gate_width * ticks_per_second, never / s->gates), 1);
    job->gate_start = llround(fmax(fmin(start, never), -never));
    job->gate_width = (i64)width;
    job->gate_fraction = (u32)((width - floor(width)) * 0x1p32);
    /* From the product, so that other gates over the same span end at the same tick. */
    double end = time_end(s) * ticks_per_second;
    job->end_time = llround(fmax(fmin(end, 2 * never), 1));
    job->seconds_per_tick = (float)(1 / ticks_per_second);
    job->cycles_per_voxel = (float)(s->frequency * s->voxel_mm / LIGHT_SPEED);
    job->max_events = s->max_events < UINT32_MAX ? (u32)s->max_events : UINT32_MAX;
}

static void set_weights(Job *job, const Simulation *s, const TallyShape *shape) {
    double boost = tallies_replay(s) ? 1 : shape->weight_unit / shape->volume_unit;
    job->full_weight = (float)(UNIT_WEIGHT * boost);
    job->per_full_weight = 1 / job->full_weight;
    /* Photons that share patterns start at 1, and the patterns carry the scale. */
    double physical = (s->pattern_count > 1 ? 1 : shape->largest_weight) / job->full_weight;
    job->physical_weight = (float)physical;
    job->min_weight = (float)(s->min_weight / physical);
    double intensity = s->mie && s->stokes[0] > 0 ? s->stokes[0] : INFINITY;
    job->stokes_q = (float)(s->stokes[1] / intensity);
    job->stokes_u = (float)(s->stokes[2] / intensity);
    job->stokes_v = (float)(s->stokes[3] / intensity);
}

static u32 replay_mark(OutputType type) {
    if (type == OUTPUT_REPLAY_SCATTERS || type == OUTPUT_REPLAY_TIMED_SCATTERS ||
        type == OUTPUT_REPLAY_PHASED_SCATTERS)
        return MARK_SCATTERS;
    return type == OUTPUT_REPLAY_MOMENTUM ? MARK_MOMENTUM : MARK_PATH;
}

bool scene_build(Scene *scene, const Simulation *simulation, const TallyShape *shape, Log *log) {
    const Simulation *s = simulation;
    *scene = (Scene){.job = {
                         .seed = s->seed,
                         .features = source_features(s) | transport_features(s) |
                                     volume_features(s, shape) | record_features(s, shape),
                         .isotropic_after = s->isotropic_after,
                         .sources = s->source_count,
                         .separate_sources = s->separate_sources && s->pattern_count <= 1,
                         .patterns = s->pattern_count,
                         .mark = replay_mark(s->output_type),
                         .batches = shape->batches,
                         .emitters = shape->emitters,
                         .channels = shape->channels,
                         .gates = shape->gates,
                         .parts = shape->parts,
                         .detectors = shape->detectors,
                         .media = shape->media,
                         .readings = shape->readings,
                         .columns = s->columns,
                     }};
    set_boundaries(&scene->job, s);
    set_times(&scene->job, s);
    set_weights(&scene->job, s, shape);
    if (pad_volume(scene, s, log) && pack_tables(scene, s, log) && pack_detectors(scene, s, log))
        return true;
    scene_release(scene);
    return false;
}

void scene_release(Scene *scene) {
    free(scene->labels.data);
    free(scene->voxel_data.data);
    free(scene->tables.data);
    scene->labels = scene->voxel_data = scene->tables = (Bytes){0};
}
