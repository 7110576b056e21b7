/* The photons' random streams. */
#include "host_kernel.h"

#include "checks.h"

__extension__ typedef unsigned __int128 u128;

enum { BINS = 1 << 12, SAMPLES = 1 << 18 };

static Stream stream_for(u64 seed, u64 photon) { return stream_of(scramble(seed), photon); }

static u64 state_of(Stream stream) { return (u64)stream.carry << 32 | stream.x; }

static u64 product_modulo(u64 a, u64 b, u64 modulus) { return (u64)((u128)a * b % modulus); }

static u64 power_modulo(u64 base, u64 exponent, u64 modulus) {
    u64 power = 1;
    for (; exponent; exponent /= 2, base = product_modulo(base, base, modulus))
        if (exponent & 1)
            power = product_modulo(power, base, modulus);
    return power;
}

/* Miller and Rabin's test, which these bases make exact for odd numbers of 64 bits. */
static bool is_prime(u64 n) {
    const u64 bases[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
    int twos = __builtin_ctzll(n - 1);
    for (size_t i = 0; i < COUNT(bases); i++) {
        u64 x = power_modulo(bases[i], (n - 1) >> twos, n);
        bool passes = x == 1;
        for (int k = 0; k < twos; k++, x = product_modulo(x, x, n))
            passes |= x == n - 1;
        if (!passes)
            return false;
    }
    return true;
}

/* A step multiplies the state modulo a safe prime p, so the period is (p - 1) / 2 or p - 1. */
static void the_period_is_long(void **state) {
    (void)state;
    assert_false(is_prime(3825123056546413051ULL)); /* it passes the first nine bases */
    u64 modulus = ((u64)MULTIPLIER << 32) - 1;
    assert_true(is_prime(modulus));
    assert_true(is_prime(modulus / 2));
    assert_near(log2((double)modulus / 2), 63, 0.01);

    Stream stream = stream_for(1, 0);
    u64 start = state_of(stream);
    for (int i = 0; i < 1000; i++)
        next_bits(&stream);
    assert_int_equal(state_of(stream),
                     product_modulo(start, power_modulo(MULTIPLIER, 1000, modulus), modulus));
}

/* One scrambled number in 50,000 is not a state of the cycle; nor is that of seed 0, photon 0. */
static void every_stream_starts_on_the_cycle(void **state) {
    (void)state;
    u64 modulus = ((u64)MULTIPLIER << 32) - 1;
    for (u64 photon = 0; photon < 1 << 21; photon++)
        assert_in_range(state_of(stream_for(0, photon)), 1, modulus - 1);
}

static void all_bits_are_uniform(void **state) {
    (void)state;
    Stream stream = stream_for(2, 0);
    for (int shift = 0; shift <= 20; shift += 10) {
        u32 counts[BINS] = {0};
        for (int i = 0; i < 8 * SAMPLES; i++)
            counts[(next_bits(&stream) >> shift) % BINS]++;
        assert_even(counts);
    }
}

static void uniforms_keep_their_tail_and_avoid_the_ends(void **state) {
    (void)state;
    assert_near(-log((double)uniform_of(0)), 22.9, 0.05);
    assert_true(uniform_of(~0U) < 1);
    for (u32 bits = 0; bits < 1000; bits++)
        assert_near(uniform_of(bits) * 0x1p32, bits + 0.5, (bits + 0.5) * 0x1p-22);

    enum { DRAWS = 1 << 24 };
    u32 below[34] = {0}; /* [k]: from 2^-(k + 1) to 2^-k */
    Stream stream = stream_for(3, 0);
    for (int i = 0; i < DRAWS; i++)
        below[126 - (float_bits(next_uniform(&stream)) >> 23)]++;
    for (int k = 0; k < 18; k++) {
        double expected = ldexp(DRAWS, -k - 1);
        assert_near(below[k], expected, SIGMAS * sqrt(expected));
    }
}

/* Histograms of pairs of words: high bits with high, high with low, and so on. */
typedef struct {
    u32 counts[4][BINS];
} Pairs;

static void add_pair(Pairs *pairs, u32 a, u32 b) {
    for (int i = 0; i < 4; i++)
        pairs->counts[i][(i & 1 ? a % 64 : a >> 26) * 64 + (i & 2 ? b % 64 : b >> 26)]++;
}

static void assert_independent(const Pairs *pairs) {
    for (int i = 0; i < 4; i++)
        assert_even(pairs->counts[i]);
}

static void successive_draws_are_independent(void **state) {
    (void)state;
    Stream stream = stream_for(4, 0);
    for (int lag = 1; lag <= 4; lag++) {
        Pairs pairs = {0};
        for (int i = 0; i < SAMPLES; i++) {
            u32 first = next_bits(&stream);
            for (int skipped = 1; skipped < lag; skipped++)
                next_bits(&stream);
            add_pair(&pairs, first, next_bits(&stream));
        }
        assert_independent(&pairs);
    }
    /* The lattice of a multiply-with-carry generator lies in three dimensions and more. */
    for (int size = 3; size <= 4; size++) {
        u32 counts[BINS] = {0};
        for (int i = 0; i < 4 * SAMPLES; i++) {
            u32 bin = 0;
            for (int k = 0; k < size; k++)
                bin = bin << 12 / size | next_bits(&stream) >> (32 - 12 / size);
            counts[bin]++;
        }
        assert_even(counts);
    }
}

/* The turn after a very long flight is like any other. */
static void a_tiny_draw_says_nothing_of_the_next(void **state) {
    (void)state;
    u32 counts[64] = {0};
    Stream stream = stream_for(5, 0);
    for (int i = 0; i < 1 << 24; i++)
        if (next_bits(&stream) < 1 << 20)
            counts[next_bits(&stream) >> 26]++;
    assert_even(counts);
}

typedef struct {
    u64 seed, photon;
} Place;

/* The first draws of streams that are `apart`, at places `step` from one another. */
static void compare_neighbours(Place at, Place step, Place apart) {
    Pairs first = {0};
    Pairs second = {0};
    for (int i = 0; i < SAMPLES / 2; i++, at.seed += step.seed, at.photon += step.photon) {
        Stream a = stream_for(at.seed, at.photon);
        Stream b = stream_for(at.seed + apart.seed, at.photon + apart.photon);
        assert_true(state_of(a) != state_of(b));
        add_pair(&first, next_bits(&a), next_bits(&b));
        add_pair(&second, next_bits(&a), next_bits(&b));
    }
    assert_independent(&first);
    assert_independent(&second);
}

static const u64 STARTS[] = {1, (1ULL << 32) - SAMPLES / 2, 1000000000000ULL};

static void neighbouring_photons_are_independent(void **state) {
    (void)state;
    const u64 gaps[] = {1, 1ULL << 32, 1ULL << 40};
    for (size_t i = 0; i < COUNT(STARTS); i++)
        for (size_t k = 0; k < COUNT(gaps); k++)
            compare_neighbours((Place){6, STARTS[i]}, (Place){0, 2}, (Place){0, gaps[k]});
}

/* Array jobs take seeds 1, 2, 3, ... */
static void neighbouring_seeds_are_independent(void **state) {
    (void)state;
    const Place gaps[] = {{1, 0}, {1, 1}, {1, ~0ULL}, {1ULL << 32, 0}};
    for (size_t i = 0; i < COUNT(STARTS); i++)
        for (size_t k = 0; k < COUNT(gaps); k++) {
            compare_neighbours((Place){STARTS[i], 1}, (Place){2, 0}, gaps[k]);
            compare_neighbours((Place){7, STARTS[i]}, (Place){0, 1}, gaps[k]);
        }
}

static void lanes_follow_the_scalar_stream_and_wait_when_masked(void **state) {
    (void)state;
    Streams lanes = colliding_flights(8, 0, vector_of(0, 0, 1)).streams;
    Stream scalar[LANES];
    for (int lane = 0; lane < LANES; lane++)
        scalar[lane] = stream_for(8, (u64)lane);
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        u32 chosen = any_below(&seed, 1 << LANES);
        Word bits = next_words(&lanes, word_less(word(0), chosen & (Word){1, 2, 4, 8}));
        Wide uniforms = uniforms_of(bits);
        for (int lane = 0; lane < LANES; lane++) {
            if (chosen >> lane & 1) {
                assert_int_equal(bits[lane], next_bits(&scalar[lane]));
                assert_true(uniforms[lane] == uniform_of(bits[lane]));
            }
            assert_int_equal(lanes.x[lane], scalar[lane].x);
            assert_int_equal(lanes.carry[lane], scalar[lane].carry);
        }
    }
}

