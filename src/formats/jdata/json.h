/* JSON as people write it, and numbers that survive being written. */
#ifndef TURBID_FORMATS_JDATA_JSON_H
#define TURBID_FORMATS_JDATA_JSON_H

#include "base/log.h"

#include <cjson/cJSON.h>

enum { JSON_MAX_NESTING = 64, JSON_MAX_MEMBERS = 10000, JSON_MAX_VALUES = 100000000 };

/* Also reads comments, trailing commas, raw control characters in strings, and bare NaN and
 * Infinity. Errors give `name`, the line and the column. Text after the value is passed over;
 * `rest`, unless NULL, receives where it starts. */
cJSON *json_parse(const char *text, const char *name, const char **rest, Log *log);

/* A whole decimal number, NaN or infinity (JData's spellings too), in any locale. */
bool parse_number(const char *text, double *value);
/* A number, a boolean, or a string that holds one. */
bool json_number(const cJSON *item, double *value);
/* A short form of a value, for messages. */
typedef struct {
    char text[96];
} Excerpt;
Excerpt json_excerpt(const cJSON *item);

/* Indented text whose numbers read back to the same bits, which cJSON's own do not. It turns the
 * document's numbers into raw text. NULL when out of memory. */
char *json_print_exact(cJSON *document);

/* Binary JData, as the document that JSON would give. Packed arrays become JData annotations. */
cJSON *bjdata_parse(const uint8_t *data, size_t size, const char *name, Log *log);

#endif
