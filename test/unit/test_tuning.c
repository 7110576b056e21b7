/* The strategies that the benchmarks' cases get, on cards with their makers' published figures. */
#include "transport/layout.h"
#include "transport/tuning.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

typedef struct {
    uint32_t size[3];
    double mean_mus;
    uint32_t blocks; /* gates x sources */
    u64 features;
} Case;

static const Case CUBE60 = {{60, 60, 60}, 1, 1, FEATURE(DETECT)};
static const Case EIGHT_SOURCES = {{60, 60, 60}, 1, 8, FEATURE(BLOCKS) | FEATURE(SOURCES)};
static const Case SPHEREBOX = {{60, 60, 60}, 1.1, 50, FEATURE(BLOCKS) | FEATURE(GATES)};
static const Case SKINVESSEL = {{200, 200, 200}, 0.16, 1, 0};
static const Case PHOTOACOUSTIC = {{200, 200, 200}, 1, 1, FEATURE(VOXEL_MEDIA)};
static const Case COLIN27 = {{181, 217, 181}, 12.7, 1, FEATURE(DETECT)};
static const Case COLIN27_GATES = {{181, 217, 181}, 12.7, 50, FEATURE(BLOCKS) | FEATURE(GATES)};
static const Case DIGIMOUSE = {{190, 496, 104}, 5.4, 1, 0};
static const Case USC = {{166, 209, 223}, 11.3, 10, FEATURE(BLOCKS) | FEATURE(GATES)};
/* These two are no benchmarks. They lie between the sizes at which the cards change strategy. */
static const Case CUBE90 = {{90, 90, 90}, 1, 1, 0};
static const Case CUBE150 = {{150, 150, 150}, 3, 1, 0};

/* Sizes are in KB. */
static Device gpu(const Runtime *runtime, Vendor vendor, uint32_t units, uint32_t group_memory,
                  uint32_t l1_and_group_memory, uint64_t l2_cache) {
    return (Device){.runtime = runtime,
                    .vendor = vendor,
                    .is_gpu = true,
                    .units = units,
                    .max_group_size =
                        runtime == &opencl_runtime && vendor != VENDOR_NVIDIA ? 256 : 1024,
                    .group_memory = group_memory << 10,
                    .l1_and_group_memory = l1_and_group_memory << 10,
                    .l2_cache = l2_cache << 10,
                    .memory = 6ULL << 30,
                    .max_buffer = 1ULL << 30};
}

#define CUDA(...) gpu(&cuda_runtime, VENDOR_NVIDIA, __VA_ARGS__)
#define HIP(...) gpu(&hip_runtime, VENDOR_AMD, __VA_ARGS__)
#define OPENCL(...) gpu(&opencl_runtime, __VA_ARGS__)

/* "groups x their size, the cache's bits, KB of group memory", then the strategies. */
static void check(Device device, const Case *c, const char *expected, const char *file, int line) {
    Scene scene = {.volume.size = {c->size[0], c->size[1], c->size[2]}, .media_count = 5};
    PackedScene packed = {.params.features = FEATURE(VOLUME) | c->features,
                          .mean_mus = c->mean_mus};
    assert_true(lay_out_grid(&packed.params.grid, &scene, &(Log){0}));
    u64 layout = layout_features(&device, &packed);
    packed.params.features |= layout;
    Problem problem = {.scene = &scene, .run = &(RunOptions){0}};
    Tuning tuning = tuning_for(&device, &problem, &packed,
                               (uint64_t)c->blocks * packed.params.grid.voxels, 256);
    assert_true(group_bytes(&tuning) <= device.group_memory);

    char queue[32] = "";
    if (tuning.queue_rows)
        (void)snprintf(queue, sizeof queue, ", queue %u", tuning.queue_rows);
    char found[128];
    (void)snprintf(found, sizeof found, "%u x %u, %u bits, %u KB%s%s%s%s", tuning.groups,
                   tuning.group_size, tuning.cache_bits, group_bytes(&tuning) >> 10,
                   wants_long_cells(&device, &packed) ? ", long" : "", queue,
                   layout & FEATURE(BRICKS) ? ", bricks" : "",
                   layout & FEATURE(CLEARANCE) ? ", clearance" : "");
    _assert_string_equal(found, expected, file, line);
}

#define EXPECT(device, c, expected) check(device, &(c), expected, __FILE__, __LINE__)

/* These are the choices whose speed was measured. */
static void hopper(void **state) {
    (void)state;
    const Device cards[] = {CUDA(132, 227, 256, 50 << 10), /* H100 */
                            CUDA(132, 227, 256, 60 << 10), /* H200 */
                            OPENCL(VENDOR_NVIDIA, 132, 200, 256, 50688)};
    for (size_t i = 0; i < COUNT(cards); i++) {
        EXPECT(cards[i], CUBE60, "132 x 1024, 15 bits, 162 KB, long");
        EXPECT(cards[i], EIGHT_SOURCES, "132 x 1024, 15 bits, 162 KB, long");
        EXPECT(cards[i], SPHEREBOX, "132 x 1024, 15 bits, 194 KB, long");
        EXPECT(cards[i], SKINVESSEL, "132 x 1024, 13 bits, 182 KB, queue 16, bricks, clearance");
        EXPECT(cards[i], PHOTOACOUSTIC, "132 x 1024, 13 bits, 116 KB, queue 8, bricks, clearance");
        EXPECT(cards[i], COLIN27, "132 x 1024, 13 bits, 50 KB, long, clearance");
        EXPECT(cards[i], COLIN27_GATES, "132 x 1024, 13 bits, 50 KB, long, clearance");
        EXPECT(cards[i], DIGIMOUSE, "132 x 1024, 13 bits, 50 KB, long, clearance");
        EXPECT(cards[i], USC, "132 x 1024, 13 bits, 50 KB, long, clearance");
        EXPECT(cards[i], CUBE90, "132 x 1024, 15 bits, 162 KB, long");
    }
}

