/* The volumes in physical units. */
#include "base/system.h"
#include "geometry/body.h"
#include "result/adjoint.h"
#include "result/channel.h"
#include "result/parts.h"
#include "result/power.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { TASK_VOXELS = 1 << 12, CELLS_WORTH_A_THREAD = 1 << 16 };

/* The normalised value is raw x factor / divisor. */
typedef struct {
    const char *name, *imaginary_name, *error_name;
    const char *quantity, *units, *raw_units;
    double factor;
    bool is_density;
    int length_power;
} Quantity;

/* The words are kept with the result. */
static const char *joined(Result *result, const char *first, const char *second,
                          const char *third) {
    assert(result->text_count < MAX_TEXTS);
    char *text = result->texts[result->text_count++];
    (void)snprintf(text, sizeof *result->texts, "%s%s%s", first, second, third);
    return text;
}

static const char *times_seconds(Result *result, const char *units) {
    return strcmp(units, "1") == 0 ? "s" : joined(result, units, " s", "");
}

/* A fluence is the mean over a voxel, but the integral along an axis that collects all the light.
 * Returns the number of such axes. */
static int spread_over_voxel(const Scene *scene, Quantity *quantity) {
    int integrated = 0;
    for (int axis = 0; quantity->is_density && axis < 3; axis++) {
        integrated += axis_collects(scene, axis);
        quantity->factor *= axis_collects(scene, axis) ? scene->voxel_mm : 1 / edge_of(scene, axis);
    }
    return integrated;
}

/* With a Power, the absorption is a density too. */
static ScoreTraits in_watts(const Scene *scene, ScoreTraits score) {
    if (score.is_density) {
        score.quantity = light_name(scene, NULL, "fluence rate", "fluence");
        return score;
    }
    score.quantity = light_name(scene, NULL, "absorbed power density", "absorbed energy density");
    score.length_power = -3;
    score.is_density = true;
    return score;
}

static Quantity quantity_of(Result *result, uint32_t index) {
    const Simulation *simulation = result->simulation;
    VolumeTally volume = simulation->tallies.volumes[index];
    /* A complex weight always deposits fluence. */
    bool modulated = volume.weighting == WEIGHT_BY_PHASE && !SCORES[volume.score].needs_replay;
    ScoreTraits score = SCORES[modulated ? SCORE_FLUENCE : volume.score];
    if (volume.score == SCORE_DETECTED_SCATTERS && simulation->tallies.volume_count > 1)
        score.name = "jacobian_scatters";
    const Scene *scene = &simulation->scene;
    if (scene->power > 0)
        score = in_watts(scene, score);
    double edge = scene->voxel_mm;
    Quantity quantity = {
        score.name,
        joined(result, score.name, "_imag", ""),
        joined(result, index ? score.name : "", index ? "_" : "", "relative_error"),
        score.quantity,
        score.units,
        score.raw_units,
        score.length_power < 0 ? 1 / pow(edge, -score.length_power) : pow(edge, score.length_power),
        score.is_density,
        score.length_power};
    static const char *const rate_units[] = {"1/(mm^2 s)", "1/(mm s)", "1/s", "mm/s"};
    int integrated = spread_over_voxel(scene, &quantity);
    if (quantity.is_density)
        quantity.units = light_units(scene, -score.length_power - integrated);
    if (volume.is_rate && scene->power == 0) {
        quantity.quantity = "fluence rate";
        quantity.units = rate_units[integrated];
        quantity.factor /= simulation->tallies.gate_width;
    } else if (volume.weighting == WEIGHT_BY_TIME) {
        quantity.quantity = joined(result, "mean of ", score.quantity, " x time of flight");
        quantity.units = times_seconds(result, quantity.units);
        quantity.raw_units = times_seconds(result, score.raw_units);
    } else if (score.needs_replay && volume.weighting == WEIGHT_BY_PHASE) {
        quantity.quantity =
            joined(result, volume.score == SCORE_DETECTED_PATH ? "mean of -" : "mean of ",
                   score.quantity, " x exp(i omega t)");
    } else if (score.needs_replay) {
        quantity.quantity = joined(result, "mean ", score.quantity, " of the detected light");
    }
    return quantity;
}

