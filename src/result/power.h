/* Optode.Source.Power and Duration: results in W or J, for the light that the source gives off. */
#ifndef TURBID_RESULT_POWER_H
#define TURBID_RESULT_POWER_H

#include "result/batches.h"

/* What an emitter's sums are divided by, so that ratio() and ratio_error() are in light_units().
 * Without a Power it is launched_for(). */
Divisor divisor_for(const Scene *scene, const Tally *tally, uint32_t emitter);
/* "1", "W" or "J", over mm to this power, which is from -1 to 3: "1/mm^2" or "W/mm^2" for 2. */
const char *light_units(const Scene *scene, int per_mm);

/* The name of a quantity: without a Power, with one, or with a Duration too. */
static inline const char *light_name(const Scene *scene, const char *share, const char *power,
                                     const char *energy) {
    return scene->duration > 0 ? energy : scene->power > 0 ? power : share;
}

#endif
