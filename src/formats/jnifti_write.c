/* JNIfTI, as text (.jnii) or binary (.bnii). */
#include "formats/nifti_frame.h"
#include "formats/tree.h"

#include <stdlib.h>

typedef struct {
    TreeArray array;
    double spacing[TURBID_MAX_RANK];
    size_t gates;
    NiftiFrame frame;
    char description[192];
} Image;

static void add_axis(Image *image, size_t size, double spacing) {
    image->array.shape[image->array.rank] = size;
    image->spacing[image->array.rank++] = spacing;
}

static void add_space_axes(Image *image, const Writing *job) {
    image->frame = volume_frame(&job->simulation->scene, written_mesh(job));
    for (int axis = 0; axis < 3; axis++)
        add_axis(image, written_size(job)[axis], image->frame.pixdim[axis]);
}

static void write_zeros(Tree *tree, const char *const *keys) {
    for (; *keys; keys++)
        tree_integer(tree, *keys, 0);
}

static void write_info(Tree *tree) {
    tree_open(tree, "_DataInfo_", '{');
    tree_text(tree, "JNIFTIVersion", "0.5");
    tree_text(tree, "Comment", "Created by Turbid " TURBID_VERSION);
    tree_text(tree, "AnnotationFormat", "https://neurojson.org/jnifti/draft1");
    tree_text(tree, "SerialFormat",
              tree->binary ? "https://neurojson.org/bjdata/draft2" : "https://json.org");
    tree_close(tree, '}');
}

/* `keys` is NULL for a list. */
static void write_reals(Tree *tree, const char *key, const char *const *keys, const double *values,
                        int count) {
    tree_open(tree, key, keys ? '{' : '[');
    for (int i = 0; i < count; i++)
        tree_real(tree, keys ? keys[i] : NULL, values[i]);
    tree_close(tree, keys ? '}' : ']');
}

static void write_frame(Tree *tree, const NiftiFrame *frame) {
    tree_integer(tree, "QForm", frame->qform_code);
    tree_integer(tree, "SForm", frame->sform_code);
    write_reals(tree, "Quatern", (const char *[]){"b", "c", "d"}, frame->quaternion, 3);
    write_reals(tree, "QuaternOffset", (const char *[]){"x", "y", "z"}, frame->offset, 3);
    tree_open(tree, "Affine", '[');
    for (int row = 0; row < 3; row++)
        write_reals(tree, NULL, NULL, frame->srow[row], 4);
    tree_close(tree, ']');
}

static void write_header(Tree *tree, const Image *image) {
    const TreeArray *array = &image->array;
    tree_open(tree, "NIFTIHeader", '{');
    tree_integer(tree, "NIIHeaderSize", 348);
    tree_sizes(tree, "Dim", array->shape, array->rank);
    write_zeros(tree, (const char *[]){"Param1", "Param2", "Param3", "Intent", NULL});
    tree_text(tree, "DataType", array->type == TURBID_FLOAT32 ? "single" : "uint32");
    tree_integer(tree, "BitDepth", 32);
    tree_integer(tree, "FirstSliceID", 0);
    write_reals(tree, "VoxelSize", NULL, image->spacing, array->rank);
    tree_open(tree, "Orientation", '{');
    tree_text(tree, "x", image->frame.qfac < 0 ? "l" : "r"); /* JNIfTI's form of qfac */
    tree_text(tree, "y", "a");
    tree_text(tree, "z", "s");
    tree_close(tree, '}');
    tree_integer(tree, "ScaleSlope", 1);
    tree_integer(tree, "ScaleOffset", 0);
    tree_integer(tree, "LastSliceID", (int64_t)image->gates);
    tree_integer(tree, "SliceType", 1);
    tree_open(tree, "Unit", '{');
    tree_text(tree, "L", length_unit_name(image->frame.unit));
    tree_text(tree, "T", "s");
    tree_close(tree, '}');
    tree_integer(tree, "MaxIntensity", 1);
    write_zeros(tree, (const char *[]){"MinIntensity", "SliceTime", "TimeOffset", NULL});
    tree_text(tree, "Description", image->description);
    tree_text(tree, "AuxFile", "");
    write_frame(tree, &image->frame);
    tree_text(tree, "Name", tree->job->simulation->output.stem);
    tree_text(tree, "NIIFormat", "jnifti");
    tree_close(tree, '}');
}

static bool write_image(const Writing *job, NewFile *file, bool binary, const Image *image) {
    Tree tree = {.job = job, .file = file, .binary = binary};
    tree_open(&tree, NULL, '{');
    write_info(&tree);
    write_header(&tree, image);
    bool ok = tree_array(&tree, "NIFTIData", &image->array);
    tree_close(&tree, '}');
    return ok;
}

static bool write_volume(const Writing *job, NewFile *file, bool binary, const Sequence *sequence) {
    const SequenceShape *shape = &sequence->shape;
    Image image = {
        .array = {.type = TURBID_FLOAT32, .column_major = true, .data = sequence->values},
        .gates = shape->gates};
    float *reordered = NULL;
    if (shape->patterns > 1) {
        image.array.data = reordered = patterns_after_gates(sequence, job->log);
        if (!reordered)
            return false;
    }
    add_space_axes(&image, job);
    add_axis(&image, shape->gates, job->simulation->tallies.gate_width);
    add_axis(&image, shape->patterns, 1);
    if (shape->volumes > 1)
        add_axis(&image, shape->volumes, 1);
    const Array *first = job->result->blocks[0];
    (void)snprintf(image.description, sizeof image.description, "%s [%s]%s", first->quantity,
                   first->units, job->result->normalized ? "" : ", not normalised");
    bool ok = write_image(job, file, binary, &image);
    free(reordered);
    return ok;
}

bool write_jnii(const Writing *job, NewFile *file, const Sequence *sequence) {
    return write_volume(job, file, false, sequence);
}

bool write_bnii(const Writing *job, NewFile *file, const Sequence *sequence) {
    return write_volume(job, file, true, sequence);
}

/* Unlike the results, the mask is row-major: z fastest. */
static bool write_mask(const Writing *job, NewFile *file, bool binary, const uint8_t *marks) {
    const Volume *volume = &job->simulation->scene.volume;
    const uint32_t *size = volume->size;
    uint32_t *mask = allocate(job->log, volume_voxels(volume), sizeof *mask, "the mask");
    if (!mask)
        return false;
    for (size_t y = 0; y < size[1]; y++)
        for (size_t x = 0; x < size[0]; x++)
            for (size_t z = 0; z < size[2]; z++) {
                size_t voxel = (z * size[1] + y) * size[0] + x;
                mask[(x * size[1] + y) * size[2] + z] =
                    volume_label(volume, voxel) | (marks[voxel] ? MASK_DETECTOR_BIT : 0);
            }
    Image image = {.array = {.type = TURBID_UINT32, .data = mask},
                   .gates = 1,
                   .description = "labels; bit 31 marks the detectors"};
    add_space_axes(&image, job);
    bool ok = write_image(job, file, binary, &image);
    free(mask);
    return ok;
}

bool write_mask_jnii(const Writing *job, NewFile *file, const uint8_t *marks) {
    return write_mask(job, file, false, marks);
}

bool write_mask_bnii(const Writing *job, NewFile *file, const uint8_t *marks) {
    return write_mask(job, file, true, marks);
}
