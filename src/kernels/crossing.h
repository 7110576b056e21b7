/* The second frequent step: end a visit, and cross into the next voxel. */

/* What the crossings of one flight have in common. */
typedef struct {
    Reals slope; /* path for each voxel length along an axis */

    Reals back; /* the shift of the flight's end when the next voxel's centre becomes its origin */
    Word step_x, step_y, step_z;
} Course;

#if HALF
#define SMALLEST_COMPONENT 0x1p-14f
#else
#define SMALLEST_COMPONENT 0x1p-60f
#endif

FUNCTION Real slope_of(Real v) { return real_rcp(real_max(real_abs(v), real(SMALLEST_COMPONENT))); }

FUNCTION Real sign_of(Real v) { return real_kept(real_copysign(real(1), v)); }

FUNCTION Word step_of(Real sign, u32 stride) {
    return word_kept(word_pick(real_less(sign, real(0)), word(0 - stride), word(stride)));
}

FUNCTION Course course_of(const World *world, const Flights *f) {
    Reals v = f->direction;
    Reals back = {sign_of(v.x), sign_of(v.y), sign_of(v.z)};
    Course course = {{slope_of(v.x), slope_of(v.y), slope_of(v.z)},
                     back,
                     step_of(back.x, 1),
                     step_of(back.y, world->job.grid.stride_y),
                     step_of(back.z, world->job.grid.stride_z)};
    return course;
}

/* The path from one of the voxel's far planes to the flight's end; negative short of the plane. */
FUNCTION Real past_plane(Real end, Real slope) {
    return real_mul(real_sub(real_abs(end), real(0.5f)), slope);
}

FUNCTION Real within_voxel(Real x) {
    return real_neg(real_max(real_neg(real_max(x, real(-0.5f))), real(-0.5f)));
}

/* Cuts the flights of the mask back to the face that they have just crossed. */
FUNCTION void stop_at_face(Flights *f, Mask mask) {
    Reals point = reals_moved(f->end, real_neg(narrow(f->visit)), f->direction);
    Reals inside = {within_voxel(point.x), within_voxel(point.y), within_voxel(point.z)};
    f->end = reals_pick(mask, inside, f->end);
    f->flown = wide_pick(mask, wide_max(f->flown - f->visit, wide(0)), f->flown);
    f->visit = wide_pick(mask, wide(0), f->visit);
    f->turn = real_pick(mask, real(0), f->turn);
}

FUNCTION void adopt_voxel_optics(const World *world, Flights *f, Mask mask) {
    Wide before = f->free_path;
    FOR_LANES (lane, mask) {
        GLOBAL const float *own = voxel_optics(world, GET(f->voxel, lane));
        SET(f->mua, lane, own[0]);
        SET(f->free_path, lane, own[1]);
    }
    stop_at_face(f, unless(mask, wide_equal(before, f->free_path)));
}

/* False if no lane has a face to cross. */
FUNCTION bool cross_face(const World *world, Flights *f, Photon *photons, Deposits *deposits,
                         const Course *course) {
    /* The photon meets first the plane that it ends farthest past. */
    Real past_x = past_plane(f->end.x, course->slope.x);
    Real past_y = past_plane(f->end.y, course->slope.y);
    Real past_z = past_plane(f->end.z, course->slope.z);
    Real past = real_max(past_x, real_max(past_y, past_z));
    Mask mask = both(flying(world, f), real_less(real(0), past));
    if (!any_lane(mask))
        return false;

    Mask not_x = both(mask, real_less(past_x, past));
    Mask across_x = unless(mask, not_x);
    Mask across_z = both(not_x, real_less(past_y, past));
    Mask across_y = unless(not_x, across_z);
    Word voxel_step =
        word_pick(across_x, course->step_x, word_pick(across_z, course->step_z, course->step_y));
    Word next = word_pick(mask, f->voxel + voxel_step, f->voxel);
    f->seen = HAS(world, SCALAR_FACES) ? word_pick(mask, f->label ^ ~0U, f->seen)
                                       : labels_at(world, mask, next, f->seen);

    Wide beyond = wide_pick(mask, wide_min(widen(past), f->visit), f->visit);
    Wide path = f->visit - beyond;
    Attenuated after = attenuate(mask, f->weight, f->mua, path);
    if (HAS(world, VOLUME))
        score_lanes(world, f, photons, deposits, mask, path, after.fluence);
    /* The other lanes have a path of 0, which changes nothing. */
    f->absorbed = wide_fma(after.fluence, f->mua, f->absorbed);
    f->weight = after.weight;
    f->visit = beyond;

    f->end.x = real_pick(across_x, real_sub(f->end.x, course->back.x), f->end.x);
    f->end.y = real_pick(across_y, real_sub(f->end.y, course->back.y), f->end.y);
    f->end.z = real_pick(across_z, real_sub(f->end.z, course->back.z), f->end.z);
    f->voxel = next;
    f->last_step = word_pick(mask, voxel_step, f->last_step);
    if (HAS(world, VOXEL_MEDIA) && !HAS(world, SCALAR_FACES))
        adopt_voxel_optics(world, f, both(mask, word_equal(f->seen, f->label)));
    return true;
}
