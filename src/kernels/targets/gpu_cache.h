/* The hottest cells of the main plane, held on chip for the length of a launch.
 *
 * Atomic adds to global memory bound the kernel: about 80e9 a second on an H100, and 1e9 to any one
 * address. Slot s of the cache stands for cell cache_base + tag[s] x slots + s. The sums are
 * integers, so which cells are cached never shows in a result. */

#define CACHE_SLOTS (1U << CACHE_BITS)

#if CACHE_TAG_BYTES == 1
typedef u8 Tag;
#elif CACHE_TAG_BYTES == 2
typedef u16 Tag;
#else
typedef u32 Tag;
#endif

/* Each lane's last add. Its carry is looked at only before the next one, so that the photon flies
 * on while the memory answers. */
typedef struct {
    Word before, units, cell;
    u32 staged; /* rows of the stage in use */
} Deposits;

FUNCTION LOCAL Tag *cache_tags(const World *world) {
    return (LOCAL Tag *)(world->cache + CACHE_SLOTS);
}

FUNCTION u32 cache_base(const World *world) {
    return HAS(world, BLOCKS) ? world->job->cache_base : 0;
}

/* Returns what the word held before. */
FUNCTION u32 add_to_main(const World *world, u32 cell, u32 units) {
    u32 place = cell - cache_base(world);
    u32 slot = place & (CACHE_SLOTS - 1);
    if (!HAS(world, VOLUME))
        return add_u32(world->main + cell, units);
#ifdef HAS_LOCAL_ADDRESS
    u32 start = CACHE_MARGIN;
    bool cached =
        load_local(start + CACHE_SLOTS * 4 + slot * CACHE_TAG_BYTES) == place >> CACHE_BITS;
    return cached ? add_at_local(start + slot * 4, units) : add_u32(world->main + cell, units);
#else
    bool cached = cache_tags(world)[slot] == place >> CACHE_BITS;
    return cached ? add_local_u32(world->cache + slot, units) : add_u32(world->main + cell, units);
#endif
}

FUNCTION void carry_up(const World *world, u32 cell, u32 before, u32 units) {
    if (UNLIKELY(before + units < units))
        add_u64(world->high + cell, 1);
}

/* `negative`: the units stand for units - 2^32. */
FUNCTION void add_units(const World *world, u32 cell, u32 units, bool negative) {
    bool carry = add_to_main(world, cell, units) + units < units;
    if (carry != negative)
        add_u64(world->high + cell, negative ? ~(u64)0 : 1);
}

#include "kernels/targets/gpu_stage.h"

FUNCTION Mask carries_due(const Deposits *last) {
    return word_less(last->before + last->units, last->units);
}

FUNCTION void settle_carries(const World *world, Deposits *last, Mask mask) {
    FOR_LANES (lane, mask)
        carry_up(world, GET(last->cell, lane), GET(last->before, lane), GET(last->units, lane));
}

/* The lanes' earlier carries must have been settled. */
FUNCTION void add_lane_units(const World *world, Deposits *last, Mask mask, Word cell, Word units) {
    FOR_LANES (lane, mask) {
        if (STAGE_ROWS > 0) {
            stage(last, GET(cell, lane), GET(units, lane));
            continue;
        }
        SET(last->cell, lane, GET(cell, lane));
        SET(last->units, lane, GET(units, lane));
        SET(last->before, lane, add_to_main(world, GET(cell, lane), GET(units, lane)));
    }
}

/* The whole team calls this before each pass. */
FUNCTION void prepare_pass(const World *world, Deposits *deposits) {
    if (STAGE_ROWS > 0 && team_any(deposits->staged + CROSSINGS > STAGE_ROWS))
        empty_stage(world, deposits);
    /* After the loop over gates, the compiler would leave the warp's lanes apart. */
    if (HAS(world, GATES))
        team_join();
}

FUNCTION void open_cache(World *world, Deposits *last, GLOBAL const u32 *tags) {
    last->before = last->units = last->cell = word(0);
    last->staged = 0;
    if (!HAS(world, VOLUME))
        return;
#ifdef HAS_LOCAL_ADDRESS
    world->cache = cache_within(world->cache);
#endif
    for (u32 slot = INDEX_IN_GROUP; slot < CACHE_SLOTS; slot += GROUP_SIZE) {
        world->cache[slot] = 0;
        cache_tags(world)[slot] = (Tag)tags[slot];
    }
    group_barrier();
}

FUNCTION void close_cache(const World *world, Deposits *last) {
    if (!HAS(world, VOLUME))
        return;
    empty_stage(world, last);
    settle_carries(world, last, all_lanes(true));
    group_barrier();
    for (u32 slot = INDEX_IN_GROUP; slot < CACHE_SLOTS; slot += GROUP_SIZE) {
        u32 units = world->cache[slot];
        u32 cell = cache_base(world) + ((u32)cache_tags(world)[slot] << CACHE_BITS) + slot;
        if (units)
            carry_up(world, cell, add_u32(world->main + cell, units), units);
    }
}

/* Gives each slot to the fullest of the cells that share it. */
KERNEL void choose_cache(Span span, GLOBAL const u32 *main_plane, GLOBAL const u64 *high_plane,
                         GLOBAL u32 *tags) {
    u32 slot = ITEM_INDEX;
    if (slot >= CACHE_SLOTS)
        return;
    u64 most = 0;
    u32 best = 0;
#pragma unroll 8
    for (u32 place = slot; place < span.count; place += CACHE_SLOTS) {
        i64 sum = (i64)(high_plane[span.first + place] << 32 | main_plane[span.first + place]);
        u64 size = sum < 0 ? 0 - (u64)sum : (u64)sum;
        best = size > most ? place : best;
        most = size > most ? size : most;
    }
    tags[slot] = best >> CACHE_BITS;
}
