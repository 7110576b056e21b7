/* Replay: a detected photon runs again from its number, and marks each voxel that it passes with
 * the weight that it had at the detector. */

FUNCTION Replayed replayed_row(const World *world, const Photon *p) {
    return TABLE(world, Replayed, replay)[p->replayed];
}

/* Turns the photon's place in the list into the number that it had in the first run. */
FUNCTION void recall_number(const World *world, Photon *p) {
    p->replayed = (u32)p->number;
    Replayed row = replayed_row(world, p);
    p->number = (u64)row.number_high << 32 | row.number_low;
}

FUNCTION void mark_scatters(const World *world, Flights *f, Mask turned, Wide one_minus_cos) {
    (void)world;
    Wide mark = SCORE_OF(world) == SCORE_DETECTED_MOMENTUM ? one_minus_cos : wide(1);
    f->marks = wide_pick(turned, f->marks + mark, f->marks);
}

FUNCTION Phasor sensitivity(const World *world, const Photon *p, Visit visit) {
    Replayed row = replayed_row(world, p);
    float amount = SCORE_OF(world) == SCORE_DETECTED_PATH ? visit.path : visit.marks;
    return phasor_of(row.real * amount, row.imaginary * amount);
}
