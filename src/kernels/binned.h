/* The tallies that have bins of their own: of the light that escapes, and of tracks in the tissue.
 * Neither kind changes a history. */

/* The fibre's face lies this far ahead, so that rounding cannot put an interface on either side. */
#if HALF
#define FIBER_CLEARANCE 0x1p-7f
#else
#define FIBER_CLEARANCE 0x1p-13f
#endif

typedef GLOBAL const Binned *BinnedRow;

/* The cell's offset along one axis. Values beyond the bins leave `within`. */
FUNCTION Word along_bins(BinnedRow tally, int kind, Wide value, Mask *within) {
    GLOBAL const Axis *axis = tally->axes + kind;
    if (axis->bins == 0)
        return word(0);
    Wide place = (value - axis->start) * axis->per_width;
    *within = both(unless(*within, wide_less(place, wide(0))), wide_less(place, wide(axis->bins)));
    return to_word(wide_pick(*within, place - 0.5f, wide(0))) * axis->stride;
}

FUNCTION u32 along_bin(BinnedRow tally, int kind, float value, Mask *within) {
    return GET(along_bins(tally, kind, wide(value), within), 0);
}

FUNCTION Vector origin_of(const World *world, BinnedRow tally, const Photon *p) {
    return HAS(world, SOURCES) && tally->follows_source
               ? TABLE(world, PackedSource, sources)[p->source].landing
               : tally->position;
}

/* ---- Escapes ---- */

/* The angle between two unit vectors: Abramowitz and Stegun 4.4.46, from the shorter of their
 * chords, which keeps its digits at small angles. */
FUNCTION float angle_between(Vector a, Vector b) {
    float cosine = inner(a, b);
    Vector chord = moved(a, -copysignf(1, cosine), b);
    float x = fabsf(cosine);
    float series = fused(x, fused(x, -0.0012624911f, 0.0066700901f), -0.0170881256f);
    series = fused(x, fused(x, fused(x, series, 0.0308918810f), -0.0501743046f), 0.0889789874f);
    series = fused(x, fused(x, series, -0.2145988016f), 1.5707963050f);
    float angle = fast_sqrt(0.5f * inner(chord, chord)) * series;
    return cosine < 0 ? 3.1415927f - angle : angle;
}

/* Moves a point of a ray to the camera's focal plane. False if the ray misses the lens. */
FUNCTION bool is_imaged(BinnedRow camera, Vector *point, Vector direction) {
    float height = inner(*point, camera->direction);
    float approach = -inner(direction, camera->direction);
    if (!(approach > 0 && height > -FIBER_CLEARANCE))
        return false;
    Vector at_lens = moved(*point, height / approach, direction);
    *point = moved(*point, (height - camera->focus) / approach, direction);
    return inner(at_lens, at_lens) <= camera->radius * camera->radius;
}

FUNCTION void add_to_slots_of_bin(const World *world, int lane, const Photon *p, u32 cell,
                                  float weight) {
    add_to_row(world, p, cell, weight, p->stream.x);
    u32 media = HAS(world, DERIVATIVES) ? world->params->media : 0;
    ROLLED
    for (u32 medium = 0; medium < media; medium++) {
        float path = path_in(world, lane, medium);
        float slope = slope_by_mus(world, lane, p, medium);
        add_to_row(world, p, cell + 1 + medium, weight * path, p->stream.x);
        add_to_row(world, p, cell + 1 + media + medium, weight * slope, p->stream.x);
    }
}

