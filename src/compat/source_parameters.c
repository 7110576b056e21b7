#include "compat/source_parameters.h"

#include "base/vectors.h"

/* Pi, with room for its rounding. */
#define HALF_TURN 3.15

static double length(const double v[3]) { return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); }

static bool is_count(double value) { return value >= 1 && value <= 1e9 && value == floor(value); }

static bool is_along(const double edge[3], const double aspect[3], const double direction[3]) {
    double line[3] = {edge[0] * aspect[0], edge[1] * aspect[1], edge[2] * aspect[2]}, normal[3];
    cross(line, direction, normal);
    return length(normal) <= 1e-6 * length(line);
}

/* What Param1 must be, if it is not. */
static const char *fault_of_first(const Source *source, const SourceParameters *given,
                                  const double aspect[3]) {
    const double *a = given->first;
    const double *b = given->second;
    bool along = is_along(a, aspect, source->direction);
    switch (source->type) {
    case SOURCE_CONE:
        return a[0] >= 0 && a[0] < HALF_TURN ? NULL : "[half-angle], in radians from 0 to pi";
    case SOURCE_DISK:
    case SOURCE_RING:
        return a[0] >= 0 && a[1] >= 0 ? NULL : "[outer radius, inner radius], neither negative";
    case SOURCE_GAUSSIAN:
        return a[0] > 0 || (a[0] == 0 && a[1] == 0) ? NULL : "[waist radius above 0, wavelength]";
    case SOURCE_HYPERBOLOID:
        return a[0] >= 0 && a[2] > 0 ? NULL
                                     : "[waist radius, distance to it, Rayleigh range above 0]";
    case SOURCE_PATTERN:
        return is_count(a[3]) ? NULL : "[x, y, z of the first edge, its whole number of pixels]";
    case SOURCE_PENCILARRAY:
        return is_count(a[3]) ? NULL : "[x, y, z of the first edge, its whole number of beams]";
    case SOURCE_PATTERN3D:
        return is_count(a[0]) && is_count(a[1]) && is_count(a[2])
                   ? NULL
                   : "the pattern's three sizes, as whole numbers";
    case SOURCE_FOURIERX:
    case SOURCE_FOURIERX2D:
        return along ? "[x, y, z of an edge that is not along Dir, the other edge's length]" : NULL;
    case SOURCE_LINE:
        if (length(a) == 0)
            return "[x, y, z] of a line whose length is not zero";
        return b[0] > 0 && along ? "a line that is not along Dir, as Param2 gives a fan" : NULL;
    case SOURCE_SLIT:
        return (b[0] != 0 || b[1] != 0) && along
                   ? "a line that is not along Dir, as Param2 gives a spread"
                   : NULL;
    default:
        return NULL;
    }
}

/* The same for values that the kernel can draw from, but not as their writer means them. */
static const char *slip_of_first(const Source *source, const SourceParameters *given) {
    const double *a = given->first;
    if (source->type == SOURCE_ZGAUSSIAN && fabs(a[0]) >= HALF_TURN)
        return "[angular spread], in radians up to pi";
    if (source->type != SOURCE_DISK && source->type != SOURCE_RING)
        return NULL;
    if (a[1] > a[0])
        return "[outer radius, inner radius], the larger one first";
    if (fabs(a[3] - a[2]) >= 2 * HALF_TURN || (fmax(a[2], a[3]) <= 0 && a[2] != a[3]))
        return "two radii, then two azimuths in radians that span at most 2 pi and end above 0";
    return NULL;
}

const char *first_parameter_fault(const Source *source, const SourceParameters *given,
                                  const double aspect[3], bool lenient) {
    const char *fault = fault_of_first(source, given, aspect);
    return fault || lenient ? fault : slip_of_first(source, given);
}

const char *second_parameter_fault(const Source *source, const SourceParameters *given,
                                   bool lenient) {
    const double *b = given->second;
    if (source->type == SOURCE_LINE && b[0] >= HALF_TURN && !lenient)
        return "[half-angle of the fan], in radians up to pi";
    if (source->type == SOURCE_PENCILARRAY && !is_count(b[3]))
        return "[x, y, z of the second edge, its whole number of beams]";
    if (source->type == SOURCE_PATTERN && !is_count(b[3]))
        return "[x, y, z of the second edge, its whole number of pixels]";
    return NULL;
}

bool needs_first_parameter(SourceType type) {
    return !source_has(type, IS_POINT) || type == SOURCE_CONE || type == SOURCE_ZGAUSSIAN;
}

