/* The result's figures as JSON. doc/c.md lists the keys. */
#include "result/power.h"
#include "result/result.h"

#include <cjson/cJSON.h>
#include <inttypes.h>
#include <stdio.h>

const char *const ENERGY_NAMES[ACCOUNTS] = {
    [ENERGY_LAUNCHED] = "launched",
    [ENERGY_ROULETTE_GAIN] = "roulette_gain",
    [ENERGY_ABSORBED] = "absorbed",
    [ENERGY_ESCAPED_INSIDE] = "escaped_inside",
    [ENERGY_OUT_OF_TIME] = "out_of_time",
    [ENERGY_CUT_SHORT] = "cut_short",
    [ENERGY_ROULETTE_LOSS] = "roulette_loss",
    [ENERGY_SPECULAR] = "specular",
    [ENERGY_MISSED] = "missed",
};

const char *const FATE_NAMES[FATES] = {[FATE_REFLECTED] = "incident_reflected",
                                       [FATE_ABSORBED] = "incident_absorbed",
                                       [FATE_TRANSMITTED] = "incident_transmitted"};

const char *const END_NAMES[] = {
    [END_ALL_PHOTONS] = "all_photons",
    [END_TARGET_REACHED] = "target_reached",
    [END_BUFFER_FULL] = "buffer_full",
    [END_STOPPED] = "stopped",
};

/* An object or a list, and the flag that is raised if anything could not be added. */
typedef struct {
    cJSON *json;
    bool *failed;
} Node;

/* `key` is NULL in a list. */
static Node put(Node parent, const char *key, cJSON *item) {
    if (key ? cJSON_AddItemToObject(parent.json, key, item)
            : cJSON_AddItemToArray(parent.json, item))
        return (Node){item, parent.failed};
    cJSON_Delete(item);
    *parent.failed = true;
    return (Node){NULL, parent.failed};
}

static void put_real(Node parent, const char *key, double value) {
    put(parent, key, cJSON_CreateNumber(value));
}

/* A double cannot hold every seed. */
static void put_count(Node parent, const char *key, uint64_t value) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    put(parent, key, cJSON_CreateRaw(digits));
}

static void put_text(Node parent, const char *key, const char *text) {
    put(parent, key, cJSON_CreateString(text));
}

static const char *target_name(const Simulation *simulation) {
    if (!targets_pairs(simulation))
        return targets_tallies(simulation) ? "volumes and tallies" : "volumes";
    if (!targets_tallies(simulation))
        return "pairs";
    return simulation->tallies.detect ? "pairs and tallies" : "tallies";
}

static void put_run(Node root, const Result *result) {
    const Simulation *simulation = result->simulation;
    const RunFacts *facts = &result->facts;
    put_count(root, "photons", result->photons);
    put_count(root, "photons_requested", simulation->run.photons);
    put_real(root, "repeat", simulation->run.repeat);
    put_count(root, "seed", simulation->run.seed);
    put(root, "complete", cJSON_CreateBool(facts->complete));
    put(root, "reproducible", cJSON_CreateBool(facts->reproducible));
    put_text(root, "end", END_NAMES[facts->end]);
    if (simulation->run.target.error > 0) {
        put_real(root, "target_error", simulation->run.target.error);
        put_text(root, "target", target_name(simulation));
        put_real(root, "reached_error", facts->reached_error);
    }
    ImportanceKind kind = facts->went_plain ? IMPORTANCE_NONE : simulation->tallies.importance.kind;
    put_text(root, "importance", IMPORTANCE_NAMES[kind]);
    if (simulation->tallies.importance.kind != IMPORTANCE_NONE)
        put_real(root, "planning_ms", facts->planning_ms);
    put_real(root, "setup_ms", facts->setup_ms);
    put_real(root, "transport_ms", facts->transport_ms);
    put_real(root, "photons_per_ms",
             photons_per_ms(result->photons * result->shape.cases, facts->transport_ms));
    put_real(root, "voxel_mm", simulation->scene.voxel_mm);
    put_text(root, "surfaces", simulation->scene.staircase ? "voxel" : "smooth");
    put_count(root, "cut_voxels", simulation->scene.volume.surface.cut_count);
    put(root, "has_cavity", cJSON_CreateBool(simulation->scene.volume.surface.has_cavity));
    put_text(root, "output_type", simulation->output.type_letters);
    put(root, "saved_photons", cJSON_CreateBool(simulation->run.saved_photons != NULL));
    put_count(root, "source_count", simulation->scene.source_count);
    if (result->shape.batches > 1)
        put_count(root, "batches", result->shape.batches);
}

static void put_absorption(Node node, const Result *result, const Balance *balance) {
    put_real(node, "launched_energy", balance->energy[ENERGY_LAUNCHED]);
    put_real(node, "absorbed_fraction", balance->absorbed_fraction);
    if (result->shape.batches > 1)
        put_real(node, "absorbed_fraction_error", balance->absorbed_fraction_error);
}

