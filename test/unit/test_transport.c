/* Ranges of photons through a transport, on each runtime that is present. */
#include "input/load.h"
#include "transport/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "from_json.h"

#define TWO_32 (1ULL << 32)

/* The lower layer absorbs so strongly that deposits reach the faint plane. */
static const char INPUT[] =
    "{\"Session\":{\"Photons\":1000,\"RNGSeed\":1,\"MaxDetPhoton\":300},"
    "\"Forward\":{\"T0\":0,\"T1\":6e-11,\"Dt\":2e-11},"
    "\"Domain\":{\"OriginType\":1,\"Media\":[{\"mua\":0,\"mus\":0,\"g\":1,\"n\":1},"
    "{\"mua\":0.05,\"mus\":1,\"g\":0.5,\"n\":1.3},{\"mua\":4,\"mus\":1,\"g\":0,\"n\":1.3}]},"
    "\"Optode\":{\"Source\":{\"Pos\":[4.5,4.5,0],\"Dir\":[0,0,1]},"
    "\"Detector\":[{\"Pos\":[3,4,0],\"R\":2},{\"Pos\":[6,5,0],\"R\":2}]},"
    "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[10,9,8]}},{\"ZLayers\":[[4,8,2]]}]}";

/* Another study with the same features, so that it needs no second compilation. */
#define OTHER_STUDY                                                                                \
    "{\"Session\":{\"RNGSeed\":2},\"Forward\":{\"Dt\":3e-11},"                                     \
    "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[8,9,7]}},{\"ZLayers\":[[3,3,2]]}]}"

typedef struct {
    const Runtime *runtime;
    const char *overrides;
    uint64_t photons;
    const char *tuning;
} Setting;

typedef struct {
    const Setting *setting;
    Device device;
    Simulation *simulation;
    Transport *transport; /* NULL without the runtime */
    Log log;
} Bench;

static void expect(const Bench *b, bool ok) {
    if (!ok)
        fail_msg("%s", b->log.error);
}

static Simulation *simulation_with(Bench *b, const char *overrides) {
    Simulation *simulation = simulation_from_json(INPUT, overrides, &b->log);
    expect(b, simulation);
    simulation->run.cpu_threads = 2;
    return simulation;
}

static void load(Bench *b, const Simulation *simulation) {
    Problem problem = problem_of(simulation);
    expect(b, transport_load(b->transport, &problem, &b->log));
}

/* The tests of one setting share a transport, and so its compiled kernels. */
static Bench *loaded(void **state) {
    Bench *b = *state;
    if (!b->transport)
        skip();
    load(b, b->simulation);
    return b;
}

static void run(Bench *b, uint64_t first, uint64_t count) {
    uint64_t done = 0;
    expect(b, transport_run(b->transport, (PhotonRange){first, count}, NULL, NULL, &done, &b->log));
    assert_int_equal(done, count);
}

static Tally *collect(Bench *b) {
    Tally *tally = transport_collect(b->transport, &b->log);
    expect(b, tally);
    return tally;
}

static Tally *tally_of(Bench *b, uint64_t first, uint64_t count) {
    run(b, first, count);
    return collect(b);
}

/* Frees `found`. */
static void assert_same(Tally *found, const Tally *expected) {
    assert_int_equal(found->photons, expected->photons);
    assert_int_equal(found->shape.cells, expected->shape.cells);
    for (size_t i = 0; i < expected->shape.cells; i++)
        if (found->cells[i] != expected->cells[i])
            fail_msg("cell %zu of %zu is off by %g", i, expected->shape.cells,
                     (double)(found->cells[i] - expected->cells[i]));
    assert_int_equal(found->detected.count, expected->detected.count);
    assert_true(expected->detected.count > 0);
    assert_memory_equal(found->detected.words, expected->detected.words,
                        expected->detected.count * expected->detected.width * sizeof(uint32_t));
    tally_free(found);
}

static double share_of(const Tally *tally, Account account) {
    Cell sum = 0;
    for (size_t batch = 0; batch < tally->shape.batches; batch++)
        for (size_t emitter = 0; emitter < tally->shape.emitters; emitter++)
            sum += tally_accounts(tally, batch, emitter)[account];
    return (double)sum * tally->shape.weight_unit / (double)tally->photons;
}

