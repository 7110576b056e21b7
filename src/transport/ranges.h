/* Sets of photon numbers. */
#ifndef TURBID_TRANSPORT_RANGES_H
#define TURBID_TRANSPORT_RANGES_H

#include "transport/transport.h"

/* The ranges rise, and none touches the next. All zeros is the empty set. */
typedef struct {
    PhotonRange *items;
    size_t count, capacity;
} RangeSet;

bool ranges_add(RangeSet *set, PhotonRange range, Log *log);
bool ranges_remove(RangeSet *set, PhotonRange range, Log *log);
bool ranges_add_all(RangeSet *set, const RangeSet *other, Log *log);
bool ranges_remove_all(RangeSet *set, const RangeSet *other, Log *log);
/* Removes the photons from number `end` on. */
void ranges_clip(RangeSet *set, uint64_t end);
/* Removes and returns up to `most` of the lowest photons, all in a row. */
PhotonRange ranges_take(RangeSet *set, uint64_t most);
/* Cuts the set into `parts` in proportion to the weights, and adds part `index` to `share`. */
bool ranges_share(const RangeSet *set, const double *weights, size_t parts, size_t index,
                  RangeSet *share, Log *log);

uint64_t ranges_total(const RangeSet *set);
/* One past the highest photon. */
uint64_t ranges_end(const RangeSet *set);
/* Whether the set runs from photon 0 without a gap. */
bool ranges_unbroken(const RangeSet *set);
/* Leaves the empty set. */
void ranges_free(RangeSet *set);

#endif
