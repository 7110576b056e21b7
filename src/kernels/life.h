/* A photon's life between its flights: legs, events and the end. */

#define LONGEST_LEG 256.0f       /* voxels */
#define FREE_PATHS_A_LEG 2048.0f /* keeps a free path well above the rounding of `flown` */
#define NEGLIGIBLE 0x1p-100f     /* of a full weight: 2^-46 of the tally's last place */
#define SAFE_FREE_PATHS 2.0f     /* a shorter leg would gain nothing over a single flight */
#define ROULETTE_ODDS 10.0f
#define LN_2 0.69314718f

/* Taking the losses of many faint visits from the weight one by one would round them away, so
 * they are summed apart until they amount to something. */
FUNCTION void settle_weight(const World *world, Photon *p) {
    if (fabsf(p->absorbed) * 256 < fabsf(p->base_weight)) {
        p->weight = p->base_weight - p->absorbed;
        return;
    }
    if (fabsf(p->weight) < NEGLIGIBLE * world->params->full_weight)
        p->weight = 0;
    rebase_weight(world, p);
}

/* The events of a leg are its expected scatterings, its length in voxels, and its end. */
FUNCTION void end_leg(const World *world, Photon *p) {
    p->clock += ticks_of(p->flown * p->optics.n);
    u32 events = (u32)fused(p->flown, fused(LN_2, fast_rcp(p->optics.free_path), 1), 1.5f);
    p->events_left -= events < p->events_left ? events : p->events_left;
    if (HAS(world, DETECT))
        p->medium_path += p->flown;
    if (HAS(world, FLUORESCENCE))
        count_toward_mark(world, p);
    p->flown = 0;
    settle_weight(world, p);
    aim_at_gate(world, p);
}

/* The next leg ends with the last gate at the latest. */
FUNCTION void begin_leg(const World *world, Photon *p) {
    float longest = HAS(world, VOXEL_MEDIA)
                        ? world->params->longest_leg
                        : lesser(LONGEST_LEG, FREE_PATHS_A_LEG * p->optics.free_path);
    p->leg = lesser(longest, path_until(p, world->params->end_time));
    if (HAS(world, FLUORESCENCE))
        p->leg = lesser(p->leg, path_to_mark(world, p));
    if (HAS(world, TRACK_TALLIES)) {
        p->tracked = 0;
        p->track_weight = in_reading_units(world, weight_at_end(p));
    }
    if (HAS(world, SURFACES))
        p->surface_distance = FAR_AWAY;
    p->seen = p->label;
    aim_at_gate(world, p);
}

FUNCTION int reason_to_end(const World *world, const Photon *p) {
    if (p->clock >= world->params->end_time)
        return ENERGY_OUT_OF_TIME;
    bool recorded = HAS(world, DETECT) || HAS(world, TRAJECTORIES) || HAS(world, JACOBIAN);
    if (!p->events_left || (p->weight == 0 && !(recorded && world->params->follows_dark_photons)))
        return ENERGY_CUT_SHORT;
    return LIVES;
}

/* A collision in the modes that the frequent step does not know. */
FUNCTION void collide(World *world, int lane, Photon *p) {
    float one_minus_cos =
        HAS(world, POLARISED) ? scatter_polarised(world, p) : deflect_photon(world, p);
    p->turn = 0;
    p->scatters++;
    p->momentum += one_minus_cos;
    p->marks += marks_momentum(world) ? one_minus_cos : 1;
    if (HAS(world, TRAJECTORIES))
        record_point(world, p, 0, weight_at_end(p));

    u32 label = HAS(world, MIXED) ? label_here(world, p) : 0;
    if (label)
        enter_medium(world, lane, p, label, optics_at(world, p, p->voxel, label));
}

/* A reflection or a refraction is a corner of the trajectory. An escape is its end anyway. */
FUNCTION void record_turn(World *world, Photon *p, Vector before, Fate fate) {
    Vector after = p->direction;
    if (HAS(world, TRAJECTORIES) && fate.account == LIVES &&
        (after.x != before.x || after.y != before.y || after.z != before.z))
        record_point(world, p, 0, p->weight);
}

/* The photon has flown its whole leg without meeting another medium. */
FUNCTION Fate finish_leg(World *world, int lane, Photon *p) {
    bool at_surface = is_in_cut(world, p) && p->flown >= p->surface_distance;
    bool at_interface = p->turn == 0 && is_at_interface(world, p);
    bool collides = HAS(world, SCALAR_COLLISIONS) && p->turn != 0;
    /* The visit goes on into the next leg, unless it has grown long or its medium may change. */
    bool visit_ends = at_surface || at_interface || HAS(world, MIXED) || p->visit >= LONGEST_LEG ||
                      p->visit >= FREE_PATHS_A_LEG * p->optics.free_path || mark_rate(world, p) > 0;
    end_leg(world, p);
    Fate fate = fate_of(reason_to_end(world, p));
    if (visit_ends || fate.account != LIVES)
        close_visit(world, p);
    if (fate.account == LIVES && collides) {
        collide(world, lane, p);
    } else if (fate.account == LIVES && (at_surface || at_interface)) {
        Vector before = p->direction;
        fate = at_surface ? meet_surface(world, lane, p) : meet_interface(world, lane, p);
        record_turn(world, p, before, fate);
    }
    return fate;
}