static void high_numbers_are_new_photons_of_the_same_kind(void **state) {
    Bench *b = loaded(state);
    uint64_t count = b->setting->photons;
    Tally *low = tally_of(b, 0, count);
    assert_near(share_of(low, ENERGY_LAUNCHED), 1, 1e-9);
    const uint64_t firsts[] = {TWO_32, 233 * TWO_32};
    for (size_t i = 0; i < COUNT(firsts); i++) {
        Tally *high = tally_of(b, firsts[i], count);
        assert_true(share_of(high, ENERGY_ABSORBED) != share_of(low, ENERGY_ABSORBED));
        /* A photon's share lies from 0 to 1, so its variance is at most p (1 - p). */
        for (Account account = ENERGY_ABSORBED; account <= ENERGY_OUT_OF_TIME; account++) {
            double p = (share_of(low, account) + share_of(high, account)) / 2;
            assert_near(share_of(high, account), share_of(low, account),
                        SIGMAS * sqrt(2 * fmax(p * (1 - p), 1.0 / count) / count));
        }
        assert_int_equal(high->detected.count, high->detected.limit);
        for (size_t row = 0; row < high->detected.count; row++)
            assert_in_range(record_number(high->detected.words + row * high->detected.width),
                            firsts[i], firsts[i] + count - 1);
        tally_free(high);
    }
    tally_free(low);
}

/* The range straddles 2^32, within the photons whose records are kept. */
static void pieces_in_any_order_give_the_same_bits(void **state) {
    Bench *b = loaded(state);
    uint64_t count = b->setting->photons;
    uint64_t first = TWO_32 - 101;
    Tally *whole = tally_of(b, first, count);
    const uint64_t cuts[] = {0, 0, 1, 34, 700, count / 2 + 1, count};
    for (size_t i = COUNT(cuts) - 1; i > 0; i--)
        run(b, first + cuts[i - 1], cuts[i] - cuts[i - 1]);
    assert_same(collect(b), whole);

    Tally *sum = tally_of(b, TWO_32, count - 101);
    Tally *rest = tally_of(b, first, 101);
    expect(b, tally_add(sum, rest, &b->log));
    assert_same(sum, whole);
    tally_free(rest);
    tally_free(whole);
}

static bool stop_after(void *photons, uint64_t started) { return started < *(uint64_t *)photons; }

static void a_stop_leaves_exactly_the_first_photons(void **state) {
    Bench *b = loaded(state);
    uint64_t done = 0;
    uint64_t enough = 200;
    PhotonRange endless = {3 * TWO_32 - 50, 1000000000000ULL};
    expect(b, transport_run(b->transport, endless, stop_after, &enough, &done, &b->log));
    assert_in_range(done, enough, TWO_32);
    Tally *stopped = collect(b);
    assert_same(tally_of(b, endless.first, done), stopped);
    tally_free(stopped);
}

static void write_plane(Bench *b, BufferName name, const void *data, size_t size) {
    expect(b, b->device.runtime->write(b->transport->queue, b->transport->buffers[name], 0,
                                       b->transport->device_cells * size, data, &b->log));
}

/* A main word of 32 bits takes the lower half of `main`. */
typedef struct {
    i64 high;
    u64 main;
    i64 faint;
} Words;

/* The place on the device of the tally's ith voxel. */
static size_t device_cell(const Transport *transport, size_t i) {
    const Grid *grid = &transport->params.grid;
    size_t x = i % grid->size_x + 1;
    size_t y = i / grid->size_x % grid->size_y + 1;
    size_t z = i / grid->size_x / grid->size_y % grid->size_z + 1;
    return i / transport->shape.bins * transport->params.block_cells + z * grid->stride_z +
           y * grid->stride_y + x;
}

/* Gives every cell on the device that stands for one of the tally these words, and adds their value
 * to `expected`. A count never comes near the end of its word, but does pass 2^32. */
