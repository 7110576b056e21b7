/* Divides a sensitivity matrix into parts, and runs them in turn. */
#include "api/sensitivity.h"

#include "input/parts.h"
#include "result/sensitivity.h"
#include "schedule/checkpoint.h"

#include <stdlib.h>

/* A part's box reaches this share of its greatest separation beyond its optodes, and at least so
 * many voxels. Where that leaves out too much of a channel's path, it runs again in a larger one.
 */
#define MARGIN_SHARE 1.3
#define LEAST_MARGIN 32.0
#define NEGLIGIBLE_PATH 2e-5
/* Bounds the tally of a source with many channels, or many gates. */
#define MOST_CELLS 0x1p27

typedef struct {
    Resources resources;
    const Simulation *whole;
    cJSON *optodes;
    size_t *rows; /* the channels, part after part */
    SensitivityPart *parts;
    size_t part_count;
    Log *log;
    /* Rank 0 alone: */
    Matrix *matrix;
    Accumulator devices; /* without a tally */
    RunFacts facts;
    size_t parts_done;
    uint64_t photons_done, photons_of_parts_done; /* each run counts */
} Job;

/* ---- Planning ---- */

/* Media of each voxel have no partial paths that would tell what a box leaves out. */
static bool is_boxed(const Simulation *whole) {
    return !whole->tallies.mesh.extent[0] && whole->scene.volume.labelled && !whole->scene.layers;
}

static const double *source_position(const Simulation *whole, uint32_t source) {
    return whole->scene.sources[whole->scene.source_count > 1 ? source : 0].position;
}

static Mesh box_of(const Simulation *whole, const SensitivityPart *part, double widening) {
    const Scene *scene = &whole->scene;
    const Sensitivity *list = &whole->sensitivity;
    Mesh box = mesh_on(whole->tallies.mesh, scene->volume.size);
    double margin = LEAST_MARGIN;
    for (uint32_t i = 0; i < part->row_count; i++)
        margin = fmax(margin, MARGIN_SHARE * list->separation_mm[part->rows[i]] / scene->voxel_mm);
    for (int axis = 0; is_boxed(whole) && axis < 3; axis++) {
        double low = source_position(whole, list->channels[*part->rows].source)[axis], high = low;
        for (uint32_t i = 0; i < part->row_count; i++) {
            const Detector *ball = &scene->detectors[list->channels[part->rows[i]].detector];
            low = fmin(low, ball->position[axis] - ball->radius);
            high = fmax(high, ball->position[axis] + ball->radius);
        }
        double reach = widening * margin / edge_of(scene, axis);
        double size = box.extent[axis], bin = box.bin[axis];
        low = floor(fmin(fmax(low - reach, 0), size - 1) / bin) * bin;
        high = fmin(ceil(fmax(high + reach, low + 1) / bin) * bin, size);
        box.first[axis] = (uint32_t)low;
        box.extent[axis] = (uint32_t)(high - low);
    }
    return box;
}

/* The first ball that holds a photon takes it, so those that overlap would dim each other. */
static bool overlap(const Scene *scene, const Detector *a, const Detector *b) {
    double distance = 0;
    for (int axis = 0; axis < 3; axis++)
        distance = hypot(distance, (a->position[axis] - b->position[axis]) * edge_of(scene, axis));
    return distance < a->radius + b->radius;
}

/* Whether the last of a part's channels can run with the others. */
static bool fits_in(const Simulation *whole, const SensitivityPart *part) {
    const Sensitivity *list = &whole->sensitivity;
    const Detector *balls = whole->scene.detectors;
    ProbeChannel last = list->channels[part->rows[part->row_count - 1]];
    for (uint32_t i = 0; i + 1 < part->row_count; i++) {
        ProbeChannel other = list->channels[part->rows[i]];
        if (other.source != last.source || other.wavelength != last.wavelength ||
            overlap(&whole->scene, &balls[other.detector], &balls[last.detector]))
            return false;
    }
    Mesh box = box_of(whole, part, 1);
    return part->row_count == 1 ||
           (double)mesh_bins(&box) * whole->tallies.gates * part->row_count <= MOST_CELLS;
}

