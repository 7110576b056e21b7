/* The entries of Session.Tallies, as they are written: in mm, degrees and seconds. */
#include "input/tally_list.h"

#include "base/text.h"
#include "tally/tally.h"

#include <stdlib.h>
#include <strings.h>

const char *const TALLY_NAMES[] = {
    "reflectance", "transmittance", "camera",    "fiber",       "absorption",
    "fluence",     "moments",       "frequency", "correlation", NULL};
const char *const AXIS_KEYS[] = {"Radius", "X",    "Y",     "Depth",
                                 "Angle",  "Time", "Label", "SpatialFrequencies"};

#define PLACED "Type", "Pos", "Dir"
#define KEYS_OF(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ESCAPE_KEYS                                                                                \
    KEYS_OF(PLACED, "XDir", "Radius", "X", "Y", "Angle", "Time", "SpatialFrequencies")
static const char *const *const TYPE_KEYS[TALLY_TYPES] = {
    [TALLY_REFLECTANCE] = ESCAPE_KEYS,
    [TALLY_TRANSMITTANCE] = ESCAPE_KEYS,
    [TALLY_CAMERA] = KEYS_OF(PLACED, "XDir", "Pixels", "Field", "NA", "Focus", "Time"),
    [TALLY_FIBER] = KEYS_OF(PLACED, "Radius", "NA", "Time"),
    [TALLY_ABSORPTION] = KEYS_OF(PLACED, "Radius", "Depth"),
    [TALLY_FLUENCE] = KEYS_OF(PLACED, "Radius", "Depth"),
    [TYPE_MOMENTS] = KEYS_OF("Type"),
    [TYPE_FREQUENCY] = KEYS_OF("Type", "Frequencies"),
    [TYPE_CORRELATION] = KEYS_OF("Type", "Delays", "Brownian")};

enum { USUAL_BINS = 100, USUAL_ANGLES = 30 };
#define USUAL_CAMERA_NA 0.25
#define LENGTH_MM BETWEEN(1e-9, 1e9)

/* ---- Axes ---- */

static Table read_table(Field field, Range range, size_t most) {
    size_t room = (size_t)cJSON_GetArraySize(field.json) + 1;
    Table table = {allocate(field.log, room, sizeof(double), field.path), 0};
    if (table.values)
        table.count = vector(field, 1, most, range, table.values);
    return table;
}

static TallyAxis *add_axis(Field field, BinnedTally *tally, AxisKind kind) {
    if (tally->axis_count == MAX_AXES) {
        (void)complain(field.log, "%s is one axis too many: a tally may have %d", field.path,
                       MAX_AXES);
        return NULL;
    }
    TallyAxis *axis = &tally->axes[tally->axis_count++];
    axis->kind = kind;
    return axis;
}

static Range range_of(AxisKind kind) {
    if (kind == AXIS_ANGLE)
        return BETWEEN(0, 180);
    if (kind == AXIS_TIME) /* a time in ns or ps must not pass for one in s */
        return BETWEEN(0, 0.5);
    return BETWEEN(kind == AXIS_RADIUS ? 0 : -1e9, 1e9);
}

/* With true, the angles of a half-space, or the gates of Forward. */
static void read_usual_bins(Field field, const Tallies *tallies, TallyAxis *axis) {
    if (axis->kind == AXIS_ANGLE) {
        axis->ends[1] = 90;
        axis->count = USUAL_ANGLES;
    } else if (axis->kind == AXIS_TIME && !tallies->steady_state && tallies->time_start >= 0) {
        axis->ends[0] = tallies->time_start;
        axis->ends[1] = time_end(tallies);
        axis->count = tallies->gates;
    } else {
        (void)refuse(field, "[start, end, bins] in %s",
                     axis->kind == AXIS_TIME ? "s, unless Forward has gates from 0 or later"
                                             : "mm");
    }
}

