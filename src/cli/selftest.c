#include "cli/selftest.h"

#include "cli/members.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { GATES = 4, MAX_DEVICE_NUMBER = 256 };

#define LIGHT_SPEED 299792458000.0 /* mm/s */

/* One device in one precision. */
typedef struct {
    turbid_context *context;
    cJSON *settings; /* {"Session": {...}} */
    bool half;
    double photons; /* for the cases that have noise */
    char verdict[512];
} Bench;

/* A slab of 3 x 3 x `layers` voxels with cyclic sides, under a pencil beam. All cases share these
 * features, so that a GPU compiles few kernels. */
typedef struct {
    double mua, mus, g, n;
    double voxel_mm;
    int layers;
    double path_mm; /* the distance that light travels before time ends */
} Slab;

typedef struct {
    turbid_simulation *simulation;
    turbid_result *result;
    cJSON *summary;
    const float *fluence; /* [gate][layer][3][3] */
} Trial;

/* ---- Running a slab ---- */

static void trial_free(Trial *trial) {
    cJSON_Delete(trial->summary);
    turbid_result_free(trial->result);
    turbid_simulation_free(trial->simulation);
}

static turbid_simulation *slab_simulation(const Bench *bench, Slab slab, double photons,
                                          const char *extra) {
    double end = slab.path_mm * slab.n / LIGHT_SPEED;
    char document[1024];
    snprintf(document, sizeof document,
             "{\"Session\":{\"Photons\":%.0f,\"RNGSeed\":20011,\"OutputType\":\"f\","
             "\"BCFlags\":\"ccrccr000001\",\"SaveDataMask\":\"D\",\"MaxDetPhoton\":1e7},"
             "\"Forward\":{\"T0\":0,\"T1\":%.17g,\"Dt\":%.17g},"
             "\"Domain\":{\"OriginType\":1,\"LengthUnit\":%g,\"Media\":[[0,0,1,1],[%g,%g,%g,%g]]},"
             "\"Optode\":{\"Source\":{\"Pos\":[1.5,1.5,0],\"Dir\":[0,0,1]}},"
             "\"Shapes\":[{\"Grid\":{\"Tag\":1,\"Size\":[3,3,%d]}}]}",
             photons, end, end / GATES, slab.voxel_mm, slab.mua, slab.mus, slab.g, slab.n,
             slab.layers);
    char *settings = cJSON_PrintUnformatted(bench->settings);
    turbid_input *input = turbid_input_from_json(bench->context, document);
    bool merged = input && settings && turbid_input_merge(bench->context, input, settings) &&
                  turbid_input_merge(bench->context, input, extra);
    turbid_simulation *simulation = merged ? turbid_simulation_new(bench->context, input) : NULL;
    turbid_input_free(input);
    cJSON_free(settings);
    return simulation;
}

/* Either way the trial must be freed. */
static bool trial_run(Bench *bench, Slab slab, double photons, const char *extra, Trial *trial) {
    *trial = (Trial){.simulation = slab_simulation(bench, slab, photons, extra)};
    if (trial->simulation)
        trial->result = turbid_run(bench->context, trial->simulation);
    if (trial->result) {
        turbid_type type;
        int rank;
        size_t shape[TURBID_MAX_RANK];
        trial->fluence = turbid_result_array(trial->result, "fluence", &type, &rank, shape);
        char *summary = turbid_result_summary(bench->context, trial->result);
        trial->summary = cJSON_Parse(summary);
        turbid_text_free(summary);
    }
    if (trial->fluence && trial->summary)
        return true;
    snprintf(bench->verdict, sizeof bench->verdict, "%s", turbid_error_message(bench->context));
    return false;
}

static double layer_fluence(const Trial *trial, Slab slab, int layer) {
    double sum = 0;
    for (int gate = 0; gate < GATES; gate++)
        for (int cell = 0; cell < 9; cell++)
            sum += trial->fluence[(gate * slab.layers + layer) * 9 + cell];
    return sum;
}

static double escaped_share(const Trial *trial, int face) {
    const cJSON *energy = member(trial->summary, "energy");
    return cJSON_GetNumberValue(cJSON_GetArrayItem(member(energy, "escaped_faces"), face)) /
           number(energy, "launched");
}

/* False for NaN too. */
static bool expect(Bench *bench, const char *what, double got, double exact, double tolerance) {
    snprintf(bench->verdict, sizeof bench->verdict, "%s %.6g, exact %.6g +- %.2g", what, got, exact,
             tolerance);
    return fabs(got - exact) <= tolerance;
}

/* ---- The cases ---- */

static bool beer_lambert(Bench *bench) {
    const Slab slab = {.mua = 1, .g = 1, .n = 1, .voxel_mm = 1, .layers = 28, .path_mm = 30};
    Trial trial;
    bool ok = trial_run(bench, slab, 1000, "{}", &trial);
    for (int layer = 0; ok && layer < slab.layers; layer++) {
        double exact = exp(-layer) * -expm1(-1.0);
        ok = expect(bench, "fluence", layer_fluence(&trial, slab, layer), exact,
                    (bench->half ? 0.01 : 0.001) * exact);
    }
    trial_free(&trial);
    return ok;
}

