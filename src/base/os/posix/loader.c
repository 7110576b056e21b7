#include "base/os/loader.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

void *load_library(const char *path, char *error, size_t size) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const char *reason = library ? NULL : dlerror();
    /* glibc starts with the name of the file that it missed; macOS lists each place it tried. */
    if (reason && !(strncmp(reason, path, strlen(path)) == 0 && strstr(reason, "No such file")) &&
        !strstr(reason, "(no such file"))
        (void)snprintf(error, size, ": %s", reason);
    return library;
}

void *find_symbol(void *library, const char *name) {
    return dlsym(library ? library : dlopen(NULL, RTLD_LAZY), name);
}

const char *file_holding(const void *address, char path[LONGEST_PATH]) {
    Dl_info holder;
    bool known = dladdr(address, &holder) && holder.dli_fname &&
                 snprintf(path, LONGEST_PATH, "%s", holder.dli_fname) < LONGEST_PATH;
    return known ? path : NULL;
}

#ifdef __APPLE__
const char *program_file(char path[LONGEST_PATH]) {
    char started[LONGEST_PATH];
    return _NSGetExecutablePath(started, &(uint32_t){sizeof started}) ? NULL
                                                                      : realpath(started, path);
}

bool library_is_loaded(const char *pattern) {
    (void)pattern;
    return false;
}
#else
const char *program_file(char path[LONGEST_PATH]) { return realpath("/proc/self/exe", path); }

static int matches(struct dl_phdr_info *loaded, size_t size, void *pattern) {
    (void)size;
    return fnmatch(pattern, loaded->dlpi_name, 0) == 0;
}

bool library_is_loaded(const char *pattern) { return dl_iterate_phdr(matches, (void *)pattern); }
#endif
