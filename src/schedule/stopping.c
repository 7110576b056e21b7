#include "schedule/stopping.h"

#include <math.h>

enum { FIRST_TEST = 1 << 14, FINER_TESTS_FROM = 1 << 22, SHORTEST_STAGE = 1 << 12 };

/* Each test costs a collection, so the counts double while photons are cheap. After that there are
 * four to a doubling, and a run overshoots its target by a quarter at most. */
uint64_t target_test_count(uint64_t photons) {
    uint64_t power = FIRST_TEST;
    while (power <= photons / 2)
        power *= 2;
    uint64_t step = power < FINER_TESTS_FROM ? power : power / 4;
    uint64_t count = power;
    while (count < photons && count <= UINT64_MAX - step)
        count += step;
    return count < photons ? UINT64_MAX : count;
}

/* The first test comes a little before a good map reaches the target: a deep reading's relative
 * variance is about 25 for each photon that is meant for it. */
uint64_t predicted_test_count(const Simulation *simulation, uint64_t photons, double error) {
    const Scene *scene = &simulation->scene;
    double target = simulation->run.target.error, sources = scene->source_count;
    double pairs = simulation->tallies.separate_sources ? sources : 1;
    if (!simulation->tallies.importance.detector)
        pairs *= fmax(scene->detector_count, 1);
    double count = 4096 * sources;
    if (photons)
        count = (double)photons *
                (isfinite(error) ? fmin(fmax(1.15 * pow(error / target, 2), 1.2), 32) : 8);
    else if (simulation->tallies.importance.kind == IMPORTANCE_DETECTORS)
        count = fmax(count, fmin(20 * pairs / (target * target), 1 << 22));
    return (uint64_t)fmin(ceil(count), 0x1p62);
}

static uint64_t detected(const Accumulator *accumulator) {
    return accumulator->tally ? accumulator->tally->detected.count : 0;
}

bool buffer_is_full(const Simulation *simulation, const Accumulator *so_far) {
    return so_far->tally && detected(so_far) >= simulation->tallies.max_detected;
}

/* The stage that goes too far is run again up to the photon that fills the buffer. So the stages
 * aim short until that one is a small part of the whole, and only then well beyond. */
uint64_t buffer_next_stage(const Simulation *simulation, const Accumulator *so_far) {
    double photons = (double)ranges_total(&so_far->photons);
    double missing = (double)(simulation->tallies.max_detected - detected(so_far));
    double expected = detected(so_far) ? missing * photons / (double)detected(so_far) : INFINITY;
    double stage = expected < photons / 16 ? 1.5 * expected : fmin(0.8 * expected, 8 * photons);
    /* A photon is detected once at most. */
    return (uint64_t)fmin(fmax(fmax(stage, missing), SHORTEST_STAGE), 0x1p62);
}

uint64_t buffer_filled_at(const Simulation *simulation, const Accumulator *so_far,
                          const Accumulator *part) {
    uint64_t missing = simulation->tallies.max_detected - detected(so_far);
    if (missing == 0) /* a buffer of no rows is full with the first photon */
        return 1;
    if (detected(part) < missing)
        return 0;
    const Records *records = &part->tally->detected;
    return record_number(records->words + (missing - 1) * records->width) + 1;
}
