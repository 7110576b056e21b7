#include "result/result.h"

#include "base/text.h"
#include "result/parts.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "arrays and files take the bytes in memory for little-endian");

static void *add_as_given(Result *result, Array array, Log *log) {
    assert(result->array_count < result->array_room);
    if (!array.borrowed)
        array.data = allocate(log, array_elements(&array), type_bytes(array.type), array.name);
    if (array.data)
        result->arrays[result->array_count++] = array;
    return array.data;
}

static const char *const CASE_AXES[] = {
    [CASES_BY_WAVELENGTH] = "wavelength", [CASES_BY_NUMBER] = "case"};

static void prepend_axis(Array *array, const char *name, size_t count) {
    assert(array->rank < TURBID_MAX_RANK);
    for (int axis = array->rank++; axis > 0; axis--) {
        array->shape[axis] = array->shape[axis - 1];
        array->axes[axis] = array->axes[axis - 1];
    }
    array->shape[0] = count;
    array->axes[0] = name;
}

static bool spans_emitters(const Result *result, const char *axis, size_t count) {
    return axis && strcmp(axis, "source") == 0 && count == result->shape.emitters;
}

Array for_each_case(const Result *result, Array array) {
    CaseAxis cases = result->simulation->scene.cases.axis;
    if (result->shape.bands > 1)
        prepend_axis(&array, "band", result->shape.bands);
    if (cases != CASES_UNLISTED)
        prepend_axis(&array, CASE_AXES[cases], result->shape.cases);
    return array;
}

void *result_add(Result *result, Array array, Log *log) {
    if (spans_emitters(result, array.axes[0], array.shape[0])) {
        array.shape[0] = result->shape.sources;
        array = for_each_case(result, array);
    }
    return add_as_given(result, array, log);
}

const char *result_name(Result *result, char *text, Log *log) {
    size_t bytes = (result->name_count + 1) * sizeof text;
    char **names = text ? (char **)realloc((void *)result->names, bytes) : NULL;
    if (!names) {
        free(text);
        log_error(log, TURBID_NO_MEMORY, "out of memory for the name of an array");
        return NULL;
    }
    result->names = names;
    return names[result->name_count++] = text;
}

