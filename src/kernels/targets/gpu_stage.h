/* Deposits that wait on chip, so that those of one photon leave in one instruction.
 *
 * A large tally is bound by the number of 32-byte sectors that atomic adds touch: 68e9 a second on
 * an H100, however many words of each. A photon's successive voxels often share a sector, but adds
 * merge only across the lanes of one instruction. So each work-item lists its deposits, and the
 * warp then turns the lists sideways: STAGE_ROWS lanes serve one photon. */

#if STAGE_ROWS

/* Row k of a warp's stage holds each lane's kth deposit. */
FUNCTION u32 stage_address(u32 lane, u32 row) {
    return CACHE_MARGIN + CACHE_SLOTS * (4 + CACHE_TAG_BYTES) +
           (INDEX_IN_GROUP / 32 * STAGE_ROWS + row) * STAGE_ROW_BYTES + lane * 8;
}

FUNCTION void stage(Deposits *deposits, u32 cell, u32 units) {
    if (units)
        store_local_pair(stage_address(INDEX_IN_GROUP % 32, deposits->staged++), cell, units);
}

/* Four adds are in flight before the first carry is looked at. */
FUNCTION void empty_stage(const World *world, Deposits *deposits) {
    u32 row = INDEX_IN_GROUP % STAGE_ROWS;
    u32 first_lane = INDEX_IN_GROUP % 32 / STAGE_ROWS;
    const u32 apart = 32 / STAGE_ROWS;
    team_join();
    ROLLED
    for (u32 lane = first_lane; lane < 32; lane += 4 * apart) {
        u32 cell[4], units[4], before[4];
        UNROLLED
        for (u32 i = 0; i < 4; i++) {
            before[i] = units[i] = cell[i] = 0;
            if (row < team_value(deposits->staged, lane + apart * i)) {
                load_local_pair(stage_address(lane + apart * i, row), &cell[i], &units[i]);
                before[i] = add_to_main(world, cell[i], units[i]);
            }
        }
        bool carry = false;
        UNROLLED
        for (u32 i = 0; i < 4; i++)
            carry |= before[i] + units[i] < units[i];
        if (UNLIKELY(carry)) {
            UNROLLED
            for (u32 i = 0; i < 4; i++)
                carry_up(world, cell[i], before[i], units[i]);
        }
    }
    team_join();
    deposits->staged = 0;
}

#else
FUNCTION void stage(Deposits *deposits, u32 cell, u32 units) {}
FUNCTION void empty_stage(const World *world, Deposits *deposits) {}
#endif
