#include "formats/state.h"

#include "formats/checksum.h"
#include "formats/h5_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a cell is stored low word first");

enum { OLD_ACCOUNTS = ENERGY_SPECULAR };
enum { BLOCK_BYTES = 1 << 22, CHUNK_CACHE_BYTES = 1 << 25 };

static const char *const KIND_NAMES[] = {"checkpoint", "shard"};

static const struct {
    const char *name;
    size_t offset;
} COUNTS[] = {{"kind", offsetof(StateHeader, kind)},
              {"fingerprint", offsetof(StateHeader, fingerprint)},
              {"seed", offsetof(StateHeader, seed)},
              {"job_photons", offsetof(StateHeader, photons)},
              {"shard", offsetof(StateHeader, shard)},
              {"shards", offsetof(StateHeader, shards)},
              {"stop_when_full", offsetof(StateHeader, stop_when_full)},
              {"next_test", offsetof(StateHeader, next_test)}};

static uint64_t *header_count(StateHeader *header, size_t index) {
    return (uint64_t *)((char *)header + COUNTS[index].offset);
}

static char *path_with(const Simulation *simulation, const char *suffix, Log *log) {
    const char *stem = simulation->output.path;
    if (!simulation->run.shards)
        return format_text(log, "%s%s", stem, suffix);
    return format_text(log, "%s.shard%" PRIu32 "%s", stem, simulation->run.shard, suffix);
}

char *checkpoint_path(const Simulation *simulation, Log *log) {
    return path_with(simulation, ".checkpoint", log);
}

char *shard_path(const Simulation *simulation, Log *log) {
    return path_with(simulation, ".h5", log);
}

/* ---- Writing ---- */

static bool write_rows(hid_t file, const char *name, turbid_type type, size_t rows, size_t width,
                       void *data, Log *log) {
    Array array = {.name = name, .type = type, .rank = 2, .shape = {rows, width}, .data = data};
    return rows == 0 || h5_write_array(file, &array, log);
}

static bool write_header(hid_t file, const State *state) {
    StateHeader header = state->header;
    const TallyShape *shape = &state->accumulator.tally->shape;
    for (size_t i = 0; i < sizeof COUNTS / sizeof *COUNTS; i++)
        if (!h5_set_count(file, "state", COUNTS[i].name, *header_count(&header, i)))
            return false;
    return h5_set_count(file, "state", "format_version", STATE_FORMAT_VERSION) &&
           h5_set_real(file, "state", "transport_ms", header.transport_ms) &&
           h5_set_real(file, "state", "weight_unit", shape->weight_unit) &&
           h5_set_real(file, "state", "volume_unit", shape->volume_units[0]);
}

static bool write_state(hid_t file, void *user, Log *log) {
    const State *state = user;
    const RangeSet *assigned = &state->assigned, *done = &state->accumulator.photons;
    const Tally *tally = state->accumulator.tally;
    const Records *detected = &tally->detected, *points = &tally->points;
    if (!write_rows(file, "state/cells", TURBID_UINT64, tally->shape.cells, 2, tally->cells, log) ||
        !write_rows(file, "state/detected", TURBID_UINT32, detected->count, detected->width,
                    detected->words, log) ||
        !write_rows(file, "state/points", TURBID_UINT32, points->count, points->width,
                    points->words, log) ||
        !write_rows(file, "state/assigned", TURBID_UINT64, assigned->count, 2, assigned->items,
                    log) ||
        !write_rows(file, "state/done", TURBID_UINT64, done->count, 2, done->items, log))
        return false;
    return write_header(file, state) ||
           fail(log, TURBID_FILE_ERROR, "HDF5 cannot store the state of the run");
}

bool state_save(const char *path, const Result *result, const char *input, const State *state,
                Log *log) {
    FileSet set = {.durable = true};
    NewFile *file = file_set_add(&set, path, "", log);
    bool saved = file && h5_write_result(file, result, input, write_state, (void *)state, log);
    if (saved)
        checksum_file(file);
    saved = saved && file_set_publish(&set, log);
    file_set_free(&set);
    return saved;
}

void state_free(State *state) {
    ranges_free(&state->assigned);
    accumulator_free(&state->accumulator);
}

/* ---- Reading ---- */

/* Holds the HDF5 guard while it is open. */
struct StateFile {
    const char *path;
    Hdf5Guard guard;
    hid_t id;
};

static bool unreadable(const StateFile *file, const char *part, Log *log) {
    return fail(log, TURBID_BAD_SYNTAX, "%s is damaged: %s is missing or does not fit the input",
                file->path, part);
}

static bool read_attribute(const StateFile *file, const char *name, hid_t type, void *value,
                           Log *log) {
    return h5_get(file->id, "state", name, type, 1, value) || unreadable(file, name, log);
}

