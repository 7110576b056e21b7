#include "formats/jdata/members.h"

#include <stdio.h>
#include <string.h>

cJSON *member(const cJSON *object, const char *key) {
    cJSON *item = cJSON_IsObject(object) ? cJSON_GetObjectItem(object, key) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

/* Copies the path's first key and steps past it. False if it is the last one. */
static bool split_path(const char **path, char key[KEY_BYTES]) {
    const char *dot = strchr(*path, '.');
    if (!dot || dot - *path >= KEY_BYTES)
        return false;
    (void)snprintf(key, KEY_BYTES, "%.*s", (int)(dot - *path), *path);
    *path = dot + 1;
    return true;
}

cJSON *member_at(const cJSON *object, const char *path) {
    for (char key[KEY_BYTES]; split_path(&path, key);)
        object = member(object, key);
    return member(object, path);
}

void set_member(cJSON *object, const char *path, cJSON *value) {
    for (char key[KEY_BYTES]; cJSON_IsObject(object) && split_path(&path, key);) {
        if (value && is_empty(member(object, key))) {
            cJSON_DeleteItemFromObject(object, key);
            (void)cJSON_AddObjectToObject(object, key);
        }
        object = member(object, key);
    }
    if (!cJSON_IsObject(object)) { /* validation reports a section that is something else */
        cJSON_Delete(value);
        return;
    }
    while (cJSON_HasObjectItem(object, path))
        cJSON_DeleteItemFromObject(object, path);
    if (value && !cJSON_AddItemToObject(object, path, value))
        cJSON_Delete(value);
}

bool is_empty(const cJSON *item) {
    if (cJSON_IsString(item))
        return !*item->valuestring;
    return !item || ((cJSON_IsArray(item) || cJSON_IsObject(item)) && !item->child);
}
