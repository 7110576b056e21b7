/* First-order perturbation of the diffusion equation: changing mua and D = 1 / (3 mus') in a voxel
 * of volume V changes the fluence at a detector by
 *     -V (source x detector) dmua - V (grad source . grad detector) dD.
 * These are Arridge's photon-measurement density functions. By reciprocity, the detector's field is
 * the fluence of a source in its place. */
#include "result/adjoint.h"

#include "base/system.h"
#include "geometry/cuts.h"

#include <complex.h>

typedef struct {
    const Scene *scene;
    const BinnedGrid *grid;
    Derivative by;
    const float *fluence, *fluence_imaginary;
    float *jacobian, *jacobian_imaginary;
} Job;

typedef struct {
    ptrdiff_t offset[3]; /* in voxels */
    double weight[3];
} Stencil;

const DerivativeName DERIVATIVES[] = {[BY_MUA] = {"mua", "1/mm"},
                                      [BY_DIFFUSION] = {"diffusion", "1/mm^3"},
                                      [BY_MUS] = {"mus", "1/mm"},
                                      [BY_REDUCED_MUS] = {"reduced_mus", "1/mm"}};

/* How many of the next two voxels along `step` are tissue, when the grid has `room` more. */
static int tissue_beside(const Volume *volume, size_t voxel, ptrdiff_t step, size_t room) {
    if (room < 1 || voxel_is_outside(volume, voxel + step))
        return 0;
    return room < 2 || voxel_is_outside(volume, voxel + 2 * step) ? 1 : 2;
}

/* The derivative along an axis, per voxel. Label 0 holds no fluence, so the tissue's surface is an
 * edge just as the grid's is. */
static Stencil stencil(const Volume *volume, size_t voxel, int axis) {
    ptrdiff_t step = 1;
    for (int faster = 0; faster < axis; faster++)
        step *= volume->size[faster];
    size_t index = voxel / step % volume->size[axis];
    int below = tissue_beside(volume, voxel, -step, index);
    int above = tissue_beside(volume, voxel, step, volume->size[axis] - 1 - index);
    if (below && above)
        return (Stencil){{-step, step, 0}, {-0.5, 0.5, 0}};

    int side = above ? 1 : -1;
    step *= side;
    if (below + above == 2)
        return (Stencil){{0, step, 2 * step}, {-1.5 * side, 2.0 * side, -0.5 * side}};
    if (below + above == 1)
        return (Stencil){{0, step, 0}, {-side, side, 0}};
    return (Stencil){{0}, {0}};
}

static double complex fluence_at(const Job *job, size_t cell) {
    return job->fluence[cell] + (job->fluence_imaginary ? I * job->fluence_imaginary[cell] : 0);
}

static double complex derivative(const Job *job, const Stencil *along, size_t cell) {
    double complex sum = 0;
    for (int i = 0; i < 3; i++)
        sum += along->weight[i] * fluence_at(job, cell + along->offset[i]);
    return sum;
}

/* The derivative of D by the property. Diffusion says nothing about a clear medium. */
static double diffusion_slope(Derivative by, Medium medium) {
    if (by == BY_DIFFUSION)
        return 1;
    double reduced = medium.mus * (1 - medium.g);
    if (reduced <= 0)
        return 0;
    return -(by == BY_MUS ? 1 - medium.g : 1) / (3 * reduced * reduced);
}

/* `source` and `detector` are where their volumes start in the fluence. */
static double complex overlap(const Job *job, size_t source, size_t detector, size_t voxel) {
    if (job->by == BY_MUA)
        return fluence_at(job, source + voxel) * fluence_at(job, detector + voxel);
    double complex sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        Stencil along = stencil(&job->grid->volume, voxel, axis);
        sum += derivative(job, &along, source + voxel) * derivative(job, &along, detector + voxel) /
               (job->grid->bin_mm[axis] * job->grid->bin_mm[axis]);
    }
    return sum * diffusion_slope(job->by, tissue_medium(job->scene, job->grid->typical
                                                                        ? job->grid->typical[voxel]
                                                                        : voxel));
}

/* One z layer of one pair. */
static void fill_layer(void *shared, size_t task) {
    const Job *job = shared;
    const Scene *scene = job->scene;
    const Volume *volume = &job->grid->volume;
    size_t voxels = volume_voxels(volume);
    size_t layer = voxels / volume->size[2];
    size_t pair = task / volume->size[2];
    size_t first = task % volume->size[2] * layer;
    size_t detectors = scene->adjoint_sources;
    size_t source = (scene->pairs ? scene->pairs[pair][0] : pair / detectors) * voxels;
    size_t which = scene->pairs ? scene->pairs[pair][1] : pair % detectors;
    size_t detector = (scene->source_count - detectors + which) * voxels;
    double voxel_volume = scene->voxel_mm * scene->voxel_mm * scene->voxel_mm * edge_of(scene, 0) *
                          edge_of(scene, 1) * edge_of(scene, 2);

    for (size_t voxel = first; voxel < first + layer; voxel++) {
        double complex value = 0;
        if (!voxel_is_outside(volume, voxel))
            value -=
                voxel_volume * lit_voxels(job->grid, voxel) * overlap(job, source, detector, voxel);
        job->jacobian[pair * voxels + voxel] = (float)creal(value);
        if (job->jacobian_imaginary)
            job->jacobian_imaginary[pair * voxels + voxel] = (float)cimag(value);
    }
}

void adjoint_jacobian(const Result *result, Derivative by, const float *fluence,
                      const float *fluence_imaginary, float *jacobian, float *jacobian_imaginary) {
    Job job = {&result->simulation->scene, &result->grid, by,  fluence,
               fluence_imaginary,          NULL,          NULL};
    job.jacobian = jacobian;
    job.jacobian_imaginary = jacobian_imaginary;
    parallel_for(adjoint_pairs(job.scene) * result->grid.volume.size[2], 0, fill_layer, &job);
}
