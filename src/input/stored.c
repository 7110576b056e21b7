#include "input/stored.h"

#include "formats/jdata/json.h"
#include "input/load.h"

#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Defaults that have changed ---- */

static const struct {
    int since; /* the INPUT_VERSION that brought the new default */
    const char *key;
    const char *before; /* what silence meant until then, as JSON */
} CHANGED_DEFAULTS[] = {
    {2, "Session.DoSpecular", "false"},
    {2, "Session.SpecularOnSurface", "false"},
    {2, "Session.MaxDetPhoton", "1000000"},
    {2, "Session.Importance", "\"none\""},
    {2, "Domain.Surfaces", "\"voxel\""},
    {2, "Forward", "{\"T0\": 0, \"T1\": 5e-9, \"Dt\": 5e-9}"},
};
enum { CHANGES = sizeof CHANGED_DEFAULTS / sizeof *CHANGED_DEFAULTS };

static int stated_version(const cJSON *document) {
    const cJSON *version = member(document, INPUT_VERSION_KEY);
    return cJSON_IsNumber(version) ? version->valueint : INPUT_VERSION;
}

/* The value that the document gives a changed key, if only by its silence; NULL for today's
 * default. The caller owns it. */
static cJSON *meaning(const cJSON *document, size_t change) {
    const cJSON *given = member_at(document, CHANGED_DEFAULTS[change].key);
    if (!is_empty(given))
        return cJSON_Duplicate(given, true);
    bool older = stated_version(document) < CHANGED_DEFAULTS[change].since;
    return older ? cJSON_Parse(CHANGED_DEFAULTS[change].before) : NULL;
}

/* The fourth number of a source's Pos, which is one vector or a list of them. */
static cJSON *weight_in(const cJSON *document, int source) {
    cJSON *position = member_at(document, "Optode.Source.Pos");
    if (position && cJSON_IsArray(position->child))
        position = cJSON_GetArrayItem(position, source);
    return cJSON_GetArrayItem(position, 3);
}

static bool is_zero(const cJSON *item) {
    double value;
    return json_number(item, &value) && value == 0;
}

static void set_to_one(cJSON *item) {
    cJSON_free(item->valuestring);
    item->valuestring = NULL;
    item->type = cJSON_Number;
    cJSON_SetNumberValue(item, 1);
}

/* Version 1 read a weight of 0 as 1, and stored the 1. */
static void keep_lit_sources(cJSON *document, const cJSON *resumed) {
    cJSON *first = member_at(document, "Optode.Source.Weight");
    if (is_zero(first) && !is_zero(weight_in(resumed, 0)))
        set_to_one(first);
    int sources = cJSON_GetArraySize(member_at(document, "Optode.Source.Pos"));
    bool several = sources && cJSON_IsArray(member_at(document, "Optode.Source.Pos")->child);
    for (int i = 0; i < (several ? sources : 1); i++)
        if (is_zero(weight_in(document, i)) && !is_zero(weight_in(resumed, i)))
            set_to_one(weight_in(document, i));
}

static cJSON *copy_sections(const cJSON *document) {
    cJSON *copy = cJSON_CreateObject();
    for (cJSON *item = document->child; copy && item; item = item->next) {
        bool added = item == member(document, "Shapes")
                         ? cJSON_AddItemReferenceToObject(copy, item->string, item)
                         : cJSON_AddItemToObject(copy, item->string, cJSON_Duplicate(item, true));
        if (!added) {
            cJSON_Delete(copy);
            return NULL;
        }
    }
    return copy;
}

cJSON *document_for_today(const cJSON *document, const Input *resumed, Log *log) {
    if (stated_version(document) > INPUT_VERSION) {
        log_error(log, TURBID_BAD_INPUT,
                  INPUT_VERSION_KEY " is %d, and Turbid %s knows the defaults up to version %d: "
                                    "use the newer Turbid that wrote this input",
                  stated_version(document), TURBID_VERSION, INPUT_VERSION);
        return NULL;
    }
    cJSON *copy = copy_sections(document);
    if (!copy) {
        log_error(log, TURBID_NO_MEMORY, "out of memory for the input");
        return NULL;
    }
    for (size_t i = 0; i < CHANGES; i++) {
        if (!is_empty(member_at(document, CHANGED_DEFAULTS[i].key)))
            continue;
        cJSON *value = meaning(document, i);
        if (!value && resumed)
            value = meaning(resumed->document, i);
        if (value)
            set_member(copy, CHANGED_DEFAULTS[i].key, value);
    }
    if (resumed)
        keep_lit_sources(copy, resumed->document);
    return copy;
}

