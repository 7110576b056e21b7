/* Deposits that wait on chip, so that those of one photon leave in one instruction.
 *
 * A large tally is bound by the number of 32-byte sectors that atomic adds touch: 68e9 a second on
 * an H100, however many words of each. A photon's successive voxels often share a sector, but adds
 * merge only across the lanes of one instruction. So each work-item lists its deposits, and the
 * warp then turns the lists sideways: QUEUE_ROWS lanes serve one photon. */

typedef u32 QueueEnd; /* the address of a work-item's next place */

#if QUEUE_ROWS

/* Adds in flight before the first carry is looked at. More would spill the photon's registers. */
enum { AT_ONCE = 4 };

/* Row k of a warp's queue holds each work-item's kth deposit. An empty place has no units. */
FUNCTION u32 queue_address(u32 lane, u32 row) {
    return CACHE_MARGIN + CACHE_SLOTS * (4 + CACHE_TAG_BYTES) +
           (INDEX_IN_GROUP / 32 * QUEUE_ROWS + row) * QUEUE_ROW_BYTES + lane * 8;
}

FUNCTION QueueEnd open_queue(void) {
    for (u32 row = 0; row < QUEUE_ROWS; row++)
        store_local_pair(queue_address(INDEX_IN_GROUP % 32, row), 0, 0);
    return queue_address(INDEX_IN_GROUP % 32, 0);
}

FUNCTION bool queue_takes(QueueEnd queue, u32 count) {
    return queue < queue_address(0, QUEUE_ROWS + 1 - count);
}

/* Only visits that span several gates can find the queue full. */
FUNCTION void enqueue(const World *world, QueueEnd *queue, u32 cell, u32 units) {
    if (HAS(world, GATES) && UNLIKELY(!queue_takes(*queue, 1))) {
        add_to_high(world, cell, carries(start_add(world, cell, units), units));
        return;
    }
    store_local_pair(*queue, cell, units);
    *queue += QUEUE_ROW_BYTES;
}

/* Adds the deposits at AT_ONCE places. Reading them again spares registers. */
FUNCTION void add_queued(const World *world, u32 first, u32 apart) {
    u32 before[AT_ONCE];
    u32 cell, units;
    UNROLLED
    for (u32 i = 0; i < AT_ONCE; i++) {
        load_local_pair(first + apart * i, &cell, &units);
        before[i] = units ? start_add(world, cell, units) : 0;
    }
    bool carry = false;
    UNROLLED
    for (u32 i = 0; i < AT_ONCE; i++) {
        load_local_pair(first + apart * i, &cell, &units);
        carry |= carries(before[i], units);
    }
    if (UNLIKELY(carry)) {
        UNROLLED
        for (u32 i = 0; i < AT_ONCE; i++) {
            load_local_pair(first + apart * i, &cell, &units);
            add_to_high(world, cell, carries(before[i], units));
        }
    }
    UNROLLED
    for (u32 i = 0; i < AT_ONCE; i++)
        store_local_pair(first + apart * i, 0, 0);
}

/* The whole warp calls this. */
FUNCTION void empty_queue(const World *world, QueueEnd *queue) {
    const u32 apart = 32 / QUEUE_ROWS * 8;
    u32 place = queue_address(INDEX_IN_GROUP % 32 / QUEUE_ROWS, INDEX_IN_GROUP % QUEUE_ROWS);
    warp_join();
    ROLLED
    for (u32 i = 0; i < QUEUE_ROWS; i += AT_ONCE, place += AT_ONCE * apart)
        add_queued(world, place, apart);
    warp_join();
    *queue = queue_address(INDEX_IN_GROUP % 32, 0);
}

#endif
