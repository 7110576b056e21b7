/* The arrays of Session.Tallies and Session.Derivatives. */
#include "base/text.h"
#include "result/parts.h"
#include "result/power.h"

#include <stdlib.h>

/* What the arrays of one group have in common. */
typedef struct {
    Result *result;
    const Tally *tally;
    const char *group;
    Array form; /* the axes */
    Log *log;
} Group;

/* An array and its standard errors, which are filled in order. */
typedef struct {
    double *values, *errors;
} Estimates;

static void add_axis_to(Array *array, const char *name, size_t count) {
    array->axes[array->rank] = name;
    array->shape[array->rank++] = count;
}

static Group with_axis(Group group, const char *name, size_t count) {
    add_axis_to(&group.form, name, count);
    return group;
}

static const char *path_in(const Group *group, const char *name, const char *suffix) {
    return result_name(group->result,
                       format_text(group->log, "%s/%s%s", group->group, name, suffix), group->log);
}

static double *add_reals(const Group *group, const char *path, const char *quantity,
                         const char *units) {
    Array array = group->form;
    array.name = path;
    array.type = TURBID_FLOAT64;
    array.quantity = quantity;
    array.units = units;
    return path && units ? result_add(group->result, array, group->log) : NULL;
}

static bool add_estimates(const Group *group, const char *name, const char *quantity,
                          const char *units, Estimates *out) {
    *out = (Estimates){add_reals(group, path_in(group, name, ""), quantity, units), NULL};
    if (!out->values || group->tally->shape.batches < 2)
        return out->values;
    out->errors = add_reals(group, path_in(group, name, "_error"), "standard error", units);
    return out->errors;
}

static Divisor divisor_of_emitter(const Group *group, uint32_t emitter) {
    return divisor_for(&group->result->simulation->scene, group->tally, emitter);
}

static void put(Estimates *out, double value, double error) {
    *out->values++ = value;
    if (out->errors)
        *out->errors++ = error;
}

static void put_ratio(Estimates *out, Batched sum, const Divisor *divisor, double factor) {
    double error = divisor->total != 0 ? ratio_error(&sum, divisor) : 0;
    put(out, ratio(&sum, divisor) * factor, error * fabs(factor));
}

/* The coordinates of an axis, to be filled in. */
static double *add_coordinates(const Group *group, const char *name, size_t count,
                               const char *units) {
    Group alone = *group;
    alone.form = (Array){0};
    add_axis_to(&alone.form, name, count);
    return add_reals(&alone, path_in(group, name, ""), NULL, units);
}

static bool add_listed(const Group *group, const char *name, Table table, const char *units) {
    double *values = add_coordinates(group, name, table.count, units);
    if (values)
        memcpy(values, table.values, table.count * sizeof *values);
    return values;
}

static bool add_numbered(const Group *group, const char *name, size_t count) {
    const char *path = path_in(group, name, "");
    return path && add_counting_axis(group->result, path, count, group->log);
}

/* ---- Units ---- */

/* Beside the light itself: the powers of mm and s, and whether it is per solid angle. */
typedef struct {
    int mm, seconds;
    bool per_steradian;
} Dimension;

static const char *units_of(const Group *group, Dimension d) {
    static const char *const lengths[] = {"", " mm", " mm^2", " mm^3"};
    char below[32];
    (void)snprintf(below, sizeof below, "%s%s%s", lengths[d.mm < 0 ? -d.mm : 0],
                   d.per_steradian ? " sr" : "", d.seconds ? " s" : "");
    const char *above = light_units(&group->result->simulation->scene, d.mm > 0 ? -1 : 0);
    bool several = *below && strchr(below + 1, ' ');
    return result_name(group->result,
                       format_text(group->log, "%s%s%s%s%s", above, *below ? "/" : "",
                                   several ? "(" : "", *below ? below + 1 : "", several ? ")" : ""),
                       group->log);
}

/* ---- Sums that are weights, and their derivatives ---- */

/* Where the sums of one array lie within an emitter's row, and what turns each into its unit. */
typedef struct {
    size_t first, step, count;
    const double *factors; /* NULL: all 1 */
    size_t paths, scores;  /* from each weight to its sums for d_mua and d_mus; 0: none */
    const char *part;      /* "" or "_imag" */
    Dimension dimension;
} Weights;

