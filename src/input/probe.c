/* Optode.Probe: optodes from a SNIRF file or from plain lists. It is turned into the keys that it
 * stands for, so the rest of the reader and the dump know nothing of it. */
#include "input/reader.h"

#include "base/os/files.h"
#include "formats/snirf.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

const char *const PROBE_KEYS[] = {"File",      "Recording", "Sources", "Detectors", "Unit",
                                  "Transform", "Tolerance", "R",       "NA",        NULL};

#define USUAL_RADIUS_MM 1.5
#define USUAL_TOLERANCE_MM 10.0

typedef struct {
    Reader *reader;
    Field keys; /* without any if the probe is only a file's name */
    Field file; /* what that holds, under its path; without any for plain lists */
} Probe;

/* In messages, a file's member is called by the file's name and its own. */
static Field of_file(const Probe *probe, const char *name) {
    Field field = child(probe->file, name);
    (void)snprintf(field.path, sizeof field.path, "%.60s: %s", probe->file.path, name);
    return field;
}

static double unit_in_mm(const Probe *probe) {
    static const char *const names[] = {"mm", "cm", "m", "um", NULL};
    static const double mm[] = {1, 10, 1e3, 1e-3};
    Field unit = child(probe->keys, "Unit");
    if (!unit.json && probe->file.json) {
        unit = of_file(probe, "LengthUnit");
        if (is_empty(unit.json))
            (void)complain(unit.log, "%s states no LengthUnit: give Optode.Probe.Unit",
                           probe->file.path);
    }
    return mm[choice_or(unit, names, 0)];
}

/* The name of a frame that the file states and that is set by the landmarks of a head, or NULL. A
 * head is nearly round, so optodes in such a frame may well lie near the wrong part of the scalp.
 * The names are those of the Brain Imaging Data Structure, which SNIRF refers to. */
static const char *head_frame(const Probe *probe) {
    enum { MNE_HEAD = 4 };
    static const char *const frames[] = {"CapTrak",    "EEGLAB",         "EEGLAB-HJ",
                                         "CTF",        "4DBti",          "KitYokogawa",
                                         "ChietiItab", "ElektaNeuromag", "NeuromagElektaMEGIN"};
    const char *stated = cJSON_GetStringValue(member(probe->file.json, "coordinateSystem"));
    for (size_t i = 0; stated && i < sizeof frames / sizeof *frames; i++)
        if (strcasecmp(stated, frames[i]) == 0)
            return frames[i];
    const cJSON *code = cJSON_GetArrayItem(member(probe->file.json, "MNE_coordFrame"), 0);
    return cJSON_GetNumberValue(code) == MNE_HEAD ? "MNE" : NULL;
}

/* From the probe's own units to the volume's frame in mm. */
static Affine placement_of(const Probe *probe) {
    Field transform = child(probe->keys, "Transform");
    Affine affine = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    if (transform.json)
        affine = read_affine(transform);
    else if (head_frame(probe))
        (void)complain(
            transform.log,
            "Optode.Probe.Transform is needed, since %s is in %s's head coordinates "
            "and not in the volume's: give the matrix from those to the scanner's, in mm",
            probe->file.path, head_frame(probe));
    else if (member(probe->file.json, "sourcePos2D"))
        (void)complain(transform.log,
                       "Optode.Probe.Transform is needed, since %s has only a flat layout: give "
                       "the matrix that lays its plane, z = 0, on a flat body",
                       probe->file.path);
    double mm = unit_in_mm(probe);
    for (int i = 0; i < 9; i++)
        affine.rows[i / 3][i % 3] *= mm;
    return affine;
}

