/* Session.Tallies and Session.Derivatives. */
#ifndef TURBID_INPUT_TALLY_LIST_H
#define TURBID_INPUT_TALLY_LIST_H

#include "input/reader.h"

/* The types in the order of TallyKind, then those that are further readings of each pair. */
enum { TYPE_MOMENTS = TALLY_FLUENCE + 1, TYPE_FREQUENCY, TYPE_CORRELATION, TALLY_TYPES };
extern const char *const TALLY_NAMES[];
/* The key of each AxisKind. */
extern const char *const AXIS_KEYS[];

/* Before the volume is read: all but what depends on the body. */
bool read_tally_list(Reader *reader);
/* Once the optodes are in place: the defaults, the model's units, and what cannot be tallied. */
bool place_tallies(Reader *reader);
/* Counts in floating point, as the true number of cells may overflow. */
bool check_tally_cells(const Simulation *simulation, Log *log);
/* Adds the key, with every default filled in. False when out of memory. */
bool write_tally_list(const Tallies *tallies, cJSON *session);
void free_tally_list(Tallies *tallies);

#endif
