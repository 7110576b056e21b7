#include "result/power.h"

#include <assert.h>

/* In W or J. A shared pattern is a source of weight 1. */
static double light_of(const Scene *scene, const TallyShape *shape, uint32_t emitter) {
    double weight = 0;
    for (uint32_t i = 0; i < scene->source_count; i++)
        if (shape->sources != scene->source_count || i == emitter % shape->sources)
            weight += scene->sources[i].weight;
    /* The sums count photons, and an emitted one has less energy than the one that excited it. */
    uint32_t band = emitter / shape->sources % shape->bands;
    uint32_t number = emitter / shape->sources / shape->bands;
    if (band)
        weight *= case_wavelength(scene, number, 0) / case_wavelength(scene, number, band);
    return weight * scene->power * (scene->duration > 0 ? scene->duration : 1);
}

Divisor divisor_for(const Scene *scene, const Tally *tally, uint32_t emitter) {
    if (scene->power == 0)
        return launched_for(tally, emitter);
    Divisor divisor = incident_for(tally, emitter);
    divisor.total /= light_of(scene, &tally->shape, emitter);
    return divisor;
}

const char *light_units(const Scene *scene, int per_mm) {
    static const char *const units[][3] = {{"mm", "W mm", "J mm"},
                                           {"1", "W", "J"},
                                           {"1/mm", "W/mm", "J/mm"},
                                           {"1/mm^2", "W/mm^2", "J/mm^2"},
                                           {"1/mm^3", "W/mm^3", "J/mm^3"}};
    assert(per_mm >= -1 && per_mm <= 3);
    const char *const *row = units[per_mm + 1];
    return light_name(scene, row[0], row[1], row[2]);
}
