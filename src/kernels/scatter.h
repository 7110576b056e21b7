/* The first of the two frequent steps: turn at a collision, and draw the next flight. */

/* 1 - cos of the Henyey-Greenstein angle, with h = 1 - g:
 *     2 (1 - u) (1 + g u) (h / (h + 2 g u))^2.
 * This form of the inverse distribution neither divides by g nor cancels near g = 1. */
FUNCTION Wide henyey_greenstein(Wide spread, Wide turn, Wide u) {
    Wide gu = wide_fma(-spread, u, u);
    Wide q = spread * wide_rcp(wide_fma(wide(2), gu, spread));
    Wide rest = wide_fma(-u, turn, turn);
    return q * wide_fma(gu, rest, rest) * q;
}

/* For the lanes whose labels have a table. Each label lists where its table starts, or 0; a table
 * holds its number of steps, and then 1 - cos at equal steps of probability. */
FUNCTION Wide tabulated_one_minus_cos(const World *world, const Flights *f, Mask mask, Wide u,
                                      Wide otherwise) {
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
    return wide_pick(wide_equal(one_minus_cos, wide(-1)), otherwise,
                     one_minus_cos * (1 / TURNING) * f->turn);
}

/* A point at a uniform angle on a circle. */
FUNCTION Pair circle_point(Word bits, Wide radius) {
#if defined(HAS_HALF_MATHS)
    Real turns = bits_real((u16)(bits >> 22 | 0x3c00)); /* 1,024 steps from 1 to 2 */
    Real size = narrow(radius);
    return pair_mul(pair_of(turns_cosine(turns), turns_sine(turns)), twice(size));
#elif defined(HAS_FAST_MATHS)
    Wide angle = to_wide(bits) * (6.2831853f * 0x1p-32f);
    return narrow_pair(fast_cos(angle) * radius, fast_sin(angle) * radius);
#else
    /* x runs over [-1, 1] once on each half of the circle; these are sin and cos of pi x / 2, by
     * polynomials good to 1e-6. */
    Wide side = wide_fma(to_wide(bits), wide(0x1p-30f), wide(-2));
    Wide x = wide_abs(side) - 1.0f;
    Wide x2 = x * x;
    Wide odd = wide_fma(x2, wide(-0.00433310f), wide(0.07943434f));
    odd = wide_fma(x2, wide_fma(x2, odd, wide(-0.64589285f)), wide(1.57079101f));
    Wide even = wide_fma(x2, wide(0.00085816f), wide(-0.02081057f));
    even = wide_fma(x2, wide_fma(x2, even, wide(0.25365071f)), wide(-1.23369821f));
    even = wide_fma(x2, even, wide(0.99999995f));
    return narrow_pair(x * odd * radius, wide_copysign(even, side) * radius);
#endif
}

/* Turns `v` by the polar angle, toward the azimuth `aside` / sin. The frame across v is the one
 * that the shortest rotation from the nearer pole gives, so there is no special case. Turning damps
 * any error in the length of v. */
FUNCTION Reals turned_in_space(Reals v, Real one_minus_cos, Pair aside) {
    Real lean = real_fma(x_of(v), first_of(aside), real_mul(y_of(v), second_of(aside)));
    /* In fp16 the cosine of a small turn would round to 1, so the change is added to v instead. */
    Real along = HALF ? real_neg(one_minus_cos) : real_sub(real(1), one_minus_cos);
    Real keep = real_fma(real_neg(lean), real_rcp(real_add(real(1), real_abs(v.z))), along);
    Reals turned = {pair_fma(v.xy, twice(keep), aside),
                    real_fma(v.z, along, real_neg(real_times_sign(lean, v.z)))};
    if (HALF) {
        turned.xy = pair_add(v.xy, turned.xy);
        turned.z = real_add(v.z, turned.z);
    }
    return turned;
}

/* In a 2-D domain: Rodrigues' rotation about the flat axis. */
FUNCTION Reals turned_in_plane(Reals v, Vector flat, Real one_minus_cos, Real sine) {
    Reals ahead = reals_times(reals_of(v.z, x_of(v), y_of(v)), vector_of(flat.y, flat.z, flat.x));
    Reals behind = reals_times(reals_of(y_of(v), v.z, x_of(v)), vector_of(flat.z, flat.x, flat.y));
    Reals sideways = reals_moved(ahead, real(-1), behind);
    Reals in_plane = reals_times(v, vector_of(1 - flat.x, 1 - flat.y, 1 - flat.z));
    return reals_moved(reals_moved(v, real_neg(one_minus_cos), in_plane), sine, sideways);
}

/* One Newton step toward unit length, since turning in a plane damps no error. A flight that goes
 * straight on keeps its direction's bits. */
FUNCTION Reals renormalised(Reals v, Wide turn) {
    Real lack = real_fma(real_neg(x_of(v)), x_of(v), real(1));
    lack = real_fma(real_neg(v.z), v.z, real_fma(real_neg(y_of(v)), y_of(v), lack));
    return reals_moved(v, real_mul(lack, narrow(turn * (0.5f / TURNING))), v);
}

