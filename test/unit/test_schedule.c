/* The scheduler on pretend devices, with threads as ranks: every photon is run exactly once. */
#include "api/context.h"
#include "pretend_transport.h"
#include "schedule/checkpoint.h"
#include "schedule/schedule.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

enum { MOST_RANKS = 5, MOST_DETECTED = 1000 };

typedef struct {
    const char *name;
    uint32_t per_launch;
    uint64_t failing_launch;
    const char *arithmetic;
} Card;

typedef struct {
    turbid_context *context;
    Simulation simulation;
    State state;
    RunFacts facts;
    bool good;
    int warnings;
    bool off_thread;  /* a callback came on another thread */
    uint64_t stop_at; /* photons; 0: never */
    pthread_t thread;
} Rank;

static const Runtime pretend_runtime = {.name = "cuda"};
static Medium media[] = {{0, 0, 1, 1}, {0.01, 1, 0, 1}};
static Source source = {.direction = {0, 0, 1}, .weight = 1};
static Detector detector = {.radius = 1};
static uint8_t labels[50 * 50 * 60];

static void count_warning(void *user, turbid_level level, const char *text) {
    Rank *rank = user;
    rank->warnings += level == TURBID_WARNING && strstr(text, "go to the other devices");
    rank->off_thread |= !pthread_equal(pthread_self(), rank->thread);
}

static bool go_on(void *user, uint64_t done, uint64_t total) {
    Rank *rank = user;
    rank->off_thread |= !pthread_equal(pthread_self(), rank->thread);
    return done <= total && (rank->stop_at == 0 || done < rank->stop_at);
}

static void set_up(Rank *rank, uint64_t photons, const Card *cards, int count) {
    static char masks[] = "1111";
    *rank = (Rank){.context = turbid_context_new()};
    rank->simulation = (Simulation){.run.photons = photons,
                                    .scene.volume = {{50, 50, 60}, 1, labels, .labelled = true},
                                    .scene.voxel_mm = 1,
                                    .scene.media = media,
                                    .scene.media_count = 2,
                                    .tallies.gate_width = 1e-9,
                                    .tallies.gates = 1,
                                    .scene.sources = &source,
                                    .scene.source_count = 1,
                                    .scene.detectors = &detector,
                                    .scene.detector_count = 1,
                                    .tallies.detect = true,
                                    .tallies.columns = COLUMN_DETECTOR,
                                    .tallies.max_detected = MOST_DETECTED,
                                    .tallies.save_volume = true,
                                    .tallies.volumes = {{SCORE_FLUENCE}},
                                    .tallies.volume_count = 1,
                                    .run.devices = masks + 4 - count};
    RuntimeDevices *found = &rank->context->open_devices.catalog.runtimes[0];
    *found = (RuntimeDevices){.runtime = &pretend_runtime, .asked = true, .count = count};
    for (int i = 0; i < count; i++) {
        Device *device = &found->devices[i];
        *device = (Device){&pretend_runtime, .units = cards[i].per_launch,
                           .memory = cards[i].failing_launch};
        (void)snprintf(device->name, sizeof device->name, "%s", cards[i].name);
        (void)snprintf(device->architecture, sizeof device->architecture, "%s",
                       cards[i].arithmetic ? cards[i].arithmetic : "");
        found->numbers[i] = ++rank->context->open_devices.catalog.numbered;
    }
    turbid_on_message(rank->context, count_warning, rank);
    turbid_on_progress(rank->context, go_on, rank);
    assert_true(checkpoint_begin(&rank->simulation, &rank->state, &rank->context->log));
}

static void tear_down(Rank *rank) {
    assert_false(rank->off_thread);
    state_free(&rank->state);
    turbid_context_free(rank->context);
}

static bool run(Rank *rank) {
    rank->thread = pthread_self();
    return rank->good = schedule_run(context_resources(rank->context), &rank->simulation,
                                     &rank->state, &rank->facts, &rank->context->log);
}

static void assert_each_photon_once(const Rank *rank, uint64_t photons) {
    const Tally *tally = rank->state.accumulator.tally;
    assert_true(rank->good);
    assert_int_equal(tally->photons, photons);
    assert_true(tally->cells[0] == photons);
    assert_true(tally->cells[tally->shape.cells - 1] == sum_of_numbers((PhotonRange){0, photons}));
    assert_int_equal(tally->detected.count, MOST_DETECTED);
    for (size_t i = 0; i < MOST_DETECTED; i++)
        assert_int_equal(record_number(tally->detected.words + i * tally->detected.width),
                         FIRST_DETECTED + i * DETECTED_EVERY);
    uint64_t listed = 0;
    for (size_t i = 0; i < rank->facts.device_count; i++)
        listed += rank->facts.devices[i].photons;
    assert_int_equal(listed, photons);
}

/* ---- One process ---- */

