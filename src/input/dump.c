/* A Simulation written back as a document. What is no plain member is worked out here first;
 * the table of keys then gives the rest, the order, and what may be left out. */
#include "input/load.h"

#include "base/text.h"
#include "input/instruments.h"
#include "input/medium.h"
#include "input/stored.h"
#include "input/tally_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const Simulation *simulation;
    cJSON *document;
    bool physics_only; /* for the outline */
    Zip zip;
    bool failed;
    Log *log;
} Writer;

/* Appends to a list when `key` is NULL. */
static cJSON *put(Writer *w, cJSON *parent, const char *key, cJSON *value) {
    if (key ? cJSON_AddItemToObject(parent, key, value) : cJSON_AddItemToArray(parent, value))
        return value;
    cJSON_Delete(value);
    w->failed = true;
    return NULL;
}

static void put_number(Writer *w, cJSON *parent, const char *key, double value) {
    (void)put(w, parent, key, cJSON_CreateNumber(value));
}

static void put_unless(Writer *w, cJSON *parent, const char *key, double value, double usual) {
    if (value != usual)
        put_number(w, parent, key, value);
}

static void put_key(Writer *w, cJSON *session, const char *path, double value) {
    (void)put(w, session, strrchr(path, '.') + 1, key_json(key_at(path), value));
}

static void put_text(Writer *w, cJSON *parent, const char *key, const char *text) {
    if (text)
        (void)put(w, parent, key, cJSON_CreateString(text));
}

static void put_vector(Writer *w, cJSON *parent, const char *key, const double *values,
                       size_t count) {
    if (count)
        (void)put(w, parent, key, cJSON_CreateDoubleArray(values, (int)count));
}

static void put_xyzw(Writer *w, cJSON *parent, const char *key, const double xyz[3], double fourth,
                     bool with_fourth) {
    put_vector(w, parent, key, (double[]){xyz[0], xyz[1], xyz[2], fourth}, with_fourth ? 4 : 3);
}

static void put_array(Writer *w, cJSON *parent, const char *key, const Tensor *array) {
    (void)put(w, parent, key, jdata_write(array, w->zip, w->log));
}

static void write_faces(Writer *w, cJSON *session) {
    const Simulation *s = w->simulation;
    char flags[2 * FACES + 1] = "";
    bool usual = true;
    for (int face = 0; face < FACES; face++) {
        bool implied = s->scene.faces[face] == (s->scene.fresnel ? FACE_FRESNEL : FACE_ABSORB);
        flags[face] = implied ? '_' : "armc"[s->scene.faces[face]];
        flags[FACES + face] = s->scene.detecting_faces[face] ? '1' : '0';
        usual &= implied && !s->scene.detecting_faces[face];
    }
    put_text(w, session, "BCFlags", usual ? NULL : flags);
}

static void write_execution(Writer *w, cJSON *session) {
    const RunOptions *e = &w->simulation->run;
    put_key(w, session, "Session.DoAutoThread", !e->work_items && !e->group_size);
    put_vector(w, session, "Workload", e->workload.values, e->workload.count);
    put_unless(w, session, "OptLevel", !e->strict_maths, 1);
    put_text(w, session, "KernelFile", w->simulation->provenance->kernel_file);
    char shard[32];
    (void)snprintf(shard, sizeof shard, "%u/%u", e->shard, e->shards);
    put_text(w, session, "Shard", e->shards ? shard : NULL);
}

static void write_volume_tallies(Writer *w, cJSON *session) {
    const char *letters = w->simulation->output.type_letters;
    cJSON *list = letters[1] ? put(w, session, "OutputType", cJSON_CreateArray()) : NULL;
    for (; *letters; letters++)
        put_text(w, list ? list : session, list ? NULL : "OutputType", (char[]){*letters, 0});
    const Mesh *mesh = &w->simulation->tallies.mesh;
    const uint32_t *first = mesh->first, *extent = mesh->extent, *bin = mesh->bin;
    if (extent[0]) {
        cJSON *corners = put(w, session, "Region", cJSON_CreateArray());
        put_vector(w, corners, NULL, (double[]){first[0], first[1], first[2]}, 3);
        put_vector(w, corners, NULL,
                   (double[]){first[0] + extent[0], first[1] + extent[1], first[2] + extent[2]}, 3);
    }
    if (bin[0] > 1 || bin[1] > 1 || bin[2] > 1)
        put_vector(w, session, "Binning", (double[]){bin[0], bin[1], bin[2]}, 3);
}

