/* NVIDIA's instructions, as inline PTX that CUDA and NVIDIA's OpenCL both accept. */
#ifndef TURBID_KERNELS_TARGETS_NVIDIA_H
#define TURBID_KERNELS_TARGETS_NVIDIA_H

#ifndef STRICT_MATHS
#define APPROXIMATE(name, instruction)                                                             \
    FUNCTION float name(float x) {                                                                 \
        float y;                                                                                   \
        asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));                             \
        return y;                                                                                  \
    }
APPROXIMATE(fast_rcp, "rcp")
APPROXIMATE(fast_sqrt, "sqrt")
APPROXIMATE(fast_log2, "lg2")
APPROXIMATE(fast_exp2, "ex2")
APPROXIMATE(fast_sin, "sin")
APPROXIMATE(fast_cos, "cos")
#define HAS_FAST_MATHS
#endif

/* Through a pointer, every access to shared memory first reads the group's place in a cluster,
 * which costs a tenth of a crossing. So the cache is put at the constant address CACHE_MARGIN, past
 * the part that the driver reserves. */
#define HAS_LOCAL_ADDRESS
FUNCTION LOCAL u32 *cache_within(LOCAL u32 *memory) {
    u32 start = SHARED_WINDOW(memory);
    if (start > CACHE_MARGIN)
        asm volatile("trap;");
    return memory + (CACHE_MARGIN - start) / 4;
}

FUNCTION u32 load_local(u32 address) {
    u32 value;
#if CACHE_TAG_BYTES == 1
    asm volatile("ld.shared.u8 %0, [%1];" : "=r"(value) : "r"(address));
#elif CACHE_TAG_BYTES == 2
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(value) : "r"(address));
#else
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(value) : "r"(address));
#endif
    return value;
}

FUNCTION u32 add_at_local(u32 address, u32 value) {
    u32 before;
    asm volatile("atom.shared.add.u32 %0, [%1], %2;" : "=r"(before) : "r"(address), "r"(value));
    return before;
}

/* Asks L2 to give up other lines before this one. Otherwise the few faint deposits, which fall all
 * over an array of their own, push out a tally that would just fit. */
#if __CUDA_ARCH__ >= 800 && QUEUE_ROWS
#define HAS_LASTING_ADD
FUNCTION u32 add_lasting_u32(u32 *word, u32 value) {
    u32 before;
    asm volatile("{.reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;"
                 "atom.global.add.L2::cache_hint.u32 %0, [%1], %2, policy;}"
                 : "=r"(before)
                 : "l"(word), "r"(value));
    return before;
}
#endif

FUNCTION void store_local_pair(u32 address, u32 a, u32 b) {
    asm volatile("st.shared.v2.u32 [%0], {%1, %2};" : : "r"(address), "r"(a), "r"(b));
}

FUNCTION void load_local_pair(u32 address, u32 *a, u32 *b) {
    asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(*a), "=r"(*b) : "r"(address));
}

/* An operand's sign is dropped for free, but OpenCL would share the result between two steps. */
#define HAS_ABSOLUTE
FUNCTION float absolute(float x) {
    asm volatile("abs.f32 %0, %0;" : "+f"(x));
    return x;
}

/* Left to itself, the compiler repeats a calculation in each branch that follows it. */
#define HAS_NOW
FUNCTION float wide_now(float x) {
    asm volatile("" : "+f"(x));
    return x;
}

FUNCTION u32 word_now(u32 x) {
    asm volatile("" : "+r"(x));
    return x;
}

/* Written in C, the addend is first copied into a pair of registers. */
#define HAS_MULTIPLY_ADD
FUNCTION u64 wide_multiply_add(u32 a, u32 b, u32 c) {
    u64 sum;
    asm("{.reg .u32 low, high; mul.wide.u32 %0, %1, %2; mov.b64 {low, high}, %0;"
        "add.cc.u32 low, low, %3; addc.u32 high, high, 0; mov.b64 %0, {low, high};}"
        : "=l"(sum)
        : "r"(a), "r"(b), "r"(c));
    return sum;
}

/* A warp is a warp. */
#define HAS_WARP_JOIN
FUNCTION void warp_join(void) { asm volatile("bar.warp.sync -1;"); }

/* The vote also brings a warp back together after its lanes took different branches. */
FUNCTION bool warp_any(bool mine) {
    u32 result;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1;"
                 "selp.u32 %0, 1, 0, p;}"
                 : "=r"(result)
                 : "r"((u32)mine));
    return result != 0;
}

#endif
