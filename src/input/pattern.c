/* Optode.Source.Pattern. Its shape comes from Param1 and Param2; the data only has to fill it. */
#include "input/reader.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t pixels(const Simulation *simulation) {
    const uint32_t *size = simulation->scene.pattern_size;
    return (size_t)size[0] * size[1] * size[2];
}

static bool read_size(const Reader *reader) {
    Simulation *simulation = reader->simulation;
    const Provenance *given = simulation->provenance;
    for (uint32_t i = 0; i < given->source_count; i++) {
        const double *size = given->sources[i].counts;
        double values = size[0] * size[1] * size[2] * simulation->scene.pattern_count;
        if (values > MAX_PATTERN_VALUES)
            return complain(reader->log,
                            "Optode.Source asks for %g pattern values; the limit is %g", values,
                            (double)MAX_PATTERN_VALUES);
        for (int axis = 0; axis < 3; axis++) {
            if (i && simulation->scene.pattern_size[axis] != size[axis])
                return complain(reader->log,
                                "the sources share one Pattern, but Param1 and Param2 give source "
                                "%u another size than the first",
                                i + 1);
            simulation->scene.pattern_size[axis] = (uint32_t)size[axis];
        }
    }
    return true;
}

static bool check_count(const Simulation *simulation, const char *name, uint64_t count, Log *log) {
    const uint32_t *size = simulation->scene.pattern_size;
    size_t needed = pixels(simulation) * simulation->scene.pattern_count;
    return count == needed ||
           complain(log,
                    "%s has %" PRIu64 " values, but Param1, Param2 and SrcNum ask for %zu (%u x %u "
                    "x %u pixels, %u patterns)",
                    name, count, needed, size[0], size[1], size[2],
                    simulation->scene.pattern_count);
}

static bool read_file(const Reader *reader, Field name, Tensor *array) {
    const Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    char *path = find_file(reader, name, NULL);
    uint64_t bytes = 0;
    FILE *file = path ? open_file(path, &bytes, log) : NULL;
    size_t count = pixels(simulation) * simulation->scene.pattern_count;
    *array = (Tensor){.type = ELEMENT_SINGLE, .rank = 1, .shape = {count}};
    if (file && check_count(simulation, path, bytes / sizeof(float), log))
        array->data = allocate(log, count, sizeof(float), path);
    if (array->data && fread(array->data, sizeof(float), count, file) != count)
        log_error(log, TURBID_FILE_ERROR, "cannot read all of %s", path);
    if (file)
        (void)fclose(file);
    reader->simulation->provenance->pattern_file = path;
    return array->data && all_well(log);
}

static bool take_values(Simulation *simulation, const Tensor *array, Log *log) {
    size_t count = pixels(simulation) * simulation->scene.pattern_count;
    if (!check_count(simulation, "Optode.Source.Pattern", array_count(array), log))
        return false;
    simulation->scene.pattern = allocate(log, count, sizeof(float), "the pattern");
    if (!simulation->scene.pattern)
        return false;
    for (size_t i = 0; i < count; i++) {
        double value = element_value(array->type, array->data, i);
        if (!(fabs(value) <= MAX_MAGNITUDE))
            return complain(log, "Optode.Source.Pattern: value %zu is %g; it must be from %g to %g",
                            i + 1, value, -MAX_MAGNITUDE, MAX_MAGNITUDE);
        simulation->scene.pattern[i] = (float)value;
    }
    /* Results are divided by the launched energy, which follows each pattern's sum. */
    for (uint32_t k = 0; k < simulation->scene.pattern_count; k++) {
        double sum = 0;
        for (size_t i = k; i < count; i += simulation->scene.pattern_count)
            sum += simulation->output.normalize ? simulation->scene.pattern[i]
                                                : simulation->scene.pattern[i] != 0;
        if (sum == 0)
            return complain(log,
                            "Optode.Source.Pattern: the values of pattern %u add up to 0, so no "
                            "energy is launched to normalise by",
                            k + 1);
    }
    return true;
}