static void write_session(Writer *w) {
    const Simulation *s = w->simulation;
    cJSON *session = put(w, w->document, "Session", cJSON_CreateObject());
    int repeat = s->run.repeat < 0 || (s->run.repeat && s->run.photons % s->run.repeat == 0)
                     ? s->run.repeat
                     : 1;
    put_number(w, session, "Photons", (double)s->run.photons / (repeat > 0 ? repeat : 1));
    put_number(w, session, "Repeat", repeat);
    put_number(w, session, "RNGSeed", (double)s->run.seed);
    put_key(w, session, "Session.DoPartialPath", s->run.stop_when_full ? 3 : s->tallies.detect);
    put_key(w, session, "Session.DoSaveExit",
            (s->tallies.columns & COLUMN_POSITION) && (s->tallies.columns & COLUMN_DIRECTION));
    put_key(w, session, "Session.DoDCS", s->tallies.columns & COLUMN_MOMENTUM);
    put_text(w, session, "RootPath", s->provenance->root_path);
    put_number(w, session, "DebugFlag", s->tallies.random_volume + 2 * s->tallies.trajectories);
    write_volume_tallies(w, session);
    w->failed |= !write_tally_list(&s->tallies, session);
    /* Derivatives bring error bars of their own, which leave out the volume. */
    if (s->tallies.differentiates && s->tallies.pooled_volume)
        put_key(w, session, "Session.Uncertainty", false);
    put_text(w, session, "Importance", IMPORTANCE_NAMES[s->tallies.importance.kind]);
    put_unless(w, session, "GScatter", s->scene.isotropic_after, UINT32_MAX);
    put_text(w, session, "ReplayFile", s->run.replay_file);
    if (s->run.replay_seeds && !w->physics_only)
        put_array(w, put(w, session, "Replay", cJSON_CreateObject()), "Seeds",
                  &(Tensor){ELEMENT_UINT8,
                            2,
                            {s->run.replay_seed_count, SEED_BYTES},
                            false,
                            s->run.replay_seeds});
    w->failed |= !write_sensitivity(s, session);
    write_faces(w, session);
    write_execution(w, session);
    put_number(w, put(w, w->document, "Forward", cJSON_CreateObject()), "T1",
               time_end(&s->tallies));
}

typedef struct {
    double of[5];
} Row;

static void put_row(Writer *w, cJSON *list, const char *const *keys, Row values) {
    cJSON *row = put(w, list, NULL, cJSON_CreateObject());
    for (size_t i = 0; i < sizeof values.of / sizeof *values.of && keys[i]; i++)
        put_number(w, row, keys[i], values.of[i]);
}

/* What is more than four numbers stays as it was given, since the numbers follow from it. */
static void write_media(Writer *w, cJSON *domain) {
    const Simulation *s = w->simulation;
    const cJSON *given = member(s->provenance->settings->document, "Domain");
    const cJSON *row = cJSON_GetArrayItem(member(given, "Media"), 0);
    cJSON *media = put(w, domain, "Media", cJSON_CreateArray());
    for (uint32_t i = 0; i < s->scene.media_count; i++, row = row ? row->next : NULL) {
        Medium m = (s->provenance->media ? s->provenance->media : s->scene.media)[i];
        if (!is_described(row)) {
            put_row(w, media, MEDIUM_KEYS, (Row){{m.mua, m.mus, m.g, m.n}});
            continue;
        }
        cJSON *copy = put(w, media, NULL, cJSON_CreateObject());
        for (const char *const *key = ROW_KEYS; *key; key++)
            if (member(row, *key))
                (void)put(w, copy, *key, cJSON_Duplicate(member(row, *key), true));
    }
    if (s->scene.cases.axis == CASES_BY_NUMBER)
        (void)put(w, domain, "Cases", cJSON_Duplicate(member(given, "Cases"), true));
}

static void write_wavelengths(Writer *w, cJSON *session) {
    const Scene *scene = &w->simulation->scene;
    if (scene->cases.axis != CASES_BY_WAVELENGTH)
        return;
    cJSON *list = put(w, session, "Wavelengths", cJSON_CreateArray());
    for (uint32_t i = 0; i < scene->cases.count; i++)
        put_number(w, list, NULL, case_wavelength(scene, i, 0));
}

