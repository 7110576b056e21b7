/* A volume in an HDF5 dataset: [z, y, x], as our results are stored, or
 * [x, y, z] with Domain.RowMajor. Channels come last, except in a .mat file, which has every axis
 * reversed. */
#include "formats/volume_reader.h"

#include "formats/h5_objects.h"

#include <hdf5_hl.h>
#include <stdio.h>

typedef struct {
    char text[200];
} Cause;

static herr_t note_cause(unsigned depth, const H5E_error2_t *error, void *user) {
    Cause *cause = user;
    if (depth == 0 && error->desc)
        (void)snprintf(cause->text, sizeof cause->text, "%s", error->desc);
    return 0;
}

/* Why HDF5's last call failed. */
static Cause last_cause(void) {
    Cause cause = {"no cause is given"};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, &cause);
    return cause;
}

/* Always false. */
static bool refuse_undecodable(const VolumeRequest *request, const char *name) {
    return fail(request->log, TURBID_FILE_ERROR,
                "HDF5 %d.%d cannot decode %s%s%s (%s): it is damaged, or uses the features of a "
                "later version",
                H5_VERS_MAJOR, H5_VERS_MINOR, request->path, *name ? ":" : "", name,
                last_cause().text);
}

typedef struct {
    const VolumeRequest *request;
    Candidates found;
} Search;

/* A dataset that cannot be decoded may be the volume, so the search fails on it. */
static herr_t note_volume(hid_t group, const char *name, const H5L_info_t *link, void *user) {
    Search *search = user;
    if (link->type != H5L_TYPE_HARD || *name == '#') /* MATLAB's store of cells */
        return 0;
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0) {
        (void)refuse_undecodable(search->request, name);
        return 1;
    }
    int rank = 0;
    if (H5Iget_type(object) == H5I_DATASET && H5LTget_dataset_ndims(group, name, &rank) >= 0 &&
        (rank == 3 || rank == 4))
        add_candidate(&search->found, "", "/", name);
    (void)H5Oclose(object);
    return 0;
}

/* `name` may be NULL if the file has only one volume. */
static hid_t open_dataset(const VolumeRequest *request, hid_t file, const char *name) {
    hid_t dataset = name ? H5Dopen2(file, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (dataset >= 0)
        return dataset;
    Search search = {.request = request};
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note_volume, &search) < 0)
        (void)refuse_undecodable(request, "");
    if (!all_well(request->log))
        return H5I_INVALID_HID;
    if (!name && search.found.count == 1)
        dataset = H5Dopen2(file, search.found.names, H5P_DEFAULT);
    if (dataset < 0)
        (void)refuse_candidates(request, &search.found, "dataset");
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

static bool read_shape(const VolumeRequest *request, hid_t dataset, bool matlab, VolumeFile *file) {
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_ndims(space);
    hsize_t sizes[4];
    /* MATLAB drops a last axis of 1. */
    bool read = rank >= (matlab ? 2 : 3) && rank <= 4 &&
                H5Sget_simple_extent_dims(space, sizes, NULL) == rank;
    (void)H5Sclose(space);
    if (!read)
        return complain(request->log, "%s: the dataset has %d axes; a volume has 3 or 4",
                        request->path, rank);
    int reversed = matlab ? rank : request->row_major ? 0 : 3;
    file->grid.rank = rank;
    file->grid.column_major = matlab;
    for (int axis = 0; axis < rank; axis++)
        file->grid.shape[axis] = sizes[axis < reversed ? reversed - 1 - axis : axis];
    if (matlab)
        return check_matlab_shape(request, file);
    file->order = request->row_major ? "[x, y, z] (Domain.RowMajor is on)"
                                     : "[z, y, x] (Domain.RowMajor is off)";
    return check_volume_shape(request->simulation, &file->grid, request->path, request->log);
}

static bool check_filters(const VolumeRequest *request, hid_t dataset) {
    hid_t creation = H5Dget_create_plist(dataset);
    for (int i = 0; all_well(request->log) && i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            log_error(request->log, TURBID_FILE_ERROR,
                      "the dataset in %s needs HDF5's compression plug-in %d (%s), which is not "
                      "installed: save it with gzip instead",
                      request->path, filter, name);
    }
    (void)H5Pclose(creation);
    return all_well(request->log);
}

static bool read_dataset(const VolumeRequest *request, hid_t dataset, bool matlab,
                         VolumeFile *file) {
    Log *log = request->log;
    Tensor *grid = &file->grid;
    (void)H5Iget_name(dataset, file->part, sizeof file->part);
    hid_t type = memory_type(dataset, &grid->type);
    if (type < 0)
        return complain(log, "%s: the dataset must hold integers or real numbers", request->path);
    if (read_shape(request, dataset, matlab, file) && check_filters(request, dataset))
        grid->data = allocate(log, array_count(grid), element_bytes(grid->type), request->path);
    if (grid->data && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, grid->data) < 0)
        (void)refuse_undecodable(request, file->part);
    (void)H5Tclose(type);
    return all_well(log) &&
           (matlab ? make_grid(grid, log) : grid_of_records(grid, request->row_major, log));
}

/* Our results and masks have their volume in /labels, with its voxel size and its affine. */
static bool read_own_attributes(hid_t hdf5, VolumeFile *file) {
    double matrix[16], edge;
    if (H5Aexists(hdf5, "format_version") <= 0 ||
        !h5_get(hdf5, ".", "voxel_mm", H5T_NATIVE_DOUBLE, 1, &edge))
        return false;
    if (!h5_get(hdf5, ".", "voxel_edges_mm", H5T_NATIVE_DOUBLE, 3, file->voxel_size.mm))
        file->voxel_size = cube_of(edge);
    if (h5_get(hdf5, ".", "affine", H5T_NATIVE_DOUBLE, 16, matrix)) {
        Affine affine;
        memcpy(affine.rows, matrix, sizeof affine.rows);
        file->placement = placement_of_affine(affine);
    }
    return true;
}

static bool read_file(const VolumeRequest *request, const char *name, bool matlab,
                      VolumeFile *file) {
    Hdf5Guard guard = hdf5_enter();
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* Many cluster file systems have no locks, and a notebook may hold the file open. */
    (void)H5Pset_file_locking(access, false, true);
    hid_t hdf5 = H5Fopen(request->path, H5F_ACC_RDONLY, access);
    hid_t dataset = H5I_INVALID_HID;
    if (hdf5 < 0) {
        log_error(request->log, TURBID_FILE_ERROR, "cannot open %s as an HDF5 file (%s)",
                  request->path, last_cause().text);
    } else {
        bool own = read_own_attributes(hdf5, file);
        dataset = open_dataset(request, hdf5, own && !name ? "labels" : name);
    }
    bool read = dataset >= 0 && read_dataset(request, dataset, matlab, file);
    h5_close(dataset);
    h5_close(hdf5);
    h5_close(access);
    hdf5_leave(guard);
    return read;
}

bool read_hdf5_volume(const VolumeRequest *request, VolumeFile *file) {
    return read_file(request, request->part, false, file);
}

/* A struct is a group, and its fields are datasets. */
bool read_matlab_hdf5(const VolumeRequest *request, VolumeFile *file) {
    char name[sizeof file->part];
    (void)snprintf(name, sizeof name, "%s", request->part ? request->part : "");
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    return read_file(request, *name ? name : NULL, true, file);
}
