/* Convex solids, and the voxels whose centres they hold. */
#ifndef TURBID_INPUT_SOLIDS_H
#define TURBID_INPUT_SOLIDS_H

#include "model/simulation.h"

typedef enum { SOLID_BOX, SOLID_SPHERE, SOLID_CYLINDER, SOLID_HALF_SPACE } SolidKind;

/* In grid coordinates. */
typedef struct {
    SolidKind kind;
    uint16_t label;
    double low[3], high[3]; /* bounds on the voxel centres, both included; all there is to a box */
    double point[3];        /* the centre, or the start of the axis */
    double vector[3];       /* the axis, or the normal */
    double size;            /* the radius, or the value that normal . centre must exceed */
    size_t item;            /* its place in the list of shapes, for messages */
} Solid;

/* Later solids cover earlier ones. The labels must fit the volume's. */
bool paint_solids(Volume *volume, const Solid *solids, size_t count, Log *log);
/* True if even its bounds hold no voxel's centre. */
bool misses_every_voxel(const Volume *volume, const Solid *solid);

#endif
