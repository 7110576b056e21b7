/* Optode.Detector, and the checks that optodes suit the volume. */
#include "input/reader.h"

#include "geometry/cuts.h"

#include <math.h>
#include <string.h>

static void read_detector(Field field, double origin, Detector *detector) {
    double values[4] = {0};
    if (cJSON_IsArray(field.json)) {
        (void)vector(field, 4, 4, ANY_SIZE, values);
    } else {
        check_keys(field, DETECTOR_KEYS);
        Field radius = child(field, "R");
        if (vector(child(field, "Pos"), 3, 4, ANY_SIZE, values) < 4 || radius.json)
            values[3] = number(radius, ANY_SIZE);
        Field direction = child(field, "Dir");
        if (!is_empty(direction.json))
            read_direction(direction, detector->direction, &detector->focal_length);
        detector->aperture = number_or(child(field, "NA"), BETWEEN(0, 5), 0);
    }
    for (int axis = 0; axis < 3; axis++)
        detector->position[axis] = values[axis] - origin;
    detector->radius = values[3];
}

bool read_detectors(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Field list = child(reader->optode, "Detector");
    if (is_empty(list.json))
        return true;
    const cJSON *first = list.json->child;
    bool alone = cJSON_IsObject(list.json) || cJSON_IsNumber(first);
    if (!alone && first && !first->next && is_empty(first))
        return true;
    size_t count = alone ? 1 : list_length(list, 1, MAX_DETECTORS, "detectors");
    Detector *detectors = count ? allocate(reader->log, count, sizeof *detectors, list.path) : NULL;
    if (!detectors)
        return false;
    simulation->scene.detectors = detectors;
    simulation->scene.detector_count = (uint32_t)count;
    if (alone)
        read_detector(list, optode_origin(reader), detectors);
    for (size_t i = 0; !alone && first && all_well(reader->log); first = first->next, i++)
        read_detector(entry(list, first, i), optode_origin(reader), &detectors[i]);
    return all_well(reader->log);
}

/* Optode.SDMap. Columns after the second, such as Redbird's marks, are passed over. */
bool read_pairs(Reader *reader) {
    Scene *scene = &reader->simulation->scene;
    Field rows = child(reader->optode, "SDMap");
    if (is_empty(rows.json) || !reader->simulation->tallies.derivative_count)
        return true;
    const uint32_t most[] = {scene->source_count - scene->adjoint_sources, scene->adjoint_sources};
    bool alone = cJSON_IsArray(rows.json) && !cJSON_IsArray(rows.json->child);
    size_t count = alone ? 1 : list_length(rows, 1, JSON_MAX_VALUES, "pairs");
    scene->pairs = count ? allocate(reader->log, count, sizeof *scene->pairs, rows.path) : NULL;
    const cJSON *item = alone ? rows.json : rows.json->child;
    for (size_t i = 0; scene->pairs && i < count && all_well(reader->log); i++, item = item->next) {
        Field row = alone ? rows : entry(rows, item, i);
        if (!list_length(row, 2, JSON_MAX_VALUES, "numbers, a source and a detector first"))
            break;
        for (int k = 0; k < 2; k++)
            scene->pairs[i][k] =
                (uint32_t)number(entry(row, cJSON_GetArrayItem(item, k), (size_t)k),
                                 WHOLE(1, most[k])) -
                1;
    }
    scene->pair_count = count;
    return all_well(reader->log);
}

/* A ball, and which outward normals of a surface can send light into its aperture. */
typedef struct {
    const Detector *detector;
    double least_cosine; /* between Dir and the inward normal */
} Catchment;

static Catchment any_face(const Detector *detector) { return (Catchment){detector, -INFINITY}; }

/* The aperture is a cone about -Dir. In an adjoint run Dir itself must lead into the tissue. */
static Catchment facing(const Simulation *simulation, const Detector *detector) {
    Catchment catchment = any_face(detector);
    const double *d = detector->direction;
    bool adjoint = simulation->scene.adjoint_sources > 0;
    if (!adjoint && (detector->aperture == 0 || (d[0] == 0 && d[1] == 0 && d[2] == 0)))
        return catchment;
    double sine = adjoint ? 0 : fmin(detector->aperture / simulation->scene.media[0].n, 1);
    catchment.least_cosine = -sine;
    return catchment;
}

