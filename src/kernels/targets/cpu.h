/* The lanes of a CPU thread, in the compiler's vector types. The including file sets LANES and
 * HALF. Only IEEE operations are used, so the bits do not depend on the maths library. */
#ifndef TURBID_KERNELS_TARGETS_CPU_H
#define TURBID_KERNELS_TARGETS_CPU_H

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define ON_CPU
#define VECTORS CPU_VECTORS
#define LONG_CELLS 0
#define FUNCTION static inline __attribute__((always_inline, unused))
#define RARE static __attribute__((noinline, unused))
#define KERNEL static __attribute__((unused))
#define WALK_BOUNDS
#define GLOBAL
#define LOCAL
#define ITEM u32 item_index, void *item_memory __attribute__((unused)),
#define PARAMS_ADDRESS(params) (&(params))
#define ITEM_INDEX item_index
#define INDEX_IN_GROUP 0U
#define GROUP_MEMORY(name) u32 *name = item_memory

/* Compiled ahead of time, so features are tested as it runs: once for all lanes. A kernel may leave
 * some out altogether, and take others for granted. */
#ifndef POSSIBLE_FEATURES
#define POSSIBLE_FEATURES (~0ULL)
#endif
#ifndef CERTAIN_FEATURES
#define CERTAIN_FEATURES 0
#endif
#define HAS(world, feature)                                                                        \
    (((((world)->params->features & POSSIBLE_FEATURES) | CERTAIN_FEATURES) & FEATURE(feature)) != 0)
#define SCORE_OF(world) ((u32)(((world)->params->features & POSSIBLE_FEATURES) >> SCORE_SHIFT))
#define SOURCE_TYPES_OF(world) ((world)->params->source_types)
#define LABEL_BITS_OF(world) ((world)->params->grid.label_bits)
#define SCATTERS_OF(world) ((world)->params->scatters)
#define CROSSINGS_OF(world) ((world)->params->crossings)
/* Cores would queue for the ticket counter if they took photons one by one. */
#define TICKETS_AT_ONCE 32
#define ROLLED

#define REPEAT(count, step) for (u32 left = (count); left && (step); left--)
#define wide_now(x) (x)
#define word_now(x) (x)
#define SETTLE_REALS(v)
#define UNLIKELY(condition) __builtin_expect(condition, 0)

typedef float Wide __attribute__((vector_size(4 * LANES)));
typedef u32 Word __attribute__((vector_size(4 * LANES)));
typedef int Signed __attribute__((vector_size(4 * LANES)));
typedef u64 Long __attribute__((vector_size(4 * LANES)));

FUNCTION Wide wide(float a) { return a - (Wide){0}; }
FUNCTION Word word(u32 a) { return a + (Word){0}; }

#if LANES == 16
#include "kernels/targets/avx512.h"
#else
#include "kernels/targets/simd.h"
#endif

FUNCTION bool any_lane(Mask mask) { return mask_bits(mask) != 0; }
FUNCTION Wide bits_wide(Word a) { return (Wide)a; }
FUNCTION Word wide_bits(Wide a) { return (Word)a; }
FUNCTION Word word_pick(Mask mask, Word a, Word b) {
    return (Word)wide_pick(mask, (Wide)a, (Wide)b);
}
FUNCTION Wide wide_abs(Wide a) { return (Wide)((Word)a & 0x7fffffffU); }
FUNCTION Wide wide_copysign(Wide a, Wide b) {
    return (Wide)(((Word)a & 0x7fffffffU) | ((Word)b & 0x80000000U));
}

#define GET(value, lane) ((value)[lane])
/* A blend, because a vector load stalls behind a store to one of its lanes. */
#define SET(value, lane, scalar)                                                                   \
    ((value) = _Generic((value), Wide                                                              \
                        : wide_pick, Word                                                          \
                        : word_pick)(lane_mask(lane),                                              \
                                     _Generic((value), Wide                                        \
                                              : wide, Word                                         \
                                              : word)(scalar),                                     \
                                     value))