static const char *last_part(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static void *add_axis(Result *result, const char *name, turbid_type type, size_t count,
                      const char *units, Log *log) {
    Array array = {.name = name,
                   .type = type,
                   .rank = 1,
                   .shape = {count},
                   .axes = {last_part(name)},
                   .units = units};
    return name ? add_as_given(result, array, log) : NULL;
}

static bool add_numbers(Result *result, const char *name, size_t count, uint32_t first, Log *log) {
    uint32_t *numbers = add_axis(result, name, TURBID_UINT32, count, NULL, log);
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = (uint32_t)i + first;
    return numbers;
}

static const char *name_beside(Result *result, const char *other, const char *name, Log *log) {
    int group = (int)(last_part(other) - other);
    return result_name(result, format_text(log, "%.*s%s", group, other, name), log);
}

/* In the group of `other`. Cases count from 0, as the rows of their array do. */
static bool add_case_axes(Result *result, const char *other, Log *log) {
    const Scene *scene = &result->simulation->scene;
    const TallyShape *shape = &result->shape;
    if (shape->bands > 1 &&
        !add_numbers(result, name_beside(result, other, "band", log), shape->bands, 0, log))
        return false;
    if (scene->cases.axis == CASES_UNLISTED)
        return true;
    const char *name = name_beside(result, other, CASE_AXES[scene->cases.axis], log);
    if (scene->cases.axis == CASES_BY_NUMBER)
        return add_numbers(result, name, shape->cases, 0, log);
    double *wavelengths = add_axis(result, name, TURBID_FLOAT64, shape->cases, "nm", log);
    for (uint32_t i = 0; wavelengths && i < shape->cases; i++)
        wavelengths[i] = case_wavelength(scene, i, 0);
    return wavelengths;
}

bool add_counting_axis(Result *result, const char *name, size_t count, Log *log) {
    if (!spans_emitters(result, last_part(name), count))
        return add_numbers(result, name, count, 1, log);
    return add_case_axes(result, name, log) &&
           add_numbers(result, name, result->shape.sources, 1, log);
}

bool add_detector_axis(Result *result, const char *name, Log *log) {
    int32_t *numbers = add_axis(result, name, TURBID_INT32, result->detector_count, NULL, log);
    for (size_t i = 0; numbers && i < result->detector_count; i++)
        numbers[i] = result->detectors[i].number;
    return numbers;
}

static bool add_centres(Result *result, const char *name, size_t count, double start, double step,
                        const char *units, Log *log) {
    double *centres = add_axis(result, name, TURBID_FLOAT64, count, units, log);
    for (size_t i = 0; centres && i < count; i++)
        centres[i] = start + ((double)i + 0.5) * step;
    return centres;
}

bool add_time_axis(Result *result, const char *name, Log *log) {
    const Simulation *simulation = result->simulation;
    return add_centres(result, name, simulation->tallies.gates, simulation->tallies.time_start,
                       simulation->tallies.gate_width, "s", log);
}

Array labels_array(const Volume *volume) {
    turbid_type wide = volume->label_bytes == 2 ? TURBID_UINT16 : TURBID_UINT32;
    return (Array){.name = "labels",
                   .type = volume->label_bytes == 1 ? TURBID_UINT8 : wide,
                   .rank = 3,
                   .shape = {volume->size[2], volume->size[1], volume->size[0]},
                   .axes = {"z", "y", "x"},
                   .quantity = "label; 0 is the outside",
                   .data = volume->labels,
                   .borrowed = true};
}

static bool add_domain(Result *result, Log *log) {
    _Static_assert(sizeof(Medium) == PROPERTIES * sizeof(double), "a medium is a row of the table");
    const Simulation *simulation = result->simulation;
    const Volume *volume = &result->grid.volume;
    static const char *const axes[] = {"x", "y", "z"};
    for (int axis = 0; axis < 3; axis++)
        if (!add_centres(result, axes[axis], volume->size[axis], result->grid.start_mm[axis],
                         result->grid.bin_mm[axis], "mm", log))
            return false;
    Array media = {.name = "media",
                   .type = TURBID_FLOAT64,
                   .rank = 2,
                   .shape = {simulation->scene.media_count, PROPERTIES},
                   .axes = {"label", "property"},
                   .quantity = "mua (1/mm), mus (1/mm), g and n of each label",
                   .data = case_media(&simulation->scene, 0, 0),
                   .borrowed = true};
    return result_add(result, labels_array(volume), log) &&
           result_add(result, for_each_case(result, media), log) &&
           (result_find(result, "source") || add_case_axes(result, "", log)) &&
           add_tissue_share(result, log);
}

/* In the world of the volume's affine, which places the centres of the voxels. */
static void place_in_world(const Scene *scene, const double point[3], const double direction[3],
                           double *position, double *aim) {
    for (int row = 0; row < 3; row++) {
        const double *factors = scene->volume.placement.affine.rows[row];
        position[row] = factors[3];
        for (int axis = 0; axis < 3; axis++) {
            position[row] += factors[axis] * (point[axis] - 0.5);
            aim[row] += factors[axis] * direction[axis] / edge_of(scene, axis);
        }
    }
    double length = hypot(aim[0], hypot(aim[1], aim[2]));
    for (int row = 0; length > 0 && row < 3; row++)
        aim[row] /= length;
}

static bool add_optodes(Result *result, bool detectors, Log *log) {
    const Scene *scene = &result->simulation->scene;
    size_t count = detectors ? scene->detector_count : scene->source_count - scene->adjoint_sources;
    if (!scene->volume.placement.known || !count)
        return true;
    Array array = {.name = detectors ? "optodes/detector_position" : "optodes/source_position",
                   .type = TURBID_FLOAT64,
                   .rank = 2,
                   .shape = {count, 3},
                   .axes = {detectors ? "detector" : "source", "xyz"},
                   .quantity = "position in the scanner's frame",
                   .units = "mm"};
    double *positions = add_as_given(result, array, log);
    array.name = detectors ? "optodes/detector_direction" : "optodes/source_direction";
    array.quantity = "direction in the scanner's frame";
    array.units = "1";
    double *aims = positions ? add_as_given(result, array, log) : NULL;
    for (size_t i = 0; aims && i < count; i++)
        place_in_world(scene, detectors ? scene->detectors[i].position : scene->sources[i].position,
                       detectors ? scene->detectors[i].direction : scene->sources[i].direction,
                       positions + 3 * i, aims + 3 * i);
    return aims &&
           add_numbers(result, detectors ? "optodes/detector" : "optodes/source", count, 1, log);
}

bool result_note_facts(Result *result, const RunFacts *facts, Log *log) {
    DeviceRow *devices = allocate(log, facts->device_count, sizeof *devices, "the device table");
    for (size_t i = 0; devices && i < facts->device_count; i++)
        devices[i] = facts->devices[i];
    result->facts = *facts;
    result->facts.devices = devices;
    return devices;
}

static Result *empty_result(const Simulation *simulation, const TallyShape *shape, Log *log) {
    enum { PLAIN_ARRAYS = 192, ARRAYS_OF_A_TALLY = 32 };
    Result *result = allocate(log, 1, sizeof *result, "the result");
    if (!result)
        return NULL;
    result->simulation = simulation;
    result->shape = *shape;
    result->array_room =
        PLAIN_ARRAYS + (size_t)ARRAYS_OF_A_TALLY * simulation->tallies.binned_count;
    result->arrays = allocate(log, result->array_room, sizeof(Array), "the result");
    if (result->arrays && binned_grid_new(&result->grid, &simulation->scene, &shape->mesh, log))
        return result;
    result_free(result);
    return NULL;
}

Result *result_of_domain(const Simulation *simulation, Log *log) {
    TallyShape shape = {.cases = 1,
                        .bands = 1,
                        .mesh = mesh_on(simulation->tallies.mesh, simulation->scene.volume.size)};
    Result *result = empty_result(simulation, &shape, log);
    if (result && add_domain(result, log) && add_optodes(result, false, log) &&
        add_optodes(result, true, log))
        return result;
    result_free(result);
    return NULL;
}

Result *result_new(const Simulation *simulation, const Tally *tally, const RunFacts *facts,
                   Log *log) {
    Result *result = empty_result(simulation, &tally->shape, log);
    if (!result)
        return NULL;
    result->photons = tally->photons;
    if (result_note_facts(result, facts, log) && add_balance(result, tally, log) &&
        add_case_balance(result, tally, log) && add_readings(result, tally, log) &&
        add_tallies(result, tally, log) && add_volumes(result, tally, log) &&
        add_detected(result, tally, log) && add_trajectories(result, tally, log) &&
        add_importance_map(result, log) && add_domain(result, log) &&
        add_optodes(result, false, log) && add_optodes(result, true, log))
        return result;
    result_free(result);
    return NULL;
}

void result_free(Result *result) {
    if (!result)
        return;
    for (size_t i = 0; result->arrays && i < result->array_count; i++)
        if (!result->arrays[i].borrowed)
            free(result->arrays[i].data);
    for (size_t i = 0; i < result->name_count; i++)
        free(result->names[i]);
    free((void *)result->names);
    free(result->arrays);
    result_forget_saved(result);
    free(result->detected.words);
    free(result->points.words);
    free(result->grid.lit);
    free(result->detectors);
    free(result->normalizers);
    free(result->emitters);
    free((void *)result->facts.devices);
    if (result->attachment.release)
        result->attachment.release(result->attachment.data);
    free(result);
}

void result_attach(Result *result, ResultAttachment attachment) {
    assert(!result->attachment.release && !result->attachment.save);
    result->attachment = attachment;
}

bool result_note_file(Result *result, const char *path, Log *log) {
    assert(result->saved.file_count < MAX_FILES);
    char *copy = strdup(path);
    if (!copy)
        return fail(log, TURBID_NO_MEMORY, "out of memory for a file name");
    result->saved.files[result->saved.file_count++] = copy;
    return true;
}

void result_forget_saved(Result *result) {
    for (size_t i = 0; i < result->saved.file_count; i++)
        free(result->saved.files[i]);
    result->saved = (Saved){0};
}

const Array *result_find(const Result *result, const char *name) {
    for (size_t i = 0; i < result->array_count; i++)
        if (strcmp(result->arrays[i].name, name) == 0)
            return &result->arrays[i];
    return NULL;
}
