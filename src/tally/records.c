#include "tally/records.h"

#include "base/system.h"
#include "model/bounds.h"

#include <stdlib.h>
#include <string.h>

uint32_t column_width(const Scene *scene, const Tallies *tallies, unsigned column) {
    if (!(tallies->columns & column))
        return 0;
    if (column & (COLUMN_SCATTERS | COLUMN_PATH | COLUMN_MOMENTUM))
        return scene->volume.labelled ? scene->media_count - 1 : 0;
    if (column & (COLUMN_POSITION | COLUMN_DIRECTION))
        return 3;
    return column == COLUMN_STOKES ? 4 : column == COLUMN_LINEAGE ? LINEAGE_WORDS : 1;
}

uint32_t column_offset(const Scene *scene, const Tallies *tallies, unsigned column) {
    if (column == COLUMN_DETECTOR)
        return DETECTED_DETECTOR;
    uint32_t offset = DETECTED_COLUMNS;
    for (unsigned earlier = COLUMN_SCATTERS; earlier < column; earlier *= 2)
        offset += column_width(scene, tallies, earlier);
    return offset;
}

Records records_for_detected(const Scene *scene, const Tallies *tallies) {
    /* Sorting, the result and a binding each copy the rows, so the peak is several times this. */
    enum { MEMORY_SHARE = 16 };
    uint32_t width = column_offset(scene, tallies, COLUMN_LINEAGE) +
                     column_width(scene, tallies, COLUMN_LINEAGE);
    uint64_t limit = tallies->detect ? tallies->max_detected : 0;
    if (limit == (uint64_t)ALL_DETECTED)
        limit = physical_memory() / MEMORY_SHARE / (width * sizeof(uint32_t));
    return (Records){.width = width, .limit = limit};
}

Records records_for_points(const Tallies *tallies) {
    return (Records){.width = POINT_STOKES + (tallies->trajectory_stokes ? 4 : 0),
                     .limit = tallies->trajectories ? tallies->max_trajectory_points : 0};
}

static size_t row_bytes(const Records *records) { return records->width * sizeof(uint32_t); }

static uint32_t *row_at(const Records *records, size_t row) {
    return records->words + row * records->width;
}

uint32_t *records_extend(Records *records, size_t count, Log *log) {
    size_t needed = records->count + count;
    if (needed > records->capacity) {
        size_t capacity = needed + needed / 2;
        uint32_t *words = realloc(records->words, capacity * row_bytes(records));
        if (!words) {
            log_error(log, TURBID_NO_MEMORY, "out of memory for %zu photon records", needed);
            return NULL;
        }
        records->words = words;
        records->capacity = capacity;
    }
    records->count = needed;
    return row_at(records, needed - count);
}

bool records_append(Records *records, const uint32_t *rows, size_t count, Log *log) {
    uint32_t *place = count ? records_extend(records, count, log) : NULL;
    if (place)
        memcpy(place, rows, count * row_bytes(records));
    return place || !count;
}

/* The branches of one photon have the same key, and are ordered by their contents. */
static int compare_rows(const Records *records, const uint32_t *a, const uint32_t *b) {
    if (record_number(a) != record_number(b))
        return record_number(a) < record_number(b) ? -1 : 1;
    if (a[RECORD_ORDER] != b[RECORD_ORDER])
        return a[RECORD_ORDER] < b[RECORD_ORDER] ? -1 : 1;
    return memcmp(a, b, row_bytes(records));
}

typedef struct {
    uint32_t words[RECORD_KEY_WORDS];
    size_t row;
} Key;

/* Shell's sort of the keys that are equal. */
static void break_ties(const Records *records, size_t first, Key *keys, size_t count) {
    for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11)
        for (size_t i = gap; i < count; i++) {
            size_t row = keys[i].row, place = i;
            for (; place >= gap &&
                   compare_rows(records, row_at(records, first + keys[place - gap].row),
                                row_at(records, first + row)) > 0;
                 place -= gap)
                keys[place].row = keys[place - gap].row;
            keys[place].row = row;
        }
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* One stable pass of a radix sort. */
static void sort_by_digit(const Key *from, Key *to, size_t count, int word, unsigned shift) {
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].words[word] >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].words[word] >> shift) % DIGITS]++] = from[i];
}

