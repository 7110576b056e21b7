/* Reflection and refraction at a plane between two indices. */

typedef struct {
    float ratio;      /* n before / n beyond */
    float incident;   /* the cosine of the angle of incidence */
    float refracted2; /* the squared cosine beyond; not positive in total reflection */
    float rs, rp;     /* reflected amplitudes; 1 in total reflection */
} Fresnel;

/* `normal` points the way that the photon is going. */
FUNCTION Fresnel fresnel_at(Vector direction, Vector normal, float n_before, float n_beyond) {
    Fresnel f = {n_before * fast_rcp(n_beyond), fabsf(inner(direction, normal)), 0, 1, 1};
    f.refracted2 = fused(f.ratio * f.ratio, fused(f.incident, f.incident, -1), 1);
    if (f.refracted2 > 0) {
        float refracted = fast_sqrt(f.refracted2);
        f.rs = fused(f.ratio, f.incident, -refracted) *
               fast_rcp(fused(f.ratio, f.incident, refracted));
        f.rp = fused(-f.ratio, refracted, f.incident) *
               fast_rcp(fused(f.ratio, refracted, f.incident));
    }
    return f;
}

/* `q` is the excess of p over s polarisation: 0 for unpolarised light. */
FUNCTION float reflectance(Fresnel f, float q) {
    return 0.5f * fused(f.rp * f.rp, 1 + q, f.rs * f.rs * (1 - q));
}

FUNCTION Vector reflected(Vector direction, Vector normal) {
    return moved(direction, -2 * inner(direction, normal), normal);
}

/* Snell's law: the part along the plane is scaled by the ratio of the indices. */
FUNCTION Vector refracted(Fresnel f, Vector direction, Vector normal) {
    Vector along_plane = moved(direction, -inner(direction, normal), normal);
    return combined(f.ratio, along_plane, fast_sqrt(f.refracted2), normal);
}