bool needs_second_parameter(SourceType type) {
    return type == SOURCE_PLANAR || type == SOURCE_FOURIER || type == SOURCE_FOURIERX ||
           type == SOURCE_FOURIERX2D;
}

/* A focused Gaussian beam is wider at the source than at its waist: w = w0 sqrt(1 + (f / zR)^2). */
static double gaussian_width(double waist, double wavelength, double focal_length) {
    if (!isfinite(focal_length) || wavelength == 0 || waist == 0)
        return waist;
    return waist * hypot(1, focal_length * wavelength / (M_PI * waist * waist));
}

/* The second edge lies across the first and the direction, and has the length that is given. */
static void name_sine_pattern(Source *source, const double *a, const double *b,
                              const double aspect[3]) {
    double along[3] = {a[0] * aspect[0], a[1] * aspect[1], a[2] * aspect[2]}, size = length(along);
    for (int axis = 0; axis < 3; axis++)
        along[axis] *= size > 1e-12 ? 1 / size : 0;
    cross(source->direction, along, source->edge2);
    for (int axis = 0; axis < 3; axis++)
        source->edge2[axis] *= a[3] / aspect[axis];
    memcpy(source->edge1, a, sizeof source->edge1);
    memcpy(source->cycles, b, sizeof source->cycles);
    source->phase[0] = b[2];
    *(source->type == SOURCE_FOURIERX ? &source->floor_share : &source->phase[1]) = b[3];
}

static void name_edges(Source *source, const double *a, const double *b) {
    memcpy(source->edge1, a, sizeof source->edge1);
    memcpy(source->edge2, b, sizeof source->edge2);
}

static bool is_sine_pattern(SourceType type) {
    return type == SOURCE_FOURIERX || type == SOURCE_FOURIERX2D;
}

int edges_in_parameters(SourceType type) {
    if (type == SOURCE_PLANAR || type == SOURCE_PATTERN || type == SOURCE_PENCILARRAY ||
        type == SOURCE_FOURIER)
        return 2;
    return is_sine_pattern(type) || type == SOURCE_LINE || type == SOURCE_SLIT;
}

void rescale_parameters(SourceType type, SourceParameters *given, double factor, bool mirrored) {
    bool round = type == SOURCE_DISK || type == SOURCE_RING || type == SOURCE_GAUSSIAN;
    for (int i = 0; i < (type == SOURCE_HYPERBOLOID ? 3 : round ? 2 : 0); i++)
        given->first[i] *= factor;
    if (is_sine_pattern(type)) /* its second edge is a cross product */
        given->first[3] *= mirrored ? -factor : factor;
}

void name_parameters(Source *source, const SourceParameters *given, const double aspect[3]) {
    const double *a = given->first, *b = given->second;
    switch (source->type) {
    case SOURCE_CONE:
    case SOURCE_ZGAUSSIAN:
        source->half_angle = a[0];
        source->uniform_in_angle = a[1] > 0;
        break;
    case SOURCE_DISK:
    case SOURCE_RING:
        source->radius = a[0];
        source->inner_radius = a[1];
        source->sector_start = a[2];
        source->sector_end = a[3];
        break;
    case SOURCE_GAUSSIAN:
        source->radius = gaussian_width(a[0], a[1], source->focal_length);
        break;
    case SOURCE_HYPERBOLOID:
        source->radius = a[0];
        source->waist_distance = a[1];
        source->rayleigh_range = a[2];
        break;
    case SOURCE_PLANAR:
    case SOURCE_PATTERN:
    case SOURCE_PENCILARRAY:
        name_edges(source, a, b);
        memcpy(source->counts, (double[]){a[3], b[3], 1}, sizeof source->counts);
        break;
    case SOURCE_PATTERN3D:
        name_edges(source, a, b);
        memcpy(source->counts, a, sizeof source->counts);
        break;
    case SOURCE_FOURIER: /* each fourth number holds a whole one and a fraction */
        name_edges(source, a, b);
        source->cycles[0] = floor(a[3]);
        source->cycles[1] = floor(b[3]);
        source->phase[0] = a[3] - floor(a[3]);
        source->floor_share = b[3] - floor(b[3]);
        break;
    case SOURCE_FOURIERX:
    case SOURCE_FOURIERX2D:
        name_sine_pattern(source, a, b, aspect);
        break;
    case SOURCE_LINE:
    case SOURCE_SLIT:
        memcpy(source->edge1, a, sizeof source->edge1);
        memcpy(source->spread, b, sizeof source->spread);
        source->half_angle = b[0];
        break;
    default:
        break;
    }
}
