/* The frequent deposits of a CPU thread.
 *
 * This step has its own version on the CPU because a loop over the depositing lanes mispredicts its
 * end at nearly every crossing. Deposits are queued, then added in one tight loop. A small tally
 * is copied whole. Adds to a large one are prefetched, and made with the next queue, so that the
 * photons fly on while the memory answers. Where threads would fight over its hottest cells, they
 * first pass a direct-mapped cache. */

/* A core can wait for only a few dozen cache lines at once, which sets the short queue's length. */
enum { LONG_QUEUE = 512, SHORT_QUEUE = 32, SUM_BITS = 48, FAINT_QUEUE = 8 };
enum { TRIAL_DEPOSITS = 1 << 14 }; /* of each launch, which show whether the cache pays */

typedef struct {
    u32 count;
    u32 cell[SHORT_QUEUE + LANES];
    u64 sum[SHORT_QUEUE + LANES];
} Evictions;

typedef struct {
    u32 count, limit;
    u32 cell[LONG_QUEUE + LANES], units[LONG_QUEUE + LANES];
    Evictions evicted;
    u32 tried, hits; /* deposits of the trial */
    u32 faint_next, faint_cell[FAINT_QUEUE];
    u64 faint_units[FAINT_QUEUE];
} Deposits;

/* A faint word holds 2^21 amounts that are below the ordinary ones. */
FUNCTION void add_faint(const World *world, u32 cell, u64 units) {
    if (UNLIKELY(add_u64(world->faint + cell, units) + PLENTY > 2 * PLENTY))
        drain_faint(world, cell);
}

FUNCTION bool copies_whole(const World *world) {
    return world->params->cache_span <= CPU_PRIVATE_CELLS;
}

FUNCTION void add_to_copy(const World *world, const u32 *cells, const u32 *units, u32 count) {
    u32 *copy = world->cache;
    u32 base = world->params->cache_base;
    u32 span = world->params->cache_span;
    for (u32 i = 0; i < count; i++) {
        u32 place = cells[i] - base;
        if (UNLIKELY(place >= span))
            add_to_cell(world, cells[i], units[i]);
        else if (UNLIKELY(__builtin_add_overflow(copy[place], units[i], &copy[place])))
            add_u64(world->high + cells[i], 1);
    }
}

/* A slot holds the cell's upper 16 bits above a 48-bit sum. */
FUNCTION u64 slot_sum(u64 slot) { return slot & (((u64)1 << SUM_BITS) - 1); }

FUNCTION u32 slot_cell(u64 slot, u32 index) {
    return (u32)(slot >> SUM_BITS) * CPU_CACHE_SLOTS + index;
}

/* Returns how many found their cells there. */
FUNCTION u32 add_to_slots(const World *world, const u32 *cells, const u32 *units, u32 count,
                          Evictions *evicted) {
    u64 *slots = (u64 *)world->cache;
    u32 evictions = 0;
    u32 hits = 0;
    for (u32 i = 0; i < count; i++) {
        u32 index = cells[i] % CPU_CACHE_SLOTS;
        u64 empty = (u64)(cells[i] / CPU_CACHE_SLOTS) << SUM_BITS;
        u64 slot = slots[index];
        bool stays = (slot ^ empty) >> (SUM_BITS - 1) == 0; /* this cell's, and not half full */
        evicted->cell[evictions] = slot_cell(slot, index);
        evicted->sum[evictions] = slot_sum(slot);
        evictions += !stays & (slot_sum(slot) != 0);
        hits += stays & (slot_sum(slot) != 0);
        slots[index] = (stays ? slot : empty) + units[i];
    }
    evicted->count = evictions;
    return hits;
}

FUNCTION void add_evictions(const World *world, const Evictions *evicted) {
    for (u32 i = 0; i < evicted->count; i++)
        add_to_cell(world, evicted->cell[i], (i64)evicted->sum[i]);
}

RARE void add_one_to_slots(const World *world, u32 cell, u32 units) {
    Evictions evicted;
    add_to_slots(world, &cell, &units, 1, &evicted);
    add_evictions(world, &evicted);
}

FUNCTION void add_faint_units(const World *world, u32 cell, u64 units, u32 noise) {
    (void)noise;
    add_faint(world, cell, units);
}

FUNCTION void add_units(const World *world, u32 cell, i64 units, u32 noise) {
    (void)noise;
    u32 low = (u32)units;
    u32 place = cell - world->params->cache_base;
    if (copies_whole(world) && place < world->params->cache_span) {
        u32 carry = __builtin_add_overflow(world->cache[place], low, &world->cache[place]);
        add_to_high(world, cell, (units >> 32) + carry);
    } else if (copies_whole(world) || units != low) {
        add_to_cell(world, cell, units);
    } else {
        add_one_to_slots(world, cell, low);
    }
}

