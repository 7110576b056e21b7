/* The Shapes list, read into solids. Its origin rules are MCX's, odd as some are: existing inputs
 * depend on them. */
#include "input/reader.h"

#include "geometry/surface.h"
#include "input/solids.h"
#include "result/capacity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In the order of SHAPE_NAMES. */
typedef enum {
    SHAPE_NAME,
    SHAPE_ORIGIN,
    SHAPE_GRID,
    SHAPE_BOX,
    SHAPE_SUBGRID,
    SHAPE_SPHERE,
    SHAPE_CYLINDER,
    SHAPE_XLAYERS,
    SHAPE_XSLABS = SHAPE_XLAYERS + 3,
    SHAPE_UPPER_SPACE = SHAPE_XSLABS + 3,
    SHAPE_MESH
} Shape;

typedef struct {
    const Scene *scene;
    double origin[3];
    size_t size[3];
    bool new_grid;
    Solid *solids;
    size_t count, capacity;
    size_t item; /* of the list, being read */
    Log *log;
} Painting;

static Solid everything(Field tag) {
    return (Solid){.label = (uint16_t)number_or(tag, WHOLE(0, MAX_MEDIA - 1), 0),
                   .low = {-INFINITY, -INFINITY, -INFINITY},
                   .high = {INFINITY, INFINITY, INFINITY}};
}

/* Checks a shape's keys, and starts its solid. */
static Solid open_shape(Field shape, const char *first, const char *second, const char *third) {
    check_keys(shape, (const char *const[]){"Tag", first, second, third, NULL});
    return everything(child(shape, "Tag"));
}

static void add(Painting *painting, Solid solid) {
    if (painting->count == MAX_SHAPES) {
        (void)complain(painting->log, "there are more shapes than the limit of %d", MAX_SHAPES);
        return;
    }
    if (painting->count == painting->capacity) {
        Solid *grown = realloc(painting->solids, (2 * painting->capacity + 16) * sizeof solid);
        if (!grown) {
            log_error(painting->log, TURBID_NO_MEMORY, "out of memory for the shapes");
            return;
        }
        painting->solids = grown;
        painting->capacity = 2 * painting->capacity + 16;
    }
    solid.item = painting->item;
    painting->solids[painting->count++] = solid;
}

static void forget_solids(Painting *painting) {
    while (painting->count)
        mesh_free(painting->solids[--painting->count].mesh);
}

static void read_grid(Painting *painting, Field shape) {
    Solid solid = open_shape(shape, "Size", NULL, NULL);
    double size[3] = {0};
    (void)vector(child(shape, "Size"), 3, 3, WHOLE(1, 1e12), size);
    for (int axis = 0; axis < 3; axis++)
        painting->size[axis] = (size_t)size[axis];
    painting->new_grid = true;
    forget_solids(painting);
    add(painting, solid);
}

/* A Subgrid counts voxels from 1, and includes one more than its Size. */
static void read_box(Painting *painting, Field shape, bool subgrid) {
    Solid solid = open_shape(shape, "O", "Size", NULL);
    double corner[3] = {0};
    double size[3] = {0};
    (void)vector(child(shape, "O"), 3, 3, subgrid ? WHOLE(-1e12, 1e12) : ANY_SIZE, corner);
    (void)vector(child(shape, "Size"), 3, 3, subgrid ? WHOLE(0, 1e12) : NOT_NEGATIVE, size);
    for (int axis = 0; axis < 3; axis++) {
        solid.low[axis] = corner[axis] - painting->origin[axis] - (subgrid ? 0.5 : 0);
        solid.high[axis] = solid.low[axis] + size[axis];
    }
    add(painting, solid);
}

static void bound_by_axis(const Painting *painting, Solid *solid) {
    for (int axis = 0; axis < 3; axis++) {
        solid->aspect[axis] = edge_of(painting->scene, axis);
        double reach = solid->size / solid->aspect[axis] + 1e-3; /* rounding must not decide here */
        solid->low[axis] = solid->point[axis] + fmin(solid->vector[axis], 0) - reach;
        solid->high[axis] = solid->point[axis] + fmax(solid->vector[axis], 0) + reach;
    }
}

