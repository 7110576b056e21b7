/* The enumerations that the host and the kernel share. */
#ifndef TURBID_MODEL_NAMES_H
#define TURBID_MODEL_NAMES_H

/* Each type of source, with its name in an input and its traits. source.h draws their rays. */
#define SOURCE_LIST(X)                                                                             \
    X(PENCIL, "pencil", IS_POINT | CAN_FOCUS)                                                      \
    X(ISOTROPIC, "isotropic", IS_POINT)                                                            \
    X(CONE, "cone", IS_POINT)                                                                      \
    X(ARCSINE, "arcsine", IS_POINT)                                                                \
    X(ZGAUSSIAN, "zgaussian", IS_POINT)                                                            \
    X(DISK, "disk", CAN_FOCUS)                                                                     \
    X(RING, "ring", CAN_FOCUS)                                                                     \
    X(GAUSSIAN, "gaussian", CAN_FOCUS)                                                             \
    X(HYPERBOLOID, "hyperboloid", 0)                                                               \
    X(PLANAR, "planar", CAN_FOCUS)                                                                 \
    X(PATTERN, "pattern", CAN_FOCUS | HAS_PATTERN)                                                 \
    X(FOURIER, "fourier", CAN_FOCUS)                                                               \
    X(PENCILARRAY, "pencilarray", CAN_FOCUS)                                                       \
    X(PATTERN3D, "pattern3d", CAN_FOCUS | HAS_PATTERN)                                             \
    X(FOURIERX, "fourierx", CAN_FOCUS)                                                             \
    X(FOURIERX2D, "fourierx2d", CAN_FOCUS)                                                         \
    X(LINE, "line", CAN_FOCUS)                                                                     \
    X(SLIT, "slit", CAN_FOCUS)                                                                     \
    X(FIBER, "fiber", 0)                                                                           \
    X(DIFFUSER, "diffuser", 0)                                                                     \
    X(LED, "led", 0)                                                                               \
    X(MAP, "map", 0)

enum { IS_POINT = 1, CAN_FOCUS = 2, HAS_PATTERN = 4 };
#define SOURCE_PLACE(type, name, traits) SOURCE_##type,
typedef enum { SOURCE_LIST(SOURCE_PLACE) SOURCE_TYPES } SourceType;

/* What a visit adds to a volume tally. score.h has the amounts, and model/tallies.c the units. */
typedef enum {
    SCORE_FLUENCE,
    SCORE_ABSORPTION,
    SCORE_PATH_LENGTH,
    /* A replay gives these: sums over the detected photons, with their weights at the detector. */
    SCORE_DETECTED_PATH,
    SCORE_DETECTED_SCATTERS,
    SCORE_DETECTED_MOMENTUM,
    SCORE_DETECTED_D_MUS, /* scatterings / mus - path */
    SCORE_KINDS
} Score;
enum { MAX_SCORES = 4 }; /* in one run */

/* What a binned tally adds up. The first three take the light that escapes, and the others look at
 * its tracks without disturbing it. */
typedef enum {
    TALLY_REFLECTANCE,   /* leaves by a surface that faces against the tally's direction */
    TALLY_TRANSMITTANCE, /* or along it */
    TALLY_CAMERA,        /* passes a thin lens. Its x and y are where it meets the focal plane */
    TALLY_FIBER,         /* crosses a disk against the tally's direction, within an aperture */
    TALLY_ABSORPTION,
    TALLY_FLUENCE
} TallyKind;

/* Escapes have all axes but the depth and the label, and a fibre only the time. The other two have
 * the radius and the depth, and absorption may have the label instead. */
typedef enum {
    AXIS_RADIUS, /* from the line through the tally's position along its direction */
    AXIS_X,
    AXIS_Y,
    AXIS_DEPTH,
    AXIS_ANGLE, /* of the escaped ray from that line: 0 is straight out of the body */
    AXIS_TIME,
    AXIS_LABEL,            /* from 1 */
    AXIS_SPATIAL_FREQUENCY /* always the last: each bin is a sum of w exp(-2 pi i f x) */
} AxisKind;
enum { MAX_AXES = 4 };

