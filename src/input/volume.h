/* Volumes: where they come from, and how their records become labels and properties.
 * A "grid" is a column-major Tensor [channel, x, y, z]. */
#ifndef TURBID_INPUT_VOLUME_H
#define TURBID_INPUT_VOLUME_H

#include "input/reader.h"

/* Refuses a volume that is too large, or whose tally is, before anything is allocated for it. */
bool grid_fits(const Simulation *simulation, const size_t size[3], Log *log);
/* The same for the header of an array [x, y, z] or [x, y, z, channel]; gives it four axes. */
bool check_volume_shape(const Simulation *simulation, Tensor *array, const char *name, Log *log);
/* Turns such an array into a grid. */
bool make_grid(Tensor *array, Log *log);
/* The same where a voxel's channels lie together, with x fastest or, if `row_major`, z. */
bool grid_of_records(Tensor *array, bool row_major, Log *log);
bool read_jdata_volume(const Simulation *simulation, Field field, Tensor *grid);

/* An array's own size replaces Domain.Dim, `size`. The same sizes in another order are refused. */
bool check_axis_order(const Tensor *grid, const size_t size[3], const char *name, Log *log);
bool convert_to_single(Tensor *array, Log *log);

/* How a mask (-M) is told from plain labels: by NIfTI's intent_name, and by JNIfTI's top bit. */
#define MASK_INTENT "labels, marks"
#define MASK_DETECTOR_BIT 0x80000000u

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

Range property_range(Property property);
/* Fills Simulation.volume from a grid, whose data it may take over. Under a label format, a grid
 * with several channels names its own format by its type. */
bool decode_grid(Simulation *simulation, Tensor *grid, MediaFormat format, Log *log);
/* Refuses a table of media that is too short for the format, or completes it. */
bool settle_media_rows(Scene *scene, MediaFormat format, Log *log);
/* Surveys the voxels, narrows the labels and gives the serial number. Nothing changes it after. */
bool finish_volume(Volume *volume, Log *log);
/* Stores the labels in 1 or 2 bytes each; they must fit. */
bool set_label_bytes(Volume *volume, int bytes, Log *log);

/* Paints a list of shapes. Without a volume or a Grid, it starts from label 1 in `size`. */
bool paint_shapes(const Reader *reader, Field list, const size_t size[3]);

#endif
