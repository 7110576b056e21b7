#include "compat/media_formats.h"

#include "base/system.h"
#include "geometry/cuts.h"
#include "model/bounds.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const MEDIA_FORMAT_NAMES[] = {"byte",      "short",       "integer",   "asgn_float",
                                          "svmc",      "mixlabel",    "labelplus", "muamus_float",
                                          "mua_float", "muamus_half", "asgn_byte", "muamus_short",
                                          NULL};
const char *const MEDIUM_KEYS[] = {"mua", "mus", "g", "n", NULL};

const FormatLayout FORMAT_LAYOUTS[MEDIA_FORMATS] = {
    [MEDIA_BYTE] = {1, ELEMENT_UINT8, 1, 1},
    [MEDIA_SHORT] = {2, ELEMENT_UINT16, 1, 1},
    [MEDIA_INTEGER] = {4, ELEMENT_UINT32, 1, 1},
    [MEDIA_ASGN_FLOAT] = {96, ELEMENT_SINGLE, 4, 1},
    [MEDIA_SVMC] = {97, ELEMENT_UINT8, 8, 1},
    [MEDIA_MIXLABEL] = {98, ELEMENT_UINT8, 4, 1},
    [MEDIA_LABELPLUS] = {99, ELEMENT_UINT16, 2, 1},
    [MEDIA_MUAMUS_FLOAT] = {100, ELEMENT_SINGLE, 2, 2},
    [MEDIA_MUA_FLOAT] = {101, ELEMENT_SINGLE, 1, 2},
    [MEDIA_MUAMUS_HALF] = {102, ELEMENT_UINT16, 2, 2},
    [MEDIA_ASGN_BYTE] = {103, ELEMENT_UINT8, 4, 3},
    [MEDIA_MUAMUS_SHORT] = {104, ELEMENT_UINT16, 2, 3}};

enum { FULL_SHARE = 32767, LABEL_BITS = 14, TASK_VOXELS = 1 << 18 };

static double property_of(const Medium *medium, size_t property) {
    return (const double[]){medium->mua, medium->mus, medium->g, medium->n}[property];
}

typedef struct {
    const Scene *scene;
    Volume *volume;
    MediaFormat format;
    Element element;
    const uint8_t *records;
    Log *log;
} Decoder;

static bool refuse_voxel(const Decoder *decoder, size_t voxel, const char *format, ...)
    PRINTF_LIKE(3, 4);
static bool refuse_voxel(const Decoder *decoder, size_t voxel, const char *format, ...) {
    char fault[300];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    const uint32_t *size = decoder->volume->size;
    return complain(decoder->log,
                    "voxel (%zu, %zu, %zu) of the volume, in Domain.MediaFormat %s, has %s",
                    voxel % size[0], voxel / size[0] % size[1], voxel / size[0] / size[1],
                    MEDIA_FORMAT_NAMES[decoder->format], fault);
}

typedef bool DecodeStretch(const Decoder *decoder, size_t first, size_t end);

typedef struct {
    const Decoder *decoder;
    DecodeStretch *decode;
    atomic_bool faulty;
} Decoding;

static void decode_task(void *shared, size_t task) {
    Decoding *job = shared;
    Log quiet = {0};
    Decoder decoder = *job->decoder;
    decoder.log = &quiet;
    size_t first = task * TASK_VOXELS;
    size_t left = volume_voxels(decoder.volume) - first;
    if (!job->decode(&decoder, first, first + (left < TASK_VOXELS ? left : TASK_VOXELS)))
        job->faulty = true;
}

/* On all cores. After a fault it goes through them again in order, to name the first. */
static bool decode_voxels(const Decoder *decoder, DecodeStretch *decode) {
    size_t voxels = volume_voxels(decoder->volume);
    Decoding job = {decoder, decode, false};
    parallel_for((voxels + TASK_VOXELS - 1) / TASK_VOXELS, 0, decode_task, &job);
    return !job.faulty || decode(decoder, 0, voxels);
}

static bool allocate_labels(Volume *volume, int bytes, Log *log) {
    volume->label_bytes = bytes;
    volume->labels = allocate(log, volume_voxels(volume), (size_t)bytes, "the volume");
    return volume->labels != NULL;
}

