#include "geometry/body.h"

#include "geometry/cuts.h"

/* ---- Layers ---- */

double stack_depth(const Scene *scene) {
    double depth = 0;
    for (uint32_t i = 0; i < scene->layer_count; i++)
        depth += scene->layers[i].thickness;
    return depth / edge_of(scene, 2);
}

uint32_t layer_label_at(const Scene *scene, double z) {
    double left = z * edge_of(scene, 2);
    for (uint32_t i = 0; i < scene->layer_count && z >= 0; i++)
        if ((left -= scene->layers[i].thickness) < 0)
            return scene->layers[i].label;
    return 0;
}

double share_in_stack(const Scene *scene, uint32_t z) {
    double share = stack_depth(scene) - z;
    return share > 1 - SLIVER ? 1 : share > SLIVER || z == 0 ? share : 0;
}

/* ---- Voxels ---- */

/* A voxel with two sides: label[1] where the trilinear field is above 0, and label[0] elsewhere. */
typedef struct {
    uint32_t label[2];
    double field[8];
} Sides;

static bool is_in_grid(const Volume *volume, const int64_t at[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (at[axis] < 0 || at[axis] >= volume->size[axis])
            return false;
    return true;
}

static Sides sides_of(const Volume *volume, const int64_t at[3]) {
    uint32_t label = volume_label_at(volume, at);
    Sides sides = {.label = {label, label}};
    if (!is_in_grid(volume, at))
        return sides;
    const Cut *cut = cut_at(volume, volume_voxel_at(volume, at));
    if (cut) {
        for (int side = 0; side < 2; side++)
            sides.label[side] = is_tissue(cut->label[side]) ? cut->label[side] : 0;
        for (int i = 0; i < 8; i++)
            sides.field[i] = cut->field[i];
    }
    return sides;
}

/* The field at a point, measured from the voxel's corner, or its derivative along `along`. */
enum { VALUE = -1 };
static double interpolate(const Sides *sides, const double local[3], int along) {
    double sum = 0;
    for (int i = 0; i < 8; i++) {
        double term = sides->field[i];
        for (int axis = 0; axis < 3; axis++) {
            int upper = i >> axis & 1;
            term *= axis == along ? 2 * upper - 1 : upper ? local[axis] : 1 - local[axis];
        }
        sum += term;
    }
    return sum;
}

static uint32_t label_within(const Sides *sides, const double local[3]) {
    return sides->label[sides->label[0] != sides->label[1] && interpolate(sides, local, VALUE) > 0];
}

uint32_t label_at_point(const Scene *scene, const double point[3]) {
    if (scene->layer_count)
        return layer_label_at(scene, point[2]);
    int64_t at[3];
    double local[3];
    for (int axis = 0; axis < 3; axis++) {
        if (!(point[axis] >= 0 && point[axis] < scene->volume.size[axis]))
            return 0;
        at[axis] = (int64_t)point[axis];
        local[axis] = point[axis] - (double)at[axis];
    }
    Sides sides = sides_of(&scene->volume, at);
    return label_within(&sides, local);
}

/* ---- Rays ---- */

static bool is_tissue_along(const Scene *scene, const double from[3], const double step[3],
                            double distance, double point[3]) {
    for (int axis = 0; axis < 3; axis++)
        point[axis] = from[axis] + distance * step[axis];
    return label_at_point(scene, point) != 0;
}

/* Narrows `span` to the distances at which a ray is between 0 and `size` along one axis. */
static void clip(double from, double step, double size, double span[2]) {
    if (step == 0) {
        span[1] = from >= 0 && from < size ? span[1] : -1;
        return;
    }
    double low = -from / step, high = (size - from) / step;
    span[0] = fmax(span[0], fmin(low, high));
    span[1] = fmin(span[1], fmax(low, high));
}

/* Strides of an eighth of a voxel find the tissue, and bisection its surface. */
double distance_to_tissue(const Scene *scene, const double from[3], const double direction[3],
                          double met[3]) {
    double step[3], span[2] = {0, INFINITY}, stride = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        step[axis] = direction[axis] / edge_of(scene, axis);
        stride = fmin(stride, 0.125 / fabs(step[axis]));
        if (!scene->layer_count)
            clip(from[axis], step[axis], scene->volume.size[axis], span);
        else if (axis == 2)
            clip(from[axis], step[axis], stack_depth(scene), span);
    }
    if (span[0] >= span[1])
        return INFINITY;
    if (is_tissue_along(scene, from, step, span[0], met) || scene->layer_count)
        return span[0];
    for (size_t i = 0; (double)i * stride < span[1] - span[0]; i++) {
        double outside = span[0] + (double)i * stride, inside = outside + stride;
        if (!is_tissue_along(scene, from, step, inside, met))
            continue;
        for (int halving = 0; halving < 40; halving++) {
            double middle = (outside + inside) / 2;
            *(is_tissue_along(scene, from, step, middle, met) ? &inside : &outside) = middle;
        }
        (void)is_tissue_along(scene, from, step, inside, met);
        return inside;
    }
    return INFINITY;
}

