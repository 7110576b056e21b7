#include "schedule/gradient.h"

#include "importance/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The device holds a table of one lot of photons at a time. A small table's memory is used again,
 * where a large one faults its pages in afresh; but each lot also fetches the whole volume. */
enum { SMALLEST_LOT = 1 << 19, LARGEST_LOT = 1 << 22 };

typedef struct {
    Resources resources;
    const Result *result;
    const double *factors;
    double typical_weight; /* with its factor; the kernel takes it as 1 */
    size_t lot, next_row, replayed;
    double *d_mua, *d_mus;
} Gradient;

static bool is_split(const Result *result) {
    return result->simulation->tallies.importance.kind != IMPORTANCE_NONE &&
           !result->facts.went_plain;
}

/* What keeps a result from being differentiated by voxel, or NULL. */
static const char *obstacle(const Result *result) {
    const Simulation *simulation = result->simulation;
    const Scene *scene = &simulation->scene;
    if (!scene->volume.property[PROPERTY_MUA] || !scene->volume.property[PROPERTY_MUS])
        return "its voxels have no mua and mus of their own";
    if (!result->detector_count || result->detected.count != result->detected_count)
        return "it does not hold every detected photon (Session.MaxDetPhoton)";
    if (is_split(result) && !(simulation->tallies.columns & COLUMN_LINEAGE))
        return "importance sampling split its photons, and they lack the column B";
    if (simulation->run.precision == PRECISION_FP16)
        return "a replay needs Session.Precision fp32";
    if (scene->pattern_count > 1)
        return "its photons are shared by several patterns (Optode.Source.SrcNum)";
    if (case_count(scene) > 1 || band_count(scene) > 1)
        return "it has several wavelengths or cases";
    if (scene->isotropic_after != UINT32_MAX)
        return "Session.GScatter changes the rate of scattering along a path";
    return result->facts.reproducible ? NULL : "its devices round differently: choose one kind";
}

static const uint32_t *detected_row(const Gradient *job, size_t row) {
    return job->result->detected.words + row * job->result->detected.width;
}

static double weight_with_factor(const Gradient *job, size_t row) {
    float weight;
    memcpy(&weight, detected_row(job, row) + DETECTED_WEIGHT, sizeof weight);
    return job->factors[row] * weight;
}

/* Deposits are quickest within about 2^10 of a full weight's, either way. */
static bool find_typical_weight(Gradient *job, Log *log) {
    size_t count = job->result->detected.count;
    double mean = 0, largest = 0, share = 1 / (double)count;
    for (size_t row = 0; row < count; row++) {
        double size = fabs(weight_with_factor(job, row));
        if (!isfinite(size))
            return fail(log, TURBID_BAD_INPUT, "the factor of detected photon %zu is %g", row,
                        job->factors[row]);
        mean += size * share;
        largest = size > largest ? size : largest;
    }
    job->typical_weight = fmax(mean, largest / 256);
    return true;
}

/* Leaves out the photons that would add nothing. Returns how many it listed. */
static size_t list_next_lot(Gradient *job, ReplayPhoton *photons) {
    const Simulation *simulation = job->result->simulation;
    uint32_t lineage = column_offset(&simulation->scene, &simulation->tallies, COLUMN_LINEAGE);
    bool split = is_split(job->result);
    size_t count = 0;
    for (; count < job->lot && job->next_row < job->result->detected.count; job->next_row++) {
        const uint32_t *row = detected_row(job, job->next_row);
        ReplayPhoton *photon = &photons[count];
        photon->number = record_number(row);
        photon->weight = (float)(weight_with_factor(job, job->next_row) / job->typical_weight);
        if (split)
            memcpy(photon->lineage, row + lineage, sizeof photon->lineage);
        count += photon->weight != 0;
    }
    return count;
}

/* One gate, which ends with the run's last. */
static Tallies tallies_for_gradient(const Tallies *forward, bool with_mus) {
    return (Tallies){
        .gate_width = forward->steady_state ? forward->gate_width : time_end(forward),
        .gates = 1,
        .steady_state = forward->steady_state,
        .separate_sources = forward->separate_sources,
        .importance = forward->importance,
        .save_volume = true,
        .volumes = {{.score = SCORE_DETECTED_PATH}, {.score = SCORE_DETECTED_SCATTERS}},
        .volume_count = with_mus ? 2 : 1,
        .for_gradient = true,
        .detect = true,
        .columns = COLUMN_DETECTOR};
}

static bool check_arrivals(const Tally *tally, Log *log) {
    uint64_t arrived = 0;
    for (uint32_t emitter = 0; emitter < tally->shape.emitters; emitter++)
        for (uint32_t detector = 0; detector < tally->shape.detectors; detector++)
            arrived += (uint64_t)tally_readings(tally, 0, emitter, detector)[READING_COUNT];
    return arrived == tally->photons ||
           fail(log, TURBID_DEVICE_ERROR,
                "of %" PRIu64 " replayed photons, only %" PRIu64 " reached a detector again",
                tally->photons, arrived);
}

