#include "base/text.h"

#include "base/os/files.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

FILE *open_file(const char *path, uint64_t *size, Log *log) {
    FILE *file = open_path(path, "r");
    FileFacts facts;
    if (file && stream_facts(file, &facts)) {
        if (size)
            *size = facts.size;
        if (facts.kind != KIND_FOLDER)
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

/* ---- Unicode. Windows has no iconv. ---- */

static bool is_character(uint32_t code) { return code <= 0x10ffff && code >> 11 != 0xd800 >> 11; }
static int utf8_length(uint32_t code) {
    return 1 + (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
}

static char *put_utf8(char *out, uint32_t code) {
    static const uint8_t first[] = {0, 0xc0, 0xe0, 0xf0};
    int more = utf8_length(code) - 1;
    *out++ = (char)(first[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

typedef struct {
    size_t width; /* of a code unit, in bytes; 1 for UTF-8 */
    bool big_endian;
} Encoding;

static uint32_t code_unit(const uint8_t *data, Encoding encoding) {
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.width; i++)
        unit = unit << 8 | data[encoding.big_endian ? i : encoding.width - 1 - i];
    return unit;
}

/* What the byte-order mark names. */
static Encoding marked_encoding(Bytes bytes) {
    static const Encoding marked[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t i = 0; bytes.size >= 4 && i < sizeof marked / sizeof *marked; i++)
        if (code_unit(bytes.data, marked[i]) == 0xfeff)
            return marked[i];
    return (Encoding){.width = 1};
}

static bool convert_to_utf8(Bytes *bytes, Encoding encoding, const char *name, Log *log) {
    char *text = allocate(log, 2 * bytes->size + 1, 1, name);
    if (!text)
        return false;
    char *out = text;
    bool valid = bytes->size % encoding.width == 0;
    for (size_t at = encoding.width; valid && at < bytes->size; at += encoding.width) {
        uint32_t code = code_unit(bytes->data + at, encoding);
        if (encoding.width == 2 && code >> 10 == 0xd800 >> 10 && at + 2 < bytes->size) {
            uint32_t low = code_unit(bytes->data + (at += 2), encoding);
            if (low >> 10 == 0xdc00 >> 10)
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        }
        valid = is_character(code);
        out = valid ? put_utf8(out, code) : out;
    }
    free(bytes->data);
    *bytes = (Bytes){.data = (uint8_t *)text, .size = (size_t)(out - text)};
    return valid || fail(log, TURBID_BAD_SYNTAX, "%s is not valid UTF-%zu: save it as UTF-8", name,
                         8 * encoding.width);
}

char *decode_text(Bytes bytes, const char *name, Log *log) {
    Encoding encoding = marked_encoding(bytes);
    bool decoded = encoding.width == 1 || convert_to_utf8(&bytes, encoding, name, log);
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
    for (const uint8_t *in = (const uint8_t *)text; *in;) {
        uint32_t code = *in++;
        if (code < 0x80)
            continue;
        if (code < 0xc0 || code >= 0xf8)
            return false;
        int length = 2 + (code >= 0xe0) + (code >= 0xf0);
        code &= 0x7fU >> length;
        for (int i = 1; i < length; i++) {
            if (*in >> 6 != 2)
                return false;
            code = code << 6 | (*in++ & 0x3fU);
        }
        if (!is_character(code) || utf8_length(code) != length)
            return false;
    }
    return true;
}

/* ---- Words ---- */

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
