/* The true shape of the body, be it layers, cut voxels or whole ones. Points are in grid
 * coordinates. */
#ifndef TURBID_GEOMETRY_BODY_H
#define TURBID_GEOMETRY_BODY_H

#include "model/scene.h"

/* Of a voxel: what sums of decimal thicknesses may be off by. */
#define SLIVER 1e-9

/* Where the layers end along z; it may be infinite. */
double stack_depth(const Scene *scene);
/* 0 above and below the stack. */
uint32_t layer_label_at(const Scene *scene, double z);
/* The share of the voxels at this z that lies within the layers. */
double share_in_stack(const Scene *scene, uint32_t z);

/* With layers, an axis of one voxel collects the light from all along it. */
static inline bool axis_collects(const Scene *scene, int axis) {
    return scene->layer_count && scene->volume.size[axis] == 1;
}

/* 0 outside the tissue, which includes cavities. */
uint32_t label_at_point(const Scene *scene, const double point[3]);

/* How far a ray goes to the tissue, in units of voxel_mm, and where it meets it. 0 from within,
 * and infinite if it misses. */
double distance_to_tissue(const Scene *scene, const double from[3], const double direction[3],
                          double met[3]);

typedef struct {
    double point[3];
    double inward[3]; /* the unit normal, a true direction */
    double distance;  /* in units of voxel_mm */
    bool on_face;     /* of a voxel */
} SurfacePoint;

/* The nearest place within `reach` where light can leave the tissue. False if there is none. */
bool nearest_surface(const Scene *scene, const double point[3], double reach, SurfacePoint *found);
/* Replaces the normal by the mean of those of the voxels' faces, over about `radius`. */
void average_normal(const Scene *scene, double radius, SurfacePoint *place);

#endif
