/* One narrow interface to CUDA, OpenCL, HIP and the CPU. It knows nothing about photons.
 * A queue may be used from any thread, but from one at a time. */
#ifndef TURBID_DEVICE_RUNTIME_H
#define TURBID_DEVICE_RUNTIME_H

#include "base/log.h"

typedef struct Runtime Runtime;
typedef struct Queue Queue;     /* an open device */
typedef struct Program Program; /* compiled source */
typedef struct Buffer Buffer;   /* device memory */

typedef enum { VENDOR_OTHER, VENDOR_NVIDIA, VENDOR_AMD } Vendor;

typedef struct {
    const Runtime *runtime;
    int index; /* within the runtime */
    char name[128];
    char architecture[64]; /* sm_90, gfx900, avx512; empty if unknown */
    char toolchain[192];   /* driver and compiler versions */
    char bus_id[32];       /* tells one card that two runtimes see; empty if unknown */
    Vendor vendor;
    bool is_gpu;
    bool has_fp16;
    uint32_t units; /* NVIDIA's multiprocessors, AMD's compute units, Intel's subslices, or cores */
    uint32_t max_group_size;
    uint32_t group_memory; /* bytes of on-chip memory that one group may ask for */
    /* More than that, which has been seen to work though the driver does not promise it; or 0. */
    uint32_t unpromised_group_memory;
    /* The bytes that a unit divides between L1 and its groups; 0 if they are apart, or unknown. */
    uint32_t l1_and_group_memory;
    uint64_t l2_cache; /* bytes; 0 if unknown */
    uint64_t memory, max_buffer;
} Device;

/* AMD's drivers count the two compute units of an RDNA work-group processor as one. Only RDNA has
 * wavefronts of 32. */
static inline uint32_t amd_units(uint32_t counted, uint32_t wavefront) {
    return wavefront == 32 ? 2 * counted : counted;
}

/* A kernel's arguments are one structure by value, then the buffers. */
typedef struct {
    const char *kernel;
    uint32_t groups, group_size;
    uint32_t group_memory; /* dynamic bytes for CUDA and HIP; OpenCL kernels declare their own */
    const void *parameters;
    size_t parameter_bytes;
    Buffer *const *buffers; /* none is NULL */
    int buffer_count;
} Launch;

struct Runtime {
    const char *name;
    /* Fills up to `capacity` devices and returns how many. With none, the log says why, and its
     * status is TURBID_DEVICE_ERROR if a card is there but lacks its software. */
    int (*list)(Device *devices, int capacity, Log *log);
    Queue *(*open)(const Device *device, Log *log);
    void (*close)(Queue *queue);
    uint64_t (*free_memory)(Queue *queue);
    /* `options` are words such as -DNAME=1. The runtime adds what its compiler needs: the
     * architecture, no contraction, no reassociation. Uses the disk cache. */
    Program *(*build)(Queue *queue, const char *source, const char *options, Log *log);
    void (*free_program)(Queue *queue, Program *program);
    /* Those of one work-item; 0 if unknown. Fails if the kernel cannot be set up for the launch. */
    bool (*count_registers)(Queue *queue, Program *program, const Launch *launch, uint32_t *count,
                            Log *log);
    /* Zeroed. Sizes and offsets are multiples of 4 bytes. */
    Buffer *(*allocate)(Queue *queue, size_t bytes, Log *log);
    void (*free_buffer)(Queue *queue, Buffer *buffer);
    /* These four take effect in order. `zero` and `launch` may return early; `write` returns
     * once `data` may be reused, and `read` once everything before it has finished. */
    bool (*zero)(Queue *queue, Buffer *buffer, size_t offset, size_t bytes, Log *log);
    bool (*write)(Queue *queue, Buffer *buffer, size_t offset, size_t bytes, const void *data,
                  Log *log);
    bool (*read)(Queue *queue, Buffer *buffer, size_t offset, size_t bytes, void *data, Log *log);
    bool (*launch)(Queue *queue, Program *program, const Launch *launch, Log *log);
};

extern const Runtime cuda_runtime, hip_runtime, opencl_runtime, cpu_runtime;

#endif
