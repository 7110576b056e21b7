/* The inputs that results store: what their silence meant when they were written, and whether one
 * describes the same job as a simulation. Nothing here depends on how the text was laid out. */
#ifndef TURBID_INPUT_STORED_H
#define TURBID_INPUT_STORED_H

#include "formats/state.h"
#include "input/input.h"

/* A resolved input states the version of its defaults under this key. A stored input without the
 * key is of version 1. Raise it in a release that adds a row to the table in stored.c. */
#define INPUT_VERSION_KEY "_InputVersion"
enum { INPUT_VERSION = 2 };

/* The input that a result stores, less the keys that say how it was run (Shard, Checkpoint, Resume,
 * Strict, the devices, KernelFile). Its warnings are not given again. */
Input *input_from_record(const char *json, Log *log);
/* A copy of the document, with the defaults of the version that it states written out. Where it is
 * still silent on a key whose default has ever changed, it takes the value of `resumed`, the input
 * of a checkpoint, unless that is NULL. The copy refers to the document's Shapes. */
cJSON *document_for_today(const cJSON *document, const Input *resumed, Log *log);

/* The first key in which two jobs differ; empty if they are the same. Photon counts, targets,
 * names, formats, normalisation and the RunOptions do not count. */
typedef struct {
    char key[160];
} Difference;

/* These are false only if they cannot tell. */
bool compare_outlines(const char *first, const char *second, Difference *difference, Log *log);
bool compare_simulations(const Simulation *first, const Simulation *second, Difference *difference,
                         Log *log);
/* A stored input holds neither the photons of a replayed file nor a volume that was too large for
 * it. `checksum`, the arrays_checksum of the stored job, stands for those. */
bool compare_with_record(const Simulation *simulation, const char *json, uint64_t checksum,
                         Difference *difference, Log *log);
/* The same for the input of a shard or a checkpoint. */
bool state_compare(StateFile *file, const char *path, const StateHeader *header,
                   const Simulation *simulation, Difference *difference, Log *log);
/* The CRC-64 of the volume, the patterns and the numbers of the photons to replay. */
uint64_t arrays_checksum(const Simulation *simulation);

#endif
