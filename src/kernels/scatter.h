/* The first of the two frequent steps: turn at a collision, and draw the next flight. */

/* 1 - cos of the Henyey-Greenstein angle, with h = 1 - g:
 *     2 (1 - u) (1 + g u) (h / (h + 2 g u))^2.
 * This form of the inverse distribution neither divides by g nor cancels near g = 1. */
FUNCTION Real henyey_greenstein(Real spread, Real turn, Real u) {
    Real gu = real_fma(real_neg(spread), u, u);
    Real denominator = real_fma(real(2), gu, spread);
#if HALF
    denominator = real_max(denominator, real(0x1p-14f)); /* u can round to 0 or 1 */
#endif
    Real q = real_mul(spread, real_rcp(denominator));
    Real rest = real_fma(real_neg(u), turn, turn);
    return real_mul(real_mul(q, real_fma(gu, rest, rest)), q);
}

/* For the lanes whose labels have a table. Each label lists where its table starts, or 0; a table
 * holds its number of steps, and then 1 - cos at equal steps of probability. */
FUNCTION Real tabulated_one_minus_cos(const World *world, const Flights *f, Mask mask, Wide u,
                                      Real otherwise) {
    Wide one_minus_cos = wide(-1);
    FOR_LANES (lane, mask) {
        u32 start = TABLE(world, u32, phase)[GET(f->label, lane)];
        GLOBAL const float *table = (GLOBAL const float *)world->tables + start;
        if (start) {
            float place = GET(u, lane) * table[0];
            GLOBAL const float *knot = table + 1 + (u32)place;
            SET(one_minus_cos, lane, fused(place - floorf(place), knot[1] - knot[0], knot[0]));
        }
    }
    return real_pick(wide_equal(one_minus_cos, wide(-1)), otherwise,
                     real_mul(narrow(one_minus_cos * (1 / TURNING)), f->turn));
}

/* The cosine and sine of a uniform angle. */
FUNCTION void circle_point(Word bits, Real *cosine, Real *sine) {
#ifdef HAS_FAST_SINE
    Wide angle = to_wide(bits) * (6.2831853f * 0x1p-32f);
    *cosine = wide_cos(angle);
    *sine = wide_sin(angle);
#else
    /* x runs over [-1, 1] once on each half of the circle; these are sin and cos of pi x / 2, by
     * polynomials good to 1e-6 in fp32 and to 2e-3 in fp16. */
    Real side = narrow(wide_fma(to_wide(bits), wide(0x1p-30f), wide(-2)));
    Real x = real_sub(real_abs(side), real(1));
    Real x2 = real_mul(x, x);
    Real odd = real_fma(x2, real(-0.00433310f), real(0.07943434f));
    odd = real_fma(x2, real_fma(x2, odd, real(-0.64589285f)), real(1.57079101f));
#if HALF
    Real even = real_fma(x2, real(-0.0190926f), real(0.2525802f));
    even = real_fma(x2, real_fma(x2, even, real(-1.2334845f)), real(1));
#else
    Real even = real_fma(x2, real(0.00085816f), real(-0.02081057f));
    even = real_fma(x2, real_fma(x2, even, real(0.25365071f)), real(-1.23369821f));
    even = real_fma(x2, even, real(0.99999995f));
#endif
    *cosine = real_mul(x, odd);
    *sine = real_copysign(even, side);
#endif
}

/* Turns `v` by the polar angle, toward the azimuth (a, b) / sin. The frame across v is the one
 * that the shortest rotation from the nearer pole gives, so there is no special case. */
FUNCTION Reals turned_in_space(Reals v, Real cosine, Real a, Real b) {
    Real lean = real_fma(v.x, a, real_mul(v.y, b));
    Real keep = real_fma(real_neg(lean), real_rcp(real_add(real(1), real_abs(v.z))), cosine);
    Real drop = real_times_sign(lean, v.z);
    Reals result = {real_fma(v.x, keep, a), real_fma(v.y, keep, b),
                    real_fma(v.z, cosine, real_neg(drop))};
    return result;
}

/* In a 2-D domain: Rodrigues' rotation about the flat axis. */
FUNCTION Reals turned_in_plane(Reals v, Vector flat, Real one_minus_cos, Real sine) {
    Reals k = {real(flat.x), real(flat.y), real(flat.z)};
    Reals sideways = {real_sub(real_mul(k.y, v.z), real_mul(k.z, v.y)),
                      real_sub(real_mul(k.z, v.x), real_mul(k.x, v.z)),
                      real_sub(real_mul(k.x, v.y), real_mul(k.y, v.x))};
    Reals in_plane = {real_mul(v.x, real(1 - flat.x)), real_mul(v.y, real(1 - flat.y)),
                      real_mul(v.z, real(1 - flat.z))};
    return reals_moved(reals_moved(v, real_neg(one_minus_cos), in_plane), sine, sideways);
}

