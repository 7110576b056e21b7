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

/* The vote also brings a warp back together after its lanes took different branches. */
FUNCTION bool team_any(bool mine) {
    u32 result;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1;"
                 "selp.u32 %0, 1, 0, p;}"
                 : "=r"(result)
                 : "r"((u32)mine));
    return result != 0;
}

#endif
