#include "input/mie.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define assert_near(value, expected, tolerance)                                                    \
    assert_true(fabs((value) - (expected)) <= (tolerance))

static const int ANGLES[2] = {300, 1500};

/* From miepython 3.3.0: efficiencies_mx, and phase_matrix at those two angles. */
static const struct {
    double size, index, efficiency, g;
    double matrix[2][3];
} KNOWN[] = {
    {0.001,
     1.59,
     3.036968768e-13,
     0.000000207,
     {{-0.1095229, 0.9939843, -0.0000000}, {-0.3831199, -0.9236986, -0.0000000}}},
    {0.5,
     1.59,
     1.950028240e-02,
     0.050919848,
     {{-0.1064098, 0.9943224, -0.0000782}, {-0.3938538, -0.9191731, -0.0003217}}},
    {M_PI,
     1.33,
     1.925447151e+00,
     0.793255449,
     {{-0.0442325, 0.9977952, 0.0494786}, {-0.4469860, 0.8499533, -0.2788959}}},
    {13.4,
     1.59 / 1.33,
     3.150318570e+00,
     0.908130046,
     {{0.1222158, 0.9912552, 0.0497645}, {-0.8201627, 0.5508391, 0.1546268}}},
    {100,
     0.75,
     2.024899940e+00,
     0.852759865,
     {{-0.2840867, 0.8158720, 0.5036344}, {-0.3730552, -0.9071883, -0.1945231}}},
    {499,
     1.5,
     2.023109321e+00,
     0.826763119,
     {{0.2193669, 0.9615886, 0.1650013}, {0.4066764, -0.8779313, 0.2526873}}},
    {50,
     9.5,
     2.124643392e+00,
     0.477404306,
     {{-0.3315194, -0.9405710, 0.0736284}, {-0.4674851, -0.6803422, -0.5644396}}},
};
enum { KNOWN_COUNT = sizeof KNOWN / sizeof *KNOWN };

/* In a medium of index 1.25, this wavelength makes the size parameter equal to the radius. */
static const double WAVELENGTH = 2500 * M_PI;

static Spheres spheres(double size, double index) {
    return (Spheres){0.03, size, 1e-3, 1.25 * index, 1.25};
}

static Medium solve(Spheres given, Medium row, MieEntry *table) {
    Log log = {0};
    assert_true(mie_medium(&given, WAVELENGTH, 0, &row, table, &log));
    return row;
}

static void agrees_with_miepython(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    for (int i = 0; i < KNOWN_COUNT; i++) {
        Medium medium = solve(spheres(KNOWN[i].size, KNOWN[i].index), (Medium){0}, table);
        double area = M_PI * KNOWN[i].size * KNOWN[i].size;
        assert_near(medium.mus / area / KNOWN[i].efficiency, 1, 1e-6);
        assert_near(medium.g, KNOWN[i].g, 1e-6);
        assert_true(medium.mua == 0.03 && medium.n == 1.25);
        for (int k = 0; k < 2; k++) {
            assert_near(table[ANGLES[k]].s12, KNOWN[i].matrix[k][0], 1e-5);
            assert_near(table[ANGLES[k]].s33, KNOWN[i].matrix[k][1], 1e-5);
            assert_near(table[ANGLES[k]].s43, KNOWN[i].matrix[k][2], 1e-5);
        }
    }
}

/* g comes from the coefficients, and the table from the amplitudes. */
static void the_table_has_the_series_mean_cosine(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    for (int i = 0; i < KNOWN_COUNT; i++) {
        Medium medium = solve(spheres(KNOWN[i].size, KNOWN[i].index), (Medium){0}, table);
        assert_true(table[0].cumulative == 0 && table[MIE_ANGLES - 1].cumulative == 1);
        double mean = 0;
        for (int k = 1; k < MIE_ANGLES; k++) {
            double share = table[k].cumulative - table[k - 1].cumulative;
            assert_true(share >= 0);
            mean += share * cos(M_PI * (k - 0.5) / (MIE_ANGLES - 1));
        }
        assert_near(mean, medium.g, 1e-5);
    }
}

static void tiny_faint_spheres_follow_rayleigh(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    const double x = 1.1e-4, m = 1 + 2e-6;
    Medium medium = solve(spheres(x, m), (Medium){0}, table);
    double efficiency = 8.0 / 3 * pow(x, 4) * pow((m * m - 1) / (m * m + 2), 2);
    assert_near(medium.mus / (M_PI * x * x) / efficiency, 1, 1e-6);
    assert_near(medium.g, 0, 1e-6);
}

static void a_media_row_sets_the_density(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    Medium reduced = solve(spheres(5, 1.2), (Medium){.mus = 10, .g = 0.8}, table);
    assert_near(reduced.mus * (1 - reduced.g), 2, 1e-12);
    assert_true(solve(spheres(5, 1.2), (Medium){.mus = 10, .g = 1}, table).mus == 10);
}

static void a_clear_medium_needs_no_real_spheres(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    Spheres none[] = {spheres(1, 1), spheres(1e-9, 1.5)};
    for (size_t i = 0; i < sizeof none / sizeof *none; i++) {
        none[i].density = 0;
        Medium medium = solve(none[i], (Medium){0}, table);
        assert_true(medium.mus == 0 && medium.mua == 0.03 && medium.n == 1.25);
        assert_true(isfinite(medium.g) && table[MIE_ANGLES - 1].cumulative == 1);
        Log log = {0};
        assert_false(mie_medium(&none[i], WAVELENGTH, 0, &(Medium){.mus = 1}, table, &log));
    }
}

static void refuses_what_the_table_cannot_hold(void **state) {
    (void)state;
    MieEntry table[MIE_ANGLES];
    const Spheres refused[] = {spheres(501, 1.5), spheres(1e-5, 1.5), spheres(NAN, 1.5),
                               spheres(1, 1), spheres(1, 11)};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        Log log = {0};
        Medium medium = {0};
        assert_false(mie_medium(&refused[i], WAVELENGTH, 2, &medium, table, &log));
        assert_non_null(strstr(log.error, i < 3 ? "MieScatter[2].radius" : "MieScatter[2].nsph"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_miepython),
        cmocka_unit_test(the_table_has_the_series_mean_cosine),
        cmocka_unit_test(tiny_faint_spheres_follow_rayleigh),
        cmocka_unit_test(a_media_row_sets_the_density),
        cmocka_unit_test(a_clear_medium_needs_no_real_spheres),
        cmocka_unit_test(refuses_what_the_table_cannot_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
