/* What a dump cannot show: decoded voxels, arrays from memory, sameness, the key lists. */
#include "api/context.h"
#include "base/text.h"
#include "from_json.h"
#include "input/keys.h"
#include "input/load.h"
#include "input/medium.h"
#include "input/stored.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char SIMPLEST[] =
    "{\"Session\": {\"Photons\": 10, \"RNGSeed\": 1, \"SaveDataMask\": \"DPX\"},"
    " \"Domain\": {\"OriginType\": 1, \"LengthUnit\": 0.5,"
    "  \"Media\": [[0, 0, 1, 1.125], [0.25, 1, 0.5, 1.25], [0.75, 3, 1, 1.5]]},"
    " \"Optode\": {\"Source\": {\"Pos\": [0, 0, 0], \"Dir\": [0, 0, 1]},"
    "  \"Detector\": [{\"Pos\": [1, 0, 0], \"R\": 2, \"Dir\": [0, 0, 2, \"-_Inf_\"]}]},"
    " \"Shapes\": [{\"Grid\": {\"Tag\": 1, \"Size\": [2, 2, 2]}}]}";

static Simulation *plain_with(const char *changes) {
    Log log = {0};
    Simulation *simulation = simulation_from_json(SIMPLEST, changes, &log);
    assert_string_equal(log.error, "");
    return simulation;
}

/* Two voxels along z. */
static Simulation *decode(const char *format, const char *type, int channels, const char *values,
                          Log *log) {
    char *changes =
        format_text(log,
                    "{\"Domain\": {\"MediaFormat\": \"%s\"}, \"Shapes\": {\"_ArrayType_\": "
                    "\"%s\", \"_ArraySize_\": [1, 1, 2, %d], \"_ArrayData_\": [%s]}}",
                    format, type, channels, values);
    Simulation *simulation = simulation_from_json(SIMPLEST, changes, log);
    free(changes);
    return simulation;
}

