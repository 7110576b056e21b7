/* The kernel's main loop: hand photons to lanes, let them fly, and attend to those that wait. */

enum { DRAWS_A_ROUND = 16 };
/* As Photon.draws: the lane's photon has missed the body, and it will take another. */
enum { SPENT = 2 * MAX_DRAWS };

/* Photon numbers that a work-item has taken and not yet started. */
typedef struct {
    u64 next;
    u32 left, stride;
} Tickets;

typedef struct {
    Photon photons[ITEM_LANES];
    Tickets tickets;
} Parked;
typedef char ParkedFits[sizeof(Parked) <= sizeof(char[ITEM_LANES][PARKED_BYTES]) ? 1 : -1];

FUNCTION bool take_number(World *world, Tickets *tickets, bool *sold_out, u64 *number) {
    if (TICKETS_AT_ONCE == 1 || !tickets->left) {
        u32 ticket = *sold_out ? ~0U : add_u32(&world->control->next_ticket, TICKETS_AT_ONCE);
        *sold_out = ticket >= world->params->tickets;
        if (*sold_out)
            return false;
        u32 left = world->params->tickets - ticket;
        tickets->next = world->params->first_photon + (u64)ticket * world->params->photon_step;
        tickets->left = left < TICKETS_AT_ONCE ? left : TICKETS_AT_ONCE;
        tickets->stride = world->params->photon_step;
    }
    *number = tickets->next;
    tickets->next += tickets->stride;
    tickets->left--;
    return true;
}

/* A photon that keeps missing draws again in later rounds, so that a launch stays short. */
FUNCTION void refill(World *world, int lane, Photon *p, Tickets *tickets, bool *sold_out) {
    u64 number;
    if (HAS(world, SOURCES) && p->draws == SPENT)
        p->draws = 0;
    if (!p->draws && glows(world, p)) {
        change_band(world, p);
    } else if (!p->draws) {
        if (HAS(world, IMPORTANCE) && take_branch(world, lane, p))
            return;
        if (!take_number(world, tickets, sold_out, &number))
            return;
        number_photon(world, p, number);
    }
    bool draws_once = HAS(world, SOURCES) && world->params->misses_are_spent && !glows(world, p);
    do
        p->alive = try_to_launch(world, p);
    while (!p->alive && !draws_once && ++p->draws % DRAWS_A_ROUND);
    if (p->alive) {
        p->draws = 0;
        begin_leg(world, p);
        if (HAS(world, IMPORTANCE)) /* so that it meets the window at once */
            p->leg = 0;
    } else if (draws_once) {
        p->draws = SPENT;
    } else if (p->draws >= MAX_DRAWS) {
        raise_u32(&world->control->gave_up, 1);
        world->halt = true;
    }
}

FUNCTION void resume_lane(const World *world, Flights *f, int lane, const Photon *p) {
    put_lane(world, f, lane, p);
    if (HAS(world, BRICKS))
        SET(f->brick_cell, lane, GET(in_bricks(world, word(p->voxel)), 0));
    if (HAS(world, JACOBIAN))
        put_replay(world, f, lane, p);
}

/* Returns whether any lane of a vector still holds a photon. The scalar code counts the lanes
 * through all of the work-item's vectors, and this one's begin at `first`. */
FUNCTION bool attend_lanes(World *world, Flights *f, Photon *photons, int first, Tickets *tickets,
                           bool *sold_out) {
    Mask leg_flown = unless(unless(all_lanes(true), wide_less(f->flown, f->leg)), leaving(f));
    Mask busy = unless(flying(world, f), leg_flown);
    Mask waiting = unless(all_lanes(true), busy);
    bool occupied = any_lane(busy);
    if (any_lane(waiting))
        stop_at_face(world, f, unless(waiting, in_medium(world, f)));
    if (HAS(world, TRACK_TALLIES))
        score_tracks(world, f, photons, waiting, wide_pick(leg_flown, wide(0), f->visit));
    Word flown_lanes = word_pick(leg_flown, word(1), word(0));
    FOR_LANES (lane, waiting) {
        Photon *p = &photons[lane];
        take_lane(world, f, lane, p);
        bool flown = GET(flown_lanes, lane) != 0;
        ROLLED
        for (u32 steps = world->params->surface_steps;; steps--) {
            if (p->alive)
                attend(world, first + lane, p, flown);
            /* A lane may fill only one row of detected photons in a round. */
            steps = p->alive ? steps : 1;
            if (!p->alive)
                refill(world, first + lane, p, tickets, sold_out);
            flown = HAS(world, SURFACES) && p->alive && keep_to_side(world, first + lane, p);
            if (!flown || steps <= 1)
                break;
        }
        resume_lane(world, f, lane, p);
        occupied = occupied || p->alive || p->draws;
    }
    return occupied;
}

