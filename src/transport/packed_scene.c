#include "transport/packed_scene.h"

#include <math.h>
#include <stdlib.h>

static u32 when(bool condition, u32 bits) { return condition ? bits : 0; }

static u32 source_features(const Simulation *s) {
    bool aimed = s->scene.angle_table.count > 0;
    for (uint32_t i = 0; i < s->scene.source_count; i++)
        aimed |= s->scene.sources[i].focal_length != 0;
    return when(s->scene.source_count > 1, FEATURE_SOURCES) | when(aimed, FEATURE_AIMED) |
           when(s->scene.pattern_count > 1, FEATURE_SHARED_PATTERNS) |
           when(s->scene.specular, FEATURE_SPECULAR) | when(s->replay, FEATURE_REPLAY);
}

/* The axis along which a 2-D domain is one voxel thick, or zero. */
static Vector flat_axis(const Volume *volume) {
    Vector axis = {volume->size[0] == 1, volume->size[1] == 1, volume->size[2] == 1};
    return axis.x + axis.y + axis.z == 1 ? axis : (Vector){0, 0, 0};
}

static u32 transport_features(const Simulation *s) {
    float *const *own = s->scene.volume.property;
    bool own_g_n = own[PROPERTY_G] || own[PROPERTY_N];
    Vector flat = flat_axis(&s->scene.volume);
    /* A photon is cut short long before it could scatter as often as MCX's default asks. */
    bool similarity = s->scene.isotropic_after != UINT32_MAX &&
                      s->scene.isotropic_after / 2 < s->scene.max_events;
    return when(s->scene.min_weight > 0, FEATURE_ROULETTE) |
           when(flat.x + flat.y + flat.z > 0, FEATURE_FLAT) |
           when(s->scene.phase_table.count, FEATURE_PHASE_TABLE) |
           when(similarity, FEATURE_SIMILARITY | FEATURE_SCATTER_COUNT) |
           when(own[PROPERTY_MUA] || own[PROPERTY_MUS] || own_g_n, FEATURE_VOXEL_MEDIA) |
           when(own_g_n, FEATURE_VOXEL_G_N) | when(s->scene.volume.mixed, FEATURE_MIXED) |
           when(s->scene.volume.split, FEATURE_SPLIT) | when(s->scene.mie, FEATURE_POLARISED);
}

static u32 volume_features(const Simulation *s, const TallyShape *shape) {
    if (!shape->channels)
        return 0;
    bool jacobian = tallies_replay(s) && s->replay;
    bool modulated = !jacobian && shape->parts == 2;
    bool gates = !jacobian && (s->tallies.gates > 1 || s->tallies.time_start > 0);
    return FEATURE_VOLUME | when(gates || shape->first_account > shape->voxels, FEATURE_BLOCKS) |
           when(gates, FEATURE_GATES) | when(gates && s->tallies.time_start > 0, FEATURE_GAPS) |
           when(jacobian, FEATURE_JACOBIAN) | when(modulated, FEATURE_COMPLEX) |
           when(!modulated && s->tallies.output_type == OUTPUT_ABSORPTION, FEATURE_ABSORPTION) |
           when(!modulated && s->tallies.output_type == OUTPUT_PATHLENGTH, FEATURE_PATHLENGTH) |
           when(!jacobian && s->tallies.save_reflectance, FEATURE_REFLECTANCE);
}

static u32 record_features(const Simulation *s, const TallyShape *shape) {
    bool detect = shape->detectors > 0;
    return when(detect, FEATURE_DETECT) | when(shape->batches > 1, FEATURE_BATCHES) |
           when(detect && column_width(s, COLUMN_SCATTERS), FEATURE_SCATTER_COUNT) |
           when(detect && column_width(s, COLUMN_MOMENTUM), FEATURE_MOMENTUM) |
           when(s->tallies.trajectories, FEATURE_TRAJECTORIES);
}

static void set_boundaries(Params *params, const Simulation *s) {
    for (int face = 0; face < FACES; face++) {
        params->face_rules |= (u32)s->scene.faces[face] << 2 * face;
        params->detecting_faces |= (u32)s->scene.detecting_faces[face] << face;
    }
    params->fresnel = s->scene.fresnel;
    params->void_time = s->scene.void_time;
    params->max_void_path = (float)s->scene.max_void_steps;
    params->outside_n = (float)s->scene.media[0].n;
    params->flat_axis = flat_axis(&s->scene.volume);
}

