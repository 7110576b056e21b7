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

/* One complex score, or two real ones. */
FUNCTION Phasor sensitivity(const World *world, const Photon *p, Visit visit) {
    GLOBAL const Replayed *row = replayed_row(world, p);
    bool of_path = SCORE_OF(world) == SCORE_DETECTED_PATH;
    float amount = of_path ? visit.path : visit.marks;
    if (HAS(world, SCORES))
        return phasor_of(row->real * amount, row->real * (of_path ? visit.marks : visit.path));
    return phasor_of(row->real * amount, row->imaginary * amount);
}
