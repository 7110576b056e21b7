/* What a finished result lacks, which its user should know. */
#include "model/bounds.h"
#include "result/result.h"

#include <inttypes.h>
#include <math.h>

/* A larger share of the energy cut short by Session.MaxEvents is worth a warning. */
#define NEGLIGIBLE_CUT 1e-4
/* Likewise of the energy that outlives the time window. */
#define NEGLIGIBLE_LATE 0.01

/* Of the launched energy. With cases or bands it is the largest share in any, as a mean would hide
 * it. */
static double lost_share(const Result *result, Account account) {
    bool apart = result->simulation->scene.cases.media;
    double largest = 0;
    for (uint32_t e = 0; e < (apart ? result->shape.emitters : 1); e++) {
        const double *energy = apart ? result->emitters[e].energy : result->total.energy;
        largest = fmax(largest, fabs(energy[account] / energy[ENERGY_LAUNCHED]));
    }
    return largest;
}

static const char *in_which_light(const Result *result) {
    return result->simulation->scene.cases.media ? "in one of the cases or bands, " : "";
}

/* One gate is read as the steady state, and so are the summed gates of an adjoint Jacobian and
 * the further readings of a pair. */
static bool warn_of_late_light(const Result *result, Log *log) {
    const Simulation *simulation = result->simulation;
    double late = lost_share(result, ENERGY_OUT_OF_TIME);
    const Tallies *tallies = &simulation->tallies;
    bool steady = tallies->gates == 1 || tallies->derivative_count || tallies->moments ||
                  tallies->frequencies.count || tallies->delays.count;
    return !steady || late <= NEGLIGIBLE_LATE ||
           warn(
               log,
               "%s%.3g %% of the light was still on its way when the time window ended at %g s, so "
               "the result is not the steady state; for that, leave out Forward (tstart, tend and "
               "tstep)",
               in_which_light(result), 100 * late,
               simulation->tallies.time_start +
                   simulation->tallies.gates * simulation->tallies.gate_width);
}

static bool warn_of_missed_target(const Result *result, Log *log) {
    double target = result->simulation->run.target.error, reached = result->facts.reached_error;
    if (!(reached > target))
        return true;
    return warn(log,
                "Session.TargetError is %g, but after %" PRIu64
                " photons the error is %.3g%s; raise -n (Session.Photons)",
                target, result->photons, reached,
                isinf(reached) ? ", as a detector or a volume has had next to no light" : "");
}

static bool warn_of_lost_records(const Result *result, Log *log) {
    const Simulation *simulation = result->simulation;
    bool all = simulation->tallies.max_detected == (uint64_t)ALL_DETECTED;
    if (result->detected_count > result->detected_saved && !simulation->run.stop_when_full &&
        simulation->tallies.max_detected &&
        !warn(log,
              "%" PRIu64 " photons were detected and only the first %" PRIu64
              " are saved%s; raise -H (Session.MaxDetPhoton) to keep all. The detector readings "
              "count every one",
              result->detected_count, result->detected_saved,
              all ? ", which fill their share of the memory" : ""))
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
    if (!dark || result->simulation->run.shards) /* another shard may light them */
        return true;
    bool replay = tallies_replay(&result->simulation->tallies);
    return warn(log, "%zu of %zu volumes (the first is number %zu) are left as zeros: %s", dark,
                result->volume_count, first + 1,
                replay ? "no replayed photon reached their detector"
                       : "their launched energy, by which they are normalised, is 0; -U 0 gives "
                         "the raw values");
}

bool result_warn(const Result *result, Log *log) {
    double cut = lost_share(result, ENERGY_CUT_SHORT);
    if (cut > NEGLIGIBLE_CUT &&
        !warn(log,
              "%s%.3g %% of the launched energy was cut short after %" PRIu64
              " events; raise Session.MaxEvents, or shorten Forward.T1",
              in_which_light(result), 100 * cut, result->simulation->scene.max_events))
        return false;
    return warn_of_late_light(result, log) && warn_of_missed_target(result, log) &&
           warn_of_lost_records(result, log) && warn_of_dark_volumes(result, log);
}
