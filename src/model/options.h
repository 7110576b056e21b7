/* How a simulation is run, and how its result is written. */
#ifndef TURBID_MODEL_OPTIONS_H
#define TURBID_MODEL_OPTIONS_H

#include "base/zip.h"
#include "model/scene.h"

/* A saved seed is the run's, then the photon's number: two little-endian 64-bit words. */
enum { SEED_BYTES = 16 };

/* A photon to launch again. */
typedef struct {
    uint64_t number;
    float weight;     /* at the exit, over the largest of any launch */
    float time;       /* s, from its partial paths */
    uint32_t gate;    /* of `time` */
    uint32_t channel; /* its source and its detector, as far as those are kept apart */
    uint32_t lineage[LINEAGE_WORDS];
} ReplayPhoton;

/* The detected photons of an earlier run, read back for a replay. */
typedef struct {
    size_t count;
    ReplayPhoton *photons; /* by rising number; only the number is filled in */
    int32_t *detectors;    /* from 1, and -1 for a face; NULL if only seeds were given */
    float *paths;          /* [photon][label from 1] in voxels, or NULL */
    bool unvouched;        /* the stamp is not this input's, so photons may be missing */
} SavedPhotons;

typedef enum {
    FORMAT_H5,
    FORMAT_MC2,
    FORMAT_NII,
    FORMAT_HDR,
    FORMAT_UBJ,
    FORMAT_TX3,
    FORMAT_JNII,
    FORMAT_BNII
} OutputFormat;

typedef enum { DIALECT_MCXCL, DIALECT_MCX } Dialect;

typedef struct {
    char *stem; /* Session.ID */
    char *path; /* the stem under RootPath: add a suffix to name a file */
    OutputFormat format;
    Dialect dialect;
    Zip zip;
    char type_letters[MAX_SCORES + 1]; /* how files name the volume tallies */
    int normalize; /* 0 raw, 1 normalised, 2 normalised except for reflectance */
} OutputOptions;

typedef enum { PRECISION_FP32, PRECISION_FP16 } Precision;

typedef struct {
    double error;      /* relative standard error to reach; 0: none */
    double peak_share; /* judged over the voxels above this share of the peak, */
    uint32_t detector; /* or on this detector (from 1) if not 0 */
} Target;

typedef struct {
    /* Which photons run: */
    uint64_t photons; /* with a positive repeat multiplied in */
    int repeat;
    uint64_t seed;
    bool seed_from_clock;
    Target target;
    bool stop_when_full;   /* of detected photons */
    char *replay_file;     /* or NULL */
    uint8_t *replay_seeds; /* or seeds from memory */
    size_t replay_seed_count;
    SavedPhotons *saved_photons; /* those of the file or the seeds that are selected */

    /* Where they run. Apart from the arithmetic, this changes no result. 0 or NULL: automatic. */
    char *runtime; /* cuda, opencl, hip or cpu */
    Precision precision;
    char *devices; /* as typed after -G: a number, a mask or a list */
    Table workload;
    int cpu_threads;
    uint32_t work_items, group_size; /* -t and -T, with autopilot off */
    uint32_t gate_group;
    bool strict_maths;
    char *compiler_options;
    char *kernel_source; /* the text of -k */
    uint32_t shard, shards;
    double checkpoint_seconds;
    bool resume;
    bool strict;
} RunOptions;

#endif
