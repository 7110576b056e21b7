/* The keys of Session and Forward that are no plain member of the Simulation, or that depend on
 * one another. The table of keys has read the rest. */
#include "input/reader.h"

#include "base/os/files.h"
#include "base/os/machine.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DEBUG_RANDOM = 1, DEBUG_TRAJECTORIES = 2, DEBUG_TRAJECTORIES_ONLY = 8 };

/* Jobs that start together must differ, and the seed must fit where MCX's scripts keep it. */
static uint64_t clock_seed(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    uint64_t mixed = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return (mixed ^ process_id() << 40) % INT32_MAX + 1;
}

static void read_photons(Field document, Simulation *simulation) {
    Field session = child(document, "Session");
    if (!simulation->run.repeat)
        (void)refuse(child(session, "Repeat"), "a whole number other than 0");
    /* Scripts compute the count in floating point. */
    double photons = fmax(round(key_value(document, "Session.Photons")), 0);
    if (is_empty(child(session, "Photons").json) && simulation->run.target.error > 0)
        photons = TARGET_PHOTONS;
    bool replayed = simulation->run.replay_file || simulation->run.replay_seeds;
    if (photons < 1 && !replayed)
        (void)refuse(child(session, "Photons"), "at least 1 (or give -n)");
    photons *= fmax(simulation->run.repeat, 1);
    if (photons > MAX_PHOTONS)
        (void)complain(session.log, "Session.Photons x Session.Repeat is %g; the limit is %g",
                       photons, MAX_PHOTONS);
    simulation->run.photons = (uint64_t)fmin(photons, MAX_PHOTONS);

    double seed = key_value(document, "Session.RNGSeed");
    simulation->run.seed_from_clock = seed <= 0;
    simulation->run.seed = seed > 0 ? (uint64_t)seed : clock_seed();
}

static void read_faces(Field flags, Simulation *simulation) {
    static const char rules[] = "armc"; /* in the order of FaceRule */
    const char *text = cJSON_IsString(flags.json) ? flags.json->valuestring : "";
    size_t length = strlen(text);
    bool valid = (is_empty(flags.json) || length) && length <= 2 * (size_t)FACES;
    for (size_t face = 0; face < FACES; face++) {
        int letter = face < length ? tolower((uint8_t)text[face]) : '_';
        int digit = FACES + face < length ? text[FACES + face] : '0';
        const char *rule = strchr(rules, letter);
        valid &= (rule || letter == '_') && strchr("01_", digit);
        simulation->scene.faces[face] = simulation->scene.fresnel ? FACE_FRESNEL : FACE_ABSORB;
        if (rule)
            simulation->scene.faces[face] = (FaceRule)(rule - rules);
        simulation->scene.detecting_faces[face] = digit == '1';
    }
    if (!valid)
        (void)refuse(flags, "up to six of the letters _ a r m c, for the faces -x -y -z +x +y +z, "
                            "then up to six digits 0 or 1");
}

static void read_transport(Field document, Simulation *simulation) {
    enum { NEVER = 1000000000 };
    read_faces(key_field(document, "Session.BCFlags"), simulation);
    double scatters = key_value(document, "Session.GScatter");
    simulation->scene.isotropic_after = scatters < NEVER ? (uint32_t)scatters : UINT32_MAX;
}

static void read_detection(Field document, Simulation *simulation) {
    double detect = key_value(document, "Session.DoPartialPath");
    if (detect == 2)
        (void)refuse(key_field(document, "Session.DoPartialPath"),
                     "0, 1, or 3 to stop when MaxDetPhoton are detected");
    simulation->tallies.detect = detect != 0;
    simulation->run.stop_when_full = detect == 3;
    if (!simulation->tallies.columns)
        simulation->tallies.columns = COLUMN_DETECTOR | COLUMN_PATH;
    if (key_value(document, "Session.DoSaveExit") != 0)
        simulation->tallies.columns |= COLUMN_POSITION | COLUMN_DIRECTION;
    if (key_value(document, "Session.DoDCS") != 0)
        simulation->tallies.columns |= COLUMN_MOMENTUM;
    Field most = key_field(document, "Session.MaxDetPhoton");
    if (!most.json)
        simulation->tallies.max_detected = (uint64_t)(detect == 3 ? 1e6 : ALL_DETECTED);
    if (detect == 3 && !simulation->tallies.max_detected)
        (void)refuse(most, "at least 1 with DoPartialPath 3");
}

/* A source on the surface stands for a fibre in contact, unless entry is asked for by name.
 * Layers are lit from outside, as in MCML. */
static void read_entry(Field document, Scene *scene) {
    if (is_empty(key_field(document, "Session.SpecularOnSurface").json))
        scene->specular_on_surface = !is_empty(key_field(document, "Session.DoSpecular").json) ||
                                     !is_empty(key_field(document, "Domain.Layers").json);
    scene->specular_on_surface &= scene->specular;
}

