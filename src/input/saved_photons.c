/* Checks the settings of a replay. With a file of photons or with seeds, it keeps those that -Y and
 * the time window select, and sets the photon count and the seed to match. */
#include "input/reader.h"

#include "formats/photon_file.h"
#include "tally/tally.h"
#include "transport/baseline.h"
#include "transport/replay.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t number;
    size_t row;
} Pick;

static bool check_settings(const Simulation *simulation, Log *log) {
    if (simulation->tallies.derivative_count)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.OutputType '%c' is an adjoint Jacobian, which does not use saved "
                    "photons; a replay gives x, f, e, l, j, p, m, t, b, r or s",
                    *simulation->output.type_letters);
    if (!can_detect(&simulation->scene))
        return fail(log, TURBID_BAD_INPUT,
                    "a replay (Session.OutputType '%c') follows detected photons, but "
                    "Optode.Detector is empty and no face detects",
                    *simulation->output.type_letters);
    if (simulation->tallies.replay_detector < -1 ||
        simulation->tallies.replay_detector > (int64_t)simulation->scene.detector_count)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.ReplayDetector (-Y) is %d; it must be 0 (all together), -1 (each "
                    "apart) or one of the %u detectors, counted from 1",
                    simulation->tallies.replay_detector, simulation->scene.detector_count);
    if (simulation->scene.pattern_count > 1)
        return fail(log, TURBID_BAD_INPUT,
                    "Optode.Source.SrcNum is %u, but a replay takes one pattern at a time",
                    simulation->scene.pattern_count);
    return true;
}

static bool check_columns(const Simulation *simulation, const PhotonFile *file, Log *log) {
    const char *path = simulation->run.replay_file;
    bool labelled = simulation->scene.volume.labelled;
    if (file->count == 0)
        return fail(log, TURBID_BAD_INPUT, "cannot replay %s: it holds no detected photons", path);
    if (!file->seeds)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot replay %s: it holds no seeds; run the baseline with -q 1", path);
    if (!file->detectors || (labelled && !file->paths))
        return fail(log, TURBID_BAD_INPUT,
                    "cannot replay %s: it lacks the columns D and P; run the baseline with -w DP",
                    path);
    if (labelled && file->media != simulation->scene.media_count - 1)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot replay %s: it has paths in %zu media, but Domain.Media has %u after "
                    "row 0",
                    path, file->media, simulation->scene.media_count - 1);
    return true;
}

static uint64_t seed_word(const PhotonFile *file, size_t row, int word) {
    uint64_t value;
    memcpy(&value, file->seeds + row * SEED_BYTES + word * sizeof value, sizeof value);
    return value;
}

/* A row that no run could have written is selected, so that the replay refuses it. */
static bool is_selected(const Simulation *simulation, const PhotonFile *file, size_t row) {
    if (file->detectors && simulation->tallies.replay_detector > 0 &&
        file->detectors[row] != simulation->tallies.replay_detector)
        return false;
    if (!file->paths || !paths_give_time(simulation))
        return true;
    uint32_t gate;
    double time = time_from_paths(simulation, file->paths + row * file->media);
    return !isfinite(time) || time < 0 || gate_of_time(simulation, time, &gate);
}

static int by_number(const void *left, const void *right) {
    uint64_t a = ((const Pick *)left)->number;
    uint64_t b = ((const Pick *)right)->number;
    return (a > b) - (a < b);
}

static bool pick(const Simulation *simulation, const PhotonFile *file, Pick *picks, size_t *count,
                 Log *log) {
    const char *name = saved_photons_name(simulation);
    for (size_t row = 0; row < file->count; row++) {
        if (seed_word(file, row, 0) != seed_word(file, 0, 0))
            return fail(log, TURBID_BAD_INPUT,
                        "cannot replay %s: its seeds are not those of one Turbid run, and other "
                        "programs' seeds give other paths; leave them out to run a new baseline",
                        name);
        if (is_selected(simulation, file, row))
            picks[(*count)++] = (Pick){seed_word(file, row, 1), row};
    }
    if (*count == 0)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot replay %s: none of its %zu photons matches Session.ReplayDetector (%d) "
                    "and the time window (%g to %g s)",
                    name, file->count, simulation->tallies.replay_detector,
                    simulation->tallies.time_start, time_end(&simulation->tallies));
    qsort(picks, *count, sizeof *picks, by_number);
    size_t families = 1;
    for (size_t i = 1; i < *count; i++)
        if (picks[i].number != picks[i - 1].number)
            picks[families++] = picks[i];
        else if (simulation->tallies.importance.kind == IMPORTANCE_NONE)
            return fail(
                log, TURBID_BAD_INPUT,
                "cannot replay %s: it holds photon %" PRIu64 " twice; if that comes of "
                "importance sampling, its baseline and this run need --importance detectors",
                name, picks[i].number);
    *count = families;
    return true;
}

