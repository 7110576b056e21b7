#include "input/instruments.h"

#include "base/vectors.h"
#include "transport/replay.h"

const char *const PART_KEYS[PARTS] = {"Radius", "NA", "Length", "HalfAngle", "Size"};

/* ---- The keys ---- */

enum { UNUSED, OPTIONAL, NEEDED };
static const uint8_t USES[SOURCE_TYPES][PARTS] = {
    [SOURCE_FIBER] = {[PART_RADIUS] = NEEDED, [PART_NA] = NEEDED},
    [SOURCE_DIFFUSER] = {[PART_RADIUS] = NEEDED, [PART_LENGTH] = NEEDED},
    [SOURCE_LED] = {[PART_RADIUS] = OPTIONAL, [PART_HALF_ANGLE] = OPTIONAL, [PART_SIZE] = OPTIONAL},
    [SOURCE_MAP] = {[PART_SIZE] = OPTIONAL}};

static size_t read_part(Field field, Part part, SourceType type, double *values) {
    /* No angle in radians can pass for one in degrees. */
    const double most_mm = 1e6, least_angle = 2;
    if (part == PART_SIZE) {
        size_t edges = type == SOURCE_MAP ? 3 : 2;
        return vector(field, edges, edges, BETWEEN(1e-9, most_mm), values);
    }
    if (part != PART_HALF_ANGLE)
        *values = number(field, BETWEEN(0, part == PART_NA ? 5 : most_mm));
    else if (!((*values = number(field, ANY_SIZE)) >= least_angle && *values < 90))
        (void)refuse(field, "in degrees, from %g to below 90", least_angle);
    return 1;
}

void read_instrument(const Field fields[PARTS], SourceType type, Instrument *instrument) {
    static const char *const owners[PARTS] = {"fiber, diffuser or led", "fiber", "diffuser", "led",
                                              "led or map"};
    for (Part part = 0; part < PARTS; part++) {
        Field field = fields[part];
        if (is_empty(field.json)) {
            if (USES[type][part] == NEEDED)
                (void)refuse(field, "given for a %s source", SOURCE_NAMES[type]);
        } else if (USES[type][part] == UNUSED) {
            (void)refuse(field, "left out, as the Type is %s and not %s", SOURCE_NAMES[type],
                         owners[part]);
        } else {
            instrument->counts[part] = read_part(field, part, type, instrument->values[part]);
        }
    }
    if (type == SOURCE_LED && !instrument->counts[PART_RADIUS] == !instrument->counts[PART_SIZE])
        (void)complain(fields->log, "an led source needs either Optode.Source.Radius or "
                                    "Optode.Source.Size, [width, height], in mm");
}

void size_instrument(const Scene *scene, const Instrument *instrument, Source *source) {
    const double *size = instrument->values[PART_SIZE];
    if (source->type == SOURCE_MAP) {
        for (int axis = 0; axis < 3; axis++)
            source->edge1[axis] = instrument->counts[PART_SIZE]
                                      ? size[axis] / (scene->voxel_mm * edge_of(scene, axis))
                                      : scene->pattern_size[axis];
        return;
    }
    source->radius = *instrument->values[PART_RADIUS] / scene->voxel_mm;
    source->length = *instrument->values[PART_LENGTH] / scene->voxel_mm;
    source->aperture = *instrument->values[PART_NA];
    for (int edge = 0; edge < 2; edge++)
        source->size[edge] = size[edge] / scene->voxel_mm;
    /* A Lambertian emitter's intensity, the cosine, is halved at 60 degrees. */
    if (source->type == SOURCE_LED)
        source->half_angle =
            M_PI / 180 *
            (instrument->counts[PART_HALF_ANGLE] ? *instrument->values[PART_HALF_ANGLE] : 60);
}

static cJSON *part_json(const Instrument *instrument, Part part) {
    const double *values = instrument->values[part];
    size_t count = instrument->counts[part];
    return part == PART_SIZE ? cJSON_CreateDoubleArray(values, (int)count)
                             : cJSON_CreateNumber(*values);
}

bool write_instruments(const Provenance *given, cJSON *object) {
    bool ok = true;
    for (Part part = 0; ok && part < PARTS; part++) {
        if (!given->instruments->counts[part])
            continue;
        bool several = given->source_count > 1;
        cJSON *value = several ? cJSON_CreateArray() : part_json(given->instruments, part);
        ok = cJSON_AddItemToObjectCS(object, PART_KEYS[part], value);
        for (uint32_t i = 0; ok && several && i < given->source_count; i++)
            ok = cJSON_AddItemToArray(value, part_json(&given->instruments[i], part));
    }
    return ok;
}