static bool add_weights_of(const Group *group, const Weights *weights, const char *quantity) {
    char name[16];
    (void)snprintf(name, sizeof name, "value%s", weights->part);
    Estimates out;
    if (!add_estimates(group, name, quantity, units_of(group, weights->dimension), &out))
        return false;
    for (uint32_t e = 0; e < group->tally->shape.emitters; e++) {
        Divisor launched = divisor_of_emitter(group, e);
        for (size_t i = 0; i < weights->count; i++)
            put_ratio(&out, sum_cell(group->tally, e, weights->first + i * weights->step),
                      &launched, weights->factors[i]);
    }
    return true;
}

/* A path of length L with k scatterings in a medium has the likelihood mus^k exp(-(mua + mus) L),
 * so its weight's derivatives are -L and k / mus - L times itself. Where mus is 0, no photon
 * shows what a scattering would do. */
static bool add_derivative(const Group *group, const Weights *weights, bool by_mus) {
    const Scene *scene = &group->result->simulation->scene;
    const TallyShape *shape = &group->tally->shape;
    Group by_medium = with_axis(*group, "medium", shape->media);
    Dimension dimension = weights->dimension;
    dimension.mm++;
    char name[16];
    (void)snprintf(name, sizeof name, "d_%s%s", by_mus ? "mus" : "mua", weights->part);
    Estimates out;
    if (!add_estimates(&by_medium, name,
                       by_mus ? "derivative by the medium's mus; NaN where that is 0"
                              : "derivative by the medium's mua",
                       units_of(group, dimension), &out))
        return false;
    size_t first = weights->first + (by_mus ? weights->scores : weights->paths);
    for (uint32_t e = 0; e < shape->emitters; e++) {
        Divisor launched = divisor_of_emitter(group, e);
        const Medium *media = case_media(scene, e / shape->sources / shape->bands, 0) + 1;
        for (size_t i = 0; i < weights->count; i++)
            for (uint32_t m = 0; m < shape->media; m++) {
                double sign = !by_mus ? -1 : media[m].mus > 0 ? 1 : NAN;
                put_ratio(&out, sum_cell(group->tally, e, first + i * weights->step + m), &launched,
                          sign * scene->voxel_mm * (weights->factors ? weights->factors[i] : 1));
            }
    }
    return true;
}

static bool add_derivatives(const Group *group, const Weights *weights) {
    return add_derivative(group, weights, false) && add_derivative(group, weights, true);
}

/* ---- Binned tallies ---- */

static const struct {
    const char *name, *units;
    Dimension per_bin;
} AXES[] = {[AXIS_RADIUS] = {"radius", "mm", {.mm = -2}},
            [AXIS_X] = {"x", "mm", {.mm = -1}},
            [AXIS_Y] = {"y", "mm", {.mm = -1}},
            [AXIS_DEPTH] = {"depth", "mm", {.mm = -1}},
            [AXIS_ANGLE] = {"angle", "degree", {.per_steradian = true}},
            [AXIS_TIME] = {"time", "s", {.seconds = -1}},
            [AXIS_LABEL] = {"medium", NULL, {0}},
            [AXIS_SPATIAL_FREQUENCY] = {"spatial_frequency", "1/mm", {0}}};

static const char *const QUANTITIES[] = {[TALLY_REFLECTANCE] = "diffuse reflectance",
                                         [TALLY_TRANSMITTANCE] = "transmittance",
                                         [TALLY_CAMERA] = "light that the camera collects",
                                         [TALLY_FIBER] = "light that the fibre collects",
                                         [TALLY_ABSORPTION] = "absorption",
                                         [TALLY_FLUENCE] = "fluence"};

static double edge_at(const TallyAxis *axis, double place) {
    return axis->ends[0] + (axis->ends[1] - axis->ends[0]) * place / axis->count;
}

/* A bin's area, length, solid angle or duration. */
static double measure(const TallyAxis *axis, size_t bin) {
    double width = (axis->ends[1] - axis->ends[0]) / axis->count;
    double middle = edge_at(axis, (double)bin + 0.5);
    switch (axis->kind) {
    case AXIS_RADIUS:
        return 2 * M_PI * middle * width;
    case AXIS_ANGLE:
        return 4 * M_PI * sin(middle * M_PI / 180) * sin(width * M_PI / 360);
    case AXIS_LABEL:
    case AXIS_SPATIAL_FREQUENCY:
        return 1;
    default:
        return width;
    }
}

