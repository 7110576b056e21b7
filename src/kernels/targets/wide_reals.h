/* Real as fp32 lanes. On the CPU in fp16, every result is then rounded as fp16 would round it. */
#ifndef TURBID_KERNELS_TARGETS_WIDE_REALS_H
#define TURBID_KERNELS_TARGETS_WIDE_REALS_H

typedef Wide Real;

#if HALF
/* Adding 1.5 x 2^13 times the binade pushes all but 11 bits out; below 2^-14 fp16 is subnormal. */
FUNCTION Real narrow(Wide a) {
    Wide binade = wide_max((Wide)(wide_bits(a) & 0x7f800000U), wide(0x1p-14f));
    Wide shift = binade * 12288.0f;
    Wide rounded =
        wide_pick(wide_less(wide_abs(a), wide(65520)), (a + shift) - shift, a * INFINITY);
    return wide_copysign(rounded, a);
}

/* The product of two fp16 numbers is exact in fp32. The sum is rounded to odd, by way of its exact
 * error (Knuth's two-sum), so that rounding it again to fp16 equals rounding once. */
FUNCTION Real real_fma(Real a, Real b, Real c) {
    Wide product = a * b;
    Wide sum = product + c;
    Wide part = sum - product;
    Wide error = (product - (sum - part)) + (c - part);
    Word inward = (wide_bits(error) ^ wide_bits(sum)) >> 31;
    Wide odd = (Wide)((wide_bits(sum) - inward) | 1U);
    return narrow(wide_pick(wide_equal(error, wide(0)), sum, odd));
}
#else
FUNCTION Real narrow(Wide a) { return a; }
FUNCTION Real real_fma(Real a, Real b, Real c) { return wide_fma(a, b, c); }
#endif

FUNCTION Wide widen(Real a) { return a; }
FUNCTION Real real(float a) { return narrow(wide(a)); }
FUNCTION Real real_add(Real a, Real b) { return narrow(a + b); }
FUNCTION Real real_sub(Real a, Real b) { return narrow(a - b); }
FUNCTION Real real_mul(Real a, Real b) { return narrow(a * b); }
FUNCTION Real real_rcp(Real a) { return narrow(wide_rcp(a)); }
FUNCTION Real real_neg(Real a) { return -a; }
FUNCTION Real real_abs(Real a) { return wide_abs(a); }
FUNCTION Real real_max(Real a, Real b) { return wide_max(a, b); }
FUNCTION Real real_copysign(Real a, Real b) { return wide_copysign(a, b); }
FUNCTION Real real_times_sign(Real a, Real b) {
    return bits_wide(wide_bits(a) ^ (wide_bits(b) & 0x80000000U));
}
FUNCTION Mask real_less(Real a, Real b) { return wide_less(a, b); }
FUNCTION Mask real_equal(Real a, Real b) { return wide_equal(a, b); }
FUNCTION Real real_pick(Mask mask, Real a, Real b) { return wide_pick(mask, a, b); }

typedef struct {
    Real x, y;
} Pair;

FUNCTION Pair pair_of(Real x, Real y) {
    Pair pair = {x, y};
    return pair;
}
FUNCTION Pair narrow_pair(Wide x, Wide y) { return pair_of(narrow(x), narrow(y)); }
FUNCTION Real first_of(Pair a) { return a.x; }
FUNCTION Real second_of(Pair a) { return a.y; }
FUNCTION Pair pair_add(Pair a, Pair b) { return pair_of(real_add(a.x, b.x), real_add(a.y, b.y)); }
FUNCTION Pair pair_mul(Pair a, Pair b) { return pair_of(real_mul(a.x, b.x), real_mul(a.y, b.y)); }
FUNCTION Pair pair_fma(Pair a, Pair b, Pair c) {
    return pair_of(real_fma(a.x, b.x, c.x), real_fma(a.y, b.y, c.y));
}
FUNCTION Pair pair_pick(Mask mask, Pair a, Pair b) {
    return pair_of(real_pick(mask, a.x, b.x), real_pick(mask, a.y, b.y));
}

FUNCTION float real_get(Real a, int lane) { return GET(a, lane); }
FUNCTION Real real_set(Real a, int lane, float value) {
    SET(a, lane, value);
    return narrow(a);
}

#endif
