/* The kernel's samplers and elementary functions in fp32, against double precision. */
#include "host_kernel.h"

#include "checks.h"

#define ULP 0x1p-23 /* of numbers from 1 to 2 */

static const double ANISOTROPIES[] = {-1, -0.99, -0.5, -1e-6, 0, 0.01, 0.5, 0.9, 0.99, 0.9999, 1};

static const Vector AXES[] = {
    {0, 0, 1}, {0, 0, -1}, {1, 0, 0}, {0.6f, -0.8f, 0}, {0.48f, 0.6f, -0.64f}, {1e-4f, 0, -1}};

/* The probability that 1 - cos exceeds `versine`, from the integral of the phase function. */
static double share_beyond(double g, double one_minus_cos) {
    if (g == 0)
        return 1 - one_minus_cos / 2;
    return (1 - g * g) / (2 * g) *
           (1 / sqrt((1 - g) * (1 - g) + 2 * g * one_minus_cos) - 1 / (1 + g));
}

/* By the midpoint rule over u. The Legendre moments of the distribution are the powers of g. */
static void henyey_greenstein_has_its_moments(void **state) {
    (void)state;
    enum { STEPS = 1 << 20 };
    for (size_t i = 0; i < COUNT(ANISOTROPIES); i++) {
        float spread = (float)(1 - ANISOTROPIES[i]);
        double g = 1 - (double)spread;
        double first = 0;
        double second = 0;
        for (u32 step = 0; step < STEPS; step += LANES) {
            Wide u = (to_wide(step + (Word){0, 1, 2, 3}) + 0.5f) * (1.0f / STEPS);
            Real versines = henyey_greenstein(real(spread), real(TURNING), u);
            for (int lane = 0; lane < LANES; lane++) {
                double one_minus_cos = versines[lane];
                first += one_minus_cos / STEPS;
                second += 1.5 * one_minus_cos * (2 - one_minus_cos) / STEPS;
            }
        }
        /* Relative to 1 - g, which sets the diffusion. The rule's own error is below
         * (step / (1 - |g|))^2 of it. */
        double rule = fabs(g) < 1 ? pow(STEPS * (1 - fabs(g)), -2) : 0;
        assert_near(first, 1 - g, (4 * ULP + rule) * (1 - g));
        assert_near(second, 1 - g * g, 3 * (4 * ULP + rule) * (1 - g));
    }
}

static void the_extreme_draws_give_angles(void **state) {
    (void)state;
    Wide u = uniforms_of((Word){0, 1, ~0U - 256, ~0U});
    for (size_t i = 0; i < COUNT(ANISOTROPIES); i++) {
        Real versines = henyey_greenstein(real((float)(1 - ANISOTROPIES[i])), real(TURNING), u);
        for (int lane = 0; lane < LANES; lane++)
            assert_near(versines[lane], 1, 1 + 8 * ULP);
    }
}

/* One draw gives both angles. They are measured here from the new direction alone. */
static void deflection_fills_both_angles_evenly(void **state) {
    (void)state;
    const double anisotropies[] = {0, 0.9, -0.7, 0.5, 0.99, 0.01};
    const World *world = empty_world();
    for (size_t i = 0; i < COUNT(AXES); i++) {
        Vector axis = AXES[i];
        Vector across = unit(outer(axis, vector_of(1, 2, 3)));
        Vector up = outer(axis, across);
        Flights f = colliding_flights(i, anisotropies[i], axis);
        Reals before = f.direction;
        u32 counts[64 * 64] = {0};
        for (int turn = 0; turn < 1 << 16; turn++) {
            f.direction = before;
            deflect_next(world, &f, all_lanes(true));
            for (int lane = 0; lane < LANES; lane++) {
                Vector v = lane_vector(f.direction, lane);
                Vector chord = moved(v, -1, axis);
                double polar = share_beyond(anisotropies[i], exact_inner(chord, chord) / 2);
                double azimuth = atan2(exact_inner(v, up), exact_inner(v, across)) / (2 * M_PI);
                counts[bin_of(polar, 64) * 64 + bin_of(azimuth + 0.5, 64)]++;
            }
        }
        assert_even(counts);
    }
}

