/* Floods label 0 from the open faces of the grid. What stays dry is a cavity. */
#include "geometry/surface.h"

#include <stdlib.h>

/* A voxel's byte has a bit for each face that its label 0 touches, and DRY until it is reached. */
enum { ALL_FACES = (1 << FACES) - 1, DRY = 1 << FACES, LOW_X = 1, HIGH_X = 1 << 3 };

typedef struct {
    const Scene *scene;
    uint8_t *marks;
    uint32_t *stack;
    size_t count, capacity;
    bool failed;
} Flood;

bool face_is_open(const Scene *scene, int face) {
    if (volume_is_flat(&scene->volume) && scene->volume.size[face % 3] == 1)
        return false;
    return scene->faces[face] == FACE_ABSORB || scene->faces[face] == FACE_FRESNEL;
}

static uint8_t mark_of_cut(const Cut *cut) {
    if (cut->label[0] && cut->label[1])
        return 0;
    unsigned mark = DRY;
    for (int i = 0; i < 8; i++)
        if (cut->label[0] ? cut->field[i] > 0 : cut->field[i] < 0)
            for (int axis = 0; axis < 3; axis++)
                mark |= 1u << (axis + 3 * (i >> axis & 1));
    return (uint8_t)mark;
}

static bool enters(uint8_t mark, unsigned face_bit) {
    return (mark & (DRY | face_bit)) == (DRY | face_bit);
}

static void push(Flood *flood, size_t voxel) {
    if (flood->count == flood->capacity) {
        size_t capacity = 2 * flood->capacity + 4096;
        uint32_t *grown = realloc(flood->stack, capacity * sizeof *grown);
        if (!grown) {
            flood->failed = true;
            return;
        }
        flood->stack = grown;
        flood->capacity = capacity;
    }
    flood->stack[flood->count++] = (uint32_t)voxel;
}

/* From `length` voxels at `from` through one of their faces, to as many at `to`. One voxel stands
 * for all that are joined to it along x. */
static void spill(Flood *flood, size_t from, size_t to, size_t length, int face) {
    const uint8_t *here = flood->marks + from, *there = flood->marks + to;
    unsigned exit = 1u << face, entry = 1u << (face + 3) % FACES;
    for (size_t i = 0; i < length; i++) {
        if (!enters(there[i], entry) || !(here[i] & exit))
            continue;
        push(flood, to + i);
        while (i + 1 < length && there[i] & HIGH_X && enters(there[i + 1], LOW_X))
            i++;
    }
}

static void flood_run(Flood *flood, size_t voxel) {
    const uint32_t *size = flood->scene->volume.size;
    const size_t stride[3] = {1, size[0], (size_t)size[0] * size[1]};
    size_t first = voxel % size[0], last = first, row = voxel - first;
    uint8_t *marks = flood->marks + row;
    while (first > 0 && marks[first] & LOW_X && enters(marks[first - 1], HIGH_X))
        first--;
    while (last + 1 < size[0] && marks[last] & HIGH_X && enters(marks[last + 1], LOW_X))
        last++;
    for (size_t x = first; x <= last; x++)
        marks[x] &= ALL_FACES;
    for (int face = 0; face < FACES; face++) {
        int axis = face % 3;
        size_t from = row + (face == 3 ? last : first), length = axis ? last - first + 1 : 1;
        size_t at = from / stride[axis] % size[axis], across = (size[axis] - 1) * stride[axis];
        if (face < 3 ? at > 0 : at + 1 < size[axis])
            spill(flood, from, face < 3 ? from - stride[axis] : from + stride[axis], length, face);
        else if (flood->scene->faces[face] == FACE_CYCLIC)
            spill(flood, from, face < 3 ? from + across : from - across, length, face);
    }
}

static void flood_from_face(Flood *flood, int face) {
    const uint32_t *size = flood->scene->volume.size;
    const size_t stride[3] = {1, size[0], (size_t)size[0] * size[1]};
    int axis = face % 3, u = axis == 0, v = axis == 2 ? 1 : 2;
    size_t corner = face < 3 ? 0 : (size[axis] - 1) * stride[axis];
    for (size_t j = 0; j < size[v]; j++)
        for (size_t i = 0; i < size[u]; i++) {
            size_t voxel = corner + i * stride[u] + j * stride[v];
            if (enters(flood->marks[voxel], 1u << face))
                push(flood, voxel);
            while (flood->count) {
                size_t next = flood->stack[--flood->count];
                if (flood->marks[next] & DRY)
                    flood_run(flood, next);
            }
        }
}

bool mark_cavities(Scene *scene, Log *log) {
    const Volume volume = scene->volume;
    Surface *surface = &scene->volume.surface;
    uint8_t *marks = surface->kinds;
    size_t voxels = volume_voxels(&volume);
    for (size_t voxel = 0; voxel < voxels; voxel++)
        marks[voxel] = volume_label(&volume, voxel) ? 0 : DRY | ALL_FACES;
    for (size_t i = 0; i < surface->cut_count; i++)
        marks[surface->cuts[i].voxel] = mark_of_cut(&surface->cuts[i]);

    Flood flood = {.scene = scene, .marks = marks};
    for (int face = 0; face < FACES; face++)
        if (face_is_open(scene, face))
            flood_from_face(&flood, face);
    free(flood.stack);

    size_t kept = 0;
    for (size_t i = 0; i < surface->cut_count; i++) {
        Cut cut = surface->cuts[i];
        int side = cut.label[0] != 0;
        if (marks[cut.voxel] & DRY) {
            /* Smoothing has walled in a sliver of the outside, which is better left as tissue. */
            if (!(marks[cut.donor[side]] & DRY)) {
                marks[cut.voxel] = 0;
                continue;
            }
            cut.label[side] = CAVITY_LABEL;
        }
        surface->cuts[kept++] = cut;
    }
    surface->cut_count = kept;
    for (size_t voxel = 0; voxel < voxels; voxel++)
        marks[voxel] = marks[voxel] & DRY ? VOXEL_CAVITY : VOXEL_WHOLE;
    surface->has_cavity = memchr(marks, VOXEL_CAVITY, voxels) != NULL;
    return !flood.failed || fail(log, TURBID_NO_MEMORY, "out of memory for the cavities");
}
