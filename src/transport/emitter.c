/* What can be worked out about a source once, in double precision, before any ray is drawn. */
#include "transport/packed_scene.h"

#include <math.h>

typedef struct {
    double x, y, z;
} Point;

static Point point_of(const double *v) { return (Point){v[0], v[1], v[2]}; }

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

static void set_frame(Emitter *emitter, const Source *source) {
    Point d = point_of(source->direction);
    Point across;
    Point up;
    frame_of(d, &across, &up);
    if (source->type == SOURCE_LINE || source->type == SOURCE_SLIT) {
        Point line = unit_or(point_of(source->param1), across);
        frame_of(line, &across, &up);
        Point normal = unit_or(cross(line, d), up);
        across = source->type == SOURCE_SLIT ? normal : cross(normal, line);
        up = source->type == SOURCE_SLIT ? line : normal;
    }
    emitter->across = rounded(across);
    emitter->up = rounded(up);
}

static Point first_edge(const Source *source) {
    bool extends = source->type >= SOURCE_PLANAR;
    return extends ? point_of(source->param1) : (Point){0, 0, 0};
}

static Point second_edge(const Source *source) {
    Point none = {0, 0, 0};
    if (source->type == SOURCE_FOURIERX || source->type == SOURCE_FOURIERX2D)
        return along(none, source->param1[3],
                     cross(point_of(source->direction), unit_or(first_edge(source), none)));
    bool has_area = source->type >= SOURCE_PLANAR && source->type <= SOURCE_PATTERN3D;
    return has_area ? point_of(source->param2) : none;
}

static bool can_focus(SourceType type) {
    return type == SOURCE_PENCIL || (type >= SOURCE_DISK && type != SOURCE_HYPERBOLOID);
}

/* A focused Gaussian beam is wider at the source than at its waist: w = w0 sqrt(1 + (f / zR)^2). */
static double gaussian_width(const Source *source) {
    double waist = source->param1[0];
    double wavelength = source->param1[1];
    if (!isfinite(source->focal_length) || wavelength == 0 || waist == 0)
        return waist;
    return waist * hypot(1, source->focal_length * wavelength / (M_PI * waist * waist));
}

Emitter emitter_of(const Source *source, double weight, bool angle_table) {
    const double *a = source->param1;
    const double *b = source->param2;
    const double *p = source->position;
    double focal_length = angle_table || can_focus(source->type) ? source->focal_length : 0;
    Point centre = along(along(point_of(p), 0.5, first_edge(source)), 0.5, second_edge(source));
    Emitter emitter = {
        .type = (int)source->type,
        .weight = (float)weight,
        .focal_length =
            fabs(focal_length) < 1e12 || !isfinite(focal_length) ? (float)focal_length : 0,
        .position = {in_same_voxel(p[0]), in_same_voxel(p[1]), in_same_voxel(p[2])},
        .direction = rounded(point_of(source->direction)),
        .edge1 = rounded(first_edge(source)),
        .edge2 = rounded(second_edge(source)),
        .a = {(float)a[0], (float)a[1], (float)a[2], (float)a[3]},
        .b = {(float)b[0], (float)b[1], (float)b[2], (float)b[3]},
    };
    if (isfinite(emitter.focal_length))
        emitter.focus = rounded(along(centre, emitter.focal_length, point_of(source->direction)));
    set_frame(&emitter, source);
    if (source->type == SOURCE_GAUSSIAN)
        emitter.a[0] = (float)gaussian_width(source);
    if (source->type == SOURCE_FOURIER) { /* the form that fourierx has */
        emitter.b[0] = (float)floor(a[3]);
        emitter.b[1] = (float)floor(b[3]);
        emitter.b[2] = (float)(a[3] - floor(a[3]));
        emitter.b[3] = (float)(b[3] - floor(b[3]));
    }
    return emitter;
}
