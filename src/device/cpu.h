/* The CPU runtime's kernels: the same source, compiled ahead of time for each instruction set. */
#ifndef TURBID_DEVICE_CPU_H
#define TURBID_DEVICE_CPU_H

#include "device/runtime.h"
#include "kernels/params.h"

/* Runs one work-item. `memory` is its group's, zeroed. */
typedef void CpuKernel(uint32_t item, void *memory, const void *parameters, void *const *buffers);

typedef struct {
    CpuKernel *walk, *gather;
} CpuKernels;

/* The "plain" kernels have these features only, which spares them many tests and registers. They
 * give the same bits as the others. */
#define IF_PLAIN(name, traits) | (PLAIN & (traits) ? FEATURE(name) : 0)
#define CPU_PLAIN_FEATURES (0 KERNEL_FEATURES(IF_PLAIN))
/* The "layered" ones always have these as well. */
#define CPU_LAYERED_FEATURES (FEATURE(LAYERS) | FEATURE(STRETCHED) | FEATURE(MESH))

extern const CpuKernels cpu_avx512_plain, cpu_avx2_plain, cpu_avx512_layered, cpu_avx2_layered,
    cpu_avx512_fp32, cpu_avx512_fp16, cpu_avx2_fp32, cpu_avx2_fp16, cpu_portable_fp32,
    cpu_portable_fp16;

/* The photons in one thread's vectors. */
uint32_t cpu_lanes(const Device *device);

#endif
