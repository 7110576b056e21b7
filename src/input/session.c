/* The Session and Forward sections: what to run and what to keep. */
#include "input/reader.h"

#include "input/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEBUG_RANDOM = 1, DEBUG_TRAJECTORIES = 2, DEBUG_TRAJECTORIES_ONLY = 8 };

/* Jobs that start together must differ, and the seed must fit where MCX's scripts keep it. */
static uint64_t clock_seed(void) {
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    uint64_t mixed = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return (mixed ^ (uint64_t)getpid() << 40) % INT32_MAX + 1;
}

static void read_photons(Field session, Simulation *simulation) {
    simulation->repeat = (int)number_or(child(session, "Repeat"), WHOLE(-1e9, 1e9), 1);
    if (!simulation->repeat)
        (void)refuse(child(session, "Repeat"), "a whole number other than 0");
    /* Scripts compute the count in floating point. */
    double photons = round(number_or(child(session, "Photons"), BETWEEN(0, MAX_PHOTONS), 0));
    if (is_empty(child(session, "Photons").json) && simulation->target.error > 0)
        photons = TARGET_PHOTONS;
    bool replayed = simulation->replay_file || simulation->replay_seeds;
    if (photons < 1 && !replayed)
        (void)refuse(child(session, "Photons"), "at least 1 (or give -n)");
    photons *= fmax(simulation->repeat, 1);
    if (photons > MAX_PHOTONS)
        (void)complain(session.log, "Session.Photons x Session.Repeat is %g; the limit is %g",
                       photons, MAX_PHOTONS);
    simulation->photons = (uint64_t)fmin(photons, MAX_PHOTONS);

    double seed = number_or(child(session, "RNGSeed"), WHOLE(-9e15, 9e15), -1);
    simulation->seed_from_clock = seed <= 0;
    simulation->seed = seed > 0 ? (uint64_t)seed : clock_seed();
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
        simulation->faces[face] = simulation->fresnel ? FACE_FRESNEL : FACE_ABSORB;
        if (rule)
            simulation->faces[face] = (FaceRule)(rule - rules);
        simulation->detecting_faces[face] = digit == '1';
    }
    if (!valid)
        (void)refuse(flags, "up to six of the letters _ a r m c, for the faces -x -y -z +x +y +z, "
                            "then up to six digits 0 or 1");
}

static void read_transport(Field session, Simulation *simulation) {
    enum { NEVER = 1000000000 };
    simulation->fresnel = flag_or(child(session, "DoMismatch"), true);
    read_faces(child(session, "BCFlags"), simulation);
    simulation->specular = flag_or(child(session, "DoSpecular"), true);
    simulation->min_weight = number_or(child(session, "MinEnergy"), NOT_NEGATIVE, 0);
    simulation->max_events = (uint64_t)number_or(child(session, "MaxEvents"), WHOLE(1, 4e9), 1e7);
    double scatters = number_or(child(session, "GScatter"), WHOLE(0, 1e15), NEVER);
    simulation->isotropic_after = scatters >= NEVER ? UINT32_MAX : (uint32_t)scatters;
    simulation->void_time = flag_or(child(session, "VoidTime"), true);
    simulation->max_void_steps =
        (uint32_t)number_or(child(session, "MaxVoidStep"), WHOLE(1, 1e9), 1000);
}

static void read_detection(Field session, Simulation *simulation) {
    Field mode = child(session, "DoPartialPath");
    double detect = number_or(mode, ANY_SIZE, 1);
    if (detect != 0 && detect != 1 && detect != 3)
        (void)refuse(mode, "0, 1, or 3 to stop when MaxDetPhoton are detected");
    simulation->detect = detect != 0;
    simulation->stop_when_full = detect == 3;
    simulation->columns = mask_or(child(session, "SaveDataMask"), "DSPMXVWI", 0);
    if (!simulation->columns)
        simulation->columns = COLUMN_DETECTOR | COLUMN_PATH;
    if (flag_or(child(session, "DoSaveExit"), false))
        simulation->columns |= COLUMN_POSITION | COLUMN_DIRECTION;
    if (flag_or(child(session, "DoDCS"), false))
        simulation->columns |= COLUMN_MOMENTUM;
    simulation->save_seeds = flag_or(child(session, "DoSaveSeed"), false);
    simulation->max_detected =
        (uint64_t)number_or(child(session, "MaxDetPhoton"), WHOLE(detect == 3 ? 1 : 0, MAX_PHOTONS),
                            detect == 3 ? 1e6 : ALL_DETECTED);
}