/* The rare wide turns carry the diffusion of forward-peaked media: the 2^16 widest of all. */
static void the_widest_turns_have_every_azimuth(void **state) {
    (void)state;
    const World *world = empty_world();
    Flights f = colliding_flights(0, 0.9, AXES[0]);
    Reals before = f.direction;
    enum { DRAWS = 1 << 16, SECTORS = 64 };
    u32 counts[SECTORS] = {0};
    for (u32 bits = 0; bits < DRAWS; bits += LANES) {
        f.streams = (Streams){bits + (Word){0, 1, 2, 3}, word(0)};
        f.direction = before;
        Real versines = deflect_next(world, &f, all_lanes(true));
        for (int lane = 0; lane < LANES; lane++) {
            Vector v = lane_vector(f.direction, lane);
            assert_true(versines[lane] > 1.99f);
            if (v.x != 0 || v.y != 0)
                counts[bin_of(atan2f(v.y, v.x) / (2 * M_PI) + 0.5, SECTORS)]++;
        }
    }
    assert_true(unevenness(counts, SECTORS) < SIGMAS); /* a lattice is more even than chance */
}

/* A million turns in a row for each g. */
static void turning_keeps_unit_length_and_the_mean_cosine(void **state) {
    (void)state;
    const double anisotropies[] = {-0.9, 0, 0.9, 0.999};
    const World *world = empty_world();
    for (size_t i = 0; i < COUNT(anisotropies); i++) {
        double g = anisotropies[i];
        Flights f = colliding_flights(i, g, AXES[4]);
        Sample cosines = {0};
        double worst = 0;
        for (int turn = 0; turn < 1000000; turn++) {
            Vector before = lane_vector(f.direction, 0);
            deflect_next(world, &f, all_lanes(true));
            Vector after = lane_vector(f.direction, 0);
            double error = fabs(exact_inner(after, after) - 1) / 2;
            worst = error <= worst ? worst : error;
            sample_add(&cosines, exact_inner(before, after));
        }
        /* Each turn may add the 1e-6 of circle_point, and forgets about 1 - |g| of the past. */
        double drift = 2e-6 / sqrt(1 - fabs(g));
        assert_near(worst, 0, drift);
        assert_mean(cosines, g, drift);
    }
}

static void a_flat_domain_keeps_photons_in_its_plane(void **state) {
    (void)state;
    World *world = empty_world();
    test_params()->features = FEATURE(FLAT);
    test_params()->flat_axis = vector_of(0, 0, 1);
    Flights f = colliding_flights(1, 0.8, AXES[3]);
    Sample cosines = {0};
    Sample sines = {0};
    for (int turn = 0; turn < 200000; turn++) {
        Vector before = lane_vector(f.direction, 0);
        deflect_next(world, &f, all_lanes(true));
        Vector after = lane_vector(f.direction, 0);
        assert_true(after.z == 0);
        assert_near(exact_inner(after, after), 1, 4 * ULP);
        sample_add(&cosines, exact_inner(before, after));
        sample_add(&sines, outer(before, after).z);
    }
    assert_mean(cosines, 0.8, 0);
    assert_mean(sines, 0, 0);
}

static void cut_flights_and_masked_lanes_go_straight_on(void **state) {
    (void)state;
    const World *world = empty_world();
    Flights f = colliding_flights(2, 0.5, AXES[4]);
    f.turn = real_set(f.turn, 0, 0);
    for (int turn = 0; turn < 1000; turn++)
        deflect_next(world, &f, unless(all_lanes(true), lane_mask(1)));
    for (int lane = 0; lane < LANES; lane++) {
        Vector v = lane_vector(f.direction, lane);
        assert_int_equal(v.x == AXES[4].x && v.y == AXES[4].y && v.z == AXES[4].z, lane < 2);
    }
}

