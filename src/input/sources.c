/* Optode.Source, apart from its pattern. */
#include "input/reader.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Pi, with room for its rounding. */
#define HALF_TURN 3.15

static double length(const double v[3]) { return hypot(v[0], hypot(v[1], v[2])); }

static double read_focal_length(Field field) {
    double value = 0;
    if (cJSON_IsNull(field.json))
        (void)complain(field.log,
                       "%s, the focal length, is null, which writers put for NaN and for infinity; "
                       "write \"_NaN_\" (isotropic), \"-_Inf_\" (Lambertian) or 0 (collimated)",
                       field.path);
    else if (!json_number(field.json, &value) || (isfinite(value) && fabs(value) > MAX_MAGNITUDE))
        (void)refuse(field, "a focal length in voxels, \"_NaN_\", \"_Inf_\" or \"-_Inf_\"");
    return value == INFINITY ? 0 : value;
}

void read_direction(Field field, double direction[3], double *focal_length) {
    if (!list_length(field, 3, 4, "numbers"))
        return;
    const cJSON *item = field.json->child;
    for (size_t axis = 0; axis < 3; axis++, item = item->next)
        direction[axis] = number(entry(field, item, axis), ANY_SIZE);
    if (item)
        *focal_length = read_focal_length(entry(field, item, 3));
    double size = length(direction);
    if (size < 1 / MAX_MAGNITUDE)
        (void)refuse(field, "a direction, whose length is not zero");
    else if (fabs(size - 1) > 8 * DBL_EPSILON) /* so that a unit vector reads back unchanged */
        for (int axis = 0; axis < 3; axis++)
            direction[axis] /= size;
}

/* A key that holds one vector for all the sources, or one for each. */
typedef struct {
    Field field;
    const cJSON *next; /* NULL if there is one for all */
    size_t count;
} Column;

static Column column(Field source, const char *key) {
    Field field = child(source, key);
    if (!cJSON_IsArray(field.json) || !cJSON_IsArray(field.json->child))
        return (Column){field, NULL, 1};
    return (Column){field, field.json->child, list_length(field, 1, MAX_SOURCES, "vectors")};
}

static Field next_vector(Column *column, size_t index) {
    if (!column->next)
        return column->field;
    Field field = entry(column->field, column->next, column->count > 1 ? index : 0);
    if (column->count > 1)
        column->next = column->next->next;
    return field;
}

static bool is_count(double value) { return value >= 1 && value <= 1e9 && value == floor(value); }

static bool is_along(const double line[3], const double direction[3]) {
    double normal[3];
    for (int i = 0; i < 3; i++)
        normal[i] =
            line[(i + 1) % 3] * direction[(i + 2) % 3] - line[(i + 2) % 3] * direction[(i + 1) % 3];
    return length(normal) <= 1e-6 * length(line);
}

/* What Param1 must be, if it is not. */
static const char *param1_fault(const Source *source) {
    const double *a = source->param1;
    const double *b = source->param2;
    bool along = is_along(a, source->direction);
    switch (source->type) {
    case SOURCE_CONE:
        return a[0] >= 0 && a[0] < HALF_TURN ? NULL : "[half-angle], in radians from 0 to pi";
    case SOURCE_DISK:
    case SOURCE_RING:
        return a[0] >= 0 && a[1] >= 0 ? NULL : "[outer radius, inner radius], neither negative";
    case SOURCE_GAUSSIAN:
        return a[0] > 0 || (a[0] == 0 && a[1] == 0) ? NULL : "[waist radius above 0, wavelength]";
    case SOURCE_HYPERBOLOID:
        return a[0] >= 0 && a[2] > 0 ? NULL
                                     : "[waist radius, distance to it, Rayleigh range above 0]";
    case SOURCE_PATTERN:
        return is_count(a[3]) ? NULL : "[x, y, z of the first edge, its whole number of pixels]";
    case SOURCE_PENCILARRAY:
        return is_count(a[3]) ? NULL : "[x, y, z of the first edge, its whole number of beams]";
    case SOURCE_PATTERN3D:
        return is_count(a[0]) && is_count(a[1]) && is_count(a[2])
                   ? NULL
                   : "the pattern's three sizes, as whole numbers";
    case SOURCE_FOURIERX:
    case SOURCE_FOURIERX2D:
        return along ? "[x, y, z of an edge that is not along Dir, the other edge's length]" : NULL;
    case SOURCE_LINE:
        if (length(a) == 0)
            return "[x, y, z] of a line whose length is not zero";
        return b[0] > 0 && along ? "a line that is not along Dir, as Param2 gives a fan" : NULL;
    case SOURCE_SLIT:
        return (b[0] != 0 || b[1] != 0) && along
                   ? "a line that is not along Dir, as Param2 gives a spread"
                   : NULL;
    default:
        return NULL;
    }
}

