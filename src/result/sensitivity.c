/* With W a detected photon's weight and <x> = sum(W x) / sum(W), the derivative of ln W by a
 * property of one voxel is q = -path for mua, and q = scatterings / mus - path for mus
 * (perturbation Monte Carlo). A replay gives <q>, <q t> and <q exp(i omega t)>, and so
 *
 *     d ln(reading) = <q>
 *     d mean time   = <q t> - <q><t>
 *     d ln(amplitude) + i d phase lag = <q exp(i omega t)> / <exp(i omega t)>
 */
#include "result/sensitivity.h"

#include "base/system.h"
#include "geometry/cuts.h"
#include "result/batches.h"
#include "result/parts.h"

#include <complex.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef enum { OF_READING, OF_MEAN_TIME, OF_AMPLITUDE, OF_PHASE, MEASURES } Measure;
enum { MUA, MUS, COEFFICIENTS };

typedef struct {
    size_t count;
    uint32_t *bins; /* rising, on the whole matrix's grid */
    float *values[MEASURES][COEFFICIENTS];
} Row;

/* Arrays with a first axis of channels. Each error follows its value. */
typedef enum {
    READING,
    READING_ERROR,
    CURVE,
    CURVE_ERROR,
    MEAN_TIME,
    MEAN_TIME_ERROR,
    AMPLITUDE,
    AMPLITUDE_ERROR,
    PHASE,
    PHASE_ERROR,
    MEAN_PATH,
    MEAN_PATH_ERROR,
    MEDIUM_MUA,
    MEDIUM_MUS,
    WAVELENGTH,
    SEPARATION,
    FIGURES
} Figure;

struct Matrix {
    const Simulation *whole;
    Result *result;
    Mesh mesh;
    uint32_t gates; /* 0 unless their derivatives are wanted */
    uint32_t media;
    Row *rows, *gate_rows; /* [channel] and [channel][gate] */
    double *figures[FIGURES];
    uint64_t *photons;
    size_t channels_done;
    double bytes, least_bytes; /* of all those channels, and of the smallest */
};

static bool is_wanted(const Simulation *whole, Measure measure) {
    return measure == OF_READING ||
           (measure == OF_MEAN_TIME ? whole->sensitivity.mean_time : whole->scene.frequency > 0);
}

/* ---- The figures of each channel ---- */

static Array channel_array(const Matrix *matrix, const char *name, turbid_type type,
                           const char *quantity, const char *units) {
    return (Array){.name = name,
                   .type = type,
                   .rank = 1,
                   .shape = {matrix->whole->sensitivity.channel_count},
                   .axes = {"channel"},
                   .quantity = quantity,
                   .units = units};
}

static bool add_figures(Matrix *matrix, Log *log) {
    const Simulation *whole = matrix->whole;
    size_t gates = matrix->gates, media = matrix->media;
    size_t timed = is_wanted(whole, OF_MEAN_TIME), phased = is_wanted(whole, OF_PHASE);
    const char *error = "standard error";
    const struct {
        const char *name, *quantity, *units, *axis;
        size_t size; /* along that second axis; 0 if it is not wanted */
    } figures[FIGURES] = {
        {"channels/reading", "detected share of the source's launched energy", "1", NULL, 1},
        {"channels/reading_error", error, "1", NULL, 1},
        {"channels/time_of_flight", "detected share in each gate", "1", "time", gates},
        {"channels/time_of_flight_error", error, "1", "time", gates},
        {"channels/mean_time", "mean time of flight", "s", NULL, timed},
        {"channels/mean_time_error", error, "s", NULL, timed},
        {"channels/amplitude", "modulated share of the launched energy", "1", NULL, phased},
        {"channels/amplitude_error", error, "1", NULL, phased},
        {"channels/phase", "phase lag", "rad", NULL, phased},
        {"channels/phase_error", error, "rad", NULL, phased},
        {"channels/mean_path", "mean partial path, weighted", "mm", "medium", media},
        {"channels/mean_path_error", error, "mm", "medium", media},
        {"channels/mua", "absorption coefficient", "1/mm", "medium", media},
        {"channels/mus", "scattering coefficient", "1/mm", "medium", media},
        {"channels/wavelength", "wavelength", "nm", NULL,
         *whole->sensitivity.wavelengths.values > 0},
        {"channels/separation", "distance from the source to the detector", "mm", NULL, 1}};
    for (Figure i = 0; i < FIGURES; i++) {
        Array array = channel_array(matrix, figures[i].name, TURBID_FLOAT64, figures[i].quantity,
                                    figures[i].units);
        array.rank += figures[i].axis != NULL;
        array.axes[1] = figures[i].axis;
        array.shape[1] = figures[i].size;
        if (figures[i].size && !(matrix->figures[i] = result_add(matrix->result, array, log)))
            return false;
    }
    return (!gates || add_time_axis(matrix->result, "channels/time", log)) &&
           (!media || add_counting_axis(matrix->result, "channels/medium", media, log));
}

