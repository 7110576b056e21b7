/* The public calls on a result. */
#include "api/context.h"
#include "output/save.h"

char *turbid_result_summary(turbid_context *context, const turbid_result *result) {
    return result_summary(result, context_begin(context));
}

bool turbid_result_save(turbid_context *context, turbid_result *result) {
    return save_result(result, context_begin_for(context, result->simulation));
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
