/* NIfTI-1, NIfTI-2 and Analyze volumes, in either byte order, gzipped or not. The voxels are taken
 * in the file's own order: its orientation is not applied. */
#include "input/volume.h"

#include "input/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { NIFTI1_BYTES = 348, NIFTI2_BYTES = 540 };

typedef struct {
    uint8_t bytes[NIFTI2_BYTES];
    int size;
    bool swapped;
} Header;

/* Where a field lies, and its type, in each version. */
typedef struct {
    size_t offset[2];
    Element type[2];
} Place;

static const Place DATATYPE = {{70, 12}, {ELEMENT_INT16, ELEMENT_INT16}};
static const Place DIM = {{40, 16}, {ELEMENT_INT16, ELEMENT_INT64}};
static const Place PIXDIM = {{76, 104}, {ELEMENT_SINGLE, ELEMENT_DOUBLE}};
static const Place VOX_OFFSET = {{108, 168}, {ELEMENT_SINGLE, ELEMENT_INT64}};
static const Place SCALING = {{112, 176}, {ELEMENT_SINGLE, ELEMENT_DOUBLE}};
static const Place UNITS = {{123, 500}, {ELEMENT_UINT8, ELEMENT_UINT32}};

static void swap_bytes(uint8_t *data, size_t count, size_t bytes) {
    for (; count; count--, data += bytes)
        for (size_t i = 0; i < bytes / 2; i++) {
            uint8_t first = data[i];
            data[i] = data[bytes - 1 - i];
            data[bytes - 1 - i] = first;
        }
}

static double field(const Header *header, Place place, size_t index) {
    int version = header->size == NIFTI2_BYTES;
    size_t bytes = element_bytes(place.type[version]);
    uint8_t value[8];
    memcpy(value, header->bytes + place.offset[version] + index * bytes, bytes);
    swap_bytes(value, header->swapped, bytes);
    return element_value(place.type[version], value, 0);
}

static bool read_header(gzFile stream, const char *path, Header *header, Log *log) {
    int got = gzread(stream, header->bytes, NIFTI2_BYTES);
    uint32_t size;
    memcpy(&size, header->bytes, sizeof size);
    header->swapped = size != NIFTI1_BYTES && size != NIFTI2_BYTES;
    size = header->swapped ? __builtin_bswap32(size) : size;
    if ((size != NIFTI1_BYTES && size != NIFTI2_BYTES) || got < (int)size)
        return fail(log, TURBID_BAD_SYNTAX, "%s does not start with a NIfTI header", path);
    header->size = (int)size;
    return true;
}

static bool read_shape(const Header *header, const char *path, Tensor *array, Log *log) {
    static const int codes[] = {2, 512, 768, 1280, 256, 4, 8, 1024, 0, 16, 64}; /* by Element */
    double code = field(header, DATATYPE, 0);
    int type = ELEMENT_DOUBLE;
    while (type >= 0 && (code == 0 || codes[type] != code))
        type--;
    if (type < 0)
        return complain(log, "%s has the NIfTI datatype %g; it must hold integers or real numbers",
                        path, code);
    double rank = field(header, DIM, 0);
    if (rank < 1 || rank > 7)
        return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: it claims %g axes", path, rank);
    *array = (Tensor){.type = (Element)type, .column_major = true};
    for (int axis = 1; axis <= rank; axis++) {
        double size = field(header, DIM, (size_t)axis);
        if (size < 1 || size > 1e12)
            return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: axis %d has the size %g", path,
                        axis, size);
        /* NIfTI keeps vectors on the fifth axis, after a time axis of 1. */
        if (axis <= 3 || size > 1)
            array->shape[array->rank++] = (size_t)size;
    }
    return true;
}

static void read_voxel_size(const Header *header, double mm[3]) {
    enum { SPACE_MASK = 7, METRE = 1, MICROMETRE = 3 };
    uint32_t unit = (uint32_t)field(header, UNITS, 0) & SPACE_MASK;
    for (size_t axis = 0; axis < 3 && (double)axis < field(header, DIM, 0); axis++) {
        double size = fabs(field(header, PIXDIM, axis + 1));
        size *= unit == METRE ? 1e3 : unit == MICROMETRE ? 1e-3 : 1;
        /* A header's single precision turns 0.1 into 0.100000001. */
        char digits[32];
        (void)snprintf(digits, sizeof digits, "%.7g", size);
        mm[axis] = strtod(digits, NULL);
    }
}

static bool read_values(gzFile stream, double offset, const char *path, Tensor *array, Log *log) {
    if (!(offset >= 0 && offset <= 1e9))
        return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: its data offset is %g", path, offset);
    size_t bytes = array_count(array) * element_bytes(array->type);
    array->data = allocate(log, bytes, 1, path);
    if (!array->data)
        return false;
    size_t got =
        gzseek(stream, (z_off_t)offset, SEEK_SET) < 0 ? 0 : gzfread(array->data, 1, bytes, stream);
    int status = Z_OK;
    (void)gzgetc(stream); /* reaching the end tests gzip's checksum */
    (void)gzerror(stream, &status);
    if (got != bytes || status != Z_OK)
        return fail(log, TURBID_BAD_SYNTAX,
                    "%s is damaged or cut short: its header asks for %zu bytes of data, and %zu "
                    "could be read",
                    path, bytes, status == Z_OK ? got : 0);
    return true;
}

static gzFile open_stream(const char *path, Log *log) {
    gzFile stream = gzopen(path, "rbe");
    if (!stream)
        log_error(log, TURBID_FILE_ERROR, "cannot read %s", path);
    return stream;
}

static bool read_image_file(const char *header_path, double offset, Tensor *array, Log *log) {
    int stem = (int)strlen(header_path) - 3;
    char *path =
        format_text(log, "%.*s%s", stem, header_path, header_path[stem] == 'H' ? "IMG" : "img");
    gzFile stream = path ? open_stream(path, log) : NULL;
    bool read = stream && read_values(stream, offset, path, array, log);
    (void)gzclose(stream);
    free(path);
    return read;
}

bool rescale(Tensor *array, double slope, double offset, Log *log) {
    if (!isfinite(slope) || slope == 0 || (slope == 1 && (offset == 0 || isnan(offset))))
        return true;
    size_t count = array_count(array);
    double *values = allocate(log, count, sizeof *values, "the volume");
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = slope * element_value(array->type, array->data, i) + offset;
    free(array->data);
    array->data = (uint8_t *)values;
    array->type = ELEMENT_DOUBLE;
    return true;
}

bool read_nifti(const Simulation *simulation, const char *path, VolumeFile *file, Log *log) {
    Tensor *array = &file->grid;
    Header header = {0};
    gzFile stream = open_stream(path, log);
    bool read = stream && read_header(stream, path, &header, log) &&
                read_shape(&header, path, array, log) &&
                check_volume_shape(simulation, array, path, log);
    double offset = field(&header, VOX_OFFSET, 0);
    if (read && ends_with(path, ".hdr"))
        read = read_image_file(path, offset, array, log);
    else if (read)
        read = read_values(stream, fmax(offset, header.size + 4), path, array, log);
    (void)gzclose(stream);
    if (!read)
        return false;
    if (header.swapped)
        swap_bytes(array->data, array_count(array), element_bytes(array->type));
    read_voxel_size(&header, file->voxel_mm);
    return rescale(array, field(&header, SCALING, 0), field(&header, SCALING, 1), log) &&
           make_grid(array, log);
}