static bool add_channels(Matrix *matrix, Log *log) {
    const Sensitivity *list = &matrix->whole->sensitivity;
    Result *result = matrix->result;
    uint32_t *sources = result_add(
        result, channel_array(matrix, "channels/source", TURBID_UINT32, "from 1", NULL), log);
    uint32_t *detectors = result_add(
        result, channel_array(matrix, "channels/detector", TURBID_UINT32, "from 1", NULL), log);
    matrix->photons = result_add(
        result, channel_array(matrix, "channels/photons", TURBID_UINT64, "launched photons", NULL),
        log);
    if (!sources || !detectors || !matrix->photons || !add_figures(matrix, log))
        return false;
    for (size_t i = 0; i < list->channel_count; i++) {
        sources[i] = list->channels[i].source + 1;
        detectors[i] = list->channels[i].detector + 1;
        matrix->figures[SEPARATION][i] = list->separation_mm[i];
        if (matrix->figures[WAVELENGTH])
            matrix->figures[WAVELENGTH][i] = list->wavelengths.values[list->channels[i].wavelength];
    }
    return true;
}

static void note_ratio(const Matrix *matrix, Figure figure, size_t at, Batched sum,
                       const Divisor *divisor, double unit) {
    if (!matrix->figures[figure])
        return;
    bool dark = divisor->total == 0;
    matrix->figures[figure][at] = dark ? NAN : ratio(&sum, divisor) * unit;
    matrix->figures[figure + 1][at] = dark ? NAN : ratio_error(&sum, divisor) * unit;
}

/* The phasors are turned so that their sum is real. The spread of their real parts is then that of
 * the amplitude, and the spread of their imaginary parts over the amplitude is that of the phase.
 */
static void note_phasor(const Matrix *matrix, const Tally *tally, uint32_t detector, size_t row,
                        double mean_time) {
    Batched real = sum_reading(tally, 0, detector, tally->shape.places.phasors);
    Batched imaginary = sum_reading(tally, 0, detector, tally->shape.places.phasors + 1);
    double lag = atan2(-cell_value(imaginary.total), cell_value(real.total));
    Batched along = combined(cos(lag), real, -sin(lag), imaginary);
    Divisor launched = launched_for(tally, 0), amplitude = divisor_of(along);
    note_ratio(matrix, AMPLITUDE, row, along, &launched, 1);
    note_ratio(matrix, PHASE, row, combined(sin(lag), real, cos(lag), imaginary), &amplitude, 1);
    /* Of the lags that differ by whole turns, this is the nearest to that of the mean time. */
    double guess = 2 * M_PI * matrix->whole->scene.frequency * mean_time;
    if (along.total)
        matrix->figures[PHASE][row] = guess + remainder(lag - guess, 2 * M_PI);
}

