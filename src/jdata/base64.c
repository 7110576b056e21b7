#include "jdata/codec.h"

#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
enum { NOT_A_DIGIT = 255 };

bool base64_encode(const void *data, size_t size, Bytes *text, Log *log) {
    text->size = (size + 2) / 3 * 4;
    text->data = allocate(log, text->size + 1, 1, "base64 text");
    if (!text->data)
        return false;
    const uint8_t *in = data;
    uint8_t *out = text->data;
    for (size_t i = 0; i < size; i += 3, out += 4) {
        bool second = i + 1 < size;
        bool third = i + 2 < size;
        uint32_t bits = (uint32_t)in[i] << 16 | (second ? (uint32_t)in[i + 1] << 8 : 0) |
                        (third ? in[i + 2] : 0);
        out[0] = DIGITS[bits >> 18];
        out[1] = DIGITS[bits >> 12 & 63];
        out[2] = second ? DIGITS[bits >> 6 & 63] : '=';
        out[3] = third ? DIGITS[bits & 63] : '=';
    }
    return true;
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