/* The same for values that the kernel can draw from, but not as their writer means them. */
static const char *param1_slip(const Source *source) {
    const double *a = source->param1;
    if (source->type == SOURCE_ZGAUSSIAN && fabs(a[0]) >= HALF_TURN)
        return "[angular spread], in radians up to pi";
    if (source->type != SOURCE_DISK && source->type != SOURCE_RING)
        return NULL;
    if (a[1] > a[0])
        return "[outer radius, inner radius], the larger one first";
    if (fabs(a[3] - a[2]) >= 2 * HALF_TURN || (fmax(a[2], a[3]) <= 0 && a[2] != a[3]))
        return "two radii, then two azimuths in radians that span at most 2 pi and end above 0";
    return NULL;
}

/* MCX's own dumps hold leftover bits, even null, in the Param2 of these. */
static bool is_point(SourceType type) {
    return type == SOURCE_PENCIL || type == SOURCE_ISOTROPIC || type == SOURCE_CONE ||
           type == SOURCE_ARCSINE || type == SOURCE_ZGAUSSIAN;
}

static void read_params(Field first, Field second, bool recorded, Source *source) {
    if (!is_empty(first.json))
        (void)vector(first, 1, 4, ANY_SIZE, source->param1);
    if (!is_empty(second.json) && !is_point(source->type))
        (void)vector(second, 1, 4, ANY_SIZE, source->param2);
    bool array = source->type == SOURCE_PENCILARRAY;
    /* SIMPA asks for a single beam with counts of zero. */
    if (array && source->param1[3] == 0)
        source->param1[3] = 1;
    if (array && source->param2[3] == 0)
        source->param2[3] = 1;
    const char *fault = param1_fault(source);
    if (!fault && !recorded)
        fault = param1_slip(source);
    if (fault)
        (void)refuse(first, "%s, for the type %s", fault, SOURCE_NAMES[source->type]);
    if (source->type == SOURCE_LINE && source->param2[0] >= HALF_TURN && !recorded)
        (void)refuse(second, "[half-angle of the fan], in radians up to pi");
    if ((array || source->type == SOURCE_PATTERN) && !is_count(source->param2[3]))
        (void)refuse(second, "[x, y, z of the second edge, its whole number of %s]",
                     array ? "beams" : "pixels");
}

static double launch_weight(Field field, double weight) {
    if (weight != 0 && fabs(weight) < 1 / MAX_MAGNITUDE)
        (void)refuse(field, "given a launch weight of at least %g", 1 / MAX_MAGNITUDE);
    return weight != 0 ? weight : 1;
}

/* True if it gives a weight of 0. */
static bool read_position(Field field, double origin, Source *source) {
    double values[4] = {0};
    (void)vector(field, 3, 4, ANY_SIZE, values);
    for (int axis = 0; axis < 3; axis++)
        source->position[axis] = values[axis] - origin;
    source->weight = launch_weight(field, values[3]);
    return values[3] == 0 && cJSON_GetArraySize(field.json) == 4;
}

static SourceType read_type(Field field) {
    bool well = all_well(field.log);
    SourceType type = (SourceType)choice_or(field, SOURCE_NAMES, SOURCE_PENCIL);
    if (well && !all_well(field.log))
        log_error(field.log, TURBID_BAD_INPUT, "the specified source type is not supported: %s",
                  field.log->error);
    return type;
}

/* Without its parameters a source would shrink to a line or a pencil beam. */
static void check_size_suits_type(Field object, const Source *source) {
    SourceType type = source->type;
    Field first = child(object, "Param1");
    Field second = child(object, "Param2");
    if (is_empty(child(object, "Type").json) && length(source->param1) > 0)
        (void)refuse(child(object, "Type"),
                     "given beside Param1, which the default, a pencil beam, does not use");
    bool sized = !is_point(type) || type == SOURCE_CONE || type == SOURCE_ZGAUSSIAN;
    if (sized && is_empty(first.json))
        (void)refuse(first, "given, as the size of a %s source", SOURCE_NAMES[type]);
    bool shaped = type == SOURCE_PLANAR || type == SOURCE_FOURIER || type == SOURCE_FOURIERX ||
                  type == SOURCE_FOURIERX2D;
    if (shaped && is_empty(second.json))
        (void)refuse(second, "given for a %s source", SOURCE_NAMES[type]);
}

