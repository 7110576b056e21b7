/* What the host tells the kernel. Lengths are in voxels. A weight of Params.full_weight is the
 * brightest launch, and a deposit of 1 is one unit of the tally's main word. */
#ifndef TURBID_KERNELS_PARAMS_H
#define TURBID_KERNELS_PARAMS_H

#include "model/names.h"

/* Raised whenever a kernel made for the earlier Params or buffers would misread these. */
#define PARAMS_LAYOUT 4

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
#ifdef __OPENCL_VERSION__
typedef unsigned long u64;
typedef long i64;
#else
typedef unsigned long long u64;
typedef long long i64;
#endif

/* GPU kernels are compiled for one set of features, so an unused one costs nothing. Optical
 * properties and positions are data, and change without a new compilation.
 *
 * Each row gives a feature's traits. The last three features follow from those of the others. */
#define KERNEL_FEATURES(X)                                                                         \
    X(VOLUME, PLAIN)                                                                               \
    X(BLOCKS, 0) /* the volume has several gates, channels or batches, or starts late */           \
    X(GATES, 0)                                                                                    \
    X(BATCHES, 0)                                                                                  \
    X(MESH, 0)   /* the volume covers a region, or has bins of several voxels */                   \
    X(SCORES, 0) /* the volume has several scores */                                               \
    X(SOURCES, PLAIN)                                                                              \
    X(SHARED_PATTERNS, ATTENDS_SCORES | HEAVY)                                                     \
    X(AIMED, PLAIN) /* a focal length or a table of launch angles */                               \
    X(SPECULAR, PLAIN)                                                                             \
    X(REFLECTANCE, 0)                                                                              \
    X(COMPLEX, ATTENDS_SCORES | HEAVY)                                                             \
    X(DETECT, PLAIN)                                                                               \
    X(FURTHER_READINGS, 0)                                                                         \
    X(DERIVATIVES, 0)                                                                              \
    X(ESCAPE_TALLIES, 0)                                                                           \
    X(TRACK_TALLIES, 0)                                                                            \
    X(LABEL_TALLIES, 0)                                                                            \
    X(SPECTRA, 0) /* there are several cases or bands */                                           \
    X(FLUORESCENCE, 0)                                                                             \
    X(SCATTER_COUNT, 0)                                                                            \
    X(MOMENTUM, 0)                                                                                 \
    X(TRAJECTORIES, HEAVY)                                                                         \
    X(ROULETTE, 0)                                                                                 \
    X(IMPORTANCE, 0)                                                                               \
    X(LINEAGE, 0) /* a detected branch records the choices that led to it */                       \
    X(FLAT, 0)                                                                                     \
    X(PHASE_TABLE, 0)                                                                              \
    X(SIMILARITY, 0)            /* isotropic scattering after a number of events */                \
    X(VOXEL_MEDIA, 0)           /* mua and mus of each voxel's own, */                             \
    X(VOXEL_G_N, ATTENDS_FACES) /* and g and n too */                                              \
    X(MIXED, ATTENDS_COLLISIONS | ATTENDS_FACES | HEAVY)                                           \
    X(SURFACES, PLAIN) /* some voxels are cut, or belong to a cavity */                            \
    X(STRETCHED, 0)    /* the voxels are not cubes */                                              \
    X(LAYERS, 0)                                                                                   \
    X(POLARISED, ATTENDS_COLLISIONS | HEAVY)                                                       \
    X(REPLAY, 0)                                                                                   \
    X(JACOBIAN, 0) /* the volume holds a replay's sensitivities */                                 \
    X(GAPS, 0)     /* some visits have no block on the device */                                   \
    X(CLEARANCE, PLAIN)                                                                            \
    X(BRICKS, PLAIN)      /* each 2 x 2 x 2 voxels have their cells side by side */                \
    X(EMBEDDED_LABELS, 0) /* in the low bits of the voxels' own optics */                          \
    X(SCALAR_COLLISIONS, 0)                                                                        \
    X(SCALAR_FACES, 0)                                                                             \
    X(SCALAR_SCORES, 0)

