/* A simulation in the kernel's terms: the constants of its Params, and the arrays that go with
 * them. Nothing here depends on the device. */
#ifndef TURBID_TRANSPORT_PACKED_SCENE_H
#define TURBID_TRANSPORT_PACKED_SCENE_H

#include "kernels/params.h"
#include "transport/problem.h"

typedef struct {
    void *data;
    size_t bytes;
} HostBuffer;

typedef struct {
    Params params;
    HostBuffer labels, voxel_data, cuts, tables;
    double mean_mus; /* per voxel length, over the tissue */
} PackedScene;

/* All but the voxels, which a device may hold already. */
bool pack_scene(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log);
/* Frees the arrays, and leaves the parameters. */
void release_packed(PackedScene *packed);

u64 features_with(unsigned trait);

bool pad_volume(PackedScene *packed, const Problem *problem, Log *log);
bool pack_cuts(PackedScene *packed, const Scene *scene, Log *log);
u32 cut_slots(const Surface *surface);
/* For the features of these names. */
bool add_clearance(PackedScene *packed, Log *log);
bool embed_labels(PackedScene *packed, Log *log);

/* The parts of pack_scene. */
bool pack_tables(PackedScene *packed, const Problem *problem, Log *log);
bool pack_spectra(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log);
bool pack_binned(PackedScene *packed, const Problem *problem, const TallyShape *shape, Log *log);
u64 feature_of_tally(const BinnedTally *tally);
/* From grid coordinates to voxel lengths. */
Vector true_place(const Scene *scene, const double point[3]);
bool pack_detectors(PackedScene *packed, const Problem *problem, Log *log);
PackedSource packed_source(const Scene *scene, const Source *source, double weight,
                           bool angle_table);
Optics optics_of(Medium medium, double voxel_mm);
/* Appends a zeroed table and notes where it starts. The pointer is good until the next call. */
void *add_table(PackedScene *packed, u32 *start, size_t count, size_t size, Log *log);

#endif
