/* The body of each cpu_<instruction set>*.c, which defines LANES, HALF and KERNELS. */
#include "device/cpu.h"
#include "kernels/params.h"

#include "kernels/targets/cpu.h"

#include "kernels/kernel.h"

static void run_walk(uint32_t item, void *memory, const void *parameters, void *const *b) {
    walk(item, memory, *(const Params *)parameters, b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7],
         b[8], b[9], b[10], b[11], b[12], b[13]);
}

static void run_gather(uint32_t item, void *memory, const void *parameters, void *const *b) {
    gather(item, memory, *(const Span *)parameters, b[0], b[1], b[2], b[3], b[4]);
}

const CpuKernels KERNELS = {run_walk, run_gather};
