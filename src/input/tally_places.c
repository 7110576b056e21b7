/* Where the tallies lie once the body is known, and what cannot be tallied in it. */
#include "input/tally_list.h"

#include "base/vectors.h"
#include "result/capacity.h"
#include "transport/replay.h"

#include <stdlib.h>

/* From a camera's lens to the tissue, and its field over layers, unless they are given. */
#define USUAL_FOCUS_MM 100.0
#define USUAL_FIELD_MM 20.0
/* In voxels: a point that is nearer to the surface lies on it. */
#define ON_SURFACE 1e-3

static int nearest_axis(const double v[3]) {
    int axis = fabs(v[0]) > fabs(v[2]) ? 0 : 2;
    return fabs(v[1]) > fabs(v[axis]) ? 1 : axis;
}

/* ---- Defaults ---- */

/* A central ray that misses the tissue is replaced by the shortest way there. */
static void find_landing(const Scene *scene, Source *source) {
    double middle[3];
    for (int axis = 0; axis < 3; axis++)
        middle[axis] = source->position[axis] + (source->edge1[axis] + source->edge2[axis]) / 2;
    if (isfinite(distance_to_tissue(scene, middle, source->direction, source->landing)))
        return;
    SurfacePoint place;
    bool found = nearest_surface(scene, middle, INFINITY, &place);
    memcpy(source->landing, found ? place.point : middle, sizeof middle);
}

/* The inward normal of a flat face that the first source enters by, however obliquely. Otherwise
 * +z among layers, and elsewhere the grid's axis that is nearest to the source's direction. */
static void usual_direction(const Scene *scene, double direction[3]) {
    const Source *source = scene->sources;
    const double *way = scene->layers ? (const double[]){0, 0, 1} : source->direction;
    SurfacePoint place;
    if (nearest_surface(scene, source->landing, 1 + ON_SURFACE, &place) &&
        (place.on_face || scene->layers) && dot(place.inward, source->direction) > 0.01 &&
        (place.distance < ON_SURFACE || !scene->layers))
        way = place.inward;
    int axis = nearest_axis(way);
    direction[axis] = copysign(1, way[axis]);
}

/* x and y run along the grid's other two axes, in their order, as nearly as they can. */
static bool set_frame(BinnedTally *tally) {
    const double *d = tally->direction;
    double *x = tally->x_axis, *y = tally->y_axis;
    memcpy(x, tally->given.x_direction, sizeof tally->x_axis);
    if (dot(x, x) == 0)
        x[nearest_axis(d) == 0 ? 1 : 0] = 1;
    double along = dot(x, d);
    for (int axis = 0; axis < 3; axis++)
        x[axis] -= along * d[axis];
    double length = sqrt(dot(x, x));
    if (length < 1e-6)
        return false;
    for (int axis = 0; axis < 3; axis++)
        x[axis] /= length;
    cross(d, x, y);
    double sign = copysign(1, y[nearest_axis(y)]);
    for (int axis = 0; axis < 3; axis++)
        y[axis] *= sign;
    return true;
}

/* The grid's longer side, as the camera sees it. */
static double usual_field_mm(const Scene *scene, const BinnedTally *tally) {
    double width = 0, height = 0;
    for (int axis = 0; axis < 3; axis++) {
        double side = scene->volume.size[axis] * edge_of(scene, axis) * scene->voxel_mm;
        width += side * fabs(tally->x_axis[axis]);
        height += side * fabs(tally->y_axis[axis]);
    }
    return scene->layers ? USUAL_FIELD_MM : fmax(width, height);
}

static bool faces_the_grid(const Scene *scene, const BinnedTally *camera) {
    double ahead = 0; /* of the lens, at the farthest corner */
    for (int axis = 0; axis < 3; axis++) {
        double way = camera->direction[axis];
        double corner = way > 0 ? scene->volume.size[axis] : 0;
        ahead += (corner - camera->position[axis]) * edge_of(scene, axis) * way;
    }
    return ahead > 0;
}

/* Unless it is told otherwise, it looks at the first source's landing, and is focused on the
 * tissue in the middle of its view. */
