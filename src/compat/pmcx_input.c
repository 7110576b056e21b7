/* From pmcx's fields to an input. A field that is a key under another name needs no code here: the
 * table of keys gives its name and its unit. */
#include "compat/pmcx.h"

#include "base/text.h"
#include "compat/media_formats.h"
#include "input/keys.h"
#include "input/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* They change no result. A replay traces the photons again, so it needs no detphotons. */
static const char *const IGNORED[] = {
    "crop0",    "crop1",     "cuda",   "detphotons", "dumpmask", "faststep", "flog", "internalsrc",
    "isatomic", "isgpuinfo", "isref3", "isrefint",   "printnum", "sradius",  NULL};
static const char *const WITHOUT_KEY[] = {"detdir", "shapes", NULL};

typedef struct {
    Input *input;
    const turbid_field *fields;
    size_t count;
    cJSON *fragment; /* the keys that the fields stand for */
    Log *log;
} Translation;

/* ---- Values ---- */

static const turbid_field *find_field(const Translation *job, const char *name) {
    for (size_t i = 0; i < job->count; i++)
        if (strcmp(job->fields[i].name, name) == 0)
            return &job->fields[i];
    return NULL;
}

static size_t field_elements(const turbid_field *field) {
    size_t count = 1;
    for (int axis = 0; axis < field->rank; axis++)
        count *= field->shape[axis];
    return count;
}

/* `index` counts with the first axis fastest. */
static double field_value(const turbid_field *field, size_t index) {
    static const Element elements[] = {ELEMENT_UINT8,  ELEMENT_UINT16, ELEMENT_UINT32,
                                       ELEMENT_UINT64, ELEMENT_INT32,  ELEMENT_SINGLE,
                                       ELEMENT_DOUBLE};
    const char *at = field->data;
    for (int axis = 0; axis < field->rank; index /= field->shape[axis++])
        at += (ptrdiff_t)(index % field->shape[axis]) * field->strides[axis];
    return element_value(elements[field->type], at, 0);
}

static cJSON *number_json(double value) {
    if (isfinite(value))
        return cJSON_CreateNumber(value);
    return cJSON_CreateString(isnan(value) ? "_NaN_" : value > 0 ? "_Inf_" : "-_Inf_");
}

/* The axes from `axis` on as nested lists. `step` is that axis's step in field_value's index. */
// NOLINTNEXTLINE(misc-no-recursion)
static cJSON *nested_lists(const turbid_field *field, int axis, size_t index, size_t step) {
    if (axis == field->rank)
        return number_json(field_value(field, index));
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < field->shape[axis]; i++)
        (void)cJSON_AddItemToArray(
            list, nested_lists(field, axis + 1, index + i * step, step * field->shape[axis]));
    return list;
}

/* The parser takes only objects and lists. */
static cJSON *parse_value(const turbid_field *field, Log *log) {
    char *text = format_text(log, "[%s]", field->json);
    cJSON *list = text ? json_parse(text, field->name, NULL, log) : NULL;
    if (list && cJSON_GetArraySize(list) != 1)
        (void)complain(log, "%s must be one JSON value", field->name);
    cJSON *value = cJSON_DetachItemFromArray(list, 0);
    cJSON_Delete(list);
    free(text);
    return value;
}

/* MATLAB has neither scalars nor vectors: the first are 1 x 1 there, and the second 1 x N. */
static cJSON *field_json(const turbid_field *field, Log *log) {
    if (field->json)
        return parse_value(field, log);
    size_t count = field_elements(field);
    if (count > JSON_MAX_VALUES) {
        (void)complain(log, "%s has %zu values, which is too many", field->name, count);
        return NULL;
    }
    if (count == 0)
        return cJSON_CreateArray();
    int axis = 0;
    while (axis < field->rank && field->shape[axis] == 1)
        axis++;
    return nested_lists(field, axis, 0, 1);
}

static cJSON *in_list(cJSON *item) {
    cJSON *list = cJSON_CreateArray();
    (void)cJSON_AddItemToArray(list, item);
    return list;
}

/* A lone row becomes a table of one. */
static cJSON *as_table(cJSON *value) {
    bool row = cJSON_IsArray(value) && value->child && !cJSON_IsArray(value->child) &&
               !cJSON_IsObject(value->child);
    return row ? in_list(value) : value;
}