static void put_shares(Node root, const Result *result) {
    const Balance *total = &result->total;
    put_absorption(root, result, total);
    put_real(root, "specular_fraction", incident_share(total, ENERGY_SPECULAR));
    put_real(root, "missed_fraction", incident_share(total, ENERGY_MISSED));
    for (Fate fate = 0; result->simulation->scene.layer_count && fate < FATES; fate++)
        put_real(root, FATE_NAMES[fate], fate_share(total, fate));
}

static void put_energy(Node root, const Result *result) {
    const Balance *total = &result->total;
    put_count(root, "missed_rays", result->missed_rays);
    Node energy = put(root, "energy", cJSON_CreateObject());
    for (int account = 0; account < ACCOUNTS; account++)
        if (ENERGY_NAMES[account])
            put_real(energy, ENERGY_NAMES[account], total->energy[account]);
    put_real(energy, "escaped", balance_escaped(total));
    put(energy, "escaped_faces", cJSON_CreateDoubleArray(total->energy + ENERGY_ESCAPED, FACES));
    if (result->block_count)
        put_text(root, "volume", result->blocks[0]->name);
}

static void put_sources(Node root, const Result *result) {
    put(root, "shared_patterns", cJSON_CreateBool(result->simulation->scene.pattern_count > 1));
    Node sources = put(root, "sources", cJSON_CreateArray());
    for (uint32_t e = 0; e < result->shape.sources; e++)
        put_absorption(put(sources, NULL, cJSON_CreateObject()), result, &result->emitters[e]);
    Node normalizers = put(root, "normalizers", cJSON_CreateArray());
    for (size_t i = 0; i < result->volume_count / result->shape.bands; i++)
        put_real(normalizers, NULL, result->normalizers[i]);
}

/* The first rows of the balance's arrays. */
static void put_cases(Node root, const Result *result) {
    enum { MOST_ROWS = 16 };
    const TallyShape *shape = &result->shape;
    const Scene *scene = &result->simulation->scene;
    const Array *weights = result_find(result, "readings/weight");
    put_count(root, "cases", shape->cases);
    put_count(root, "bands", shape->bands);
    Node list = put(root, "balance", cJSON_CreateArray());
    for (uint32_t e = 0; e < shape->emitters && e < MOST_ROWS; e++) {
        uint32_t number = e / shape->sources / shape->bands,
                 band = e / shape->sources % shape->bands;
        Node row = put(list, NULL, cJSON_CreateObject());
        put_count(row, "case", number);
        put_count(row, "band", band);
        put_count(row, "source", e % shape->sources + 1);
        if (case_wavelength(scene, number, band) > 0)
            put_real(row, "wavelength", case_wavelength(scene, number, band));
        double detected = 0;
        for (size_t d = 0; weights && d < result->detector_count; d++)
            detected += ((const double *)weights->data)[e * result->detector_count + d];
        if (weights)
            put_real(row, "detected_weight", detected);
        for (const Array *array = result->arrays; array < result->arrays + result->array_count;
             array++)
            if (strncmp(array->name, "balance/", strlen("balance/")) == 0 && array->quantity)
                put_real(row, array->name + strlen("balance/"), ((const double *)array->data)[e]);
    }
}

static Node put_records(Node root, const char *key, uint64_t count, uint64_t saved) {
    Node records = put(root, key, cJSON_CreateObject());
    put_count(records, "count", count);
    put_count(records, "saved", saved);
    return records;
}

static void put_detectors(Node root, const Result *result) {
    Node detected = put_records(root, "detected", result->detected_count, result->detected_saved);
    put_count(detected, "columns", result->simulation->tallies.columns);
    if (result->stamp)
        put_count(detected, "stamp", result->stamp);
    if (result->simulation->scene.power > 0)
        put_text(root, "weight_units", light_units(&result->simulation->scene, 0));
    if (result->shape.cases > 1)
        return;
    Node list = put(root, "detectors", cJSON_CreateArray());
    for (size_t i = 0; i < result->detector_count; i++) {
        const DetectorTotal *total = &result->detectors[i];
        Node row = put(list, NULL, cJSON_CreateObject());
        put_real(row, "detector", total->number);
        put_count(row, "count", total->count);
        put_real(row, "weight", total->weight);
        if (result->shape.batches > 1)
            put_real(row, "weight_error", total->weight_error);
    }
}

/* With one source, the pairs are the detectors. */
static void put_pairs(Node root, const Result *result) {
    uint32_t sources = result->shape.sources - result->simulation->scene.adjoint_sources;
    if (sources < 2 || result->shape.cases > 1)
        return;
    const uint64_t *counts = result_find(result, "readings/count")->data;
    const double *weights = result_find(result, "readings/weight")->data;
    const Array *errors = result_find(result, "readings/weight_error");
    Node list = put(root, "pairs", cJSON_CreateArray());
    for (size_t i = 0; i < sources * result->detector_count; i++) {
        Node row = put(list, NULL, cJSON_CreateObject());
        put_count(row, "source", i / result->detector_count + 1);
        put_real(row, "detector", result->detectors[i % result->detector_count].number);
        put_count(row, "count", counts[i]);
        put_real(row, "weight", weights[i]);
        if (errors)
            put_real(row, "weight_error", ((const double *)errors->data)[i]);
    }
}

