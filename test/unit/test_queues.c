/* The contract of runtime.h, with a toy kernel on each GPU runtime that has a device. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "device/runtime.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

static const char SOURCE[] =
    "#ifdef __OPENCL_VERSION__\n"
    "#define KERNEL __kernel\n"
    "#define GLOBAL __global\n"
    "#define ITEM get_global_id(0)\n"
    "#define ON_CHIP __local unsigned on_chip[64]\n"
    "#else\n"
    "#define KERNEL extern \"C\" __global__\n"
    "#define GLOBAL\n"
    "#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)\n"
    "#define ON_CHIP extern __shared__ unsigned on_chip[]\n"
    "#endif\n"
    "typedef struct { unsigned factor, term, slot; } Parameters;\n"
    "KERNEL void scale(Parameters p, GLOBAL const unsigned *in, GLOBAL unsigned *out) {\n"
    "    ON_CHIP;\n"
    "    on_chip[p.slot + ITEM % 64] = in[ITEM] * p.factor;\n"
    "    out[ITEM] += on_chip[p.slot + ITEM % 64] + p.term + EXTRA;\n"
    "}\n";

enum { GROUPS = 3, GROUP_SIZE = 64, ITEMS = GROUPS * GROUP_SIZE };

typedef struct {
    const Runtime *runtime;
    Device device;
    Queue *queue;
    Log log;
} Bench;

static void expect(const Bench *bench, bool ok) {
    if (!ok)
        fail_msg("%s", bench->log.error);
}

static int set_up(void **state) {
    Bench *bench = calloc(1, sizeof *bench);
    bench->runtime = *state;
    *state = bench;
    if (bench->runtime->list(&bench->device, 1, &bench->log) == 0)
        return bench->log.status == TURBID_NO_DEVICE && bench->log.error[0] ? 0 : -1;
    bench->queue = bench->runtime->open(&bench->device, &bench->log);
    expect(bench, bench->queue);
    return 0;
}

static int tear_down(void **state) {
    Bench *bench = *state;
    bench->runtime->close(bench->queue);
    free(bench);
    return 0;
}

static Bench *present(void **state) {
    Bench *bench = *state;
    if (!bench->queue) {
        print_message("%s\n", bench->log.error);
        skip();
    }
    return bench;
}

static void moves_memory(void **state) {
    Bench *b = present(state);
    enum { WORDS = 3 << 20 }; /* enough to count as a large read */
    uint32_t *words = malloc(WORDS * sizeof *words);
    const uint32_t marks[] = {1, 2, 3, 4};
    Buffer *buffer = b->runtime->allocate(b->queue, WORDS * sizeof *words, &b->log);
    expect(b, buffer);
    assert_in_range(b->runtime->free_memory(b->queue), 1, b->device.memory);
    expect(b, b->runtime->write(b->queue, buffer, 40, sizeof marks, marks, &b->log));
    expect(b, b->runtime->zero(b->queue, buffer, 44, 8, &b->log));
    expect(b, b->runtime->zero(b->queue, buffer, 0, 0, &b->log));
    memset(words, 0xff, WORDS * sizeof *words);
    expect(b, b->runtime->read(b->queue, buffer, 4, (WORDS - 1) * sizeof *words, words, &b->log));
    for (uint32_t i = 0; i < WORDS - 1; i++)
        if (words[i] != (i == 9 ? 1U : i == 12 ? 4U : 0U))
            fail_msg("word %u is %u", i, words[i]);
    assert_int_equal(words[WORDS - 1], UINT32_MAX);
    b->runtime->free_buffer(b->queue, buffer);
    free(words);
}

