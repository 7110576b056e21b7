/* The integer tally in the device's memory.
 *
 * A cell's value, in units of the main plane, is high 2^32 + main + faint 2^-32. An ordinary
 * amount, from 2^10 to 2^31, is rounded to a whole unit (by 0.05 % at worst) and goes to the main
 * plane. A smaller one goes to the faint plane. Either way a deposit is one atomic add.
 *
 * `high` and `faint` have 64 bits and a sign. `main` has 32 bits and carries into `high`, or with
 * WIDE_CELLS 64. Wide words never carry: now and then one is *drained* into the plane above. */

#define SMALLEST_ORDINARY 0x1p10f
#define LARGEST_ORDINARY 0x1p31f
#define PLENTY ((u64)1 << 56) /* whoever finds more than this in a wide word drains it */

#if WIDE_CELLS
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
    return add_u32(world->main + cell, units) + units < units;
}
#endif

FUNCTION void add_to_high(const World *world, u32 cell, i64 carry) {
    if (UNLIKELY(carry != 0))
        add_u64(world->high + cell, (u64)carry);
}

/* Past any cache. */
FUNCTION void add_to_planes(const World *world, u32 cell, i64 units) {
    add_to_high(world, cell, (units >> 32) + add_to_main(world, cell, (u32)units));
}

FUNCTION void drain_faint(const World *world, u32 cell) {
    u64 sum = swap_u64(world->faint + cell, 0);
    add_to_planes(world, cell, (i64)sum >> 32);
    add_u64(world->faint + cell, (u32)sum);
}

/* For a multiple of 2^-32 below the ordinary amounts. A faint word holds 2^21 of them. */
FUNCTION u64 faint_units(float amount) { return (u64)(i64)(amount * 0x1p32f); }

FUNCTION void add_faint(const World *world, u32 cell, float amount) {
    if (UNLIKELY(add_u64(world->faint + cell, faint_units(amount)) + PLENTY > 2 * PLENTY))
        drain_faint(world, cell);
}
