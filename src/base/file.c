#include "base/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { NAME_ATTEMPTS = 100, MOST_LINKS = 40 };

static bool cannot_write(const NewFile *file, int error, Log *log) {
    char buffer[128];
    return fail(log, TURBID_FILE_ERROR, "cannot write %s: %s", file->path,
                strerror_r(error, buffer, sizeof buffer));
}

static char *in_same_folder(const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    char *joined = NULL;
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    return asprintf(&joined, "%.*s%s", folder_length, path, name) < 0 ? NULL : joined;
}

static int open_folder_of(const char *path, int flags) {
    char *folder = in_same_folder(path, ".");
    int descriptor = folder ? open(folder, flags | O_CLOEXEC, 0666) : -1;
    free(folder);
    return descriptor;
}

/* Gives the nameless file `descriptor` a hidden name, or creates a hidden file if that is -1.
 * Returns the descriptor, or -1 with errno set. */
static int take_hidden_name(NewFile *file, int descriptor) {
    char nameless[64];
    (void)snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", descriptor);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        char name[64];
        (void)snprintf(name, sizeof name, ".turbid-%ld-%ld-%d.part", (long)getpid(), now.tv_nsec,
                       attempt);
        char *path = in_same_folder(file->target, name);
        if (!path)
            return -1;
        int named = descriptor;
        if (descriptor < 0)
            named = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        else if (linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0)
            named = -1;
        if (named >= 0) {
            file->temporary = path;
            return named;
        }
        free(path);
        if (errno != EEXIST)
            break;
    }
    return -1;
}

/* A file without a name leaves nothing behind even after kill -9. Not every file system has
 * them. */
static int open_out_of_sight(NewFile *file) {
    int descriptor = -1;
    if (access("/proc/self/fd", X_OK) == 0)
        descriptor = open_folder_of(file->target, O_RDWR | O_TMPFILE);
    return descriptor >= 0 ? descriptor : take_hidden_name(file, -1);
}

/* Where a chain of links ends, for a file that does not exist yet. */
static char *end_of_links(const char *path) {
    char *end = strdup(path);
    char link[PATH_MAX];
    ssize_t length;
    for (int hops = 0;
         end && hops < MOST_LINKS && (length = readlink(end, link, sizeof link - 1)) > 0; hops++) {
        link[length] = '\0';
        char *next = *link == '/' ? strdup(link) : in_same_folder(end, link);
        free(end);
        end = next;
    }
    return end;
}

/* A rename would replace anything at all, so refuse here what a plain write could not replace. */
static bool find_target(NewFile *file, Log *log) {
    struct stat existing;
    if (stat(file->path, &existing) != 0) {
        if (errno != ENOENT)
            return cannot_write(file, errno, log);
        file->target = end_of_links(file->path);
    } else if (!S_ISREG(existing.st_mode)) {
        return fail(log, TURBID_FILE_ERROR, "cannot write %s: it exists and is not a plain file",
                    file->path);
    } else if (access(file->path, W_OK) == 0) {
        file->target = realpath(file->path, NULL);
    }
    return file->target || cannot_write(file, errno, log);
}

NewFile *file_set_add(FileSet *set, const char *stem, const char *suffix, Log *log) {
    assert(set->count < FILE_SET_CAPACITY);
    char *path = NULL;
    if (asprintf(&path, "%s%s", stem, suffix) < 0) {
        log_error(log, TURBID_NO_MEMORY, "out of memory for a file name");
        return NULL;
    }
    NewFile *file = &set->files[set->count++];
    *file = (NewFile){.path = path};
    if (!find_target(file, log))
        return NULL;
    int descriptor = open_out_of_sight(file);
    struct stat replaced;
    if (descriptor >= 0 && stat(file->target, &replaced) == 0)
        (void)fchmod(descriptor, replaced.st_mode & ACCESSPERMS); /* not every file system can */
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (file->stream)
        return file;
    cannot_write(file, errno, log);
    if (descriptor >= 0)
        close(descriptor);
    return NULL;
}

void file_write(NewFile *file, const void *data, size_t bytes) {
    if (!file->error && bytes && fwrite_unlocked(data, 1, bytes, file->stream) != bytes)
        file->error = errno ? errno : EIO;
}

/* Network file systems may report a full disk as late as the close. */
static bool finish(NewFile *file, bool durable, Log *log) {
    int descriptor = fileno(file->stream);
    if (!file->error && (fflush(file->stream) != 0 || (durable && fsync(descriptor) != 0) ||
                         (!file->temporary && take_hidden_name(file, descriptor) < 0)))
        file->error = errno;
    if (fclose(file->stream) != 0 && !file->error)
        file->error = errno;
    file->stream = NULL;
    return !file->error || cannot_write(file, file->error, log);
}

static void sync_folder_of(const char *path) {
    int folder = open_folder_of(path, O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        (void)fsync(folder); /* some file systems cannot, and the file is in place regardless */
        close(folder);
    }
}

/* The lock is a file, because NFS cannot lock a folder. Its holder removes it, so a waiter checks
 * that the file it has locked still has that name. Returns -1 where the file system has no locks;
 * the result is then saved without one. */
