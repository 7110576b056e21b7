/* The keys that give the size of the voxels and where the grid lies in the world. */
#include "input/reader.h"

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
    Affine affine;
    memcpy(affine.rows, rows, sizeof affine.rows);
    if (!is_invertible(&affine) || rows[3][0] != 0 || rows[3][1] != 0 || rows[3][2] != 0 ||
        rows[3][3] != 1)
        (void)refuse(field, "an invertible matrix whose fourth row, if given, is [0, 0, 0, 1]");
    return affine;
}

static void read_forms(Field domain, Placement *placement) {
    Field forms = section(domain, "NIfTI",
                          (const char *const[]){"SFormCode", "QFormCode", "QForm", "Unit", NULL});
    Range codes = WHOLE(0, LAST_FORM_CODE);
    placement->sform_code = (int)number_or(child(forms, "SFormCode"), codes, DEFAULT_FORM_CODE);
    placement->qform_code = (int)number_or(child(forms, "QFormCode"), codes, DEFAULT_FORM_CODE);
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