static void write_domain(Writer *w) {
    const Simulation *s = w->simulation;
    const Provenance *given = s->provenance;
    const uint32_t *size = s->scene.volume.size;
    cJSON *domain = put(w, w->document, "Domain", cJSON_CreateObject());
    MediaFormat labels = s->scene.volume.label_bytes == 1 ? MEDIA_BYTE : MEDIA_SHORT;
    put_text(w, domain, "MediaFormat",
             MEDIA_FORMAT_NAMES[given->records.data ? given->format : labels]);
    const double *mm = given->voxel_size.mm;
    if (mm[0] == mm[1] && mm[0] == mm[2])
        put_number(w, domain, "LengthUnit", mm[0]);
    else
        put_vector(w, domain, "LengthUnit", mm, 3);
    cJSON *layers = s->scene.layers ? put(w, domain, "Layers", cJSON_CreateArray()) : NULL;
    for (uint32_t i = 0; layers && i < s->scene.layer_count; i++)
        put_row(w, layers, LAYER_KEYS, (Row){{given->thickness_mm[i], s->scene.layers[i].label}});
    write_media(w, domain);
    put_vector(w, domain, "Dim", (double[]){size[0], size[1], size[2]}, 3);
    put_number(w, domain, "OriginType", 1);
    if (!write_placement(&s->scene.volume.placement, domain))
        w->failed = true;
    put_vector(w, domain, "InverseCDF", s->scene.phase_table.values, s->scene.phase_table.count);
    cJSON *rows = s->scene.spheres ? put(w, domain, "MieScatter", cJSON_CreateArray()) : NULL;
    for (uint32_t i = 0; rows && i + 1 < s->scene.media_count; i++) {
        Spheres m = s->scene.spheres[i];
        put_row(w, rows, SPHERES_KEYS,
                (Row){{m.mua, m.radius, m.density, m.sphere_index, m.medium_index}});
    }
}

size_t pattern_values(const Simulation *s) {
    return (size_t)s->scene.pattern_size[0] * s->scene.pattern_size[1] * s->scene.pattern_size[2] *
           s->scene.pattern_count;
}

static void write_pattern(Writer *w, cJSON *source) {
    enum { LONGEST_LIST = 4096 };
    const Simulation *s = w->simulation;
    size_t count = pattern_values(s);
    const Tensor values = {ELEMENT_SINGLE, 1, {count}, false, (uint8_t *)s->scene.pattern};
    /* Nothing else gives the shape of a map. */
    bool is_map = s->provenance->sources->type == SOURCE_MAP;
    if (!is_map && w->physics_only)
        return;
    if (!is_map && count > LONGEST_LIST) {
        put_array(w, source, "Pattern", &values);
        return;
    }
    cJSON *pattern = put(w, source, "Pattern", cJSON_CreateObject());
    for (int axis = 0; axis < 3; axis++)
        put_number(w, pattern, PATTERN_KEYS[axis], s->scene.pattern_size[axis]);
    if (w->physics_only)
        return;
    if (count > LONGEST_LIST)
        put_array(w, pattern, "Data", &values);
    else
        (void)put(w, pattern, "Data", cJSON_CreateFloatArray(s->scene.pattern, (int)count));
}

static void write_source(Writer *w, cJSON *optode) {
    static const char *const vectors[] = {"Pos", "Dir", "Param1", "Param2"};
    const Simulation *s = w->simulation;
    const Provenance *given = s->provenance;
    cJSON *object = put(w, optode, "Source", cJSON_CreateObject());
    put_text(w, object, "Type", SOURCE_NAMES[given->sources[0].type]);
    put_number(w, object, "ID", given->source_id);
    bool several = given->source_count > 1;
    cJSON *homes[4];
    const char *keys[4];
    for (int i = 0; i < 4; i++) {
        homes[i] = several ? put(w, object, vectors[i], cJSON_CreateArray()) : object;
        keys[i] = several ? NULL : vectors[i];
    }
    for (const Source *one = given->sources; one < given->sources + given->source_count; one++) {
        put_xyzw(w, homes[0], keys[0], one->position, one->weight, several || one->weight != 1);
        put_xyzw(w, homes[1], keys[1], one->direction, one->focal_length, true);
        put_vector(w, homes[2], keys[2], given->parameters[one - given->sources].first, 4);
        put_vector(w, homes[3], keys[3], given->parameters[one - given->sources].second, 4);
    }
    for (int i = 2; i < 4 && is_instrument(given->sources->type); i++)
        cJSON_DeleteItemFromObject(object, vectors[i]);
    w->failed |= !write_instruments(given, object);
    if (s->scene.pattern)
        write_pattern(w, object);
    put_unless(w, object, "Power", s->scene.power, 0);
    put_unless(w, object, "Duration", s->scene.duration, 0);
    put_unless(w, object, "WaveLength", s->scene.wavelength_nm, 0);
    put_vector(w, object, "IQUV", s->scene.stokes, s->scene.spheres ? 4 : 0);
    put_vector(w, object, "AngleInverseCDF", s->scene.angle_table.values,
               s->scene.angle_table.count);
}

