/* Settings that depend on each other: what one implies for another, and what cannot be right. */
#include "input/reader.h"

#include "tally/tally.h"
#include "transport/replay.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A photon that survived roulette is heavier than its paths say, and the launch weight's column
 * carries the gain. A stored run keeps the columns that its rows have. */
static bool settle_roulette(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    if (simulation->scene.min_weight == 0 || !simulation->tallies.detect || reader->input->recorded)
        return true;
    if (simulation->scene.pattern_count > 1 && simulation->tallies.max_detected)
        return complain(
            reader->log,
            "with shared patterns (SrcNum above 1) a saved photon has no column for its "
            "gain at roulette, so its weight would be too small: set Session.MinEnergy "
            "(-e) to 0, or keep only the detector readings with MaxDetPhoton (-H) 0");
    simulation->tallies.columns |= COLUMN_LAUNCH_WEIGHT;
    return true;
}

bool settle_outputs(Reader *reader) {
    Simulation *simulation = reader->simulation;
    simulation->tallies.detect =
        (simulation->tallies.detect || replay_wanted(simulation)) && can_detect(&simulation->scene);
    if (!replay_wanted(simulation))
        simulation->tallies.replay_detector = 0;
    simulation->run.stop_when_full &= simulation->tallies.detect;
    simulation->tallies.save_seeds &= simulation->tallies.detect;
    simulation->tallies.save_reflectance &= simulation->tallies.save_volume;
    simulation->tallies.trajectory_stokes &=
        simulation->tallies.trajectories && simulation->scene.spheres;
    if (simulation->scene.spheres)
        simulation->tallies.columns |=
            COLUMN_PATH | COLUMN_DIRECTION | COLUMN_LAUNCH_WEIGHT | COLUMN_STOKES;
    else
        simulation->tallies.columns &= ~(unsigned)COLUMN_STOKES;
    return settle_roulette(reader);
}

bool check_clashes(const char *wanted, const Feature *features, size_t count, Log *log) {
    for (size_t i = 0; i < count; i++)
        if (features[i].used)
            return complain(log, "%s cannot be combined with %s", wanted, features[i].name);
    return true;
}

static bool check_features(const Simulation *s, Log *log) {
    const Volume *volume = &s->scene.volume;
    const Feature polarised = {s->scene.spheres != NULL, "polarised light (Domain.MieScatter)"};
    const Feature half = {s->run.precision == PRECISION_FP16, "Precision fp16"};
    const Feature mixed = {volume->mixed != NULL, "mixed labels (MediaFormat mixlabel)"};
    const Feature per_voxel = {s->provenance->format > MEDIA_INTEGER,
                               "a Domain.MediaFormat other than byte, short or integer"};
    const Feature replay = {replay_wanted(s), "replay (a ReplayFile, or OutputType j p m t b r s)"};
    const Feature adjoint = {s->scene.adjoint_sources > 0, "an adjoint run"};
    const Feature shard = {s->run.shards > 0, "Session.Shard (--shard)"};
    const Feature target = {s->run.target.error > 0, "Session.TargetError (--target-error)"};
    const Feature until_full = {s->run.stop_when_full, "DoPartialPath 3 (-d 3)"};
    const Feature sharing = {s->scene.pattern_count > 1, "shared patterns (SrcNum above 1)"};
    const Feature phase_table = {s->scene.phase_table.count > 0, "Domain.InverseCDF"};
    const Feature angle_table = {s->scene.angle_table.count > 0, "Optode.Source.AngleInverseCDF"};
    const Feature similarity = {s->scene.isotropic_after != UINT32_MAX, "Session.GScatter"};
    const Feature branches = {s->tallies.columns & COLUMN_LINEAGE, "the column B (SaveDataMask)"};
    const Feature legacy = {s->output.format != FORMAT_H5, "an OutputFormat other than h5"};
    const Feature clashes[][2] = {{polarised, per_voxel},  {polarised, phase_table},
                                  {polarised, similarity}, {half, polarised},
                                  {half, mixed},           {half, replay},
                                  {shard, target},         {shard, until_full},
                                  {adjoint, sharing},      {adjoint, angle_table},
                                  {adjoint, replay},       {branches, legacy}};
    for (size_t i = 0; i < sizeof clashes / sizeof *clashes; i++)
        if (clashes[i][0].used && clashes[i][1].used)
            return complain(log, "%s cannot be combined with %s", clashes[i][0].name,
                            clashes[i][1].name);
    return true;
}

static bool check_target(const Simulation *simulation, bool recorded, Log *log) {
    const Target *target = &simulation->run.target;
    if (target->error == 0 && !simulation->tallies.importance.detector)
        return true;
    uint32_t detectors = simulation->tallies.detect ? simulation->scene.detector_count : 0;
    if (target->detector > detectors)
        return complain(log, "Session.TargetDetector is %u, but %u detectors are recording",
                        target->detector, detectors);
    if (!recorded && target->detector &&
        simulation->scene.detectors[target->detector - 1].radius < 0)
        return complain(
            log, "Session.TargetDetector is %u, which has a negative R and so detects nothing",
            target->detector);
    if (!simulation->tallies.detect && !simulation->tallies.save_volume &&
        !simulation->tallies.binned_count)
        return complain(log, "Session.TargetError has nothing to measure: save the volume, or give "
                             "an Optode.Detector or Session.Tallies");
    return true;
}

