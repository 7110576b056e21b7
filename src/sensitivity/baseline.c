#include "sensitivity/baseline.h"

#include "input/load.h"
#include "jdata/members.h"

#include <limits.h>
#include <stdlib.h>

static bool differs(const cJSON *then, const cJSON *now, const char *key) {
    const cJSON *a = member_at(then, key);
    const cJSON *b = member_at(now, key);
    return (a || b) && !cJSON_Compare(a, b, true);
}

static bool has_grown(const cJSON *then, const cJSON *now, const char *key) {
    const double rounding = 1e-6; /* T1 is a sum of gates */
    return cJSON_GetNumberValue(member_at(now, key)) >
           (1 + rounding) * cJSON_GetNumberValue(member_at(then, key));
}

static bool ball_differs(const cJSON *then, const cJSON *now) {
    return differs(then, now, "Pos") || differs(then, now, "R") || differs(then, now, "NA") ||
           (member(now, "NA") && differs(then, now, "Dir"));
}

/* The first ball that holds a photon takes it, so those after the replayed ones do not matter. */
static bool detectors_differ(const Simulation *simulation, const cJSON *then, const cJSON *now) {
    const cJSON *old_list = member_at(then, "Optode.Detector");
    const cJSON *old = old_list ? old_list->child : NULL;
    int left = simulation->replay_detector > 0 ? simulation->replay_detector : INT_MAX;
    const cJSON *ball;
    cJSON_ArrayForEach (ball, member_at(now, "Optode.Detector")) {
        if (left-- == 0)
            break;
        if (!old || ball_differs(old, ball))
            return true;
        old = old->next;
    }
    return false;
}

/* NULL if no key lets other photons through. */
static const char *changed_key(const Simulation *simulation, const cJSON *then, const cJSON *now) {
    static const struct {
        const char *key;
        bool only_with_roulette; /* absorption then decides who survives */
    } fixed[] = {{"Session.MinEnergy", false},
                 {"Session.MaxEvents", false},
                 {"Session.BCFlags", false},
                 {"Domain.Media", true},
                 {"Domain.MieScatter", true}};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if ((!fixed[i].only_with_roulette || simulation->min_weight > 0) &&
            differs(then, now, fixed[i].key))
            return fixed[i].key;
    if (detectors_differ(simulation, then, now))
        return "Optode.Detector";
    return has_grown(then, now, "Forward.T1") ? "Forward.T1" : NULL;
}

bool check_baseline(const Simulation *simulation, const char *input, Log *log) {
    cJSON *then = cJSON_Parse(input);
    if (!then) {
        notice(log,
               "%s does not record its input: the replay must have the baseline's detectors and "
               "MinEnergy, and no later T1",
               simulation->replay_file);
        return true;
    }
    if (simulation->min_weight > 0 && simulation->volume.property[PROPERTY_MUA])
        notice(
            log,
            "with MinEnergy, every voxel must have the mua that it had in %s; this is not checked",
            simulation->replay_file);
    char *outline = simulation_to_outline(simulation, log);
    cJSON *now = cJSON_Parse(outline);
    const char *key = now ? changed_key(simulation, then, now) : NULL;
    bool good =
        outline && (!key || warn(log,
                                 "%s is not that of %s, so the result leaves out any photons "
                                 "that only this input would detect; run a new baseline",
                                 key, simulation->replay_file));
    free(outline);
    cJSON_Delete(now);
    cJSON_Delete(then);
    return good;
}
