/* What follows from the table of keys: reading, the check for unknown keys, and its description. */
#include "input/keys.h"

#include "base/text.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* ---- Values ---- */

static const Key *find_row(const char *path) {
    for (const Key *key = KEYS; key->path; key++)
        if (strcasecmp(key->path, path) == 0)
            return key;
    return NULL;
}

const Key *key_at(const char *path) {
    const Key *key = find_row(path);
    assert(key);
    return key;
}

Field key_field(Field document, const char *path) {
    Field field = {.json = member_at(document.json, path), .log = document.log};
    (void)snprintf(field.path, sizeof field.path, "%s", path);
    return field;
}

static double checked_value(const Key *key, Field field) {
    if (key->type == KEY_SWITCH)
        return flag_or(field, key->usual != 0);
    if (key->type == KEY_LETTERS)
        return mask_or(field, key->letters, (unsigned)key->usual);
    if (key->type == KEY_CHOICE && !(key->range.whole && json_number(field.json, &(double){0})))
        return choice_or(field, key->names, 0);
    return number_or(field, key->range, key->usual);
}

double key_value(Field document, const char *path) {
    return checked_value(key_at(path), key_field(document, path));
}

cJSON *key_json(const Key *key, double value) {
    if (key->type == KEY_CHOICE)
        return cJSON_CreateString(key->names[(int)value]);
    if (key->type == KEY_SWITCH || (key->type == KEY_LEVEL && value <= 1))
        return cJSON_CreateBool(value != 0);
    return cJSON_CreateNumber(value);
}

/* ---- Members ---- */

static void read_member(const Key *key, Field field, void *place) {
    if (key->type == KEY_TEXT) {
        *(char **)place = text_copy(field);
        return;
    }
    double value = checked_value(key, field);
    if (isnan(value))
        return;
    if (key->storage == STORE_BOOL)
        *(bool *)place = value != 0;
    else if (key->storage == STORE_INT)
        *(int *)place = (int)value;
    else if (key->storage == STORE_UNSIGNED)
        *(unsigned *)place = (unsigned)value;
    else if (key->storage == STORE_UINT64)
        *(uint64_t *)place = (uint64_t)value;
    else if (key->storage == STORE_DOUBLE)
        *(double *)place = value;
    else if (value > 0)
        *(char **)place = format_text(field.log, "%s", key->names[(int)value]);
}

double member_value(const Key *key, const Simulation *simulation) {
    const void *place = (const char *)simulation + key->offset;
    switch (key->storage) {
    case STORE_BOOL:
        return *(const bool *)place;
    case STORE_INT:
        return *(const int *)place;
    case STORE_UNSIGNED:
        return *(const unsigned *)place;
    case STORE_UINT64:
        return (double)*(const uint64_t *)place;
    default:
        return *(const double *)place;
    }
}

const char *member_text(const Key *key, const Simulation *simulation) {
    return *(char *const *)((const char *)simulation + key->offset);
}

void free_keys(Simulation *simulation) {
    for (const Key *key = KEYS; key->path; key++)
        if (key->storage == STORE_TEXT)
            free(*(char **)((char *)simulation + key->offset));
}

/* ---- Names ---- */

const char *key_name(const Key *key) {
    const char *dot = strrchr(key->path, '.');
    return dot ? dot + 1 : key->path;
}

Excerpt key_home(const Key *key) {
    Excerpt home;
    int length = (int)(key_name(key) - key->path);
    (void)snprintf(home.text, sizeof home.text, "%.*s", length ? length - 1 : 0, key->path);
    return home;
}

static bool is_called(const Key *key, const char *word) {
    const char *name = key_name(key);
    return strcasecmp(word, name) == 0 ||
           (strncmp(name, "Do", 2) == 0 && key->type <= KEY_LEVEL &&
            strcasecmp(word, name + 2) == 0) ||
           (key->flag.name && strcasecmp(word, key->flag.name + 2) == 0) ||
           (key->pmcx && strcasecmp(word, key->pmcx) == 0);
}

void respell_keys(cJSON *document) {
    for (const Key *key = KEYS; key->path; key++) {
        cJSON *section = member_at(document, key_home(key).text);
        bool same_form = key->pmcx_per_unit == 0 && key->type != KEY_COMPOUND;
        if (!same_form || !cJSON_IsObject(section) || cJSON_HasObjectItem(section, key_name(key)))
            continue;
        for (cJSON *item = section->child, *next; item; item = next) {
            next = item->next;
            if (is_called(key, item->string))
                (void)cJSON_AddItemToObjectCS(section, key_name(key),
                                              cJSON_DetachItemViaPointer(section, item));
        }
    }
}

bool is_remark_key(const char *key) {
    return *key == '_' || strcasecmp(key, "Help") == 0 || strcasecmp(key, "Name") == 0 ||
           strcasecmp(key, "$schema") == 0;
}

/* ---- Unknown keys ---- */

static bool is_known(const char *word, const char *const *known) {
    while (*known && strcasecmp(word, *known) != 0)
        known++;
    return *known != NULL;
}

/* Whether a run would be another one with this key. All within a compound key count. */
static bool is_missed(Field field) {
    const Key *key = find_row(field.path);
    return !field.json && (!key || key->effect != EFFECT_NONE);
}

