/* Sources: each draws a ray in grid coordinates. */

typedef struct {
    Vector position, direction;
    float weight;
    u32 pixel;
} Ray;

typedef GLOBAL const PackedSource *SourceRow;

#define BIT(type) (1U << SOURCE_##type)
enum {
    SPREAD_SOURCES = BIT(ISOTROPIC) | BIT(CONE) | BIT(ARCSINE) | BIT(ZGAUSSIAN),
    ROUND_SOURCES = BIT(DISK) | BIT(RING) | BIT(GAUSSIAN) | BIT(FIBER) | BIT(DIFFUSER) | BIT(LED),
    FLAT_SOURCES = BIT(PLANAR) | BIT(PATTERN) | BIT(FOURIER) | BIT(FOURIERX) | BIT(FOURIERX2D)
};

/* A GPU kernel knows its types when it is compiled, and drops the code of the others. */
FUNCTION bool is_among(const World *world, SourceRow source, u32 types) {
    u32 present = SOURCE_TYPES_OF(world);
    (void)world;
    return (present & types) && (!(present & ~types) || (types >> source->type & 1));
}

FUNCTION Angle isotropic_angle(Stream *stream) {
    return angle_of_cosine(fused(next_uniform(stream), -2, 1));
}

FUNCTION Angle spread_angle(const World *world, SourceRow source, Stream *stream) {
    if (is_among(world, source, BIT(ISOTROPIC)))
        return isotropic_angle(stream);
    float u = next_uniform(stream);
    float width = source->half_angle * TURNS_PER_RADIAN;
    if (is_among(world, source, BIT(ARCSINE)))
        return angle_of_turns(0.5f * u);
    if (is_among(world, source, BIT(ZGAUSSIAN)))
        return angle_of_turns(width * next_rayleigh(stream) * fused(u, -2, 1));
    if (source->uniform_in_angle)
        return angle_of_turns(width * u);
    /* 1 - cos = 2 sin^2(angle / 2) is uniform; this form stays exact in a narrow cone. */
    float edge = angle_of_turns(0.5f * width).sine;
    float one_minus_cos = 2 * edge * edge * u;
    Angle angle = {1 - one_minus_cos, fast_sqrt(fabsf(one_minus_cos * (2 - one_minus_cos)))};
    return angle;
}

FUNCTION Vector transverse(SourceRow source, Angle azimuth) {
    return combined(azimuth.cosine, source->across, azimuth.sine, source->up);
}

FUNCTION Vector round_position(const World *world, SourceRow source, Stream *stream) {
    float outer2 = source->radius * source->radius;
    float inner2 = source->inner_radius * source->inner_radius;
    bool gaussian = is_among(world, source, BIT(GAUSSIAN));
    float radius = gaussian
                       ? 0.5f * source->radius * next_rayleigh(stream)
                       : fast_sqrt(fused(next_uniform(stream), fabsf(outer2 - inner2), inner2));
    float turns = next_uniform(stream);
    if (!gaussian && (source->sector_start > 0 || source->sector_end > 0))
        turns = fused(turns, source->sector_end - source->sector_start, source->sector_start) *
                TURNS_PER_RADIAN;
    return moved(source->position, radius, transverse(source, angle_of_turns(turns)));
}

/* Straight rays whose envelope is a Gaussian beam's hyperboloid. */
FUNCTION void draw_hyperboloid(SourceRow source, Stream *stream, Ray *ray) {
    float radius = 0.5f * source->radius * next_rayleigh(stream);
    Angle azimuth = next_azimuth(stream);
    Angle ahead = {-azimuth.sine, azimuth.cosine};
    Vector skew = scaled(transverse(source, ahead), radius);
    ray->position = moved(moved(ray->position, radius, transverse(source, azimuth)),
                          -source->waist_distance / source->rayleigh_range, skew);
    ray->direction = unit(moved(skew, source->rayleigh_range, source->direction));
}

FUNCTION u32 index_among(float u, u32 count) {
    u32 index = (u32)(u * (float)count);
    return index < count ? index : count - 1;
}

FUNCTION void weigh_by_pixel(const World *world, Ray *ray, float a, float b, float c) {
    ray->pixel = index_among(c, world->params->pattern_z) * world->params->pattern_y;
    ray->pixel =
        (ray->pixel + index_among(b, world->params->pattern_y)) * world->params->pattern_x +
        index_among(a, world->params->pattern_x);
    if (!HAS(world, SHARED_PATTERNS))
        ray->weight *= TABLE(world, float, pattern)[ray->pixel];
}