static cJSON *placed_points(Field list, const Affine *affine, size_t columns, size_t most) {
    bool alone = cJSON_IsArray(list.json) && cJSON_IsNumber(list.json->child);
    size_t count = alone ? 1 : list_length(list, 1, most, "positions");
    const cJSON *item = alone || !count ? list.json : list.json->child;
    cJSON *points = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++, item = item->next) {
        double own[4] = {[3] = 1}, placed[3] = {0};
        (void)vector(alone ? list : entry(list, item, i), columns, columns, ANY_SIZE, own);
        for (int k = 0; k < 12; k++)
            placed[k / 4] += affine->rows[k / 4][k % 4] * own[k % 4];
        (void)cJSON_AddItemToArray(points, cJSON_CreateDoubleArray(placed, 3));
    }
    return points;
}

/* On a flat body, a probe in m that is read as mm would still lie on the surface. With an R in m,
 * a target error would wait for days for light. */
static void check_span(const Probe *probe, const cJSON *sources, const cJSON *detectors,
                       double radius) {
    double span = 0;
    for (int i = 0; i < 2; i++)
        for (const cJSON *point = (i ? detectors : sources)->child; point; point = point->next)
            for (int axis = 0; axis < 3; axis++)
                span = fmax(span, fabs(cJSON_GetArrayItem(point, axis)->valuedouble -
                                       cJSON_GetArrayItem(sources->child, axis)->valuedouble));
    if (span > 0 && span < radius / 2 && !member(probe->keys.json, "Unit"))
        (void)complain(
            probe->keys.log,
            "Optode.Probe spans only %.3g mm, and its detectors' R is %g mm: give its Unit", span,
            radius);
    if (radius < span / 5000)
        (void)complain(probe->keys.log,
                       "Optode.Probe.R is only %g mm, on a probe that spans %.3g mm: R is in mm, "
                       "whatever the Unit of the positions",
                       radius, span);
}

static void put_optodes(const Probe *probe, cJSON *document) {
    bool flat = member(probe->file.json, "sourcePos2D");
    Field sources = child(probe->keys, "Sources"), detectors = child(probe->keys, "Detectors");
    if (probe->file.json && (sources.json || detectors.json))
        (void)complain(sources.log, "give Optode.Probe a File, or Sources and Detectors, not both");
    if (probe->file.json) {
        sources = of_file(probe, flat ? "sourcePos2D" : "sourcePos3D");
        detectors = of_file(probe, flat ? "detectorPos2D" : "detectorPos3D");
    }
    Affine affine = placement_of(probe);
    set_member(document, "Optode.Source.Pos",
               placed_points(sources, &affine, 3 - flat, MAX_SOURCES));
    double radius = number_or(child(probe->keys, "R"), POSITIVE, USUAL_RADIUS_MM);
    double aperture = number_or(child(probe->keys, "NA"), BETWEEN(0, 5), 0);
    cJSON *points = placed_points(detectors, &affine, 3 - flat, MAX_DETECTORS);
    if (all_well(sources.log))
        check_span(probe, member_at(document, "Optode.Source.Pos"), points, radius);
    cJSON *balls = cJSON_CreateArray();
    while (cJSON_GetArrayItem(points, 0)) {
        cJSON *ball = cJSON_CreateObject();
        set_member(ball, "Pos", cJSON_DetachItemFromArray(points, 0));
        set_member(ball, "R", cJSON_CreateNumber(radius));
        set_member(ball, "NA", cJSON_CreateNumber(aperture));
        (void)cJSON_AddItemToArray(balls, ball);
    }
    cJSON_Delete(points);
    set_member(document, "Optode.Detector", balls);
}

/* The file's columns as rows of Session.Sensitivity.Channels, less those at wavelengths that were
 * not chosen. */