bool read_sources(Reader *reader) {
    enum { POS, DIR, PARAM1, PARAM2, COLUMNS };
    Simulation *simulation = reader->simulation;
    Provenance *given = simulation->provenance;
    Field object = reader->source;
    SourceType type = read_type(child(object, "Type"));
    Column columns[] = {column(object, "Pos"), column(object, "Dir"), column(object, "Param1"),
                        column(object, "Param2")};
    size_t count = 1;
    for (int i = 0; i < COLUMNS; i++) {
        if (count == 1)
            count = columns[i].count;
        else if (columns[i].count != 1 && columns[i].count != count)
            return refuse(columns[i].field, "one vector, or one for each of the %zu sources",
                          count);
    }
    if (!all_well(reader->log))
        return false;
    given->sources = allocate(reader->log, count, sizeof(Source), "the sources");
    if (!given->sources)
        return false;
    given->source_count = (uint32_t)count;
    size_t zero_weights = 0;
    for (size_t i = 0; i < count && all_well(reader->log); i++) {
        Source *source = &given->sources[i];
        source->type = type;
        zero_weights += read_position(next_vector(&columns[POS], i), reader->origin, source);
        read_direction(next_vector(&columns[DIR], i), source->direction, &source->focal_length);
        read_params(next_vector(&columns[PARAM1], i), next_vector(&columns[PARAM2], i),
                    reader->input->recorded, source);
    }
    check_size_suits_type(object, &given->sources[0]);
    Field weight = child(object, "Weight");
    double first_weight = number_or(weight, key_at(weight.path)->range, given->sources[0].weight);
    given->sources[0].weight = launch_weight(weight, first_weight);
    /* MCX reads a weight of 0 as 1, and its inputs pad every position with one. */
    if (first_weight == 0 || (zero_weights && zero_weights < count))
        return complain(reader->log,
                        "%s gives a source the weight 0; leave that source out to turn it off, or "
                        "give it the weight 1",
                        child(object, first_weight == 0 ? "Weight" : "Pos").path);

    simulation->provenance->source_id = (int)key_value(reader->document, "Optode.Source.ID");
    if (simulation->provenance->source_id > (int)count)
        return refuse(child(object, "ID"), "at most %zu, the number of sources", count);
    simulation->scene.angle_table = rising_table(child(object, "AngleInverseCDF"));
    return all_well(reader->log);
}

static bool append_detectors(Simulation *simulation, Log *log) {
    if (!simulation->scene.detector_count)
        return complain(log, "an adjoint run (an adjoint OutputType, or Optode.Source.ID -2) "
                             "needs an Optode.Detector");
    for (uint32_t i = 0; i < simulation->scene.detector_count; i++) {
        const Detector *detector = &simulation->scene.detectors[i];
        if (length(detector->direction) == 0 || detector->radius < 0)
            return complain(log,
                            "an adjoint run launches light from Optode.Detector[%u], so it needs a "
                            "Dir that points into the tissue, and an R that is not negative",
                            i);
        Source *source = &simulation->scene.sources[simulation->scene.source_count++];
        *source = (Source){.type = SOURCE_DISK,
                           .focal_length = detector->focal_length,
                           .weight = 1,
                           .param1 = {detector->radius}};
        memcpy(source->position, detector->position, sizeof source->position);
        memcpy(source->direction, detector->direction, sizeof source->direction);
    }
    simulation->scene.adjoint_sources = simulation->scene.detector_count;
    return true;
}

bool choose_sources(Reader *reader) {
    Simulation *simulation = reader->simulation;
    const Provenance *given = simulation->provenance;
    int id = simulation->provenance->source_id;
    bool adjoint = id == -2 || is_adjoint_output(simulation->tallies.output_type);
    uint32_t count = id > 0 ? 1 : given->source_count;
    simulation->scene.sources =
        allocate(reader->log, count + (adjoint ? simulation->scene.detector_count : 0),
                 sizeof(Source), "the sources");
    if (!simulation->scene.sources)
        return false;
    memcpy(simulation->scene.sources, given->sources + (id > 0 ? id - 1 : 0),
           count * sizeof(Source));
    simulation->scene.source_count = count;
    simulation->tallies.separate_sources = adjoint || (id == -1 && count > 1);
    return !adjoint || append_detectors(simulation, reader->log);
}
