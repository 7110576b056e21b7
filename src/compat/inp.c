#include "compat/inp.h"

#include "formats/jdata/members.h"
#include "model/bounds.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *at;   /* within the current line */
    size_t line;      /* its number; 0 before the first */
    const char *what; /* it should hold */
    char word[MAX_NAME_BYTES];
    cJSON *document;
    Log *log;
} Lines;

static const char BLANKS[] = " \t\x1a"; /* the last one ends DOS files */

static bool at_line_end(Lines *lines) {
    lines->at += strspn(lines->at, BLANKS);
    return strchr("#\r\n", *lines->at) != NULL;
}

/* Moves to the next line that is not blank or a comment. */
static bool next_line(Lines *lines, const char *what) {
    lines->what = what;
    do {
        if (lines->line) {
            lines->at += strcspn(lines->at, "\r\n");
            if (!*lines->at)
                return false;
            lines->at += strncmp(lines->at, "\r\n", 2) == 0 ? 2 : 1;
        }
        lines->line++;
    } while (at_line_end(lines));
    return true;
}

static bool next_word(Lines *lines) {
    *lines->word = 0;
    if (at_line_end(lines))
        return false;
    bool quoted = *lines->at == '"';
    lines->at += quoted;
    size_t length = strcspn(lines->at, quoted ? "\"\r\n" : " \t\x1a#\r\n");
    (void)snprintf(lines->word, sizeof lines->word, "%.*s", (int)length, lines->at);
    lines->at += length + (quoted && lines->at[length] == '"');
    return true;
}

static bool refuse(const Lines *lines) {
    if (*lines->word)
        return fail(
            lines->log, TURBID_BAD_SYNTAX, "%s, line %zu: expected %s, but found \"%.40s\"%s",
            lines->name, lines->line, lines->what, lines->word,
            strchr(lines->word, ',') ? " (use decimal points, and spaces between numbers)" : "");
    return fail(lines->log, TURBID_BAD_SYNTAX, "%s, line %zu: expected %s, but the %s ends",
                lines->name, lines->line, lines->what, *lines->at ? "line" : "file");
}

/* The count of numbers read from the next line, or 0 after an error. */
static int read_numbers(Lines *lines, const char *what, int least, int most, double *values) {
    int count = 0;
    *lines->word = 0;
    if (next_line(lines, what))
        for (double value; count < most && next_word(lines) && parse_number(lines->word, &value);)
            values[count++] = value;
    /* A mistyped optional number must not pass for a comment. */
    size_t sign = strspn(lines->word, "+-.");
    bool mistyped = count < most && lines->word[sign] >= '0' && lines->word[sign] <= '9';
    if (count < least || mistyped)
        return refuse(lines);
    /* Nor must the rest of a number whose digits are grouped, as in 20 000. */
    if (count == most && next_word(lines) && parse_number(lines->word, &(double){0}))
        return fail(lines->log, TURBID_BAD_SYNTAX,
                    "%s, line %zu: \"%.40s\" is a number too many for %s; write numbers without "
                    "spaces, and start a comment with #",
                    lines->name, lines->line, lines->word, what);
    return count;
}

static bool read_count(Lines *lines, const char *what, int most, double limit, double *values) {
    if (!read_numbers(lines, what, 1, most, values))
        return false;
    if (values[0] >= 0 && values[0] <= limit && values[0] == floor(values[0]))
        return true;
    return fail(lines->log, TURBID_BAD_SYNTAX,
                "%s, line %zu: %s is %g; it must be a whole number from 0 to %g", lines->name,
                lines->line, what, values[0], limit);
}

static void set_number(Lines *lines, const char *path, double value) {
    set_member(lines->document, path, cJSON_CreateNumber(value));
}

static void set_vector(Lines *lines, const char *path, const double *values, int count) {
    set_member(lines->document, path, cJSON_CreateDoubleArray(values, count));
}

