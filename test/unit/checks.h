/* cmocka, with checks of numbers and of histograms. Include it after the library's headers. */
#ifndef TURBID_TEST_CHECKS_H
#define TURBID_TEST_CHECKS_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail
#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Standard errors. A sound sampler exceeds this once in two million checks. */
#define SIGMAS 5.0

static inline void check_near(double found, double expected, double tolerance, const char *what,
                              const char *file, int line) {
    if (fabs(found - expected) <= tolerance)
        return;
    print_error("%s is %.10g, not %.10g +- %.3g\n", what, found, expected, tolerance);
    _fail(file, line);
}

#define assert_near(found, expected, tolerance)                                                    \
    check_near(found, expected, tolerance, #found, __FILE__, __LINE__)

/* Pearson's chi-square against equal shares, as a standard normal (Wilson and Hilferty). Counts
 * that are too even fail as well. */
static inline double unevenness(const uint32_t *counts, size_t bins) {
    double total = 0;
    double squares = 0;
    for (size_t i = 0; i < bins; i++) {
        total += counts[i];
        squares += (double)counts[i] * counts[i];
    }
    double freedom = (double)bins - 1;
    double chi_square = squares * (double)bins / total - total;
    double variance = 2 / (9 * freedom);
    return (cbrt(chi_square / freedom) - (1 - variance)) / sqrt(variance);
}

#define assert_even(counts) assert_near(unevenness(counts, COUNT(counts)), 0, SIGMAS)

/* The bin of a value from 0 to 1. */
static inline size_t bin_of(double share, size_t bins) {
    return (size_t)fmin(fmax(share * (double)bins, 0), (double)bins - 1);
}

typedef struct {
    double count, sum, squares;
} Sample;

static inline void sample_add(Sample *sample, double value) {
    sample->count++;
    sample->sum += value;
    sample->squares += value * value;
}

static inline double sample_mean(Sample sample) { return sample.sum / sample.count; }

static inline double sample_error(Sample sample) {
    double mean = sample_mean(sample);
    return sqrt(fmax(sample.squares / sample.count - mean * mean, 0) / (sample.count - 1));
}

/* `rounding`: what the arithmetic may add to the statistical error. */
#define assert_mean(sample, expected, rounding)                                                    \
    assert_near(sample_mean(sample), expected, (rounding) + SIGMAS * sample_error(sample))

/* Test data come from a generator other than the kernel's: the top of Knuth's 64-bit LCG. */
static inline uint32_t any_bits(uint64_t *seed) {
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*seed >> 32);
}

static inline uint32_t any_below(uint64_t *seed, uint32_t end) {
    return (uint32_t)((uint64_t)any_bits(seed) * end >> 32);
}

static inline double any_between(uint64_t *seed, double low, double high) {
    return low + (high - low) * (any_bits(seed) + 0.5) * 0x1p-32;
}

#endif
