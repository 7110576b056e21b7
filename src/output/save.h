/* A simulation's files, in the format that its OutputOptions name. */
#ifndef TURBID_OUTPUT_SAVE_H
#define TURBID_OUTPUT_SAVE_H

#include "formats/state.h"

/* Refuses, before a run, a result that could not be written. */
bool check_output(const Simulation *simulation, Log *log);
bool save_result(Result *result, Log *log);
/* As one HDF5 file, whatever the OutputOptions name. */
bool save_result_as(Result *result, const char *path, Log *log);
/* The labels, with the voxels that the detectors cover marked. */
bool save_mask(const Simulation *simulation, Log *log);

/* A shard or a checkpoint. */
bool save_state(const char *path, const Result *result, const State *state, Log *log);

#endif