/* `document` is NULL within a compound key, where no other section's key is at home. */
static void judge_unknown(Field object, const char *word, const char *const *known,
                          const Field *document) {
    char hint[128] = "";
    bool missed = false;
    for (const Key *key = KEYS; document && key->path && !*hint; key++) {
        Excerpt home = key_home(key);
        if (!is_called(key, word))
            continue;
        if (strcmp(home.text, object.path) == 0)
            (void)snprintf(hint, sizeof hint, ": did you mean %s?", key_name(key));
        else
            (void)snprintf(hint, sizeof hint, ": it belongs in %s",
                           *home.text ? home.text : "the top level");
        missed = is_missed(key_field(*document, key->path));
    }
    const char *nearest = *hint ? NULL : nearest_name(word, known);
    if (nearest) {
        (void)snprintf(hint, sizeof hint, ": did you mean %s?", nearest);
        missed = is_misspelling(word, nearest) && is_missed(child(object, nearest));
    }
    const char *dot = *object.path ? "." : "";
    if (missed)
        (void)complain(object.log, "the key %s%s%.60s is unknown%s (a remark starts with _)",
                       object.path, dot, word, hint);
    else
        (void)warn(object.log, "the unknown key %s%s%.60s is ignored%s", object.path, dot, word,
                   hint);
}

/* Some writers turn NaN and infinity into null, and the default is no stand-in for those. */
static void judge_null(Field field) {
    const Key *key = find_row(field.path);
    if (key && key->type == KEY_REAL && key->effect != EFFECT_NONE)
        (void)complain(field.log, "%s is null; give it a number, or leave it out", field.path);
    else
        (void)warn(field.log, "%s is null, and is read as left out", field.path);
}

static void check_object(Field object, const char *const *known, const Field *document) {
    if (!cJSON_IsObject(object.json)) {
        (void)refuse(object, "an object, {...}");
        return;
    }
    for (const cJSON *item = object.json->child; item && all_well(object.log); item = item->next) {
        const char *word = item->string;
        if (is_remark_key(word))
            continue;
        const cJSON *first = cJSON_GetObjectItem(object.json, word);
        if (!is_known(word, known))
            judge_unknown(object, word, known, document);
        else if (!cJSON_Compare(first, item, false))
            (void)complain(object.log, "%s is given twice, with different values",
                           child(object, first->string).path);
        else if (cJSON_IsNull(item))
            judge_null(child(object, word));
    }
}

void check_keys(Field object, const char *const *known) { check_object(object, known, NULL); }

void require_known_keys(Field object, const char *const *known) {
    char list[160] = "";
    for (const char *const *key = known; *key; key++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), " %s", *key);
    const cJSON *item = cJSON_IsObject(object.json) ? object.json->child : NULL;
    for (; item; item = item->next)
        if (!is_remark_key(item->string) && !is_known(item->string, known))
            (void)complain(object.log,
                           "the key %s is unknown; those here are:%s (a remark starts with _)",
                           child(object, item->string).path, list);
    check_keys(object, known);
}

static void check_section(Field section, Field document) {
    enum { MOST_KEYS = 256 };
    const char *known[MOST_KEYS + 1] = {0};
    size_t count = 0;
    for (const Key *key = KEYS; key->path && count < MOST_KEYS; key++)
        if (strcmp(key_home(key).text, section.path) == 0)
            known[count++] = key_name(key);
    check_object(section, known, &document);
}

bool read_keys(Field document, Simulation *simulation) {
    check_section(document, document);
    for (const Key *key = KEYS; key->path && all_well(document.log); key++) {
        Field field = key_field(document, key->path);
        if (key->type == KEY_SECTION && !is_empty(field.json))
            check_section(field, document);
        else if (key->storage != STORE_NOTHING)
            read_member(key, field, (char *)simulation + key->offset);
    }
    return all_well(document.log);
}

/* ---- The table for other programs ---- */

static bool add_text(cJSON *row, const char *name, const char *text) {
    return !text || cJSON_AddStringToObject(row, name, text);
}

static bool describe(const Key *key, cJSON *row) {
    static const char *const types[] = {"switch",  "level", "integer", "real",    "choice",
                                        "letters", "text",  "reals",   "section", "compound"};
    static const char *const effects[] = {"none", "result", "physics"};
    bool ok = add_text(row, "path", key->path) && add_text(row, "type", types[key->type]) &&
              add_text(row, "effect", effects[key->effect]) && add_text(row, "help", key->help) &&
              add_text(row, "letters", key->letters) && add_text(row, "pmcx", key->pmcx) &&
              add_text(row, "flag", key->flag.name) &&
              add_text(row, "flag_letter", key->flag.letter) &&
              add_text(row, "flag_value", key->flag.value) &&
              add_text(row, "flag_topic", key->flag.topic);
    if (key->range.most > key->range.least)
        ok = ok && cJSON_AddNumberToObject(row, "minimum", key->range.least) &&
             cJSON_AddNumberToObject(row, "maximum", key->range.most);
    if (!isnan(key->usual))
        ok = ok && cJSON_AddItemToObjectCS(row, "default", key_json(key, key->usual));
    if (key->pmcx_per_unit != 0)
        ok = ok && cJSON_AddNumberToObject(row, "pmcx_per_unit", key->pmcx_per_unit);
    cJSON *choices = key->names ? cJSON_AddArrayToObject(row, "choices") : NULL;
    for (const char *const *name = key->names; ok && name && *name; name++)
        ok = choices && cJSON_AddItemToArray(choices, cJSON_CreateString(*name));
    return ok;
}

char *describe_keys(void) {
    cJSON *rows = cJSON_CreateArray();
    bool ok = rows != NULL;
    for (const Key *key = KEYS; ok && key->path; key++) {
        cJSON *row = cJSON_CreateObject();
        ok = cJSON_AddItemToArray(rows, row) && describe(key, row);
    }
    char *text = ok ? json_print_exact(rows) : NULL;
    cJSON_Delete(rows);
    return text;
}