FUNCTION void score_escape(const World *world, int lane, Photon *p, BinnedRow tally,
                           Vector normal) {
    Vector point = moved(place_of(world, p, 0), -1, origin_of(world, tally, p));
    Vector direction = unit(p->direction);
    Vector outward = scaled(tally->direction, tally->kind == TALLY_TRANSMITTANCE ? 1.0f : -1.0f);
    if (tally->kind == TALLY_CAMERA ? !is_imaged(tally, &point, direction)
                                    : !(inner(normal, outward) > 1e-6f))
        return;
    float x = inner(point, tally->x_axis);
    float y = inner(point, tally->y_axis);
    Mask within = all_lanes(true);
    u32 cell = tally->first_cell + along_bin(tally, AXIS_X, x, &within);
    cell += along_bin(tally, AXIS_Y, y, &within);
    cell += along_bin(tally, AXIS_RADIUS, fast_sqrt(fused(x, x, y * y)), &within);
    cell += along_bin(tally, AXIS_TIME, (float)p->clock * (1 / TICKS_PER_VOXEL), &within);
    if (tally->axes[AXIS_ANGLE].bins != 0)
        cell += along_bin(tally, AXIS_ANGLE, angle_between(direction, outward), &within);
    if (!any_lane(within))
        return;
    if (HAS(world, DERIVATIVES))
        file_history(world, lane, p);
    u32 parts = tally->frequency_count ? 2 * tally->frequency_count : 1;
    ROLLED
    for (u32 part = 0; part < parts; part++) {
        float factor = 1;
        if (tally->frequency_count) {
            Angle lag =
                angle_of_turns(x * bits_float(world->tables[tally->frequencies + part / 2]));
            factor = part % 2 ? -lag.sine : lag.cosine;
        }
        add_to_slots_of_bin(world, lane, p, cell + part * tally->slots,
                            in_reading_units(world, p->weight) * factor);
    }
}

RARE void score_escapes(const World *world, int lane, Photon *p, Vector normal) {
    ROLLED
    for (u32 i = 0; i < world->params->first_of_tracks; i++)
        score_escape(world, lane, p, TABLE(world, Binned, binned) + i, normal);
}

/* ---- Tracks ---- */

/* A straight piece of path in one medium. */
typedef struct {
    Wides end, direction;
    Wide length;
    Wide weight;      /* at its start */
    Attenuated after; /* for a weight of 1 */
} Tracks;

FUNCTION Wides wides_moved(Wides p, Wide s, Wides v) {
    Wides result = {wide_fma(s, v.x, p.x), wide_fma(s, v.y, p.y), wide_fma(s, v.z, p.z)};
    return result;
}

FUNCTION Wide wides_along(Wides a, Vector b) {
    return wide_fma(a.x, wide(b.x), wide_fma(a.y, wide(b.y), a.z * b.z));
}

FUNCTION Wide radius_in(BinnedRow tally, Wides point) {
    Wide x = wides_along(point, tally->x_axis);
    Wide y = wides_along(point, tally->y_axis);
    return wide_sqrt(wide_fma(x, x, y * y));
}

/* Among layers an index may be negative. */
FUNCTION Wide centres_of(Word index) {
    Mask negative = word_less(word(0x7fffffffU), index);
    Wide size = to_wide(word_pick(negative, word(0) - index, index));
    return wide_pick(negative, wide(-0.5f) - size, size - 0.5f);
}

/* The flights' ends, as place_of gives them. */
FUNCTION Wides places_of(const World *world, const Flights *f) {
    Wides end = widened(f->end);
    if (HAS(world, LAYERS)) {
        Vector pitch = world->params->pitch;
        Vector per_edge = world->params->per_edge;
        Wides place = {
            wide_fma(centres_of(f->index_x), wide(pitch.x), end.x * fast_rcp(per_edge.x)),
            wide_fma(centres_of(f->index_y), wide(pitch.y), end.y * fast_rcp(per_edge.y)),
            f->layer_top + f->depth_in_layer};
        return place;
    }
    LaneIndices index = lane_indices(world, f->voxel);
    Vector edge = HAS(world, STRETCHED) ? world->params->edge : vector_of(1, 1, 1);
    Wides place = {((to_wide(index.x) - 0.5f) + end.x) * edge.x,
                   ((to_wide(index.y) - 0.5f) + end.y) * edge.y,
                   ((to_wide(index.z) - 0.5f) + end.z) * edge.z};
    return place;
}