static bool add_tally_axis(const Group *group, const TallyAxis *axis) {
    const char *name = AXES[axis->kind].name, *units = AXES[axis->kind].units;
    if (axis->kind == AXIS_LABEL)
        return add_numbered(group, name, axis->count);
    if (axis->kind == AXIS_SPATIAL_FREQUENCY)
        return add_listed(group, name, (Table){axis->cycles_per_mm, axis->count}, units);
    double *centres = add_coordinates(group, name, axis->count, units);
    for (uint32_t i = 0; centres && i < axis->count; i++)
        centres[i] = edge_at(axis, i + 0.5);
    return centres;
}

/* Release with free(). */
static double *bin_factors(const Scene *scene, const BinnedTally *binned, size_t count, Log *log) {
    double *factors = allocate(log, count, sizeof *factors, binned->name);
    for (size_t bin = 0; factors && bin < count; bin++) {
        factors[bin] = binned->kind == TALLY_FLUENCE ? scene->voxel_mm : 1;
        size_t rest = bin;
        for (uint32_t i = binned->axis_count; i--; rest /= binned->axes[i].count)
            factors[bin] /= measure(&binned->axes[i], rest % binned->axes[i].count);
    }
    return factors;
}

static bool add_binned(Group group, uint32_t index) {
    const Simulation *simulation = group.result->simulation;
    const TallyShape *shape = &group.tally->shape;
    const BinnedTally *binned = &simulation->tallies.binned[index];
    size_t parts = has_axis(binned, AXIS_SPATIAL_FREQUENCY) ? 2 : 1;
    size_t slots = binned_slots(shape, &simulation->tallies, binned);
    Weights weights = {.first = binned_start(shape, &simulation->tallies, index),
                       .step = parts * slots,
                       .count = binned_bins(binned) / parts,
                       .paths = 1,
                       .scores = 1 + shape->media,
                       .dimension = {.mm = binned->kind == TALLY_FLUENCE}};
    group.group =
        result_name(group.result, format_text(group.log, "tallies/%s", binned->name), group.log);
    bool ok = group.group && add_numbered(&group, "source", shape->emitters) &&
              (slots == 1 || add_numbered(&group, "medium", shape->media));
    for (const TallyAxis *axis = binned->axes; ok && axis < binned->axes + binned->axis_count;
         axis++) {
        ok = add_tally_axis(&group, axis);
        add_axis_to(&group.form, AXES[axis->kind].name, axis->count);
        weights.dimension.mm += AXES[axis->kind].per_bin.mm;
        weights.dimension.seconds += AXES[axis->kind].per_bin.seconds;
        weights.dimension.per_steradian |= AXES[axis->kind].per_bin.per_steradian;
    }
    double *factors = ok ? bin_factors(&simulation->scene, binned, weights.count, group.log) : NULL;
    weights.factors = factors;
    ok = factors != NULL;
    for (size_t part = 0; ok && part < parts; part++, weights.first += slots) {
        weights.part = part ? "_imag" : "";
        ok = add_weights_of(&group, &weights, QUANTITIES[binned->kind]) &&
             (slots == 1 || add_derivatives(&group, &weights));
    }
    free(factors);
    return ok;
}

/* ---- Further readings of each pair ---- */

/* NaN marks the means of a pair that has had no light. */
static double if_lit(const Divisor *weight) { return weight->total != 0 ? 1 : NAN; }

static bool add_moments(const Group *pairs) {
    const Tally *tally = pairs->tally;
    Estimates mean, variance;
    if (!add_estimates(pairs, "mean_time", "mean time of flight", "s", &mean) ||
        !add_estimates(pairs, "time_variance", "variance of the time of flight", "s^2", &variance))
        return false;
    for (uint32_t e = 0; e < tally->shape.emitters; e++)
        for (uint32_t d = 0; d < tally->shape.detectors; d++) {
            Divisor weight = divisor_of(sum_reading(tally, e, d, READING_WEIGHT));
            Batched first = sum_reading(tally, e, d, tally->shape.places.moments);
            Batched second = sum_reading(tally, e, d, tally->shape.places.moments + 1);
            double unit = TIME_UNIT * if_lit(&weight), time = ratio(&first, &weight);
            Batched linear = combined(1, second, -2 * time, first);
            put_ratio(&mean, first, &weight, unit);
            put(&variance, fmax(ratio(&second, &weight) - time * time, 0) * unit * unit,
                ratio_error(&linear, &weight) * unit * unit);
        }
    return true;
}

