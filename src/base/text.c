#include "base/text.h"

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

/* What the byte-order mark names; iconv takes the order from it. NULL for UTF-8. */
static const char *marked_encoding(Bytes bytes) {
    if (bytes.size < 4)
        return NULL;
    if (memcmp(bytes.data, "\xff\xfe\0\0", 4) == 0 || memcmp(bytes.data, "\0\0\xfe\xff", 4) == 0)
        return "UTF-32";
    bool marked = memcmp(bytes.data, "\xff\xfe", 2) == 0 || memcmp(bytes.data, "\xfe\xff", 2) == 0;
    return marked ? "UTF-16" : NULL;
}

static bool convert_to_utf8(Bytes *bytes, const char *encoding, const char *name, Log *log) {
    size_t left = bytes->size;
    size_t room = 2 * left;
    char *text = allocate(log, room + 1, 1, name);
    if (!text)
        return false;
    char *in = (char *)bytes->data;
    char *out = text;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool opened = (intptr_t)converter != -1;
    bool converted = opened && iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    if (opened)
        (void)iconv_close(converter);
    free(bytes->data);
    *bytes = (Bytes){.data = (uint8_t *)text, .size = (size_t)(out - text)};
    return converted ||
           fail(log, TURBID_BAD_SYNTAX, "%s is not valid %s: save it as UTF-8", name, encoding);
}

char *decode_text(Bytes bytes, const char *name, Log *log) {
    const char *encoding = marked_encoding(bytes);
    bool decoded = !encoding || convert_to_utf8(&bytes, encoding, name, log);
    char *text = (char *)bytes.data;
    if (decoded && strlen(text) < bytes.size)
        decoded = fail(log, TURBID_BAD_SYNTAX,
                       "%s holds a zero byte, so it is binary, or UTF-16 without a byte-order "
                       "mark: save it as UTF-8",
                       name);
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

bool is_misspelling(const char *word, const char *name) {
    size_t typed = strlen(word);
    size_t length = strlen(name);
    return (tolower((uint8_t)*word) == tolower((uint8_t)*name) &&
            edits(word, name) <= (length > 3 ? 2 : 1)) ||
           (length > 2 && strncasecmp(word, name, length) == 0) ||
           (typed > 3 && strcasestr(name, word));
}
