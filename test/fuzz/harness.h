/* What the fuzzers of the input share. They see a machine with little memory, so that large
 * requests are refused, and they can open only the files in the folder where they run. */
#ifndef TURBID_FUZZ_HARNESS_H
#define TURBID_FUZZ_HARNESS_H

#include "turbid.h"

/* Any input is refused with a reason, or its dump reads back to the same dump. */
void try_bytes(const uint8_t *data, size_t size);
/* The same for a valid document, whose volume is the JSON value `shapes` or else `file`. */
void try_volume(const char *shapes, const char *file);

#endif