static void one_device_gets_one_range_and_stays_open(void **unused) {
    (void)unused;
    Rank rank;
    uint64_t photons = 1000000000007;
    set_up(&rank, photons, &(Card){.name = "big", .per_launch = UINT32_MAX}, 1);
    transports_opened = ranges_run = 0;
    for (int repeat = 1; repeat <= 2; repeat++) {
        accumulator_free(&rank.state.accumulator);
        run(&rank);
        assert_each_photon_once(&rank, photons);
        assert_int_equal(ranges_run, repeat);
        assert_int_equal(transports_opened, 1);
    }
    tear_down(&rank);
}

static void a_slow_device_gets_few_photons(void **unused) {
    (void)unused;
    Rank rank;
    const Card cards[] = {{"slow", 1, 0, "a"}, {"fast", 100000, 0, "b"}};
    set_up(&rank, 4000000, cards, 2);
    rank.context->open_devices.catalog.runtimes[0].devices[0].units = 2;
    run(&rank);
    assert_each_photon_once(&rank, 4000000);
    assert_in_range(rank.facts.devices[0].photons, 1, 4000000 / 100);
    assert_false(rank.facts.reproducible);
    tear_down(&rank);
}

static void a_workload_fixes_the_shares(void **unused) {
    (void)unused;
    Rank rank;
    const Card cards[] = {{"a", 50000, 0, "x"}, {"a", 9000, 0, "x"}, {"idle", 1, 0, "y"}};
    set_up(&rank, 1000000, cards, 3);
    rank.simulation.run.workload = (Table){(double[]){1, 3, 0}, 3};
    run(&rank);
    assert_each_photon_once(&rank, 1000000);
    assert_int_equal(rank.facts.device_count, 2);
    assert_int_equal(rank.facts.devices[0].photons, 250000);
    assert_true(rank.facts.reproducible);
    tear_down(&rank);
}

static void the_photons_of_a_failed_device_go_to_the_others(void **unused) {
    (void)unused;
    const Card faults[] = {{"open", 100, 0, "b"},
                           {"load", 100, 0, "b"},
                           {"at once", 100, 1, "b"},
                           {"after a whole range", 5000, 21, "b"},
                           {"collect", 1000, 0, "b"}};
    for (size_t i = 0; i < 2 * sizeof faults / sizeof *faults; i++) {
        Rank rank;
        const Card cards[] = {faults[i / 2], {"sound", 2000, 0, "a"}};
        set_up(&rank, 400000, cards, 2);
        rank.simulation.run.workload = (Table){(double[]){1, 1}, i % 2 ? 2 : 0};
        run(&rank);
        assert_each_photon_once(&rank, 400000);
        assert_int_equal(rank.warnings, 1);
        assert_true(rank.facts.reproducible);
        tear_down(&rank);
    }
}

static void assert_run_fails(const Card *cards, bool strict, turbid_status status,
                             const char *text) {
    Rank rank;
    set_up(&rank, 1000000, cards, 2);
    rank.context->log.strict = strict;
    assert_false(run(&rank));
    assert_int_equal(turbid_error_status(rank.context), status);
    assert_non_null(strstr(turbid_error_message(rank.context), text));
    tear_down(&rank);
}

static void some_failures_end_the_run(void **unused) {
    (void)unused;
    const Card sound = {"sound", 100, 0, ""}, broken = {"broken", 100, 3, ""};
    assert_run_fails((Card[]){broken, broken}, false, TURBID_DEVICE_ERROR, "fell off the bus");
    assert_run_fails((Card[]){sound, broken}, true, TURBID_DEVICE_ERROR, "broken (cuda)");
    assert_run_fails((Card[]){sound, {"input", 100, 0, ""}}, false, TURBID_BAD_INPUT, "at input");
}

static void stops_leave_gaps_that_later_runs_fill(void **unused) {
    (void)unused;
    Rank rank;
    const Card cards[] = {{"a", 300, 0, ""}, {"a", 700, 0, ""}, {"b", 500, 0, ""}};
    set_up(&rank, 1000000, cards, 3);
    rank.simulation.run.workload = (Table){(double[]){1, 1, 1}, 3};
    rank.stop_at = 1;
    assert_true(run(&rank));
    assert_int_equal(rank.facts.end, END_STOPPED);
    assert_false(rank.facts.complete);
    assert_false(ranges_unbroken(&rank.state.accumulator.photons));
    rank.simulation.run.workload.count = 0;
    while (run(&rank) && rank.facts.end == END_STOPPED)
        continue;
    assert_each_photon_once(&rank, 1000000);
    assert_int_equal(rank.facts.device_count, 3);
    tear_down(&rank);
}

static const uint64_t FILLS_THE_BUFFER = FIRST_DETECTED + (MOST_DETECTED - 1) * DETECTED_EVERY + 1;

static void a_full_buffer_ends_the_run_at_its_last_photon(void **unused) {
    (void)unused;
    const Card cards[] = {{"a", 3000, 0, ""}, {"b", 2000, 9, ""}, {"c", 5000, 0, ""}};
    for (int count = 1; count <= 3; count++) {
        Rank rank;
        set_up(&rank, 1ULL << 40, cards, count);
        rank.simulation.run.stop_when_full = true;
        run(&rank);
        assert_int_equal(rank.facts.end, END_BUFFER_FULL);
        assert_each_photon_once(&rank, FILLS_THE_BUFFER);
        tear_down(&rank);
    }
}