static void preload(Bench *b, Words words, Tally *expected) {
    const Transport *transport = b->transport;
    const TallyShape *shape = &expected->shape;
    size_t main_bytes = transport->long_cells ? sizeof(u64) : sizeof(u32);
    i64 *faint = calloc(transport->device_cells, sizeof *faint);
    u8 *middle = calloc(transport->device_cells, main_bytes);
    i64 *high = calloc(transport->device_cells, sizeof *high);
    size_t voxels = transport->resident_blocks * shape->bins;
    size_t readings = transport->device_cells - transport->params.first_reading;
    for (size_t i = 0; faint && middle && high && i < voxels + readings; i++) {
        size_t cell =
            i < voxels ? device_cell(transport, i) : transport->params.first_reading + (i - voxels);
        bool is_count = i >= voxels && (i - voxels) % shape->readings == READING_COUNT;
        Words given = is_count ? (Words){.faint = TWO_32 - 1} : words;
        faint[cell] = given.faint;
        memcpy(middle + cell * main_bytes, &given.main, main_bytes);
        high[cell] = given.high;
        Cell whole = transport->long_cells ? given.main : (u32)given.main;
        size_t per_copy = shape->cells - shape->first_reading;
        expected->cells[i < voxels ? i : shape->first_reading + (i - voxels) % per_copy] +=
            ((Cell)given.high * TWO_32 + whole) * TWO_32 + given.faint;
    }
    write_plane(b, BUFFER_FAINT, faint, sizeof *faint);
    write_plane(b, BUFFER_MAIN, middle, main_bytes);
    write_plane(b, BUFFER_HIGH, high, sizeof *high);
    free(faint);
    free(middle);
    free(high);
}

/* The first deposit in each plane of each cell carries, or may drain it. */
static void full_planes_carry(void **state) {
    Bench *b = loaded(state);
    const Words values[] = {{-1, TWO_32 - 1, TWO_32 - 1},
                            {(1LL << 54) - 1, TWO_32 - 1, TWO_32 - 1},
                            {(1LL << 54) - 1, (1ULL << 57) - 1, -(1LL << 57)}};
    for (size_t i = 0; i < COUNT(values); i++) {
        Tally *expected = tally_of(b, 0, 2000);
        size_t faint_cells = 0;
        size_t gates = expected->shape.gates < 2 ? 1 : 2;
        for (size_t cell = 0; cell < gates * expected->shape.bins; cell++)
            faint_cells += (u32)expected->cells[cell] != 0;
        assert_true(faint_cells > 20);
        preload(b, values[i], expected);
        assert_same(tally_of(b, 0, 2000), expected);
        tally_free(expected);
    }
}

/* A beam that does not scatter brings several times what these words have room for. At random, a
 * drain fails to come in time with a chance of e^-64. */
static void long_words_are_drained_in_time(void **state) {
    Bench *b = loaded(state);
    const Words nearly_full = {0, 0 - (1ULL << 38), INT64_MAX - (1LL << 56)};
    enum { PHOTONS = 300000 }; /* of each source */
    Simulation *clear = simulation_with(b, b->setting->overrides);
    clear->scene.media[1] = clear->scene.media[2] = (Medium){1.5, 0, 0, 1.3};
    uint64_t photons = (uint64_t)PHOTONS * clear->scene.source_count;
    load(b, clear);
    Tally *expected = tally_of(b, 0, photons);
    bool fills_faint = false;
    bool fills_main = false;
    for (size_t cell = 0; cell < b->transport->resident_blocks * expected->shape.bins; cell++) {
        bool ordinary = expected->cells[cell] / PHOTONS >> 42;
        fills_faint |= !ordinary && expected->cells[cell] >> 57;
        fills_main |= ordinary && expected->cells[cell] >> 71;
    }
    assert_true(fills_faint && fills_main);
    preload(b, nearly_full, expected);
    Tally *found = tally_of(b, 0, photons);
    assert_memory_equal(found->cells, expected->cells, expected->shape.cells * sizeof(Cell));
    tally_free(found);
    tally_free(expected);
    simulation_free(clear);
}

/* One run is left uncollected. Another fails, with a ray still waiting in its lane. */
static void loading_forgets_an_abandoned_run(void **state) {
    Bench *b = loaded(state);
    Tally *clean = tally_of(b, 0, 2000);
    Simulation *other = simulation_with(b, OTHER_STUDY);
    load(b, other);
    Tally *other_clean = tally_of(b, 0, 2000);

    run(b, 5000, 2000);
    load(b, b->simulation);
    assert_same(tally_of(b, 0, 2000), clean);
    run(b, 5000, 2000);
    load(b, other);
    assert_same(tally_of(b, 0, 2000), other_clean);

    other->scene.sources[0].position[2] = -1;
    other->scene.sources[0].direction[2] = -1;
    load(b, other);
    Log failure = {0};
    assert_false(
        transport_run(b->transport, (PhotonRange){0, 1}, NULL, NULL, &(uint64_t){0}, &failure));
    assert_int_equal(failure.status, TURBID_BAD_INPUT);
    load(b, b->simulation);
    assert_same(tally_of(b, 0, 2000), clean);
    tally_free(clean);
    tally_free(other_clean);
    simulation_free(other);
}

