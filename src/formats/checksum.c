#include "formats/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define CHECKSUM_START "\nturbid seal "
enum { CHECKSUM_BYTES = sizeof CHECKSUM_START - 1 + 16 + 1 + 8 + 1, READ_BYTES = 1 << 16 };

typedef struct {
    char text[CHECKSUM_BYTES + 1];
} Checksum;

static bool read_at(int descriptor, void *data, size_t bytes, off_t offset) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(descriptor, (char *)data + done, bytes - done, offset + (off_t)done);
        if (got == 0)
            errno = EIO;
        if (got <= 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool compute_checksum(int descriptor, off_t length, Checksum *checksum) {
    unsigned char block[READ_BYTES];
    uLong crc = crc32(0, NULL, 0);
    for (off_t offset = 0; offset < length; offset += READ_BYTES) {
        size_t bytes = length - offset < READ_BYTES ? (size_t)(length - offset) : READ_BYTES;
        if (!read_at(descriptor, block, bytes, offset))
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
        compute_checksum(fileno(file->stream), ftello(file->stream), &checksum))
        file_write(file, checksum.text, CHECKSUM_BYTES);
    else
        file->error = errno;
}

static bool cannot_read(const char *path, Log *log) {
    char buffer[128];
    return fail(log, TURBID_FILE_ERROR, "cannot read %s: %s", path,
                strerror_r(errno, buffer, sizeof buffer));
}

static bool check_open_file(int descriptor, const char *path, const char *what, Log *log) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return cannot_read(path, log);
    off_t length = facts.st_size - CHECKSUM_BYTES;
    Checksum stored = {0}, computed;
    if (S_ISREG(facts.st_mode) && length > 0 &&
        !read_at(descriptor, stored.text, CHECKSUM_BYTES, length))
        return cannot_read(path, log);
    if (strncmp(stored.text, CHECKSUM_START, strlen(CHECKSUM_START)) != 0)
        return fail(log, TURBID_BAD_SYNTAX,
                    "%s is not a %s, or it is damaged: it does not end with its checksum", path,
                    what);
    if (!compute_checksum(descriptor, length, &computed))
        return cannot_read(path, log);
    return strcmp(stored.text, computed.text) == 0 ||
           fail(log, TURBID_BAD_SYNTAX, "%s is damaged: its checksum does not match", path);
}

bool checksum_check(const char *path, const char *what, Log *log) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return cannot_read(path, log);
    bool whole = check_open_file(descriptor, path, what, log);
    close(descriptor);
    return whole;
}
