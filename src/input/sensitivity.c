/* Session.Sensitivity: its channels, wavelengths and media, and what it cannot be combined with. */
#include "input/reader.h"

#include "compat/output_types.h"

#include <stdlib.h>

const char *const SENSITIVITY_KEYS[] = {"Channels", "MaxSeparation", "Media", "Scattering",
                                        "Gates",    "MeanTime",      NULL};

enum { MOST_WAVELENGTHS = 1000, MOST_CHANNELS = 10000000 };
#define USUAL_TARGET_ERROR 0.02
/* Files give nominal wavelengths in single precision, or rounded. */
#define SAME_WAVELENGTH_NM 0.5

static Field keys_of(const Reader *reader) { return child(reader->session, "Sensitivity"); }

bool wants_sensitivity(const Reader *reader) {
    Field keys = keys_of(reader);
    return cJSON_IsObject(keys.json) || flag_or(keys, false);
}

bool aim_sensitivity(Reader *reader) {
    if (wants_sensitivity(reader) && !member(reader->session.json, "Photons") &&
        !member(reader->session.json, "TargetError"))
        reader->simulation->run.target.error = USUAL_TARGET_ERROR;
    return true;
}

/* ---- Wavelengths and their media ---- */

size_t wavelength_index(Table wavelengths, double nm) {
    size_t found = wavelengths.count;
    double least = SAME_WAVELENGTH_NM;
    for (size_t i = 0; i < wavelengths.count; i++)
        if (fabs(wavelengths.values[i] - nm) < least) {
            least = fabs(wavelengths.values[i] - nm);
            found = i;
        }
    return found;
}

Table wavelength_list(Field field) {
    Table list = {allocate(field.log, MOST_WAVELENGTHS, sizeof(double), field.path), 0};
    if (list.values && !is_empty(field.json))
        list.count = vector(field, 1, MOST_WAVELENGTHS, BETWEEN(1, 1e6), list.values);
    for (size_t i = 0; i < list.count; i++)
        if (wavelength_index(list, list.values[i]) != i)
            (void)refuse(field, "without repeats");
    return list;
}

bool open_sensitivity(Reader *reader) {
    if (!wants_sensitivity(reader))
        return true;
    cJSON *document = reader->input->document;
    if (!cJSON_IsObject(keys_of(reader).json))
        set_member(document, "Session.Sensitivity", cJSON_CreateObject());
    check_keys(keys_of(reader), SENSITIVITY_KEYS);
    const cJSON *own = member(reader->source.json, "WaveLength");
    if (own && !member(reader->session.json, "Wavelengths"))
        set_member(document, "Session.Wavelengths", cJSON_Duplicate(own, true));
    return true;
}

static double wavelength_of_table(Field media, const cJSON *table) {
    double nm = 0;
    if (!parse_number(table->string, &nm) || !(nm >= 1))
        (void)complain(media.log, "%s has the key \"%.40s\"; its keys must be wavelengths in nm",
                       media.path, table->string);
    return nm;
}

static const cJSON *table_at(const Reader *reader, Field media, Table wavelengths, size_t index) {
    if (!media.json)
        return member(reader->domain.json, "Media");
    if (!cJSON_IsObject(media.json))
        return list_length(media, wavelengths.count, wavelengths.count,
                           "tables, one for each wavelength")
                   ? cJSON_GetArrayItem(media.json, (int)index)
                   : NULL;
    for (const cJSON *table = media.json->child; table; table = table->next)
        if (!is_remark_key(table->string) &&
            wavelength_index(wavelengths, wavelength_of_table(media, table)) == index)
            return table;
    (void)complain(reader->log,
                   "%s has no table for %g nm: add one, or choose among the wavelengths with "
                   "Session.Wavelengths",
                   media.path, wavelengths.values[index]);
    return NULL;
}

