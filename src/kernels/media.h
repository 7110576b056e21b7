/* Which medium a photon is in, and its sums for each medium. */

FUNCTION float without_label(u32 bits) { return bits_float(bits & ~(u32)EMBEDDED_MASK); }

FUNCTION Optics optics_of_label(const World *world, const Photon *p, u32 label) {
    return TABLE(world, Optics, media)[media_row(world, p, label)];
}

/* A voxel's own optics are all of Optics, or its first two words. */
FUNCTION Optics optics_at(const World *world, const Photon *p, u32 voxel, u32 label) {
    if (HAS(world, VOXEL_G_N) && label)
        return ((GLOBAL const Optics *)world->voxel_data)[voxel];
    Optics optics = optics_of_label(world, p, label);
    /* A voxel of the outside has an index of its own too. The wall has none. */
    if (HAS(world, VOXEL_G_N) && world->voxel_data[(u64)voxel * 4 + 3])
        optics.n = bits_float(world->voxel_data[(u64)voxel * 4 + 3]);
    if (HAS(world, VOXEL_MEDIA) && label) {
        /* If they are all that a crossing reads, they are in the tally's order. */
        u64 place = HAS(world, EMBEDDED_LABELS) ? GET(in_bricks(world, word(voxel)), 0) : voxel;
        optics.mua = without_label(world->voxel_data[place * 2]);
        optics.free_path = without_label(world->voxel_data[place * 2 + 1]);
    }
    return optics;
}

/* The label at the photon's place. A mixed voxel draws one of its two. */
FUNCTION u32 label_here(const World *world, Photon *p) {
    u32 label = label_at(world, p->voxel);
    if (HAS(world, MIXED) && label != wall_label(world)) {
        u32 mixture = world->voxel_data[p->voxel];
        if (next_uniform(&p->stream) * 32767 < (float)(mixture >> 8))
            return mixture & 0xff;
    }
    if (HAS(world, SURFACES) && label == cut_label(world)) {
        p->cut = find_cut(world, p->voxel);
        p->cut_voxel = p->voxel;
        GLOBAL const CutVoxel *cut = cut_number(world, p->cut);
        float field = field_at(cut, p->end);
        p->side = field > 0;
        if (fabsf(field) < ON_SURFACE && cut->label[p->side] != p->label &&
            cut->label[!p->side] == p->label)
            p->side = !p->side;
        return cut->label[p->side];
    }
    return label;
}

/* Those of a label on one side of the photon's voxel. The side matters only if the voxel is cut. */
FUNCTION Optics optics_on_side(const World *world, const Photon *p, u32 side, u32 label) {
    if (!HAS(world, VOXEL_MEDIA) || !is_in_cut(world, p))
        return optics_at(world, p, p->voxel, label);
    if (label == world->params->cavity)
        return optics_of_label(world, p, label);
    return optics_at(world, p, cut_number(world, p->cut)->donor[side], label);
}

enum { HISTORY_PATH, HISTORY_SCATTERS, HISTORY_MOMENTUM };

FUNCTION GLOBAL u32 *history_word(const World *world, int lane, u32 kind, u32 medium) {
    u32 own = world->item * ITEM_LANES + (u32)lane;
    return world->history + (u64)(kind * world->params->media + medium) * world->params->lanes +
           own;
}

FUNCTION u32 history_rows(const World *world) {
    u32 kinds = HAS(world, MOMENTUM) ? 3 : HAS(world, SCATTER_COUNT) ? 2 : 1;
    return HAS(world, DETECT) ? kinds * world->params->media : 0;
}

FUNCTION void add_to_history(GLOBAL u32 *sum, float amount) {
    *sum = float_bits(bits_float(*sum) + amount);
}

/* Files away the sums of the medium that the photon leaves. They go to memory only now, so a photon
 * that stays in one medium and misses the detectors never touches it. */
FUNCTION void file_history(const World *world, int lane, Photon *p) {
    if (!HAS(world, DETECT) || !world->params->media)
        return;
    u32 stale_rows = p->has_history ? 0 : history_rows(world);
    ROLLED
    for (u32 row = 0; row < stale_rows; row++)
        *history_word(world, lane, 0, row) = 0;
    p->has_history = true;

    if (HAS(world, SURFACES) && p->label == world->params->cavity) { /* it has no column */
        p->medium_path = 0;
        return;
    }
    u32 medium = p->label - 1;
    add_to_history(history_word(world, lane, HISTORY_PATH, medium), p->medium_path);
    p->medium_path = 0;
    if (HAS(world, SCATTER_COUNT)) {
        *history_word(world, lane, HISTORY_SCATTERS, medium) += p->scatters - p->scatters_before;
        p->scatters_before = p->scatters;
    }
    if (HAS(world, MOMENTUM)) {
        add_to_history(history_word(world, lane, HISTORY_MOMENTUM, medium), p->momentum);
        p->momentum = 0;
    }
}

FUNCTION float path_in(const World *world, int lane, u32 medium) {
    return bits_float(*history_word(world, lane, HISTORY_PATH, medium));
}

/* A history of k scatterings in a path L has the probability mus^k exp(-mus L), so the derivative
 * of its logarithm by mus is k / mus - L (Hayakawa et al., 2001). */
FUNCTION float slope_by_mus(const World *world, int lane, const Photon *p, u32 medium) {
    float scatters = (float)*history_word(world, lane, HISTORY_SCATTERS, medium);
    return fused(scatters, optics_of_label(world, p, medium + 1).free_path * LOG2_E,
                 -path_in(world, lane, medium));
}

FUNCTION void file_absorption(const World *world, Photon *p) {
    if (!HAS(world, LABEL_TALLIES))
        return;
    float amount = in_reading_units(world, p->medium_absorbed + p->absorbed);
    p->medium_absorbed = -p->absorbed;
    ROLLED
    for (u32 i = world->params->first_by_label; i < world->params->binned; i++)
        add_to_row(world, p, TABLE(world, Binned, binned)[i].first_cell + p->label - 1, amount,
                   p->stream.x);
}

FUNCTION void enter_medium(const World *world, int lane, Photon *p, u32 label, Optics optics) {
    if (label != p->label) {
        file_history(world, lane, p);
        file_absorption(world, p);
    }
    p->label = label;
    p->optics = optics;
}