static void note_figures(const Matrix *matrix, const Scene *scene, const Tally *tally,
                         uint32_t detector, size_t row) {
    const TallyShape *shape = &tally->shape;
    Batched weight = sum_reading(tally, 0, detector, READING_WEIGHT);
    Divisor launched = launched_for(tally, 0);
    Divisor detected = divisor_of(weight);
    matrix->photons[row] = tally->photons;
    note_ratio(matrix, READING, row, weight, &launched, 1);
    for (uint32_t gate = 0; gate < matrix->gates; gate++)
        note_ratio(matrix, CURVE, row * matrix->gates + gate,
                   sum_reading(tally, 0, detector, READING_GATES + gate), &launched, 1);
    for (uint32_t i = 0; i < matrix->media && i < shape->media; i++) {
        size_t at = row * matrix->media + i;
        note_ratio(matrix, MEAN_PATH, at,
                   sum_reading(tally, 0, detector, READING_GATES + shape->gates + i), &detected,
                   scene->voxel_mm);
        matrix->figures[MEDIUM_MUA][at] = scene->media[i + 1].mua;
        matrix->figures[MEDIUM_MUS][at] = scene->media[i + 1].mus;
    }
    if (shape->places.phasors == shape->places.moments)
        return;
    Batched time = sum_reading(tally, 0, detector, shape->places.moments);
    note_ratio(matrix, MEAN_TIME, row, time, &detected, TIME_UNIT);
    if (matrix->figures[PHASE])
        note_phasor(matrix, tally, detector, row, ratio(&time, &detected) * TIME_UNIT);
}

static void add_energy(Result *result, const Tally *tally) {
    double *energy = result->total.energy;
    for (Account account = 0; account < ACCOUNTS; account++)
        energy[account] +=
            cell_value(sum_account(tally, 0, account).total) * tally->shape.weight_unit;
    result->total.absorbed_fraction = energy[ENERGY_ABSORBED] / energy[ENERGY_LAUNCHED];
    result->missed_rays += (uint64_t)sum_account(tally, 0, COUNT_MISSED_RAYS).total;
    result->photons += tally->photons;
}

/* ---- Cut voxels ---- */

/* A true surface gives a voxel slivers of other media than its label's. Each sliver's part of the
 * derivative goes to the nearest voxel of its own label, so that the labels sum the matrix to the
 * derivatives by their media. */
typedef struct {
    size_t from, to[2]; /* in a part's box */
    float share[2];
} Handover;

static size_t place_in_box(const Mesh *box, const int64_t at[3]) {
    size_t place = 0;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t within = at[axis] - box->first[axis];
        if (within < 0 || within >= box->extent[axis])
            return SIZE_MAX;
        place = place * box->extent[axis] + (size_t)within;
    }
    return place;
}

/* Among a voxel and its 26 neighbours. The voxel itself if none has the label. */
static size_t nearest_with_label(const Volume *volume, const Mesh *box, const int64_t at[3],
                                 uint32_t label) {
    size_t found = place_in_box(box, at);
    for (int i = 0, least = 4; i < 27; i++) {
        const int step[3] = {i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1};
        const int64_t next[3] = {at[0] + step[0], at[1] + step[1], at[2] + step[2]};
        int distance = abs(step[0]) + abs(step[1]) + abs(step[2]);
        if (distance < least && volume_label_at(volume, next) == label &&
            place_in_box(box, next) != SIZE_MAX) {
            least = distance;
            found = place_in_box(box, next);
        }
    }
    return found;
}

/* False if the voxel is outside the box. */
static bool plan_handover(const Volume *volume, const Mesh *box, const Cut *cut, Handover *plan) {
    const uint32_t *size = volume->size;
    const int64_t at[3] = {cut->voxel % size[0], cut->voxel / size[0] % size[1],
                           cut->voxel / size[0] / size[1]};
    plan->from = place_in_box(box, at);
    if (plan->from == SIZE_MAX)
        return false;
    for (int side = 0; side < 2; side++)
        plan->to[side] = is_tissue(cut->label[side])
                             ? nearest_with_label(volume, box, at, cut->label[side])
                             : plan->from;
    /* No light travels in the outside, and what travels in a cavity is of no medium. */
    double first = cut->label[0] && cut->label[1] ? side_share(cut->field, 0) : cut->label[0] != 0;
    for (int side = 0; side < 2; side++)
        plan->share[side] = is_tissue(cut->label[side]) ? (float)(side ? 1 - first : first) : 0;
    return true;
}

