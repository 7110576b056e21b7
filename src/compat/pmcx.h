/* pmcx's and MCXLAB's fields, translated both ways, so that a binding only passes arrays. */
#ifndef TURBID_COMPAT_PMCX_H
#define TURBID_COMPAT_PMCX_H

#include "input/input.h"
#include "result/result.h"

enum { MAX_FIELDS = 4096, FIELD_NAME_BYTES = 96 };

struct turbid_fields {
    turbid_field items[MAX_FIELDS];
    char names[MAX_FIELDS][FIELD_NAME_BYTES];
    size_t count;
    /* What the items point into. */
    void *blocks[MAX_FIELDS];
    size_t block_count;
    turbid_simulation *simulation;
    turbid_result *result;
};

/* Appends an array whose first axis is the fastest. NULL if `data` is, or if the list is full. */
turbid_field *add_field(turbid_fields *fields, const char *name, turbid_type type, int rank,
                        const size_t *shape, const void *data, Log *log);
/* Zeroed memory that lives as long as the list. */
void *field_memory(turbid_fields *fields, size_t count, size_t size, Log *log);

/* turbid.h describes it. */
bool pmcx_set_fields(Input *input, const turbid_field *fields, size_t count, Log *log);
/* States what pmcx's table of photons relies on, where the input leaves it open. */
void pmcx_state_defaults(Input *input);
/* Refuses a run whose photons that table could not hold. */
bool pmcx_check(const Simulation *simulation, unsigned options, Log *log);
/* Lays out fields->result, which came from `input`. */
bool pmcx_lay_out(turbid_fields *fields, const Input *input, unsigned options, Log *log);

#endif
