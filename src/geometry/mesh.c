#include "geometry/mesh.h"

#include "base/system.h"
#include "base/vectors.h"

#include <stdlib.h>

void weld_mesh(TriangleMesh *mesh) {
    const double steps_per_voxel = 4096;
    for (int axis = 0; axis < 3; axis++) {
        mesh->low[axis] = INFINITY;
        mesh->high[axis] = -INFINITY;
        for (size_t i = 0; i < 3 * mesh->count; i++) {
            double *value = &mesh->triangles[i / 3][i % 3][axis];
            *value = floor(*value * steps_per_voxel + 0.5) / steps_per_voxel;
            mesh->low[axis] = fmin(mesh->low[axis], *value);
            mesh->high[axis] = fmax(mesh->high[axis], *value);
        }
    }
}

static int compare_points(const double a[3], const double b[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

typedef struct {
    const double *from, *to;
} Edge;

static int compare_edges(const void *first, const void *second) {
    const Edge *a = first, *b = second;
    int order = compare_points(a->from, b->from);
    return order ? order : compare_points(a->to, b->to);
}

bool find_holes(const TriangleMesh *mesh, size_t *count, double place[3], Log *log) {
    Edge *edges = allocate(log, 3 * mesh->count, sizeof *edges, "the edges of a mesh");
    if (!edges)
        return false;
    size_t total = 0;
    for (size_t i = 0; i < 3 * mesh->count; i++) {
        const double *a = mesh->triangles[i / 3][i % 3], *b = mesh->triangles[i / 3][(i + 1) % 3];
        int order = compare_points(a, b);
        if (order)
            edges[total++] = order < 0 ? (Edge){a, b} : (Edge){b, a};
    }
    qsort(edges, total, sizeof *edges, compare_edges);
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (i + 1 < total && compare_edges(&edges[i], &edges[i + 1]) == 0)
            i++;
        else if (!(*count)++)
            for (int axis = 0; axis < 3; axis++)
                place[axis] = (edges[i].from[axis] + edges[i].to[axis]) / 2;
    free(edges);
    return true;
}

/* ---- Sampling ---- */

enum { TASK_LAYERS = 8 };

typedef struct {
    const TriangleMesh *mesh;
    /* Where the samples lie: at origin + index x step. Along an axis of one voxel, both corners
     * are at its middle. */
    double origin[3], step[3];
    uint8_t *corner_inside;
} Sampling;

typedef struct {
    size_t first, end;
} Indices;

/* The samples along an axis that lie in [low, high]. */
static Indices samples_in(const Sampling *job, int axis, double low, double high) {
    double size = (double)job->mesh->size[axis], origin = job->origin[axis];
    if (job->step[axis] == 0)
        return (Indices){0, low <= origin && origin <= high ? job->mesh->size[axis] : 0};
    return (Indices){(size_t)fmin(fmax(ceil(low - origin), 0), size),
                     (size_t)fmin(fmax(floor(high - origin) + 1, 0), size)};
}

static double position(const Sampling *job, int axis, size_t index) {
    return job->origin[axis] + job->step[axis] * (double)index;
}

/* Where the line from a to b meets a plane. Both triangles of an edge get the same bits, and an end
 * in the plane counts as below it, so no ray slips between two triangles or hits both. */
static bool meet_plane(const double *a, const double *b, int axis, double level, double point[3]) {
    if ((a[axis] > level) == (b[axis] > level))
        return false;
    const double *below = a[axis] > level ? b : a, *above = a[axis] > level ? a : b;
    double share = (level - below[axis]) / (above[axis] - below[axis]);
    for (int i = 0; i < 3; i++)
        point[i] = below[i] + share * (above[i] - below[i]);
    return true;
}

/* In each row along x, flips the first sample beyond the triangle. `shift` is 0.5 for centres. */
static void flip_rows(const Sampling *job, Triangle triangle, size_t z, double shift,
                      uint8_t *flips) {
    const size_t *size = job->mesh->size;
    double ends[2][3], hit[3], level = position(job, 2, z) + shift * job->step[2];
    int found = 0;
    for (int i = 0; i < 3 && found < 2; i++)
        found += meet_plane(triangle[i], triangle[(i + 1) % 3], 2, level, ends[found]);
    if (found < 2)
        return;
    Indices rows =
        samples_in(job, 1, fmin(ends[0][1], ends[1][1]) - 1, fmax(ends[0][1], ends[1][1]));
    for (size_t y = rows.first; y < rows.end; y++)
        if (meet_plane(ends[0], ends[1], 1, position(job, 1, y) + shift * job->step[1], hit)) {
            Indices beyond = samples_in(job, 0, hit[0] - shift * job->step[0], INFINITY);
            if (beyond.first < beyond.end)
                flips[(z * size[1] + y) * size[0] + beyond.first] ^= 1;
        }
}

typedef struct {
    double corners[3][3], edges[3][3], inward[3][3];
    double normal[3]; /* of length 1, or 0 without an area */
    double low[3], high[3];
} Facet;

static Facet facet_of(Triangle triangle) {
    Facet facet;
    memcpy(facet.corners, triangle, sizeof facet.corners);
    for (int axis = 0; axis < 3; axis++) {
        for (int i = 0; i < 3; i++)
            facet.edges[i][axis] = triangle[(i + 1) % 3][axis] - triangle[i][axis];
        facet.low[axis] = fmin(triangle[0][axis], fmin(triangle[1][axis], triangle[2][axis]));
        facet.high[axis] = fmax(triangle[0][axis], fmax(triangle[1][axis], triangle[2][axis]));
    }
    cross(facet.edges[0], facet.edges[1], facet.normal);
    double length = sqrt(dot(facet.normal, facet.normal));
    for (int axis = 0; length > 0 && axis < 3; axis++)
        facet.normal[axis] /= length;
    for (int i = 0; i < 3; i++)
        cross(facet.normal, facet.edges[i], facet.inward[i]);
    return facet;
}

/* The nearest point is on an edge that the point lies beyond, or else within the triangle. */
static double distance_to(const Facet *facet, const double point[3]) {
    double least = INFINITY, p[3];
    for (int i = 0; i < 3; i++) {
        const double *edge = facet->edges[i];
        for (int axis = 0; axis < 3; axis++)
            p[axis] = point[axis] - facet->corners[i][axis];
        if (dot(p, facet->inward[i]) > 0)
            continue;
        double along = dot(p, edge), length2 = dot(edge, edge), distance2 = 0;
        double share = along <= 0 ? 0 : along >= length2 ? 1 : along / length2;
        for (int axis = 0; axis < 3; axis++)
            distance2 += (p[axis] - share * edge[axis]) * (p[axis] - share * edge[axis]);
        least = distance2 < least ? distance2 : least;
    }
    return least < INFINITY ? sqrt(least) : fabs(dot(p, facet->normal));
}

static void measure_layer(const Sampling *job, const Facet *facet, size_t z) {
    const TriangleMesh *mesh = job->mesh;
    const double *normal = facet->normal;
    Indices rows = samples_in(job, 1, facet->low[1] - FIELD_REACH, facet->high[1] + FIELD_REACH);
    for (size_t y = rows.first; y < rows.end; y++) {
        double point[3] = {0, position(job, 1, y), position(job, 2, z)};
        double low = facet->low[0] - FIELD_REACH, high = facet->high[0] + FIELD_REACH;
        /* Only the part of the row that is near the triangle's plane. */
        double gap = dot(facet->corners[0], normal) - dot(point, normal);
        if (normal[0] != 0) {
            low = fmax(low, gap / normal[0] - FIELD_REACH / fabs(normal[0]));
            high = fmin(high, gap / normal[0] + FIELD_REACH / fabs(normal[0]));
        } else if (fabs(gap) > FIELD_REACH) {
            continue;
        }
        Indices columns = samples_in(job, 0, low, high);
        int16_t *row = mesh->field + (z * mesh->size[1] + y) * mesh->size[0];
        for (size_t x = columns.first; x < columns.end; x++) {
            point[0] = position(job, 0, x);
            int16_t value = field_of_distance(distance_to(facet, point));
            if (value < row[x])
                row[x] = value;
        }
    }
}

static void sample_layers(void *shared, size_t task) {
    const Sampling *job = shared;
    const TriangleMesh *mesh = job->mesh;
    size_t first = task * TASK_LAYERS, area = mesh->size[0] * mesh->size[1];
    size_t end = first + TASK_LAYERS < mesh->size[2] ? first + TASK_LAYERS : mesh->size[2];
    for (size_t i = first * area; i < end * area; i++)
        mesh->field[i] = field_of_distance(FIELD_REACH);
    for (Triangle *one = mesh->triangles; one < mesh->triangles + mesh->count; one++) {
        double a = (*one)[0][2], b = (*one)[1][2], c = (*one)[2][2];
        Indices near = samples_in(job, 2, fmin(a, fmin(b, c)) - FIELD_REACH,
                                  fmax(a, fmax(b, c)) + FIELD_REACH);
        if (near.end <= first || near.first >= end)
            continue;
        Facet facet = facet_of(*one);
        for (size_t z = near.first > first ? near.first : first; z < near.end && z < end; z++) {
            flip_rows(job, *one, z, 0, job->corner_inside);
            flip_rows(job, *one, z, 0.5, mesh->inside);
            measure_layer(job, &facet, z);
        }
    }
    for (size_t row = first * area; row < end * area; row += mesh->size[0]) {
        uint8_t corner = 0, centre = 0;
        for (size_t i = row; i < row + mesh->size[0]; i++) {
            mesh->inside[i] = centre ^= mesh->inside[i];
            if (!(corner ^= job->corner_inside[i]))
                mesh->field[i] = (int16_t)-mesh->field[i];
        }
    }
}

bool sample_mesh(TriangleMesh *mesh, const uint32_t grid[3], Log *log) {
    Sampling job = {.mesh = mesh};
    size_t samples = 1;
    for (int axis = 0; axis < 3; axis++) {
        double first = fmin(fmax(floor(mesh->low[axis]) - 2, 0), grid[axis]);
        double last = fmin(fmax(ceil(mesh->high[axis]) + 2, 0), grid[axis]);
        mesh->first[axis] = (size_t)first;
        samples *= mesh->size[axis] = (size_t)(last - first) + 1;
        job.origin[axis] = grid[axis] > 1 ? first : 0.5;
        job.step[axis] = grid[axis] > 1;
    }
    bool ok = (mesh->field = allocate(log, samples, sizeof *mesh->field, "a mesh")) &&
              (mesh->inside = allocate(log, samples, 1, "a mesh")) &&
              (job.corner_inside = allocate(log, samples, 1, "a mesh"));
    if (ok)
        parallel_for((mesh->size[2] + TASK_LAYERS - 1) / TASK_LAYERS, 0, sample_layers, &job);
    free(job.corner_inside);
    return ok;
}

void mesh_free(TriangleMesh *mesh) {
    if (!mesh)
        return;
    free(mesh->triangles);
    free(mesh->field);
    free(mesh->inside);
    free(mesh);
}