/* Unlike a Box or a Cylinder, it ignores the origin. */
static void read_sphere(Painting *painting, Field shape) {
    Solid solid = open_shape(shape, "O", "R", NULL);
    solid.kind = SOLID_SPHERE;
    (void)vector(child(shape, "O"), 3, 3, ANY_SIZE, solid.point);
    solid.size = number(child(shape, "R"), NOT_NEGATIVE);
    bound_by_axis(painting, &solid);
    add(painting, solid);
}

static void read_cylinder(Painting *painting, Field shape) {
    Solid solid = open_shape(shape, "C0", "C1", "R");
    solid.kind = SOLID_CYLINDER;
    (void)vector(child(shape, "C0"), 3, 3, ANY_SIZE, solid.point);
    (void)vector(child(shape, "C1"), 3, 3, ANY_SIZE, solid.vector);
    solid.size = number(child(shape, "R"), NOT_NEGATIVE);
    double length = 0;
    for (int axis = 0; axis < 3; axis++) {
        solid.vector[axis] -= solid.point[axis];
        solid.point[axis] -= painting->origin[axis];
        length = hypot(length, solid.vector[axis]);
    }
    if (length < 1 / MAX_MAGNITUDE)
        (void)refuse(child(shape, "C1"), "another point than C0");
    bound_by_axis(painting, &solid);
    add(painting, solid);
}

static void read_upper_space(Painting *painting, Field shape) {
    Solid solid = open_shape(shape, "Coef", NULL, NULL);
    double plane[4] = {0};
    (void)vector(child(shape, "Coef"), 4, 4, ANY_SIZE, plane);
    solid.kind = SOLID_HALF_SPACE;
    memcpy(solid.vector, plane, sizeof solid.vector);
    solid.size = plane[3];
    add(painting, solid);
}

static void read_mesh_shape(Painting *painting, Field shape) {
    check_keys(shape, (const char *const[]){"Tag", "File", "Triangles", "Scale", "Offset", NULL});
    Solid solid = everything(child(shape, "Tag"));
    solid.kind = SOLID_MESH;
    if (!(solid.mesh = read_mesh(shape, painting->origin)))
        return;
    memcpy(solid.low, solid.mesh->low, sizeof solid.low);
    memcpy(solid.high, solid.mesh->high, sizeof solid.high);
    size_t before = painting->count;
    add(painting, solid);
    if (painting->count == before)
        mesh_free(solid.mesh);
}

/* [first, last, tag] counts layers from 1. [from, to] is a slab's extent, with the tag apart. */
static void read_band(Painting *painting, Field row, int axis, const Solid *slab) {
    double bounds[3] = {0};
    (void)vector(row, slab ? 2 : 3, slab ? 2 : 3, ANY_SIZE, bounds);
    Solid solid = slab ? *slab : everything(entry(row, cJSON_GetArrayItem(row.json, 2), 2));
    double first = slab ? floor(bounds[0] - 0.5) : ceil(bounds[0] - 1);
    double end = floor(bounds[1]);
    solid.low[axis] = fmin(first, end);
    solid.high[axis] = fmax(first, end);
    add(painting, solid);
}

static void read_bands(Painting *painting, Field rows, int axis, const Solid *slab) {
    if (!cJSON_IsArray(rows.json) || !cJSON_IsArray(rows.json->child)) {
        read_band(painting, rows, axis, slab);
        return;
    }
    size_t index = 0;
    for (const cJSON *row = rows.json->child; row && all_well(painting->log); row = row->next)
        read_band(painting, entry(rows, row, index++), axis, slab);
}

static void read_shape(Painting *painting, Field shape, int kind) {
    if (kind == SHAPE_ORIGIN) {
        (void)vector(shape, 3, 3, ANY_SIZE, painting->origin);
    } else if (kind == SHAPE_GRID) {
        read_grid(painting, shape);
    } else if (kind == SHAPE_BOX || kind == SHAPE_SUBGRID) {
        read_box(painting, shape, kind == SHAPE_SUBGRID);
    } else if (kind == SHAPE_SPHERE) {
        read_sphere(painting, shape);
    } else if (kind == SHAPE_CYLINDER) {
        read_cylinder(painting, shape);
    } else if (kind == SHAPE_UPPER_SPACE) {
        read_upper_space(painting, shape);
    } else if (kind == SHAPE_MESH) {
        read_mesh_shape(painting, shape);
    } else if (kind >= SHAPE_XSLABS) {
        Solid slab = open_shape(shape, "Bound", NULL, NULL);
        read_bands(painting, child(shape, "Bound"), kind - SHAPE_XSLABS, &slab);
    } else if (kind >= SHAPE_XLAYERS) {
        read_bands(painting, shape, kind - SHAPE_XLAYERS, NULL);
    }
}

