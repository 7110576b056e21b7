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

/* What Domain.VolumeFile holds: a grid, or a document with Shapes. */
typedef struct {
    Tensor grid;
    cJSON *document;
    double voxel_mm[3]; /* zeros unless the file tells */
    bool unit_unknown;  /* it does tell, but in a unit that NIfTI lacks */
} VolumeFile;

/* `size` is Domain.Dim, or zeros. */
bool read_volume_file(const Reader *reader, MediaFormat format, const size_t size[3],
                      VolumeFile *file);
bool read_nifti(const Simulation *simulation, const char *path, VolumeFile *file, Log *log);
/* Applies a NIfTI header's scaling. A slope of 0 or NaN means none. */
bool rescale(Tensor *array, double slope, double offset, Log *log);
/* The dataset's `name` may be NULL if the file has only one volume. */
bool read_hdf5_volume(const Simulation *simulation, const char *path, const char *name,
                      bool row_major, const size_t size[3], Tensor *grid, Log *log);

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
/* Stores the labels in 1 or 2 bytes each; they must fit. */
bool set_label_bytes(Volume *volume, int bytes, Log *log);

/* Paints a list of shapes. Without a volume or a Grid, it starts from label 1 in `size`. */
bool paint_shapes(const Reader *reader, Field list, const size_t size[3]);

#endif