static void read_bins(Field field, const Tallies *tallies, TallyAxis *axis) {
    if (cJSON_IsTrue(field.json)) {
        read_usual_bins(field, tallies, axis);
        return;
    }
    double given[3] = {0, 0, axis->kind == AXIS_ANGLE ? USUAL_ANGLES : USUAL_BINS};
    if (vector(field, 1, 3, ANY_SIZE, given) == 1) {
        given[1] = given[0];
        given[0] = axis->kind == AXIS_X || axis->kind == AXIS_Y ? -given[1] : 0;
    }
    Range range = range_of(axis->kind);
    const char *unit = axis->kind == AXIS_ANGLE ? "degrees" : axis->kind == AXIS_TIME ? "s" : "mm";
    if (given[0] < range.least || given[1] > range.most || given[1] <= given[0] || given[2] < 1 ||
        given[2] > MAX_AXIS_BINS || given[2] != floor(given[2])) {
        (void)refuse(field,
                     "[start, end, bins] or only the end: a start below the end, both from %g to "
                     "%g %s, and a whole number of bins from 1 to %d",
                     range.least, range.most, unit, MAX_AXIS_BINS);
        return;
    }
    memcpy(axis->ends, given, sizeof axis->ends);
    axis->count = (uint32_t)given[2];
    double narrowest = fmax(axis->kind == AXIS_TIME ? 1e-18 : 1e-9,
                            1e-6 * fmax(fabs(given[0]), fabs(given[1])) * (1 - 1e-9));
    if ((given[1] - given[0]) / given[2] < narrowest)
        (void)refuse(field, "bins of at least %g %s, which single precision can tell apart",
                     narrowest, unit);
    if (axis->kind == AXIS_TIME && given[1] > time_end(tallies) * (1 + 1e-6))
        (void)refuse(field, "over by %g s, where Forward.T1 ends the photons", time_end(tallies));
}

static void read_axis(Field entry, const Tallies *tallies, AxisKind kind, BinnedTally *tally) {
    Field field = child(entry, AXIS_KEYS[kind]);
    bool wanted = field.json && !cJSON_IsNull(field.json) && !cJSON_IsFalse(field.json);
    TallyAxis *axis = wanted ? add_axis(field, tally, kind) : NULL;
    if (!axis)
        return;
    if (kind != AXIS_SPATIAL_FREQUENCY) {
        read_bins(field, tallies, axis);
        return;
    }
    Table listed = read_table(field, BETWEEN(-1e6, 1e6), MAX_LISTED);
    axis->cycles_per_mm = listed.values;
    axis->count = (uint32_t)listed.count;
}

/* One value for both axes, or x and y. */
static void read_pair(Field field, Range range, double pair[2]) {
    if (field.json && vector(field, 1, 2, range, pair) == 1)
        pair[1] = pair[0];
}

/* A field of 0 is left to place_tallies. */
static void read_camera(Field entry, BinnedTally *tally) {
    double pixels[2] = {USUAL_BINS, USUAL_BINS}, field[2] = {0};
    read_pair(child(entry, "Pixels"), WHOLE(1, MAX_AXIS_BINS), pixels);
    read_pair(child(entry, "Field"), LENGTH_MM, field);
    for (int i = 1; i >= 0; i--)
        tally->axes[tally->axis_count++] = (TallyAxis){.kind = i ? AXIS_Y : AXIS_X,
                                                       .count = (uint32_t)pixels[i],
                                                       .ends = {-field[i] / 2, field[i] / 2}};
    tally->given.aperture = number_or(child(entry, "NA"), BETWEEN(1e-6, 5), USUAL_CAMERA_NA);
    tally->given.focus_mm = number_or(child(entry, "Focus"), LENGTH_MM, 0);
}