static bool read_launch(Lines *lines) {
    double v[4] = {0};
    if (!read_numbers(lines, "the photon count (or JSON, starting with {)", 1, 1, v))
        return false;
    set_number(lines, "Session.Photons", v[0]);
    if (!read_numbers(lines, "the seed", 1, 1, v))
        return false;
    set_number(lines, "Session.RNGSeed", v[0]);
    if (!read_numbers(lines, "the source position: x y z", 3, 4, v))
        return false;
    set_vector(lines, "Optode.Source.Pos", v, 3);
    set_number(lines, "Domain.OriginType", v[3]);
    int count = read_numbers(lines, "the source direction: x y z", 3, 4, v);
    if (!count)
        return false;
    set_vector(lines, "Optode.Source.Dir", v, count);
    if (!read_numbers(lines, "the time gates: start, end and width", 3, 3, v))
        return false;
    set_number(lines, "Forward.T0", v[0]);
    set_number(lines, "Forward.T1", v[1]);
    set_number(lines, "Forward.Dt", v[2]);
    return true;
}

static bool read_grid(Lines *lines) {
    *lines->word = 0;
    if (!next_line(lines, "the name of the volume file") || !next_word(lines))
        return refuse(lines);
    set_member(lines->document, "Domain.VolumeFile", cJSON_CreateString(lines->word));
    double step[3];
    double size[3];
    for (int axis = 0; axis < 3; axis++) {
        double v[4] = {0}; /* the last two once bounded the output */
        if (!read_numbers(lines, "an axis: voxel size and voxel count", 2, 4, v))
            return false;
        step[axis] = v[0];
        size[axis] = v[1];
    }
    set_vector(lines, "Domain.Step", step, 3);
    set_vector(lines, "Domain.Dim", size, 3);
    return true;
}

static bool read_media(Lines *lines) {
    double v[4] = {0};
    if (!read_count(lines, "the number of media", 1, MAX_MEDIA - 1, v))
        return false;
    set_member(lines->document, "Domain.Media", cJSON_CreateArray());
    cJSON *media = member_at(lines->document, "Domain.Media");
    (void)cJSON_AddItemToArray(media, cJSON_CreateDoubleArray((double[]){0, 0, 1, 1}, 4));
    for (int left = (int)v[0]; left > 0; left--) {
        if (!read_numbers(lines, "a medium: mus g mua n", 4, 4, v))
            return false;
        const double row[] = {v[2], v[0], v[1], v[3]};
        (void)cJSON_AddItemToArray(media, cJSON_CreateDoubleArray(row, 4));
    }
    return true;
}

static bool read_detectors(Lines *lines) {
    double header[2] = {0, NAN};
    if (!read_count(lines, "the number of detectors", 2, MAX_DETECTORS, header))
        return false;
    set_member(lines->document, "Optode.Detector", cJSON_CreateArray());
    cJSON *detectors = member_at(lines->document, "Optode.Detector");
    for (int left = (int)header[0]; left > 0; left--) {
        double v[4] = {0, 0, 0, header[1]};
        bool has_radius = !isnan(header[1]);
        if (!read_numbers(lines, has_radius ? "a detector: x y z" : "a detector: x y z radius",
                          has_radius ? 3 : 4, 4, v))
            return false;
        (void)cJSON_AddItemToArray(detectors, cJSON_CreateDoubleArray(v, 4));
    }
    return true;
}

static bool has_line(const Lines *lines) {
    Lines ahead = *lines;
    return next_line(&ahead, NULL);
}

static bool read_source_shape(Lines *lines) {
    static const char *const params[] = {"Optode.Source.Param1", "Optode.Source.Param2"};
    if (!next_line(lines, "the source type, after the last detector") || !next_word(lines))
        return true;
    double v[4];
    if (parse_number(lines->word, v))
        return refuse(lines);
    set_member(lines->document, "Optode.Source.Type", cJSON_CreateString(lines->word));
    for (int i = 0; i < 2 && has_line(lines); i++) {
        int count = read_numbers(lines, "up to four source parameters", 1, 4, v);
        if (!count)
            return false;
        set_vector(lines, params[i], v, count);
    }
    if (next_line(lines, "the pattern file") && next_word(lines))
        set_member(lines->document, "Optode.Source.Pattern.Data", cJSON_CreateString(lines->word));
    return true;
}

cJSON *legacy_document(const char *text, const char *name, Log *log) {
    Lines lines = {.name = name, .at = text, .document = cJSON_CreateObject(), .log = log};
    if (!lines.document)
        log_error(log, TURBID_NO_MEMORY, "out of memory");
    else if (read_launch(&lines) && read_grid(&lines) && read_media(&lines) &&
             read_detectors(&lines) && read_source_shape(&lines))
        return lines.document;
    cJSON_Delete(lines.document);
    return NULL;
}