static void read_tallies(Field session, Simulation *simulation) {
    simulation->save_volume = flag_or(child(session, "DoSaveVolume"), true);
    simulation->output_type = (OutputType)
        OUTPUT_TYPE_LETTERS[choice_or(child(session, "OutputType"), OUTPUT_TYPE_NAMES, 0)];
    simulation->save_reflectance = number_or(child(session, "DoSaveRef"), WHOLE(0, 1), 0) != 0;

    unsigned debug = mask_or(child(session, "DebugFlag"), "RMPT", 0);
    simulation->random_volume = debug & DEBUG_RANDOM;
    simulation->trajectories = debug & (DEBUG_TRAJECTORIES | DEBUG_TRAJECTORIES_ONLY);
    if (debug & DEBUG_TRAJECTORIES_ONLY)
        simulation->save_volume = simulation->detect = false;
    simulation->trajectory_stokes = flag_or(child(session, "TrajStokes"), false);
    simulation->max_trajectory_points =
        (uint64_t)number_or(child(session, "MaxJumpDebug"), WHOLE(1, MAX_PHOTONS), 1e7);

    Target *target = &simulation->target;
    target->error = number_or(child(session, "TargetError"), BETWEEN(0, 1), 0);
    target->peak_share = number_or(child(session, "TargetPeakShare"), BETWEEN(0, 1), 0.01);
    target->detector =
        (uint32_t)number_or(child(session, "TargetDetector"), WHOLE(0, MAX_DETECTORS), 0);
    simulation->uncertainty = flag_or(child(session, "Uncertainty"), false) || target->error > 0;
}

static OutputFormat read_format(Field session) {
    Field format = child(session, "OutputFormat");
    cJSON variable = {.type = cJSON_String, .valuestring = getenv("MCXCL_OUTPUT_FORMAT")};
    if (is_empty(format.json) && variable.valuestring)
        format = (Field){&variable, "the variable MCXCL_OUTPUT_FORMAT", session.log};
    return (OutputFormat)choice_or(format, OUTPUT_FORMAT_NAMES, FORMAT_H5);
}

static void read_output(Field session, Output *output, Provenance *given) {
    output->format = read_format(session);
    Field zip = child(session, "Compression");
    double code;
    output->zip = json_number(zip.json, &code) ? (Zip)number(zip, WHOLE(0, ZIP_LZ4HC))
                                               : (Zip)choice_or(zip, ZIP_NAMES, ZIP_ZLIB);
    output->normalize = (int)number_or(child(session, "DoNormalize"), WHOLE(0, 2), 1);

    given->root_path = text_copy(child(session, "RootPath"));
    output->stem = text_copy(child(session, "ID"));
    if (all_well(session.log) && !output->stem)
        output->stem = format_text(session.log, "default");
    if (!output->stem)
        return;
    if (ends_with(output->stem, "/"))
        (void)refuse(child(session, "ID"), "the start of a file name, not a folder");
    const char *root = given->root_path && *output->stem != '/' ? given->root_path : "";
    output->path = format_text(session.log, "%s%s%s", root,
                               *root && !ends_with(root, "/") ? "/" : "", output->stem);
}

static void read_replay(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    simulation->replay_detector =
        (int)number_or(child(reader->session, "ReplayDetector"), WHOLE(-1, MAX_DETECTORS), 0);
    Field file = child(reader->session, "ReplayFile");
    if (!is_empty(file.json))
        simulation->replay_file = find_file(reader, file, NULL);

    Field written = child(section(reader->session, "Replay", REPLAY_KEYS), "Seeds");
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
    else if (simulation->replay_file)
        (void)complain(log, "give Session.ReplayFile or %s, not both", written.path);
    else
        simulation->replay_seeds = allocate(log, array_count(seeds), 1, written.path);
    if (simulation->replay_seeds) {
        memcpy(simulation->replay_seeds, seeds->data, array_count(seeds));
        simulation->replay_seed_count = array_count(seeds) / SEED_BYTES;
    }
    free(stored.data);
}

bool read_session(Reader *reader) {
    Simulation *simulation = reader->simulation;
    read_replay(reader);
    read_transport(reader->session, simulation);
    read_detection(reader->session, simulation);
    read_tallies(reader->session, simulation);
    read_photons(reader->session, simulation);
    read_output(reader->session, &simulation->output, simulation->provenance);
    return all_well(reader->log);
}

/* MCX's default gate, by which scripts multiply the fluence rate to have the fluence. */
#define NOMINAL_GATE 5e-9

static const Range DURATION = {1e-21, 1e15, false};

static bool read_steady_state(Field forward, double start, Simulation *simulation) {
    simulation->steady_state = true;
    simulation->time_start = start;
    simulation->gate_width = number_or(child(forward, "Dt"), DURATION, NOMINAL_GATE);
    simulation->gates = 1;
    if (child(forward, "Dt").json && !child(forward, "T1").json && all_well(forward.log))
        notice(forward.log, "without Forward.T1 this is a steady state, whose one gate has no end");
    return all_well(forward.log);
}

bool read_time(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Field forward = section(reader->document, "Forward", FORWARD_KEYS);
    double start = number_or(child(forward, "T0"), BETWEEN(-1e15, 1e15), 0);
    Field last = child(forward, "T1");
    double end;
    if (!last.json || (json_number(last.json, &end) && end == INFINITY))
        return read_steady_state(forward, start, simulation);
    end = number(last, DURATION);
    double width = number_or(child(forward, "Dt"), DURATION, end - start);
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
    simulation->time_start = start;
    simulation->gate_width = width;
    simulation->gates = (uint32_t)gates;
    /* Times that were once rounded to single precision are not worth a word. */
    if (fabs(start + gates * width - end) > 1e-6 * end)
        notice(reader->log,
               "Forward.Dt does not divide the window: with %.0f gates of %g s, the real end time "
               "is %g s, not %g s",
               gates, width, start + gates * width, end);
    return true;
}