#define FOR_LANES(lane, mask)                                                                      \
    for (int lane##_bits = (int)mask_bits(mask), (lane) = 0;                                       \
         lane##_bits && ((lane) = __builtin_ctz((u32)lane##_bits), true);                          \
         lane##_bits &= lane##_bits - 1)

/* The 64 bits of a b + c, from the even and the odd lanes. */
FUNCTION void word_multiply_add(Word a, u32 b, Word c, Word *low, Word *high) {
    const u64 lower = 0xffffffffU;
    Long even = even_products(a, word(b)) + ((Long)c & lower);
    Long odd = even_products((Word)((Long)a >> 32), word(b)) + ((Long)c >> 32);
    *low = (Word)((even & lower) | odd << 32);
    *high = (Word)(even >> 32 | (odd & ~lower));
}

/* With m in [sqrt(1/2), sqrt(2)), ln m = 2 artanh((m - 1) / (m + 1)). */
FUNCTION Wide wide_log2(Wide a) {
    const u32 root_half = 0x3f3504f3U;
    Word shifted = (Word)a - root_half;
    Wide m = (Wide)((shifted & 0x7fffffU) + root_half);
    Wide s = (m - 1.0f) * wide_rcp(m + 1.0f);
    Wide s2 = s * s;
    Wide series = wide_fma(s2, wide(0.41219858f), wide(0.57707802f));
    series = wide_fma(s2, wide_fma(s2, series, wide(0.96179669f)), wide(2.88539008f));
    return wide_fma(s, series, __builtin_convertvector((Signed)shifted >> 23, Wide));
}

/* For a <= 0: the nearest power of two times a Taylor series in the rest. */
FUNCTION Wide wide_exp2(Wide a) {
    const float integers = 12582912.0f; /* adding it rounds to a whole number */
    Wide shifted = wide_max(a, wide(-126)) + integers;
    Wide x = (wide_max(a, wide(-126)) - (shifted - integers)) * 0.69314718f;
    Wide series = wide_fma(x, wide(1.0f / 720), wide(1.0f / 120));
    series = wide_fma(x, wide_fma(x, series, wide(1.0f / 24)), wide(1.0f / 6));
    series = wide_fma(x, wide_fma(x, wide_fma(x, series, wide(0.5f)), wide(1)), wide(1));
    return wide_pick(wide_less(a, wide(-125)), wide(0),
                     (Wide)((Word)series + ((Word)shifted << 23)));
}

FUNCTION u32 float_bits(float x) { return wide_bits(wide(x))[0]; }
FUNCTION float bits_float(u32 x) { return ((Wide)word(x))[0]; }
FUNCTION u32 high_product(u32 a, u32 b) { return (u32)((u64)a * b >> 32); }
FUNCTION u32 nearest_u32(float x) { return to_word(wide(x))[0]; }
FUNCTION float lesser(float a, float b) { return a < b ? a : b; }
FUNCTION float greater(float a, float b) { return a > b ? a : b; }
FUNCTION float fast_rcp(float x) { return 1.0f / x; }
FUNCTION float fast_sqrt(float x) { return sqrtf(x); }
FUNCTION float fast_log2(float x) { return wide_log2(wide(x))[0]; }
FUNCTION float fast_exp2(float x) { return wide_exp2(wide(x))[0]; }

FUNCTION bool warp_any(bool mine) { return mine; }
/* NOLINTBEGIN(readability-non-const-parameter): the builtins write through the pointer */
FUNCTION u32 add_u32(u32 *sum, u32 value) {
    return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
FUNCTION u64 add_u64(u64 *sum, u64 value) {
    return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
FUNCTION u64 swap_u64(u64 *sum, u64 value) {
    return __atomic_exchange_n(sum, value, __ATOMIC_RELAXED);
}
FUNCTION void raise_u32(u32 *most, u32 value) {
    u32 seen = __atomic_load_n(most, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED,
                                                        __ATOMIC_RELAXED)) {
    }
}
/* NOLINTEND(readability-non-const-parameter) */

#include "kernels/targets/wide_reals.h"

#endif
