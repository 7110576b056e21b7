#include "runtime/library.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *variables[5];
    const char *folders; /* a pattern */
} toolkits[] = {
    [TOOLKIT_CUDA] = {{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"},
                      "{/usr/local/cuda,/opt/cuda,/usr/local/cuda-*,/usr/local/nvidia,"
                      "/usr/lib/wsl}"},
    [TOOLKIT_ROCM] = {{"ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"}, "{/opt/rocm,/opt/rocm-*}"},
};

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

bool library_open(Library *library, const char *name, Toolkit toolkit) {
    library->missing = NULL;
    if (open_path(library, name))
        return true;
    for (const char *const *variable = toolkits[toolkit].variables; *variable; variable++) {
        const char *root = getenv(*variable);
        if (root && root[0] && open_under(library, root, name))
            return true;
    }
    glob_t roots = {0};
    if (glob(toolkits[toolkit].folders, GLOB_BRACE, NULL, &roots) == 0)
        for (size_t i = 0; i < roots.gl_pathc && !library->handle; i++)
            open_under(library, roots.gl_pathv[i], name);
    globfree(&roots);
    return library->handle != NULL;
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