/* ---- From a part's tally to rows ---- */

typedef struct {
    Matrix *matrix;
    const SensitivityPart *part;
    const Scene *scene;
    const Tally *tally;
    Handover *handovers;
    size_t handover_count;
    atomic_bool short_of_memory;
} Harvest;

/* One of a detector's volumes, added over some gates. */
typedef struct {
    uint32_t detector, first_gate, end_gate, part;
} Selection;

/* `sums` has room for the bins, and then for what each cut voxel hands over. */
static void add_up(const Harvest *harvest, Selection volume, float *sums) {
    enum { STRETCH = 256 };
    size_t bins = harvest->tally->shape.bins;
    memset(sums, 0, bins * sizeof *sums);
    for (uint32_t gate = volume.first_gate; gate < volume.end_gate; gate++) {
        const Cell *cells = tally_volume(harvest->tally, 0, volume.detector, gate, volume.part);
        for (size_t first = 0; first < bins; first += STRETCH) {
            size_t end = first + STRETCH < bins ? first + STRETCH : bins;
            if (!all_zeros(cells + first, (end - first) * sizeof *cells))
                for (size_t bin = first; bin < end; bin++)
                    sums[bin] += (float)cell_value(cells[bin]);
        }
    }
    float *given = sums + bins;
    const Handover *plan = harvest->handovers;
    for (size_t i = 0; i < harvest->handover_count; i++) {
        given[i] = sums[plan[i].from];
        sums[plan[i].from] = 0;
    }
    for (size_t i = 0; i < 2 * harvest->handover_count; i++)
        sums[plan[i / 2].to[i % 2]] += given[i / 2] * plan[i / 2].share[i % 2];
}

/* Takes a bin from one mesh to another of the same bins, which must both hold it. */
typedef struct {
    uint32_t from[2], to[2]; /* bins along x and y */
    uint32_t shift;          /* modulo 2^32 */
} Renumbering;

static Renumbering renumbering(const Mesh *from, const Mesh *to, const uint32_t edges[3]) {
    Renumbering way = {
        {bins_along(from, 0), bins_along(from, 1)}, {bins_along(to, 0), bins_along(to, 1)}, 0};
    for (int axis = 2; axis >= 0; axis--)
        way.shift = way.shift * bins_along(to, axis) +
                    (uint32_t)(((int64_t)from->first[axis] - to->first[axis]) / edges[axis]);
    return way;
}

static uint32_t renumbered(Renumbering way, uint32_t bin) {
    uint32_t x = bin % way.from[0], line = bin / way.from[0];
    return way.shift + x + way.to[0] * (line % way.from[1] + way.to[1] * (line / way.from[1]));
}

/* Lists the bins that a row's light has crossed, apart from cavities. */
static bool list_bins(const Harvest *harvest, const float *paths, Row *row) {
    const Mesh *whole = &harvest->matrix->mesh;
    Renumbering to_whole = renumbering(&harvest->tally->shape.mesh, whole, whole->bin);
    const uint8_t *kinds = harvest->matrix->result->grid.volume.surface.kinds;
    size_t bins = harvest->tally->shape.bins, lit = 0;
    for (size_t bin = 0; bin < bins; bin++)
        lit += paths[bin] != 0;
    row->bins = calloc(lit + 1, sizeof *row->bins);
    for (uint32_t bin = 0; row->bins && bin < bins; bin++) {
        if (paths[bin] == 0)
            continue;
        uint32_t found = row->bins[row->count] = renumbered(to_whole, bin);
        row->count += !kinds || kinds[found] != VOXEL_CAVITY;
    }
    return row->bins != NULL;
}

