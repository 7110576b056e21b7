/* What is simulated: the body, the light that falls on it, and the detectors. Lengths are in voxels
 * and grid coordinates unless a comment gives another unit. */
#ifndef TURBID_MODEL_SCENE_H
#define TURBID_MODEL_SCENE_H

#include "base/log.h"
#include "model/names.h"

#include <math.h>
#include <string.h>

#define LIGHT_SPEED 299792458000.0 /* mm/s */

typedef struct {
    double mua, mus; /* 1/mm */
    double g, n;
} Medium;

typedef enum { PROPERTY_MUA, PROPERTY_MUS, PROPERTY_G, PROPERTY_N, PROPERTIES } Property;

typedef struct {
    uint8_t other;  /* the second label */
    uint16_t share; /* its probability, of 32767 */
} MixedVoxel;

/* From a voxel's numbers (i, j, k, 1), counted from 0, to its centre in the world, in mm. */
typedef struct {
    double rows[3][4];
} Affine;

/* Where the grid lies. It is no physics: it only passes from the input to the output. NIfTI has
 * two forms of it, and programs differ in which they prefer, so both are kept. */
typedef struct {
    bool known;
    Affine affine;              /* the sform, or without one the qform */
    Affine qform;               /* without one, the header's voxel sizes */
    int sform_code, qform_code; /* NIFTI_XFORM_; 0 if the header has no such form */
    int unit;                   /* NIFTI_UNITS_ of the header */
} Placement;

/* What one pass over the voxels found, so that a run need not look at them again. */
typedef struct {
    uint32_t largest_label;
    bool has_open_outside;                     /* some voxel is wholly the outside, and no cavity */
    bool has_outside;                          /* some voxel has label 0 */
    float least[PROPERTIES], most[PROPERTIES]; /* of each array in Volume.property */
} VolumeSurvey;

/* A label-0 region that is closed on all sides: clear space with the index of the outside. */
#define CAVITY_LABEL UINT32_MAX

/* A voxel that a surface passes through. The surface is where the trilinear interpolant of `field`
 * is 0, so it is continuous from one such voxel to the next if they agree on their corners. */
typedef struct {
    uint32_t voxel;
    uint32_t label[2]; /* where the field is at most 0, and above 0; one may be 0 or CAVITY_LABEL */
    uint32_t donor[2]; /* the voxel whose own properties each side has, if voxels have any */
    int16_t field[8];  /* at the corner (x, y, z) = (i & 1, i >> 1 & 1, i >> 2), in any scale */
    float lit_share;   /* of its volume that is not the outside */
} Cut;

typedef enum { VOXEL_WHOLE, VOXEL_CUT, VOXEL_CAVITY } VoxelKind;

/* How the body differs from its staircase of voxels. Volume.labels stay as they were given. */
typedef struct {
    uint8_t *kinds; /* a VoxelKind for each voxel; NULL if all are whole */
    Cut *cuts;      /* by rising voxel */
    size_t cut_count;
    bool has_cavity;
} Surface;

/* Every array has one entry a voxel, x fastest. At most one of property and mixed is used. */
typedef struct {
    uint32_t size[3];
    int label_bytes; /* 1, or 2 if there are labels above 255 */
    void *labels;    /* 0 is the outside; formats without labels use 1 for all the rest */
    float *property[PROPERTIES]; /* where not NULL, it replaces the label's value (same units) */
    VolumeSurvey survey;
    MixedVoxel *mixed;
    bool labelled; /* false for formats without labels, which have no per-medium columns */
    Surface surface;
    Placement placement;
    /* Unique in the process, so that a device can tell the volume that it holds. 0: unknown. */
    uint64_t serial;
} Volume;

/* A type uses those parameters that name it, and leaves the others 0. Angles are in radians. */
typedef struct {
    SourceType type;
    uint32_t uniform_in_angle; /* cone: and not in solid angle */
    double position[3];
    double direction[3]; /* unit */
    double focal_length; /* 0 collimated (+inf is stored as 0), NaN isotropic, -inf Lambertian */
    double weight;
    double edge1[3], edge2[3]; /* of a rectangle; the first alone for a line, a slit or a box */
    double counts[3];          /* of pixels or beams along the edges */
    double radius, inner_radius, sector_start, sector_end; /* of a round beam; Gaussian: 1/e^2 */
    double half_angle;                                     /* of a cone or a line's fan */
    double waist_distance, rayleigh_range;                 /* of a hyperboloid */
    double cycles[2], phase[2]; /* of a sine pattern along each edge, in turns */
    double floor_share;         /* 1 - its depth of modulation */
    double spread[2];           /* of a slit's rays, across it and along it */
    /* These three are centred on their position. A fibre has a radius, and fills its aperture with
     * even radiance. A diffuser is a cylinder along its direction, all of which emits
     * isotropically. An LED has a radius or a size, and an intensity of cos^m that is halved at
     * `half_angle`. */
    double aperture; /* n sin(angle) */
    double length;
    double size[2]; /* across and up, in the transverse frame */
    /* A map fills the box from its position to position + edge1, in proportion to Scene.pattern. */
    double landing[3]; /* where its central ray meets the tissue; set if a binned tally needs it */
} Source;