/* Roulette must not favour the photons that turn one way next, or those that won the last game. */
static void side_draws_are_independent_of_the_path_and_of_each_other(void **state) {
    (void)state;
    u32 with_path[BINS] = {0};
    u32 with_next_salt[BINS] = {0};
    u32 of_one_state[BINS] = {0};
    Stream stream = stream_for(9, 0);
    for (u32 i = 0; i < SAMPLES; i++) {
        size_t side = bin_of(side_uniform(stream.x, stream.carry + 1), 64);
        with_next_salt[side * 64 + bin_of(side_uniform(stream.x, stream.carry + 2), 64)]++;
        with_path[side * 64 + bin_of(next_uniform(&stream), 64)]++;
        of_one_state[bin_of(side_uniform(0, i), BINS)]++;
    }
    assert_even(with_path);
    assert_even(with_next_salt);
    assert_even(of_one_state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_period_is_long),
        cmocka_unit_test(every_stream_starts_on_the_cycle),
        cmocka_unit_test(all_bits_are_uniform),
        cmocka_unit_test(uniforms_keep_their_tail_and_avoid_the_ends),
        cmocka_unit_test(successive_draws_are_independent),
        cmocka_unit_test(a_tiny_draw_says_nothing_of_the_next),
        cmocka_unit_test(neighbouring_photons_are_independent),
        cmocka_unit_test(neighbouring_seeds_are_independent),
        cmocka_unit_test(lanes_follow_the_scalar_stream_and_wait_when_masked),
        cmocka_unit_test(side_draws_are_independent_of_the_path_and_of_each_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