static void read_fiber(Field entry, BinnedTally *tally) {
    if (tally->follows_source)
        (void)refuse(child(entry, "Pos"), "the middle of the fibre's tip");
    if (!child(entry, "Dir").json)
        (void)refuse(child(entry, "Dir"), "the way that the fibre looks");
    tally->given.radius_mm = number(child(entry, "Radius"), LENGTH_MM);
    tally->given.aperture = number_or(child(entry, "NA"), BETWEEN(1e-6, 5), 0);
}

/* The arrays have their axes in this order. */
static void read_axes(Field entry, const Tallies *tallies, BinnedTally *tally) {
    static const AxisKind order[] = {
        AXIS_TIME, AXIS_ANGLE, AXIS_DEPTH, AXIS_RADIUS, AXIS_Y, AXIS_X, AXIS_SPATIAL_FREQUENCY};
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        if (order[i] != AXIS_RADIUS || tally->kind != TALLY_FIBER)
            read_axis(entry, tallies, order[i], tally);
    if (has_axis(tally, AXIS_RADIUS) && (has_axis(tally, AXIS_X) || has_axis(tally, AXIS_Y)))
        (void)complain(entry.log, "%s may have Radius, or X and Y, but not both", entry.path);
    if (!tally->axis_count && tally->kind == TALLY_FLUENCE)
        (void)complain(entry.log, "%s, a fluence, needs Radius or Depth", entry.path);
    if (!tally->axis_count && tally->kind == TALLY_ABSORPTION)
        tally->axes[tally->axis_count++] =
            (TallyAxis){.kind = AXIS_LABEL, .count = 1, .start = 1, .width = 1};
}

/* ---- Entries ---- */

static bool is_name_taken(const Tallies *tallies, const char *name) {
    for (uint32_t i = 0; i < tallies->binned_count; i++)
        if (tallies->binned[i].name && strcasecmp(tallies->binned[i].name, name) == 0)
            return true;
    return false;
}

/* It names a group in the file, and must suit MATLAB's structs and netCDF as well. */
static char *read_name(Field field, const Tallies *tallies, TallyKind kind) {
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    char *name = text_copy(field);
    for (int nth = 1; !name && all_well(field.log); nth++) {
        name = nth == 1 ? format_text(field.log, "%s", TALLY_NAMES[kind])
                        : format_text(field.log, "%s_%d", TALLY_NAMES[kind], nth);
        if (name && is_name_taken(tallies, name)) {
            free(name);
            name = NULL;
        }
    }
    if (name && (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789_")] ||
                 strlen(name) > MAX_TALLY_NAME))
        (void)refuse(field, "a letter, then up to %d letters, digits or _", MAX_TALLY_NAME - 1);
    else if (name && is_name_taken(tallies, name))
        (void)refuse(field, "a name that no earlier tally has");
    return name;
#undef LETTERS
}

static void read_way(Field field, double direction[3]) {
    if (field.json && list_length(field, 3, 3, "numbers"))
        read_direction(field, direction, &(double){0});
}

static void read_binned(const Reader *reader, Field entry, TallyKind kind) {
    Tallies *tallies = &reader->simulation->tallies;
    BinnedTally *tally = &tallies->binned[tallies->binned_count++];
    tally->kind = kind;
    tally->name = read_name(child(entry, "Name"), tallies, kind);
    Field position = child(entry, "Pos");
    tally->follows_source = !position.json;
    if (position.json && vector(position, 3, 3, ANY_SIZE, tally->position))
        for (int axis = 0; axis < 3; axis++)
            tally->position[axis] -= optode_origin(reader);
    read_way(child(entry, "Dir"), tally->direction);
    read_way(child(entry, "XDir"), tally->given.x_direction);
    read_axes(entry, tallies, tally);
    if (!all_well(reader->log))
        return;
    if (kind == TALLY_CAMERA)
        read_camera(entry, tally);
    if (kind == TALLY_FIBER)
        read_fiber(entry, tally);
}

