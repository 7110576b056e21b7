#include "base/text.h"

#include "checks.h"

#include <stdlib.h>
#include <string.h>

#define DECODED(literal, log) decoded(literal, sizeof(literal) - 1, log)

static char *decoded(const char *data, size_t size, Log *log) {
    Bytes bytes = {.data = calloc(size + 1, 1), .size = size};
    assert_non_null(bytes.data);
    memcpy(bytes.data, data, size);
    return decode_text(bytes, "text", log);
}

/* U+007A, U+00E9, U+5149 and U+1F52C take one to four bytes. */
static const char SAMPLE[] = "z\xc3\xa9\xe5\x85\x89\xf0\x9f\x94\xac";

static void every_marked_encoding_gives_the_same_text(void **state) {
    (void)state;
    Log log = {0};
    char *texts[] = {
        DECODED("\xff\xfez\0\xe9\0\x49\x51\x3d\xd8\x2c\xdd", &log),
        DECODED("\xfe\xff\0z\0\xe9\x51\x49\xd8\x3d\xdd\x2c", &log),
        DECODED("\xff\xfe\0\0z\0\0\0\xe9\0\0\0\x49\x51\0\0\x2c\xf5\1\0", &log),
        DECODED("\0\0\xfe\xff\0\0\0z\0\0\0\xe9\0\0\x51\x49\0\1\xf5\x2c", &log),
    };
    assert_string_equal(log.error, "");
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        assert_string_equal(texts[i], SAMPLE);
        free(texts[i]);
    }
}

static void broken_text_is_refused(void **state) {
    (void)state;
    Log log = {0};
    assert_null(DECODED("\xff\xfez\0z", &log));           /* half a unit */
    assert_null(DECODED("\xff\xfez\0\x3d\xd8", &log));    /* half a pair */
    assert_null(DECODED("\xff\xfe\x3d\xd8z\0", &log));    /* a pair's first, then a letter */
    assert_null(DECODED("\xff\xfe\x2c\xddz\0", &log));    /* a pair's second alone */
    assert_null(DECODED("\xff\xfe\0\0\0\0\x11\0", &log)); /* beyond U+10FFFF */
    assert_non_null(strstr(log.error, "not valid UTF-32"));
}

static void only_utf8_passes_for_it(void **state) {
    (void)state;
    assert_true(is_utf8(SAMPLE));
    /* Latin-1, cut short, a stray tail, too long a form, a surrogate, and beyond U+10FFFF. */
    const char *others[] = {"M\xfcller", "\xe5\x85",     "\xa9",
                            "\xc0\xaf",  "\xed\xa0\xbd", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(is_utf8(others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_marked_encoding_gives_the_same_text),
        cmocka_unit_test(broken_text_is_refused),
        cmocka_unit_test(only_utf8_passes_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
