#include "input/placement.h"

#include "input/keys.h"

#include <math.h>
#include <nifti2_io.h>
#include <stdio.h>

enum { DEFAULT_CODE = NIFTI_XFORM_SCANNER_ANAT, LAST_CODE = NIFTI_XFORM_TEMPLATE_OTHER };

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

/* ---- NIfTI's header ---- */

static Affine scaled(const void *rows, double factor) {
    Affine affine;
    memcpy(affine.rows, rows, sizeof affine.rows);
    for (int i = 0; i < 12; i++)
        affine.rows[i / 4][i % 4] *= factor;
    return affine;
}

static bool is_invertible(const Affine *affine) {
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
    return code > 0 && code <= LAST_CODE && is_invertible(form) ? code : 0;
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
                       .sform_code = DEFAULT_CODE,
                       .qform_code = DEFAULT_CODE,
                       .unit = NIFTI_UNITS_MM};
}

Placement volume_placement(const Simulation *simulation) {
    double edge = simulation->scene.voxel_mm;
    const Placement *own = &simulation->scene.volume.placement;
    return own->known ? *own : placement_of_affine(diagonal(edge, edge, edge));
}

NiftiFrame volume_frame(const Simulation *simulation) {
    Placement placement = volume_placement(simulation);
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

void affine_edges(const Affine *affine, double mm[3]) {
    for (int axis = 0; axis < 3; axis++)
        mm[axis] =
            hypot(hypot(affine->rows[0][axis], affine->rows[1][axis]), affine->rows[2][axis]);
}

/* ---- The document ---- */

#define VOXEL_EDGE BETWEEN(1e-9, 1e9)

/* 1 if the key is absent. */
static double read_edge(Field field) {
    double edges[3] = {1, 1, 1};
    size_t count = is_empty(field.json) ? 0 : vector(field, 1, 3, VOXEL_EDGE, edges);
    for (size_t axis = 1; axis < count; axis++)
        if (!same_length(edges[axis], edges[0]))
            (void)refuse(field, "three equal sizes: voxels are cubes");
    return edges[0];
}

/* Dx, Dy and Dz say one thing together. Returns the first that is given. */
static Field axis_sizes(Field domain) {
    Field first = child(domain, "Dx");
    for (const char *const *key = (const char *const[]){"Dy", "Dz", NULL}; *key; key++) {
        Field next = child(domain, *key);
        if (!first.json)
            first = next;
        else if (next.json && !same_length(read_edge(next), read_edge(first)))
            (void)refuse(next, "equal to %s: voxels are cubes", first.path);
    }
    return first;
}

double read_voxel_size(Field domain) {
    Field unit = child(domain, "LengthUnit");
    double mm = number_or(unit, VOXEL_EDGE, 1);
    bool overruled = mm != 1; /* as -u must be able to */
    const Field others[] = {child(domain, "Step"), child(domain, "VoxelSize"), axis_sizes(domain)};
    const Field *source = unit.json ? &unit : NULL;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        double edge = read_edge(others[i]);
        if (!all_well(domain.log) || edge == 1 || same_length(edge, mm))
            continue;
        if (overruled) {
            (void)warn(
                domain.log,
                "%s is %s, but it is ignored and the voxel size is %g mm (Domain.LengthUnit)",
                others[i].path, json_excerpt(others[i].json).text, mm);
        } else if (source && i > 0) {
            (void)complain(domain.log, "%s gives voxels of %g mm, and %s of %g mm; keep one",
                           source->path, mm, others[i].path, edge);
        } else {
            if (source) /* MCX's rule */
                notice(domain.log,
                       "Domain.LengthUnit is 1, so Domain.Step gives the voxel size, %g mm", edge);
            source = &others[i];
            mm = edge;
        }
    }
    return mm;
}

bool voxel_size_is_given(Field domain, const Simulation *simulation) {
    return child(domain, "LengthUnit").json || simulation->scene.voxel_mm != 1;
}

static Affine read_affine(Field field) {
    double rows[4][4] = {[3][3] = 1};
    size_t count = list_length(field, 3, 4, "rows of four numbers");
    for (size_t i = 0; i < count; i++)
        (void)vector(entry(field, cJSON_GetArrayItem(field.json, (int)i), i), 4, 4, ANY_SIZE,
                     rows[i]);
    Affine affine = scaled(rows, 1);
    if (!is_invertible(&affine) || rows[3][0] != 0 || rows[3][1] != 0 || rows[3][2] != 0 ||
        rows[3][3] != 1)
        (void)refuse(field, "an invertible matrix whose fourth row, if given, is [0, 0, 0, 1]");
    return affine;
}

static void read_forms(Field domain, Placement *placement) {
    Field forms = section(domain, "NIfTI",
                          (const char *const[]){"SFormCode", "QFormCode", "QForm", "Unit", NULL});
    Range codes = WHOLE(0, LAST_CODE);
    placement->sform_code = (int)number_or(child(forms, "SFormCode"), codes, DEFAULT_CODE);
    placement->qform_code = (int)number_or(child(forms, "QFormCode"), codes, DEFAULT_CODE);
    if (child(forms, "QForm").json)
        placement->qform = read_affine(child(forms, "QForm"));
    int unit = length_unit_code(child(forms, "Unit").json);
    if (unit < 0)
        (void)refuse(child(forms, "Unit"), "m, mm or um");
    placement->unit = unit > 0 ? unit : NIFTI_UNITS_MM;
}

bool read_placement(Field domain, Simulation *simulation) {
    Field field = child(domain, "Affine");
    Placement *placement = &simulation->scene.volume.placement;
    if (placement->known || !field.json)
        return true;
    *placement = placement_of_affine(read_affine(field));
    if (child(domain, "NIfTI").json)
        read_forms(domain, placement);
    double mm[3];
    affine_edges(&placement->affine, mm);
    if (!voxel_size_is_given(domain, simulation) &&
        !(same_length(mm[0], 1) && same_length(mm[1], 1) && same_length(mm[2], 1)))
        return complain(domain.log,
                        "Domain.Affine has voxels of %g x %g x %g mm, but it only places the "
                        "results: give their size as Domain.LengthUnit",
                        mm[0], mm[1], mm[2]);
    return all_well(domain.log);
}

static bool add_affine(cJSON *parent, const char *key, const Affine *affine) {
    cJSON *rows = cJSON_AddArrayToObject(parent, key);
    bool added = rows != NULL;
    for (int row = 0; added && row < 3; row++)
        added = cJSON_AddItemToArray(rows, cJSON_CreateDoubleArray(affine->rows[row], 4));
    return added;
}

bool write_placement(const Placement *placement, cJSON *domain) {
    if (!placement->known)
        return true;
    if (!add_affine(domain, "Affine", &placement->affine))
        return false;
    cJSON *forms = cJSON_AddObjectToObject(domain, "NIfTI");
    return cJSON_AddNumberToObject(forms, "SFormCode", placement->sform_code) &&
           cJSON_AddNumberToObject(forms, "QFormCode", placement->qform_code) &&
           add_affine(forms, "QForm", &placement->qform) &&
           cJSON_AddStringToObject(forms, "Unit", length_unit_name(placement->unit));
}
