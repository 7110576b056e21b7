/* Optode.Frame and Optode.Snap: where the optodes end up once the volume is known. */
#include "input/instruments.h"

#include "base/vectors.h"

#include <nifti2_io.h>

/* How far from the surface a snapped optode lies, in voxels: enough for fp16 to tell the side. */
#define CLEARANCE (1.0 / 256)
/* A staircase's normal is averaged over this radius, but over 4 to 16 voxels. */
#define AVERAGED_MM 5.0

/* ---- From the scanner's frame to the grid ---- */

typedef struct {
    const Scene *scene;
    Affine affine;
    nifti_dmat33 inverse; /* of the affine's linear part */
} Frame;

static void edge_to_grid(const Frame *frame, double edge[3]) {
    const double world[3] = {edge[0], edge[1], edge[2]};
    for (int axis = 0; axis < 3; axis++)
        edge[axis] = dot(frame->inverse.m[axis], world);
}

/* The affine places the centres of the voxels. */
static void point_to_grid(const Frame *frame, double point[3]) {
    for (int axis = 0; axis < 3; axis++)
        point[axis] -= frame->affine.rows[axis][3];
    edge_to_grid(frame, point);
    for (int axis = 0; axis < 3; axis++)
        point[axis] += 0.5;
}

static void direction_to_grid(const Frame *frame, double direction[3]) {
    edge_to_grid(frame, direction);
    for (int axis = 0; axis < 3; axis++)
        direction[axis] *= edge_of(frame->scene, axis);
    double length = sqrt(dot(direction, direction));
    for (int axis = 0; length > 0 && axis < 3; axis++)
        direction[axis] /= length;
}

static void source_to_grid(const Frame *frame, Source *source, SourceParameters *given) {
    const Scene *scene = frame->scene;
    point_to_grid(frame, source->position);
    direction_to_grid(frame, source->direction);
    if (!scene->angle_table.count) /* beside a table it is a switch, not a length */
        source->focal_length /= scene->voxel_mm;
    for (int i = 0; i < edges_in_parameters(source->type); i++)
        edge_to_grid(frame, i ? given->second : given->first);
    rescale_parameters(source->type, given, 1 / scene->voxel_mm,
                       nifti_dmat33_determ(frame->inverse) < 0);
}

/* A probe on a volume without an affine is in mm from the grid's corner. */
static Frame scanner_frame(const Scene *scene) {
    Affine affine = volume_placement(scene, NULL).affine;
    for (int row = 0; !scene->volume.placement.known && row < 3; row++)
        affine.rows[row][3] = affine.rows[row][row] / 2;
    nifti_dmat33 linear;
    for (int row = 0; row < 3; row++)
        memcpy(linear.m[row], affine.rows[row], sizeof linear.m[row]);
    return (Frame){scene, affine, nifti_dmat33_inverse(linear)};
}

void scanner_to_grid(const Scene *scene, double *point, double direction[3]) {
    Frame frame = scanner_frame(scene);
    if (point)
        point_to_grid(&frame, point);
    direction_to_grid(&frame, direction);
}

static bool leave_scanner_frame(const Reader *reader) {
    Scene *scene = &reader->simulation->scene;
    Provenance *given = reader->simulation->provenance;
    if (!scene->volume.placement.known && reader->probe_tolerance_mm == 0)
        return complain(reader->log, "Optode.Frame is scanner, but the volume has no affine: read "
                                     "it from a NIfTI or JNIfTI file, or give Domain.Affine");
    Frame frame = scanner_frame(scene);
    for (uint32_t i = 0; i < given->source_count && given->sources->type != SOURCE_MAP; i++)
        source_to_grid(&frame, &given->sources[i], &given->parameters[i]);
    for (Detector *one = scene->detectors; one < scene->detectors + scene->detector_count; one++) {
        point_to_grid(&frame, one->position);
        direction_to_grid(&frame, one->direction);
        one->radius /= scene->voxel_mm;
        one->focal_length /= scene->voxel_mm;
    }
    return true;
}

/* ---- Snapping ---- */

typedef struct {
    const Reader *reader;
    uint32_t count;
    double farthest_mm;
} Snapping;

/* A source in contact starts just within the tissue, and one that must enter it just outside. On a
 * staircase the point may lie on an edge, so it moves into one of the voxels that meet there. */
static void clear_surface(const Scene *scene, const SurfacePoint *place, double point[3]) {
    bool outside = scene->specular_on_surface;
    for (int corner = -1; corner < 8; corner++) {
        for (int axis = 0; axis < 3; axis++) {
            double step = (outside ? -1 : 1) * place->inward[axis];
            point[axis] =
                place->point[axis] + CLEARANCE * (corner < 0 ? step : 2 * (corner >> axis & 1) - 1);
        }
        if (!label_at_point(scene, point) == outside)
            return;
    }
}