static void write_optodes(Writer *w) {
    const Simulation *s = w->simulation;
    cJSON *optode = put(w, w->document, "Optode", cJSON_CreateObject());
    write_source(w, optode);
    cJSON *list = put(w, optode, "Detector", cJSON_CreateArray());
    for (uint32_t i = 0; i < s->scene.detector_count; i++) {
        const Detector *one = &s->scene.detectors[i];
        cJSON *object = put(w, list, NULL, cJSON_CreateObject());
        put_vector(w, object, "Pos", one->position, 3);
        put_number(w, object, "R", one->radius);
        if (one->direction[0] != 0 || one->direction[1] != 0 || one->direction[2] != 0)
            put_xyzw(w, object, "Dir", one->direction, one->focal_length, one->focal_length != 0);
        put_unless(w, object, "NA", one->aperture, 0);
    }
    cJSON *pairs = s->scene.pairs ? put(w, optode, "SDMap", cJSON_CreateArray()) : NULL;
    for (size_t i = 0; pairs && i < s->scene.pair_count; i++)
        put_vector(w, pairs, NULL, (double[]){s->scene.pairs[i][0] + 1, s->scene.pairs[i][1] + 1},
                   2);
}

Tensor stored_grid(const Simulation *s) {
    const Volume *v = &s->scene.volume;
    Element type = v->label_bytes == 1 ? ELEMENT_UINT8 : ELEMENT_UINT16;
    Tensor labels = {type, 4, {1, v->size[0], v->size[1], v->size[2]}, true, v->labels};
    return s->provenance->records.data ? s->provenance->records : labels;
}

/* Row-major, because MCX ignores _ArrayOrder_. */
static char *print_with_grid(Writer *w) {
    Tensor grid = stored_grid(w->simulation);
    const size_t *n = grid.shape;
    size_t bytes = element_bytes(grid.type);
    Tensor array = {grid.type,
                    n[0] > 1 ? 4 : 3,
                    {n[1], n[2], n[3], n[0]},
                    false,
                    allocate(w->log, array_count(&grid), bytes, "writing the volume")};
    if (!array.data)
        return NULL;
    ptrdiff_t record = (ptrdiff_t)(bytes * n[0]);
    gather(array.data, grid.data, bytes, (size_t[]){n[0], n[3], n[2], n[1]},
           (ptrdiff_t[]){(ptrdiff_t)bytes, record * (ptrdiff_t)(n[1] * n[2]),
                         record * (ptrdiff_t)n[1], record});
    char *text = jdata_print_with(w->document, "Shapes", &array, w->zip, w->log);
    free(array.data);
    return text;
}

static bool is_default(const Key *key, const cJSON *item) {
    double value;
    if (key->type == KEY_CHOICE)
        return strcmp(item->valuestring, key->names[0]) == 0;
    return key->type <= KEY_LETTERS && json_number(item, &value) && value == key->usual;
}

/* Takes a key's value out of what was worked out, or else from its member. NULL if it has none. */
static cJSON *take_value(Writer *w, const Key *key, cJSON *worked_out) {
    const char *name = key_name(key);
    cJSON *section = name == key->path ? worked_out : member_at(worked_out, key_home(key).text);
    cJSON *item = cJSON_DetachItemFromObject(section, name);
    bool is_text = key->storage == STORE_TEXT;
    if (item || key->storage == STORE_NOTHING || (is_text && !member_text(key, w->simulation)))
        return item;
    item = is_text ? cJSON_CreateString(member_text(key, w->simulation))
                   : key_json(key, member_value(key, w->simulation));
    w->failed |= !item;
    return item;
}

