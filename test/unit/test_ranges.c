/* Sets of photon numbers, against a bit mask, and the counts at which a target is tested. */
#include "schedule/stopping.h"
#include "transport/ranges.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

/* The sets straddle 2^32. */
static const uint64_t BASE = (1ULL << 32) - 30;

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return *state >> 33;
}

static uint64_t mask_of_range(PhotonRange range) {
    return range.count ? ((1ULL << range.count) - 1) << (range.first - BASE) : 0;
}

static uint64_t mask_of(const RangeSet *set) {
    uint64_t mask = 0;
    for (size_t i = 0; i < set->count; i++) {
        assert_true(set->items[i].count > 0);
        assert_true(i == 0 ||
                    set->items[i].first > set->items[i - 1].first + set->items[i - 1].count);
        mask |= mask_of_range(set->items[i]);
    }
    assert_int_equal(ranges_total(set), __builtin_popcountll(mask));
    return mask;
}

static void check_shares(const RangeSet *set) {
    static const double weights[] = {1, 0, 2.5, 0.5};
    uint64_t all = 0;
    for (size_t part = 0; part < 4; part++) {
        RangeSet share = {0};
        assert_true(ranges_share(set, weights, 4, part, &share, &(Log){0}));
        assert_int_equal(all & mask_of(&share), 0);
        all |= mask_of(&share);
        assert_float_equal(ranges_total(&share), ranges_total(set) * weights[part] / 4, 1);
        ranges_free(&share);
    }
    assert_int_equal(all, mask_of(set));
}

static void sets_follow_a_bit_mask(void **unused) {
    (void)unused;
    uint64_t random = 1, mask = 0;
    RangeSet set = {0};
    for (int step = 0; step < 20000; step++) {
        PhotonRange range = {BASE + next_random(&random) % 54, next_random(&random) % 9};
        uint64_t action = next_random(&random) % 20;
        if (action < 11) {
            assert_true(ranges_add(&set, range, &(Log){0}));
            mask |= mask_of_range(range);
        } else if (action < 18) {
            assert_true(ranges_remove(&set, range, &(Log){0}));
            mask &= ~mask_of_range(range);
        } else if (action == 18) {
            ranges_clip(&set, range.first);
            mask &= (1ULL << (range.first - BASE)) - 1;
        } else {
            uint64_t taken = mask_of_range(ranges_take(&set, range.count + 1));
            assert_int_equal(taken & -taken, mask & -mask);
            assert_true((uint64_t)__builtin_popcountll(taken) <= range.count + 1);
            mask ^= taken;
        }
        assert_int_equal(mask_of(&set), mask);
        check_shares(&set);
    }
    ranges_free(&set);
}

/* A tighter target extends a stored run only as long as these never change. */
static void targets_are_tested_at_fixed_counts(void **unused) {
    (void)unused;
    static const uint64_t counts[] = {1 << 14, 1 << 15, 1 << 16, 1 << 17,  1 << 18,
                                      1 << 19, 1 << 20, 1 << 21, 4 << 20,  5 << 20,
                                      6 << 20, 7 << 20, 8 << 20, 10 << 20, 12 << 20};
    uint64_t count = 0;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        count = target_test_count(count + 1);
        assert_int_equal(count, counts[i]);
        assert_int_equal(target_test_count(count), count);
    }
    assert_int_equal(target_test_count(1000000000000), 1ULL << 40);
    assert_int_equal(target_test_count(UINT64_MAX - 1), UINT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sets_follow_a_bit_mask),
                                       cmocka_unit_test(targets_are_tested_at_fixed_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
