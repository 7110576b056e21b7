/* How a scene is best run on a device. None of this changes a result. */
#ifndef TURBID_TRANSPORT_TUNING_H
#define TURBID_TRANSPORT_TUNING_H

#include "device/runtime.h"
#include "transport/packed_scene.h"

typedef struct {
    uint32_t groups, group_size;
    uint32_t lanes_per_item;
    uint32_t cache_bits, tag_bytes; /* the cache has 2^cache_bits slots */
    uint32_t surface_steps;
    uint32_t passes, scatters, crossings;
    uint32_t queue_rows; /* 0: deposits are not queued */
} Tuning;

/* `cells`: those of the volume that are on the device. `lane_bytes`: device memory for each lane.
 */
Tuning tuning_for(const Device *device, const Problem *problem, const PackedScene *packed,
                  uint64_t cells, size_t lane_bytes);

/* Whether 64-bit words in the tally's main word pay. */
bool wants_long_cells(const Device *device, const PackedScene *packed);

/* Those of FEATURE(CLEARANCE), FEATURE(BRICKS) and FEATURE(INLAID_LABELS) that pay. */
u64 layout_features(const Device *device, const PackedScene *packed);

static inline uint32_t group_bytes(const Tuning *tuning) {
    return CACHE_MARGIN + tuning->group_size / 32 * tuning->queue_rows * QUEUE_ROW_BYTES +
           ((4 + tuning->tag_bytes) << tuning->cache_bits);
}

static inline uint32_t tuning_lanes(const Tuning *tuning) {
    return tuning->groups * tuning->group_size * tuning->lanes_per_item;
}

#endif
