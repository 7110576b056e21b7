/* What a visit adds to the volume, and to which gate. */

FUNCTION u32 block_of(const World *world, const Photon *p, u32 pattern, int gate) {
    return p->first_block + (pattern * world->params->gates + (u32)gate) * world->params->parts;
}

FUNCTION i64 start_of_gate(const World *world, u32 gate) {
    return world->params->gate_start + gate * world->params->gate_width +
           high_product(gate, world->params->gate_fraction);
}

/* The gate of a time: -1 before the first, and the last one for all later times. */
FUNCTION int gate_at(const World *world, i64 time) {
    if (time < world->params->gate_start)
        return -1;
    u32 gate = 0;
    ROLLED
    for (u32 later = world->params->gates; later - gate > 1;) {
        u32 middle = (gate + later) / 2;
        bool reached = start_of_gate(world, middle) <= time;
        gate = reached ? middle : gate;
        later = reached ? later : middle;
    }
    return (int)gate;
}

/* Follows a change of the gate, the clock or the medium. */
FUNCTION void aim_at_gate(const World *world, Photon *p) {
    if (HAS(world, BLOCKS))
        p->offset = HAS(world, GAPS) && p->gate < 0
                        ? NOWHERE
                        : block_offset(world, block_of(world, p, 0, p->gate));
    if (HAS(world, GATES)) {
        i64 edge = start_of_gate(world, (u32)(p->gate + 1));
        p->gate_end = p->gate + 1 < (int)world->params->gates ? path_until(p, edge) : FAR_AWAY;
    }
}

/* Adds to one of a gate's parts: the real or the imaginary part of a score, or one of several
 * scores. */
FUNCTION void score_part(const World *world, const Photon *p, int gate, u32 part, u32 voxel,
                         float amount, u32 noise) {
    u32 cell = cell_of(world, voxel);
    if (gate < 0 || (HAS(world, MESH) && cell == NOWHERE))
        return;
    for (u32 pattern = 0; pattern < pattern_count(world); pattern++) {
        u32 offset =
            HAS(world, BLOCKS) ? block_offset(world, block_of(world, p, pattern, gate) + part) : 0;
        if (offset != NOWHERE)
            deposit(world, offset + cell, pattern_share(world, p, pattern) * amount, noise);
    }
}

FUNCTION u32 part_count(const World *world) {
    return HAS(world, SCALAR_SCORES) || HAS(world, SCORES) ? world->params->parts : 1;
}

/* Fluence, absorbed weight, or the path at the weight of the voxel's entrance. */
FUNCTION Wide amount_of(u32 score, Wide fluence, Wide mua, Wide entry_weight, Wide path) {
    if (score == SCORE_ABSORPTION)
        return fluence * mua;
    return score == SCORE_PATH_LENGTH ? entry_weight * path : fluence;
}

/* Each of several scores and cases has the unit that it would have alone, and so the same bits. */
FUNCTION float score_scale(const World *world, const Photon *p, u32 part) {
    if (HAS(world, SPECTRA))
        return spectrum_of(world, p)->score_scales[HAS(world, SCORES) ? part : 0];
    return HAS(world, SCORES) ? world->params->score_scales[part] : 1;
}

FUNCTION Wide score_scales(const World *world, const Flights *f, const Photon *photons, u32 part) {
    if (!HAS(world, SPECTRA))
        return wide(score_scale(world, photons, part));
    Wide scales = f->score_scale;
    FOR_LANES (lane, all_lanes(part > 0))
        SET(scales, lane, score_scale(world, &photons[lane], part));
    return scales;
}

FUNCTION Wide scored_amount(const World *world, u32 part, Wide fluence, Wide mua, Wide entry_weight,
                            Wide path) {
    (void)world;
    return amount_of(HAS(world, SCORES) ? world->params->scores[part] : SCORE_OF(world), fluence,
                     mua, entry_weight, path);
}

