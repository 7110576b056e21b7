/* A volume in NumPy's .npy format: the array [x, y, z] or [x, y, z, channel] as NumPy indexes it,
 * in either memory order. Its header is the text of a Python dictionary. */
#include "formats/volume_reader.h"

#include "base/text.h"

#include <nifti2_io.h>
#include <stdlib.h>

/* Release with free(). */
static char *read_header(FILE *stream, const char *path, Log *log) {
    enum { MAGIC = 6, LONGEST = 1 << 16 };
    uint8_t start[MAGIC + 2];
    uint32_t length = 0;
    bool known = fread(start, sizeof start, 1, stream) == 1 &&
                 memcmp(start, "\223NUMPY", MAGIC) == 0 &&
                 fread(&length, start[MAGIC] == 1 ? 2 : 4, 1, stream) == 1 && length <= LONGEST;
    char *header = known ? allocate(log, length + 1, 1, path) : NULL;
    if (header && fread(header, 1, length, stream) == length)
        return header;
    free(header);
    log_error(log, TURBID_BAD_SYNTAX, "%s does not start with the header of a .npy file", path);
    return NULL;
}

/* The text from a key's value on; empty if the key is absent. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool read_shape(const char *text, Tensor *array) {
    if (*text++ != '(')
        return false;
    while (*text != ')') {
        char *end;
        long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || array->rank == TURBID_MAX_RANK)
            return false;
        array->shape[array->rank++] = (size_t)size;
        text = end + strspn(end, "L, ");
    }
    return true;
}

static bool read_layout(const VolumeRequest *request, const char *header, Tensor *array,
                        bool *swapped) {
    static const char *const codes[] = {"u1", "u2", "u4", "u8", "i1", "i2",
                                        "i4", "i8", "f2", "f4", "f8", "b1"}; /* by Element */
    enum { BOOLEAN = ELEMENT_DOUBLE + 1 };
    const char *code = value_of(header, "descr");
    size_t length = strcspn(code, "'\"");
    int type = BOOLEAN;
    while (type >= 0 && !(length == 3 && strncmp(code + 1, codes[type], 2) == 0))
        type--;
    if (type < 0)
        return complain(request->log,
                        "%s has the dtype %.*s; it must hold integers, real numbers or booleans",
                        request->path, (int)(length < 16 ? length : 16), code);
    *swapped = *code == '>';
    array->type = type == BOOLEAN ? ELEMENT_UINT8 : (Element)type;
    array->column_major = *value_of(header, "fortran_order") == 'T';
    if (!read_shape(value_of(header, "shape"), array))
        return fail(request->log, TURBID_BAD_SYNTAX, "%s is damaged: its header has no valid shape",
                    request->path);
    return check_volume_shape(request->simulation, array, request->path, request->log);
}

bool read_numpy_volume(const VolumeRequest *request, VolumeFile *file) {
    Log *log = request->log;
    Tensor *array = &file->grid;
    FILE *stream = open_file(request->path, NULL, log);
    if (!stream)
        return false;
    char *header = read_header(stream, request->path, log);
    bool swapped = false;
    if (header && read_layout(request, header, array, &swapped))
        array->data = allocate(log, array_count(array), element_bytes(array->type), request->path);
    size_t count = array_count(array), bytes = element_bytes(array->type);
    if (array->data && fread(array->data, bytes, count, stream) != count)
        log_error(log, TURBID_BAD_SYNTAX, "%s is cut short: its header asks for %zu bytes of data",
                  request->path, count * bytes);
    free(header);
    (void)fclose(stream);
    if (!all_well(log))
        return false;
    if (swapped && bytes > 1)
        nifti_swap_Nbytes((int64_t)count, (int)bytes, array->data);
    /* float16 holds coefficients in 1/mm like any other real type, unless the format says not. */
    bool widen = array->type == ELEMENT_HALF && request->format != MEDIA_MUAMUS_HALF;
    return (!widen || convert_to_single(array, log)) && make_grid(array, log);
}
