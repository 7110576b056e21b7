/* Numbering and choosing, on an imagined machine: these runtimes replace the library's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/devices.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

static int card_count;

static int list_cards(const Runtime *runtime, Device *devices) {
    for (int i = 0; i < card_count; i++) {
        /* OpenCL sees them in the other order. */
        int card = runtime == &cuda_runtime ? i : card_count - 1 - i;
        devices[i] = (Device){.runtime = runtime,
                              .vendor = VENDOR_NVIDIA,
                              .is_gpu = true,
                              .has_fp16 = runtime == &cuda_runtime};
        (void)snprintf(devices[i].name, sizeof devices[i].name, "%c", 'A' + card);
        (void)snprintf(devices[i].bus_id, sizeof devices[i].bus_id, "0000:0%d:00", card);
    }
    return card_count;
}

static int list_none(Device *devices, int capacity, Log *log) {
    (void)devices;
    (void)capacity;
    log_error(log, TURBID_NO_DEVICE, "no driver");
    return 0;
}

static int list_cuda(Device *devices, int capacity, Log *log) {
    return card_count ? list_cards(&cuda_runtime, devices) : list_none(devices, capacity, log);
}

static int list_opencl(Device *devices, int capacity, Log *log) {
    (void)capacity;
    (void)log;
    devices[list_cards(&opencl_runtime, devices)] = (Device){&opencl_runtime, .name = "pocl"};
    return card_count + 1;
}

static int list_cpu(Device *devices, int capacity, Log *log) {
    (void)capacity;
    (void)log;
    devices[0] = (Device){&cpu_runtime, .name = "host", .has_fp16 = true};
    return 1;
}

const Runtime cuda_runtime = {.name = "cuda", .list = list_cuda};
const Runtime hip_runtime = {.name = "hip", .list = list_none};
const Runtime opencl_runtime = {.name = "opencl", .list = list_opencl};
const Runtime cpu_runtime = {.name = "cpu", .list = list_cpu};

static const struct {
    int cards, turn;
    char *runtime, *devices;
    const char *outcome; /* the devices, or "!" and a part of the error */
    Precision precision;
} cases[] = {
    {2, .outcome = "cuda:A "},
    {2, .turn = 3, .outcome = "cuda:B "},
    {2, .turn = 2, "opencl", .outcome = "opencl:B "},
    {2, .runtime = "auto", "0", .outcome = "cuda:A "},
    {2, .devices = "01", .outcome = "cuda:B "},
    {2, .devices = "10", .outcome = "cuda:A "},
    {2, .devices = " 1011 ", .outcome = "cuda:A cpu:host opencl:pocl "},
    {2, .devices = "3, 1,", .outcome = "cpu:host cuda:A "},
    {2, .runtime = "opencl", "1,2,4", .outcome = "opencl:A opencl:B opencl:pocl "},
    {2, .runtime = "opencl", "1", .outcome = "opencl:A "},
    {2, .runtime = "cpu", "1", .outcome = "cpu:host "},
    {2, .runtime = "cuda", "3", .outcome = "!device 3 (host), which the cuda runtime cannot use"},
    {2, .devices = "5", .outcome = "!the last that -L lists is 4"},
    {2, .devices = "1,1", .outcome = "!twice"},
    {2, .devices = "0,1", .outcome = "!start at 1"},
    {2, .devices = "99999999999999999999", .outcome = "!start at 1"},
    {2, .devices = "000", .outcome = "!selects no device"},
    {2, .devices = "1-2", .outcome = "!\"1-2\""},
    {2, .runtime = "hip", .outcome = "!the hip runtime has no device: no driver"},
    {2, .runtime = "metal", .outcome = "!\"metal\""},
    {2, .runtime = "opencl", .outcome = "!use --runtime cuda", PRECISION_FP16},
    {0, .runtime = "opencl", .outcome = "!use --runtime cpu", PRECISION_FP16},
    {0, .turn = 1, .outcome = "cpu:host ", PRECISION_FP16},
    {0, .devices = "11", .outcome = "cpu:host opencl:pocl "},
    {0, .runtime = "opencl", "1", .outcome = "opencl:pocl "},
};

static void choices(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        card_count = cases[i].cards;
        DeviceCatalog *catalog = calloc(1, sizeof *catalog);
        RunOptions options = {.runtime = cases[i].runtime,
                              .devices = cases[i].devices,
                              .precision = cases[i].precision};
        const Device *chosen[MAX_DEVICES];
        Log log = {0};
        int count = devices_choose(catalog, &options, cases[i].turn, chosen, &log);
        char names[256] = "";
        for (int d = 0; d < count; d++)
            (void)snprintf(names + strlen(names), sizeof names - strlen(names), "%s:%.9s ",
                           chosen[d]->runtime->name, chosen[d]->name);
        free(catalog);
        const char *outcome = cases[i].outcome;
        if (outcome[0] == '!' ? count || !strstr(log.error, outcome + 1)
                              : strcmp(names, outcome) != 0 || log.status)
            fail_msg("case %zu gives \"%s%s\", not \"%s\"", i, names, log.error, outcome);
    }
}

static void only_the_runtimes_that_are_needed_start(void **state) {
    (void)state;
    card_count = 2;
    DeviceCatalog *catalog = calloc(1, sizeof *catalog);
    const Device *chosen[MAX_DEVICES];
    assert_int_equal(devices_choose(catalog, &(RunOptions){.runtime = "cpu"}, 0, chosen, &(Log){0}),
                     1);
    assert_false(catalog->runtimes[0].asked);
    assert_int_equal(devices_choose(catalog, &(RunOptions){.devices = "11"}, 0, chosen, &(Log){0}),
                     2);
    assert_false(catalog->runtimes[1].asked || catalog->runtimes[2].asked);
    devices_list(catalog);
    assert_int_equal(catalog->numbered, 4);
    assert_string_equal(catalog->runtimes[1].reason, "no driver");
    free(catalog);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(choices),
                                       cmocka_unit_test(only_the_runtimes_that_are_needed_start)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
