/* Finds the one volume that an input describes, paints over it and checks its labels. */
#include "input/reader.h"

#include "base/text.h"
#include "geometry/surface.h"
#include "input/solids.h"
#include "input/variation.h"
#include "result/capacity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

MediaFormat read_media_format(Field domain) {
    Field field = child(domain, "MediaFormat");
    double code;
    if (!json_number(field.json, &code))
        return (MediaFormat)choice_or(field, MEDIA_FORMAT_NAMES, MEDIA_BYTE);
    for (int format = 0; format < MEDIA_FORMATS; format++)
        if (FORMAT_LAYOUTS[format].code == code)
            return (MediaFormat)format;
    (void)refuse(field, "a name, or one of the codes 1, 2, 4 and 96 to 104");
    return MEDIA_BYTE;
}

/* Unquotes numbers, and drops remarks in another encoding, which would be invalid JSON. */
static void tidy(cJSON *item) { // NOLINT(misc-no-recursion): nesting is limited
    for (cJSON *part = item ? item->child : NULL, *next; part; part = next) {
        next = part->next;
        const char *key = part->string ? part->string : "";
        const char *text = cJSON_IsString(part) ? part->valuestring : "";
        if (!is_utf8(key) || !is_utf8(text)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(item, part));
            continue;
        }
        if (*text && !is_remark_key(key) && parse_number(text, &part->valuedouble)) {
            free(part->valuestring);
            part->valuestring = NULL;
            part->type = cJSON_Number;
        }
        if (!is_jdata_array(part))
            tidy(part);
    }
}

/* Keeps the shapes for writing the input back, which is done with OriginType 1. */
static void remember_shapes(const Reader *reader, const cJSON *list) {
    cJSON *kept = reader->simulation->provenance->shapes;
    if (!kept || is_empty(list))
        return;
    if (kept->child || reader->origin != 0) {
        const double origin[3] = {reader->origin, reader->origin, reader->origin};
        cJSON *shape = cJSON_CreateObject();
        set_member(shape, "Origin", cJSON_CreateDoubleArray(origin, 3));
        (void)cJSON_AddItemToArray(kept, shape);
    }
    bool listed = cJSON_IsArray(list);
    for (const cJSON *item = listed ? list->child : list; item; item = listed ? item->next : NULL) {
        cJSON *shape = cJSON_Duplicate(item, true);
        tidy(shape);
        (void)cJSON_AddItemToArray(kept, shape);
    }
}

static bool paint(const Reader *reader, Field list, MediaFormat format, const size_t size[3]) {
    if (format > MEDIA_INTEGER)
        return complain(
            reader->log,
            "shapes paint labels, so Domain.MediaFormat must be byte, short or integer, "
            "not %s",
            MEDIA_FORMAT_NAMES[format]);
    cJSON *embedded = list.json ? with_meshes_embedded(reader, list) : NULL;
    list.json = embedded;
    bool painted = all_well(reader->log) && paint_shapes(reader, list, size);
    if (painted && embedded)
        remember_shapes(reader, embedded);
    cJSON_Delete(embedded);
    reader->simulation->provenance->painted = true;
    return painted;
}

static bool copy_array(const Simulation *simulation, const Tensor *given, Tensor *grid, Log *log) {
    if (!grid_fits(simulation, given->shape + 1, log))
        return false;
    *grid = *given;
    grid->data = allocate(log, array_count(given), element_bytes(given->type), "the volume");
    if (grid->data)
        memcpy(grid->data, given->data, array_count(given) * element_bytes(given->type));
    return grid->data != NULL;
}

bool check_axis_order(const Tensor *grid, const size_t size[3], const char *name, Log *log) {
    const size_t *real = grid->shape + 1;
    if (!size[0] || memcmp(real, size, 3 * sizeof *size) == 0)
        return true;
    if (grid->shape[0] > 1 && real[1] == size[0] && real[2] == size[1] && grid->shape[0] == size[2])
        return complain(log,
                        "%s is %zu x %zu x %zu x %zu, so by Domain.Dim its channels come "
                        "first; they must be the last axis",
                        name, real[0], real[1], real[2], grid->shape[0]);
    bool turned = real[0] + real[1] + real[2] == size[0] + size[1] + size[2] &&
                  real[0] * real[1] * real[2] == size[0] * size[1] * size[2];
    return !turned ||
           complain(log,
                    "%s is %zu x %zu x %zu along x, y and z, but Domain.Dim is %zu x %zu x "
                    "%zu: the axes of one of them are in another order",
                    name, real[0], real[1], real[2], size[0], size[1], size[2]);
}

bool decode_volume(Simulation *simulation, Tensor *grid, MediaFormat format, Log *log) {
    if (!decode_grid(&simulation->scene, grid, &format, log))
        return false;
    if (format > MEDIA_INTEGER) {
        simulation->provenance->format = format;
        simulation->provenance->records = *grid;
        grid->data = NULL;
    }
    return true;
}

