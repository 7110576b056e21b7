/* The lanes of a GPU work-item: one photon in fp32, two in fp16. kernel.h lists the operations. */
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

/* LANEWISE(Type, EXPRESSION) evaluates EXPRESSION(suffix) for each lane's member suffix. */
#if HALF
#define LANES 2
typedef struct {
    bool x, y;
} Mask;
#define LANEWISE(Type, EXPRESSION)                                                                 \
    Type result;                                                                                   \
    result.x = EXPRESSION(.x);                                                                     \
    result.y = EXPRESSION(.y);                                                                     \
    return result
#define GET(value, lane) ((lane) ? (value).y : (value).x)
#define SET(value, lane, scalar) ((lane) ? ((value).y = (scalar)) : ((value).x = (scalar)))
FUNCTION bool any_lane(Mask mask) { return mask.x || mask.y; }
#else
#define LANES 1
typedef float Wide;
typedef u32 Word;
typedef bool Mask;
#define LANEWISE(Type, EXPRESSION) return EXPRESSION()
#define GET(value, lane) (value)
#define SET(value, lane, scalar) ((value) = (scalar))
FUNCTION bool any_lane(Mask mask) { return mask; }
#endif

/* Unrolled, so that no register is indexed at run time. */
#define FOR_LANES(lane, mask)                                                                      \
    UNROLLED                                                                                       \
    for (int lane = 0; lane < LANES; lane++)                                                       \
        if (GET(mask, lane))

/* clang-format off */
#define ITSELF(s) a
#define BOTH(s) (a s && b s)
#define EITHER(s) (a s || b s)
#define UNLESS(s) (a s && !b s)
#define LESS(s) (a s < b s)
#define EQUAL(s) (a s == b s)
#define PICK(s) (mask s ? a s : b s)
#define FUSED(s) fused(a s, b s, c s)
#define LESSER(s) lesser(a s, b s)
#define GREATER(s) greater(a s, b s)
#define ABSOLUTE(s) absolute(a s)
#define COPYSIGN(s) copysignf(a s, b s)
#define RECIPROCAL(s) fast_rcp(a s)
#define ROOT(s) fast_sqrt(a s)
#define LOG2(s) fast_log2(a s)
#define EXP2(s) fast_exp2(a s)
#define SINE(s) fast_sin(a s)
#define COSINE(s) fast_cos(a s)
#define TO_FLOAT(s) (float)a s
#define TO_NEAREST(s) nearest_u32(a s)
#define FROM_BITS(s) bits_float(a s)
#define TO_BITS(s) float_bits(a s)
/* clang-format on */

FUNCTION Mask all_lanes(bool a) { LANEWISE(Mask, ITSELF); }
FUNCTION Mask both(Mask a, Mask b) { LANEWISE(Mask, BOTH); }
FUNCTION Mask either(Mask a, Mask b) { LANEWISE(Mask, EITHER); }
FUNCTION Mask unless(Mask a, Mask b) { LANEWISE(Mask, UNLESS); }

FUNCTION Wide wide(float a) { LANEWISE(Wide, ITSELF); }
FUNCTION Mask wide_less(Wide a, Wide b) { LANEWISE(Mask, LESS); }
FUNCTION Mask wide_equal(Wide a, Wide b) { LANEWISE(Mask, EQUAL); }
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) { LANEWISE(Wide, PICK); }
FUNCTION Wide wide_fma(Wide a, Wide b, Wide c) { LANEWISE(Wide, FUSED); }
FUNCTION Wide wide_min(Wide a, Wide b) { LANEWISE(Wide, LESSER); }
FUNCTION Wide wide_max(Wide a, Wide b) { LANEWISE(Wide, GREATER); }
FUNCTION Wide wide_abs(Wide a) { LANEWISE(Wide, ABSOLUTE); }
FUNCTION Wide wide_copysign(Wide a, Wide b) { LANEWISE(Wide, COPYSIGN); }
FUNCTION Wide wide_rcp(Wide a) { LANEWISE(Wide, RECIPROCAL); }
FUNCTION Wide wide_sqrt(Wide a) { LANEWISE(Wide, ROOT); }
FUNCTION Wide wide_log2(Wide a) { LANEWISE(Wide, LOG2); }
FUNCTION Wide wide_exp2(Wide a) { LANEWISE(Wide, EXP2); }
#if defined(HAS_FAST_MATHS) && !HALF
#define HAS_FAST_SINE
FUNCTION Wide wide_sin(Wide a) { LANEWISE(Wide, SINE); }
FUNCTION Wide wide_cos(Wide a) { LANEWISE(Wide, COSINE); }
#endif

FUNCTION Word word(u32 a) { LANEWISE(Word, ITSELF); }
FUNCTION Mask word_less(Word a, Word b) { LANEWISE(Mask, LESS); }
FUNCTION Mask word_equal(Word a, Word b) { LANEWISE(Mask, EQUAL); }
FUNCTION Word word_pick(Mask mask, Word a, Word b) { LANEWISE(Word, PICK); }
FUNCTION Wide to_wide(Word a) { LANEWISE(Wide, TO_FLOAT); }
FUNCTION Word to_word(Wide a) { LANEWISE(Word, TO_NEAREST); }
FUNCTION Wide bits_wide(Word a) { LANEWISE(Wide, FROM_BITS); }
FUNCTION Word wide_bits(Wide a) { LANEWISE(Word, TO_BITS); }

/* The 64 bits of a b + c. */
FUNCTION void word_multiply_add(Word a, u32 b, Word c, Word *low, Word *high) {
    FOR_LANES (lane, all_lanes(true)) {
        u64 sum = wide_multiply_add(GET(a, lane), b, GET(c, lane));
        SET(*low, lane, (u32)sum);
        SET(*high, lane, (u32)(sum >> 32));
    }
}

#if HALF
#include "kernels/targets/packed_reals.h"
#else
#include "kernels/targets/wide_reals.h"
#endif

#endif
