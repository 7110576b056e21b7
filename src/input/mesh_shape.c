/* The shape Mesh. */
#include "input/reader.h"

#include "formats/mesh_file.h"
#include "input/solids.h"

#include <stdlib.h>

static bool embed_mesh(const Reader *reader, cJSON *shape, Field field) {
    Field name = child(field, "File");
    if (!name.json)
        return true;
    if (member(shape, "Triangles"))
        return complain(reader->log, "%s has both File and Triangles; keep one", field.path);
    char *path = find_file(reader, name, NULL);
    Tensor triangles = {0};
    cJSON *array = path && read_mesh_file(path, &triangles, reader->log)
                       ? jdata_write(&triangles, ZIP_ZLIB, reader->log)
                       : NULL;
    free(path);
    free(triangles.data);
    if (array) {
        set_member(shape, "File", NULL);
        set_member(shape, "Triangles", array);
    }
    return array != NULL;
}

cJSON *with_meshes_embedded(const Reader *reader, Field list) {
    cJSON *copy = cJSON_Duplicate(list.json, true);
    bool listed = cJSON_IsArray(copy);
    list.json = copy;
    size_t index = 0;
    for (cJSON *item = listed ? copy->child : copy; item; item = listed ? item->next : NULL) {
        Field shape = child(listed ? entry(list, item, index++) : list, "Mesh");
        if (cJSON_IsObject(shape.json) && !embed_mesh(reader, member(item, "Mesh"), shape)) {
            cJSON_Delete(copy);
            return NULL;
        }
    }
    if (!copy)
        log_error(reader->log, TURBID_NO_MEMORY, "out of memory for the shapes");
    return copy;
}

static bool place_triangles(TriangleMesh *mesh, Field field, const double scale[3],
                            const double offset[3]) {
    Tensor given = {0};
    if (!jdata_read(field.json, field.path, &given, field.log))
        return false;
    mesh->count = given.shape[0];
    if (given.rank != 3 || given.shape[1] != 3 || given.shape[2] != 3 || !mesh->count)
        (void)refuse(field, "an array of [triangle, 3 vertices, x y z]");
    else
        mesh->triangles = allocate(field.log, mesh->count, sizeof(Triangle), "a mesh");
    for (size_t i = 0; all_well(field.log) && mesh->triangles && i < 9 * mesh->count; i++) {
        size_t triangle = i / 9, vertex = i / 3 % 3, axis = i % 3;
        size_t at = given.column_major ? (axis * 3 + vertex) * mesh->count + triangle : i;
        double value = element_value(given.type, given.data, at);
        double placed = mesh->triangles[triangle][vertex][axis] =
            value * scale[axis] + offset[axis];
        if (!(fabs(placed) <= MAX_MAGNITUDE))
            (void)complain(field.log, "%s: triangle %zu has the coordinate %g", field.path,
                           triangle + 1, value);
    }
    free(given.data);
    return all_well(field.log);
}

TriangleMesh *read_mesh(Field shape, const double origin[3]) {
    double scale[3] = {1, 1, 1}, offset[3] = {0}, hole[3];
    Field factor = child(shape, "Scale"), shift = child(shape, "Offset");
    size_t factors = factor.json ? vector(factor, 1, 3, ANY_SIZE, scale) : 1;
    if (factors == 1)
        scale[1] = scale[2] = scale[0];
    if (factors == 2 || scale[0] * scale[1] * scale[2] == 0)
        (void)refuse(factor, "one number or three, and not 0");
    if (shift.json)
        (void)vector(shift, 3, 3, ANY_SIZE, offset);
    for (int axis = 0; axis < 3; axis++)
        offset[axis] -= origin[axis];
    Field triangles = child(shape, "Triangles");
    if (!triangles.json)
        (void)refuse(child(shape, "File"), "the name of an STL or OBJ file");
    TriangleMesh *mesh =
        all_well(shape.log) ? allocate(shape.log, 1, sizeof *mesh, "a mesh") : NULL;
    size_t open_edges = 0;
    if (mesh && place_triangles(mesh, triangles, scale, offset)) {
        weld_mesh(mesh);
        if (find_holes(mesh, &open_edges, hole, shape.log) && !open_edges)
            return mesh;
    }
    if (open_edges)
        (void)complain(
            shape.log,
            "%s is not closed, so it has no inside: %zu edges border a hole, one of them at "
            "(%.5g, %.5g, %.5g) in the mesh's own coordinates",
            shape.path, open_edges, (hole[0] - offset[0]) / scale[0],
            (hole[1] - offset[1]) / scale[1], (hole[2] - offset[2]) / scale[2]);
    mesh_free(mesh);
    return NULL;
}
