/* Tallies filled by hand, whose physical values are known exactly. */
#include "from_json.h"
#include "input/load.h"
#include "result/result.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* 4 x 3 x 2 voxels of 0.5 mm, the layer z = 0 outside, and two gates of 1 ns. */
static const char INPUT[] =
    "{\"Session\":{\"ID\":\"test_result\",\"Photons\":1000,\"RNGSeed\":1},"
    "\"Forward\":{\"T0\":0,\"T1\":2e-9,\"Dt\":1e-9},"
    "\"Domain\":{\"Dim\":[4,3,2],\"LengthUnit\":0.5,\"OriginType\":1,"
    "\"Media\":[{\"mua\":0,\"mus\":0,\"g\":1,\"n\":1},{\"mua\":0.1,\"mus\":1,\"g\":0,\"n\":1}]},"
    "\"Optode\":{\"Source\":{\"Pos\":[1.5,1.5,1],\"Dir\":[0,0,1]},"
    "\"Detector\":[{\"Pos\":[2,2,1],\"R\":1}]},"
    "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[4,3,2]}},{\"ZLayers\":[[1,1,0]]}]}";

enum { VOXELS = 24, OUTSIDE = 5, INSIDE = 17 };

typedef struct {
    Log log;
    Simulation *simulation;
    Tally *tally;
    Result *result;
} Case;

#define assert_close(found, expected)                                                              \
    assert_true(fabs((found) - (expected)) <= 1e-6 * fabs((double)(expected)))

static void begin(Case *c, const char *overrides) {
    *c = (Case){0};
    c->simulation = simulation_from_json(INPUT, overrides, &c->log);
    assert_string_equal(c->log.error, "");
    c->tally = tally_new(&c->simulation->scene, &c->simulation->tallies, &c->log);
    assert_non_null(c->tally);
    c->tally->photons = 1000;
}

static void account(Case *c, size_t batch, size_t emitter, Account which, double weight) {
    tally_accounts(c->tally, batch, emitter)[which] = (Cell)(weight / c->tally->shape.weight_unit);
}

static void deposit(Case *c, size_t batch, size_t channel, size_t gate, size_t voxel, double raw) {
    tally_volume(c->tally, batch, channel, gate, 0)[voxel] =
        (Cell)(raw / c->tally->shape.volume_units[0]);
}

static void reading(Case *c, size_t batch, size_t which, double weight) {
    tally_readings(c->tally, batch, 0, 0)[which] = (Cell)(weight / c->tally->shape.weight_unit);
}

static double value(Case *c, const char *name, size_t index) {
    if (!c->result)
        c->result = result_new(c->simulation, c->tally, &(RunFacts){0}, &c->log);
    assert_non_null(c->result);
    const Array *array = result_find(c->result, name);
    assert_non_null(array);
    assert_true(index < array_elements(array));
    return array->type == TURBID_FLOAT32 ? ((float *)array->data)[index]
                                         : ((double *)array->data)[index];
}

static void end(Case *c) {
    result_free(c->result);
    tally_free(c->tally);
    simulation_free(c->simulation);
}

static void each_output_type_has_its_factor(void **state) {
    (void)state;
    const struct {
        const char *overrides, *name;
        double expected;
    } rows[] = {
        {"{\"Session\":{\"OutputType\":\"x\"}}", "fluence", 30 / (1000 * 0.25 * 1e-9)},
        {"{\"Session\":{\"OutputType\":\"f\"}}", "fluence", 30 / (1000 * 0.25)},
        {"{\"Session\":{\"OutputType\":\"e\"}}", "absorption", 30.0 / 1000},
        {"{\"Session\":{\"OutputType\":\"l\"}}", "pathlength", 30.0 / 1000},
        {"{\"Session\":{\"DoNormalize\":0}}", "fluence", 30},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        Case c;
        begin(&c, rows[i].overrides);
        account(&c, 0, 0, ENERGY_LAUNCHED, 1000);
        deposit(&c, 0, 0, 1, INSIDE, 30);
        assert_close(value(&c, rows[i].name, VOXELS + INSIDE), rows[i].expected);
        assert_true(value(&c, rows[i].name, INSIDE) == 0);
        end(&c);
    }
}

static void reflectance_leaves_the_fluence(void **state) {
    (void)state;
    for (int raw = 0; raw < 2; raw++) {
        Case c;
        begin(&c, raw ? "{\"Session\":{\"OutputType\":\"f\",\"DoSaveRef\":1,\"DoNormalize\":2}}"
                      : "{\"Session\":{\"OutputType\":\"f\",\"DoSaveRef\":1}}");
        account(&c, 0, 0, ENERGY_LAUNCHED, 1000);
        deposit(&c, 0, 0, 0, OUTSIDE, 50);
        deposit(&c, 0, 0, 0, INSIDE, -25);
        assert_close(value(&c, "reflectance", OUTSIDE), raw ? 50 : 0.2);
        assert_close(value(&c, "fluence", INSIDE), -0.1);
        assert_true(value(&c, "fluence", OUTSIDE) == 0 && value(&c, "reflectance", INSIDE) == 0);
        end(&c);
    }
}

