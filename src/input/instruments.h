/* The sources whose parameters have names and are in mm: fiber, diffuser, led and map. Power. */
#ifndef TURBID_INPUT_INSTRUMENTS_H
#define TURBID_INPUT_INSTRUMENTS_H

#include "input/reader.h"

/* The keys of Optode.Source that describe one. All but the last hold one number. */
typedef enum { PART_RADIUS, PART_NA, PART_LENGTH, PART_HALF_ANGLE, PART_SIZE, PARTS } Part;
extern const char *const PART_KEYS[PARTS];

/* As given, because a volume file may be the first to tell the size of a voxel. */
typedef struct Instrument {
    double values[PARTS][3];
    size_t counts[PARTS]; /* 0 if the key is absent */
} Instrument;

static inline bool is_instrument(SourceType type) {
    return type == SOURCE_FIBER || type == SOURCE_DIFFUSER || type == SOURCE_LED ||
           type == SOURCE_MAP;
}

/* These emit from within the body, so Optode.Snap leaves them where they are. */
static inline bool is_embedded(SourceType type) {
    return type == SOURCE_DIFFUSER || type == SOURCE_MAP;
}

/* Takes one source's value of each key, and refuses those that its type does not have. */
void read_instrument(const Field fields[PARTS], SourceType type, Instrument *instrument);
/* Fills in a source's parameters, once the voxels and any map are known. */
void size_instrument(const Scene *scene, const Instrument *instrument, Source *source);
/* Adds the keys that were given to Optode.Source. False when out of memory. */
bool write_instruments(const Provenance *given, cJSON *object);

/* Steps of the reader, for after the body and after place_optodes. */
bool read_map(Reader *reader);
bool check_instruments(Reader *reader);
bool check_power(Reader *reader);

#endif
