/* The keys that give the size of the voxels and where the grid lies in the world. */
#include "input/reader.h"

#define VOXEL_EDGE BETWEEN(1e-9, 1e9)

static const VoxelSize UNSET = {{1, 1, 1}};

static bool is_unset(VoxelSize size) {
    return size.mm[0] == 1 && size.mm[1] == 1 && size.mm[2] == 1;
}

/* One size for a cube, or three. The field must be there. */
static VoxelSize read_edges(Field field) {
    VoxelSize size = UNSET;
    size_t count = vector(field, 1, 3, VOXEL_EDGE, size.mm);
    if (count == 2 && !same_length(size.mm[1], size.mm[0]))
        (void)refuse(field, "one size, or three: along x, y and z");
    return count == 3 ? size : cube_of(size.mm[0]);
}

static VoxelSize read_rounded_edges(Field field) {
    return is_empty(field.json) ? UNSET : cube_if_nearly(read_edges(field));
}

/* Dx, Dy and Dz say one thing together. `first` becomes the first that is given. */
static VoxelSize read_axis_sizes(Field domain, Field *first) {
    static const char *const keys[] = {"Dx", "Dy", "Dz"};
    VoxelSize size = UNSET;
    int count = 0;
    for (int axis = 0; axis < 3; axis++) {
        Field field = child(domain, keys[axis]);
        if (!field.json)
            continue;
        VoxelSize listed = read_rounded_edges(field);
        if (!is_cube(listed))
            (void)refuse(field, "one size: voxels cannot vary along an axis");
        if (!count++) {
            *first = field;
            size = listed;
        }
        size.mm[axis] = listed.mm[0];
    }
    if (count == 2 && !is_cube(size))
        (void)complain(domain.log, "two of Domain.Dx, Dy and Dz differ, so give all three");
    return cube_if_nearly(size);
}

VoxelSize read_voxel_size(Field domain) {
    Field unit = child(domain, "LengthUnit");
    VoxelSize size = cJSON_IsArray(unit.json) && unit.json->child
                         ? read_edges(unit)
                         : cube_of(number_or(unit, VOXEL_EDGE, 1));
    bool overruled = !is_unset(size); /* as -u must be able to */
    Field others[] = {child(domain, "Step"), child(domain, "VoxelSize"), {0}};
    const VoxelSize sizes[] = {read_rounded_edges(others[0]), read_rounded_edges(others[1]),
                               read_axis_sizes(domain, &others[2])};
    const Field *source = unit.json ? &unit : NULL;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        if (!all_well(domain.log) || is_unset(sizes[i]) || same_size(sizes[i], size))
            continue;
        if (overruled && is_cube(sizes[i])) {
            (void)warn(
                domain.log,
                "%s is %s, but it is ignored and the voxel size is %s mm (Domain.LengthUnit)",
                others[i].path, json_excerpt(others[i].json).text, size_text(size).text);
        } else if (source && (i > 0 || overruled)) {
            (void)complain(domain.log, "%s gives voxels of %s mm, and %s of %s mm; keep one",
                           source->path, size_text(size).text, others[i].path,
                           size_text(sizes[i]).text);
        } else {
            if (source) /* MCX's rule */
                notice(domain.log,
                       "Domain.LengthUnit is 1, so Domain.Step gives the voxel size, %s mm",
                       size_text(sizes[i]).text);
            source = &others[i];
            size = sizes[i];
        }
    }
    return size;
}

void set_voxel_size(Simulation *simulation, VoxelSize size, Log *log) {
    Scene *scene = &simulation->scene;
    simulation->provenance->voxel_size = size;
    scene->voxel_mm = shortest_edge(size);
    for (int axis = 0; axis < 3; axis++)
        if ((scene->aspect[axis] = size.mm[axis] / scene->voxel_mm) > MAX_ASPECT)
            (void)complain(log,
                           "the voxels are %s mm; no edge may be over %d times as long as another",
                           size_text(size).text, MAX_ASPECT);
}

bool voxel_size_is_given(Field domain, const Simulation *simulation) {
    return child(domain, "LengthUnit").json || !is_unset(simulation->provenance->voxel_size);
}

Affine read_affine(Field field) {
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
    VoxelSize size = affine_edges(&placement->affine);
    if (!voxel_size_is_given(domain, simulation) && !same_size(size, UNSET))
        return complain(domain.log,
                        "Domain.Affine has voxels of %g x %g x %g mm, but it only places the "
                        "results: give their size as Domain.LengthUnit",
                        size.mm[0], size.mm[1], size.mm[2]);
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
