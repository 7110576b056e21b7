/* The volumes in physical units. */
#include "base/system.h"
#include "result/adjoint.h"
#include "result/channel.h"
#include "result/parts.h"

#include <stdlib.h>

enum { TASK_VOXELS = 1 << 12, CELLS_WORTH_A_THREAD = 1 << 16 };

/* The normalised value is raw x factor / divisor. */
typedef struct {
    const char *name, *imaginary_name;
    const char *quantity, *units, *raw_units;
    double factor;
    const char *reflectance_units;
} Quantity;

static Quantity replay_quantity(OutputType type, double voxel_mm) {
    Quantity paths = {"jacobian", "jacobian_imag", NULL, "mm", "voxel", voxel_mm, "mm"};
    Quantity counts = {"jacobian", "jacobian_imag", NULL, "1", "1", 1, "1"};
    switch (type) {
    case OUTPUT_REPLAY_PATH:
        paths.quantity = "mean path of the detected light";
        return paths;
    case OUTPUT_REPLAY_TIMED_PATH:
        paths.quantity = "mean of path x time of flight";
        paths.units = "mm s";
        paths.raw_units = "voxel s";
        return paths;
    case OUTPUT_REPLAY_PHASED_PATH:
        paths.quantity = "mean of -path x exp(i omega t)";
        return paths;
    case OUTPUT_REPLAY_SCATTERS:
        counts.quantity = "mean scatterings of the detected light";
        return counts;
    case OUTPUT_REPLAY_MOMENTUM:
        counts.quantity = "mean momentum transfer of the detected light";
        return counts;
    case OUTPUT_REPLAY_TIMED_SCATTERS:
        counts.quantity = "mean of scatterings x time of flight";
        counts.units = counts.raw_units = "s";
        return counts;
    default:
        counts.quantity = "mean of scatterings x exp(i omega t)";
        return counts;
    }
}

/* A complex weight always deposits fluence, and adjoint Jacobians are made from it. */
static Quantity quantity_of(const Simulation *simulation, bool phased, bool adjoint) {
    OutputType type = simulation->tallies.output_type;
    if (tallies_replay(simulation))
        return replay_quantity(type, simulation->scene.voxel_mm);
    if (type == OUTPUT_ABSORPTION && !phased)
        return (Quantity){"absorption", NULL, "absorbed fraction", "1", "1", 1, "1"};
    if (type == OUTPUT_PATHLENGTH && !phased)
        return (Quantity){"pathlength", NULL, "weighted path length", "voxel", "voxel", 1, "1"};
    double per_area = 1 / (simulation->scene.voxel_mm * simulation->scene.voxel_mm);
    if (type == OUTPUT_FLUENCE || adjoint)
        return (Quantity){"fluence", "fluence_imag", "fluence", "1/mm^2",
                          "voxel",   per_area,       "1/mm^2"};
    return (Quantity){"fluence",    "fluence_imag", "fluence rate",
                      "1/(mm^2 s)", "voxel",        per_area / simulation->tallies.gate_width,
                      "1/(mm^2 s)"};
}

typedef struct {
    const Result *result;
    Channel *channels;
    int normalize;
    size_t tasks_per_gate;
    float *part[2], *reflectance, *error; /* the last three may be NULL */
} Conversion;

/* The usual case, one real cell a voxel, is a good part of a short run's time. */
static void convert_plainly(const Volume *volume, const Cell *cells, double scale, size_t first,
                            size_t end, float *values) {
    for (size_t voxel = first; voxel < end; voxel++)
        if (cells[voxel] && !voxel_is_outside(volume, voxel))
            values[voxel] = (float)(cell_value(cells[voxel]) * scale);
}

