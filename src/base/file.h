/* Files that appear whole or not at all. They are written out of sight in their final folder and
 * renamed into place once every byte of every file in the set has been accepted. */
#ifndef TURBID_BASE_FILE_H
#define TURBID_BASE_FILE_H

#include "base/log.h"
#include "base/os/files.h"

typedef struct {
    char *path;      /* as the user knows it */
    char *target;    /* the same with symbolic links followed */
    char *temporary; /* NULL while the file has no name */
    char *older;     /* where the file that it replaces waits, until the whole set is in place */
    FILE *stream;
    int error; /* errno of the first failed write */
} NewFile;

enum { FILE_SET_CAPACITY = 4 };

/* All zeros is an empty set. */
typedef struct {
    NewFile files[FILE_SET_CAPACITY];
    size_t count;
    bool durable; /* wait for the disk, so that the files survive a power cut */
} FileSet;

/* Starts the file <stem><suffix>. */
NewFile *file_set_add(FileSet *set, const char *stem, const char *suffix, Log *log);
/* A failure is remembered, and reported by file_set_publish. */
void file_write(NewFile *file, const void *data, size_t bytes);
/* Gives all the files their names, or leaves the older ones as they were. Processes that publish
 * into one folder take turns. */
bool file_set_publish(FileSet *set, Log *log);
/* Always call this last. It removes whatever was not published. */
void file_set_free(FileSet *set);

/* A set of one file. */
bool file_write_whole(const char *path, const void *data, size_t bytes, Log *log);
/* Tries to write <stem><suffix>, and leaves no trace. */
bool file_check_writable(const char *stem, const char *suffix, Log *log);
/* Whether the file system, and the limit on a file's size, leave room for so many bytes. */
bool file_check_room(const char *stem, const char *suffix, uint64_t bytes, Log *log);
/* Creates the folder that the first `length` characters name, and those above it. */
bool file_make_folder(const char *path, size_t length, Log *log);
/* The same, for this user alone. */
bool file_make_private_folder(const char *path, Log *log);
/* Whether stem + suffix exists and is the file `other` (which may be NULL), by whatever name. */
bool file_is_same(const char *stem, const char *suffix, const char *other);

#endif
