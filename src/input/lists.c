/* The JData libraries annotate every array that they save, a position or a table of media as much
 * as a volume. This turns the small ones back into lists. */
#include "input/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_VALUES = 1 << 20 };

static cJSON *list_of(const Tensor *array, size_t first, size_t step, size_t count) {
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; list && i < count; i++) {
        cJSON *value =
            cJSON_CreateNumber(element_value(array->type, array->data, first + i * step));
        if (!cJSON_AddItemToArray(list, value)) {
            cJSON_Delete(list);
            return NULL;
        }
    }
    return list;
}

/* MATLAB has no vectors, only matrices of one row or column. */
static cJSON *lists_of(const Tensor *array, bool keep_rows) {
    size_t rows = array->shape[0];
    size_t columns = array->shape[1];
    if (array->rank == 1 || (!keep_rows && (rows == 1 || columns == 1)))
        return list_of(array, 0, 1, array_count(array));
    cJSON *table = cJSON_CreateArray();
    for (size_t row = 0; table && row < rows; row++) {
        cJSON *list = array->column_major ? list_of(array, row, rows, columns)
                                          : list_of(array, row * columns, 1, columns);
        if (!cJSON_AddItemToArray(table, list)) {
            cJSON_Delete(table);
            return NULL;
        }
    }
    return table;
}

/* What is too large for a list stays, for validation to refuse. */
static bool expand(cJSON *item, const char *key, const char *path, Log *log) {
    Tensor array;
    if (!jdata_read_header(item, path, &array, log))
        return false;
    double columns = array.rank == 2 && array.shape[1] ? (double)array.shape[1] : 1;
    if (array.rank > 2 || (double)array.shape[0] * columns > MOST_VALUES)
        return true;
    if (!jdata_read(item, path, &array, log))
        return false;
    cJSON *lists =
        lists_of(&array, strcasecmp(key, "Media") == 0 || strcasecmp(key, "MieScatter") == 0);
    free(array.data);
    if (!lists)
        return fail(log, TURBID_NO_MEMORY, "out of memory for %s", path);
    cJSON *annotation = item->child;
    item->type = cJSON_Array;
    item->child = lists->child;
    lists->child = annotation;
    cJSON_Delete(lists);
    return true;
}

/* Remarks are left alone, and so are the keys whose readers take JData arrays. */
static bool is_left_alone(const char *key) {
    return *key == '_' || strcasecmp(key, "Pattern") == 0 || strcasecmp(key, "Replay") == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): nesting is limited
static bool expand_within(cJSON *parent, const char *parent_path, Log *log) {
    for (cJSON *item = parent ? parent->child : NULL; item; item = item->next) {
        const char *key = item->string ? item->string : "";
        if (!item->child || is_left_alone(key))
            continue;
        char path[120];
        (void)snprintf(path, sizeof path, "%.90s%s%.24s", parent_path, *key ? "." : "", key);
        if (!(is_jdata_array(item) ? expand(item, key, path, log) : expand_within(item, path, log)))
            return false;
    }
    return true;
}

bool expand_small_arrays(cJSON *document, Log *log) {
    cJSON *shapes = member(document, "Shapes");
    return expand_within(member(document, "Session"), "Session", log) &&
           expand_within(member(document, "Domain"), "Domain", log) &&
           expand_within(member(document, "Optode"), "Optode", log) &&
           (is_jdata_array(shapes) || expand_within(shapes, "Shapes", log));
}