/* A source whose every photon played roulette at once would only be noisier. */
static bool check_launch_weights(const Simulation *simulation, Log *log) {
    bool weighted = simulation->scene.pattern && simulation->scene.pattern_count == 1;
    double brightest = weighted ? largest_pixel(&simulation->scene) : 1;
    for (uint32_t i = 0; i < simulation->scene.source_count; i++) {
        const Source *source = &simulation->scene.sources[i];
        double weight =
            fabs(source->weight) * (source_has(source->type, HAS_PATTERN) ? brightest : 1);
        if (weight <= simulation->scene.min_weight)
            return complain(log,
                            "Session.MinEnergy is %g; it must be below the launch weight of source "
                            "%u, which is at most %g",
                            simulation->scene.min_weight, i + 1, weight);
    }
    return true;
}

static bool check_reflectance(const Simulation *simulation, Log *log) {
    if (!simulation->tallies.save_reflectance || simulation->scene.volume.survey.has_open_outside)
        return true;
    return complain(log,
                    "Session.DoSaveRef (-X) records reflectance in voxels of label 0 (or NaN), and "
                    "the volume has none but in cavities, so it would be all zeros: add such a "
                    "layer at the surface");
}

static bool stack_loses_light(const Scene *scene, const Medium *media) {
    bool lost = scene->faces[2] <= FACE_FRESNEL ||
                (scene->faces[5] <= FACE_FRESNEL && isfinite(stack_depth(scene)));
    for (uint32_t i = 0; i < scene->layer_count; i++)
        lost |= media[scene->layers[i].label].mua > 0;
    return lost;
}

/* Light that can neither leave nor be absorbed piles up without end. */
static bool has_steady_state(const Simulation *simulation, const Medium *media) {
    bool lost = !simulation->tallies.steady_state || !simulation->scene.volume.labelled ||
                simulation->scene.volume.property[PROPERTY_MUA];
    for (int face = 0; face < FACES; face++)
        lost |= simulation->scene.faces[face] == FACE_ABSORB ||
                simulation->scene.faces[face] == FACE_FRESNEL;
    for (uint32_t label = 1; label < simulation->scene.media_count; label++)
        lost |= media[label].mua > 0;
    lost |= simulation->scene.volume.survey.has_open_outside;
    if (simulation->scene.layers && simulation->tallies.steady_state)
        lost = stack_loses_light(&simulation->scene, media);
    return lost;
}

static bool check_steady_state(const Simulation *simulation, Log *log) {
    const Scene *scene = &simulation->scene;
    for (uint32_t number = 0; number < case_count(scene); number++)
        for (uint32_t band = 0; band < band_count(scene); band++) {
            if (has_steady_state(simulation, case_media(scene, number, band)))
                continue;
            char where[32] = "";
            if (case_count(scene) > 1)
                (void)snprintf(where, sizeof where, " in case %u", number);
            return complain(log,
                            "there is no steady state%s%s, as nothing absorbs and Session.BCFlags "
                            "lets no light out: give Forward.T1",
                            band ? " of the fluorescence" : "", where);
        }
    return true;
}

bool check_combinations(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    if (!simulation->scene.volume.labelled)
        simulation->tallies.columns &= ~(unsigned)(COLUMN_SCATTERS | COLUMN_PATH | COLUMN_MOMENTUM);
    if (!simulation->tallies.columns)
        simulation->tallies.columns = COLUMN_DETECTOR;

    bool from_seeds = simulation->run.replay_file || simulation->run.replay_seeds;
    if (simulation->run.shards && simulation->run.seed_from_clock && !from_seeds)
        return complain(log,
                        "Session.Shard (--shard) needs a fixed seed, so that all shards belong "
                        "to one run: give Session.RNGSeed (-E) above 0");
    if (simulation->run.photons < simulation->scene.source_count && !from_seeds)
        return complain(log,
                        "Session.Photons is %" PRIu64 "; it must be at least %u, one for each "
                        "source",
                        simulation->run.photons, simulation->scene.source_count);
    if (simulation->tallies.derivative_count && !simulation->tallies.save_volume)
        return complain(log, "OutputType %c is made from volumes, but DoSaveVolume is off",
                        *simulation->output.type_letters);
    if (simulation->tallies.derivative_count && simulation->tallies.time_start > 0 &&
        !reader->input->recorded)
        return complain(
            log,
            "OutputType %c needs the whole fluence, but Forward.T0 leaves out the "
            "light before %g s: set it to 0, or use a replay (OutputType j) for a time window",
            *simulation->output.type_letters, simulation->tallies.time_start);
    return check_features(simulation, log) &&
           check_target(simulation, reader->input->recorded, log) &&
           check_launch_weights(simulation, log) && check_steady_state(simulation, log) &&
           (reader->input->recorded || check_reflectance(simulation, log));
}