static bool plan_parts(Job *job) {
    size_t count = job->whole->sensitivity.channel_count, placed = 0;
    job->rows = allocate(job->log, count, sizeof *job->rows, "the channels");
    job->parts = allocate(job->log, count, sizeof *job->parts, "the channels");
    bool *taken = allocate(job->log, count, sizeof *taken, "the channels");
    for (size_t first = 0; all_well(job->log) && first < count; first++) {
        if (taken[first])
            continue;
        SensitivityPart *part = &job->parts[job->part_count++];
        part->rows = job->rows + placed;
        for (size_t row = first; row < count; row++) {
            if (taken[row])
                continue;
            job->rows[placed] = row;
            part->row_count++;
            taken[row] = fits_in(job->whole, part);
            placed += taken[row];
            part->row_count -= !taken[row];
        }
        part->mesh = box_of(job->whole, part, 1);
    }
    free(taken);
    return all_well(job->log);
}

/* A fault in the last wavelength's media must not wait for the others to run. */
static bool check_wavelengths(const Job *job) {
    const Sensitivity *list = &job->whole->sensitivity;
    const Scene *first = &job->whole->scene;
    bool alike = list->shares_media && list->wavelengths.count > 1;
    for (uint32_t index = 1; index < list->wavelengths.count; index++) {
        size_t i = 0;
        while (i < job->part_count && list->channels[*job->parts[i].rows].wavelength != index)
            i++;
        if (i == job->part_count)
            continue;
        Simulation *run = simulation_of_part(job->whole, job->optodes, &job->parts[i], job->log);
        if (!run)
            return false;
        uint32_t rows = run->scene.media_count;
        alike &= !first->spheres && rows == first->media_count &&
                 memcmp(run->scene.media, first->media, rows * sizeof(Medium)) == 0;
        simulation_free(run);
        if (rows != first->media_count)
            return complain(
                job->log, "Session.Sensitivity.Media has %u rows at %g nm, but %u at %g nm", rows,
                list->wavelengths.values[index], first->media_count, list->wavelengths.values[0]);
    }
    return !alike ||
           warn(job->log,
                "all %zu wavelengths have the same media; Session.Sensitivity.Media takes "
                "a table for each",
                list->wavelengths.count);
}

/* ---- Running ---- */

/* The total is an estimate, since a target error decides the photons of each part. */
static bool pass_on_progress(void *user, uint64_t done, uint64_t total) {
    const Job *job = user;
    double each = job->parts_done ? (double)job->photons_of_parts_done / (double)job->parts_done
                                  : (double)total;
    done += job->photons_done;
    double all =
        (double)job->photons_of_parts_done + each * (double)(job->part_count - job->parts_done);
    total = (uint64_t)fmin(fmax(all, (double)done + 2), 0x1p62);
    return job->resources.on_progress(job->resources.progress_user, done, total);
}

/* Notices would be repeated for every part. */
static void pass_on_message(void *user, turbid_level level, const char *text) {
    const Job *job = user;
    if (job->log->on_message && (level == TURBID_WARNING || !job->photons_done))
        job->log->on_message(job->log->user, level, text);
}

static bool note_run(Job *job, const SensitivityPart *part, State *state, const RunFacts *facts) {
    RunFacts *all = &job->facts;
    all->setup_ms += facts->setup_ms;
    all->planning_ms += facts->planning_ms;
    all->transport_ms += facts->transport_ms;
    all->went_plain &= facts->went_plain;
    if (part->weighting == WEIGHT_PLAINLY) {
        all->reached_error = fmax(all->reached_error, facts->reached_error);
        all->end = facts->end == END_ALL_PHOTONS ? END_ALL_PHOTONS : all->end;
    }
    job->photons_done += state->accumulator.tally->photons;
    Accumulator devices = {.devices = state->accumulator.devices,
                           .device_count = state->accumulator.device_count};
    return accumulator_continue(&job->devices, &devices, job->log);
}

