/* Closed meshes of triangles, sampled on a grid. A point is inside if a ray from it crosses an odd
 * number of triangles, so their orientation does not matter, and a mesh within a mesh is a hollow.
 */
#ifndef TURBID_GEOMETRY_MESH_H
#define TURBID_GEOMETRY_MESH_H

#include "geometry/cuts.h"

typedef double Triangle[3][3];

typedef struct {
    Triangle *triangles; /* in grid coordinates */
    size_t count;
    double low[3], high[3];
    /* The samples, on a box of the grid's corners that holds the mesh: */
    size_t first[3], size[3];
    int16_t *field;  /* the distance to the surface, positive inside */
    uint8_t *inside; /* for the centre of the voxel that starts at each corner */
} TriangleMesh;

/* Joins vertices that differ only by rounding, and finds the bounds. */
void weld_mesh(TriangleMesh *mesh);
/* Counts the edges that lack a partner, and gives the middle of the first. */
bool find_holes(const TriangleMesh *mesh, size_t *count, double place[3], Log *log);
bool sample_mesh(TriangleMesh *mesh, const uint32_t grid[3], Log *log);
void mesh_free(TriangleMesh *mesh);

/* For a corner within the box. */
static inline size_t sample_at(const TriangleMesh *mesh, size_t x, size_t y, size_t z) {
    return ((z - mesh->first[2]) * mesh->size[1] + y - mesh->first[1]) * mesh->size[0] + x -
           mesh->first[0];
}

#endif
