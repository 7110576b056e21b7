#include "base/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* ---- Paths ---- */

bool is_absolute(const char *path) { return *path == '/'; }

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static const char *variable_and(const char *name, const char *tail, char path[LONGEST_PATH]) {
    const char *value = getenv(name);
    return value && snprintf(path, LONGEST_PATH, "%s%s", value, tail) < LONGEST_PATH ? path : NULL;
}

const char *path_variable(const char *name, char path[LONGEST_PATH]) {
    return variable_and(name, "", path);
}

const char *cache_home(char folder[LONGEST_PATH]) {
    bool found = (path_variable("XDG_CACHE_HOME", folder) && is_absolute(folder)) ||
                 (path_variable("HOME", folder) && is_absolute(folder) &&
                  variable_and("HOME", "/.cache", folder));
    return found ? folder : NULL;
}

char *final_path(const char *path) {
    if (path_exists(path))
        return realpath(path, NULL);
    char *end = strdup(path);
    char link[LONGEST_PATH];
    ssize_t length;
    for (int hops = 0;
         end && hops < MOST_LINKS && (length = readlink(end, link, sizeof link - 1)) > 0; hops++) {
        link[length] = '\0';
        int kept = is_absolute(link) ? 0 : (int)(base_name(end) - end);
        char *next = NULL;
        if (asprintf(&next, "%.*s%s", kept, end, link) < 0)
            next = NULL;
        free(end);
        end = next;
    }
    return end;
}

bool any_match(const char *prefix, const char *pattern, bool (*visit)(void *user, const char *path),
               void *user) {
    char whole[3 * LONGEST_PATH];
    if (strlen(prefix) >= LONGEST_PATH)
        return false;
    size_t length = 0;
    for (; *prefix; prefix++) {
        if (strchr("*?[]{},\\", *prefix))
            whole[length++] = '\\';
        whole[length++] = *prefix;
    }
    (void)snprintf(whole + length, sizeof whole - length, "%s", pattern);
    glob_t paths = {0};
    bool found = false;
    if (glob(whole, GLOB_BRACE, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && !found; i++)
            found = visit(user, paths.gl_pathv[i]);
    globfree(&paths);
    return found;
}

/* ---- Facts ---- */

static bool take_facts(const struct stat *status, FileFacts *facts) {
    *facts = (FileFacts){.kind = S_ISREG(status->st_mode)    ? KIND_PLAIN
                                 : S_ISDIR(status->st_mode)  ? KIND_FOLDER
                                 : S_ISFIFO(status->st_mode) ? KIND_PIPE
                                                             : KIND_OTHER,
                         .size = (uint64_t)status->st_size,
                         .volume = (uint64_t)status->st_dev,
                         .number = status->st_ino,
                         .modified = status->st_mtime};
    return true;
}

bool path_exists(const char *path) { return access(path, F_OK) == 0; }

bool path_facts(const char *path, FileFacts *facts) {
    struct stat status;
    return stat(path, &status) == 0 && take_facts(&status, facts);
}

bool stream_facts(FILE *stream, FileFacts *facts) {
    struct stat status;
    return fstat(fileno(stream), &status) == 0 && take_facts(&status, facts);
}

bool stream_is_terminal(FILE *stream) { return isatty(fileno(stream)); }

/* ---- Opening ---- */

FILE *open_path(const char *path, const char *mode) {
    return fopen(path, *mode == 'w' ? "we" : "re");
}

int open_descriptor(const char *path) { return open(path, O_RDONLY | O_CLOEXEC); }

FILE *create_file(const char *path) { return fopen(path, "w+xe"); }

#ifdef O_TMPFILE
FILE *create_nameless_file(const char *folder) {
    int descriptor = access("/proc/self/fd", X_OK) == 0
                         ? open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666)
                         : -1;
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    if (!stream && descriptor >= 0)
        close(descriptor);
    return stream;
}
#else
FILE *create_nameless_file(const char *folder) {
    (void)folder;
    return NULL;
}
#endif

bool give_name(FILE *nameless, const char *path) {
    char own[64];
    (void)snprintf(own, sizeof own, "/proc/self/fd/%d", fileno(nameless));
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool write_bytes(FILE *stream, const void *data, size_t bytes) {
#ifdef __GLIBC__
    return fwrite_unlocked(data, 1, bytes, stream) == bytes;
#else
    return fwrite(data, 1, bytes, stream) == bytes;
#endif
}

/* ---- Changing ---- */

bool may_overwrite(const char *path) { return access(path, W_OK) == 0; }
bool move_file(const char *from, const char *to) { return rename(from, to) == 0; }
bool link_file(const char *from, const char *to) { return link(from, to) == 0; }
void remove_file(const char *path) { (void)unlink(path); }

bool make_folder(const char *path, bool is_private) {
    return mkdir(path, is_private ? 0700 : 0777) == 0;
}

void copy_permissions(const char *from, FILE *to) {
    struct stat status;
    if (stat(from, &status) == 0)
        (void)fchmod(fileno(to), status.st_mode & 0777);
}

void make_private(FILE *stream) { (void)fchmod(fileno(stream), 0600); }
void mark_as_modified(const char *path) { (void)utimensat(AT_FDCWD, path, NULL, 0); }

void sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        (void)fsync(descriptor);
        close(descriptor);
    }
}

bool sync_file(FILE *stream) {
#ifdef F_FULLFSYNC /* macOS's fsync leaves the data in the drive's own cache */
    if (fcntl(fileno(stream), F_FULLFSYNC) == 0)
        return true;
#endif
    return fsync(fileno(stream)) == 0;
}

/* Some file systems give no size. Root may use the reserved blocks. */
uint64_t free_space(const char *folder) {
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* The lock is a file, because NFS cannot lock a folder. Its holder removes it, so a waiter checks
 * that the file it has locked still has that name. */
intptr_t take_lock(const char *path) {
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

void release_lock(intptr_t lock, const char *path) {
    unlink(path);
    close((int)lock);
}

const char *error_words(int error, char buffer[128]) {
#ifdef __GLIBC__
    return strerror_r(error, buffer, 128);
#else
    return strerror_r(error, buffer, 128) == 0 ? buffer : "unknown error";
#endif
}