static void set_times(Params *params, const Simulation *s) {
    /* The clock's range, 2^37 voxel lengths, is out of any photon's reach. */
    const double never = 0x1p61;
    double ticks_per_second = LIGHT_SPEED / s->scene.voxel_mm * TICKS_PER_VOXEL;
    double start = s->tallies.time_start * ticks_per_second;
    double width =
        fmax(fmin(s->tallies.gate_width * ticks_per_second, never / s->tallies.gates), 1);
    params->gate_start = llround(fmax(fmin(start, never), -never));
    params->gate_width = (i64)width;
    params->gate_fraction = (u32)((width - floor(width)) * 0x1p32);
    /* From the product, so that other gates over the same span end at the same tick. */
    double end = time_end(&s->tallies) * ticks_per_second;
    params->end_time = llround(fmax(fmin(end, 2 * never), 1));
    params->seconds_per_tick = (float)(1 / ticks_per_second);
    params->cycles_per_voxel = (float)(s->scene.frequency * s->scene.voxel_mm / LIGHT_SPEED);
    params->max_events = s->scene.max_events < UINT32_MAX ? (u32)s->scene.max_events : UINT32_MAX;
}

static void set_weights(Params *params, const Simulation *s, const TallyShape *shape) {
    double boost = tallies_replay(s) ? 1 : shape->weight_unit / shape->volume_unit;
    params->full_weight = (float)(UNIT_WEIGHT * boost);
    params->per_full_weight = 1 / params->full_weight;
    /* Photons that share patterns start at 1, and the patterns carry the scale. */
    double physical =
        (s->scene.pattern_count > 1 ? 1 : shape->largest_weight) / params->full_weight;
    params->physical_weight = (float)physical;
    params->min_weight = (float)(s->scene.min_weight / physical);
    double intensity = s->scene.mie && s->scene.stokes[0] > 0 ? s->scene.stokes[0] : INFINITY;
    params->stokes_q = (float)(s->scene.stokes[1] / intensity);
    params->stokes_u = (float)(s->scene.stokes[2] / intensity);
    params->stokes_v = (float)(s->scene.stokes[3] / intensity);
}

static u32 replay_mark(OutputType type) {
    if (type == OUTPUT_REPLAY_SCATTERS || type == OUTPUT_REPLAY_TIMED_SCATTERS ||
        type == OUTPUT_REPLAY_PHASED_SCATTERS)
        return MARK_SCATTERS;
    return type == OUTPUT_REPLAY_MOMENTUM ? MARK_MOMENTUM : MARK_PATH;
}

bool pack_scene(PackedScene *packed, const Simulation *simulation, const TallyShape *shape,
                Log *log) {
    const Simulation *s = simulation;
    *packed = (PackedScene){
        .params = {
            .seed = s->run.seed,
            .features = source_features(s) | transport_features(s) | volume_features(s, shape) |
                        record_features(s, shape),
            .isotropic_after = s->scene.isotropic_after,
            .sources = s->scene.source_count,
            .separate_sources = s->tallies.separate_sources && s->scene.pattern_count <= 1,
            .patterns = s->scene.pattern_count,
            .mark = replay_mark(s->tallies.output_type),
            .batches = shape->batches,
            .emitters = shape->emitters,
            .channels = shape->channels,
            .gates = shape->gates,
            .parts = shape->parts,
            .detectors = shape->detectors,
            .media = shape->media,
            .readings = shape->readings,
            .columns = s->tallies.columns,
        }};
    set_boundaries(&packed->params, s);
    set_times(&packed->params, s);
    set_weights(&packed->params, s, shape);
    if (pad_volume(packed, s, log) && pack_tables(packed, s, log) && pack_detectors(packed, s, log))
        return true;
    release_packed(packed);
    return false;
}

void release_packed(PackedScene *packed) {
    free(packed->labels.data);
    free(packed->voxel_data.data);
    free(packed->tables.data);
    packed->labels = packed->voxel_data = packed->tables = (Bytes){0};
}
