/* The tables that the kernel draws from have the moments of their phase functions. */
#include "input/medium.h"

#include <stdlib.h>

#include "checks.h"

/* The means of the Legendre polynomials 1 to 3, by Simpson's rule, which is exact between knots. */
static void assert_moments(const char *json, double first, double second, double third) {
    Log log = {0};
    cJSON *phase = cJSON_Parse(json);
    double mean_cosine, moments[3] = {0};
    Table table = read_phase_function((Field){phase, "Phase", &log}, &mean_cosine);
    assert_string_equal(log.error, "");
    for (size_t i = 0; i <= table.count; i++) {
        double low = i ? table.values[i - 1] : -1, high = i < table.count ? table.values[i] : 1;
        assert_true(low <= high);
        for (int node = 0; node < 3; node++) {
            double x = low + (high - low) * node / 2;
            double weight = (node == 1 ? 4 : 1) / (6.0 * (double)(table.count + 1));
            moments[0] += weight * x;
            moments[1] += weight * (3 * x * x - 1) / 2;
            moments[2] += weight * (5 * x * x - 3) * x / 2;
        }
    }
    assert_true(fabs(mean_cosine - moments[0]) < 1e-10);
    assert_near(moments[0], first, 2.1e-5);
    assert_near(moments[1], second, 1e-4);
    assert_true(isnan(third) || fabs(moments[2] - third) < 1e-4);
    free(table.values);
    cJSON_Delete(phase);
}

static void two_terms_have_the_powers_of_their_g(void **state) {
    (void)state;
    const double rows[][3] = {{1, 0.99, 0},  {1, 0.999, 0},     {1, 0.9, 0},       {1, 0, 0},
                              {0, 0, -0.99}, {0.9, 0.95, -0.6}, {0.5, 0.99, -0.99}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        double a = rows[i][0], g = rows[i][1], h = rows[i][2];
        char json[128];
        (void)snprintf(json, sizeof json,
                       "{\"Type\": \"tthg\", \"Weight\": %g, \"g1\": %g, \"g2\": %g}", a, g, h);
        assert_moments(json, a * g + (1 - a) * h, a * g * g + (1 - a) * h * h,
                       a * g * g * g + (1 - a) * h * h * h);
    }
}

/* The integral of s^power over s = 1 + g^2 - 2 g cos. */
static double integral(double g, double power) {
    return (pow(1 + g, 2 * power + 2) - pow(1 - g, 2 * power + 2)) / (power + 1);
}

static void gegenbauer_has_its_closed_moments(void **state) {
    (void)state;
    const double rows[][2] = {{0.5, 0.99}, {1.5, 0.9}, {-0.25, 0.95}, {10, 0.3}, {2.5, -0.6}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        double alpha = rows[i][0], g = rows[i][1], total = integral(g, -1 - alpha), c = 1 + g * g;
        double s = integral(g, -alpha) / total, square = integral(g, 1 - alpha) / total;
        char json[128];
        (void)snprintf(json, sizeof json, "{\"Type\": \"gegenbauer\", \"alpha\": %g, \"g\": %g}",
                       alpha, g);
        assert_moments(json, (c - s) / (2 * g),
                       1.5 * (c * c - 2 * c * s + square) / (4 * g * g) - 0.5, NAN);
    }
}

static void a_table_is_per_steradian_and_may_be_dark_behind(void **state) {
    (void)state;
    assert_moments("{\"Type\": \"table\", \"Angle\": [0, 180], \"p\": [7, 7]}", 0, 0, 0);
    assert_moments("{\"Type\": \"table\", \"Angle\": [0, 180], \"p\": [1, 0]}", 0.25, 0, 1 / 64.0);
    assert_moments("{\"Type\": \"table\", \"Angle\": [0, 90, 90.00001, 180], \"p\": [1, 1, 0, 0]}",
                   0.5, 0, -0.125);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_terms_have_the_powers_of_their_g),
        cmocka_unit_test(gegenbauer_has_its_closed_moments),
        cmocka_unit_test(a_table_is_per_steradian_and_may_be_dark_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