static bool read_header(const StateFile *file, StateKind kind, StateHeader *header, Log *log) {
    uint64_t version = 0;
    if (!read_attribute(file, "format_version", H5T_NATIVE_UINT64, &version, log))
        return false;
    if (version > STATE_FORMAT_VERSION)
        return fail(log, TURBID_BAD_SYNTAX,
                    "%s has format version %" PRIu64 ", and Turbid %s reads up to version %d: use "
                    "the newer Turbid that wrote it",
                    file->path, version, TURBID_VERSION, STATE_FORMAT_VERSION);
    header->next_test = 0; /* format 1 lacks this last one */
    for (size_t i = 0; i < sizeof COUNTS / sizeof *COUNTS - (version == 1); i++)
        if (!read_attribute(file, COUNTS[i].name, H5T_NATIVE_UINT64, header_count(header, i), log))
            return false;
    if (header->kind != kind)
        return fail(log, TURBID_BAD_INPUT, "%s is a %s, not a %s", file->path, KIND_NAMES[!kind],
                    KIND_NAMES[kind]);
    if (header->shards > UINT32_MAX ||
        ((header->shards || kind == STATE_SHARD) && header->shard >= header->shards))
        return unreadable(file, "the shard's number", log);
    return read_attribute(file, "transport_ms", H5T_NATIVE_DOUBLE, &header->transport_ms, log);
}

StateFile *state_open(const char *path, StateKind kind, StateHeader *header, Log *log) {
    if (!checksum_check(path, KIND_NAMES[kind], log))
        return NULL;
    StateFile *file = allocate(log, 1, sizeof *file, "a file");
    if (!file)
        return NULL;
    *file = (StateFile){.path = path, .guard = hdf5_enter()};
    file->id = h5_open_unlocked(path, CHUNK_CACHE_BYTES);
    if (read_header(file, kind, header, log))
        return file;
    state_close(file);
    return NULL;
}

void state_close(StateFile *file) {
    if (!file)
        return;
    h5_close(file->id);
    hdf5_leave(file->guard);
    free(file);
}

char *state_read_input(StateFile *file, Log *log) {
    char *text = h5_read_text(file->id, "input");
    if (!text)
        unreadable(file, "/input", log);
    return text;
}

bool state_read_labels(StateFile *file, Tensor *grid, Log *log) {
    hid_t set = H5Dopen2(file->id, "labels", H5P_DEFAULT), space = H5Dget_space(set);
    hsize_t size[3] = {0};
    bool shaped =
        H5Sget_simple_extent_ndims(space) == 3 && H5Sget_simple_extent_dims(space, size, NULL) >= 0;
    *grid = (Tensor){ELEMENT_UINT16, 4, {1, size[2], size[1], size[0]}, true, NULL};
    if (shaped)
        grid->data = allocate(log, array_count(grid), sizeof(uint16_t), "the volume");
    bool read = grid->data &&
                H5Dread(set, H5T_NATIVE_UINT16, H5S_ALL, H5S_ALL, H5P_DEFAULT, grid->data) >= 0;
    h5_close(space);
    h5_close(set);
    if (shaped && !grid->data)
        return false;
    return read || unreadable(file, "/labels", log);
}

/* Takes `count` rows, the first of which is row `first` of the dataset. */
typedef bool TakeRows(void *user, size_t first, size_t count, const void *rows, Log *log);

typedef struct {
    const char *name;
    hid_t type;
    size_t width, fewest, most;
    TakeRows *take;
    void *user;
} Rows;

static bool read_block(hid_t set, hid_t type, size_t first, size_t count, size_t width,
                       void *block) {
    hsize_t start[2] = {first, 0}, size[2] = {count, width};
    hid_t stored = H5Dget_space(set), wanted = H5Screate_simple(2, size, NULL);
    bool read = H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, size, NULL) >= 0 &&
                H5Dread(set, type, wanted, stored, H5P_DEFAULT, block) >= 0;
    h5_close(wanted);
    h5_close(stored);
    return read;
}

static bool read_rows(const StateFile *file, Rows rows, Log *log) {
    if (H5Lexists(file->id, rows.name, H5P_DEFAULT) == 0 && rows.fewest == 0)
        return true;
    hid_t set = H5Dopen2(file->id, rows.name, H5P_DEFAULT), space = H5Dget_space(set);
    hsize_t size[2] = {0};
    bool good = (H5Sget_simple_extent_ndims(space) == 2 &&
                 H5Sget_simple_extent_dims(space, size, NULL) >= 0 && size[0] >= rows.fewest &&
                 size[0] <= rows.most && size[1] == rows.width && rows.width > 0) ||
                unreadable(file, rows.name, log);
    size_t row_bytes = rows.width * H5Tget_size(rows.type);
    size_t step = good ? 1 + (BLOCK_BYTES - 1) / row_bytes : 0;
    void *block = good ? allocate(log, step, row_bytes, "reading a tally") : NULL;
    good = block != NULL;
    for (size_t first = 0; good && first < size[0]; first += step) {
        size_t count = size[0] - first < step ? size[0] - first : step;
        good = (read_block(set, rows.type, first, count, rows.width, block) ||
                unreadable(file, rows.name, log)) &&
               rows.take(rows.user, first, count, block, log);
    }
    free(block);
    h5_close(space);
    h5_close(set);
    return good;
}

