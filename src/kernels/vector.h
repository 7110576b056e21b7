/* Scalar geometry. */

FUNCTION Vector vector_of(float x, float y, float z) {
    Vector v = {x, y, z};
    return v;
}

FUNCTION Vector scaled(Vector v, float s) { return vector_of(v.x * s, v.y * s, v.z * s); }

FUNCTION Vector product(Vector a, Vector b) { return vector_of(a.x * b.x, a.y * b.y, a.z * b.z); }

/* p + s v */
FUNCTION Vector moved(Vector p, float s, Vector v) {
    return vector_of(fused(s, v.x, p.x), fused(s, v.y, p.y), fused(s, v.z, p.z));
}

FUNCTION Vector combined(float a, Vector u, float b, Vector v) { return moved(scaled(u, a), b, v); }

FUNCTION float inner(Vector a, Vector b) { return fused(a.x, b.x, fused(a.y, b.y, a.z * b.z)); }

FUNCTION Vector outer(Vector a, Vector b) {
    return vector_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

FUNCTION Vector unit(Vector v) { return scaled(v, fast_rcp(fast_sqrt(inner(v, v)))); }

FUNCTION Vector unit_or(Vector v, Vector fallback) {
    return inner(v, v) > 1e-20f ? unit(v) : fallback;
}

FUNCTION Vector along_axis(int axis, float size) {
    return vector_of(axis == 0 ? size : 0, axis == 1 ? size : 0, axis == 2 ? size : 0);
}

FUNCTION Vector with_component(Vector v, int axis, float value) {
    return vector_of(axis == 0 ? value : v.x, axis == 1 ? value : v.y, axis == 2 ? value : v.z);
}

FUNCTION float component(Vector v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }

/* The unit vector across `v` in its plane with the z axis, toward growing polar angle. */
FUNCTION Vector meridian(Vector v) {
    float s2 = fused(v.x, v.x, v.y * v.y);
    if (s2 < 1e-20f)
        return vector_of(1, 0, 0);
    return scaled(vector_of(v.x * v.z, v.y * v.z, -s2), fast_rcp(fast_sqrt(s2)));
}

typedef struct {
    float cosine, sine;
} Angle;

/* sin(2 pi t) for |t| <= 1/4, by its Taylor series; the next term is under 6e-8. */
FUNCTION float quarter_sine(float t) {
    float t2 = t * t;
    float series = fused(t2, fused(t2, -15.094643f, 42.058694f), -76.705860f);
    return t * fused(t2, fused(t2, fused(t2, series, 81.605249f), -41.341702f), 6.2831853f);
}

FUNCTION Angle angle_of_turns(float turns) {
    float t = turns - floorf(turns + 0.5f);
    float size = fabsf(t);
    Angle angle = {quarter_sine(0.25f - size),
                   quarter_sine(copysignf(lesser(size, 0.5f - size), t))};
    return angle;
}

#define TURNS_PER_RADIAN 0.15915494f

FUNCTION Angle angle_of_cosine(float cosine) {
    Angle angle = {cosine, fast_sqrt(greater(fused(-cosine, cosine, 1), 0))};
    return angle;
}

/* The direction at a polar angle from `axis`. */
FUNCTION Vector tilted(Vector axis, Angle polar, Angle azimuth) {
    Vector across = meridian(axis);
    Vector side = combined(azimuth.cosine, across, azimuth.sine, outer(axis, across));
    return combined(polar.cosine, axis, polar.sine, side);
}
