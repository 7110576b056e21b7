/* Importance sampling by a weight window, as in neutron transport (Booth and Hendricks, 1984).
 *
 * At the end of each leg a photon compares its weight with the target, 1 / importance. Over twice
 * the target it splits into *branches*, and under half of it it plays roulette. Neither changes an
 * expected value, whatever the map. A launched photon and its branches are a *family*.
 *
 * Branches wait on their lane's stack. Toward the end of a run the lanes hand them to a common
 * bank, so that a large family does not keep one lane busy while the others idle. A branch's
 * stream follows from its parent's, and its limits from its ancestors, so who runs it never shows
 * in a result. */

#define WINDOW_BITS 1.0f       /* the window reaches this many doublings from the target */
#define LEG_BITS 1.0f          /* and a leg lets the importance change by about this many */
#define MOST_SPLIT_BITS 5.0f   /* at most 32 branches at once */
#define LEAST_CHANCE_BITS 8.0f /* roulette is survived at least once in 256 */

/* log2 of the importance, and the size of its gradient per voxel length. */
typedef struct {
    float level, slope;
} Importance;

/* A point's nearest node along one axis, and the neighbour that the level is interpolated with. */
typedef struct {
    u32 node;
    int step;
    float share;
} Nearest;

FUNCTION Nearest nearest_node(float place, u32 nodes, u32 stride) {
    float last = (float)(nodes - 1);
    place = lesser(greater(place, 0), last);
    float node = floorf(place + 0.5f);
    Nearest nearest = {(u32)node * stride,
                       place < node || node == last ? -(int)stride : (int)stride,
                       fabsf(place - node)};
    return nearest;
}

/* The importance is a sum of terms exp(-s t) I(x), each for light of another age. `optical_path`
 * is c t in voxel lengths. */
FUNCTION Importance importance_at(GLOBAL const ImportanceMap *map, GLOBAL const u32 *tables,
                                  Vector point, float optical_path) {
    Vector per_cell = map->per_cell;
    u32 row = map->terms * map->size_x;
    Nearest x = nearest_node((point.x - map->origin.x) * per_cell.x, map->size_x, map->terms);
    Nearest y = nearest_node((point.y - map->origin.y) * per_cell.y, map->size_y, row);
    Nearest z =
        nearest_node((point.z - map->origin.z) * per_cell.z, map->size_z, row * map->size_y);
    GLOBAL const float *node =
        (GLOBAL const float *)(tables + map->levels) + (x.node + y.node + z.node);
    Importance sum = {0, 0};
    ROLLED
    for (u32 term = 0; term < map->terms; term++, node++) {
        Vector rise = vector_of(node[x.step] - *node, node[y.step] - *node, node[z.step] - *node);
        float level = *node + inner(rise, vector_of(x.share, y.share, z.share)) -
                      map->decay[term] * optical_path;
        Vector gradient = vector_of(rise.x * per_cell.x, rise.y * per_cell.y, rise.z * per_cell.z);
        if (term == 0 || level > sum.level)
            sum.slope = fast_sqrt(inner(gradient, gradient));
        if (term > 0)
            level = greater(level, sum.level) + fast_log2(1 + fast_exp2(-fabsf(level - sum.level)));
        sum.level = level;
    }
    return sum;
}

/* A map's cells are larger than most detectors, so it misses the last steep rise toward one. That
 * goes as 1 / distance^2 beside a surface. */
FUNCTION void add_near_field(const World *world, GLOBAL const ImportanceMap *map, Vector point,
                             Importance *importance) {
    GLOBAL const u32 *bin = balls_near(world, point);
    float range = lesser(NEAR_CELLS * map->cell, world->params->near_range);
    float nearest2 = range * range;
    ROLLED
    for (u32 i = bin[0], end = bin[1]; i < end; i++) {
        GLOBAL const Ball *ball = TABLE(world, Ball, balls) + TABLE(world, u32, bin_members)[i];
        Vector offset = moved(point, -1, ball->centre);
        float core = greater(ball->radius, 0.1f * map->cell);
        if (ball->radius > 0)
            nearest2 = lesser(nearest2, fused(core, core / 2, inner(offset, offset)));
    }
    float rise = 1.5f * map->cell * map->cell * (fast_rcp(nearest2) - fast_rcp(range * range));
    if (!(rise > 0))
        return;
    importance->level += fast_log2(1 + rise);
    importance->slope += 2 * LOG2_E * rise * fast_rcp((1 + rise) * fast_sqrt(nearest2));
}

