#include "formats/nifti_frame.h"

#include "formats/jdata/members.h"
#include "model/bounds.h"

#include <nifti2_io.h>
#include <stdio.h>

static const struct {
    const char *name;
    const char *spellings; /* each between spaces */
    double mm;
} UNITS[] = {[NIFTI_UNITS_UNKNOWN] = {"mm", " unknown ", 1},
             [NIFTI_UNITS_METER] = {"m", " m meter metre meters metres ", 1e3},
             [NIFTI_UNITS_MM] = {"mm", " mm millimeter millimetre millimeters millimetres ", 1},
             [NIFTI_UNITS_MICRON] = {"um", " um micron microns micrometer micrometre ", 1e-3}};

int length_unit_code(const cJSON *unit) {
    double number;
    if (!json_number(unit, &number))
        number = is_empty(unit) ? NIFTI_UNITS_UNKNOWN : -1;
    char word[32];
    (void)snprintf(word, sizeof word, " %s ", cJSON_IsString(unit) ? unit->valuestring : "");
    for (int code = 0; code <= NIFTI_UNITS_MICRON; code++)
        if (number == code || strcasestr(UNITS[code].spellings, word))
            return code;
    return -1;
}

const char *length_unit_name(int code) { return UNITS[code].name; }

static Affine scaled(const void *rows, double factor) {
    Affine affine;
    memcpy(affine.rows, rows, sizeof affine.rows);
    for (int i = 0; i < 12; i++)
        affine.rows[i / 4][i % 4] *= factor;
    return affine;
}

bool is_invertible(const Affine *affine) {
    nifti_dmat33 linear;
    for (int i = 0; i < 12; i++)
        if (!(fabs(affine->rows[i / 4][i % 4]) <= MAX_MAGNITUDE))
            return false;
    for (int row = 0; row < 3; row++)
        memcpy(linear.m[row], affine->rows[row], sizeof linear.m[row]);
    return nifti_dmat33_determ(linear) != 0;
}

static Affine diagonal(double x, double y, double z) {
    return (Affine){{{x, 0, 0, 0}, {0, y, 0, 0}, {0, 0, z, 0}}};
}

static int valid_code(int code, const Affine *form) {
    return code > 0 && code <= LAST_FORM_CODE && is_invertible(form) ? code : 0;
}

Placement placement_of_frame(const NiftiFrame *frame) {
    bool other_unit = frame->unit == NIFTI_UNITS_METER || frame->unit == NIFTI_UNITS_MICRON;
    Placement placement = {.known = true, .unit = other_unit ? frame->unit : NIFTI_UNITS_MM};
    double mm = UNITS[placement.unit].mm;
    double edge[3];
    for (int axis = 0; axis < 3; axis++) {
        edge[axis] = fabs(frame->pixdim[axis]);
        if (!(edge[axis] * mm >= 1e-9 && edge[axis] * mm <= 1e9))
            edge[axis] = 1 / mm;
    }
    const double *q = frame->quaternion, *at = frame->offset;
    nifti_dmat44 rigid = nifti_quatern_to_dmat44(q[0], q[1], q[2], at[0], at[1], at[2], edge[0],
                                                 edge[1], edge[2], frame->qfac);
    placement.qform = scaled(rigid.m, mm);
    placement.qform_code = valid_code(frame->qform_code, &placement.qform);
    if (!placement.qform_code)
        placement.qform = diagonal(edge[0] * mm, edge[1] * mm, edge[2] * mm);
    placement.affine = scaled(frame->srow, mm);
    placement.sform_code = valid_code(frame->sform_code, &placement.affine);
    if (!placement.sform_code)
        placement.affine = placement.qform;
    return placement;
}

Placement placement_of_affine(Affine affine) {
    return (Placement){.known = is_invertible(&affine),
                       .affine = affine,
                       .qform = affine,
                       .sform_code = DEFAULT_FORM_CODE,
                       .qform_code = DEFAULT_FORM_CODE,
                       .unit = NIFTI_UNITS_MM};
}

/* From a bin's numbers to its centre, as `affine` goes from a voxel's. */
static Affine affine_of_bins(Affine affine, const Mesh *mesh) {
    for (int row = 0; row < 3; row++)
        for (int axis = 0; axis < 3; axis++) {
            affine.rows[row][3] +=
                affine.rows[row][axis] * (mesh->first[axis] + (mesh->bin[axis] - 1) / 2.0);
            affine.rows[row][axis] *= mesh->bin[axis];
        }
    return affine;
}

Placement volume_placement(const Scene *scene, const Mesh *mesh) {
    VoxelSize size = voxel_size_of(scene);
    Placement placement = scene->volume.placement;
    if (!placement.known)
        placement = placement_of_affine(diagonal(size.mm[0], size.mm[1], size.mm[2]));
    if (mesh) {
        placement.affine = affine_of_bins(placement.affine, mesh);
        placement.qform = affine_of_bins(placement.qform, mesh);
    }
    return placement;
}

NiftiFrame volume_frame(const Scene *scene, const Mesh *mesh) {
    Placement placement = volume_placement(scene, mesh);
    NiftiFrame frame = {.sform_code = placement.sform_code,
                        .qform_code = placement.qform_code,
                        .unit = placement.unit};
    double per_mm = 1 / UNITS[frame.unit].mm;
    Affine sform = scaled(placement.affine.rows, per_mm);
    Affine qform = scaled(placement.qform.rows, per_mm);
    nifti_dmat44 rigid = {.m[3][3] = 1};
    memcpy(frame.srow, sform.rows, sizeof sform.rows);
    memcpy(rigid.m, qform.rows, sizeof qform.rows);
    double *q = frame.quaternion, *at = frame.offset, *edge = frame.pixdim;
    nifti_dmat44_to_quatern(rigid, q, q + 1, q + 2, at, at + 1, at + 2, edge, edge + 1, edge + 2,
                            &frame.qfac);
    return frame;
}

VoxelSize affine_edges(const Affine *affine) {
    VoxelSize size;
    for (int axis = 0; axis < 3; axis++)
        size.mm[axis] =
            hypot(hypot(affine->rows[0][axis], affine->rows[1][axis]), affine->rows[2][axis]);
    return size;
}

VoxelSize voxel_size_of(const Scene *scene) {
    VoxelSize size;
    for (int axis = 0; axis < 3; axis++)
        size.mm[axis] = scene->voxel_mm * edge_of(scene, axis);
    return size;
}

double shortest_edge(VoxelSize size) { return fmin(size.mm[0], fmin(size.mm[1], size.mm[2])); }

bool same_size(VoxelSize a, VoxelSize b) {
    return same_length(a.mm[0], b.mm[0]) && same_length(a.mm[1], b.mm[1]) &&
           same_length(a.mm[2], b.mm[2]);
}

bool is_cube(VoxelSize size) { return same_size(size, cube_of(size.mm[0])); }

VoxelSize cube_if_nearly(VoxelSize size) { return is_cube(size) ? cube_of(size.mm[0]) : size; }

Excerpt size_text(VoxelSize size) {
    Excerpt words;
    if (is_cube(size))
        (void)snprintf(words.text, sizeof words.text, "%g", size.mm[0]);
    else
        (void)snprintf(words.text, sizeof words.text, "%g x %g x %g", size.mm[0], size.mm[1],
                       size.mm[2]);
    return words;
}
