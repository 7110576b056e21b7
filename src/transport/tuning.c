#include "transport/tuning.h"

#include "device/cpu.h"
#include "transport/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The rules below were measured on an H100 and an H200, which have 50 and 60 MB of L2, and 256 KB
 * of L1 and group memory in each unit. Other devices get them in proportion to what they report. */
enum {
    MOST_CACHE_BITS = 15,
    WANTED_L1 = 60 << 10,    /* what the groups leave to the labels of a unit's photons */
    QUEUE_MEMORY = 96 << 10, /* 8 rows for each of 32 warps, and a small cache */
};

static uint32_t clamped(double value, uint32_t least, uint32_t most) {
    return (uint32_t)fmin(fmax(value, least), most);
}

/* TURBID_TUNING="passes=8,cache_bits=14" overrides the choices below, for experiments and for the
 * tests that results do not depend on them. */
static void override(const char *key, uint32_t *value, uint32_t least, uint32_t most) {
    const char *text = getenv("TURBID_TUNING");
    const char *place = text ? strstr(text, key) : NULL;
    if (place)
        *value = clamped((double)strtol(place + strlen(key), NULL, 10), least, most);
}

/* The on-chip cache then holds a small share of the deposits, and L1 few of the labels. A GPU that
 * does not tell is taken to have half of an H100's memory on chip. */
static bool is_large(const Device *device, const PackedScene *packed) {
    uint32_t otherwise = device->is_gpu ? 128 << 10 : 256 << 10;
    uint32_t on_chip = device->l1_and_group_memory ? device->l1_and_group_memory : otherwise;
    return packed->params.grid.voxels > 4 * on_chip;
}

/* The group memory that a unit can give and still have WANTED_L1. NVIDIA's units give it in steps
 * of 32 KB, with 4 KB more from 100 KB on, and the driver keeps 1 KB. */
static uint32_t memory_beside_l1(const Device *device) {
    if (!device->l1_and_group_memory)
        return device->group_memory;
    uint32_t bytes = device->l1_and_group_memory - WANTED_L1;
    if (bytes < 100 << 10)
        bytes -= bytes % (32 << 10);
    return clamped(bytes - 1024, 0, device->group_memory);
}

/* Queueing pays where atomic adds are the limit: a large tally, and little scattering. */
static bool queues_deposits(const Device *device, const PackedScene *packed) {
    u64 features = packed->params.features;
    uint32_t wanted = is_large(device, packed) && packed->mean_mus < 2;
    override("queued=", &wanted, 0, 1);
    return wanted && device->vendor == VENDOR_NVIDIA && device->group_memory >= QUEUE_MEMORY &&
           features & FEATURE(VOLUME) &&
           !(features & (FEATURE(SCALAR_SCORES) | FEATURE(SCALAR_FACES) | FEATURE(SCORES) |
                         FEATURE(JACOBIAN)));
}

/* With gates or several scores, deposits go to several blocks at once. */
static bool long_cells_fit_l2(const Device *device, const Params *params) {
    uint64_t blocks = params->features & (FEATURE(GATES) | FEATURE(SCORES)) ? 5 : 1;
    uint64_t optics = params->features & FEATURE(VOXEL_MEDIA) ? 2 * sizeof(float) : 0;
    uint64_t bytes_a_voxel = blocks * sizeof(u64) + optics + params->grid.label_bytes;
    return params->grid.voxels * bytes_a_voxel <= device->l2_cache;
}

/* Long cells spare a photon the wait for its deposit, but halve the speed once they outgrow L2,
 * unless photons scatter much more often than they deposit. */
bool wants_long_cells(const Device *device, const PackedScene *packed) {
    uint32_t wanted = device->vendor == VENDOR_NVIDIA &&
                      (long_cells_fit_l2(device, &packed->params) || packed->mean_mus >= 5);
    override("long=", &wanted, 0, 1);
    return wanted && device->runtime != &cpu_runtime && !queues_deposits(device, packed);
}

/* A deeper queue merges more, but takes its room from L1, which per-voxel media need. */
static uint32_t queue_rows(const Device *device, const PackedScene *packed) {
    if (!queues_deposits(device, packed))
        return 0;
    return packed->params.features & FEATURE(VOXEL_MEDIA) ||
                   memory_beside_l1(device) < 2 * QUEUE_MEMORY
               ? 8
               : 16;
}

/* A pass leans toward the step that photons need more often; isotropic light crosses 1.5 faces in
 * each voxel length. The constants are fitted to an H100, and the optimum is flat. */
static void choose_schedule(Tuning *tuning, const Device *device, const PackedScene *packed) {
    u64 features = packed->params.features;
    double scatters_per_crossing = fmax(packed->mean_mus, 1e-3) / 1.5;
    tuning->scatters = clamped(1 + scatters_per_crossing / 2, 1, 6);
    tuning->crossings = clamped(round(1 / sqrt(scatters_per_crossing)), 1, 6);
    if (tuning->queue_rows && tuning->crossings > 2)
        tuning->crossings = features & FEATURE(GATES) ? 3 : 4; /* gates make each one long */
    uint32_t steps_a_round = device->is_gpu ? 49 : 24;
    tuning->passes =
        clamped(steps_a_round / (2 * tuning->scatters + 0.9 * (tuning->crossings - 1)), 1, 24);
    /* A look at the importance map is a long event, which more lanes share after a longer round. */
    if (device->is_gpu && features & FEATURE(IMPORTANCE))
        tuning->passes += tuning->passes / 2;
    if (features & (FEATURE(SCALAR_COLLISIONS) | FEATURE(SCALAR_FACES)))
        tuning->passes = 1;
    if (features & FEATURE(SCALAR_COLLISIONS))
        tuning->scatters = 1;
    if (features & FEATURE(SCALAR_FACES))
        tuning->crossings = 1;
    if (features & FEATURE(TRAJECTORIES)) /* the buffer's margin grows with the round */
        tuning->passes = tuning->scatters = 1;
    tuning->surface_steps = device->is_gpu ? 1 : 32;
    override("surface=", &tuning->surface_steps, 1, 64);
    if (features & (FEATURE(TRAJECTORIES) | FEATURE(TRACK_TALLIES))) /* they look at every flight */
        tuning->surface_steps = 1;
    override("passes=", &tuning->passes, 1, 64);
    override("scatters=", &tuning->scatters, 1, 8);
    override("crossings=", &tuning->crossings, 1, 8);
}

