#include "formats/jdata/codec.h"

#include "base/system.h"

#include <lz4frame.h>
#include <lz4hc.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PIECE = 1 << 20, PIECE_ROOM = PIECE + PIECE / 4, SAMPLE = 1 << 14, FRAMING = 64 };

static void put(Bytes *out, const void *data, size_t size) {
    if (size)
        memmove(out->data + out->size, data, size);
    out->size += size;
}

static void put_little_endian(Bytes *out, uint64_t value, int bytes) {
    for (int i = 0; i < bytes; i++)
        out->data[out->size++] = (uint8_t)(value >> 8 * i);
}

/* ---- zlib and gzip: pieces that end on a byte boundary join into one deflate stream ---- */

typedef struct {
    size_t packed_size; /* 0: failed */
    uLong check;
} Piece;

typedef struct {
    const uint8_t *data;
    size_t size, count;
    bool gzip;
    Piece *pieces;
    uint8_t *room; /* PIECE_ROOM bytes for each */
} Deflation;

static size_t piece_size(const Deflation *job, size_t index) {
    return index + 1 < job->count ? PIECE : job->size - index * PIECE;
}

typedef enum { EFFORT_STORE, EFFORT_RUNS, EFFORT_SEARCH } Effort;

static size_t deflate_once(const uint8_t *data, size_t size, Effort effort, int flush,
                           uint8_t *room) {
    z_stream stream = {.next_in = data, .avail_in = (uInt)size, .avail_out = PIECE_ROOM};
    stream.next_out = room;
    if (deflateInit2(&stream, effort == EFFORT_STORE ? 0 : 2, Z_DEFLATED, -MAX_WBITS, 8,
                     effort == EFFORT_RUNS ? Z_RLE : Z_DEFAULT_STRATEGY) != Z_OK)
        return 0;
    int status = deflate(&stream, flush);
    (void)deflateEnd(&stream);
    return status == (flush == Z_FINISH ? Z_STREAM_END : Z_OK) ? stream.total_out : 0;
}

/* Whether a tenth or more of it is stretches of one value, such as dark or outside voxels. */
static bool has_plateaus(const uint8_t *data, size_t size) {
    enum { RECORD = 16, PROBES = 256 };
    int level = 0;
    for (size_t i = 0; i < PROBES; i++) {
        const uint8_t *at = data + i * (size - 2 * (size_t)RECORD) / PROBES;
        level += memcmp(at, at + RECORD, RECORD) == 0;
    }
    return level >= PROBES / 10;
}

/* Searching for repeats is the slow part, and noisy floats hold none but runs of zeros. Without
 * such runs, even Huffman coding saves only a tenth, and takes ten times as long as writing that
 * tenth. */
static Effort effort_for(const uint8_t *data, size_t size, uint8_t *room) {
    if (size <= SAMPLE)
        return EFFORT_SEARCH;
    size_t packed = deflate_once(data + (size - SAMPLE) / 2, SAMPLE, EFFORT_SEARCH, Z_FINISH, room);
    if (packed <= SAMPLE / 2)
        return EFFORT_SEARCH;
    return packed > SAMPLE - SAMPLE / 6 && !has_plateaus(data, size) ? EFFORT_STORE : EFFORT_RUNS;
}

static void deflate_piece(void *shared, size_t index) {
    const Deflation *job = shared;
    const uint8_t *data = job->data + index * PIECE;
    size_t size = piece_size(job, index);
    uint8_t *room = job->room + index * PIECE_ROOM;
    job->pieces[index].packed_size =
        deflate_once(data, size, effort_for(data, size, room),
                     index + 1 == job->count ? Z_FINISH : Z_SYNC_FLUSH, room);
    job->pieces[index].check = job->gzip ? crc32_z(0, data, size) : adler32_z(1, data, size);
}

static bool join_pieces(const Deflation *job, Bytes *out) {
    static const uint8_t zlib_header[] = {0x78, 0x5e};
    static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    put(out, job->gzip ? gzip_header : zlib_header,
        job->gzip ? sizeof gzip_header : sizeof zlib_header);
    uLong check = job->gzip ? 0 : 1;
    for (size_t i = 0; i < job->count; i++) {
        const Piece *piece = &job->pieces[i];
        if (!piece->packed_size)
            return false;
        put(out, job->room + i * PIECE_ROOM, piece->packed_size);
        z_off_t size = (z_off_t)piece_size(job, i);
        check = job->gzip ? crc32_combine(check, piece->check, size)
                          : adler32_combine(check, piece->check, size);
    }
    put_little_endian(out, job->gzip ? check : __builtin_bswap32((uint32_t)check), 4);
    if (job->gzip)
        put_little_endian(out, job->size, 4);
    return true;
}