static int take_lock(const char *path) {
    for (;;) {
        int lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock < 0)
            return -1;
        struct stat held;
        struct stat named;
        bool locked = flock(lock, LOCK_EX) == 0 && fstat(lock, &held) == 0;
        bool impossible = !locked && errno != EINTR && errno != ESTALE;
        if (locked && stat(path, &named) == 0 && named.st_ino == held.st_ino)
            return lock;
        close(lock);
        if (impossible) {
            unlink(path);
            return -1;
        }
    }
}

static bool move_older_aside(NewFile *file) {
    struct stat facts;
    if (stat(file->target, &facts) != 0 || !S_ISREG(facts.st_mode))
        return true;
    char *older = NULL;
    if (asprintf(&older, "%s.older", file->temporary) < 0)
        return false;
    if (rename(file->target, older) == 0)
        file->older = older;
    else
        free(older);
    return file->older != NULL;
}

static bool move_into_place(NewFile *file) {
    if (rename(file->temporary, file->target) != 0)
        return false;
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

static void take_back(NewFile *file, Log *log) {
    if (!file->temporary)
        unlink(file->target);
    if (!file->older || rename(file->older, file->target) == 0)
        return;
    if (link(file->older, file->target) == 0)
        unlink(file->older);
    else
        log_error(log, TURBID_FILE_ERROR,
                  "cannot write %s, nor put the older one back: it is now %s", file->path,
                  file->older);
}

/* All the old files are moved away before the first new one is moved in, so that even kill -9
 * cannot leave files of two runs. */
static bool exchange(FileSet *set, Log *log) {
    NewFile *failed = NULL;
    for (size_t i = 0; !failed && set->count > 1 && i < set->count; i++)
        failed = move_older_aside(&set->files[i]) ? NULL : &set->files[i];
    for (size_t i = 0; !failed && i < set->count; i++)
        failed = move_into_place(&set->files[i]) ? NULL : &set->files[i];
    if (failed)
        cannot_write(failed, errno, log);
    for (size_t i = 0; i < set->count; i++) {
        NewFile *file = &set->files[i];
        if (failed)
            take_back(file, log);
        else if (file->older)
            unlink(file->older);
        if (set->durable)
            sync_folder_of(file->target);
    }
    return !failed;
}

bool file_set_publish(FileSet *set, Log *log) {
    for (size_t i = 0; i < set->count; i++)
        if (!finish(&set->files[i], set->durable, log))
            return false;
    char *path = set->count > 1 ? in_same_folder(set->files[0].path, ".turbid.lock") : NULL;
    int lock = path ? take_lock(path) : -1;
    bool published = exchange(set, log);
    if (lock >= 0) {
        unlink(path);
        close(lock);
    }
    free(path);
    return published;
}

void file_set_free(FileSet *set) {
    for (size_t i = 0; i < set->count; i++) {
        NewFile *file = &set->files[i];
        if (file->stream)
            (void)fclose(file->stream);
        if (file->temporary)
            unlink(file->temporary);
        free(file->temporary);
        free(file->older);
        free(file->target);
        free(file->path);
    }
    set->count = 0;
}

bool file_write_whole(const char *path, const void *data, size_t bytes, Log *log) {
    FileSet set = {0};
    NewFile *file = file_set_add(&set, path, "", log);
    if (file)
        file_write(file, data, bytes);
    bool written = file && file_set_publish(&set, log);
    file_set_free(&set);
    return written;
}

bool file_check_writable(const char *stem, const char *suffix, Log *log) {
    FileSet set = {0};
    NewFile *file = file_set_add(&set, stem, suffix, log);
    /* An empty file would fit on a full disk. */
    static const char block[4096] = {1};
    if (file)
        file_write(file, block, sizeof block);
    bool writable = file && finish(file, false, log);
    file_set_free(&set);
    return writable;
}

bool file_check_room(const char *stem, const char *suffix, uint64_t bytes, Log *log) {
    FileSet set = {0};
    NewFile *file = file_set_add(&set, stem, suffix, log);
    uint64_t room = UINT64_MAX;
    const char *bound = "its file system has";
    struct statvfs disk;
    /* Some file systems give no size. Root may use the reserved blocks. */
    if (file && fstatvfs(fileno(file->stream), &disk) == 0 && disk.f_blocks > 0)
        room = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < room) {
        room = limit.rlim_cur;
        bound = "ulimit -f leaves";
    }
    bool fits = file && (bytes <= room || fail(log, TURBID_FILE_ERROR,
                                               "cannot write %s: it needs %" PRIu64
                                               " bytes, and %s space for %" PRIu64,
                                               file->path, bytes, bound, room));
    file_set_free(&set);
    return fits;
}

bool file_is_same(const char *stem, const char *suffix, const char *other) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s", stem, suffix);
    struct stat first;
    struct stat second;
    return other && stat(path, &first) == 0 && stat(other, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool file_make_folder(const char *path, size_t length, Log *log) {
    char *folder = allocate(log, length + 1, 1, "a folder's name");
    bool ok = folder != NULL;
    for (size_t i = 0; ok && i < length; i++) {
        folder[i] = path[i];
        if (path[i] != '/' && i + 1 < length)
            continue;
        char buffer[128];
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            ok = fail(log, TURBID_FILE_ERROR, "cannot create the folder %s: %s", folder,
                      strerror_r(errno, buffer, sizeof buffer));
    }
    free(folder);
    return ok;
}
