#include "formats/jdata/codec.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
enum { NOT_A_DIGIT = 255, TASK_TRIPLES = 1 << 18 };

typedef struct {
    const uint8_t *data;
    size_t triples;
    char *text;
} Spelling;

static inline void spell(const uint8_t triple[3], char digits[4]) {
    uint32_t bits = (uint32_t)triple[0] << 16 | (uint32_t)triple[1] << 8 | triple[2];
    const char spelt[] = {DIGITS[bits >> 18], DIGITS[bits >> 12 & 63], DIGITS[bits >> 6 & 63],
                          DIGITS[bits & 63]};
    memcpy(digits, spelt, sizeof spelt);
}

static void spell_stretch(void *shared, size_t task) {
    const Spelling job = *(const Spelling *)shared;
    size_t first = task * TASK_TRIPLES;
    size_t end = first + TASK_TRIPLES < job.triples ? first + TASK_TRIPLES : job.triples;
    for (size_t i = first; i < end; i++)
        spell(job.data + 3 * i, job.text + 4 * i);
}

void base64_write(const void *data, size_t size, char *text) {
    Spelling job = {data, size / 3, text};
    parallel_for((job.triples + TASK_TRIPLES - 1) / TASK_TRIPLES, 0, spell_stretch, &job);
    size_t rest = size % 3;
    if (!rest)
        return;
    uint8_t last[3] = {0};
    memcpy(last, job.data + size - rest, rest);
    text += 4 * job.triples;
    spell(last, text);
    memset(text + rest + 1, '=', 3 - rest);
}

bool base64_encode(const void *data, size_t size, Bytes *text, Log *log) {
    text->size = base64_length(size);
    text->data = allocate(log, text->size + 1, 1, "base64 text");
    if (text->data)
        base64_write(data, size, (char *)text->data);
    return text->data != NULL;
}

bool base64_decode(const char *text, size_t length, Bytes *plain, Log *log) {
    uint8_t value[256];
    memset(value, NOT_A_DIGIT, sizeof value);
    for (int i = 0; i < 64; i++)
        value[(uint8_t)DIGITS[i]] = (uint8_t)i;

    *plain = (Bytes){allocate(log, length / 4 * 3 + 4, 1, "decoded base64"), 0};
    if (!plain->data)
        return false;
    uint32_t bits = 0;
    int held = 0;
    size_t size = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t letter = (uint8_t)text[i];
        if (value[letter] != NOT_A_DIGIT) {
            bits = (bits & 0xff) << 6 | value[letter];
            held += 6;
            if (held >= 8) {
                held -= 8;
                plain->data[size++] = (uint8_t)(bits >> held);
            }
        } else if (letter == '=') {
            held = 0;
        } else if (letter > ' ' && letter != 127) {
            free(plain->data);
            plain->data = NULL;
            return fail(log, TURBID_BAD_SYNTAX, "character %zu (byte 0x%02x) is not base64", i + 1,
                        letter);
        }
    }
    plain->size = size;
    return true;
}
