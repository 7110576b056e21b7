/* The kernel's deposits, through each of the CPU's caches, against 128-bit sums. */
#include "host_kernel.h"

#include <stdlib.h>

#include "checks.h"

__extension__ typedef __int128 Exact; /* in units of the faint plane */

#define UNIT ((Exact)1 << 32)

typedef struct {
    u32 cache_base, cache_span, threads;
} Route;

static const Route PRIVATE_COPY = {0, CPU_PRIVATE_CELLS, 1};
static const Route PARTIAL_COPY = {CPU_CACHE_SLOTS + 1, CPU_CACHE_SLOTS, 1};
static const Route EVICTING_CACHE = {0, CPU_PRIVATE_CELLS + 1, 1000};
static const Route PAST_THE_CACHE = {0, CPU_PRIVATE_CELLS + 1, 1};

/* The cells in use: four slots of the evicting cache, each with four rivals. */
enum { USED = 16, CELLS = 4 * CPU_CACHE_SLOTS };

static u32 used_cell(u32 used) { return used / 4 * CPU_CACHE_SLOTS + used % 4; }

typedef struct {
    World *world;
    Deposits queue;
    Exact expected[USED];
    uint64_t seed;
} Planes;

static int set_up(void **state) {
    const Route *route = *state;
    Planes *planes = calloc(1, sizeof *planes);
    assert_non_null(planes);
    World *world = planes->world = empty_world();
    test_params()->cache_base = route->cache_base;
    test_params()->cache_span = route->cache_span;
    test_params()->lanes = route->threads * LANES;
    world->main = calloc(CELLS, sizeof(u32));
    world->faint = calloc(CELLS, sizeof(u64));
    world->high = calloc(CELLS, sizeof(u64));
    world->cache = calloc(CPU_PRIVATE_CELLS, sizeof(u32));
    world->item = 3;
    open_deposits(world, &planes->queue, NULL);
    *state = planes;
    return !(world->main && world->faint && world->high && world->cache);
}

static int tear_down(void **state) {
    Planes *planes = *state;
    free(planes->world->main);
    free(planes->world->faint);
    free(planes->world->high);
    free(planes->world->cache);
    free(planes);
    return 0;
}

static void preload(Planes *planes, u32 used, Exact value) {
    planes->world->faint[used_cell(used)] = (u32)value;
    planes->world->main[used_cell(used)] = (u32)(value >> 32);
    planes->world->high[used_cell(used)] = (u64)(value >> 64);
    planes->expected[used] = value;
}

static Exact held(const Planes *planes, u32 cell) {
    const World *world = planes->world;
    return ((i64)world->high[cell] * UNIT + world->main[cell]) * UNIT + (i64)world->faint[cell];
}

static void assert_exact(Planes *planes) {
    close_deposits(planes->world, &planes->queue);
    for (u32 cell = 0; cell < CELLS; cell++) {
        u32 slot = cell % CPU_CACHE_SLOTS;
        Exact expected = slot < 4 ? planes->expected[cell / CPU_CACHE_SLOTS * 4 + slot] : 0;
        if (held(planes, cell) != expected)
            fail_msg("cell %u is off by %g units", cell,
                     (double)(held(planes, cell) - expected) * 0x1p-32);
    }
}

/* What the tally promises to keep of an amount whose last bit is not below the faint plane. */
static Exact kept(float amount) {
    float size = fabsf(amount);
    return (Exact)((size >= 0x1p10f && size < 0x1p31f ? rintf(amount) : amount) * 0x1p32);
}

/* Amounts from 2^least to 2^most, by both ways of depositing and under every mask. */
static void deposit_many(Planes *planes, int least, int most, bool both_signs) {
    uint64_t *seed = &planes->seed;
    for (int i = 0; i < 20000; i++) {
        Wide amounts = wide(0);
        Word cells = word(0);
        u32 chosen = any_below(seed, 1 << LANES);
        for (int lane = 0; lane < LANES; lane++) {
            u32 used = any_below(seed, USED);
            float sign = both_signs && any_below(seed, 2) ? -1 : 1;
            bool in_lanes = chosen >> lane & 1;
            amounts[lane] = sign * (float)exp2(any_between(seed, least, most));
            cells[lane] = used_cell(used);
            planes->expected[used] += kept(amounts[lane]);
            if (!in_lanes)
                deposit(planes->world, cells[lane], amounts[lane], any_bits(seed));
        }
        deposit_lanes(planes->world, &planes->queue,
                      word_less(word(0), chosen & (Word){1, 2, 4, 8}), cells, amounts,
                      word(any_bits(seed)));
    }
}

static void ordinary_amounts_round_to_whole_units(void **state) {
    deposit_many(*state, 10, 31, false);
    assert_exact(*state);
}

static void faint_amounts_keep_every_bit(void **state) {
    deposit_many(*state, -9, 10, false);
    assert_exact(*state);
}

