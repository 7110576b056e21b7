/* The kernel as host code, in the portable lanes. Define HALF as 1 first for fp16. */
#ifndef TURBID_TEST_HOST_KERNEL_H
#define TURBID_TEST_HOST_KERNEL_H

#define LANES 4
#ifndef HALF
#define HALF 0
#endif

#include "kernels/params.h"

#include "kernels/targets/cpu.h"

#include "kernels/kernel.h"

/* The job of the one world that a test has at a time. */
static inline Params *test_params(void) {
    static Params params;
    return &params;
}

/* A world without features, tables or planes. */
static inline World *empty_world(void) {
    static World world;
    *test_params() = (Params){0};
    world = (World){.params = test_params()};
    return &world;
}

/* Photons 0 to LANES - 1, at a collision and heading the same way. */
static inline Flights colliding_flights(u64 seed, double g, Vector direction) {
    Flights f = {.direction = reals_of(real(direction.x), real(direction.y), real(direction.z)),
                 .turn = wide(TURNING),
                 .spread = wide((float)(1 - g))};
    for (int lane = 0; lane < LANES; lane++) {
        Stream stream = stream_of(scramble(seed), (u64)lane);
        f.streams.x[lane] = stream.x;
        f.streams.carry[lane] = stream.carry;
    }
    return f;
}

static inline Wide deflect_next(const World *world, Flights *f, Mask mask) {
    return deflect(world, f, mask, next_words(&f->streams, mask));
}

static inline double exact_inner(Vector a, Vector b) {
    return (double)a.x * b.x + (double)a.y * b.y + (double)a.z * b.z;
}

#endif