static void put_phasor(Estimates *amplitude, Estimates *phase, Batched real, Batched imaginary,
                       const Divisor *launched) {
    double x = ratio(&real, launched), y = ratio(&imaginary, launched), size = hypot(x, y);
    if (size == 0) {
        put(amplitude, 0, 0);
        put(phase, NAN, NAN);
        return;
    }
    Batched along = combined(x / size, real, y / size, imaginary);
    Batched across = combined(-y / size, real, x / size, imaginary);
    double lag = atan2(-y, x);
    put(amplitude, size, ratio_error(&along, launched));
    put(phase, lag < 0 ? lag + 2 * M_PI : fabs(lag), ratio_error(&across, launched) / size);
}

static bool add_phasors(const Group *pairs, Table frequencies) {
    const Tally *tally = pairs->tally;
    Group group = with_axis(*pairs, "frequency", frequencies.count);
    Estimates amplitude, phase;
    if (!add_listed(pairs, "frequency", frequencies, "Hz") ||
        !add_estimates(&group, "amplitude", "amplitude of the modulation",
                       units_of(pairs, (Dimension){0}), &amplitude) ||
        !add_estimates(&group, "phase", "phase lag, from 0 to 2 pi", "rad", &phase))
        return false;
    for (uint32_t e = 0; e < tally->shape.emitters; e++) {
        Divisor launched = divisor_of_emitter(pairs, e);
        for (uint32_t d = 0; d < tally->shape.detectors; d++)
            for (uint32_t i = 0; i < frequencies.count; i++) {
                uint32_t place = tally->shape.places.phasors + 2 * i;
                put_phasor(&amplitude, &phase, sum_reading(tally, e, d, place),
                           sum_reading(tally, e, d, place + 1), &launched);
            }
    }
    return true;
}

static bool add_correlation(const Group *pairs, Table delays) {
    const Tally *tally = pairs->tally;
    Group group = with_axis(*pairs, "delay", delays.count);
    Estimates g1;
    if (!add_listed(pairs, "delay", delays, "s") ||
        !add_estimates(&group, "g1", "normalised field correlation", "1", &g1))
        return false;
    for (uint32_t e = 0; e < tally->shape.emitters; e++)
        for (uint32_t d = 0; d < tally->shape.detectors; d++) {
            Divisor weight = divisor_of(sum_reading(tally, e, d, READING_WEIGHT));
            for (uint32_t i = 0; i < delays.count; i++)
                put_ratio(&g1, sum_reading(tally, e, d, tally->shape.places.correlation + i),
                          &weight, if_lit(&weight));
        }
    return true;
}

static bool add_further_readings(Group group) {
    const Tallies *tallies = &group.result->simulation->tallies;
    const TallyShape *shape = &group.tally->shape;
    group.group = "readings";
    add_axis_to(&group.form, "detector", shape->detectors);
    Weights weights = {.step = shape->readings,
                       .count = shape->detectors,
                       .paths = READING_GATES + shape->gates,
                       .scores = shape->places.d_mus,
                       .part = ""};
    return (!tallies->differentiates || add_derivatives(&group, &weights)) &&
           (!tallies->moments || add_moments(&group)) &&
           (!tallies->frequencies.count || add_phasors(&group, tallies->frequencies)) &&
           (!tallies->delays.count || add_correlation(&group, tallies->delays));
}

bool add_tallies(Result *result, const Tally *tally, Log *log) {
    Group group = {.result = result, .tally = tally, .log = log};
    add_axis_to(&group.form, "source", tally->shape.emitters);
    bool ok = !tally->shape.detectors || add_further_readings(group);
    for (uint32_t i = 0; ok && i < result->simulation->tallies.binned_count; i++)
        ok = add_binned(group, i);
    return ok;
}
