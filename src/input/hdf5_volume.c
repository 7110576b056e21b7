/* A volume in an HDF5 dataset: [z, y, x], as our results and MATLAB's arrays are stored, or
 * [x, y, z] with Domain.RowMajor. Channels come last. */
#include "input/volume.h"

#include "base/hdf5_guard.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    int count;
    char names[600];
} Candidates;

static herr_t note_volume(hid_t group, const char *name, const H5L_info_t *link, void *user) {
    Candidates *found = user;
    int rank = 0;
    if (link->type == H5L_TYPE_HARD && H5LTget_dataset_ndims(group, name, &rank) >= 0 &&
        (rank == 3 || rank == 4)) {
        size_t used = strlen(found->names);
        (void)snprintf(found->names + used, sizeof found->names - used, "%s/%s",
                       found->count++ ? ", " : "", name);
    }
    return 0;
}

static hid_t open_dataset(hid_t file, const char *path, const char *name, Log *log) {
    hid_t dataset = name ? H5Dopen2(file, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (dataset >= 0)
        return dataset;
    Candidates found = {0};
    (void)H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_volume, &found);
    if (!name && found.count == 1)
        dataset = H5Dopen2(file, found.names, H5P_DEFAULT);
    if (dataset < 0)
        (void)complain(
            log, "%s%s%s names no single dataset: write %s:/NAME; those of 3 or 4 axes are: %s",
            path, name ? ":" : "", name ? name : "", path, found.count ? found.names : "none");
    return dataset;
}

/* The type to read as, which the caller closes. Half precision is widened by the library. */
static hid_t memory_type(hid_t dataset, Element *element) {
    hid_t stored = H5Dget_type(dataset);
    H5T_class_t kind = H5Tget_class(stored);
    size_t bytes = H5Tget_size(stored);
    hid_t type = H5I_INVALID_HID;
    if (kind == H5T_FLOAT) {
        *element = bytes <= sizeof(float) ? ELEMENT_SINGLE : ELEMENT_DOUBLE;
        type = H5Tcopy(bytes <= sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
    } else if (kind == H5T_INTEGER || kind == H5T_ENUM) {
        const hid_t natives[] = {H5T_NATIVE_UINT8,  H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                                 H5T_NATIVE_UINT64, H5T_NATIVE_INT8,   H5T_NATIVE_INT16,
                                 H5T_NATIVE_INT32,  H5T_NATIVE_INT64};
        int first = H5Tget_sign(stored) == H5T_SGN_2 ? ELEMENT_INT8 : ELEMENT_UINT8;
        *element = (Element)(first + (bytes > 1) + (bytes > 2) + (bytes > 4));
        type = H5Tcopy(natives[*element]);
    }
    (void)H5Tclose(stored);
    return type;
}

static bool read_shape(hid_t dataset, const char *path, size_t shape[4], Log *log) {
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_ndims(space);
    hsize_t sizes[4] = {1, 1, 1, 1};
    bool read = (rank == 3 || rank == 4) && H5Sget_simple_extent_dims(space, sizes, NULL) == rank;
    (void)H5Sclose(space);
    for (int axis = 0; axis < 4; axis++)
        shape[axis] = sizes[axis];
    return read || complain(log, "%s: the dataset has %d axes; a volume has 3 or 4", path, rank);
}

static bool read_dataset(const Simulation *simulation, hid_t dataset, const char *path,
                         bool row_major, const size_t size[3], Tensor *grid, Log *log) {
    *grid = (Tensor){.rank = 4};
    size_t *shape = grid->shape;
    if (!read_shape(dataset, path, shape, log))
        return false;
    if (!row_major && shape[0] != shape[2] && memcmp(shape, size, 3 * sizeof *size) == 0) {
        notice(log, "%s is read as [x, y, z], since that is what fits Domain.Dim", path);
        row_major = true;
    }
    if (!row_major)
        memcpy(shape, (size_t[]){shape[2], shape[1], shape[0]}, 3 * sizeof *shape);
    hid_t type = memory_type(dataset, &grid->type);
    if (type < 0)
        return complain(log, "%s: the dataset must hold integers or real numbers", path);
    if (check_volume_shape(simulation, grid, path, log))
        grid->data = allocate(log, array_count(grid), element_bytes(grid->type), path);
    if (grid->data && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, grid->data) < 0)
        log_error(log, TURBID_FILE_ERROR,
                  "cannot read the dataset in %s: it is damaged, or needs a "
                  "compression plug-in",
                  path);
    (void)H5Tclose(type);
    return all_well(log) && grid_of_records(grid, row_major, log);
}

bool read_hdf5_volume(const Simulation *simulation, const char *path, const char *name,
                      bool row_major, const size_t size[3], Tensor *grid, Log *log) {
    Hdf5Guard guard = hdf5_enter();
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        log_error(log, TURBID_FILE_ERROR, "cannot open %s as an HDF5 file", path);
    hid_t dataset = file < 0 ? H5I_INVALID_HID : open_dataset(file, path, name, log);
    bool read = dataset >= 0 && read_dataset(simulation, dataset, path, row_major, size, grid, log);
    if (dataset >= 0)
        (void)H5Dclose(dataset);
    if (file >= 0)
        (void)H5Fclose(file);
    hdf5_leave(guard);
    return read;
}
