/* Mie's series as in Bohren and Huffman, Absorption and Scattering of Light by Small Particles,
 * chapter 4. x is the size parameter and m the relative index. */
#include "input/mie.h"

#include <complex.h>
#include <math.h>

/* Below the smallest size parameter, the recurrences lose their digits. Above the largest, the
 * table has fewer than four angles for each lobe of the pattern. */
static const double SMALLEST_SIZE = 1e-4, LARGEST_SIZE = 500;
static const double LARGEST_RELATIVE_INDEX = 10;
enum { MAX_TERMS = 544 };

typedef struct {
    int terms;
    double complex a[MAX_TERMS + 2], b[MAX_TERMS + 2]; /* from 1, with a zero after the last */
} Series;

typedef struct {
    double complex perpendicular, parallel; /* S1 and S2 */
} Amplitudes;

static double squared(double complex z) { return creal(z) * creal(z) + cimag(z) * cimag(z); }

/* D_n = psi_n' / psi_n. The downward recurrence is stable, and its starting value has no effect by
 * the orders that are used. */
static void log_derivatives(double z, int terms, double *derivative) {
    double value = 0;
    for (int n = (int)(fmax(terms, z) + 8 * cbrt(z)) + 16; n > 0; n--) {
        if (n <= terms)
            derivative[n] = value;
        value = n / z - 1 / (value + n / z);
    }
}

static void expand(double x, double m, Series *series) {
    series->terms = (int)(x + 4.05 * cbrt(x)) + 2;
    double derivative[MAX_TERMS + 1] = {0};
    double outside[MAX_TERMS + 1] = {0};
    log_derivatives(m * x, series->terms, derivative);
    log_derivatives(x, series->terms, outside);

    /* The Riccati-Bessel function xi_n, whose real part is psi_n, from orders -1 and 0. */
    double complex older = cos(x) + I * sin(x);
    double complex old = sin(x) - I * cos(x);
    for (int n = 1; n <= series->terms; n++) {
        double complex xi = (2 * n - 1) / x * old - older;
        /* Past n = x, psi_n falls and the upward recurrence loses its digits, so it comes from D_n
         * instead. */
        if (n > x)
            xi = creal(old) / (outside[n] + n / x) + I * cimag(xi);
        double electric = derivative[n] / m + n / x;
        double magnetic = derivative[n] * m + n / x;
        series->a[n] = (electric * creal(xi) - creal(old)) / (electric * xi - old);
        series->b[n] = (magnetic * creal(xi) - creal(old)) / (magnetic * xi - old);
        older = old;
        old = xi;
    }
}

static double efficiency(const Series *series, double x) {
    double sum = 0;
    for (int n = 1; n <= series->terms; n++)
        sum += (2 * n + 1) * (squared(series->a[n]) + squared(series->b[n]));
    return 2 * sum / (x * x);
}

static double mean_cosine(const Series *series, double x) {
    const double complex *a = series->a;
    const double complex *b = series->b;
    double sum = 0;
    for (int n = 1; n <= series->terms; n++) {
        sum += n * (n + 2.0) / (n + 1) * creal(a[n] * conj(a[n + 1]) + b[n] * conj(b[n + 1]));
        sum += (2 * n + 1) / (n * (n + 1.0)) * creal(a[n] * conj(b[n]));
    }
    return 4 * sum / (x * x * efficiency(series, x));
}

static Amplitudes amplitudes(const Series *series, double theta) {
    double cosine = cos(theta);
    double pi = 1;
    double pi_before = 0;
    Amplitudes sum = {0, 0};
    for (int n = 1; n <= series->terms; n++) {
        double tau = n * cosine * pi - (n + 1) * pi_before;
        double factor = (2 * n + 1) / (n * (n + 1.0));
        sum.perpendicular += factor * (series->a[n] * pi + series->b[n] * tau);
        sum.parallel += factor * (series->a[n] * tau + series->b[n] * pi);
        double pi_next = ((2 * n + 1) * cosine * pi - (n + 1) * pi_before) / n;
        pi_before = pi;
        pi = pi_next;
    }
    return sum;
}