FUNCTION Fate finish_at_face(World *world, int lane, Photon *p) {
    end_leg(world, p);
    Vector before = p->direction;
    Fate fate = meet_face(world, lane, p);
    record_turn(world, p, before, fate);
    return fate.account == LIVES ? fate_of(reason_to_end(world, p)) : fate;
}

/* One in ten survives with ten times the weight. The gain is booked, not deposited. */
FUNCTION Fate play_roulette(const World *world, Photon *p) {
    while (fabsf(p->weight) < world->params->min_weight) {
        if (side_uniform(p->stream.x, p->stream.carry + ++p->roulettes) * ROULETTE_ODDS >= 1)
            return fate_of(ENERGY_ROULETTE_LOSS);
        book_energy(world, p, ENERGY_ROULETTE_GAIN, p->weight * (ROULETTE_ODDS - 1));
        scale_weight(world, p, ROULETTE_ODDS);
    }
    return fate_of(LIVES);
}

/* The voxel that holds the reflectance of a photon that has escaped; 0 if none can. */
FUNCTION u32 outlet_of(const World *world, const Photon *p) {
    if (is_in_cut(world, p))
        return cut_number(world, p->cut)->outlet;
    return HAS(world, SURFACES) && label_at(world, p->voxel) ? 0 : p->voxel;
}

FUNCTION void end_life(World *world, int lane, Photon *p, Fate fate) {
    if (!(HAS(world, IMPORTANCE) && p->is_copy))
        book_energy(world, p, ENERGY_LAUNCHED, p->launch_weight);
    book_energy(world, p, ENERGY_ABSORBED, p->absorbed_before + p->absorbed);
    book_energy(world, p, fate.account, p->weight);
    bool into_void = fate.account == ENERGY_ESCAPED_INSIDE;
    if (HAS(world, REFLECTANCE) && into_void && p->weight > 0) {
        u32 outlet = outlet_of(world, p);
        if (!HAS(world, SURFACES) || outlet)
            score_part(world, p, gate_at(world, p->clock), 0, outlet,
                       p->weight * score_scale(world, p, 0), p->stream.x);
    }
    file_absorption(world, p);
    bool escapes = fate.account >= ENERGY_ESCAPED && fate.account <= ENERGY_ESCAPED_INSIDE;
    if (HAS(world, ESCAPE_TALLIES) && escapes)
        score_escapes(world, lane, p, fate.normal);
    if (HAS(world, DETECT) && escapes)
        detect(world, lane, p, fate.account, fate.normal);
    if (HAS(world, TRAJECTORIES)) {
        /* Roulette can end a photon in mid-flight, where it entered the voxel. */
        record_point(world, p, p->visit, p->weight);
        book_count(world, p, COUNT_TRAJECTORY_POINTS, p->points);
    }
    p->alive = false;
}

/* Attends to a living photon that waits: at a face, at the end of its leg, or for roulette. */
FUNCTION void attend(World *world, int lane, Photon *p, bool leg_flown) {
    Fate fate = fate_of(LIVES);
    bool at_face = p->seen != p->label;
    if (at_face)
        fate = finish_at_face(world, lane, p);
    else if (leg_flown)
        fate = finish_leg(world, lane, p);
    if (HAS(world, ROULETTE) && fate.account == LIVES)
        fate = play_roulette(world, p);

    if (HAS(world, IMPORTANCE) && fate.account == LIVES) {
        begin_leg(world, p);
        if (!pass_window(world, lane, p))
            fate = fate_of(ENERGY_ROULETTE_LOSS);
    }

    if (fate.account != LIVES)
        end_life(world, lane, p, fate);
    else if (!HAS(world, IMPORTANCE) && (at_face || leg_flown))
        begin_leg(world, p);
}

/* Keeps a new leg in a cut voxel short of the surface. Far from it, any path shorter than the
 * distance is safe. Near it, the leg is a single flight, whose direction is known. True if that
 * flight has ended in the voxel, so that the photon can be attended to again at once. */
FUNCTION bool keep_to_side(World *world, int lane, Photon *p) {
    if (!is_in_cut(world, p) || p->flown != 0 || !(p->leg > 0))
        return false;
    float distance = sign_of_side(p) * field_at(cut_number(world, p->cut), p->end);
    if (distance > SAFE_FREE_PATHS * p->optics.free_path) {
        p->leg = lesser(p->leg, distance);
        return false;
    }
    if (p->turn != 0)
        collide(world, lane, p);
    p->surface_distance = path_to_surface(world, p);
    p->leg = lesser(p->leg, p->surface_distance);
    draw_last_flight(world, p);
    return greater(fabsf(p->end.x), greater(fabsf(p->end.y), fabsf(p->end.z))) <= 0.5f;
}
