#include "formats/checksum.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define CHECKSUM_START "\nturbid seal "
enum { CHECKSUM_BYTES = sizeof CHECKSUM_START - 1 + 16 + 1 + 8 + 1, READ_BYTES = 1 << 16 };

typedef struct {
    char text[CHECKSUM_BYTES + 1];
} Checksum;

static bool read_exactly(FILE *stream, void *data, size_t bytes) {
    errno = EIO; /* for a file that ends early */
    return fread(data, 1, bytes, stream) == bytes;
}

static bool compute_checksum(FILE *stream, off_t length, Checksum *checksum) {
    unsigned char block[READ_BYTES];
    uLong crc = crc32(0, NULL, 0);
    if (fseeko(stream, 0, SEEK_SET) != 0)
        return false;
    for (off_t offset = 0; offset < length; offset += READ_BYTES) {
        size_t bytes = length - offset < READ_BYTES ? (size_t)(length - offset) : READ_BYTES;
        if (!read_exactly(stream, block, bytes))
            return false;
        crc = crc32(crc, block, (uInt)bytes);
    }
    (void)snprintf(checksum->text, sizeof checksum->text,
                   CHECKSUM_START "%016" PRIx64 " %08" PRIx32 "\n", (uint64_t)length,
                   (uint32_t)crc);
    return true;
}

void checksum_file(NewFile *file) {
    if (file->error)
        return;
    Checksum checksum;
    if (fflush(file->stream) == 0 && fseeko(file->stream, 0, SEEK_END) == 0 &&
        compute_checksum(file->stream, ftello(file->stream), &checksum) &&
        fseeko(file->stream, 0, SEEK_END) == 0)
        file_write(file, checksum.text, CHECKSUM_BYTES);
    else
        file->error = errno;
}

static bool cannot_read(const char *path, Log *log) {
    char buffer[128];
    return fail(log, TURBID_FILE_ERROR, "cannot read %s: %s", path, error_words(errno, buffer));
}

static bool check_open_file(FILE *stream, off_t length, const char *path, const char *what,
                            Log *log) {
    Checksum stored = {0}, computed;
    if (length > 0 && (fseeko(stream, length, SEEK_SET) != 0 ||
                       !read_exactly(stream, stored.text, CHECKSUM_BYTES)))
        return cannot_read(path, log);
    if (strncmp(stored.text, CHECKSUM_START, strlen(CHECKSUM_START)) != 0)
        return fail(log, TURBID_BAD_SYNTAX,
                    "%s is not a %s, or it is damaged: it does not end with its checksum", path,
                    what);
    if (!compute_checksum(stream, length, &computed))
        return cannot_read(path, log);
    return strcmp(stored.text, computed.text) == 0 ||
           fail(log, TURBID_BAD_SYNTAX, "%s is damaged: its checksum does not match", path);
}

bool checksum_check(const char *path, const char *what, Log *log) {
    FileFacts facts;
    if (!path_facts(path, &facts))
        return cannot_read(path, log);
    if (facts.kind != KIND_PLAIN) /* opening a pipe would wait for a writer */
        return fail(log, TURBID_BAD_SYNTAX, "%s is not a %s, nor a plain file", path, what);
    FILE *stream = open_path(path, "r");
    if (!stream)
        return cannot_read(path, log);
    bool whole = check_open_file(stream, (off_t)facts.size - CHECKSUM_BYTES, path, what, log);
    (void)fclose(stream);
    return whole;
}
