/* Continuous absorption along a path in one medium. */

#define LOG2_E 1.4426950f
#define THIN 0.125f /* below this optical depth a series is good to 2e-6 */

typedef struct {
    Wide fluence; /* the integral of the weight over the path */
    Wide weight;  /* at its end */
} Attenuated;

FUNCTION Mask is_thick(Wide mua, Wide path) { return wide_less(wide(THIN), mua * path); }

FUNCTION Attenuated attenuate_thin(Wide weight, Wide mua, Wide path) {
    Wide depth = mua * path;
    Wide series = wide_fma(depth, wide(-1.0f / 24), wide(1.0f / 6));
    series = wide_fma(depth, wide_fma(depth, series, wide(-0.5f)), wide(1));
    Attenuated after;
    after.fluence = weight * path * series;
    after.weight = wide_fma(after.fluence, wide(-0.0f) - mua, weight);
    return after;
}

/* fluence = w (1 - exp(-mua s)) / mua. The difference cancels when the path is thin, and
 * w - mua fluence cancels when it is thick, so each range has its own form. */
FUNCTION Attenuated attenuate(Mask mask, Wide weight, Wide mua, Wide path) {
    Attenuated after = attenuate_thin(weight, mua, path);
    Mask thick = both(mask, is_thick(mua, path));
    if (UNLIKELY(any_lane(thick))) {
        Wide left = weight * wide_exp2(mua * path * -LOG2_E);
        after.fluence = wide_pick(thick, (weight - left) * wide_rcp(mua), after.fluence);
        after.weight = wide_pick(thick, left, after.weight);
    }
    return after;
}

/* One photon's path in one voxel, or a piece of it. */
typedef struct {
    u32 voxel;
    float start; /* as a value of Photon.flown */
    float path;
    float weight; /* at the start */
    float mua;
    u32 noise;
} Visit;

FUNCTION Attenuated attenuate_visit(Visit visit) {
    return attenuate(all_lanes(true), wide(visit.weight), wide(visit.mua), wide(visit.path));
}

typedef struct {
    float re, im;
} Phasor;

FUNCTION Phasor phasor_of(float re, float im) {
    Phasor z = {re, im};
    return z;
}

FUNCTION Phasor times(Phasor a, Phasor b) {
    return phasor_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* At the end of the photon's flight. */
FUNCTION float weight_at_end(const Photon *p) {
    return p->weight * fast_exp2(-LOG2_E * p->optics.mua * p->visit);
}
