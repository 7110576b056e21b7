/* Deposits that wait on chip, so that those of one photon leave in one instruction.
 *
 * A large tally is bound by the number of 32-byte sectors that atomic adds touch: 68e9 a second on
 * an H100, however many words of each. A photon's successive voxels often share a sector, but adds
 * merge only across the lanes of one instruction. So each work-item lists its deposits, and the
 * warp then turns the lists sideways: STAGE_ROWS lanes serve one photon. */

typedef u32 Stage; /* the address of a work-item's next place */

#if STAGE_ROWS

enum { AT_ONCE = 8 }; /* adds in flight before the first carry is looked at */

/* Row k of a warp's stage holds each work-item's kth deposit. An empty place has no units. */
FUNCTION u32 stage_address(u32 lane, u32 row) {
    return CACHE_MARGIN + CACHE_SLOTS * (4 + CACHE_TAG_BYTES) +
           (INDEX_IN_GROUP / 32 * STAGE_ROWS + row) * STAGE_ROW_BYTES + lane * 8;
}

FUNCTION Stage open_stage(void) {
    for (u32 row = 0; row < STAGE_ROWS; row++)
        store_local_pair(stage_address(INDEX_IN_GROUP % 32, row), 0, 0);
    return stage_address(INDEX_IN_GROUP % 32, 0);
}

FUNCTION bool stage_takes(Stage stage, u32 count) {
    return stage < stage_address(0, STAGE_ROWS + 1 - count);
}

/* Only visits that span several gates can find the stage full. */
FUNCTION void put_on_stage(const World *world, Stage *stage, u32 cell, u32 units) {
    if (HAS(world, GATES) && UNLIKELY(!stage_takes(*stage, 1))) {
        add_units(world, cell, units);
        return;
    }
    store_local_pair(*stage, cell, units);
    *stage += STAGE_ROW_BYTES;
}

/* Adds the deposits at AT_ONCE places. Reading them twice spares registers. */
FUNCTION void add_staged(const World *world, u32 first, u32 apart) {
    u32 before[AT_ONCE];
    u32 cell, units;
    UNROLLED
    for (u32 i = 0; i < AT_ONCE; i++) {
        load_local_pair(first + apart * i, &cell, &units);
        before[i] = units ? start_add(world, cell, units) : 0;
    }
    UNROLLED
    for (u32 i = 0; i < AT_ONCE; i++) {
        load_local_pair(first + apart * i, &cell, &units);
        store_local_pair(first + apart * i, 0, 0);
        add_to_high(world, cell, carries(before[i], units));
    }
}

/* The whole warp calls this. */
FUNCTION void empty_stage(const World *world, Stage *stage) {
    const u32 apart = 32 / STAGE_ROWS * 8;
    u32 place = stage_address(INDEX_IN_GROUP % 32 / STAGE_ROWS, INDEX_IN_GROUP % STAGE_ROWS);
    team_join();
    ROLLED
    for (u32 i = 0; i < STAGE_ROWS; i += AT_ONCE, place += AT_ONCE * apart)
        add_staged(world, place, apart);
    team_join();
    *stage = stage_address(INDEX_IN_GROUP % 32, 0);
}

#endif