enum {
    ATTENDS_COLLISIONS = 1, /* the scalar code handles every collision, */
    ATTENDS_FACES = 2,      /* every face, */
    ATTENDS_SCORES = 4,     /* or every deposit, which is more than one number for one cell */
    HEAVY = 8,              /* needs more than 64 registers */
    PLAIN = 16              /* the CPU's quickest kernel has it */
};

#define FEATURE_PLACE(name, traits) FEATURE_##name,
enum { KERNEL_FEATURES(FEATURE_PLACE) FEATURE_COUNT };
#define FEATURE(name) ((u64)1 << FEATURE_##name)
/* The volume's first Score lies above the features, so that it is compiled in too. */
enum { SCORE_SHIFT = 56 };

/* The clock counts optical path, n x length, in integer ticks, so it neither drifts nor stalls. */
#define TICKS_PER_VOXEL 16777216.0f
/* A weight of 1 in the accounts and readings, in units of the main word. */
#define UNIT_WEIGHT 4194304.0f
/* 2^32 over the golden ratio: its multiples spread evenly. */
#define GOLDEN_32 0x9e3779b9U
/* The offset of a block of the volume that is not on the device. */
#define NOWHERE 0x80000000U

typedef struct {
    float x, y, z;
} Vector;

typedef struct {
    float mua;
    float free_path; /* ln 2 / mus: the length of one binary order of attenuation */
    float spread;    /* 1 - g */
    float n;
} Optics;

typedef struct {
    int type;
    float weight, focal_length;
    Vector position, direction;
    Vector across, up; /* the transverse frame */
    Vector edge1, edge2;
    Vector focus;
    /* Source in model/scene.h describes the rest. */
    float radius, inner_radius, sector_start, sector_end;
    float half_angle;
    u32 uniform_in_angle;
    float waist_distance, rayleigh_range;
    float beams[2], cycles[2], phase[2], floor_share, spread[2];
    float aperture, length;
    float cosine_power; /* of an LED: 1 / (m + 1) */
    Vector landing;
} PackedSource;

/* A *spectrum* is one band of one case: number case x bands + band. Each has its own rows of media
 * and of fluorophores. */
typedef struct {
    float score_scales[MAX_SCORES]; /* as in Params, but to the units of its case */
    float importance_power;
    u32 first_map, band, padding;
} Spectrum;

typedef struct {
    float mark_rate; /* for each voxel length; 0 without a fluorophore */
    float share;     /* of a photon's weight that one mark emits: yield x mua / mark_rate */
    float lifetime;  /* as an optical path */
    u32 band;
} Fluor;

/* Without bins, the axis takes every value. */
typedef struct {
    float start, per_width, bins;
    u32 stride; /* in cells */
} Axis;

/* model/tallies.h describes it. Times are optical paths. */
typedef struct {
    u32 kind, follows_source;
    u32 first_cell; /* within a row of the readings */
    u32 slots;
    Vector position, direction, x_axis, y_axis;
    float radius, aperture, focus;
    u32 frequencies, frequency_count; /* the first is a place in the tables */
    Axis axes[AXIS_LABEL];
} Binned;

typedef struct {
    Vector centre;
    float radius;     /* negative: an exclusion ball */
    Vector axis;      /* of the aperture, outward; zero: the exit face's normal */
    float min_cosine; /* -2 accepts every direction */
} Ball;

/* From the voxel's centre, the field is
 *     centre + slope . (x, y, z) + twist . (y z, x z, x y) + xyz x y z.
 * Its gradient is nowhere above 1, so its size is a distance within which there is no surface. */
typedef struct {
    float centre;
    Vector slope, twist;
    float xyz;
    u32 voxel;
    u32 label[2], donor[2]; /* as in the model's Cut */
    u32 outlet;             /* the voxel that takes its reflectance; 0 if there is none */
    u32 padding[2];
} CutVoxel;

typedef struct {
    float top, thickness;
    u32 label;
} Slab;

/* A replayed photon adds real + i imaginary for each unit of path, scattering or momentum. */
typedef struct {
    u32 number_low, number_high;
    u32 gate, channel;
    float real, imaginary;
    u32 lineage[LINEAGE_WORDS];
} Replayed;

enum { MAX_TERMS = 4 };
/* The range of log2 of the importance. The lower end bounds the weight that roulette can give, and
 * so the noise in whatever the map does not serve. */