static bool copy_picks(const PhotonFile *file, const Pick *picks, SavedPhotons *saved, Log *log) {
    const char *what = "the photons to replay";
    size_t path_bytes = file->media * sizeof(float);
    if (!(saved->photons = allocate(log, saved->count, sizeof *saved->photons, what)) ||
        (file->detectors &&
         !(saved->detectors = allocate(log, saved->count, sizeof(int32_t), what))) ||
        (file->paths && !(saved->paths = allocate(log, saved->count, path_bytes, what))))
        return false;
    for (size_t i = 0; i < saved->count; i++) {
        saved->photons[i].number = picks[i].number;
        if (file->detectors)
            saved->detectors[i] = file->detectors[picks[i].row];
        if (file->paths)
            memcpy(saved->paths + i * file->media, file->paths + picks[i].row * file->media,
                   path_bytes);
    }
    return true;
}

/* Seeds in memory have no header, so the stamp takes the upper half of a run's seed that does not
 * need it. No seed is large enough to set STAMP_PRESENT. */
static uint64_t split_seed(const PhotonFile *file, uint32_t *stamp) {
    uint64_t word = seed_word(file, 0, 0);
    bool stamped = word >> 32 & STAMP_PRESENT;
    *stamp = stamped ? (uint32_t)(word >> 32) : file->stamp;
    return stamped ? (uint32_t)word : word;
}

/* The first photons of a baseline are a smaller baseline, which gives the same means. */
static bool check_stamp(const Simulation *simulation, uint32_t stamp, Log *log) {
    const char *name = saved_photons_name(simulation);
    if (stamp & STAMP_TRUNCATED && !simulation->output.normalize)
        return fail(log, TURBID_BAD_INPUT,
                    "cannot replay %s with Session.DoNormalize (-U) 0: it holds only a part of the "
                    "photons that its run detected, so the sums would be too small; normalise, or "
                    "run a new baseline that keeps all (-H)",
                    name);
    simulation->run.saved_photons->unvouched =
        (stamp & ~STAMP_TRUNCATED) != baseline_stamp(simulation);
    if (simulation->run.saved_photons->unvouched)
        notice(log,
               "%s is not known to come from this input: its baseline is traced again, to see that "
               "no photon is missing",
               name);
    return true;
}

/* A baseline's branches are run again as whole families, which no single row describes. */
static bool adopt(Reader *reader, const PhotonFile *file) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    uint32_t stamp;
    simulation->run.seed = split_seed(file, &stamp);
    if (stamp & STAMP_IMPORTANCE && !key_value(reader->document, "Session.Importance") &&
        !use_importance(reader, IMPORTANCE_DETECTORS))
        return false;
    bool families = simulation->tallies.importance.kind != IMPORTANCE_NONE;
    SavedPhotons *saved = allocate(log, 1, sizeof *saved, "the photons to replay");
    simulation->run.saved_photons = saved;
    Pick *picks =
        saved ? allocate(log, file->count + 1, sizeof *picks, "the photons' order") : NULL;
    bool ok = picks && pick(simulation, file, picks, &saved->count, log) &&
              copy_picks(families ? &(PhotonFile){0} : file, picks, saved, log);
    free(picks);
    if (!ok)
        return false;
    simulation->run.photons = saved->count;
    simulation->run.repeat = 1;
    simulation->run.seed_from_clock = false;
    simulation->run.stop_when_full = false;
    return check_stamp(simulation, stamp, log);
}

bool load_replay(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    if (!replay_wanted(simulation))
        return true;
    if (!check_settings(simulation, log))
        return false;
    simulation->tallies.detect = true; /* the detectors' readings normalise a replay */
    if (simulation->tallies.save_reflectance && tallies_replay(&simulation->tallies)) {
        simulation->tallies.save_reflectance = false;
        if (!warn(log, "Session.DoSaveRef is ignored: OutputType '%c' has no reflectance",
                  *simulation->output.type_letters))
            return false;
    }

    if (simulation->run.replay_seeds) {
        PhotonFile given = {.count = simulation->run.replay_seed_count,
                            .seeds = simulation->run.replay_seeds};
        return adopt(reader, &given);
    }
    if (!simulation->run.replay_file)
        return true;
    PhotonFile file;
    bool ok = photon_file_read(simulation->run.replay_file, &file, log) &&
              check_columns(simulation, &file, log) && adopt(reader, &file);
    photon_file_free(&file);
    return ok;
}
