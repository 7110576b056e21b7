/* A result as pmcx lays it out: x first, lengths in voxels, and the photons in one table of floats.
 */
#include "compat/pmcx.h"

#include "compat/layouts.h"
#include "input/reader.h"
#include "transport/replay.h"

#include <float.h>
#include <stdio.h>

typedef struct {
    turbid_fields *fields;
    const Result *result;
    const Scene *scene;
    bool split;  /* as mcxlab returns it */
    double gain; /* on every weight that is not normalised; see entry_gain */
    Log *log;
} Layout;

/* ---- The list ---- */

void *field_memory(turbid_fields *fields, size_t count, size_t size, Log *log) {
    if (fields->block_count == MAX_FIELDS) {
        log_error(log, TURBID_BAD_INPUT, "there are more than %d arrays", MAX_FIELDS);
        return NULL;
    }
    return fields->blocks[fields->block_count++] = allocate(log, count, size, "an array");
}

turbid_field *add_field(turbid_fields *fields, const char *name, turbid_type type, int rank,
                        const size_t *shape, const void *data, Log *log) {
    if (fields->count == MAX_FIELDS)
        log_error(log, TURBID_BAD_INPUT, "there are more than %d arrays", MAX_FIELDS);
    if (fields->count == MAX_FIELDS || !data)
        return NULL;
    char *own_name = fields->names[fields->count];
    (void)snprintf(own_name, FIELD_NAME_BYTES, "%s", name);
    turbid_field *field = &fields->items[fields->count++];
    *field = (turbid_field){.name = own_name, .type = type, .rank = rank, .data = data};
    size_t stride = type_bytes(type);
    for (int axis = 0; axis < rank; stride *= shape[axis++]) {
        field->shape[axis] = shape[axis];
        field->strides[axis] = (ptrdiff_t)stride;
    }
    return field;
}

static bool add_number(const Layout *layout, const char *name, double value) {
    double *copy = field_memory(layout->fields, 1, sizeof *copy, layout->log);
    if (copy)
        *copy = value;
    return add_field(layout->fields, name, TURBID_FLOAT64, 0, NULL, copy, layout->log);
}

/* ---- Weights ---- */

static bool has_uniform_weights(const Scene *scene) {
    SourceType type = scene->sources[0].type;
    return type != SOURCE_PATTERN && type != SOURCE_PATTERN3D && type != SOURCE_FOURIER &&
           type != SOURCE_FOURIERX && type != SOURCE_FOURIERX2D;
}

/* In pmcx light enters whole unless isspecular is given, so scripts take a photon's weight at entry
 * for 1, and divide by energytot or nphoton as they please. All of that stays right if the source
 * is taken to be brighter by just what the surface reflects. */
static double entry_gain(const Result *result, const Input *input) {
    const Scene *scene = &result->simulation->scene;
    double entered = result->total.energy[ENERGY_LAUNCHED];
    double reflected = result->total.energy[ENERGY_SPECULAR];
    if (member_at(input->document, "Session.DoSpecular") || reflected == 0 || entered == 0)
        return 1;
    if (!has_uniform_weights(scene) || replay_wanted(result->simulation))
        return 1 + reflected / entered;
    /* A ray that is reflected whole is drawn again, and is not one of nphoton. */
    double emitted = 0;
    for (uint32_t i = 0; i < scene->source_count; i++) {
        uint64_t photons = (result->photons + scene->source_count - 1 - i) / scene->source_count;
        emitted += scene->sources[i].weight * (double)photons;
    }
    return emitted / entered;
}

/* ---- Volumes ---- */

/* Scaled, and with `fold` patterns moved from the slowest axis to the fastest. */
static void copy_volume(const Array *array, size_t fold, double scale, float *to) {
    const float *from = array->data;
    size_t each = array_elements(array) / fold;
    for (size_t pattern = 0; pattern < fold; pattern++)
        for (size_t i = 0; i < each; i++, from++)
            if (*from != 0)
                to[i * fold + pattern] = (float)(*from * scale);
}