/* ---- Waiting branches ---- */

/* The bank's entries come first, then each lane's stack. */
FUNCTION GLOBAL Branches *branches_at(const World *world, u32 entry) {
    return (GLOBAL Branches *)(world->branches + (u64)entry * world->params->bank.entry_words);
}

FUNCTION GLOBAL Branches *on_stack(const World *world, int lane, u32 height) {
    u32 own = world->item * ITEM_LANES + (u32)lane;
    return branches_at(world, world->params->bank.size + height * world->params->lanes + own);
}

FUNCTION GLOBAL Branches *in_bank(const World *world, u32 ticket) {
    return branches_at(world, ticket & (world->params->bank.size - 1));
}

/* The partial sums that the branches share follow them in memory. */
FUNCTION GLOBAL u32 *shared_history(GLOBAL Branches *branches) {
    return (GLOBAL u32 *)(branches + 1);
}

/* The bits that number one of `count` branches. */
FUNCTION u32 choice_bits(u32 count) { return (float_bits((float)(count - 1)) >> 23) - 126; }

/* A choice never straddles the two words of a lineage. */
FUNCTION u32 place_of_choice(const Photon *p, u32 bits) {
    return p->lineage_bits < 64 && p->lineage_bits + bits > 64 ? 64 : p->lineage_bits;
}

/* Makes a photon that has just split into branch `index` of `count`. */
FUNCTION void become_branch(const World *world, Photon *p, u32 index, u32 count) {
    (void)world;
    p->stream = stream_of(scramble((u64)p->stream.carry << 32 | p->stream.x), index);
    p->depth += index + 1 < count;
    u32 place = place_of_choice(p, choice_bits(count));
    p->lineage_bits = place + choice_bits(count);
    if (HAS(world, LINEAGE)) {
        p->lineage_low |= place < 64 ? (u64)index << place : 0;
        p->lineage_high |= place < 64 ? 0 : (u64)index << (place - 64);
    }
}

/* Starts the next of some waiting branches, or in a lane without any one from the bank. False if
 * there is none. */
FUNCTION bool take_branch(World *world, int lane, Photon *p) {
    u32 stacked = p->stacked;
    GLOBAL Branches *waiting = on_stack(world, lane, stacked ? stacked - 1 : 0);
    if (!stacked) {
        u32 ticket = world->bank_is_empty ? ~0U : add_u32(&world->control->bank_taken, 1);
        world->bank_is_empty = ticket >= world->params->bank.filled;
        if (world->bank_is_empty)
            return false;
        waiting = in_bank(world, ticket);
    }
    u32 index = waiting->next++;
    *p = waiting->parent;
    forget_unused(world, p);
    p->stacked = stacked && index + 1 == waiting->count ? stacked - 1 : stacked;
    p->is_copy = true;
    p->absorbed_before = p->medium_absorbed = p->glow.total = 0;
    become_branch(world, p, index, waiting->count);
    ROLLED
    for (u32 row = 0; row < history_rows(world); row++)
        *history_word(world, lane, 0, row) = shared_history(waiting)[row];
    return true;
}

/* Moves a lane's waiting branches to the bank, one to an entry, as far as it has room. They can be
 * taken from the next launch on, so no work-item has to see another's writes within a launch. */
FUNCTION void share_branches(const World *world, int lane, Photon *p) {
    while (p->stacked) {
        u32 ticket = add_u32(&world->control->bank_given, 1);
        if (ticket >= world->params->bank.limit)
            return;
        GLOBAL Branches *waiting = on_stack(world, lane, p->stacked - 1);
        ROLLED
        for (u32 i = 0; i < world->params->bank.entry_words / 2; i++)
            ((GLOBAL u64 *)in_bank(world, ticket))[i] = ((GLOBAL const u64 *)waiting)[i];
        p->stacked -= ++waiting->next == waiting->count;
    }
}

/* ---- The window ---- */