/* ---- Ranks ---- */

typedef struct {
    int (*pipes)[MOST_RANKS][2]; /* [from][to] */
    int rank;
} Link;

static void send_through_pipe(void *link, int rank, const void *data, size_t bytes) {
    const Link *own = link;
    if (bytes > RANKS_MESSAGE_BYTES ||
        write(own->pipes[own->rank][rank][1], data, bytes) != (ssize_t)bytes)
        abort();
}

static void receive_from_pipe(void *link, int rank, void *data, size_t bytes) {
    const Link *own = link;
    for (ssize_t got; bytes > 0; bytes -= (size_t)got, data = (char *)data + got)
        if ((got = read(own->pipes[rank][own->rank][0], data, bytes)) <= 0)
            abort();
}

static void *run_rank(void *rank) {
    run(rank);
    return NULL;
}

static void run_ranks(Rank *ranks, int size) {
    int pipes[MOST_RANKS][MOST_RANKS][2];
    Link links[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    for (int i = 0; i < size * size; i++)
        assert_int_equal(pipe(pipes[i / size][i % size]), 0);
    for (int i = 0; i < size; i++) {
        links[i] = (Link){pipes, i};
        ranks[i].context->ranks = (Ranks){.rank = i,
                                          .size = size,
                                          .node_size = 1,
                                          .send = send_through_pipe,
                                          .receive = receive_from_pipe,
                                          .link = &links[i]};
        assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
    }
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2 * size * size; i++)
        close(pipes[i / 2 / size][i / 2 % size][i % 2]);
}

static void a_slow_rank_is_relieved(void **unused) {
    (void)unused;
    Rank ranks[MOST_RANKS];
    for (int i = 0; i < MOST_RANKS; i++)
        set_up(&ranks[i], 5000000, &(Card){.name = "a", .per_launch = i == 3 ? 10 : 50000}, 1);
    run_ranks(ranks, MOST_RANKS);
    assert_each_photon_once(&ranks[0], 5000000);
    assert_int_equal(ranks[0].facts.device_count, MOST_RANKS);
    assert_in_range(ranks[0].facts.devices[3].photons, 1, 5000000 / MOST_RANKS / 4);
    for (int i = 0; i < MOST_RANKS; i++)
        tear_down(&ranks[i]);
}

static void a_stop_on_one_rank_stops_them_all(void **unused) {
    (void)unused;
    Rank ranks[3];
    for (int i = 0; i < 3; i++)
        set_up(&ranks[i], 3000000, &(Card){.name = "a", .per_launch = 100}, 1);
    ranks[2].stop_at = 1;
    run_ranks(ranks, 3);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(ranks[i].facts.end, END_STOPPED);
        ranks[i].context->open_devices.catalog.runtimes[0].devices[0].units = 100000;
    }
    run_ranks(ranks, 2);
    assert_each_photon_once(&ranks[0], 3000000);
    for (int i = 0; i < 3; i++)
        tear_down(&ranks[i]);
}

static void ranks_on_a_node_take_different_devices(void **unused) {
    (void)unused;
    Rank rank;
    const Card card = {"a", 1, 0, ""};
    set_up(&rank, 1, (Card[]){card, card, card, card}, 4);
    OpenDevices *open_devices = &rank.context->open_devices;
    const Device *devices = open_devices->catalog.runtimes[0].devices;
    DeviceShare members[MAX_DEVICES];
    Ranks ranks = {.rank = 5, .size = 6, .node_rank = 1, .node_size = 2};
    assert_int_equal(
        open_devices_choose(open_devices, &rank.simulation.run, &ranks, members, &(Log){0}), 2);
    assert_ptr_equal(members[0].device, &devices[1]);
    assert_ptr_equal(members[1].device, &devices[3]);
    assert_int_equal(
        open_devices_choose(open_devices, &(RunOptions){0}, &ranks, members, &(Log){0}), 1);
    assert_ptr_equal(members[0].device, &devices[1]);
    tear_down(&rank);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_device_gets_one_range_and_stays_open),
        cmocka_unit_test(a_slow_device_gets_few_photons),
        cmocka_unit_test(a_workload_fixes_the_shares),
        cmocka_unit_test(the_photons_of_a_failed_device_go_to_the_others),
        cmocka_unit_test(some_failures_end_the_run),
        cmocka_unit_test(stops_leave_gaps_that_later_runs_fill),
        cmocka_unit_test(a_full_buffer_ends_the_run_at_its_last_photon),
        cmocka_unit_test(a_slow_rank_is_relieved),
        cmocka_unit_test(a_stop_on_one_rank_stops_them_all),
        cmocka_unit_test(ranks_on_a_node_take_different_devices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
