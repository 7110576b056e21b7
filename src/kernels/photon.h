/* The state of a photon, and what surrounds it.
 *
 * A *flight* is a straight run to the next collision. The photon holds the flight's end, measured
 * from the centre of the voxel that it is in, so a collision is due exactly when that end lies
 * within [-1/2, 1/2]^3. Free paths have no memory, so a flight may be cut anywhere and drawn again
 * without a turn: that is how long flights are capped and how a new medium takes over.
 *
 * A *visit* is the path in one voxel. Absorption is worked out once for each.
 *
 * A *leg* is the path between two rare events. The clock is brought up to date at its end. */

/* Longer flights would cost the position its precision. */
#if HALF
#define LONGEST_FLIGHT 4.0f
#else
#define LONGEST_FLIGHT 16.0f
#endif
#define TURNING 2.0f /* the value that the phase function's formula wants */
#define FAR_AWAY 1e30f
#define ITEM_LANES (VECTORS * LANES)

/* In fp16 a GPU holds x and y in one register, and works on both at once. */
typedef struct {
    Pair xy;
    Real z;
} Reals;

typedef struct {
    Wide x, y, z;
} Wides;

/* Counted from the wall. */
typedef struct {
    u32 x, y, z;
} Indices;

/* The part of the photons that the frequent steps use, in lanes. Photon describes the members,
 * except that `seen` also holds the clearance that is left. */
typedef struct {
    Streams streams;
    Reals end, direction;
    Wide turn, spread, visit, flown, leg, weight, absorbed, mua, free_path;
    Word voxel, label, seen, last_step;
    Word brick_cell; /* with bricks, the voxel's place in their order */
    Word offset, scatters;
    Wide gate_end, momentum, marks;
    Word index_x, index_y, index_z;
    Wide depth_in_layer, thickness, layer_top;
    Wide score_scale, real_factor, imaginary_factor;
    Word cut_voxel, donor;
    Wide tracked, track_weight;
} Flights;

/* Where a photon will be emitted again when it ends; fluorescence.h explains. */
typedef struct {
    i64 clock;
    Vector place;
    u32 label;
    float total, worth;
} Glow;

typedef struct {
    Stream stream;
    Vector end, direction;
    float turn;     /* TURNING if the flight ends in a collision, 0 if it was cut */
    float visit;    /* path from entering the voxel to the flight's end */
    float flown;    /* path from the leg's start to the flight's end */
    float leg;      /* the most that `flown` may reach */
    float weight;   /* on entering the voxel */
    float absorbed; /* lately */
    Optics optics;
    u32 voxel, label;
    u32 seen;      /* the voxel's label: the photon waits for an event while it differs */
    u32 last_step; /* the change of `voxel` at the last crossing */

    u64 number;
    i64 clock; /* at the leg's start */
    u32 alive;
    u32 draws; /* rays drawn so far by a photon that has not found the volume yet */
    float launch_weight;
    float base_weight, absorbed_before; /* when `absorbed` was last 0 */
    u32 events_left;

    u32 source, batch, pixel;
    u32 first_block; /* of its gates in the volume */
    int gate;        /* -1 before the first */
    u32 offset;      /* of that gate's cells */
    float gate_end;  /* as a value of `flown` */

    u32 has_history;             /* its partial sums in World.history are in use */
    float medium_path, momentum; /* since it entered the medium */
    u32 scatters, scatters_before;

    u32 roulettes, points;
    float gain;         /* the factor by which splits and roulette have changed its weight */
    float entry_cycles; /* of the modulation, before it met the tissue */
    u32 replayed;       /* its row in the table of a replay */
    float marks;        /* what the replay has counted in this visit */

    u32 cut, cut_voxel, side; /* the last cut voxel that it entered, and its side of the surface */
    float surface_distance;   /* as a value of `flown` */
    Indices index;            /* among layers, where `voxel` is its cell in the tally */
    u32 layer;
    float depth_in_layer, thickness; /* the first is that of the flight's end */
    Vector parallel;                 /* the reference direction of the Stokes vector (1, q, u, v) */
    float stokes_q, stokes_u, stokes_v;

    u64 lineage_low, lineage_high;
    u32 lineage_bits;
    u32 depth;   /* its splits at which it was not the last branch */
    u32 is_copy; /* another branch of its family answers for the launch */
    u32 stacked; /* the entries on its lane's stack */

    u32 spectrum;
    float to_mark, worth;
    Glow glow;
    float tracked;         /* the `flown` up to which its track is tallied, */
    float track_weight;    /* and its weight there, in the readings' unit */
    float medium_absorbed; /* with `absorbed`, since it entered the medium */
} Photon;

/* Branches `next` to `count` - 1 of a photon that has split. */
typedef struct {
    Photon parent;
    u32 next, count;
} Branches;
typedef char BranchesFit[sizeof(Branches) <= BRANCHES_BYTES ? 1 : -1];