/* A caller's array says which way round it lies, so a transposed one need not pass. */
static bool check_edges(const Simulation *simulation, const Tensor *array, Log *log) {
    const uint32_t *size = simulation->scene.pattern_size;
    const size_t *edge = array->shape + 1;
    if (!array->data || edge[1] * edge[2] == 1 || (edge[0] == size[0] && edge[1] == size[1]))
        return true;
    return complain(log,
                    "Optode.Source.Pattern is %zu x %zu x %zu, but Param1 and Param2 ask for %u x "
                    "%u x %u pixels",
                    edge[0], edge[1], edge[2], size[0], size[1], size[2]);
}

/* As in MCX, the values are taken as they are stored, whatever the array says of its order. */
static void note_order(const Simulation *simulation, const Tensor *array, Log *log) {
    int long_axes = 0;
    size_t last_long = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        long_axes += array->shape[axis] > 1;
        last_long = array->shape[axis] > 1 ? array->shape[axis] : last_long;
    }
    size_t fastest = simulation->scene.pattern_count > 1 ? simulation->scene.pattern_count
                                                         : simulation->scene.pattern_size[0];
    if (long_axes > 1 && !array->column_major && last_long != fastest)
        notice(log, "Optode.Source.Pattern is read as it is stored, with the pattern's number "
                    "fastest and then the first edge; if its axes are in that order, store it with "
                    "\"_ArrayOrder_\": \"c\"");
}

/* How many patterns an array's own shape says that it holds. */
static size_t patterns_in(const Tensor *array, SourceType type) {
    bool stacked =
        array->rank == 4 || (array->rank == 3 && type == SOURCE_PATTERN && array->shape[2] > 1);
    return stacked ? array->shape[0] : 1;
}

static bool read_patterns(const Reader *reader, Field data, Tensor *array) {
    Simulation *simulation = reader->simulation;
    Provenance *given = simulation->provenance;
    const Tensor *values = reader->input->pattern.data ? &reader->input->pattern : array;
    bool in_file = values == array && cJSON_IsString(data.json);
    if (values == array && !in_file) {
        if (!is_jdata_array(data.json) &&
            (is_empty(data.json) || !cJSON_IsArray(data.json) || cJSON_IsArray(data.json->child)))
            return refuse(data, "a flat list of numbers, a JData array, or the name of a file of "
                                "float32 values");
        if (!jdata_read(data.json, data.path, array, reader->log))
            return false;
    }
    size_t stacked = patterns_in(values, given->sources[0].type);
    if (simulation->scene.pattern_count == 1 && stacked > 1 && stacked <= MAX_SOURCES)
        simulation->scene.pattern_count = (uint32_t)stacked;
    if (simulation->scene.pattern_count > 1) {
        if (given->source_count > 1)
            return complain(reader->log, "Optode.Source.SrcNum above 1 (shared patterns) cannot be "
                                         "combined with several sources");
        given->sources[0].weight = 1;
    }
    if (!read_size(reader) || !check_edges(simulation, &reader->input->pattern, reader->log))
        return false;
    note_order(simulation, values, reader->log);
    return (!in_file || read_file(reader, data, array)) &&
           take_values(simulation, values, reader->log);
}

bool read_pattern(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Field count = child(reader->source, "SrcNum");
    simulation->scene.pattern_count =
        simulation->scene.pattern_count ? simulation->scene.pattern_count : 1;
    Field data = child(reader->source, "Pattern");
    SourceType type = simulation->provenance->sources[0].type;
    if (!source_has(type, HAS_PATTERN)) {
        if (simulation->scene.pattern_count > 1)
            return refuse(count, "1 unless the type is pattern or pattern3d; for several sources, "
                                 "give a list of positions in Pos");
        /* A map is read after the volume, whose grid it may share. */
        bool given = type != SOURCE_MAP && (!is_empty(data.json) || reader->input->pattern.data);
        if (given && !reader->input->recorded && is_empty(child(reader->source, "Type").json))
            return refuse(child(reader->source, "Type"), "pattern or pattern3d, beside a Pattern");
        return all_well(reader->log) &&
               (!given || warn(reader->log,
                               "%s is ignored, because the type is %s and not pattern or pattern3d",
                               data.path, SOURCE_NAMES[type]));
    }
    if (cJSON_IsObject(data.json) && !is_jdata_array(data.json)) {
        check_keys(data, PATTERN_KEYS);
        data = child(data, "Data");
    }
    Tensor array = {0};
    bool read = all_well(reader->log) && read_patterns(reader, data, &array);
    free(array.data);
    return read;
}
