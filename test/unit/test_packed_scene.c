/* What the host prepares for the kernel, read back by the kernel's own code, against brute force.
 */
#include "transport/layout.h"
#include "transport/packed_scene.h"

#include "host_kernel.h"

#include <stdlib.h>

#include "checks.h"

enum { MOST_MEDIA = 5000, MOST_DETECTORS = 60 };

typedef struct {
    Simulation simulation;
    PackedScene packed;
    World *world;
    uint64_t seed;
} Case;

/* A volume of label 0. */
static void begin(Case *c, const uint32_t *size, uint32_t media_count) {
    static Medium media[MOST_MEDIA];
    static Source source = {.direction = {0, 0, 1}, .weight = 1};
    for (uint32_t i = 0; i < media_count; i++)
        media[i] = (Medium){0.1, 1, 0, 1};
    Volume volume = {.size = {size[0], size[1], size[2]},
                     .label_bytes = media_count > 256 ? 2 : 1,
                     .labelled = true};
    volume.labels = calloc(volume_voxels(&volume), (size_t)volume.label_bytes);
    assert_non_null(volume.labels);
    c->simulation = (Simulation){.scene.volume = volume,
                                 .scene.voxel_mm = 1,
                                 .scene.media = media,
                                 .scene.media_count = media_count,
                                 .scene.isotropic_after = UINT32_MAX,
                                 .tallies.gate_width = 1e-9,
                                 .tallies.gates = 1,
                                 .scene.sources = &source,
                                 .scene.source_count = 1,
                                 .scene.pattern_count = 1,
                                 .tallies.volumes = {{SCORE_FLUENCE}},
                                 .tallies.volume_count = 1};
}

static void build(Case *c) {
    TallyShape shape = tally_shape(&c->simulation.scene, &c->simulation.tallies);
    Problem problem = problem_of(&c->simulation);
    assert_true(pack_scene(&c->packed, &problem, &shape, &(Log){0}));
    assert_true(pad_volume(&c->packed, &problem, &(Log){0}));
    c->world = empty_world();
    *test_params() = c->packed.params;
    c->world->labels = c->packed.labels.data;
    c->world->tables = c->packed.tables.data;
}

static void end(Case *c) {
    release_packed(&c->packed);
    free(c->simulation.scene.volume.labels);
    free(c->simulation.scene.volume.property[PROPERTY_MUA]);
}

static u32 padded(const Grid *grid, const int *at) {
    return (u32)(at[0] + 1) + (u32)(at[1] + 1) * grid->stride_y + (u32)(at[2] + 1) * grid->stride_z;
}

static void indices_at(const Volume *volume, size_t voxel, int *at) {
    at[0] = (int)(voxel % volume->size[0]);
    at[1] = (int)(voxel / volume->size[0] % volume->size[1]);
    at[2] = (int)(voxel / volume->size[0] / volume->size[1]);
}

/* A quotient can only be wrong first where it changes, and the large dividends are the hard ones.
 */
static void check_divisor(Divisor by, u32 value, uint64_t *seed) {
    u32 most = 0x7fffffffU / value;
    for (int i = 0; i < 200; i++) {
        u32 quotient = i < 100 && (u32)i < most ? most - (u32)i : 1 + any_below(seed, most);
        assert_int_equal(divided(quotient * value, by), quotient);
        assert_int_equal(divided(quotient * value - 1, by), quotient - 1);
    }
    assert_int_equal(divided(0x7fffffffU, by), most);
}

static void voxel_numbers_divide_into_coordinates(void **state) {
    (void)state;
    Case c = {.seed = 1};
    for (uint32_t trial = 0; trial < 200; trial++) {
        /* First the strides about each power of two. */
        uint32_t size[] = {trial < 48 ? (4U << trial / 3) - 3 + trial % 3
                                      : 1 + any_below(&c.seed, 300),
                           1 + any_below(&c.seed, trial < 48 ? 2 : 100), 1 + any_below(&c.seed, 3)};
        begin(&c, size, 2);
        build(&c);
        const Grid *grid = &c.packed.params.grid;
        check_divisor(grid->by_stride_y, grid->stride_y, &c.seed);
        check_divisor(grid->by_stride_z, grid->stride_z, &c.seed);
        int at[3];
        indices_at(&c.simulation.scene.volume, volume_voxels(&c.simulation.scene.volume) - 1, at);
        Vector corner = grid_point(c.world, padded(grid, at), vector_of(0.5f, 0.5f, 0.5f));
        assert_true(corner.x == size[0] && corner.y == size[1] && corner.z == size[2]);
        end(&c);
    }
}