#define NEAR_CELLS 4.0f /* the reach of a detector's near field */
#define LOWEST_LEVEL (-5.0f)
#define HIGHEST_LEVEL 46.0f

/* log2 of each term's importance at the nodes of a coarse grid: floats [z][y][x][term]. */
typedef struct {
    Vector origin, per_cell; /* the first node, and the nodes in a voxel length */
    u32 size_x, size_y, size_z, terms;
    u32 levels;             /* where they start in the tables, in words */
    float decay[MAX_TERMS]; /* of a level, for each voxel length of optical path */
    float cell;             /* the longest edge of one */
    float longest_transport_path;
    float emission_level; /* what fluorescence gains over the light that excites it */
} ImportanceMap;

/* A branch with this many siblings of its own and of its ancestors waiting cannot split again. */
enum { STACK_DEPTH = 64 };

/* A ring of waiting branches that any lane may take. Its counters are in Control. */
typedef struct {
    u32 size;          /* a power of two */
    u32 filled, limit; /* the ends of what may be taken, and of the room to give into */
    u32 entry_words;
    u32 shares; /* lanes give their branches at the end of this launch */
} Bank;

/* An embedded clearance takes these bits of a voxel's mua, and its label those of the free path. */
enum { EMBEDDED_MASK = 0xf };
enum { MIE_ROWS = 2048 };

/* Division by a constant of the input: n / d = high word of (n x multiplier) >> shift. */
typedef struct {
    u32 multiplier, shift;
} Divisor;

/* The grid has a wall around it, so no step tests bounds. Voxel (x, y, z) is at
 * (x + 1) + (y + 1) stride_y + (z + 1) stride_z. */
typedef struct {
    u32 size_x, size_y, size_z;
    u32 stride_y, stride_z, voxels;
    Divisor by_stride_y, by_stride_z;
    u32 back_z, back_2y; /* for bricks: -stride_z, -2 stride_y, */
    u32 odd_z, odd_y;    /* 4 - stride_z and 2 - 2 stride_y */
    u32 label_bytes;
    u32 label_bits; /* the bits above these may hold the voxel's clearance */
    u32 wall;       /* its label: all ones */
} Grid;

/* The bins of a volume tally that does not have a cell for each voxel. Bin (i, j, k) is cell
 * 1 + i + j stride_y + k stride_z of its block; as on the grid, cell 0 is never lit. */
typedef struct {
    u32 first[3], extent[3]; /* in voxels, counted from the wall */
    Divisor by_twice_the_bin[3];
    u32 stride_y, stride_z;
} Bins;

/* Where each table starts in the buffer of tables, in words. */
typedef struct {
    u32 media, sources, pattern, angles, phase, mie, replay, balls, bin_starts, bin_members, maps,
        layers, spectra, fluors, binned, cycles, delays, decorrelation;
} Tables;

/* A buffer of records. A work-item that writes past `room` ends its launch after that round; the
 * buffer has a margin for one round of all work-items. */
typedef struct {
    u64 last_wanted; /* photon number */
    u32 width, room;
} RecordBuffer;