static bool load(const Reader *reader, MediaFormat format, const size_t size[3], VolumeFile *file) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    Field shapes = child(reader->document, "Shapes");
    if (reader->input->volume.data)
        return copy_array(simulation, &reader->input->volume, &file->grid, log) &&
               decode_volume(simulation, &file->grid, format, log);
    if (!is_empty(child(reader->domain, "VolumeFile").json)) {
        if (!is_empty(shapes.json))
            return complain(log, "the input has both Domain.VolumeFile and Shapes; keep one (-P "
                                 "paints shapes over a file)");
        if (!read_volume_file(reader, format, size, file))
            return false;
        shapes = child((Field){file->document, "Domain.VolumeFile", log}, "Shapes");
    } else if (is_empty(shapes.json) && !(shapes.json && size[0])) {
        return complain(log, "the input has no volume: give Domain.VolumeFile or Shapes");
    }
    if (is_jdata_array(shapes.json) &&
        !(read_jdata_volume(simulation, shapes.json, shapes.path, &file->grid, log) &&
          check_axis_order(&file->grid, size, "Shapes", log)))
        return false;
    if (file->grid.data)
        return decode_volume(simulation, &file->grid, format, log);
    simulation->provenance->shapes = cJSON_CreateArray();
    return paint(reader, shapes, format, size);
}

static uint8_t largest_byte(const uint8_t *bytes, size_t count) {
    enum { LANES = 64 }; /* a fixed count, which compilers turn into vector instructions */
    uint8_t most[LANES] = {0};
    for (; count >= LANES; count -= LANES, bytes += LANES)
        for (size_t i = 0; i < LANES; i++)
            most[i] = bytes[i] > most[i] ? bytes[i] : most[i];
    uint8_t largest = 0;
    for (size_t i = 0; i < LANES + count; i++) {
        uint8_t byte = i < LANES ? most[i] : bytes[i - LANES];
        largest = byte > largest ? byte : largest;
    }
    return largest;
}

static uint32_t largest_label(const Volume *volume) {
    const uint16_t *wide = volume->labels;
    size_t voxels = volume_voxels(volume);
    uint16_t most = volume->label_bytes == 1 ? largest_byte(volume->labels, voxels) : 0;
    for (size_t i = 0; volume->label_bytes == 2 && i < voxels; i++)
        most = wide[i] > most ? wide[i] : most;
    for (size_t i = 0; volume->mixed && i < voxels; i++)
        most = volume->mixed[i].other > most ? volume->mixed[i].other : most;
    for (size_t i = 0; i < 2 * volume->surface.cut_count; i++) {
        uint16_t label = (uint16_t)volume->surface.cuts[i / 2].label[i % 2];
        most = label > most ? label : most;
    }
    return most;
}

static bool has_outside(const Volume *volume) {
    size_t voxels = volume_voxels(volume);
    if (volume->label_bytes == 1)
        return memchr(volume->labels, 0, voxels) != NULL;
    for (size_t i = 0; i < voxels; i++)
        if (!volume_label(volume, i))
            return true;
    return false;
}

static void find_extremes(const float *values, size_t count, float *least, float *most) {
    float low = values[0], high = values[0];
    for (size_t i = 1; i < count; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    *least = low;
    *most = high;
}

bool has_exact_surface(const Provenance *given) {
    return given->shapes || given->format == MEDIA_SVMC;
}

bool finish_surface(Simulation *simulation, Log *log) {
    static atomic_uint_least64_t volumes_made;
    simulation->scene.volume.serial = atomic_fetch_add(&volumes_made, 1) + 1;
    return settle_surface(&simulation->scene, has_exact_surface(simulation->provenance), log);
}

bool finish_volume(Volume *volume, Log *log) {
    VolumeSurvey survey = {.largest_label = largest_label(volume)};
    if (!set_label_bytes(volume, survey.largest_label > UINT8_MAX ? 2 : 1, log))
        return false;
    survey.has_outside = has_outside(volume);
    for (int i = 0; i < PROPERTIES; i++)
        if (volume->property[i])
            find_extremes(volume->property[i], volume_voxels(volume), &survey.least[i],
                          &survey.most[i]);
    volume->survey = survey;
    return true;
}

static bool check_labels(const Scene *scene, Log *log) {
    uint32_t largest = scene->volume.survey.largest_label;
    if (largest == 0)
        return complain(log, "every voxel is outside (label 0 or NaN); a shape's Tag is 0 unless "
                             "it is given");
    return largest < scene->media_count ||
           complain(log,
                    "the volume holds label %u, but Domain.Media has %u rows, for labels 0 to %u",
                    largest, scene->media_count, scene->media_count - 1);
}

static bool make_volume(Reader *reader) {
    Simulation *simulation = reader->simulation;
    MediaFormat format = read_media_format(reader->domain);
    Field dim = child(reader->domain, "Dim");
    double given[3] = {0};
    if (!is_empty(dim.json))
        (void)vector(dim, 3, 3, WHOLE(0, 1e12), given);
    if (!all_well(reader->log))
        return false;
    const size_t size[3] = {(size_t)given[0], (size_t)given[1], (size_t)given[2]};

    VolumeFile file = {0};
    bool loaded = load(reader, format, size, &file);
    simulation->scene.volume.placement = file.placement;
    free(file.grid.data);
    cJSON_Delete(file.document);
    for (const cJSON *list = reader->input->paints->child; loaded && list; list = list->next)
        loaded = paint(reader, (Field){list, "the painted Shapes", reader->log},
                       simulation->provenance->format, size);
    return loaded && read_placement(reader->domain, simulation) &&
           finish_volume(&simulation->scene.volume, reader->log);
}

bool read_volume(Reader *reader) {
    Simulation *simulation = reader->simulation;
    return (reader->input->base ? share_volume(reader) : make_volume(reader)) &&
           check_labels(&simulation->scene, reader->log) &&
           (simulation->provenance->lender ? share_surface(reader)
                                           : finish_surface(simulation, reader->log));
}
