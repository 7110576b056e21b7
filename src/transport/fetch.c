/* From the device's buffers into the host's tally. */
#include "base/system.h"
#include "transport/layout.h"
#include "transport/state.h"

#include <stdlib.h>

bool need_tally(Transport *transport, Log *log) {
    if (!transport->tally)
        transport->tally = tally_new(transport->problem.scene, transport->problem.tallies, log);
    return transport->tally != NULL;
}

static bool fetch_record_buffer(Transport *transport, BufferName name, RecordBuffer *record_buffer,
                                u32 *count, Records *records, Log *log) {
    uint32_t *rows = *count ? records_extend(records, *count, log) : NULL;
    bool ok = !*count || (rows &&
                          transport->device.runtime->read(
                              transport->queue, transport->buffers[name], 0,
                              (size_t)*count * records->width * sizeof(u32), rows, log) &&
                          (records->count < records->limit || records_settle(records, log)));
    *count = 0;
    record_buffer->last_wanted = records_last_wanted(records);
    return ok;
}

bool fetch_records(Transport *transport, Log *log) {
    return fetch_record_buffer(transport, BUFFER_DETECTED, &transport->params.detected,
                               &transport->control.detected, &transport->tally->detected, log) &&
           fetch_record_buffer(transport, BUFFER_POINTS, &transport->params.points,
                               &transport->control.points, &transport->tally->points, log);
}

bool fetch_accounts(Transport *transport, Log *log) {
    size_t bytes = account_bytes(&transport->params);
    i64 *words = allocate(log, bytes, 1, "reading from the device");
    if (!words ||
        !transport->device.runtime->read(transport->queue, transport->buffers[BUFFER_CONTROL],
                                         sizeof(Control), bytes, words, log)) {
        free(words);
        return false;
    }
    Cell *accounts = tally_accounts(transport->tally, 0, 0);
    size_t count = transport->shape.first_reading - transport->shape.first_account;
    for (size_t i = 0; i < count * transport->params.account_copies; i++) {
        bool is_count =
            i % ACCOUNTS == COUNT_MISSED_RAYS || i % ACCOUNTS == COUNT_TRAJECTORY_POINTS;
        int fine_shift = is_count ? 0 : ACCOUNT_FINE_SHIFT;
        accounts[i % count] += (Cell)words[2 * i] * (1 << ACCOUNT_COARSE_SHIFT) +
                               (Cell)words[2 * i + 1] * (1 << fine_shift);
    }
    free(words);
    transport->unbooked = 0;
    return transport->device.runtime->zero(transport->queue, transport->buffers[BUFFER_CONTROL],
                                           sizeof(Control), bytes, log);
}

enum { ENTRIES_A_TASK = 1 << 17 };

typedef struct {
    const Transport *transport;
    const Gathered *entries;
    size_t count;
} Unpacking;

static Cell value_of(Gathered entry) {
    return (Cell)entry.high * ((Cell)1 << 64) + (Cell)((u64)entry.main << 32 | entry.faint);
}

/* From the unit of the cell's own case to the tally's. */
static Cell case_factor(const Transport *transport, size_t index) {
    const TallyShape *shape = &transport->shape;
    size_t block = index / shape->bins;
    size_t number =
        block / shape->parts / shape->gates % shape->channels / shape->bands / shape->sources;
    size_t volume = transport->params.features & FEATURE(SCORES) ? block % shape->parts : 0;
    return transport->case_factors[number * MAX_SCORES + volume];
}

static void add_to_volume(void *shared, size_t task) {
    const Unpacking *unpacking = shared;
    const Params *params = &unpacking->transport->params;
    Cell *cells = unpacking->transport->tally->cells;
    size_t first = task * ENTRIES_A_TASK;
    bool in_rows = !(params->features & FEATURE(BRICKS));
    size_t index = 0;
    for (size_t i = first; i < first + ENTRIES_A_TASK && i < unpacking->count; i++) {
        const Gathered *entry = &unpacking->entries[i];
        /* The wall is never lit, so successive cells lie in one row and need no division. */
        bool follows = in_rows && i > first && entry->cell == entry[-1].cell + 1;
        index = follows ? index + 1 : volume_index(params, entry->cell);
        Cell value = value_of(*entry);
        cells[index] +=
            params->cases > 1 ? value * case_factor(unpacking->transport, index) : value;
    }
}