static void huge_amounts_keep_every_bit(void **state) {
    deposit_many(*state, 30, 62, false);
    assert_exact(*state);
}

static void negative_amounts_borrow(void **state) {
    deposit_many(*state, -9, 40, true);
    assert_exact(*state);
}

static void the_edges_of_the_ranges_are_exact(void **state) {
    Planes *planes = *state;
    const float edges[] = {0, 0x1p-32f, 1, 0x1p10f, 0x1p23f, 0x1p31f, 0x1p32f, 0x1p33f};
    for (u32 used = 0; used < USED; used++) {
        float edge = (used % 2 ? -1.0f : 1.0f) * edges[used / 2];
        const float amounts[] = {edge, fabsf(edge) < 1 ? edge : nextafterf(edge, 0)};
        for (size_t i = 0; i < COUNT(amounts); i++) {
            deposit(planes->world, used_cell(used), amounts[i], 0);
            deposit_lanes(planes->world, &planes->queue, lane_mask(1), word(used_cell(used)),
                          wide(amounts[i]), word(0));
            planes->expected[used] += 2 * kept(amounts[i]);
        }
    }
    assert_exact(planes);
}

/* One short of a carry in each plane, and as full as 1e12 photons of 1e9 deposits leave a cell. */
static void full_planes_carry(void **state) {
    Planes *planes = *state;
    Exact capacity = (Exact)1000000000000 * 1000000000 * (Exact)UNIT_WEIGHT * UNIT;
    const Exact starts[] = {UNIT - 1, UNIT * UNIT - 1, UNIT * UNIT * UNIT - 1, -1, 0,
                            capacity, -capacity};
    for (u32 used = 0; used < USED; used++)
        preload(planes, used, starts[used % COUNT(starts)]);
    deposit_many(planes, -9, 31, false);
    deposit_many(planes, -9, 31, true);
    assert_exact(planes);
}

/* A faint word has room for 2^21 of these, of either sign. */
static void faint_words_are_drained(void **state) {
    Planes *planes = *state;
    enum { DEPOSITS = 3 << 20 };
    float amount = nextafterf(0x1p10f, 0);
    for (int i = 0; i < DEPOSITS; i++) {
        deposit(planes->world, used_cell(1), amount, 0);
        deposit(planes->world, used_cell(2), -amount, 0);
    }
    planes->expected[1] = kept(amount) * DEPOSITS;
    planes->expected[2] = -planes->expected[1];
    assert_exact(planes);
}

/* A slot of the evicting cache has 48 bits; this is twice as much. */
static void one_hot_cell_outgrows_its_slot(void **state) {
    Planes *planes = *state;
    float amount = nextafterf(0x1p31f, 0);
    for (int i = 0; i < 1 << 16; i++)
        deposit_lanes(planes->world, &planes->queue, all_lanes(true), word(used_cell(5)),
                      wide(amount), word(0));
    planes->expected[5] = kept(amount) * LANES * (1 << 16);
    assert_exact(planes);
}

static void amounts_below_the_last_place_are_unbiased(void **state) {
    Planes *planes = *state;
    enum { DEPOSITS = 1 << 18 };
    const double shares[] = {0.001, 0.3, 0.5, 0.999, 7.25, -0.001, -0.3, -7.75};
    Stream stream = stream_of(1, 1);
    for (u32 used = 0; used < COUNT(shares); used++)
        for (int i = 0; i < DEPOSITS; i++, next_bits(&stream))
            deposit(planes->world, used_cell(used), (float)ldexp(shares[used], -32), stream.x);
    close_deposits(planes->world, &planes->queue);
    for (u32 used = 0; used < COUNT(shares); used++) {
        double odds = shares[used] - floor(shares[used]);
        assert_near((double)held(planes, used_cell(used)), DEPOSITS * shares[used],
                    SIGMAS * sqrt(DEPOSITS * odds * (1 - odds)));
    }
}

#define VIA(route, test)                                                                           \
    { #route ": " #test, test, set_up, tear_down, (void *)&(route) }
#define ALL_VIA(route)                                                                             \
    VIA(route, ordinary_amounts_round_to_whole_units), VIA(route, faint_amounts_keep_every_bit),   \
        VIA(route, huge_amounts_keep_every_bit), VIA(route, negative_amounts_borrow),              \
        VIA(route, the_edges_of_the_ranges_are_exact), VIA(route, full_planes_carry),              \
        VIA(route, one_hot_cell_outgrows_its_slot),                                                \
        VIA(route, amounts_below_the_last_place_are_unbiased)

int main(void) {
    const struct CMUnitTest tests[] = {ALL_VIA(PRIVATE_COPY), ALL_VIA(PARTIAL_COPY),
                                       ALL_VIA(EVICTING_CACHE), ALL_VIA(PAST_THE_CACHE),
                                       VIA(PRIVATE_COPY, faint_words_are_drained)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