/* Until a photon can reach a face, it loses exp(-mua x path) however it scatters. */
static bool time_gates(Bench *bench) {
    const Slab slab = {0.1, 2, 0.5, 1.4, .voxel_mm = 1, .layers = 24, .path_mm = 10};
    Trial trial;
    bool ok =
        trial_run(bench, slab, 1000, "{\"Optode\":{\"Source\":{\"Pos\":[1.5,1.5,12]}}}", &trial);
    double depth = slab.mua * slab.path_mm / GATES;
    for (int gate = 0; ok && gate < GATES; gate++) {
        double sum = 0, exact = exp(-depth * gate) * -expm1(-depth) / slab.mua;
        for (int cell = 0; cell < 9 * slab.layers; cell++)
            sum += trial.fluence[gate * 9 * slab.layers + cell];
        ok = expect(bench, "path in a gate", sum, exact, (bench->half ? 0.01 : 0.001) * exact);
    }
    trial_free(&trial);
    return ok;
}

/* A photon adds between 0 and 1 to a share, so p (1 - p) bounds its variance. */
static bool expect_share(Bench *bench, const char *what, double got, double exact) {
    double tolerance = 5 * sqrt(exact * (1 - exact) / bench->photons) + 2e-5;
    return expect(bench, what, got, exact, tolerance + (bench->half ? 0.003 * exact : 0));
}

/* The shares are those of the light that enters, from the adding-doubling method. */
static bool scattering_slab(Bench *bench, Slab slab, double reflected, double transmitted) {
    Trial trial;
    bool ok = trial_run(bench, slab, bench->photons, "{}", &trial);
    if (ok) {
        double absorbed = 0;
        for (int layer = 0; layer < slab.layers; layer++)
            absorbed += layer_fluence(&trial, slab, layer) * pow(slab.voxel_mm, 3) * slab.mua;
        const cJSON *face = cJSON_GetArrayItem(member(trial.summary, "detectors"), 0);
        double left = escaped_share(&trial, 2) + escaped_share(&trial, 5);
        ok = expect(bench, "energy", absorbed + left, 1, 2e-5) &&
             expect_share(bench, "detected", number(face, "weight"), transmitted) &&
             expect_share(bench, "absorbed", absorbed, 1 - reflected - transmitted) &&
             expect_share(bench, "reflected", escaped_share(&trial, 2), reflected);
    }
    trial_free(&trial);
    return ok;
}

static const Slab TISSUE = {0.1, 9.9, 0.9, 1.4, .voxel_mm = 0.125, .layers = 8, .path_mm = 140};

static bool matched_slab(Bench *bench) {
    const Slab slab = {1, 9, 0.75, 1, .voxel_mm = 0.05, .layers = 4, .path_mm = 14};
    return scattering_slab(bench, slab, 0.097395, 0.660958);
}

static bool fresnel_slab(Bench *bench) {
    double specular = 0.027778;
    return scattering_slab(bench, TISSUE, (0.259074 - specular) / (1 - specular),
                           0.462994 / (1 - specular));
}

static bool same_bits(Bench *bench) {
    const char *other_shape =
        "{\"Session\":{\"DoAutoThread\":false,\"WorkItems\":2048,\"GroupSize\":64,\"Threads\":3}}";
    double photons = floor(bench->photons / 10);
    Trial first, second = {0};
    bool ok = trial_run(bench, TISSUE, photons, "{}", &first) &&
              trial_run(bench, TISSUE, photons, other_shape, &second);
    if (ok) {
        int cells = GATES * TISSUE.layers * 9, differing = 0;
        for (int cell = 0; cell < cells; cell++)
            differing += first.fluence[cell] != second.fluence[cell];
        snprintf(bench->verdict, sizeof bench->verdict, "%d of %d cells differ", differing, cells);
        ok = differing == 0;
    }
    trial_free(&first);
    trial_free(&second);
    return ok;
}

static const struct {
    const char *name;
    bool (*passes)(Bench *);
} CASES[] = {{"Beer-Lambert to 1e-12", beer_lambert},
             {"time gates", time_gates},
             {"matched slab", matched_slab},
             {"slab with Fresnel faces", fresnel_slab},
             {"two launch shapes", same_bits}};

/* ---- Devices and precisions ---- */

typedef struct {
    int passed, failed;
} Score;

static void test_precision(Bench *bench, Score *score) {
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        bool ok = CASES[i].passes(bench);
        printf("  %s  %-24s %s  %s\n", bench->half ? "fp16" : "fp32", CASES[i].name,
               ok ? "pass" : "FAIL", bench->verdict);
        fflush(stdout);
        *(ok ? &score->passed : &score->failed) += 1;
    }
}