static bool read_wavelengths(Reader *reader, Sensitivity *sensitivity) {
    Field media = child(keys_of(reader), "Media");
    Table *list = &sensitivity->wavelengths;
    *list = wavelength_list(child(reader->session, "Wavelengths"));
    cJSON *tables = reader->simulation->provenance->media_tables = cJSON_CreateArray();
    if (!all_well(reader->log))
        return false;
    if (!list->count && cJSON_IsObject(media.json))
        for (const cJSON *table = media.json->child; table; table = table->next)
            if (!is_remark_key(table->string) && list->count < MOST_WAVELENGTHS)
                list->values[list->count++] = wavelength_of_table(media, table);
    list->count += !list->count;
    sensitivity->shares_media = !media.json;
    for (size_t i = 0; i < list->count && all_well(reader->log); i++) {
        const cJSON *table = table_at(reader, media, *list, i);
        (void)cJSON_AddItemToArray(tables, cJSON_Duplicate(table, true));
    }
    return all_well(reader->log);
}

void use_wavelength(const Simulation *simulation, size_t index, cJSON *document) {
    const cJSON *table = cJSON_GetArrayItem(simulation->provenance->media_tables, (int)index);
    set_member(document, "Domain.Media", cJSON_Duplicate(table, true));
    set_member(document, "Session.Wavelengths", NULL);
    double nm = simulation->sensitivity.wavelengths.values[index];
    if (nm > 0)
        set_member(document, "Optode.Source.WaveLength", cJSON_CreateNumber(nm));
}

/* The simulation itself is read as a replay at the first wavelength. So it is refused with whatever
 * a replay is refused with, before any of its parts runs. */
bool read_sensitivity(Reader *reader) {
    if (!wants_sensitivity(reader))
        return true;
    Simulation *simulation = reader->simulation;
    Sensitivity *sensitivity = &simulation->sensitivity;
    cJSON *document = reader->input->document;
    Field keys = keys_of(reader), type = child(reader->session, "OutputType");
    sensitivity->scattering = flag_or(child(keys, "Scattering"), false);
    sensitivity->gates = flag_or(child(keys, "Gates"), false);
    sensitivity->mean_time = flag_or(child(keys, "MeanTime"), false);
    /* MCX's inputs state its default, x, whatever they are for. */
    if (!strchr("xj", output_type_letter((size_t)choice_or(type, OUTPUT_TYPE_NAMES, 0))))
        return refuse(type, "left out with Session.Sensitivity, whose own keys choose the outputs");
    if (!read_wavelengths(reader, sensitivity))
        return false;
    use_wavelength(simulation, 0, document);
    set_member(document, "Session.OutputType", cJSON_CreateString("j"));
    if (key_value(reader->document, "Session.Importance") == 0)
        set_member(document, "Session.Importance", cJSON_CreateString("detectors"));
    if (!sensitivity->gates && member_at(document, "Forward.Dt"))
        set_member(document, "Forward.Dt", NULL);
    reader->domain = child(reader->document, "Domain");
    reader->source = child(child(reader->document, "Optode"), "Source");
    simulation->tallies.uncertainty = simulation->tallies.pooled_volume = true;
    simulation->tallies.max_detected = 0;
    return true;
}

/* ---- Channels ---- */

typedef struct {
    Simulation *simulation;
    Log *log;
    double farthest_mm;
    size_t room;
    uint8_t *listed; /* a bit for each source, detector and wavelength */
} Listing;

static double separation_mm(const Simulation *simulation, ProbeChannel channel) {
    const Scene *scene = &simulation->scene;
    const double *from = simulation->provenance->sources[channel.source].position;
    const double *to = scene->detectors[channel.detector].position;
    double distance = 0;
    for (int axis = 0; axis < 3; axis++)
        distance = hypot(distance, (to[axis] - from[axis]) * edge_of(scene, axis));
    return distance * scene->voxel_mm;
}

/* A file has several columns for one channel if it has gates, moments, or amplitude and phase. */
static void add_channel(Listing *listing, ProbeChannel channel) {
    Simulation *simulation = listing->simulation;
    Sensitivity *list = &simulation->sensitivity;
    size_t pair = (size_t)channel.source * simulation->scene.detector_count + channel.detector;
    size_t bit = pair * list->wavelengths.count + channel.wavelength;
    int only = simulation->provenance->source_id;
    double mm = separation_mm(simulation, channel);
    if (mm > listing->farthest_mm || (only > 0 && channel.source + 1 != (uint32_t)only) ||
        listing->listed[bit / 8] >> bit % 8 & 1)
        return;
    listing->listed[bit / 8] |= 1 << bit % 8;
    if (list->channel_count == listing->room) {
        (void)complain(listing->log, "Session.Sensitivity has over %d channels", MOST_CHANNELS);
        return;
    }
    list->separation_mm[list->channel_count] = mm;
    list->channels[list->channel_count++] = channel;
}

