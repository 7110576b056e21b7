/* Detected photons or trajectory points. Only the lowest keys are kept, which makes the kept
 * subset unbiased and independent of the order of arrival. model/names.h has the layouts. */
#ifndef TURBID_TALLY_RECORDS_H
#define TURBID_TALLY_RECORDS_H

#include "model/tallies.h"

typedef struct {
    uint32_t width; /* words in a row */
    uint64_t limit; /* rows to keep */
    size_t count, capacity;
    size_t sorted; /* the first rows that are already in order */
    uint32_t *words;
} Records;

/* Words that one COLUMN_ group takes in a detected photon's row, and where it starts there. */
uint32_t column_width(const Scene *scene, const Tallies *tallies, unsigned column);
uint32_t column_offset(const Scene *scene, const Tallies *tallies, unsigned column);
Records records_for_detected(const Scene *scene, const Tallies *tallies);
Records records_for_points(const Tallies *tallies);

/* Rows may come in any order. */
bool records_append(Records *records, const uint32_t *rows, size_t count, Log *log);
/* The same for at least one row, which the caller then writes there. */
uint32_t *records_extend(Records *records, size_t count, Log *log);
/* Sorts the rows and drops those past the limit. */
bool records_settle(Records *records, Log *log);
/* No row of a photon above this number can be kept any more. */
uint64_t records_last_wanted(const Records *records);
void records_free(Records *records);

static inline uint64_t record_number(const uint32_t *row) {
    return (uint64_t)row[RECORD_NUMBER_HIGH] << 32 | row[RECORD_NUMBER_LOW];
}

#endif
