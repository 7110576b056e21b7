/* Compresses a dataset's chunks on many threads, which HDF5's own filters cannot do. The bytes are
 * those that its shuffle and deflate filters read. */
#include "formats/h5_objects.h"

#include "base/system.h"

#include <stdlib.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 1 << 18, /* within a core's cache, and within the readers' chunk cache */
    WAVE = 256,            /* chunks that are compressed before any is handed to HDF5 */
    ZLIB_MEMORY_LEVEL = 8,
};

/* A chunk spans `rows` indices of one axis, one of each axis before it and all of those after it.
 * So it is one stretch of the array's memory. */
typedef struct {
    int axis;
    size_t rows, row_bytes;
    size_t along_axis, count;
} Chunking;

static Chunking chunking_of(const Array *array) {
    Chunking plan = {.axis = array->rank - 1, .row_bytes = type_bytes(array->type)};
    while (plan.axis > 0 && plan.row_bytes * array->shape[plan.axis] <= CHUNK_BYTES)
        plan.row_bytes *= array->shape[plan.axis--];
    size_t length = array->shape[plan.axis], most_rows = CHUNK_BYTES / plan.row_bytes;
    plan.along_axis = (length + most_rows - 1) / most_rows;
    plan.rows = (length + plan.along_axis - 1) / plan.along_axis;
    plan.count = plan.along_axis;
    for (int axis = 0; axis < plan.axis; axis++)
        plan.count *= array->shape[axis];
    return plan;
}

bool h5_plan_chunks(hid_t properties, const Array *array) {
    Chunking plan = chunking_of(array);
    hsize_t shape[TURBID_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        shape[axis] = axis < plan.axis ? 1 : array->shape[axis];
    shape[plan.axis] = plan.rows;
    return H5Pset_chunk(properties, array->rank, shape) >= 0 && H5Pset_shuffle(properties) >= 0 &&
           H5Pset_deflate(properties, 1) >= 0;
}

typedef struct {
    uint8_t *data; /* NULL for a chunk of zeros */
    size_t size;
    bool failed;
} Packed;

typedef struct {
    const Array *array;
    Chunking plan;
    size_t first;
    Packed packed[WAVE];
} Wave;

/* The low bytes of a Monte Carlo result are noise, on which deflate only wastes time. */
static bool is_noise(const uint8_t *plane, size_t count) {
    enum { SAMPLES = 1024, RARE = SAMPLES / 16 };
    uint16_t seen[256] = {0};
    for (size_t i = 0; i < SAMPLES; i++)
        if (++seen[plane[i * count / SAMPLES]] > RARE)
            return false;
    return true;
}

/* Run lengths and Huffman codes do nearly as well here as a search for matches, at a fraction of
 * the cost. */
static bool deflate_planes(uint8_t *planes, size_t plane_count, size_t plane_bytes,
                           Packed *packed) {
    z_stream stream = {0};
    if (deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, ZLIB_MEMORY_LEVEL, Z_RLE) != Z_OK)
        return false;
    size_t capacity = plane_count * deflateBound(&stream, plane_bytes + 64);
    stream.next_out = packed->data = malloc(capacity);
    stream.avail_out = (uInt)capacity;
    int status = packed->data ? Z_OK : Z_MEM_ERROR;
    for (size_t p = 0; status == Z_OK && p < plane_count; p++) {
        uint8_t *plane = planes + p * plane_bytes;
        status = deflateParams(&stream, is_noise(plane, plane_bytes) ? 0 : 1, Z_RLE);
        stream.next_in = plane;
        stream.avail_in = (uInt)plane_bytes;
        if (status == Z_OK)
            status = deflate(&stream, p + 1 < plane_count ? Z_BLOCK : Z_FINISH);
    }
    packed->size = stream.total_out;
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}

static void pack_chunk(void *shared, size_t index) {
    Wave *wave = shared;
    const Chunking *plan = &wave->plan;
    size_t chunk = wave->first + index, length = wave->array->shape[plan->axis];
    size_t row = chunk % plan->along_axis * plan->rows;
    size_t rows = row + plan->rows <= length ? plan->rows : length - row;
    const uint8_t *bytes = (const uint8_t *)wave->array->data +
                           (chunk / plan->along_axis * length + row) * plan->row_bytes;
    Packed *packed = &wave->packed[index];
    *packed = (Packed){0};
    if (all_zeros(bytes, rows * plan->row_bytes))
        return;

    /* A chunk that overhangs the array is stored whole. */
    size_t width = type_bytes(wave->array->type);
    size_t elements = rows * plan->row_bytes / width;
    size_t plane_bytes = plan->rows * plan->row_bytes / width;
    uint8_t *planes = calloc(width, plane_bytes);
    for (size_t p = 0; planes && p < width; p++)
        for (size_t i = 0; i < elements; i++)
            planes[p * plane_bytes + i] = bytes[i * width + p];
    packed->failed = !planes || !deflate_planes(planes, width, plane_bytes, packed);
    free(planes);
}

static bool store_chunk(hid_t dataset, const Wave *wave, size_t index) {
    const Packed *packed = &wave->packed[index];
    if (packed->failed || !packed->data)
        return !packed->failed;
    const Chunking *plan = &wave->plan;
    size_t chunk = wave->first + index, outer = chunk / plan->along_axis;
    hsize_t corner[TURBID_MAX_RANK] = {0};
    corner[plan->axis] = chunk % plan->along_axis * plan->rows;
    for (int axis = plan->axis - 1; axis >= 0; axis--) {
        corner[axis] = outer % wave->array->shape[axis];
        outer /= wave->array->shape[axis];
    }
    return H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner, packed->size, packed->data) >= 0;
}

bool h5_write_chunks(hid_t dataset, const Array *array) {
    Wave wave = {.array = array, .plan = chunking_of(array)};
    bool ok = true;
    for (; ok && wave.first < wave.plan.count; wave.first += WAVE) {
        size_t count = wave.plan.count - wave.first < WAVE ? wave.plan.count - wave.first : WAVE;
        parallel_for(count, 0, pack_chunk, &wave);
        for (size_t i = 0; i < count; i++) {
            ok = ok && store_chunk(dataset, &wave, i);
            free(wave.packed[i].data);
        }
    }
    return ok;
}