static bool take_ranges(void *user, size_t first, size_t count, const void *rows, Log *log) {
    (void)first;
    return ranges_add_all(user, &(RangeSet){(PhotonRange *)rows, count, count}, log);
}

static bool take_cells(void *user, size_t first, size_t count, const void *rows, Log *log) {
    (void)log;
    cells_add((Cell *)user + first, rows, count);
    return true;
}

/* Format 1 has no accounts for the light that never entered. */
static bool take_old_cells(void *user, size_t first, size_t count, const void *rows, Log *log) {
    (void)log;
    Tally *tally = user;
    const TallyShape *shape = &tally->shape;
    size_t sets = (size_t)shape->batches * shape->emitters;
    for (size_t i = first; i < first + count; i++) {
        size_t set = i < shape->first_account ? 0 : (i - shape->first_account) / OLD_ACCOUNTS;
        size_t place = i + (set < sets ? set : sets) * (ACCOUNTS - OLD_ACCOUNTS);
        cells_add(tally->cells + place, (const Cell *)rows + (i - first), 1);
    }
    return true;
}

static bool add_cells(const StateFile *file, const Scene *scene, Tally *tally, Log *log) {
    uint64_t version = 0;
    size_t count = tally->shape.cells, sets = (size_t)tally->shape.batches * tally->shape.emitters;
    Rows cells = {"state/cells", H5T_NATIVE_UINT64, 2, count, count, take_cells, tally->cells};
    if (!read_attribute(file, "format_version", H5T_NATIVE_UINT64, &version, log))
        return false;
    if (version > 1)
        return read_rows(file, cells, log);
    count -= sets * (ACCOUNTS - OLD_ACCOUNTS);
    if (!read_rows(file, (Rows){cells.name, cells.type, 2, count, count, take_old_cells, tally},
                   log))
        return false;
    for (Cell *set = tally_accounts(tally, 0, 0); sets--; set += ACCOUNTS) {
        set[ENERGY_SPECULAR] = scene->specular ? UNKNOWN_ENERGY : 0;
        set[ENERGY_MISSED] = set[COUNT_MISSED_RAYS] ? UNKNOWN_ENERGY : 0;
    }
    return true;
}

static bool take_records(void *user, size_t first, size_t count, const void *rows, Log *log) {
    (void)first;
    Records *records = user;
    return records_append(records, rows, count, log) &&
           (records->count <= records->limit || records_settle(records, log));
}

static bool read_ranges(const StateFile *file, const char *name, RangeSet *set, Log *log) {
    return read_rows(file, (Rows){name, H5T_NATIVE_UINT64, 2, 1, SIZE_MAX, take_ranges, set}, log);
}

bool state_read_ranges(StateFile *file, RangeSet *assigned, RangeSet *done, Log *log) {
    return read_ranges(file, "state/assigned", assigned, log) &&
           read_ranges(file, "state/done", done, log);
}

/* A machine with more memory may have kept more rows than this one does. */
static bool add_records(const StateFile *file, const char *name, Records *records, Log *log) {
    Rows rows = {name, H5T_NATIVE_UINT32, records->width, 0, SIZE_MAX, take_records, records};
    return read_rows(file, rows, log) && records_settle(records, log);
}

static bool add_devices(const StateFile *file, Accumulator *accumulator, Log *log) {
    hid_t set = H5Dopen2(file->id, "devices", H5P_DEFAULT);
    hid_t space = H5Dget_space(set), type = h5_device_type(sizeof(DeviceRow));
    hssize_t count = H5Sget_simple_extent_npoints(space);
    DeviceRow *rows = count > 0 ? calloc((size_t)count, sizeof *rows) : NULL;
    bool good = (rows && H5Dread(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) >= 0)
                    ? accumulator_append_devices(accumulator, rows, (size_t)count, log)
                    : unreadable(file, "/devices", log);
    free(rows);
    h5_close(type);
    h5_close(space);
    h5_close(set);
    return good;
}

static bool check_units(const StateFile *file, const TallyShape *shape, Log *log) {
    double weight = 0, volume = 0;
    return read_attribute(file, "weight_unit", H5T_NATIVE_DOUBLE, &weight, log) &&
           read_attribute(file, "volume_unit", H5T_NATIVE_DOUBLE, &volume, log) &&
           ((weight == shape->weight_unit && volume == shape->volume_units[0]) ||
            fail(log, TURBID_BAD_INPUT, "%s was tallied in other units than this input needs",
                 file->path));
}

bool state_add_tally(StateFile *file, const Simulation *simulation, Accumulator *accumulator,
                     Log *log) {
    if (!accumulator->tally &&
        !(accumulator->tally = tally_new(&simulation->scene, &simulation->tallies, log)))
        return false;
    Tally *tally = accumulator->tally;
    bool good = check_units(file, &tally->shape, log) &&
                add_cells(file, &simulation->scene, tally, log) &&
                add_records(file, "state/detected", &tally->detected, log) &&
                add_records(file, "state/points", &tally->points, log) &&
                read_ranges(file, "state/done", &accumulator->photons, log) &&
                add_devices(file, accumulator, log);
    tally->photons = ranges_total(&accumulator->photons);
    return good;
}