#define SOURCE_TRAITS(type, name, traits) traits,
static inline bool source_has(SourceType type, unsigned trait) {
    static const unsigned all[] = {SOURCE_LIST(SOURCE_TRAITS)};
    return all[type] & trait;
}

typedef struct {
    double position[3];
    double radius;       /* negative: an exclusion ball */
    double direction[3]; /* unit, pointing into the tissue; zeros if not given */
    double focal_length; /* of the source that stands for it in an adjoint run */
    double aperture;     /* largest n sin(angle) of the exit ray from -direction, or from the exit
                            face's normal when there is no direction; 0 accepts every angle */
} Detector;

typedef struct {
    double *values;
    size_t count; /* 0: none */
} Table;

enum { MIE_ANGLES = 2048 };
/* The scattering matrix of one medium's spheres, at theta = pi i / (MIE_ANGLES - 1). */
typedef struct {
    float s12, s33, s43; /* each divided by S11 */
    float cumulative;    /* the share of S11 sin(theta) below this angle: 0 at first, 1 at last */
} MieEntry;

typedef struct {
    double mua, radius, density, sphere_index, medium_index; /* 1/mm, um, 1/um^3 */
} Spheres;

typedef struct {
    double thickness; /* the last may be infinite */
    uint32_t label;   /* not 0 */
} Layer;

typedef struct {
    double mua;      /* 1/mm; the excitation's Medium.mua includes it */
    double yield;    /* photons emitted for each one absorbed */
    double lifetime; /* s */
    uint32_t band;   /* from 1; 0 if the medium has no fluorophore */
} Fluorophore;

typedef enum { CASES_UNLISTED, CASES_BY_WAVELENGTH, CASES_BY_NUMBER } CaseAxis;

/* Every photon runs once in each *case*, with that case's media and the same random numbers. Light
 * is in *band* 0 until a fluorophore emits it anew. All zeros mean one case and one band. */
typedef struct {
    CaseAxis axis;
    uint32_t count, bands;
    /* [case][band][label], or NULL. Scene.media is a copy of the first. Row 0 is the same in all.
     */
    Medium *media;
    Fluorophore *fluorophores; /* [case][label], or NULL */
    double *wavelengths_nm;    /* [case][band], or NULL; 0 where it is unknown */
} Cases;

/* Positions and the edges of sources are in grid coordinates. Directions are true ones, and every
 * other length counts in units of `voxel_mm`. */
typedef struct {
    Volume volume;
    double voxel_mm;  /* a voxel's shortest edge */
    double aspect[3]; /* each edge over that; zeros are read as 1 by edge_of() */
    /* If there are any, they are the body: from z = 0 on, and endless sideways. The volume then
     * only sizes the tally, in which an axis of one voxel collects the light from all along it. */
    Layer *layers;
    uint32_t layer_count;
    Medium *media; /* row 0 is the outside */
    uint32_t media_count;
    Table phase_table;   /* the inverse distribution of cos(theta), without the end knots */
    Table *phase_tables; /* the same for each label, or NULL. One that is not empty comes first */
    Cases cases;
    uint32_t isotropic_after; /* scatterings before the similarity relation; UINT32_MAX: never */
    bool fresnel;             /* at interfaces inside the grid */
    bool staircase;           /* surfaces follow the voxels, and every label 0 ends a photon */
    FaceRule faces[FACES];
    double min_weight;   /* roulette threshold; 0: off */
    uint64_t max_events; /* a photon is cut short after this many */

    Source *sources; /* those that run: a selected one alone, or with the detectors appended */
    uint32_t source_count;
    uint32_t adjoint_sources; /* how many of them, at the end, stand for detectors */
    float *pattern; /* pattern number fastest, then the source's first, second and third edge */
    uint32_t pattern_size[3];
    uint32_t pattern_count;   /* above 1: the patterns share the photons */
    Table angle_table;        /* theta / pi */
    bool specular;            /* light from outside is refracted and partly reflected */
    bool specular_on_surface; /* a source exactly on it is outside, whichever way it faces */
    bool void_time;           /* its flight to the tissue takes time */
    uint32_t max_void_steps;
    double frequency; /* Hz */
    double power;    /* W that fall from a source of weight 1; 0: results are per launched energy */
    double duration; /* s; 0 if no dose is wanted */

    Spheres *spheres; /* polarised light: media_count - 1 rows, otherwise NULL */
    MieEntry *mie;    /* MIE_ANGLES entries for each of those rows */
    double wavelength_nm;
    double stokes[4];

    Detector *detectors;
    uint32_t detector_count;
    bool detecting_faces[FACES];
    /* A source and a detector, from 0, for each adjoint Jacobian; NULL for all pairs. */
    uint32_t (*pairs)[2];
    size_t pair_count;
} Scene;