/* Photons that cannot scatter in a medium tell nothing of what scattering there would do. */
static bool is_clear(const Harvest *harvest, uint32_t bin) {
    const BinnedGrid *grid = &harvest->matrix->result->grid;
    return tissue_medium(harvest->scene, grid->typical ? grid->typical[bin] : bin).mus == 0;
}

/* Turns <q t>, or the two parts of <q exp(i omega t)>, into derivatives. */
static void finish_weighted(const Harvest *harvest, size_t channel, int by) {
    double *const *figures = harvest->matrix->figures;
    const Row *row = &harvest->matrix->rows[channel];
    if (harvest->part->weighting == WEIGHT_BY_TIME) {
        for (size_t i = 0; i < row->count; i++)
            row->values[OF_MEAN_TIME][by][i] -=
                (float)figures[MEAN_TIME][channel] * row->values[OF_READING][by][i];
        return;
    }
    double complex per_phasor = figures[READING][channel] / figures[AMPLITUDE][channel] *
                                cexp(-I * figures[PHASE][channel]);
    float *real = row->values[OF_AMPLITUDE][by], *imaginary = row->values[OF_PHASE][by];
    for (size_t i = 0; i < row->count; i++) {
        double complex derivative = (real[i] + I * imaginary[i]) * per_phasor;
        real[i] = (float)creal(derivative);
        imaginary[i] = (float)cimag(derivative);
    }
}

/* Fills a row with the means of the tally's volumes over the light that gives `reading`. */
static bool fill_row(const Harvest *harvest, Selection volume, uint32_t reading, Row *row,
                     float *sums) {
    const TallyShape *shape = &harvest->tally->shape;
    Weighting weighting = harvest->part->weighting;
    double weight = cell_value(sum_reading(harvest->tally, 0, volume.detector, reading).total);
    const Mesh *whole = &harvest->matrix->mesh;
    Renumbering to_box = renumbering(whole, &shape->mesh, whole->bin);
    bool ok = true;
    for (volume.part = 0; ok && weight != 0 && volume.part < shape->parts; volume.part++) {
        bool plain = weighting == WEIGHT_PLAINLY, phased = weighting == WEIGHT_BY_PHASE;
        int by = plain ? (int)volume.part : harvest->part->by_mus;
        Measure measure = plain ? OF_READING : phased ? OF_AMPLITUDE + volume.part : OF_MEAN_TIME;
        /* Only the phased path is tallied with its sign. */
        double scale = (by == MUA && !phased ? -1 : 1) * harvest->scene->voxel_mm *
                       shape->volume_units[plain ? by : 0] / (weight * shape->weight_unit);
        add_up(harvest, volume, sums);
        ok = row->bins || list_bins(harvest, sums, row);
        float *values = row->values[measure][by] = malloc((row->count + 1) * sizeof *values);
        ok = ok && values;
        for (size_t i = 0; ok && i < row->count; i++) {
            double sum = sums[renumbered(to_box, row->bins[i])];
            values[i] = by == MUS && is_clear(harvest, row->bins[i]) ? NAN : (float)(sum * scale);
        }
    }
    return ok;
}

/* The tasks of each detector are its whole reading, and then its gates. */
static uint32_t tasks_per_detector(const Harvest *harvest) {
    return 1 + (harvest->part->weighting == WEIGHT_PLAINLY ? harvest->matrix->gates : 0);
}