/* A column becomes a list. */
static cJSON *as_list(cJSON *value) {
    if (cJSON_IsNumber(value))
        return in_list(value);
    for (cJSON *row = cJSON_IsArray(value) ? value->child : NULL, *next; row; row = next) {
        next = row->next;
        if (cJSON_IsArray(row) && cJSON_GetArraySize(row) == 1)
            (void)cJSON_ReplaceItemViaPointer(value, row, cJSON_DetachItemFromArray(row, 0));
    }
    return value;
}

/* ---- Names ---- */

static bool is_listed(const char *name, const char *const *list) {
    while (*list && strcmp(name, *list) != 0)
        list++;
    return *list != NULL;
}

/* By pmcx's name, by its path or, where pmcx has no name for it, by the last part of its path.
 * Python reserves the word lambda, so that key goes by its own name too. */
static const Key *key_called(const char *name) {
    for (const Key *key = KEYS; key->path; key++)
        if (key->pmcx && strcmp(name, key->pmcx) == 0)
            return key;
    for (const Key *key = KEYS; key->path; key++) {
        bool by_own_name = key->pmcx ? strcmp(key->pmcx, "lambda") == 0 : key->type != KEY_SECTION;
        if (strcasecmp(name, key->path) == 0 ||
            (by_own_name && strcasecmp(name, key_name(key)) == 0))
            return key;
    }
    return NULL;
}

static void report_unknown(const Translation *job, const char *name) {
    enum { MOST_NAMES = 512 };
    const char *names[MOST_NAMES + 1] = {WITHOUT_KEY[0], WITHOUT_KEY[1]};
    size_t count = 2;
    for (const Key *key = KEYS; key->path && count < MOST_NAMES; key++)
        names[count++] = key->pmcx ? key->pmcx : key_name(key);
    const char *nearest = nearest_name(name, names);
    add_remark(job->input,
               nearest ? format_text(job->log, "unknown keyword '%.60s': did you mean '%s'?", name,
                                     nearest)
                       : format_text(job->log, "unknown keyword '%.60s'", name));
}

/* ---- Fields that become keys ---- */

static bool merge_key(const Translation *job, const char *path, cJSON *value) {
    cJSON *fragment = cJSON_CreateObject();
    set_member(fragment, path, value);
    char *text = json_print_exact(fragment);
    cJSON_Delete(fragment);
    bool merged = text ? input_merge(job->input, text, job->log)
                       : fail(job->log, TURBID_NO_MEMORY, "out of memory for %s", path);
    free(text);
    return merged;
}

/* The numbers as the list that -G takes. */
static cJSON *device_list(cJSON *value) {
    char text[1024] = "";
    size_t length = 0;
    value = as_list(value);
    if (!cJSON_IsArray(value))
        return value;
    for (const cJSON *item = value->child; item && length < sizeof text; item = item->next)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%.15g",
                                   length ? "," : "", cJSON_GetNumberValue(item));
    cJSON_Delete(value);
    return cJSON_CreateString(text);
}

static bool is_label_used(const turbid_field *volume, int label) {
    for (size_t i = 0, count = field_elements(volume); i < count; i++)
        if (field_value(volume, i) == label)
            return true;
    return false;
}

/* Scripts leave rows of zeros for the labels that they do not use, and no medium has the index 0.
 */
static cJSON *fill_unused_media(const Translation *job, cJSON *rows) {
    const turbid_field *volume = find_field(job, "vol");
    if (!cJSON_IsArray(rows) || !volume || volume->json || volume->rank > 3 ||
        find_field(job, "shapes"))
        return rows;
    int label = 0;
    for (cJSON *row = rows->child; row; row = row->next, label++) {
        cJSON *index = cJSON_IsArray(row) ? cJSON_GetArrayItem(row, PROPERTY_N) : NULL;
        if (label && cJSON_GetNumberValue(index) == 0 && !is_label_used(volume, label))
            (void)cJSON_SetNumberHelper(index, 1);
    }
    return rows;
}

