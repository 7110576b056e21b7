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

/* Light crosses a cavity, unless a detector takes it where it comes out of the wall. */
FUNCTION bool is_taken_in_cavity(const World *world, const Photon *p, u32 label, Vector normal) {
    return HAS(world, SURFACES) && HAS(world, DETECT) && label == world->params->cavity &&
           p->label != label &&
           ball_that_takes(world, place_of(world, p, 0), unit(p->direction), normal) != UNDETECTED;
}

/* The photon has just crossed a face, and stands on it in the new voxel. */
FUNCTION Fate meet_face(World *world, int lane, Photon *p) {
    Face face = face_of_step(world, p->last_step);
    Vector normal = face_normal(face);
    u32 cut_before = p->cut, cut_voxel_before = p->cut_voxel, side_before = p->side;
    p->end = with_component(p->end, face.axis, -0.5f * face.forward);
    u32 label = HAS(world, SCALAR_FACES) || HAS(world, SURFACES) ? label_here(world, p) : p->seen;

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
            record_point(world, p, 0, p->weight);
        p->voxel -= p->last_step * axis_size(world, face.axis);
        if (HAS(world, TRAJECTORIES))
            record_point(world, p, 0, p->weight);
        way_out = ENERGY_ESCAPED_INSIDE;
        label = label_here(world, p);
    }

    Optics beyond = optics_on_side(world, p, p->side, label);
    if (rule == FACE_MIRROR)
        mirror(world, p, normal);
    if (rule == FACE_MIRROR || (rule == FACE_FRESNEL && is_reflected(world, p, normal, beyond.n))) {
        p->voxel -= p->last_step;
        p->end = with_component(p->end, face.axis, 0.5f * face.forward);
        p->cut = cut_before;
        p->cut_voxel = cut_voxel_before;
        p->side = side_before;
        return fate_of(LIVES);
    }
    if (label == 0 || is_taken_in_cavity(world, p, label, normal))
        return escape(way_out, normal);
    enter_medium(world, lane, p, label, beyond);
    return fate_of(LIVES);
}

/* The photon stands on the surface in a cut voxel. */
FUNCTION Fate meet_surface(const World *world, int lane, Photon *p) {
    Vector normal = surface_normal(world, p);
    if (!(inner(p->direction, normal) > 0)) {
        /* It only grazes the surface. A slight turn away keeps it from finding this point again. */
        mirror(world, p, unit(moved(normal, 0.005f, p->direction)));
        if (inner(p->direction, normal) > 0)
            mirror(world, p, normal);
        return fate_of(LIVES);
    }
    u32 label = cut_number(world, p->cut)->label[!p->side];
    Optics beyond = optics_on_side(world, p, !p->side, label);
    if (world->params->fresnel && is_reflected(world, p, normal, beyond.n))
        return fate_of(LIVES);
    p->side = !p->side;
    if (label == 0 || is_taken_in_cavity(world, p, label, normal))
        return escape(ENERGY_ESCAPED_INSIDE, normal);
    enter_medium(world, lane, p, label, beyond);
    return fate_of(LIVES);
}

/* The photon stands at the top or the bottom of its layer, and is heading out of it. */
FUNCTION Fate meet_interface(const World *world, int lane, Photon *p) {
    Face face = {2, copysignf(1, p->direction.z)};
    u32 next = face.forward > 0 ? p->layer + 1 : p->layer - 1;
    bool leaves = next >= world->params->layers;
    u32 label = leaves ? 0 : TABLE(world, Slab, layers)[next].label;
    u32 rule = leaves                   ? world->params->face_rules >> 2 * face_number(face) & 3
               : world->params->fresnel ? (u32)FACE_FRESNEL
                                        : (u32)FACE_ABSORB;
    Optics beyond = optics_of_label(world, p, label);
    if (rule == FACE_MIRROR)
        mirror(world, p, face_normal(face));
    if (rule == FACE_MIRROR ||
        (rule == FACE_FRESNEL && is_reflected(world, p, face_normal(face), beyond.n)))
        return fate_of(LIVES);
    if (leaves)
        return escape(ENERGY_ESCAPED + face_number(face), face_normal(face));
    enter_medium(world, lane, p, label, beyond);
    move_to_layer(world, p, next, face.forward > 0 ? 0 : FAR_AWAY);
    return fate_of(LIVES);
}