/* A track gives all that it has to one point, which is drawn in proportion to the weight there. */
FUNCTION void score_along(const World *world, const Flights *f, const Photon *photons, Mask mask,
                          BinnedRow tally, Tracks tracks) {
    Wide u = uniforms_of(f->streams.x * GOLDEN_32);
    Wide path =
        tracks.length * wide_fma(f->mua * tracks.length * 0.5f, wide_fma(u, u, wide(0) - u), u);
    Mask thick = both(mask, is_thick(f->mua, tracks.length));
    if (UNLIKELY(any_lane(thick))) {
        Wide orders = wide_log2(wide_fma(u, tracks.after.weight - 1.0f, wide(1)));
        path = wide_pick(thick, orders * wide_rcp(f->mua * -LOG2_E), path);
    }
    Wides point = wides_moved(tracks.end, path - tracks.length, tracks.direction);
    Word cell = along_bins(tally, AXIS_RADIUS, radius_in(tally, point), &mask) + tally->first_cell;
    cell = cell + along_bins(tally, AXIS_DEPTH, wides_along(point, tally->direction), &mask);
    Wide amount = tracks.weight * tracks.after.fluence;
    if (tally->kind == TALLY_ABSORPTION)
        amount = amount * f->mua;
    FOR_LANES (lane, mask)
        add_to_row(world, &photons[lane], GET(cell, lane), GET(amount, lane),
                   GET(f->streams.x, lane));
}

FUNCTION void score_fiber(const World *world, const Flights *f, const Photon *photons, Mask mask,
                          BinnedRow fiber, Tracks tracks) {
    Wide approach = wide(0) - wides_along(tracks.direction, fiber->direction);
    Wide beyond = wide(FIBER_CLEARANCE) - wides_along(tracks.end, fiber->direction);
    mask =
        both(both(mask, wide_less(wide(0), beyond)), wide_less(beyond, approach * tracks.length));
    if (!any_lane(mask))
        return;
    Wide back = beyond * wide_rcp(approach);
    Wide radius = radius_in(fiber, wides_moved(tracks.end, wide(0) - back, tracks.direction));
    Wide sine = radius_in(fiber, tracks.direction);
    FOR_LANES (lane, wide_less(wide_pick(mask, radius, wide(FAR_AWAY)), wide(fiber->radius))) {
        const Photon *p = &photons[lane];
        float path = GET(tracks.length, lane) - GET(back, lane);
        float time = fused(GET(f->tracked, lane) + path, p->optics.n,
                           (float)p->clock * (1 / TICKS_PER_VOXEL));
        Mask within = all_lanes(GET(sine, lane) * p->optics.n <= fiber->aperture);
        u32 cell = fiber->first_cell + along_bin(fiber, AXIS_TIME, time, &within);
        if (any_lane(within))
            add_to_row(world, p, cell,
                       GET(tracks.weight, lane) * fast_exp2(-LOG2_E * GET(f->mua, lane) * path),
                       GET(f->streams.x, lane));
    }
}

/* Tallies what the lanes have flown since they last did so, up to `back` before their flights'
 * ends. They must do so before their direction or their medium changes. */
FUNCTION void score_tracks(const World *world, Flights *f, const Photon *photons, Mask mask,
                           Wide back) {
    Tracks tracks;
    tracks.length = (f->flown - back) - f->tracked;
    mask =
        unless(both(mask, wide_less(wide(0), tracks.length)), wide_equal(f->track_weight, wide(0)));
    if (!any_lane(mask))
        return;
    Wides direction = widened(f->direction);
    Wides end = wides_moved(places_of(world, f), wide(0) - back, direction);
    tracks.direction = direction;
    tracks.weight = f->track_weight;
    tracks.after = attenuate(mask, wide(1), f->mua, tracks.length);
    ROLLED
    for (u32 i = world->params->first_of_tracks; i < world->params->first_by_label; i++) {
        BinnedRow tally = TABLE(world, Binned, binned) + i;
        Wides origin = {wide(tally->position.x), wide(tally->position.y), wide(tally->position.z)};
        FOR_LANES (lane, all_lanes(HAS(world, SOURCES) && tally->follows_source)) {
            Vector own = origin_of(world, tally, &photons[lane]);
            SET(origin.x, lane, own.x);
            SET(origin.y, lane, own.y);
            SET(origin.z, lane, own.z);
        }
        tracks.end = wides_moved(end, wide(-1), origin);
        if (tally->kind == TALLY_FIBER)
            score_fiber(world, f, photons, mask, tally, tracks);
        else
            score_along(world, f, photons, mask, tally, tracks);
    }
    f->tracked = wide_pick(mask, f->flown - back, f->tracked);
    f->track_weight = wide_pick(mask, tracks.weight * tracks.after.weight, f->track_weight);
}
