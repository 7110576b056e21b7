/* Preloaded, it shows the program another machine: 16 cores, and the control groups, device nodes
 * and vendors' libraries that lie under PRETEND_ROOT, whose lib/ is the loader's path. It adds a
 * line to PRETEND_ROOT/threads for each thread that is started. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static const char *moved(const char *path, char *buffer) {
    static const char *const starts[] = {
        "/proc/self/cgroup", "/proc/self/mountinfo", "/dev/kfd",    "/dev/{",    "/opt/",
        "/{usr/local/cuda",  "libnvrtc.so",          "libamdhip64", "libhiprtc", "libcuda.so"};
    for (size_t i = 0; path && i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(path, starts[i], strlen(starts[i])) != 0)
            continue;
        (void)snprintf(buffer, PATH_MAX, "%s%s%s", getenv("PRETEND_ROOT"),
                       path[0] == '/' ? "" : "/lib/", path);
        return buffer;
    }
    return path;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode) {
    return REAL(fopen)(moved(path, (char[PATH_MAX]){0}), mode);
}

int access(const char *path, int mode) {
    return REAL(access)(moved(path, (char[PATH_MAX]){0}), mode);
}

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    return REAL(glob)(moved(pattern, (char[PATH_MAX]){0}), flags, on_error, found);
}

/* The loader answers a bare name with a library of that name that is already loaded. */
void *dlopen(const char *name, int flags) {
    void *loaded = REAL(dlopen)(name, flags | RTLD_NOLOAD);
    return loaded ? loaded : REAL(dlopen)(moved(name, (char[PATH_MAX]){0}), flags);
}

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *cores) {
    (void)process;
    CPU_ZERO_S(size, cores);
    for (int i = 0; i < 16; i++)
        CPU_SET_S(i, size, cores);
    return 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/threads", getenv("PRETEND_ROOT"));
    FILE *file = fopen(path, "a");
    if (file) {
        (void)fputs("started\n", file);
        (void)fclose(file);
    }
    return REAL(pthread_create)(thread, attributes, run, argument);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
