/* Typed access to the document. After the first error, which stays in the log, every getter
 * returns a harmless value, so a reader takes many fields and then asks once whether all is well.
 */
#ifndef TURBID_INPUT_FIELDS_H
#define TURBID_INPUT_FIELDS_H

#include "input/input.h"
#include "model/bounds.h"
#include "model/simulation.h"

/* A value and its name in messages. */
typedef struct {
    const cJSON *json; /* NULL if absent */
    char path[120];
    Log *log;
} Field;

/* "<path> is <value>; it must be <allowed>". Always false. */
bool refuse(Field field, const char *allowed, ...) PRINTF_LIKE(2, 3);

Field child(Field parent, const char *key);
/* The same for an object, whose keys are checked against `known`. */
Field section(Field parent, const char *key, const char *const *known);
/* `json` is the list's entry number `index`. */
Field entry(Field list, const cJSON *json, size_t index);
/* Refuses anything but a list of `least` to `most` entries, and then counts 0. */
size_t list_length(Field list, size_t least, size_t most, const char *of_what);

double number(Field field, Range range);
double number_or(Field field, Range range, double absent);
bool flag_or(Field field, bool absent);
/* Reads `least` to `most` numbers and leaves the rest of `values`. A bare number is a list of one.
 */
size_t vector(Field field, size_t least, size_t most, Range range, double *values);
/* Non-decreasing numbers in the range of their key; none if absent. */
Table rising_table(Field field);
/* NULL if absent or empty. Release with free(). */
char *text_copy(Field field);
/* The index of a name in any letter case. `names` ends with NULL. */
int choice_or(Field field, const char *const *names, int absent);
/* A number, or letters that stand for the bits from the lowest up. */
unsigned mask_or(Field field, const char *letters, unsigned absent);

#endif
