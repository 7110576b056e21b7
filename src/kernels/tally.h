/* Adding to the integer tally.
 *
 * A cell is a 128-bit integer in three planes: high 2^64 + main 2^32 + faint. Amounts are given in
 * units of the main plane. An ordinary amount, from 2^10 to 2^31, is rounded to a whole unit (by
 * 0.05 % at worst) and touches the main plane alone. A smaller one keeps 32 more bits, and what
 * lies below those is rounded up or down at random, without bias. */

#define SMALLEST_ORDINARY 0x44800000U /* the bits of 2^10 */
#define LARGEST_ORDINARY 0x4f000000U  /* and of 2^31 */

/* Deposits any amount, of either sign and with every bit that it has, except for the main plane's
 * share. The caller adds that. */
RARE u32 deposit_apart(const World *world, u32 cell, float amount, u32 noise) {
    float whole = floorf(fabsf(amount));
    float fine = (fabsf(amount) - whole) * 0x1p32f;
    float below = fine - floorf(fine);
    u32 faint = (u32)fine;
    if (below > 0 && below > side_uniform(noise, float_bits(amount)))
        faint++;
    faint = amount < 0 ? 0 - faint : faint;
    u32 carry = faint && add_u32(world->faint + cell, faint) + faint < faint;
    if (!UNLIKELY(float_bits(amount) >= LARGEST_ORDINARY)) /* neither large nor negative */
        return (u32)whole + carry;
    i64 units = (amount < 0 ? -(i64)whole - (faint != 0) : (i64)whole) + carry;
    if (units >> 32)
        add_u64(world->high + cell, (u64)(units >> 32));
    return (u32)units;
}

FUNCTION bool is_ordinary(float amount) {
    return float_bits(amount) - SMALLEST_ORDINARY < LARGEST_ORDINARY - SMALLEST_ORDINARY;
}

FUNCTION void deposit(const World *world, u32 cell, float amount, u32 noise) {
    bool negative = amount < 0;
    if (!is_ordinary(fabsf(amount))) {
        add_units(world, cell, deposit_apart(world, cell, amount, noise), false);
        return;
    }
    u32 units = nearest_u32(fabsf(amount));
    add_units(world, cell, negative ? 0 - units : units, negative);
}

FUNCTION void deposit_lanes(const World *world, Deposits *deposits, Mask mask, Word cell,
                            Wide amount, Word noise) {
    Mask ordinary = word_less(wide_bits(amount) - SMALLEST_ORDINARY,
                              word(LARGEST_ORDINARY - SMALLEST_ORDINARY));
    Mask unusual = unless(mask, ordinary);
    Word units = to_word(amount);
    /* One branch for everything rare. */
    if (UNLIKELY(any_lane(either(unusual, both(mask, carries_due(deposits)))))) {
        settle_carries(world, deposits, mask);
        FOR_LANES (lane, unusual)
            SET(units, lane,
                deposit_apart(world, GET(cell, lane), GET(amount, lane), GET(noise, lane)));
    }
    add_lane_units(world, deposits, mask, cell, units);
}

/* Where a block's cells start on the device. */
FUNCTION u32 block_offset(const World *world, u32 block) {
    if (!HAS(world, GAPS))
        return block * world->job->grid.stride_block;
    u32 resident = block - world->job->first_block;
    return resident < world->job->blocks ? resident * world->job->grid.stride_block : NOWHERE;
}

/* With shared patterns, a photon stands for all of them, each with its pixel's value. */
FUNCTION u32 pattern_count(const World *world) {
    return HAS(world, SHARED_PATTERNS) ? world->job->patterns : 1;
}

FUNCTION float pattern_share(const World *world, const Photon *p, u32 pattern) {
    if (!HAS(world, SHARED_PATTERNS))
        return 1;
    return TABLE(world, float, pattern)[p->pixel * world->job->patterns + pattern];
}

/* The photon's row among the accounts or readings of one of their `copies`. Copies keep
 * work-items from queueing at one address. */
FUNCTION u32 emitter_row(const World *world, const Photon *p, u32 copies) {
    u32 row = world->item & (copies - 1);
    if (HAS(world, BATCHES))
        row = row * world->job->batches + p->batch;
    if (HAS(world, SOURCES) || HAS(world, SHARED_PATTERNS))
        row = row * world->job->emitters + (world->job->separate_sources ? p->source : 0);
    return row;
}

FUNCTION GLOBAL u64 *account_words(const World *world, const Photon *p, u32 pattern, int account) {
    u32 row = emitter_row(world, p, world->job->account_copies) + pattern;
    return (GLOBAL u64 *)(world->control + 1) + (u64)(row * ACCOUNTS + (u32)account) * 2;
}

FUNCTION void book_energy(const World *world, const Photon *p, int account, float weight) {
    if (!world->job->first_pass)
        return;
    for (u32 pattern = 0; pattern < pattern_count(world); pattern++) {
        float share = weight * world->job->per_full_weight * pattern_share(world, p, pattern);
        bool fine = fabsf(share) < 0x1p-16f;
        i64 units = (i64)fused(share, fine ? 0x1p51f : 0x1p32f, copysignf(0.5f, share));
        add_u64(account_words(world, p, pattern, account) + fine, (u64)units);
    }
}

FUNCTION void book_count(const World *world, const Photon *p, int account, u32 count) {
    if (world->job->first_pass && count)
        add_u64(account_words(world, p, 0, account) + 1, count);
}

/* The next free row of a buffer of records, with its key filled in. */
FUNCTION GLOBAL u32 *new_record(World *world, GLOBAL u32 *rows, GLOBAL u32 *count, Shelf shelf,
                                u64 number, u32 order) {
    u32 index = add_u32(count, 1);
    if (index >= shelf.room)
        world->halt = true;
    GLOBAL u32 *row = rows + (u64)index * shelf.width;
    row[RECORD_NUMBER_LOW] = (u32)number;
    row[RECORD_NUMBER_HIGH] = (u32)(number >> 32);
    row[RECORD_ORDER] = order;
    return row;
}

FUNCTION GLOBAL u32 *write_vector(GLOBAL u32 *place, Vector v) {
    place[0] = float_bits(v.x);
    place[1] = float_bits(v.y);
    place[2] = float_bits(v.z);
    return place + 3;
}