static void add_pair(Listing *listing, uint32_t source, uint32_t detector) {
    for (uint32_t i = 0; i < listing->simulation->sensitivity.wavelengths.count; i++)
        add_channel(listing, (ProbeChannel){source, detector, i});
}

static void add_row(Listing *listing, Field row, bool has_wavelengths) {
    const Simulation *simulation = listing->simulation;
    const uint32_t most[] = {simulation->provenance->source_count,
                             simulation->scene.detector_count};
    /* Further columns would let a transposed list, or a mask of the pairs, pass for one channel. */
    size_t count = list_length(row, 2, 2 + has_wavelengths,
                               has_wavelengths ? "numbers: a source, a detector and a wavelength"
                                               : "numbers: a source and a detector");
    uint32_t pair[2] = {0};
    for (size_t k = 0; count && k < 2; k++)
        pair[k] = (uint32_t)number(entry(row, cJSON_GetArrayItem(row.json, (int)k), k),
                                   WHOLE(1, most[k]));
    if (!all_well(row.log))
        return;
    if (count == 2) {
        add_pair(listing, pair[0] - 1, pair[1] - 1);
        return;
    }
    Field nm = entry(row, cJSON_GetArrayItem(row.json, 2), 2);
    Table wavelengths = simulation->sensitivity.wavelengths;
    size_t index = wavelength_index(wavelengths, number(nm, NOT_NEGATIVE));
    if (index == wavelengths.count)
        (void)refuse(nm, "one of Session.Wavelengths");
    else
        add_channel(listing, (ProbeChannel){pair[0] - 1, pair[1] - 1, (uint32_t)index});
}

static void add_rows(Listing *listing, Field rows, bool has_wavelengths) {
    if (cJSON_IsArray(rows.json) && cJSON_IsNumber(rows.json->child)) {
        add_row(listing, rows, has_wavelengths);
        return;
    }
    size_t count = list_length(rows, 1, JSON_MAX_VALUES, "rows");
    const cJSON *item = count ? rows.json->child : NULL;
    for (size_t i = 0; item && all_well(rows.log); i++, item = item->next)
        add_row(listing, entry(rows, item, i), has_wavelengths);
}

static void list_channels(const Reader *reader, Listing *listing) {
    Field rows = child(keys_of(reader), "Channels"), pairs = child(reader->optode, "SDMap");
    uint32_t sources = reader->simulation->provenance->source_count;
    uint32_t detectors = reader->simulation->scene.detector_count;
    if (rows.json && !is_empty(pairs.json))
        (void)complain(reader->log, "give Session.Sensitivity.Channels or Optode.SDMap, not both");
    else if (rows.json || !is_empty(pairs.json))
        add_rows(listing, rows.json ? rows : pairs, rows.json != NULL);
    else if (isinf(listing->farthest_mm) && sources > 1 && detectors > 1)
        (void)complain(reader->log,
                       "Session.Sensitivity needs to know which of the %u x %u pairs are channels: "
                       "give its MaxSeparation in mm, or Optode.SDMap",
                       sources, detectors);
    else
        for (size_t i = 0; i < (size_t)sources * detectors && all_well(reader->log); i++)
            add_pair(listing, (uint32_t)(i / detectors), (uint32_t)(i % detectors));
}

