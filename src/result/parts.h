/* The steps that build a result, in the order in which they run. */
#ifndef TURBID_RESULT_PARTS_H
#define TURBID_RESULT_PARTS_H

#include "result/result.h"

/* A result with no light in it: the grid, its labels and media, and the optodes. */
Result *result_of_domain(const Simulation *simulation, Log *log);
bool result_note_facts(Result *result, const RunFacts *facts, Log *log);
bool add_balance(Result *result, const Tally *tally, Log *log);
bool add_case_balance(Result *result, const Tally *tally, Log *log);
bool add_readings(Result *result, const Tally *tally, Log *log);
/* Those of Session.Tallies and Session.Derivatives. */
bool add_tallies(Result *result, const Tally *tally, Log *log);
/* Release it by freeing `tissue`. */
bool binned_grid_new(BinnedGrid *grid, const Scene *scene, const Mesh *mesh, Log *log);
/* Only where a surface cuts voxels and a volume is saved. */
bool add_tissue_share(Result *result, Log *log);
bool add_volumes(Result *result, const Tally *tally, Log *log);
bool add_importance_map(Result *result, Log *log);
bool add_detected(Result *result, const Tally *tally, Log *log);
bool add_trajectories(Result *result, const Tally *tally, Log *log);

/* Adds an array as described, with zeroed data unless it is borrowed, and returns the data. A first
 * axis "source" with an entry for each emitter becomes "wavelength" or "case", then "band", then
 * "source", as far as the run has those. The data keep their order. */
void *result_add(Result *result, Array array, Log *log);
/* The array with those axes in front, but for "source". */
Array for_each_case(const Result *result, Array array);
/* Keeps a text from format_text, which may be NULL, for as long as the result lives. */
const char *result_name(Result *result, char *text, Log *log);
/* Axes that hold 1, 2, ..., the gates' centres, and the detectors' numbers. The emitters' "source"
 * brings the axes that result_add splits off it. */
bool add_counting_axis(Result *result, const char *name, size_t count, Log *log);
bool add_time_axis(Result *result, const char *name, Log *log);
bool add_detector_axis(Result *result, const char *name, Log *log);

/* Shared patterns see the same photons, so only the first of them counts those. */
static inline uint32_t counting_emitters(const Simulation *simulation, const TallyShape *shape) {
    return simulation->scene.pattern_count > 1 ? 1 : shape->emitters;
}

#endif
