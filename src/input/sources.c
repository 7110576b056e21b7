/* Optode.Source, apart from its pattern. */
#include "input/instruments.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* A key that holds one value for all the sources, or one for each. */
typedef struct {
    Field field;
    const cJSON *next; /* NULL if there is one for all */
    size_t count;
} Column;

static Column column(Field source, const char *key, bool of_vectors) {
    Field field = child(source, key);
    const cJSON *first = cJSON_IsArray(field.json) ? field.json->child : NULL;
    if (!first || (of_vectors && !cJSON_IsArray(first)))
        return (Column){field, NULL, 1};
    return (Column){field, first,
                    list_length(field, 1, MAX_SOURCES, of_vectors ? "vectors" : "numbers")};
}

static Field next_value(Column *column, size_t index) {
    if (!column->next)
        return column->field;
    Field field = entry(column->field, column->next, column->count > 1 ? index : 0);
    if (column->count > 1)
        column->next = column->next->next;
    return field;
}

static void read_params(const Reader *reader, Field first, Field second, Source *source,
                        SourceParameters *given) {
    const double *aspect =
        reader->scanner ? (const double[]){1, 1, 1} : reader->simulation->scene.aspect;
    bool recorded = reader->input->recorded;
    if (!is_empty(first.json))
        (void)vector(first, 1, 4, ANY_SIZE, given->first);
    /* MCX's own dumps hold leftover bits, even null, in the Param2 of a point source. */
    if (!is_empty(second.json) && !source_has(source->type, IS_POINT))
        (void)vector(second, 1, 4, ANY_SIZE, given->second);
    for (int i = 0; i < 4 && is_instrument(source->type); i++)
        if (given->first[i] != 0 || given->second[i] != 0)
            (void)refuse(given->first[i] != 0 ? first : second,
                         "left out, as the parameters of a %s source have names",
                         SOURCE_NAMES[source->type]);
    /* SIMPA asks for a single beam with counts of zero. */
    if (source->type == SOURCE_PENCILARRAY && given->first[3] == 0)
        given->first[3] = 1;
    if (source->type == SOURCE_PENCILARRAY && given->second[3] == 0)
        given->second[3] = 1;
    const char *fault = first_parameter_fault(source, given, aspect, recorded);
    if (fault)
        (void)refuse(first, "%s, for the type %s", fault, SOURCE_NAMES[source->type]);
    fault = second_parameter_fault(source, given, recorded);
    if (fault)
        (void)refuse(second, "%s", fault);
    name_parameters(source, given, aspect);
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
static void check_size_suits_type(Field object, SourceType type, const SourceParameters *given) {
    Field first = child(object, "Param1");
    Field second = child(object, "Param2");
    if (is_empty(child(object, "Type").json) && length(given->first) > 0)
        (void)refuse(child(object, "Type"),
                     "given beside Param1, which the default, a pencil beam, does not use");
    if (needs_first_parameter(type) && !is_instrument(type) && is_empty(first.json))
        (void)refuse(first, "given, as the size of a %s source", SOURCE_NAMES[type]);
    if (needs_second_parameter(type) && is_empty(second.json))
        (void)refuse(second, "given for a %s source", SOURCE_NAMES[type]);
}

enum { POS, DIR, PARAM1, PARAM2, FIRST_PART, COLUMNS = FIRST_PART + PARTS };

/* True if it has a weight of 0. */
static bool read_source(const Reader *reader, Column *columns, SourceType type, size_t index) {
    Provenance *given = reader->simulation->provenance;
    Source *source = &given->sources[index];
    Field fields[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        fields[i] = next_value(&columns[i], index);
    for (int i = FIRST_PART; i < COLUMNS; i++)
        if (columns[i].next && is_empty(fields[i].json))
            (void)refuse(fields[i], "given, like the rest of its list");
    *source = (Source){.type = type, .weight = 1};
    bool weightless = (type != SOURCE_MAP || !is_empty(fields[POS].json)) &&
                      read_position(fields[POS], optode_origin(reader), source);
    /* Snap aims it, but the edges of a source turn with its Dir. */
    bool aimed = reader->snap && !edges_in_parameters(type) && !is_embedded(type);
    if (!fields[DIR].json && (aimed || type == SOURCE_MAP))
        source->direction[2] = 1;
    else
        read_direction(fields[DIR], source->direction, &source->focal_length);
    read_params(reader, fields[PARAM1], fields[PARAM2], source, &given->parameters[index]);
    read_instrument(fields + FIRST_PART, type, &given->instruments[index]);
    return weightless;
}

bool read_sources(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Provenance *given = simulation->provenance;
    Field object = reader->source;
    SourceType type = read_type(child(object, "Type"));
    Column columns[COLUMNS] = {column(object, "Pos", true), column(object, "Dir", true),
                               column(object, "Param1", true), column(object, "Param2", true)};
    for (Part part = 0; part < PARTS; part++)
        columns[FIRST_PART + part] = column(object, PART_KEYS[part], part == PART_SIZE);
    size_t count = 1;
    for (int i = 0; i < COLUMNS; i++) {
        if (count == 1)
            count = columns[i].count;
        else if (columns[i].count != 1 && columns[i].count != count)
            return refuse(columns[i].field, "one %s, or one for each of the %zu sources",
                          i < FIRST_PART || i == FIRST_PART + PART_SIZE ? "vector" : "number",
                          count);
    }
    if (!all_well(reader->log))
        return false;
    given->sources = allocate(reader->log, count, sizeof(Source), "the sources");
    given->parameters = allocate(reader->log, count, sizeof(SourceParameters), "the sources");
    given->instruments = allocate(reader->log, count, sizeof(Instrument), "the sources");
    if (!given->sources || !given->parameters || !given->instruments)
        return false;
    given->source_count = (uint32_t)count;
    size_t zero_weights = 0;
    for (size_t i = 0; i < count && all_well(reader->log); i++)
        zero_weights += read_source(reader, columns, type, i);
    if (!reader->input->recorded)
        check_size_suits_type(object, type, given->parameters);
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
    Field power = child(object, "Power"), duration = child(object, "Duration");
    simulation->scene.power = number_or(power, key_at(power.path)->range, 0);
    simulation->scene.duration = number_or(duration, key_at(duration.path)->range, 0);
    simulation->scene.angle_table = rising_table(child(object, "AngleInverseCDF"));
    return all_well(reader->log);
}

static bool append_detectors(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    if (!simulation->scene.detector_count)
        return complain(log, "an adjoint run (an adjoint OutputType, or Optode.Source.ID -2) "
                             "needs an Optode.Detector");
    for (uint32_t i = 0; i < simulation->scene.detector_count; i++) {
        const Detector *detector = &simulation->scene.detectors[i];
        if ((length(detector->direction) == 0 && !reader->snap) || detector->radius < 0)
            return complain(log,
                            "an adjoint run launches light from Optode.Detector[%u], so it needs a "
                            "Dir that points into the tissue, and an R that is not negative",
                            i);
        Source *source = &simulation->scene.sources[simulation->scene.source_count++];
        *source = (Source){.type = SOURCE_DISK,
                           .focal_length = detector->focal_length,
                           .weight = 1,
                           .radius = detector->radius};
        memcpy(source->position, detector->position, sizeof source->position);
        memcpy(source->direction, detector->direction, sizeof source->direction);
    }
    simulation->scene.adjoint_sources = simulation->scene.detector_count;
    return true;
}

bool list_sources(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    const Provenance *given = simulation->provenance;
    int id = simulation->provenance->source_id;
    bool adjoint = id == -2 || simulation->tallies.derivative_count;
    uint32_t count = id > 0 ? 1 : given->source_count;
    free(simulation->scene.sources);
    simulation->scene.sources =
        allocate(reader->log, count + (adjoint ? simulation->scene.detector_count : 0),
                 sizeof(Source), "the sources");
    if (!simulation->scene.sources)
        return false;
    memcpy(simulation->scene.sources, given->sources + (id > 0 ? id - 1 : 0),
           count * sizeof(Source));
    simulation->scene.source_count = count;
    simulation->tallies.separate_sources = adjoint || (id == -1 && count > 1);
    return !adjoint || append_detectors(reader);
}

/* The size of the tally depends on them, and is checked before the volume loads. */
bool choose_sources(Reader *reader) { return list_sources(reader); }
