/* HDF5 cannot close a file on a full disk, and then crashes when the program exits. So it builds
 * the file in memory, and we write the bytes. That also avoids its file locks, which many cluster
 * file systems refuse. */

#include "formats/h5_objects.h"

#include "base/os/files.h"

#include <stdlib.h>

enum { GROWTH_BYTES = 1 << 20 };

/* These callbacks let us keep the memory when HDF5 closes the file, in place of copying it. */
static void *image_resize(void *old, size_t size, H5FD_file_image_op_t operation, void *user) {
    (void)operation;
    void *resized = realloc(old, size);
    if (resized)
        *(void **)user = resized;
    return resized;
}

static void *image_allocate(size_t size, H5FD_file_image_op_t operation, void *user) {
    return image_resize(NULL, size, operation, user);
}

static herr_t image_keep(void *image, H5FD_file_image_op_t operation, void *user) {
    (void)image, (void)operation, (void)user;
    return 0;
}

static void *user_share(void *user) { return user; }

static herr_t user_keep(void *user) {
    (void)user;
    return 0;
}

static hid_t create_in_memory(void **image) {
    H5FD_file_image_callbacks_t callbacks = {.image_malloc = image_allocate,
                                             .image_realloc = image_resize,
                                             .image_free = image_keep,
                                             .udata_copy = user_share,
                                             .udata_free = user_keep,
                                             .udata = image};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), file = -1;
    /* HDF5 first tries to read a file of the given name, so it gets one that cannot exist. */
    if (H5Pset_fapl_core(access, GROWTH_BYTES, false) >= 0 &&
        H5Pset_file_image_callbacks(access, &callbacks) >= 0)
        file = H5Fcreate(IMPOSSIBLE_PATH, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    h5_close(access);
    return file;
}

bool h5_write_image(NewFile *file, H5Content *content, void *user, Log *log) {
    void *image = NULL;
    ssize_t size = -1;
    log->status = TURBID_OK;
    Hdf5Guard guard = hdf5_enter();
    hid_t h5 = create_in_memory(&image);
    if (h5 >= 0 && content(h5, user, log) && H5Fflush(h5, H5F_SCOPE_LOCAL) >= 0)
        size = H5Fget_file_image(h5, NULL, 0);
    if (h5 >= 0 && H5Fclose(h5) < 0)
        size = -1;
    hdf5_leave(guard);
    if (size > 0)
        file_write(file, image, (size_t)size);
    else if (log->status == TURBID_OK)
        log_error(log, TURBID_NO_MEMORY, "HDF5 could not build %s; memory may have run out",
                  file->path);
    free(image);
    return size > 0;
}
