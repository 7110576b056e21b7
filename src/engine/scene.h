/* A simulation in the kernel's terms: the constants of its Job, and the arrays that go with them.
 * Nothing here depends on the device. */
#ifndef TURBID_ENGINE_SCENE_H
#define TURBID_ENGINE_SCENE_H

#include "kernels/job.h"
#include "tally/tally.h"

typedef struct {
    void *data;
    size_t bytes;
} Bytes;

typedef struct {
    Job job;
    Bytes labels, voxel_data, tables;
    double mean_mus; /* per voxel length, over the tissue */
} Scene;

bool scene_build(Scene *scene, const Simulation *simulation, const TallyShape *shape, Log *log);
/* Frees the arrays, and leaves the job. */
void scene_release(Scene *scene);

/* For the features of these names. */
bool add_clearance(Scene *scene, Log *log);
bool inlay_labels(Scene *scene, Log *log);

/* The parts of scene_build. */
bool pad_volume(Scene *scene, const Simulation *simulation, Log *log);
bool pack_tables(Scene *scene, const Simulation *simulation, Log *log);
bool pack_detectors(Scene *scene, const Simulation *simulation, Log *log);
Emitter emitter_of(const Source *source, double weight, bool angle_table);
Optics optics_of(Medium medium, double voxel_mm);
/* Appends a zeroed table and notes where it starts. The pointer is good until the next call. */
void *add_table(Scene *scene, u32 *start, size_t count, size_t size, Log *log);

#endif
