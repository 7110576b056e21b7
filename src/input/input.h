/* An input before validation: one document, and what cannot be written in it. */
#ifndef TURBID_INPUT_INPUT_H
#define TURBID_INPUT_INPUT_H

#include "formats/jdata/array.h"
#include "formats/jdata/members.h"
#include "model/sensitivity.h"

/* The seed of the benchmarks, and of a document without a Session. */
#define STANDARD_SEED 1648335518

typedef struct turbid_input {
    cJSON *document;
    char *folder;   /* of its file, with the last slash; NULL if it came from none */
    cJSON *paints;  /* lists of shapes to paint over the volume, in order */
    cJSON *remarks; /* warnings from parsing, held until it is known whether they are errors */
    bool recorded;  /* stored or resumed: it has run before, so only what cannot run is refused */
    /* From memory; `data` is NULL where there is none. */
    Tensor volume;  /* column-major [channel, x, y, z] */
    Tensor pattern; /* column-major [pattern, first edge, second, third] */
    Tensor seeds;
    struct turbid_simulation *base; /* held, if the input takes its volume from that one */
    /* If it is a part of a sensitivity matrix. Its optodes then count from 0. */
    const Sensitivity *whole;
    const SensitivityPart *part;
} Input;

/* JSON or the legacy format. `path` names the file that the text came from, or is NULL. */
Input *input_from_text(const char *text, const char *path, Log *log);
Input *input_from_json(const char *json, Log *log);
void input_free(Input *input);
/* turbid.h describes these three. */
bool input_merge(Input *input, const char *json, Log *log);
bool input_paint(Input *input, const char *json, Log *log);
bool input_set_array(Input *input, const char *key, turbid_type type, int rank, const size_t *shape,
                     const ptrdiff_t *strides, const void *data, Log *log);
/* Holds a warning, and frees its text. */
void add_remark(Input *input, char *text);

/* Parses an object, and moves keys such as "Session.Photons" into their sections, under their
 * own names. */
cJSON *parse_document(Input *input, const char *text, const char *name, Log *log);
/* Turns JData arrays into lists wherever a list is expected. */
bool expand_small_arrays(cJSON *document, Log *log);

#endif
