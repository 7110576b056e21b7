#include "base/os/machine.h"

#include "base/os/files.h"
#include "base/os/posix/cgroup.h"

#include <locale.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#include <xlocale.h>
#endif

static struct timespec from_ms(double ms) {
    int64_t nanoseconds = (int64_t)(ms * 1e6);
    return (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
}

#ifdef __APPLE__

void init_timed_condition(pthread_cond_t *condition) { pthread_cond_init(condition, NULL); }

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms) {
    struct timespec left = from_ms(fmax(0, deadline_ms - now_ms()));
    return pthread_cond_timedwait_relative_np(condition, lock, &left) == 0;
}

static long allowed_cores(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
uint64_t affinity_hash(void) { return 0; }
void prefer_huge_pages(void *data, size_t bytes) { (void)data, (void)bytes; }

void read_processor_name(char *name, size_t size) {
    (void)sysctlbyname("machdep.cpu.brand_string", name, &size, NULL, 0);
}

bool may_have_gpu(void) { return true; }
bool may_have_amd_gpu(void) { return false; }
bool surely_has_amd_gpu(void) { return false; }

#else

void init_timed_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms) {
    struct timespec deadline = from_ms(deadline_ms);
    return pthread_cond_timedwait(condition, lock, &deadline) == 0;
}

static long allowed_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
}

uint64_t affinity_hash(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? crc32_z(0, (const Bytef *)&allowed, sizeof allowed)
               : 0;
}

void prefer_huge_pages(void *data, size_t bytes) {
    const size_t huge = 2 << 20;
    size_t skip = (huge - (uintptr_t)data % huge) % huge;
    if (bytes >= skip + huge)
        (void)madvise((char *)data + skip, (bytes - skip) / huge * huge, MADV_HUGEPAGE);
}

void read_processor_name(char *name, size_t size) {
    FILE *file = open_path("/proc/cpuinfo", "r");
    char line[256];
    while (file && fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        if (strncmp(line, "model name", 10) == 0 && colon) {
            (void)snprintf(name, size, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
            break;
        }
    }
    if (file)
        (void)fclose(file);
}

static bool accept_any(void *user, const char *path) {
    (void)user, (void)path;
    return true;
}

bool may_have_gpu(void) {
    return any_match("", "/dev/{nvidiactl,kfd,dxg,dri/renderD*,mali*,kgsl*}", accept_any, NULL);
}

bool may_have_amd_gpu(void) { return any_match("", "/dev/{kfd,dxg}", accept_any, NULL); }

/* The amdgpu driver makes /dev/kfd when it has a card that can compute. */
bool surely_has_amd_gpu(void) { return path_exists("/dev/kfd"); }

#endif

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* Read once, since every parallel loop asks. */
static CgroupLimits limits;
static pthread_once_t limits_once = PTHREAD_ONCE_INIT;

static void read_limits(void) { limits = cgroup_limits(); }

int usable_cores(void) {
    pthread_once(&limits_once, read_limits);
    return (int)fmax(1, fmin((double)allowed_cores(), ceil(limits.cores)));
}

uint64_t physical_memory(void) {
    pthread_once(&limits_once, read_limits);
    return (uint64_t)fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                          limits.memory);
}

void *map_zeros(size_t bytes) {
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return data == MAP_FAILED ? NULL : data;
}

void unmap(void *data, size_t bytes) { munmap(data, bytes); }

uint64_t process_id(void) { return (uint64_t)getpid(); }
void read_host_name(char *name, size_t size) { (void)gethostname(name, size - 1); }

double strtod_plain(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *end = (char *)text;
    if (!plain)
        return 0;
    double value = strtod_l(text, end, plain);
    freelocale(plain);
    return value;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows writes to them */
void prepare_command(int *argc, char ***argv) { (void)argc, (void)argv; }
