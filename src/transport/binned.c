/* The binned tallies and the further readings of each pair, in the kernel's terms. */
#include "transport/packed_scene.h"

u64 feature_of_tally(const BinnedTally *tally) {
    if (takes_escapes(tally))
        return FEATURE(ESCAPE_TALLIES);
    return has_axis(tally, AXIS_LABEL) ? FEATURE(LABEL_TALLIES) : FEATURE(TRACK_TALLIES);
}

static bool pack_scaled(PackedScene *packed, u32 *start, Table table, double factor, Log *log) {
    float *values = add_table(packed, start, table.count, sizeof *values, log);
    for (size_t i = 0; values && i < table.count; i++)
        values[i] = (float)(table.values[i] * factor);
    return values != NULL;
}

static Vector vector_of(const double v[3]) {
    return (Vector){(float)v[0], (float)v[1], (float)v[2]};
}

static bool pack_axes(PackedScene *packed, const Scene *scene, const BinnedTally *tally,
                      Binned *row, Log *log) {
    u32 stride = row->slots;
    for (const TallyAxis *axis = tally->axes + tally->axis_count; axis-- > tally->axes;) {
        double unit = axis->kind == AXIS_TIME ? LIGHT_SPEED / scene->voxel_mm : 1;
        if (axis->kind == AXIS_SPATIAL_FREQUENCY) {
            row->frequency_count = axis->count;
            stride *= 2;
            if (!pack_scaled(packed, &row->frequencies, (Table){axis->frequencies, axis->count}, 1,
                             log))
                return false;
        } else if (axis->kind != AXIS_LABEL) {
            row->axes[axis->kind] =
                (Axis){(float)(axis->start * unit), (float)(1 / (axis->width * unit)),
                       (float)axis->count, stride};
        }
        stride *= axis->count;
    }
    return true;
}

/* Appends the tallies that need one feature. */
static bool pack_kind(PackedScene *packed, const Problem *problem, const TallyShape *shape,
                      u64 feature, Log *log) {
    const Scene *scene = problem->scene;
    Params *params = &packed->params;
    for (uint32_t i = 0; i < problem->tallies->binned_count; i++) {
        const BinnedTally *tally = &problem->tallies->binned[i];
        if (feature_of_tally(tally) != feature)
            continue;
        Binned row = {.kind = tally->kind,
                      .follows_source = tally->follows_source,
                      .first_cell = (u32)binned_start(shape, problem->tallies, i),
                      .slots = binned_slots(shape, problem->tallies, tally),
                      .position =
                          true_place(scene, tally->follows_source ? scene->sources[0].landing
                                                                  : tally->position),
                      .direction = vector_of(tally->direction),
                      .x_axis = vector_of(tally->x_axis),
                      .y_axis = vector_of(tally->y_axis),
                      .radius = (float)tally->radius,
                      .aperture = (float)tally->aperture,
                      .focus = (float)tally->focus};
        if (!pack_axes(packed, scene, tally, &row, log))
            return false;
        ((Binned *)((u32 *)packed->tables.data + params->tables.binned))[params->binned++] = row;
    }
    return true;
}

bool pack_binned(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log) {
    const Tallies *tallies = problem->tallies;
    Params *params = &packed->params;
    bool ok =
        pack_scaled(packed, &params->tables.cycles, tallies->frequencies,
                    problem->scene->voxel_mm / LIGHT_SPEED, log) &&
        pack_scaled(packed, &params->tables.delays, tallies->delays, 1, log) &&
        add_table(packed, &params->tables.binned, tallies->binned_count, sizeof(Binned), log) &&
        pack_kind(packed, problem, shape, FEATURE(ESCAPE_TALLIES), log);
    params->first_of_tracks = params->binned;
    ok = ok && pack_kind(packed, problem, shape, FEATURE(TRACK_TALLIES), log);
    params->first_by_label = params->binned;
    return ok && pack_kind(packed, problem, shape, FEATURE(LABEL_TALLIES), log);
}
