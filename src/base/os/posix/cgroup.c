#include "base/os/posix/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first or second word of a file. No limit is written as "max" in v2 and as -1 in v1; these,
 * and a missing file, give NaN, which fmin passes over. */
static double read_limit(const char *folder, const char *name, int word) {
    char path[PATH_MAX];
    char words[2][32] = {"", ""};
    bool named = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    FILE *file = named ? fopen(path, "re") : NULL;
    if (!file)
        return NAN;
    long long value =
        fscanf(file, "%31s %31s", words[0], words[1]) > word ? strtoll(words[word], NULL, 10) : 0;
    (void)fclose(file);
    return value > 0 ? (double)value : NAN;
}

static void tighten(CgroupLimits *limits, const char *folder) {
    double memory =
        fmin(read_limit(folder, "memory.max", 0), read_limit(folder, "memory.limit_in_bytes", 0));
    double cores = fmin(read_limit(folder, "cpu.max", 0) / read_limit(folder, "cpu.max", 1),
                        read_limit(folder, "cpu.cfs_quota_us", 0) /
                            read_limit(folder, "cpu.cfs_period_us", 0));
    *limits = (CgroupLimits){fmin(limits->memory, memory), fmin(limits->cores, cores)};
}

/* A mount shows the hierarchy from `root` down, which in a container is the container's group. */
static void climb(CgroupLimits *limits, const char *mount, const char *root, const char *group) {
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char folder[PATH_MAX];
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
        snprintf(folder, sizeof folder, "%s%s/", mount, group + hidden) >= (int)sizeof folder)
        return;
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
        *slash = '\0';
        tighten(limits, folder);
    }
}

/* A v1 mount ends its options with its controllers; the one v2 hierarchy names none. */
static bool mounts_hierarchy(const char *type, const char *options, const char *controllers) {
    if (!*controllers)
        return strcmp(type, "cgroup2") == 0;
    const char *found = strcmp(type, "cgroup") == 0 ? strstr(options, controllers) : NULL;
    return found && strchr(",", found[strlen(controllers)]);
}

/* A line of mountinfo is "id parent device root mount options... - type source options". */
static void visit_group(CgroupLimits *limits, const char *controllers, const char *group) {
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    if (!mounts)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, mounts) > 0;) {
        char root[1024], mount[1024], type[16], options[256];
        const char *tail = strstr(line, " - ");
        if (tail && sscanf(tail, " - %15s %*s %255s", type, options) == 2 &&
            mounts_hierarchy(type, options, controllers) &&
            sscanf(line, "%*s %*s %*s %1023s %1023s", root, mount) == 2)
            climb(limits, mount, root, group);
    }
    free(line);
    (void)fclose(mounts);
}

/* A line is "hierarchy:controllers:group". */
CgroupLimits cgroup_limits(void) {
    CgroupLimits limits = {INFINITY, INFINITY};
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return limits;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, groups) > 0;) {
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "memory") || strstr(controllers, "cpu")))
            visit_group(&limits, controllers, group);
    }
    free(line);
    (void)fclose(groups);
    return limits;
}