static const Array *imaginary_part(const Result *result, const Array *real) {
    char name[FIELD_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s_imag", real->name);
    return result_find(result, name);
}

/* From [source, gate, z, y, x] to [x, y, z, gate], then detector and source where they vary. */
static bool add_volume(const Layout *layout, const char *name, const Array *real, double scale) {
    const Array *imaginary = imaginary_part(layout->result, real);
    size_t sources = layout->result->shape.emitters, detectors = real->shape[0] / sources;
    bool shared = layout->scene->pattern_count > 1;
    /* mcxlab unfolds what run has folded into the first axis. */
    size_t fold = shared && !layout->split ? sources : 1;
    size_t shape[6] = {real->shape[4] * fold, real->shape[3], real->shape[2],
                       real->shape[1],        detectors,      sources / fold};
    int rank = shape[5] > 1 ? 6 : detectors > 1 ? 5 : 4;
    if (shared && rank == 6 && detectors == 1)
        shape[--rank - 1] = sources;
    /* A replay's imaginary part follows its real part along the sixth axis. */
    bool stacked = imaginary && strcmp(real->name, "jacobian") == 0;
    if (stacked) {
        rank = 6;
        shape[4] = detectors;
        shape[5] *= 2;
    }
    const float *parts[2] = {real->data, imaginary ? imaginary->data : NULL};
    if (stacked || fold > 1 || scale != 1) {
        size_t count = array_elements(real);
        float *copy =
            field_memory(layout->fields, count, (imaginary ? 2 : 1) * sizeof *copy, layout->log);
        if (!copy)
            return false;
        copy_volume(real, fold, scale, copy);
        if (imaginary)
            copy_volume(imaginary, fold, scale, copy + count);
        parts[0] = copy;
        parts[1] = imaginary && !stacked ? copy + count : NULL;
    }
    turbid_field *field =
        add_field(layout->fields, name, TURBID_FLOAT32, rank, shape, parts[0], layout->log);
    if (field)
        field->imaginary = parts[1];
    return field;
}

/* [x, y, z, pair], named for the property that it is the derivative by. */
static bool add_adjoint_jacobian(const Layout *layout, const Array *real) {
    static const char *const names[][2] = {
        {"mua", "jmua"}, {"diffusion", "jd"}, {"mus", "jmus"}, {"reduced_mus", "jmusp"}};
    const char *name = real->name;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(real->quantity, names[i][0]) == 0)
            name = names[i][1];
    const size_t shape[] = {real->shape[4], real->shape[3], real->shape[2], real->shape[0]};
    const Array *imaginary = imaginary_part(layout->result, real);
    turbid_field *field =
        add_field(layout->fields, name, TURBID_FLOAT32, 4, shape, real->data, layout->log);
    if (field && imaginary)
        field->imaginary = imaginary->data;
    return field;
}

/* The first volume is flux. Those that pmcx has no name for keep their own. */
static bool add_volumes(const Layout *layout) {
    const Result *result = layout->result;
    double raw = result->normalized || result->simulation->tallies.random_volume ? 1 : layout->gain;
    bool ok = true, first = true;
    for (const Array *array = result->arrays; ok && array < result->arrays + result->array_count;
         array++) {
        if (array->rank != 5 || strstr(array->name, "_imag"))
            continue;
        if (strcmp(array->axes[1], "window") == 0)
            ok = add_adjoint_jacobian(layout, array);
        else if (strcmp(array->name, "reflectance") == 0)
            ok = add_volume(layout, "dref", array,
                            result->simulation->output.normalize == 2 ? layout->gain : raw);
        else
            ok = add_volume(layout, first ? "flux" : array->name, array,
                            strstr(array->name, "relative_error") ? 1 : raw);
        first = false;
    }
    const Array *labels = result_find(result, "labels");
    const size_t shape[] = {labels->shape[2], labels->shape[1], labels->shape[0]};
    return ok &&
           add_field(layout->fields, "vol", labels->type, 3, shape, labels->data, layout->log);
}

/* ---- Tables of photons ---- */

typedef enum { AS_IS, TO_VOXELS, TO_GRID } Unit;

/* A group of columns, with a row of 32-bit words for each photon. */
typedef struct {
    const char *name; /* once it is split off; NULL if it is not */
    turbid_type type;
    size_t width;
    const void *words;
    Unit unit;
} Group;

enum { MAX_GROUPS = 8 };

typedef struct {
    Group groups[MAX_GROUPS];
    size_t group_count, width, rows;
} Columns;

static void add_group(Columns *table, Group group) {
    table->groups[table->group_count++] = group;
    table->width += group.width;
}

static void add_array_group(Columns *table, const char *name, const Array *array, Unit unit) {
    if (array)
        add_group(table, (Group){name, array->type, array->rank > 1 ? array->shape[1] : 1,
                                 array->data, unit});
}

/* [column, photon] in float32, in which counts keep their uint32 bits, as readers expect. Split, it
 * is `name`.data, beside a view [photon, column] of each group. */
