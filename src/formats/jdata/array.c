#include "formats/jdata/array.h"

#include "base/system.h"

#include <math.h>
#include <string.h>

const char *const ELEMENT_NAMES[] = {"uint8", "uint16", "uint32", "uint64", "int8",   "int16",
                                     "int32", "int64",  "half",   "single", "double", NULL};

size_t element_bytes(Element type) {
    static const uint8_t bytes[] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
    return bytes[type];
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

double element_value(Element type, const void *data, size_t index) {
#define RETURN_AS(c_type, convert)                                                                 \
    {                                                                                              \
        c_type value;                                                                              \
        memcpy(&value, (const uint8_t *)data + index * sizeof value, sizeof value);                \
        return convert(value);                                                                     \
    }
    switch (type) {
    case ELEMENT_UINT8:
        RETURN_AS(uint8_t, (double))
    case ELEMENT_UINT16:
        RETURN_AS(uint16_t, (double))
    case ELEMENT_UINT32:
        RETURN_AS(uint32_t, (double))
    case ELEMENT_UINT64:
        RETURN_AS(uint64_t, (double))
    case ELEMENT_INT8:
        RETURN_AS(int8_t, (double))
    case ELEMENT_INT16:
        RETURN_AS(int16_t, (double))
    case ELEMENT_INT32:
        RETURN_AS(int32_t, (double))
    case ELEMENT_INT64:
        RETURN_AS(int64_t, (double))
    case ELEMENT_HALF:
        RETURN_AS(uint16_t, half_value)
    case ELEMENT_SINGLE:
        RETURN_AS(float, (double))
    default:
        RETURN_AS(double, (double))
    }
#undef RETURN_AS
}

size_t array_count(const Tensor *array) {
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

bool array_fits(const Tensor *array, const char *name, Log *log) {
    double bytes = (double)element_bytes(array->type);
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= (double)array->shape[axis];
    if (bytes > (double)physical_memory())
        return fail(log, TURBID_NO_MEMORY, "%s needs %.3g GB of memory; this job may use %.3g GB",
                    name, bytes / 1e9, (double)physical_memory() / 1e9);
    return true;
}

typedef struct {
    uint8_t *to;
    const uint8_t *from;
    size_t bytes, shape[4];
    ptrdiff_t strides[4];
} Gathering;

static inline void copy_element(uint8_t *to, const uint8_t *from, size_t bytes) {
    if (bytes == 1)
        *to = *from;
    else if (bytes == 2)
        memcpy(to, from, 2);
    else if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, bytes);
}

/* One plane of the second and fourth axes, in strips that stay in the cache when transposed. */
static void gather_plane(void *shared, size_t y) {
    enum { STRIP = 64 };
    const Gathering job = *(const Gathering *)shared;
    size_t record = job.bytes * job.shape[0];
    for (size_t first = 0; first < job.shape[1]; first += STRIP) {
        size_t count = job.shape[1] - first < STRIP ? job.shape[1] - first : STRIP;
        for (size_t z = 0; z < job.shape[3]; z++)
            for (size_t part = 0; part < job.shape[0]; part++) {
                uint8_t *to = job.to + ((z * job.shape[2] + y) * job.shape[1] + first) * record +
                              part * job.bytes;
                const uint8_t *from = job.from + (ptrdiff_t)part * job.strides[0] +
                                      (ptrdiff_t)first * job.strides[1] +
                                      (ptrdiff_t)y * job.strides[2] + (ptrdiff_t)z * job.strides[3];
                for (size_t x = 0; x < count; x++)
                    copy_element(to + x * record, from + (ptrdiff_t)x * job.strides[1], job.bytes);
            }
    }
}

void gather(void *to, const void *from, size_t bytes, const size_t shape[4],
            const ptrdiff_t strides[4]) {
    enum { WORTH_THREADS = 1 << 20 };
    Gathering job = {.to = to, .from = from, .bytes = bytes};
    memcpy(job.shape, shape, sizeof job.shape);
    memcpy(job.strides, strides, sizeof job.strides);
    if (strides[0] == (ptrdiff_t)bytes) {
        job.bytes *= shape[0];
        job.shape[0] = 1;
    }
    parallel_for(shape[2], shape[1] * shape[2] * shape[3] < WORTH_THREADS ? 1 : 0, gather_plane,
                 &job);
}
