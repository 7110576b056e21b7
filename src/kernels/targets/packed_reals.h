/* Real as an fp16 number, and Pair as two of them in one register. */
#ifndef TURBID_KERNELS_TARGETS_PACKED_REALS_H
#define TURBID_KERNELS_TARGETS_PACKED_REALS_H

#ifdef HAS_HALF_TYPES
/* The language has the types: HIP and OpenCL. */
FUNCTION Real real_add(Real a, Real b) { return a + b; }
FUNCTION Real real_sub(Real a, Real b) { return a - b; }
FUNCTION Real real_mul(Real a, Real b) { return a * b; }
FUNCTION Real real_neg(Real a) { return -a; }
FUNCTION Mask real_less(Real a, Real b) { return a < b; }
FUNCTION Mask real_equal(Real a, Real b) { return a == b; }
FUNCTION Wide widen(Real a) { return (float)a; }
FUNCTION Real narrow(Wide a) { return (Real)a; }

FUNCTION Pair pair_of(Real x, Real y) {
    Pair pair;
    pair.x = x;
    pair.y = y;
    return pair;
}
FUNCTION Pair narrow_pair(Wide x, Wide y) { return pair_of(narrow(x), narrow(y)); }
FUNCTION Real first_of(Pair a) { return a.x; }
FUNCTION Real second_of(Pair a) { return a.y; }
FUNCTION Pair pair_add(Pair a, Pair b) { return a + b; }
FUNCTION Pair pair_mul(Pair a, Pair b) { return a * b; }
#else
/* CUDA's types live in a header of the toolkit, which a compute node may lack: use PTX. */
typedef struct {
    u16 bits;
} Real;
typedef struct {
    u32 bits;
} Pair;
FUNCTION u16 real_bits(Real a) { return a.bits; }
FUNCTION Real bits_real(u16 a) { return {a}; }

#define UNARY(name, instruction)                                                                   \
    FUNCTION Real name(Real a) {                                                                   \
        asm(instruction " %0, %0;" : "+h"(a.bits));                                                \
        return a;                                                                                  \
    }
#define BINARY(Type, name, instruction, kind)                                                      \
    FUNCTION Type name(Type a, Type b) {                                                           \
        asm(instruction " %0, %0, %1;" : "+" kind(a.bits) : kind(b.bits));                         \
        return a;                                                                                  \
    }
#define TERNARY(Type, name, instruction, kind)                                                     \
    FUNCTION Type name(Type a, Type b, Type c) {                                                   \
        asm(instruction " %0, %0, %1, %2;" : "+" kind(a.bits) : kind(b.bits), kind(c.bits));       \
        return a;                                                                                  \
    }
#define COMPARISON(name, relation)                                                                 \
    FUNCTION Mask name(Real a, Real b) {                                                           \
        u32 result;                                                                                \
        asm("{.reg .pred p; setp." relation ".f16 p, %1, %2; selp.u32 %0, 1, 0, p;}"               \
            : "=r"(result)                                                                         \
            : "h"(a.bits), "h"(b.bits));                                                           \
        return result != 0;                                                                        \
    }
UNARY(real_neg, "neg.f16")
UNARY(real_abs, "abs.f16")
BINARY(Real, real_add, "add.rn.f16", "h")
BINARY(Real, real_sub, "sub.rn.f16", "h")
BINARY(Real, real_mul, "mul.rn.f16", "h")
BINARY(Pair, pair_add, "add.rn.f16x2", "r")
BINARY(Pair, pair_mul, "mul.rn.f16x2", "r")
TERNARY(Real, real_fma, "fma.rn.f16", "h")
TERNARY(Pair, pair_fma, "fma.rn.f16x2", "r")
COMPARISON(real_less, "lt")
COMPARISON(real_equal, "eq")

FUNCTION Wide widen(Real a) {
    Wide result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(a.bits));
    return result;
}

FUNCTION Real narrow(Wide a) {
    Real result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(a));
    return result;
}

FUNCTION Pair pair_of(Real x, Real y) {
    Pair pair;
    asm("mov.b32 %0, {%1, %2};" : "=r"(pair.bits) : "h"(x.bits), "h"(y.bits));
    return pair;
}

FUNCTION Real first_of(Pair a) {
    Real result;
    asm("{.reg .b16 other; mov.b32 {%0, other}, %1;}" : "=h"(result.bits) : "r"(a.bits));
    return result;
}

FUNCTION Real second_of(Pair a) {
    Real result;
    asm("{.reg .b16 other; mov.b32 {other, %0}, %1;}" : "=h"(result.bits) : "r"(a.bits));
    return result;
}

FUNCTION Real real_copysign(Real a, Real b) {
    return {(u16)((a.bits & 0x7fff) | (b.bits & 0x8000))};
}

#if __CUDA_ARCH__ >= 800
BINARY(Real, real_max, "max.f16", "h")
FUNCTION Pair narrow_pair(Wide x, Wide y) {
    Pair pair;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair.bits) : "f"(x), "f"(y));
    return pair;
}
#else
FUNCTION Real real_max(Real a, Real b) { return real_less(b, a) ? a : b; }
FUNCTION Pair narrow_pair(Wide x, Wide y) { return pair_of(narrow(x), narrow(y)); }
#endif
#endif

#ifndef HAS_HALF_MATHS
FUNCTION Real real_rcp(Real a) { return narrow(wide_rcp(widen(a))); }
#endif

FUNCTION Real real_pick(Mask mask, Real a, Real b) { return mask ? a : b; }
FUNCTION Pair pair_pick(Mask mask, Pair a, Pair b) { return mask ? a : b; }
FUNCTION Real real_times_sign(Real a, Real b) {
    return bits_real((u16)(real_bits(a) ^ (real_bits(b) & 0x8000)));
}
FUNCTION Real real(float a) { return narrow(a); }
FUNCTION float real_get(Real a, int lane) { return widen(a); }
FUNCTION Real real_set(Real a, int lane, float value) { return narrow(value); }

#endif
