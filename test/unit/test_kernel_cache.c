#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/system.h"
#include "device/cache.h"

static const CacheKey KEY = {"sm_90 13.0", "-O3 -DA=1", "void kernel() {}"};
static const char CODE[] = "machine\0code";

static int enter_empty_folder(void **state) {
    char *folder = strdup("/tmp/turbid cache XXXXXX");
    *state = folder;
    return !mkdtemp(folder) || chdir(folder) || setenv("TURBID_CACHE_DIR", "a/b", 1);
}

static int remove_folder(void **state) {
    glob_t files = {0};
    glob("{a/b/*,a/b,a/turbid/*,a/turbid,a}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        (void)remove(files.gl_pathv[i]);
    globfree(&files);
    int error = chdir("/") || rmdir(*state);
    free(*state);
    return error;
}

static bool holds_code(const CacheKey *key) {
    size_t size = 0;
    char *data = cache_load(key, &size);
    bool found = data != NULL;
    if (found) {
        assert_int_equal(size, sizeof CODE);
        assert_memory_equal(data, CODE, sizeof CODE);
    }
    free(data);
    return found;
}

static size_t count_files(const char *pattern, char *first) {
    glob_t files = {0};
    if (glob(pattern, 0, NULL, &files) == 0 && first)
        (void)snprintf(first, 128, "%s", files.gl_pathv[0]);
    size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

static void every_part_of_the_key_counts(void **state) {
    (void)state;
    assert_false(holds_code(&KEY));
    cache_store(&KEY, CODE, sizeof CODE);
    assert_true(holds_code(&KEY));
    assert_false(holds_code(&(CacheKey){"sm_90 13.1", KEY.options, KEY.source}));
    assert_false(holds_code(&(CacheKey){KEY.target, "-O3 -DA=2", KEY.source}));
    assert_false(holds_code(&(CacheKey){KEY.target, KEY.options, "void kernel() { }"}));
    /* The same characters, so the same file name. */
    assert_false(holds_code(&(CacheKey){"sm_90 13.0-O3", " -DA=1", KEY.source}));
}

static void any_damage_is_a_miss(void **state) {
    (void)state;
    char path[128];
    cache_store(&KEY, CODE, sizeof CODE);
    assert_int_equal(count_files("a/b/*", path), 1);
    int file = open(path, O_RDWR);
    off_t size = lseek(file, 0, SEEK_END);
    for (off_t at = 0; at < size; at++) {
        char byte = 0;
        assert_int_equal(pread(file, &byte, 1, at), 1);
        assert_int_equal(pwrite(file, &(char){(char)(byte ^ 0x40)}, 1, at), 1);
        assert_false(holds_code(&KEY));
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
    assert_true(holds_code(&KEY));
    while (size-- > 0) {
        assert_int_equal(ftruncate(file, size), 0);
        assert_false(holds_code(&KEY));
    }
    close(file);
    cache_store(&KEY, CODE, sizeof CODE);
    assert_true(holds_code(&KEY));
}

static void store_and_load(void *misses, size_t index) {
    (void)index;
    cache_store(&KEY, CODE, sizeof CODE);
    size_t size = 0;
    void *data = cache_load(&KEY, &size);
    *(atomic_int *)misses += data == NULL;
    free(data);
}

static void readers_never_see_half_an_entry(void **state) {
    (void)state;
    atomic_int misses = 0;
    parallel_for(400, 8, store_and_load, &misses);
    assert_int_equal(misses, 0);
    assert_int_equal(count_files("a/b/*", NULL), 1);
}

static void the_variables_choose_the_folder(void **state) {
    char shared[128];
    (void)snprintf(shared, sizeof shared, "%s/a", (char *)*state);
    setenv("XDG_CACHE_HOME", shared, 1);
    const char *useless[] = {"", "/dev/null/cache"};
    for (int i = 0; i < 2; i++) {
        setenv("TURBID_CACHE_DIR", useless[i], 1);
        cache_store(&KEY, CODE, sizeof CODE);
        assert_false(holds_code(&KEY));
        assert_int_equal(count_files("*", NULL), 0);
    }
    unsetenv("TURBID_CACHE_DIR");
    cache_store(&KEY, CODE, sizeof CODE);
    assert_int_equal(count_files("a/turbid/*", NULL), 1);
}

static void kernels_that_read_other_files_are_not_kept(void **state) {
    (void)state;
    cache_store(&(CacheKey){KEY.target, "-O3 -Imine", KEY.source}, CODE, sizeof CODE);
    cache_store(&(CacheKey){KEY.target, KEY.options, "#include \"mine.h\""}, CODE, sizeof CODE);
    assert_int_equal(count_files("a/b/*", NULL), 0);
}

static void only_our_own_unused_entries_are_removed(void **state) {
    (void)state;
    char path[128];
    const struct timespec long_ago[] = {{.tv_sec = 1}, {.tv_sec = 1}};
    const CacheKey other = {"other", "", ""};
    cache_store(&KEY, CODE, sizeof CODE);
    count_files("a/b/*", path);
    close(creat("a/b/thesis.kernel", 0600));
    utimensat(AT_FDCWD, "a/b/thesis.kernel", long_ago, 0);
    utimensat(AT_FDCWD, path, long_ago, 0);
    assert_true(holds_code(&KEY));
    cache_store(&other, CODE, sizeof CODE);
    assert_true(holds_code(&KEY));
    utimensat(AT_FDCWD, path, long_ago, 0);
    cache_store(&other, CODE, sizeof CODE);
    assert_false(holds_code(&KEY));
    assert_int_equal(count_files("a/b/thesis.kernel", NULL), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_empty_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_part_of_the_key_counts),
                                       TEST(any_damage_is_a_miss),
                                       TEST(readers_never_see_half_an_entry),
                                       TEST(the_variables_choose_the_folder),
                                       TEST(kernels_that_read_other_files_are_not_kept),
                                       TEST(only_our_own_unused_entries_are_removed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
