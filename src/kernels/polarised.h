/* Polarised light. The Stokes vector (1, q, u, v) refers to Photon.parallel, which travels with the
 * photon, and is turned to the meridian plane only when it is written. Signs follow Bohren and
 * Huffman: parallel x perpendicular is the direction of travel. */

/* A Mueller matrix of the form that spheres and plane interfaces have, divided by its first
 * element. */
typedef struct {
    float s12, s33, s43;
} Mueller;

typedef struct {
    Mueller matrix;
    float cumulative;
} MieRow;

/* Refers the Stokes vector to another unit vector across the direction of travel. */
FUNCTION void refer_to(Photon *p, Vector parallel) {
    float c = inner(parallel, p->parallel);
    float s = inner(parallel, outer(p->direction, p->parallel));
    float cos2 = c * c - s * s;
    float sin2 = 2 * c * s;
    float q = p->stokes_q;
    p->stokes_q = q * cos2 + p->stokes_u * sin2;
    p->stokes_u = p->stokes_u * cos2 - q * sin2;
    p->parallel = parallel;
}

/* Sends the photon off in a direction that lies in its reference plane. */
FUNCTION void turn_polarised(Photon *p, Mueller m, Vector direction) {
    float q = m.s12 + p->stokes_q;
    float u = m.s33 * p->stokes_u - m.s43 * p->stokes_v;
    float v = m.s43 * p->stokes_u + m.s33 * p->stokes_v;
    /* Rounding must not leave the light more than fully polarised. */
    float intensity = greater(1 + m.s12 * p->stokes_q, fast_sqrt(q * q + u * u + v * v));
    float per_intensity = fast_rcp(greater(intensity, 1e-20f));
    p->stokes_q = q * per_intensity;
    p->stokes_u = u * per_intensity;
    p->stokes_v = v * per_intensity;
    Vector perpendicular = outer(p->direction, p->parallel);
    p->direction = unit(direction);
    p->parallel = unit(outer(perpendicular, p->direction));
}

FUNCTION void start_polarised(const World *world, Photon *p) {
    p->parallel = meridian(p->direction);
    p->stokes_q = world->params->stokes_q;
    p->stokes_u = world->params->stokes_u;
    p->stokes_v = world->params->stokes_v;
}

FUNCTION void write_stokes(const World *world, GLOBAL u32 *place, const Photon *photon) {
    Photon p = *photon;
    if (HAS(world, POLARISED))
        refer_to(&p, meridian(p.direction));
    place[0] = float_bits(1);
    write_vector(place + 1, vector_of(p.stokes_q, p.stokes_u, p.stokes_v));
}

/* The polar angle follows S11 whatever the polarisation. Returns the matrix there. */
FUNCTION Mueller draw_mie_angle(const World *world, Photon *p, Angle *polar) {
    GLOBAL const MieRow *rows = TABLE(world, MieRow, mie) + (u64)(p->label - 1) * MIE_ROWS;
    float share = next_uniform(&p->stream);
    u32 row = 0;
    for (u32 stride = MIE_ROWS / 2; stride; stride /= 2)
        if (rows[row + stride].cumulative < share)
            row += stride;
    MieRow a = rows[row];
    MieRow b = rows[row + 1];
    float t = (share - a.cumulative) / (b.cumulative - a.cumulative);
    *polar = angle_of_turns(((float)row + t) * (0.5f / (MIE_ROWS - 1)));
    Mueller m = {fused(t, b.matrix.s12 - a.matrix.s12, a.matrix.s12),
                 fused(t, b.matrix.s33 - a.matrix.s33, a.matrix.s33),
                 fused(t, b.matrix.s43 - a.matrix.s43, a.matrix.s43)};
    return m;
}

/* The azimuth has the density 1 + s12 (q cos 2 phi + u sin 2 phi), at most 2: half of the draws are
 * accepted. Returns 1 - cos of the turn. */
FUNCTION float scatter_polarised(const World *world, Photon *p) {
    Angle polar;
    Mueller m = draw_mie_angle(world, p, &polar);
    do {
        Angle azimuth = next_azimuth(&p->stream);
        refer_to(p, unit(combined(azimuth.cosine, p->parallel, azimuth.sine,
                                  outer(p->direction, p->parallel))));
    } while (2 * next_uniform(&p->stream) > 1 + m.s12 * p->stokes_q);
    turn_polarised(p, m, combined(polar.cosine, p->direction, polar.sine, p->parallel));
    return 1 - polar.cosine;
}

FUNCTION void refer_to_incidence(Photon *p, Vector normal) {
    Vector perpendicular = outer(p->direction, normal);
    if (inner(perpendicular, perpendicular) > 1e-10f)
        refer_to(p, unit(outer(perpendicular, p->direction)));
}

FUNCTION Mueller mueller_of(float parallel, float perpendicular) {
    float p2 = parallel * parallel;
    float s2 = perpendicular * perpendicular;
    Mueller m = {(p2 - s2) / (p2 + s2), 2 * parallel * perpendicular / (p2 + s2), 0};
    return m;
}

FUNCTION Mueller mirror_mueller(void) { return mueller_of(1, -1); }

FUNCTION Mueller transmission_mueller(Fresnel f) {
    return mueller_of(fast_sqrt(greater(1 - f.rp * f.rp, 1e-10f)),
                      fast_sqrt(greater(1 - f.rs * f.rs, 1e-10f)));
}

/* In total reflection an amplitude is conj(z) / z, and the two differ only in phase. */
FUNCTION Mueller reflection_mueller(Fresnel f) {
    if (f.refracted2 > 0)
        return mueller_of(f.rp, f.rs);
    float evanescent = fast_sqrt(-f.refracted2);
    Phasor z = times(phasor_of(f.incident, f.ratio * evanescent),
                     phasor_of(f.ratio * f.incident, -evanescent));
    float size2 = z.re * z.re + z.im * z.im;
    Mueller m = {0, (z.re * z.re - z.im * z.im) / size2, 2 * z.re * z.im / size2};
    return m;
}