static cJSON *channels_of_file(const Probe *probe, const cJSON *document, Table chosen) {
    Field columns = of_file(probe, "measurementList");
    Table listed = wavelength_list(of_file(probe, "wavelengths"));
    for (size_t i = 0; listed.count && i < chosen.count; i++)
        if (wavelength_index(listed, chosen.values[i]) == listed.count)
            (void)complain(columns.log, "Session.Wavelengths has %g nm, but %s has %s",
                           chosen.values[i], probe->file.path,
                           json_excerpt(member(probe->file.json, "wavelengths")).text);
    const double most[] = {cJSON_GetArraySize(member_at(document, "Optode.Source.Pos")),
                           cJSON_GetArraySize(member_at(document, "Optode.Detector")),
                           (double)listed.count};
    cJSON *rows = cJSON_CreateArray();
    size_t index = 1;
    for (const cJSON *item = columns.json->child; item; item = item->next, index++) {
        static const char *const names[] = {"sourceIndex", "detectorIndex", "wavelengthIndex"};
        int count = listed.count && cJSON_GetArraySize(item) > 2 ? 3 : 2;
        double row[3];
        for (int k = 0; k < count; k++) {
            Field field = {cJSON_GetArrayItem(item, k), .log = columns.log};
            (void)snprintf(field.path, sizeof field.path, "%.60s: the %s of column %zu",
                           probe->file.path, names[k], index);
            row[k] = number(field, WHOLE(1, most[k]));
        }
        if (count == 3)
            row[2] = listed.values[(size_t)row[2] - 1];
        if (count == 2 || wavelength_index(chosen, row[2]) < chosen.count || !chosen.count)
            (void)cJSON_AddItemToArray(rows, cJSON_CreateDoubleArray(row, count));
    }
    free(listed.values);
    return rows;
}

static void put_channels(const Probe *probe, cJSON *document) {
    Field keys = child(probe->reader->session, "Sensitivity");
    Table chosen = wavelength_list(child(probe->reader->session, "Wavelengths"));
    if (!member(keys.json, "Channels") && is_empty(member_at(document, "Optode.SDMap")) &&
        !is_empty(member(probe->file.json, "measurementList")))
        set_member(document, "Session.Sensitivity.Channels",
                   channels_of_file(probe, document, chosen));
    if (!chosen.count && !is_empty(member(probe->file.json, "wavelengths")))
        set_member(document, "Session.Wavelengths",
                   cJSON_Duplicate(member(probe->file.json, "wavelengths"), true));
    free(chosen.values);
}

static cJSON *read_file(Probe *probe, Field name) {
    Reader *reader = probe->reader;
    double recording = number_or(child(probe->keys, "Recording"), WHOLE(1, 1e6), 0);
    char *path = reader->simulation->provenance->probe_file = find_file(reader, name, NULL);
    cJSON *contents = path ? snirf_read_probe(path, (unsigned)recording, reader->log) : NULL;
    probe->file.json = contents;
    (void)snprintf(probe->file.path, sizeof probe->file.path, "%s", path ? base_name(path) : "");
    return contents;
}

bool read_probe(Reader *reader) {
    Field given = child(reader->optode, "Probe");
    if (!given.json)
        return true;
    if (member(reader->source.json, "Pos") || !is_empty(member(reader->optode.json, "Detector")))
        return complain(reader->log, "Optode.Probe gives all the positions: leave out "
                                     "Optode.Source.Pos and Optode.Detector");
    Field frame = child(reader->optode, "Frame");
    if (frame.json && !reader->scanner)
        return refuse(frame, "left out with Optode.Probe, which is not in voxels");
    Probe probe = {reader, given, {.log = reader->log}};
    if (cJSON_IsString(given.json))
        probe.keys.json = NULL;
    else
        check_keys(given, PROBE_KEYS);
    Field name = probe.keys.json ? child(given, "File") : given;
    cJSON *contents = name.json && all_well(reader->log) ? read_file(&probe, name) : NULL;
    cJSON *document = reader->input->document;
    if (all_well(reader->log))
        put_optodes(&probe, document);
    if (all_well(reader->log) && contents && wants_sensitivity(reader))
        put_channels(&probe, document);
    cJSON_Delete(contents);
    reader->source = child(reader->optode, "Source");
    reader->scanner = true;
    reader->snap = flag_or(child(reader->optode, "Snap"), true);
    reader->probe_tolerance_mm =
        number_or(child(probe.keys, "Tolerance"), POSITIVE, USUAL_TOLERANCE_MM);
    return all_well(reader->log);
}
