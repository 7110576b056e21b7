/* The public calls on a validated simulation, apart from running it. */
#include "api/context.h"
#include "base/file.h"
#include "geometry/body.h"
#include "input/load.h"
#include "output/replaceable.h"
#include "output/save.h"

#include <stdlib.h>

turbid_simulation *turbid_simulation_new(turbid_context *context, const turbid_input *input) {
    Simulation *simulation = simulation_new(input, context_begin(context));
    const Ranks *ranks = &context->ranks;
    if (simulation && ranks->assemble) {
        /* The ranks' clocks differ, and perhaps only rank 0 sees the checkpoint. */
        ranks->assemble(ranks->link);
        ranks_broadcast(ranks, &simulation->run.seed, sizeof simulation->run.seed);
    }
    return simulation;
}

char *turbid_simulation_json(turbid_context *context, const turbid_simulation *simulation) {
    return simulation_to_json(simulation, context_begin_for(context, simulation));
}

const void *turbid_simulation_labels(const turbid_simulation *simulation, turbid_type *type,
                                     size_t *shape) {
    const Volume *volume = &simulation->scene.volume;
    *type = volume->label_bytes == 1 ? TURBID_UINT8 : TURBID_UINT16;
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = volume->size[2 - axis];
    return volume->labels;
}

void turbid_simulation_labels_at(const turbid_simulation *simulation, const double *points,
                                 size_t count, uint32_t *labels) {
    for (size_t i = 0; i < count; i++)
        labels[i] = label_at_point(&simulation->scene, points + 3 * i);
}

void turbid_simulation_free(turbid_simulation *simulation) { simulation_free(simulation); }

bool turbid_simulation_check_output(turbid_context *context, const turbid_simulation *simulation) {
    return check_output(simulation, context_begin(context));
}

bool turbid_simulation_save_mask(turbid_context *context, const turbid_simulation *simulation) {
    return save_mask(simulation, context_begin_for(context, simulation));
}

bool turbid_simulation_save_json(turbid_context *context, const turbid_simulation *simulation,
                                 const char *path) {
    Log *log = context_begin_for(context, simulation);
    char *text = may_write_dump(simulation, path, log) ? simulation_to_json(simulation, log) : NULL;
    if (!text)
        return false;
    size_t length = strlen(text);
    text[length] = '\n';
    bool saved = file_write_whole(path, text, length + 1, log);
    free(text);
    return saved;
}
