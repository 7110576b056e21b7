/* Session.Importance: what importance sampling serves, and when it is chosen unasked. */
#include "input/reader.h"

#include "result/result.h"
#include "transport/replay.h"

static bool hands_out_rows(const Simulation *simulation) {
    return simulation->tallies.detect && simulation->tallies.max_detected;
}

static uint32_t fiber_count(const Tallies *tallies) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < tallies->binned_count; i++)
        count += tallies->binned[i].kind == TALLY_FIBER;
    return count;
}

/* Fibres are served where no detector is. Roulette would thin out the light of other tallies. */
static bool serves_all_targets(const Simulation *simulation) {
    const Tallies *tallies = &simulation->tallies;
    if (tallies->detect)
        return !targets_tallies(simulation);
    return tallies->binned_count && fiber_count(tallies) == tallies->binned_count;
}

/* What importance sampling cannot be combined with, or NULL. */
static const char *obstacle(const Simulation *simulation) {
    if (simulation->tallies.trajectories)
        return "trajectories (DebugFlag M or T), which would branch";
    if (simulation->run.stop_when_full)
        return "DoPartialPath 3 (-d 3), which counts photons";
    if (simulation->scene.pattern_count > 1 && hands_out_rows(simulation))
        return "the saved photons of shared patterns (SrcNum above 1), which have no column for "
               "their weight; MaxDetPhoton (-H) 0 keeps only the readings";
    return NULL;
}

/* Readers of MCX's formats count rows, so their photons must all stand for the same light. */
static ImportanceKind unasked_kind(const Simulation *simulation) {
    const RunOptions *run = &simulation->run;
    bool counted = hands_out_rows(simulation) && simulation->output.format != FORMAT_H5;
    if (run->target.error == 0 || counted || obstacle(simulation) || run->replay_file ||
        run->replay_seeds || simulation->tallies.random_volume)
        return IMPORTANCE_NONE;
    bool of_detectors = run->target.detector || !simulation->tallies.save_volume ||
                        tallies_replay(&simulation->tallies);
    if (of_detectors && !serves_all_targets(simulation))
        return IMPORTANCE_NONE;
    return of_detectors ? IMPORTANCE_DETECTORS : IMPORTANCE_VOLUME;
}

bool use_importance(Reader *reader, ImportanceKind kind) {
    Simulation *simulation = reader->simulation;
    Tallies *tallies = &simulation->tallies;
    ImportanceGoal *goal = &tallies->importance;
    Field field = child(reader->session, "Importance");
    goal->kind = kind;
    if (kind == IMPORTANCE_NONE)
        return true;
    if (obstacle(simulation))
        return complain(reader->log, "Session.Importance cannot be combined with %s",
                        obstacle(simulation));
    if (kind == IMPORTANCE_DETECTORS && !tallies->detect && !fiber_count(tallies))
        return refuse(field, "volume or none, since no detector is recording, and no tally is a "
                             "fiber");
    if (kind == IMPORTANCE_VOLUME && (!tallies->save_volume || replay_wanted(simulation)))
        return refuse(field, "detectors or none, since %s",
                      tallies->save_volume ? "a replay follows the detected photons"
                                           : "no volume is saved");
    if (kind == IMPORTANCE_VOLUME)
        goal->peak_share = simulation->run.target.peak_share;
    else
        goal->detector = simulation->run.target.detector;
    if (!goal->detector && tallies->replay_detector > 0 && !simulation->run.replay_file &&
        !simulation->run.replay_seeds)
        goal->detector = (uint32_t)tallies->replay_detector;
    /* Counts no longer tell how good a reading is, and error bars cost nothing without a volume. */
    tallies->uncertainty |= !tallies->save_volume;
    if (tallies->detect)
        tallies->columns |= COLUMN_LAUNCH_WEIGHT;
    return true;
}

bool read_importance(Reader *reader) {
    Simulation *simulation = reader->simulation;
    int choice = (int)key_value(reader->document, "Session.Importance");
    if (!use_importance(reader, choice ? (ImportanceKind)(choice - 1) : unasked_kind(simulation)))
        return false;
    const ImportanceGoal *goal = &simulation->tallies.importance;
    if (goal->save_map && !reader->input->recorded &&
        (goal->kind == IMPORTANCE_NONE || simulation->output.format != FORMAT_H5))
        return complain(reader->log, "Session.SaveImportance needs %s",
                        goal->kind == IMPORTANCE_NONE ? "Session.Importance (--importance)"
                                                      : "the output format h5");
    return true;
}
