/* Solids, and the voxels whose centres they hold. */
#ifndef TURBID_INPUT_SOLIDS_H
#define TURBID_INPUT_SOLIDS_H

#include "base/vectors.h"
#include "geometry/mesh.h"
#include "input/reader.h"

typedef enum { SOLID_BOX, SOLID_SPHERE, SOLID_CYLINDER, SOLID_HALF_SPACE, SOLID_MESH } SolidKind;

/* In grid coordinates. */
typedef struct {
    SolidKind kind;
    uint16_t label;
    double low[3], high[3]; /* bounds on the voxel centres, both included; all there is to a box */
    double point[3];        /* the centre, or the start of the axis */
    double vector[3];       /* the axis, or the normal */
    double size;            /* the radius, or the value that normal . centre must exceed */
    double aspect[3];       /* the voxels', which keeps spheres and cylinders round */
    TriangleMesh *mesh;
    size_t item; /* its place in the list of shapes, for messages */
} Solid;

/* Later solids cover earlier ones. The labels must fit the volume's. If `cutting`, they also
 * change the cuts of its surface. */
bool paint_solids(Volume *volume, const Solid *solids, size_t count, bool cutting, Log *log);
/* True if even its bounds hold no voxel's centre. */
bool misses_every_voxel(const Volume *volume, const Solid *solid);

/* A copy of a list of shapes in which each Mesh holds its triangles in place of its file's name, so
 * that what is stored needs no other file. */
cJSON *with_meshes_embedded(const Reader *reader, Field list);
/* Refuses one that is not closed. */
TriangleMesh *read_mesh(Field shape, const double origin[3]);

/* ---- Between solids.c and solid_cuts.c ---- */

typedef struct {
    size_t first, end;
} Span;

/* The voxels along an axis whose centres lie in [low, high]. */
static inline Span span_of(double low, double high, uint32_t size) {
    double first = fmin(fmax(ceil(low - 0.5), 0), size);
    return (Span){(size_t)first, (size_t)fmax(fmin(floor(high - 0.5) + 1, size), first)};
}

/* A point's offset from a round solid's own, and that solid's axis, in units of the shortest edge.
 */
static inline void true_offsets(const Solid *solid, const double point[3], double offset[3],
                                double axis[3]) {
    for (int i = 0; i < 3; i++) {
        offset[i] = (point[i] - solid->point[i]) * solid->aspect[i];
        axis[i] = solid->vector[i] * solid->aspect[i];
    }
}

void fill_labels(const Volume *volume, size_t first, size_t count, uint32_t label);

/* The cuts among a stretch of voxels, while it is painted. */
typedef struct {
    const Volume *volume;
    size_t first, voxels;
    uint32_t *places; /* of each voxel's cut in `kept`, from 1; NULL until there is one */
    CutList kept, fresh;
} Cutter;

bool makes_cuts(const Volume *volume, const Solid *solid);
/* For one solid in one layer: find its cuts, paint it and drop those that it covers, then keep the
 * ones that were found. */
void find_cuts(Cutter *cutter, const Solid *solid, size_t z);
static inline void drop_cuts(Cutter *cutter, size_t first, size_t count) {
    if (cutter->places)
        memset(cutter->places + (first - cutter->first), 0, count * sizeof *cutter->places);
}
void keep_fresh_cuts(Cutter *cutter);
void keep_cut(Cutter *cutter, Cut cut);
/* Frees all but the list that it returns. */
CutList finish_cuts(Cutter *cutter);

#endif