/* Gives each row of detpos its row of detdir. */
static cJSON *detector_list(const Translation *job, cJSON *balls) {
    const turbid_field *field = find_field(job, "detdir");
    cJSON *directions = field ? as_table(field_json(field, job->log)) : NULL;
    if (field && cJSON_GetArraySize(directions) != cJSON_GetArraySize(balls))
        (void)complain(job->log, "detdir has %d rows, but detpos has %d",
                       cJSON_GetArraySize(directions), cJSON_GetArraySize(balls));
    for (cJSON *ball = cJSON_IsArray(balls) ? balls->child : NULL, *next; ball; ball = next) {
        next = ball->next;
        if (!cJSON_IsArray(ball))
            continue;
        if (cJSON_GetArraySize(ball) != 4)
            (void)complain(job->log,
                           "detpos has rows of %d numbers; each needs x, y, z and a radius",
                           cJSON_GetArraySize(ball));
        cJSON *detector = cJSON_CreateObject();
        set_member(detector, "R", cJSON_DetachItemFromArray(ball, 3));
        set_member(detector, "Pos", cJSON_Duplicate(ball, true));
        set_member(detector, "Dir", cJSON_DetachItemFromArray(directions, 0));
        (void)cJSON_ReplaceItemViaPointer(balls, ball, detector);
    }
    cJSON_Delete(directions);
    return balls;
}

static bool is_seed_table(const turbid_field *field) {
    return field && !field->json && field->rank == 2 && field_elements(field) != 1;
}

/* The key that an array is given to as it is, with no detour through JSON; NULL for the others. */
static const char *array_key(const turbid_field *field, const Key *key) {
    if (field->json)
        return NULL;
    if (strcmp(field->name, "seed") == 0 && is_seed_table(field))
        return "Session.Replay.Seeds";
    static const char *const paths[] = {"Shapes", "Optode.Source.Pattern", "Session.Replay.Seeds",
                                        NULL};
    return is_listed(key->path, paths) ? key->path : NULL;
}

static cJSON *in_form_of_key(const Translation *job, const char *name, const Key *key,
                             cJSON *value) {
    double number;
    if (key->pmcx_per_unit != 0 && strcmp(name, key->pmcx) == 0 && json_number(value, &number)) {
        cJSON_Delete(value);
        return number_json(number / key->pmcx_per_unit);
    }
    if (strcmp(key->path, "Domain.Media") == 0)
        return fill_unused_media(job, as_table(value));
    if (strcmp(key->path, "Domain.MieScatter") == 0)
        return as_table(value);
    if (strcmp(key->path, "Session.Devices") == 0)
        return device_list(value);
    if (strcmp(name, "detpos") == 0)
        return detector_list(job, as_table(value));
    return key->type == KEY_REALS ? as_list(value) : value;
}

static void translate(const Translation *job, const turbid_field *field) {
    const char *name = field->name;
    if (is_listed(name, IGNORED) || is_listed(name, WITHOUT_KEY))
        return;
    const Key *key = key_called(name);
    if (!key) {
        report_unknown(job, name);
        return;
    }
    cJSON *value = array_key(field, key) ? NULL : field_json(field, job->log);
    if (!value)
        return;
    bool volume = strcmp(name, "vol") == 0;
    if (volume && !cJSON_IsString(value)) {
        cJSON_Delete(value);
        (void)complain(job->log, "vol must be a regular array of real numbers, or a file's path");
    } else if (key->type == KEY_SECTION) { /* at once, so that single keys are laid over it */
        (void)merge_key(job, key->path, value);
    } else {
        set_member(job->fragment, volume ? "Domain.VolumeFile" : key->path,
                   in_form_of_key(job, name, key, value));
    }
}

/* With nothing to replay, MCX 3.0's `rf` is the complex fluence rate, detectors or not. */
static void settle_rf(const Translation *job) {
    const char *type = cJSON_GetStringValue(member_at(job->fragment, "Session.OutputType"));
    const cJSON *document = job->input->document;
    if (type && strcasecmp(type, "rf") == 0 && !job->input->seeds.data &&
        !member_at(document, "Session.Replay") && !member_at(document, "Session.ReplayFile") &&
        !cJSON_IsString(member_at(document, "Session.RNGSeed")) &&
        member_at(document, "Optode.Source.Frequency"))
        set_member(job->input->document, "Session.OutputType", cJSON_CreateString("flux"));
}

/* ---- Arrays ---- */

/* The array's axis i is the field's order[i], or has length 1 if the field lacks that one. */
static bool set_array(const Translation *job, const char *key, const turbid_field *field, int rank,
                      const int *order) {
    size_t shape[4];
    ptrdiff_t strides[4];
    for (int i = 0; i < rank; i++) {
        shape[i] = order[i] < field->rank ? field->shape[order[i]] : 1;
        strides[i] = order[i] < field->rank ? field->strides[order[i]] : 0;
    }
    return input_set_array(job->input, key, field->type, rank, shape, strides, field->data,
                           job->log);
}

