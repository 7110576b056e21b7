/* The writers of MCX's formats. Each fills a file that has been started for it. */
#ifndef TURBID_FORMATS_WRITERS_H
#define TURBID_FORMATS_WRITERS_H

#include "base/file.h"
#include "compat/layouts.h"

typedef struct {
    const Simulation *simulation;
    const Result *result; /* NULL for the mask */
    Saved *saved;         /* receives the compression ratios */
    Log *log;
} Writing;

/* A result lies on its bins, and a mask on the voxels. */
static inline const Mesh *written_mesh(const Writing *job) {
    return job->result ? &job->result->shape.mesh : NULL;
}

static inline const uint32_t *written_size(const Writing *job) {
    return job->result ? job->result->grid.volume.size : job->simulation->scene.volume.size;
}

typedef bool VolumeWriter(const Writing *job, NewFile *file, const Sequence *sequence);
VolumeWriter write_raw, write_tx3, write_nii, write_jnii, write_bnii;
VolumeWriter write_hdr, write_img;
/* The values as [x, y, z, gate, pattern, volume], since NIfTI's first axes must be those of space.
 * Release with free(). */
float *patterns_after_gates(const Sequence *sequence, Log *log);

typedef bool PhotonWriter(const Writing *job, NewFile *file);
PhotonWriter write_mch, write_mct, write_detected_jdat, write_trajectory_jdat;

/* `marks` has a byte for each voxel, x fastest. */
typedef bool MaskWriter(const Writing *job, NewFile *file, const uint8_t *marks);
MaskWriter write_mask_nii, write_mask_jnii, write_mask_bnii;

/* How many volumes of the grid's size the sequence will hold. */
size_t legacy_frames(const Simulation *simulation);
/* These refuse, before a run, what the format has no room for. */
bool check_nifti(const Simulation *simulation, Log *log);
bool check_mch(const Simulation *simulation, Log *log);

#endif
