/* Session.OutputType, Region and Binning: the volume tallies and their bins. */
#include "compat/output_types.h"
#include "input/reader.h"

static void read_letters(Field field, char *letters) {
    if (!cJSON_IsArray(field.json)) {
        *letters = output_type_letter((size_t)choice_or(field, OUTPUT_TYPE_NAMES, 0));
        return;
    }
    size_t count = list_length(field, 1, MAX_SCORES, "output types");
    const cJSON *item = field.json->child;
    for (size_t i = 0; i < count; i++, item = item->next)
        letters[i] =
            output_type_letter((size_t)choice_or(entry(field, item, i), OUTPUT_TYPE_NAMES, 0));
}

static void read_region(Field field, double origin, Mesh *mesh) {
    if (is_empty(field.json))
        return;
    if (!cJSON_IsArray(field.json) || cJSON_GetArraySize(field.json) != 2) {
        (void)refuse(field, "two opposite corners, [[x0, y0, z0], [x1, y1, z1]], in voxels");
        return;
    }
    double low[3] = {0}, high[3] = {0};
    Range range = WHOLE(origin, MAX_PADDED_VOXELS);
    (void)vector(entry(field, field.json->child, 0), 3, 3, range, low);
    (void)vector(entry(field, field.json->child->next, 1), 3, 3, range, high);
    for (int axis = 0; axis < 3 && all_well(field.log); axis++) {
        if (high[axis] <= low[axis])
            (void)refuse(field, "two corners, of which the second is the larger along every axis");
        mesh->first[axis] = (uint32_t)(low[axis] - origin);
        mesh->extent[axis] = (uint32_t)fmax(high[axis] - low[axis], 0);
    }
}

static void read_binning(Field field, Mesh *mesh) {
    double bin[3] = {1, 1, 1};
    size_t count = is_empty(field.json) ? 1 : vector(field, 1, 3, WHOLE(1, MAX_PADDED_VOXELS), bin);
    if (count == 2)
        (void)refuse(field, "one number of voxels for all axes, or one for each of x, y and z");
    for (int axis = 0; axis < 3; axis++)
        mesh->bin[axis] = (uint32_t)bin[count == 3 ? axis : 0];
}

bool read_volume_tallies(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Tallies *tallies = &simulation->tallies;
    Field binning = child(reader->session, "Binning");
    read_letters(child(reader->session, "OutputType"), simulation->output.type_letters);
    read_region(child(reader->session, "Region"), reader->origin, &tallies->mesh);
    read_binning(binning, &tallies->mesh);
    if (!tallies->save_volume) /* finding the bins' labels would be a pass over the voxels */
        tallies->mesh = (Mesh){0};
    const uint32_t *bin = tallies->mesh.bin;
    if (tallies->save_reflectance && (bin[0] > 1 || bin[1] > 1 || bin[2] > 1))
        return refuse(binning, "1 with Session.DoSaveRef, since a bin at the surface would mix "
                               "reflectance with fluence");
    return all_well(reader->log) &&
           tallies_of_letters(simulation->output.type_letters, &simulation->scene,
                              reader->input->recorded, tallies, reader->log);
}