/* At the lowest mus most flights are cut, and a free path is the sum of several. */
static void free_paths_are_exponential(void **state) {
    (void)state;
    const double densities[] = {0.02, 1, 1000};
    const World *world = empty_world();
    for (size_t i = 0; i < COUNT(densities); i++) {
        double mus = densities[i];
        Flights f = colliding_flights(i, 0, AXES[0]);
        f.free_path = wide((float)(M_LN2 / mus));
        f.leg = wide(FAR_AWAY);
        u32 counts[1024] = {0};
        Sample depths = {0};
        while (depths.count < 500000) {
            fly_freely(world, &f, all_lanes(true),
                       orders_of(next_words(&f.streams, all_lanes(true))));
            for (int lane = 0; lane < LANES; lane++) {
                if (f.turn[lane] == 0)
                    continue;
                assert_true(f.end.z[lane] == f.flown[lane]);
                sample_add(&depths, mus * f.flown[lane]);
                counts[bin_of(exp(-mus * f.flown[lane]), COUNT(counts))]++;
                f.flown[lane] = f.visit[lane] = f.end.z[lane] = 0;
            }
        }
        assert_mean(depths, 1, 0);
        assert_even(counts);
    }
}

static void angles_match_sine_and_cosine(void **state) {
    (void)state;
    for (int step = -200000; step <= 200000; step++) {
        float turns = (float)step / 80000;
        Angle angle = angle_of_turns(turns);
        /* The series stops at 6e-8; the rest is rounding. */
        assert_near(angle.cosine, cos(2 * M_PI * turns), 6e-8 + 2 * ULP);
        assert_near(angle.sine, sin(2 * M_PI * turns), 6e-8 + 2 * ULP);
    }
}

/* The bits run once around the circle, from (1, 0) by way of (0, -1). */
static void circle_points_are_good_to_a_millionth(void **state) {
    (void)state;
    for (u64 bits = 0; bits <= ~0U; bits += 16383) {
        Pair point = circle_point(word((u32)bits), wide(1));
        double angle = -2 * M_PI * (double)bits * 0x1p-32;
        assert_near(point.x[0], cos(angle), 1e-6);
        assert_near(point.y[0], sin(angle), 1e-6);
    }
}

static void logarithm_and_power_are_good_to_a_few_places(void **state) {
    (void)state;
    for (u32 bits = float_bits(0x1p-34f); bits < float_bits(4); bits += 997) {
        double x = bits_float(bits);
        assert_near(fast_log2((float)x), log2(x), 4 * ULP * fabs(log2(x)));
    }
    assert_true(fast_log2(1) == 0);
    for (u32 bits = float_bits(0x1p-30f); bits < float_bits(125); bits += 997) {
        double x = -bits_float(bits);
        assert_near(fast_exp2((float)x), exp2(x), 3 * ULP * exp2(x));
    }
    assert_true(fast_exp2(0) == 1);
    assert_true(fast_exp2(-200) == 0 && fast_exp2(-1e30f) == 0 && fast_exp2(-INFINITY) == 0);
}

