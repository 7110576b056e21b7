#include "transport/ranges.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t end_of(PhotonRange range) { return range.first + range.count; }

/* Puts `count` pieces in the place of the items from `from` up to `to`. */
static bool splice(RangeSet *set, size_t from, size_t to, const PhotonRange *pieces, size_t count,
                   Log *log) {
    size_t needed = set->count - (to - from) + count;
    if (needed >= set->capacity) {
        size_t capacity = 2 * needed + 4;
        PhotonRange *items = realloc(set->items, capacity * sizeof *items);
        if (!items)
            return fail(log, TURBID_NO_MEMORY, "out of memory for the ranges of photons");
        set->items = items;
        set->capacity = capacity;
    }
    memmove(set->items + from + count, set->items + to, (set->count - to) * sizeof *pieces);
    memcpy(set->items + from, pieces, count * sizeof *pieces);
    set->count = needed;
    return true;
}

/* Finds the items that overlap or touch the range, and returns the span of them all with it. */
static PhotonRange neighbours(const RangeSet *set, PhotonRange range, size_t *from, size_t *to) {
    uint64_t first = range.first, end = end_of(range);
    *from = 0;
    while (*from < set->count && end_of(set->items[*from]) < first)
        ++*from;
    for (*to = *from; *to < set->count && set->items[*to].first <= end_of(range); ++*to) {
        if (set->items[*to].first < first)
            first = set->items[*to].first;
        if (end_of(set->items[*to]) > end)
            end = end_of(set->items[*to]);
    }
    return (PhotonRange){first, end - first};
}

bool ranges_add(RangeSet *set, PhotonRange range, Log *log) {
    size_t from, to;
    PhotonRange span = neighbours(set, range, &from, &to);
    return range.count == 0 || splice(set, from, to, &span, 1, log);
}

bool ranges_remove(RangeSet *set, PhotonRange range, Log *log) {
    size_t from, to, count = 0;
    PhotonRange span = neighbours(set, range, &from, &to), rest[2] = {{0}};
    if (span.first < range.first)
        rest[count++] = (PhotonRange){span.first, range.first - span.first};
    if (end_of(span) > end_of(range))
        rest[count++] = (PhotonRange){end_of(range), end_of(span) - end_of(range)};
    return range.count == 0 || splice(set, from, to, rest, count, log);
}

bool ranges_add_all(RangeSet *set, const RangeSet *other, Log *log) {
    for (size_t i = 0; i < other->count; i++)
        if (!ranges_add(set, other->items[i], log))
            return false;
    return true;
}

bool ranges_remove_all(RangeSet *set, const RangeSet *other, Log *log) {
    for (size_t i = 0; i < other->count; i++)
        if (!ranges_remove(set, other->items[i], log))
            return false;
    return true;
}

void ranges_clip(RangeSet *set, uint64_t end) {
    while (set->count && set->items[set->count - 1].first >= end)
        set->count--;
    if (ranges_end(set) > end)
        set->items[set->count - 1].count -= ranges_end(set) - end;
}

PhotonRange ranges_take(RangeSet *set, uint64_t most) {
    if (set->count == 0)
        return (PhotonRange){0};
    PhotonRange lowest = set->items[0];
    if (lowest.count > most) {
        set->items[0] = (PhotonRange){lowest.first + most, lowest.count - most};
        return (PhotonRange){lowest.first, most};
    }
    memmove(set->items, set->items + 1, --set->count * sizeof lowest);
    return lowest;
}

/* How many of `total` photons go to the parts before `index`. */
static uint64_t photons_before(uint64_t total, const double *weights, size_t parts, size_t index) {
    double before = 0, all = 0;
    for (size_t i = 0; i < parts; i++) {
        all += weights[i];
        if (i < index)
            before = all;
    }
    double photons = round((double)total * (before / all));
    return photons < (double)total ? (uint64_t)photons : total;
}

bool ranges_share(const RangeSet *set, const double *weights, size_t parts, size_t index,
                  RangeSet *share, Log *log) {
    uint64_t total = ranges_total(set);
    uint64_t skip = photons_before(total, weights, parts, index);
    uint64_t wanted = photons_before(total, weights, parts, index + 1) - skip;
    for (size_t i = 0; i < set->count && wanted > 0; i++) {
        PhotonRange item = set->items[i];
        if (skip >= item.count) {
            skip -= item.count;
            continue;
        }
        uint64_t count = item.count - skip < wanted ? item.count - skip : wanted;
        if (!ranges_add(share, (PhotonRange){item.first + skip, count}, log))
            return false;
        wanted -= count;
        skip = 0;
    }
    return true;
}

uint64_t ranges_total(const RangeSet *set) {
    uint64_t total = 0;
    for (size_t i = 0; i < set->count; i++)
        total += set->items[i].count;
    return total;
}

uint64_t ranges_end(const RangeSet *set) {
    return set->count ? end_of(set->items[set->count - 1]) : 0;
}

bool ranges_unbroken(const RangeSet *set) { return ranges_total(set) == ranges_end(set); }

void ranges_free(RangeSet *set) {
    free(set->items);
    *set = (RangeSet){0};
}
