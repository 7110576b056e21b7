/* Everything that photons leave behind, as integers. Integer sums do not depend on their order,
 * so tallies from any split of the photons add up to the same bits. */
#ifndef TURBID_TALLY_TALLY_H
#define TURBID_TALLY_TALLY_H

#include "model/tallies.h"
#include "tally/records.h"

__extension__ typedef __int128 Cell;

/* With error bars, photon p belongs to batch (p / source_count) % TALLY_BATCHES. It always comes
 * from source p % source_count. */
enum { TALLY_BATCHES = 16 };

/* The cells, in three sections:
 *   volume    [batch][channel][gate][part][z][y][x]
 *   accounts  [batch][emitter][Account]
 *   readings  [batch][emitter], each with [detector][reading] and then the binned tallies
 * An *emitter* is (case x bands + band) x sources + source. An emitted band's accounts count what
 * the fluorophores emit as launched.
 * Light that escapes into a label-0 voxel is tallied in that voxel, as a positive value. */
typedef struct {
    uint32_t batches, volume_batches;
    uint32_t cases, bands;
    uint32_t sources; /* separate sources or shared patterns, otherwise 1 */
    uint32_t emitters;
    uint32_t channels; /* emitters (x detectors in a replay with -Y -1); 0 without a volume */
    uint32_t gates;
    uint32_t parts; /* one for each volume tally, or two for a complex one */
    Mesh mesh;
    size_t bins;
    uint32_t detectors; /* the balls, then one for all detecting faces; 0 with detection off */
    uint32_t media;     /* labels with partial paths */
    uint32_t readings;  /* READING_GATES + gates + media, and the further ones */
    ReadingPlaces places;
    size_t row_cells; /* of one batch and emitter among the readings */
    size_t first_account, first_reading, cells;
    /* Cell x unit gives a weight, or a weight x voxel lengths (x s for the time-weighted replay
     * outputs). Counts are plain integers. */
    double weight_unit; /* accounts and readings */
    double volume_units[MAX_SCORES];
    double largest_weight; /* of any launch; the kernel's weights are relative to it */
} TallyShape;

typedef struct {
    TallyShape shape;
    uint64_t photons;
    Cell *cells;
    Records detected;
    Records points;
} Tally;

/* Added to an account, this marks it as unknown through any later sums. */
#define UNKNOWN_ENERGY (-((Cell)1 << 96))
/* The seconds that count as 1 in a volume that is weighted by time. */
#define TIME_UNIT 0x1p-30

/* By magnitude, over all patterns; 0 without one. */
double largest_pixel(const Scene *scene);

/* A binned tally's cells are [bin][slot]; each spatial frequency is two bins, real and imaginary.
 * A bin's first slot holds the weight, or for a fluence weight x voxel lengths. With derivatives,
 * the weight x path in each medium follows, and then the same as ReadingPlaces.d_mus. */
size_t binned_bins(const BinnedTally *tally);
uint32_t binned_slots(const TallyShape *shape, const Tallies *tallies, const BinnedTally *tally);
/* Where one starts within a row of the readings; for their count, the row's end. */
size_t binned_start(const TallyShape *shape, const Tallies *tallies, uint32_t index);

/* A device counts each case's volume in the unit that it would have alone, so that it has the same
 * bits. This is that unit over the tally's: a power of two. */
double case_unit(const Scene *scene, const Tallies *tallies, const TallyShape *shape,
                 uint32_t number, uint32_t volume);

TallyShape tally_shape(const Scene *scene, const Tallies *tallies);
/* The same without the mesh and the units, for a volume that has not been read yet. */
TallyShape tally_layout(const Scene *scene, const Tallies *tallies, size_t bins);
/* Empty. Pages of cells that nothing touches take no memory. */
Tally *tally_new(const Scene *scene, const Tallies *tallies, Log *log);
bool tally_add(Tally *total, const Tally *part, Log *log);
void tally_free(Tally *tally);
/* Skips zeros, since writing one would make its page resident. */
void cells_add(Cell *total, const Cell *part, size_t count);

static inline Cell *tally_volume(const Tally *tally, size_t batch, size_t channel, size_t gate,
                                 size_t part) {
    const TallyShape *s = &tally->shape;
    return tally->cells +
           (((batch * s->channels + channel) * s->gates + gate) * s->parts + part) * s->bins;
}

static inline Cell *tally_accounts(const Tally *tally, size_t batch, size_t emitter) {
    const TallyShape *s = &tally->shape;
    return tally->cells + s->first_account + (batch * s->emitters + emitter) * ACCOUNTS;
}

static inline Cell *tally_row(const Tally *tally, size_t batch, size_t emitter) {
    const TallyShape *s = &tally->shape;
    return tally->cells + s->first_reading + (batch * s->emitters + emitter) * s->row_cells;
}

static inline Cell *tally_readings(const Tally *tally, size_t batch, size_t emitter,
                                   size_t detector) {
    return tally_row(tally, batch, emitter) + detector * tally->shape.readings;
}

/* The emitter of the same case and source in band 0, whose launched energy normalises this one. */
static inline uint32_t exciting_emitter(const TallyShape *shape, uint32_t emitter) {
    return emitter - emitter / shape->sources % shape->bands * shape->sources;
}

#endif
