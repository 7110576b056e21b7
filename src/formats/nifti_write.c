/* NIfTI-1, as one file (.nii) or as a header (.hdr) for an .img file. */
#include "formats/jdata/array.h"
#include "formats/nifti_frame.h"
#include "formats/writers.h"
#include "result/adjoint.h"

#include <nifti2_io.h>
#include <stdlib.h>

/* The axes are x, y, z, and one for all the values of a voxel. */
typedef struct {
    size_t frames;
    double frame_spacing;
    int type;
    const char *intent_name;
} Layout;

static bool fits(const uint32_t sizes[3], size_t frames, Log *log) {
    for (int axis = 0; axis < 4; axis++) {
        size_t size = axis < 3 ? sizes[axis] : frames;
        if (size > INT16_MAX)
            return fail(log, TURBID_BAD_INPUT,
                        "Session.OutputFormat: a NIfTI file allows %d values along an axis, and "
                        "this output has %zu; choose h5, jnii or bnii",
                        INT16_MAX, size);
    }
    return true;
}

size_t legacy_frames(const Simulation *simulation) {
    TallyShape shape = tally_shape(&simulation->scene, &simulation->tallies);
    size_t jacobians = simulation->tallies.derivative_count * adjoint_pairs(&simulation->scene);
    return (jacobians ? jacobians : (size_t)shape.channels * shape.gates) * shape.parts;
}

bool check_nifti(const Simulation *simulation, Log *log) {
    size_t frames = legacy_frames(simulation);
    Mesh mesh = mesh_on(simulation->tallies.mesh, simulation->scene.volume.size);
    const uint32_t sizes[] = {bins_along(&mesh, 0), bins_along(&mesh, 1), bins_along(&mesh, 2)};
    return !frames || fits(sizes, frames, log);
}

static void place(nifti_image *image, const NiftiFrame *frame) {
    image->dx = frame->pixdim[0];
    image->dy = frame->pixdim[1];
    image->dz = frame->pixdim[2];
    image->xyz_units = frame->unit;
    image->qform_code = frame->qform_code;
    image->quatern_b = frame->quaternion[0];
    image->quatern_c = frame->quaternion[1];
    image->quatern_d = frame->quaternion[2];
    image->qoffset_x = frame->offset[0];
    image->qoffset_y = frame->offset[1];
    image->qoffset_z = frame->offset[2];
    image->qfac = frame->qfac;
    image->sform_code = frame->sform_code;
    memcpy(image->sto_xyz.m, frame->srow, sizeof frame->srow);
}

/* nifti_clib makes the header. Its own writing could not be part of a FileSet. */
static bool write_header(const Writing *job, NewFile *file, Layout layout, bool single_file) {
    if (!fits(written_size(job), layout.frames, job->log))
        return false;
    const uint32_t *size = written_size(job);
    const int64_t sizes[8] = {4, size[0], size[1], size[2], (int64_t)layout.frames, 1, 1, 1};
    nifti_image *image = nifti_make_new_nim(sizes, layout.type, false);
    if (!image)
        return fail(job->log, TURBID_NO_MEMORY, "out of memory for a NIfTI header");
    struct {
        nifti_1_header fields;
        nifti1_extender no_extensions;
    } header = {0};
    NiftiFrame frame = volume_frame(&job->simulation->scene, written_mesh(job));
    place(image, &frame);
    image->dt = layout.frame_spacing;
    image->time_units = NIFTI_UNITS_USEC;
    image->nifti_type = single_file ? NIFTI_FTYPE_NIFTI1_1 : NIFTI_FTYPE_NIFTI1_2;
    image->iname_offset = single_file ? sizeof header : 0;
    (void)snprintf(image->intent_name, sizeof image->intent_name, "%s", layout.intent_name);
    (void)nifti_convert_nim2n1hdr(image, &header.fields); /* it fails only beyond `fits` */
    nifti_image_free(image);
    file_write(file, &header, single_file ? sizeof header : sizeof header.fields);
    return true;
}

static Layout result_layout(const Simulation *simulation, const SequenceShape *shape) {
    return (Layout){shape->gates * shape->patterns * shape->volumes,
                    simulation->tallies.gate_width * 1e6, DT_FLOAT32, ""};
}

float *patterns_after_gates(const Sequence *sequence, Log *log) {
    const SequenceShape *shape = &sequence->shape;
    size_t cells = sequence->count / shape->patterns / shape->volumes;
    float *values = allocate(log, sequence->count, sizeof *values, "the volume");
    ptrdiff_t step = (ptrdiff_t)(shape->patterns * sizeof *values);
    if (values)
        gather(values, sequence->values, sizeof *values,
               (size_t[]){1, cells, shape->patterns, shape->volumes},
               (ptrdiff_t[]){sizeof *values, step, sizeof *values, step * (ptrdiff_t)cells});
    return values;
}

bool write_hdr(const Writing *job, NewFile *file, const Sequence *sequence) {
    return write_header(job, file, result_layout(job->simulation, &sequence->shape), false);
}

bool write_img(const Writing *job, NewFile *file, const Sequence *sequence) {
    if (sequence->shape.patterns == 1)
        return write_raw(job, file, sequence);
    float *values = patterns_after_gates(sequence, job->log);
    if (!values)
        return false;
    file_write(file, values, sequence->count * sizeof *values);
    free(values);
    return true;
}

bool write_nii(const Writing *job, NewFile *file, const Sequence *sequence) {
    return write_header(job, file, result_layout(job->simulation, &sequence->shape), true) &&
           write_img(job, file, sequence);
}

bool write_mask_nii(const Writing *job, NewFile *file, const uint8_t *marks) {
    const Volume *volume = &job->simulation->scene.volume;
    if (!write_header(job, file, (Layout){2, 1, DT_UINT16, MASK_INTENT}, true))
        return false;
    for (int frame = 0; frame < 2; frame++)
        for (size_t voxel = 0; voxel < volume_voxels(volume); voxel++) {
            uint16_t value = frame ? marks[voxel] : (uint16_t)volume_label(volume, voxel);
            file_write(file, &value, sizeof value);
        }
    return true;
}