/* The A100 and the newer GeForce cards. */
static void nvidia_with_a_large_l2(void **state) {
    (void)state;
    Device a100 = CUDA(108, 163, 192, 40 << 10);
    EXPECT(a100, CUBE60, "108 x 1024, 14 bits, 82 KB, long");
    EXPECT(a100, SKINVESSEL, "108 x 1024, 13 bits, 116 KB, queue 8, bricks, clearance");
    EXPECT(a100, COLIN27, "108 x 1024, 13 bits, 50 KB, long, clearance");
    Device rtx_4090 = CUDA(128, 99, 128, 72 << 10);
    EXPECT(rtx_4090, CUBE60, "128 x 1024, 13 bits, 42 KB, long");
    EXPECT(rtx_4090, SPHEREBOX, "128 x 1024, 13 bits, 50 KB, long");
    EXPECT(rtx_4090, CUBE150, "128 x 1024, 13 bits, 50 KB, long, clearance");
    EXPECT(rtx_4090, SKINVESSEL, "128 x 1024, 12 bits, 92 KB, queue 8, bricks, clearance");
    EXPECT(rtx_4090, COLIN27, "128 x 1024, 13 bits, 50 KB, long, clearance");
    Device rtx_5070 = CUDA(48, 99, 128, 48 << 10);
    EXPECT(rtx_5070, CUBE60, "48 x 1024, 13 bits, 42 KB, long");
    EXPECT(rtx_5070, PHOTOACOUSTIC, "48 x 1024, 12 bits, 92 KB, queue 8, bricks, clearance");
    EXPECT(rtx_5070, COLIN27_GATES, "48 x 1024, 13 bits, 50 KB, long, clearance");
}

static void nvidia_with_a_small_l2(void **state) {
    (void)state;
    Device rtx_3060 = CUDA(28, 99, 128, 3072);
    EXPECT(rtx_3060, CUBE60, "28 x 1024, 13 bits, 42 KB, long");
    EXPECT(rtx_3060, SPHEREBOX, "28 x 1024, 13 bits, 50 KB");
    EXPECT(rtx_3060, CUBE90, "28 x 1024, 12 bits, 88 KB, queue 8, bricks, clearance");
    EXPECT(rtx_3060, CUBE150, "28 x 1024, 13 bits, 50 KB, clearance");
    EXPECT(rtx_3060, SKINVESSEL, "28 x 1024, 12 bits, 92 KB, queue 8, bricks, clearance");
    EXPECT(rtx_3060, COLIN27, "28 x 1024, 13 bits, 50 KB, long, clearance");
    Device rtx_2060 = CUDA(30, 64, 96, 3072);
    EXPECT(rtx_2060, CUBE60, "30 x 1024, 12 bits, 22 KB, long");
    EXPECT(rtx_2060, CUBE90, "30 x 1024, 12 bits, 22 KB, clearance");
    EXPECT(rtx_2060, SKINVESSEL, "30 x 1024, 12 bits, 26 KB, clearance");
    Device gtx_1060 = CUDA(10, 48, 0, 1536);
    EXPECT(gtx_1060, CUBE60, "10 x 1024, 13 bits, 42 KB");
    EXPECT(gtx_1060, SKINVESSEL, "10 x 1024, 12 bits, 26 KB, clearance");
    EXPECT(gtx_1060, COLIN27, "10 x 1024, 12 bits, 26 KB, long, clearance");
}

static void other_makers(void **state) {
    (void)state;
    Device vega_64 = HIP(64, 64, 0, 4096);
    EXPECT(vega_64, CUBE60, "256 x 256, 11 bits, 12 KB");
    EXPECT(vega_64, SKINVESSEL, "256 x 256, 11 bits, 14 KB, clearance");
    EXPECT(vega_64, COLIN27, "256 x 256, 11 bits, 14 KB, clearance");
    Device rx_6700_xt = HIP(40, 64, 0, 3072);
    EXPECT(rx_6700_xt, CUBE60, "160 x 256, 11 bits, 12 KB");
    EXPECT(rx_6700_xt, CUBE90, "160 x 256, 11 bits, 14 KB, clearance");
    Device iris_xe = OPENCL(VENDOR_OTHER, 6, 64, 0, 0);
    EXPECT(iris_xe, CUBE60, "24 x 256, 11 bits, 12 KB");
    EXPECT(iris_xe, COLIN27, "24 x 256, 11 bits, 14 KB, clearance");
}

int main(void) {
    unsetenv("TURBID_TUNING");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hopper), cmocka_unit_test(nvidia_with_a_large_l2),
        cmocka_unit_test(nvidia_with_a_small_l2), cmocka_unit_test(other_makers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