bool set_label_bytes(Volume *volume, int bytes, Log *log) {
    Volume changed = *volume;
    if (bytes == volume->label_bytes)
        return true;
    if (!allocate_labels(&changed, bytes, log))
        return false;
    uint8_t *narrow = bytes == 1 ? changed.labels : volume->labels;
    uint16_t *wide = bytes == 1 ? volume->labels : changed.labels;
    for (size_t i = 0, voxels = volume_voxels(volume); i < voxels; i++)
        if (bytes == 1)
            narrow[i] = (uint8_t)wide[i];
        else
            wide[i] = narrow[i];
    free(volume->labels);
    *volume = changed;
    return true;
}

static bool convert_labels(const Decoder *decoder, size_t first, size_t end) {
    uint16_t *labels = decoder->volume->labels;
    for (size_t i = first; i < end; i++) {
        double label = element_value(decoder->element, decoder->records, i);
        if (!(label >= 0 && label < MAX_MEDIA) || label != (uint16_t)label)
            return refuse_voxel(
                decoder, i,
                "the label %.10g; it must be a whole number with a row in Domain.Media "
                "(absorption coefficients need the format mua_float)",
                label);
        labels[i] = (uint16_t)label;
    }
    return true;
}

static bool decode_labels(const Decoder *decoder, Tensor *grid) {
    Volume *volume = decoder->volume;
    if (grid->type != ELEMENT_UINT8 && grid->type != ELEMENT_UINT16)
        return allocate_labels(volume, 2, decoder->log) && decode_voxels(decoder, convert_labels);
    volume->label_bytes = (int)element_bytes(grid->type);
    volume->labels = grid->data;
    grid->data = NULL;
    return true;
}

static inline bool set_property(const Decoder *decoder, size_t voxel, size_t property,
                                double value) {
    Range range = property_range((Property)property);
    if (!(value >= range.least && value <= range.most))
        return refuse_voxel(decoder, voxel, "%s = %g; it must be from %g to %g",
                            MEDIUM_KEYS[property], value, range.least, range.most);
    decoder->volume->property[property][voxel] = (float)value;
    return true;
}

/* The leading properties of a voxel in a format of 4 bytes. NaN stands for the outside. */
static bool unpack_properties(const Decoder *decoder, size_t voxel, double values[PROPERTIES]) {
    const Medium *media = decoder->scene->media;
    const FormatLayout *layout = &FORMAT_LAYOUTS[decoder->format];
    const uint8_t *record = decoder->records + voxel * record_bytes(decoder->format);
    bool blank = element_value(ELEMENT_UINT32, record, 0) == 0;
    for (size_t i = 0; i < layout->channels; i++) {
        double value = element_value(layout->element, record, i);
        if (decoder->format == MEDIA_MUAMUS_HALF) {
            value = element_value(ELEMENT_HALF, record, i) / decoder->scene->voxel_mm;
        } else {
            double full = layout->element == ELEMENT_UINT8 ? UINT8_MAX : UINT16_MAX;
            double half = floor(full / 2); /* a record's top bit is reserved */
            if (i + 1 == layout->channels && value > half)
                return refuse_voxel(decoder, voxel, "the code %g for %s; it must be at most %g",
                                    value, MEDIUM_KEYS[i], half);
            double share = value / (i == PROPERTY_N ? half : full);
            value = (1 - share) * property_of(&media[1], i) + share * property_of(&media[2], i);
        }
        values[i] = blank ? NAN : value;
    }
    return true;
}

static bool convert_properties(const Decoder *decoder, size_t first, size_t end) {
    const FormatLayout layout = FORMAT_LAYOUTS[decoder->format];
    const float *reals = (const void *)decoder->records;
    uint8_t *labels = decoder->volume->labels;
    for (size_t voxel = first; voxel < end; voxel++) {
        double values[PROPERTIES] = {0};
        if (layout.element == ELEMENT_SINGLE)
            for (size_t i = 0; i < layout.channels; i++)
                values[i] = reals[voxel * layout.channels + i];
        else if (!unpack_properties(decoder, voxel, values))
            return false;
        bool inside = !isnan(values[PROPERTY_MUA]) && !isnan(values[PROPERTY_MUS]);
        labels[voxel] = inside;
        for (size_t i = 0; i < layout.channels; i++) {
            /* The outside may have an index of its own, as a layer of gel or glass does. */
            bool own = inside || (i == PROPERTY_N && values[i] > 0);
            if (!set_property(decoder, voxel, i,
                              own ? values[i] : property_of(decoder->scene->media, i)))
                return false;
        }
    }
    return true;
}

