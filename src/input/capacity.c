/* Whether a volume of some size can be run here, asked before anything is allocated for it. */
#include "input/volume.h"

#include "base/system.h"
#include "sensitivity/adjoint.h"
#include "sensitivity/replay.h"
#include "tally/tally.h"

/* The real count of cells may overflow, so the caller scales this one up in floating point. */
static TallyShape tally_of_one_voxel(const Simulation *simulation) {
    Simulation small = *simulation;
    small.volume = (Volume){.size = {1, 1, 1}, .labelled = true};
    small.pattern = NULL;
    if (!replay_wanted(simulation))
        small.replay_detector = 0;
    return tally_shape(&small);
}

static bool tally_fits(const Simulation *s, double voxels, Log *log) {
    enum {
        LABEL_BYTES = sizeof(uint16_t) + sizeof(uint32_t)
    }; /* as read, and as a device gets them */
    TallyShape shape = tally_of_one_voxel(s);
    double cells =
        voxels * (double)shape.first_account + (double)(shape.cells - shape.first_account);
    AdjointKind kinds[2];
    double jacobians = (double)adjoint_kinds(s->output_type, kinds) * (double)adjoint_pairs(s);
    double results = cells / shape.batches + voxels * jacobians * shape.parts;
    double bytes = cells * sizeof(Cell) + results * sizeof(float) + voxels * LABEL_BYTES;
    if (bytes <= (double)physical_memory())
        return true;
    return fail(log, TURBID_NO_MEMORY,
                "the run needs %.4g GB of memory (%.0f voxels, %u gates, %u sources or patterns "
                "kept apart, %u detectors%s), and this machine has %.3g GB",
                bytes / 1e9, voxels, s->gates, shape.emitters, s->detector_count,
                s->uncertainty ? ", error bars" : "", (double)physical_memory() / 1e9);
}

bool grid_fits(const Simulation *simulation, const size_t size[3], Log *log) {
    double voxels = 1;
    double padded = 1;
    for (int axis = 0; axis < 3; axis++) {
        voxels *= (double)size[axis];
        padded *= (double)size[axis] + 2;
    }
    if (voxels < 1 || padded > MAX_PADDED_VOXELS)
        return complain(log,
                        "the volume is %zu x %zu x %zu; it must have at least 1 voxel and, with a "
                        "layer added on every face, fewer than the limit of 2^31",
                        size[0], size[1], size[2]);
    return tally_fits(simulation, voxels, log);
}

bool check_volume_shape(const Simulation *simulation, Tensor *array, const char *name, Log *log) {
    enum { MOST_CHANNELS = 16 };
    while (array->rank > 4 && array->shape[array->rank - 1] == 1)
        array->rank--;
    if (array->rank < 2 || array->rank > 4)
        return complain(log, "%s has %d axes; a volume is [x, y, z] or [x, y, z, channel]", name,
                        array->rank);
    while (array->rank < 4)
        array->shape[array->rank++] = 1;
    if (array->shape[3] < 1 || array->shape[3] > MOST_CHANNELS)
        return complain(log, "%s has %zu channels on its fourth axis; a voxel has 1 to %d", name,
                        array->shape[3], MOST_CHANNELS);
    return grid_fits(simulation, array->shape, log) && array_fits(array, name, log);
}
