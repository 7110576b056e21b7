/* Detectors: which one takes an escaping photon, what it reads, and the photon's record. */

enum { UNDETECTED = 0, AT_FACE = -1 };

/* The host lists the balls that come near each coarse bin of the grid, in their order. This gives
 * the start and the end of a point's list. */
FUNCTION GLOBAL const u32 *balls_near(const World *world, Vector point) {
    if (HAS(world, LAYERS)) /* they are endless, and have one bin */
        return TABLE(world, u32, bin_starts);
    u32 shift = world->params->bin_shift;
    u32 x = (u32)greater(point.x, 0) >> shift;
    u32 y = (u32)greater(point.y, 0) >> shift;
    u32 z = (u32)greater(point.z, 0) >> shift;
    return TABLE(world, u32, bin_starts) + (z * world->params->bins_y + y) * world->params->bins_x +
           x;
}

FUNCTION int ball_that_takes(const World *world, Vector point, Vector direction, Vector normal) {
    GLOBAL const u32 *bin = balls_near(world, point);
    ROLLED
    for (u32 i = bin[0], end = bin[1]; i < end; i++) {
        u32 index = TABLE(world, u32, bin_members)[i];
        GLOBAL const Ball *ball = TABLE(world, Ball, balls) + index;
        Vector offset = moved(point, -1, ball->centre);
        if (inner(offset, offset) >= ball->radius * ball->radius)
            continue;
        if (ball->radius < 0)
            return UNDETECTED;
        if (inner(direction, unit_or(ball->axis, normal)) >= ball->min_cosine)
            return (int)index + 1;
    }
    return UNDETECTED;
}

/* The field correlation of one photon, exp(-2 tau sum of k^2 D Y) (Boas and Yodh, 1997). This gives
 * the exponent for each second of delay, in binary orders. */
FUNCTION float decorrelation_of(const World *world, int lane, const Photon *p) {
    float sum = 0;
    ROLLED
    for (u32 medium = 0; medium < world->params->media; medium++)
        sum = fused(bits_float(*history_word(world, lane, HISTORY_MOMENTUM, medium)),
                    TABLE(world, float, decorrelation)[media_row(world, p, medium + 1)], sum);
    return sum;
}

FUNCTION void add_further_readings(const World *world, int lane, const Photon *p, u32 first,
                                   float weight) {
    ReadingPlaces places = world->params->places;
    float optical_path = (float)p->clock * (1 / TICKS_PER_VOXEL);
    float time = (float)p->clock * world->params->seconds_per_tick * 0x1p30f;
    float decorrelation =
        places.correlation < world->params->readings ? decorrelation_of(world, lane, p) : 0;
    ROLLED
    for (u32 i = places.d_mus; i < world->params->readings; i++) {
        float factor;
        if (i < places.moments) {
            factor = slope_by_mus(world, lane, p, i - places.d_mus);
        } else if (i < places.phasors) {
            factor = i == places.moments ? time : time * time;
        } else if (i < places.correlation) {
            u32 part = i - places.phasors;
            Angle lag = angle_of_turns(optical_path * TABLE(world, float, cycles)[part / 2]);
            factor = part % 2 ? -lag.sine : lag.cosine;
        } else {
            factor =
                fast_exp2(-decorrelation * TABLE(world, float, delays)[i - places.correlation]);
        }
        deposit_exactly(world, first + i, weight * factor, p->stream.x);
    }
}

FUNCTION void add_readings(const World *world, int lane, const Photon *p, int detector) {
    u32 slot = detector == AT_FACE ? world->params->balls : (u32)detector - 1;
    int gate = gate_at(world, p->clock);
    for (u32 pattern = 0; pattern < pattern_count(world); pattern++) {
        u32 first = readings_of(world, p, pattern) + slot * world->params->readings;
        float weight = in_reading_units(world, p->weight) * pattern_share(world, p, pattern);
        /* One loop for the weight, its gate and each medium keeps the compiled code small. */
        ROLLED
        for (u32 i = 0; i < 2 + world->params->media; i++) {
            u32 reading = i == 0   ? READING_WEIGHT
                          : i == 1 ? READING_GATES + (u32)gate
                                   : READING_GATES + world->params->gates + (i - 2);
            float factor = i < 2 ? 1 : path_in(world, lane, i - 2);
            if (i != 1 || gate >= 0)
                deposit_exactly(world, first + reading, weight * factor, p->stream.x);
        }
        if (HAS(world, FURTHER_READINGS))
            add_further_readings(world, lane, p, first, weight);
        /* A count is a plain integer, so it goes in the lowest word. Shared patterns have the same
         * photons, and the first one counts them. */
        if (pattern == 0)
            add_u64(world->faint + first + READING_COUNT, 1);
    }
}

FUNCTION GLOBAL u32 *write_history(const World *world, int lane, GLOBAL u32 *place, u32 kind) {
    ROLLED
    for (u32 medium = 0; medium < world->params->media; medium++)
        *place++ = *history_word(world, lane, kind, medium);
    return place;
}

FUNCTION void record_detected(World *world, int lane, const Photon *p, int detector, Vector point) {
    u32 columns = world->params->columns;
    GLOBAL u32 *row =
        new_record(world, world->detected, &world->control->detected, world->params->detected,
                   p->number, spectrum_number(world, p) * world->params->sources + p->source);
    row[DETECTED_DETECTOR] = (u32)detector;
    row[DETECTED_WEIGHT] = float_bits(p->weight * world->params->physical_weight);
    row[DETECTED_TIME] = float_bits((float)p->clock * world->params->seconds_per_tick);
    GLOBAL u32 *place = row + DETECTED_COLUMNS;
    if (HAS(world, SCATTER_COUNT) && (columns & COLUMN_SCATTERS))
        place = write_history(world, lane, place, HISTORY_SCATTERS);
    if (columns & COLUMN_PATH)
        place = write_history(world, lane, place, HISTORY_PATH);
    if (HAS(world, MOMENTUM))
        place = write_history(world, lane, place, HISTORY_MOMENTUM);
    if (columns & COLUMN_POSITION)
        place = write_vector(place, point);
    if (columns & COLUMN_DIRECTION)
        place = write_vector(place, unit(p->direction));
    /* With the gain in it, the exit weight is this times exp(-sum of mua x path). */
    float launch_weight = p->launch_weight * world->params->physical_weight;
    if (HAS(world, ROULETTE) || HAS(world, IMPORTANCE))
        launch_weight *= p->gain;
    if (columns & COLUMN_LAUNCH_WEIGHT)
        *place++ = HAS(world, SHARED_PATTERNS) ? p->pixel : float_bits(launch_weight);
    if (columns & COLUMN_STOKES)
        write_stokes(world, place, p);
    for (u32 i = 0; HAS(world, LINEAGE) && i < LINEAGE_WORDS; i++)
        row[world->params->detected.width - LINEAGE_WORDS + i] =
            (u32)((i < 2 ? p->lineage_low : p->lineage_high) >> i % 2 * 32);
}

/* `account` tells by which way the photon has escaped, and `normal` points out there. */
FUNCTION void detect(World *world, int lane, Photon *p, int account, Vector normal) {
    Vector point = place_of(world, p, 0);
    int detector = world->params->detecting_faces >> (account - ENERGY_ESCAPED) & 1
                       ? AT_FACE
                       : ball_that_takes(world, point, unit(p->direction), normal);
    if (detector == UNDETECTED || !world->params->first_pass)
        return;
    file_history(world, lane, p);
    add_readings(world, lane, p, detector);
    if (p->number <= world->params->detected.last_wanted)
        record_detected(world, lane, p, detector, point);
}
