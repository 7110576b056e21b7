/* JData's annotated arrays: {"_ArrayType_": ..., "_ArraySize_": ..., "_ArrayZipData_": ...}. */
#include "formats/jdata/array.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool is_jdata_array(const cJSON *item) {
    return cJSON_IsObject(item) &&
           (cJSON_HasObjectItem(item, "_ArraySize_") || cJSON_HasObjectItem(item, "_ArrayType_"));
}

static int find_name(const cJSON *item, const char *const *names) {
    const char *word = cJSON_GetStringValue(item);
    for (int i = 0; word && names[i]; i++)
        if (strcasecmp(word, names[i]) == 0)
            return i;
    return -1;
}

static bool refuse(const cJSON *item, const char *name, const char *key, const char *allowed,
                   Log *log) {
    return fail(log, TURBID_BAD_INPUT, "%s.%s is %s; it must be %s", name, key,
                json_excerpt(cJSON_GetObjectItem(item, key)).text, allowed);
}

static bool read_shape(const cJSON *sizes, Tensor *array) {
    bool listed = cJSON_IsArray(sizes);
    for (const cJSON *item = listed ? sizes->child : sizes; item;
         item = listed ? item->next : NULL) {
        double size;
        if (array->rank == TURBID_MAX_RANK || !json_number(item, &size) ||
            !(size >= 0 && size <= 1e15) || size != floor(size))
            return false;
        array->shape[array->rank++] = (size_t)size;
    }
    return array->rank > 0;
}

bool jdata_read_header(const cJSON *item, const char *name, Tensor *array, Log *log) {
    static const char *const orders[] = {"r", "row", "c", "col", "column", "f", NULL};
    static const char *const unsupported[] = {"_ArrayIsComplex_", "_ArrayIsSparse_", "_ArrayShape_",
                                              "_ArrayChunks_", "_ArrayShuffle_"};
    *array = (Tensor){.type = ELEMENT_DOUBLE};
    if (cJSON_IsArray(item)) {
        for (; cJSON_IsArray(item) && array->rank < TURBID_MAX_RANK; item = item->child)
            array->shape[array->rank++] = (size_t)cJSON_GetArraySize(item);
        return true;
    }
    if (!is_jdata_array(item))
        return fail(log, TURBID_BAD_INPUT, "%s is %s; it must be an array of numbers", name,
                    json_excerpt(item).text);
    int type = find_name(cJSON_GetObjectItem(item, "_ArrayType_"), ELEMENT_NAMES);
    if (type < 0)
        return refuse(item, name, "_ArrayType_", "(u)int8, 16, 32 or 64, half, single or double",
                      log);
    array->type = (Element)type;
    if (!read_shape(cJSON_GetObjectItem(item, "_ArraySize_"), array))
        return refuse(item, name, "_ArraySize_", "a list of 1 to 8 whole numbers", log);
    const cJSON *order = cJSON_GetObjectItem(item, "_ArrayOrder_");
    if (order && find_name(order, orders) < 0)
        return refuse(item, name, "_ArrayOrder_", "\"r\" (row-major) or \"c\" (column-major)", log);
    array->column_major = find_name(order, orders) >= 2;
    for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++) {
        const cJSON *flag = cJSON_GetObjectItem(item, unsupported[i]);
        double value;
        if (flag && !(json_number(flag, &value) && value == 0))
            return refuse(item, name, unsupported[i], "left out: give a plain, real array", log);
    }
    return true;
}

