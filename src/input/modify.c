/* Changes to an input: merged fragments, painted shapes and arrays from memory. */
#include "input/input.h"

#include "base/system.h"
#include "base/text.h"
#include "input/instruments.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void drop_array(Tensor *array) {
    free(array->data);
    *array = (Tensor){0};
}

static bool is_vector(const cJSON *item) {
    return cJSON_IsArray(item) && !cJSON_IsArray(item->child);
}

/* A short Param1 or Param2 overwrites only its leading entries. */
static void keep_tail(const cJSON *old, cJSON *new) {
    bool param = strcasecmp(new->string, "Param1") == 0 || strcasecmp(new->string, "Param2") == 0;
    if (param && is_vector(old) && is_vector(new))
        for (const cJSON *tail = cJSON_GetArrayItem(old, cJSON_GetArraySize(new)); tail;
             tail = tail->next)
            (void)cJSON_AddItemToArray(new, cJSON_Duplicate(tail, true));
}

/* Empties the fragment from its end, so that the first of two equal keys wins. */
static void merge_objects(cJSON *base, cJSON *fragment) { // NOLINT(misc-no-recursion)
    while (fragment->child) {
        cJSON *new = cJSON_DetachItemViaPointer(fragment, fragment->child->prev);
        cJSON *old = cJSON_GetObjectItem(base, new->string);
        if (cJSON_IsObject(old) && cJSON_IsObject(new) && !is_jdata_array(old) &&
            !is_jdata_array(new)) {
            merge_objects(old, new);
            cJSON_Delete(new);
            continue;
        }
        keep_tail(old, new);
        for (; old; old = cJSON_GetObjectItem(base, new->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(base, old));
        if (cJSON_IsNull(new))
            cJSON_Delete(new);
        else
            (void)cJSON_AddItemToArray(base, new); /* it keeps its key */
    }
}

static const cJSON *last_grid(const cJSON *shapes) {
    const cJSON *grid = member(shapes, "Grid");
    for (const cJSON *shape = shapes ? shapes->child : NULL; shape; shape = shape->next)
        if (member(shape, "Grid"))
            grid = member(shape, "Grid");
    return grid;
}

/* A fragment's volume takes the place of the old one. Shapes without a Grid are no volume of their
 * own: they go over a loaded volume, or replace the old shapes on a grid of the old size. */
static void make_way_for_volume(Input *input, cJSON *fragment) {
    cJSON *document = input->document;
    cJSON *shapes = member(fragment, "Shapes");
    const cJSON *old_shapes = member(document, "Shapes");
    bool new_file = !is_empty(member_at(fragment, "Domain.VolumeFile"));
    if (is_empty(shapes) && !new_file) {
        if (shapes && is_jdata_array(old_shapes)) /* nothing to paint over it */
            set_member(fragment, "Shapes", NULL);
        return;
    }
    if (new_file || is_jdata_array(shapes) || last_grid(shapes)) {
        set_member(document, "Domain.VolumeFile", NULL);
        set_member(document, "Shapes", NULL);
        drop_array(&input->volume);
    } else if (input->volume.data || is_jdata_array(old_shapes) ||
               !is_empty(member_at(document, "Domain.VolumeFile"))) {
        (void)cJSON_AddItemToArray(input->paints, cJSON_DetachItemViaPointer(fragment, shapes));
    } else {
        const cJSON *size = member(last_grid(old_shapes), "Size");
        if (size)
            set_member(document, "Domain.Dim", cJSON_Duplicate(size, true));
        set_member(document, "Shapes", NULL);
    }
}

static bool is_among(const char *type, const char *const *types) {
    while (*types && strcasecmp(type, *types) != 0)
        types++;
    return *types != NULL;
}

/* Takes the fourth number off a vector, or off each in a list of them. */
static void keep_edge(cJSON *param) {
    if (is_vector(param))
        cJSON_DeleteItemFromArray(param, 3);
    else if (cJSON_IsArray(param))
        for (cJSON *row = param->child; row; row = row->next)
            cJSON_DeleteItemFromArray(row, 3);
}

/* The parameters mean something else to a new type of source, so the old ones go. The
 * rectangular types share their edges, which stay. A pencil beam uses no parameters, so any that it
 * holds are meant for the new type. */
static void make_way_for_source(Input *input, const cJSON *fragment) {
    static const char *const rectangles[] = {"planar", "pattern", "fourier", "pencilarray", NULL};
    static const char *const params[] = {"Param1", "Param2"};
    cJSON *source = member_at(input->document, "Optode.Source");
    const char *old = cJSON_GetStringValue(member(source, "Type"));
    const char *new = cJSON_GetStringValue(member_at(fragment, "Optode.Source.Type"));
    /* Where a beam started is no place for the corner of a map. */
    bool becomes_map = new != NULL &&strcasecmp(new, "map") == 0;
    if (becomes_map && !(old && strcasecmp(old, "map") == 0))
        set_member(source, "Pos", NULL);
    if (!old || !new || !*old || strcasecmp(old, "pencil") == 0 || strcasecmp(old, new) == 0)
        return;
    for (int i = 0; i < 2; i++)
        if (is_among(old, rectangles) && is_among(new, rectangles))
            keep_edge(member(source, params[i]));
        else
            set_member(source, params[i], NULL);
    for (Part part = 0; part < PARTS; part++)
        set_member(source, PART_KEYS[part], NULL);
    set_member(source, "Pattern", NULL);
    set_member(source, "SrcNum", NULL);
    drop_array(&input->pattern);
}

bool input_merge(Input *input, const char *json, Log *log) {
    cJSON *fragment = parse_document(input, json, "the JSON to merge", log);
    if (!fragment)
        return false;
    make_way_for_volume(input, fragment);
    make_way_for_source(input, fragment);
    if (member_at(fragment, "Optode.Source.Pattern"))
        drop_array(&input->pattern);
    merge_objects(input->document, fragment);
    cJSON_Delete(fragment);
    return true;
}

bool input_paint(Input *input, const char *json, Log *log) {
    cJSON *document = parse_document(input, json, "the shapes to paint", log);
    if (!document)
        return false;
    cJSON *shapes = cJSON_DetachItemFromObject(document, "Shapes");
    for (const cJSON *other = document->child; shapes && other; other = other->next)
        if (!is_remark_key(other->string))
            (void)complain(log, "the shapes to paint have the key %.60s; -j changes other keys",
                           other->string);
    cJSON_Delete(document);
    if (!shapes || !all_well(log)) {
        cJSON_Delete(shapes);
        return complain(log, "the shapes to paint must be {\"Shapes\": [...]}");
    }
    (void)cJSON_AddItemToArray(input->paints, shapes);
    return true;
}

/* The caller's axes, in the order in which they are stored: the fastest first. */
static Tensor *array_for(Input *input, const char *key, int rank, int order[4], Log *log) {
    Tensor *array = NULL;
    memcpy(order, (int[]){3, 0, 1, 2}, 4 * sizeof *order);
    if (strcasecmp(key, "Shapes") == 0 && (rank == 3 || rank == 4)) {
        array = &input->volume;
    } else if (strcasecmp(key, "Optode.Source.Pattern") == 0 && rank >= 1 && rank <= 4) {
        array = &input->pattern;
    } else if (strcasecmp(key, "Session.Replay.Seeds") == 0 && rank == 2) {
        array = &input->seeds;
        memcpy(order, (int[]){1, 0, 2, 3}, 4 * sizeof *order);
    } else {
        log_error(log, TURBID_BAD_INPUT,
                  "an array of %d axes cannot be \"%s\"; arrays can be Shapes (3 or 4 axes), "
                  "Optode.Source.Pattern (1 to 4) or Session.Replay.Seeds (2)",
                  rank, key);
    }
    return array;
}

bool input_set_array(Input *input, const char *key, turbid_type type, int rank, const size_t *shape,
                     const ptrdiff_t *strides, const void *data, Log *log) {
    static const Element elements[] = {ELEMENT_UINT8,  ELEMENT_UINT16, ELEMENT_UINT32,
                                       ELEMENT_UINT64, ELEMENT_INT32,  ELEMENT_SINGLE,
                                       ELEMENT_DOUBLE};
    int order[4];
    Tensor *place = array_for(input, key, rank, order, log);
    if (!place)
        return false;
    if ((size_t)type >= sizeof elements / sizeof *elements)
        return fail(log, TURBID_BAD_INPUT, "%s: %d is not a turbid_type", key, (int)type);
    Tensor array = {.type = elements[type], .rank = 4, .column_major = true};
    ptrdiff_t steps[4];
    for (int i = 0; i < 4; i++) {
        array.shape[i] = order[i] < rank ? shape[order[i]] : 1;
        steps[i] = order[i] < rank ? strides[order[i]] : 0;
        if (!array.shape[i])
            return fail(log, TURBID_BAD_INPUT, "%s is an empty array", key);
    }
    if (!array_fits(&array, key, log))
        return false;
    array.data = allocate(log, array_count(&array), element_bytes(array.type), key);
    if (!array.data)
        return false;
    const cJSON *threads = member_at(input->document, "Session.Threads");
    limit_threads(cJSON_IsNumber(threads) ? threads->valueint : 0);
    gather(array.data, data, element_bytes(array.type), array.shape, steps);
    drop_array(place);
    *place = array;
    set_member(input->document, key, NULL);
    if (place == &input->volume)
        set_member(input->document, "Domain.VolumeFile", NULL);
    return true;
}