FUNCTION void draw_flat(const World *world, SourceRow source, Stream *stream, Ray *ray) {
    float a = next_uniform(stream);
    float b = next_uniform(stream);
    ray->position = moved(moved(ray->position, a, source->edge1), b, source->edge2);
    if (is_among(world, source, BIT(PATTERN)))
        weigh_by_pixel(world, ray, a, b, 0);
    if (is_among(world, source, BIT(FOURIER) | BIT(FOURIERX))) {
        float wave =
            angle_of_turns(source->cycles[0] * a + source->cycles[1] * b + source->phase[0]).cosine;
        ray->weight *= 0.5f * (1 + (1 - source->floor_share) * wave);
    }
    if (is_among(world, source, BIT(FOURIERX2D)))
        ray->weight *=
            0.5f * (1 + angle_of_turns(source->cycles[0] * a + source->phase[0]).sine *
                            angle_of_turns(source->cycles[1] * b + source->phase[1]).sine);
}

FUNCTION void draw_box(const World *world, SourceRow source, Stream *stream, Ray *ray) {
    float a = next_uniform(stream);
    float b = next_uniform(stream);
    float c = next_uniform(stream);
    ray->position = moved(ray->position, 1,
                          vector_of(a * source->edge1.x, b * source->edge1.y, c * source->edge1.z));
    weigh_by_pixel(world, ray, a, b, c);
}

/* A map lists its lit pixels' rising shares of 2^64, and then their numbers. */
FUNCTION void draw_from_map(const World *world, SourceRow source, Stream *stream, Ray *ray) {
    const Params *params = world->params;
    GLOBAL const u64 *shares = TABLE(world, u64, pattern);
    u64 drawn = (u64)next_bits(stream) << 32;
    drawn |= next_bits(stream);
    u32 lit = 0;
    ROLLED
    for (u32 last = params->lit_pixels - 1; lit < last;) {
        u32 middle = (lit + last) / 2;
        lit = shares[middle] <= drawn ? middle + 1 : lit;
        last = shares[middle] <= drawn ? last : middle;
    }
    u32 pixel = ((GLOBAL const u32 *)(shares + params->lit_pixels))[lit];
    u32 row = pixel / params->pattern_x;
    u32 plane = row / params->pattern_y;
    float a =
        ((float)(pixel % params->pattern_x) + next_uniform(stream)) / (float)params->pattern_x;
    float b = ((float)(row % params->pattern_y) + next_uniform(stream)) / (float)params->pattern_y;
    float c = ((float)plane + next_uniform(stream)) / (float)params->pattern_z;
    ray->position = moved(ray->position, 1, product(vector_of(a, b, c), source->edge1));
}

/* An LED is a disk or a rectangle: the other has no size. */
FUNCTION void draw_led(SourceRow source, Stream *stream, Ray *ray) {
    ray->position = moved(ray->position, next_uniform(stream) - 0.5f, source->edge1);
    ray->position = moved(ray->position, next_uniform(stream) - 0.5f, source->edge2);
    float cosine = fast_exp2(-fabsf(fast_log2(next_uniform(stream))) * source->cosine_power);
    ray->direction = tilted(ray->direction, angle_of_cosine(cosine), next_azimuth(stream));
}

/* Even radiance within the aperture makes sin^2 uniform, in any medium. */
FUNCTION Vector fiber_direction(SourceRow source, Stream *stream, float n) {
    float sine = lesser(source->aperture / n, 1) * fast_sqrt(next_uniform(stream));
    Angle polar = {fast_sqrt(fabsf(fused(-sine, sine, 1))), sine};
    return tilted(source->direction, polar, next_azimuth(stream));
}

/* One of `count` equally spaced points along an edge. Dividing last keeps whole positions whole. */
FUNCTION Vector array_offset(Vector edge, float count, Stream *stream) {
    if (count < 2)
        return vector_of(0, 0, 0);
    Vector far = scaled(edge, (float)index_among(next_uniform(stream), (u32)count));
    float gaps = floorf(count) - 1;
    return vector_of(far.x / gaps, far.y / gaps, far.z / gaps);
}