static bool decode_properties(const Decoder *decoder) {
    Volume *volume = decoder->volume;
    volume->labelled = false;
    for (size_t i = 0; i < FORMAT_LAYOUTS[decoder->format].channels; i++) {
        volume->property[i] =
            allocate(decoder->log, volume_voxels(volume), sizeof(float), "the volume");
        if (!volume->property[i])
            return false;
    }
    return decode_voxels(decoder, convert_properties);
}

static bool decode_labelplus(const Decoder *decoder) {
    const Scene *scene = decoder->scene;
    Volume *volume = decoder->volume;
    const uint16_t *words = (const void *)decoder->records;
    uint16_t *labels = volume->labels;
    size_t voxels = volume_voxels(volume);
    for (size_t voxel = 0; voxel < voxels; voxel++) {
        labels[voxel] = words[2 * voxel] & ((1 << LABEL_BITS) - 1);
        if (labels[voxel] >= scene->media_count)
            return refuse_voxel(decoder, voxel, "the label %d, but Domain.Media has %u rows",
                                labels[voxel], scene->media_count);
        float **own = &volume->property[words[2 * voxel] >> LABEL_BITS];
        if (labels[voxel] && !*own &&
            !(*own = allocate(decoder->log, voxels, sizeof(float), "the volume")))
            return false;
    }
    for (size_t i = 0; i < PROPERTIES; i++)
        for (size_t voxel = 0; volume->property[i] && voxel < voxels; voxel++) {
            double value = property_of(&scene->media[labels[voxel]], i);
            if (labels[voxel] && words[2 * voxel] >> LABEL_BITS == (int)i)
                value = element_value(ELEMENT_HALF, words, 2 * voxel + 1) /
                        (i <= PROPERTY_MUS ? scene->voxel_mm : 1);
            if (!set_property(decoder, voxel, i, value))
                return false;
        }
    return true;
}

static bool decode_mixed(const Decoder *decoder) {
    Volume *volume = decoder->volume;
    size_t voxels = volume_voxels(volume);
    volume->mixed = allocate(decoder->log, voxels, sizeof(MixedVoxel), "the volume");
    for (size_t voxel = 0; volume->mixed && voxel < voxels; voxel++) {
        const uint8_t *record = decoder->records + 4 * voxel;
        uint16_t share = (uint16_t)(record[2] | record[3] << 8);
        uint8_t first = record[share == FULL_SHARE];
        uint8_t second = record[share != 0];
        if (share > FULL_SHARE)
            return refuse_voxel(decoder, voxel, "the share %d; it must be at most %d", share,
                                FULL_SHARE);
        if (!first != !second)
            return refuse_voxel(decoder, voxel,
                                "the labels %d and %d; 0 is the outside and cannot be mixed", first,
                                second);
        ((uint8_t *)volume->labels)[voxel] = first;
        volume->mixed[voxel] = (MixedVoxel){second, first == second ? 0 : share};
    }
    return volume->mixed != NULL;
}

/* A record holds the lower and the upper label, a point in 1/255 voxel, and a normal as 2 byte -
 * 255. The slopes are whole multiples of the normal, so the field is exactly a plane. False if that
 * only touches the voxel. */
static bool field_of_plane(const uint8_t record[8], int16_t field[8]) {
    int normal[3], length = 0, offset = 0;
    for (int axis = 0; axis < 3; axis++) {
        normal[axis] = 2 * record[5 + axis] - UINT8_MAX;
        length += abs(normal[axis]);
        offset += normal[axis] * record[2 + axis];
    }
    int scale = (INT16_MAX - 1) / length;
    for (int i = 0; i < 8; i++) {
        int height = (i & 1) * normal[0] + (i >> 1 & 1) * normal[1] + (i >> 2) * normal[2];
        field[i] = (int16_t)(scale * height - scale * offset / UINT8_MAX);
    }
    return has_both_signs(field);
}

static bool decode_split(const Decoder *decoder) {
    Volume *volume = decoder->volume;
    uint8_t *labels = volume->labels;
    CutList list = {0};
    for (uint32_t voxel = 0; voxel < volume_voxels(volume); voxel++) {
        const uint8_t *record = decoder->records + 8 * (size_t)voxel;
        Cut cut = {.voxel = voxel, .label = {record[0], record[1]}, .donor = {voxel, voxel}};
        labels[voxel] = record[0];
        if (!record[1] || record[1] == record[0])
            continue;
        if (field_of_plane(record, cut.field))
            add_cut(&list, cut);
        else
            labels[voxel] = record[has_positive(cut.field, 1)];
    }
    return gather_cuts(&volume->surface, &list, 1, decoder->log);
}

