/* Complex fluence of a modulated source. The path is the same as without modulation; the weight
 * decays as exp(-kappa s), with kappa = mua + i omega n / c. */

/* (1 - exp(-z)) / z */
FUNCTION Phasor mean_decay(Phasor z) {
    float size2 = z.re * z.re + z.im * z.im;
    if (size2 < THIN * THIN) {
        Phasor series = times(z, phasor_of(1.0f / 6 - z.re / 24, -z.im / 24));
        series = times(z, phasor_of(series.re - 0.5f, series.im));
        return phasor_of(series.re + 1, series.im);
    }
    float left = fast_exp2(-LOG2_E * z.re);
    Angle lag = angle_of_turns(z.im * TURNS_PER_RADIAN);
    return times(phasor_of(1 - left * lag.cosine, left * lag.sine),
                 phasor_of(z.re / size2, -z.im / size2));
}

FUNCTION float cycles_at_leg_start(const World *world, const Photon *p) {
    return (float)p->clock * (world->params->cycles_per_voxel / TICKS_PER_VOXEL);
}

FUNCTION Phasor complex_fluence(const World *world, const Photon *p, Visit visit) {
    float cycles_per_path = world->params->cycles_per_voxel * p->optics.n;
    Angle lag = angle_of_turns(
        fused(visit.start, cycles_per_path, cycles_at_leg_start(world, p) - p->entry_cycles));
    float size = visit.weight * visit.path;
    Phasor depth =
        phasor_of(visit.mua * visit.path, cycles_per_path * visit.path / TURNS_PER_RADIAN);
    return times(phasor_of(size * lag.cosine, -size * lag.sine), mean_decay(depth));
}