static bool store(Element type, double value, uint8_t *to) {
    size_t bytes = element_bytes(type);
    if (type == ELEMENT_DOUBLE) {
        memcpy(to, &value, sizeof value);
        return true;
    }
    if (type == ELEMENT_SINGLE) {
        if (isfinite(value) && fabs(value) > FLT_MAX)
            return false;
        float single = (float)value;
        memcpy(to, &single, sizeof single);
        return true;
    }
    /* Larger integers have already lost digits as doubles. */
    if (type == ELEMENT_HALF || !(fabs(value) <= 0x1p53))
        return false;
    int64_t whole = (int64_t)value;
    memcpy(to, &whole, bytes);
    return element_value(type, to, 0) == value;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the rank
static bool read_list(const cJSON *list, const size_t *shape, int rank, Tensor *array, size_t *done,
                      const char *name, Log *log) {
    if (!cJSON_IsArray(list) || (size_t)cJSON_GetArraySize(list) != *shape)
        return fail(log, TURBID_BAD_INPUT, "%s has a list of %d values where %zu are expected",
                    name, cJSON_GetArraySize(list), *shape);
    for (const cJSON *item = list->child; item; item = item->next) {
        double value;
        if (rank > 1) {
            if (!read_list(item, shape + 1, rank - 1, array, done, name, log))
                return false;
        } else if (json_number(item, &value) &&
                   store(array->type, value, array->data + *done * element_bytes(array->type))) {
            ++*done;
        } else {
            return fail(log, TURBID_BAD_INPUT,
                        "%s: value %zu is %s; it must be a number of type %s", name, *done + 1,
                        json_excerpt(item).text, ELEMENT_NAMES[array->type]);
        }
    }
    return true;
}

static bool read_lists(const cJSON *list, const size_t *shape, int rank, Tensor *array,
                       const char *name, Log *log) {
    if (array_count(array) > JSON_MAX_VALUES)
        return fail(log, TURBID_BAD_INPUT, "%s lists fewer than the %zu values expected", name,
                    array_count(array));
    size_t done = 0;
    array->data = allocate(log, array_count(array), element_bytes(array->type), name);
    return array->data && read_list(list, shape, rank, array, &done, name, log);
}

static bool read_packed(const char *text, Zip zip, Tensor *array, const char *name, Log *log) {
    size_t size = array_count(array) * element_bytes(array->type);
    Bytes packed = {0};
    Bytes plain = {0};
    bool decoded = base64_decode(text, strlen(text), &packed, log) &&
                   zip_decode(zip, packed.data, packed.size, size, &plain, log);
    free(packed.data);
    array->data = plain.data;
    if (!decoded)
        return fail(log, log->status, "%s: %s", name, log->error);
    if (plain.size != size)
        return fail(log, TURBID_BAD_INPUT,
                    "%s holds %zu bytes, but its _ArraySize_ and _ArrayType_ need %zu", name,
                    plain.size, size);
    return true;
}

static bool read_data(const cJSON *item, const char *name, Tensor *array, Log *log) {
    if (cJSON_IsArray(item))
        return read_lists(item, array->shape, array->rank, array, name, log);
    const cJSON *plain = cJSON_GetObjectItem(item, "_ArrayData_");
    size_t count = array_count(array);
    if (cJSON_IsString(plain))
        return read_packed(plain->valuestring, ZIP_BASE64, array, name, log);
    if (cJSON_IsArray(plain))
        return read_lists(plain, &count, 1, array, name, log);
    if (plain)
        return refuse(item, name, "_ArrayData_", "a flat list of numbers, or base64 text", log);
    const cJSON *packed = cJSON_GetObjectItem(item, "_ArrayZipData_");
    if (!cJSON_IsString(packed))
        return refuse(item, name, "_ArrayZipData_", "base64 text, or give _ArrayData_", log);
    int zip = find_name(cJSON_GetObjectItem(item, "_ArrayZipType_"), ZIP_NAMES);
    if (zip < 0)
        return refuse(item, name, "_ArrayZipType_", "zlib, gzip, base64, lzip, lzma, lz4 or lz4hc",
                      log);
    return read_packed(packed->valuestring, (Zip)zip, array, name, log);
}

bool jdata_read(const cJSON *item, const char *name, Tensor *array, Log *log) {
    if (jdata_read_header(item, name, array, log) && array_fits(array, name, log) &&
        read_data(item, name, array, log))
        return true;
    free(array->data);
    array->data = NULL;
    return false;
}

static cJSON *annotation(const Tensor *array, Zip zip, const char *text, Log *log) {
    double shape[TURBID_MAX_RANK] = {0};
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = (double)array->shape[axis];
    cJSON *item = cJSON_CreateObject();
    bool built =
        cJSON_AddStringToObject(item, "_ArrayType_", ELEMENT_NAMES[array->type]) &&
        cJSON_AddItemToObject(item, "_ArraySize_", cJSON_CreateDoubleArray(shape, array->rank)) &&
        (!array->column_major || cJSON_AddStringToObject(item, "_ArrayOrder_", "c")) &&
        cJSON_AddStringToObject(item, "_ArrayZipType_", ZIP_NAMES[zip]) &&
        cJSON_AddNumberToObject(item, "_ArrayZipSize_", (double)array_count(array)) &&
        cJSON_AddStringToObject(item, "_ArrayZipData_", text);
    if (built)
        return item;
    cJSON_Delete(item);
    log_error(log, TURBID_NO_MEMORY, "out of memory while writing a JData array");
    return NULL;
}

static bool pack(const Tensor *array, Zip zip, Bytes *packed, Log *log) {
    return zip_encode(zip, array->data, array_count(array) * element_bytes(array->type), packed,
                      log);
}

cJSON *jdata_write(const Tensor *array, Zip zip, Log *log) {
    Bytes packed = {0};
    Bytes text = {0};
    bool encoded =
        pack(array, zip, &packed, log) && base64_encode(packed.data, packed.size, &text, log);
    cJSON *item = encoded ? annotation(array, zip, (const char *)text.data, log) : NULL;
    free(packed.data);
    free(text.data);
    return item;
}

char *jdata_print_with(cJSON *document, const char *key, const Tensor *array, Zip zip, Log *log) {
    cJSON *item = annotation(array, zip, "", log);
    if (!cJSON_AddItemToObject(document, key, item)) {
        cJSON_Delete(item);
        return NULL;
    }
    char *frame = json_print_exact(document);
    char *text = NULL;
    Bytes packed = {0};
    if (frame && pack(array, zip, &packed, log))
        text = allocate(log, strlen(frame) + base64_length(packed.size) + 1, 1, key);
    if (text) {
        const char *tail = strrchr(frame, '"'); /* it closes the empty data */
        char *data = text + (tail - frame);
        memcpy(text, frame, (size_t)(tail - frame));
        base64_write(packed.data, packed.size, data);
        memcpy(data + base64_length(packed.size), tail, strlen(tail) + 1);
    }
    free(packed.data);
    free(frame);
    return text;
}