/* A gate's edge splits the deposit, never the flight, so the gates do not change a history. */
RARE void score_visit(const World *world, Photon *p, Visit rest) {
    float entry_weight = rest.weight;
    for (;;) {
        Visit piece = rest;
        bool split = HAS(world, GATES) && rest.start + rest.path > p->gate_end;
        if (split)
            piece.path = lesser(greater(p->gate_end - rest.start, 0), rest.path);
        Attenuated after = attenuate_visit(piece);
        Phasor phasor = HAS(world, COMPLEX) ? complex_fluence(world, p, piece) : phasor_of(0, 0);
        for (u32 part = 0; part < part_count(world); part++) {
            float amount = part ? phasor.im : phasor.re;
            if (!HAS(world, COMPLEX))
                amount = GET(scored_amount(world, part, after.fluence, wide(piece.mua),
                                           wide(entry_weight), wide(piece.path)),
                             0);
            score_part(world, p, p->gate, part, piece.voxel, amount * score_scale(world, p, part),
                       piece.noise);
        }
        if (!split)
            return;
        rest.start += piece.path;
        rest.path -= piece.path;
        rest.weight = GET(after.weight, 0);
        p->gate++;
        aim_at_gate(world, p);
    }
}

FUNCTION void score_one_by_one(const World *world, Flights *f, Photon *photons, Mask mask,
                               Word voxel, Wide start, Wide path) {
    FOR_LANES (lane, mask) {
        Visit visit = {GET(voxel, lane),     GET(start, lane),  GET(path, lane),
                       GET(f->weight, lane), GET(f->mua, lane), GET(f->streams.x, lane)};
        score_visit(world, &photons[lane], visit);
        put_gate(world, f, lane, &photons[lane]);
    }
}

/* The lanes whose voxels are in the tally's region, and whose gates are on the device. */
FUNCTION Mask in_tally(const World *world, const Flights *f, Mask mask, Word cell) {
    (void)world;
    if (HAS(world, MESH))
        mask = unless(mask, word_equal(cell, word(NOWHERE)));
    return HAS(world, GAPS) ? unless(mask, word_equal(f->offset, word(NOWHERE))) : mask;
}

FUNCTION Word in_gate(const World *world, const Flights *f, Word cell) {
    (void)world;
    return HAS(world, BLOCKS) ? cell + f->offset : cell;
}

FUNCTION Mask outlasts_gate(const World *world, const Flights *f, Wide start, Wide path) {
    (void)world;
    return HAS(world, GATES) ? wide_less(f->gate_end, start + path) : all_lanes(false);
}

/* score_visit for the lanes of the mask. `after` is for the whole visits. */
FUNCTION void score_lanes(const World *world, Flights *f, Photon *photons, Deposits *deposits,
                          Mask mask, Word cell, Wide start, Wide path, Attenuated after) {
    for (Wide weight = f->weight;;) {
        Mask split = both(mask, outlasts_gate(world, f, start, path));
        Wide piece = wide_pick(split, wide_min(wide_max(f->gate_end - start, wide(0)), path), path);
        if (HAS(world, GATES))
            after = attenuate(mask, weight, f->mua, piece);
        for (u32 part = 0; part < (HAS(world, SCORES) ? world->params->parts : 1); part++)
            deposit_lanes(world, deposits, in_tally(world, f, mask, cell),
                          in_gate(world, f, cell) + part * world->params->block_cells,
                          scored_amount(world, part, after.fluence, f->mua, f->weight, piece) *
                              score_scales(world, f, photons, part),
                          f->streams.x);
        if (!any_lane(split))
            return;
        mask = split;
        start = start + piece;
        path = path - piece;
        weight = after.weight;
        FOR_LANES (lane, split) {
            photons[lane].gate++;
            aim_at_gate(world, &photons[lane]);
            put_gate(world, f, lane, &photons[lane]);
        }
    }
}

/* One photon's visit in a replay. With shared patterns, this is how every visit is marked. */
RARE void mark_visit(const World *world, const Photon *p, u32 voxel, float path, float marks,
                     u32 noise) {
    Flights f = {0};
    f.marks = wide(marks);
    f.free_path = wide(p->optics.free_path);
    put_replay(world, &f, 0, p);
    for (u32 part = 0; part < world->params->parts; part++)
        score_part(world, p, p->gate, part, GET(marked_voxels(world, &f, word(voxel)), 0),
                   GET(sensitivity(world, &f, part, wide(path)), 0), noise);
}