static void harvest_row(void *shared, size_t task) {
    Harvest *harvest = shared;
    const Matrix *matrix = harvest->matrix;
    uint32_t detector = (uint32_t)(task / tasks_per_detector(harvest));
    uint32_t gate = (uint32_t)(task % tasks_per_detector(harvest));
    size_t channel = harvest->part->rows[detector];
    float *sums = malloc((harvest->tally->shape.bins + harvest->handover_count) * sizeof *sums);
    bool ok =
        sums && (gate ? fill_row(harvest, (Selection){detector, gate - 1, gate, 0},
                                 READING_GATES + gate - 1,
                                 &matrix->gate_rows[channel * matrix->gates + gate - 1], sums)
                      : fill_row(harvest, (Selection){detector, 0, harvest->tally->shape.gates, 0},
                                 READING_WEIGHT, &matrix->rows[channel], sums));
    free(sums);
    if (!ok)
        harvest->short_of_memory = true;
    else if (harvest->part->weighting != WEIGHT_PLAINLY)
        finish_weighted(harvest, channel, harvest->part->by_mus);
}

static double channel_bytes(const Matrix *matrix, size_t channel) {
    double coefficients = 1 + matrix->whole->sensitivity.scattering, measures = 0, gated = 0;
    for (Measure measure = 0; measure < MEASURES; measure++)
        measures += is_wanted(matrix->whole, measure);
    for (uint32_t gate = 0; gate < matrix->gates; gate++)
        gated += (double)matrix->gate_rows[channel * matrix->gates + gate].count;
    double count = (double)matrix->rows[channel].count;
    return (count + gated) * sizeof(uint32_t) +
           (count * measures + gated) * coefficients * sizeof(float);
}

/* Only the light tells a row's size. Those to come are taken to be as small as the smallest so far,
 * which refuses a hopeless job after its first part. The runs need the other half of the memory. */
static bool matrix_fits(Matrix *matrix, const SensitivityPart *part, Log *log) {
    for (uint32_t i = 0; i < part->row_count; i++, matrix->channels_done++) {
        double bytes = channel_bytes(matrix, part->rows[i]);
        matrix->bytes += bytes;
        matrix->least_bytes = matrix->channels_done ? fmin(matrix->least_bytes, bytes) : bytes;
    }
    size_t channels = matrix->whole->sensitivity.channel_count;
    double bytes = matrix->bytes + matrix->least_bytes * (double)(channels - matrix->channels_done);
    double room = (double)physical_memory() / 2;
    return bytes <= room ||
           fail(log, TURBID_NO_MEMORY,
                "by %zu of its %zu channels the sensitivity matrix needs %.3g GB or more, and it "
                "may have %.3g GB, half of this job's memory; Session.Binning makes it smaller, "
                "and --srcid K gives one source's rows",
                matrix->channels_done, channels, bytes / 1e9, room / 1e9);
}

bool matrix_take(Matrix *matrix, const SensitivityPart *part, const Simulation *run,
                 const Tally *tally, Log *log) {
    const Volume *volume = &run->scene.volume;
    const uint32_t *edges = matrix->mesh.bin;
    size_t cuts = edges[0] == 1 && edges[1] == 1 && edges[2] == 1 ? volume->surface.cut_count : 0;
    Harvest harvest = {matrix,
                       part,
                       &run->scene,
                       tally,
                       allocate(log, cuts + 1, sizeof(Handover), "the cut voxels"),
                       0,
                       false};
    if (!harvest.handovers)
        return false;
    for (size_t i = 0; i < cuts; i++)
        harvest.handover_count +=
            plan_handover(volume, &tally->shape.mesh, &volume->surface.cuts[i],
                          &harvest.handovers[harvest.handover_count]);
    if (part->weighting == WEIGHT_PLAINLY) {
        add_energy(matrix->result, tally);
        for (uint32_t i = 0; i < part->row_count; i++)
            note_figures(matrix, &run->scene, tally, i, part->rows[i]);
    }
    parallel_for((size_t)part->row_count * tasks_per_detector(&harvest), 0, harvest_row, &harvest);
    free(harvest.handovers);
    if (harvest.short_of_memory)
        return fail(log, TURBID_NO_MEMORY,
                    "out of memory for the sensitivity matrix; Session.Binning makes it smaller");
    return part->weighting != WEIGHT_PLAINLY || matrix_fits(matrix, part, log);
}

