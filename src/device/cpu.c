/* The CPU as a device: buffers are host memory, and each group is one thread. */
#include "device/cpu.h"

#include "base/system.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    uint32_t lanes;
    bool (*supported)(void);
    const CpuKernels *plain, *layered, *fp32, *fp16;
} InstructionSet;

#ifdef __x86_64__
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif

static bool always(void) { return true; }

/* The fastest first. */
static const InstructionSet SETS[] = {
#ifdef __x86_64__
    {"avx512", 16, has_avx512, &cpu_avx512_plain, &cpu_avx512_layered, &cpu_avx512_fp32,
     &cpu_avx512_fp16},
    {"avx2", 8, has_avx2, &cpu_avx2_plain, &cpu_avx2_layered, &cpu_avx2_fp32, &cpu_avx2_fp16},
#endif
    {"portable", 4, always, &cpu_portable_fp32, &cpu_portable_fp32, &cpu_portable_fp32,
     &cpu_portable_fp16},
};

/* The named set, or without a name the fastest; NULL if this processor cannot run it. */
static const InstructionSet *find_set(const char *name) {
    for (size_t i = 0; i < sizeof SETS / sizeof *SETS; i++)
        if (SETS[i].supported() && (!name || !*name || strcmp(name, SETS[i].name) == 0))
            return &SETS[i];
    return NULL;
}

uint32_t cpu_lanes(const Device *device) {
    return find_set(device->architecture)->lanes * CPU_VECTORS;
}

struct Queue {
    const InstructionSet *set;
};

struct Program {
    const CpuKernels *kernels;
};

struct Buffer {
    char *data;
    size_t bytes;
};

static int list(Device *devices, int capacity, Log *log) {
    const char *wanted = getenv("TURBID_CPU_ISA");
    const InstructionSet *set = find_set(wanted);
    if (!set || capacity < 1) {
        log_error(log, TURBID_NO_DEVICE,
                  "TURBID_CPU_ISA is \"%s\", which this processor cannot run (the choices are "
                  "avx512, avx2 and portable)",
                  wanted ? wanted : "");
        return 0;
    }
    *devices = (Device){.runtime = &cpu_runtime,
                        .name = "CPU",
                        .has_fp16 = true,
                        .units = (uint32_t)usable_cores(),
                        .max_group_size = 1,
                        .memory = physical_memory(),
                        .max_buffer = physical_memory()};
    read_processor_name(devices->name, sizeof devices->name);
    (void)snprintf(devices->architecture, sizeof devices->architecture, "%s", set->name);
    (void)snprintf(devices->toolchain, sizeof devices->toolchain, "cc %s", __VERSION__);
    return 1;
}

static Queue *open_queue(const Device *device, Log *log) {
    Queue *queue = allocate(log, 1, sizeof *queue, "the CPU's queue");
    if (queue)
        queue->set = find_set(device->architecture);
    return queue;
}

static void close_queue(Queue *queue) { free(queue); }

/* The host's own tally needs the other half. */
static uint64_t free_memory(Queue *queue) {
    (void)queue;
    return physical_memory() / 2;
}

static const CpuKernels *kernels_for(const InstructionSet *set, const char *options) {
    if (strstr(options, "-DHALF=1"))
        return set->fp16;
    const char *features = strstr(options, "-DFEATURES=");
    u64 wanted = features ? strtoull(strchr(features, '=') + 1, NULL, 10) : ~0ULL;
    if ((wanted & ~CPU_PLAIN_FEATURES) == CPU_LAYERED_FEATURES)
        return set->layered;
    return wanted & ~CPU_PLAIN_FEATURES ? set->fp32 : set->plain;
}

static Program *build(Queue *queue, const char *source, const char *options, Log *log) {
    (void)source;
    Program *program = allocate(log, 1, sizeof *program, "the CPU's kernels");
    if (program)
        program->kernels = kernels_for(queue->set, options);
    return program;
}

static void free_program(Queue *queue, Program *program) {
    (void)queue;
    free(program);
}

static bool count_registers(Queue *queue, Program *program, const Launch *launch, uint32_t *count,
                            Log *log) {
    (void)queue, (void)program, (void)launch, (void)log;
    *count = 0;
    return true;
}

static Buffer *allocate_buffer(Queue *queue, size_t bytes, Log *log) {
    (void)queue;
    Buffer *buffer = malloc(sizeof *buffer);
    char *data = buffer ? map_zeros(bytes) : NULL;
    if (!data) {
        free(buffer);
        log_error(log, TURBID_NO_MEMORY, "out of memory: the CPU runtime needs %.3g GB more",
                  (double)bytes / 1e9);
        return NULL;
    }
    prefer_huge_pages(data, bytes);
    *buffer = (Buffer){data, bytes};
    return buffer;
}

static void free_buffer(Queue *queue, Buffer *buffer) {
    (void)queue;
    unmap(buffer->data, buffer->bytes);
    free(buffer);
}

static bool zero(Queue *queue, Buffer *buffer, size_t offset, size_t bytes, Log *log) {
    (void)queue, (void)log;
    memset(buffer->data + offset, 0, bytes);
    return true;
}

static bool write_buffer(Queue *queue, Buffer *buffer, size_t offset, size_t bytes,
                         const void *data, Log *log) {
    (void)queue, (void)log;
    memcpy(buffer->data + offset, data, bytes);
    return true;
}

static bool read_buffer(Queue *queue, Buffer *buffer, size_t offset, size_t bytes, void *data,
                        Log *log) {
    (void)queue, (void)log;
    memcpy(data, buffer->data + offset, bytes);
    return true;
}

enum { MOST_BUFFERS = 16 };

typedef struct {
    CpuKernel *kernel;
    const Launch *launch;
    void *buffers[MOST_BUFFERS];
    atomic_bool short_of_memory;
} Call;

static void run_group(void *shared, size_t group) {
    Call *call = shared;
    void *memory = calloc(call->launch->group_memory + 1, 1);
    if (memory)
        call->kernel((uint32_t)group, memory, call->launch->parameters, call->buffers);
    else
        call->short_of_memory = true;
    free(memory);
}

static bool launch_kernel(Queue *queue, Program *program, const Launch *launch, Log *log) {
    (void)queue;
    bool walks = strcmp(launch->kernel, "walk") == 0;
    Call call = {.kernel = walks ? program->kernels->walk : program->kernels->gather,
                 .launch = launch};
    for (int i = 0; i < launch->buffer_count; i++)
        call.buffers[i] = launch->buffers[i]->data;
    parallel_for(launch->groups, walks ? (int)launch->groups : 0, run_group, &call);
    return !call.short_of_memory ||
           fail(log, TURBID_NO_MEMORY, "out of memory for a thread's tally");
}

const Runtime cpu_runtime = {.name = "cpu",
                             .list = list,
                             .open = open_queue,
                             .close = close_queue,
                             .free_memory = free_memory,
                             .build = build,
                             .free_program = free_program,
                             .count_registers = count_registers,
                             .allocate = allocate_buffer,
                             .free_buffer = free_buffer,
                             .zero = zero,
                             .write = write_buffer,
                             .read = read_buffer,
                             .launch = launch_kernel};