/* The surface is taken as its tangent plane in the voxel. */
static bool cut_is_within(const Scene *scene, const Cut *cut, const int64_t at[3],
                          const Catchment *catchment) {
    const Detector *detector = catchment->detector;
    if (is_tissue(cut->label[0]) == is_tissue(cut->label[1]))
        return false;
    double height = 0, inward[3] = {0}, length2 = 0, cosine = 0;
    for (int i = 0; i < 8; i++) {
        double depth = is_tissue(cut->label[1]) ? cut->field[i] : -cut->field[i];
        height += depth / 8;
        for (int axis = 0; axis < 3; axis++)
            inward[axis] += (i >> axis & 1 ? depth : -depth) / 4;
    }
    for (int axis = 0; axis < 3; axis++) {
        height += inward[axis] * (detector->position[axis] - (double)at[axis] - 0.5);
        inward[axis] /= edge_of(scene, axis);
        length2 += inward[axis] * inward[axis];
        cosine += inward[axis] * detector->direction[axis];
    }
    return fabs(height) < detector->radius * sqrt(length2) &&
           cosine / sqrt(length2) > catchment->least_cosine;
}

/* Whether light can leave this voxel within the detector's ball. */
static bool has_exit_within(const Scene *scene, const int64_t at[3], const Catchment *catchment) {
    const Volume *volume = &scene->volume;
    const Detector *detector = catchment->detector;
    const double *centre = detector->position;
    double gap[3];
    for (int axis = 0; axis < 3; axis++)
        gap[axis] = edge_of(scene, axis) * fmax(0, fmax((double)at[axis] - centre[axis],
                                                        centre[axis] - (double)at[axis] - 1));
    double slack =
        detector->radius * detector->radius - gap[0] * gap[0] - gap[1] * gap[1] - gap[2] * gap[2];
    if (slack <= 0)
        return false;
    const Cut *cut = cut_at(volume, volume_voxel_at(volume, at));
    if (cut && cut_is_within(scene, cut, at, catchment))
        return true;
    if (!tissue_label(volume, volume_voxel_at(volume, at)))
        return false;
    for (int face = 0; face < FACES; face++) {
        int axis = face % 3;
        double distance = ((double)at[axis] + (face >= 3) - centre[axis]) * edge_of(scene, axis);
        double cosine = face < 3 ? detector->direction[axis] : -detector->direction[axis];
        if (cosine > catchment->least_cosine &&
            distance * distance - gap[axis] * gap[axis] < slack && face_leads_out(volume, at, face))
            return true;
    }
    return false;
}

/* True as well once the budget of voxels is spent: the check is not worth a long wait. */
static bool touches_voxels(const Scene *scene, Catchment catchment, int64_t *budget) {
    const Detector *detector = catchment.detector;
    int64_t low[3];
    int64_t high[3];
    for (int axis = 0; axis < 3; axis++) {
        double reach = detector->radius / edge_of(scene, axis), size = scene->volume.size[axis];
        low[axis] = (int64_t)fmin(size, fmax(0, floor(detector->position[axis] - reach)));
        high[axis] = (int64_t)fmax(0, fmin(size, ceil(detector->position[axis] + reach)));
        if (low[axis] >= high[axis])
            return false;
    }
    for (int64_t z = low[2]; z < high[2]; z++)
        for (int64_t y = low[1]; y < high[1]; y++)
            for (int64_t x = low[0]; x < high[0]; x++)
                if (--*budget < 0 || has_exit_within(scene, (int64_t[]){x, y, z}, &catchment))
                    return true;
    return false;
}

static bool touches_layers(const Scene *scene, Catchment catchment) {
    const Detector *detector = catchment.detector;
    double z = detector->position[2], reach = detector->radius / edge_of(scene, 2);
    return (detector->direction[2] > catchment.least_cosine && fabs(z) < reach) ||
           (-detector->direction[2] > catchment.least_cosine &&
            fabs(z - stack_depth(scene)) < reach);
}

static bool touches_surface(const Scene *scene, Catchment catchment, int64_t *budget) {
    return scene->layers ? touches_layers(scene, catchment)
                         : touches_voxels(scene, catchment, budget);
}

/* A ball at the distance d from a surface covers 1 - d^2 / R^2 of the area that it would cover on
 * it. One that is large beside the grid is meant to enclose the body, or a side of it. */
static bool is_off_surface(const Scene *scene, const Detector *detector, double *distance) {
    double longest = scene->layers ? INFINITY : 0;
    for (int axis = 0; axis < 3; axis++)
        longest = fmax(longest, scene->volume.size[axis] * edge_of(scene, axis));
    SurfacePoint place;
    if (detector->radius >= longest / 4 ||
        !nearest_surface(scene, detector->position, detector->radius, &place))
        return false;
    *distance = place.distance;
    return place.distance > detector->radius / 2;
}

