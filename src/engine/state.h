/* What the engine's own files share. */
#ifndef TURBID_ENGINE_STATE_H
#define TURBID_ENGINE_STATE_H

#include "engine/engine.h"
#include "engine/tuning.h"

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
    Caching caching;
} Pace;

/* A series of simulations that differ only in optical properties and positions. */
typedef struct {
    u32 features;
    size_t voxels;
    double mean_mus; /* of the first */
} Study;

struct Engine {
    Device device;
    Queue *queue;
    KeptProgram kept[KEPT_PROGRAMS]; /* the most recently used first */
    Buffer *buffers[BUFFERS];
    size_t capacity[BUFFERS];
    bool planes_used; /* they hold sums that were not gathered */

    const Simulation *simulation;
    TallyShape shape;
    Job job;
    Tuning tuning;
    Study study;
    Program *program;
    uint32_t all_blocks, resident_blocks;
    uint32_t plane_cells;
    bool long_cells;
    Control control;
    Pace pace;
    uint64_t photons_end; /* above the numbers of all photons started since the load */
    uint64_t unbooked;    /* photons since the accounts were emptied */
    Tally *tally;         /* NULL until something is fetched */
    EngineReport report;
};

/* programs.c */
bool use_program(Engine *engine, Log *log);
void free_programs(Engine *engine);

/* engine.c */
bool reserve_buffer(Engine *engine, BufferName name, size_t bytes, Log *log);
Launch walk_launch(const Engine *engine);
size_t account_bytes(const Job *job);

/* fetch.c: each moves something from the device into the engine's tally. */
bool need_tally(Engine *engine, Log *log);
bool fetch_records(Engine *engine, Log *log);
bool fetch_accounts(Engine *engine, Log *log);
bool fetch_planes(Engine *engine, Log *log);

#endif
