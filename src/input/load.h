/* What the rest of the library needs from the input module, beside the public functions. */
#ifndef TURBID_INPUT_LOAD_H
#define TURBID_INPUT_LOAD_H

#include "input/input.h"
#include "model/simulation.h"

Simulation *simulation_new(const Input *input, Log *log);
/* The resolved input; it names no volume or pattern file. Release with free(). */
char *simulation_to_json(const Simulation *simulation, Log *log);
/* The same for a result's file. A finished run is worth more than its input, so a volume that is
 * too large for the text, or for the memory left, is left out with a notice. */
char *simulation_to_record(const Simulation *simulation, Log *log);
/* The same without a volume that is an array. */
char *simulation_to_settings(const Simulation *simulation, Log *log);
/* Refuses shards whose record would lack a volume that a merge needs. */
bool check_mergeable(const Simulation *simulation, Log *log);
/* The keys that decide a tally, without the volume and the patterns. Release with free(). */
char *simulation_to_outline(const Simulation *simulation, Log *log);
/* The volume as the resolved input holds it: column-major [channel, x, y, z]. Not a copy. */
Tensor stored_grid(const Simulation *simulation);
size_t pattern_values(const Simulation *simulation);
/* A volume that others share lasts until the last of them is freed. */
void simulation_free(Simulation *simulation);

#endif
