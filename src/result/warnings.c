/* What a finished result lacks, which its user should know. */
#include "result/result.h"

#include <inttypes.h>
#include <math.h>

/* A larger share of the energy cut short by Session.MaxEvents is worth a warning. */
#define NEGLIGIBLE_CUT 1e-4

static bool warn_of_lost_records(const Result *result, Log *log) {
    if (result->detected_count > result->detected_saved && !result->simulation->stop_when_full &&
        !warn(log,
              "%" PRIu64 " photons were detected and only the first %" PRIu64
              " are saved; raise -H (Session.MaxDetPhoton) to keep all. The detector readings "
              "count every one",
              result->detected_count, result->detected_saved))
        return false;
    return result->point_count <= result->points_saved ||
           warn(log,
                "the trajectories have %" PRIu64 " points and only the first %" PRIu64
                " are saved; raise --maxjumpdebug (Session.MaxJumpDebug) to keep all",
                result->point_count, result->points_saved);
}

static bool warn_of_dark_volumes(const Result *result, Log *log) {
    size_t dark = 0, first = 0;
    for (size_t i = 0; i < result->volume_count; i++)
        if (result->normalizers[i] == 0 && !dark++)
            first = i;
    if (!dark || result->simulation->execution.shards) /* another shard may light them */
        return true;
    bool replay = tallies_replay(result->simulation);
    return warn(log, "%zu of %zu volumes (the first is number %zu) are left as zeros: %s", dark,
                result->volume_count, first + 1,
                replay ? "no replayed photon reached their detector"
                       : "their launched energy, by which they are normalised, is 0; -U 0 gives "
                         "the raw values");
}

bool result_warn(const Result *result, Log *log) {
    const double *energy = result->total.energy;
    if (fabs(energy[ENERGY_CUT_SHORT]) > NEGLIGIBLE_CUT * fabs(energy[ENERGY_LAUNCHED]) &&
        !warn(log,
              "%.3g %% of the launched energy was cut short after %" PRIu64
              " events; raise Session.MaxEvents, or shorten Forward.T1",
              100 * energy[ENERGY_CUT_SHORT] / energy[ENERGY_LAUNCHED],
              result->simulation->max_events))
        return false;
    return warn_of_lost_records(result, log) && warn_of_dark_volumes(result, log);
}