/* Whether `earlier` takes every photon that `later` would. */
static bool hides(const Scene *scene, const Detector *earlier, const Detector *later) {
    double room = fabs(earlier->radius) - later->radius;
    double distance2 = 0;
    bool same_axis = true;
    for (int axis = 0; axis < 3; axis++) {
        double gap = (earlier->position[axis] - later->position[axis]) * edge_of(scene, axis);
        if (fabs(gap) > room)
            return false;
        distance2 += gap * gap;
        same_axis &= earlier->direction[axis] == later->direction[axis];
    }
    return distance2 <= room * room &&
           (earlier->radius < 0 || earlier->aperture == 0 ||
            (same_axis && later->aperture > 0 && later->aperture <= earlier->aperture));
}

static bool check_not_hidden(const Scene *scene, uint32_t index, Log *log) {
    for (uint32_t i = 0; i < index; i++)
        if (hides(scene, &scene->detectors[i], &scene->detectors[index]))
            return complain(log,
                            "detector %u lies inside detector %u, which takes all its light, as "
                            "the first ball that holds a photon does; list the smaller one first",
                            index + 1, i + 1);
    return true;
}

enum { MOST_NAMED = 5 };

static bool warn_of_idle(const Reader *reader, uint32_t index) {
    const Detector *detector = &reader->simulation->scene.detectors[index];
    const double *at = detector->position;
    return warn(reader->log,
                "detector %u, at (%g, %g, %g) with R %g%s, touches no surface of the volume and "
                "will detect nothing (with this OriginType, the grid's corner is at %g)",
                index + 1, at[0] + reader->origin, at[1] + reader->origin, at[2] + reader->origin,
                detector->radius, reader->scanner ? " in voxels" : "", reader->origin);
}

static bool warn_of_missed_area(const Reader *reader, uint32_t index, double distance) {
    const Scene *scene = &reader->simulation->scene;
    return warn(reader->log,
                "detector %u lies %.3g mm off the surface, and so misses %.0f %% of its area; "
                "\"Snap\": true in Optode puts it on the surface",
                index + 1, distance * scene->voxel_mm,
                100 * pow(distance / scene->detectors[index].radius, 2));
}

/* A ball off the surface is only warned of: MCX's own tests leave such ones in their inputs. */
static bool check_detectors(const Reader *reader) {
    const Simulation *simulation = reader->simulation;
    const Scene *scene = &simulation->scene;
    int64_t budget = 20000000;
    uint32_t idle = 0, off = 0;
    for (uint32_t i = 0; simulation->tallies.detect && i < scene->detector_count; i++) {
        const Detector *detector = &scene->detectors[i];
        if (detector->radius < 0)
            continue;
        if (!touches_surface(scene, any_face(detector), &budget)) {
            if (++idle <= MOST_NAMED && !warn_of_idle(reader, i))
                return false;
            continue;
        }
        if (!check_not_hidden(scene, i, reader->log))
            return false;
        if (!touches_surface(scene, facing(simulation, detector), &budget))
            return complain(reader->log,
                            "detector %u faces away from the surface that it touches; its Dir "
                            "must point into the tissue",
                            i + 1);
        double distance;
        if (budget > 0 && is_off_surface(scene, detector, &distance) && ++off <= MOST_NAMED &&
            !warn_of_missed_area(reader, i, distance))
            return false;
    }
    return (idle <= MOST_NAMED ||
            warn(reader->log, "%u more detectors touch no surface", idle - MOST_NAMED)) &&
           (off <= MOST_NAMED ||
            warn(reader->log, "%u more detectors miss much of their area", off - MOST_NAMED));
}

static bool check_flat_domain(Simulation *simulation, Log *log) {
    const uint32_t *size = simulation->scene.volume.size;
    if (simulation->scene.layers || !volume_is_flat(&simulation->scene.volume))
        return true;
    int flat = size[0] == 1 ? 0 : size[1] == 1 ? 1 : 2;
    if (simulation->scene.spheres)
        return complain(log, "polarised light (Domain.MieScatter) cannot run in a 2-D domain");
    uint32_t own = simulation->scene.source_count - simulation->scene.adjoint_sources;
    for (uint32_t i = 0; i < simulation->scene.source_count; i++) {
        double *across = &simulation->scene.sources[i].direction[flat];
        if (fabs(*across) > 1e-7) /* scripts write cos(pi / 2), also in single precision */
            return complain(log,
                            "Optode.%s.Dir has %g along %c; it must have 0, because the domain is "
                            "one voxel thick there and so is 2-D",
                            i < own ? "Source" : "Detector", *across, "xyz"[flat]);
        *across = 0;
    }
    return true;
}

bool check_geometry(Reader *reader) {
    return check_flat_domain(reader->simulation, reader->log) &&
           (reader->input->recorded || check_detectors(reader));
}
