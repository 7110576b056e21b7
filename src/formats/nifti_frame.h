/* Where a grid lies in the world, between the header of NIfTI or JNIfTI and a Placement. */
#ifndef TURBID_FORMATS_NIFTI_FRAME_H
#define TURBID_FORMATS_NIFTI_FRAME_H

#include "formats/jdata/json.h"
#include "model/simulation.h"

#include <nifti1.h>

enum { DEFAULT_FORM_CODE = NIFTI_XFORM_SCANNER_ANAT, LAST_FORM_CODE = NIFTI_XFORM_TEMPLATE_OTHER };

/* The fields of a NIfTI or JNIfTI header that place a volume. Lengths are in `unit`. */
typedef struct {
    double pixdim[3];
    double quaternion[3], offset[3], qfac;
    double srow[3][4];
    int sform_code, qform_code, unit;
} NiftiFrame;

/* NIfTI's code of a length unit, given as a code or a name; -1 if it is neither. */
int length_unit_code(const cJSON *unit);
/* "m", "mm" or "um". */
const char *length_unit_name(int code);

/* A form that is not a finite, invertible matrix is left out. */
Placement placement_of_frame(const NiftiFrame *frame);
Placement placement_of_affine(Affine affine);
/* The volume's own, or one that scales voxel numbers to mm. With a mesh, it places its bins. */
Placement volume_placement(const Scene *scene, const Mesh *mesh);
NiftiFrame volume_frame(const Scene *scene, const Mesh *mesh);

/* To a part in a thousand, since headers hold rounded sizes. */
static inline bool same_length(double a, double b) { return fabs(a - b) <= 1e-3 * b; }

typedef struct {
    double mm[3];
} VoxelSize;

static inline VoxelSize cube_of(double mm) { return (VoxelSize){{mm, mm, mm}}; }
VoxelSize affine_edges(const Affine *affine);
VoxelSize voxel_size_of(const Scene *scene);
double shortest_edge(VoxelSize size);
/* These three judge by same_length. */
bool same_size(VoxelSize a, VoxelSize b);
bool is_cube(VoxelSize size);
VoxelSize cube_if_nearly(VoxelSize size);
/* "0.5", or "0.5 x 0.5 x 2". */
Excerpt size_text(VoxelSize size);

bool is_invertible(const Affine *affine);

#endif
