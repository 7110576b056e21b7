/* What is wanted of a run. */
#ifndef TURBID_MODEL_TALLIES_H
#define TURBID_MODEL_TALLIES_H

#include "model/scene.h"

typedef struct {
    const char *name; /* of its array in a result */
    const char *quantity, *units, *raw_units;
    int length_power; /* the raw value is multiplied by the voxel's edge to this power */
    bool is_density;  /* a bin holds the mean over its tissue, not the sum */
    bool needs_replay;
} ScoreTraits;
extern const ScoreTraits SCORES[SCORE_KINDS];

/* A further factor on each deposit: 1, the time of flight, or exp(i omega t). */
typedef enum { WEIGHT_PLAINLY, WEIGHT_BY_TIME, WEIGHT_BY_PHASE } Weighting;

typedef struct {
    Score score;
    Weighting weighting;
    bool is_rate; /* divided by the gate's width */
} VolumeTally;

/* The bins of the volume tallies: a box of voxels, cut into equal bins from its lower corner. The
 * last bin along an axis may be cut short. As asked for, zeros mean the grid and its voxels. */
typedef struct {
    uint32_t first[3], extent[3], bin[3];
} Mesh;

/* What an adjoint run differentiates the fluence at each detector by. */
typedef enum { BY_MUA, BY_DIFFUSION, BY_MUS, BY_REDUCED_MUS } Derivative;
enum { MAX_DERIVATIVES = 2 };

/* What importance sampling serves. It changes the histories, but no expected value. */
typedef enum { IMPORTANCE_NONE, IMPORTANCE_DETECTORS, IMPORTANCE_VOLUME } ImportanceKind;
extern const char *const *const IMPORTANCE_NAMES;
/* "auto", then those names. */
extern const char *const IMPORTANCE_CHOICES[];

typedef struct {
    ImportanceKind kind;
    uint32_t detector; /* from 1; 0 for all */
    double peak_share; /* the faintest part of the volume that is wanted */
    bool save_map;
} ImportanceGoal;

/* Equal bins; what falls outside them is left out. Lengths are in units of Scene.voxel_mm, angles
 * in radians and times in s. */
typedef struct {
    AxisKind kind;
    uint32_t count;
    double start, width;
    double *frequencies; /* in place of those two, in cycles for each such length */
    /* The same as the input gave them, in mm, degrees or s: */
    double ends[2];
    double *cycles_per_mm;
} TallyAxis;

/* One of Session.Tallies that has bins of its own. */
typedef struct {
    char *name;
    TallyKind kind;
    bool follows_source;         /* its position is each source's Source.landing */
    double position[3];          /* in grid coordinates */
    double direction[3];         /* unit, into the body: the way that a camera or a fibre looks */
    double x_axis[3], y_axis[3]; /* unit, across that */
    double radius;               /* of a fibre, or of a camera's lens */
    double aperture;             /* of a fibre: n sin(angle) */
    double focus;                /* from a camera's lens to its focal plane */
    TallyAxis axes[MAX_AXES];    /* the last is the fastest */
    uint32_t axis_count;
    struct {
        double radius_mm, focus_mm, aperture, x_direction[3];
    } given; /* 0 where the input has none */
} BinnedTally;

static inline bool takes_escapes(const BinnedTally *tally) { return tally->kind <= TALLY_CAMERA; }

static inline bool has_axis(const BinnedTally *tally, AxisKind kind) {
    for (uint32_t i = 0; i < tally->axis_count; i++)
        if (tally->axes[i].kind == kind)
            return true;
    return false;
}

typedef struct {
    double time_start, gate_width; /* s */
    uint32_t gates;
    /* The one gate has no end. Its width is then only what the fluence rate is divided by. */
    bool steady_state;
    bool separate_sources;
    bool uncertainty;
    bool pooled_volume; /* the volume has no error bars even so, which spares their memory */
    ImportanceGoal importance;

    bool save_volume;
    VolumeTally volumes[MAX_SCORES]; /* several only if all are real; all or none need a replay */
    uint32_t volume_count;
    Mesh mesh;
    Derivative derivatives[MAX_DERIVATIVES];
    uint32_t derivative_count;
    bool save_reflectance;
    bool random_volume;  /* uniform numbers in place of the light, to test the generator */
    int replay_detector; /* a replay's volume is of this one; 0 adds all, -1 keeps them apart */
    /* All replayed photons share one channel, and a visit counts for the voxel whose own mua and
     * mus it had: in a cut voxel that is its side's donor, and in a cavity none. */
    bool for_gradient;

    BinnedTally *binned;
    uint32_t binned_count;
    bool differentiates; /* the readings and the escape tallies, by each medium's mua and mus */
    /* Further readings of each pair: */
    bool moments;
    Table frequencies; /* Hz */
    Table delays;      /* s, of the field correlation */
    Table brownian;    /* mm^2/s, for each label from 1 */

    bool detect;      /* on, and something can detect */
    unsigned columns; /* COLUMN_ bits */
    bool save_seeds;
    uint64_t max_detected;

    bool trajectories, trajectory_stokes;
    uint64_t max_trajectory_points;
} Tallies;

static inline bool tallies_replay(const Tallies *tallies) {
    return tallies->volume_count && SCORES[tallies->volumes[0].score].needs_replay;
}

static inline bool lists_tallies(const Tallies *tallies) {
    return tallies->binned_count || tallies->moments || tallies->frequencies.count ||
           tallies->delays.count;
}

/* The key that asks for arrays that only HDF5 and a Result can hold, or NULL. */
static inline const char *tally_key(const Tallies *tallies) {
    if (lists_tallies(tallies))
        return "Session.Tallies";
    return tallies->differentiates ? "Session.Derivatives" : NULL;
}

static inline size_t adjoint_pairs(const Scene *scene) {
    if (scene->pairs)
        return scene->pair_count;
    return (size_t)(scene->source_count - scene->adjoint_sources) * scene->adjoint_sources;
}

/* The mesh on a grid of this size, with nothing left as zero. The functions below take such one. */
Mesh mesh_on(Mesh wanted, const uint32_t size[3]);
bool mesh_is_grid(const Mesh *mesh, const uint32_t size[3]);
size_t first_voxel_of_bin(const Mesh *mesh, const uint32_t size[3], size_t bin);

static inline uint32_t bins_along(const Mesh *mesh, int axis) {
    return (mesh->extent[axis] + mesh->bin[axis] - 1) / mesh->bin[axis];
}

static inline size_t mesh_bins(const Mesh *mesh) {
    return (size_t)bins_along(mesh, 0) * bins_along(mesh, 1) * bins_along(mesh, 2);
}

/* When the last gate ends, in s. */
static inline double time_end(const Tallies *tallies) {
    if (tallies->steady_state)
        return INFINITY;
    return tallies->time_start + tallies->gates * tallies->gate_width;
}

#endif