/* `device` is a number from 1. A mask names any device without ambiguity. */
static cJSON *bench_settings(const cJSON *flags, const char *runtime, int device, bool half) {
    static const char *const KEPT[] = {"Threads",  "DoAutoThread",    "WorkItems", "GroupSize",
                                       "OptLevel", "CompilerOptions", "KernelFile"};
    cJSON *settings = cJSON_CreateObject(), *session = cJSON_AddObjectToObject(settings, "Session");
    for (size_t i = 0; session && i < sizeof KEPT / sizeof *KEPT; i++)
        if (member(flags, KEPT[i]))
            cJSON_AddItemToObject(session, KEPT[i], cJSON_Duplicate(member(flags, KEPT[i]), true));
    char mask[MAX_DEVICE_NUMBER + 1] = {0};
    memset(mask, '0', (size_t)device);
    mask[device - 1] = '1';
    cJSON_AddStringToObject(session, "Devices", mask);
    cJSON_AddStringToObject(session, "Runtime", runtime);
    if (half)
        cJSON_AddStringToObject(session, "Precision", "fp16");
    return settings;
}

static void test_device(turbid_context *context, const cJSON *flags, const char *runtime,
                        const cJSON *device, Score *score) {
    int index = (int)number(device, "number");
    printf("Device %d: %s (%s)\n", index, text(device, "name"), runtime);
    const char *asked =
        strstr(text(flags, "CompilerOptions"), "-DUSE_HALF") ? "fp16" : text(flags, "Precision");
    for (int half = 0; half < 2; half++) {
        if (*asked && strcasecmp(asked, half ? "fp16" : "fp32") != 0)
            continue;
        if (half && !cJSON_IsTrue(member(device, "fp16"))) {
            puts("  fp16  skipped: this device has no half precision");
            continue;
        }
        Bench bench = {.context = context,
                       .settings = bench_settings(flags, runtime, index, half),
                       .half = half,
                       .photons = cJSON_IsTrue(member(device, "gpu")) ? 1e7 : 1e5};
        test_precision(&bench, score);
        cJSON_Delete(bench.settings);
    }
}

/* `chosen` is as typed after -G: nothing or 0 for all devices, a mask, or numbers. */
static bool is_chosen(const char *chosen, int device) {
    size_t length = strlen(chosen);
    if (length == 0 || strcmp(chosen, "0") == 0)
        return true;
    if (strspn(chosen, "01") == length)
        return (size_t)device <= length && chosen[device - 1] == '1';
    for (char *end; *chosen; chosen = end + (end == chosen))
        if (strtol(chosen, &end, 10) == device)
            return true;
    return false;
}

static void test_runtime(turbid_context *context, const cJSON *flags, const cJSON *runtime,
                         Score *score) {
    const char *name = text(runtime, "name"), *asked = text(flags, "Runtime");
    const char *chosen = text(flags, "Devices");
    bool named = *asked && strcasecmp(asked, "auto") != 0;
    if (named && strcasecmp(asked, name) != 0)
        return;
    const cJSON *devices = member(runtime, "devices"), *device;
    if (!cJSON_GetArraySize(devices))
        printf("No %s device: %s\n", name, text(runtime, "reason"));
    cJSON_ArrayForEach (device, devices) {
        int index = (int)number(device, "number");
        bool wanted = named && strcmp(chosen, "1") == 0 ? device == devices->child
                                                        : index >= 1 && is_chosen(chosen, index);
        if (wanted && index <= MAX_DEVICE_NUMBER)
            test_device(context, flags, name, device, score);
    }
}

bool selftest_accepts(turbid_context *context, const char *overrides) {
    static const char *const NAMES[] = {"Devices", "Runtime"};
    cJSON *document = cJSON_Parse(overrides);
    const cJSON *flags = member(document, "Session");
    Bench bench = {.context = context, .settings = bench_settings(flags, "auto", 1, false)};
    cJSON *session = cJSON_GetObjectItem(bench.settings, "Session");
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++)
        if (member(flags, NAMES[i]))
            cJSON_ReplaceItemInObject(session, NAMES[i],
                                      cJSON_Duplicate(member(flags, NAMES[i]), true));
    Trial trial;
    bool ran = trial_run(&bench, TISSUE, 1, "{}", &trial);
    turbid_status status = turbid_error_status(context);
    trial_free(&trial);
    cJSON_Delete(bench.settings);
    cJSON_Delete(document);
    /* A device that is there and fails is for the cases to report. */
    return ran || (status != TURBID_BAD_INPUT && status != TURBID_NO_DEVICE);
}

int run_selftest(turbid_context *context, const char *overrides) {
    char *listing_text = turbid_devices(context);
    cJSON *listing = cJSON_Parse(listing_text), *document = cJSON_Parse(overrides);
    Score score = {0};
    const cJSON *runtime;
    cJSON_ArrayForEach (runtime, member(listing, "runtimes"))
        test_runtime(context, member(document, "Session"), runtime, &score);
    cJSON_Delete(document);
    cJSON_Delete(listing);
    turbid_text_free(listing_text);

    if (score.passed + score.failed == 0)
        fputs("Self-test FAILED: no device has the runtime, number and precision that were asked "
              "for (mcxcl -L lists them)\n",
              stderr);
    else if (score.failed)
        printf("Self-test FAILED: %d of %d cases\n", score.failed, score.passed + score.failed);
    else
        printf("Self-test passed: %d cases\n", score.passed);
    return score.failed || !score.passed;
}
