/* All traffic follows a binomial tree: a rank's parent is the rank with its lowest set bit cleared,
 * so 1,000 ranks are 10 steps deep. The ranks must have the same byte order. */
#include "run/team.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_CELLS = TEAM_MESSAGE_BYTES / sizeof(Cell) };

static int parent(const Team *team) { return team->rank & (team->rank - 1); }

/* The children are rank + 1, rank + 2, rank + 4 and so on. */
static bool has_child(const Team *team, int step) {
    return !(team->rank & step) && step < team->size - team->rank;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static void send_bytes(const Team *team, int rank, const void *data, size_t bytes) {
    for (size_t sent = 0; sent < bytes; sent += TEAM_MESSAGE_BYTES)
        team->send(team->link, rank, (const char *)data + sent,
                   smaller(bytes - sent, TEAM_MESSAGE_BYTES));
}

static void receive_bytes(const Team *team, int rank, void *data, size_t bytes) {
    for (size_t received = 0; received < bytes; received += TEAM_MESSAGE_BYTES)
        team->receive(team->link, rank, (char *)data + received,
                      smaller(bytes - received, TEAM_MESSAGE_BYTES));
}

static void send_count(const Team *team, int rank, uint64_t count) {
    send_bytes(team, rank, &count, sizeof count);
}

static uint64_t receive_count(const Team *team, int rank) {
    uint64_t count = 0;
    receive_bytes(team, rank, &count, sizeof count);
    return count;
}

void team_broadcast(const Team *team, void *data, size_t bytes) {
    if (team->rank > 0)
        receive_bytes(team, parent(team), data, bytes);
    for (int step = 1; has_child(team, step); step *= 2)
        send_bytes(team, team->rank + step, data, bytes);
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

void *team_gather(const Team *team, const void *data, size_t bytes, size_t *total, Log *log) {
    char *all = resize(NULL, bytes, log);
    if (all && bytes)
        memcpy(all, data, bytes);
    for (int step = 1; all && has_child(team, step); step *= 2) {
        size_t more = receive_count(team, team->rank + step);
        all = resize(all, bytes + more, log);
        if (all)
            receive_bytes(team, team->rank + step, all + bytes, more);
        bytes += more;
    }
    if (!all)
        return NULL;
    if (team->rank > 0) {
        send_count(team, parent(team), bytes);
        send_bytes(team, parent(team), all, bytes);
    }
    team_broadcast(team, &bytes, sizeof bytes);
    all = resize(all, bytes, log);
    if (all)
        team_broadcast(team, all, bytes);
    *total = bytes;
    return all;
}

bool team_unite(const Team *team, RangeSet *set, Log *log) {
    size_t bytes = 0;
    PhotonRange *all = team_gather(team, set->items, set->count * sizeof *all, &bytes, log);
    bool good = all != NULL;
    for (size_t i = 0; good && i < bytes / sizeof *all; i++)
        good = ranges_add(set, all[i], log);
    free(all);
    return good;
}

/* ---- Tallies ---- */

static void send_records(const Team *team, int rank, const Records *records) {
    size_t block = 1 + TEAM_MESSAGE_BYTES / sizeof(uint32_t) / (records->width + 1);
    for (size_t first = 0; first < records->count; first += block) {
        size_t rows = smaller(records->count - first, block);
        send_count(team, rank, rows);
        send_bytes(team, rank, records->words + first * records->width,
                   rows * records->width * sizeof(uint32_t));
    }
    send_count(team, rank, 0);
}

static bool receive_records(const Team *team, int rank, Records *records, Log *log) {
    for (size_t rows; (rows = receive_count(team, rank)) > 0;) {
        uint32_t *words = allocate(log, rows * records->width, sizeof *words, "a message");
        if (!words)
            return false;
        receive_bytes(team, rank, words, rows * records->width * sizeof *words);
        bool appended = records_append(records, words, rows, log);
        free(words);
        if (!appended)
            return false;
    }
    return records_settle(records, log);
}

/* Blocks that no photon reached, which is most of a large time-resolved tally, are not sent. */
static void send_tally(const Team *team, int rank, const Tally *tally) {
    size_t cells = tally->shape.cells;
    send_count(team, rank, tally->photons);
    for (size_t first = 0; first < cells; first += BLOCK_CELLS) {
        size_t count = smaller(cells - first, BLOCK_CELLS);
        if (all_zeros(tally->cells + first, count * sizeof(Cell)))
            continue;
        send_count(team, rank, first);
        send_bytes(team, rank, tally->cells + first, count * sizeof(Cell));
    }
    send_count(team, rank, cells);
    send_records(team, rank, &tally->detected);
    send_records(team, rank, &tally->points);
}

static bool add_received_tally(const Team *team, int rank, Tally *tally, Log *log) {
    Cell *block = allocate(log, BLOCK_CELLS, sizeof *block, "a message");
    if (!block)
        return false;
    tally->photons += receive_count(team, rank);
    for (size_t first; (first = receive_count(team, rank)) < tally->shape.cells;) {
        size_t count = smaller(tally->shape.cells - first, BLOCK_CELLS);
        receive_bytes(team, rank, block, count * sizeof *block);
        cells_add(tally->cells + first, block, count);
    }
    free(block);
    return receive_records(team, rank, &tally->detected, log) &&
           receive_records(team, rank, &tally->points, log);
}

static bool gather_devices(const Team *team, Harvest *harvest, Log *log) {
    size_t bytes = 0;
    DeviceRow *all =
        team_gather(team, harvest->devices, harvest->device_count * sizeof *all, &bytes, log);
    if (!all)
        return false;
    free(harvest->devices);
    harvest->devices = all;
    harvest->device_count = bytes / sizeof *all;
    return true;
}

bool team_sum(const Team *team, const Simulation *simulation, Harvest *harvest, Log *log) {
    if (team->size == 1)
        return true;
    if (!harvest->tally && !(harvest->tally = tally_new(simulation, log)))
        return false;
    for (int step = 1; has_child(team, step); step *= 2)
        if (!add_received_tally(team, team->rank + step, harvest->tally, log))
            return false;
    if (team->rank > 0)
        send_tally(team, parent(team), harvest->tally);
    return team_unite(team, &harvest->photons, log) && gather_devices(team, harvest, log);
}
