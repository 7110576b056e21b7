/* --selftest: cases with exact answers, on each selected device and precision. */
#ifndef TURBID_CLI_SELFTEST_H
#define TURBID_CLI_SELFTEST_H

#include "turbid.h"

/* `overrides` is the JSON of the flags; those that choose devices, precision and kernel count.
 * Prints a table, and returns 0 if something ran and everything passed, otherwise 1. */
int run_selftest(turbid_context *context, const char *overrides);
/* Whether a run would take these flags and find all their devices. If not, the context says why. */
bool selftest_accepts(turbid_context *context, const char *overrides);

#endif