/* ---- Whether an instrument suits the body ---- */

/* `step` is a true length. */
static void move_point(const Scene *scene, const double direction[3], double step, double at[3]) {
    for (int axis = 0; axis < 3; axis++)
        at[axis] += step * direction[axis] / edge_of(scene, axis);
}

/* The least of all cases. */
static double index_at(const Scene *scene, const double at[3]) {
    uint32_t label = label_at_point(scene, at);
    if (label && scene->volume.property[PROPERTY_N]) {
        const int64_t voxel[3] = {(int64_t)at[0], (int64_t)at[1], (int64_t)at[2]};
        return voxel_medium(scene, volume_voxel_at(&scene->volume, voxel)).n;
    }
    double least = INFINITY;
    for (uint32_t number = 0; number < case_count(scene); number++)
        least = fmin(least, case_media(scene, number, 0)[label].n);
    return least;
}

/* Over the centre of the tip and points on its rim. Light that is refracted on the very surface
 * starts just behind it. */
static double least_index_at_tip(const Scene *scene, const Source *fiber) {
    enum { RIM_POINTS = 8 };
    const double *d = fiber->direction, level = hypot(d[0], d[1]);
    const double up[3] = {level > 0 ? -d[1] / level : 0, level > 0 ? d[0] / level : 1, 0};
    double across[3];
    cross(up, d, across);
    double least = INFINITY;
    for (int i = 0; i <= RIM_POINTS; i++) {
        double at[3] = {fiber->position[0], fiber->position[1], fiber->position[2]};
        double radius = i ? fiber->radius * (1 - 1e-6) : 0, angle = 2 * M_PI * i / RIM_POINTS;
        move_point(scene, across, radius * cos(angle), at);
        move_point(scene, up, radius * sin(angle), at);
        if (scene->specular && scene->specular_on_surface) {
            double behind[3] = {at[0], at[1], at[2]};
            move_point(scene, d, -SLIVER, behind);
            if (!label_at_point(scene, behind))
                memcpy(at, behind, sizeof at);
        }
        least = fmin(least, index_at(scene, at));
    }
    return least;
}

static bool check_fiber(const Scene *scene, const Source *fiber, uint32_t number, Log *log) {
    double index = least_index_at_tip(scene, fiber);
    return fiber->aperture <= index ||
           complain(
               log,
               "Optode.Source.NA is %g, but the tip of source %u lies in a medium of index %g; "
               "the NA is n sin(angle), and cannot exceed that",
               fiber->aperture, number, index);
}

/* A cavity, such as a bladder, is a fit place for a diffuser, so only the grid's bounds count. */
static bool check_diffuser(const Scene *scene, const Source *diffuser, uint32_t number, Log *log) {
    enum { POINTS = 100 };
    int beyond = 0;
    for (int i = 0; i < POINTS; i++) {
        double at[3] = {diffuser->position[0], diffuser->position[1], diffuser->position[2]};
        move_point(scene, diffuser->direction, ((i + 0.5) / POINTS - 0.5) * diffuser->length, at);
        bool within = !scene->layers || (at[2] >= 0 && at[2] <= stack_depth(scene));
        for (int axis = 0; !scene->layers && axis < 3; axis++)
            within &= at[axis] >= 0 && at[axis] <= scene->volume.size[axis];
        beyond += !within;
    }
    return !beyond || warn(log,
                           "%d %% of the Length of source %u lies beyond the %s; a diffuser's Pos "
                           "is its middle",
                           100 * beyond / POINTS, number, scene->layers ? "layers" : "grid");
}

/* The share of a map's light that starts in the outside, judged at the centres of its cells. */
static double share_outside(const Scene *scene, const Source *map) {
    const uint32_t *size = scene->pattern_size;
    const float *value = scene->pattern;
    double all = 0, outside = 0;
    for (uint32_t z = 0; z < size[2]; z++)
        for (uint32_t y = 0; y < size[1]; y++)
            for (uint32_t x = 0; x < size[0]; x++, value++) {
                double at[3] = {x, y, z};
                for (int axis = 0; axis < 3; axis++)
                    at[axis] =
                        map->position[axis] + (at[axis] + 0.5) * map->edge1[axis] / size[axis];
                all += *value;
                outside += *value > 0 && !label_at_point(scene, at) ? *value : 0;
            }
    return outside / all;
}

