/* CUDA and HIP, which share a language. */
#ifndef TURBID_KERNELS_TARGETS_CUDA_HIP_H
#define TURBID_KERNELS_TARGETS_CUDA_HIP_H

#define FUNCTION static __device__ inline __attribute__((always_inline))
#define RARE FUNCTION
#define KERNEL extern "C" __global__
#define WALK_BOUNDS __launch_bounds__(GROUP_SIZE, 1)
#define GLOBAL
#define LOCAL
#define ITEM
#define ITEM_INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define INDEX_IN_GROUP threadIdx.x
#define GROUP_MEMORY(name) extern __shared__ u32 name[]

FUNCTION void group_barrier(void) { __syncthreads(); }
FUNCTION u32 add_u32(u32 *word, u32 value) { return atomicAdd(word, value); }

FUNCTION u64 add_u64(u64 *word, u64 value) { return atomicAdd(word, value); }
FUNCTION u64 swap_u64(u64 *word, u64 value) { return atomicExch(word, value); }
FUNCTION void raise_u32(u32 *word, u32 value) { atomicMax(word, value); }

FUNCTION u32 float_bits(float x) { return __float_as_uint(x); }
FUNCTION float bits_float(u32 x) { return __uint_as_float(x); }
FUNCTION u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
FUNCTION float fused(float a, float b, float c) { return fmaf(a, b, c); }
FUNCTION float lesser(float a, float b) { return fminf(a, b); }
FUNCTION float greater(float a, float b) { return fmaxf(a, b); }

#ifdef __HIPCC_RTC__
FUNCTION u32 nearest_u32(float x) { return (u32)__builtin_rintf(x); }
FUNCTION bool warp_any(bool mine) { return __any(mine); }

/* The address space keeps the compiler from merging this with the global add into a slow flat one.
 */
FUNCTION u32 add_local_u32(u32 *word, u32 value) {
    return __hip_atomic_fetch_add((__attribute__((address_space(3))) u32 *)word, value,
                                  __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

/* An operand's sign is dropped for free, but the compiler would rather share the result between two
 * steps, in registers of its own. */
#if HALF
#define SETTLE_REALS(v) asm volatile("" : "+v"((v).xy), "+v"((v).z))
#else
#define SETTLE_REALS(v) asm volatile("" : "+v"((v).xy.x), "+v"((v).xy.y), "+v"((v).z))
#endif

/* The parameters' address with its origin hidden. Otherwise all of them are loaded before the main
 * loop, and overflows the scalar registers. */
#define SCARCE_REGISTERS
#define PARAMS_ADDRESS(params) hidden_params_address()
FUNCTION const Params *hidden_params_address(void) {
    auto address =
        (const __attribute__((address_space(4))) Params *)__builtin_amdgcn_kernarg_segment_ptr();
    asm volatile("" : "+s"(address));
    return (const Params *)address;
}

#ifndef STRICT_MATHS
FUNCTION float fast_rcp(float x) { return __builtin_amdgcn_rcpf(x); }
FUNCTION float fast_sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
FUNCTION float fast_log2(float x) { return __log2f(x); }
FUNCTION float fast_exp2(float x) { return __expf(0.69314718f * x); }
FUNCTION float fast_sin(float x) { return __sinf(x); }
FUNCTION float fast_cos(float x) { return __cosf(x); }
#define HAS_FAST_MATHS
#endif
#else
FUNCTION u32 nearest_u32(float x) { return __float2uint_rn(x); }
#define SHARED_WINDOW(pointer) (u32) __cvta_generic_to_shared(pointer)
#include "kernels/targets/nvidia.h"
#endif

#if HALF && defined(__HIPCC_RTC__)
typedef _Float16 Real;
typedef _Float16 Pair __attribute__((ext_vector_type(2)));
#define HAS_HALF_TYPES
extern "C" __device__ Real __ocml_fma_f16(Real, Real, Real);
extern "C" __device__ Pair __ocml_fma_2f16(Pair, Pair, Pair);
#define real_fma __ocml_fma_f16
#define pair_fma __ocml_fma_2f16
#define real_max __builtin_fmaxf16
#define real_abs __builtin_fabsf16
#define real_copysign __builtin_copysignf16
FUNCTION u16 real_bits(Real a) { return __builtin_bit_cast(u16, a); }
FUNCTION Real bits_real(u16 a) { return __builtin_bit_cast(Real, a); }

#ifndef STRICT_MATHS
#define HAS_HALF_MATHS
#define real_rcp __builtin_amdgcn_rcph
#define turns_cosine __builtin_amdgcn_cosh
#define turns_sine __builtin_amdgcn_sinh
#endif
#endif

#endif