static const int AS_GIVEN[] = {0, 1, 2, 3}, FIRST_AXIS_LAST[] = {1, 2, 3, 0};

/* IEEE 754 binary16, rounded to the nearest. What it cannot hold becomes infinite. */
static uint16_t half_bits(double value) {
    int exponent;
    (void)frexp(fmax(fabs(value), 0x1p-14), &exponent);
    double bits = (exponent + 13) * 1024 + rint(ldexp(fabs(value), 11 - exponent));
    return (uint16_t)((value < 0 ? 0x8000 : 0) | (bits < 0x7c00 ? (int)bits : 0x7c00));
}

static bool is_whole_up_to(double value, double most) {
    return value >= 0 && value <= most && value == floor(value);
}

/* A value, the property that it replaces, and a label. The record has mua and mus per voxel edge.
 */
static bool pack_labelplus(const double v[3], double voxel_mm, uint16_t record[2]) {
    enum { LABELS = 1 << 14 };
    if (!is_whole_up_to(v[1], PROPERTY_N) || !is_whole_up_to(v[2], LABELS - 1))
        return false;
    record[0] = (uint16_t)(v[2] + v[1] * LABELS);
    record[1] = half_bits(v[1] <= PROPERTY_MUS ? v[0] * voxel_mm : v[0]);
    return true;
}

/* Two labels and the first one's share of 65535. The record has the second one's of 32767. */
static bool pack_mixlabel(const double v[3], uint16_t record[2]) {
    if (!is_whole_up_to(v[0], UINT8_MAX) || !is_whole_up_to(v[1], UINT8_MAX) ||
        !is_whole_up_to(v[2], UINT16_MAX))
        return false;
    record[0] = (uint16_t)(v[0] + v[1] * 256);
    record[1] = (uint16_t)rint((1 - v[2] / UINT16_MAX) * INT16_MAX);
    return true;
}

static bool set_packed_volume(const Translation *job, const turbid_field *field, bool labelplus) {
    Field document = {.json = job->input->document, .log = job->log};
    double voxel_mm = shortest_edge(read_voxel_size(child(document, "Domain")));
    const size_t *size = field->shape + 1, voxels = size[0] * size[1] * size[2];
    uint16_t *records = allocate(job->log, voxels, 2 * sizeof *records, "vol");
    for (size_t i = 0; i < voxels && all_well(job->log); i++) {
        double v[3] = {field_value(field, 3 * i), field_value(field, 3 * i + 1),
                       field_value(field, 3 * i + 2)};
        if (!(labelplus ? pack_labelplus(v, voxel_mm, records + 2 * i)
                        : pack_mixlabel(v, records + 2 * i)))
            (void)complain(job->log, "voxel (%zu, %zu, %zu) of vol is %g, %g, %g; it must be %s",
                           i % size[0], i / size[0] % size[1], i / size[0] / size[1], v[0], v[1],
                           v[2],
                           labelplus ? "a value, a property from 0 to 3, and a label"
                                     : "two labels below 256, and a share from 0 to 65535");
    }
    const size_t shape[] = {size[0], size[1], size[2], 2};
    const ptrdiff_t row = 4 * (ptrdiff_t)size[0], strides[] = {4, row, row * (ptrdiff_t)size[1], 2};
    bool set = all_well(job->log) && input_set_array(job->input, "Shapes", TURBID_UINT16, 4, shape,
                                                     strides, records, job->log);
    free(records);
    return set;
}

/* Of a volume [channel, x, y, z]; MEDIA_BYTE if there is none. */
static MediaFormat format_of_channels(turbid_type type, size_t channels) {
    static const MediaFormat of_reals[] = {MEDIA_BYTE, MEDIA_MUA_FLOAT, MEDIA_MUAMUS_FLOAT,
                                           MEDIA_LABELPLUS, MEDIA_ASGN_FLOAT};
    if (type == TURBID_FLOAT32 || type == TURBID_FLOAT64)
        return channels <= 4 ? of_reals[channels] : MEDIA_BYTE;
    if (type == TURBID_UINT8)
        return channels == 4 ? MEDIA_ASGN_BYTE : channels == 8 ? MEDIA_SVMC : MEDIA_BYTE;
    if (type == TURBID_UINT16 && channels == 2)
        return MEDIA_MUAMUS_SHORT;
    return channels == 3 ? MEDIA_MIXLABEL : MEDIA_BYTE;
}

