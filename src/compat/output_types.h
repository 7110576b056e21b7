/* MCX's output types: each letter of -O stands for a volume tally, and for what is made from it. */
#ifndef TURBID_COMPAT_OUTPUT_TYPES_H
#define TURBID_COMPAT_OUTPUT_TYPES_H

#include "model/tallies.h"

/* The letters, then their longer names; it ends with NULL. */
extern const char *const OUTPUT_TYPE_NAMES[];
char output_type_letter(size_t name);

/* Fills in the volumes and derivatives that the letters ask for. With a frequency, what is tallied
 * is the complex fluence; `lenient` lets a stored input call that by another letter. A letter that
 * means another in this scene is replaced. */
bool tallies_of_letters(char *letters, const Scene *scene, bool lenient, Tallies *tallies,
                        Log *log);

#endif
