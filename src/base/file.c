#include "base/file.h"

#include "base/os/machine.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_ATTEMPTS = 100 };

static bool cannot_write(const NewFile *file, int error, Log *log) {
    char buffer[128];
    return fail(log, TURBID_FILE_ERROR, "cannot write %s: %s", file->path,
                error_words(error, buffer));
}

static char *in_same_folder(const char *path, const char *name) {
    char *joined = NULL;
    int folder_length = (int)(base_name(path) - path);
    return asprintf(&joined, "%.*s%s", folder_length, path, name) < 0 ? NULL : joined;
}

static const char *folder_of(const char *path, char folder[LONGEST_PATH]) {
    int length = (int)(base_name(path) - path);
    (void)snprintf(folder, LONGEST_PATH, "%.*s", length, path);
    return length ? folder : ".";
}

/* Gives the file's nameless stream a hidden name, or creates a hidden file if it has no stream. */
static bool take_hidden_name(NewFile *file) {
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char name[80];
        (void)snprintf(name, sizeof name, ".turbid-%" PRIu64 "-%" PRIu64 "-%d.part", process_id(),
                       (uint64_t)(now_ms() * 1e6) % 1000000000, attempt);
        char *path = in_same_folder(file->target, name);
        if (!path)
            return false;
        if (file->stream ? give_name(file->stream, path)
                         : (file->stream = create_file(path)) != NULL) {
            file->temporary = path;
            return true;
        }
        free(path);
        if (errno != EEXIST)
            break;
    }
    return false;
}

/* A rename would replace anything at all, so refuse here what a plain write could not replace. */
static bool find_target(NewFile *file, Log *log) {
    FileFacts existing;
    bool exists = path_facts(file->path, &existing);
    if (exists && existing.kind != KIND_PLAIN)
        return fail(log, TURBID_FILE_ERROR, "cannot write %s: it exists and is not a plain file",
                    file->path);
    if (exists ? may_overwrite(file->path) : errno == ENOENT)
        file->target = final_path(file->path);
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
    char folder[LONGEST_PATH];
    file->stream = create_nameless_file(folder_of(file->target, folder));
    if (!file->stream && !take_hidden_name(file)) {
        cannot_write(file, errno, log);
        return NULL;
    }
    copy_permissions(file->target, file->stream);
    return file;
}

void file_write(NewFile *file, const void *data, size_t bytes) {
    if (!file->error && bytes && !write_bytes(file->stream, data, bytes))
        file->error = errno ? errno : EIO;
}

/* Network file systems may report a full disk as late as the close. */
static bool finish(NewFile *file, bool durable, Log *log) {
    if (!file->error && (fflush(file->stream) != 0 || (durable && !sync_file(file->stream)) ||
                         (!file->temporary && !take_hidden_name(file))))
        file->error = errno;
    if (fclose(file->stream) != 0 && !file->error)
        file->error = errno;
    file->stream = NULL;
    return !file->error || cannot_write(file, file->error, log);
}

static bool move_older_aside(NewFile *file) {
    FileFacts facts;
    if (!path_facts(file->target, &facts) || facts.kind != KIND_PLAIN)
        return true;
    char *older = NULL;
    if (asprintf(&older, "%s.older", file->temporary) < 0)
        return false;
    if (move_file(file->target, older))
        file->older = older;
    else
        free(older);
    return file->older != NULL;
}

static bool move_into_place(NewFile *file) {
    if (!move_file(file->temporary, file->target))
        return false;
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

static void take_back(NewFile *file, Log *log) {
    if (!file->temporary)
        remove_file(file->target);
    if (!file->older || move_file(file->older, file->target))
        return;
    if (link_file(file->older, file->target))
        remove_file(file->older);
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
            remove_file(file->older);
        if (set->durable)
            sync_folder(folder_of(file->target, (char[LONGEST_PATH]){0}));
    }
    return !failed;
}

bool file_set_publish(FileSet *set, Log *log) {
    for (size_t i = 0; i < set->count; i++)
        if (!finish(&set->files[i], set->durable, log))
            return false;
    char *path = set->count > 1 ? in_same_folder(set->files[0].path, ".turbid.lock") : NULL;
    /* Where the file system has no locks, the result is saved without one. */
    intptr_t lock = path ? take_lock(path) : -1;
    bool published = exchange(set, log);
    if (lock != -1)
        release_lock(lock, path);
    free(path);
    return published;
}

void file_set_free(FileSet *set) {
    for (size_t i = 0; i < set->count; i++) {
        NewFile *file = &set->files[i];
        if (file->stream)
            (void)fclose(file->stream);
        if (file->temporary)
            remove_file(file->temporary);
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
    char folder[LONGEST_PATH];
    uint64_t room = file ? free_space(folder_of(file->target, folder)) : 0;
    const char *bound = "its file system has";
    if (file_size_limit() < room) {
        room = file_size_limit();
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
    char path[LONGEST_PATH];
    (void)snprintf(path, sizeof path, "%s%s", stem, suffix);
    FileFacts first, second;
    return other && path_facts(path, &first) && path_facts(other, &second) &&
           same_file(&first, &second);
}

/* The folder that the first `length` characters name, after those above it. */
static bool make_folders(const char *path, size_t length, bool is_private, Log *log) {
    char *folder = allocate(log, length + 1, 1, "a folder's name");
    if (!folder)
        return false;
    memcpy(folder, path, length);
    size_t above = (size_t)(base_name(folder) - folder);
    bool made = length == 0 || path_exists(folder);
    if (!made && (above == 0 || make_folders(path, above - 1, is_private, log))) {
        char buffer[128];
        made = make_folder(folder, is_private) || errno == EEXIST ||
               fail(log, TURBID_FILE_ERROR, "cannot create the folder %s: %s", folder,
                    error_words(errno, buffer));
    }
    free(folder);
    return made;
}

bool file_make_folder(const char *path, size_t length, Log *log) {
    return make_folders(path, length, false, log);
}

bool file_make_private_folder(const char *path, Log *log) {
    return make_folders(path, strlen(path), true, log);
}
