/* MCX's media formats (Domain.MediaFormat): how a voxel's record gives its label and properties.
 * A grid is a column-major Tensor [channel, x, y, z] of such records. */
#ifndef TURBID_COMPAT_MEDIA_FORMATS_H
#define TURBID_COMPAT_MEDIA_FORMATS_H

#include "formats/jdata/array.h"
#include "model/scene.h"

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

/* In the order of MediaFormat and of Property. Both end with NULL. */
extern const char *const MEDIA_FORMAT_NAMES[], *const MEDIUM_KEYS[];

typedef struct {
    int code; /* of -K */
    Element element;
    size_t channels;
    uint32_t media_rows; /* that it needs */
} FormatLayout;
extern const FormatLayout FORMAT_LAYOUTS[MEDIA_FORMATS];

static inline size_t record_bytes(MediaFormat format) {
    return element_bytes(FORMAT_LAYOUTS[format].element) * FORMAT_LAYOUTS[format].channels;
}

/* Fills Scene.volume from a grid, and may take over the data of a grid of plain labels. Under a
 * label format, a grid with several channels names its own format by its type. */
bool decode_grid(Scene *scene, Tensor *grid, MediaFormat *format, Log *log);
/* Refuses a table of media that is too short for the format, or completes it. */
bool settle_media_rows(Scene *scene, MediaFormat format, Log *log);
/* Stores the labels in 1 or 2 bytes each; they must fit. */
bool set_label_bytes(Volume *volume, int bytes, Log *log);
bool convert_to_single(Tensor *array, Log *log);

#endif
