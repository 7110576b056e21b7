/* The size of the voxels and where the grid lies in the world, between NIfTI's header, the
 * document and the Placement of a volume. */
#ifndef TURBID_INPUT_PLACEMENT_H
#define TURBID_INPUT_PLACEMENT_H

#include "input/fields.h"

#include <math.h>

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
/* The volume's own, or one that scales voxel numbers to mm. */
Placement volume_placement(const Simulation *simulation);
NiftiFrame volume_frame(const Simulation *simulation);
/* The lengths of a voxel's three edges. */
void affine_edges(const Affine *affine, double mm[3]);
/* To a part in a thousand, since headers hold rounded sizes. */
static inline bool same_length(double a, double b) { return fabs(a - b) <= 1e-3 * b; }

/* From Domain.LengthUnit, Step, VoxelSize, Dx, Dy and Dz. */
double read_voxel_size(Field domain);
/* Whether those keys settle the size. A 1 in any but LengthUnit only fills a template. */
bool voxel_size_is_given(Field domain, const Simulation *simulation);
/* Reads Domain.Affine and Domain.NIfTI, which place a volume unless its file did. */
bool read_placement(Field domain, Simulation *simulation);
/* Adds those two keys, if the volume was placed. False when out of memory. */
bool write_placement(const Placement *placement, cJSON *domain);

#endif
