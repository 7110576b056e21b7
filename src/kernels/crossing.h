/* The second frequent step: end a visit, and cross into the next voxel. */

/* The path for each voxel length along an axis; infinite along one that the photon does not move
 * on. */
FUNCTION Reals slopes_of(Reals v) {
    return reals_of(real_rcp(real_abs(x_of(v))), real_rcp(real_abs(y_of(v))),
                    real_rcp(real_abs(v.z)));
}

/* The path from one of the voxel's far planes to the flight's end; negative short of the plane. */
FUNCTION Real past_plane(Real end, Real slope) {
    return real_mul(real_sub(real_abs(end), real(0.5f)), slope);
}

FUNCTION Real within_voxel(Real x) {
    return real_neg(real_max(real_neg(real_max(x, real(-0.5f))), real(-0.5f)));
}

/* Cuts the flights of the mask back to the face that they have just crossed. */
FUNCTION void stop_at_face(const World *world, Flights *f, Mask mask) {
    Reals point =
        reals_moved(f->end, real_neg(narrow(f->visit)), reals_per_edges(world, f->direction));
    Reals inside =
        reals_of(within_voxel(x_of(point)), within_voxel(y_of(point)), within_voxel(point.z));
    f->end = reals_pick(mask, inside, f->end);
    f->flown = wide_pick(mask, wide_max(wide_min(f->flown - f->visit, f->leg), wide(0)), f->flown);
    f->visit = wide_pick(mask, wide(0), f->visit);
    f->turn = wide_pick(mask, wide(0), f->turn);
}

typedef struct {
    Wide mua, free_path;
} VoxelOptics;

/* Reads the label, and any optics of its own, of the voxel that a lane has entered. */
FUNCTION void read_voxel(const World *world, Flights *f, int lane, u32 voxel, u32 place,
                         VoxelOptics *own) {
    u64 pair = HAS(world, VOXEL_MEDIA) ? ((GLOBAL const u64 *)world->voxel_data)[place] : 0;
    u32 mua = (u32)pair;
    u32 free_path = (u32)(pair >> 32);
    SET(f->seen, lane,
        HAS(world, EMBEDDED_LABELS) ? (mua & EMBEDDED_MASK) << 4 | (free_path & EMBEDDED_MASK)
                                    : entry_at(world, voxel));
    SET(own->mua, lane, without_label(mua));
    SET(own->free_path, lane, without_label(free_path));
}

#ifdef ON_CPU
/* The lanes whose clearance has just run out will read one of three labels at their next crossings.
 * A large tally pushes the labels out of the caches, and all lanes would wait for each. */
FUNCTION void prefetch_labels(const World *world, const Flights *f, Mask clear, Word voxel) {
    const Grid *grid = &world->params->grid;
    Word along_y = voxel + word_pick(real_less(y_of(f->direction), real(0)),
                                     word(0 - grid->stride_y), word(grid->stride_y));
    Word along_z = voxel + word_pick(real_less(f->direction.z, real(0)), word(0 - grid->stride_z),
                                     word(grid->stride_z));
    FOR_LANES (lane, unless(clear, word_less(word(wall_label(world)), f->seen))) {
        __builtin_prefetch(world->labels + (u64)GET(voxel, lane) * grid->label_bytes);
        __builtin_prefetch(world->labels + (u64)GET(along_y, lane) * grid->label_bytes);
        __builtin_prefetch(world->labels + (u64)GET(along_z, lane) * grid->label_bytes);
    }
}
#endif

/* Updates Flights.seen in the lanes that have entered `voxel`. Returns those that had to read it.
 */
FUNCTION Mask look_around(const World *world, Flights *f, Mask mask, Word voxel, VoxelOptics *own) {
    if (HAS(world, SCALAR_FACES)) {
        f->seen = word_pick(mask, f->label ^ 1U, f->seen);
        return all_lanes(false);
    }
    if (HAS(world, CLEARANCE)) {
        Mask clear = both(mask, word_less(word(wall_label(world)), f->seen));
        f->seen = word_pick(mask, f->seen - (wall_label(world) + 1), f->seen);
        mask = unless(mask, clear);
#ifdef ON_CPU
        if (!HAS(world, VOXEL_MEDIA))
            prefetch_labels(world, f, clear, voxel);
#endif
    }
#ifdef ON_CPU
    if (LABEL_BITS_OF(world) < 8 && !HAS(world, VOXEL_MEDIA) && !HAS(world, CLEARANCE)) {
        f->seen = word_pick(mask, load_words(world->labels, voxel) & 0xffU, f->seen);
        return mask;
    }
#endif
    Word place = HAS(world, EMBEDDED_LABELS) && HAS(world, BRICKS) ? f->brick_cell : voxel;
    FOR_LANES (lane, mask)
        read_voxel(world, f, lane, GET(voxel, lane), GET(place, lane), own);
    return mask;
}

