/* The energy balance of every case and band, as arrays. */
#include "base/text.h"
#include "result/batches.h"
#include "result/parts.h"

typedef enum { ALWAYS, WITH_LAYERS, WITH_BANDS } Presence;

/* The accounts from `first` to `last`, over the launched or the incident light. */
static const struct {
    const char *name, *quantity;
    Account first, last;
    bool of_incident;
    Presence presence;
} SHARES[] = {{"absorbed_fraction", "absorbed share of the launched light", ENERGY_ABSORBED,
               ENERGY_ABSORBED, false, ALWAYS},
              {"escaped_fraction", "escaped share of the launched light", ENERGY_ESCAPED,
               ENERGY_ESCAPED_INSIDE, false, ALWAYS},
              {"out_of_time_fraction", "share of the launched light that outlived the gates",
               ENERGY_OUT_OF_TIME, ENERGY_OUT_OF_TIME, false, ALWAYS},
              {"launched_fraction", "photons of the band for each one launched", ENERGY_LAUNCHED,
               ENERGY_LAUNCHED, false, WITH_BANDS},
              {"specular_fraction", "share of the incident light reflected on entry",
               ENERGY_SPECULAR, ENERGY_SPECULAR, true, ALWAYS},
              {"missed_fraction", "share of the incident light that missed the body", ENERGY_MISSED,
               ENERGY_MISSED, true, ALWAYS},
              {"incident_reflected", "diffusely reflected share of the incident light",
               ENERGY_ESCAPED + 2, ENERGY_ESCAPED + 2, true, WITH_LAYERS},
              {"incident_absorbed", "absorbed share of the incident light", ENERGY_ABSORBED,
               ENERGY_ABSORBED, true, WITH_LAYERS},
              {"incident_transmitted", "transmitted share of the incident light",
               ENERGY_ESCAPED + 5, ENERGY_ESCAPED + 5, true, WITH_LAYERS}};

static double *add_column(Result *result, const char *name, const char *ending,
                          const char *quantity, Log *log) {
    Array array = {.name = result_name(result, format_text(log, "balance/%s%s", name, ending), log),
                   .type = TURBID_FLOAT64,
                   .rank = 1,
                   .shape = {result->shape.emitters},
                   .axes = {"source"},
                   .quantity = quantity,
                   .units = "1"};
    return array.name ? result_add(result, array, log) : NULL;
}

static bool add_share(Result *result, const Tally *tally, size_t row, Log *log) {
    double *values = add_column(result, SHARES[row].name, "", SHARES[row].quantity, log);
    double *errors = NULL;
    if (!values ||
        (tally->shape.batches > 1 &&
         !(errors = add_column(result, SHARES[row].name, "_error", "standard error", log))))
        return false;
    for (uint32_t e = 0; e < tally->shape.emitters; e++) {
        Batched sum = sum_account(tally, e, SHARES[row].first);
        for (Account account = SHARES[row].first + 1; account <= SHARES[row].last; account++)
            add_batched(&sum, sum_account(tally, e, account));
        Divisor divisor = SHARES[row].of_incident ? incident_for(tally, e) : launched_for(tally, e);
        values[e] = ratio(&sum, &divisor);
        if (errors)
            errors[e] = ratio_error(&sum, &divisor);
    }
    return true;
}

static bool add_band_wavelengths(Result *result, Log *log) {
    const Scene *scene = &result->simulation->scene;
    Array array = {.name = "band_wavelength",
                   .type = TURBID_FLOAT64,
                   .quantity = "wavelength of the light; 0 if it is not given",
                   .units = "nm",
                   .data = scene->cases.wavelengths_nm,
                   .borrowed = true};
    return result->shape.bands == 1 || result_add(result, for_each_case(result, array), log);
}

bool add_case_balance(Result *result, const Tally *tally, Log *log) {
    const Scene *scene = &result->simulation->scene;
    if (!scene->cases.media)
        return true;
    const bool present[] = {true, scene->layer_count > 0, result->shape.bands > 1};
    for (size_t row = 0; row < sizeof SHARES / sizeof *SHARES; row++)
        if (present[SHARES[row].presence] && !add_share(result, tally, row, log))
            return false;
    double *launched =
        add_column(result, "launched_energy", "", "energy that the source launched", log);
    for (uint32_t e = 0; launched && e < result->shape.emitters; e++)
        launched[e] = result->emitters[exciting_emitter(&result->shape, e)].energy[ENERGY_LAUNCHED];
    return launched && add_counting_axis(result, "balance/source", result->shape.emitters, log) &&
           add_band_wavelengths(result, log);
}
