#include "sensitivity/baseline.h"

#include "input/load.h"
#include "jdata/members.h"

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

/* NULL if no key lets other photons through. */
static const char *changed_key(const cJSON *then, const cJSON *now) {
    static const char *const fixed[] = {"Session.MinEnergy", "Session.MaxEvents", "Session.BCFlags",
                                        "Optode.Detector"};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (differs(then, now, fixed[i]))
            return fixed[i];
    /* With roulette, absorption decides who survives. */
    if (member_at(now, "Session.MinEnergy") && differs(then, now, "Domain.Media"))
        return "Domain.Media";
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
    char *outline = simulation_to_outline(simulation, log);
    cJSON *now = cJSON_Parse(outline);
    const char *key = now ? changed_key(then, now) : NULL;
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