/* A tally that is one number is given in full. */
static void put_tallies(Node root, const Result *result) {
    const Tallies *tallies = &result->simulation->tallies;
    Node list = put(root, "tallies", cJSON_CreateArray());
    for (uint32_t i = 0; i < tallies->binned_count; i++) {
        char path[128];
        (void)snprintf(path, sizeof path, "tallies/%s/value", tallies->binned[i].name);
        const Array *values = result_find(result, path);
        (void)snprintf(path, sizeof path, "tallies/%s/value_error", tallies->binned[i].name);
        const Array *errors = result_find(result, path);
        Node row = put(list, NULL, cJSON_CreateObject());
        put_text(row, "name", tallies->binned[i].name);
        put_text(row, "quantity", values->quantity);
        put_text(row, "units", values->units);
        put_count(row, "values", array_elements(values));
        if (array_elements(values) == 1)
            put_real(row, "value", *(const double *)values->data);
        if (array_elements(values) == 1 && errors)
            put_real(row, "value_error", *(const double *)errors->data);
    }
}

static void put_channels(Node root, const Result *result) {
    const Sensitivity *matrix = &result->simulation->sensitivity;
    const double *readings = result_find(result, "channels/reading")->data;
    const double *errors = result_find(result, "channels/reading_error")->data;
    Node list = put(root, "channels", cJSON_CreateArray());
    for (size_t i = 0; i < matrix->channel_count; i++) {
        Node row = put(list, NULL, cJSON_CreateObject());
        put_count(row, "source", matrix->channels[i].source + 1);
        put_count(row, "detector", matrix->channels[i].detector + 1);
        put_real(row, "wavelength", matrix->wavelengths.values[matrix->channels[i].wavelength]);
        put_real(row, "separation", matrix->separation_mm[i]);
        put_real(row, "weight", readings[i]);
        put_real(row, "weight_error", errors[i]);
    }
}

static void put_devices(Node root, const RunFacts *facts) {
    Node list = put(root, "devices", cJSON_CreateArray());
    for (size_t i = 0; i < facts->device_count; i++) {
        const DeviceRow *device = &facts->devices[i];
        Node row = put(list, NULL, cJSON_CreateObject());
        put_text(row, "host", device->host);
        put_text(row, "name", device->name);
        put_text(row, "runtime", device->runtime);
        put_text(row, "precision", device->precision);
        put_text(row, "arithmetic", device->arithmetic);
        put_count(row, "photons", device->photons);
        put_real(row, "kernel_ms", device->kernel_ms);
        put_real(row, "photons_per_ms", photons_per_ms(device->photons, device->kernel_ms));
        put_real(row, "build_ms", device->build_ms);
        put_count(row, "groups", device->groups);
        put_count(row, "group_size", device->group_size);
        put_count(row, "registers", device->registers);
    }
}

static void put_saved(Node root, const Result *result) {
    const Saved *saved = &result->saved;
    Node files = put(root, "files", cJSON_CreateArray());
    for (size_t i = 0; i < saved->file_count; i++)
        put_text(files, NULL, saved->files[i]);
    Node list = put(root, "compression", cJSON_CreateArray());
    for (size_t i = 0; i < saved->compression_count; i++) {
        Node row = put(list, NULL, cJSON_CreateObject());
        put_text(row, "method", ZIP_NAMES[result->simulation->output.zip]);
        put_real(row, "ratio", saved->compressions[i].ratio);
        put_real(row, "encoded_ratio", saved->compressions[i].encoded_ratio);
    }
}

char *result_summary(const Result *result, Log *log) {
    bool failed = false;
    Node root = {cJSON_CreateObject(), &failed};
    put_run(root, result);
    /* A mean over the cases would be true of none of them. */
    if (result->shape.cases == 1)
        put_shares(root, result);
    put_energy(root, result);
    if (result->shape.cases == 1)
        put_sources(root, result);
    if (result->simulation->scene.cases.media)
        put_cases(root, result);
    if (result->detector_count) {
        put_detectors(root, result);
        put_pairs(root, result);
    }
    if (result->simulation->tallies.binned_count)
        put_tallies(root, result);
    if (result->simulation->tallies.trajectories)
        put_records(root, "trajectories", result->point_count, result->points_saved);
    if (result->simulation->sensitivity.channel_count)
        put_channels(root, result);
    put_devices(root, &result->facts);
    put_saved(root, result);
    char *text = failed ? NULL : cJSON_PrintUnformatted(root.json);
    cJSON_Delete(root.json);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory for the result's summary");
    return text;
}
