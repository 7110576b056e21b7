#include "formats/jdata/array.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return *state ^ *state >> 29;
}

/* Noise between runs of zeros, as in a fluence. */
static uint8_t *sample(size_t size) {
    uint8_t *data = calloc(size + 1, 1);
    uint64_t state = size;
    for (size_t i = 0; i < size; i++)
        data[i] = i >> 19 & 1 ? 0 : (uint8_t)(next_random(&state) >> 32);
    return data;
}

static void every_codec_gives_back_its_data(void **state) {
    (void)state;
    const size_t sizes[] = {0, 1, 70000, 1 << 20, (2 << 20) + 1};
    for (Zip zip = ZIP_ZLIB; zip <= ZIP_LZ4HC; zip++)
        for (int i = 0; i < (zip <= ZIP_GZIP ? 5 : 3); i++) {
            Log log = {0};
            uint8_t *data = sample(sizes[i]);
            Bytes packed, plain;
            assert_true(zip_encode(zip, data, sizes[i], &packed, &log));
            assert_true(zip_decode(zip, packed.data, packed.size, sizes[i], &plain, &log));
            assert_int_equal(plain.size, sizes[i]);
            assert_memory_equal(plain.data, data, sizes[i]);
            free(plain.data);
            if (sizes[i])
                assert_false(zip_decode(zip, packed.data, packed.size, sizes[i] - 1, &plain, &log));
            if (sizes[i] > 1 && zip != ZIP_BASE64)
                assert_false(zip_decode(zip, packed.data, packed.size / 2, sizes[i], &plain, &log));
            free(packed.data);
            free(data);
        }
}

static void base64_matches_rfc_4648(void **state) {
    (void)state;
    const char *const expected[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    Log log = {0};
    Bytes text, plain;
    for (size_t size = 0; size <= 6; size++) {
        assert_true(base64_encode("foobar", size, &text, &log));
        assert_string_equal((char *)text.data, expected[size]);
        free(text.data);
    }
    assert_true(base64_decode("Zm\r\n9v\001YmE=\n", 12, &plain, &log));
    assert_string_equal((char *)plain.data, "fooba");
    free(plain.data);
}

static void printed_numbers_keep_every_bit(void **state) {
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 3000; i++) {
        uint64_t bits = next_random(&random);
        double value = element_value(ELEMENT_DOUBLE, &bits, 0);
        cJSON *list = cJSON_CreateDoubleArray(&value, 1);
        char *text = json_print_exact(list);
        cJSON *again = json_parse(text, "text", NULL, &(Log){0});
        double found;
        assert_true(json_number(again->child, &found));
        assert_true(found == value || (isnan(found) && isnan(value)));
        cJSON_Delete(again);
        cJSON_Delete(list);
        free(text);
    }
}

static void halves_include_subnormals(void **state) {
    (void)state;
    const uint16_t bits[] = {0x3c00, 0xc100, 0x0001, 0x03ff, 0x7bff, 0x7c00};
    const double values[] = {1, -2.5, 0x1p-24, 1023 * 0x1p-24, 65504, INFINITY};
    for (size_t i = 0; i < 6; i++)
        assert_true(element_value(ELEMENT_HALF, bits, i) == values[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_codec_gives_back_its_data),
                                       cmocka_unit_test(base64_matches_rfc_4648),
                                       cmocka_unit_test(printed_numbers_keep_every_bit),
                                       cmocka_unit_test(halves_include_subnormals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
