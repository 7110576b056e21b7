/* The importance maps of a run. They follow from the scene and the tallies alone, so every device,
 * rank and shard makes the same ones. */
#ifndef TURBID_IMPORTANCE_PLAN_H
#define TURBID_IMPORTANCE_PLAN_H

#include "transport/problem.h"

/* Without importance sampling the plan is left empty. */
bool importance_plan(ImportancePlan *plan, const Problem *problem, Log *log);
void importance_plan_free(ImportancePlan *plan);
/* About the most that the plan's maps will take. */
double importance_plan_bytes(const Scene *scene, const Tallies *tallies);

/* Relative to a launched photon's, at a point in grid coordinates and a time in s. */
double importance_of(const ImportancePlan *plan, const Scene *scene, uint32_t map,
                     const double point[3], double time);

#endif