/* ---- What a box leaves out ---- */

typedef struct {
    const Volume *volume;
    const Tally *tally;
    double *outside; /* of each detector */
} Audit;

/* A cavity has no partial path. */
static void audit_detector(void *shared, size_t detector) {
    const Audit *audit = shared;
    const TallyShape *shape = &audit->tally->shape;
    const Surface *surface = &audit->volume->surface;
    Cell all = 0, inside = 0;
    for (uint32_t i = 0; i < shape->media; i++)
        all += sum_reading(audit->tally, 0, (uint32_t)detector, READING_GATES + shape->gates + i)
                   .total;
    for (uint32_t gate = 0; gate < shape->gates; gate++) {
        const Cell *cells = tally_volume(audit->tally, 0, detector, gate, 0);
        for (size_t bin = 0; bin < shape->bins; bin++)
            if (cells[bin] &&
                !(surface->has_cavity &&
                  surface->kinds[first_voxel_of_bin(&shape->mesh, audit->volume->size, bin)] ==
                      VOXEL_CAVITY))
                inside += cells[bin];
    }
    if (all)
        audit->outside[detector] = 1 - cell_value(inside) * shape->volume_units[0] /
                                           (cell_value(all) * shape->weight_unit);
}

double path_outside_box(const Simulation *run, const Tally *tally) {
    Audit audit = {&run->scene.volume, tally, calloc(tally->shape.detectors, sizeof(double))};
    if (!audit.outside)
        return 1;
    parallel_for(tally->shape.detectors, 0, audit_detector, &audit);
    double most = 0;
    for (uint32_t i = 0; i < tally->shape.detectors; i++)
        most = fmax(most, audit.outside[i]);
    free(audit.outside);
    return most;
}

/* ---- The whole ---- */

Matrix *matrix_new(const Simulation *whole, Log *log) {
    Matrix *matrix = allocate(log, 1, sizeof *matrix, "the sensitivity matrix");
    if (!matrix)
        return NULL;
    const Scene *scene = &whole->scene;
    size_t channels = whole->sensitivity.channel_count;
    *matrix = (Matrix){.whole = whole,
                       .mesh = mesh_on(whole->tallies.mesh, scene->volume.size),
                       .gates = whole->sensitivity.gates ? whole->tallies.gates : 0,
                       .media = scene->volume.labelled ? scene->media_count - 1 : 0};
    matrix->rows = allocate(log, channels * (1 + matrix->gates), sizeof(Row), "the channels");
    matrix->gate_rows = matrix->rows ? matrix->rows + channels : NULL;
    if (matrix->rows && (matrix->result = result_of_domain(whole, log)) &&
        add_channels(matrix, log))
        return matrix;
    matrix_free(matrix);
    return NULL;
}

void matrix_free(Matrix *matrix) {
    if (!matrix)
        return;
    size_t rows = matrix->whole->sensitivity.channel_count * (1 + matrix->gates);
    for (size_t i = 0; matrix->rows && i < rows; i++) {
        free(matrix->rows[i].bins);
        for (int k = 0; k < MEASURES * COEFFICIENTS; k++)
            free(matrix->rows[i].values[k / COEFFICIENTS][k % COEFFICIENTS]);
    }
    free(matrix->rows);
    result_free(matrix->result);
    free(matrix);
}

/* Rows in compressed sparse form: row i has the entries from start[i] to before start[i + 1]. */
typedef struct {
    const char *start, *voxel;
    const char *values[MEASURES][COEFFICIENTS];
} SparseNames;

static Array entries(const char *name, turbid_type type, size_t count, const char *quantity,
                     const char *units) {
    return (Array){.name = name,
                   .type = type,
                   .rank = 1,
                   .shape = {count},
                   .axes = {"entry"},
                   .quantity = quantity,
                   .units = units};
}

