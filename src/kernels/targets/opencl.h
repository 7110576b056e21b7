/* OpenCL C 1.2. */
#ifndef TURBID_KERNELS_TARGETS_OPENCL_H
#define TURBID_KERNELS_TARGETS_OPENCL_H

#pragma OPENCL FP_CONTRACT OFF

#define FUNCTION static inline __attribute__((always_inline))
#define RARE FUNCTION
#define KERNEL __kernel
#define WALK_BOUNDS __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define GLOBAL __global
#define LOCAL __local
#define ITEM
#define ITEM_INDEX ((u32)get_global_id(0))
#define INDEX_IN_GROUP ((u32)get_local_id(0))
#define GROUP_MEMORY(name) __local u32 name[GROUP_BYTES / 4]

#define fabsf fabs
#define floorf floor
#define rintf rint
#define copysignf copysign
#define sqrtf sqrt
#define log2f log2
#define exp2f exp2

FUNCTION void group_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE); }
FUNCTION u32 add_u32(GLOBAL u32 *word, u32 value) { return atomic_add(word, value); }
FUNCTION u32 add_local_u32(LOCAL u32 *word, u32 value) { return atomic_add(word, value); }
FUNCTION void raise_u32(GLOBAL u32 *word, u32 value) { atomic_max(word, value); }

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
FUNCTION u64 add_u64(GLOBAL u64 *word, u64 value) { return atom_add(word, value); }
FUNCTION u64 swap_u64(GLOBAL u64 *word, u64 value) { return atom_xchg(word, value); }
#else
/* The halves go apart. No sum suffers from that, and an answer is off by a carry at most. */
FUNCTION u64 add_u64(GLOBAL u64 *word, u64 value) {
    GLOBAL u32 *halves = (GLOBAL u32 *)word;
    u32 low = add_u32(halves, (u32)value);
    return upsample(add_u32(halves + 1, (u32)(value >> 32) + (low > ~(u32)value)), low);
}

FUNCTION u64 swap_u64(GLOBAL u64 *word, u64 value) {
    GLOBAL u32 *halves = (GLOBAL u32 *)word;
    return upsample(atomic_xchg(halves + 1, (u32)(value >> 32)), atomic_xchg(halves, (u32)value));
}
#endif

FUNCTION u32 float_bits(float x) { return as_uint(x); }
FUNCTION float bits_float(u32 x) { return as_float(x); }
FUNCTION u32 high_product(u32 a, u32 b) { return mul_hi(a, b); }
FUNCTION u32 nearest_u32(float x) { return convert_uint_rte(x); }
FUNCTION float fused(float a, float b, float c) { return fma(a, b, c); }
FUNCTION float lesser(float a, float b) { return fmin(a, b); }
FUNCTION float greater(float a, float b) { return fmax(a, b); }

#ifdef TARGET_NVIDIA
#define SHARED_WINDOW(pointer) (u32)(size_t)(pointer)
#include "kernels/targets/nvidia.h"
#else
FUNCTION bool warp_any(bool mine) { return mine; }
#endif

/* The standard promises no accuracy for native_*, so they are used only where it is known. */
#if defined(TARGET_AMD) && !defined(STRICT_MATHS)
#define fast_rcp native_recip
#define fast_sqrt native_sqrt
#define fast_log2 native_log2
#define fast_exp2 native_exp2
#define fast_sin native_sin
#define fast_cos native_cos
#define HAS_FAST_MATHS
#endif

#if HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half Real;
typedef half2 Pair;
#define HAS_HALF_TYPES
#define real_fma fma
#define pair_fma fma
#define real_max fmax
#define real_abs fabs
#define real_copysign copysign
FUNCTION u16 real_bits(Real a) { return as_ushort(a); }
FUNCTION Real bits_real(u16 a) { return as_half(a); }
#endif

#endif
