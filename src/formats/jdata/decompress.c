#include "formats/jdata/codec.h"

#include <limits.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

typedef enum { GOING, DONE, DAMAGED, TOO_LONG, NO_ROOM } Outcome;

typedef struct {
    const uint8_t *in;
    size_t left;
    Bytes out;
    size_t capacity, limit;
} Flow;

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Room for one byte past the limit tells a full stream from one that is too long. */
static Outcome reserve(Flow *flow, size_t wanted) {
    size_t capacity = smaller(wanted, flow->limit) + 1;
    uint8_t *grown = realloc(flow->out.data, capacity + 1);
    if (!grown)
        return NO_ROOM;
    flow->out.data = grown;
    flow->capacity = capacity;
    return GOING;
}

/* Decodes some more, and updates the flow. */
typedef Outcome Step(void *decoder, Flow *flow);

static Outcome pump(Step *step, void *decoder, Flow *flow) {
    Outcome outcome = GOING;
    while (outcome == GOING) {
        if (flow->out.size > flow->limit)
            return TOO_LONG;
        if (flow->out.size == flow->capacity &&
            reserve(flow, 2 * flow->capacity + (1 << 16)) != GOING)
            return NO_ROOM;
        size_t left = flow->left;
        size_t written = flow->out.size;
        outcome = step(decoder, flow);
        flow->in += left - flow->left;
        if (outcome == GOING && left == flow->left && written == flow->out.size)
            return DAMAGED;
    }
    return outcome;
}

static bool starts_with(const Flow *flow, const char *magic, size_t length) {
    return flow->left >= length && memcmp(flow->in, magic, length) == 0;
}