static void read_of_pairs(Field entry, int type, Tallies *tallies) {
    const bool known[] = {tallies->moments, tallies->frequencies.values, tallies->delays.values};
    if (known[type - TYPE_MOMENTS]) {
        (void)complain(entry.log, "%s is a second %s; one entry serves all the detectors",
                       entry.path, TALLY_NAMES[type]);
    } else if (!tallies->detect) {
        (void)complain(
            entry.log,
            "%s, of the type %s, is a reading of the detectors: give an Optode.Detector, "
            "and leave Session.DoPartialPath (-d) on",
            entry.path, TALLY_NAMES[type]);
    } else if (type == TYPE_MOMENTS) {
        tallies->moments = true;
    } else if (type == TYPE_FREQUENCY) {
        tallies->frequencies =
            read_table(child(entry, "Frequencies"), BETWEEN(0, 1e13), MAX_LISTED);
    } else {
        tallies->delays = read_table(child(entry, "Delays"), BETWEEN(0, 1e6), MAX_LISTED);
        tallies->brownian = read_table(child(entry, "Brownian"), BETWEEN(0, 1e6), MAX_MEDIA);
    }
}

/* An entry is an object, or only its type. */
static void read_entry(const Reader *reader, Field entry) {
    bool is_object = cJSON_IsObject(entry.json);
    Field named = is_object ? child(entry, "Type") : entry;
    int type = choice_or(named, TALLY_NAMES, -1);
    if (type < 0) {
        (void)refuse(named, "the kind of tally, such as \"reflectance\"");
        return;
    }
    if (is_object)
        require_known_keys(entry, TYPE_KEYS[type]);
    else
        entry.json = NULL;
    if (type <= TALLY_FLUENCE)
        read_binned(reader, entry, (TallyKind)type);
    else
        read_of_pairs(entry, type, &reader->simulation->tallies);
}

bool check_tally_cells(const Simulation *simulation, Log *log) {
    const Tallies *tallies = &simulation->tallies;
    TallyShape shape = tally_layout(&simulation->scene, tallies, 1);
    double cells = (double)shape.detectors * shape.readings;
    for (uint32_t i = 0; tallies->binned && i < tallies->binned_count; i++) {
        const BinnedTally *tally = &tallies->binned[i];
        double own = binned_slots(&shape, tallies, tally);
        for (const TallyAxis *axis = tally->axes; axis < tally->axes + tally->axis_count; axis++)
            own *= axis->kind == AXIS_SPATIAL_FREQUENCY ? 2.0 * axis->count : axis->count;
        cells += own;
    }
    double all = cells * shape.emitters * shape.batches;
    return all <= MAX_TALLY_CELLS ||
           complain(log,
                    "Session.Tallies and the readings need %.4g sums (%.4g for each of %u sources "
                    "or cases%s); the limit is %.4g, so ask for fewer bins",
                    all, cells, shape.emitters, shape.batches > 1 ? ", and 16 for error bars" : "",
                    MAX_TALLY_CELLS);
}

bool read_tally_list(Reader *reader) {
    Tallies *tallies = &reader->simulation->tallies;
    if (tallies->differentiates && !tallies->uncertainty) {
        tallies->uncertainty = true;
        tallies->pooled_volume = tallies->save_volume;
    }
    Field list = child(reader->session, "Tallies");
    if (is_empty(list.json) || cJSON_IsNull(list.json))
        return true;
    bool alone = !cJSON_IsArray(list.json);
    size_t count = alone ? 1 : list_length(list, 1, MAX_TALLIES, "tallies");
    tallies->binned = count ? allocate(reader->log, count, sizeof(BinnedTally), list.path) : NULL;
    const cJSON *item = alone ? list.json : list.json->child;
    for (size_t i = 0; tallies->binned && i < count && all_well(reader->log);
         i++, item = item->next)
        read_entry(reader, alone ? list : entry(list, item, i));
    return all_well(reader->log) && check_tally_cells(reader->simulation, reader->log);
}

