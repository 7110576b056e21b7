/* Voxels that a true surface passes through. The surface is where a trilinear field is 0, so it is
 * continuous from voxel to voxel: gaps between flat facets would add area, and let out more light.
 *
 * Such a voxel has a label that no medium has, so a photon that enters it waits for the scalar
 * code. The others never pay for the surface. The photon keeps its side as state, so that rounding
 * cannot take it across. */

/* A ray with round coordinates may meet a surface exactly on a voxel's face. Within this value of
 * the field, it meets the surface and not the face. */
#define ON_SURFACE 1e-5f

FUNCTION u32 cut_label(const World *world) { return wall_label(world) - 1; }

/* The cuts follow a hash table of their numbers, counted from 1. */
FUNCTION GLOBAL const CutVoxel *cut_number(const World *world, u32 number) {
    return (GLOBAL const CutVoxel *)(world->cuts + world->params->cut_slots) + (number - 1);
}

/* For a voxel that is cut. */
FUNCTION u32 find_cut(const World *world, u32 voxel) {
    ROLLED
    for (u32 slot = high_product(voxel * GOLDEN_32, world->params->cut_slots);; slot++)
        if (cut_number(world, world->cuts[slot & (world->params->cut_slots - 1)])->voxel == voxel)
            return world->cuts[slot & (world->params->cut_slots - 1)];
}

FUNCTION bool is_in_cut(const World *world, const Photon *p) {
    (void)world;
    return HAS(world, SURFACES) && p->cut_voxel == p->voxel;
}

FUNCTION float field_at(GLOBAL const CutVoxel *cut, Vector at) {
    float along_x =
        fused(at.y, fused(at.z, cut->xyz, cut->twist.z), fused(at.z, cut->twist.y, cut->slope.x));
    return fused(at.x, along_x,
                 fused(at.y, fused(at.z, cut->twist.x, cut->slope.y),
                       fused(at.z, cut->slope.z, cut->centre)));
}

FUNCTION Vector gradient_at(GLOBAL const CutVoxel *cut, Vector at) {
    Vector twist = moved(cut->twist, cut->xyz, at);
    return vector_of(fused(at.y, twist.z, fused(at.z, cut->twist.y, cut->slope.x)),
                     fused(at.z, twist.x, fused(at.x, cut->twist.z, cut->slope.y)),
                     fused(at.x, twist.y, fused(at.y, cut->twist.x, cut->slope.z)));
}

/* The field times this is positive on the photon's side. */
FUNCTION float sign_of_side(const Photon *p) { return p->side ? 1.0f : -1.0f; }

/* Points away from the photon's side. */
FUNCTION Vector surface_normal(const World *world, const Photon *p) {
    Vector gradient = gradient_at(cut_number(world, p->cut), p->end);
    return unit_or(scaled(per_edges(world, gradient), -sign_of_side(p)), p->direction);
}

FUNCTION float path_to_far_plane(float point, float v) {
    return v == 0 ? FAR_AWAY : (copysignf(0.5f, v) - point) * fast_rcp(v);
}

/* To each of the three planes by which a ray could leave its voxel. */
FUNCTION Vector paths_to_far_planes(Vector point, Vector v) {
    return vector_of(path_to_far_plane(point.x, v.x), path_to_far_plane(point.y, v.y),
                     path_to_far_plane(point.z, v.z));
}

FUNCTION float cubic(float at_end, Vector factors, float t) {
    return fused(t, fused(t, fused(t, factors.z, factors.y), factors.x), at_end);
}

/* The path to the surface within the photon's voxel, or FAR_AWAY. The field is a cubic along a ray.
 * It is sampled at four points, and its first change of sign is then narrowed to 2^-14 of the
 * chord. */
FUNCTION float path_to_surface(const World *world, const Photon *p) {
    GLOBAL const CutVoxel *cut = cut_number(world, p->cut);
    Vector v = per_edges(world, p->direction);
    Vector paths = paths_to_far_planes(p->end, v);
    float step = 0.25f * greater(lesser(paths.x, lesser(paths.y, paths.z)), 0);
    float at_end = greater(sign_of_side(p) * field_at(cut, p->end), 0);
    Vector pairs = vector_of(v.y * v.z, v.x * v.z, v.x * v.y);
    Vector factors = scaled(vector_of(inner(gradient_at(cut, p->end), v),
                                      inner(moved(cut->twist, cut->xyz, p->end), pairs),
                                      cut->xyz * pairs.x * v.x),
                            sign_of_side(p));
    float at_face = cubic(at_end, factors, 4 * step);
    float beyond = at_face < (factors.x < 0 ? ON_SURFACE : 0) ? 4 * step : FAR_AWAY;
    for (int i = 3; i > 0; i--)
        beyond = cubic(at_end, factors, (float)i * step) < 0 ? (float)i * step : beyond;
    if (beyond == FAR_AWAY)
        return beyond;
    ROLLED
    for (int i = 0; i < 12; i++) {
        step *= 0.5f;
        beyond = cubic(at_end, factors, beyond - step) < 0 ? beyond - step : beyond;
    }
    return beyond;
}