/* Zeros are not stored, so that pages which no light reached take no memory here either. */
static void convert_voxels(void *shared, size_t task) {
    const Conversion *job = shared;
    const TallyShape *shape = &job->result->shape;
    const Volume *volume = &job->result->simulation->scene.volume;
    size_t frame = task / job->tasks_per_gate, gate = frame % shape->gates;
    const Channel channel = job->channels[frame / shape->gates];
    double scale = shape->volume_unit * job->result->normalizers[frame / shape->gates];
    double reflectance_scale = job->normalize == 1 ? scale : shape->volume_unit;

    size_t first = task % job->tasks_per_gate * TASK_VOXELS;
    size_t end = first + TASK_VOXELS < shape->voxels ? first + TASK_VOXELS : shape->voxels;
    if (stretch_is_dark(&channel, gate, first, end))
        return;
    if (channel.batches == 1 && channel.parts == 1 && !job->reflectance) {
        convert_plainly(volume, channel.cells + gate * shape->voxels, scale, first, end,
                        job->part[0] + frame * shape->voxels);
        return;
    }
    for (size_t voxel = first; voxel < end; voxel++) {
        VoxelSum sum;
        if (!read_voxel(&channel, gate, voxel, &sum))
            continue;
        size_t at = frame * shape->voxels + voxel;
        if (!voxel_is_outside(volume, voxel)) {
            for (uint32_t part = 0; part < channel.parts; part++)
                job->part[part][at] = (float)(cell_value(sum.part[part].total) * scale);
        } else if (job->reflectance) {
            job->reflectance[at] = (float)(cell_value(sum.part[0].total) * reflectance_scale);
        } else {
            continue;
        }
        if (job->error)
            job->error[at] = (float)voxel_error(&channel, &sum);
    }
}

static const char *first_axis(const Result *result) {
    if (result->shape.channels == result->shape.emitters)
        return "source";
    return result->shape.emitters == 1 ? "detector" : "pair";
}

static Array volume_array(const Result *result, const char *name, const char *quantity,
                          const char *units) {
    const uint32_t *size = result->simulation->scene.volume.size;
    return (Array){.name = name,
                   .type = TURBID_FLOAT32,
                   .rank = 5,
                   .shape = {result->volume_count, result->shape.gates, size[2], size[1], size[0]},
                   .axes = {first_axis(result), "time", "z", "y", "x"},
                   .quantity = quantity,
                   .units = units};
}

static float *add_block(Result *result, Array array, Log *log) {
    float *data = result_add(result, array, log);
    if (data)
        result->blocks[result->block_count++] = &result->arrays[result->array_count - 1];
    return data;
}

static bool add_targets(Result *result, const Quantity *quantity, Conversion *job, Log *log) {
    const char *units = job->normalize ? quantity->units : quantity->raw_units;
    for (uint32_t part = 0; part < result->shape.parts; part++) {
        const char *name = part ? quantity->imaginary_name : quantity->name;
        job->part[part] =
            add_block(result, volume_array(result, name, quantity->quantity, units), log);
        if (!job->part[part])
            return false;
    }
    if (result->simulation->tallies.save_reflectance) {
        units = job->normalize == 1 ? quantity->reflectance_units : "1";
        Array array = volume_array(result, "reflectance", "diffuse reflectance", units);
        if (!(job->reflectance = result_add(result, array, log)))
            return false;
    }
    if (result->shape.batches > 1) {
        Array array = volume_array(result, "relative_error", "relative standard error", "1");
        if (!(job->error = result_add(result, array, log)))
            return false;
    }
    if (result->shape.channels > result->shape.emitters && result->shape.emitters == 1)
        return add_detector_axis(result, "detector", log);
    return add_counting_axis(result, first_axis(result), result->volume_count, log);
}

static int conversion_threads(const Simulation *simulation, const TallyShape *shape) {
    int allowed = simulation->run.cpu_threads ? simulation->run.cpu_threads : usable_cores();
    size_t useful = 1 + shape->first_account / CELLS_WORTH_A_THREAD;
    return useful < (size_t)allowed ? (int)useful : allowed;
}

