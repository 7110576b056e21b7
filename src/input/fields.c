#include "input/fields.h"

#include "base/text.h"
#include "input/keys.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { PHRASE = 1024 };

bool refuse(Field field, const char *allowed, ...) {
    if (!all_well(field.log))
        return false;
    char phrase[PHRASE];
    va_list arguments;
    va_start(arguments, allowed);
    (void)vsnprintf(phrase, sizeof phrase, allowed, arguments);
    va_end(arguments);
    return complain(field.log, "%s is %s; it must be %s", field.path, json_excerpt(field.json).text,
                    phrase);
}

Field child(Field parent, const char *key) {
    Field field = {.json = member(parent.json, key), .log = parent.log};
    (void)snprintf(field.path, sizeof field.path, "%.90s%s%.24s", parent.path,
                   *parent.path ? "." : "", key);
    return field;
}

Field section(Field parent, const char *key, const char *const *known) {
    Field field = child(parent, key);
    if (!is_empty(field.json))
        check_keys(field, known);
    return field;
}

Field entry(Field list, const cJSON *json, size_t index) {
    Field field = {.json = json, .log = list.log};
    (void)snprintf(field.path, sizeof field.path, "%.90s[%zu]", list.path, index);
    return field;
}

size_t list_length(Field list, size_t least, size_t most, const char *of_what) {
    size_t count = (size_t)cJSON_GetArraySize(list.json);
    if (cJSON_IsArray(list.json) && count >= least && count <= most)
        return all_well(list.log) ? count : 0;
    if (least == most)
        return refuse(list, "a list of %zu %s", least, of_what);
    return refuse(list, "a list of %zu to %zu %s", least, most, of_what);
}

static bool read_within(const cJSON *json, Range range, double *value) {
    return json_number(json, value) && *value >= range.least && *value <= range.most &&
           (!range.whole || *value == floor(*value));
}

double number(Field field, Range range) {
    const cJSON *json = field.json;
    if (cJSON_IsArray(json) && json->child && !json->child->next)
        json = json->child; /* as array languages write a scalar */
    double value;
    if (read_within(json, range, &value))
        return value;
    (void)refuse(field, "a %snumber from %.10g to %.10g", range.whole ? "whole " : "", range.least,
                 range.most);
    return fmin(fmax(1, range.least), range.most);
}

double number_or(Field field, Range range, double absent) {
    return field.json ? number(field, range) : absent;
}

bool flag_or(Field field, bool absent) {
    double value = absent;
    if (field.json && !(json_number(field.json, &value) && value >= 0 && value == floor(value)))
        return refuse(field, "true or false (1 or 0)");
    return value != 0;
}

size_t vector(Field field, size_t least, size_t most, Range range, double *values) {
    if (least <= 1 && field.json && !cJSON_IsArray(field.json)) {
        values[0] = number(field, range);
        return 1;
    }
    size_t count = list_length(field, least, most, "numbers");
    const cJSON *item = count ? cJSON_GetArrayItem(field.json, 0) : NULL;
    for (size_t i = 0; item; item = item->next, i++)
        if (!read_within(item, range, &values[i]))
            values[i] = number(entry(field, item, i), range);
    return count;
}

Table rising_table(Field field) {
    if (is_empty(field.json) || !all_well(field.log))
        return (Table){0};
    size_t room = (size_t)cJSON_GetArraySize(field.json) + 1;
    Table table = {allocate(field.log, room, sizeof(double), field.path), 0};
    if (table.values)
        table.count = vector(field, 1, JSON_MAX_VALUES, key_at(field.path)->range, table.values);
    for (size_t i = 1; i < table.count; i++)
        if (table.values[i] < table.values[i - 1])
            (void)complain(field.log, "%s[%zu] is %.10g, after %.10g; the table must not decrease",
                           field.path, i, table.values[i], table.values[i - 1]);
    return table;
}

char *text_copy(Field field) {
    if (is_empty(field.json) || !all_well(field.log))
        return NULL;
    if (cJSON_IsNumber(field.json))
        return format_text(field.log, "%s", json_excerpt(field.json).text);
    if (!cJSON_IsString(field.json) || strlen(field.json->valuestring) > MAX_NAME_BYTES)
        (void)refuse(field, "text of at most %d bytes", MAX_NAME_BYTES);
    else if (!is_utf8(field.json->valuestring))
        (void)complain(field.log, "%s has letters that are not UTF-8: save the input as UTF-8",
                       field.path);
    else
        return format_text(field.log, "%s", field.json->valuestring);
    return NULL;
}

int choice_or(Field field, const char *const *names, int absent) {
    if (is_empty(field.json))
        return absent;
    const char *word = cJSON_IsString(field.json) ? field.json->valuestring : "";
    for (int i = 0; names[i]; i++)
        if (strcasecmp(word, names[i]) == 0)
            return i;
    char list[PHRASE] = "";
    for (int i = 0; names[i]; i++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? ", " : "",
                       names[i]);
    const char *nearest = nearest_name(word, names);
    if (nearest)
        (void)refuse(field, "one of %s (did you mean \"%s\"?)", list, nearest);
    else
        (void)refuse(field, "one of %s", list);
    return absent;
}

unsigned mask_or(Field field, const char *letters, unsigned absent) {
    double value;
    if (is_empty(field.json))
        return absent;
    if (!cJSON_IsString(field.json) || parse_number(field.json->valuestring, &value))
        return (unsigned)number(field, WHOLE(0, (1U << strlen(letters)) - 1));
    unsigned mask = 0;
    bool unknown = false;
    for (const char *letter = field.json->valuestring; *letter; letter++) {
        const char *place = strchr(letters, toupper((uint8_t)*letter));
        mask |= place ? 1U << (place - letters) : 0;
        unknown |= !place;
    }
    if (unknown && all_well(field.log))
        (void)warn(field.log, "%s is %s; letters other than %s are ignored", field.path,
                   json_excerpt(field.json).text, letters);
    return mask;
}