/* The copies of a reading add to one cell, so this is for one thread. */
static void add_to_readings(const Unpacking *unpacking) {
    const Transport *transport = unpacking->transport;
    Cell *readings = transport->tally->cells + transport->shape.first_reading;
    size_t count = transport->shape.cells - transport->shape.first_reading;
    for (size_t i = 0; i < unpacking->count; i++)
        readings[(unpacking->entries[i].cell - transport->params.first_reading) % count] +=
            value_of(unpacking->entries[i]);
}

static bool gather(Transport *transport, Span span, u32 *count, Log *log) {
    const Runtime *runtime = transport->device.runtime;
    Buffer **all = transport->buffers;
    Buffer *buffers[] = {all[BUFFER_MAIN], all[BUFFER_FAINT], all[BUFFER_HIGH], all[BUFFER_CONTROL],
                         all[BUFFER_GATHERED]};
    uint32_t size = transport->tuning.group_size < 128 ? transport->tuning.group_size : 128;
    Launch launch = {.kernel = "gather",
                     .groups = (span.count + span.each * size - 1) / (span.each * size),
                     .group_size = size,
                     .parameters = &span,
                     .parameter_bytes = sizeof span,
                     .buffers = buffers,
                     .buffer_count = 5};
    size_t counter = offsetof(Control, gathered);
    return runtime->zero(transport->queue, all[BUFFER_CONTROL], counter, sizeof *count, log) &&
           runtime->launch(transport->queue, transport->program, &launch, log) &&
           runtime->read(transport->queue, all[BUFFER_CONTROL], counter, sizeof *count, count, log);
}

static bool fetch_span(Transport *transport, u32 first, u32 end, Gathered *entries, u32 room,
                       Log *log) {
    for (; first < end; first += room) {
        Span span = {first, end - first < room ? end - first : room,
                     transport->device.is_gpu ? 8 : 1 << 16, transport->params.faint_copies,
                     transport->params.faint_stride};
        u32 count = 0;
        if (!gather(transport, span, &count, log))
            return false;
        if (count &&
            !transport->device.runtime->read(transport->queue, transport->buffers[BUFFER_GATHERED],
                                             0, count * sizeof *entries, entries, log))
            return false;
        Unpacking unpacking = {transport, entries, count};
        if (first >= transport->params.first_reading)
            add_to_readings(&unpacking);
        else
            parallel_for((count + ENTRIES_A_TASK - 1) / ENTRIES_A_TASK, 0, add_to_volume,
                         &unpacking);
    }
    return true;
}

bool fetch_cells(Transport *transport, Log *log) {
    if (!transport->cells_used)
        return true;
    const Params *params = &transport->params;
    u32 room = transport->device_cells < 1 << 21 ? transport->device_cells : 1 << 21;
    Gathered *entries =
        malloc(room * sizeof *entries); /* clearing it would cost a short run dear */
    if (!entries)
        return fail(log, TURBID_NO_MEMORY, "out of memory for reading the tally");
    prefer_huge_pages(entries, room * sizeof *entries);
    bool ok =
        reserve_buffer(transport, BUFFER_GATHERED, room * sizeof *entries, log) &&
        fetch_span(transport, 0, params->blocks * params->block_cells, entries, room, log) &&
        fetch_span(transport, params->first_reading, transport->device_cells, entries, room, log);
    free(entries);
    transport->cells_used = !ok;
    return ok;
}

Tally *transport_collect(Transport *transport, Log *log) {
    if (!need_tally(transport, log) || !fetch_records(transport, log) ||
        !fetch_accounts(transport, log) || !fetch_cells(transport, log) ||
        !records_settle(&transport->tally->detected, log) ||
        !records_settle(&transport->tally->points, log))
        return NULL;
    Tally *tally = transport->tally;
    transport->tally = NULL;
    transport->params.detected.last_wanted = transport->params.points.last_wanted = UINT64_MAX;
    return tally;
}
