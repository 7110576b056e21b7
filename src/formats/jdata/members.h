/* Reading and changing a JSON document by key or by path. */
#ifndef TURBID_FORMATS_JDATA_MEMBERS_H
#define TURBID_FORMATS_JDATA_MEMBERS_H

#include <cjson/cJSON.h>
#include <stdbool.h>

enum { KEY_BYTES = 64 }; /* of each key in a path, with its terminator */

/* The member of that name in any letter case, or NULL if it is absent or null. */
cJSON *member(const cJSON *object, const char *key);
/* The same for a path such as "Optode.Source.Pos". */
cJSON *member_at(const cJSON *object, const char *path);
/* Puts `value` at such a path, in place of what was there. NULL removes it. */
void set_member(cJSON *object, const char *path, cJSON *value);
/* Absent, or an empty list, object or string. */
bool is_empty(const cJSON *item);

#endif