static void separate_sources_use_their_own_energy(void **state) {
    (void)state;
    Case c;
    begin(&c, "{\"Session\":{\"OutputType\":\"e\"},\"Optode\":{\"Source\":"
              "{\"Pos\":[[1.5,1.5,1],[2.5,1.5,1],[3.5,1.5,1]],\"ID\":-1}}}");
    for (size_t source = 0; source < 2; source++) {
        account(&c, 0, source, ENERGY_LAUNCHED, source ? 300 : 100);
        account(&c, 0, source, ENERGY_ABSORBED, 30);
        deposit(&c, 0, source, 0, INSIDE, 30);
    }
    assert_close(value(&c, "absorption", INSIDE), 0.3);
    assert_close(value(&c, "absorption", 2 * VOXELS + INSIDE), 0.1);
    assert_close(c.result->emitters[1].absorbed_fraction, 0.1);
    assert_close(c.result->total.absorbed_fraction, 0.15);

    /* The third source launched nothing. */
    assert_true(value(&c, "absorption", 4 * VOXELS + INSIDE) == 0);
    c.log.strict = true;
    assert_false(result_warn(c.result, &c.log));
    assert_non_null(strstr(c.log.error, "number 3"));
    end(&c);
}

static void a_trillion_photons_and_faint_light_coexist(void **state) {
    (void)state;
    Case c;
    begin(&c, "{\"Session\":{\"OutputType\":\"e\"}}");
    account(&c, 0, 0, ENERGY_LAUNCHED, 1e12);
    deposit(&c, 0, 0, 0, INSIDE, 5e11);
    tally_volume(c.tally, 0, 0, 0, 0)[INSIDE + 1] = 1;
    assert_close(value(&c, "absorption", INSIDE), 0.5);
    assert_close(value(&c, "absorption", INSIDE + 1), c.tally->shape.volume_units[0] / 1e12);
    end(&c);
}

static void readings_are_shares_and_means(void **state) {
    (void)state;
    Case c;
    begin(&c, NULL);
    account(&c, 0, 0, ENERGY_LAUNCHED, 1000);
    tally_readings(c.tally, 0, 0, 0)[READING_COUNT] = 40;
    reading(&c, 0, READING_WEIGHT, 20);
    reading(&c, 0, READING_GATES + 1, 5);
    reading(&c, 0, READING_GATES + 2, 140);
    assert_close(value(&c, "readings/weight", 0), 0.02);
    assert_close(value(&c, "readings/time_of_flight", 1), 0.005);
    assert_close(value(&c, "readings/mean_path", 0), 3.5);
    assert_int_equal(c.result->detected_count, 40);
    assert_int_equal(c.result->detector_count, 1);
    end(&c);
}

/* Batches of 100 photons that give 9, 11, 9, ...: the mean's standard error is 1 / sqrt(15). */
static void fill_batches(Case *c) {
    for (size_t b = 0; b < TALLY_BATCHES; b++) {
        double amount = b % 2 ? 11 : 9;
        account(c, b, 0, ENERGY_LAUNCHED, 100);
        account(c, b, 0, ENERGY_ABSORBED, amount);
        reading(c, b, READING_WEIGHT, amount + 10);
        deposit(c, b, 0, 0, INSIDE, amount);
    }
    deposit(c, 3, 0, 1, INSIDE, 1);     /* under 1 % of the peak, and as noisy as can be */
    deposit(c, 3, 0, 0, OUTSIDE, 1000); /* escaped light does not count as a peak */
}

static void error_bars_follow_from_the_batches(void **state) {
    (void)state;
    Case c;
    begin(&c, "{\"Session\":{\"Uncertainty\":true,\"TargetError\":0.01,\"DoSaveRef\":true}}");
    assert_true(isinf(target_error(c.simulation, c.tally)));
    fill_batches(&c);
    double error = 1 / sqrt(15);
    assert_close(value(&c, "relative_error", INSIDE), error / 10);
    assert_close(value(&c, "relative_error", VOXELS + INSIDE), 1);
    assert_true(value(&c, "relative_error", INSIDE + 1) == 0);
    assert_close(value(&c, "readings/weight_error", 0), error / 100);
    assert_close(c.result->total.absorbed_fraction_error, error / 100);

    assert_close(target_error(c.simulation, c.tally), error / 10);
    c.simulation->run.target.peak_share = 0.005;
    assert_close(target_error(c.simulation, c.tally), 1);
    c.simulation->run.target.detector = 1;
    assert_close(target_error(c.simulation, c.tally), error / 20);
    end(&c);
}

static void uneven_batches_are_not_taken_for_noise(void **state) {
    (void)state;
    Case c;
    begin(&c, "{\"Session\":{\"Uncertainty\":true}}");
    for (size_t b = 0; b < 5; b++) {
        account(&c, b, 0, ENERGY_LAUNCHED, 64 << b);
        deposit(&c, b, 0, 0, INSIDE, 8 << b);
    }
    assert_true(value(&c, "relative_error", INSIDE) < 1e-12);
    end(&c);
}

static void an_mch_header_holds_more_than_32_bits_of_photons(void **state) {
    (void)state;
    Case c;
    begin(&c, "{\"Session\":{\"OutputFormat\":\"mc2\",\"DoSaveVolume\":0}}");
    c.tally->photons = 20000000000;
    value(&c, "readings/weight", 0);
    turbid_context *context = turbid_context_new();
    assert_true(turbid_result_save(context, c.result));
    turbid_context_free(context);
    uint32_t header[16];
    FILE *stream = fopen("test_result.mch", "rb");
    assert_non_null(stream);
    assert_int_equal(fread(header, sizeof header, 1, stream), 1);
    (void)fclose(stream);
    unlink("test_result.mch");
    assert_int_equal((uint64_t)header[5] * header[11], 20000000000);
    end(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_output_type_has_its_factor),
        cmocka_unit_test(reflectance_leaves_the_fluence),
        cmocka_unit_test(separate_sources_use_their_own_energy),
        cmocka_unit_test(a_trillion_photons_and_faint_light_coexist),
        cmocka_unit_test(readings_are_shares_and_means),
        cmocka_unit_test(error_bars_follow_from_the_batches),
        cmocka_unit_test(uneven_batches_are_not_taken_for_noise),
        cmocka_unit_test(an_mch_header_holds_more_than_32_bits_of_photons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
