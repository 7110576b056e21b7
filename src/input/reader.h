/* The steps that turn an Input into a Simulation, in the order in which they run. */
#ifndef TURBID_INPUT_READER_H
#define TURBID_INPUT_READER_H

#include "input/keys.h"
#include "model/simulation.h"

#include <stdatomic.h>

typedef enum {
    MEDIA_BYTE,
    MEDIA_SHORT,
    MEDIA_INTEGER,
    MEDIA_ASGN_FLOAT,
    MEDIA_SVMC,
    MEDIA_MIXLABEL,
    MEDIA_LABELPLUS,
    MEDIA_MUAMUS_FLOAT,
    MEDIA_MUA_FLOAT,
    MEDIA_MUAMUS_HALF,
    MEDIA_ASGN_BYTE,
    MEDIA_MUAMUS_SHORT,
    MEDIA_FORMATS
} MediaFormat;

/* What the user gave, where the Simulation holds something derived from it. */
typedef struct Provenance {
    Medium *media;   /* before Mie theory replaced the rows */
    Source *sources; /* all of them, whichever run */
    uint32_t source_count;
    MediaFormat format;
    Tensor records; /* of a format other than plain labels: column-major [channel, x, y, z] */
    cJSON *shapes;  /* when they alone made the volume */
    bool painted;   /* shapes made or changed the volume */
    char *root_path, *kernel_file;

    Input *settings;     /* the input without its volume */
    Simulation *lender;  /* held, if the volume, `records` and `shapes` are that one's */
    atomic_uint holders; /* the caller, and the inputs and simulations that share the volume */
} Provenance;

typedef struct {
    const Input *input;
    Simulation *simulation;
    Log *log;
    Field document, session, domain, optode, source;
    double origin; /* what the user calls the grid's corner, on each axis */
} Reader;

bool read_session(Reader *reader);
bool read_execution(Reader *reader);
bool read_time(Reader *reader);
bool read_media(Reader *reader);
bool read_detectors(Reader *reader);
bool read_sources(Reader *reader);
bool read_pattern(Reader *reader);
bool read_polarisation(Reader *reader);
bool choose_sources(Reader *reader);
bool settle_outputs(Reader *reader);
bool read_volume(Reader *reader);
bool check_combinations(Reader *reader);
bool check_geometry(Reader *reader);

/* The path of a file that the document names: under `root` (or NULL) in the working directory,
 * then in the input's folder, and last in that folder itself. Release with free(). */
char *find_file(const Reader *reader, Field name, const char *root);
/* Reads [x, y, z] or [x, y, z, focal length]. */
void read_direction(Field field, double direction[3], double *focal_length);

#endif
