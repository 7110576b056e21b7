/* Real as two fp16 numbers in one register. */
#ifndef TURBID_KERNELS_TARGETS_PACKED_REALS_H
#define TURBID_KERNELS_TARGETS_PACKED_REALS_H

#ifdef HALF_SCALAR
/* The language has the type: HIP and OpenCL. */
FUNCTION Real real_add(Real a, Real b) { return a + b; }
FUNCTION Real real_sub(Real a, Real b) { return a - b; }
FUNCTION Real real_mul(Real a, Real b) { return a * b; }
FUNCTION Real real_fma(Real a, Real b, Real c) { return half_fma(a, b, c); }
FUNCTION Real real_max(Real a, Real b) { return half_max(a, b); }
FUNCTION Real real_neg(Real a) { return -a; }
FUNCTION Real real_abs(Real a) { return bits_real(real_bits(a) & 0x7fff7fffU); }
FUNCTION Mask real_less(Real a, Real b) { LANEWISE(Mask, LESS); }
FUNCTION Mask real_equal(Real a, Real b) { LANEWISE(Mask, EQUAL); }
FUNCTION Wide widen(Real a) { LANEWISE(Wide, TO_FLOAT); }
FUNCTION Real narrow(Wide a) {
    Real result;
    result.x = (HALF_SCALAR)a.x;
    result.y = (HALF_SCALAR)a.y;
    return result;
}
#else
/* CUDA's type lives in a header of the toolkit, which a compute node may lack: use PTX. */
typedef struct {
    u32 bits;
} Real;
FUNCTION u32 real_bits(Real a) { return a.bits; }
FUNCTION Real bits_real(u32 a) { return {a}; }

#define PACKED_UNARY(name, instruction)                                                            \
    FUNCTION Real name(Real a) {                                                                   \
        asm(instruction ".f16x2 %0, %0;" : "+r"(a.bits));                                          \
        return a;                                                                                  \
    }
#define PACKED_BINARY(name, instruction)                                                           \
    FUNCTION Real name(Real a, Real b) {                                                           \
        asm(instruction ".f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));                        \
        return a;                                                                                  \
    }
PACKED_UNARY(real_neg, "neg")
PACKED_UNARY(real_abs, "abs")
PACKED_BINARY(real_add, "add.rn")
PACKED_BINARY(real_sub, "sub.rn")
PACKED_BINARY(real_mul, "mul.rn")

FUNCTION Real real_fma(Real a, Real b, Real c) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a.bits) : "r"(b.bits), "r"(c.bits));
    return a;
}

#define PACKED_COMPARISON(name, relation)                                                          \
    FUNCTION Mask name(Real a, Real b) {                                                           \
        u32 x, y;                                                                                  \
        asm("{.reg .pred p, q; setp." relation ".f16x2 p|q, %2, %3;"                               \
            "selp.u32 %0, 1, 0, p; selp.u32 %1, 1, 0, q;}"                                         \
            : "=r"(x), "=r"(y)                                                                     \
            : "r"(a.bits), "r"(b.bits));                                                           \
        return {x != 0, y != 0};                                                                   \
    }
PACKED_COMPARISON(real_less, "lt")
PACKED_COMPARISON(real_equal, "eq")

FUNCTION Wide widen(Real a) {
    Wide result;
    asm("{.reg .f16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y;}"
        : "=f"(result.x), "=f"(result.y)
        : "r"(a.bits));
    return result;
}

FUNCTION Real narrow(Wide a) {
    Real result;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(result.bits) : "f"(a.x), "f"(a.y));
#else
    asm("{.reg .f16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y};}"
        : "=r"(result.bits)
        : "f"(a.x), "f"(a.y));
#endif
    return result;
}
#endif

FUNCTION Real blend(u32 from_a, Real a, Real b) {
    return bits_real((real_bits(a) & from_a) | (real_bits(b) & ~from_a));
}
FUNCTION Real real_pick(Mask mask, Real a, Real b) {
    return blend((mask.x ? 0xffffU : 0) | (mask.y ? 0xffff0000U : 0), a, b);
}
FUNCTION Real real_times_sign(Real a, Real b) {
    return bits_real(real_bits(a) ^ (real_bits(b) & 0x80008000U));
}
FUNCTION Real real_copysign(Real a, Real b) { return blend(0x7fff7fffU, a, b); }

#ifndef HALF_SCALAR
#if __CUDA_ARCH__ >= 800
PACKED_BINARY(real_max, "max")
#else
FUNCTION Real real_max(Real a, Real b) { return real_pick(real_less(b, a), a, b); }
#endif
#endif

/* No GPU has these two packed. */
FUNCTION Real real_rcp(Real a) { return narrow(wide_rcp(widen(a))); }
FUNCTION Real real_sqrt(Real a) { return narrow(wide_sqrt(widen(a))); }
FUNCTION Real real(float a) { return narrow(wide(a)); }

FUNCTION float real_get(Real a, int lane) { return GET(widen(a), lane); }
FUNCTION Real real_set(Real a, int lane, float value) {
    return blend(lane ? 0xffff0000U : 0xffffU, real(value), a);
}

#endif
