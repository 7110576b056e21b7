/* The kernel's tables that have an entry for each band of each case. */
#include "transport/packed_scene.h"

#include <math.h>

/* Marks must be close enough to follow the light as it is absorbed, as it diffuses, and through the
 * smallest piece of the body. Each costs an event, so they are no closer than that. */
static Fluor fluor_of(const Scene *scene, uint32_t number, uint32_t label) {
    Fluorophore own = scene->cases.fluorophores[(size_t)number * scene->media_count + label];
    Medium medium = case_media(scene, number, 0)[label];
    if (!own.band || own.mua * own.yield == 0)
        return (Fluor){0};
    double rate = fmax(4 * medium.mua, medium.mus * (1 - medium.g) / 2) * scene->voxel_mm;
    for (uint32_t i = 0; i < scene->layer_count; i++)
        if (scene->layers[i].label == label)
            rate = fmax(rate, fmin(1 / scene->layers[i].thickness, 1e4 * rate));
    rate = scene->layers ? rate : fmax(rate, 0.25);
    return (Fluor){(float)rate, (float)(own.yield * own.mua * scene->voxel_mm / rate),
                   (float)(own.lifetime * LIGHT_SPEED / scene->voxel_mm), own.band};
}

/* 2 k^2 D, in binary orders. */
static float decorrelation_of(const Problem *problem, uint32_t number, uint32_t band,
                              uint32_t label) {
    const Scene *scene = problem->scene;
    double wavenumber = 2 * M_PI * case_media(scene, number, band)[label].n /
                        (case_wavelength(scene, number, band) * 1e-6);
    return (float)(2 * wavenumber * wavenumber * problem->tallies->brownian.values[label - 1] *
                   M_LOG2E);
}

static Spectrum spectrum_of(const Params *params, const Problem *problem, const TallyShape *shape,
                            uint32_t number, uint32_t band) {
    Spectrum spectrum = {.importance_power = 1, .band = band};
    if (problem->importance)
        spectrum.first_map = number * (problem->importance->map_count / shape->cases);
    for (uint32_t i = 0; i < problem->tallies->volume_count; i++)
        spectrum.score_scales[i] =
            (float)(params->score_scales[i] /
                    case_unit(problem->scene, problem->tallies, shape, number, i));
    return spectrum;
}

/* The last row of a spectrum's media is that of a cavity. */
bool pack_spectra(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log) {
    const Scene *scene = problem->scene;
    Params *params = &packed->params;
    Tables *at = &params->tables;
    size_t spectra = (size_t)shape->cases * shape->bands, rows = spectra * params->media_rows;
    bool fluoresces = shape->bands > 1, correlates = problem->tallies->delays.count > 0;
    if (!add_table(packed, &at->media, rows, sizeof(Optics), log) ||
        !add_table(packed, &at->spectra, spectra, sizeof(Spectrum), log) ||
        !add_table(packed, &at->fluors, fluoresces ? rows : 0, sizeof(Fluor), log) ||
        !add_table(packed, &at->decorrelation, correlates ? rows : 0, sizeof(float), log))
        return false;
    u32 *words = packed->tables.data;
    for (size_t i = 0; i < spectra; i++) {
        uint32_t number = (uint32_t)(i / shape->bands), band = (uint32_t)(i % shape->bands);
        size_t first = i * params->media_rows;
        Optics *optics = (Optics *)(words + at->media) + first;
        ((Spectrum *)(words + at->spectra))[i] = spectrum_of(params, problem, shape, number, band);
        optics[scene->media_count] = optics_of(cavity_medium(scene), scene->voxel_mm);
        for (uint32_t label = 0; label < scene->media_count; label++) {
            optics[label] = optics_of(case_media(scene, number, band)[label], scene->voxel_mm);
            if (label && fluoresces && band == 0)
                ((Fluor *)(words + at->fluors))[first + label] = fluor_of(scene, number, label);
            if (label && correlates)
                ((float *)(words + at->decorrelation))[first + label] =
                    decorrelation_of(problem, number, band, label);
        }
    }
    return true;
}