static void launches_in_order(void **state) {
    Bench *b = present(state);
    Program *program = b->runtime->build(b->queue, SOURCE, " -DEXTRA=5  -DUNUSED ", &b->log);
    expect(b, program);
    uint32_t words[ITEMS];
    for (uint32_t i = 0; i < ITEMS; i++)
        words[i] = i;
    Buffer *buffers[] = {b->runtime->allocate(b->queue, sizeof words, &b->log),
                         b->runtime->allocate(b->queue, sizeof words, &b->log)};
    expect(b, buffers[0] && buffers[1]);
    expect(b, b->runtime->write(b->queue, buffers[0], 0, sizeof words, words, &b->log));
    /* The last words of all the on-chip memory that the device offers. */
    uint32_t slot = b->runtime == &opencl_runtime ? 0 : b->device.group_memory / 4 - GROUP_SIZE;
    uint32_t parameters[] = {3, 100, slot};
    Launch launch = {"scale",           GROUPS,  GROUP_SIZE, b->device.group_memory, parameters,
                     sizeof parameters, buffers, 2};
    uint32_t registers = UINT32_MAX;
    expect(b, b->runtime->count_registers(b->queue, program, &launch, &registers, &b->log));
    assert_in_range(registers, 0, 512);
    expect(b, b->runtime->launch(b->queue, program, &launch, &b->log));
    parameters[0] = 4;
    expect(b, b->runtime->launch(b->queue, program, &launch, &b->log));
    expect(b, b->runtime->read(b->queue, buffers[1], 0, sizeof words, words, &b->log));
    for (uint32_t i = 0; i < ITEMS; i++)
        assert_int_equal(words[i], 7 * i + 210);
    launch.kernel = "absent";
    assert_false(b->runtime->launch(b->queue, program, &launch, &b->log));
    assert_non_null(strstr(b->log.error, "absent"));
    b->runtime->free_buffer(b->queue, buffers[0]);
    b->runtime->free_buffer(b->queue, buffers[1]);
    b->runtime->free_program(b->queue, program);
}

static void note_signal(int number) { (void)number; }

static void reports_a_failed_build_and_keeps_signals(void **state) {
    Bench *b = present(state);
    assert_null(b->runtime->build(b->queue, SOURCE, "-DEXTRA=no_such_name", &b->log));
    assert_int_equal(b->log.status, TURBID_DEVICE_ERROR);
    assert_non_null(strstr(b->log.error, "no_such_name"));
    struct sigaction now;
    sigaction(SIGUSR1, NULL, &now);
    assert_true(now.sa_handler == note_signal);
}

static void refuses_too_much_memory(void **state) {
    Bench *b = present(state);
    assert_null(b->runtime->allocate(b->queue, (size_t)1 << 44, &b->log));
    assert_int_equal(b->log.status, TURBID_NO_MEMORY);
    assert_non_null(strstr(b->log.error, "GB"));
}

static void *count_opencl_devices(void *count) {
    Device device;
    *(int *)count = opencl_runtime.list(&device, 1, &(Log){0});
    return NULL;
}

static void two_threads_start_opencl_at_once(void **state) {
    (void)state;
    int counts[2] = {-1, -2};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, count_opencl_devices, &counts[0]), 0);
    count_opencl_devices(&counts[1]);
    pthread_join(other, NULL);
    assert_int_equal(counts[0], counts[1]);
}

#define ON(runtime, test)                                                                          \
    { #runtime ": " #test, test, set_up, tear_down, (void *)&runtime##_runtime }
#define ALL_ON(runtime)                                                                            \
    ON(runtime, moves_memory), ON(runtime, launches_in_order),                                     \
        ON(runtime, reports_a_failed_build_and_keeps_signals),                                     \
        ON(runtime, refuses_too_much_memory)

int main(void) {
    setenv("TURBID_CACHE_DIR", "", 0);
    setenv("POCL_KERNEL_CACHE", "0", 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL);
    const struct CMUnitTest tests[] = {ALL_ON(cuda), ALL_ON(hip),
                                       cmocka_unit_test(two_threads_start_opencl_at_once),
                                       ALL_ON(opencl)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
