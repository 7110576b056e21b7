/* Domain.Layers: a stack of exact layers, endless sideways. The grid only sizes the tally. */
#include "input/reader.h"

#include "result/capacity.h"

#include <stdlib.h>

/* How much of an endless last layer is tallied when Domain.Dim is left out. */
enum { ENDLESS_VOXELS = 50 };

static double read_thickness(Field field, bool is_last) {
    double mm;
    if (!json_number(field.json, &mm) || mm != INFINITY)
        return number(field, BETWEEN(1e-9, 1e9));
    if (!is_last)
        (void)refuse(field, "finite, as only the last layer can be endless");
    return mm;
}

static bool read_stack(const Reader *reader, Field list) {
    Scene *scene = &reader->simulation->scene;
    Provenance *given = reader->simulation->provenance;
    bool alone = cJSON_IsObject(list.json);
    size_t count = alone ? 1 : list_length(list, 1, MAX_LAYERS, "layers, from the top down");
    if (!count)
        return false;
    scene->layers = allocate(reader->log, count, sizeof(Layer), list.path);
    given->thickness_mm = allocate(reader->log, count, sizeof(double), list.path);
    if (!scene->layers || !given->thickness_mm)
        return false;
    scene->layer_count = (uint32_t)count;
    const cJSON *item = alone ? list.json : list.json->child;
    for (size_t i = 0; i < count && all_well(reader->log); i++, item = item->next) {
        Field layer = alone ? list : entry(list, item, i), tag = child(layer, "Tag");
        check_keys(layer, LAYER_KEYS);
        given->thickness_mm[i] = read_thickness(child(layer, "Thickness"), i + 1 == count);
        double label = number(tag, WHOLE(0, MAX_MEDIA - 1));
        if (label == 0)
            (void)refuse(tag, "above 0, which is the outside; a clear layer needs a row of its "
                              "own in Domain.Media");
        if (label >= scene->media_count)
            (void)refuse(tag, "below %u, the number of rows in Domain.Media", scene->media_count);
        scene->layers[i] = (Layer){given->thickness_mm[i] / scene->voxel_mm, (uint32_t)label};
    }
    return all_well(reader->log);
}

static bool uses_side_faces(const Scene *scene) {
    FaceRule implied = scene->fresnel ? FACE_FRESNEL : FACE_ABSORB;
    bool used = false;
    for (int face = 0; face < FACES; face++)
        used |= face % 3 != 2 && (scene->faces[face] != implied || scene->detecting_faces[face]);
    return used;
}

static bool check_settings(const Reader *reader, const uint32_t size[3]) {
    const Simulation *s = reader->simulation;
    const Input *input = reader->input;
    const Scene *scene = &s->scene;
    const Feature clashes[] = {
        {input->volume.data || input->paints->child || !is_empty(member(input->document, "Shapes")),
         "Shapes or a volume, as the layers are the whole body"},
        {!is_empty(child(reader->domain, "VolumeFile").json),
         "Domain.VolumeFile, as the layers are the whole body"},
        {read_media_format(reader->domain) > MEDIA_INTEGER,
         "a Domain.MediaFormat that gives voxels their own media"},
        {s->run.precision == PRECISION_FP16, "Precision fp16"},
        {s->tallies.save_reflectance,
         "Session.DoSaveRef (-X); for the reflectance by place, use Session.Tallies"},
        {uses_side_faces(scene),
         "Session.BCFlags for the x and y faces, as layers have no sides: give those _ and 0"},
        {scene->faces[2] == FACE_CYCLIC || scene->faces[5] == FACE_CYCLIC,
         "a cyclic z face (Session.BCFlags)"},
        {s->tallies.derivative_count && (size[0] == 1 || size[1] == 1 || size[2] == 1),
         "an adjoint Jacobian unless Domain.Dim has several voxels along every axis; a replay "
         "(OutputType j) gives one by depth"}};
    return check_clashes("Domain.Layers", clashes, sizeof clashes / sizeof *clashes, reader->log);
}

/* Without Domain.Dim, the tally is a profile in depth. */
static bool read_size(const Reader *reader, uint32_t size[3]) {
    const Scene *scene = &reader->simulation->scene;
    double depth = 0;
    for (const Layer *layer = scene->layers; layer < scene->layers + scene->layer_count; layer++)
        depth += isinf(layer->thickness) ? ENDLESS_VOXELS : layer->thickness / edge_of(scene, 2);
    double voxels[3] = {1, 1, fmin(fmax(ceil(depth - SLIVER), 1), 1e12)};
    Field dim = child(reader->domain, "Dim");
    if (!is_empty(dim.json))
        (void)vector(dim, 3, 3, WHOLE(1, 1e12), voxels);
    const size_t wanted[3] = {(size_t)voxels[0], (size_t)voxels[1], (size_t)voxels[2]};
    if (!all_well(reader->log) || !grid_fits(reader->simulation, wanted, reader->log))
        return false;
    for (int axis = 0; axis < 3; axis++)
        size[axis] = (uint32_t)wanted[axis];
    return true;
}

/* The label at each voxel's centre. A voxel that the stack ends in has the last layer's. */
static bool paint_labels(Scene *scene, Log *log) {
    Volume *volume = &scene->volume;
    uint16_t *labels = allocate(log, volume_voxels(volume), sizeof *labels, "the volume");
    if (!labels)
        return false;
    volume->labels = labels;
    volume->label_bytes = sizeof *labels;
    volume->labelled = true;
    size_t plane = (size_t)volume->size[0] * volume->size[1];
    for (uint32_t z = 0; z < volume->size[2] && share_in_stack(scene, z) > 0; z++) {
        uint32_t label = layer_label_at(scene, z + 0.5);
        label = label ? label : scene->layers[scene->layer_count - 1].label;
        for (size_t i = 0; i < plane; i++)
            *labels++ = (uint16_t)label;
    }
    return true;
}

bool read_body(Reader *reader) {
    Field list = child(reader->domain, "Layers");
    if (is_empty(list.json))
        return read_volume(reader);
    Simulation *simulation = reader->simulation;
    Volume *volume = &simulation->scene.volume;
    return read_stack(reader, list) && read_size(reader, volume->size) &&
           check_settings(reader, volume->size) && paint_labels(&simulation->scene, reader->log) &&
           read_placement(reader->domain, simulation) && finish_volume(volume, reader->log);
}
