/* Replay: a detected photon runs again from its number, and marks each voxel that it passes with
 * the weight that it had at the detector. */

FUNCTION GLOBAL const Replayed *replayed_row(const World *world, const Photon *p) {
    return TABLE(world, Replayed, replay) + p->replayed;
}

/* Turns the photon's place in the list into the number that it had in the first run. */
FUNCTION void recall_number(const World *world, Photon *p) {
    p->replayed = (u32)p->number;
    GLOBAL const Replayed *row = replayed_row(world, p);
    p->number = (u64)row->number_high << 32 | row->number_low;
}

/* Whether a scattering counts as its momentum transfer, and not as 1. */
FUNCTION bool marks_momentum(const World *world) {
    (void)world;
    return SCORE_OF(world) == SCORE_DETECTED_MOMENTUM ||
           (HAS(world, SCORES) && world->params->scores[1] == SCORE_DETECTED_MOMENTUM);
}

FUNCTION void mark_scatters(const World *world, Flights *f, Mask turned, Wide one_minus_cos) {
    Wide mark = marks_momentum(world) ? one_minus_cos : wide(1);
    f->marks = wide_pick(turned, f->marks + mark, f->marks);
}

/* Gives a lane what its visits are marked with, and where. */
FUNCTION void put_replay(const World *world, Flights *f, int lane, const Photon *p) {
    GLOBAL const Replayed *row = replayed_row(world, p);
    bool to_donor = HAS(world, SURFACES) && world->params->marks_donors;
    bool counts = p->alive && !(to_donor && p->label == world->params->cavity);
    SET(f->real_factor, lane, counts ? row->real : 0);
    SET(f->imaginary_factor, lane, counts ? row->imaginary : 0);
    if (HAS(world, SURFACES)) {
        bool moves = to_donor && counts && is_in_cut(world, p);
        SET(f->cut_voxel, lane, moves ? p->voxel : 0);
        SET(f->donor, lane, moves ? cut_number(world, p->cut)->donor[p->side] : 0);
    }
}

FUNCTION Word marked_voxels(const World *world, const Flights *f, Word voxel) {
    (void)world;
    return HAS(world, SURFACES) ? word_pick(word_equal(voxel, f->cut_voxel), f->donor, voxel)
                                : voxel;
}

/* The parts are several real scores, or those of a complex one. */
FUNCTION Wide sensitivity(const World *world, const Flights *f, u32 part, Wide path) {
    u32 score = HAS(world, SCORES) ? world->params->scores[part] : SCORE_OF(world);
    Wide amount = score == SCORE_DETECTED_PATH ? path : f->marks;
    if (score == SCORE_DETECTED_D_MUS)
        amount = wide_fma(f->marks, f->free_path * LOG2_E, wide(0) - path);
    return amount * (part && !HAS(world, SCORES) ? f->imaginary_factor : f->real_factor);
}