static bool check_map(const Reader *reader, const Source *map, uint32_t number) {
    const Scene *scene = &reader->simulation->scene;
    for (int axis = 0; !scene->layers && axis < 3; axis++) {
        double low = map->position[axis], high = low + map->edge1[axis];
        double origin = reader->origin, size = scene->volume.size[axis];
        if (low < 0 || high > size * (1 + 1e-6))
            return complain(reader->log,
                            "the map of source %u reaches from %g to %g along %c, beyond the grid "
                            "(%g to %g); Optode.Source.Pos is its lowest corner, and a map of the "
                            "whole grid needs none",
                            number, low + origin, high + origin, "xyz"[axis], origin,
                            size + origin);
    }
    double share = reader->input->recorded ? 0 : share_outside(scene, map);
    return share < 0.05 ||
           warn(reader->log,
                "%.0f %% of the map of source %u lies outside the tissue; its axes are [x, y, z]",
                100 * share, number);
}

bool check_instruments(Reader *reader) {
    const Scene *scene = &reader->simulation->scene;
    const Provenance *given = reader->simulation->provenance;
    SourceType type = given->sources->type;
    if (!is_instrument(type))
        return true;
    if (scene->angle_table.count)
        return complain(reader->log,
                        "a %s source has angles of its own, so it cannot be combined with "
                        "Optode.Source.AngleInverseCDF",
                        SOURCE_NAMES[type]);
    if (type != SOURCE_MAP && !scene->layers && volume_is_flat(&scene->volume))
        return complain(reader->log, "a %s source cannot shine in a 2-D domain",
                        SOURCE_NAMES[type]);
    for (uint32_t i = 0; i < scene->source_count - scene->adjoint_sources; i++) {
        const Source *source = &scene->sources[i];
        uint32_t number = given->source_id > 0 ? (uint32_t)given->source_id : i + 1;
        if (source->focal_length != 0)
            return complain(reader->log,
                            "Optode.Source.Dir gives a focal length, which a %s source does not "
                            "have",
                            SOURCE_NAMES[type]);
        if ((type == SOURCE_FIBER && !check_fiber(scene, source, number, reader->log)) ||
            (type == SOURCE_MAP && !check_map(reader, source, number)) ||
            (type == SOURCE_DIFFUSER && !reader->input->recorded &&
             !check_diffuser(scene, source, number, reader->log)))
            return false;
    }
    return true;
}

/* ---- Power ---- */

static bool has_negative_light(const Scene *scene) {
    const uint32_t *size = scene->pattern_size;
    size_t count = (size_t)size[0] * size[1] * size[2] * scene->pattern_count;
    bool negative = false;
    for (size_t i = 0; scene->pattern && i < count; i++)
        negative |= scene->pattern[i] < 0;
    for (uint32_t i = 0; i < scene->source_count; i++)
        negative |= scene->sources[i].weight < 0 || scene->sources[i].floor_share < 0 ||
                    scene->sources[i].floor_share > 2;
    return negative;
}

static bool lacks_wavelengths(const Scene *scene) {
    bool lacks = false;
    for (uint32_t number = 0; band_count(scene) > 1 && number < case_count(scene); number++)
        for (uint32_t band = 0; band < band_count(scene); band++)
            lacks |= case_wavelength(scene, number, band) == 0;
    return lacks;
}

bool check_power(Reader *reader) {
    const Simulation *s = reader->simulation;
    const Scene *scene = &s->scene;
    if (scene->duration > 0 && (scene->power == 0 || scene->frequency > 0))
        return complain(reader->log, "Optode.Source.Duration gives the dose of a steady source, so "
                                     "it needs a Power, and no Frequency");
    if (scene->power == 0)
        return true;
    SourceType type = scene->sources->type;
    bool sine = type == SOURCE_FOURIER || type == SOURCE_FOURIERX || type == SOURCE_FOURIERX2D;
    const Feature clashes[] = {
        {s->output.normalize != 1, "raw sums: leave Session.DoNormalize (-U) at 1"},
        {replay_wanted(s), "a replay, whose Jacobians do not depend on it"},
        {scene->adjoint_sources > 0, "an adjoint run, whose sources and detectors have unit power"},
        {s->tallies.save_volume && strchr(s->output.type_letters, 'l'),
         "path lengths (Session.OutputType l)"},
        {!scene->layers && volume_is_flat(&scene->volume),
         "a 2-D domain, which has no thickness to spread it over"},
        {has_negative_light(scene), "a source or a pattern whose weight is negative"},
        {sine && scene->source_count > 1 && !s->tallies.separate_sources,
         "several sine patterns that are added up: keep them apart with Optode.Source.ID -1"},
        {lacks_wavelengths(scene),
         "fluorescence unless the wavelengths of the excitation and the emission are given, as "
         "they set a photon's energy"}};
    return check_clashes("Optode.Source.Power", clashes, sizeof clashes / sizeof *clashes,
                         reader->log);
}