/* One large group on each unit gives the largest cache. Returns the groups that share a unit. */
static uint32_t choose_group(Tuning *tuning, const Device *device, const RunOptions *options,
                             u64 features) {
    /* The 64 K registers of an NVIDIA unit are shared among one group. */
    uint32_t on_nvidia =
        features & features_with(HEAVY) ? 512
        : features & (FEATURE(IMPORTANCE) | FEATURE(LAYERS) | FEATURE(FLUORESCENCE) |
                      FEATURE(JACOBIAN) | FEATURE(TRACK_TALLIES))
            ? 768
            : 1024;
    uint32_t warp = !device->is_gpu ? 1 : device->vendor == VENDOR_NVIDIA ? 32 : 64;
    uint32_t usual = !device->is_gpu ? 4 : device->vendor != VENDOR_NVIDIA ? 256 : on_nvidia;
    uint32_t resident = !device->is_gpu ? 0 : device->vendor == VENDOR_NVIDIA ? usual : 1024;

    uint32_t wanted = options->group_size ? options->group_size : usual;
    override("group=", &wanted, 1, 1024);
    tuning->group_size = clamped(wanted, warp, device->max_group_size) / warp * warp;
    if (!tuning->group_size)
        tuning->group_size = device->max_group_size;
    return clamped((double)resident / tuning->group_size, 1, 32);
}

static void size_cache(Tuning *tuning, uint64_t cells, uint32_t bytes, bool large) {
    /* In a large volume, L1 makes better use of the room. */
    uint32_t most = large ? MOST_CACHE_BITS - 2 : MOST_CACHE_BITS;
    override("cache_bits=", &most, 3, MOST_CACHE_BITS);
    for (tuning->cache_bits = most;; tuning->cache_bits--) {
        uint64_t tags = cells >> tuning->cache_bits;
        tuning->tag_bytes = tags <= 0xff ? 1 : tags <= 0xffff ? 2 : 4;
        if (group_bytes(tuning) <= bytes || tuning->cache_bits == 3)
            return;
    }
}

Tuning tuning_for(const Device *device, const Problem *problem, const PackedScene *packed,
                  uint64_t cells, size_t lane_bytes) {
    const RunOptions *options = problem->run;
    Tuning tuning = {
        .group_size = 1, .groups = device->units, .queue_rows = queue_rows(device, packed)};
    choose_schedule(&tuning, device, packed);
    if (device->runtime == &cpu_runtime) {
        tuning.lanes_per_item = cpu_lanes(device);
        if (problem->threads > 0)
            tuning.groups = (uint32_t)problem->threads;
        return tuning;
    }
    tuning.lanes_per_item = 1;
    uint32_t groups_a_unit = choose_group(&tuning, device, options, packed->params.features);
    /* Where atomic adds are the limit, the queue comes before L1. */
    uint32_t memory = memory_beside_l1(device);
    if (tuning.queue_rows && memory < QUEUE_MEMORY)
        memory = QUEUE_MEMORY;
    size_cache(&tuning, cells, memory / groups_a_unit, is_large(device, packed));
    double groups = options->work_items ? ceil((double)options->work_items / tuning.group_size)
                                        : (double)device->units * groups_a_unit;
    /* Thousands of media make each lane's partial paths large. */
    double bytes_a_group = (double)lane_bytes * tuning.group_size;
    double affordable =
        fmin((double)device->memory / 8, (double)device->max_buffer) / bytes_a_group;
    tuning.groups = clamped(fmin(groups, affordable), 1, (1U << 22) / tuning.group_size);
    return tuning;
}

u64 layout_features(const Device *device, const PackedScene *packed) {
    if (packed->params.features & FEATURE(LAYERS))
        return 0;
    const Params *params = &packed->params;
    bool reads_in_lanes = !(params->features & FEATURE(SCALAR_FACES));
    uint32_t clearance = is_large(device, packed);
    uint32_t bricks = 1;
    uint32_t embed = 1;
    override("clearance=", &clearance, 0, 1);
    override("bricks=", &bricks, 0, 1);
    override("inlay=", &embed, 0, 1);
    bool on_cpu = device->runtime == &cpu_runtime;
    bricks &= (on_cpu ? is_large(device, packed) : queues_deposits(device, packed)) &&
              divides_into_bricks(&params->grid) && !(params->features & FEATURE(MESH));
    embed &= params->features & FEATURE(VOXEL_MEDIA) && params->grid.label_bits == 4;
    return (reads_in_lanes && clearance ? FEATURE(CLEARANCE) : 0) | (bricks ? FEATURE(BRICKS) : 0) |
           (reads_in_lanes && embed ? FEATURE(EMBEDDED_LABELS) : 0);
}