static bool convert(Result *result, const Tally *tally, bool adjoint, Log *log) {
    const Simulation *simulation = result->simulation;
    const TallyShape *shape = &tally->shape;
    Quantity quantity = quantity_of(simulation, shape->parts > 1, adjoint);
    result->normalized = simulation->output.normalize || adjoint;
    Conversion job = {.result = result,
                      .normalize = adjoint ? 1 : simulation->output.normalize,
                      .tasks_per_gate = (shape->voxels + TASK_VOXELS - 1) / TASK_VOXELS};
    if (!add_targets(result, &quantity, &job, log) ||
        !(job.channels = allocate(log, result->volume_count, sizeof(Channel), "the volumes")))
        return false;
    for (size_t i = 0; i < result->volume_count; i++) {
        job.channels[i] = channel_at(simulation, tally, i);
        double divisor = job.channels[i].divisor.total * shape->weight_unit;
        if (!job.normalize)
            result->normalizers[i] = 1;
        else if (divisor != 0)
            result->normalizers[i] = quantity.factor / divisor;
    }
    parallel_for(result->volume_count * shape->gates * job.tasks_per_gate,
                 conversion_threads(simulation, shape), convert_voxels, &job);
    free(job.channels);
    return true;
}

/* [source][voxel]; release it with free(). */
static float *sum_over_gates(const Result *result, const Array *array, Log *log) {
    size_t voxels = result->shape.voxels, gates = result->shape.gates;
    float *sum = allocate(log, result->volume_count * voxels, sizeof *sum, "the adjoint fluence");
    const float *value = array->data;
    for (size_t source = 0; sum && source < result->volume_count; source++)
        for (size_t gate = 0; gate < gates; gate++)
            for (size_t voxel = 0; voxel < voxels; voxel++)
                sum[source * voxels + voxel] += *value++;
    return sum;
}

/* The Jacobians take the fluence's place as what was asked for. */
static bool add_adjoint(Result *result, const AdjointKind *kinds, uint32_t count, Log *log) {
    static const char *const names[2][2] = {{"jacobian", "second_jacobian"},
                                            {"jacobian_imag", "second_jacobian_imag"}};
    const Simulation *simulation = result->simulation;
    const Array *fluence_arrays[2] = {result->blocks[0], result->blocks[1]};
    result->block_count = 0;
    float *fluence[2] = {0}, *jacobian[2][2] = {0};
    bool ok = add_counting_axis(result, "pair", adjoint_pairs(simulation), log);
    for (uint32_t part = 0; ok && part < 2 && fluence_arrays[part]; part++) {
        ok = (fluence[part] = sum_over_gates(result, fluence_arrays[part], log));
        for (uint32_t k = 0; ok && k < count; k++) {
            Array array = volume_array(result, names[part][k], kinds[k].property, kinds[k].units);
            array.shape[0] = adjoint_pairs(simulation);
            array.shape[1] = 1;
            array.axes[0] = "pair";
            array.axes[1] = "window";
            ok = (jacobian[part][k] = add_block(result, array, log));
        }
    }
    for (uint32_t k = 0; ok && k < count; k++)
        adjoint_jacobian(simulation, kinds[k].type, fluence[0], fluence[1], jacobian[0][k],
                         jacobian[1][k]);
    free(fluence[0]);
    free(fluence[1]);
    return ok;
}

/* -D R: uniform numbers on [0, 1) from SplitMix64, in place of the light. */
static void fill_at_random(const Array *array, uint64_t state) {
    float *values = array->data;
    size_t count = array_elements(array);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = state += 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        values[i] = (float)(bits >> 40) * 0x1p-24f;
    }
}

static bool add_random_volume(Result *result, Log *log) {
    Array array = volume_array(result, "fluence", "uniform random numbers", "1");
    if (!add_block(result, array, log))
        return false;
    fill_at_random(result->blocks[0], result->simulation->run.seed);
    for (size_t i = 0; i < result->volume_count; i++)
        result->normalizers[i] = 1;
    return add_counting_axis(result, first_axis(result), result->volume_count, log);
}

bool add_volumes(Result *result, const Tally *tally, Log *log) {
    const Simulation *simulation = result->simulation;
    result->volume_count = tally->shape.channels;
    if (!result->volume_count)
        return true;
    result->normalizers = allocate(log, result->volume_count, sizeof(double), "the volumes");
    if (!result->normalizers || !add_time_axis(result, "time", log))
        return false;
    if (simulation->tallies.random_volume)
        return add_random_volume(result, log);
    AdjointKind kinds[2];
    uint32_t kind_count = adjoint_kinds(simulation->tallies.output_type, kinds);
    return convert(result, tally, kind_count > 0, log) &&
           (!kind_count || add_adjoint(result, kinds, kind_count, log));
}
