/* What the rest of the library needs from the input module, beside the public functions. */
#ifndef TURBID_INPUT_LOAD_H
#define TURBID_INPUT_LOAD_H

#include "input/simulation.h"

/* The resolved input; it names no volume or pattern file. Works on a shallow copy too, and gives
 * that copy's seed and photon count. Release with free(). */
char *simulation_to_json(const Simulation *simulation, Log *log);
/* The same for a result's file. A finished run is worth more than its input, so a volume that is
 * too large for the text, or for the memory left, is left out with a notice. */
char *simulation_to_record(const Simulation *simulation, Log *log);
/* The keys that decide a tally, without the volume and the patterns. Release with free(). */
char *simulation_to_outline(const Simulation *simulation, Log *log);
/* Rebuilds a simulation from that text, without repeating its warnings and without the keys that
 * say how it was run (Shard, Checkpoint, Resume, Strict, the devices, KernelFile). `overrides` is
 * JSON or NULL. */
Simulation *simulation_from_json(const char *json, const char *overrides, Log *log);
/* A hash of all that decides a tally, the volume's contents and the seed included. It leaves out
 * the photon count, the target, names, formats, normalisation and the Execution. 0 on failure. */
uint64_t simulation_fingerprint(const Simulation *simulation, Log *log);
void simulation_free(Simulation *simulation);

#endif
