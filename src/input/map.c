/* The Optode.Source.Pattern of a map: a volume [x, y, z] that light is emitted in proportion to. */
#include "input/instruments.h"

#include <float.h>
#include <stdlib.h>

/* A list or an array of [x, y, z], or a flat one with x fastest beside Nx, Ny and Nz. */
static bool read_inline(Field pattern, Tensor *grid) {
    bool sized = cJSON_IsObject(pattern.json) && !is_jdata_array(pattern.json);
    if (sized)
        check_keys(pattern, PATTERN_KEYS);
    Field data = sized ? child(pattern, "Data") : pattern;
    if (is_empty(data.json) || !(cJSON_IsArray(data.json) || is_jdata_array(data.json)))
        return refuse(data, "an array [x, y, z], or the name of a volume file, for a map source");
    Tensor header;
    if (!all_well(data.log) || !jdata_read_header(data.json, data.path, &header, data.log))
        return false;
    if (!sized || header.rank > 1)
        return read_jdata_volume(NULL, data.json, data.path, grid, data.log);
    size_t size[3];
    for (int axis = 0; axis < 3; axis++)
        size[axis] =
            (size_t)number(child(pattern, PATTERN_KEYS[axis]), WHOLE(1, MAX_PATTERN_VALUES));
    double cells = (double)size[0] * (double)size[1] * (double)size[2];
    if (cells != (double)array_count(&header))
        return complain(data.log, "%s has %zu values, but Nx, Ny and Nz ask for %.0f", data.path,
                        array_count(&header), cells);
    if (!all_well(data.log) || !jdata_read(data.json, data.path, grid, data.log))
        return false;
    *grid = (Tensor){grid->type, 4, {1, size[0], size[1], size[2]}, true, grid->data};
    return true;
}

static bool same_place(const Affine *first, const Affine *second, double voxel_mm) {
    bool same = true;
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            same &= fabs(first->rows[row][column] - second->rows[row][column]) <=
                    (column < 3 ? 1e-4 : 1e-2) * voxel_mm;
    return same;
}

/* A map is not resampled, so what its file says of its voxels must agree with how it is used. */
static bool check_header(const Reader *reader, const VolumeFile *file) {
    const Provenance *given = reader->simulation->provenance;
    const Scene *scene = &reader->simulation->scene;
    if (!file->placement.known || given->instruments->counts[PART_SIZE])
        return true;
    VoxelSize own = affine_edges(&file->placement.affine);
    if (!same_size(own, given->voxel_size))
        return complain(reader->log,
                        "%s has voxels of %s mm, and the grid of %s mm: give the extent of the map "
                        "as Optode.Source.Size",
                        given->pattern_file, size_text(own).text,
                        size_text(given->voxel_size).text);
    return !scene->volume.placement.known || !is_empty(child(reader->source, "Pos").json) ||
           same_place(&file->placement.affine, &scene->volume.placement.affine, scene->voxel_mm) ||
           complain(reader->log,
                    "%s has another affine than the volume: resample it to the volume's grid",
                    given->pattern_file);
}

static bool check_shape(const Reader *reader, const Tensor *grid) {
    const uint32_t *whole = reader->simulation->scene.volume.size;
    const size_t *size = grid->shape + 1;
    if (grid->shape[0] != 1 || array_count(grid) > MAX_PATTERN_VALUES)
        return complain(reader->log,
                        "Optode.Source.Pattern has %zu x %zu x %zu x %zu values; a map is one "
                        "volume, of at most %d",
                        size[0], size[1], size[2], grid->shape[0], MAX_PATTERN_VALUES);
    bool placed = !is_empty(child(reader->source, "Pos").json) ||
                  reader->simulation->provenance->instruments->counts[PART_SIZE];
    return placed || (size[0] == whole[0] && size[1] == whole[1] && size[2] == whole[2]) ||
           complain(reader->log,
                    "Optode.Source.Pattern is %zu x %zu x %zu, but the grid is %u x %u x %u; a map "
                    "of another shape needs a Pos, its lowest corner, or a Size in mm",
                    size[0], size[1], size[2], whole[0], whole[1], whole[2]);
}

static bool take_map(Scene *scene, const Tensor *grid, Log *log) {
    const size_t *size = grid->shape + 1, count = array_count(grid);
    for (int axis = 0; axis < 3; axis++)
        scene->pattern_size[axis] = (uint32_t)size[axis];
    if (!(scene->pattern = allocate(log, count, sizeof(float), "the map")))
        return false;
    bool lit = false;
    for (size_t i = 0; i < count; i++) {
        double value = element_value(grid->type, grid->data, i);
        if (!(value >= 0 && value <= FLT_MAX))
            return complain(log,
                            "Optode.Source.Pattern is %g at (%zu, %zu, %zu); a map's values must "
                            "be from 0 to %.2g",
                            value, i % size[0], i / size[0] % size[1], i / size[0] / size[1],
                            FLT_MAX);
        scene->pattern[i] = (float)value;
        lit |= scene->pattern[i] > 0;
    }
    return lit || complain(log, "Optode.Source.Pattern is all zeros, so the map emits nothing");
}

bool read_map(Reader *reader) {
    Scene *scene = &reader->simulation->scene;
    Provenance *given = reader->simulation->provenance;
    if (given->sources->type != SOURCE_MAP)
        return true;
    if (reader->scanner && !is_empty(child(reader->source, "Pos").json))
        return complain(reader->log, "a map is a box of voxels, so in the Optode.Frame scanner it "
                                     "covers the grid and has no Optode.Source.Pos");
    /* It has no direction, but that of a source must lie within a 2-D domain. */
    for (uint32_t i = 0; i < given->source_count; i++)
        memcpy(given->sources[i].direction,
               scene->volume.size[2] == 1 ? (double[]){1, 0, 0} : (double[]){0, 0, 1},
               sizeof given->sources->direction);
    Field pattern = child(reader->source, "Pattern");
    VolumeFile file = {0};
    const Tensor *grid = reader->input->pattern.data ? &reader->input->pattern : &file.grid;
    bool read =
        grid->data || (cJSON_IsString(pattern.json)
                           ? read_map_file(reader, pattern, &file) && check_header(reader, &file)
                           : read_inline(pattern, &file.grid));
    read = read && check_shape(reader, grid) && take_map(scene, grid, reader->log);
    free(file.grid.data);
    cJSON_Delete(file.document);
    return read;
}