static double intensity(Amplitudes s) {
    return (squared(s.parallel) + squared(s.perpendicular)) / 2;
}

/* The integral of S11 sin(theta) over one step, by Gauss's three-point rule. */
static double power_in_step(const Series *series, double start, double step) {
    const double nodes[3] = {-sqrt(0.6), 0, sqrt(0.6)};
    const double weights[3] = {5.0 / 18, 8.0 / 18, 5.0 / 18};
    double sum = 0;
    for (int i = 0; i < 3; i++) {
        double theta = start + step * (1 + nodes[i]) / 2;
        sum += weights[i] * intensity(amplitudes(series, theta)) * sin(theta);
    }
    return sum * step;
}

static void tabulate(const Series *series, MieEntry *table) {
    const double step = M_PI / (MIE_ANGLES - 1);
    double power[MIE_ANGLES] = {0};
    for (int i = 1; i < MIE_ANGLES; i++)
        power[i] = power[i - 1] + power_in_step(series, (i - 1) * step, step);

    for (int i = 0; i < MIE_ANGLES; i++) {
        Amplitudes s = amplitudes(series, i * step);
        double s11 = intensity(s);
        /* Conjugated, because the series is written for the time factor exp(-i omega t). */
        double complex cross = conj(s.perpendicular) * s.parallel;
        table[i] =
            (MieEntry){.s12 = (float)((squared(s.parallel) - squared(s.perpendicular)) / (2 * s11)),
                       .s33 = (float)(creal(cross) / s11),
                       .s43 = (float)(cimag(cross) / s11),
                       .cumulative = (float)(power[i] / power[MIE_ANGLES - 1])};
    }
}

bool mie_medium(const Spheres *spheres, double wavelength_nm, uint32_t row, Medium *medium,
                MieEntry *table, Log *log) {
    double x = 2 * M_PI * spheres->radius * spheres->medium_index / (wavelength_nm / 1000);
    double m = spheres->sphere_index / spheres->medium_index;
    bool size_fits = x >= SMALLEST_SIZE && x <= LARGEST_SIZE;
    bool index_fits = fabs(m - 1) >= 1e-6 && fmax(m, 1 / m) <= LARGEST_RELATIVE_INDEX;
    if (spheres->density == 0 && medium->mus == 0 && !(size_fits && index_fits)) {
        /* Nothing scatters here, so any sound table will do. */
        x = SMALLEST_SIZE;
        m = 2;
        size_fits = index_fits = true;
    }
    if (!size_fits)
        return fail(log, TURBID_BAD_INPUT,
                    "Domain.MieScatter[%u].radius is %g um, which at a WaveLength of %g nm is a "
                    "size parameter of %g; it must be from %g to %g",
                    row, spheres->radius, wavelength_nm, x, SMALLEST_SIZE, LARGEST_SIZE);
    if (!index_fits)
        return fail(log, TURBID_BAD_INPUT,
                    "Domain.MieScatter[%u].nsph is %g and nmed is %g; they must differ, by a "
                    "factor of at most %g (for a clear medium, set rho and the mus of "
                    "Domain.Media[%u] to 0)",
                    row, spheres->sphere_index, spheres->medium_index, LARGEST_RELATIVE_INDEX,
                    row + 1);

    Series series = {0};
    expand(x, m, &series);
    tabulate(&series, table);

    double g = mean_cosine(&series, x);
    double cross_section = efficiency(&series, x) * M_PI * spheres->radius * spheres->radius;
    double mus = 1000 * cross_section * spheres->density; /* from 1/um */
    if (medium->mus > 0)
        mus = medium->g == 1 ? medium->mus : medium->mus * (1 - medium->g) / (1 - g);
    *medium = (Medium){spheres->mua, mus, g, spheres->medium_index};
    return true;
}