FUNCTION bool scatter_all(World *world, Flights *f, Photon *photons) {
    bool any = false;
    for (int v = 0; v < VECTORS; v++)
        any |= scatter(world, f + v, photons + v * LANES);
    return any;
}

FUNCTION bool cross_all(World *world, Flights *f, Photon *photons, Deposits *deposits,
                        const Reals *slopes) {
    bool any = false;
    for (int v = 0; v < VECTORS; v++)
        any |= cross_face(world, f + v, photons + v * LANES, deposits, slopes[v]);
    return any;
}

/* Events are left to gather for some passes, so that more lanes share the cost of their code. */
FUNCTION void fly(World *world, Flights *f, Photon *photons, Deposits *deposits) {
#ifdef TARGET_NVIDIA
    /* If mua were first read in the loop, OpenCL would wait there for the next label too. */
    f->mua = f->mua + wide(0);
#endif
    begin_round(deposits);
    ROLLED
    for (u32 pass = world->params->passes; pass; pass--) {
        prepare_pass(world, deposits);
        REPEAT(SCATTERS_OF(world), scatter_all(world, f, photons));
        Reals slopes[VECTORS];
        for (int v = 0; v < VECTORS; v++)
            slopes[v] = slopes_of(reals_per_edges(world, f[v].direction));
        REPEAT(CROSSINGS_OF(world), cross_all(world, f, photons, deposits, slopes));
    }
    end_round(world, deposits);
}

KERNEL void WALK_BOUNDS walk(ITEM Params params, GLOBAL const u8 *labels,
                             GLOBAL const u32 *voxel_data, GLOBAL const u32 *tables,
                             GLOBAL MainWord *main_words, GLOBAL u64 *faint_words,
                             GLOBAL u64 *high_words, GLOBAL Control *control, GLOBAL u32 *history,
                             GLOBAL u32 *detected, GLOBAL u32 *points,
                             GLOBAL const u32 *cache_choice, GLOBAL u32 *branches,
                             GLOBAL const u32 *cuts, GLOBAL Parked *all_parked) {
    GROUP_MEMORY(cache);
    World here = {PARAMS_ADDRESS(params),
                  labels,
                  voxel_data,
                  tables,
                  main_words,
                  faint_words,
                  high_words,
                  control,
                  history,
                  detected,
                  points,
                  branches,
                  cuts,
                  cache,
                  scramble(params.seed),
                  ITEM_INDEX,
                  false,
                  false,
                  0};
    World *world = &here;
    if (HAS(world, LAYERS))
        world->faint += (u64)(world->item & (params.faint_copies - 1)) * params.faint_stride;
    Deposits deposits;
    open_deposits(world, &deposits, cache_choice);

    GLOBAL Parked *parked = all_parked + world->item;
#ifdef SCARCE_REGISTERS
    Photon *photons = parked->photons; /* what only events need stays in memory */
#else
    Photon photons[ITEM_LANES];
#endif

    Flights flights[VECTORS] = {0};
    Tickets tickets = parked->tickets;
    for (int i = 0; i < ITEM_LANES; i++) {
        photons[i] = parked->photons[i];
        forget_unused(world, &photons[i]);
        resume_lane(world, &flights[i / LANES], i % LANES, &photons[i]);
    }

    bool sold_out = INDEX_IN_GROUP >= params.takers;
    bool occupied;
    u32 rounds = 0;
    for (;;) {
        world->params = PARAMS_ADDRESS(params);
        occupied = false;
        for (int v = 0; v < VECTORS; v++)
            occupied |= attend_lanes(world, flights + v, photons + v * LANES, v * LANES, &tickets,
                                     &sold_out);
        bool pause = world->halt || (sold_out && !params.drain) || rounds == params.rounds;
        if (warp_any(pause) || !warp_any(occupied))
            break;
        world->params = PARAMS_ADDRESS(params);
        fly(world, flights, photons, &deposits);
        rounds++;
    }

    for (int i = 0; i < ITEM_LANES; i++) {
        take_lane(world, &flights[i / LANES], i % LANES, &photons[i]);
        forget_unused(world, &photons[i]);
        if (HAS(world, IMPORTANCE) && params.bank.shares)
            share_branches(world, i, &photons[i]);
        parked->photons[i] = photons[i];
    }
    if (TICKETS_AT_ONCE > 1)
        parked->tickets = tickets;
    if (occupied || (TICKETS_AT_ONCE > 1 && tickets.left))
        add_u32(&control->unfinished, 1);
    if (HAS(world, IMPORTANCE) && world->branches_made)
        add_u32(&control->branches, world->branches_made);
    raise_u32(&control->rounds, rounds);
    close_deposits(world, &deposits);
}