typedef struct {
    const Result *result;
    Channel *channels;
    double unit, *normalizers;
    int normalize;
    bool is_mean;       /* over the lit part of a bin, and not a sum */
    bool per_area;      /* the reflectance */
    double area_factor; /* on it, where the volume is per mm^3 */
    size_t tasks_per_gate;
    float *part[2], *reflectance, *error; /* the last three may be NULL */
} Conversion;

/* The bin that gives another its mean, and the volume of that. */
typedef struct {
    size_t bin;
    double voxels;
} Sample;

/* One photon through a mere speck of tissue would outshine the source. A speck therefore takes the
 * mean of the neighbour that is closest to the surface without being one. */
static Sample sample_for(const BinnedGrid *grid, size_t bin) {
    const double speck = 1e-3;
    const uint32_t *size = grid->volume.size;
    Sample sample = {bin, lit_voxels(grid, bin)};
    if (sample.voxels >= speck)
        return sample;
    sample.voxels = INFINITY;
    for (int i = 0; i < 27; i++) {
        const int64_t at[3] = {(int64_t)(bin % size[0]) + i % 3 - 1,
                               (int64_t)(bin / size[0] % size[1]) + i / 3 % 3 - 1,
                               (int64_t)(bin / size[0] / size[1]) + i / 9 - 1};
        size_t next = volume_holds(&grid->volume, at) ? volume_voxel_at(&grid->volume, at) : bin;
        double voxels = lit_voxels(grid, next);
        if (voxels >= speck && voxels < sample.voxels)
            sample = (Sample){next, voxels};
    }
    return sample;
}

/* The usual case, one real cell a voxel, is a good part of a short run's time. */
static void convert_plainly(const Conversion *job, const Cell *cells, double scale, size_t first,
                            size_t end, float *values) {
    const BinnedGrid *grid = &job->result->grid;
    const uint8_t *kinds = job->is_mean ? grid->volume.surface.kinds : NULL;
    for (size_t voxel = first; voxel < end; voxel++)
        if (kinds && kinds[voxel]) {
            Sample sample = sample_for(grid, voxel);
            if (cells[sample.bin])
                values[voxel] = (float)(cell_value(cells[sample.bin]) * scale / sample.voxels);
        } else if (cells[voxel] && !voxel_is_outside(&grid->volume, voxel)) {
            values[voxel] = (float)(cell_value(cells[voxel]) * scale);
        }
}

/* Reflectance is per area: that of the voxel's largest face on the tissue, which is its volume over
 * this edge. */
static double edge_across_surface(const Result *result, size_t voxel) {
    const Volume *volume = &result->grid.volume;
    const uint32_t *size = volume->size;
    double edge = INFINITY;
    for (int face = 0; face < FACES; face++) {
        int64_t at[3] = {(int64_t)(voxel % size[0]), (int64_t)(voxel / size[0] % size[1]),
                         (int64_t)(voxel / size[0] / size[1])};
        at[face % 3] += face < 3 ? -1 : 1;
        if (volume_label_at(volume, at))
            edge = fmin(edge, edge_of(&result->simulation->scene, face % 3));
    }
    return isinf(edge) ? 1 : edge;
}