#if LONG_CELLS
typedef u64 MainWord;
#else
typedef u32 MainWord;
#endif

typedef struct {
    const Params *params;
    GLOBAL const u8 *labels;
    GLOBAL const u32 *voxel_data; /* optics or mixtures */
    GLOBAL const u32 *tables;
    GLOBAL MainWord *main;
    GLOBAL u64 *faint, *high;
    GLOBAL Control *control;
    GLOBAL u32 *history; /* [path, scatters, momentum][medium][lane] */
    GLOBAL u32 *detected, *points;
    GLOBAL u32 *branches;
    GLOBAL const u32 *cuts;
    LOCAL u32 *cache;
    u64 key;
    u32 item;
    bool halt; /* this work-item should end its launch */
    bool bank_is_empty;
    u32 branches_made;
} World;

#define TABLE(world, Type, name)                                                                   \
    ((GLOBAL const Type *)((world)->tables + (world)->params->tables.name))

FUNCTION u32 spectrum_number(const World *world, const Photon *p) {
    (void)world;
    return HAS(world, SPECTRA) ? p->spectrum : 0;
}

FUNCTION GLOBAL const Spectrum *spectrum_of(const World *world, const Photon *p) {
    return TABLE(world, Spectrum, spectra) + p->spectrum;
}

/* A label's place in the tables that have a row of labels for each spectrum. */
FUNCTION u32 media_row(const World *world, const Photon *p, u32 label) {
    return spectrum_number(world, p) * world->params->media_rows + label;
}

FUNCTION Real x_of(Reals v) { return first_of(v.xy); }
FUNCTION Real y_of(Reals v) { return second_of(v.xy); }
FUNCTION Pair twice(Real a) { return pair_of(a, a); }

FUNCTION Reals reals_of(Real x, Real y, Real z) {
    Reals result = {pair_of(x, y), z};
    return result;
}

FUNCTION Wides widened(Reals v) {
    Wides result = {widen(x_of(v)), widen(y_of(v)), widen(v.z)};
    return result;
}

FUNCTION Vector lane_vector(Reals v, int lane) {
    return vector_of(real_get(x_of(v), lane), real_get(y_of(v), lane), real_get(v.z, lane));
}

FUNCTION Reals with_lane_vector(Reals v, int lane, Vector value) {
    return reals_of(real_set(x_of(v), lane, value.x), real_set(y_of(v), lane, value.y),
                    real_set(v.z, lane, value.z));
}

FUNCTION Reals reals_pick(Mask mask, Reals a, Reals b) {
    Reals result = {pair_pick(mask, a.xy, b.xy), real_pick(mask, a.z, b.z)};
    return result;
}

/* p + s v */
FUNCTION Reals reals_moved(Reals p, Real s, Reals v) {
    Reals result = {pair_fma(twice(s), v.xy, p.xy), real_fma(s, v.z, p.z)};
    return result;
}

FUNCTION Reals reals_times(Reals v, Vector factors) {
    Reals result = {pair_mul(v.xy, narrow_pair(wide(factors.x), wide(factors.y))),
                    real_mul(v.z, real(factors.z))};
    return result;
}

/* A true direction or gradient in the grid's coordinates, whose unit differs between the axes. */
FUNCTION Vector per_edges(const World *world, Vector v) {
    return HAS(world, STRETCHED) ? product(v, world->params->per_edge) : v;
}

FUNCTION Reals reals_per_edges(const World *world, Reals v) {
    (void)world;
    return HAS(world, STRETCHED) ? reals_times(v, world->params->per_edge) : v;
}

FUNCTION u32 wall_label(const World *world) {
    (void)world;
    return (1U << LABEL_BITS_OF(world)) - 1;
}

/* The lanes whose voxels have their photons' labels. */
FUNCTION Mask in_medium(const World *world, const Flights *f) {
    if (HAS(world, CLEARANCE))
        return word_equal((f->seen ^ f->label) & wall_label(world), word(0));
    return word_equal(f->seen, f->label);
}