static bool set_volume(const Translation *job, const turbid_field *field) {
    if (field->rank < 2)
        return complain(job->log, "vol must be [x, y, z] or [channel, x, y, z]");
    if (field->rank < 4) /* MATLAB drops a last axis of length 1 */
        return set_array(job, "Shapes", field, 3, AS_GIVEN);
    MediaFormat format = format_of_channels(field->type, field->shape[0]);
    if (format == MEDIA_BYTE)
        return complain(job->log,
                        "vol has %zu channels, which its type cannot have; the first axis of a 4-D "
                        "volume holds them: 1 to 4 of float, 4 or 8 of uint8, or 2 or 3 of uint16",
                        field->shape[0]);
    set_member(job->input->document, "Domain.MediaFormat",
               cJSON_CreateString(MEDIA_FORMAT_NAMES[format]));
    if (field->shape[0] == 3)
        return set_packed_volume(job, field, format == MEDIA_LABELPLUS);
    return set_array(job, "Shapes", field, 4, FIRST_AXIS_LAST);
}

/* pmcx numbers shared patterns along the first axis. */
static bool set_pattern(const Translation *job, const char *key, const turbid_field *field) {
    const cJSON *source = member_at(job->input->document, "Optode.Source");
    const char *type = cJSON_GetStringValue(member(source, "Type"));
    double patterns = 1;
    (void)json_number(member(source, "SrcNum"), &patterns);
    if ((field->rank > 1 && patterns > 1) ||
        (field->rank == 3 && type && strcasecmp(type, "pattern") == 0))
        return set_array(job, key, field, 4, FIRST_AXIS_LAST);
    return set_array(job, key, field, field->rank, AS_GIVEN);
}

static bool set_array_field(const Translation *job, const turbid_field *field) {
    const Key *row = is_listed(field->name, WITHOUT_KEY) ? NULL : key_called(field->name);
    const char *key = row ? array_key(field, row) : NULL;
    if (!key)
        return true;
    if (field->rank > 4)
        return complain(job->log, "%s has %d axes; it can have at most 4", field->name,
                        field->rank);
    if (strcmp(field->name, "vol") == 0)
        return set_volume(job, field);
    if (strcmp(field->name, "srcpattern") == 0)
        return set_pattern(job, key, field);
    if (strcmp(field->name, "seed") == 0) /* [byte, photon] */
        return set_array(job, key, field, 2, (const int[]){1, 0});
    return set_array(job, key, field, field->rank, AS_GIVEN);
}

/* A JSON text, or the structure that such a text stands for. */
static bool paint(const Translation *job, const turbid_field *field) {
    cJSON *value = field_json(field, job->log);
    const char *text = cJSON_IsString(value) ? value->valuestring : field->json;
    bool painted = value && input_paint(job->input, text ? text : "{}", job->log);
    cJSON_Delete(value);
    return painted;
}

bool pmcx_set_fields(Input *input, const turbid_field *fields, size_t count, Log *log) {
    for (const turbid_field *field = fields; field < fields + count; field++)
        if (!field->json &&
            ((unsigned)field->type > TURBID_FLOAT64 || (unsigned)field->rank > TURBID_MAX_RANK))
            return complain(log, "%s has the type %d and %d axes, which no array can have",
                            field->name, (int)field->type, field->rank);
    Translation job = {input, fields, count, cJSON_CreateObject(), log};
    if (find_field(&job, "detdir") && !find_field(&job, "detpos"))
        (void)complain(log, "detdir is given without detpos");
    for (size_t i = 0; i < count && all_well(log); i++)
        translate(&job, &fields[i]);
    char *text = json_print_exact(job.fragment);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory for the fields");
    bool ok = text && all_well(log) && input_merge(input, text, log);
    for (size_t i = 0; ok && i < count; i++)
        ok = set_array_field(&job, &fields[i]);
    settle_rf(&job);
    free(text);
    cJSON_Delete(job.fragment);
    const turbid_field *shapes = find_field(&job, "shapes");
    return ok && (!shapes || paint(&job, shapes));
}

void pmcx_state_defaults(Input *input) {
    const Key *importance = key_called("importance");
    cJSON *document = input->document;
    bool hands_out_photons = !is_empty(member_at(document, "Optode.Detector")) ||
                             member_at(document, "Session.BCFlags") ||
                             member_at(document, "Session.DebugFlag");
    /* pmcx's helpers take every photon to have been launched as a whole one. */
    if (hands_out_photons && !member_at(document, importance->path))
        set_member(document, importance->path, cJSON_CreateString("none"));
}