/* Zeros are not stored, so that pages which no light reached take no memory here either. */
static void convert_voxels(void *shared, size_t task) {
    const Conversion *job = shared;
    const TallyShape *shape = &job->result->shape;
    const Volume *volume = &job->result->grid.volume;
    size_t frame = task / job->tasks_per_gate, gate = frame % shape->gates;
    const Channel channel = job->channels[frame / shape->gates];
    double scale = job->unit * job->normalizers[frame / shape->gates];
    double reflectance_scale = job->normalize == 1 ? scale * job->area_factor : job->unit;

    size_t first = task % job->tasks_per_gate * TASK_VOXELS;
    size_t end = first + TASK_VOXELS < shape->bins ? first + TASK_VOXELS : shape->bins;
    if (stretch_is_dark(&channel, gate, first, end))
        return;
    if (channel.batches == 1 && channel.parts == 1 && !job->reflectance && !job->result->grid.lit) {
        convert_plainly(job, channel.cells + gate * channel.gate_stride, scale, first, end,
                        job->part[0] + frame * shape->bins);
        return;
    }
    for (size_t voxel = first; voxel < end; voxel++) {
        VoxelSum sum;
        bool outside = voxel_is_outside(volume, voxel);
        Sample sample =
            job->is_mean && !outside ? sample_for(&job->result->grid, voxel) : (Sample){voxel, 1};
        if (!read_voxel(&channel, gate, sample.bin, &sum))
            continue;
        size_t at = frame * shape->bins + voxel;
        if (!outside) {
            for (uint32_t part = 0; part < channel.parts; part++)
                job->part[part][at] =
                    (float)(cell_value(sum.part[part].total) * scale / sample.voxels);
        } else if (job->reflectance) {
            job->reflectance[at] =
                (float)(cell_value(sum.part[0].total) * reflectance_scale *
                        (job->per_area ? edge_across_surface(job->result, voxel) : 1));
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
    const uint32_t *size = result->grid.volume.size;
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

static bool add_targets(Result *result, uint32_t index, const Quantity *quantity, Conversion *job,
                        Log *log) {
    const Tallies *tallies = &result->simulation->tallies;
    const char *units = job->normalize ? quantity->units : quantity->raw_units;
    for (uint32_t part = 0; part < result->shape.parts / tallies->volume_count; part++) {
        const char *name = part ? quantity->imaginary_name : quantity->name;
        job->part[part] =
            add_block(result, volume_array(result, name, quantity->quantity, units), log);
        if (!job->part[part])
            return false;
    }
    if (tallies->save_reflectance && index == 0) {
        job->per_area = job->normalize == 1 && quantity->is_density;
        units = job->per_area ? quantity->units : "1";
        job->area_factor = 1;
        if (quantity->length_power == -3) {
            units = light_units(&result->simulation->scene, 2);
            job->area_factor = result->simulation->scene.voxel_mm;
        }
        Array array = volume_array(result, "reflectance", "diffuse reflectance", units);
        if (!(job->reflectance = result_add(result, array, log)))
            return false;
    }
    Array errors = volume_array(result, quantity->error_name, "relative standard error", "1");
    return result->shape.volume_batches == 1 || (job->error = result_add(result, errors, log));
}

static bool add_first_axis(Result *result, Log *log) {
    if (result->shape.channels > result->shape.emitters && result->shape.emitters == 1)
        return add_detector_axis(result, "detector", log);
    return add_counting_axis(result, first_axis(result), result->volume_count, log);
}

static int conversion_threads(const Simulation *simulation, const TallyShape *shape) {
    int allowed = simulation->run.cpu_threads ? simulation->run.cpu_threads : usable_cores();
    size_t useful = 1 + shape->first_account / CELLS_WORTH_A_THREAD;
    return useful < (size_t)allowed ? (int)useful : allowed;
}

/* Adjoint Jacobians are made from a normalised fluence, whatever was asked for. */
static bool convert(Result *result, const Tally *tally, uint32_t index, Log *log) {
    const Simulation *simulation = result->simulation;
    const TallyShape *shape = &tally->shape;
    Quantity quantity = quantity_of(result, index);
    Conversion job = {
        .result = result,
        .channels = allocate(log, result->volume_count, sizeof(Channel), "the volumes"),
        .unit = shape->volume_units[index],
        .normalizers = result->normalizers + index * result->volume_count,
        .normalize = simulation->tallies.derivative_count ? 1 : simulation->output.normalize,
        .tasks_per_gate = (shape->bins + TASK_VOXELS - 1) / TASK_VOXELS};
    job.is_mean = quantity.is_density && job.normalize;
    result->normalized = job.normalize;
    bool ok = job.channels && add_targets(result, index, &quantity, &job, log);
    for (size_t i = 0; ok && i < result->volume_count; i++) {
        job.channels[i] = channel_at(simulation, tally, i, index);
        double divisor = job.channels[i].divisor.total * shape->weight_unit;
        job.normalizers[i] = !job.normalize ? 1 : divisor != 0 ? quantity.factor / divisor : 0;
    }
    if (ok)
        parallel_for(result->volume_count * shape->gates * job.tasks_per_gate,
                     conversion_threads(simulation, shape), convert_voxels, &job);
    free(job.channels);
    return ok;
}

/* [source][voxel]; release it with free(). */
static float *sum_over_gates(const Result *result, const Array *array, Log *log) {
    size_t voxels = result->shape.bins, gates = result->shape.gates;
    float *sum = allocate(log, result->volume_count * voxels, sizeof *sum, "the adjoint fluence");
    const float *value = array->data;
    for (size_t source = 0; sum && source < result->volume_count; source++)
        for (size_t gate = 0; gate < gates; gate++)
            for (size_t voxel = 0; voxel < voxels; voxel++)
                sum[source * voxels + voxel] += *value++;
    return sum;
}

/* The Jacobians take the fluence's place as what was asked for. */
static bool add_adjoint(Result *result, Log *log) {
    static const char *const names[2][2] = {{"jacobian", "second_jacobian"},
                                            {"jacobian_imag", "second_jacobian_imag"}};
    const Simulation *simulation = result->simulation;
    const Derivative *by = simulation->tallies.derivatives;
    uint32_t count = simulation->tallies.derivative_count;
    const Array *fluence_arrays[2] = {result->blocks[0], result->blocks[1]};
    result->block_count = 0;
    float *fluence[2] = {0}, *jacobian[2][2] = {0};
    bool ok = add_counting_axis(result, "pair", adjoint_pairs(&simulation->scene), log);
    for (uint32_t part = 0; ok && part < 2 && fluence_arrays[part]; part++) {
        ok = (fluence[part] = sum_over_gates(result, fluence_arrays[part], log));
        for (uint32_t k = 0; ok && k < count; k++) {
            Array array = volume_array(result, names[part][k], DERIVATIVES[by[k]].property,
                                       DERIVATIVES[by[k]].units);
            array.shape[0] = adjoint_pairs(&simulation->scene);
            array.shape[1] = 1;
            array.axes[0] = "pair";
            array.axes[1] = "window";
            ok = (jacobian[part][k] = add_block(result, array, log));
        }
    }
    for (uint32_t k = 0; ok && k < count; k++)
        adjoint_jacobian(result, by[k], fluence[0], fluence[1], jacobian[0][k], jacobian[1][k]);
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
    return true;
}

bool add_volumes(Result *result, const Tally *tally, Log *log) {
    const Simulation *simulation = result->simulation;
    result->volume_count = tally->shape.channels;
    if (!result->volume_count)
        return true;
    result->normalizers =
        allocate(log, result->volume_count * MAX_SCORES, sizeof(double), "the volumes");
    if (!result->normalizers || !add_time_axis(result, "time", log) || !add_first_axis(result, log))
        return false;
    if (simulation->tallies.random_volume)
        return add_random_volume(result, log);
    for (uint32_t index = 0; index < simulation->tallies.volume_count; index++)
        if (!convert(result, tally, index, log))
            return false;
    return !simulation->tallies.derivative_count || add_adjoint(result, log);
}