static Outcome inflate_step(void *decoder, Flow *flow) {
    z_stream *stream = decoder;
    stream->next_in = flow->in;
    stream->avail_in = (uInt)smaller(flow->left, UINT_MAX);
    stream->next_out = flow->out.data + flow->out.size;
    stream->avail_out = (uInt)smaller(flow->capacity - flow->out.size, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    flow->left -= (size_t)(stream->next_in - flow->in);
    flow->out.size = (size_t)(stream->next_out - flow->out.data);
    if (status == Z_STREAM_END)
        return DONE;
    return status == Z_OK ? GOING : DAMAGED;
}

static Outcome decode_deflate(Flow *flow) {
    enum { EITHER_HEADER = 32 };
    z_stream stream = {0};
    if (inflateInit2(&stream, MAX_WBITS + EITHER_HEADER) != Z_OK)
        return NO_ROOM;
    Outcome outcome = pump(inflate_step, &stream, flow);
    /* A gzip file may have several members. */
    while (outcome == DONE && starts_with(flow, "\x1f\x8b", 2) && inflateReset(&stream) == Z_OK)
        outcome = pump(inflate_step, &stream, flow);
    (void)inflateEnd(&stream);
    return outcome;
}

static Outcome lzma_step(void *decoder, Flow *flow) {
    lzma_stream *stream = decoder;
    stream->next_in = flow->in;
    stream->avail_in = flow->left;
    stream->next_out = flow->out.data + flow->out.size;
    stream->avail_out = flow->capacity - flow->out.size;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    flow->left = stream->avail_in;
    flow->out.size = flow->capacity - stream->avail_out;
    if (status == LZMA_STREAM_END)
        return DONE;
    return status == LZMA_OK ? GOING : DAMAGED;
}

static Outcome decode_lzma(Flow *flow) {
    enum { DICTIONARY_LIMIT = 1 << 28 }; /* four times that of the strongest preset */
    lzma_stream stream = LZMA_STREAM_INIT;
    Outcome outcome = lzma_auto_decoder(&stream, DICTIONARY_LIMIT, 0) == LZMA_OK
                          ? pump(lzma_step, &stream, flow)
                          : NO_ROOM;
    lzma_end(&stream);
    return outcome;
}

/* Only recent versions of liblzma know this framing. */
static Outcome decode_lzip(Flow *flow) {
    enum { HEADER = 6, SMALLEST_BITS = 12, LARGEST_BITS = 28 };
    if (flow->left < HEADER || !starts_with(flow, "LZIP", 4))
        return DAMAGED;
    int bits = flow->in[5] & 31;
    if (bits < SMALLEST_BITS || bits > LARGEST_BITS)
        return DAMAGED;
    flow->in += HEADER;
    flow->left -= HEADER;
    lzma_options_lzma options = {.dict_size = 1U << bits, .lc = 3, .lp = 0, .pb = 2};
    const lzma_filter filters[] = {{LZMA_FILTER_LZMA1, &options}, {LZMA_VLI_UNKNOWN, NULL}};
    lzma_stream stream = LZMA_STREAM_INIT;
    Outcome outcome =
        lzma_raw_decoder(&stream, filters) == LZMA_OK ? pump(lzma_step, &stream, flow) : NO_ROOM;
    lzma_end(&stream);
    if (outcome != DONE)
        return outcome;
    uint32_t check = (uint32_t)crc32_z(0, flow->out.data, flow->out.size);
    return starts_with(flow, (const char *)&check, sizeof check) ? DONE : DAMAGED;
}

static Outcome lz4_frame_step(void *decoder, Flow *flow) {
    size_t read = flow->left;
    size_t written = flow->capacity - flow->out.size;
    size_t more =
        LZ4F_decompress(decoder, flow->out.data + flow->out.size, &written, flow->in, &read, NULL);
    if (LZ4F_isError(more))
        return DAMAGED;
    flow->left -= read;
    flow->out.size += written;
    return more ? GOING : DONE;
}

/* Python's jdata writes frames and MCX writes bare blocks, under the same name. */
static Outcome decode_lz4(Flow *flow) {
    enum { BEST_RATIO = 255 };
    if (starts_with(flow, "\x04\x22\x4d\x18", 4)) {
        LZ4F_dctx *decoder = NULL;
        if (LZ4F_isError(LZ4F_createDecompressionContext(&decoder, LZ4F_VERSION)))
            return NO_ROOM;
        Outcome outcome = pump(lz4_frame_step, decoder, flow);
        (void)LZ4F_freeDecompressionContext(decoder);
        return outcome;
    }
    if (flow->left > INT_MAX)
        return DAMAGED;
    if (reserve(flow, smaller(flow->left * BEST_RATIO, INT_MAX - 1)) != GOING)
        return NO_ROOM;
    int size = LZ4_decompress_safe((const char *)flow->in, (char *)flow->out.data, (int)flow->left,
                                   (int)flow->capacity);
    if (size < 0)
        return DAMAGED;
    flow->out.size = (size_t)size;
    return DONE;
}

static Outcome copy_step(void *decoder, Flow *flow) {
    (void)decoder;
    size_t size = smaller(flow->left, flow->capacity - flow->out.size);
    memcpy(flow->out.data + flow->out.size, flow->in, size);
    flow->out.size += size;
    flow->left -= size;
    return flow->left ? GOING : DONE;
}

static Outcome decode(Zip zip, Flow *flow) {
    switch (zip) {
    case ZIP_ZLIB:
    case ZIP_GZIP:
        return decode_deflate(flow);
    case ZIP_LZIP:
        return decode_lzip(flow);
    case ZIP_LZMA:
        return decode_lzma(flow);
    case ZIP_LZ4:
    case ZIP_LZ4HC:
        return decode_lz4(flow);
    default:
        return pump(copy_step, NULL, flow);
    }
}

bool zip_decode(Zip zip, const void *data, size_t size, size_t limit, Bytes *plain, Log *log) {
    Flow flow = {.in = size ? data : "", .left = size, .limit = smaller(limit, SIZE_MAX / 4)};
    Outcome outcome = decode(zip, &flow);
    if (outcome == DONE && flow.out.size <= limit) {
        *plain = flow.out;
        plain->data[plain->size] = 0;
        return true;
    }
    free(flow.out.data);
    *plain = (Bytes){0};
    if (outcome == NO_ROOM)
        return fail(log, TURBID_NO_MEMORY, "out of memory while decompressing");
    if (outcome == DAMAGED)
        return fail(log, TURBID_BAD_SYNTAX, "the %s data is damaged or cut short", ZIP_NAMES[zip]);
    return fail(log, TURBID_BAD_SYNTAX, "the %s data holds more than the %zu bytes expected",
                ZIP_NAMES[zip], limit);
}
