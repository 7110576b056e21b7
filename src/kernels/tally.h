/* Deposits into the cells of cells.h, and the accounts and records beside them. */

/* A faint amount that is not negative, in the faint word's units. What lies below the last place is
 * rounded up or down at random, without bias. */
FUNCTION u64 faint_units(float amount, u32 noise) {
    float places = floorf(amount * 0x1p32f);
    bool up = fused(amount, 0x1p32f, -places) > uniform_of(noise + float_bits(amount) * GOLDEN_32);
    return (u64)(i64)(up ? places + 1 : places);
}

FUNCTION void deposit_fraction(const World *world, u32 cell, float amount, u32 noise) {
    u64 units = faint_units(fabsf(amount), noise);
    if (units)
        add_faint_units(world, cell, amount < 0 ? 0 - units : units, noise);
}

/* Deposits any amount, of either sign and with every bit that it has. */
RARE void deposit_exactly(const World *world, u32 cell, float amount, u32 noise) {
    if (fabsf(amount) >= SMALLEST_ORDINARY) {
        add_units(world, cell, (i64)floorf(amount), noise);
        amount -= floorf(amount);
    }
    deposit_fraction(world, cell, amount, noise);
}

/* The same, but rounded to whole units unless it is faint. */
RARE void deposit(const World *world, u32 cell, float amount, u32 noise) {
    if (fabsf(amount) >= SMALLEST_ORDINARY)
        add_units(world, cell, (i64)rintf(amount), noise);
    else
        deposit_fraction(world, cell, amount, noise);
}

FUNCTION Mask is_ordinary(Wide amount) {
    u32 least = float_bits(SMALLEST_ORDINARY);
    return word_less(wide_bits(amount) - least, word(float_bits(LARGEST_ORDINARY) - least));
}

/* And not negative. */
FUNCTION Mask is_faint(Wide amount) {
    return word_less(wide_bits(amount), word(float_bits(SMALLEST_ORDINARY)));
}

FUNCTION void deposit_faint(const World *world, Deposits *deposits, Mask mask, Word cell,
                            Wide amount, Word noise) {
    FOR_LANES (lane, mask)
        add_faint_quickly(world, deposits, GET(cell, lane),
                          faint_units(GET(amount, lane), GET(noise, lane)), GET(noise, lane));
}

FUNCTION void deposit_lanes(const World *world, Deposits *deposits, Mask mask, Word cell,
                            Wide amount, Word noise) {
    FOR_LANES (lane, unless(mask, either(is_ordinary(amount), is_faint(amount))))
        deposit(world, GET(cell, lane), GET(amount, lane), GET(noise, lane));
    deposit_faint(world, deposits, both(mask, is_faint(amount)), cell, amount, noise);
    add_lane_units(world, deposits, both(mask, is_ordinary(amount)), cell, to_word(amount), noise);
}

/* Where a block's cells start on the device. */
FUNCTION u32 block_offset(const World *world, u32 block) {
    if (!HAS(world, GAPS))
        return block * world->params->block_cells;
    u32 resident = block - world->params->first_block;
    return resident < world->params->blocks ? resident * world->params->block_cells : NOWHERE;
}

/* With shared patterns, a photon stands for all of them, each with its pixel's value. */
FUNCTION u32 pattern_count(const World *world) {
    return HAS(world, SHARED_PATTERNS) ? world->params->patterns : 1;
}

FUNCTION float pattern_share(const World *world, const Photon *p, u32 pattern) {
    if (!HAS(world, SHARED_PATTERNS))
        return 1;
    return TABLE(world, float, pattern)[p->pixel * world->params->patterns + pattern];
}

FUNCTION u32 emitter_of(const World *world, const Photon *p) {
    return spectrum_number(world, p) * world->params->spectrum_emitters +
           (HAS(world, SOURCES) && world->params->separate_sources ? p->source : 0);
}

/* The photon's row among the accounts or readings of one of their `copies`. Copies keep
 * work-items from queueing at one address. */
FUNCTION u32 emitter_row(const World *world, const Photon *p, u32 copies) {
    u32 row = world->item & (copies - 1);
    if (HAS(world, BATCHES))
        row = row * world->params->batches + p->batch;
    if (HAS(world, SOURCES) || HAS(world, SHARED_PATTERNS) || HAS(world, SPECTRA))
        row = row * world->params->emitters + emitter_of(world, p);
    return row;
}

/* The first cell of the photon's row among the readings. */
FUNCTION u32 readings_of(const World *world, const Photon *p, u32 pattern) {
    u32 row = emitter_row(world, p, world->params->reading_copies) + pattern;
    return world->params->first_reading + row * world->params->row_cells;
}

FUNCTION float in_reading_units(const World *world, float weight) {
    return weight * world->params->per_full_weight * UNIT_WEIGHT;
}

/* Adds to a cell of that row. */
FUNCTION void add_to_row(const World *world, const Photon *p, u32 cell, float amount, u32 noise) {
    if (amount == 0 || !world->params->first_pass)
        return;
    for (u32 pattern = 0; pattern < pattern_count(world); pattern++)
        deposit(world, readings_of(world, p, pattern) + cell,
                amount * pattern_share(world, p, pattern), noise);
}

FUNCTION GLOBAL u64 *account_words(const World *world, const Photon *p, u32 pattern, int account) {
    u32 row = emitter_row(world, p, world->params->account_copies) + pattern;
    return (GLOBAL u64 *)(world->control + 1) + (u64)(row * ACCOUNTS + (u32)account) * 2;
}

FUNCTION void book_energy(const World *world, const Photon *p, int account, float weight) {
    if (!world->params->first_pass)
        return;
    for (u32 pattern = 0; pattern < pattern_count(world); pattern++) {
        float share = weight * world->params->per_full_weight * pattern_share(world, p, pattern);
        bool fine = fabsf(share) < 0x1p-16f;
        i64 units = (i64)fused(fine ? share * 0x1p19f : share, 0x1p32f, copysignf(0.5f, share));
        add_u64(account_words(world, p, pattern, account) + fine, (u64)units);
    }
}

FUNCTION void book_count(const World *world, const Photon *p, int account, u32 count) {
    if (world->params->first_pass && count)
        add_u64(account_words(world, p, 0, account) + 1, count);
}

/* The next free row of a buffer of records, with its key filled in. */
FUNCTION GLOBAL u32 *new_record(World *world, GLOBAL u32 *rows, GLOBAL u32 *count,
                                RecordBuffer record_buffer, u64 number, u32 order) {
    u32 index = add_u32(count, 1);
    if (index >= record_buffer.room)
        world->halt = true;
    GLOBAL u32 *row = rows + (u64)index * record_buffer.width;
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