/* For a line and a slit the host has set `across` and `up` from the line's own direction. */
FUNCTION void draw_line(const World *world, SourceRow source, Stream *stream, Ray *ray) {
    ray->position = moved(ray->position, next_uniform(stream), source->edge1);
    float u = next_uniform(stream);
    if (is_among(world, source, BIT(LINE))) {
        float turns =
            source->half_angle > 0 ? fused(u, 2, -1) * source->half_angle * TURNS_PER_RADIAN : u;
        ray->direction = transverse(source, angle_of_turns(turns));
        return;
    }
    Angle normals = angle_of_turns(u);
    Angle spread = {normals.cosine * source->spread[0], normals.sine * source->spread[1]};
    ray->direction = unit(moved(ray->direction, next_rayleigh(stream), transverse(source, spread)));
}

FUNCTION Angle tabulated_angle(const World *world, float focal_length, Stream *stream) {
    GLOBAL const float *knots = TABLE(world, float, angles);
    u32 count = world->params->angle_knots;
    float u = next_uniform(stream);
    if (focal_length > 0 || count == 1)
        return angle_of_turns(0.5f * knots[index_among(u, count)]);
    u32 below = index_among(u, count - 1);
    float t = u * (float)(count - 1) - (float)below;
    return angle_of_turns(0.5f * fused(t, knots[below + 1] - knots[below], knots[below]));
}

/* The focal length: NaN is isotropic, -infinity Lambertian, and otherwise the ray runs toward the
 * focus or away from it. A table of angles replaces all that. */
FUNCTION void aim(const World *world, SourceRow source, Stream *stream, Ray *ray) {
    float focal_length = source->focal_length;
    Vector axis = source->direction;
    Angle polar;
    if (world->params->angle_knots) {
        polar = tabulated_angle(world, focal_length, stream);
        if (!(focal_length >= 0 && focal_length < 1.5f))
            axis = ray->direction;
    } else if (float_bits(fabsf(focal_length)) > 0x7f800000U) {
        polar = isotropic_angle(stream);
    } else if (focal_length < -FAR_AWAY) {
        polar = angle_of_cosine(fast_sqrt(next_uniform(stream)));
    } else {
        Vector toward = scaled(moved(source->focus, -1, ray->position), copysignf(1, focal_length));
        if (focal_length != 0)
            ray->direction = unit_or(toward, axis);
        return;
    }
    ray->direction = tilted(axis, polar, next_azimuth(stream));
}

/* A fibre's ray runs along its axis, as its angle depends on the medium. */
FUNCTION Ray draw_ray(const World *world, SourceRow source, Stream *stream) {
    Ray ray = {source->position, source->direction, source->weight, 0};
    if (is_among(world, source, SPREAD_SOURCES)) {
        Angle polar = spread_angle(world, source, stream);
        ray.direction = tilted(ray.direction, polar, next_azimuth(stream));
    } else if (is_among(world, source, ROUND_SOURCES)) {
        ray.position = round_position(world, source, stream);
    } else if (is_among(world, source, FLAT_SOURCES)) {
        draw_flat(world, source, stream, &ray);
    } else if (is_among(world, source, BIT(HYPERBOLOID))) {
        draw_hyperboloid(source, stream, &ray);
    } else if (is_among(world, source, BIT(PATTERN3D))) {
        draw_box(world, source, stream, &ray);
    } else if (is_among(world, source, BIT(PENCILARRAY))) {
        ray.position =
            moved(ray.position, 1, array_offset(source->edge1, source->beams[0], stream));
        ray.position =
            moved(ray.position, 1, array_offset(source->edge2, source->beams[1], stream));
    } else if (is_among(world, source, BIT(LINE) | BIT(SLIT))) {
        draw_line(world, source, stream, &ray);
    }
    if (is_among(world, source, BIT(LED)))
        draw_led(source, stream, &ray);
    if (is_among(world, source, BIT(DIFFUSER)))
        ray.position =
            moved(ray.position, (next_uniform(stream) - 0.5f) * source->length, ray.direction);
    if (is_among(world, source, BIT(MAP)))
        draw_from_map(world, source, stream, &ray);
    if (is_among(world, source, BIT(DIFFUSER) | BIT(MAP))) {
        Angle polar = isotropic_angle(stream);
        ray.direction = tilted(vector_of(0, 0, 1), polar, next_azimuth(stream));
    }
    if (HAS(world, AIMED))
        aim(world, source, stream, &ray);
    return ray;
}