static void check_cells(const Case *c) {
    const Params *params = test_params();
    size_t voxels = volume_voxels(&c->simulation.scene.volume);
    for (size_t voxel = 0; voxel < voxels; voxel++) {
        int at[3];
        indices_at(&c->simulation.scene.volume, voxel, at);
        u32 cell = cell_of(c->world, padded(&params->grid, at));
        assert_true(cell < params->block_cells);
        assert_int_equal(cell_at(params, (size_t)at[0] + 1, (size_t)at[1] + 1, (size_t)at[2] + 1),
                         cell);
        assert_int_equal(volume_index(params, cell + 2 * params->block_cells), voxel + 2 * voxels);
    }
}

static void host_and_kernel_agree_on_each_cell(void **state) {
    (void)state;
    Case c = {.seed = 5};
    int bricked = 0;
    for (int trial = 0; trial < 24; trial++) {
        uint32_t size[3];
        for (int axis = 0; axis < 3; axis++)
            size[axis] = 30 + any_below(&c.seed, 14);
        begin(&c, size, 2);
        build(&c);
        check_cells(&c);
        if (divides_into_bricks(&test_params()->grid)) {
            test_params()->features |= FEATURE(BRICKS);
            check_cells(&c);
            bricked++;
        }
        end(&c);
    }
    assert_in_range(bricked, 4, 20);
}

/* One medium, the highest label, with a few odd voxels. Some differ from it in a single byte. */
static void paint(Case *c, int odd_voxels, bool own_mua) {
    Volume *volume = &c->simulation.scene.volume;
    size_t voxels = volume_voxels(volume);
    uint32_t last = c->simulation.scene.media_count - 1;
    float *mua = volume->property[PROPERTY_MUA] = own_mua ? calloc(voxels, sizeof *mua) : NULL;
    for (size_t i = 0; i < voxels + (size_t)odd_voxels; i++) {
        size_t voxel = i < voxels ? i : any_below(&c->seed, (uint32_t)voxels);
        uint32_t label = i < voxels            ? last
                         : last > 256 && i % 2 ? last - 256
                                               : any_below(&c->seed, last);
        if (mua && i >= voxels && i % 2)
            mua[voxel] = 0.5f;
        else if (volume->label_bytes == 1)
            ((uint8_t *)volume->labels)[voxel] = (uint8_t)label;
        else
            ((uint16_t *)volume->labels)[voxel] = (uint16_t)label;
    }
}

static bool same_medium(const Simulation *s, size_t a, size_t b) {
    uint32_t label = volume_label(&s->scene.volume, a);
    return label == volume_label(&s->scene.volume, b) &&
           (!label || voxel_medium(&s->scene, a).mua == voxel_medium(&s->scene, b).mua);
}

static int least(int a, int b) { return a < b ? a : b; }

/* The faces to cross to the nearest other medium or wall. `odd`: the voxels unlike the rest. */
static int faces_to_a_change(const Simulation *s, size_t voxel, const size_t *odd, size_t odds) {
    int at[3];
    indices_at(&s->scene.volume, voxel, at);
    int nearest = INT32_MAX;
    for (int axis = 0; axis < 3; axis++)
        nearest = least(nearest, least(at[axis] + 1, (int)s->scene.volume.size[axis] - at[axis]));
    bool is_odd = false;
    for (size_t i = 0; i < odds; i++)
        is_odd |= odd[i] == voxel;
    for (size_t i = 0; i < (is_odd ? volume_voxels(&s->scene.volume) : odds); i++) {
        size_t other = is_odd ? i : odd[i];
        int to[3];
        indices_at(&s->scene.volume, other, to);
        if (!same_medium(s, voxel, other))
            nearest = least(nearest, abs(to[0] - at[0]) + abs(to[1] - at[1]) + abs(to[2] - at[2]));
    }
    return nearest;
}

static void check_clearance(Case *c) {
    const Simulation *s = &c->simulation;
    const Grid *grid = &c->packed.params.grid;
    size_t odd[64];
    size_t odds = 0;
    const float *mua = s->scene.volume.property[PROPERTY_MUA];
    for (size_t voxel = 0; voxel < volume_voxels(&s->scene.volume); voxel++)
        if (volume_label(&s->scene.volume, voxel) != s->scene.media_count - 1 ||
            (mua && mua[voxel] != 0))
            odd[odds++] = voxel;

    int most = least((1 << (8 * grid->label_bytes - grid->label_bits)) - 1, 127);
    for (size_t voxel = 0; voxel < volume_voxels(&s->scene.volume); voxel++) {
        int at[3];
        indices_at(&s->scene.volume, voxel, at);
        assert_int_equal(label_at(c->world, padded(grid, at)),
                         volume_label(&s->scene.volume, voxel));
        assert_int_equal(entry_at(c->world, padded(grid, at)) >> grid->label_bits,
                         least(faces_to_a_change(s, voxel, odd, odds) - 1, most));
    }
    size_t walls = 0;
    for (u32 cell = 0; cell < grid->voxels; cell++)
        walls += entry_at(c->world, cell) == wall_label(c->world);
    assert_int_equal(walls, grid->voxels - volume_voxels(&s->scene.volume));
}

