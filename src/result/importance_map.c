/* The importance maps, at the centres of the result's bins and gates. */
#include "base/system.h"
#include "importance/plan.h"
#include "result/parts.h"

typedef struct {
    const Result *result;
    const ImportancePlan *plan;
    float *values;
} Sampling;

static void sample_layer(void *shared, size_t layer) {
    const Sampling *sampling = shared;
    const Scene *scene = &sampling->result->simulation->scene;
    const Tallies *tallies = &sampling->result->simulation->tallies;
    const Volume *bins = &sampling->result->grid.volume;
    const Mesh *mesh = &sampling->result->shape.mesh;
    size_t area = (size_t)bins->size[0] * bins->size[1], z = layer % bins->size[2];
    size_t gate = layer / bins->size[2] % tallies->gates;
    const TallyShape *shape = &sampling->result->shape;
    uint32_t emitter = (uint32_t)(layer / bins->size[2] / tallies->gates);
    uint32_t case_maps = sampling->plan->map_count / shape->cases;
    uint32_t map = emitter / (shape->bands * shape->sources) * case_maps + emitter % case_maps;
    double time = tallies->steady_state
                      ? 0
                      : tallies->time_start + ((double)gate + 0.5) * tallies->gate_width;
    for (size_t i = 0; i < area; i++) {
        const size_t index[] = {i % bins->size[0], i / bins->size[0], z};
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = mesh->first[axis] + ((double)index[axis] + 0.5) * mesh->bin[axis];
        if (!voxel_is_outside(bins, z * area + i))
            sampling->values[layer * area + i] =
                (float)importance_of(sampling->plan, scene, map, point, time);
    }
}

bool add_importance_map(Result *result, Log *log) {
    const Simulation *simulation = result->simulation;
    const ImportanceGoal *goal = &simulation->tallies.importance;
    if (!goal->save_map || goal->kind == IMPORTANCE_NONE)
        return true;
    const uint32_t *size = result->grid.volume.size;
    Array array = {
        .name = "importance",
        .type = TURBID_FLOAT32,
        .rank = 5,
        .shape = {result->shape.emitters, result->shape.gates, size[2], size[1], size[0]},
        .axes = {"source", "time", "z", "y", "x"},
        .quantity = "importance, relative to a launched photon's",
        .units = "1"};
    ImportancePlan plan;
    Problem problem = problem_of(simulation);
    Sampling sampling = {result, &plan, NULL};
    bool ok =
        importance_plan(&plan, &problem, log) &&
        (sampling.values = result_add(result, array, log)) &&
        (result_find(result, "time") || add_time_axis(result, "time", log)) &&
        (result_find(result, "source") || add_counting_axis(result, "source", array.shape[0], log));
    if (ok)
        parallel_for(array.shape[0] * array.shape[1] * size[2], 0, sample_layer, &sampling);
    importance_plan_free(&plan);
    return ok;
}
