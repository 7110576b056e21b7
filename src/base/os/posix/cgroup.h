/* The limits that Slurm, Docker or systemd set through Linux's control groups, v1 or v2. */
#ifndef TURBID_BASE_OS_POSIX_CGROUP_H
#define TURBID_BASE_OS_POSIX_CGROUP_H

/* INFINITY where there is no limit. */
typedef struct {
    double memory; /* bytes */
    double cores;  /* processor time for each unit of real time */
} CgroupLimits;

/* The tightest limits of this process's groups and of their ancestors. */
CgroupLimits cgroup_limits(void);

#endif