Input *input_from_record(const char *json, Log *log) {
    static const char *const of_the_run[] = {"Shard",   "Checkpoint", "Resume",  "Strict",
                                             "Devices", "Workload",   "Threads", "KernelFile"};
    Input *input = input_from_text(json, NULL, log);
    if (!input)
        return NULL;
    input->recorded = true;
    for (size_t i = 0; i < sizeof of_the_run / sizeof *of_the_run; i++)
        set_member(member(input->document, "Session"), of_the_run[i], NULL);
    if (!member(input->document, INPUT_VERSION_KEY))
        set_member(input->document, INPUT_VERSION_KEY, cJSON_CreateNumber(1));
    return input;
}

/* ---- Two simulations ---- */

static bool trees_differ(const cJSON *a, const cJSON *b, Difference *at);

/* NOLINTNEXTLINE(misc-no-recursion): nesting is limited */
static bool parts_differ(const cJSON *a, const cJSON *b, const char *key, int row, Difference *at) {
    size_t length = strlen(at->key), room = sizeof at->key - length;
    if (key)
        (void)snprintf(at->key + length, room, "%s%s", length ? "." : "", key);
    else if (cJSON_IsObject(a))
        (void)snprintf(at->key + length, room, "[%d]", row);
    if (trees_differ(a, b, at))
        return true;
    at->key[length] = '\0';
    return false;
}

/* Numbers must be equal to the bit, which cJSON_Compare does not ask. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool trees_differ(const cJSON *a, const cJSON *b, Difference *at) {
    if (!a || !b || a->type != b->type)
        return true;
    if (cJSON_IsNumber(a))
        return a->valuedouble != b->valuedouble;
    if (cJSON_IsString(a))
        return strcmp(a->valuestring, b->valuestring) != 0;
    const cJSON *own = a->child, *other = b->child;
    if (cJSON_IsArray(a)) {
        for (int row = 0; own && other; own = own->next, other = other->next, row++)
            if (parts_differ(own, other, NULL, row, at))
                return true;
        return own || other;
    }
    for (; own; own = own->next)
        if (parts_differ(own, cJSON_GetObjectItem(b, own->string), own->string, 0, at))
            return true;
    for (; other; other = other->next)
        if (!cJSON_HasObjectItem(a, other->string))
            return parts_differ(NULL, other, other->string, 0, at);
    return false;
}

bool compare_outlines(const char *first, const char *second, Difference *difference, Log *log) {
    *difference = (Difference){0};
    cJSON *a = json_parse(first, "the input", NULL, log);
    cJSON *b = a ? json_parse(second, "the input", NULL, log) : NULL;
    bool parsed = b != NULL;
    if (parsed)
        (void)trees_differ(a, b, difference);
    cJSON_Delete(a);
    cJSON_Delete(b);
    return parsed;
}

static size_t tensor_bytes(const Tensor *array) {
    return array_count(array) * element_bytes(array->type);
}

static size_t pattern_bytes(const Simulation *simulation) {
    return simulation->scene.pattern ? pattern_values(simulation) * sizeof(float) : 0;
}

static bool bytes_differ(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return a_bytes != b_bytes || (a_bytes && memcmp(a, b, a_bytes) != 0);
}

static bool replays_differ(const SavedPhotons *a, const SavedPhotons *b) {
    if (!a || !b || a->count != b->count)
        return a != b;
    for (size_t i = 0; i < a->count; i++)
        if (a->photons[i].number != b->photons[i].number)
            return true;
    return false;
}

static const char VOLUME_NAME[] = "the volume (Domain.VolumeFile or Shapes)";
static const char REPLAY_NAME[] = "the photons to replay (Session.ReplayFile)";

static const char *differing_array(const Simulation *a, const Simulation *b) {
    Tensor own = stored_grid(a), other = stored_grid(b);
    if (bytes_differ(own.data, tensor_bytes(&own), other.data, tensor_bytes(&other)))
        return VOLUME_NAME;
    /* Shapes may differ by less than a voxel. */
    const Surface *first = &a->scene.volume.surface, *second = &b->scene.volume.surface;
    if (bytes_differ(first->cuts, first->cut_count * sizeof(Cut), second->cuts,
                     second->cut_count * sizeof(Cut)))
        return VOLUME_NAME;
    if (bytes_differ(a->scene.pattern, pattern_bytes(a), b->scene.pattern, pattern_bytes(b)))
        return "Optode.Source.Pattern";
    return replays_differ(a->run.saved_photons, b->run.saved_photons) ? REPLAY_NAME : "";
}

bool compare_simulations(const Simulation *first, const Simulation *second, Difference *difference,
                         Log *log) {
    char *a = simulation_to_outline(first, log), *b = a ? simulation_to_outline(second, log) : NULL;
    bool compared = b && compare_outlines(a, b, difference, log);
    if (compared && !*difference->key)
        (void)snprintf(difference->key, sizeof difference->key, "%s",
                       differing_array(first, second));
    free(a);
    free(b);
    return compared;
}