void free_tally_list(Tallies *tallies) {
    for (uint32_t i = 0; i < tallies->binned_count; i++) {
        BinnedTally *tally = &tallies->binned[i];
        free(tally->name);
        for (uint32_t k = 0; k < tally->axis_count; k++) {
            free(tally->axes[k].frequencies);
            free(tally->axes[k].cycles_per_mm);
        }
    }
    free(tallies->binned);
    free(tallies->frequencies.values);
    free(tallies->delays.values);
    free(tallies->brownian.values);
}

/* ---- The dump ---- */

static bool add_list(cJSON *entry, const char *key, const double *values, size_t count) {
    return entry &&
           cJSON_AddItemToObjectCS(entry, key, cJSON_CreateDoubleArray(values, (int)count));
}

static bool add_unless_zero(cJSON *entry, const char *key, double value) {
    return value == 0 || cJSON_AddNumberToObject(entry, key, value);
}

static cJSON *add_entry(cJSON *list, int type) {
    cJSON *entry = cJSON_CreateObject();
    bool added = cJSON_AddItemToArray(list, entry);
    return added && cJSON_AddStringToObject(entry, "Type", TALLY_NAMES[type]) ? entry : NULL;
}

static bool write_axis(cJSON *entry, const TallyAxis *axis) {
    const char *key = AXIS_KEYS[axis->kind];
    if (axis->kind == AXIS_SPATIAL_FREQUENCY)
        return add_list(entry, key, axis->cycles_per_mm, axis->count);
    return axis->kind == AXIS_LABEL ||
           add_list(entry, key, (double[]){axis->ends[0], axis->ends[1], axis->count}, 3);
}

static bool write_binned(cJSON *entry, const BinnedTally *tally) {
    const double *x = tally->given.x_direction;
    bool ok = cJSON_AddStringToObject(entry, "Name", tally->name) &&
              (tally->follows_source || add_list(entry, "Pos", tally->position, 3)) &&
              add_list(entry, "Dir", tally->direction, 3) &&
              ((x[0] == 0 && x[1] == 0 && x[2] == 0) || add_list(entry, "XDir", x, 3)) &&
              add_unless_zero(entry, "Radius", tally->given.radius_mm) &&
              add_unless_zero(entry, "NA", tally->given.aperture) &&
              add_unless_zero(entry, "Focus", tally->given.focus_mm);
    uint32_t own = tally->axis_count - (tally->kind == TALLY_CAMERA ? 2 : 0);
    for (uint32_t i = 0; ok && i < own; i++)
        ok = write_axis(entry, &tally->axes[i]);
    if (!ok || tally->kind != TALLY_CAMERA)
        return ok;
    const TallyAxis *rows = &tally->axes[own], *columns = rows + 1;
    return add_list(entry, "Pixels", (double[]){columns->count, rows->count}, 2) &&
           add_list(entry, "Field", (double[]){2 * columns->ends[1], 2 * rows->ends[1]}, 2);
}

bool write_tally_list(const Tallies *tallies, cJSON *session) {
    if (!lists_tallies(tallies))
        return true;
    cJSON *list = cJSON_AddArrayToObject(session, "Tallies");
    bool ok = list != NULL;
    for (uint32_t i = 0; ok && i < tallies->binned_count; i++)
        ok = write_binned(add_entry(list, (int)tallies->binned[i].kind), &tallies->binned[i]);
    ok = ok && (!tallies->moments || add_entry(list, TYPE_MOMENTS));
    const Table *frequencies = &tallies->frequencies, *delays = &tallies->delays;
    ok = ok && (!frequencies->count || add_list(add_entry(list, TYPE_FREQUENCY), "Frequencies",
                                                frequencies->values, frequencies->count));
    if (!ok || !delays->count)
        return ok;
    cJSON *entry = add_entry(list, TYPE_CORRELATION);
    return add_list(entry, "Delays", delays->values, delays->count) &&
           add_list(entry, "Brownian", tallies->brownian.values, tallies->brownian.count);
}
