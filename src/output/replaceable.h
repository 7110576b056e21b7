/* Which existing files a command may replace: none of its inputs, and none that is evidently
 * something other than what a simulation writes under such a name. */
#ifndef TURBID_OUTPUT_REPLACEABLE_H
#define TURBID_OUTPUT_REPLACEABLE_H

#include "model/simulation.h"

/* False, with an error, if <stem><suffix> is a file that the simulation was read from. */
bool spares_inputs(const Simulation *simulation, const char *stem, const char *suffix, Log *log);
/* The same, and also if the file's contents are not those of a result, Turbid's or MCX's, in the
 * format that its name ends with. An empty file may be replaced. */
bool may_write_result(const Simulation *simulation, const char *stem, const char *suffix, Log *log);
/* The same for a resolved input, whatever its name. */
bool may_write_dump(const Simulation *simulation, const char *path, Log *log);

#endif