/* One Newton step toward unit length. In fp16 every turn needs it; in fp32 turning itself damps
 * the error, except in a plane. A flight that goes straight on keeps its direction's bits. */
FUNCTION Reals renormalised(Reals v, Real turn) {
    Real lack = real_fma(real_neg(v.x), v.x, real(1));
    lack = real_fma(real_neg(v.z), v.z, real_fma(real_neg(v.y), v.y, lack));
    return reals_moved(v, real_mul(lack, real_mul(turn, real(0.5f / TURNING))), v);
}

/* The lanes that have scattered often enough to scatter isotropically, at mus (1 - g). */
FUNCTION Mask similar(const World *world, const Flights *f) {
    return unless(all_lanes(true), word_less(f->scatters, word(world->params->isotropic_after)));
}

/* Returns 1 - cos of the turn. One draw serves both angles: its multiple by the golden ratio makes
 * the 2^32 pairs a Fibonacci lattice. */
FUNCTION Real deflect(const World *world, Flights *f, Mask mask) {
    Word bits = next_words(&f->streams, mask);
    Wide u = uniforms_of(bits);
    Real one_minus_cos = henyey_greenstein(f->spread, f->turn, narrow(u));
    if (HAS(world, PHASE_TABLE))
        one_minus_cos = tabulated_one_minus_cos(world, f, mask, u, one_minus_cos);
    if (HAS(world, SIMILARITY))
        one_minus_cos = real_pick(similar(world, f), real_mul(f->turn, narrow(u)), one_minus_cos);
    Real cosine = real_sub(real(1), one_minus_cos);
    Real sine = real_sqrt(real_abs(real_fma(one_minus_cos, cosine, one_minus_cos)));

    Real a, b;
    circle_point(bits * GOLDEN_32, &a, &b);
    Reals direction = HAS(world, FLAT) ? turned_in_plane(f->direction, world->params->flat_axis,
                                                         one_minus_cos, real_copysign(sine, b))
                                       : turned_in_space(f->direction, cosine, real_mul(a, sine),
                                                         real_mul(b, sine));
    if (HALF || HAS(world, FLAT))
        direction = renormalised(direction, f->turn);
    f->direction = reals_pick(mask, direction, f->direction);
    return one_minus_cos;
}

/* The same for one photon, in the modes whose scalar code must know the new direction. */
FUNCTION float deflect_photon(const World *world, Photon *p) {
    Flights f = {0};
    put_lane(world, &f, 0, p);
    float one_minus_cos = real_get(deflect(world, &f, all_lanes(true)), 0);
    take_lane(world, &f, 0, p);
    return one_minus_cos;
}

FUNCTION void count_scatters(World *world, Flights *f, Photon *photons, Mask mask,
                             Real one_minus_cos) {
    Mask turned = both(mask, real_less(real(0), f->turn));
    if (HAS(world, SCATTER_COUNT))
        f->scatters = word_pick(turned, f->scatters + 1U, f->scatters);
    if (HAS(world, MOMENTUM))
        f->momentum = wide_pick(turned, f->momentum + widen(one_minus_cos), f->momentum);
    if (HAS(world, JACOBIAN))
        mark_scatters(world, f, turned, widen(one_minus_cos));
    if (HAS(world, TRAJECTORIES))
        record_scatters(world, f, photons, turned);
}

FUNCTION void draw_flight(const World *world, Flights *f, Mask mask) {
    Wide free_path = f->free_path;
    if (HAS(world, SIMILARITY))
        free_path =
            wide_pick(similar(world, f),
                      free_path * wide_rcp(wide_max(widen(f->spread), wide(1e-7f))), free_path);
    /* The small addend keeps a clear medium clear when the logarithm rounds to zero. */
    Wide orders = wide_abs(wide_log2(uniforms_of(next_words(&f->streams, mask)))) + 0x1p-25f;
    start_flight(world, f, mask, orders * free_path, real(TURNING));
    if (HAS(world, SCALAR_COLLISIONS))
        f->leg = wide_pick(mask, f->flown, f->leg);
}

/* The same for one photon, whose leg then ends with that flight. */
FUNCTION void draw_last_flight(const World *world, Photon *p) {
    Flights f = {0};
    put_lane(world, &f, 0, p);
    draw_flight(world, &f, all_lanes(true));
    take_lane(world, &f, 0, p);
    p->leg = p->flown;
}

/* False if no lane is at a collision. */
FUNCTION bool scatter(World *world, Flights *f, Photon *photons) {
    Mask mask = unless(both(flying(world, f), wide_less(f->flown, f->leg)), leaving(f));
    if (!any_lane(mask))
        return false;
    if (HAS(world, TRACK_TALLIES))
        score_tracks(world, f, photons, mask, wide(0));
    if (!HAS(world, SCALAR_COLLISIONS))
        count_scatters(world, f, photons, mask, deflect(world, f, mask));
    draw_flight(world, f, mask);
    return true;
}
