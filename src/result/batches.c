#include "result/batches.h"

#include <math.h>

typedef struct {
    uint32_t first, end;
} Span;

static Span span(uint32_t choice, uint32_t count) {
    return choice == EVERY ? (Span){0, count} : (Span){choice, choice + 1};
}

static bool is_chosen(const TallyShape *shape, uint32_t choice, uint32_t emitter) {
    return choice != EVERY || exciting_emitter(shape, emitter) == emitter;
}

Batched sum_account(const Tally *tally, uint32_t emitter, Account account) {
    Span emitters = span(emitter, tally->shape.emitters);
    Batched sum = {.count = tally->shape.batches};
    for (uint32_t b = 0; b < sum.count; b++) {
        for (uint32_t e = emitters.first; e < emitters.end; e++)
            if (is_chosen(&tally->shape, emitter, e))
                sum.batch[b] += tally_accounts(tally, b, e)[account];
        sum.total += sum.batch[b];
    }
    return sum;
}

Batched sum_reading(const Tally *tally, uint32_t emitter, uint32_t detector, uint32_t reading) {
    Span emitters = span(emitter, tally->shape.emitters);
    Span detectors = span(detector, tally->shape.detectors);
    Batched sum = {.count = tally->shape.batches};
    for (uint32_t b = 0; b < sum.count; b++) {
        for (uint32_t e = emitters.first; e < emitters.end; e++)
            for (uint32_t d = detectors.first; d < detectors.end; d++)
                if (is_chosen(&tally->shape, emitter, e))
                    sum.batch[b] += tally_readings(tally, b, e, d)[reading];
        sum.total += sum.batch[b];
    }
    return sum;
}

Batched sum_cell(const Tally *tally, uint32_t emitter, size_t place) {
    Batched sum = {.count = tally->shape.batches};
    for (uint32_t b = 0; b < sum.count; b++) {
        sum.batch[b] = tally_row(tally, b, emitter)[place];
        sum.total += sum.batch[b];
    }
    return sum;
}

Batched combined(double a, Batched x, double b, Batched y) {
    Batched sum = {.count = x.count};
    for (uint32_t i = 0; i < x.count; i++) {
        sum.batch[i] = (Cell)(a * cell_value(x.batch[i]) + b * cell_value(y.batch[i]));
        sum.total += sum.batch[i];
    }
    return sum;
}

Divisor divisor_of(Batched sum) {
    Divisor divisor = {.total = cell_value(sum.total)};
    int filled = 0;
    for (uint32_t b = 0; b < sum.count && sum.total; b++) {
        divisor.share[b] = cell_value(sum.batch[b]) / divisor.total;
        filled += sum.batch[b] != 0;
    }
    divisor.correction = filled > 1 ? filled / (filled - 1.0) : 0;
    return divisor;
}

Divisor launched_for(const Tally *tally, uint32_t emitter) {
    uint32_t exciting = emitter == EVERY ? EVERY : exciting_emitter(&tally->shape, emitter);
    return divisor_of(sum_account(tally, exciting, ENERGY_LAUNCHED));
}

void add_batched(Batched *sum, Batched part) {
    for (uint32_t b = 0; b < part.count; b++)
        sum->batch[b] += part.batch[b];
    sum->total += part.total;
}

Divisor incident_for(const Tally *tally, uint32_t emitter) {
    uint32_t exciting = exciting_emitter(&tally->shape, emitter);
    Batched incident = sum_account(tally, exciting, ENERGY_LAUNCHED);
    add_batched(&incident, sum_account(tally, exciting, ENERGY_SPECULAR));
    add_batched(&incident, sum_account(tally, exciting, ENERGY_MISSED));
    return divisor_of(incident);
}

Signal signal_of(const Simulation *simulation, const Tally *tally, uint32_t detector) {
    Batched weight = {.count = tally->shape.batches};
    Batched launched = weight;
    for (uint32_t e = 0; e < tally->shape.emitters - simulation->scene.adjoint_sources; e++) {
        if (!is_chosen(&tally->shape, EVERY, e))
            continue;
        add_batched(&weight, sum_reading(tally, e, detector, READING_WEIGHT));
        add_batched(&launched, sum_account(tally, e, ENERGY_LAUNCHED));
    }
    return (Signal){weight, divisor_of(launched)};
}

/* The ratio estimator: with R = sum(v) / sum(E), var R = B/(B-1) sum((v - R E)^2) / sum(E)^2.
 * It stays right when the batches differ in size or in launched energy. */
double batch_variance(const Batched *sum, const Divisor *divisor) {
    if (divisor->correction == 0)
        return INFINITY;
    double total = cell_value(sum->total), squares = 0;
    for (uint32_t b = 0; b < sum->count; b++) {
        double residual = cell_value(sum->batch[b]) - total * divisor->share[b];
        squares += residual * residual;
    }
    return divisor->correction * squares;
}

double ratio(const Batched *sum, const Divisor *divisor) {
    return divisor->total != 0 ? cell_value(sum->total) / divisor->total : 0;
}

double ratio_error(const Batched *sum, const Divisor *divisor) {
    if (sum->count < 2)
        return NAN;
    return sqrt(batch_variance(sum, divisor)) / fabs(divisor->total);
}
