/* Reading the JSON that the library returns. */
#ifndef TURBID_CLI_MEMBERS_H
#define TURBID_CLI_MEMBERS_H

#include <cjson/cJSON.h>

static inline const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NaN if there is none. */
static inline double number(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(member(object, key));
}

static inline const char *text(const cJSON *object, const char *key) {
    const char *value = cJSON_GetStringValue(member(object, key));
    return value ? value : "";
}

#endif