static void attenuation_follows_beer_and_lambert(void **state) {
    (void)state;
    const float weight = 3e6f;
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        float path = (float)exp(any_between(&seed, -10, 5));
        /* One thick lane and one thin, with two anywhere. */
        Wide mua = {(float)any_between(&seed, THIN, 2 * THIN), (float)any_between(&seed, 0, THIN),
                    (float)exp(any_between(&seed, -25, 4)), (float)any_between(&seed, 0, 50)};
        mua = mua / path;
        Attenuated after = attenuate(all_lanes(true), wide(weight), mua, wide(path));
        for (int lane = 0; lane < LANES; lane++) {
            double depth = (double)mua[lane] * path;
            double fluence = -weight * expm1(-depth) / mua[lane];
            double left = weight * exp(-depth);
            assert_near(after.fluence[lane], fluence, (2e-6 + 4 * ULP) * fluence);
            assert_near(after.weight[lane], left, (4 + 2 * depth) * ULP * left);
            assert_near(after.weight[lane] + (double)mua[lane] * after.fluence[lane], weight,
                        2 * ULP * weight);
        }
    }
    Attenuated ends =
        attenuate(all_lanes(true), wide(2), (Wide){0, 1e30f, 1e30f, 1}, (Wide){3, 1, 0, 0});
    assert_true(ends.fluence[0] == 6 && ends.weight[0] == 2);
    assert_near(ends.fluence[1], 2e-30, 2e-30 * 2 * ULP);
    assert_true(ends.weight[1] == 0);
    for (int lane = 2; lane < LANES; lane++)
        assert_true(ends.fluence[lane] == 0 && ends.weight[lane] == 2);
}

/* Fresnel's sine and tangent laws, and Snell's. */
static void check_interface(float n_before, float n_beyond, double incidence) {
    Vector normal = {0, 0, 1};
    Vector v = {(float)sin(incidence), 0, (float)cos(incidence)};
    Fresnel f = fresnel_at(v, normal, n_before, n_beyond);
    double ratio = (double)n_before / n_beyond;
    double sine = ratio * sin(incidence);
    Vector back = reflected(v, normal);
    assert_true(back.x == v.x && back.z == -v.z);
    if (sine > 1 + 1e-5)
        assert_true(reflectance(f, 0) == 1);
    if (sine > 1 - 1e-5)
        return;
    double refraction = asin(sine);
    double rs = pow(sin(incidence - refraction) / sin(incidence + refraction), 2);
    double rp = pow(tan(incidence - refraction) / tan(incidence + refraction), 2);
    /* The cosine beyond is the root of a difference, which cancels near the critical angle. */
    double tolerance = 8 * ULP * fmax(ratio * ratio, 1) / cos(refraction);
    assert_near(reflectance(f, -1), rs, 4 * tolerance);
    assert_near(reflectance(f, 1), rp, 4 * tolerance);
    assert_near(reflectance(f, 0), (rs + rp) / 2, 4 * tolerance);
    Vector on = refracted(f, v, normal);
    assert_near(on.x, sine, 2 * ULP);
    assert_near(on.z, cos(refraction), tolerance);
}

static void interfaces_follow_fresnel_and_snell(void **state) {
    (void)state;
    const float indices[] = {1, 1.33f, 1.37f, 1.5f, 2.4f};
    for (size_t a = 0; a < COUNT(indices); a++)
        for (size_t b = 0; b < COUNT(indices); b++)
            for (int step = 1; a != b && step < 2000; step++)
                check_interface(indices[a], indices[b], M_PI / 2 * step / 2000);
    assert_near(reflectance(fresnel_at(AXES[0], AXES[0], 1, 1.5f), 0), 0.04, ULP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(henyey_greenstein_has_its_moments),
        cmocka_unit_test(the_extreme_draws_give_angles),
        cmocka_unit_test(deflection_fills_both_angles_evenly),
        cmocka_unit_test(the_widest_turns_have_every_azimuth),
        cmocka_unit_test(turning_keeps_unit_length_and_the_mean_cosine),
        cmocka_unit_test(a_flat_domain_keeps_photons_in_its_plane),
        cmocka_unit_test(cut_flights_and_masked_lanes_go_straight_on),
        cmocka_unit_test(free_paths_are_exponential),
        cmocka_unit_test(angles_match_sine_and_cosine),
        cmocka_unit_test(circle_points_are_good_to_a_millionth),
        cmocka_unit_test(logarithm_and_power_are_good_to_a_few_places),
        cmocka_unit_test(attenuation_follows_beer_and_lambert),
        cmocka_unit_test(interfaces_follow_fresnel_and_snell)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
