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

#if HALF
/* Two 32-bit lanes with the operators that OpenCL's vectors have. */
template <class T> struct Pair { T x, y; };
#define PAIR_OPERATOR(op)                                                                          \
    template <class T> FUNCTION Pair<T> operator op(Pair<T> a, Pair<T> b) {                        \
        return {a.x op b.x, a.y op b.y};                                                           \
    }                                                                                              \
    template <class T> FUNCTION Pair<T> operator op(Pair<T> a, T b) { return {a.x op b, a.y op b}; }
PAIR_OPERATOR(+)
PAIR_OPERATOR(-)
PAIR_OPERATOR(*)
PAIR_OPERATOR(^)
PAIR_OPERATOR(&)
typedef Pair<float> Wide;
typedef Pair<u32> Word;

#ifdef __HIPCC_RTC__
typedef _Float16 Real __attribute__((ext_vector_type(2)));
#define HALF_SCALAR _Float16
extern "C" __device__ Real __ocml_fma_2f16(Real, Real, Real);
extern "C" __device__ Real __ocml_fmax_2f16(Real, Real);
#define half_fma __ocml_fma_2f16
#define half_max __ocml_fmax_2f16
FUNCTION u32 real_bits(Real a) { return __builtin_bit_cast(u32, a); }
FUNCTION Real bits_real(u32 a) { return __builtin_bit_cast(Real, a); }
#endif
#endif

#endif
