/* The hottest cells of the main word, held on chip for the length of a launch.
 *
 * Atomic adds to global memory would bound the kernel: about 80e9 a second on an H100, and 1e9 to
 * any one address. Slot s of the cache stands for cell cache_base + tag[s] x slots + s. The sums
 * are integers, so which cells are cached never shows in a result. */

#define CACHE_SLOTS (1U << CACHE_BITS)
#define TAG_MASK (0x7fffffffU >> CACHE_BITS)

#if CACHE_TAG_BYTES == 1
typedef u8 Tag;
#elif CACHE_TAG_BYTES == 2
typedef u16 Tag;
#else
typedef u32 Tag;
#endif

FUNCTION LOCAL Tag *cache_tags(const World *world) {
    return (LOCAL Tag *)(world->cache + CACHE_SLOTS);
}

FUNCTION u32 cache_base(const World *world) {
    return HAS(world, BLOCKS) ? world->params->cache_base : 0;
}

FUNCTION u32 slot_of(const World *world, u32 cell) {
    return (cell - cache_base(world)) & (CACHE_SLOTS - 1);
}

FUNCTION bool is_cached(const World *world, u32 cell) {
    if (!HAS(world, VOLUME))
        return false;
    u32 slot = slot_of(world, cell);
#ifdef HAS_LOCAL_ADDRESS
    u32 tag = load_local(CACHE_MARGIN + CACHE_SLOTS * 4 + slot * CACHE_TAG_BYTES);
#else
    u32 tag = cache_tags(world)[slot];
#endif
    return tag == (cell - cache_base(world)) >> CACHE_BITS;
}

/* Returns what the slot held before. */
FUNCTION u32 add_to_slot(const World *world, u32 cell, u32 units) {
#ifdef HAS_LOCAL_ADDRESS
    return add_at_local(CACHE_MARGIN + slot_of(world, cell) * 4, units);
#else
    return add_local_u32(world->cache + slot_of(world, cell), units);
#endif
}

#if !LONG_CELLS
/* Returns what the slot or the word held before. */
FUNCTION u32 start_add(const World *world, u32 cell, u32 units) {
    return is_cached(world, cell) ? add_to_slot(world, cell, units)
                                  : add_lasting_u32(world->main + cell, units);
}
#endif

FUNCTION void open_cache(World *world, GLOBAL const u32 *bids) {
#ifdef HAS_LOCAL_ADDRESS
    world->cache = cache_within(world->cache);
#endif
    for (u32 slot = INDEX_IN_GROUP; slot < CACHE_SLOTS; slot += GROUP_SIZE) {
        world->cache[slot] = 0;
        cache_tags(world)[slot] = (Tag)(bids[slot] & TAG_MASK);
    }
    group_barrier();
}

FUNCTION void close_cache(const World *world) {
    group_barrier();
    for (u32 slot = INDEX_IN_GROUP; slot < CACHE_SLOTS; slot += GROUP_SIZE) {
        u32 units = world->cache[slot];
        u32 cell = cache_base(world) + ((u32)cache_tags(world)[slot] << CACHE_BITS) + slot;
        if (units)
            add_to_cell(world, cell, units);
    }
}

/* Gives each slot to the fullest of the cells that share it. The work-items are a multiple of the
 * slots, and bid for one each. A bid has the leading bits of a cell's size above its tag. */
KERNEL void choose_cache(Span span, GLOBAL const MainWord *main_words, GLOBAL const u64 *high_words,
                         GLOBAL u32 *bids) {
    if (ITEM_INDEX >= span.each)
        return;
    u32 best = 0;
#pragma unroll 4
    for (u32 place = ITEM_INDEX; place < span.count; place += span.each) {
        i64 sum = (i64)((high_words[span.first + place] << 32) + main_words[span.first + place]);
        u32 bid = (float_bits((float)sum) << 1 & ~TAG_MASK) | place >> CACHE_BITS;
        best = bid > best ? bid : best;
    }
    raise_u32(bids + ITEM_INDEX % CACHE_SLOTS, best);
}
