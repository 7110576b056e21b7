/* A reader for each format of Domain.VolumeFile, and the steps that they share. A grid is a
 * column-major Tensor [channel, x, y, z]. */
#ifndef TURBID_FORMATS_VOLUME_READER_H
#define TURBID_FORMATS_VOLUME_READER_H

#include "compat/media_formats.h"
#include "formats/nifti_frame.h"

typedef struct {
    const Simulation *simulation; /* whose grid it is; NULL for any other volume */
    const char *path;
    const char *part; /* the dataset or variable that follows a colon, or NULL */
    MediaFormat format;
    bool row_major;
    const size_t *size; /* Domain.Dim, or zeros */
    Log *log;
} VolumeRequest;

/* A grid, or a document with Shapes. */
typedef struct {
    Tensor grid;
    cJSON *document;
    Placement placement;
    VoxelSize voxel_size; /* if the file states it apart from its placement; otherwise zeros */
    bool unit_unknown;    /* its lengths are in a unit that NIfTI lacks */
    char part[200];       /* the dataset or variable that was read */
    const char *order;    /* of its axes, in words; NULL for [x, y, z] */
} VolumeFile;

typedef bool VolumeReader(const VolumeRequest *request, VolumeFile *file);
VolumeReader read_nifti, read_jnifti, read_hdf5_volume, read_matlab_volume, read_numpy_volume;
/* A MATLAB file of version 7.3. */
VolumeReader read_matlab_hdf5;
/* check_volume_shape for file->grid, after refusing channels that come first. */
bool check_matlab_shape(const VolumeRequest *request, VolumeFile *file);

/* The other file of a .hdr and .img pair, which may not exist; NULL for any other name. */
char *nifti_twin(const char *path, Log *log);
/* Applies a NIfTI header's scaling to a grid. A slope of 0 or NaN means none. */
bool rescale(const VolumeRequest *request, Tensor *grid, double slope, double offset);

/* The arrays of a file that could be the volume. */
typedef struct {
    int count;
    char names[600];
} Candidates;
void add_candidate(Candidates *found, const char *parent, const char *separator, const char *name);
/* Always false. `kind` is "dataset" or "variable". */
bool refuse_candidates(const VolumeRequest *request, const Candidates *found, const char *kind);

/* Refuses an array [x, y, z] or [x, y, z, channel] that is too large, or whose tally is, before
 * anything is allocated for it. Gives it four axes. */
bool check_volume_shape(const Simulation *simulation, Tensor *array, const char *name, Log *log);
/* Turns such an array into a grid. */
bool make_grid(Tensor *array, Log *log);
/* The same where a voxel's channels lie together, with x fastest or, if `row_major`, z. */
bool grid_of_records(Tensor *array, bool row_major, Log *log);
bool read_jdata_volume(const Simulation *simulation, const cJSON *item, const char *name,
                       Tensor *grid, Log *log);

#endif
