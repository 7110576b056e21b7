/* The host's tally: which records it keeps, and the sum of two. */
#include "input/load.h"
#include "tally/tally.h"

#include <string.h>

#include "checks.h"
#include "from_json.h"

enum { WIDTH = RECORD_KEY_WORDS + 1, ROWS = 600, POINTS = 3 };

/* Row `rank` in the order of the keys. Numbers rise past 2^32 while their low words fall. */
static void make_row(uint32_t rank, uint32_t *row) {
    uint64_t number = (uint64_t)(rank / POINTS) * 0x7fffffffU;
    row[RECORD_NUMBER_LOW] = (uint32_t)number;
    row[RECORD_NUMBER_HIGH] = (uint32_t)(number >> 32);
    row[RECORD_ORDER] = rank % POINTS * 0x7fffffffU;
    row[RECORD_KEY_WORDS] = rank;
}

static void make_shuffled_rows(uint32_t *rows, uint32_t count, uint64_t *seed) {
    for (uint32_t rank = 0; rank < count; rank++) {
        uint32_t place = any_below(seed, rank + 1);
        memmove(rows + rank * WIDTH, rows + place * WIDTH, WIDTH * sizeof *rows);
        make_row(rank, rows + place * WIDTH);
    }
}

static void assert_lowest_in_order(const Records *records) {
    assert_int_equal(records->count, records->limit < ROWS ? records->limit : ROWS);
    for (uint32_t rank = 0; rank < records->count; rank++) {
        uint32_t row[WIDTH];
        make_row(rank, row);
        assert_memory_equal(records->words + rank * WIDTH, row, sizeof row);
    }
}

/* As on a device, rows above the last wanted photon are not even offered. */
static void the_lowest_keys_stay_in_any_order_of_arrival(void **state) {
    (void)state;
    const uint64_t limits[] = {0, 1, 100, ROWS - 1, ROWS, ROWS + 1, UINT64_MAX};
    uint64_t seed = 1;
    Log log = {0};
    for (size_t trial = 0; trial < 20 * COUNT(limits); trial++) {
        Records records = {.width = WIDTH, .limit = limits[trial % COUNT(limits)]};
        uint32_t rows[ROWS * WIDTH] = {0};
        make_shuffled_rows(rows, ROWS, &seed);
        for (size_t i = 0; i < ROWS; i++) {
            if (record_number(rows + i * WIDTH) <= records_last_wanted(&records))
                assert_true(records_append(&records, rows + i * WIDTH, 1, &log));
            if (!any_below(&seed, 1 + trial))
                assert_true(records_settle(&records, &log));
        }
        assert_true(records_settle(&records, &log));
        assert_lowest_in_order(&records);
        uint64_t last = !records.limit         ? 0
                        : records.limit > ROWS ? UINT64_MAX
                                               : (records.limit - 1) / POINTS * 0x7fffffffU;
        assert_int_equal(records_last_wanted(&records), last);
        records_free(&records);
    }
}

/* Enough for many buckets, in two lots, of which the second is merged into the first. */
static void many_rows_come_into_order(void **state) {
    (void)state;
    enum { MANY = 150000, FIRST_LOT = 100000 };
    static uint32_t rows[MANY * WIDTH];
    uint64_t seed = 1;
    Log log = {0};
    Records records = {.width = WIDTH, .limit = UINT64_MAX};
    make_shuffled_rows(rows, MANY, &seed);
    assert_true(records_append(&records, rows, FIRST_LOT, &log) && records_settle(&records, &log));
    assert_true(records_append(&records, rows + FIRST_LOT * WIDTH, MANY - FIRST_LOT, &log) &&
                records_settle(&records, &log));
    for (uint32_t rank = 0; rank < MANY; rank++)
        make_row(rank, rows + rank * WIDTH);
    assert_int_equal(records.count, MANY);
    assert_true(memcmp(records.words, rows, sizeof rows) == 0);
    records_free(&records);
}

/* More cells than one task of the sum takes. */
static const char INPUT[] =
    "{\"Session\":{\"Photons\":1000,\"RNGSeed\":1},\"Forward\":{\"T0\":0,\"T1\":3e-9,\"Dt\":1e-9},"
    "\"Domain\":{\"OriginType\":1,"
    "\"Media\":[{\"mua\":0,\"mus\":0,\"g\":1,\"n\":1},{\"mua\":0.1,\"mus\":1,\"g\":0,\"n\":1}]},"
    "\"Optode\":{\"Source\":{\"Pos\":[5,5,0],\"Dir\":[0,0,1]},"
    "\"Detector\":[{\"Pos\":[2,2,0],\"R\":1}]},"
    "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[50,50,41]}}]}";

/* Of either sign, up to 2^124, and often zero. */
static Cell any_cell(uint64_t *seed) {
    Cell value = (Cell)any_below(seed, 1U << 29) - (1 << 28);
    for (int word = 0; word < 3; word++)
        value = value * ((Cell)1 << 32) + any_bits(seed);
    return any_below(seed, 4) ? value : 0;
}

static void tallies_add_cells_photons_and_records(void **state) {
    (void)state;
    enum { PARTS = 3 };
    Log log = {0};
    Simulation *simulation = simulation_from_json(INPUT, NULL, &log);
    assert_non_null(simulation);
    uint32_t rows[ROWS * WIDTH] = {0};
    uint64_t seeds[PARTS] = {1, 2, 3};
    make_shuffled_rows(rows, ROWS, &(uint64_t){4});
    Tally *parts[PARTS];
    for (size_t part = 0; part < PARTS; part++) {
        Tally *tally = parts[part] = tally_new(&simulation->scene, &simulation->tallies, &log);
        assert_non_null(tally);
        tally->photons = 1000000000000ULL + part;
        uint64_t seed = seeds[part];
        for (size_t i = 0; i < tally->shape.cells; i++)
            tally->cells[i] = any_cell(&seed);
        tally->detected = (Records){.width = WIDTH, .limit = 100};
        tally->points = (Records){.width = WIDTH, .limit = 1000};
        Records *both[] = {&tally->detected, &tally->points};
        for (size_t i = 0; i < COUNT(both); i++)
            assert_true(
                records_append(both[i], rows + part * ROWS / PARTS * WIDTH, ROWS / PARTS, &log) &&
                records_settle(both[i], &log));
    }

    Tally *total = parts[1];
    assert_true(tally_add(total, parts[2], &log) && tally_add(total, parts[0], &log));
    assert_int_equal(total->photons, 3000000000003ULL);
    for (size_t i = 0; i < total->shape.cells; i++)
        assert_true(total->cells[i] == any_cell(seeds) + any_cell(seeds + 1) + any_cell(seeds + 2));
    assert_lowest_in_order(&total->detected);
    assert_lowest_in_order(&total->points);
    for (size_t part = 0; part < PARTS; part++)
        tally_free(parts[part]);
    simulation_free(simulation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_keys_stay_in_any_order_of_arrival),
        cmocka_unit_test(many_rows_come_into_order),
        cmocka_unit_test(tallies_add_cells_photons_and_records)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
