/* A tally in physical units: what writers and callers see. */
#ifndef TURBID_RESULT_RESULT_H
#define TURBID_RESULT_RESULT_H

#include "model/simulation.h"
#include "tally/tally.h"

/* One row of the throughput table. Plain data, so that it can be sent between ranks. */
typedef struct {
    char host[64], name[128], runtime[8], precision[8];
    char arithmetic[512];
    uint64_t photons;
    double kernel_ms, build_ms;
    uint32_t groups, group_size, registers;
} DeviceRow;

typedef enum { END_ALL_PHOTONS, END_TARGET_REACHED, END_BUFFER_FULL, END_STOPPED } RunEnd;

/* How the tally came about. */
typedef struct {
    const DeviceRow *devices;
    size_t device_count;
    double setup_ms, transport_ms;
    double planning_ms; /* of the importance maps, which is part of the set-up */
    bool went_plain;    /* they would not have paid */
    bool complete, reproducible;
    RunEnd end;
    double reached_error; /* the target's measure; NaN without a target */
} RunFacts;

/* A row-major array with named axes. An array named like its only axis labels that axis. */
typedef struct {
    const char *name; /* its path in the HDF5 file */
    turbid_type type;
    int rank;
    size_t shape[TURBID_MAX_RANK];
    const char *axes[TURBID_MAX_RANK]; /* NULL: unnamed */
    const char *quantity, *units;      /* NULL: none */
    void *data;
    bool borrowed; /* the data belong to someone else */
} Array;

/* The energy balance of one emitter, or of all. Standard errors are NaN without error bars. */
typedef struct {
    double energy[ACCOUNTS]; /* indexed by Account */
    double absorbed_fraction, absorbed_fraction_error;
} Balance;

/* One detector, over all emitters but those that stand for detectors. */
typedef struct {
    int number; /* from 1; -1 for the detecting faces */
    uint64_t count;
    double weight, weight_error; /* shares of the launched energy; with a Power, in W or J */
} DetectorTotal;

typedef struct {
    double ratio, encoded_ratio; /* bytes over raw bytes, before and after base64 */
} Compression;

enum { MAX_TEXTS = 5 * MAX_SCORES, MAX_FILES = 4, MAX_COMPRESSIONS = 16 };

/* What the last save wrote. */
typedef struct {
    char *files[MAX_FILES];
    size_t file_count;
    Compression compressions[MAX_COMPRESSIONS]; /* one for each JData array */
    size_t compression_count;
} Saved;

/* The bins of the volumes. If they are the scene's own whole or cut voxels, the two arrays are NULL
 * and the labels are the scene's. */
typedef struct {
    Volume volume;     /* each bin has the label of most of its tissue */
    float *lit;        /* how many voxels of each bin are not the outside, */
    uint32_t *typical; /* and one that has the bin's label */
    double start_mm[3], bin_mm[3];
} BinnedGrid;

/* The volume, in voxels, over which a bin's fluence is a mean. */
double lit_voxels(const BinnedGrid *grid, size_t bin);

typedef struct turbid_result Result;

/* Something that lives as long as the result, such as a simulation that nobody else owns. */
typedef struct {
    void *data;
    void (*release)(void *data);
    bool (*save)(void *data, Result *result, Log *log); /* if set, it replaces the writers */
} ResultAttachment;

struct turbid_result {
    const Simulation *simulation;
    TallyShape shape;
    BinnedGrid grid;
    uint64_t photons;
    RunFacts facts; /* with its own copy of the devices */

    Balance total;
    Balance *emitters; /* shape.emitters of them */
    uint64_t missed_rays;
    double *normalizers; /* from raw to normalised values, [volume tally][volume] */
    size_t volume_count; /* the length of the volumes' first axis */
    bool normalized;

    DetectorTotal *detectors;
    size_t detector_count;
    uint64_t detected_count, point_count; /* true counts */
    uint64_t detected_saved, points_saved;
    uint32_t stamp; /* of the saved seeds, as transport/baseline.h explains; 0 without seeds */
    Records detected, points; /* see result_take_rows */

    Array *arrays; /* they never move */
    size_t array_count, array_room;
    /* The volumes that were asked for, in the order of the legacy formats. */
    const Array *blocks[4];
    size_t block_count;

