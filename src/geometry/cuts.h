/* Cut voxels: lists of them, and what share of one lies on each side. */
#ifndef TURBID_GEOMETRY_CUTS_H
#define TURBID_GEOMETRY_CUTS_H

#include "model/scene.h"

/* All zeros is an empty list. */
typedef struct {
    Cut *cuts;
    size_t count, capacity;
    bool failed; /* memory ran out */
} CutList;

void add_cut(CutList *list, Cut cut);
/* Replaces the surface's cuts by those of the lists, which it frees. */
bool gather_cuts(Surface *surface, CutList *lists, size_t count, Log *log);

/* A signed distance in voxels, as a value of a field. Whatever is beyond the reach of a voxel's
 * diagonal is clipped. */
enum { FIELD_PER_VOXEL = 8192, FIELD_REACH = 2 };
static inline int16_t field_of_distance(double distance) {
    double clipped = distance > FIELD_REACH    ? FIELD_REACH
                     : distance < -FIELD_REACH ? -FIELD_REACH
                                               : distance;
    return (int16_t)(clipped * FIELD_PER_VOXEL);
}

static inline bool has_positive(const int16_t field[8], int sign) {
    bool found = false;
    for (int i = 0; i < 8; i++)
        found |= sign * field[i] > 0;
    return found;
}

/* A surface that only touches the voxel does not cut it. */
static inline bool has_both_signs(const int16_t field[8]) {
    return has_positive(field, 1) && has_positive(field, -1);
}

static inline bool is_tissue(uint32_t label) { return label != 0 && label != CAVITY_LABEL; }

/* Of the voxel's volume, for side 0 or 1. Even a tiny share is right to about 2 % of itself. */
double side_share(const int16_t field[8], int side);
/* Of a voxel's volume: what is not the outside, and what is neither that nor a cavity. */
double lit_share(const Volume *volume, size_t voxel);
double tissue_share(const Volume *volume, size_t voxel);
/* The voxel's label, or if that is 0, the label of any tissue that a cut gives it. */
uint32_t tissue_label(const Volume *volume, size_t voxel);
/* The same for its medium. */
Medium tissue_medium(const Scene *scene, size_t voxel);
/* Whether tissue in this voxel meets label 0, or the wall, at one of the corners of a face. */
bool face_leads_out(const Volume *volume, const int64_t at[3], int face);
/* NULL unless the voxel is cut. */
const Cut *cut_at(const Volume *volume, size_t voxel);

#endif
