/* The keys and the names that a document may use. A test holds the JSON Schema to these lists,
 * which all end with NULL. */
#ifndef TURBID_INPUT_KEYS_H
#define TURBID_INPUT_KEYS_H

#include "input/fields.h"

extern const char *const DOCUMENT_KEYS[], *const SESSION_KEYS[], *const REPLAY_KEYS[];
extern const char *const FORWARD_KEYS[], *const DOMAIN_KEYS[], *const OPTODE_KEYS[];
extern const char *const MEDIUM_KEYS[], *const SPHERES_KEYS[];
extern const char *const SOURCE_KEYS[], *const PATTERN_KEYS[], *const DETECTOR_KEYS[];

/* Each in the order of its enumeration. */
extern const char *const SOURCE_NAMES[], *const SHAPE_NAMES[], *const MEDIA_FORMAT_NAMES[];
extern const char *const OUTPUT_FORMAT_NAMES[], *const PRECISION_NAMES[], *const RUNTIME_NAMES[];
/* Each name stands for the letter at the same place. */
extern const char *const OUTPUT_TYPE_NAMES[];
extern const char OUTPUT_TYPE_LETTERS[];

/* Keys that annotate a document and mean nothing to us. */
bool is_remark_key(const char *key);
/* Refuses anything but an object, and warns about unknown, repeated and null keys. */
void check_keys(Field object, const char *const *known);

#endif