static bool is_real(Element type) { return type == ELEMENT_SINGLE || type == ELEMENT_DOUBLE; }

static MediaFormat format_of(const Tensor *grid) {
    static const MediaFormat by_type[] = {MEDIA_ASGN_FLOAT, MEDIA_MUAMUS_FLOAT, MEDIA_SVMC};
    if (grid->type == ELEMENT_HALF && grid->shape[0] == 2)
        return MEDIA_MUAMUS_HALF;
    for (size_t i = 0; i < sizeof by_type / sizeof *by_type; i++) {
        const FormatLayout *layout = &FORMAT_LAYOUTS[by_type[i]];
        if (layout->channels == grid->shape[0] &&
            layout->element == (is_real(grid->type) ? ELEMENT_SINGLE : grid->type))
            return by_type[i];
    }
    return MEDIA_BYTE;
}

bool convert_to_single(Tensor *grid, Log *log) {
    size_t count = array_count(grid);
    float *values = allocate(log, count, sizeof *values, "the volume");
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++) {
        double value = element_value(grid->type, grid->data, i);
        values[i] = fabs(value) > FLT_MAX ? INFINITY : (float)value;
    }
    free(grid->data);
    grid->data = (uint8_t *)values;
    grid->type = ELEMENT_SINGLE;
    return true;
}

/* Real values must be the format's own. Integers may be its record in any packing. */
static bool match_layout(Tensor *grid, MediaFormat format, Log *log) {
    const FormatLayout *layout = &FORMAT_LAYOUTS[format];
    bool real = layout->element == ELEMENT_SINGLE;
    bool matches = grid->shape[0] == layout->channels;
    if (format > MEDIA_INTEGER && real)
        matches = (matches && is_real(grid->type)) ||
                  (grid->type == ELEMENT_UINT8 && grid->shape[0] == record_bytes(format));
    else if (format > MEDIA_INTEGER)
        matches = !is_real(grid->type) &&
                  grid->shape[0] * element_bytes(grid->type) == record_bytes(format);
    if (!matches)
        return complain(log,
                        "the volume has %zu x %s for each voxel, but Domain.MediaFormat %s takes "
                        "%zu x %s (an array's channels are its last axis)",
                        grid->shape[0], ELEMENT_NAMES[grid->type], MEDIA_FORMAT_NAMES[format],
                        layout->channels, ELEMENT_NAMES[layout->element]);
    return !real || grid->type != ELEMENT_DOUBLE || convert_to_single(grid, log);
}

bool settle_media_rows(Scene *scene, MediaFormat format, Log *log) {
    if (scene->media_count < FORMAT_LAYOUTS[format].media_rows)
        return complain(log, "Domain.Media has %u rows; Domain.MediaFormat %s needs %u",
                        scene->media_count, MEDIA_FORMAT_NAMES[format],
                        FORMAT_LAYOUTS[format].media_rows);
    if (format == MEDIA_ASGN_FLOAT && scene->media_count == 1)
        scene->media[scene->media_count++] = scene->media[0];
    return true;
}

bool decode_grid(Scene *scene, Tensor *grid, MediaFormat *given, Log *log) {
    MediaFormat format = *given;
    if (format <= MEDIA_INTEGER && grid->shape[0] > 1) {
        format = *given = format_of(grid);
        if (format == MEDIA_MUAMUS_HALF && scene->voxel_mm != 1)
            return complain(log, "the volume has two channels of half precision: set "
                                 "Domain.MediaFormat to muamus_half if its mua and mus are per "
                                 "voxel edge, or store it as single if they are per mm");
    }
    if (!match_layout(grid, format, log) || !settle_media_rows(scene, format, log))
        return false;

    Volume *volume = &scene->volume;
    for (int axis = 0; axis < 3; axis++)
        volume->size[axis] = (uint32_t)grid->shape[axis + 1];
    volume->labelled = true;
    const Decoder decoder = {scene, volume, format, grid->type, grid->data, log};
    if (format <= MEDIA_INTEGER)
        return decode_labels(&decoder, grid);

    if (!allocate_labels(volume, format == MEDIA_LABELPLUS ? 2 : 1, log))
        return false;
    switch (format) {
    case MEDIA_SVMC:
        return decode_split(&decoder);
    case MEDIA_MIXLABEL:
        return decode_mixed(&decoder);
    case MEDIA_LABELPLUS:
        return decode_labelplus(&decoder);
    default:
        return decode_properties(&decoder);
    }
}
