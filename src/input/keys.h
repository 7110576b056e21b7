/* The keys and the names that a document may use. Every list ends with NULL. */
#ifndef TURBID_INPUT_KEYS_H
#define TURBID_INPUT_KEYS_H

#include "compat/media_formats.h"
#include "input/fields.h"

typedef enum {
    KEY_SWITCH,
    KEY_LEVEL, /* a switch with further settings above 1 */
    KEY_INTEGER,
    KEY_REAL,
    KEY_CHOICE,  /* its value is the index of a name; with a range, the index may stand for it */
    KEY_LETTERS, /* its value has a bit for each */
    KEY_TEXT,
    KEY_REALS,
    KEY_SECTION, /* an object whose keys are rows too */
    KEY_COMPOUND /* a structure with a reader of its own */
} KeyType;

typedef enum {
    EFFECT_NONE,   /* it names or places the work */
    EFFECT_RESULT, /* it changes the result, but no photon's part in the tally */
    EFFECT_PHYSICS /* two runs that differ in it cannot be joined */
} KeyEffect;

/* The C type of the member that holds a key. */
typedef enum {
    STORE_NOTHING,
    STORE_BOOL,
    STORE_INT,
    STORE_UNSIGNED,
    STORE_UINT64,
    STORE_DOUBLE,
    STORE_TEXT /* NULL for none, and for the first name of a choice */
} KeyStorage;

typedef struct {
    const char *path;
    KeyType type;
    KeyEffect effect;
    Range range;
    double usual; /* the default; NaN if there is none, or if it depends on other keys */
    const char *const *names;
    const char *letters;
    KeyStorage storage;
    bool stated;   /* in every dump: MCX's keys, and any whose default has ever changed */
    size_t offset; /* in the Simulation */
    struct {
        const char *topic, *letter, *name, *value; /* as --help shows them */
    } flag;
    const char *pmcx;
    double pmcx_per_unit; /* where pmcx has another unit */
    const char *help;
} Key;

extern const Key KEYS[];

/* The keys within compound ones. A test holds the JSON Schema to these lists. */
extern const char *const SPHERES_KEYS[];
extern const char *const PATTERN_KEYS[], *const DETECTOR_KEYS[], *const LAYER_KEYS[];
extern const char *const PROBE_KEYS[], *const SENSITIVITY_KEYS[];
/* Each in the order of its enumeration. */
extern const char *const SOURCE_NAMES[], *const SHAPE_NAMES[];
extern const char *const OUTPUT_FORMAT_NAMES[];

/* The row of a path, which must have one. */
const Key *key_at(const char *path);
/* The last part of its path, and the path of its section, which is empty at the top level. */
const char *key_name(const Key *key);
Excerpt key_home(const Key *key);
Field key_field(Field document, const char *path);
/* The checked value of any type up to KEY_LETTERS, or its default. */
double key_value(Field document, const char *path);

/* Checks the sections' keys, and fills every member that the table names. */
bool read_keys(Field document, Simulation *simulation);
void free_keys(Simulation *simulation);
/* The JSON of a value of any type up to KEY_LETTERS. */
cJSON *key_json(const Key *key, double value);
/* The value of a key's member, unless that is STORE_TEXT. */
double member_value(const Key *key, const Simulation *simulation);
const char *member_text(const Key *key, const Simulation *simulation);

/* Gives their own names to keys that are called as their flag or their pmcx field is. */
void respell_keys(cJSON *document);
/* Keys that annotate a document and mean nothing to us. */
bool is_remark_key(const char *key);
/* Refuses anything but an object, a key with two values, and a misspelling of one that is absent.
 * Warns of other unknown keys. Null is refused in place of a real number, and otherwise warned of.
 */
void check_keys(Field object, const char *const *known);
/* Refuses every unknown key too, where passing over one would leave out an absorber or an axis. */
void require_known_keys(Field object, const char *const *known);

/* The table as JSON, for other programs. Release with free(). */
char *describe_keys(void);

#endif