/* ---- A simulation and a stored input ---- */

static uint64_t add_arrays(const Simulation *simulation, uint64_t crc) {
    Tensor grid = stored_grid(simulation);
    crc = lzma_crc64(grid.data, tensor_bytes(&grid), crc);
    if (simulation->scene.pattern)
        crc =
            lzma_crc64((const uint8_t *)simulation->scene.pattern, pattern_bytes(simulation), crc);
    const SavedPhotons *saved = simulation->run.saved_photons;
    for (size_t i = 0; saved && i < saved->count; i++)
        crc = lzma_crc64((const uint8_t *)&saved->photons[i].number, sizeof(uint64_t), crc);
    return crc;
}

uint64_t arrays_checksum(const Simulation *simulation) { return add_arrays(simulation, 0); }

/* In version 1 the checksum began with the stored input, minified and without these keys. */
static bool checksum_start(const char *json, uint64_t *crc, Log *log) {
    static const char *const left_out[] = {
        "ID",           "Photons",         "DoNormalize",    "RootPath",
        "DoAutoThread", "OutputFormat",    "Repeat",         "Compression",
        "TargetError",  "TargetPeakShare", "TargetDetector", "ReplayFile",
        "Replay",       "Runtime",         "Precision",      "Threads",
        "Devices",      "Workload",        "WorkItems",      "GroupSize",
        "GateGroup",    "OptLevel",        "KernelFile",     "CompilerOptions",
        "Shard",        "Checkpoint",      "Resume",         "Strict"};
    cJSON *document = json_parse(json, "the stored input", NULL, log);
    *crc = 0;
    if (!document || member(document, INPUT_VERSION_KEY)) {
        bool parsed = document != NULL;
        cJSON_Delete(document);
        return parsed;
    }
    for (size_t i = 0; i < sizeof left_out / sizeof *left_out; i++)
        set_member(member(document, "Session"), left_out[i], NULL);
    set_member(document, "Optode.Source.Pattern", NULL);
    set_member(document, "Shapes", NULL);
    char *text = json_print_exact(document);
    cJSON_Delete(document);
    if (!text)
        return fail(log, TURBID_NO_MEMORY, "out of memory for the stored input");
    cJSON_Minify(text);
    *crc = lzma_crc64((const uint8_t *)text, strlen(text), 0);
    free(text);
    return true;
}

/* Lends the stored input the simulation's own in place of what it lacks. Its replayed file may
 * have moved, or may be another one by now. Returns the name of what was lent, or NULL. */
static const char *lend_arrays(const Simulation *simulation, Input *stored) {
    cJSON *document = stored->document;
    const char *lent = NULL;
    if (member_at(document, "Session.ReplayFile")) {
        const char *path = simulation->run.replay_file;
        set_member(document, "Session.ReplayFile", path ? cJSON_CreateString(path) : NULL);
        stored->seeds = (Tensor){ELEMENT_UINT8,
                                 2,
                                 {simulation->run.replay_seed_count, SEED_BYTES},
                                 false,
                                 simulation->run.replay_seeds};
        lent = REPLAY_NAME;
    }
    if (!member(document, "Shapes") && !member_at(document, "Domain.Layers")) {
        stored->volume = stored_grid(simulation);
        lent = lent ? "the volume or the photons to replay" : VOLUME_NAME;
    }
    return lent;
}

bool compare_with_record(const Simulation *simulation, const char *json, uint64_t checksum,
                         Difference *difference, Log *log) {
    Log quiet = {0};
    Input *input = input_from_record(json, &quiet);
    const char *lent = input ? lend_arrays(simulation, input) : NULL;
    Simulation *stored = input ? simulation_new(input, &quiet) : NULL;
    if (input)
        input->volume.data = input->seeds.data = NULL;
    input_free(input);
    if (!stored)
        return fail(log, quiet.status, "its stored input does not hold here: %s", quiet.error);
    bool compared = compare_simulations(stored, simulation, difference, log);
    simulation_free(stored);
    if (!compared || *difference->key || !lent)
        return compared;
    uint64_t start;
    if (!checksum_start(json, &start, log))
        return false;
    if (add_arrays(simulation, start) != checksum)
        (void)snprintf(difference->key, sizeof difference->key, "%s", lent);
    return true;
}

bool state_compare(StateFile *file, const char *path, const StateHeader *header,
                   const Simulation *simulation, Difference *difference, Log *log) {
    char *input = state_read_input(file, log);
    if (!input)
        return false;
    Log own = {0};
    bool compared = compare_with_record(simulation, input, header->fingerprint, difference, &own);
    free(input);
    return compared || fail(log, own.status, "cannot use %s: %s", path, own.error);
}
