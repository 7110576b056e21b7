/* From a ray to a photon in tissue. A ray that starts outside flies straight until it meets some.
 */

/* How a ray came to the tissue. */
typedef struct {
    float path;
    bool from_outside;
    Vector normal; /* of the surface, inward */
    float n;       /* of the outside there */
} Approach;

/* Narrows the stretch of the ray that lies within the grid by the two planes of one axis. */
FUNCTION void clip_axis(int axis, float position, float v, float size, Approach *approach,
                        float *exit_path) {
    bool within = position >= 0 && position < size;
    if (v == 0) {
        *exit_path = within ? *exit_path : -1;
        return;
    }
    float per_v = fast_rcp(v);
    float path = ((v > 0 ? 0 : size) - position) * per_v;
    *exit_path = lesser(*exit_path, ((v > 0 ? size : 0) - position) * per_v);
    if (!within && path >= approach->path) {
        approach->path = path;
        approach->normal = along_axis(axis, copysignf(1, v));
    }
}

FUNCTION float voxel_index(float position, float size) {
    return lesser(greater(floorf(position), 0), size - 1);
}

/* Puts the photon at the ray's first point within the grid. False if there is none. */
FUNCTION bool reach_grid(const World *world, Photon *p, Vector point, Approach *approach) {
    Vector size = grid_size(world);
    approach->from_outside = !(point.x >= 0 && point.x < size.x && point.y >= 0 &&
                               point.y < size.y && point.z >= 0 && point.z < size.z);
    if (approach->from_outside) {
        float exit_path = FAR_AWAY;
        Vector v = per_edges(world, p->direction);
        clip_axis(0, point.x, v.x, size.x, approach, &exit_path);
        clip_axis(1, point.y, v.y, size.y, approach, &exit_path);
        clip_axis(2, point.z, v.z, size.z, approach, &exit_path);
        if (!(approach->path < exit_path))
            return false;
        point = moved(point, approach->path, v);
    }
    Vector index = vector_of(voxel_index(point.x, size.x), voxel_index(point.y, size.y),
                             voxel_index(point.z, size.z));
    p->voxel = ((u32)index.x + 1) + ((u32)index.y + 1) * world->params->grid.stride_y +
               ((u32)index.z + 1) * world->params->grid.stride_z;
    p->end = vector_of(from_centre(point.x, index.x), from_centre(point.y, index.y),
                       from_centre(point.z, index.z));
    return true;
}

FUNCTION Vector clamped_to_voxel(Vector point) {
    return vector_of(lesser(greater(point.x, -0.5f), 0.5f), lesser(greater(point.y, -0.5f), 0.5f),
                     lesser(greater(point.z, -0.5f), 0.5f));
}

/* Takes a photon in label 0 to the next face, or through the surface in a cut voxel. */
FUNCTION void step_through_void(const World *world, Photon *p, Approach *approach) {
    Vector v = per_edges(world, p->direction);
    Vector paths = paths_to_far_planes(p->end, v);
    float path = lesser(paths.x, lesser(paths.y, paths.z));
    approach->from_outside = true;
    if (HAS(world, VOXEL_G_N))
        approach->n = optics_on_side(world, p, p->side, 0).n;
    float to_surface = is_in_cut(world, p) ? path_to_surface(world, p) : FAR_AWAY;
    if (HAS(world, SURFACES) && to_surface < FAR_AWAY) {
        approach->path += to_surface;
        p->end = clamped_to_voxel(moved(p->end, to_surface, v));
        approach->normal = surface_normal(world, p);
        p->side = !p->side;
        p->label = cut_number(world, p->cut)->label[p->side];
        return;
    }
    int axis = path == paths.x ? 0 : path == paths.y ? 1 : 2;
    float forward = copysignf(1, component(v, axis));
    approach->path += path;
    approach->normal = along_axis(axis, forward);
    p->end = with_component(clamped_to_voxel(moved(p->end, path, v)), axis, -0.5f * forward);
    p->voxel += forward > 0 ? axis_stride(world, axis) : 0 - axis_stride(world, axis);
    p->label = label_here(world, p);
}

/* A voxel includes its three lower faces, so a source that lies on such a part of the surface seems
 * to be inside. This treats it like one on an upper face: a ray toward the tissue comes from
 * outside, and a ray away from it never touches it. */