/* Brings a Photon up to date with its lane. */
FUNCTION void take_lane(const World *world, const Flights *f, int lane, Photon *p) {
    p->stream.x = GET(f->streams.x, lane);
    p->stream.carry = GET(f->streams.carry, lane);
    p->end = lane_vector(f->end, lane);
    p->direction = lane_vector(f->direction, lane);
    p->turn = GET(f->turn, lane);
    p->optics.spread = GET(f->spread, lane);
    p->optics.mua = GET(f->mua, lane);
    p->optics.free_path = GET(f->free_path, lane);
    p->visit = GET(f->visit, lane);
    p->flown = GET(f->flown, lane);
    p->leg = GET(f->leg, lane);
    p->weight = GET(f->weight, lane);
    p->absorbed = GET(f->absorbed, lane);
    p->voxel = GET(f->voxel, lane);
    p->label = GET(f->label, lane);
    p->seen = GET(f->seen, lane) & wall_label(world);
    p->last_step = GET(f->last_step, lane);
    p->scatters = HAS(world, SCATTER_COUNT) ? GET(f->scatters, lane) : 0;
    p->momentum = HAS(world, MOMENTUM) ? GET(f->momentum, lane) : 0;
    p->marks = HAS(world, JACOBIAN) ? GET(f->marks, lane) : 0;
    if (HAS(world, TRACK_TALLIES)) {
        p->tracked = GET(f->tracked, lane);
        p->track_weight = GET(f->track_weight, lane);
    }
    if (HAS(world, LAYERS)) {
        p->index.x = GET(f->index_x, lane);
        p->index.y = GET(f->index_y, lane);
        p->index.z = GET(f->index_z, lane);
        p->depth_in_layer = GET(f->depth_in_layer, lane);
    }
}

/* Zeroes the members that this kernel's features never read. A member that was loaded from memory
 * only to be stored again would otherwise hold a register all the while. */
FUNCTION void forget_unused(const World *world, Photon *p) {
    (void)world;
    if (!HAS(world, SOURCES))
        p->source = 0;
    if (!HAS(world, BATCHES))
        p->batch = 0;
    if (!HAS(world, SHARED_PATTERNS))
        p->pixel = 0;
    if (!HAS(world, BLOCKS))
        p->first_block = p->offset = 0;
    if (!HAS(world, GATES) && !HAS(world, JACOBIAN))
        p->gate = 0;
    if (!HAS(world, GATES))
        p->gate_end = 0;
    if (!HAS(world, DETECT)) {
        p->has_history = 0;
        p->medium_path = 0;
    }
    if (!HAS(world, DETECT) && !HAS(world, TRAJECTORIES))
        p->number = 0;
    if (!HAS(world, SCATTER_COUNT))
        p->scatters_before = 0;
    if (!HAS(world, ROULETTE))
        p->roulettes = 0;
    if (!HAS(world, ROULETTE) && !HAS(world, IMPORTANCE))
        p->gain = 0;
    if (!HAS(world, IMPORTANCE))
        p->lineage_bits = p->depth = p->is_copy = p->stacked = 0;
    if (!HAS(world, LINEAGE))
        p->lineage_low = p->lineage_high = 0;
    if (!HAS(world, TRAJECTORIES))
        p->points = 0;
    if (!HAS(world, COMPLEX))
        p->entry_cycles = 0;
    if (!HAS(world, REPLAY))
        p->replayed = 0;
    if (!HAS(world, SPECTRA))
        p->spectrum = 0;
    if (!HAS(world, FLUORESCENCE)) {
        p->glow.clock = p->glow.label = 0;
        p->glow.place = vector_of(0, 0, 0);
        p->glow.total = p->glow.worth = p->to_mark = p->worth = 0;
    }
    if (!HAS(world, TRACK_TALLIES))
        p->tracked = p->track_weight = 0;
    if (!HAS(world, LABEL_TALLIES))
        p->medium_absorbed = 0;
    if (!HAS(world, SURFACES)) {
        p->cut = p->cut_voxel = p->side = 0;
        p->surface_distance = 0;
    }
    if (!HAS(world, LAYERS)) {
        p->index.x = p->index.y = p->index.z = p->layer = 0;
        p->depth_in_layer = p->thickness = 0;
    }
    if (!HAS(world, POLARISED)) {
        p->parallel = vector_of(0, 0, 0);
        p->stokes_q = p->stokes_u = p->stokes_v = 0;
    }
}

FUNCTION void put_gate(const World *world, Flights *f, int lane, const Photon *p) {
    if (HAS(world, BLOCKS))
        SET(f->offset, lane, p->offset);
    if (HAS(world, GATES))
        SET(f->gate_end, lane, p->gate_end);
}

