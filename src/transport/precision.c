/* What each precision can follow. doc/precision.md has the measurements behind the limits. */
#include "transport/transport.h"

#include "geometry/cuts.h"

#include <stdio.h>

typedef struct {
    const char *name;
    double densest_mus, densest_reduced_mus; /* per voxel length */
    double smallest_g, largest_g;
} Reach;

static const Reach FP32 = {"fp32", 1e5, 2e5, -1, 1};
static const Reach FP16 = {"fp16", 1000, 50, -0.9, 0.998};

/* In voxel lengths of light in vacuum. The clock's tick is 2^-24 of one. */
#define SHORTEST_GATE 1e-4

static bool beyond_reach(const Reach *reach, Medium medium, double voxel_mm) {
    bool scatters = medium.mus * voxel_mm > 1e-6 && medium.g != 1;
    return medium.mus * voxel_mm > reach->densest_mus ||
           medium.mus * (1 - medium.g) * voxel_mm > reach->densest_reduced_mus ||
           (scatters && (medium.g > reach->largest_g || medium.g < reach->smallest_g));
}

/* Judged by the table and by the extremes of the voxels' own values, so it reads no voxel. */
static bool may_be_beyond_reach(const Reach *reach, const Scene *scene) {
    float *const *own = scene->volume.property;
    const VolumeSurvey *survey = &scene->volume.survey;
    for (uint32_t label = 1; label < scene->media_count; label++) {
        Medium worst = scene->media[label];
        worst.mus = own[PROPERTY_MUS] ? survey->most[PROPERTY_MUS] : worst.mus;
        worst.g = own[PROPERTY_G] ? survey->least[PROPERTY_G] : worst.g;
        if (beyond_reach(reach, worst, scene->voxel_mm))
            return true;
    }
    return own[PROPERTY_G] && survey->most[PROPERTY_G] > reach->largest_g;
}

/* Describes the first medium in use that is beyond reach, if there is one. */
static bool find_medium(const Scene *scene, const Reach *reach, char *text, size_t size) {
    const Volume *volume = &scene->volume;
    bool possible = may_be_beyond_reach(reach, scene);
    const Layer *layers = scene->layers; /* a thin one may be in no voxel */
    size_t count = layers ? scene->layer_count : volume_voxels(volume);
    for (size_t voxel = 0; possible && voxel < count; voxel++) {
        uint32_t label = layers ? layers[voxel].label : volume_label(volume, voxel);
        Medium medium = layers ? scene->media[label] : voxel_medium(scene, voxel);
        /* A side with another donor is looked at there. */
        const Cut *cut = cut_at(volume, voxel);
        uint32_t second = volume->mixed ? volume->mixed[voxel].other : 0;
        for (int side = 0; cut && side < 2; side++)
            if (cut->donor[side] == voxel && cut->label[side] != label &&
                is_tissue(cut->label[side]))
                second = cut->label[side];
        if (second && beyond_reach(reach, scene->media[second], scene->voxel_mm)) {
            label = second;
            medium = scene->media[second];
        }
        if (!label || !beyond_reach(reach, medium, scene->voxel_mm))
            continue;
        char name[96];
        if (volume->labelled)
            (void)snprintf(name, sizeof name, "medium %u", label);
        else
            (void)snprintf(name, sizeof name, "the medium of voxel (%zu, %zu, %zu)",
                           voxel % volume->size[0], voxel / volume->size[0] % volume->size[1],
                           voxel / volume->size[0] / volume->size[1]);
        (void)snprintf(text, size,
                       "%s, with mus x LengthUnit = %g and g = %g, is beyond the reach of %s "
                       "(mus x LengthUnit up to %g, times 1 - g up to %g, g from %g to %g)",
                       name, medium.mus * scene->voxel_mm, medium.g, reach->name,
                       reach->densest_mus, reach->densest_reduced_mus, reach->smallest_g,
                       reach->largest_g);
        return true;
    }
    return false;
}

bool transport_check_precision(const Problem *problem, Log *log) {
    double shortest_gate = SHORTEST_GATE * problem->scene->voxel_mm / LIGHT_SPEED;
    if (problem->tallies->gate_width < shortest_gate)
        return fail(log, TURBID_BAD_INPUT,
                    "Forward.Dt is %g s, but voxels of %g mm resolve no gate shorter than %.3g s; "
                    "use smaller voxels",
                    problem->tallies->gate_width, problem->scene->voxel_mm, shortest_gate);
    if ((double)problem->run->photons * case_count(problem->scene) > 1e18)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.Photons times the number of cases is over 1e18");
    uint32_t bands = band_count(problem->scene);
    for (size_t i = 0; i < (size_t)case_count(problem->scene) * bands; i++) {
        Scene scene = *problem->scene;
        scene.media = case_media(problem->scene, i / bands, i % bands);
        char text[320], where[48] = "";
        if (scene.cases.count > 1)
            (void)snprintf(where, sizeof where, "in case %zu, ", i / bands + 1);
        if (find_medium(&scene, &FP32, text, sizeof text))
            return fail(log, TURBID_BAD_INPUT, "%s%s; use smaller voxels", where, text);
        if (problem->run->precision == PRECISION_FP16 &&
            find_medium(&scene, &FP16, text, sizeof text))
            return fail(log, TURBID_BAD_INPUT, "%s%s; use --precision fp32", where, text);
    }
    return true;
}