FUNCTION void leave_lower_surface(const World *world, Photon *p, Approach *approach) {
    float n = optics_on_side(world, p, p->side, p->label).n;
    float steepest = 0;
    u32 voxel = p->voxel;
    ROLLED
    for (int axis = 0; axis < 3; axis++) {
        float v = component(p->direction, axis);
        if (component(p->end, axis) != -0.5f || v == 0)
            continue;
        u32 behind = voxel - axis_stride(world, axis);
        u32 label = label_at(world, behind);
        bool open = label == wall_label(world)
                        ? (world->params->face_rules >> 2 * axis & 3) <= FACE_FRESNEL
                        : label == 0;
        float n_behind = optics_at(world, p, behind, 0).n;
        if (!open || n_behind == n)
            continue;
        if (v < 0) {
            p->voxel = behind;
            p->label = label;
            p->end = with_component(p->end, axis, 0.5f);
            return;
        }
        if (v > steepest) {
            steepest = v;
            approach->from_outside = true;
            approach->normal = along_axis(axis, 1);
            approach->n = n_behind;
        }
    }
}

/* The reflected part does not count as launched. False if that is all of it. */
FUNCTION bool enter_specularly(const World *world, Photon *p, Vector normal, float n_outside) {
    Fresnel fresnel = fresnel_at(p->direction, normal, n_outside, p->optics.n);
    float incident = p->weight;
    if (!(fresnel.refracted2 > 0)) {
        book_energy(world, p, ENERGY_SPECULAR, incident);
        p->weight = 0;
        return false;
    }
    Vector direction = refracted(fresnel, p->direction, normal);
    if (HAS(world, POLARISED))
        refer_to_incidence(p, normal);
    p->weight *= 1 - reflectance(fresnel, HAS(world, POLARISED) ? p->stokes_q : 0);
    book_energy(world, p, ENERGY_SPECULAR, incident - p->weight);
    if (HAS(world, POLARISED))
        turn_polarised(p, transmission_mueller(fresnel), direction);
    else
        p->direction = direction;
    return true;
}

FUNCTION bool reach_tissue(const World *world, Photon *p, Vector point, Approach *approach) {
    if (!reach_grid(world, p, point, approach))
        return false;
    p->label = label_here(world, p);
    if (HAS(world, SPECULAR) && world->params->surface_is_outside && p->label &&
        !approach->from_outside)
        leave_lower_surface(world, p, approach);
    while (p->label == 0 && approach->path <= world->params->max_void_path)
        step_through_void(world, p, approach);
    return !(p->label == wall_label(world) || approach->path > world->params->max_void_path);
}

FUNCTION bool reach_layers(const World *world, Photon *p, Vector place, Approach *approach) {
    GLOBAL const Slab *last = TABLE(world, Slab, layers) + (world->params->layers - 1);
    float bottom = last->top + last->thickness;
    bool above = place.z < 0 || (place.z == 0 && world->params->surface_is_outside);
    approach->from_outside = above || place.z >= bottom;
    if (approach->from_outside) {
        if (!(above ? p->direction.z > 0 : p->direction.z < 0))
            return false;
        approach->normal.z = above ? 1.0f : -1.0f;
        approach->path = ((above ? 0 : bottom) - place.z) / p->direction.z;
        place = with_component(moved(place, approach->path, p->direction), 2, above ? 0 : bottom);
    }
    put_in_layers(world, p, place);
    return approach->path < 0x1p30f; /* within the clock's range */
}

/* A source draws its rays at true distances from its position, which is in grid coordinates. */
FUNCTION Vector place_of_ray(const World *world, Vector source, Vector drawn) {
    return moved(product(source, world->params->edge), 1, moved(drawn, -1, source));
}

FUNCTION bool reach_body(const World *world, Photon *p, Vector source, Vector drawn,
                         Approach *approach) {
    Approach start = {0, false, {0, 0, 1}, world->params->outside_n};
    *approach = start;
    Vector point = HAS(world, STRETCHED)
                       ? moved(source, 1, per_edges(world, moved(drawn, -1, source)))
                       : drawn;
    return HAS(world, LAYERS) ? reach_layers(world, p, place_of_ray(world, source, drawn), approach)
                              : reach_tissue(world, p, point, approach);
}

