/* The CPU's emulation of fp16 against exact arithmetic, and the samplers in fp16. */
#define HALF 1
#include "host_kernel.h"

#include "checks.h"

#define ULP 0x1p-10 /* of numbers from 1 to 2 */

enum { INFINITE_CODE = 0x7c00 };

__extension__ typedef __int128 Exact; /* in units of 2^-48, which hold any a b + c */

static float half_of_code(u32 code) {
    int exponent = (int)(code >> 10 & 31);
    float size = exponent ? ldexpf((float)(1024 + code % 1024), exponent - 25)
                          : ldexpf((float)(code % 1024), -24);
    return code & 0x8000 ? -size : size;
}

/* To 11 bits or to a multiple of 2^-24, with ties to even. */
static float rounded_exactly(Exact value) {
    Exact size = value < 0 ? -value : value;
    int shift = 24;
    while (size >> shift >= 2048)
        shift++;
    Exact kept = size >> shift;
    Exact twice_rest = 2 * (size - (kept << shift));
    Exact step = (Exact)1 << shift;
    kept += twice_rest > step || (twice_rest == step && kept % 2);
    float result = ldexpf((float)kept, shift - 48);
    return (value < 0 ? -1.0f : 1.0f) * (result > 65504 ? INFINITY : result);
}

static Exact units_of(float half) { return (i64)(half * 0x1p24f); }

static void assert_narrows(float from, float to) {
    Real found = narrow((Wide){from, -from});
    assert_int_equal(float_bits(found[0]), float_bits(to));
    assert_int_equal(float_bits(found[1]), float_bits(-to));
}

/* Every fp16 number, every tie, and the fp32 numbers on either side of each tie. */
static void narrowing_rounds_to_nearest_even(void **state) {
    (void)state;
    for (u32 code = 0; code < INFINITE_CODE; code++) {
        float below = half_of_code(code);
        float tie = (below + half_of_code(code + 1)) / 2;
        float above = code + 1 < INFINITE_CODE ? half_of_code(code + 1) : INFINITY;
        assert_narrows(below, below);
        assert_narrows(nextafterf(tie, 0), below);
        assert_narrows(tie, code % 2 ? above : below);
        assert_narrows(nextafterf(tie, INFINITY), above);
    }
    assert_narrows(1e-40f, 0);
    assert_narrows(3e38f, INFINITY);
    assert_narrows(INFINITY, INFINITY);
    assert_true(isnan(real(NAN)[0]));
}

static float any_half(uint64_t *seed) {
    /* Short fractions make products that fall on ties. */
    u32 code = any_below(seed, INFINITE_CODE) & ~0U << any_below(seed, 10);
    return half_of_code(code | any_below(seed, 2) << 15);
}

static void arithmetic_rounds_once(void **state) {
    (void)state;
    uint64_t seed = 1;
    int double_roundings = 0;
    for (int i = 0; i < 400000; i++) {
        float a = any_half(&seed);
        float b = any_half(&seed);
        float c = any_half(&seed);
        Exact product = units_of(a) * units_of(b);
        float expected = rounded_exactly(product + units_of(c) * (1 << 24));
        assert_true(real_fma(wide(a), wide(b), wide(c))[0] == expected);
        assert_true(real_mul(wide(a), wide(b))[0] == rounded_exactly(product));
        assert_true(real_add(wide(a), wide(c))[0] ==
                    rounded_exactly((units_of(a) + units_of(c)) * (1 << 24)));
        double_roundings += real(a * b + c)[0] != expected;
    }
    assert_true(double_roundings > 0); /* the hard cases were among them */
}

/* One draw gives the turn, its azimuth and the next flight, and no pair of them may be related. */
static void a_scattering_has_three_independent_numbers(void **state) {
    (void)state;
    World *world = empty_world();
    Sample products[4] = {{0}};
    Flights f = colliding_flights(1, 0, vector_of(0, 0, 1));
    Flights start = f;
    start.leg = wide(1000);
    start.free_path = wide(0.01f);
    test_params()->grid.label_bits = 4;
    for (int turn = 0; turn < 100000; turn++) {
        start.streams = f.streams;
        f = start;
        assert_true(scatter(world, &f, NULL));
        for (int lane = 0; lane < LANES; lane++) {
            Vector v = lane_vector(f.direction, lane);
            double excess = f.flown[lane] / (0.01 * M_LOG2E) - 1;
            const double values[] = {excess, excess * v.x, excess * v.z, excess * v.y * v.z};
            for (size_t i = 0; i < COUNT(values); i++)
                sample_add(&products[i], values[i]);
        }
    }
    for (size_t i = 0; i < COUNT(products); i++)
        assert_mean(products[i], 0, 0);
}

static void turning_keeps_unit_length_and_the_mean_cosine(void **state) {
    (void)state;
    const double anisotropies[] = {-0.9, 0, 0.9, 0.99};
    const World *world = empty_world();
    for (size_t i = 0; i < COUNT(anisotropies); i++) {
        double g = anisotropies[i];
        Flights f = colliding_flights(i, g, vector_of(0.48f, 0.6f, -0.64f));
        Sample versines = {0}, lengths = {0};
        /* A turn rounds seven terms, each evenly within half a place of at most max(1, 1 - g). It
         * forgets the mean sin^2 = 2 (1 - g^2) / 3 of the error so far. */
        double drift = sqrt(7.0 / 12) * ULP * fmax(1, 1 - g) / sqrt(2 * (1 - g * g) / 3);
        double squares = 0;
        for (int turn = 0; turn < 100000; turn++) {
            Reals before = f.direction;
            deflect_next(world, &f, all_lanes(true));
            for (int lane = 0; lane < LANES; lane++) {
                Vector after = lane_vector(f.direction, lane);
                Vector chord = moved(after, -1, lane_vector(before, lane));
                squares += pow(sqrt(exact_inner(after, after)) - 1, 2);
                sample_add(&lengths, sqrt(exact_inner(after, after)));
                sample_add(&versines, exact_inner(chord, chord) / 2);
            }
        }
        assert_near(sqrt(squares / (100000 * LANES)), 0, drift);
        assert_mean(lengths, 1, ULP / 4);
        assert_mean(versines, 1 - g, ULP * (1 - g));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrowing_rounds_to_nearest_even),
        cmocka_unit_test(arithmetic_rounds_once),
        cmocka_unit_test(a_scattering_has_three_independent_numbers),
        cmocka_unit_test(turning_keeps_unit_length_and_the_mean_cosine)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
