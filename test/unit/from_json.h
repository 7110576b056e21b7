/* A simulation from a text, for the unit tests and the fuzzers. */
#ifndef TURBID_TEST_FROM_JSON_H
#define TURBID_TEST_FROM_JSON_H

#include "input/load.h"
#include "input/stored.h"

/* Reads the text as a stored input. `overrides` is JSON or NULL. */
static inline Simulation *simulation_from_json(const char *json, const char *overrides, Log *log) {
    Log quiet = {0};
    Input *input = input_from_record(json, &quiet);
    bool ready = input && (!overrides || input_merge(input, overrides, &quiet));
    Simulation *simulation = ready ? simulation_new(input, &quiet) : NULL;
    input_free(input);
    if (!simulation)
        log_error(log, quiet.status, "%s", quiet.error);
    return simulation;
}

#endif