static bool place_camera(const Scene *scene, BinnedTally *tally, Log *log) {
    double *focus_mm = &tally->given.focus_mm, seen[3];
    if (tally->follows_source) {
        *focus_mm = *focus_mm != 0 ? *focus_mm : USUAL_FOCUS_MM;
        for (int axis = 0; axis < 3; axis++)
            tally->position[axis] =
                scene->sources->landing[axis] -
                tally->direction[axis] * *focus_mm / (scene->voxel_mm * edge_of(scene, axis));
        tally->follows_source = false;
    }
    double distance = distance_to_tissue(scene, tally->position, tally->direction, seen);
    if (distance < ON_SURFACE)
        return complain(log, "the tally %s has its lens in the tissue; its Pos must lie outside",
                        tally->name);
    bool is_blind = scene->layers || !faces_the_grid(scene, tally);
    if (isinf(distance) && (*focus_mm == 0 || is_blind))
        return complain(log, "the tally %s sees no tissue along its Dir: aim it at the body%s",
                        tally->name, is_blind ? "" : ", or give its Focus");
    *focus_mm = *focus_mm != 0 ? *focus_mm : distance * scene->voxel_mm;
    double sine = tally->given.aperture / scene->media[0].n;
    if (sine > 0.9999)
        return complain(log, "the tally %s has the NA %g; it must be below the outside's n, %g",
                        tally->name, tally->given.aperture, scene->media[0].n);
    tally->focus = *focus_mm / scene->voxel_mm;
    tally->radius = tally->focus * sine / sqrt(1 - sine * sine);
    TallyAxis *image = &tally->axes[tally->axis_count - 2];
    double half_field = usual_field_mm(scene, tally) / 2;
    for (int i = 0; i < 2; i++)
        if (image[i].ends[1] == 0)
            memcpy(image[i].ends, (double[]){-half_field, half_field}, sizeof image[i].ends);
    return true;
}

static bool place_fiber(const Scene *scene, BinnedTally *tally, Log *log) {
    SurfacePoint place;
    if (!label_at_point(scene, tally->position) ||
        nearest_surface(scene, tally->position, ON_SURFACE, &place))
        return complain(log,
                        "the tally %s must have its Pos within the tissue; on the surface, use an "
                        "Optode.Detector with an NA",
                        tally->name);
    tally->radius = tally->given.radius_mm / scene->voxel_mm;
    tally->aperture =
        tally->given.aperture != 0 ? tally->given.aperture : property_range(PROPERTY_N).most;
    return true;
}

static bool scale_axis(const Scene *scene, TallyAxis *axis, Log *log) {
    if (axis->kind == AXIS_LABEL) {
        axis->count = scene->media_count - 1;
        return true;
    }
    if (axis->kind == AXIS_SPATIAL_FREQUENCY) {
        axis->frequencies = allocate(log, axis->count, sizeof(double), "spatial frequencies");
        for (uint32_t i = 0; axis->frequencies && i < axis->count; i++)
            axis->frequencies[i] = axis->cycles_per_mm[i] * scene->voxel_mm;
        return axis->frequencies;
    }
    double unit = axis->kind == AXIS_ANGLE  ? 180 / M_PI
                  : axis->kind == AXIS_TIME ? 1
                                            : scene->voxel_mm;
    axis->start = axis->ends[0] / unit;
    axis->width = (axis->ends[1] - axis->ends[0]) / axis->count / unit;
    return true;
}

/* ---- What cannot be tallied ---- */

static bool check_body_suits(const Scene *scene, const BinnedTally *tally, Log *log) {
    bool round = tally->kind == TALLY_CAMERA || tally->kind == TALLY_FIBER ||
                 has_axis(tally, AXIS_RADIUS) || has_axis(tally, AXIS_ANGLE);
    if (round && !scene->layers && volume_is_flat(&scene->volume))
        return complain(log,
                        "the tally %s needs three dimensions, for its Radius, Angle or aperture, "
                        "but the domain is one voxel thick and so is 2-D",
                        tally->name);
    if (has_axis(tally, AXIS_LABEL) && (!scene->volume.labelled || scene->media_count < 2))
        return complain(log, "the tally %s needs Radius or Depth, as the volume has no labels",
                        tally->name);
    double outward = tally->direction[2] * (tally->kind == TALLY_REFLECTANCE ? -1 : 1);
    if (scene->layers && tally->kind <= TALLY_TRANSMITTANCE &&
        (outward == 0 || (outward > 0 && isinf(stack_depth(scene)))))
        return complain(log, "the tally %s would get no light, as %s", tally->name,
                        outward == 0 ? "layers have no sides" : "the last layer is endless");
    return true;
}

