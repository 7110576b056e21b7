/* Voxels that a plane cuts into two media. */

typedef struct {
    u32 upper; /* the label on the side that the normal points to; 0 if the voxel is whole */
    Vector point, normal;
} Plane;

FUNCTION Vector vector_of_bytes(u32 bytes) {
    return vector_of((float)(bytes & 0xff) / 255 - 0.5f, (float)(bytes >> 8 & 0xff) / 255 - 0.5f,
                     (float)(bytes >> 16 & 0xff) / 255 - 0.5f);
}

FUNCTION Plane plane_at(const World *world, u32 voxel) {
    GLOBAL const u32 *words = world->voxel_data + (u64)voxel * 2;
    Plane plane = {words[0] >> 24, vector_of_bytes(words[0]), unit(vector_of_bytes(words[1]))};
    return plane;
}

FUNCTION float height_above(Plane plane, Vector point) {
    return inner(moved(point, -1, plane.point), plane.normal);
}

FUNCTION bool on_upper_side(Plane plane, Vector point) {
    return plane.upper && height_above(plane, point) > 0;
}

/* The path to the plane from the side that the photon is known to be on, whatever rounding says. */
FUNCTION float path_to_plane(Plane plane, bool upper_side, Vector point, Vector direction) {
    float climb = inner(direction, plane.normal);
    if (!plane.upper || (upper_side ? climb >= 0 : climb <= 0))
        return FAR_AWAY;
    return greater(-height_above(plane, point) / climb, 1e-12f);
}