static void clearance_is_the_distance_to_another_medium(void **state) {
    (void)state;
    const uint32_t media[] = {2, 15, 16, 31, 32, 256, 257, 4095, 4096, MOST_MEDIA};
    Case c = {.seed = 2};
    for (size_t i = 0; i < COUNT(media); i++)
        for (int trial = 0; trial < 8; trial++) {
            /* The first is wide enough for the largest clearance of a narrow label. */
            uint32_t size[3];
            for (int axis = 0; axis < 3; axis++)
                size[axis] = trial ? 1 + any_below(&c.seed, 20) : 35;
            begin(&c, size, media[i]);
            paint(&c, trial * trial, media[i] == 2 && trial % 2);
            build(&c);
            assert_true(add_clearance(&c.packed, &(Log){0}));
            check_clearance(&c);
            end(&c);
        }
}

/* The first ball that holds the point decides. False if rounding could decide otherwise. */
static bool first_ball(const Simulation *s, Vector point, int *number) {
    *number = UNDETECTED;
    for (uint32_t i = 0; i < s->scene.detector_count; i++) {
        const Detector *d = &s->scene.detectors[i];
        double distance = sqrt(pow(point.x - d->position[0], 2) + pow(point.y - d->position[1], 2) +
                               pow(point.z - d->position[2], 2));
        if (fabs(distance - fabs(d->radius)) < 1e-3)
            return false;
        if (distance < fabs(d->radius)) {
            *number = d->radius < 0 ? UNDETECTED : (int)i + 1;
            break;
        }
    }
    return true;
}

/* Near a ball's surface, and within the grid or on one of its faces. */
static Vector point_near(Case *c, const Detector *detector) {
    float at[3];
    for (int axis = 0; axis < 3; axis++) {
        double x = detector->position[axis] + any_between(&c->seed, -1.1, 1.1) * detector->radius;
        at[axis] = (float)fmin(fmax(x, 0), c->simulation.scene.volume.size[axis]);
    }
    return vector_of(at[0], at[1], at[2]);
}

static void bins_find_the_first_ball_that_holds_a_point(void **state) {
    (void)state;
    const uint32_t sizes[][3] = {{1, 1, 1},    {7, 8, 9},   {63, 64, 62},
                                 {1000, 3, 1}, {2, 1, 999}, {128, 96, 31}};
    Case c = {.seed = 3};
    int taken = 0;
    for (size_t trial = 0; trial < 4 * COUNT(sizes); trial++) {
        const uint32_t *size = sizes[trial % COUNT(sizes)];
        Detector detectors[MOST_DETECTORS] = {0};
        uint32_t count = 1 + any_below(&c.seed, MOST_DETECTORS);
        for (uint32_t i = 0; i < count; i++) {
            for (int axis = 0; axis < 3; axis++)
                detectors[i].position[axis] = any_between(&c.seed, -3, size[axis] + 3);
            detectors[i].radius = exp2(any_between(&c.seed, -3, 4)) * (i % 5 == 4 ? -1 : 1);
        }
        begin(&c, size, 2);
        c.simulation.tallies.detect = true;
        c.simulation.scene.detectors = detectors;
        c.simulation.scene.detector_count = count;
        build(&c);
        for (uint32_t i = 0; i < 5000; i++) {
            Vector point = point_near(&c, &detectors[i % count]);
            Vector out = {0, 0, -1};
            int expected;
            if (!first_ball(&c.simulation, point, &expected))
                continue;
            assert_int_equal(ball_that_takes(c.world, point, out, out), expected);
            taken += expected != UNDETECTED;
        }
        end(&c);
    }
    assert_true(taken > 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(voxel_numbers_divide_into_coordinates),
        cmocka_unit_test(host_and_kernel_agree_on_each_cell),
        cmocka_unit_test(clearance_is_the_distance_to_another_medium),
        cmocka_unit_test(bins_find_the_first_ball_that_holds_a_point)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