FUNCTION void mark_visits(const World *world, Flights *f, Photon *photons, Deposits *deposits,
                          Mask mask, Word voxel, Wide path) {
    if (HAS(world, SCALAR_SCORES)) {
        FOR_LANES (lane, mask) {
            photons[lane].optics.free_path = GET(f->free_path, lane);
            mark_visit(world, &photons[lane], GET(voxel, lane), GET(path, lane),
                       GET(f->marks, lane), GET(f->streams.x, lane));
        }
    } else {
        Word cell = cells_of(world, marked_voxels(world, f, voxel));
        ROLLED
        for (u32 part = 0; part < world->params->parts; part++) {
            Wide amount = sensitivity(world, f, part, path);
            deposit_lanes(world, deposits,
                          unless(in_tally(world, f, mask, cell), wide_equal(amount, wide(0))),
                          in_gate(world, f, cell) + part * world->params->block_cells, amount,
                          f->streams.x);
        }
    }
    f->marks = wide_pick(mask, wide(0), f->marks);
}

/* The lanes that end no visit have a path of 0, which changes nothing. */
FUNCTION void absorb(Flights *f, Attenuated after) {
    f->absorbed = wide_fma(after.fluence, f->mua, f->absorbed);
    f->weight = after.weight;
}

/* Ends the visits of the mask, which began at `start` and ran for `path`. `cell` is the voxel's if
 * each has one. */
FUNCTION void close_visits(const World *world, Flights *f, Photon *photons, Deposits *deposits,
                           Mask mask, Word voxel, Word cell, Wide start, Wide path) {
    if (HAS(world, JACOBIAN))
        mark_visits(world, f, photons, deposits, mask, voxel, path);
    else if (HAS(world, VOLUME) && HAS(world, SCALAR_SCORES))
        score_one_by_one(world, f, photons, mask, voxel, start, path);
    if (!HAS(world, VOLUME) || HAS(world, SCALAR_SCORES) || HAS(world, JACOBIAN)) {
        absorb(f, attenuate(mask, f->weight, f->mua, path));
        return;
    }
    if (HAS(world, MESH))
        cell = cells_of(world, voxel);
    Attenuated after = attenuate_thin(f->weight, f->mua, path);
    Wide amount = scored_amount(world, 0, after.fluence, f->mua, f->weight, path);
    if (HAS(world, SPECTRA))
        amount = amount * f->score_scale;
    /* One branch for everything rare. Where light travels far, a faint amount is the commonest. */
    Mask rare = either(is_thick(f->mua, path), outlasts_gate(world, f, start, path));
    Mask tallied = in_tally(world, f, mask, cell);
    if (!HAS(world, SCORES) &&
        !UNLIKELY(any_lane(unless(mask, unless(is_ordinary(amount), rare))))) {
        absorb(f, after);
        add_lane_units(world, deposits, tallied, in_gate(world, f, cell), to_word(amount),
                       f->streams.x);
    } else if (!HAS(world, SCORES) && !any_lane(unless(mask, unless(is_faint(amount), rare)))) {
        absorb(f, after);
        deposit_faint(world, deposits, tallied, in_gate(world, f, cell), amount, f->streams.x);
    } else {
        after = attenuate(mask, f->weight, f->mua, path);
        score_lanes(world, f, photons, deposits, mask, cell, start, path, after);
        absorb(f, after);
    }
}

/* Ends the visit of a photon that has arrived at its flight's end. */
FUNCTION void close_visit(const World *world, Photon *p) {
    Visit visit = {p->voxel, p->flown - p->visit, p->visit, p->weight, p->optics.mua, p->stream.x};
    if (HAS(world, JACOBIAN))
        mark_visit(world, p, p->voxel, p->visit, p->marks, p->stream.x);
    else if (HAS(world, VOLUME))
        score_visit(world, p, visit);
    Attenuated after = attenuate_visit(visit);
    p->absorbed = fused(GET(after.fluence, 0), visit.mua, p->absorbed);
    p->weight = GET(after.weight, 0);
    p->visit = 0;
    p->marks = 0;
}