/* ---- The nearest surface ---- */

typedef struct {
    const Scene *scene;
    const double *point;
    SurfacePoint best;
    bool found;
} Search;

static double clamp(double value, double low, double high) { return fmin(fmax(value, low), high); }

static double distance_between(const Scene *scene, const double a[3], const double b[3]) {
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        double gap = (a[axis] - b[axis]) * edge_of(scene, axis);
        sum += gap * gap;
    }
    return sqrt(sum);
}

static bool normalise(double v[3]) {
    double length = hypot(v[0], hypot(v[1], v[2]));
    for (int axis = 0; length > 0 && axis < 3; axis++)
        v[axis] /= length;
    return length > 0;
}

static void offer(Search *search, SurfacePoint place) {
    place.distance = distance_between(search->scene, place.point, search->point);
    if (place.distance < search->best.distance) {
        search->best = place;
        search->found = true;
    }
}

static bool lets_light_out(const Scene *scene, int face) {
    bool flat = !scene->layer_count && volume_is_flat(&scene->volume);
    return (scene->faces[face] == FACE_ABSORB || scene->faces[face] == FACE_FRESNEL) &&
           !(flat && scene->volume.size[face % 3] == 1);
}

/* Whether the outside lies beyond this point of a voxel's face. */
static bool is_exposed(const Scene *scene, const int64_t at[3], int face, const double local[3]) {
    int64_t next[3] = {at[0], at[1], at[2]};
    double beyond[3] = {local[0], local[1], local[2]};
    next[face % 3] += face < 3 ? -1 : 1;
    beyond[face % 3] = face < 3;
    if (!is_in_grid(&scene->volume, next))
        return lets_light_out(scene, face);
    Sides sides = sides_of(&scene->volume, next);
    return !label_within(&sides, beyond);
}

static void try_faces(Search *search, const int64_t at[3], const Sides *sides,
                      const double nearest[3]) {
    for (int face = 0; face < FACES; face++) {
        double local[3] = {nearest[0], nearest[1], nearest[2]};
        local[face % 3] = face >= 3;
        if (!label_within(sides, local) || !is_exposed(search->scene, at, face, local))
            continue;
        SurfacePoint place = {.on_face = true};
        for (int axis = 0; axis < 3; axis++)
            place.point[axis] = (double)at[axis] + local[axis];
        place.inward[face % 3] = face < 3 ? 1 : -1;
        offer(search, place);
    }
}

/* Repeats two steps within the voxel: toward the point in the tangent plane, and then back to the
 * surface by Newton's method. The last rounds make only the second. */
static void try_cut(Search *search, const int64_t at[3], const Sides *sides,
                    const double nearest[3]) {
    enum { SLIDES = 4, ROUNDS = 16 };
    double local[3] = {nearest[0], nearest[1], nearest[2]}, height = INFINITY;
    SurfacePoint place = {0};
    for (int round = 0; round < ROUNDS; round++) {
        double *normal = place.inward, toward[3], along = 0;
        for (int axis = 0; axis < 3; axis++)
            normal[axis] = interpolate(sides, local, axis) / edge_of(search->scene, axis);
        height = interpolate(sides, local, VALUE) / hypot(normal[0], hypot(normal[1], normal[2]));
        if (!normalise(normal))
            return;
        for (int axis = 0; axis < 3; axis++) {
            double gap = search->point[axis] - (double)at[axis] - local[axis];
            toward[axis] = round < SLIDES ? gap * edge_of(search->scene, axis) : 0;
            along += toward[axis] * normal[axis];
        }
        for (int axis = 0; axis < 3; axis++) {
            double step = toward[axis] - (along + height) * normal[axis];
            local[axis] = clamp(local[axis] + step / edge_of(search->scene, axis), 0, 1);
        }
    }
    if (fabs(height) > 1e-4)
        return;
    for (int axis = 0; axis < 3; axis++) {
        place.point[axis] = (double)at[axis] + local[axis];
        place.inward[axis] *= sides->label[1] ? 1 : -1;
    }
    offer(search, place);
}