/* What the matrix's result would lose, or its parts cannot do. NULL if there is nothing. */
static const char *obstacle(const Simulation *simulation) {
    const Scene *scene = &simulation->scene;
    const Tallies *tallies = &simulation->tallies;
    const RunOptions *run = &simulation->run;
    bool faces = false, excludes = false;
    for (int face = 0; face < FACES; face++)
        faces |= scene->detecting_faces[face];
    for (uint32_t i = 0; i < scene->detector_count; i++)
        excludes |= scene->detectors[i].radius <= 0;
    const Feature features[] = {
        {run->shards > 0, "Session.Shard (--shard); --srcid K gives one source's rows to a job"},
        {run->checkpoint_seconds > 0 || run->resume,
         "Session.Checkpoint or Resume; --srcid K gives one source's rows to a shorter job"},
        {run->replay_file || run->replay_seeds || tallies->save_seeds, "saved photons or seeds"},
        {simulation->output.format != FORMAT_H5, "a Session.OutputFormat other than h5"},
        {simulation->output.normalize == 0, "Session.DoNormalize (-U) 0"},
        {!tallies->save_volume, "Session.DoSaveVolume (-S) 0"},
        {tallies->save_reflectance, "Session.DoSaveRef (-X)"},
        {tallies->trajectories || tallies->random_volume, "Session.DebugFlag M, T or R"},
        {run->stop_when_full, "DoPartialPath 3 (-d 3)"},
        {run->target.detector || tallies->replay_detector > 0,
         "Session.TargetDetector or ReplayDetector; Optode.SDMap chooses the channels"},
        {tally_key(tallies), tally_key(tallies)},
        {cases_name(scene), cases_name(scene)},
        {scene->power > 0, "Optode.Source.Power; its readings are shares of the source's light"},
        {scene->pattern_count > 1, "shared patterns (SrcNum above 1)"},
        {faces, "detecting faces (Session.BCFlags)"},
        {excludes, "a detector whose R is not above 0"}};
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (features[i].used)
            return features[i].name;
    return NULL;
}

bool read_channels(Reader *reader) {
    if (!wants_sensitivity(reader))
        return true;
    Simulation *simulation = reader->simulation;
    Sensitivity *list = &simulation->sensitivity;
    Log *log = reader->log;
    if (obstacle(simulation))
        return complain(log, "Session.Sensitivity cannot be combined with %s",
                        obstacle(simulation));
    if (list->gates && simulation->tallies.gates < 2)
        return complain(log, "Session.Sensitivity.Gates needs gates: give Forward.T1, and a Dt "
                             "that divides it into several");
    Field farthest = child(keys_of(reader), "MaxSeparation");
    size_t all = (size_t)simulation->provenance->source_count * simulation->scene.detector_count *
                 list->wavelengths.count;
    Listing listing = {simulation, log, number_or(farthest, POSITIVE, INFINITY),
                       all < MOST_CHANNELS ? all : MOST_CHANNELS,
                       allocate(log, all / 8 + 1, 1, "the channels")};
    list->channels = allocate(log, listing.room, sizeof *list->channels, "the channels");
    list->separation_mm = allocate(log, listing.room, sizeof(double), "the channels");
    if (all_well(log))
        list_channels(reader, &listing);
    free(listing.listed);
    if (!list->channel_count)
        return complain(log, "Session.Sensitivity has no channel%s%s",
                        farthest.json ? " within its MaxSeparation, which is in mm" : "",
                        simulation->provenance->source_id > 0 ? " from Optode.Source.ID" : "");
    return all_well(log);
}

/* ---- The dump ---- */

bool write_sensitivity(const Simulation *simulation, cJSON *session) {
    const Sensitivity *list = &simulation->sensitivity;
    if (!list->channel_count)
        return true;
    const double *nm = list->wavelengths.values;
    cJSON *keys = cJSON_AddObjectToObject(session, "Sensitivity");
    cJSON *rows = cJSON_AddArrayToObject(keys, "Channels");
    bool ok = rows != NULL;
    for (const ProbeChannel *one = list->channels; ok && one < list->channels + list->channel_count;
         one++) {
        const double row[] = {one->source + 1, one->detector + 1, nm[one->wavelength]};
        ok = cJSON_AddItemToArray(rows, cJSON_CreateDoubleArray(row, *nm > 0 ? 3 : 2));
    }
    return ok &&
           (*nm == 0 ||
            cJSON_AddItemToObjectCS(session, "Wavelengths",
                                    cJSON_CreateDoubleArray(nm, (int)list->wavelengths.count))) &&
           (list->shares_media ||
            cJSON_AddItemToObjectCS(keys, "Media",
                                    cJSON_Duplicate(simulation->provenance->media_tables, true))) &&
           cJSON_AddBoolToObject(keys, "Scattering", list->scattering) &&
           cJSON_AddBoolToObject(keys, "Gates", list->gates) &&
           cJSON_AddBoolToObject(keys, "MeanTime", list->mean_time);
}
