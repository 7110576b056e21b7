/* The energy balance and the detectors' readings. */
#include "result/parts.h"
#include "result/power.h"

static Balance balance_of(const Tally *tally, uint32_t emitter) {
    Balance balance;
    for (Account account = 0; account < ACCOUNTS; account++) {
        Cell sum = sum_account(tally, emitter, account).total;
        balance.energy[account] =
            sum < UNKNOWN_ENERGY / 2 ? NAN : cell_value(sum) * tally->shape.weight_unit;
    }
    Divisor launched = launched_for(tally, emitter);
    Batched absorbed = sum_account(tally, emitter, ENERGY_ABSORBED);
    balance.absorbed_fraction = ratio(&absorbed, &launched);
    balance.absorbed_fraction_error = ratio_error(&absorbed, &launched);
    return balance;
}

bool add_balance(Result *result, const Tally *tally, Log *log) {
    const TallyShape *shape = &tally->shape;
    result->emitters = allocate(log, shape->emitters, sizeof(Balance), "the energy balance");
    if (!result->emitters)
        return false;
    result->total = balance_of(tally, EVERY);
    for (uint32_t e = 0; e < shape->emitters; e++)
        result->emitters[e] = balance_of(tally, e);
    for (uint32_t e = 0; e < counting_emitters(result->simulation, shape); e++) {
        result->missed_rays += (uint64_t)sum_account(tally, e, COUNT_MISSED_RAYS).total;
        result->point_count += (uint64_t)sum_account(tally, e, COUNT_TRAJECTORY_POINTS).total;
    }
    return true;
}

/* Over the sources of the first case. Shared patterns err alike. */
static void sum_watts(const Scene *scene, const Tally *tally, uint32_t detector,
                      DetectorTotal *total) {
    bool independent = scene->pattern_count <= 1;
    total->weight = total->weight_error = 0;
    for (uint32_t e = 0; e < tally->shape.sources; e++) {
        Batched weight = sum_reading(tally, e, detector, READING_WEIGHT);
        Divisor divisor = divisor_for(scene, tally, e);
        double error = ratio_error(&weight, &divisor);
        total->weight += ratio(&weight, &divisor);
        total->weight_error =
            independent ? hypot(total->weight_error, error) : total->weight_error + error;
    }
}

static bool add_detector_totals(Result *result, const Tally *tally, Log *log) {
    const Simulation *simulation = result->simulation;
    result->detectors = allocate(log, result->detector_count, sizeof(DetectorTotal), "detectors");
    if (!result->detectors)
        return false;
    uint32_t counting = counting_emitters(simulation, &tally->shape);
    for (uint32_t d = 0; d < result->detector_count; d++) {
        DetectorTotal *total = &result->detectors[d];
        total->number = d < simulation->scene.detector_count ? (int)d + 1 : -1;
        for (uint32_t e = 0; e < counting; e++) {
            uint64_t count = (uint64_t)sum_reading(tally, e, d, READING_COUNT).total;
            result->detected_count += count;
            if (e < counting - simulation->scene.adjoint_sources &&
                exciting_emitter(&tally->shape, e) == e)
                total->count += count;
        }
        Signal signal = signal_of(simulation, tally, d);
        total->weight = ratio(&signal.weight, &signal.launched);
        total->weight_error = ratio_error(&signal.weight, &signal.launched);
        if (simulation->scene.power > 0)
            sum_watts(&simulation->scene, tally, d, total);
    }
    return true;
}

/* An array over sources and detectors, and over `last_axis` if there is one. */
static void *add_reading(Result *result, Array array, const char *last_axis, size_t last_size,
                         Log *log) {
    array.rank = last_axis ? 3 : 2;
    array.shape[0] = result->shape.emitters;
    array.shape[1] = result->detector_count;
    array.shape[2] = last_size;
    array.axes[0] = "source";
    array.axes[1] = "detector";
    array.axes[2] = last_axis;
    return result_add(result, array, log);
}

static Array real_array(const char *name, const char *quantity, const char *units) {
    return (Array){.name = name, .type = TURBID_FLOAT64, .quantity = quantity, .units = units};
}

