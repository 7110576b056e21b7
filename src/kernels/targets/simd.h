/* Lanes whose masks are vectors: eight with AVX2, or four in portable code or with NEON. */
#ifndef TURBID_KERNELS_TARGETS_SIMD_H
#define TURBID_KERNELS_TARGETS_SIMD_H

typedef Signed Mask;

FUNCTION Mask all_lanes(bool on) { return (Mask)word(on ? ~0U : 0); }
FUNCTION Mask wide_less(Wide a, Wide b) { return a < b; }
FUNCTION Mask wide_equal(Wide a, Wide b) { return a == b; }
FUNCTION Mask word_less(Word a, Word b) { return a < b; }
FUNCTION Mask word_equal(Word a, Word b) { return a == b; }
FUNCTION Mask both(Mask a, Mask b) { return a & b; }
FUNCTION Mask either(Mask a, Mask b) { return a | b; }
FUNCTION Mask unless(Mask a, Mask b) { return a & ~b; }
/* Not AVX's estimate, which differs between makers. */
FUNCTION Wide wide_rcp(Wide a) { return 1.0f / a; }

#if LANES == 8
#include <immintrin.h>

FUNCTION u32 mask_bits(Mask mask) { return (u32)_mm256_movemask_ps((Wide)mask); }
FUNCTION Mask lane_mask(int lane) { return (Signed){0, 1, 2, 3, 4, 5, 6, 7} == lane; }
/* From the intrinsic, gcc 12 makes a comparison as well. */
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) {
    Wide picked;
    __asm__("vblendvps %3, %2, %1, %0" : "=x"(picked) : "x"(b), "xm"(a), "x"(mask));
    return picked;
}
FUNCTION float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
FUNCTION Wide wide_fma(Wide a, Wide b, Wide c) { return _mm256_fmadd_ps(a, b, c); }
FUNCTION Wide wide_min(Wide a, Wide b) { return _mm256_min_ps(a, b); }
FUNCTION Wide wide_max(Wide a, Wide b) { return _mm256_max_ps(a, b); }
FUNCTION Wide wide_sqrt(Wide a) { return _mm256_sqrt_ps(a); }
FUNCTION Word to_word(Wide a) { return (Word)_mm256_cvtps_epi32(a); }
FUNCTION Long even_products(Word a, Word b) {
    return (Long)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}
FUNCTION Word load_words(const void *base, Word offset) {
    return (Word)_mm256_i32gather_epi32(base, (__m256i)offset, 1);
}

/* The numbers of a mask's lanes, three bits each: those of its upper lanes follow the lowest's. */
#define WITH_LANE(mask, lane, upper)                                                               \
    ((mask) >> (lane)&1 ? 8U : 1U) * (upper) + ((mask) >> (lane)&1) * (lane)
#define UPPER_LANES(m) (WITH_LANE(m, 4, WITH_LANE(m, 5, WITH_LANE(m, 6, WITH_LANE(m, 7, 0)))))
#define LANE_LIST(m)                                                                               \
    WITH_LANE(m, 0, WITH_LANE(m, 1, WITH_LANE(m, 2, WITH_LANE(m, 3, UPPER_LANES(m)))))
#define FOUR_LISTS(m) LANE_LIST(m), LANE_LIST((m) + 1), LANE_LIST((m) + 2), LANE_LIST((m) + 3)
#define SIXTEEN_LISTS(m)                                                                           \
    FOUR_LISTS(m), FOUR_LISTS((m) + 4), FOUR_LISTS((m) + 8), FOUR_LISTS((m) + 12)
#define MANY_LISTS(m)                                                                              \
    SIXTEEN_LISTS(m), SIXTEEN_LISTS((m) + 16), SIXTEEN_LISTS((m) + 32), SIXTEEN_LISTS((m) + 48)

/* Stores the chosen lanes side by side, and overwrites a whole vector. */
FUNCTION void store_lanes(u32 *place, Mask mask, Word a) {
    static const u32 lists[256] = {MANY_LISTS(0), MANY_LISTS(64), MANY_LISTS(128), MANY_LISTS(192)};
    Word order = word(lists[mask_bits(mask)]) >> (Word){0, 3, 6, 9, 12, 15, 18, 21};
    _mm256_storeu_si256((__m256i *)place, _mm256_permutevar8x32_epi32((__m256i)a, (__m256i)order));
}
#else
#ifdef __aarch64__
#include <arm_neon.h>

/* These give the portable code's bits. */
FUNCTION u32 mask_bits(Mask mask) { return vaddvq_u32((uint32x4_t)(mask & (Signed){1, 2, 4, 8})); }
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) { return vbslq_f32((uint32x4_t)mask, a, b); }
FUNCTION Wide wide_sqrt(Wide a) { return vsqrtq_f32(a); }
FUNCTION Word to_word(Wide a) { return (Word)vcvtnq_s32_f32(a); }
FUNCTION Long even_products(Word a, Word b) {
    return (Long)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}
#else
FUNCTION u32 mask_bits(Mask mask) {
    Signed bits = mask & (Signed){1, 2, 4, 8};
    return (u32)(bits[0] | bits[1] | bits[2] | bits[3]);
}
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) {
    return (Wide)(((Mask)a & mask) | ((Mask)b & ~mask));
}
FUNCTION Wide wide_sqrt(Wide a) {
    return (Wide){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}
/* Lanes that are out of range are never used, but converting them would be undefined. */
FUNCTION Word to_word(Wide a) {
    Wide safe = wide_pick(both(a > -0x1p31f, a < 0x1p31f), a, wide(0));
    Wide shift = wide_pick(safe < 0x1p23f, wide(0x1p23f), wide(0));
    return (Word) __builtin_convertvector((safe + shift) - shift, Signed);
}
FUNCTION Long even_products(Word a, Word b) {
    return ((Long)a & 0xffffffffU) * ((Long)b & 0xffffffffU);
}
#endif

FUNCTION Mask lane_mask(int lane) { return (Signed){0, 1, 2, 3} == lane; }
/* Unfused, so that every processor gives the same bits and none needs a library call. */
FUNCTION float fused(float a, float b, float c) { return a * b + c; }
FUNCTION Wide wide_fma(Wide a, Wide b, Wide c) { return a * b + c; }
FUNCTION Wide wide_min(Wide a, Wide b) { return wide_pick(a < b, a, b); }
FUNCTION Wide wide_max(Wide a, Wide b) { return wide_pick(b < a, a, b); }
FUNCTION Word load_words(const void *base, Word offset) {
    u32 words[LANES];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(&words[lane], (const u8 *)base + offset[lane], sizeof(u32));
    return (Word){words[0], words[1], words[2], words[3]};
}

FUNCTION void store_lanes(u32 *place, Mask mask, Word a) {
    u32 bits = mask_bits(mask);
#pragma GCC unroll 4
    for (int lane = 0; lane < LANES; lane++) {
        *place = a[lane];
        place += bits >> lane & 1;
    }
}
#endif

/* Two exact halves and one rounding, as an unsigned conversion would give. */
FUNCTION Wide to_wide(Word a) {
    return wide_fma(__builtin_convertvector((Signed)(a >> 16), Wide), wide(65536),
                    __builtin_convertvector((Signed)(a & 0xffffU), Wide));
}

#endif
