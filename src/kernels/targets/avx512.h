/* Sixteen lanes with mask registers. */
#ifndef TURBID_KERNELS_TARGETS_AVX512_H
#define TURBID_KERNELS_TARGETS_AVX512_H

#include <immintrin.h>

typedef __mmask16 Mask;

FUNCTION u32 mask_bits(Mask mask) { return mask; }
FUNCTION Mask lane_mask(int lane) { return (Mask)(1U << lane); }
FUNCTION Mask all_lanes(bool on) { return on ? 0xffff : 0; }
FUNCTION Mask wide_less(Wide a, Wide b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
FUNCTION Mask wide_equal(Wide a, Wide b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
FUNCTION Mask word_less(Word a, Word b) { return _mm512_cmplt_epu32_mask((__m512i)a, (__m512i)b); }
FUNCTION Mask word_equal(Word a, Word b) { return _mm512_cmpeq_epu32_mask((__m512i)a, (__m512i)b); }
FUNCTION Mask both(Mask a, Mask b) { return _kand_mask16(a, b); }
FUNCTION Mask either(Mask a, Mask b) { return _kor_mask16(a, b); }
FUNCTION Mask unless(Mask a, Mask b) { return _kandn_mask16(b, a); }
FUNCTION Wide wide_pick(Mask mask, Wide a, Wide b) { return _mm512_mask_blend_ps(mask, b, a); }

FUNCTION float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
FUNCTION Wide wide_fma(Wide a, Wide b, Wide c) { return _mm512_fmadd_ps(a, b, c); }
FUNCTION Wide wide_min(Wide a, Wide b) { return _mm512_min_ps(a, b); }
FUNCTION Wide wide_max(Wide a, Wide b) { return _mm512_max_ps(a, b); }
FUNCTION Wide wide_sqrt(Wide a) { return _mm512_sqrt_ps(a); }
FUNCTION Wide to_wide(Word a) { return _mm512_cvtepu32_ps((__m512i)a); }
FUNCTION Word to_word(Wide a) { return (Word)_mm512_cvtps_epi32(a); }
FUNCTION Long even_products(Word a, Word b) {
    return (Long)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

/* The 14-bit estimate and one Newton step. */
FUNCTION Wide wide_rcp(Wide a) {
    Wide estimate = _mm512_rcp14_ps(a);
    return wide_fma(estimate, wide_fma(-a, estimate, wide(1)), estimate);
}

/* The 32 bits at each byte offset. */
FUNCTION Word load_words(const void *base, Word offset) {
    return (Word)_mm512_i32gather_epi32((__m512i)offset, base, 1);
}

/* Stores the chosen lanes side by side, and may overwrite a whole vector. */
FUNCTION void store_lanes(u32 *place, Mask mask, Word a) {
    _mm512_storeu_si512(place, _mm512_maskz_compress_epi32(mask, (__m512i)a));
}

#endif
