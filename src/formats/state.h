/* What a shard or a checkpoint stores beside its readable result: the integers of the tally, and
 * enough to tell which photons of which simulation they came from. doc/clusters.md has the layout.
 */
#ifndef TURBID_FORMATS_STATE_H
#define TURBID_FORMATS_STATE_H

#include "formats/jdata/array.h"
#include "result/accumulator.h"

/* Raised only if a reader of the old layout would misread the new one. */
enum { STATE_FORMAT_VERSION = 2 };

typedef enum { STATE_CHECKPOINT, STATE_SHARD } StateKind;

typedef struct {
    uint64_t kind;
    uint64_t fingerprint; /* arrays_checksum of the job */
    uint64_t seed;
    uint64_t photons;       /* of the whole job, as asked for */
    uint64_t shard, shards; /* 0 and 0 without shards */
    uint64_t stop_when_full;
    uint64_t next_test; /* of the target error, with importance sampling */
    double transport_ms;
} StateHeader;

typedef struct {
    StateHeader header;
    RangeSet assigned; /* the photons that this run or shard answers for */
    Accumulator accumulator;
} State;

typedef struct StateFile StateFile;

/* <stem>.checkpoint, or <stem>.shard<I>.checkpoint. To be freed. */
char *checkpoint_path(const Simulation *simulation, Log *log);
/* <stem>.shard<I>.h5. To be freed. */
char *shard_path(const Simulation *simulation, Log *log);

/* Writes the result with the state inside, whole or not at all. */
bool state_save(const char *path, const Result *result, const char *input, const State *state,
                Log *log);
void state_free(State *state);

/* Refuses a file that is damaged, of another kind or of a later format. The path must outlive the
 * open file. */
StateFile *state_open(const char *path, StateKind kind, StateHeader *header, Log *log);
/* The resolved input, to be freed. */
char *state_read_input(StateFile *file, Log *log);
/* /labels, as a grid. */
bool state_read_labels(StateFile *file, Tensor *grid, Log *log);
/* Fills two empty sets. */
bool state_read_ranges(StateFile *file, RangeSet *assigned, RangeSet *done, Log *log);
/* Adds the tally and the devices to the accumulator, in small pieces. */
bool state_add_tally(StateFile *file, const Simulation *simulation, Accumulator *accumulator,
                     Log *log);
void state_close(StateFile *file);

#endif
