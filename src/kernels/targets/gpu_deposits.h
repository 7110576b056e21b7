/* The frequent deposits of a GPU, none of which may keep its photon waiting for the memory.
 *
 * Here an add to a long word asks for no answer. The word is drained at random instead: a faint one
 * once in 2^10 adds, a main one at least once in 2^32 units. The chance that it fills up between
 * two draws is below e^-700. A drain follows its draw within a round, in which a photon enters a
 * voxel a few times at most.
 *
 * An add to a main word of 32 bits needs the answer, for the carry. It is queued, or else the
 * answer is looked at only before the lane's next add. */

#include "kernels/targets/gpu_cache.h"

#include "kernels/targets/gpu_queue.h"

typedef struct {
    u32 cell, units, before;
} Add;

typedef struct {
    QueueEnd queue;
    u32 drawn; /* the cell whose faint word is to be drained, or 0, which is in the wall */
    Add last;
} Deposits;

/* True once in 2^10. `noise` is a photon's random state, which its successive deposits may share.
 */
FUNCTION bool draws_drain(u32 cell, u32 noise) { return noise + cell * GOLDEN_32 < 1U << 22; }

FUNCTION void add_faint_units(const World *world, u32 cell, u64 units, u32 noise) {
    add_u64(world->faint + cell, units);
    if (UNLIKELY(draws_drain(cell, noise)))
        drain_faint(world, cell);
}

FUNCTION void add_units(const World *world, u32 cell, i64 units, u32 noise) {
    u32 low = (u32)units;
    u32 carry = 0;
    if (is_cached(world, cell)) {
        carry = carries(add_to_slot(world, cell, low), low);
    } else {
#if LONG_CELLS
        add_u64(world->main + cell, low);
        if (UNLIKELY(draws_drain(cell, noise)))
            drain_main(world, cell);
#else
        carry = add_to_main(world, cell, low);
#endif
    }
    add_to_high(world, cell, (units >> 32) + carry);
}

/* The drain waits for the round's end, which keeps it out of the loop, and a later draw takes its
 * place. That is seldom, except with gates: then a round may make any number of adds. */
FUNCTION void add_faint_quickly(const World *world, Deposits *deposits, u32 cell, u64 units,
                                u32 noise) {
    if (HAS(world, GATES)) {
        add_faint_units(world, cell, units, noise);
        return;
    }
    add_u64(world->faint + cell, units);
    deposits->drawn = draws_drain(cell, noise) ? cell : deposits->drawn;
}

FUNCTION void finish_add(const World *world, Add add) {
    add_to_high(world, add.cell, carries(add.before, add.units));
}

FUNCTION void add_lane_units(const World *world, Deposits *deposits, Mask mask, u32 cell, u32 units,
                             u32 noise) {
    if (!mask)
        return;
#if LONG_CELLS
    if (is_cached(world, cell)) {
        Add add = {cell, units, add_to_slot(world, cell, units)};
        finish_add(world, add);
        return;
    }
    add_u64(world->main + cell, units);
    if (UNLIKELY(noise < units))
        drain_main(world, cell);
#elif QUEUE_ROWS
    enqueue(world, &deposits->queue, cell, units);
#else
    finish_add(world, deposits->last);
    Add add = {cell, units, start_add(world, cell, units)};
    deposits->last = add;
#endif
}

/* The whole warp calls this before each pass. */
FUNCTION void prepare_pass(const World *world, Deposits *deposits) {
#if QUEUE_ROWS
    if (warp_any(!queue_takes(deposits->queue, CROSSINGS)))
        empty_queue(world, &deposits->queue);
#endif
    /* After the loop over gates, the compiler would leave the warp's lanes apart. */
    if (HAS(world, GATES))
        warp_join();
}

/* What is pending does not outlast a round, so that the events have its registers. */
FUNCTION void begin_round(Deposits *deposits) {
    Deposits fresh = {deposits->queue};
    *deposits = fresh;
}

FUNCTION void end_round(const World *world, Deposits *deposits) {
    finish_add(world, deposits->last);
    if (UNLIKELY(deposits->drawn))
        drain_faint(world, deposits->drawn);
}

FUNCTION void open_deposits(World *world, Deposits *deposits, GLOBAL const u32 *bids) {
    deposits->queue = 0;
#if QUEUE_ROWS
    deposits->queue = open_queue();
#endif
    if (HAS(world, VOLUME))
        open_cache(world, bids);
}

FUNCTION void close_deposits(const World *world, Deposits *deposits) {
#if QUEUE_ROWS
    empty_queue(world, &deposits->queue);
#endif
    if (HAS(world, VOLUME))
        close_cache(world);
}