static void try_voxel(Search *search, const int64_t at[3]) {
    double nearest[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = clamp(search->point[axis] - (double)at[axis], 0, 1);
        nearest[axis] = (double)at[axis] + local[axis];
    }
    if (distance_between(search->scene, nearest, search->point) >= search->best.distance)
        return;
    Sides sides = sides_of(&search->scene->volume, at);
    if (!sides.label[0] != !sides.label[1])
        try_cut(search, at, &sides, local);
    if (sides.label[0] || sides.label[1])
        try_faces(search, at, &sides, local);
}

/* The voxels within `reach` of a point along each axis. True if that is all of them. */
static bool box_around(const Scene *scene, const double point[3], double reach, int64_t low[3],
                       int64_t high[3]) {
    bool all = true;
    for (int axis = 0; axis < 3; axis++) {
        double size = scene->volume.size[axis], voxels = reach / edge_of(scene, axis);
        low[axis] = (int64_t)clamp(ceil(point[axis] - voxels) - 1, 0, size);
        high[axis] = (int64_t)clamp(floor(point[axis] + voxels) + 1, 0, size);
        all &= low[axis] == 0 && high[axis] == scene->volume.size[axis];
    }
    return all;
}

static void search_voxels(Search *search) {
    double reach = fmin(0.25, search->best.distance / 2);
    for (bool all = false; !all && reach < search->best.distance;) {
        int64_t low[3], high[3], at[3];
        reach = fmin(2 * reach, search->best.distance);
        all = box_around(search->scene, search->point, reach, low, high);
        for (at[2] = low[2]; at[2] < high[2]; at[2]++)
            for (at[1] = low[1]; at[1] < high[1]; at[1]++)
                for (at[0] = low[0]; at[0] < high[0]; at[0]++)
                    try_voxel(search, at);
    }
}

bool nearest_surface(const Scene *scene, const double point[3], double reach, SurfacePoint *found) {
    Search search = {scene, point, {.distance = reach}, false};
    if (!scene->layer_count)
        search_voxels(&search);
    for (int face = 2; scene->layer_count && face < FACES; face += 3)
        if (lets_light_out(scene, face))
            offer(&search,
                  (SurfacePoint){.point = {point[0], point[1], face < 3 ? 0 : stack_depth(scene)},
                                 .inward = {0, 0, face < 3 ? 1 : -1}});
    *found = search.best;
    return search.found;
}

/* Faces that oppose the one at the place belong to the far side of something thin. */
static void add_faces(const Scene *scene, const int64_t at[3], const SurfacePoint *place,
                      double radius, double sum[3]) {
    for (int face = 0; face < FACES; face++) {
        int axis = face % 3, inward = face < 3 ? 1 : -1;
        double local[3] = {0.5, 0.5, 0.5}, centre[3];
        local[axis] = face >= 3;
        if (inward * place->inward[axis] < 0 || !is_exposed(scene, at, face, local))
            continue;
        for (int k = 0; k < 3; k++)
            centre[k] = (double)at[k] + local[k];
        double share = distance_between(scene, centre, place->point) / radius;
        /* A face's area is the voxel's volume over its edge across that face. */
        sum[axis] += inward * pow(fmax(1 - share * share, 0), 2) / edge_of(scene, axis);
    }
}

void average_normal(const Scene *scene, double radius, SurfacePoint *place) {
    int64_t low[3], high[3], at[3];
    double sum[3] = {0};
    (void)box_around(scene, place->point, radius, low, high);
    for (at[2] = low[2]; at[2] < high[2]; at[2]++)
        for (at[1] = low[1]; at[1] < high[1]; at[1]++)
            for (at[0] = low[0]; at[0] < high[0]; at[0]++)
                if (volume_label_at(&scene->volume, at))
                    add_faces(scene, at, place, radius, sum);
    if (normalise(sum))
        memcpy(place->inward, sum, sizeof sum);
}
