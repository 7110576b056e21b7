/* Binary JData (https://neurojson.org/bjdata), little-endian as it is from draft 2 on. */
#include "formats/jdata/json.h"

#include "formats/jdata/array.h"
#include "formats/jdata/members.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const uint8_t *start, *at, *end;
    const char *name;
    size_t values;
    Log *log;
} Parser;

/* What may follow the bracket of a list or an object. */
typedef struct {
    int marker;    /* of all its values, or 0 */
    Tensor extent; /* rank 0 if a bracket ends it instead */
} Container;

static void *damaged(Parser *p, const char *fault) {
    if (p->log->status == TURBID_OK)
        log_error(p->log, TURBID_BAD_SYNTAX,
                  "%s is not little-endian Binary JData, or is damaged: at byte %td, %s", p->name,
                  p->at - p->start, fault);
    return NULL;
}

static const uint8_t *take(Parser *p, size_t bytes) {
    if (bytes > (size_t)(p->end - p->at))
        return damaged(p, "it is cut short");
    p->at += bytes;
    return p->at - bytes;
}

static bool take_if(Parser *p, uint8_t marker) {
    bool found = p->at < p->end && *p->at == marker;
    p->at += found;
    return found;
}

/* 0 at the end of the data. */
static int take_marker(Parser *p) {
    const uint8_t *marker = take(p, 1);
    return marker ? *marker : 0;
}

/* -1 if the marker is not a number's. */
static int element_of(int marker) {
    static const char markers[] = "UumMiIlLhdD"; /* by Element */
    const char *found = marker ? strchr(markers, marker == 'B' ? 'U' : marker) : NULL;
    return found ? (int)(found - markers) : -1;
}

static bool take_number(Parser *p, int marker, double *value) {
    int type = element_of(marker);
    const uint8_t *bytes =
        type < 0 ? damaged(p, "a marker is unknown") : take(p, element_bytes((Element)type));
    if (bytes)
        *value = element_value((Element)type, bytes, 0);
    return bytes != NULL;
}

/* Every element takes at least one byte, so no count exceeds the file's size. */
static bool take_count(Parser *p, int marker, size_t *count) {
    double value;
    if (!take_number(p, marker ? marker : take_marker(p), &value))
        return false;
    if (!(value >= 0 && value <= (double)(p->end - p->start)))
        return damaged(p, "a length is beyond the file's");
    *count = (size_t)value;
    return true;
}

static char *take_text(Parser *p, bool one_letter) {
    size_t length = 1;
    const uint8_t *letters = one_letter || take_count(p, 0, &length) ? take(p, length) : NULL;
    char *text = letters ? allocate(p->log, length + 1, 1, p->name) : NULL;
    return text ? memcpy(text, letters, length) : NULL;
}

/* The list of sizes after "#[". A second bracket around it means column-major. */
static bool take_shape(Parser *p, Tensor *extent) {
    extent->column_major = take_if(p, '[');
    int marker = take_if(p, '$') ? take_marker(p) : 0;
    size_t rank = SIZE_MAX;
    if (take_if(p, '#') && !take_count(p, 0, &rank))
        return false;
    double count = 1;
    while (rank == SIZE_MAX ? !take_if(p, ']') : (size_t)extent->rank < rank) {
        if (extent->rank == TURBID_MAX_RANK)
            return damaged(p, "an array has too many axes");
        if (!take_count(p, marker, &extent->shape[extent->rank]))
            return false;
        count *= (double)extent->shape[extent->rank++];
    }
    if (!extent->rank || count > (double)(p->end - p->at) ||
        (extent->column_major && !take_if(p, ']')))
        return damaged(p, "an array's size does not fit");
    return true;
}

static bool open_container(Parser *p, Container *container) {
    container->marker = take_if(p, '$') ? take_marker(p) : 0;
    if (!take_if(p, '#'))
        return !container->marker || damaged(p, "a type lacks its count");
    if (take_if(p, '['))
        return take_shape(p, &container->extent);
    container->extent.rank = 1;
    return take_count(p, 0, container->extent.shape);
}

static cJSON *as_base64(Parser *p, const void *bytes, size_t size) {
    Bytes text = {0};
    cJSON *item = bytes && base64_encode(bytes, size, &text, p->log)
                      ? cJSON_CreateString((const char *)text.data)
                      : NULL;
    free(text.data);
    return item;
}

