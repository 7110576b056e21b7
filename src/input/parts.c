#include "input/parts.h"

#include "input/variation.h"

#include <stdlib.h>

cJSON *placed_optodes(const Simulation *whole, Log *log) {
    char *text = simulation_to_settings(whole, log);
    cJSON *document = text ? json_parse(text, "the resolved input", NULL, log) : NULL;
    cJSON *optodes = cJSON_DetachItemFromObject(document, "Optode");
    cJSON_Delete(document);
    free(text);
    return optodes;
}

static void choose_optodes(const Simulation *whole, const cJSON *optodes,
                           const SensitivityPart *part, Input *input) {
    const ProbeChannel *channels = whole->sensitivity.channels;
    cJSON *detectors = cJSON_CreateArray();
    for (uint32_t i = 0; i < part->row_count; i++) {
        int index = (int)channels[part->rows[i]].detector;
        const cJSON *ball = cJSON_GetArrayItem(member(optodes, "Detector"), index);
        (void)cJSON_AddItemToArray(detectors, cJSON_Duplicate(ball, true));
    }
    cJSON *document = input->document;
    set_member(document, "Optode", NULL);
    set_member(document, "Optode.Detector", detectors);
    set_member(document, "Optode.Source", cJSON_Duplicate(member(optodes, "Source"), true));
    set_member(document, "Optode.Source.ID", cJSON_CreateNumber(channels[*part->rows].source + 1));
    if (member_at(document, "Optode.Source.Pattern")) {
        free(input->pattern.data);
        input->pattern = (Tensor){0};
    }
}

static void choose_session(const Simulation *whole, const SensitivityPart *part, cJSON *document) {
    /* Each source has a stream of its own, or alike channels would have alike noise. Wavelengths
     * share it, which makes their differences less noisy. */
    const uint64_t seed_stride = 1000003, seeds = 9000000000000000;
    uint32_t source = whole->sensitivity.channels[*part->rows].source;
    uint64_t seed = (whole->run.seed - 1 + source * seed_stride) % seeds + 1;
    const struct {
        const char *key;
        double value;
    } settings[] = {
        {"Session.RNGSeed", (double)seed},
        {"Session.Photons", (double)(part->photons ? part->photons : whole->run.photons)},
        {"Session.TargetError", part->photons ? 0 : whole->run.target.error},
        {"Session.Repeat", 1},
        {"Session.ReplayDetector", -1},
        {"Session.Uncertainty", 1},
        {"Session.MaxDetPhoton", 0},
        {"Session.VoidTime", 0}, /* as a replay's own times leave it out */
        {"Session.Sensitivity", 0}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        set_member(document, settings[i].key, cJSON_CreateNumber(settings[i].value));
    set_member(document, "Session.OutputType", cJSON_CreateString("j"));
    set_member(document, "Session.Importance",
               cJSON_CreateString(IMPORTANCE_NAMES[whole->tallies.importance.kind]));
    if (!whole->sensitivity.gates && member_at(document, "Forward.Dt"))
        set_member(document, "Forward.Dt", NULL);
}

Simulation *simulation_of_part(const Simulation *whole, const cJSON *optodes,
                               const SensitivityPart *part, Log *log) {
    Log quiet = {0};
    Input *input = input_from_simulation(whole, &quiet);
    Simulation *simulation = NULL;
    if (input) {
        choose_optodes(whole, optodes, part, input);
        choose_session(whole, part, input->document);
        use_wavelength(whole, whole->sensitivity.channels[*part->rows].wavelength, input->document);
        input->recorded = true;
        input->whole = &whole->sensitivity;
        input->part = part;
        simulation = simulation_new(input, &quiet);
    }
    input_free(input);
    double nm =
        whole->sensitivity.wavelengths.values[whole->sensitivity.channels[*part->rows].wavelength];
    if (!simulation && nm > 0)
        log_error(log, quiet.status, "at %g nm: %s", nm, quiet.error);
    else if (!simulation)
        log_error(log, quiet.status, "%s", quiet.error);
    return simulation;
}

/* A part's box and scores have no keys in the input, so they are set here. */
bool choose_part_volumes(Reader *reader) {
    const SensitivityPart *part = reader->input->part;
    if (!part)
        return true;
    Tallies *tallies = &reader->simulation->tallies;
    tallies->mesh = part->mesh;
    tallies->pooled_volume = true;
    tallies->volumes[0].score = part->by_mus ? SCORE_DETECTED_D_MUS : SCORE_DETECTED_PATH;
    tallies->volumes[0].weighting = part->weighting;
    if (part->weighting == WEIGHT_PLAINLY && reader->input->whole->scattering)
        tallies->volumes[tallies->volume_count++] = (VolumeTally){.score = SCORE_DETECTED_D_MUS};
    return true;
}

/* The input refuses these readings with a replay. The phase needs the mean time to be unwrapped. */
bool choose_part_readings(Reader *reader) {
    const SensitivityPart *part = reader->input->part;
    if (!part || part->weighting != WEIGHT_PLAINLY)
        return true;
    Tallies *tallies = &reader->simulation->tallies;
    double frequency = reader->simulation->scene.frequency;
    tallies->moments = reader->input->whole->mean_time || frequency > 0;
    if (frequency == 0)
        return true;
    double *listed = allocate(reader->log, 1, sizeof *listed, "the frequency");
    if (listed) {
        *listed = frequency;
        tallies->frequencies = (Table){listed, 1};
    }
    return listed != NULL;
}