static bool place_tally(const Reader *reader, BinnedTally *tally) {
    const Scene *scene = &reader->simulation->scene;
    Log *log = reader->log;
    if (reader->scanner) {
        scanner_to_grid(scene, tally->follows_source ? NULL : tally->position, tally->direction);
        scanner_to_grid(scene, NULL, tally->given.x_direction);
    }
    if (dot(tally->direction, tally->direction) == 0)
        usual_direction(scene, tally->direction);
    if (!set_frame(tally))
        return complain(log, "the tally %s has its XDir along its Dir; it must lie across",
                        tally->name);
    bool ok = check_body_suits(scene, tally, log) &&
              (tally->kind != TALLY_CAMERA || place_camera(scene, tally, log)) &&
              (tally->kind != TALLY_FIBER || place_fiber(scene, tally, log));
    for (uint32_t i = 0; ok && i < tally->axis_count; i++)
        ok = scale_axis(scene, &tally->axes[i], log);
    return ok;
}

static void note_clear_media(const Scene *scene, Log *log) {
    for (uint32_t number = 0; number < case_count(scene); number++)
        for (uint32_t label = 1; label < scene->media_count; label++)
            if (case_media(scene, number, 0)[label].mus == 0) {
                notice(log,
                       "d_mus will be NaN where mus is 0, as for label %u: no photon shows "
                       "what scattering there would do",
                       label);
                return;
            }
}

static bool check_derivatives(const Simulation *simulation, Log *log) {
    const Scene *scene = &simulation->scene;
    bool has_subject = simulation->tallies.detect;
    for (uint32_t i = 0; i < simulation->tallies.binned_count; i++)
        has_subject |= takes_escapes(&simulation->tallies.binned[i]);
    if (!has_subject)
        return complain(log, "Session.Derivatives has nothing to differentiate: give an "
                             "Optode.Detector, or a reflectance, transmittance or camera in "
                             "Session.Tallies");
    const Feature obstacles[] = {
        {!scene->volume.labelled, "a Domain.MediaFormat without labels"},
        {scene->volume.property[PROPERTY_MUS] != NULL, "voxels that have their own mus"},
        {scene->isotropic_after != UINT32_MAX, "Session.GScatter"},
        {scene->spheres != NULL, "polarised light (Domain.MieScatter)"},
        {band_count(scene) > 1, "fluorescence"}};
    if (!check_clashes("Session.Derivatives", obstacles, sizeof obstacles / sizeof *obstacles, log))
        return false;
    note_clear_media(scene, log);
    return true;
}

/* One Brownian coefficient stands for every label. */
static bool settle_correlation(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    Scene *scene = &simulation->scene;
    Log *log = reader->log;
    const Feature obstacles[] = {
        {!scene->volume.labelled, "a Domain.MediaFormat without labels"},
        {scene->volume.property[PROPERTY_N] != NULL, "voxels that have their own n"},
        {band_count(scene) > 1, "fluorescence, which is not coherent"}};
    if (!check_clashes("a correlation in Session.Tallies", obstacles,
                       sizeof obstacles / sizeof *obstacles, log))
        return false;
    if (case_wavelength(scene, 0, 0) == 0)
        scene->wavelength_nm = number_or(child(reader->source, "WaveLength"), WAVELENGTH_NM, 0);
    if (case_wavelength(scene, 0, 0) == 0)
        return complain(log, "a correlation in Session.Tallies needs the light's wavelength: give "
                             "Optode.Source.WaveLength, in nm");
    Table *given = &simulation->tallies.brownian;
    size_t labels = scene->media_count - 1;
    if (given->count != 1 && given->count != labels)
        return complain(log,
                        "Brownian in Session.Tallies has %zu numbers; it must have one, or one for "
                        "each of the %zu labels from 1",
                        given->count, labels);
    Table all = {allocate(log, labels, sizeof(double), "Brownian"), labels};
    for (size_t i = 0; all.values && i < labels; i++)
        all.values[i] = given->values[i % given->count];
    free(given->values);
    *given = all;
    return all.values;
}

bool place_tallies(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Scene *scene = &simulation->scene;
    Tallies *tallies = &simulation->tallies;
    Log *log = reader->log;
    if (!tally_key(tallies))
        return true;
    if (replay_wanted(simulation))
        return complain(log,
                        "%s cannot be combined with replay (a ReplayFile, or OutputType j p m "
                        "t b r s)",
                        tally_key(tallies));
    for (uint32_t i = 0; tallies->binned_count && i < scene->source_count; i++)
        find_landing(scene, &scene->sources[i]);
    for (uint32_t i = 0; i < tallies->binned_count; i++)
        if (!place_tally(reader, &tallies->binned[i]))
            return false;
    return (!tallies->differentiates || check_derivatives(simulation, log)) &&
           (!tallies->delays.count || settle_correlation(reader)) &&
           check_tally_cells(simulation, log) && run_fits(simulation, 1, 0, log);
}
