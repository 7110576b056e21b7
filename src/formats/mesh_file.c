#include "formats/mesh_file.h"

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    float (*items)[3];
    size_t count, capacity;
} Points;

typedef struct {
    const char *path;
    size_t line;
    char *rest;      /* of that line */
    Points corners;  /* three for each triangle */
    Points vertices; /* that an OBJ file has defined so far */
    Log *log;
} MeshReader;

static bool add_point(Points *points, const float point[3], Log *log) {
    if (points->count == points->capacity) {
        size_t capacity = 2 * points->capacity + 1024;
        void *grown = realloc(points->items, capacity * sizeof *points->items);
        if (!grown)
            return fail(log, TURBID_NO_MEMORY, "out of memory for a mesh");
        points->items = grown;
        points->capacity = capacity;
    }
    memcpy(points->items[points->count++], point, sizeof *points->items);
    return true;
}

/* Empty at the end of the line. */
static char *next_word(MeshReader *reader) {
    char *word = reader->rest + strspn(reader->rest, " \t");
    reader->rest = word + strcspn(word, " \t");
    if (*reader->rest)
        *reader->rest++ = 0;
    return word;
}

static bool refuse_word(const MeshReader *reader, const char *word, const char *wanted) {
    return fail(reader->log, TURBID_BAD_SYNTAX, "%s, line %zu: expected %s, but found \"%.40s\"",
                reader->path, reader->line, wanted, word);
}

static bool read_point(MeshReader *reader, Points *points) {
    float point[3];
    for (int axis = 0; axis < 3; axis++) {
        const char *word = next_word(reader);
        double value;
        if (!parse_number(word, &value) || !(fabs(value) <= FLT_MAX))
            return refuse_word(reader, word, "a coordinate, with a point for decimals");
        point[axis] = (float)value;
    }
    return add_point(points, point, reader->log);
}

/* A polygon becomes a fan. Each word is vertex/texture/normal, and negative numbers count back. */
static bool read_face(MeshReader *reader) {
    size_t fan[3] = {0}, count = 0;
    double defined = (double)reader->vertices.count;
    for (char *word; *(word = next_word(reader)); count++) {
        word[strcspn(word, "/")] = 0;
        double number;
        if (!parse_number(word, &number) || number != floor(number) || number == 0 ||
            !reader->vertices.items || fabs(number) > defined)
            return refuse_word(reader, word, "the number of an earlier vertex, from 1");
        fan[1] = fan[2];
        fan[count ? 2 : 0] = (size_t)(number > 0 ? number - 1 : defined + number);
        for (int i = 0; count >= 2 && i < 3; i++)
            if (!add_point(&reader->corners, reader->vertices.items[fan[i]], reader->log))
                return false;
    }
    return count >= 3 || refuse_word(reader, "", "three vertices or more");
}

static bool read_obj_line(MeshReader *reader) {
    reader->rest[strcspn(reader->rest, "#")] = 0;
    const char *word = next_word(reader);
    if (strcmp(word, "v") == 0)
        return read_point(reader, &reader->vertices);
    return strcmp(word, "f") != 0 || read_face(reader);
}

static bool read_stl_line(MeshReader *reader) {
    const char *word = next_word(reader);
    if (strcasecmp(word, "endloop") == 0 && reader->corners.count % 3)
        return refuse_word(reader, word, "three vertices in the facet");
    return strcasecmp(word, "vertex") != 0 || read_point(reader, &reader->corners);
}

static bool read_lines(MeshReader *reader, char *text, bool read_line(MeshReader *)) {
    bool ok = text != NULL;
    for (char *next = text; ok && *next;) {
        char *end = next + strcspn(next, "\r\n");
        reader->rest = next;
        reader->line++;
        next = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
        *end = 0;
        ok = read_line(reader);
    }
    free(text);
    return ok;
}

/* A binary file may start with "solid" too, so it is told by its length. Text cannot pass for one
 * below 7 GB, as the count would be made of characters. */
static bool read_stl(MeshReader *reader) {
    enum { HEADER = 80, START = HEADER + 4, RECORD = 50, NORMAL = 12 };
    uint64_t size = 0;
    FILE *file = open_file(reader->path, &size, reader->log);
    if (!file)
        return false;
    uint8_t bytes[START];
    uint64_t count = fread(bytes, START, 1, file)
                         ? (uint64_t)element_value(ELEMENT_UINT32, bytes + HEADER, 0)
                         : 0;
    bool binary = count && size >= START + count * RECORD && size < START + 2 * count * RECORD;
    bool ok = true;
    for (uint64_t i = 0; binary && ok && i < count; i++) {
        float points[3][3];
        ok = fread(bytes, RECORD, 1, file) ||
             fail(reader->log, TURBID_FILE_ERROR, "cannot read %s to its end", reader->path);
        memcpy(points, bytes + NORMAL, sizeof points);
        for (int k = 0; ok && k < 3; k++)
            ok = add_point(&reader->corners, points[k], reader->log);
    }
    (void)fclose(file);
    if (binary)
        return ok;
    /* A count below 2^24 ends in a zero, and in UTF-16 so does its first half. */
    if (count && count < 1 << 24 && (bytes[HEADER + 1] || !bytes[HEADER + 2]))
        return fail(reader->log, TURBID_BAD_SYNTAX,
                    "%s is cut short or is no STL file: its header counts %.0f triangles, but it "
                    "has room for %.0f",
                    reader->path, (double)count, floor((double)(size - START) / RECORD));
    return read_lines(reader, read_text(reader->path, reader->log), read_stl_line);
}

bool read_mesh_file(const char *path, Tensor *triangles, Log *log) {
    MeshReader reader = {.path = path, .log = log};
    bool ok = ends_with(path, ".obj") ? read_lines(&reader, read_text(path, log), read_obj_line)
              : ends_with(path, ".stl")
                  ? read_stl(&reader)
                  : complain(log, "%s must end in .stl or .obj to be read as a mesh", path);
    if (ok && (!reader.corners.count || reader.corners.count % 3))
        ok = fail(log, TURBID_BAD_SYNTAX, "%s %s", path,
                  reader.corners.count ? "ends within a triangle" : "holds no triangles");
    free(reader.vertices.items);
    if (!ok) {
        free(reader.corners.items);
        return false;
    }
    *triangles = (Tensor){ELEMENT_SINGLE,
                          3,
                          {reader.corners.count / 3, 3, 3},
                          false,
                          (uint8_t *)reader.corners.items};
    return true;
}