typedef struct {
    const Records *records;
    size_t first, count;
    Key *keys;
    uint32_t *rows;
} Ordering;

enum { ROWS_A_TASK = 1 << 14 };

/* The first place from `start` on whose key differs from the one before it. */
static size_t next_key(const Ordering *ordering, size_t start) {
    const Key *keys = ordering->keys;
    while (start && start < ordering->count &&
           memcmp(keys[start - 1].words, keys[start].words, sizeof keys->words) == 0)
        start++;
    return start < ordering->count ? start : ordering->count;
}

static void copy_in_order(void *shared, size_t task) {
    const Ordering *ordering = shared;
    const Records *records = ordering->records;
    size_t last = next_key(ordering, (task + 1) * ROWS_A_TASK);
    for (size_t start = next_key(ordering, task * ROWS_A_TASK), end; start < last; start = end) {
        end = next_key(ordering, start + 1);
        break_ties(records, ordering->first, ordering->keys + start, end - start);
        for (size_t i = start; i < end; i++)
            memcpy(ordering->rows + i * records->width,
                   row_at(records, ordering->first + ordering->keys[i].row), row_bytes(records));
    }
}

/* Copies `count` rows in order. `keys` has room for twice as many. qsort would take as long as a
 * GPU needs for the photons. */
static void copy_sorted(const Records *records, size_t first, size_t count, Key *keys,
                        uint32_t *rows) {
    Key *spare = keys + count;
    uint32_t varying[RECORD_KEY_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        memcpy(keys[i].words, row_at(records, first + i), sizeof keys->words);
        keys[i].row = i;
        for (int word = 0; word < RECORD_KEY_WORDS; word++)
            varying[word] |= keys[i].words[word] ^ keys[0].words[word];
    }
    const int least_first[] = {RECORD_ORDER, RECORD_NUMBER_LOW, RECORD_NUMBER_HIGH};
    for (int i = 0; i < RECORD_KEY_WORDS; i++)
        for (unsigned shift = 0; shift < 32 && varying[least_first[i]] >> shift;
             shift += DIGIT_BITS) {
            sort_by_digit(keys, spare, count, least_first[i], shift);
            Key *sorted = spare;
            spare = keys;
            keys = sorted;
        }
    Ordering ordering = {records, first, count, keys, rows};
    parallel_for((count + ROWS_A_TASK - 1) / ROWS_A_TASK, 0, copy_in_order, &ordering);
}

static bool merge_fresh_rows(Records *records, Log *log) {
    size_t old = records->sorted;
    size_t fresh = records->count - old;
    uint32_t *rows = allocate(log, fresh, row_bytes(records), "sorting the photon records");
    Key *keys = rows ? allocate(log, 2 * fresh, sizeof *keys, "sorting the photon records") : NULL;
    if (!keys) {
        free(rows);
        return false;
    }
    copy_sorted(records, old, fresh, keys, rows);
    free(keys);
    if (!old) {
        free(records->words);
        records->words = rows;
        records->capacity = fresh;
        return true;
    }

    /* Merging from the back leaves the old rows in place when the new ones all come later. */
    while (fresh) {
        const uint32_t *next = rows + (fresh - 1) * records->width;
        uint32_t *place = row_at(records, old + fresh - 1);
        if (old && compare_rows(records, row_at(records, old - 1), next) > 0)
            next = row_at(records, --old);
        else
            fresh--;
        memcpy(place, next, row_bytes(records));
    }
    free(rows);
    return true;
}

bool records_settle(Records *records, Log *log) {
    /* The rows of a later stage come in order. */
    size_t row = records->sorted ? records->sorted : 1;
    while (row < records->count &&
           compare_rows(records, row_at(records, row - 1), row_at(records, row)) <= 0)
        row++;
    if (row < records->count && !merge_fresh_rows(records, log))
        return false;
    if (records->count > records->limit)
        records->count = records->limit;
    records->sorted = records->count;
    return true;
}

uint64_t records_last_wanted(const Records *records) {
    if (!records->limit)
        return 0;
    if (records->sorted < records->limit)
        return UINT64_MAX;
    return record_number(row_at(records, records->limit - 1));
}

void records_free(Records *records) {
    free(records->words);
    *records = (Records){.width = records->width, .limit = records->limit};
}