static bool add_table(const Layout *layout, const char *name, const Columns *table) {
    float *values =
        field_memory(layout->fields, table->rows, table->width * sizeof *values, layout->log);
    char path[FIELD_NAME_BYTES];
    float *first = values, voxel_mm = (float)layout->scene->voxel_mm;
    for (const Group *group = table->groups; values && group < table->groups + table->group_count;
         first += group++->width) {
        for (size_t row = 0; row < table->rows; row++) {
            float *to = first + row * table->width;
            memcpy(to, (const float *)group->words + row * group->width, group->width * sizeof *to);
            for (size_t i = 0; group->unit != AS_IS && i < group->width; i++)
                to[i] /=
                    voxel_mm * (group->unit == TO_GRID ? (float)edge_of(layout->scene, (int)i) : 1);
        }
        if (!layout->split || !group->name)
            continue;
        (void)snprintf(path, sizeof path, "%s.%s", name, group->name);
        turbid_field *view =
            add_field(layout->fields, path, group->type, strcmp(group->name, "id") == 0 ? 1 : 2,
                      (size_t[]){table->rows, group->width}, first, layout->log);
        if (!view)
            return false;
        view->strides[0] = (ptrdiff_t)(table->width * sizeof *values);
        view->strides[1] = sizeof *values;
    }
    (void)snprintf(path, sizeof path, "%s%s", name, layout->split ? ".data" : "");
    return add_field(layout->fields, path, TURBID_FLOAT32, 2, (size_t[]){table->width, table->rows},
                     values, layout->log);
}

/* The detector, plus SOURCE_STRIDE x the source if several ran. A face is always -1. */
static bool add_detector_column(const Layout *layout, Columns *table) {
    const int32_t *detector = result_find(layout->result, "detected/detector")->data;
    const int32_t *source = result_find(layout->result, "detected/source")->data;
    bool several = layout->scene->source_count > 1;
    float *column = field_memory(layout->fields, table->rows, sizeof *column, layout->log);
    for (size_t i = 0; column && i < table->rows; i++)
        column[i] = (float)(detector[i] +
                            (several && detector[i] > 0 ? (int64_t)SOURCE_STRIDE * source[i] : 0));
    add_group(table, (Group){NULL, TURBID_FLOAT32, 1, column, AS_IS});
    if (!column || !layout->split)
        return column;
    return add_field(layout->fields, "detp.detid", TURBID_INT32, 1, &table->rows, detector,
                     layout->log) &&
           (!several || add_field(layout->fields, "detp.srcid", TURBID_INT32, 1, &table->rows,
                                  source, layout->log));
}

/* Each photon's weight at entry, from its weight at the exit and its paths. True if they differ,
 * as they do where rays meet the surface at several angles. */
static bool find_entry_weights(const Layout *layout, float *weights) {
    const Array *paths = result_find(layout->result, "detected/path");
    if (layout->gain == 1 || !has_uniform_weights(layout->scene) || !paths ||
        layout->scene->volume.property[PROPERTY_MUA])
        return false;
    const float *exit_weight = result_find(layout->result, "detected/weight")->data;
    const float *path = paths->data;
    double usual = layout->scene->sources[0].weight / layout->gain;
    bool differ = false;
    for (size_t i = 0; i < paths->shape[0]; i++) {
        double depth = 0;
        for (size_t m = 0; m < paths->shape[1]; m++)
            depth += layout->scene->media[m + 1].mua * *path++;
        /* Deeper than this, the weight at the exit no longer has the digits. */
        weights[i] = (float)(depth < 40 ? exit_weight[i] * exp(depth) : usual);
        differ |= fabs(weights[i] / usual - 1) > 2e-3 && depth < 10;
    }
    return differ;
}

/* w0 is all that pmcx's helpers multiply exp(-sum of mua x path) by. It is there if it was asked
 * for, or if leaving it out would be wrong. */
static bool add_weight_column(const Layout *layout, Columns *table) {
    const Result *result = layout->result;
    const Array *recorded = result_find(result, "detected/launch_weight");
    float *weights = field_memory(layout->fields, table->rows, sizeof *weights, layout->log);
    if (!weights)
        return false;
    double mean = result->total.energy[ENERGY_LAUNCHED] / (double)result->photons;
    for (size_t i = 0; i < table->rows; i++)
        weights[i] = recorded ? ((const float *)recorded->data)[i] : (float)mean;
    if (!recorded && !find_entry_weights(layout, weights) && detected_per_saved(result) == 1)
        return true;
    for (size_t i = 0; i < table->rows; i++)
        weights[i] = (float)(weights[i] * layout->gain * detected_per_saved(result));
    add_group(table, (Group){"w0", TURBID_FLOAT32, 1, weights, AS_IS});
    return true;
}

