/* The public calls on a result. */
#include "api/context.h"
#include "formats/h5_file.h"
#include "formats/jdata/json.h"
#include "input/load.h"
#include "output/save.h"
#include "schedule/gradient.h"

char *turbid_result_summary(turbid_context *context, const turbid_result *result) {
    return result_summary(result, context_begin(context));
}

bool turbid_result_gradient(turbid_context *context, const turbid_result *result,
                            const double *factors, size_t count, double *d_mua, double *d_mus) {
    return replay_gradient(context_resources(context), result, factors, count, d_mua, d_mus,
                           context_begin_for(context, result->simulation));
}

bool turbid_result_save(turbid_context *context, turbid_result *result) {
    return save_result(result, context_begin_for(context, result->simulation));
}

bool turbid_result_save_as(turbid_context *context, turbid_result *result, const char *path) {
    return save_result_as(result, path, context_begin_for(context, result->simulation));
}

char *turbid_result_input(turbid_context *context, const turbid_result *result, bool with_volume) {
    Log *log = context_begin_for(context, result->simulation);
    return with_volume ? simulation_to_record(result->simulation, log)
                       : simulation_to_settings(result->simulation, log);
}

static bool describe_array(const Array *array, cJSON *row) {
    return row &&
           cJSON_AddItemToObjectCS(row, "axes",
                                   cJSON_CreateStringArray(array->axes, array->rank)) &&
           (!array->quantity || cJSON_AddStringToObject(row, "quantity", array->quantity)) &&
           (!array->units || cJSON_AddStringToObject(row, "units", array->units));
}

char *turbid_result_description(turbid_context *context, const turbid_result *result) {
    Log *log = context_begin(context);
    cJSON *root = cJSON_CreateObject(), *arrays = cJSON_AddObjectToObject(root, "arrays");
    bool ok = h5_list_attributes(result, cJSON_AddObjectToObject(root, "attributes"));
    for (const Array *array = result->arrays; ok && array < result->arrays + result->array_count;
         array++)
        ok = describe_array(array, cJSON_AddObjectToObject(arrays, array->name));
    char *text = ok ? json_print_exact(root) : NULL;
    cJSON_Delete(root);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory for the result's description");
    return text;
}

const char *turbid_result_name(const turbid_result *result, size_t index) {
    return index < result->array_count ? result->arrays[index].name : NULL;
}

const void *turbid_result_array(const turbid_result *result, const char *name, turbid_type *type,
                                int *rank, size_t *shape) {
    const Array *array = result_find(result, name + (name[0] == '/'));
    if (!array)
        return NULL;
    if (type)
        *type = array->type;
    if (rank)
        *rank = array->rank;
    for (int axis = 0; shape && axis < array->rank; axis++)
        shape[axis] = array->shape[axis];
    return array->data;
}

void turbid_result_free(turbid_result *result) { result_free(result); }