static void formats_give_properties_per_mm(void **state) {
    (void)state;
    const struct {
        const char *format, *type;
        int channels;
        const char *values;
        Medium second; /* the first voxel is outside */
    } cases[] = {{"mua_float", "single", 1, "NaN, 0", {0, 1, 0.5, 1.25}},
                 {"muamus_float", "single", 2, "NaN, NaN, 2e-5, 7", {2e-5F, 7, 0.5, 1.25}},
                 {"asgn_float", "double", 4, "NaN, 0, 0, 0, 1, 2, -0.5, 1.75", {1, 2, -0.5, 1.75}},
                 {"muamus_half", "uint16", 2, "0, 0, 15360, 16384", {2, 4, 0.5, 1.25}},
                 {"muamus_short", "uint16", 2, "0, 0, 65535, 13107", {0.75, 1.4F, 0.5, 1.25}},
                 {"asgn_byte", "uint8", 4, "0, 0, 0, 0, 0, 255, 51, 127", {0.25, 3, 0.6F, 1.5}},
                 {"labelplus", "uint16", 2, "0, 0, 16386, 15360", {0.75, 2, 1, 1.5}},
                 {"labelplus", "uint16", 2, "0, 0, 49153, 16384", {0.25, 1, 0.5, 2}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Log log = {0};
        Simulation *s =
            decode(cases[i].format, cases[i].type, cases[i].channels, cases[i].values, &log);
        assert_string_equal(log.error, "");
        Medium found = voxel_medium(&s->scene, 1);
        assert_memory_equal(&found, &cases[i].second, sizeof found);
        assert_int_equal(volume_label(&s->scene.volume, 0), 0);
        assert_int_not_equal(volume_label(&s->scene.volume, 1), 0);
        assert_true(voxel_medium(&s->scene, 0).n == 1.125);
        assert_int_equal(!!(s->tallies.columns & COLUMN_PATH),
                         strcmp(cases[i].format, "labelplus") == 0);
        simulation_free(s);
    }
}

static void two_labels_in_a_voxel(void **state) {
    (void)state;
    Log log = {0};
    Simulation *s = decode("mixlabel", "uint8", 4, "1, 2, 1, 2, 0, 2, 255, 127", &log);
    assert_memory_equal(s->scene.volume.labels, "\1\2", 2);
    assert_int_equal(s->scene.volume.mixed[0].other, 2);
    assert_int_equal(s->scene.volume.mixed[0].share, 513);
    simulation_free(s);
    s = decode("svmc", "uint8", 8, "1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 3, 4, 5, 6, 7, 8", &log);
    assert_memory_equal(s->scene.volume.labels, "\1\0", 2);
    const Surface *surface = &s->scene.volume.surface;
    assert_int_equal(surface->cut_count, 1);
    assert_int_equal(surface->cuts[0].voxel, 1);
    assert_int_equal(surface->cuts[0].label[1], 2);
    assert_true(surface->cuts[0].field[0] > 0 && surface->cuts[0].field[1] < 0);
    simulation_free(s);
}

static void bad_voxels_are_named(void **state) {
    (void)state;
    Log log = {0};
    assert_null(decode("muamus_float", "single", 2, "0, 1, 0, -1", &log));
    assert_non_null(strstr(log.error, "voxel (0, 0, 1)"));
    assert_non_null(strstr(log.error, "mus = -1"));
    assert_null(decode("asgn_byte", "uint8", 4, "1, 1, 1, 128, 0, 0, 0, 0", &log));
    assert_non_null(strstr(log.error, "code 128 for n"));
    assert_null(decode("mixlabel", "uint8", 4, "1, 3, 1, 1, 0, 0, 0, 0", &log));
    assert_non_null(strstr(log.error, "label 3"));
    assert_null(decode("mua_float", "single", 2, "1, 1, 1, 1", &log));
    assert_non_null(strstr(log.error, "2 x single"));
}

static void arrays_from_memory_follow_their_strides(void **state) {
    (void)state;
    const int32_t labels[2][2][3] = {{{0, 1, 2}, {1, 1, 1}}, {{2, 2, 2}, {2, 0, 0}}};
    const double pixels[3][2] = {{1, 2}, {3, 4}, {5, 6}}; /* [first edge][pattern] */
    turbid_context context = {0};
    turbid_input *input = turbid_input_from_json(&context, SIMPLEST);
    assert_true(turbid_input_set_array(&context, input, "Shapes", TURBID_INT32, 3,
                                       (size_t[]){2, 2, 3}, (ptrdiff_t[]){24, 12, -4},
                                       &labels[0][0][2]));
    assert_true(turbid_input_set_array(&context, input, "Optode.Source.Pattern", TURBID_FLOAT64, 4,
                                       (size_t[]){3, 1, 1, 2}, (ptrdiff_t[]){16, 0, 0, 8}, pixels));
    assert_true(turbid_input_merge(&context, input,
                                   "{\"Optode\": {\"Source\": {\"Type\": \"pattern\","
                                   " \"Param1\": [1, 0, 0, 3], \"Param2\": [0, 1, 0, 1]}}}"));
    Simulation *s = turbid_simulation_new(&context, input);
    turbid_input_free(input);
    turbid_type type;
    size_t shape[3];
    assert_memory_equal(turbid_simulation_labels(s, &type, shape), "\2\2\1\0\1\2\1\0\0\2\1\2", 12);
    assert_int_equal(type, TURBID_UINT8);
    assert_memory_equal(shape, ((size_t[]){3, 2, 2}), sizeof shape);
    assert_int_equal(s->scene.pattern_count, 2);
    assert_memory_equal(s->scene.pattern, ((float[]){1, 2, 3, 4, 5, 6}), 6 * sizeof(float));
    simulation_free(s);
}

static void an_adjoint_run_launches_from_the_detectors(void **state) {
    (void)state;
    Simulation *s = plain_with("{\"Session\": {\"OutputType\": \"a\"}}");
    assert_true(s->tallies.separate_sources && s->scene.source_count == 2 &&
                s->scene.adjoint_sources == 1);
    const Source *disk = &s->scene.sources[1];
    assert_true(disk->type == SOURCE_DISK && disk->radius == 2 && disk->position[0] == 1);
    assert_true(disk->direction[2] == 1 && disk->focal_length == -INFINITY);
    simulation_free(s);
}

static Difference difference_with(const char *changes) {
    Simulation *plain = plain_with(NULL), *changed = plain_with(changes);
    Difference difference;
    assert_true(compare_simulations(plain, changed, &difference, &(Log){0}));
    simulation_free(plain);
    simulation_free(changed);
    return difference;
}

static void sameness_follows_the_physics_alone(void **state) {
    (void)state;
    const char *const same[] = {
        "{\"Session\": {\"ID\": \"b\", \"Photons\": 99, \"OutputFormat\": \"nii\", \"Threads\": "
        "3}}",
        "{\"Shapes\": [{\"Box\": {\"Tag\": 1, \"O\": [0, 0, 0], \"Size\": [1, 1, 1]}}]}"};
    const char *const other[][2] = {
        {"{\"Session.RNGSeed\": 2}", "Session.RNGSeed"},
        {"{\"Session.BCFlags\": \"m\"}", "Session.BCFlags"},
        {"{\"Session.MinEnergy\": 0.1}", "Session.MinEnergy"},
        {"{\"Optode.Source.Pos\": [0, 0, 1e-300]}", "Optode.Source.Pos"},
        {"{\"Domain.LengthUnit\": 0.5000000000000001}", "Domain.LengthUnit"},
        {"{\"Shapes\": [{\"Box\": {\"Tag\": 2, \"O\": [0, 0, 0], \"Size\": [1, 1, 1]}}]}",
         "the volume (Domain.VolumeFile or Shapes)"}};
    for (size_t i = 0; i < sizeof same / sizeof *same; i++)
        assert_string_equal(difference_with(same[i]).key, "");
    for (size_t i = 0; i < sizeof other / sizeof *other; i++)
        assert_string_equal(difference_with(other[i][0]).key, other[i][1]);
}

/* The volume is left out of a record that would be too large. */
static void a_checksum_vouches_for_a_volume_that_is_not_stored(void **state) {
    (void)state;
    Log log = {0};
    Simulation *plain = plain_with(NULL);
    Simulation *painted = plain_with(
        "{\"Shapes\": [{\"Box\": {\"Tag\": 2, \"O\": [0, 0, 0], \"Size\": [1, 1, 1]}}]}");
    char *whole = simulation_to_json(plain, &log);
    cJSON *document = cJSON_Parse(whole);
    cJSON_DeleteItemFromObject(document, "Shapes");
    char *record = json_print_exact(document);
    Difference difference;
    assert_true(compare_with_record(plain, record, arrays_checksum(plain), &difference, &log));
    assert_string_equal(difference.key, "");
    assert_true(compare_with_record(painted, record, arrays_checksum(plain), &difference, &log));
    assert_non_null(strstr(difference.key, "volume"));
    free(record);
    cJSON_Delete(document);
    free(whole);
    simulation_free(painted);
    simulation_free(plain);
}

/* Follows "A.B" through the schema's properties, lists and first alternatives. */
static const cJSON *rule_at(const cJSON *rule, const char *path) {
    for (;;) {
        if (member(rule, "items"))
            rule = member(rule, "items");
        else if (member(rule, "anyOf") && !member(rule, "properties"))
            rule = member(rule, "anyOf")->child;
        else if (!*path)
            return rule;
        else {
            char key[32] = "";
            size_t length = strcspn(path, ".");
            memcpy(key, path, length);
            rule = member(member(rule, "properties"), key);
            path += length + (path[length] != 0);
        }
    }
}

static void the_schema_lists_what_the_reader_knows(void **state) {
    (void)state;
    const struct {
        const char *path;
        const char *const *names;
    } lists[] = {{"Domain.Media", ROW_KEYS},
                 {"Domain.MieScatter", SPHERES_KEYS},
                 {"Optode.Source.Pattern", PATTERN_KEYS},
                 {"Optode.Detector", DETECTOR_KEYS},
                 {"Domain.Layers", LAYER_KEYS},
                 {"Shapes", SHAPE_NAMES}};
    Log log = {0};
    char *text = read_text(TURBID_SOURCE_DIR "/doc/input.schema.json", &log);
    assert_string_equal(log.error, "");
    cJSON *schema = cJSON_Parse(text);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const cJSON *rule = rule_at(schema, lists[i].path);
        const cJSON *item = member(rule, "properties")->child;
        for (const char *const *name = lists[i].names; *name; name++, item = item->next) {
            assert_non_null(item);
            assert_string_equal(item->string, *name);
        }
        assert_null(item);
    }
    cJSON_Delete(schema);
    free(text);
}

