#include "device/library.h"

#include <string.h>

static const struct {
    const char *variables[4];
    const char *folders; /* a pattern */
} toolkits[] = {
    [TOOLKIT_CUDA] = {{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"}, CUDA_FOLDERS},
    [TOOLKIT_ROCM] = {{"ROCM_PATH", "HIP_PATH"}, ROCM_FOLDERS},
};

/* NVIDIA's wheels install into nvidia/cuda_nvrtc up to CUDA 12, and into nvidia/cu13 since. */
#define WHEELS "/nvidia/{cuda_nvrtc,cu??}"

static bool load(void *user, const char *path) {
    Library *library = user;
    library->handle = load_library(path, library->error, sizeof library->error);
    return library->handle != NULL;
}

/* Under each root that is `prefix`, taken literally, followed by `pattern`. */
static bool open_under(Library *library, const char *prefix, const char *pattern,
                       const char *name) {
    char whole[LONGEST_PATH];
    (void)snprintf(whole, sizeof whole, "%s" LIBRARY_FOLDERS "/%s", pattern, name);
    return prefix && any_match(prefix, whole, load, library);
}

static bool open_named(Library *library, const char *variable, const char *pattern,
                       const char *name) {
    char root[LONGEST_PATH];
    return path_variable(variable, root) && root[0] && open_under(library, root, pattern, name);
}

/* Cuts the last part off `path`, if `found`. */
static const char *folder_of(const char *found, char *path) {
    if (!found || base_name(path) == path)
        return NULL;
    path[base_name(path) - path - 1] = '\0';
    return path;
}

/* pip puts our library into site-packages/turbid, and our command into the environment's bin. */
static bool open_from_wheel(Library *library, const char *name) {
    char path[LONGEST_PATH];
    return open_under(library, folder_of(folder_of(file_holding(toolkits, path), path), path),
                      WHEELS, name) ||
           open_under(library, folder_of(folder_of(program_file(path), path), path),
                      PACKAGES_OF_A_PREFIX WHEELS, name) ||
           open_named(library, "VIRTUAL_ENV", PACKAGES_OF_A_PREFIX WHEELS, name) ||
           open_named(library, "CONDA_PREFIX", PACKAGES_OF_A_PREFIX WHEELS, name) ||
           open_named(library, HOME_VARIABLE, PACKAGES_OF_A_HOME WHEELS, name);
}

bool library_open(Library *library, const char *name, Toolkit toolkit, Search search) {
    library->missing = NULL;
    if (search == SEARCH_EVERYWHERE && load(library, name))
        return true;
    for (const char *const *variable = toolkits[toolkit].variables; *variable; variable++)
        if (open_named(library, *variable, "", name))
            return true;
    return search == SEARCH_EVERYWHERE &&
           (open_named(library, "CONDA_PREFIX", "", name) ||
            (toolkit == TOOLKIT_CUDA && open_from_wheel(library, name)) ||
            open_under(library, "", toolkits[toolkit].folders, name));
}

void library_open_beside(const Library *library, const char *name) {
    char path[LONGEST_PATH], pattern[128];
    (void)snprintf(pattern, sizeof pattern, "/%s", name);
    if (folder_of(file_holding(library->entry, path), path))
        (void)any_match(path, pattern, load, &(Library){0});
}

void library_bind(Library *library, void *slot, const char *name) {
    void *address = find_symbol(library->handle, name);
    memcpy(slot, (const void *)&address, sizeof address);
    if (address)
        library->entry = address;
    else if (!library->missing)
        library->missing = name;
}

uint64_t library_file_size(const Library *library) {
    char path[LONGEST_PATH];
    FileFacts facts;
    return file_holding(library->entry, path) && path_facts(path, &facts) ? facts.size : 0;
}
