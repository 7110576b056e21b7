/* What can be worked out about a source once, in double precision, before any ray is drawn. */
#include "transport/packed_scene.h"

#include <math.h>

typedef struct {
    double x, y, z;
} Point;

static Point point_of(const double *v) { return (Point){v[0], v[1], v[2]}; }

static Point true_length(const Scene *scene, const double *v) {
    return (Point){v[0] * edge_of(scene, 0), v[1] * edge_of(scene, 1), v[2] * edge_of(scene, 2)};
}

static Point along(Point p, double s, Point v) {
    return (Point){p.x + s * v.x, p.y + s * v.y, p.z + s * v.z};
}

static Point cross(Point a, Point b) {
    return (Point){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static double length(Point v) { return sqrt(v.x * v.x + v.y * v.y + v.z * v.z); }

static Point unit_or(Point v, Point fallback) {
    return length(v) > 1e-12 ? along((Point){0, 0, 0}, 1 / length(v), v) : fallback;
}

static Vector rounded(Point v) { return (Vector){(float)v.x, (float)v.y, (float)v.z}; }

Vector true_place(const Scene *scene, const double point[3]) {
    return rounded(true_length(scene, point));
}

/* Users write 199.999999 to pick one side of an interface; rounding must not carry it across. */
static float in_same_voxel(double position) {
    float near = (float)position;
    return floorf(near) > floor(position) ? nextafterf(near, -INFINITY) : near;
}

/* MCX's transverse frame. Along either way of the z axis it is x and y. */
static void frame_of(Point d, Point *across, Point *up) {
    *up = unit_or((Point){-d.y, d.x, 0}, (Point){0, 1, 0});
    *across = hypot(d.x, d.y) > 1e-12 ? cross(*up, d) : (Point){1, 0, 0};
}

static void set_frame(PackedSource *packed, const Source *source, Point edge) {
    Point d = point_of(source->direction);
    Point across;
    Point up;
    frame_of(d, &across, &up);
    if (source->type == SOURCE_LINE || source->type == SOURCE_SLIT) {
        Point line = unit_or(edge, across);
        frame_of(line, &across, &up);
        Point normal = unit_or(cross(line, d), up);
        across = source->type == SOURCE_SLIT ? normal : cross(normal, line);
        up = source->type == SOURCE_SLIT ? line : normal;
    }
    packed->across = rounded(across);
    packed->up = rounded(up);
    if (source->type != SOURCE_LED)
        return;
    packed->edge1 = rounded(along((Point){0, 0, 0}, source->size[0], across));
    packed->edge2 = rounded(along((Point){0, 0, 0}, source->size[1], up));
    packed->radius = source->size[0] > 0 ? 0 : packed->radius;
    packed->cosine_power = (float)(1 / (1 - 1 / log2(cos(source->half_angle))));
}

PackedSource packed_source(const Scene *scene, const Source *source, double weight,
                           bool angle_table) {
    const double *p = source->position;
    Point edge1 = true_length(scene, source->edge1), edge2 = true_length(scene, source->edge2);
    double focal_length =
        angle_table || source_has(source->type, CAN_FOCUS) ? source->focal_length : 0;
    Point centre = along(along(point_of(p), 0.5, edge1), 0.5, edge2);
    PackedSource packed = {
        .type = (int)source->type,
        .weight = (float)weight,
        .focal_length =
            fabs(focal_length) < 1e12 || !isfinite(focal_length) ? (float)focal_length : 0,
        .position = {in_same_voxel(p[0]), in_same_voxel(p[1]), in_same_voxel(p[2])},
        .direction = rounded(point_of(source->direction)),
        .edge1 = rounded(edge1),
        .edge2 = rounded(edge2),
        .radius = (float)source->radius,
        .inner_radius = (float)source->inner_radius,
        .sector_start = (float)source->sector_start,
        .sector_end = (float)source->sector_end,
        .half_angle = (float)source->half_angle,
        .uniform_in_angle = source->uniform_in_angle,
        .waist_distance = (float)source->waist_distance,
        .rayleigh_range = (float)source->rayleigh_range,
        .beams = {(float)source->counts[0], (float)source->counts[1]},
        .cycles = {(float)source->cycles[0], (float)source->cycles[1]},
        .phase = {(float)source->phase[0], (float)source->phase[1]},
        .floor_share = (float)source->floor_share,
        .spread = {(float)source->spread[0], (float)source->spread[1]},
        .aperture = (float)source->aperture,
        .length = (float)source->length,
        .landing = true_place(scene, source->landing),
    };
    if (isfinite(packed.focal_length))
        packed.focus = rounded(along(centre, packed.focal_length, point_of(source->direction)));
    set_frame(&packed, source, edge1);
    return packed;
}
