/* Vendor libraries, loaded at run time so that one binary starts on any machine. They are never
 * unloaded: drivers leave threads and exit handlers behind. */
#ifndef TURBID_DEVICE_LIBRARY_H
#define TURBID_DEVICE_LIBRARY_H

#include "base/log.h"
#include "base/os/loader.h"

typedef struct {
    void *handle;
    const void *entry;   /* any that was found, which tells the library's file */
    const char *missing; /* the first entry point that was not found */
    char error[256];     /* why a file that exists could not be loaded */
} Library;

/* Where a toolkit is installed when the dynamic loader does not know of it. */
typedef enum { TOOLKIT_CUDA, TOOLKIT_ROCM } Toolkit;

/* A toolkit that the user names, as with CUDA_HOME, wins over any release that is found elsewhere,
 * so callers try all their releases in the first search before any in the second. */
typedef enum { SEARCH_NAMED, SEARCH_EVERYWHERE, SEARCHES } Search;

/* Everywhere is the dynamic loader's own path, the named folders, conda's and pip's, and last the
 * toolkit's usual ones. */
bool library_open(Library *library, const char *name, Toolkit toolkit, Search search);
/* Loads `name` from the folder of `library`, for a dependency that it opens by bare name. This and
 * library_file_size need a bound entry point. */
void library_open_beside(const Library *library, const char *name);
/* Stores the entry point in the function pointer at `slot`, or notes that it is missing. */
void library_bind(Library *library, void *slot, const char *name);
/* Tells builds apart that report the same version. */
uint64_t library_file_size(const Library *library);

#endif
