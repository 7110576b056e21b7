/* Whether a volume of some size can be run here, asked before anything is allocated for it. */
#include "result/capacity.h"

#include "base/system.h"
#include "importance/plan.h"
#include "model/bounds.h"
#include "result/result.h"

#include <math.h>

enum { DEVICE_CELL_BYTES = sizeof(uint32_t) + 2 * sizeof(uint64_t) };

typedef struct {
    double voxels, bins, device_bins;
    size_t devices, host_devices;
} Load;

/* Each device fills a tally of its own. A run in stages also keeps the sum of the earlier ones. */
static double tally_count(const Simulation *s, size_t devices) {
    bool staged = s->run.checkpoint_seconds > 0 || s->run.resume || s->run.target.error > 0 ||
                  s->run.stop_when_full;
    return (double)devices + staged;
}

/* A device in host memory holds as many gates as fit in 3/8 of it, and runs the rest in turn. */
static double device_bytes(const Simulation *s, const TallyShape *shape, Load load) {
    uint32_t group = s->run.gate_group;
    double blocks = (double)shape->first_account;
    if (group && group < shape->gates)
        blocks = fmin(blocks, (double)group * shape->parts);
    return fmin(blocks * load.device_bins * DEVICE_CELL_BYTES, 0.375 * (double)physical_memory());
}

/* A source's pattern and the importance maps are held as they are, as packed for each device, and
 * on a device in host memory. A map source is packed as a share and a place for each lit cell. */
static double table_bytes(const Simulation *s, Load load) {
    const Scene *scene = &s->scene;
    const uint32_t *size = scene->pattern_size;
    size_t values = scene->pattern ? (size_t)size[0] * size[1] * size[2] * scene->pattern_count : 0;
    double pattern = (double)values * sizeof(float), packed = pattern;
    if (values && scene->source_count && scene->sources->type == SOURCE_MAP) {
        size_t lit = 0;
        for (size_t i = 0; i < values; i++)
            lit += scene->pattern[i] > 0;
        packed = (double)lit * (sizeof(uint64_t) + sizeof(uint32_t));
    }
    double maps = importance_plan_bytes(scene, &s->tallies);
    return pattern + maps + (packed + maps) * (double)(load.devices + load.host_devices);
}

static double bytes_needed(const Simulation *s, const TallyShape *shape, Load load) {
    enum {
        PROGRAM_BYTES = 32 << 20,
        /* Cells are fetched through a buffer on each side, a limited number at a time. */
        FETCHED_CELLS = 1 << 21,
        FETCHED_CELL_BYTES = 2 * 24,
        /* The volume is held as it was read, and as a device gets it. */
        LABEL_BYTES = sizeof(uint16_t) + sizeof(uint32_t),
        PROPERTY_BYTES = 2 * sizeof(float),
    };
    double cells =
        load.bins * (double)shape->first_account + (double)(shape->cells - shape->first_account);
    double jacobians = (double)s->tallies.derivative_count * (double)adjoint_pairs(&s->scene);
    double arrays = 1 + s->tallies.save_reflectance + (shape->volume_batches > 1);
    double results = arrays * cells / shape->volume_batches + load.bins * jacobians * shape->parts;
    double readings = (double)(shape->cells - shape->first_reading);
    /* A value and its error are doubles, and a device holds every batch. */
    double reading_bytes = readings * 2 * sizeof(double) / shape->batches +
                           readings * (double)load.host_devices * DEVICE_CELL_BYTES;
    double voxel_bytes = LABEL_BYTES;
    for (int i = 0; i < PROPERTIES; i++)
        voxel_bytes += s->scene.volume.property[i] ? PROPERTY_BYTES : 0;
    /* Each has its balance as sums and as arrays with errors, and a device has every batch. */
    double emitter_bytes = 2.0 * sizeof(Balance) +
                           (double)load.host_devices * shape->batches * ACCOUNTS * sizeof(Cell);
    return PROGRAM_BYTES + shape->emitters * emitter_bytes + reading_bytes + table_bytes(s, load) +
           load.voxels * voxel_bytes + results * sizeof(float) +
           tally_count(s, load.devices) * cells * sizeof(Cell) +
           (double)load.devices * fmin(cells, FETCHED_CELLS) * FETCHED_CELL_BYTES +
           (double)load.host_devices * device_bytes(s, shape, load);
}

static bool memory_fits(const Simulation *s, Load load, Log *log) {
    /* The real count of cells may overflow, so that of one bin is scaled up in floating point. */
    TallyShape shape = tally_layout(&s->scene, &s->tallies, 1);
    double bytes = bytes_needed(s, &shape, load);
    if (bytes <= (double)physical_memory())
        return true;
    if (shape.cases > 1)
        return fail(log, TURBID_NO_MEMORY,
                    "the run needs %.4g GB of memory, as each of %u cases has all the tallies, and "
                    "this job may use %.3g GB; %s",
                    bytes / 1e9, shape.cases, (double)physical_memory() / 1e9,
                    s->tallies.save_volume ? "turn Session.DoSaveVolume off, or make the volume "
                                             "smaller with Session.Region and Session.Binning"
                    : s->tallies.importance.kind != IMPORTANCE_NONE
                        ? "ask for fewer cases, gates or bins, or for Session.Importance none"
                        : "ask for fewer cases, gates or bins");
    return fail(log, TURBID_NO_MEMORY,
                "the run needs %.4g GB of memory (%.0f voxels, %u gates, %u sources or patterns "
                "kept apart, %u detectors%s%s%s), and this job may use %.3g GB; "
                "%s",
                bytes / 1e9, load.bins, s->tallies.gates, shape.emitters, s->scene.detector_count,
                s->tallies.uncertainty ? ", error bars" : "",
                tally_count(s, 1) > 1 ? ", a second tally for checkpoints or a stopping rule" : "",
                load.host_devices && s->tallies.gates > 1 ? ", the CPU's own gates, which -g limits"
                                                          : "",
                (double)physical_memory() / 1e9,
                (double)shape.row_cells * shape.batches > load.bins * (double)shape.first_account &&
                        s->tallies.binned_count
                    ? "ask for fewer bins in Session.Tallies"
                    : "Session.Region and Session.Binning make a volume smaller");
}

static Load load_of(const Simulation *simulation, const uint32_t size[3], size_t devices,
                    size_t host_devices) {
    Mesh mesh = mesh_on(simulation->tallies.mesh, size);
    Load load = {1, 1, 1, devices, host_devices};
    for (int axis = 0; axis < 3; axis++) {
        load.voxels *= size[axis];
        load.bins *= bins_along(&mesh, axis);
        load.device_bins *= bins_along(&mesh, axis) + 2.0;
    }
    return load;
}

bool run_fits(const Simulation *simulation, size_t devices, size_t host_devices, Log *log) {
    const uint32_t *size = simulation->scene.volume.size;
    return memory_fits(simulation, load_of(simulation, size, devices, host_devices), log);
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
    const Mesh *mesh = &simulation->tallies.mesh;
    for (int axis = 0; axis < 3; axis++)
        if ((size_t)mesh->first[axis] + mesh->extent[axis] > size[axis])
            return complain(
                log, "Session.Region reaches beyond the volume along %c, which has %zu voxels",
                "xyz"[axis], size[axis]);
    const uint32_t sizes[] = {(uint32_t)size[0], (uint32_t)size[1], (uint32_t)size[2]};
    return memory_fits(simulation, load_of(simulation, sizes, 1, 0), log);
}
