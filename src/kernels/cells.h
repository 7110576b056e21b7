/* The integer tally in the device's memory. A cell has three words, each in an array of its own.
 *
 * A cell's value, in units of the main word, is high 2^32 + main + faint 2^-32. An ordinary
 * amount, from 2^10 to 2^31, is rounded to a whole unit (by 0.05 % at worst) and goes to the main
 * word. A smaller one goes to the faint word.
 *
 * A *long* word has 64 bits. Those of `high` and `faint` are long and signed. Those of `main` are
 * unsigned, and long only with LONG_CELLS; otherwise they have 32 bits and carry into `high`. A
 * long word never carries: now and then it is *drained* into the word above. */

#define SMALLEST_ORDINARY 0x1p10f
#define LARGEST_ORDINARY 0x1p31f
#define PLENTY ((u64)1 << 56) /* whoever finds more than this in a long word drains it */

FUNCTION bool carries(u32 before, u32 units) { return before + units < units; }

#if LONG_CELLS
FUNCTION void drain_main(const World *world, u32 cell) {
    u64 sum = swap_u64(world->main + cell, 0);
    add_u64(world->main + cell, (u32)sum);
    add_u64(world->high + cell, sum >> 32);
}

/* Returns the carry. */
FUNCTION u32 add_to_main(const World *world, u32 cell, u32 units) {
    if (UNLIKELY(add_u64(world->main + cell, units) > PLENTY))
        drain_main(world, cell);
    return 0;
}
#else
/* Returns the carry. */
FUNCTION u32 add_to_main(const World *world, u32 cell, u32 units) {
    return carries(add_u32(world->main + cell, units), units);
}
#endif

FUNCTION void add_to_high(const World *world, u32 cell, i64 carry) {
    if (UNLIKELY(carry != 0))
        add_u64(world->high + cell, (u64)carry);
}

/* Past any cache. */
FUNCTION void add_to_cell(const World *world, u32 cell, i64 units) {
    add_to_high(world, cell, (units >> 32) + add_to_main(world, cell, (u32)units));
}

FUNCTION void drain_faint(const World *world, u32 cell) {
    u64 sum = swap_u64(world->faint + cell, 0);
    add_to_cell(world, cell, (i64)sum >> 32);
    add_u64(world->faint + cell, (u32)sum);
}