/* A replay runs one branch again, and books its siblings as lost. */
FUNCTION void follow_lineage(const World *world, Photon *p, u32 count) {
    GLOBAL const u32 *words = replayed_row(world, p)->lineage;
    u32 bits = choice_bits(count);
    u32 place = place_of_choice(p, bits);
    u32 first = place / 64 * 2;
    u64 choices = (u64)words[first + 1] << 32 | words[first];
    book_energy(world, p, ENERGY_ROULETTE_LOSS, p->weight * (float)(count - 1));
    become_branch(world, p, (u32)(choices >> place % 64) & ((1U << bits) - 1), count);
}

FUNCTION void split(World *world, int lane, Photon *p, u32 count) {
    scale_weight(world, p, 1.0f / (float)count);
    file_history(world, lane, p);
    if (HAS(world, REPLAY) && world->params->follows_lineage) {
        follow_lineage(world, p, count);
        return;
    }
    GLOBAL Branches *waiting = on_stack(world, lane, p->stacked++);
    waiting->parent = *p;
    waiting->next = 1;
    waiting->count = count;
    ROLLED
    for (u32 row = 0; row < history_rows(world); row++)
        shared_history(waiting)[row] = *history_word(world, lane, 0, row);
    world->branches_made += count - 1;
    become_branch(world, p, 0, count);
}

/* Applies the window to a photon whose leg has just begun, and shortens the leg to the path over
 * which its importance changes about twofold. False if it loses at roulette. */
FUNCTION bool pass_window(World *world, int lane, Photon *p) {
    GLOBAL const ImportanceMap *map = TABLE(world, ImportanceMap, maps) +
                                      (world->params->separate_sources ? p->source : 0) +
                                      (HAS(world, SPECTRA) ? spectrum_of(world, p)->first_map : 0);
    /* The map knows nothing of directions, so it is no guide in nearly clear media. */
    float transport_path =
        p->optics.free_path * LOG2_E * fast_rcp(greater(p->optics.spread, 1e-6f));
    if (!(transport_path < map->longest_transport_path))
        return true;
    Vector point = place_of(world, p, 0);
    Importance importance =
        importance_at(map, world->tables, point, (float)p->clock * (1 / TICKS_PER_VOXEL));
    if (HAS(world, DETECT) && world->params->near_range > 0)
        add_near_field(world, map, point, &importance);
    /* A random walk needs a path of 1.5 d^2 / l to spread by d along an axis. */
    float reach =
        LEG_BITS * fast_rcp(importance.level > LOWEST_LEVEL ? importance.slope + 1e-9f : 1e-9f);
    reach = lesser(greater(reach, 0.15f * map->cell), 2 * map->cell);
    p->leg = lesser(p->leg, fused(1.5f * reach, reach * fast_rcp(transport_path), reach));

    float level = lesser(greater(importance.level, LOWEST_LEVEL), HIGHEST_LEVEL);
    float power = HAS(world, SPECTRA) ? spectrum_of(world, p)->importance_power
                                      : world->params->importance_power;
    float excess =
        fused(level, power, fast_log2(fabsf(p->weight) * world->params->per_full_weight));
    if (HAS(world, FLUORESCENCE)) {
        p->worth = fast_exp2(fused(level, power, -HIGHEST_LEVEL)) * 0x1p46f;
        excess += spectrum_of(world, p)->band ? map->emission_level * power : 0;
    }
    bool may_split =
        p->depth < STACK_DEPTH && p->lineage_bits + 2 * MOST_SPLIT_BITS <= LINEAGE_BITS;
    if (excess > -WINDOW_BITS && (excess < WINDOW_BITS || !may_split))
        return true;
    close_visit(world, p);
    if (excess > 0) {
        float count = fast_rcp(fast_exp2(-lesser(excess, MOST_SPLIT_BITS)));
        split(world, lane, p, (u32)greater(count, 2));
        return true;
    }
    float chance = fast_exp2(greater(excess, -LEAST_CHANCE_BITS));
    if (next_uniform(&p->stream) >= chance)
        return false;
    float before = p->weight;
    scale_weight(world, p, 1.0f / chance);
    book_energy(world, p, ENERGY_ROULETTE_GAIN, p->weight - before);
    return true;
}
