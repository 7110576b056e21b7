/* What happens where the medium changes or the grid ends. Label 0 is the outside, wherever it
 * lies. */

enum { LIVES = -1 };

/* Where a photon's weight goes, if it ends. */
typedef struct {
    int account;   /* or LIVES */
    Vector normal; /* of the surface that it escapes through, outward */
} Fate;

FUNCTION Fate fate_of(int account) {
    Fate fate = {account, {0, 0, 0}};
    return fate;
}

FUNCTION Fate escape(int account, Vector normal) {
    Fate fate = {account, normal};
    return fate;
}

FUNCTION void mirror(const World *world, Photon *p, Vector normal) {
    (void)world;
    if (HAS(world, POLARISED)) {
        refer_to_incidence(p, normal);
        turn_polarised(p, mirror_mueller(), reflected(p->direction, normal));
    } else {
        p->direction = reflected(p->direction, normal);
    }
}

/* The whole photon is reflected or refracted: its weight is never split. */
FUNCTION bool is_reflected(const World *world, Photon *p, Vector normal, float n_beyond) {
    (void)world;
    if (n_beyond == p->optics.n)
        return false;
    Fresnel fresnel = fresnel_at(p->direction, normal, p->optics.n, n_beyond);
    if (HAS(world, POLARISED))
        refer_to_incidence(p, normal);
    float chance = reflectance(fresnel, HAS(world, POLARISED) ? p->stokes_q : 0);
    bool back = next_uniform(&p->stream) < chance || !(fresnel.refracted2 > 0);
    Vector direction =
        back ? reflected(p->direction, normal) : refracted(fresnel, p->direction, normal);
    if (HAS(world, POLARISED))
        turn_polarised(p, back ? reflection_mueller(fresnel) : transmission_mueller(fresnel),
                       direction);
    else
        p->direction = back ? direction : unit(direction);
    return back;
}

/* The photon has just crossed a face, and stands on it in the new voxel. */
FUNCTION Fate meet_face(World *world, int lane, Photon *p) {
    Face face = face_of_step(world, p->last_step);
    Vector normal = face_normal(face);
    u32 side_before = p->upper_side;
    p->end = with_component(p->end, face.axis, -0.5f * face.forward);
    u32 label = HAS(world, SCALAR_FACES) ? label_here(world, p) : p->seen;

    u32 rule = world->params->fresnel ? FACE_FRESNEL : FACE_ABSORB;
    int way_out = ENERGY_ESCAPED_INSIDE;
    if (label == wall_label(world)) {
        rule = world->params->face_rules >> 2 * face_number(face) & 3;
        way_out = ENERGY_ESCAPED + face_number(face);
        label = 0;
    }
    if (rule == FACE_CYCLIC) {
        /* A trajectory holds both ends of the jump. */
        if (HAS(world, TRAJECTORIES))
            record_point(world, p, p->voxel, p->end, p->weight);
        p->voxel -= p->last_step * axis_size(world, face.axis);
        if (HAS(world, TRAJECTORIES))
            record_point(world, p, p->voxel, p->end, p->weight);
        way_out = ENERGY_ESCAPED_INSIDE;
        label = label_here(world, p);
    }

    Optics beyond = optics_at(world, p->voxel, label);
    if (rule == FACE_MIRROR)
        mirror(world, p, normal);
    if (rule == FACE_MIRROR || (rule == FACE_FRESNEL && is_reflected(world, p, normal, beyond.n))) {
        p->voxel -= p->last_step;
        p->end = with_component(p->end, face.axis, 0.5f * face.forward);
        p->upper_side = side_before;
        return fate_of(LIVES);
    }
    if (label == 0)
        return escape(way_out, normal);
    enter_medium(world, lane, p, label, beyond);
    return fate_of(LIVES);
}

/* The photon stands on the plane of a split voxel. */
FUNCTION Fate meet_plane(const World *world, int lane, Photon *p) {
    Plane plane = plane_at(world, p->voxel);
    Vector normal = scaled(plane.normal, p->upper_side ? -1.0f : 1.0f);
    u32 label = p->upper_side ? label_at(world, p->voxel) : plane.upper;
    Optics beyond = optics_at(world, p->voxel, label);
    if (world->params->fresnel && is_reflected(world, p, normal, beyond.n))
        return fate_of(LIVES);
    p->upper_side = !p->upper_side;
    if (label == 0)
        return escape(ENERGY_ESCAPED_INSIDE, normal);
    enter_medium(world, lane, p, label, beyond);
    return fate_of(LIVES);
}