RARE float index_at_start(const World *world, Photon *p, Vector source, Vector drawn) {
    Approach approach;
    bool inside = reach_body(world, p, source, drawn, &approach) && !approach.from_outside;
    return inside ? optics_on_side(world, p, p->side, p->label).n : approach.n;
}

FUNCTION bool find_tissue(const World *world, Photon *p, Vector source, Vector drawn) {
    Approach approach;
    if (!reach_body(world, p, source, drawn, &approach))
        return false;
    p->optics = optics_on_side(world, p, p->side, p->label);
    p->clock = world->params->void_time ? ticks_of(approach.path) : 0;
    if (HAS(world, SPECULAR) && approach.from_outside && p->optics.n != approach.n)
        return enter_specularly(world, p, approach.normal, approach.n);
    return true;
}

/* Gives an empty lane its photon: everything that follows from the number alone. */
FUNCTION void number_photon(const World *world, Photon *p, u64 number) {
    Photon fresh = {0};
    *p = fresh;
    p->number = HAS(world, SPECTRA) ? number / world->params->cases : number;
    if (HAS(world, SPECTRA))
        p->spectrum = (u32)(number - p->number * world->params->cases) * world->params->bands;
    p->events_left = world->params->max_events;
    if (HAS(world, REPLAY) && world->params->replays)
        recall_number(world, p);
    p->stream = stream_of(world->key, p->number);
    u64 of_its_source = HAS(world, SOURCES) ? p->number / world->params->sources : p->number;
    if (HAS(world, SOURCES))
        p->source = (u32)(p->number - of_its_source * world->params->sources);
    if (HAS(world, BATCHES))
        p->batch = (u32)of_its_source & (world->params->batches - 1);
    if (HAS(world, FLUORESCENCE)) {
        p->to_mark = greater(next_uniform(&p->stream), 2e-6f);
        p->worth = 1;
    }
}

FUNCTION u32 first_block_of(const World *world, const Photon *p) {
    const Params *params = world->params;
    u32 channel = HAS(world, REPLAY) ? replayed_row(world, p)->channel : emitter_of(world, p);
    return ((p->batch & (params->volume_batches - 1)) * params->channels + channel) *
           params->gates * params->parts;
}

/* Draws one ray. False if it is dark or misses: then the photon draws again. */
FUNCTION bool try_to_launch(World *world, Photon *p) {
    SourceRow source = TABLE(world, PackedSource, sources) + p->source;
    bool emitted = glows(world, p);
    Ray ray = emitted ? emitted_ray(world, p) : draw_ray(world, source, &p->stream);
    if (!emitted && !(fabsf(ray.weight) > 0))
        return false;
    p->direction = ray.direction;
    p->weight = ray.weight;
    if (!emitted && is_among(world, source, BIT(FIBER))) {
        float n = index_at_start(world, p, source->position, ray.position);
        p->direction = fiber_direction(source, &p->stream, n);
    }
    if (HAS(world, SHARED_PATTERNS))
        p->pixel = ray.pixel;
    if (HAS(world, POLARISED))
        start_polarised(world, p);
    if (!find_tissue(world, p, emitted ? vector_of(0, 0, 0) : source->position, ray.position)) {
        /* Only rounding puts a mark outside the tissue. */
        if (!emitted) {
            book_count(world, p, COUNT_MISSED_RAYS, 1);
            book_energy(world, p, ENERGY_MISSED, p->weight);
        }
        return false;
    }
    if (emitted) {
        p->clock = p->glow.clock;
        p->glow.total = 0;
        p->to_mark = 1;
    }
    p->launch_weight = p->base_weight = p->weight;
    if (HAS(world, ROULETTE) || HAS(world, IMPORTANCE))
        p->gain = 1;
    if (HAS(world, COMPLEX) && !emitted)
        p->entry_cycles = cycles_at_leg_start(world, p);
    if (HAS(world, BLOCKS))
        p->first_block = first_block_of(world, p);
    if (HAS(world, JACOBIAN))
        p->gate = (int)replayed_row(world, p)->gate;
    else if (HAS(world, GATES) && (p->clock || world->params->gate_start))
        p->gate = gate_at(world, p->clock);
    if (HAS(world, TRAJECTORIES))
        record_point(world, p, 0, p->weight);
    return true;
}