static bool snap(Snapping *job, const char *kind, uint32_t index, double point[3],
                 double direction[3]) {
    enum { MOST_NAMED = 16 };
    const Scene *scene = &job->reader->simulation->scene;
    SurfacePoint place;
    if (!nearest_surface(scene, point, INFINITY, &place))
        return complain(job->reader->log, "Optode.Snap finds no surface that lets light out");
    /* Among true surfaces, a voxel's face is one of them. */
    if (place.on_face && scene->staircase && !scene->layers)
        average_normal(scene, fmin(fmax(AVERAGED_MM / scene->voxel_mm, 4), 16), &place);
    clear_surface(scene, &place, point);
    memcpy(direction, place.inward, sizeof place.inward);
    double mm = place.distance * scene->voxel_mm;
    double tolerance = job->reader->probe_tolerance_mm;
    if (tolerance > 0 && mm > tolerance)
        return complain(
            job->reader->log,
            "Optode.Probe has %s %u %.3g mm from the body's surface, so it is not in the "
            "volume's frame, %s: give its Transform or its Unit, or a Tolerance above %g",
            kind, index + 1, mm,
            scene->volume.placement.known ? "the scanner's" : "mm from the grid's corner",
            tolerance);
    job->farthest_mm = fmax(job->farthest_mm, mm);
    if (job->count++ < MOST_NAMED)
        notice(job->reader->log, "Snap moved %s %u by %.3g mm", kind, index + 1, mm);
    return true;
}

/* Turns an edge by the least rotation that takes `from` to `to`, as two reflections. */
static void turn_edge(const Scene *scene, const double from[3], const double to[3],
                      double edge[3]) {
    const double between[3] = {from[0] + to[0], from[1] + to[1], from[2] + to[2]};
    if (dot(between, between) < 1e-12) /* it only faced the wrong way */
        return;
    double real[3];
    for (int axis = 0; axis < 3; axis++)
        real[axis] = edge[axis] * edge_of(scene, axis);
    double first = 2 * dot(real, between) / dot(between, between), second = 2 * dot(real, from);
    for (int axis = 0; axis < 3; axis++)
        edge[axis] =
            (real[axis] - first * between[axis] + second * to[axis]) / edge_of(scene, axis);
}

/* From its position, which is a corner, to its middle; with -1, back. */
static void shift_to_middle(const Scene *scene, Source *source, const SourceParameters *given,
                            double sign) {
    name_parameters(source, given, scene->aspect);
    for (int axis = 0; axis < 3; axis++)
        source->position[axis] += sign * (source->edge1[axis] + source->edge2[axis]) / 2;
}

static bool snap_source(Snapping *job, uint32_t index, Source *source, SourceParameters *given) {
    const Scene *scene = &job->reader->simulation->scene;
    const double before[3] = {source->direction[0], source->direction[1], source->direction[2]};
    shift_to_middle(scene, source, given, 1);
    if (!snap(job, "source", index, source->position, source->direction))
        return false;
    for (int i = 0; i < edges_in_parameters(source->type); i++)
        turn_edge(scene, before, source->direction, i ? given->second : given->first);
    shift_to_middle(scene, source, given, -1);
    return true;
}

static bool snap_optodes(const Reader *reader) {
    Scene *scene = &reader->simulation->scene;
    Provenance *given = reader->simulation->provenance;
    Snapping job = {.reader = reader};
    for (uint32_t i = 0; i < given->source_count && !is_embedded(given->sources->type); i++)
        if (!snap_source(&job, i, &given->sources[i], &given->parameters[i]))
            return false;
    for (uint32_t i = 0; i < scene->detector_count; i++) {
        Detector *one = &scene->detectors[i];
        if (one->radius >= 0 && !snap(&job, "detector", i, one->position, one->direction))
            return false;
    }
    if (job.count > 1)
        notice(reader->log, "Snap moved %u optodes, by at most %.3g mm", job.count,
               job.farthest_mm);
    return true;
}

bool place_optodes(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Provenance *given = simulation->provenance;
    if (given->sources->type == SOURCE_PATTERN3D && (reader->scanner || reader->snap))
        return complain(reader->log, "a pattern3d source is a box of voxels, so it cannot be "
                                     "combined with Optode.Snap or the Optode.Frame scanner");
    if ((reader->scanner && !leave_scanner_frame(reader)) ||
        (reader->snap && !snap_optodes(reader)))
        return false;
    /* Only now is the shape of a file's voxels known. */
    for (uint32_t i = 0; i < given->source_count; i++) {
        Source *source = &given->sources[i];
        const char *fault =
            first_parameter_fault(source, &given->parameters[i], simulation->scene.aspect, true);
        if (fault)
            return refuse(child(reader->source, "Param1"), "%s", fault);
        name_parameters(source, &given->parameters[i], simulation->scene.aspect);
        if (is_instrument(source->type))
            size_instrument(&simulation->scene, &given->instruments[i], source);
    }
    return list_sources(reader);
}
