#include "input/text.h"

#include "input/bounds.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

FILE *open_file(const char *path, uint64_t *size, Log *log) {
    FILE *file = fopen(path, "rbe");
    struct stat status;
    if (file && fstat(fileno(file), &status) == 0) {
        if (size)
            *size = (uint64_t)status.st_size;
        if (!S_ISDIR(status.st_mode))
            return file;
        errno = EISDIR;
    }
    log_error(log, TURBID_FILE_ERROR, "cannot read %s: %s", path, strerror(errno));
    if (file)
        (void)fclose(file);
    return NULL;
}

static bool read_stream(FILE *file, uint64_t known_size, const char *name, Bytes *bytes, Log *log) {
    enum { BLOCK = 1 << 16 };
    for (size_t room = known_size + BLOCK; known_size <= MAX_TEXT_BYTES; room *= 2) {
        uint8_t *grown = realloc(bytes->data, room + 1);
        if (!grown)
            return fail(log, TURBID_NO_MEMORY, "out of memory while reading %s", name);
        bytes->data = grown;
        bytes->size += fread(bytes->data + bytes->size, 1, room - bytes->size, file);
        bytes->data[bytes->size] = 0;
        if (ferror(file))
            return fail(log, TURBID_FILE_ERROR, "cannot read %s: %s", name, strerror(errno));
        known_size = bytes->size;
        if (bytes->size < room && known_size <= MAX_TEXT_BYTES)
            return true;
    }
    return fail(log, TURBID_BAD_INPUT, "%s is larger than the limit of 2 GB for a text file", name);
}

char *read_text(const char *path, Log *log) {
    bool piped = strcmp(path, "-") == 0;
    const char *name = piped ? "standard input" : path;
    uint64_t size = 0;
    FILE *file = piped ? stdin : open_file(path, &size, log);
    if (!file)
        return NULL;
    Bytes bytes = {0};
    bool read = read_stream(file, size, name, &bytes, log);
    if (!piped)
        (void)fclose(file);
    if (read)
        return decode_text(bytes, name, log);
    free(bytes.data);
    return NULL;
}

/* To UTF-8, or NULL. The text's length comes back in `size`. */
static char *recode(const char *encoding, const void *data, size_t *size) {
    size_t left = *size;
    size_t room = 3 * left; /* the euro sign grows from 1 byte to 3 */
    char *text = calloc(room + 1, 1);
    char *in = (char *)data;
    char *out = text;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool opened = (intptr_t)converter != -1;
    bool converted = text && opened && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    if (opened)
        (void)iconv_close(converter);
    if (!converted) {
        free(text);
        return NULL;
    }
    *size = (size_t)(out - text);
    return text;
}

char *from_windows_1252(const char *text) {
    return recode("CP1252", text, &(size_t){strlen(text)});
}

/* An input starts with a byte-order mark or with ASCII, whose zero bytes tell as much. */
static const char *wide_encoding(Bytes bytes) {
    uint32_t first = 0;
    if (bytes.size < sizeof first)
        return NULL;
    memcpy(&first, bytes.data, sizeof first);
    static const char *const names[2][2] = {{"UTF-32LE", "UTF-16LE"}, {"UTF-32BE", "UTF-16BE"}};
    for (int big = 0; big < 2; big++, first = __builtin_bswap32(first)) {
        const uint32_t letters[] = {first, big ? first >> 16 : first & 0xffff};
        for (int narrow = 0; narrow < 2; narrow++)
            if (letters[narrow] == 0xfeff || (letters[narrow] >= '\t' && letters[narrow] <= '~'))
                return names[big][narrow];
    }
    return NULL;
}

static bool convert_wide(Bytes *bytes, const char *encoding, const char *name, Log *log) {
    char *text = recode(encoding, bytes->data, &bytes->size);
    if (!text)
        return fail(log, TURBID_BAD_SYNTAX, "%s is binary, or is not valid %s: save it as UTF-8",
                    name, encoding);
    free(bytes->data);
    bytes->data = (uint8_t *)text;
    return true;
}

char *decode_text(Bytes bytes, const char *name, Log *log) {
    const char *wide = wide_encoding(bytes);
    bool decoded = !wide || convert_wide(&bytes, wide, name, log);
    char *text = (char *)bytes.data;
    if (decoded && strlen(text) < bytes.size)
        decoded = fail(log, TURBID_BAD_SYNTAX,
                       "%s holds a zero byte, so it is binary; it must be text", name);
    if (!decoded) {
        free(text);
        return NULL;
    }
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memmove(text, text + 3, bytes.size - 2);
    return text;
}

bool is_utf8(const char *text) {
    while (*text && isascii(*text))
        text++;
    if (!*text)
        return true;
    iconv_t converter = iconv_open("UTF-32", "UTF-8");
    if ((intptr_t)converter == -1)
        return true;
    char *in = (char *)text;
    size_t left = strlen(text);
    for (bool more = true; more;) {
        char scratch[1024];
        char *out = scratch;
        size_t room = sizeof scratch;
        more = iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno == E2BIG;
    }
    (void)iconv_close(converter);
    return left == 0;
}

bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) &&
           strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

char *format_text(Log *log, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        return text;
    log_error(log, TURBID_NO_MEMORY, "out of memory");
    return NULL;
}

enum { LONGEST_NAME = 40 };

/* Levenshtein's distance, in any letter case. `name` is shorter than LONGEST_NAME. */
static size_t edits(const char *word, const char *name) {
    size_t length = strlen(name);
    size_t row[LONGEST_NAME];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((uint8_t)*word) != tolower((uint8_t)name[j - 1]));
            size_t skipped = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = changed < skipped ? changed : skipped;
        }
    }
    return row[length];
}

const char *nearest_name(const char *word, const char *const *names) {
    size_t length = strlen(word);
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (; *names && length < LONGEST_NAME; names++) {
        size_t count = edits(word, *names);
        bool part = (length > 2 && strcasestr(*names, word)) ||
                    strncasecmp(word, *names, strlen(*names)) == 0;
        if (count < fewest && (part || count <= (length + 2) / 3)) {
            nearest = *names;
            fewest = count;
        }
    }
    return nearest;
}