    char texts[MAX_TEXTS][64]; /* names and units that the arrays point to */
    size_t text_count;
    char **names; /* likewise, from result_name */
    size_t name_count;

    Saved saved;
    ResultAttachment attachment;
};

/* Copies what it needs from the tally, whose records must be settled, and from the facts. The
 * simulation must outlive the result. */
Result *result_new(const Simulation *simulation, const Tally *tally, const RunFacts *facts,
                   Log *log);
/* Takes over the records of a tally that is no longer needed. MCX's formats want their lengths in
 * voxels, and converting the arrays back from mm would not give the same bits. Their positions
 * become grid coordinates. */
void result_take_rows(Result *result, Tally *tally);
void result_free(Result *result);
/* At most once. */
void result_attach(Result *result, ResultAttachment attachment);
/* Lists a written file in the summary. */
bool result_note_file(Result *result, const char *path, Log *log);
void result_forget_saved(Result *result);
/* Warns of what the result lacks. False if warnings are errors. */
bool result_warn(const Result *result, Log *log);
/* As JSON. Release with free(). */
char *result_summary(const Result *result, Log *log);
/* NULL if there is none of that name. */
const Array *result_find(const Result *result, const char *name);
Array labels_array(const Volume *volume);
/* The relative standard error that Simulation.target measures; infinite if there is no light. */
double target_error(const Simulation *simulation, const Tally *tally);

/* Whether that is the error of source and detector pairs, and not of volumes. */
static inline bool targets_pairs(const Simulation *simulation) {
    const Tallies *tallies = &simulation->tallies;
    return simulation->run.target.detector || !tallies->save_volume || tallies->pooled_volume;
}

/* The binned tallies are judged as well, unless one detector is chosen. */
static inline bool targets_tallies(const Simulation *simulation) {
    return simulation->tallies.binned_count && !simulation->run.target.detector;
}

/* Their names in the summary and in the HDF5 file. Those of the counts and of the escapes through
 * faces are NULL. */
extern const char *const ENERGY_NAMES[ACCOUNTS];
extern const char *const END_NAMES[];

/* How many detected photons each saved one stands for. */
static inline double detected_per_saved(const Result *result) {
    return result->detected_saved ? (double)result->detected_count / (double)result->detected_saved
                                  : 1;
}

/* MCX's formats and their readers know one factor on a photon's attenuation, the launch weight. So
 * that column makes up for the photons that are not saved, unless it holds pixel numbers. */
static inline bool legacy_weight_is_scaled(const Result *result) {
    return detected_per_saved(result) > 1 && result->simulation->scene.pattern_count <= 1;
}

/* Through the faces and into label 0. */
static inline double balance_escaped(const Balance *balance) {
    double sum = 0;
    for (int account = ENERGY_ESCAPED; account <= ENERGY_ESCAPED_INSIDE; account++)
        sum += balance->energy[account];
    return sum;
}

/* The share of all that the source emits. NaN if a file of 1.0.0 has left it unknown. */
static inline double incident_share(const Balance *balance, Account account) {
    const double *energy = balance->energy;
    return energy[account] /
           (energy[ENERGY_LAUNCHED] + energy[ENERGY_SPECULAR] + energy[ENERGY_MISSED]);
}

/* What becomes of the light that falls on layers, beside the specular reflection. */
typedef enum { FATE_REFLECTED, FATE_ABSORBED, FATE_TRANSMITTED, FATES } Fate;
extern const char *const FATE_NAMES[FATES];

static inline double fate_share(const Balance *balance, Fate fate) {
    const Account accounts[] = {ENERGY_ESCAPED + 2, ENERGY_ABSORBED, ENERGY_ESCAPED + 5};
    return incident_share(balance, accounts[fate]);
}

static inline double photons_per_ms(uint64_t photons, double ms) {
    return ms > 0 ? (double)photons / ms : 0;
}

static inline size_t type_bytes(turbid_type type) {
    if (type == TURBID_UINT8 || type == TURBID_UINT16)
        return type == TURBID_UINT8 ? 1 : 2;
    return type == TURBID_UINT64 || type == TURBID_FLOAT64 ? 8 : 4;
}

static inline size_t array_elements(const Array *array) {
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

#endif