/* What importance sampling serves steers the photons. */
static bool is_physics(const Key *key, const ImportanceGoal *goal) {
    return key->effect == EFFECT_PHYSICS ||
           (goal->kind == IMPORTANCE_VOLUME && key == key_at("Session.TargetPeakShare")) ||
           (goal->kind == IMPORTANCE_DETECTORS && key == key_at("Session.TargetDetector"));
}

static void write_keys(Writer *w) {
    cJSON *worked_out = w->document;
    w->document = cJSON_CreateObject();
    for (const Key *key = KEYS; key->path && !w->failed; key++) {
        if (key->type == KEY_SECTION ||
            (w->physics_only && !is_physics(key, &w->simulation->tallies.importance)))
            continue;
        cJSON *item = take_value(w, key, worked_out);
        if (!item || (!key->stated && is_default(key, item))) {
            cJSON_Delete(item);
            continue;
        }
        set_member(w->document, key->path, item);
        w->failed |= !member_at(w->document, key->path);
    }
    cJSON_Delete(worked_out);
}

typedef enum { EVERYTHING, WITHOUT_GRID, PHYSICS_ONLY } Extent;

/* A record is the input in an HDF5 file. It names that format, which a merge then takes by default,
 * and uses zlib, which runs on all cores. */
static char *write_document(const Simulation *simulation, Extent extent, bool record, Log *log) {
    Zip zip = record ? ZIP_ZLIB : simulation->output.zip;
    Log own = {0};
    Writer w = {simulation, cJSON_CreateObject(), extent == PHYSICS_ONLY, zip, false, &own};
    write_session(&w);
    if (record)
        put_key(&w, member(w.document, "Session"), "Session.OutputFormat", FORMAT_H5);
    write_wavelengths(&w, member(w.document, "Session"));
    write_domain(&w);
    write_optodes(&w);
    write_keys(&w);
    if (!w.physics_only)
        put_number(&w, w.document, INPUT_VERSION_KEY, INPUT_VERSION);
    const cJSON *shapes = simulation->provenance->shapes;
    if (shapes && !w.physics_only)
        (void)put(&w, w.document, "Shapes", cJSON_Duplicate(shapes, true));
    char *text = NULL;
    bool with_grid = !shapes && !simulation->scene.layers && extent == EVERYTHING;
    if (!w.failed)
        text = with_grid ? print_with_grid(&w) : json_print_exact(w.document);
    cJSON_Delete(w.document);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "cannot write the input as JSON: %s",
                  all_well(&own) ? "it is over 2 GB, or memory ran out" : own.error);
    return text;
}

static char *write_whole(const Simulation *simulation, bool record, Log *log) {
    char *text = write_document(simulation, EVERYTHING, record, log);
    if (!text || strlen(text) <= MAX_TEXT_BYTES)
        return text;
    free(text);
    log_error(log, TURBID_NO_MEMORY,
              "cannot write the input as JSON: its volume takes it over the limit of 2 GB");
    return NULL;
}

char *simulation_to_json(const Simulation *simulation, Log *log) {
    return write_whole(simulation, false, log);
}

char *simulation_to_record(const Simulation *simulation, Log *log) {
    Log first_try = {0};
    char *text = write_whole(simulation, true, &first_try);
    if (text)
        return text;
    notice(log, "the input is recorded without its volume (%s)", first_try.error);
    return write_document(simulation, WITHOUT_GRID, true, log);
}

char *simulation_to_settings(const Simulation *simulation, Log *log) {
    return write_document(simulation, WITHOUT_GRID, false, log);
}

char *simulation_to_outline(const Simulation *simulation, Log *log) {
    return write_document(simulation, PHYSICS_ONLY, false, log);
}

/* A merge takes the volume from the stored input or from /labels. Per-voxel media are only in the
 * first, and a large volume may not fit there. */
bool check_mergeable(const Simulation *simulation, Log *log) {
    enum { SURELY_FITS = 1 << 30 };
    Tensor grid = stored_grid(simulation);
    if (grid.data == simulation->scene.volume.labels ||
        array_count(&grid) * element_bytes(grid.type) < SURELY_FITS)
        return true;
    Log trial = {0};
    char *text = write_whole(simulation, true, &trial);
    bool fits = text != NULL;
    free(text);
    return fits ||
           fail(log, trial.status,
                "shards of this input could not be merged (%s); use mcxcl-mpi or --checkpoint",
                trial.error);
}
