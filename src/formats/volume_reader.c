#include "formats/volume_reader.h"

#include "result/capacity.h"

#include <stdlib.h>

bool check_volume_shape(const Simulation *simulation, Tensor *array, const char *name, Log *log) {
    enum { MOST_CHANNELS = 16 };
    while (array->rank > 4 && array->shape[array->rank - 1] == 1)
        array->rank--;
    if (array->rank < 2 || array->rank > 4)
        return complain(log, "%s has %d axes; a volume is [x, y, z] or [x, y, z, channel]", name,
                        array->rank);
    while (array->rank < 4)
        array->shape[array->rank++] = 1;
    if (array->shape[3] < 1 || array->shape[3] > MOST_CHANNELS)
        return complain(log, "%s has %zu channels on its fourth axis; a voxel has 1 to %d", name,
                        array->shape[3], MOST_CHANNELS);
    return (!simulation || grid_fits(simulation, array->shape, log)) &&
           array_fits(array, name, log);
}

bool make_grid(Tensor *array, Log *log) {
    const size_t *size = array->shape;
    Tensor grid = {array->type, 4, {size[3], size[0], size[1], size[2]}, true, array->data};
    if (!array->column_major || size[3] > 1) {
        ptrdiff_t strides[4];
        size_t stride = element_bytes(array->type);
        for (int i = 0; i < 4; i++) {
            int axis = array->column_major ? i : 3 - i;
            strides[(axis + 1) % 4] = (ptrdiff_t)stride;
            stride *= size[axis];
        }
        grid.data = allocate(log, array_count(array), element_bytes(array->type), "the volume");
        if (!grid.data)
            return false;
        gather(grid.data, array->data, element_bytes(array->type), grid.shape, strides);
        free(array->data);
    }
    *array = grid;
    return true;
}

bool grid_of_records(Tensor *array, bool row_major, Log *log) {
    if (row_major)
        return make_grid(array, log);
    const size_t *size = array->shape;
    *array = (Tensor){array->type, 4, {size[3], size[0], size[1], size[2]}, true, array->data};
    return true;
}

bool read_jdata_volume(const Simulation *simulation, const cJSON *item, const char *name,
                       Tensor *grid, Log *log) {
    Tensor header;
    if (!jdata_read_header(item, name, &header, log) ||
        !check_volume_shape(simulation, &header, name, log) || !jdata_read(item, name, grid, log))
        return false;
    header.data = grid->data;
    *grid = header;
    return make_grid(grid, log);
}

void add_candidate(Candidates *found, const char *parent, const char *separator, const char *name) {
    size_t used = strlen(found->names);
    (void)snprintf(found->names + used, sizeof found->names - used, "%s%s%s%s",
                   found->count++ ? ", " : "", parent, separator, name);
}

bool refuse_candidates(const VolumeRequest *request, const Candidates *found, const char *kind) {
    const char *path = request->path, *part = request->part;
    return complain(
        request->log, "%s%s%s names no single %s: write %s:NAME; those of 3 or 4 axes are: %s",
        path, part ? ":" : "", part ? part : "", kind, path, found->count ? found->names : "none");
}