/* Sets the part's photons to those that ran. It leaves them if its box was too small. */
static bool run_once(Job *job, SensitivityPart *part, bool may_grow) {
    const Ranks *ranks = job->resources.ranks;
    Simulation *run = simulation_of_part(job->whole, job->optodes, part, job->log);
    Resources resources = {ranks, job->resources.open_devices,
                           job->resources.on_progress ? pass_on_progress : NULL, job};
    Log log = {.strict = job->log->strict, .on_message = pass_on_message, .user = job};
    State state = {0};
    RunFacts facts;
    bool ok = run && (ranks->rank > 0 || checkpoint_begin(run, &state, &log)) &&
              schedule_run(resources, run, &state, &facts, &log);
    if (run && !ok)
        log_error(job->log, log.status, "%s", log.error);
    if (ok && facts.end == END_STOPPED) {
        if (ranks->rank == 0)
            log_error(job->log, TURBID_STOPPED, "stopped after %zu of the matrix's %zu parts",
                      job->parts_done, job->part_count);
        ok = false;
    }
    const Tally *tally = state.accumulator.tally;
    if (ok && ranks->rank == 0) {
        ok = note_run(job, part, &state, &facts);
        if (ok && !(may_grow && path_outside_box(run, tally) > NEGLIGIBLE_PATH)) {
            part->photons = tally->photons;
            ok = matrix_take(job->matrix, part, run, tally, job->log);
        }
    }
    if (ok)
        ranks_broadcast(ranks, &part->photons, sizeof part->photons);
    state_free(&state);
    simulation_free(run);
    return ok;
}

static bool run_part(Job *job, SensitivityPart part) {
    const Simulation *whole = job->whole;
    Mesh all = mesh_on(whole->tallies.mesh, whole->scene.volume.size);
    for (int doublings = 0; !part.photons; doublings++) {
        part.mesh = box_of(whole, &part, exp2(doublings));
        if (!run_once(job, &part, mesh_bins(&part.mesh) < mesh_bins(&all)))
            return false;
    }
    for (part.weighting = WEIGHT_BY_TIME; part.weighting <= WEIGHT_BY_PHASE; part.weighting++) {
        bool wanted = part.weighting == WEIGHT_BY_TIME ? whole->sensitivity.mean_time
                                                       : whole->scene.frequency > 0;
        for (int by_mus = 0; wanted && by_mus <= whole->sensitivity.scattering; by_mus++) {
            part.by_mus = by_mus;
            if (!run_once(job, &part, false))
                return false;
        }
    }
    job->parts_done++;
    job->photons_of_parts_done = job->photons_done;
    return true;
}

Result *run_sensitivity(Resources resources, const Simulation *whole, Log *log) {
    Job job = {
        .resources = resources,
        .whole = whole,
        .optodes = placed_optodes(whole, log),
        .log = log,
        .facts = {
            .went_plain = true, .complete = true, .end = END_TARGET_REACHED, .reached_error = NAN}};
    bool leads = resources.ranks->rank == 0;
    bool ok = job.optodes && plan_parts(&job) &&
              (!leads || (check_wavelengths(&job) && (job.matrix = matrix_new(whole, log))));
    for (size_t i = 0; ok && i < job.part_count; i++)
        ok = run_part(&job, job.parts[i]);
    job.facts.devices = job.devices.devices;
    job.facts.device_count = job.devices.device_count;
    job.facts.reproducible = accumulator_reproducible(&job.devices);
    Result *result = ok && leads ? matrix_result(job.matrix, &job.facts, log) : NULL;
    if (result && resources.on_progress)
        (void)resources.on_progress(resources.progress_user, job.photons_done, job.photons_done);
    matrix_free(job.matrix);
    accumulator_free(&job.devices);
    cJSON_Delete(job.optodes);
    free(job.parts);
    free(job.rows);
    return result;
}