/* Each row is freed as it is copied, so that the matrix is never held twice. */
static bool add_sparse(Matrix *matrix, const SparseNames *names, Row *rows, size_t count,
                       Log *log) {
    static const char *const meanings[MEASURES][COEFFICIENTS + 1] = {
        {"d ln(reading) / d mua", "d ln(reading) / d mus", "mm"},
        {"d mean time / d mua", "d mean time / d mus", "s mm"},
        {"d ln(amplitude) / d mua", "d ln(amplitude) / d mus", "mm"},
        {"d phase lag / d mua", "d phase lag / d mus", "rad mm"}};
    Result *result = matrix->result;
    Array bounds = entries(names->start, TURBID_UINT64, count + 1, "a row's first entry", NULL);
    bounds.axes[0] = "row_bound";
    uint64_t *start = result_add(result, bounds, log);
    for (size_t i = 0; start && i < count; i++)
        start[i + 1] = start[i] + rows[i].count;
    size_t total = start ? start[count] : 0;
    uint32_t *voxels = result_add(
        result,
        entries(names->voxel, TURBID_UINT32, total, "place in labels, x fastest, from 0", NULL),
        log);
    if (!start || !voxels)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].count)
            memcpy(voxels + start[i], rows[i].bins, rows[i].count * sizeof *voxels);
        free(rows[i].bins);
        rows[i].bins = NULL;
    }
    for (int k = 0; k < MEASURES * COEFFICIENTS; k++) {
        Measure measure = k / COEFFICIENTS;
        int by = k % COEFFICIENTS;
        if (!names->values[measure][by] || !is_wanted(matrix->whole, measure) ||
            (by == MUS && !matrix->whole->sensitivity.scattering))
            continue;
        float *values = result_add(result,
                                   entries(names->values[measure][by], TURBID_FLOAT32, total,
                                           meanings[measure][by], meanings[measure][COEFFICIENTS]),
                                   log);
        if (!values)
            return false;
        for (size_t i = 0; i < count; i++) {
            if (rows[i].count)
                memcpy(values + start[i], rows[i].values[measure][by],
                       rows[i].count * sizeof *values);
            free(rows[i].values[measure][by]);
            rows[i].values[measure][by] = NULL;
        }
    }
    return true;
}

static bool warn_of_dark_channels(const Matrix *matrix, Log *log) {
    const Sensitivity *list = &matrix->whole->sensitivity;
    size_t dark = 0, first = 0;
    for (size_t i = 0; i < list->channel_count; i++)
        if (matrix->figures[READING][i] == 0 && !dark++)
            first = i;
    return !dark ||
           warn(log,
                "no light reached %zu of the %zu channels, whose rows are empty; the first "
                "is from source %u to detector %u, %.3g mm away",
                dark, list->channel_count, list->channels[first].source + 1,
                list->channels[first].detector + 1, list->separation_mm[first]);
}

Result *matrix_result(Matrix *matrix, const RunFacts *facts, Log *log) {
    static const SparseNames whole = {
        "sensitivity/start",
        "sensitivity/voxel",
        {{"sensitivity/d_mua", "sensitivity/d_mus"},
         {"sensitivity/mean_time_d_mua", "sensitivity/mean_time_d_mus"},
         {"sensitivity/amplitude_d_mua", "sensitivity/amplitude_d_mus"},
         {"sensitivity/phase_d_mua", "sensitivity/phase_d_mus"}}};
    static const SparseNames gated = {
        "gates/start", "gates/voxel", {{"gates/d_mua", "gates/d_mus"}}};
    Result *result = matrix->result;
    size_t channels = matrix->whole->sensitivity.channel_count;
    if (!add_sparse(matrix, &whole, matrix->rows, channels, log) ||
        (matrix->gates &&
         !add_sparse(matrix, &gated, matrix->gate_rows, channels * matrix->gates, log)) ||
        !result_note_facts(result, facts, log) || !result_warn(result, log) ||
        !warn_of_dark_channels(matrix, log))
        return NULL;
    matrix->result = NULL;
    return result;
}