/* Large data stays packed, since a cJSON value takes 64 bytes. */
static cJSON *take_packed(Parser *p, Tensor array, const char *key) {
    size_t bytes = array_count(&array) * element_bytes(array.type);
    array.data = (uint8_t *)take(p, bytes);
    if (!array.data)
        return NULL;
    if (strcmp(key, "_ArrayZipData_") == 0)
        return as_base64(p, array.data, bytes);
    return jdata_write(&array, ZIP_BASE64, p->log);
}

/* Packed _ArrayData_ has a type of its own, which may be narrower than _ArrayType_. */
static void hoist_array_data(cJSON *annotation) {
    static const char *const keys[] = {"_ArrayType_", "_ArrayZipType_", "_ArrayZipData_"};
    cJSON *packed = member(annotation, "_ArrayData_");
    if (!is_jdata_array(packed))
        return;
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        set_member(annotation, keys[i], cJSON_DetachItemFromObject(packed, keys[i]));
    set_member(annotation, "_ArrayData_", NULL);
}

static cJSON *take_value(Parser *p, int marker, const char *key, int depth);

// NOLINTNEXTLINE(misc-no-recursion): nesting is limited
static bool take_members(Parser *p, const Container *container, cJSON *parent, int depth) {
    bool object = cJSON_IsObject(parent);
    size_t left = container->extent.rank ? array_count(&container->extent) : 0;
    while (container->extent.rank ? left-- > 0 : !take_if(p, object ? '}' : ']')) {
        char *key = object ? take_text(p, false) : NULL;
        cJSON *item =
            object && !key ? NULL : take_value(p, container->marker, key ? key : "", depth + 1);
        bool added =
            object ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item);
        free(key);
        if (!added) {
            cJSON_Delete(item);
            return false;
        }
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): nesting is limited
static cJSON *take_container(Parser *p, bool object, const char *key, int depth) {
    Container container = {0};
    if (depth > JSON_MAX_NESTING)
        return damaged(p, "it is nested too deeply");
    if (!open_container(p, &container))
        return NULL;
    int type = element_of(container.marker);
    bool is_data = strcmp(key, "_ArrayZipData_") == 0 || strcmp(key, "_ArrayData_") == 0;
    if (!object && type >= 0 && (is_data || container.extent.rank > 1)) {
        container.extent.type = (Element)type;
        return take_packed(p, container.extent, key);
    }
    cJSON *parent = object ? cJSON_CreateObject() : cJSON_CreateArray();
    if (!parent || !take_members(p, &container, parent, depth)) {
        cJSON_Delete(parent);
        return NULL;
    }
    if (object)
        hoist_array_data(parent);
    return parent;
}

/* With a `marker` of 0, the value has its own. */
// NOLINTNEXTLINE(misc-no-recursion): nesting is limited
static cJSON *take_value(Parser *p, int marker, const char *key, int depth) {
    if (++p->values > JSON_MAX_VALUES || p->values > (size_t)(p->end - p->start))
        return damaged(p, "it has too many values");
    marker = marker ? marker : take_marker(p);
    if (marker == '{' || marker == '[')
        return take_container(p, marker == '{', key, depth);
    if (marker == 'Z')
        return cJSON_CreateNull();
    if (marker == 'T' || marker == 'F')
        return cJSON_CreateBool(marker == 'T');
    if (marker == 'S' || marker == 'H' || marker == 'C') {
        char *text = take_text(p, marker == 'C');
        cJSON *item = text ? cJSON_CreateString(text) : NULL;
        free(text);
        return item;
    }
    double value;
    return take_number(p, marker, &value) ? cJSON_CreateNumber(value) : NULL;
}

cJSON *bjdata_parse(const uint8_t *data, size_t size, const char *name, Log *log) {
    Parser parser = {data, data, data + size, name, 0, log};
    cJSON *document = size ? take_value(&parser, 0, "", 0) : damaged(&parser, "it is empty");
    if (!document && log->status == TURBID_OK)
        log_error(log, TURBID_NO_MEMORY, "out of memory while reading %s", name);
    return document;
}
