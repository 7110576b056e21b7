/* NIfTI-1, as one file (.nii) or as a header (.hdr) for an .img file. */
#include "output/writers.h"
#include "sensitivity/adjoint.h"

#include <string.h>

enum { HEADER_BYTES = 348, SINGLE_FILE_OFFSET = 352 };
enum {
    AT_SIZES = 40,
    AT_TYPE = 70,
    AT_SPACING = 76,
    AT_OFFSET = 108,
    AT_UNITS = 123,
    AT_MAGIC = 344
};
enum { TYPE_FLOAT32 = 16, TYPE_UINT16 = 512, UNITS_MM_AND_MICROSECONDS = 2 | 24 };

typedef struct {
    int rank;
    size_t size[5];
    double spacing[5];
    int16_t type, bits;
} Layout;

/* The values of one voxel, or of one pattern in it, share the last axis. */
static Layout volume_layout(const Simulation *simulation, size_t patterns, size_t frames) {
    Layout layout = {.type = TYPE_FLOAT32, .bits = 32};
    if (patterns > 1) {
        layout.size[layout.rank] = patterns;
        layout.spacing[layout.rank++] = 1;
    }
    for (int axis = 0; axis < 3; axis++) {
        layout.size[layout.rank] = simulation->volume.size[axis];
        layout.spacing[layout.rank++] = simulation->voxel_mm;
    }
    layout.size[layout.rank] = frames;
    layout.spacing[layout.rank++] = simulation->gate_width * 1e6;
    return layout;
}

static bool fits(const Layout *layout, Log *log) {
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->size[axis] > INT16_MAX)
            return fail(log, TURBID_BAD_INPUT,
                        "Session.OutputFormat: a NIfTI file allows %d values along an axis, and "
                        "this output has %zu; choose h5, jnii or bnii",
                        INT16_MAX, layout->size[axis]);
    return true;
}

bool check_nifti(const Simulation *simulation, Log *log) {
    TallyShape shape = tally_shape(simulation);
    AdjointKind kinds[2];
    size_t jacobians = adjoint_kinds(simulation->output_type, kinds) * adjoint_pairs(simulation);
    size_t patterns = jacobians ? 1 : simulation->pattern_count;
    size_t frames = jacobians ? jacobians : (size_t)shape.channels * shape.gates;
    Layout layout = volume_layout(simulation, patterns, frames / patterns * shape.parts);
    return !frames || fits(&layout, log);
}

static bool write_header(NewFile *file, const Layout *layout, bool single_file, Log *log) {
    if (!fits(layout, log))
        return false;
    int16_t sizes[8] = {(int16_t)layout->rank}, type[] = {layout->type, layout->bits};
    float spacing[8] = {0}, offset = single_file ? SINGLE_FILE_OFFSET : 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        sizes[axis + 1] = (int16_t)layout->size[axis];
        spacing[axis + 1] = (float)layout->spacing[axis];
    }
    uint8_t header[SINGLE_FILE_OFFSET] = {[AT_UNITS] = UNITS_MM_AND_MICROSECONDS};
    memcpy(header, &(int32_t){HEADER_BYTES}, sizeof(int32_t));
    memcpy(header + AT_SIZES, sizes, sizeof sizes);
    memcpy(header + AT_TYPE, type, sizeof type);
    memcpy(header + AT_SPACING, spacing, sizeof spacing);
    memcpy(header + AT_OFFSET, &offset, sizeof offset);
    memcpy(header + AT_MAGIC, single_file ? "n+1" : "ni1", 4);
    file_write(file, header, single_file ? SINGLE_FILE_OFFSET : HEADER_BYTES);
    return true;
}

static Layout sequence_layout(const Simulation *simulation, const SequenceShape *shape) {
    return volume_layout(simulation, shape->patterns, shape->gates * shape->volumes);
}

bool write_hdr(const Writing *job, NewFile *file, const Sequence *sequence) {
    Layout layout = sequence_layout(job->simulation, &sequence->shape);
    return write_header(file, &layout, false, job->log);
}

bool write_nii(const Writing *job, NewFile *file, const Sequence *sequence) {
    Layout layout = sequence_layout(job->simulation, &sequence->shape);
    return write_header(file, &layout, true, job->log) && write_raw(job, file, sequence);
}

bool write_mask_nii(const Writing *job, NewFile *file, const uint8_t *marks) {
    const Volume *volume = &job->simulation->volume;
    double edge = job->simulation->voxel_mm;
    Layout layout = {.rank = 4,
                     .size = {2, volume->size[0], volume->size[1], volume->size[2]},
                     .spacing = {1, edge, edge, edge},
                     .type = TYPE_UINT16,
                     .bits = 16};
    if (!write_header(file, &layout, true, job->log))
        return false;
    for (size_t voxel = 0; voxel < volume_voxels(volume); voxel++) {
        uint32_t label = volume_label(volume, voxel);
        if (label > UINT16_MAX)
            return fail(job->log, TURBID_BAD_INPUT,
                        "Session.OutputFormat: a NIfTI mask holds labels up to %d, and the volume "
                        "has label %u; choose h5, jnii or bnii",
                        UINT16_MAX, label);
        const uint16_t pair[] = {(uint16_t)label, marks[voxel]};
        file_write(file, pair, sizeof pair);
    }
    return true;
}