static void read_item(Painting *painting, Field item) {
    if (!cJSON_IsObject(item.json)) {
        (void)refuse(item, "an object such as {\"Sphere\": {...}}");
        return;
    }
    for (const cJSON *part = item.json->child; part && all_well(painting->log); part = part->next) {
        if (is_remark_key(part->string))
            continue;
        cJSON name = {.type = cJSON_String, .valuestring = *part->string ? part->string : " "};
        Field shape = item;
        shape.json = &name;
        int kind = choice_or(shape, SHAPE_NAMES, SHAPE_NAME);
        shape = child(item, SHAPE_NAMES[kind]);
        shape.json = part;
        read_shape(painting, shape, kind);
    }
}

static bool prepare_volume(Simulation *simulation, const Painting *painting) {
    Volume *volume = &simulation->scene.volume;
    int bytes = 1;
    for (size_t i = 0; i < painting->count; i++)
        if (painting->solids[i].label > UINT8_MAX)
            bytes = 2;
    if (!painting->new_grid)
        return bytes == 1 || set_label_bytes(volume, bytes, painting->log);
    if (!painting->size[0])
        return complain(painting->log,
                        "the shapes need a size: start them with a Grid, or give Domain.Dim");
    if (!grid_fits(simulation, painting->size, painting->log))
        return false;
    free(volume->labels);
    surface_free(&volume->surface);
    *volume = (Volume){.label_bytes = bytes, .labelled = true};
    for (int axis = 0; axis < 3; axis++)
        volume->size[axis] = (uint32_t)painting->size[axis];
    volume->labels = allocate(painting->log, volume_voxels(volume), (size_t)bytes, "the volume");
    return volume->labels != NULL;
}

/* The usual cause is a shape given in mm. */
static bool check_reach(const Volume *volume, const Painting *painting, Field list) {
    size_t idle = 0;
    size_t first = 0;
    for (size_t i = 0; i < painting->count; i++)
        if (misses_every_voxel(volume, &painting->solids[i]) && !idle++)
            first = painting->solids[i].item;
    return !idle ||
           warn(painting->log,
                "%s[%zu] paints nothing (%zu such in all): it lies outside the %u x %u x %u "
                "grid, or between voxel centres. Shapes are given in voxels",
                list.path, first, idle, volume->size[0], volume->size[1], volume->size[2]);
}

bool paint_shapes(const Reader *reader, Field list, const size_t size[3]) {
    Simulation *simulation = reader->simulation;
    Painting painting = {.scene = &reader->simulation->scene,
                         .origin = {reader->origin, reader->origin, reader->origin},
                         .size = {size[0], size[1], size[2]},
                         .new_grid = !simulation->scene.volume.labels,
                         .log = reader->log};
    if (painting.new_grid) {
        Solid filling = everything((Field){0});
        filling.label = 1;
        add(&painting, filling);
    }
    if (cJSON_IsArray(list.json)) {
        for (const cJSON *item = list.json->child; item && all_well(painting.log);
             item = item->next, painting.item++)
            read_item(&painting, entry(list, item, painting.item));
    } else if (!is_empty(list.json)) {
        read_item(&painting, list);
    }
    /* Shapes over a file are stored as labels, so their surface must follow from those. */
    bool cutting = simulation->provenance->shapes && is_smoothed(&simulation->scene);
    bool painted = all_well(painting.log) && prepare_volume(simulation, &painting) &&
                   check_reach(&simulation->scene.volume, &painting, list) &&
                   paint_solids(&simulation->scene.volume, painting.solids, painting.count, cutting,
                                painting.log);
    forget_solids(&painting);
    free(painting.solids);
    return painted;
}