static bool add_counts(Result *result, const Tally *tally, Log *log) {
    Array array = {.name = "readings/count", .type = TURBID_UINT64, .quantity = "detected photons"};
    uint64_t *count = add_reading(result, array, NULL, 0, log);
    uint32_t counting = counting_emitters(result->simulation, &tally->shape);
    for (uint32_t e = 0; count && e < tally->shape.emitters; e++)
        for (uint32_t d = 0; d < result->detector_count; d++)
            *count++ = (uint64_t)sum_reading(tally, e % counting, d, READING_COUNT).total;
    return count;
}

/* `estimate` of the weights in `count` readings from `first`, over the launched energy. */
static bool fill_weights(double *out, const Result *result, const Tally *tally, uint32_t first,
                         uint32_t count, double estimate(const Batched *, const Divisor *)) {
    for (uint32_t e = 0; out && e < tally->shape.emitters; e++) {
        Divisor launched = divisor_for(&result->simulation->scene, tally, e);
        for (uint32_t d = 0; d < result->detector_count; d++)
            for (uint32_t i = 0; i < count; i++) {
                Batched weight = sum_reading(tally, e, d, first + i);
                *out++ = estimate(&weight, &launched);
            }
    }
    return out;
}

static bool add_weights(Result *result, const Tally *tally, Log *log) {
    uint32_t gates = tally->shape.gates;
    const Scene *scene = &result->simulation->scene;
    const char *units = light_units(scene, 0);
    Array weight = real_array("readings/weight",
                              light_name(scene, "detected share of the launched energy",
                                         "detected power", "detected energy"),
                              units);
    Array curve =
        real_array("readings/time_of_flight",
                   light_name(scene, "detected share in each gate", "detected power in each gate",
                              "detected energy in each gate"),
                   units);
    Array error = real_array("readings/weight_error", "standard error of the weight", units);
    Array curve_error =
        real_array("readings/time_of_flight_error", "standard error of that share", units);
    return fill_weights(add_reading(result, weight, NULL, 0, log), result, tally, READING_WEIGHT, 1,
                        ratio) &&
           fill_weights(add_reading(result, curve, "time", gates, log), result, tally,
                        READING_GATES, gates, ratio) &&
           (tally->shape.batches < 2 ||
            fill_weights(add_reading(result, error, NULL, 0, log), result, tally, READING_WEIGHT, 1,
                         ratio_error)) &&
           (tally->shape.batches < 2 ||
            fill_weights(add_reading(result, curve_error, "time", gates, log), result, tally,
                         READING_GATES, gates, ratio_error));
}

static bool add_mean_paths(Result *result, const Tally *tally, Log *log) {
    const TallyShape *shape = &tally->shape;
    Array array = real_array("readings/mean_path", "mean partial path, weighted", "mm");
    double *out = add_reading(result, array, "medium", shape->media, log);
    for (uint32_t e = 0; out && e < shape->emitters; e++)
        for (uint32_t d = 0; d < result->detector_count; d++) {
            Divisor weight = divisor_of(sum_reading(tally, e, d, READING_WEIGHT));
            for (uint32_t m = 0; m < shape->media; m++) {
                Batched path = sum_reading(tally, e, d, READING_GATES + shape->gates + m);
                *out++ = ratio(&path, &weight) * result->simulation->scene.voxel_mm;
            }
        }
    return out && add_counting_axis(result, "readings/medium", shape->media, log);
}

/* What turns one source's detected photons into its readings. */
static bool add_launched(Result *result, Log *log) {
    Array array = real_array("readings/launched_energy", "energy that the source launched", "1");
    array.rank = 1;
    array.shape[0] = result->shape.emitters;
    array.axes[0] = "source";
    double *launched = result_add(result, array, log);
    for (uint32_t e = 0; launched && e < result->shape.emitters; e++)
        launched[e] = result->emitters[exciting_emitter(&result->shape, e)].energy[ENERGY_LAUNCHED];
    return launched;
}

bool add_readings(Result *result, const Tally *tally, Log *log) {
    result->detector_count = tally->shape.detectors;
    if (!result->detector_count)
        return true;
    return add_detector_totals(result, tally, log) && add_counts(result, tally, log) &&
           add_weights(result, tally, log) &&
           (tally->shape.emitters == 1 || add_launched(result, log)) &&
           (!tally->shape.media || add_mean_paths(result, tally, log)) &&
           add_counting_axis(result, "readings/source", tally->shape.emitters, log) &&
           add_detector_axis(result, "readings/detector", log) &&
           add_time_axis(result, "readings/time", log);
}
