#include "input/load.h"

#include "base/text.h"
#include "geometry/surface.h"
#include "input/instruments.h"
#include "input/stored.h"
#include "input/tally_list.h"
#include "input/variation.h"

#include <stdlib.h>

static bool open_sections(Reader *reader) {
    Log *log = reader->log;
    Field document = {.json = reader->input->document, .log = log};
    bool resuming = member_at(document.json, "Session.Resume") != NULL;
    log->strict =
        key_value(document, "Session.Strict") != 0 && (resuming || !reader->input->recorded);
    for (const cJSON *remark = reader->input->remarks->child; remark; remark = remark->next)
        if (!warn(log, "%s", remark->valuestring))
            return false;
    reader->document = document;
    reader->session = child(document, "Session");
    reader->domain = child(document, "Domain");
    reader->optode = child(document, "Optode");
    reader->source = child(reader->optode, "Source");
    reader->origin = key_value(document, "Domain.OriginType") != 0 ? 0 : 1;
    if (!read_keys(document, reader->simulation))
        return false;
    reader->scanner = key_value(document, "Optode.Frame") != 0;
    reader->snap = key_value(document, "Optode.Snap") != 0;
    return true;
}

static Simulation *read_input(const Input *input, bool session_only, Log *log) {
    /* The volume comes late, so that a mistake or an impossible size is refused before it loads. */
    static bool (*const steps[])(Reader *) = {open_sections,       aim_sensitivity,
                                              read_session,        read_execution,
                                              open_sensitivity,    read_probe,
                                              read_sensitivity,    read_time,
                                              read_media,          read_detectors,
                                              read_sources,        read_pattern,
                                              read_polarisation,   read_volume_tallies,
                                              settle_outputs,      read_tally_list,
                                              read_importance,     choose_sources,
                                              choose_part_volumes, read_pairs,
                                              read_body,           read_map,
                                              place_optodes,       read_channels,
                                              check_instruments,   check_power,
                                              check_cases,         place_tallies,
                                              check_combinations,  check_geometry,
                                              load_replay,         choose_part_readings};
    Simulation *simulation = allocate(log, 1, sizeof *simulation, "the simulation");
    if (!simulation)
        return NULL;
    simulation->provenance = allocate(log, 1, sizeof(Provenance), "the simulation");
    if (!simulation->provenance) {
        free(simulation);
        return NULL;
    }
    atomic_init(&simulation->provenance->holders, 1);
    Reader reader = {.input = input, .simulation = simulation, .log = log};
    bool valid = true;
    for (size_t i = 0; valid && i < sizeof steps / sizeof *steps; i++) {
        valid = steps[i](&reader) && all_well(log);
        if (session_only && steps[i] == read_execution)
            break;
    }
    if (valid)
        return simulation;
    simulation_free(simulation);
    return NULL;
}

static char *checkpoint_input(const Simulation *simulation, Log *log) {
    char *path = checkpoint_path(simulation, log);
    StateHeader header;
    StateFile *file = path ? state_open(path, STATE_CHECKPOINT, &header, log) : NULL;
    char *input = file ? state_read_input(file, log) : NULL;
    state_close(file);
    free(path);
    return input;
}

/* The input of the checkpoint that this one will resume, if there is one. Whatever is wrong with
 * either is reported later, by the reading proper or by the run. */
static Input *resumed_input(const Input *input) {
    if (!member_at(input->document, "Session.Resume"))
        return NULL;
    Log quiet = {0};
    Simulation *session = read_input(input, true, &quiet);
    char *json = session && session->run.resume ? checkpoint_input(session, &quiet) : NULL;
    Input *resumed = json ? input_from_record(json, &quiet) : NULL;
    free(json);
    simulation_free(session);
    return resumed;
}

Simulation *simulation_new(const Input *input, Log *log) {
    Input *resumed = resumed_input(input);
    Input today = *input;
    today.document = document_for_today(input->document, resumed, log);
    /* A run that has begun is not refused for what only a later release refuses. */
    today.recorded |= resumed != NULL;
    Simulation *simulation = today.document ? read_input(&today, false, log) : NULL;
    /* Roulette adds this column to a new run, and a resumed one keeps the rows that it has. */
    const cJSON *columns = resumed ? member_at(resumed->document, "Session.SaveDataMask") : NULL;
    if (simulation && columns && simulation->scene.min_weight > 0)
        simulation->tallies.columns |= (unsigned)columns->valueint & COLUMN_LAUNCH_WEIGHT;
    const cJSON *seed = resumed ? member_at(resumed->document, "Session.RNGSeed") : NULL;
    if (simulation && simulation->run.seed_from_clock && cJSON_IsNumber(seed))
        simulation->run.seed = (uint64_t)seed->valuedouble;
    input_free(resumed);
    cJSON_Delete(today.document);
    if (simulation && keep_settings(input, simulation, log))
        return simulation;
    simulation_free(simulation);
    return NULL;
}

static void saved_photons_free(SavedPhotons *saved) {
    if (!saved)
        return;
    free(saved->photons);
    free(saved->detectors);
    free(saved->paths);
    free(saved);
}

static void provenance_free(Provenance *given) { // NOLINT(misc-no-recursion): see simulation_free
    free(given->media);
    free(given->sources);
    free(given->parameters);
    free(given->instruments);
    free(given->thickness_mm);
    free(given->root_path);
    free(given->volume_file);
    free(given->pattern_file);
    free(given->kernel_file);
    free(given->probe_file);
    cJSON_Delete(given->media_tables);
    input_free(given->settings);
    simulation_free(given->lender);
    free(given);
}

static void volume_free(Volume *volume, Provenance *given) {
    free(volume->labels);
    free(volume->mixed);
    for (int i = 0; i < PROPERTIES; i++)
        free(volume->property[i]);
    free(given->records.data);
    cJSON_Delete(given->shapes);
}

static void cases_free(Scene *scene) {
    for (uint32_t label = 0; scene->phase_tables && label < scene->media_count; label++)
        free(scene->phase_tables[label].values);
    free(scene->phase_tables);
    free(scene->cases.media);
    free(scene->cases.fluorophores);
    free(scene->cases.wavelengths_nm);
}

void simulation_free(Simulation *s) { // NOLINT(misc-no-recursion): a lender has no lender
    if (!s || atomic_fetch_sub(&s->provenance->holders, 1) > 1)
        return;
    if (!s->provenance->lender)
        volume_free(&s->scene.volume, s->provenance);
    if (!s->provenance->borrows_surface)
        surface_free(&s->scene.volume.surface);
    void *const owned[] = {s->scene.media,         s->scene.phase_table.values, s->scene.sources,
                           s->scene.pattern,       s->scene.angle_table.values, s->scene.spheres,
                           s->scene.mie,           s->scene.detectors,          s->scene.pairs,
                           s->run.replay_file,     s->run.replay_seeds,         s->output.path,
                           s->run.workload.values, s->run.kernel_source,        s->scene.layers};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        free(owned[i]);
    cases_free(&s->scene);
    free(s->sensitivity.channels);
    free(s->sensitivity.separation_mm);
    free(s->sensitivity.wavelengths.values);
    free_keys(s);
    free_tally_list(&s->tallies);
    saved_photons_free(s->run.saved_photons);
    provenance_free(s->provenance);
    free(s);
}
