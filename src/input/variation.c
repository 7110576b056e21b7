#include "input/variation.h"

#include "base/text.h"
#include "geometry/surface.h"
#include "input/load.h"
#include "result/capacity.h"

#include <stdlib.h>
#include <strings.h>

static Simulation *hold(Simulation *simulation) {
    atomic_fetch_add(&simulation->provenance->holders, 1);
    return simulation;
}

static bool copy_tensor(const Tensor *from, Tensor *to, Log *log) {
    if (!from->data)
        return true;
    *to = *from;
    to->data = allocate(log, array_count(from), element_bytes(from->type), "a copy of an array");
    if (to->data)
        memcpy(to->data, from->data, array_count(from) * element_bytes(from->type));
    return to->data != NULL;
}

/* All but the volume, and the warnings that have been given. */
static Input *copy_settings(const Input *input, Log *log) {
    Input *copy = allocate(log, 1, sizeof *copy, "the input");
    if (!copy)
        return NULL;
    *copy = (Input){.document = cJSON_CreateObject(),
                    .paints = cJSON_CreateArray(),
                    .remarks = cJSON_CreateArray(),
                    .recorded = input->recorded};
    bool ok = copy->document && copy->paints && copy->remarks;
    for (const cJSON *item = input->document->child; ok && item; item = item->next)
        ok = strcasecmp(item->string, "Shapes") == 0 ||
             cJSON_AddItemToObject(copy->document, item->string, cJSON_Duplicate(item, true));
    if (ok && (!input->folder || (copy->folder = format_text(log, "%s", input->folder))) &&
        copy_tensor(&input->pattern, &copy->pattern, log) &&
        copy_tensor(&input->seeds, &copy->seeds, log)) {
        if (member_at(copy->document, "Domain.VolumeFile"))
            set_member(copy->document, "Domain.VolumeFile", NULL);
        return copy;
    }
    input_free(copy);
    log_error(log, TURBID_NO_MEMORY, "out of memory for the input");
    return NULL;
}

bool keep_settings(const Input *input, Simulation *simulation, Log *log) {
    simulation->provenance->settings = copy_settings(input, log);
    return simulation->provenance->settings != NULL;
}

Input *input_from_simulation(const Simulation *simulation, Log *log) {
    const Provenance *given = simulation->provenance;
    Input *input = copy_settings(given->settings, log);
    if (input)
        input->base = hold(given->lender ? given->lender : (Simulation *)simulation);
    return input;
}

/* The first key by which the input departs from the geometry of its base, or NULL. */
static const char *changed_geometry(const Reader *reader) {
    static const char *const keys[] = {
        "Domain.VolumeFile", "Domain.VolumeRoot", "Domain.RowMajor", "Domain.MediaFormat",
        "Domain.Dim",        "Domain.LengthUnit", "Domain.Step",     "Domain.VoxelSize",
        "Domain.Dx",         "Domain.Dy",         "Domain.Dz",       "Domain.Affine",
        "Domain.NIfTI",      "Domain.Layers"};
    const Input *input = reader->input;
    const Provenance *base = input->base->provenance;
    if (input->volume.data || input->paints->child || !is_empty(member(input->document, "Shapes")))
        return "Shapes";
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const cJSON *now = member_at(input->document, keys[i]);
        const cJSON *before = member_at(base->settings->document, keys[i]);
        if ((now || before) && !cJSON_Compare(now, before, false))
            return keys[i];
    }
    if (reader->simulation->scene.staircase != input->base->scene.staircase)
        return "Domain.Surfaces";
    Field before = {.json = base->settings->document, .log = reader->log};
    bool from_zero = key_value(before, "Domain.OriginType") != 0;
    return base->painted && from_zero != (reader->origin == 0) ? "Domain.OriginType" : NULL;
}

/* Per-voxel properties are decoded with the help of Domain.Media: the outside's row fills the empty
 * voxels, rows 1 and 2 are the ends of a scale, and labelplus takes from every row. */
static bool decodes_alike(const Simulation *base, const Scene *scene) {
    MediaFormat format = base->provenance->format;
    if (base->scene.volume.labelled && format != MEDIA_LABELPLUS)
        return true;
    size_t rows = format == MEDIA_LABELPLUS                ? base->scene.media_count
                  : FORMAT_LAYOUTS[format].media_rows == 3 ? 3
                                                           : 1;
    return rows <= scene->media_count &&
           memcmp(base->scene.media, scene->media, rows * sizeof(Medium)) == 0;
}

static bool decode_again(const Simulation *base, Simulation *simulation, Log *log) {
    Tensor grid = {0};
    bool decoded = copy_tensor(&base->provenance->records, &grid, log) &&
                   decode_volume(simulation, &grid, base->provenance->format, log);
    free(grid.data);
    simulation->scene.volume.placement = base->scene.volume.placement;
    return decoded && finish_volume(&simulation->scene.volume, log);
}

bool share_volume(Reader *reader) {
    Simulation *simulation = reader->simulation, *base = reader->input->base;
    Log *log = reader->log;
    const char *key = changed_geometry(reader);
    if (key)
        return complain(log,
                        "%s would change the geometry, which is kept from the first simulation: "
                        "leave it out, or make a new simulation from a whole input",
                        key);
    set_voxel_size(simulation, base->provenance->voxel_size, log);
    if (base->provenance->volume_file && !(simulation->provenance->volume_file = format_text(
                                               log, "%s", base->provenance->volume_file)))
        return false;
    if (!grid_fits(simulation, stored_grid(base).shape + 1, log))
        return false;
    if (!decodes_alike(base, &simulation->scene))
        return decode_again(base, simulation, log);
    Provenance *given = simulation->provenance;
    given->lender = hold(base);
    given->borrows_surface = true;
    given->format = base->provenance->format;
    given->records = base->provenance->records;
    given->shapes = base->provenance->shapes;
    simulation->scene.volume = base->scene.volume;
    return settle_media_rows(&simulation->scene, given->format, log);
}

bool share_surface(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Provenance *given = simulation->provenance;
    bool exact = has_exact_surface(given);
    if (surface_suits(&given->lender->scene, &simulation->scene, exact))
        return true;
    given->borrows_surface = false;
    return detach_surface(&simulation->scene.volume, exact, reader->log) &&
           finish_surface(simulation, reader->log);
}
