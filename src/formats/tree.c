#include "formats/tree.h"

#include "formats/jdata/codec.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void put(Tree *tree, const char *text) { file_write(tree->file, text, strlen(text)); }

static void put_binary_integer(Tree *tree, int64_t value) {
    bool byte = value >= 0 && value <= UINT8_MAX, word = value == (int32_t)value;
    put(tree, byte ? "U" : word ? "l" : "L");
    file_write(tree->file, &value, byte ? 1 : word ? 4 : 8);
}

static void put_string(Tree *tree, const char *text) {
    if (tree->binary) {
        put_binary_integer(tree, (int64_t)strlen(text));
        put(tree, text);
        return;
    }
    put(tree, "\"");
    for (; *text; text++) {
        char letter[8] = {*text};
        if ((uint8_t)*text < ' ' || *text == '"' || *text == '\\')
            (void)snprintf(letter, sizeof letter, "\\u%04x", (uint8_t)*text);
        put(tree, letter);
    }
    put(tree, "\"");
}

static void new_line(Tree *tree) {
    put(tree, "\n");
    for (int level = 0; level < tree->depth; level++)
        put(tree, "\t");
}

static void begin_member(Tree *tree, const char *key) {
    if (!tree->binary && tree->has_member)
        put(tree, key ? "," : ", ");
    if (!tree->binary && key)
        new_line(tree);
    if (key)
        put_string(tree, key);
    if (!tree->binary && key)
        put(tree, ":\t");
    tree->has_member = true;
}

void tree_open(Tree *tree, const char *key, char bracket) {
    begin_member(tree, key);
    file_write(tree->file, &bracket, 1);
    tree->depth++;
    tree->has_member = false;
}

void tree_close(Tree *tree, char bracket) {
    tree->depth--;
    if (!tree->binary && bracket == '}')
        new_line(tree);
    file_write(tree->file, &bracket, 1);
    if (!tree->binary && !tree->depth)
        put(tree, "\n");
    tree->has_member = true;
}

void tree_text(Tree *tree, const char *key, const char *text) {
    begin_member(tree, key);
    if (tree->binary)
        put(tree, "S");
    put_string(tree, text);
}

void tree_integer(Tree *tree, const char *key, int64_t value) {
    begin_member(tree, key);
    if (tree->binary) {
        put_binary_integer(tree, value);
        return;
    }
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    put(tree, digits);
}

void tree_real(Tree *tree, const char *key, double value) {
    begin_member(tree, key);
    if (tree->binary) {
        put(tree, "D");
        file_write(tree->file, &value, sizeof value);
        return;
    }
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.15g", value);
    /* The program that we are part of may have chosen a locale with a decimal comma. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    put(tree, digits);
}

void tree_sizes(Tree *tree, const char *key, const size_t *sizes, int count) {
    tree_open(tree, key, '[');
    for (int i = 0; i < count; i++)
        tree_integer(tree, NULL, (int64_t)sizes[i]);
    tree_close(tree, ']');
}

/* In pieces, so that the text of a large array is never in memory at once. */
static bool put_base64(Tree *tree, Bytes bytes) {
    enum { PIECE = 3 << 22 };
    put(tree, "\"");
    for (size_t done = 0; done < bytes.size; done += PIECE) {
        Bytes text;
        size_t left = bytes.size - done;
        if (!base64_encode(bytes.data + done, left < PIECE ? left : PIECE, &text, tree->job->log))
            return false;
        file_write(tree->file, text.data, text.size);
        free(text.data);
    }
    put(tree, "\"");
    return true;
}

static void put_typed_list(Tree *tree, turbid_type type, const void *data, size_t count) {
    put(tree, type == TURBID_UINT8 ? "[$U#" : type == TURBID_UINT32 ? "[$m#" : "[$d#");
    put_binary_integer(tree, (int64_t)count);
    file_write(tree->file, data, count * type_bytes(type));
}

static void note_compression(Saved *saved, size_t plain, size_t packed) {
    assert(saved->compression_count < MAX_COMPRESSIONS);
    size_t encoded = base64_length(packed);
    saved->compressions[saved->compression_count++] =
        plain ? (Compression){(double)packed / (double)plain, (double)encoded / (double)plain}
              : (Compression){1, 1};
}

static bool put_values(Tree *tree, const TreeArray *array, size_t count) {
    const Writing *job = tree->job;
    size_t bytes = count * type_bytes(array->type);
    Zip zip = job->simulation->output.zip;
    /* A binary file has no use for base64, and readers would try to decode it. */
    if (tree->binary && zip == ZIP_BASE64) {
        begin_member(tree, "_ArrayData_");
        put_typed_list(tree, array->type, array->data, count);
        note_compression(job->saved, bytes, bytes);
        return true;
    }
    Bytes packed;
    if (!zip_encode(zip, array->data, bytes, &packed, job->log))
        return false;
    note_compression(job->saved, bytes, packed.size);
    tree_text(tree, "_ArrayZipType_", ZIP_NAMES[zip]);
    tree_integer(tree, "_ArrayZipSize_", (int64_t)count);
    begin_member(tree, "_ArrayZipData_");
    if (tree->binary)
        put_typed_list(tree, TURBID_UINT8, packed.data, packed.size);
    bool ok = tree->binary || put_base64(tree, packed);
    free(packed.data);
    return ok;
}

bool tree_array(Tree *tree, const char *key, const TreeArray *array) {
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    tree_open(tree, key, '{');
    const char *integer_name = array->type == TURBID_UINT8 ? "uint8" : "uint32";
    tree_text(tree, "_ArrayType_", array->type == TURBID_FLOAT32 ? "single" : integer_name);
    tree_sizes(tree, "_ArraySize_", array->shape, array->rank);
    if (array->column_major)
        tree_text(tree, "_ArrayOrder_", "c");
    bool ok = put_values(tree, array, count);
    tree_close(tree, '}');
    return ok;
}