static void read_tallies(Field document, Simulation *simulation) {
    unsigned debug = (unsigned)key_value(document, "Session.DebugFlag");
    simulation->tallies.random_volume = debug & DEBUG_RANDOM;
    simulation->tallies.trajectories = debug & (DEBUG_TRAJECTORIES | DEBUG_TRAJECTORIES_ONLY);
    if (debug & DEBUG_TRAJECTORIES_ONLY)
        simulation->tallies.save_volume = simulation->tallies.detect = false;
    simulation->tallies.uncertainty |= simulation->run.target.error > 0;
}

static void read_output(Field session, OutputOptions *output, Provenance *given) {
    cJSON variable = {.type = cJSON_String, .valuestring = getenv("MCXCL_OUTPUT_FORMAT")};
    if (is_empty(child(session, "OutputFormat").json) && variable.valuestring)
        output->format = (OutputFormat)choice_or(
            (Field){&variable, "the variable MCXCL_OUTPUT_FORMAT", session.log},
            OUTPUT_FORMAT_NAMES, (int)output->format);
    given->root_path = text_copy(child(session, "RootPath"));
    if (all_well(session.log) && !output->stem)
        output->stem = format_text(session.log, "default");
    if (!output->stem)
        return;
    if (*output->stem && !*base_name(output->stem))
        (void)refuse(child(session, "ID"), "the start of a file name, not a folder");
    const char *root = given->root_path && !is_absolute(output->stem) ? given->root_path : "";
    output->path =
        format_text(session.log, "%s%s%s", root, *base_name(root) ? "/" : "", output->stem);
}

static void read_replay(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    Field file = child(reader->session, "ReplayFile");
    if (!is_empty(file.json))
        simulation->run.replay_file = find_file(reader, file, NULL);

    Field written = key_field(reader->document, "Session.Replay.Seeds");
    Tensor stored = {0};
    if (!all_well(log) || (written.json && !jdata_read(written.json, written.path, &stored, log)))
        return;
    const Tensor *seeds = written.json ? &stored : &reader->input->seeds;
    if (!seeds->data)
        return;
    if (seeds->type != ELEMENT_UINT8 || !array_count(seeds) ||
        seeds->shape[seeds->column_major ? 0 : seeds->rank - 1] != SEED_BYTES)
        (void)complain(log, "%s must be uint8, with one row of 16 bytes for each photon",
                       written.path);
    else if (simulation->run.replay_file)
        (void)complain(log, "give Session.ReplayFile or %s, not both", written.path);
    else
        simulation->run.replay_seeds = allocate(log, array_count(seeds), 1, written.path);
    if (simulation->run.replay_seeds) {
        memcpy(simulation->run.replay_seeds, seeds->data, array_count(seeds));
        simulation->run.replay_seed_count = array_count(seeds) / SEED_BYTES;
    }
    free(stored.data);
}

bool read_session(Reader *reader) {
    Simulation *simulation = reader->simulation;
    read_replay(reader);
    read_transport(reader->document, simulation);
    read_detection(reader->document, simulation);
    read_tallies(reader->document, simulation);
    read_entry(reader->document, &simulation->scene);
    read_photons(reader->document, simulation);
    read_output(reader->session, &simulation->output, simulation->provenance);
    return all_well(reader->log);
}

/* MCX's default gate, by which scripts multiply the fluence rate to have the fluence. */
#define NOMINAL_GATE 5e-9

static bool read_steady_state(Field forward, Simulation *simulation) {
    bool has_start = child(forward, "T0").json, has_width = child(forward, "Dt").json;
    bool has_end = child(forward, "T1").json;
    if (!has_end && cJSON_GetArraySize(forward.json) > has_start + has_width)
        return refuse(child(forward, "T1"), "a time, or \"_Inf_\" for a steady state");
    if (has_width && !has_end)
        notice(forward.log, "without Forward.T1 this is a steady state, whose one gate has no end");
    simulation->tallies.steady_state = true;
    simulation->tallies.gates = 1;
    if (!has_width)
        simulation->tallies.gate_width = NOMINAL_GATE;
    return true;
}

bool read_time(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Field forward = child(reader->document, "Forward");
    Field last = child(forward, "T1");
    double end;
    if (!last.json || (json_number(last.json, &end) && end == INFINITY))
        return read_steady_state(forward, simulation);
    end = key_value(reader->document, "Forward.T1");
    double start = simulation->tallies.time_start;
    double width = child(forward, "Dt").json ? simulation->tallies.gate_width : end - start;
    double gates = floor((end - start) / width + 0.5);
    if (end <= start)
        return refuse(child(forward, "T1"), "later than T0, which is %g", start);
    if (gates < 1 || start + gates * width <= 0)
        return refuse(child(forward, "Dt"), "no wider than the window T1 - T0, which is %g s",
                      end - start);
    if (gates > MAX_GATES)
        return refuse(child(forward, "Dt"), "wider: it makes %g gates, and the limit is %d", gates,
                      MAX_GATES);
    if (!all_well(reader->log))
        return false;
    simulation->tallies.gate_width = width;
    simulation->tallies.gates = (uint32_t)gates;
    /* Times that were once rounded to single precision are not worth a word. */
    if (fabs(start + gates * width - end) > 1e-6 * end)
        notice(reader->log,
               "Forward.Dt does not divide the window: with %.0f gates of %g s, the real end time "
               "is %g s, not %g s",
               gates, width, start + gates * width, end);
    return true;
}