/* [byte, photon]. A file has its stamp in the header; here it rides in the seed's upper half. */
static bool add_seeds(const Layout *layout, const Array *seeds) {
    const Result *result = layout->result;
    uint32_t *words = field_memory(layout->fields, seeds->shape[0], SEED_BYTES, layout->log);
    if (!words)
        return false;
    memcpy(words, seeds->data, array_elements(seeds));
    if (result->stamp >> 31 && result->simulation->run.seed <= UINT32_MAX)
        for (size_t i = 0; i < seeds->shape[0]; i++)
            words[i * SEED_BYTES / sizeof *words + 1] = result->stamp;
    return add_field(layout->fields, "seeds", TURBID_UINT8, 2,
                     (size_t[]){SEED_BYTES, seeds->shape[0]}, words, layout->log);
}

static bool add_media_and_unit(const Layout *layout) {
    const size_t shape[] = {layout->scene->media_count, PROPERTIES};
    turbid_field *media = add_field(layout->fields, "detp.prop", TURBID_FLOAT64, 2, shape,
                                    layout->scene->media, layout->log);
    if (!media)
        return false;
    media->strides[0] = sizeof(Medium);
    media->strides[1] = sizeof(double);
    return add_number(layout, "detp.unitinmm", layout->scene->voxel_mm);
}

/* The letters of the table's columns, for callers that split it. */
static bool add_column_letters(const Layout *layout, bool has_weights) {
    static const char letters[] = "DSPMXVWI";
    unsigned columns =
        layout->result->simulation->tallies.columns | (has_weights ? COLUMN_LAUNCH_WEIGHT : 0);
    char *json = field_memory(layout->fields, sizeof letters + 2, 1, layout->log), *end = json;
    turbid_field *field =
        add_field(layout->fields, "savedetflag", TURBID_UINT8, 0, NULL, json, layout->log);
    if (!field || !json)
        return false;
    *end++ = '"';
    for (size_t bit = 0; letters[bit]; bit++)
        if (columns >> bit & 1)
            *end++ = letters[bit];
    *end = '"';
    field->json = json;
    return true;
}

static bool add_detected(const Layout *layout) {
    const Result *result = layout->result;
    const Array *seeds = result_find(result, "detected/seed");
    bool shared = layout->scene->pattern_count > 1;
    /* With shared patterns, w0 holds pixel numbers, and cannot make up for photons not kept. */
    if (!result->detected_saved || (shared && detected_per_saved(result) > 1))
        return true;
    Columns table = {.rows = result->detected_saved};
    if (result->simulation->tallies.columns & COLUMN_DETECTOR &&
        !add_detector_column(layout, &table))
        return false;
    add_array_group(&table, "nscat", result_find(result, "detected/scatters"), AS_IS);
    add_array_group(&table, "ppath", result_find(result, "detected/path"), TO_VOXELS);
    add_array_group(&table, "mom", result_find(result, "detected/momentum"), AS_IS);
    add_array_group(&table, "p", result_find(result, "detected/position"), TO_GRID);
    add_array_group(&table, "v", result_find(result, "detected/direction"), AS_IS);
    add_array_group(&table, "w0", result_find(result, "detected/pixel"), AS_IS);
    size_t width = table.width;
    if ((!shared && !add_weight_column(layout, &table)) ||
        !add_column_letters(layout, table.width > width))
        return false;
    add_array_group(&table, "s", result_find(result, "detected/stokes"), AS_IS);
    return !table.width ||
           (add_table(layout, "detp", &table) && (!seeds || add_seeds(layout, seeds)) &&
            (!layout->split || add_media_and_unit(layout)));
}

static bool add_trajectories(const Layout *layout) {
    const Result *result = layout->result;
    Columns table = {.rows = result->points_saved};
    if (!table.rows)
        return true;
    const uint64_t *photon = result_find(result, "trajectories/photon")->data;
    const uint32_t *source = result_find(result, "trajectories/source")->data;
    const float *weight = result_find(result, "trajectories/weight")->data;
    uint32_t *numbers = field_memory(layout->fields, table.rows, sizeof *numbers, layout->log);
    float *pairs = field_memory(layout->fields, table.rows, 2 * sizeof *pairs, layout->log);
    if (!numbers || !pairs)
        return false;
    for (size_t i = 0; i < table.rows; i++) {
        numbers[i] = (uint32_t)photon[i];
        pairs[2 * i] = (float)(weight[i] * layout->gain);
        pairs[2 * i + 1] = layout->scene->source_count > 1 ? (float)source[i] : 0;
    }
    add_group(&table, (Group){"id", TURBID_UINT32, 1, numbers, AS_IS});
    add_array_group(&table, "pos", result_find(result, "trajectories/position"), TO_GRID);
    add_group(&table, (Group){NULL, TURBID_FLOAT32, 2, pairs, AS_IS});
    add_array_group(&table, NULL, result_find(result, "trajectories/stokes"), AS_IS);
    return add_table(layout, "traj", &table);
}

