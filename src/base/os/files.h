/* Paths, files and folders. Paths are UTF-8 on every system, child processes inherit no file, and a
 * failure sets errno. */
#ifndef TURBID_BASE_OS_FILES_H
#define TURBID_BASE_OS_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { LONGEST_PATH = 4096 };
/* Under POSIX it passes through a device, and Windows allows no such character. */
#define IMPOSSIBLE_PATH "/dev/null/turbid?"

/* Whether the path does not start from the working directory. */
bool is_absolute(const char *path);
/* What follows the last separator. */
const char *base_name(const char *path);
/* The value of an environment variable, written into `path`; or NULL. */
const char *path_variable(const char *name, char path[LONGEST_PATH]);
/* Where this user's programs keep what they can make again, written into `folder`; or NULL. */
const char *cache_home(char folder[LONGEST_PATH]);
/* The path with its links followed, even if the file at their end is yet to be made. To be freed.
 */
char *final_path(const char *path);

/* Calls `visit` until it is true, for each path that is `prefix`, taken literally, followed by
 * `pattern`, which may hold *, ? and {one,other}. */
bool any_match(const char *prefix, const char *pattern, bool (*visit)(void *user, const char *path),
               void *user);

typedef enum { KIND_PLAIN, KIND_FOLDER, KIND_PIPE, KIND_OTHER } FileKind;

typedef struct {
    FileKind kind;
    uint64_t size;
    uint64_t volume, number; /* together they tell one file from all others */
    int64_t modified;        /* seconds since 1970 */
} FileFacts;

bool path_exists(const char *path);
bool path_facts(const char *path, FileFacts *facts);
bool stream_facts(FILE *stream, FileFacts *facts);
static inline bool same_file(const FileFacts *one, const FileFacts *other) {
    return one->volume == other->volume && one->number == other->number;
}
bool stream_is_terminal(FILE *stream);

/* As fopen, in binary mode. `mode` is "r" or "w". */
FILE *open_path(const char *path, const char *mode);
/* For a library that reads from a descriptor; -1 on failure. */
int open_descriptor(const char *path);
/* For reading and writing. It fails with EEXIST if the name is taken. */
FILE *create_file(const char *path);
/* A file without a name leaves nothing behind even after kill -9. Not every system has them. */
FILE *create_nameless_file(const char *folder);
bool give_name(FILE *nameless, const char *path);
/* As fwrite, for a stream that only one thread uses. */
bool write_bytes(FILE *stream, const void *data, size_t bytes);

/* Whether a plain write could replace this file, which exists. */
bool may_overwrite(const char *path);
/* It replaces a file at `to`. */
bool move_file(const char *from, const char *to);
bool link_file(const char *from, const char *to);
void remove_file(const char *path);
bool make_folder(const char *path, bool is_private);

/* These do what the file system can. */
void copy_permissions(const char *from, FILE *to);
void make_private(FILE *stream);
void mark_as_modified(const char *path);
void sync_folder(const char *folder);
/* Waits until the disk has what was flushed. */
bool sync_file(FILE *stream);

/* Bytes, or UINT64_MAX where there is no known bound. */
uint64_t free_space(const char *folder);
uint64_t file_size_limit(void);

/* Waits for the lock, which is a file while it is held. -1 where the file system has no locks. */
intptr_t take_lock(const char *path);
void release_lock(intptr_t lock, const char *path);

/* strerror, for any thread. */
const char *error_words(int error, char buffer[128]);

#endif