/* One work-item books them all. Each photon leaves just under 2^-16, the most that an account's
 * fine word takes, and then 16 times as much. */
static void millions_of_small_shares_add_up(void **state) {
    Bench *b = loaded(state);
    Simulation *thin = simulation_with(b, NULL);
    thin->run.cpu_threads = 1;
    thin->tallies.save_volume = thin->tallies.detect = false;
    const double depths[] = {0x1.fp-17, 0x1.fp-13};
    for (size_t i = 0; i < COUNT(depths); i++) {
        thin->scene.media[1] = thin->scene.media[2] =
            (Medium){depths[i] / thin->scene.volume.size[2], 0, 0, 1};
        load(b, thin);
        Tally *tally = tally_of(b, 0, 2200000);
        assert_near(share_of(tally, ENERGY_ABSORBED), -expm1(-depths[i]), 2e-6 * depths[i]);
        tally_free(tally);
    }
    simulation_free(thin);
}

#define ON(test)                                                                                   \
    { #test, test, NULL, NULL, &b }

static int test_setting(const Setting *setting) {
    Bench b = {.setting = setting};
    print_message("On %s, with %s %s\n", setting->runtime->name,
                  setting->overrides ? setting->overrides : "{}", setting->tuning);
    setenv("TURBID_TUNING", setting->tuning, 1);
    if (setting->runtime->list(&b.device, 1, &(Log){0}) > 0) {
        b.simulation = simulation_with(&b, setting->overrides);
        b.transport = transport_open(&b.device, &b.log);
        expect(&b, b.transport);
    }
    const struct CMUnitTest tests[] = {ON(high_numbers_are_new_photons_of_the_same_kind),
                                       ON(pieces_in_any_order_give_the_same_bits),
                                       ON(a_stop_leaves_exactly_the_first_photons),
                                       ON(full_planes_carry),
                                       ON(long_words_are_drained_in_time),
                                       ON(loading_forgets_an_abandoned_run)};
    const struct CMUnitTest on_one_thread[] = {ON(millions_of_small_shares_add_up)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (setting->runtime == &cpu_runtime && !setting->overrides)
        failures += cmocka_run_group_tests(on_one_thread, NULL, NULL);
    transport_close(b.transport);
    simulation_free(b.simulation);
    return failures;
}

#define GATE_GROUPS "{\"Session\":{\"GateGroup\":2}}"
#define ONE_GATE "{\"Forward\":{\"Dt\":6e-11}}"
#define HALF_PRECISION "{\"Session\":{\"Precision\":\"fp16\"}}"
/* With enough photons, the transport runs these one source after another. */
#define THREE_SOURCES "{\"Optode\":{\"Source\":{\"Pos\":[[4.5,4.5,0],[3,3,0],[6,5,0]],\"ID\":-1}}}"

int main(void) {
    /* Compiled kernels stay in the working folder: PoCL needs seconds for each. */
    char *folder = realpath(".", NULL);
    char *cache = NULL;
    if (!folder || asprintf(&cache, "%s/test_transport_cache", folder) < 0)
        return 1;
    setenv("TURBID_CACHE_DIR", cache, 0);
    setenv("POCL_CACHE_DIR", cache, 0);
    free(cache);
    free(folder);

    const Setting settings[] = {{&cpu_runtime, NULL, 20000, ""},
                                {&cpu_runtime, GATE_GROUPS, 5000, ""},
                                {&cpu_runtime, HALF_PRECISION, 5000, ""},
                                {&cpu_runtime, THREE_SOURCES, 200000, ""},
                                {&opencl_runtime, NULL, 5000, ""},
                                {&opencl_runtime, ONE_GATE, 5000, "long=1,cache_bits=3"},
                                {&hip_runtime, NULL, 1000000, ""},
                                {&cuda_runtime, NULL, 1000000, ""},
                                {&cuda_runtime, NULL, 1000000, "long=1,cache_bits=3"},
                                {&cuda_runtime, NULL, 1000000, "queued=1,cache_bits=3"},
                                {&cuda_runtime, ONE_GATE, 1000000, ""},
                                {&cuda_runtime, GATE_GROUPS, 1000000, ""},
                                {&cuda_runtime, HALF_PRECISION, 1000000, ""},
                                {&cuda_runtime, THREE_SOURCES, 30000000, ""}};
    int failures = 0;
    for (size_t i = 0; i < COUNT(settings); i++)
        failures += test_setting(&settings[i]);
    return failures != 0;
}
