#include "tally/records.h"

#include "base/system.h"
#include "model/bounds.h"

#include <stdatomic.h>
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
static void break_ties(const Records *records, Key *keys, size_t count) {
    for (size_t gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11)
        for (size_t i = gap; i < count; i++) {
            size_t row = keys[i].row, place = i;
            for (; place >= gap && compare_rows(records, row_at(records, keys[place - gap].row),
                                                row_at(records, row)) > 0;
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

/* `keys` has room for twice as many as there are rows. */
static void copy_sorted(const Records *from, uint32_t *to, Key *keys) {
    size_t count = from->count;
    Key *spare = keys + count;
    uint32_t varying[RECORD_KEY_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        memcpy(keys[i].words, row_at(from, i), sizeof keys->words);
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
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && memcmp(keys[start].words, keys[end].words, sizeof keys->words) == 0)
            end++;
        break_ties(from, keys + start, end - start);
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * from->width, row_at(from, keys[i].row), row_bytes(from));
}

/* One thread would take longer to sort the rows than a GPU takes to make them. So they are dealt
 * into buckets by their photons' numbers, a slice at a time, and each bucket is sorted by itself.
 */
enum { MOST_BUCKETS = 1024, ROWS_A_BUCKET = 1 << 12, MOST_SLICES = 16 };

typedef struct {
    Records rows, dealt;
    size_t slices, buckets;
    uint64_t least_number;
    unsigned shift;
    size_t (*places)[MOST_BUCKETS]; /* of each slice's next row for each bucket */
    atomic_bool short_of_memory;
} Sorting;

/* A sample of the numbers is enough, since the outer buckets take all that lies beyond it. */
static void choose_buckets(Sorting *sorting) {
    const Records *rows = &sorting->rows;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < rows->count; i += ROWS_A_BUCKET / 16) {
        uint64_t number = record_number(row_at(rows, i));
        least = number < least ? number : least;
        most = number > most ? number : most;
    }
    size_t wanted = rows->count / ROWS_A_BUCKET + 1;
    sorting->buckets = wanted < MOST_BUCKETS ? wanted : MOST_BUCKETS;
    sorting->slices = wanted < MOST_SLICES ? wanted : MOST_SLICES;
    sorting->least_number = least;
    while (sorting->shift < 63 && (most - least) >> sorting->shift >= sorting->buckets)
        sorting->shift++;
}

/* Only counts the rows, until there is room to deal them into. */
static void deal_slice(void *shared, size_t slice) {
    const Sorting *sorting = shared;
    const Records *rows = &sorting->rows;
    size_t end = rows->count * (slice + 1) / sorting->slices;
    for (size_t i = rows->count * slice / sorting->slices; i < end; i++) {
        uint64_t number = record_number(row_at(rows, i)), least = sorting->least_number;
        uint64_t bucket = number > least ? (number - least) >> sorting->shift : 0;
        size_t place =
            sorting->places[slice][bucket < sorting->buckets ? bucket : sorting->buckets - 1]++;
        if (sorting->dealt.words)
            memcpy(row_at(&sorting->dealt, place), row_at(rows, i), row_bytes(rows));
    }
}

static void sort_bucket(void *shared, size_t bucket) {
    Sorting *sorting = shared;
    const size_t *ends = sorting->places[sorting->slices - 1];
    size_t first = bucket ? ends[bucket - 1] : 0;
    Records rows = {.width = sorting->rows.width,
                    .count = ends[bucket] - first,
                    .words = row_at(&sorting->dealt, first)};
    Key *keys = rows.count ? malloc(2 * rows.count * sizeof *keys) : NULL;
    if (keys)
        copy_sorted(&rows, row_at(&sorting->rows, first), keys);
    else if (rows.count)
        sorting->short_of_memory = true;
    free(keys);
}

/* `spare` has room for as many rows. */
static bool sort_rows(Records rows, uint32_t *spare, Log *log) {
    Sorting sorting = {.rows = rows, .dealt = {.width = rows.width}};
    choose_buckets(&sorting);
    sorting.places = calloc(sorting.slices, sizeof *sorting.places);
    if (sorting.places) {
        parallel_for(sorting.slices, 0, deal_slice, &sorting);
        for (size_t bucket = 0, start = 0; bucket < sorting.buckets; bucket++)
            for (size_t slice = 0; slice < sorting.slices; slice++) {
                size_t count = sorting.places[slice][bucket];
                sorting.places[slice][bucket] = start;
                start += count;
            }
        sorting.dealt.words = spare;
        parallel_for(sorting.slices, 0, deal_slice, &sorting);
        parallel_for(sorting.buckets, 0, sort_bucket, &sorting);
    }
    bool sorted = sorting.places && !sorting.short_of_memory;
    free(sorting.places);
    return sorted || fail(log, TURBID_NO_MEMORY, "out of memory for sorting the photon records");
}

static bool merge_fresh_rows(Records *records, Log *log) {
    size_t old = records->sorted;
    size_t fresh = records->count - old;
    Records tail = {.width = records->width, .count = fresh, .words = row_at(records, old)};
    uint32_t *rows = allocate(log, fresh, row_bytes(records), "sorting the photon records");
    if (!rows)
        return false;
    prefer_huge_pages(rows, fresh * row_bytes(records));
    bool sorted = sort_rows(tail, rows, log);
    if (!sorted || !old) {
        free(rows);
        return sorted;
    }
    memcpy(rows, tail.words, fresh * row_bytes(records));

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
