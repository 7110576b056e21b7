/* What we compress ourselves, HDF5's own filters must read back. */
#include "base/system.h"
#include "formats/h5_objects.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char PATH[] = "test_h5_chunks.h5";

static bool write_array(hid_t file, void *array, Log *log) {
    limit_threads(3);
    return h5_write_array(file, array, log);
}

/* Returns the bytes that the dataset takes in the file. */
static size_t round_trip(Array *array) {
    Log log = {0};
    FileSet set = {0};
    NewFile *file = file_set_add(&set, PATH, "", &log);
    assert_non_null(file);
    assert_true(h5_write_image(file, write_array, array, &log));
    assert_true(file_set_publish(&set, &log));
    file_set_free(&set);

    size_t bytes = array_elements(array) * type_bytes(array->type);
    void *back = test_malloc(bytes + 1);
    hid_t h5 = H5Fopen(PATH, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(h5, array->name, H5P_DEFAULT), type = H5Dget_type(dataset);
    assert_true(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, back) >= 0);
    assert_int_equal(memcmp(back, array->data, bytes), 0);
    size_t stored = H5Dget_storage_size(dataset);
    h5_close(type);
    h5_close(dataset);
    h5_close(h5);
    test_free(back);
    unlink(PATH);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    return stored;
}

/* Stretches of zeros, of noise and of few values, which take different paths. */
static void fill(uint8_t *bytes, size_t count, unsigned *seed) {
    for (size_t done = 0; done < count;) {
        int mask = (int[]){0, 255, 3}[rand_r(seed) % 3];
        for (int left = rand_r(seed) % 700000; left >= 0 && done < count; left--)
            bytes[done++] = (uint8_t)(rand_r(seed) >> 8 & mask);
    }
}

static void every_shape_reads_back(void **state) {
    (void)state;
    Array arrays[] = {
        {.type = TURBID_FLOAT32, .rank = 5, .shape = {2, 3, 41, 53, 59}},
        {.type = TURBID_FLOAT32, .rank = 5, .shape = {1, 2, 3, 301, 307}},
        {.type = TURBID_FLOAT32, .rank = 5, .shape = {3, 700, 4, 5, 6}},
        {.type = TURBID_FLOAT32, .rank = 3, .shape = {2, 2, 70001}},
        {.type = TURBID_UINT64, .rank = 2, .shape = {100003, 2}},
        {.type = TURBID_UINT8, .rank = 2, .shape = {40001, 16}},
        {.type = TURBID_UINT16, .rank = 1, .shape = {4096}},
        {.type = TURBID_FLOAT64, .rank = 1, .shape = {7}},
        {.type = TURBID_INT32, .rank = 2, .shape = {0, 3}},
    };
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        size_t bytes = array_elements(&arrays[i]) * type_bytes(arrays[i].type);
        arrays[i].name = "group/values";
        arrays[i].data = test_malloc(bytes + 1);
        fill(arrays[i].data, bytes, &seed);
        round_trip(&arrays[i]);
        test_free(arrays[i].data);
    }
}

static void zeros_take_no_room(void **state) {
    (void)state;
    Array array = {.name = "values", .type = TURBID_FLOAT32, .rank = 3, .shape = {300, 256, 256}};
    size_t count = array_elements(&array);
    float *values = array.data = calloc(count, sizeof *values);
    assert_non_null(values);
    values[1] = values[count - 1] = 1;
    assert_in_range(round_trip(&array), 1, 2000);
    free(values);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_shape_reads_back),
                                       cmocka_unit_test(zeros_take_no_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
