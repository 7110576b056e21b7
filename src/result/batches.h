/* Sums over a tally, kept apart by batch, and the standard errors that follow from them. */
#ifndef TURBID_RESULT_BATCHES_H
#define TURBID_RESULT_BATCHES_H

#include "model/simulation.h"
#include "tally/tally.h"

/* In place of a detector: the sum over all of them. In place of an emitter: over all that launch
 * light, which leaves out the bands that fluorophores emit. */
#define EVERY UINT32_MAX

typedef struct {
    uint32_t count;
    Cell batch[TALLY_BATCHES];
    Cell total;
} Batched;

/* What a sum is divided by: the launched energy, or in a replay the detected weight. */
typedef struct {
    double total;                /* in cells */
    double share[TALLY_BATCHES]; /* of the total */
    double correction;           /* B / (B - 1) for the B batches with photons; 0 if B < 2 */
} Divisor;

Batched sum_account(const Tally *tally, uint32_t emitter, Account account);
Batched sum_reading(const Tally *tally, uint32_t emitter, uint32_t detector, uint32_t reading);
void add_batched(Batched *sum, Batched part);
/* Of one emitter, by the place in its row. */
Batched sum_cell(const Tally *tally, uint32_t emitter, size_t place);
/* a x + b y. The errors of what is no plain ratio are those of its linear part (the delta method).
 */
Batched combined(double a, Batched x, double b, Batched y);
Divisor divisor_of(Batched sum);
/* What an emitter's volumes and readings are shares of: the energy that its source launched in its
 * case, be it as that light or as the fluorescence that it excites. */
Divisor launched_for(const Tally *tally, uint32_t emitter);
/* The same with the light that was reflected on entry or missed the body. */
Divisor incident_for(const Tally *tally, uint32_t emitter);

/* What a detector receives from the sources together, and what they launch. The sources that stand
 * for detectors in an adjoint run are left out: their own light coming back is no signal. */
typedef struct {
    Batched weight;
    Divisor launched;
} Signal;
Signal signal_of(const Simulation *simulation, const Tally *tally, uint32_t detector);

/* The variance of sum / divisor, times the divisor squared; infinite with under two batches. */
double batch_variance(const Batched *sum, const Divisor *divisor);
/* 0 if the divisor is. */
double ratio(const Batched *sum, const Divisor *divisor);
/* NaN for a tally without batches. */
double ratio_error(const Batched *sum, const Divisor *divisor);

/* Nearly every cell fits one word, whose conversion is many times quicker and rounds alike. */
static inline double cell_value(Cell cell) {
    return cell == (int64_t)cell ? (double)(int64_t)cell : (double)cell;
}

#endif
