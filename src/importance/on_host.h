/* What a plan needs of the kernel's own code, which is compiled here for the host. */
#ifndef TURBID_IMPORTANCE_ON_HOST_H
#define TURBID_IMPORTANCE_ON_HOST_H

#include "transport/packed_scene.h"

/* Where a ray of a source meets the tissue, and where its light has become diffuse. */
typedef struct {
    double entry[3], point[3];
    double weight; /* by magnitude, over the largest of any launch */
} RaySample;

/* Draws `count` rays of the sources from `first` on, in turn. Returns how many meet tissue. */
size_t sample_rays(const PackedScene *packed, const Scene *scene, uint32_t first, uint32_t sources,
                   RaySample *samples, size_t count);
/* Unlike the C library's, it has the same bits on every machine. */
float portable_log2(float x);

#endif