static void a_shared_volume_lasts_until_its_last_holder_is_freed(void **state) {
    (void)state;
    static const char json[] =
        "{\"Session\": {\"Photons\": 1}, \"Domain\": {\"Media\": [[0, 0, 1, 1], [1, 1, 0, 1]]},"
        " \"Shapes\": [{\"Grid\": {\"Tag\": 1, \"Size\": [2, 3, 4]}}],"
        " \"Optode\": {\"Source\": {\"Pos\": [1, 1, 1], \"Dir\": [0, 0, 1]}}}";
    turbid_context *context = turbid_context_new();
    uint64_t earlier_serial = 0;
    for (int last = 0; last < 3; last++) {
        turbid_input *input = turbid_input_from_json(context, json);
        Simulation *family[3];
        for (int i = 0; i < 3; i++) {
            family[i] = turbid_simulation_new(context, input);
            assert_string_equal(turbid_error_message(context), "");
            assert_ptr_equal(family[i]->scene.volume.labels, family[0]->scene.volume.labels);
            assert_int_equal(family[i]->scene.volume.serial, family[0]->scene.volume.serial);
            turbid_input_free(input);
            input = i < 2 ? turbid_input_from_simulation(context, family[i]) : NULL;
        }
        assert_true(family[0]->scene.volume.serial > earlier_serial);
        earlier_serial = family[0]->scene.volume.serial;
        turbid_simulation_free(family[(last + 1) % 3]);
        turbid_simulation_free(family[(last + 2) % 3]);
        input = turbid_input_from_simulation(context, family[last]);
        turbid_simulation_free(family[last]);
        assert_true(turbid_input_merge(context, input, "{\"Session\": {\"RNGSeed\": 9}}"));
        Simulation *heir = turbid_simulation_new(context, input);
        turbid_input_free(input);
        assert_int_equal(heir->run.seed, 9);
        assert_int_equal(volume_label(&heir->scene.volume, 23), 1);
        turbid_simulation_free(heir);
    }
    turbid_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_give_properties_per_mm),
        cmocka_unit_test(two_labels_in_a_voxel),
        cmocka_unit_test(bad_voxels_are_named),
        cmocka_unit_test(arrays_from_memory_follow_their_strides),
        cmocka_unit_test(an_adjoint_run_launches_from_the_detectors),
        cmocka_unit_test(sameness_follows_the_physics_alone),
        cmocka_unit_test(a_checksum_vouches_for_a_volume_that_is_not_stored),
        cmocka_unit_test(a_shared_volume_lasts_until_its_last_holder_is_freed),
        cmocka_unit_test(the_schema_lists_what_the_reader_knows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