static inline uint32_t case_count(const Scene *scene) {
    return scene->cases.count ? scene->cases.count : 1;
}

static inline uint32_t band_count(const Scene *scene) {
    return scene->cases.bands ? scene->cases.bands : 1;
}

static inline Medium *case_media(const Scene *scene, size_t number, size_t band) {
    if (!scene->cases.media)
        return scene->media;
    return scene->cases.media + (number * band_count(scene) + band) * scene->media_count;
}

/* In nm; 0 if it is unknown. */
static inline double case_wavelength(const Scene *scene, size_t number, size_t band) {
    const double *listed = scene->cases.wavelengths_nm;
    return listed ? listed[number * band_count(scene) + band] : scene->wavelength_nm;
}

/* The scene of one case alone. It shares all its arrays. */
static inline Scene scene_of_case(const Scene *scene, size_t number) {
    Scene alone = *scene;
    Cases *cases = &alone.cases;
    alone.media = case_media(scene, number, 0);
    cases->count = 1;
    cases->media = cases->media ? alone.media : NULL;
    if (cases->fluorophores)
        cases->fluorophores += number * scene->media_count;
    if (cases->wavelengths_nm)
        cases->wavelengths_nm += number * band_count(scene);
    return alone;
}

static inline size_t volume_voxels(const Volume *volume) {
    return (size_t)volume->size[0] * volume->size[1] * volume->size[2];
}

static inline uint32_t volume_label(const Volume *volume, size_t voxel) {
    if (volume->label_bytes == 1)
        return ((const uint8_t *)volume->labels)[voxel];
    return ((const uint16_t *)volume->labels)[voxel];
}

/* A 2-D domain is one voxel thick along exactly one axis. */
static inline bool volume_is_flat(const Volume *volume) {
    return (volume->size[0] == 1) + (volume->size[1] == 1) + (volume->size[2] == 1) == 1;
}

static inline bool volume_holds(const Volume *volume, const int64_t at[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (at[axis] < 0 || at[axis] >= volume->size[axis])
            return false;
    return true;
}

static inline size_t volume_voxel_at(const Volume *volume, const int64_t at[3]) {
    return (size_t)((at[2] * volume->size[1] + at[1]) * volume->size[0] + at[0]);
}

/* 0, the outside, beyond the grid. */
static inline uint32_t volume_label_at(const Volume *volume, const int64_t at[3]) {
    return volume_holds(volume, at) ? volume_label(volume, volume_voxel_at(volume, at)) : 0;
}

/* No part of it is tissue or a cavity, so what is tallied there is light that has escaped. */
static inline bool voxel_is_outside(const Volume *volume, size_t voxel) {
    const uint8_t *kinds = volume->surface.kinds;
    return volume_label(volume, voxel) == 0 && !(kinds && kinds[voxel] != VOXEL_WHOLE);
}

static inline double edge_of(const Scene *scene, int axis) {
    return scene->aspect[axis] > 0 ? scene->aspect[axis] : 1;
}

static inline Medium cavity_medium(const Scene *scene) {
    return (Medium){0, 0, 1, scene->media[0].n};
}

static inline bool can_detect(const Scene *scene) {
    bool can = scene->detector_count > 0;
    for (int face = 0; face < FACES; face++)
        can |= scene->detecting_faces[face];
    return can;
}

static inline Medium voxel_medium(const Scene *scene, size_t voxel) {
    float *const *own = scene->volume.property;
    Medium row = scene->media[volume_label(&scene->volume, voxel)];
    return (Medium){own[PROPERTY_MUA] ? own[PROPERTY_MUA][voxel] : row.mua,
                    own[PROPERTY_MUS] ? own[PROPERTY_MUS][voxel] : row.mus,
                    own[PROPERTY_G] ? own[PROPERTY_G][voxel] : row.g,
                    own[PROPERTY_N] ? own[PROPERTY_N][voxel] : row.n};
}

#endif