FUNCTION void put_lane(const World *world, Flights *f, int lane, const Photon *p) {
    SET(f->streams.x, lane, p->stream.x);
    SET(f->streams.carry, lane, p->stream.carry);
    f->end = with_lane_vector(f->end, lane, p->end);
    f->direction = with_lane_vector(f->direction, lane, p->direction);
    SET(f->turn, lane, p->turn);
    SET(f->spread, lane, p->optics.spread);
    SET(f->mua, lane, p->optics.mua);
    SET(f->free_path, lane, p->optics.free_path);
    SET(f->visit, lane, p->visit);
    SET(f->flown, lane, p->flown);
    SET(f->leg, lane, p->leg);
    SET(f->weight, lane, p->weight);
    SET(f->absorbed, lane, p->absorbed);
    SET(f->voxel, lane, p->voxel);
    SET(f->label, lane, p->label);
    SET(f->seen, lane, p->alive ? p->seen : ~p->label);
    SET(f->last_step, lane, p->last_step);
    put_gate(world, f, lane, p);
    if (HAS(world, SCATTER_COUNT))
        SET(f->scatters, lane, p->scatters);
    if (HAS(world, MOMENTUM))
        SET(f->momentum, lane, p->momentum);
    if (HAS(world, JACOBIAN))
        SET(f->marks, lane, p->marks);
    if (HAS(world, LAYERS)) {
        SET(f->index_x, lane, p->index.x);
        SET(f->index_y, lane, p->index.y);
        SET(f->index_z, lane, p->index.z);
        SET(f->depth_in_layer, lane, p->depth_in_layer);
        SET(f->thickness, lane, p->thickness);
    }
    if (HAS(world, SPECTRA) && HAS(world, VOLUME))
        SET(f->score_scale, lane, spectrum_of(world, p)->score_scales[0]);
    if (HAS(world, TRACK_TALLIES)) {
        SET(f->tracked, lane, p->tracked);
        SET(f->track_weight, lane, p->alive ? p->track_weight : 0);
        if (HAS(world, LAYERS))
            SET(f->layer_top, lane, TABLE(world, Slab, layers)[p->layer].top);
    }
}

/* The lanes that wait for no event. */
FUNCTION Mask flying(const World *world, const Flights *f) {
    Mask mask = in_medium(world, f);
    if (HAS(world, ROULETTE))
        mask = unless(mask, wide_less(wide_abs(f->weight), wide(world->params->min_weight)));
    return mask;
}

/* The lanes whose flights end beyond their voxels. */
FUNCTION Mask leaving(const Flights *f) {
    Real farthest =
        real_max(real_abs(x_of(f->end)), real_max(real_abs(y_of(f->end)), real_abs(f->end.z)));
    return real_less(real(0.5f), farthest);
}

/* Shortens the flights that reach their layer's next interface, and ends their legs there. */
FUNCTION Wide fly_within_layers(Flights *f, Mask mask, Wide flight) {
    Wide down = widen(f->direction.z);
    Wide face = wide_pick(wide_less(wide(0), down), f->thickness, wide(0));
    Wide to_face =
        wide_abs(face - f->depth_in_layer) * wide_rcp(wide_max(wide_abs(down), wide(1e-8f)));
    Mask arrives = unless(both(mask, wide_less(to_face, flight)), wide_equal(down, wide(0)));
    flight = wide_pick(arrives, to_face, flight);
    f->depth_in_layer = wide_pick(arrives, face, wide_fma(flight, down, f->depth_in_layer));
    f->turn = wide_pick(arrives, wide(0), f->turn);
    /* Rounding may have put a collision just beyond the interface. */
    f->depth_in_layer = wide_min(wide_max(f->depth_in_layer, wide(0)), f->thickness);
    f->leg = wide_pick(arrives, f->flown + flight, f->leg);
    return flight;
}

/* Flies `path` and then turns by `turn`, unless the flight has to be cut before. */
FUNCTION void start_flight(const World *world, Flights *f, Mask mask, Wide path, Wide turn) {
    Wide limit = wide_min(f->leg - f->flown, wide(LONGEST_FLIGHT));
    Wide flight = wide_pick(mask, wide_min(path, limit), wide(0));
    f->turn = wide_pick(mask, wide_pick(wide_less(path, limit), turn, wide(0)), f->turn);
    if (HAS(world, LAYERS))
        flight = fly_within_layers(f, mask, flight);
    f->end = reals_moved(f->end, narrow(flight), reals_per_edges(world, f->direction));
    f->visit = f->visit + flight;
    f->flown = f->flown + flight;
}

FUNCTION void rebase_weight(const World *world, Photon *p) {
    (void)world;
    if (HAS(world, LABEL_TALLIES))
        p->medium_absorbed += p->absorbed;
    p->absorbed_before += p->absorbed;
    p->absorbed = 0;
    p->base_weight = p->weight;
}

FUNCTION void scale_weight(const World *world, Photon *p, float factor) {
    if (HAS(world, TRACK_TALLIES))
        p->track_weight *= factor;
    p->weight *= factor;
    p->gain *= factor;
    rebase_weight(world, p);
}

FUNCTION i64 ticks_of(float optical_path) {
    return (i64)fused(optical_path, TICKS_PER_VOXEL, 0.5f);
}

/* The path that the photon can fly from its leg's start until a time. */
FUNCTION float path_until(const Photon *p, i64 time) {
    return (float)(time - p->clock) * fast_rcp(p->optics.n * TICKS_PER_VOXEL);
}