typedef struct {
    u64 seed, features;
    u64 first_photon; /* ticket t is photon x cases + case = first_photon + t photon_step */
    i64 gate_start, gate_width, end_time;
    u32 gate_fraction, padding; /* the width goes on in 2^-32 ticks */
    RecordBuffer detected, points;

    u32 source_types;
    u32 photon_step, tickets;
    u32 drain;  /* finish the photons in flight when the tickets run out */
    u32 takers; /* the work-items of a group that take tickets */
    u32 rounds; /* at most this many in one launch */
    u32 passes; /* in a round; a pass is `scatters` scatter steps, then `crossings` crossings */
    u32 scatters, crossings;
    u32 first_pass; /* photons that run again for another group of gates count only once */
    u32 lanes;      /* in the whole launch */

    Grid grid;
    Tables tables;
    u32 face_rules;      /* two bits a face */
    u32 detecting_faces; /* one bit a face */
    u32 fresnel, void_time, surface_is_outside;
    float max_void_path;
    float outside_n;
    float longest_leg;
    u32 max_events;
    u32 follows_dark_photons; /* whose weight is 0, for their records: only if time ends */
    Vector flat_axis;
    u32 isotropic_after;
    u32 cases, bands, media_rows;
    u32 spectrum_emitters; /* the emitters of each spectrum */

    u32 sources, separate_sources, patterns, angle_knots;
    u32 pattern_x, pattern_y, pattern_z;
    u32 lit_pixels;       /* of a map */
    u32 misses_are_spent; /* a photon whose ray misses draws no other */
    float full_weight, per_full_weight, min_weight;
    float physical_weight; /* of a kernel weight of 1 */
    float seconds_per_tick;
    float cycles_per_voxel; /* of the modulation, in vacuum */
    float stokes_q, stokes_u, stokes_v;

    u32 batches, volume_batches, emitters, channels, gates, parts;
    u32 scores[MAX_SCORES];
    float score_scales[MAX_SCORES]; /* powers of two: the first score's unit over each one's */
    Bins bins;
    u32 block_cells;
    u32 first_block, blocks;    /* those that are on the device */
    u32 cache_base, cache_span; /* the cells that the cache may hold */
    u32 account_copies;
    u32 faint_copies, faint_stride; /* among layers, all photons share a few cells */

    u32 cut_slots, cavity; /* the label of a closed space; all ones if there is none */
    u32 surface_steps;     /* flights near a surface that one event may go through */
    u32 layers;
    Vector edge, per_edge,
        pitch; /* a voxel's edges; layers.h has the other two where they differ */

    Bank bank;
    float importance_power; /* below 1 it flattens the maps */
    float near_range; /* within which the bins list a ball; 0 unless the maps serve detectors */
    u32 replays, follows_lineage;
    u32 marks_donors; /* as Tallies.for_gradient */

    u32 balls, detectors, media, columns;
    u32 bin_shift, bins_x, bins_y;
    u32 first_reading, readings, row_cells, reading_copies;
    ReadingPlaces places;
    /* The binned tallies are sorted: those of escapes, of tracks, and by label. */
    u32 first_of_tracks, first_by_label, binned;
} Params;

/* Counters of one launch. The accounts follow: [copy][batch][emitter][Account][coarse, fine]. */
typedef struct {
    u32 next_ticket;
    u32 padding[31]; /* the tickets have a cache line to themselves */
    u32 detected, points;
    u32 unfinished; /* work-items that still hold photons */
    u32 rounds;     /* the most that any work-item ran */
    u32 gave_up;    /* a photon never found the volume */
    u32 gathered;
    u32 bank_taken, bank_given;
    u32 branches; /* made in this launch */
    u32 more_padding[23];
} Control;

/* An account's coarse word counts 2^-32 of a full weight, and its fine word, for shares under
 * 2^-16, counts 2^-51. In a cell's units they are shifted by this much. */
enum { ACCOUNT_COARSE_SHIFT = 22, ACCOUNT_FINE_SHIFT = 3 };
/* The host empties the accounts before more photons than this have run. Even if all of them used
 * one copy, they could not fill it. */
enum { PHOTONS_PER_ACCOUNT = 1 << 26 };

/* A cell that is not zero, on its way to the host. Its value is high 2^64 + main 2^32 + faint. */
typedef struct {
    i64 high;
    u32 main, faint;
    u32 cell, padding;
} Gathered;

/* The cells that a kernel other than `walk` works on. */
typedef struct {
    u32 first, count;
    u32 each; /* `gather`: cells for a work-item. `choose_cache`: the stride of its cells */
    u32 faint_copies, faint_stride;
} Span;

enum { PARKED_BYTES = 384 }; /* room for one lane's photon between launches */
enum { BRANCHES_BYTES = 368 };
enum { MAX_DRAWS = 1 << 20 }; /* rays of one photon before its source counts as missing */
enum { CACHE_MARGIN = 2048 }; /* bytes of group memory beside the cache */
/* A deposit of each lane of a warp, and a spare place that spreads a column over the banks. */
enum { QUEUE_ROW_BYTES = 33 * 8 };
/* A step is one long chain of operations, each waiting for the last. So a CPU thread takes turns
 * between this many vectors of lanes, and the core works on one while it waits for another. */
enum { CPU_VECTORS = 2 };
enum { CPU_CACHE_SLOTS = 1 << 16, CPU_PRIVATE_CELLS = 1 << 20 };

#endif