/* The lanes that have scattered often enough to scatter isotropically, at mus (1 - g). */
FUNCTION Mask similar(const World *world, const Flights *f) {
    return unless(all_lanes(true), word_less(f->scatters, word(world->params->isotropic_after)));
}

/* Returns 1 - cos of the turn. One draw serves both angles: its multiple by the golden ratio makes
 * the 2^32 pairs a Fibonacci lattice. In fp16 that multiple draws the flight, and the azimuth needs
 * only the lowest ten bits. */
FUNCTION Wide deflect(const World *world, Flights *f, Mask mask, Word bits) {
    Wide u = uniforms_of(bits);
    Wide one_minus_cos = henyey_greenstein(f->spread, f->turn, u);
    if (HAS(world, PHASE_TABLE))
        one_minus_cos = tabulated_one_minus_cos(world, f, mask, u, one_minus_cos);
    if (HAS(world, SIMILARITY))
        one_minus_cos = wide_pick(similar(world, f), f->turn * u, one_minus_cos);
    Wide sine = wide_sqrt(wide_abs(wide_fma(one_minus_cos, 1.0f - one_minus_cos, one_minus_cos)));
    Word azimuth = HALF ? bits << 22 : bits * GOLDEN_32;
    Reals direction;
    if (HAS(world, FLAT)) {
        Wide side = HALF ? bits_wide(azimuth) : widen(second_of(circle_point(azimuth, wide(1))));
        direction = turned_in_plane(f->direction, world->params->flat_axis, narrow(one_minus_cos),
                                    narrow(wide_copysign(sine, side)));
        direction = renormalised(direction, f->turn);
    } else {
        direction =
            turned_in_space(f->direction, narrow(one_minus_cos), circle_point(azimuth, sine));
    }
    f->direction = reals_pick(mask, direction, f->direction);
    return one_minus_cos;
}

/* The same for one photon, in the modes whose scalar code must know the new direction. */
FUNCTION float deflect_photon(const World *world, Photon *p) {
    Flights f = {0};
    put_lane(world, &f, 0, p);
    float one_minus_cos =
        GET(deflect(world, &f, all_lanes(true), next_words(&f.streams, all_lanes(true))), 0);
    take_lane(world, &f, 0, p);
    return one_minus_cos;
}

FUNCTION void count_scatters(World *world, Flights *f, Photon *photons, Mask mask,
                             Wide one_minus_cos) {
    Mask turned = both(mask, wide_less(wide(0), f->turn));
    if (HAS(world, SCATTER_COUNT))
        f->scatters = word_pick(turned, f->scatters + 1U, f->scatters);
    if (HAS(world, MOMENTUM))
        f->momentum = wide_pick(turned, f->momentum + one_minus_cos, f->momentum);
    if (HAS(world, JACOBIAN))
        mark_scatters(world, f, turned, one_minus_cos);
    if (HAS(world, TRAJECTORIES))
        record_scatters(world, f, photons, turned);
}

/* A free path, in binary orders of attenuation. A clear medium stays clear only if this is never 0.
 * In fp16 the number is kept below 1 by 2^-20 instead, which spares an addition and lengthens a
 * free path by a millionth. */
FUNCTION Wide orders_of(Word bits) {
    if (HALF)
        return -wide_log2(wide_fma(to_wide(bits), wide(0x1.ffffep-33f), wide(UNIFORM_FLOOR)));
    return wide_abs(wide_log2(uniforms_of(bits))) + 0x1p-25f;
}

FUNCTION void fly_freely(const World *world, Flights *f, Mask mask, Wide orders) {
    Wide free_path = f->free_path;
    if (HAS(world, SIMILARITY))
        free_path = wide_pick(similar(world, f),
                              free_path * wide_rcp(wide_max(f->spread, wide(1e-7f))), free_path);
    start_flight(world, f, mask, orders * free_path, wide(TURNING));
    if (HAS(world, SCALAR_COLLISIONS))
        f->leg = wide_pick(mask, f->flown, f->leg);
}

/* The same for one photon, whose leg then ends with that flight. */
FUNCTION void draw_last_flight(const World *world, Photon *p) {
    Flights f = {0};
    put_lane(world, &f, 0, p);
    fly_freely(world, &f, all_lanes(true), orders_of(next_words(&f.streams, all_lanes(true))));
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
    /* The logarithm comes first, so that a CPU can work on it during the turn. */
    Word bits = next_words(&f->streams, mask);
    Wide orders = orders_of(HAS(world, SCALAR_COLLISIONS) ? bits
                            : HALF                        ? bits * GOLDEN_32
                                                          : next_words(&f->streams, mask));
    if (!HAS(world, SCALAR_COLLISIONS))
        count_scatters(world, f, photons, mask, deflect(world, f, mask, bits));
    fly_freely(world, f, mask, orders);
    return true;
}
