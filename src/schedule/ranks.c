/* All traffic follows a binomial tree: a rank's parent is the rank with its lowest set bit cleared,
 * so 1,000 ranks are 10 steps deep. The ranks must have the same byte order. */
#include "schedule/ranks.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_CELLS = RANKS_MESSAGE_BYTES / sizeof(Cell) };

static int parent(const Ranks *ranks) { return ranks->rank & (ranks->rank - 1); }

/* The children are rank + 1, rank + 2, rank + 4 and so on. */
static bool has_child(const Ranks *ranks, int step) {
    return !(ranks->rank & step) && step < ranks->size - ranks->rank;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static void send_bytes(const Ranks *ranks, int rank, const void *data, size_t bytes) {
    for (size_t sent = 0; sent < bytes; sent += RANKS_MESSAGE_BYTES)
        ranks->send(ranks->link, rank, (const char *)data + sent,
                    smaller(bytes - sent, RANKS_MESSAGE_BYTES));
}

static void receive_bytes(const Ranks *ranks, int rank, void *data, size_t bytes) {
    for (size_t received = 0; received < bytes; received += RANKS_MESSAGE_BYTES)
        ranks->receive(ranks->link, rank, (char *)data + received,
                       smaller(bytes - received, RANKS_MESSAGE_BYTES));
}

static void send_count(const Ranks *ranks, int rank, uint64_t count) {
    send_bytes(ranks, rank, &count, sizeof count);
}

static uint64_t receive_count(const Ranks *ranks, int rank) {
    uint64_t count = 0;
    receive_bytes(ranks, rank, &count, sizeof count);
    return count;
}

void ranks_broadcast(const Ranks *ranks, void *data, size_t bytes) {
    if (ranks->rank > 0)
        receive_bytes(ranks, parent(ranks), data, bytes);
    for (int step = 1; has_child(ranks, step); step *= 2)
        send_bytes(ranks, ranks->rank + step, data, bytes);
}

/* Frees the old memory if there is no new. */
static char *resize(char *memory, size_t bytes, Log *log) {
    char *resized = realloc(memory, bytes + 1);
    if (!resized) {
        free(memory);
        log_error(log, TURBID_NO_MEMORY, "out of memory for a message between ranks");
    }
    return resized;
}

void *ranks_gather(const Ranks *ranks, const void *data, size_t bytes, size_t *total, Log *log) {
    char *all = resize(NULL, bytes, log);
    if (all && bytes)
        memcpy(all, data, bytes);
    for (int step = 1; all && has_child(ranks, step); step *= 2) {
        size_t more = receive_count(ranks, ranks->rank + step);
        all = resize(all, bytes + more, log);
        if (all)
            receive_bytes(ranks, ranks->rank + step, all + bytes, more);
        bytes += more;
    }
    if (!all)
        return NULL;
    if (ranks->rank > 0) {
        send_count(ranks, parent(ranks), bytes);
        send_bytes(ranks, parent(ranks), all, bytes);
    }
    ranks_broadcast(ranks, &bytes, sizeof bytes);
    all = resize(all, bytes, log);
    if (all)
        ranks_broadcast(ranks, all, bytes);
    *total = bytes;
    return all;
}

bool ranks_unite(const Ranks *ranks, RangeSet *set, Log *log) {
    size_t bytes = 0;
    PhotonRange *all = ranks_gather(ranks, set->items, set->count * sizeof *all, &bytes, log);
    bool good = all != NULL;
    for (size_t i = 0; good && i < bytes / sizeof *all; i++)
        good = ranges_add(set, all[i], log);
    free(all);
    return good;
}

/* ---- Tallies ---- */

static void send_records(const Ranks *ranks, int rank, const Records *records) {
    size_t block = 1 + RANKS_MESSAGE_BYTES / sizeof(uint32_t) / (records->width + 1);
    for (size_t first = 0; first < records->count; first += block) {
        size_t rows = smaller(records->count - first, block);
        send_count(ranks, rank, rows);
        send_bytes(ranks, rank, records->words + first * records->width,
                   rows * records->width * sizeof(uint32_t));
    }
    send_count(ranks, rank, 0);
}

static bool receive_records(const Ranks *ranks, int rank, Records *records, Log *log) {
    for (size_t rows; (rows = receive_count(ranks, rank)) > 0;) {
        uint32_t *words = allocate(log, rows * records->width, sizeof *words, "a message");
        if (!words)
            return false;
        receive_bytes(ranks, rank, words, rows * records->width * sizeof *words);
        bool appended = records_append(records, words, rows, log);
        free(words);
        if (!appended)
            return false;
    }
    return records_settle(records, log);
}

/* Blocks that no photon reached, which is most of a large time-resolved tally, are not sent. */
static void send_tally(const Ranks *ranks, int rank, const Tally *tally) {
    size_t cells = tally->shape.cells;
    send_count(ranks, rank, tally->photons);
    for (size_t first = 0; first < cells; first += BLOCK_CELLS) {
        size_t count = smaller(cells - first, BLOCK_CELLS);
        if (all_zeros(tally->cells + first, count * sizeof(Cell)))
            continue;
        send_count(ranks, rank, first);
        send_bytes(ranks, rank, tally->cells + first, count * sizeof(Cell));
    }
    send_count(ranks, rank, cells);
    send_records(ranks, rank, &tally->detected);
    send_records(ranks, rank, &tally->points);
}

static bool add_received_tally(const Ranks *ranks, int rank, Tally *tally, Log *log) {
    Cell *block = allocate(log, BLOCK_CELLS, sizeof *block, "a message");
    if (!block)
        return false;
    tally->photons += receive_count(ranks, rank);
    for (size_t first; (first = receive_count(ranks, rank)) < tally->shape.cells;) {
        size_t count = smaller(tally->shape.cells - first, BLOCK_CELLS);
        receive_bytes(ranks, rank, block, count * sizeof *block);
        cells_add(tally->cells + first, block, count);
    }
    free(block);
    return receive_records(ranks, rank, &tally->detected, log) &&
           receive_records(ranks, rank, &tally->points, log);
}

static bool gather_devices(const Ranks *ranks, Accumulator *accumulator, Log *log) {
    size_t bytes = 0;
    DeviceRow *all = ranks_gather(ranks, accumulator->devices,
                                  accumulator->device_count * sizeof *all, &bytes, log);
    if (!all)
        return false;
    free(accumulator->devices);
    accumulator->devices = all;
    accumulator->device_count = bytes / sizeof *all;
    return true;
}

bool ranks_sum(const Ranks *ranks, const Simulation *simulation, Accumulator *accumulator,
               Log *log) {
    if (ranks->size == 1)
        return true;
    if (!accumulator->tally &&
        !(accumulator->tally = tally_new(&simulation->scene, &simulation->tallies, log)))
        return false;
    for (int step = 1; has_child(ranks, step); step *= 2)
        if (!add_received_tally(ranks, ranks->rank + step, accumulator->tally, log))
            return false;
    if (ranks->rank > 0)
        send_tally(ranks, parent(ranks), accumulator->tally);
    return ranks_unite(ranks, &accumulator->photons, log) &&
           gather_devices(ranks, accumulator, log);
}