/* The grid's faces are numbered -x, -y, -z, +x, +y, +z. */
enum { FACES = 6 };
typedef enum { FACE_ABSORB, FACE_FRESNEL, FACE_MIRROR, FACE_CYCLIC } FaceRule;

/* The groups of columns that describe a detected photon; the bits are those of -w. */
enum {
    COLUMN_DETECTOR = 1,
    COLUMN_SCATTERS = 2,
    COLUMN_PATH = 4,
    COLUMN_MOMENTUM = 8,
    COLUMN_POSITION = 16,
    COLUMN_DIRECTION = 32,
    COLUMN_LAUNCH_WEIGHT = 64,
    COLUMN_STOKES = 128,
    COLUMN_LINEAGE = 256 /* B: the branch that it was */
};
/* Which branch a photon became at each of its splits, packed from the lowest bit. */
enum { LINEAGE_WORDS = 4, LINEAGE_BITS = 32 * LINEAGE_WORDS };

/* launched + roulette gain = the sum of the other energies up to the counts. */
typedef enum {
    ENERGY_LAUNCHED,
    ENERGY_ROULETTE_GAIN,
    ENERGY_ABSORBED,
    ENERGY_ESCAPED,                                 /* the first of six: one for each face */
    ENERGY_ESCAPED_INSIDE = ENERGY_ESCAPED + FACES, /* into label 0 within the grid */
    ENERGY_OUT_OF_TIME,
    ENERGY_CUT_SHORT,
    ENERGY_ROULETTE_LOSS,
    COUNT_MISSED_RAYS, /* rays that missed the volume and were drawn again */
    COUNT_TRAJECTORY_POINTS,
    /* The source's light that never entered, and so does not count as launched. */
    ENERGY_SPECULAR,
    ENERGY_MISSED,
    ACCOUNTS
} Account;

/* What a detector reads. After these come its weight in each gate, then weight x path (voxels)
 * in each medium from label 1. */
enum { READING_COUNT, READING_WEIGHT, READING_GATES };

/* Where the further readings start, if they are wanted. Each is a sum of the weight times: */
typedef struct {
    unsigned d_mus;       /* for each medium, scatterings / mus - path, in voxels */
    unsigned moments;     /* t and t^2, in TIME_UNIT */
    unsigned phasors;     /* for each frequency, the real and imaginary part of exp(-i omega t) */
    unsigned correlation; /* for each delay, the photon's g1 */
} ReadingPlaces;

/* A record is a row of 32-bit words, sorted by photon number and then by RECORD_ORDER. */
enum { RECORD_NUMBER_LOW, RECORD_NUMBER_HIGH, RECORD_ORDER, RECORD_KEY_WORDS };

/* A detected photon. The groups of Simulation.columns other than D follow in the order of their
 * bits; scatter counts are uint32 and the rest float. */
enum {
    DETECTED_SOURCE = RECORD_ORDER,       /* uint32: (case x bands + band) x sources + source */
    DETECTED_DETECTOR = RECORD_KEY_WORDS, /* int32, from 1; -1 for a face */
    DETECTED_WEIGHT,                      /* float, at the exit */
    DETECTED_TIME,                        /* float, s */
    DETECTED_COLUMNS
};

/* A point of a trajectory. RECORD_ORDER counts along the photon's path. */
enum {
    POINT_POSITION = RECORD_KEY_WORDS, /* 3 floats, grid coordinates */
    POINT_WEIGHT = POINT_POSITION + 3,
    POINT_SOURCE, /* uint32, from 0 */
    POINT_STOKES, /* 4 floats, with Simulation.trajectory_stokes */
};

#endif