static bool encode_deflate(bool gzip, const uint8_t *data, size_t size, Bytes *out) {
    size_t count = size ? (size + PIECE - 1) / PIECE : 1;
    Deflation job = {
        data, size, count, gzip, calloc(count, sizeof(Piece)), out->data + FRAMING / 2};
    if (!job.pieces)
        return false;
    parallel_for(count, 0, deflate_piece, &job);
    bool joined = join_pieces(&job, out);
    free(job.pieces);
    return joined;
}

/* ---- The others ---- */

/* The .lzma and lzip formats wrap the same stream in different framing. */
static bool encode_lzma(bool lzip, const uint8_t *data, size_t size, Bytes *out, size_t room) {
    enum { DICTIONARY_BITS = 20 };
    lzma_options_lzma options;
    if (lzma_lzma_preset(&options, 1))
        return false;
    options.dict_size = 1U << DICTIONARY_BITS;
    if (lzip) {
        put(out, "LZIP\1", 5);
        put_little_endian(out, DICTIONARY_BITS, 1);
    } else {
        put_little_endian(out, (options.pb * 5 + options.lp) * 9 + options.lc, 1);
        put_little_endian(out, options.dict_size, 4);
        put_little_endian(out, UINT64_MAX, 8); /* size unknown: the stream has an end mark */
    }
    const lzma_filter filters[] = {{LZMA_FILTER_LZMA1, &options}, {LZMA_VLI_UNKNOWN, NULL}};
    if (lzma_raw_buffer_encode(filters, NULL, data, size, out->data, &out->size,
                               room - FRAMING / 2) != LZMA_OK)
        return false;
    if (lzip) {
        put_little_endian(out, crc32_z(0, data, size), 4);
        put_little_endian(out, size, 8);
        put_little_endian(out, out->size + 8, 8);
    }
    return true;
}

static bool encode(Zip zip, const uint8_t *data, size_t size, Bytes *out, size_t room) {
    switch (zip) {
    case ZIP_ZLIB:
    case ZIP_GZIP:
        return encode_deflate(zip == ZIP_GZIP, data, size, out);
    case ZIP_LZIP:
    case ZIP_LZMA:
        return encode_lzma(zip == ZIP_LZIP, data, size, out, room);
    case ZIP_LZ4: /* a frame, which Python's jdata expects */
        out->size = LZ4F_compressFrame(out->data, room, data, size, NULL);
        return !LZ4F_isError(out->size);
    case ZIP_LZ4HC: /* a bare block, as in MCX's files: only their readers know this name */
        out->size = (size_t)LZ4_compress_HC((const char *)data, (char *)out->data, (int)size,
                                            LZ4_compressBound((int)size), LZ4HC_CLEVEL_MIN);
        return out->size > 0;
    default:
        put(out, data, size);
        return true;
    }
}

bool zip_encode(Zip zip, const void *data, size_t size, Bytes *packed, Log *log) {
    *packed = (Bytes){0};
    if (zip == ZIP_LZ4HC && size > LZ4_MAX_INPUT_SIZE)
        return fail(log, TURBID_BAD_INPUT, "lz4hc holds at most 2.1 GB, not %.3g GB: use lz4",
                    (double)size / 1e9);
    size_t room = (size / PIECE + 1) * PIECE_ROOM + FRAMING;
    packed->data = allocate(log, room + 1, 1, "compression");
    if (!packed->data)
        return false;
    if (!encode(zip, size ? data : "", size, packed, room)) {
        free(packed->data);
        *packed = (Bytes){0};
        return fail(log, TURBID_NO_MEMORY, "out of memory in %s compression", ZIP_NAMES[zip]);
    }
    packed->data[packed->size] = 0;
    uint8_t *trimmed = realloc(packed->data, packed->size + 1);
    if (trimmed)
        packed->data = trimmed;
    return true;
}
