#include "device/library.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *variables[4];
    const char *folders; /* a pattern */
} toolkits[] = {
    [TOOLKIT_CUDA] = {{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"},
                      "/{usr/local/cuda,opt/cuda,usr/local/cuda-*,usr/local/nvidia,usr/lib/wsl}"},
    [TOOLKIT_ROCM] = {{"ROCM_PATH", "HIP_PATH"}, "/opt/{rocm,rocm/core*,rocm-*}"},
};

/* NVIDIA's wheels install into nvidia/cuda_nvrtc up to CUDA 12, and into nvidia/cu13 since. */
#define WHEELS "/nvidia/{cuda_nvrtc,cu[0-9]*}"
#define WHEELS_OF_A_PREFIX "/lib/python3*/{site,dist}-packages" WHEELS

static bool open_path(Library *library, const char *path) {
    library->handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (library->handle)
        return true;
    const char *error = dlerror();
    if (error && !(strncmp(error, path, strlen(path)) == 0 && strstr(error, "No such file")))
        (void)snprintf(library->error, sizeof library->error, ": %s", error);
    return false;
}

static bool open_under(Library *library, const char *root, const char *name) {
    static const char *const folders[] = {"lib64", "lib"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s/%s", root, folders[i], name) < (int)sizeof path &&
            open_path(library, path))
            return true;
    }
    return false;
}

/* Under each folder that is `prefix`, taken literally, followed by `pattern`. */
static bool open_matching(Library *library, const char *prefix, const char *pattern,
                          const char *name) {
    char whole[3 * PATH_MAX];
    if (!prefix || strlen(prefix) >= PATH_MAX)
        return false;
    size_t length = 0;
    for (; *prefix; prefix++) {
        if (strchr("*?[]{},\\", *prefix))
            whole[length++] = '\\';
        whole[length++] = *prefix;
    }
    (void)snprintf(whole + length, sizeof whole - length, "%s", pattern);
    glob_t roots = {0};
    bool opened = false;
    if (glob(whole, GLOB_BRACE, NULL, &roots) == 0)
        for (size_t i = 0; i < roots.gl_pathc && !opened; i++)
            opened = open_under(library, roots.gl_pathv[i], name);
    globfree(&roots);
    return opened;
}

/* The folder above the one that holds `file`, written into `folder`; or NULL. */
static const char *folder_above(const char *file, char folder[PATH_MAX]) {
    return file && realpath(file, folder) ? dirname(dirname(folder)) : NULL;
}

/* pip puts our library into site-packages/turbid, and our command into the environment's bin. */
static bool open_from_wheel(Library *library, const char *name) {
    char folder[PATH_MAX];
    Dl_info own = {0};
    (void)dladdr(toolkits, &own);
    return open_matching(library, folder_above(own.dli_fname, folder), WHEELS, name) ||
           open_matching(library, folder_above("/proc/self/exe", folder), WHEELS_OF_A_PREFIX,
                         name) ||
           open_matching(library, getenv("VIRTUAL_ENV"), WHEELS_OF_A_PREFIX, name) ||
           open_matching(library, getenv("CONDA_PREFIX"), WHEELS_OF_A_PREFIX, name) ||
           open_matching(library, getenv("HOME"), "/.local" WHEELS_OF_A_PREFIX, name);
}

static bool open_named(Library *library, const char *variable, const char *name) {
    const char *root = getenv(variable);
    return root && root[0] && open_under(library, root, name);
}

bool library_open(Library *library, const char *name, Toolkit toolkit, Search search) {
    library->missing = NULL;
    if (search == SEARCH_EVERYWHERE && open_path(library, name))
        return true;
    for (const char *const *variable = toolkits[toolkit].variables; *variable; variable++)
        if (open_named(library, *variable, name))
            return true;
    return search == SEARCH_EVERYWHERE &&
           (open_named(library, "CONDA_PREFIX", name) ||
            (toolkit == TOOLKIT_CUDA && open_from_wheel(library, name)) ||
            open_matching(library, "", toolkits[toolkit].folders, name));
}

static const char *path_of(const Library *library) {
    struct link_map *map = NULL;
    return dlinfo(library->handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : "";
}

void library_open_beside(const Library *library, const char *name) {
    const char *own = path_of(library);
    const char *slash = strrchr(own, '/');
    char path[PATH_MAX];
    if (slash &&
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - own), own, name) < (int)sizeof path)
        (void)dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

void library_bind(Library *library, void *slot, const char *name) {
    void *address = dlsym(library->handle, name);
    memcpy(slot, (const void *)&address, sizeof address);
    if (!address && !library->missing)
        library->missing = name;
}

uint64_t library_file_size(const Library *library) {
    struct stat status;
    return stat(path_of(library), &status) == 0 ? (uint64_t)status.st_size : 0;
}

static int matches(struct dl_phdr_info *loaded, size_t size, void *pattern) {
    (void)size;
    return fnmatch(pattern, loaded->dlpi_name, 0) == 0;
}

bool library_is_loaded(const char *pattern) { return dl_iterate_phdr(matches, (void *)pattern); }