/* The cache can halve a thread's speed, so it must spare enough fights. Those grow with the threads
 * and the share of hits, apart from the 4 % that come of a photon crossing its own path. */
FUNCTION bool cache_pays(const World *world, const Deposits *queue) {
    float needed = 0.04f + 2.0f * ITEM_LANES / (float)world->params->lanes;
    return queue->tried < TRIAL_DEPOSITS || (float)queue->hits > needed * (float)queue->tried;
}

FUNCTION void add_queue_to_slots(const World *world, Deposits *queue) {
    for (u32 i = 0; i < queue->count; i++)
        __builtin_prefetch((u64 *)world->cache + queue->cell[i] % CPU_CACHE_SLOTS, 1);
    add_evictions(world, &queue->evicted);
    u32 hits = add_to_slots(world, queue->cell, queue->units, queue->count, &queue->evicted);
    if (queue->tried < TRIAL_DEPOSITS) {
        queue->tried += queue->count;
        queue->hits += hits;
    }
}

FUNCTION void evict_queue(const World *world, Deposits *queue) {
    add_evictions(world, &queue->evicted);
    for (u32 i = 0; i < queue->count; i++) {
        queue->evicted.cell[i] = queue->cell[i];
        queue->evicted.sum[i] = queue->units[i];
    }
    queue->evicted.count = queue->count;
}

RARE void empty_queue(const World *world, Deposits *queue) {
    if (copies_whole(world))
        add_to_copy(world, queue->cell, queue->units, queue->count);
    else if (cache_pays(world, queue))
        add_queue_to_slots(world, queue);
    else
        evict_queue(world, queue);
    for (u32 i = 0; i < queue->evicted.count; i++)
        __builtin_prefetch(world->main + queue->evicted.cell[i], 1);
    queue->count = 0;
}

/* Takes the place of the oldest in the queue, which is added now. */
FUNCTION void add_faint_quickly(const World *world, Deposits *queue, u32 cell, u64 units,
                                u32 noise) {
    (void)noise;
    u32 i = queue->faint_next++ % FAINT_QUEUE;
    if (queue->faint_units[i] != 0)
        add_faint(world, queue->faint_cell[i], queue->faint_units[i]);
    queue->faint_cell[i] = cell;
    queue->faint_units[i] = units;
    __builtin_prefetch(world->faint + cell, 1);
}

FUNCTION void add_lane_units(const World *world, Deposits *queue, Mask mask, Word cell, Word units,
                             Word noise) {
    (void)noise;
    u32 count = queue->count;
    store_lanes(queue->cell + count, mask, cell);
    store_lanes(queue->units + count, mask, units);
    queue->count = count + (u32)__builtin_popcount(mask_bits(mask));
    if (UNLIKELY(queue->count >= queue->limit))
        empty_queue(world, queue);
}

FUNCTION void prepare_pass(const World *world, Deposits *queue) { (void)world, (void)queue; }

FUNCTION void begin_round(Deposits *queue) { (void)queue; }
FUNCTION void end_round(const World *world, Deposits *queue) { (void)world, (void)queue; }

/* The runtime hands each thread zeroed memory. */
FUNCTION void open_deposits(const World *world, Deposits *queue, const u32 *bids) {
    (void)bids;
    queue->count = queue->evicted.count = queue->tried = queue->hits = queue->faint_next = 0;
    memset(queue->faint_units, 0, sizeof queue->faint_units);
    queue->limit = copies_whole(world) ? LONG_QUEUE : SHORT_QUEUE;
}

FUNCTION void close_deposits(const World *world, Deposits *queue) {
    for (u32 i = 0; i < FAINT_QUEUE; i++)
        add_faint_quickly(world, queue, 0, 0, 0);
    empty_queue(world, queue);
    add_evictions(world, &queue->evicted);
    u32 count = copies_whole(world) ? world->params->cache_span : CPU_CACHE_SLOTS;
    /* Threads end together, so each starts elsewhere rather than chase the others' cache lines. */
    u32 index = high_product(world->item * GOLDEN_32, count);
    for (u32 i = 0; i < count; i++, index = index + 1 < count ? index + 1 : 0) {
        u64 slot = copies_whole(world) ? world->cache[index] : ((const u64 *)world->cache)[index];
        u32 cell = copies_whole(world) ? world->params->cache_base + index : slot_cell(slot, index);
        if (slot_sum(slot))
            add_to_cell(world, cell, (i64)slot_sum(slot));
    }
}
