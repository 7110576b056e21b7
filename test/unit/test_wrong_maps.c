/* Importance maps that are wrong on purpose may cost time, but change no expected value. */
#include "transport/state.h"

#include "checks.h"
#include "from_json.h"

enum { NODES_X = 9, NODES_Y = 7, NODES_Z = 3, NODES = NODES_X * NODES_Y * NODES_Z };
enum { DETECTORS = 2, REPLICAS = 64, PLAIN_PHOTONS = 16000 };
#define CELL 2.0f
#define SOURCE_X 6.0f

static const char INPUT[] =
    "{\"Session\":{\"Photons\":1,\"RNGSeed\":1,\"DoSaveVolume\":false,\"MaxDetPhoton\":0,"
    "\"Importance\":\"detectors\",\"Threads\":1},"
    "\"Domain\":{\"OriginType\":1,\"Media\":[[0,0,1,1],[0.05,1,0,1]]},"
    "\"Optode\":{\"Source\":{\"Pos\":[6,6,0],\"Dir\":[0,0,1]},"
    "\"Detector\":[[8,6,0,1.5],[11,6,4,2.5]]},"
    "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[16,12,4]}}]}";

typedef struct {
    Sample weights[DETECTORS];
    double roulette_gain;
    uint64_t branches;
    float power; /* to which the map was raised */
} Outcome;

static void add_replica(Outcome *outcome, const Tally *tally) {
    double unit = tally->shape.weight_unit / (double)tally->photons;
    for (size_t detector = 0; detector < DETECTORS; detector++) {
        Cell sum = 0;
        for (size_t batch = 0; batch < tally->shape.batches; batch++)
            sum += tally_readings(tally, batch, 0, detector)[READING_WEIGHT];
        sample_add(&outcome->weights[detector], (double)sum * unit);
    }
    outcome->roulette_gain += (double)tally_accounts(tally, 0, 0)[ENERGY_ROULETTE_GAIN] * unit;
}

/* Without levels the run is plain. Each replica has `photons` of its own, from `first` on. */
static Outcome run_with(float *levels, uint64_t first, uint64_t photons) {
    Log log = {0};
    Simulation *simulation = simulation_from_json(
        INPUT, levels ? NULL : "{\"Session\":{\"Importance\":\"none\"}}", &log);
    assert_non_null(simulation);
    ImportanceMap map = {.per_cell = {1 / CELL, 1 / CELL, 1 / CELL},
                         .size_x = NODES_X,
                         .size_y = NODES_Y,
                         .size_z = NODES_Z,
                         .terms = 1,
                         .cell = CELL,
                         .longest_transport_path = 10 * CELL};
    ImportancePlan plan = {&map, levels, 1, NODES, true};
    Problem problem = problem_of(simulation);
    problem.importance = levels ? &plan : NULL;
    Device device;
    assert_int_equal(cpu_runtime.list(&device, 1, &log), 1);
    Transport *transport = transport_open(&device, &log);
    if (!transport || !transport_load(transport, &problem, &log)) {
        fail_msg("%s", log.error);
        return (Outcome){0};
    }

    Outcome outcome = {.power = transport->importance_power};
    for (uint64_t replica = 0, done; replica < REPLICAS; replica++) {
        PhotonRange range = {first + replica * photons, photons};
        if (!transport_run(transport, range, NULL, NULL, &done, &log))
            fail_msg("%s", log.error);
        Tally *tally = transport_collect(transport, &log);
        assert_non_null(tally);
        add_replica(&outcome, tally);
        tally_free(tally);
    }
    outcome.branches = transport->branches;
    transport_close(transport);
    simulation_free(simulation);
    return outcome;
}

static int run_plainly(void **state) {
    static Outcome plain;
    plain = run_with(NULL, 1ULL << 32, PLAIN_PHOTONS);
    *state = &plain;
    return 0;
}

static void assert_unbiased(Outcome found, const Outcome *plain) {
    for (size_t detector = 0; detector < DETECTORS; detector++) {
        Sample ours = found.weights[detector], theirs = plain->weights[detector];
        double error = hypot(sample_error(ours), sample_error(theirs));
        assert_true(error < 0.05 * sample_mean(theirs));
        assert_near(sample_mean(ours), sample_mean(theirs), 4 * error);
    }
}

static float beyond_source(size_t node) { return CELL * (float)(node % NODES_X) - SOURCE_X; }

static void an_inverted_map_is_unbiased(void **state) {
    float levels[NODES];
    for (size_t node = 0; node < NODES; node++)
        levels[node] = -0.25f * beyond_source(node);
    Outcome outcome = run_with(levels, 0, 6000);
    assert_true(outcome.branches > 0 && outcome.roulette_gain > 0);
    assert_unbiased(outcome, *state);
}

static void a_random_map_is_unbiased(void **state) {
    float levels[NODES];
    uint64_t seed = 1;
    for (size_t node = 0; node < NODES; node++)
        levels[node] = (float)any_between(&seed, -3, 4);
    Outcome outcome = run_with(levels, 0, 2500);
    assert_true(outcome.branches > 0 && outcome.roulette_gain > 0);
    assert_unbiased(outcome, *state);
}

/* Taken at its word, this map makes 2^46 branches of a photon that gets six voxels far. */
static void an_absurdly_steep_map_is_flattened(void **state) {
    enum { PHOTONS = 400, MOST_BRANCHES_EACH = 2048 };
    float levels[NODES];
    for (size_t node = 0; node < NODES; node++)
        levels[node] = HIGHEST_LEVEL * fminf(fmaxf(beyond_source(node) / 6, 0), 1);
    Outcome outcome = run_with(levels, 0, PHOTONS);
    assert_true(outcome.power < 1);
    assert_in_range(outcome.branches, 0, MOST_BRANCHES_EACH * PHOTONS * REPLICAS);
    assert_unbiased(outcome, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_inverted_map_is_unbiased),
                                       cmocka_unit_test(a_random_map_is_unbiased),
                                       cmocka_unit_test(an_absurdly_steep_map_is_flattened)};
    return cmocka_run_group_tests(tests, run_plainly, NULL);
}
