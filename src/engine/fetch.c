/* From the device's buffers into the host's tally. */
#include "base/system.h"
#include "engine/layout.h"
#include "engine/state.h"

#include <stdlib.h>

bool need_tally(Engine *engine, Log *log) {
    if (!engine->tally)
        engine->tally = tally_new(engine->simulation, log);
    return engine->tally != NULL;
}

/* Part of a buffer, in memory that the caller frees. */
static void *download(Engine *engine, BufferName name, size_t offset, size_t bytes, Log *log) {
    void *data = allocate(log, bytes, 1, "reading from the device");
    if (!data || !bytes ||
        engine->device.runtime->read(engine->queue, engine->buffers[name], offset, bytes, data,
                                     log))
        return data;
    free(data);
    return NULL;
}

static bool fetch_shelf(Engine *engine, BufferName name, Shelf *shelf, u32 *count, Records *records,
                        Log *log) {
    uint32_t *rows = download(engine, name, 0, (size_t)*count * shelf->width * sizeof(u32), log);
    bool ok = rows && records_append(records, rows, *count, log) &&
              (records->count < records->limit || records_settle(records, log));
    free(rows);
    *count = 0;
    shelf->last_wanted = records_last_wanted(records);
    return ok;
}

bool fetch_records(Engine *engine, Log *log) {
    return fetch_shelf(engine, BUFFER_DETECTED, &engine->job.detected, &engine->control.detected,
                       &engine->tally->detected, log) &&
           fetch_shelf(engine, BUFFER_POINTS, &engine->job.points, &engine->control.points,
                       &engine->tally->points, log);
}

bool fetch_accounts(Engine *engine, Log *log) {
    size_t bytes = account_bytes(&engine->job);
    i64 *words = download(engine, BUFFER_CONTROL, sizeof(Control), bytes, log);
    if (!words)
        return false;
    Cell *accounts = tally_accounts(engine->tally, 0, 0);
    size_t count = engine->shape.first_reading - engine->shape.first_account;
    for (size_t i = 0; i < count * engine->job.account_copies; i++) {
        int fine_shift = i % ACCOUNTS < COUNT_MISSED_RAYS ? ACCOUNT_FINE_SHIFT : 0;
        accounts[i % count] += (Cell)words[2 * i] * (1 << ACCOUNT_COARSE_SHIFT) +
                               (Cell)words[2 * i + 1] * (1 << fine_shift);
    }
    free(words);
    engine->unbooked = 0;
    return engine->device.runtime->zero(engine->queue, engine->buffers[BUFFER_CONTROL],
                                        sizeof(Control), bytes, log);
}

enum { ENTRIES_A_TASK = 1 << 17 };

typedef struct {
    const Engine *engine;
    const Gathered *entries;
    size_t count;
} Unpacking;

static Cell value_of(Gathered entry) {
    return (Cell)entry.high * ((Cell)1 << 64) + (Cell)((u64)entry.main << 32 | entry.faint);
}

static void add_to_volume(void *shared, size_t task) {
    const Unpacking *unpacking = shared;
    const Job *job = &unpacking->engine->job;
    Cell *cells = unpacking->engine->tally->cells;
    size_t first = task * ENTRIES_A_TASK;
    bool in_rows = !(job->features & FEATURE_BRICKS);
    size_t index = 0;
    for (size_t i = first; i < first + ENTRIES_A_TASK && i < unpacking->count; i++) {
        const Gathered *entry = &unpacking->entries[i];
        /* The wall is never lit, so successive cells lie in one row and need no division. */
        bool follows = in_rows && i > first && entry->cell == entry[-1].cell + 1;
        index = follows ? index + 1 : volume_index(job, entry->cell);
        cells[index] += value_of(*entry);
    }
}

/* The copies of a reading add to one cell, so this is for one thread. */
static void add_to_readings(const Unpacking *unpacking) {
    const Engine *engine = unpacking->engine;
    Cell *readings = engine->tally->cells + engine->shape.first_reading;
    size_t count = engine->shape.cells - engine->shape.first_reading;
    for (size_t i = 0; i < unpacking->count; i++)
        readings[(unpacking->entries[i].cell - engine->job.first_reading) % count] +=
            value_of(unpacking->entries[i]);
}

static bool gather(Engine *engine, Span span, u32 *count, Log *log) {
    const Runtime *runtime = engine->device.runtime;
    Buffer **all = engine->buffers;
    Buffer *buffers[] = {all[BUFFER_MAIN], all[BUFFER_FAINT], all[BUFFER_HIGH], all[BUFFER_CONTROL],
                         all[BUFFER_GATHERED]};
    uint32_t size = engine->tuning.group_size < 128 ? engine->tuning.group_size : 128;
    Launch launch = {.kernel = "gather",
                     .groups = (span.count + span.each * size - 1) / (span.each * size),
                     .group_size = size,
                     .parameters = &span,
                     .parameter_bytes = sizeof span,
                     .buffers = buffers,
                     .buffer_count = 5};
    size_t counter = offsetof(Control, gathered);
    return runtime->zero(engine->queue, all[BUFFER_CONTROL], counter, sizeof *count, log) &&
           runtime->launch(engine->queue, engine->program, &launch, log) &&
           runtime->read(engine->queue, all[BUFFER_CONTROL], counter, sizeof *count, count, log);
}

static bool fetch_cells(Engine *engine, u32 first, u32 end, Gathered *entries, u32 room, Log *log) {
    for (; first < end; first += room) {
        Span span = {first, end - first < room ? end - first : room,
                     engine->device.is_gpu ? 8 : 1 << 16};
        u32 count = 0;
        if (!gather(engine, span, &count, log))
            return false;
        if (count && !engine->device.runtime->read(engine->queue, engine->buffers[BUFFER_GATHERED],
                                                   0, count * sizeof *entries, entries, log))
            return false;
        Unpacking unpacking = {engine, entries, count};
        if (first >= engine->job.first_reading)
            add_to_readings(&unpacking);
        else
            parallel_for((count + ENTRIES_A_TASK - 1) / ENTRIES_A_TASK, 0, add_to_volume,
                         &unpacking);
    }
    return true;
}

bool fetch_planes(Engine *engine, Log *log) {
    if (!engine->planes_used)
        return true;
    const Job *job = &engine->job;
    u32 room = engine->plane_cells < 1 << 21 ? engine->plane_cells : 1 << 21;
    Gathered *entries =
        malloc(room * sizeof *entries); /* clearing it would cost a short run dear */
    if (!entries)
        return fail(log, TURBID_NO_MEMORY, "out of memory for reading the tally");
    prefer_huge_pages(entries, room * sizeof *entries);
    bool ok = reserve_buffer(engine, BUFFER_GATHERED, room * sizeof *entries, log) &&
              fetch_cells(engine, 0, job->blocks * job->grid.stride_block, entries, room, log) &&
              fetch_cells(engine, job->first_reading, engine->plane_cells, entries, room, log);
    free(entries);
    engine->planes_used = !ok;
    return ok;
}

Tally *engine_collect(Engine *engine, Log *log) {
    if (!need_tally(engine, log) || !fetch_records(engine, log) || !fetch_accounts(engine, log) ||
        !fetch_planes(engine, log) || !records_settle(&engine->tally->detected, log) ||
        !records_settle(&engine->tally->points, log))
        return NULL;
    Tally *tally = engine->tally;
    engine->tally = NULL;
    engine->job.detected.last_wanted = engine->job.points.last_wanted = UINT64_MAX;
    return tally;
}
