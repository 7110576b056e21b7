/* A GPU work-item has one lane. kernel.h lists the operations. */
#ifndef TURBID_KERNELS_TARGETS_GPU_H
#define TURBID_KERNELS_TARGETS_GPU_H

#ifdef __OPENCL_VERSION__
#include "kernels/targets/opencl.h"
#else
#include "kernels/targets/cuda_hip.h"
#endif

#ifndef HAS_FAST_MATHS
FUNCTION float fast_rcp(float x) { return 1.0f / x; }
FUNCTION float fast_sqrt(float x) { return sqrtf(x); }
FUNCTION float fast_log2(float x) { return log2f(x); }
FUNCTION float fast_exp2(float x) { return exp2f(x); }
#endif

#ifndef PARAMS_ADDRESS
#define PARAMS_ADDRESS(params) (&(params))
#endif
#ifndef HAS_MULTIPLY_ADD
FUNCTION u64 wide_multiply_add(u32 a, u32 b, u32 c) { return (u64)a * b + c; }
#endif
#ifndef HAS_NOW
#define wide_now(x) (x)
#define word_now(x) (x)
#endif
#ifndef SETTLE_REALS
#define SETTLE_REALS(v)
#endif
#ifndef HAS_LASTING_ADD
#define add_lasting_u32 add_u32
#endif
#ifndef HAS_ABSOLUTE
#define absolute fabsf
#endif
#ifndef HAS_WARP_JOIN
FUNCTION void warp_join(void) {}
#endif

#define HAS(world, feature) ((FEATURES & FEATURE(feature)) != 0)
#define SCORE_OF(world) ((u32)((u64)FEATURES >> SCORE_SHIFT))
#define SOURCE_TYPES_OF(world) SOURCE_MASK
#define LABEL_BITS_OF(world) LABEL_BITS
#define SCATTERS_OF(world) SCATTERS
#define CROSSINGS_OF(world) CROSSINGS
#define TICKETS_AT_ONCE 1
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
/* A step up to `count` times, at most 8, until it returns false. OpenCL would not unroll a loop. */
#define REPEAT(count, step)                                                                        \
    (void)((step) && count > 1 && (step) && count > 2 && (step) && count > 3 && (step) &&          \
           count > 4 && (step) && count > 5 && (step) && count > 6 && (step) && count > 7 &&       \
           (step))
#define UNLIKELY(condition) __builtin_expect(condition, 0)

#define LANES 1
#define VECTORS 1
typedef float Wide;
typedef u32 Word;
typedef bool Mask;
#define GET(value, lane) (value)
#define SET(value, lane, scalar) ((value) = (scalar))
#define FOR_LANES(lane, mask)                                                                      \
    for (int lane = 0; lane < LANES; lane++)                                                       \
        if (mask)

FUNCTION bool any_lane(Mask mask) { return mask; }
FUNCTION Mask all_lanes(bool a) { return a; }
FUNCTION Mask both(Mask a, Mask b) { return a && b; }
FUNCTION Mask either(Mask a, Mask b) { return a || b; }
FUNCTION Mask unless(Mask a, Mask b) { return a && !b; }

FUNCTION Wide wide(float a) { return a; }
FUNCTION Mask wide_less(Wide a, Wide b) { return a < b; }
FUNCTION Mask wide_equal(Wide a, Wide b) { return a == b; }
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) { return mask ? a : b; }
#define wide_fma fused
#define wide_min lesser
#define wide_max greater
#define wide_abs absolute
#define wide_copysign copysignf
#define wide_rcp fast_rcp
#define wide_sqrt fast_sqrt
#define wide_log2 fast_log2
#define wide_exp2 fast_exp2

FUNCTION Word word(u32 a) { return a; }
FUNCTION Mask word_less(Word a, Word b) { return a < b; }
FUNCTION Mask word_equal(Word a, Word b) { return a == b; }
FUNCTION Word word_pick(Mask mask, Word a, Word b) { return mask ? a : b; }
FUNCTION Wide to_wide(Word a) { return (float)a; }
#define to_word nearest_u32
#define bits_wide bits_float
#define wide_bits float_bits

/* The 64 bits of a b + c. */
FUNCTION void word_multiply_add(Word a, u32 b, Word c, Word *low, Word *high) {
    u64 sum = wide_multiply_add(a, b, c);
    *low = (u32)sum;
    *high = (u32)(sum >> 32);
}

#if HALF
#include "kernels/targets/packed_reals.h"
#else
#include "kernels/targets/wide_reals.h"
#endif

#endif