static void add_lot(const Gradient *job, const Tally *tally) {
    const Scene *scene = &job->result->simulation->scene;
    const TallyShape *shape = &tally->shape;
    double unit = shape->volume_units[0] * job->typical_weight / shape->largest_weight;
    const Cell *paths = tally_volume(tally, 0, 0, 0, 0);
    const Cell *scatters = job->d_mus ? tally_volume(tally, 0, 0, 0, 1) : NULL;
    for (size_t voxel = 0; voxel < shape->bins; voxel++) {
        if (!paths[voxel] && !(scatters && scatters[voxel]))
            continue;
        double path = (double)paths[voxel] * unit * scene->voxel_mm;
        double mus = scene->volume.property[PROPERTY_MUS][voxel];
        job->d_mua[voxel] -= path;
        /* Where nothing scatters, no photon shows what scattering would do. */
        if (scatters)
            job->d_mus[voxel] += mus > 0 ? (double)scatters[voxel] * unit / mus - path : NAN;
    }
}

static bool report_progress(void *user, uint64_t photons) {
    const Gradient *job = user;
    return !job->resources.on_progress ||
           job->resources.on_progress(job->resources.progress_user, job->replayed + photons,
                                      job->result->detected.count);
}

static bool run_lot(Gradient *job, Transport *transport, const Problem *problem, Log *log) {
    uint64_t done = 0;
    if (!transport_load(transport, problem, log) ||
        !transport_run(transport, (PhotonRange){0, problem->replay_count}, report_progress, job,
                       &done, log))
        return false;
    if (done < problem->replay_count)
        return fail(log, TURBID_STOPPED, "the replay was stopped");
    job->replayed += done;
    Tally *tally = transport_collect(transport, log);
    bool ok = tally && check_arrivals(tally, log);
    if (ok)
        add_lot(job, tally);
    tally_free(tally);
    return ok;
}

static bool run_lots(Gradient *job, Transport *transport, Problem problem, Log *log) {
    /* Loading the forward run tries its importance maps, which the branches must meet again. */
    if (problem.importance && !transport_load(transport, &problem, log))
        return false;
    size_t rows = job->result->detected.count;
    ReplayPhoton *photons =
        allocate(log, rows < job->lot ? rows : job->lot, sizeof *photons, "the photons to replay");
    Tallies tallies = tallies_for_gradient(problem.tallies, job->d_mus != NULL);
    problem.tallies = &tallies;
    problem.replay = photons;
    problem.follows_lineage = problem.maps_are_tried = true;
    bool ok = photons != NULL;
    while (ok && (problem.replay_count = list_next_lot(job, photons)))
        ok = run_lot(job, transport, &problem, log);
    free(photons);
    return ok;
}

/* The forward run may have fallen back on the card's next runtime. */
static bool choose_device(const Gradient *job, DeviceShare *member, Log *log) {
    const RunOptions *options = &job->result->simulation->run;
    const DeviceRow *used = &job->result->facts.devices[0];
    DeviceShare members[MAX_DEVICES];
    if (!open_devices_choose(job->resources.open_devices, options, job->resources.ranks, members,
                             log))
        return false;
    *member = members[0];
    while (strcmp(member->device->runtime->name, used->runtime) != 0)
        if (!open_devices_fall_back(member, options))
            return fail(log, TURBID_DEVICE_ERROR,
                        "the photons ran on %s with %s, where they cannot be replayed now",
                        used->name, used->runtime);
    return *member->transport || (*member->transport = transport_open(member->device, log));
}

bool replay_gradient(Resources resources, const Result *result, const double *factors, size_t count,
                     double *d_mua, double *d_mus, Log *log) {
    if (obstacle(result))
        return fail(log, TURBID_BAD_INPUT, "this run has no gradient by voxel: %s",
                    obstacle(result));
    if (count != result->detected.count)
        return fail(log, TURBID_BAD_INPUT, "there are %zu factors for %zu detected photons", count,
                    result->detected.count);
    Gradient job = {resources, result, factors, .d_mua = d_mua, .d_mus = d_mus};
    size_t voxels = volume_voxels(&result->simulation->scene.volume);
    job.lot = (size_t)fmin(fmax(2 * (double)voxels, SMALLEST_LOT), LARGEST_LOT);
    memset(d_mua, 0, voxels * sizeof *d_mua);
    if (d_mus)
        memset(d_mus, 0, voxels * sizeof *d_mus);
    if (!find_typical_weight(&job, log))
        return false;
    if (job.typical_weight == 0)
        return true;

    DeviceShare member;
    if (!choose_device(&job, &member, log))
        return false;
    ImportancePlan plan = {0};
    Problem problem = problem_of(result->simulation);
    bool ok = !is_split(result) || importance_plan(&plan, &problem, log);
    problem.threads = member.threads;
    problem.importance = is_split(result) ? &plan : NULL;
    ok = ok && run_lots(&job, *member.transport, problem, log);
    importance_plan_free(&plan);
    return ok;
}