/* ---- The rest ---- */

/* [property, label], as Mie theory gave them. */
static bool add_mie_media(const Layout *layout) {
    const size_t shape[] = {PROPERTIES, layout->scene->media_count};
    const double *media = result_find(layout->result, "media")->data;
    float *values = field_memory(layout->fields, shape[0] * shape[1], sizeof *values, layout->log);
    for (size_t i = 0; values && i < shape[0] * shape[1]; i++)
        values[i] = (float)media[i];
    return add_field(layout->fields, "prop", TURBID_FLOAT32, 2, shape, values, layout->log);
}

static bool add_statistics(const Layout *layout) {
    const Result *result = layout->result;
    const RunFacts *facts = &result->facts;
    const double *energy = result->total.energy;
    double *workload =
        field_memory(layout->fields, facts->device_count, sizeof *workload, layout->log);
    for (size_t i = 0; workload && i < facts->device_count; i++)
        workload[i] = (double)facts->devices[i].photons;
    bool normalized = result->volume_count && result->normalized;
    return add_number(layout, "stat.runtime", facts->transport_ms) &&
           add_field(layout->fields, "stat.nphoton", TURBID_UINT64, 0, NULL, &result->photons,
                     layout->log) &&
           add_number(layout, "stat.energytot", energy[ENERGY_LAUNCHED] * layout->gain) &&
           add_number(layout, "stat.energyabs", energy[ENERGY_ABSORBED] * layout->gain) &&
           add_number(layout, "stat.normalizer",
                      normalized ? result->normalizers[0] / layout->gain : 1) &&
           add_number(layout, "stat.unitinmm", layout->scene->voxel_mm) &&
           add_field(layout->fields, "stat.workload", TURBID_FLOAT64, 1, &facts->device_count,
                     workload, layout->log);
}

bool pmcx_check(const Simulation *simulation, unsigned options, Log *log) {
    /* The detector and the source share one float. */
    const uint32_t most_sources = (1u << FLT_MANT_DIG) / SOURCE_STRIDE - 1;
    const Tallies *tallies = &simulation->tallies;
    if (simulation->sensitivity.channel_count)
        return fail(log, TURBID_BAD_INPUT,
                    "pmcx's arrays have no place for Session.Sensitivity: call turbid.sensitivity, "
                    "or save an HDF5 file");
    if (cases_name(&simulation->scene))
        return fail(log, TURBID_BAD_INPUT,
                    "pmcx's arrays have no axis for %s: call turbid.simulate, or save an HDF5 file",
                    cases_name(&simulation->scene));
    if (tally_key(tallies))
        return fail(
            log, TURBID_BAD_INPUT,
            "pmcx's arrays have no place for %s: call turbid.simulate, or save an HDF5 file",
            tally_key(tallies));
    if (tallies->columns & COLUMN_LINEAGE)
        return fail(log, TURBID_BAD_INPUT, "detp has no column B (savedetflag)");
    if (options & TURBID_PMCX_SPLIT || !tallies->detect || !tallies->max_detected ||
        !(tallies->columns & COLUMN_DETECTOR) || simulation->scene.source_count <= most_sources)
        return true;
    return fail(log, TURBID_BAD_INPUT,
                "detp can tell %u sources apart, and there are %u; set maxdetphoton to 0 if the "
                "photons are not needed, or call turbid.mcxlab, or turbid(cfg) in MATLAB",
                most_sources, simulation->scene.source_count);
}

bool pmcx_lay_out(turbid_fields *fields, const Input *input, unsigned options, Log *log) {
    const Result *result = fields->result;
    const Layout layout = {.fields = fields,
                           .result = result,
                           .scene = &result->simulation->scene,
                           .split = options & TURBID_PMCX_SPLIT,
                           .gain = entry_gain(result, input),
                           .log = log};
    return add_volumes(&layout) && add_statistics(&layout) && add_detected(&layout) &&
           add_trajectories(&layout) && (!layout.scene->spheres || add_mie_media(&layout));
}
