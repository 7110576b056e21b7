/* Fluorescence: when a photon ends, it is launched once more, in the band of a fluorophore.
 *
 * Its path through fluorophores has *marks* at even steps from a random start, and each stands for
 * the light that is emitted along one step. One of them is kept, with a chance in proportion to
 * that light (a reservoir of one: Chao, 1982), and emits the sum of all. So every photon that meets
 * a fluorophore fluoresces, however little of it is absorbed. With importance sampling the chance
 * is also in proportion to the mark's *worth*, which is the importance there. */

FUNCTION GLOBAL const Fluor *fluor_of(const World *world, const Photon *p, u32 label) {
    return TABLE(world, Fluor, fluors) + media_row(world, p, label);
}

FUNCTION float mark_rate(const World *world, const Photon *p) {
    return HAS(world, FLUORESCENCE) && p->weight != 0 ? fluor_of(world, p, p->label)->mark_rate : 0;
}

FUNCTION float path_to_mark(const World *world, const Photon *p) {
    float rate = mark_rate(world, p);
    return rate > 0 ? p->to_mark * fast_rcp(rate) : FAR_AWAY;
}

/* For a leg that ends, once the clock has been brought up to date. */
FUNCTION void count_toward_mark(const World *world, Photon *p) {
    p->to_mark = fused(-p->flown, mark_rate(world, p), p->to_mark);
    if (p->to_mark > 1e-6f)
        return;
    p->to_mark += 1;
    float light = weight_at_end(p) * world->params->per_full_weight *
                  fluor_of(world, p, p->label)->share * p->worth;
    p->glow.total += light;
    if (next_uniform(&p->stream) * fabsf(p->glow.total) < fabsf(light)) {
        p->glow.clock = p->clock;
        p->glow.place = place_of(world, p, 0);
        p->glow.label = p->label;
        p->glow.worth = p->worth;
    }
}

FUNCTION bool glows(const World *world, const Photon *p) {
    (void)world;
    return HAS(world, FLUORESCENCE) && p->glow.total != 0;
}

/* Readies a photon that has ended for its launch in the new band. */
FUNCTION void change_band(const World *world, Photon *p) {
    GLOBAL const Fluor *fluor = fluor_of(world, p, p->glow.label);
    Photon emitted = {0};
    emitted.glow = p->glow;
    emitted.glow.clock +=
        ticks_of(fluor->lifetime * (fabsf(fast_log2(next_uniform(&p->stream))) * (1 / LOG2_E)));
    emitted.spectrum = p->spectrum + fluor->band;
    emitted.stream = p->stream;
    emitted.number = p->number;
    emitted.source = p->source;
    emitted.batch = p->batch;
    emitted.entry_cycles = p->entry_cycles;
    emitted.lineage_bits = p->lineage_bits;
    emitted.depth = p->depth;
    emitted.stacked = p->stacked;
    emitted.events_left = world->params->max_events;
    *p = emitted;
}

FUNCTION Ray emitted_ray(const World *world, Photon *p) {
    Angle polar = isotropic_angle(&p->stream);
    Ray ray = {p->glow.place, tilted(vector_of(0, 0, 1), polar, next_azimuth(&p->stream)),
               p->glow.total / p->glow.worth * world->params->full_weight, 0};
    return ray;
}
