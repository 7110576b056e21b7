/* Trajectories: a point at the launch, wherever the photon turns, and at the end. */

/* At `back` before the flight's end. */
RARE void record_point(World *world, Photon *p, float back, float weight) {
    u32 order = p->points++;
    if (!world->params->first_pass || p->number > world->params->points.last_wanted)
        return;
    GLOBAL u32 *row = new_record(world, world->points, &world->control->points,
                                 world->params->points, p->number, order);
    write_vector(row + POINT_POSITION, place_of(world, p, back));
    row[POINT_WEIGHT] = float_bits(weight * world->params->physical_weight);
    row[POINT_SOURCE] = p->source;
    if (world->params->points.width > POINT_STOKES)
        write_stokes(world, row + POINT_STOKES, p);
}

FUNCTION void record_scatters(World *world, const Flights *f, Photon *photons, Mask turned) {
    Wide weight = attenuate(turned, f->weight, f->mua, f->visit).weight;
    FOR_LANES (lane, turned) {
        take_lane(world, f, lane, &photons[lane]);
        record_point(world, &photons[lane], 0, GET(weight, lane));
    }
}