/* The rest of the flight keeps its optical depth in the new voxel. */
FUNCTION void adopt_voxel_optics(const World *world, Flights *f, Mask mask, VoxelOptics own) {
    f->mua = wide_pick(mask, own.mua, f->mua);
    Mask changed = unless(mask, wide_equal(own.free_path, f->free_path));
    if (!any_lane(changed))
        return;
    Wide rest = f->visit * wide_rcp(f->free_path) * own.free_path;
    Wide turn = f->turn;
    stop_at_face(world, f, changed);
    f->free_path = wide_pick(changed, own.free_path, f->free_path);
    start_flight(world, f, changed, rest, turn);
}

/* False if no lane has a face to cross. */
FUNCTION bool cross_face(const World *world, Flights *f, Photon *photons, Deposits *deposits,
                         Reals slopes) {
    /* The photon meets first the plane that it ends farthest past. One that runs along a face has
     * 0 x infinity there: real_max passes over a NaN in its first argument. */
    SETTLE_REALS(f->end);
    Real past_x = past_plane(x_of(f->end), x_of(slopes));
    Real past_y = past_plane(y_of(f->end), y_of(slopes));
    Real past_z = past_plane(f->end.z, slopes.z);
    Real past = real_max(past_x, real_max(past_y, real_max(past_z, real(0))));
    Mask mask = both(flying(world, f), real_less(real(0), past));
    if (!any_lane(mask))
        return false;

    Mask across_x = both(mask, real_equal(past_x, past));
    Mask across_y = both(unless(mask, across_x), real_equal(past_y, past));
    Mask across_z = unless(unless(mask, across_x), across_y);
    Real outside = real_pick(across_x, x_of(f->end), real_pick(across_y, y_of(f->end), f->end.z));
    Word stride = word_pick(across_x, word(1),
                            word_pick(across_y, word(world->params->grid.stride_y),
                                      word(world->params->grid.stride_z)));
    Mask backward = real_less(outside, real(0));
    Word voxel_step = word_pick(backward, word(0) - stride, stride);
    Word voxel = f->voxel;
    Word cell = HAS(world, BRICKS) ? f->brick_cell : voxel;
    f->voxel = word_now(word_pick(mask, voxel + voxel_step, voxel));
    if (HAS(world, BRICKS))
        f->brick_cell = word_pick(
            mask, stepped_in_bricks(cell, across_x, across_y, backward, voxel_step), cell);
    Real forward = real_copysign(real(1), outside);
    f->end.xy = pair_of(real_pick(across_x, real_sub(x_of(f->end), forward), x_of(f->end)),
                        real_pick(across_y, real_sub(y_of(f->end), forward), y_of(f->end)));
    f->end.z = real_pick(across_z, real_sub(f->end.z, forward), f->end.z);
    f->last_step = word_pick(mask, voxel_step, f->last_step);
    VoxelOptics own = {f->mua, f->free_path};
    if (HAS(world, LAYERS)) {
        Word step = word_pick(backward, word(~0U), word(1));
        f->index_x = word_pick(across_x, f->index_x + step, f->index_x);
        f->index_y = word_pick(across_y, f->index_y + step, f->index_y);
        f->index_z = word_pick(across_z, f->index_z + step, f->index_z);
        f->voxel = bin_cells(world, f->index_x, f->index_y, f->index_z);
    }
    Mask looked = HAS(world, LAYERS) ? mask : look_around(world, f, mask, f->voxel, &own);

    Wide visit = f->visit;
    f->visit = wide_now(wide_pick(mask, wide_min(widen(past), visit), visit));
    close_visits(world, f, photons, deposits, mask, voxel, cell, f->flown - visit,
                 wide_now(visit - f->visit));
    if (HAS(world, VOXEL_MEDIA) && HAS(world, TRACK_TALLIES))
        score_tracks(world, f, photons, mask, f->visit);
    if (HAS(world, VOXEL_MEDIA))
        adopt_voxel_optics(world, f, both(looked, in_medium(world, f)), own);
    return true;
}
