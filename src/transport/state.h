/* What the transport's own files share. */
#ifndef TURBID_TRANSPORT_STATE_H
#define TURBID_TRANSPORT_STATE_H

#include "transport/transport.h"
#include "transport/tuning.h"

/* Up to BUFFER_PARKED, in the order of the kernel's arguments. */
typedef enum {
    BUFFER_LABELS,
    BUFFER_VOXEL_DATA,
    BUFFER_TABLES,
    BUFFER_MAIN,
    BUFFER_FAINT,
    BUFFER_HIGH,
    BUFFER_CONTROL,
    BUFFER_HISTORY,
    BUFFER_DETECTED,
    BUFFER_POINTS,
    BUFFER_CACHE_CHOICE,
    BUFFER_BRANCHES,
    BUFFER_CUTS,
    BUFFER_PARKED,
    BUFFER_GATHERED,
    BUFFERS
} BufferName;

typedef struct {
    char *key; /* the options, then the user's own source if any */
    Program *program;
} KeptProgram;

enum { KEPT_PROGRAMS = 8 };

/* The cached cells are chosen after a short pilot launch, and again after the next launch. */
typedef enum { CACHE_CHOSEN, CACHE_PROVISIONAL, CACHE_NEEDS_PILOT } Caching;

/* How much work makes a launch of the right length, learnt from the launches so far. */
typedef struct {
    double tickets, rounds;
    double photons_per_ms;
    u32 sharing_rounds; /* of a launch in which only waiting branches are left */
    Caching caching;
} Pace;

/* A series of simulations that differ only in optical properties and positions. */
typedef struct {
    u64 features;
    size_t voxels;
    double mean_mus; /* of the first */
} Study;

/* What the labels and the voxels' own data on the device were made from. */
typedef struct {
    uint64_t serial; /* the volume's; 0 if the device holds none */
    u64 features;
    u64 media; /* a hash of those that the voxels' own optics depend on */
    u32 label_bits;
    float longest_leg;
    double mean_mus;
} HeldVolume;

struct Transport {
    Device device;
    Queue *queue;
    KeptProgram kept[KEPT_PROGRAMS]; /* the most recently used first */
    Buffer *buffers[BUFFERS];
    size_t capacity[BUFFERS];
    bool cells_used; /* they hold sums that were not gathered */

    Problem problem;
    TallyShape shape;
    uint32_t *case_factors; /* [case][MAX_SCORES]: case_unit() */
    Params params;
    Tuning tuning;
    Study studies[KEPT_PROGRAMS]; /* a fit takes turns between several */
    size_t study_count;
    HeldVolume held;
    Program *program;
    uint32_t all_blocks, resident_blocks;
    uint32_t device_cells;
    bool long_cells;
    Control control;
    Pace pace;
    float importance_power;      /* what the last trial of the maps allowed */
    uint64_t branches, families; /* since the load */
    uint64_t photons_end;        /* above the numbers of all photons started since the load */
    uint64_t unbooked;           /* photons since the accounts were emptied */
    Tally *tally;                /* NULL until something is fetched */
    TransportReport report;
};

/* programs.c */
bool use_program(Transport *transport, Log *log);
void free_programs(Transport *transport);

/* transport.c */
bool reserve_buffer(Transport *transport, BufferName name, size_t bytes, Log *log);
Launch walk_launch(const Transport *transport);
bool clear_lanes(Transport *transport, Log *log);
size_t account_bytes(const Params *params);

/* launches.c */
bool try_importance(Transport *transport, Log *log);

/* fetch.c: each moves something from the device into the transport's tally. */
bool need_tally(Transport *transport, Log *log);
bool fetch_records(Transport *transport, Log *log);
bool fetch_accounts(Transport *transport, Log *log);
bool fetch_cells(Transport *transport, Log *log);

#endif
