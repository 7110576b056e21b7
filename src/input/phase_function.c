/* A medium's own phase function, turned into the quantiles that the kernel draws from. */
#include "input/medium.h"

#include <stdlib.h>

enum { STEPS = 1 << 15, FEWEST_INTERVALS = 1 << 10, MOST_INTERVALS = 1 << 16 };
#define ANISOTROPY BETWEEN(-0.999, 0.999)

typedef enum { PHASE_TABLE, PHASE_TWO_TERM, PHASE_GEGENBAUER } PhaseType;
static const char *const TYPE_NAMES[] = {"table", "tthg", "gegenbauer", NULL};
static const char *const PHASE_KEYS[][5] = {[PHASE_TABLE] = {"Type", "Angle", "p"},
                                            [PHASE_TWO_TERM] = {"Type", "Weight", "g1", "g2"},
                                            [PHASE_GEGENBAUER] = {"Type", "alpha", "g"}};

typedef struct {
    PhaseType type;
    double weight, g[2], alpha;
    double *degrees, *values; /* of a table, in one block; otherwise NULL */
    size_t count;
} Phase;

static void read_measured(Field field, Phase *phase) {
    Field angles = child(field, "Angle"), values = child(field, "p");
    size_t count = list_length(angles, 2, JSON_MAX_VALUES, "angles in degrees, from 0 to 180");
    if (!count || !(phase->degrees = allocate(field.log, count, 2 * sizeof(double), field.path)))
        return;
    phase->values = phase->degrees + count;
    phase->count = count;
    (void)vector(angles, count, count, BETWEEN(0, 180), phase->degrees);
    (void)vector(values, count, count, BETWEEN(0, 1e100), phase->values);
    bool rising = phase->degrees[0] == 0 && phase->degrees[count - 1] == 180;
    for (size_t i = 1; i < count; i++)
        rising &= phase->degrees[i] > phase->degrees[i - 1];
    if (!rising)
        (void)refuse(angles, "degrees that start at 0, rise, and end at 180");
}

static Phase read_phase(Field field) {
    Field type = child(field, "Type");
    if (is_empty(type.json))
        (void)refuse(field, "an object whose Type is table, tthg or gegenbauer");
    Phase phase = {.type = (PhaseType)choice_or(type, TYPE_NAMES, 0)};
    require_known_keys(field, PHASE_KEYS[phase.type]);
    if (phase.type == PHASE_TABLE) {
        read_measured(field, &phase);
    } else if (phase.type == PHASE_TWO_TERM) {
        phase.weight = number(child(field, "Weight"), BETWEEN(0, 1));
        phase.g[0] = number(child(field, "g1"), ANISOTROPY);
        phase.g[1] = number(child(field, "g2"), ANISOTROPY);
    } else {
        phase.alpha = number(child(field, "alpha"), BETWEEN(-0.5, 100));
        phase.g[0] = number(child(field, "g"), ANISOTROPY);
    }
    return phase;
}

/* Reynolds and McCormick's (1 + g^2 - 2 g cos)^-(1 + alpha), over its peak. */
static double gegenbauer(double alpha, double g, double angle) {
    double sine = sin((g < 0 ? M_PI - angle : angle) / 2), spread = 1 - fabs(g);
    return pow(1 + 4 * fabs(g) * sine * sine / (spread * spread), -1 - alpha);
}

static double henyey_greenstein(double g, double angle) {
    return gegenbauer(0.5, g, angle) * (1 + fabs(g)) / ((1 - fabs(g)) * (1 - fabs(g)));
}

/* For each steradian, in any scale. The angles must not rise from call to call: `row` keeps the
 * place in a table. */
static double density(const Phase *phase, double angle, size_t *row) {
    if (phase->type == PHASE_GEGENBAUER)
        return gegenbauer(phase->alpha, phase->g[0], angle);
    if (!phase->degrees)
        return phase->weight * henyey_greenstein(phase->g[0], angle) +
               (1 - phase->weight) * henyey_greenstein(phase->g[1], angle);
    double degrees = angle * (180 / M_PI);
    while (*row > 1 && phase->degrees[*row - 1] > degrees)
        --*row;
    const double *at = phase->degrees + *row - 1, *values = phase->values + *row - 1;
    double share = fmin((degrees - at[0]) / (at[1] - at[0]), 1);
    return values[0] + share * (values[1] - values[0]);
}

/* Up to one angle, from straight back: the probability, and the integral of the cosine over it. */
typedef struct {
    double cosine, probability, moment;
} Node;

/* The steps are shortest at both ends, where peaks are. */
static double angle_at(double step) {
    double t = 1 - step / STEPS;
    return M_PI * t * t * (3 - 2 * t);
}

static void integrate(const Phase *phase, Node *nodes) {
    size_t row = phase->count - 1;
    nodes[0] = (Node){-1, 0, 0};
    for (int i = 1; i <= STEPS; i++) {
        const Node *before = &nodes[i - 1];
        double cosine = cos(angle_at(i));
        double mass = density(phase, angle_at(i - 0.5), &row) * (cosine - before->cosine);
        nodes[i] = (Node){cosine, before->probability + mass,
                          before->moment + mass * (cosine + before->cosine) / 2};
    }
}

/* The moment up to a probability. `node` keeps the place from one rising probability to the next.
 */
static double moment_below(const Node **node, double probability) {
    while ((*node)[1].probability < probability)
        ++*node;
    const Node *low = *node, *high = low + 1;
    double mass = probability - low->probability;
    double share = mass / (high->probability - low->probability);
    return low->moment + mass * (low->cosine + share / 2 * (high->cosine - low->cosine));
}

/* Each knot is the mean cosine of the probability around it. Unlike the quantile itself, that keeps
 * the mean of a long, thin tail. */
static void place_knots(const Node *nodes, Table *table) {
    double step = nodes[STEPS].probability / (double)(table->count + 1);
    double below = moment_below(&nodes, step / 2), least = -1;
    for (size_t i = 0; i < table->count; i++) {
        double above = moment_below(&nodes, ((double)i + 1.5) * step);
        least = table->values[i] = fmin(fmax((above - below) / step, least), 1);
        below = above;
    }
}

double table_mean_cosine(const Table *table) {
    double sum = 0; /* the end knots cancel */
    for (size_t i = 0; i < table->count; i++)
        sum += table->values[i];
    return sum / (double)(table->count + 1);
}

static double mean_square(double low, double high) {
    return (low * low + low * high + high * high) / 3;
}

static double table_mean_square(const Table *table) {
    double sum =
        mean_square(-1, table->values[0]) + mean_square(table->values[table->count - 1], 1);
    for (size_t i = 1; i < table->count; i++)
        sum += mean_square(table->values[i - 1], table->values[i]);
    return sum / (double)(table->count + 1);
}

/* As few knots as give the mean cosine to 2e-5, its square to 4e-5, and 1 - g to 0.02 %. */
static Table tabulate(const Node *nodes, Field field) {
    double mean_cosine = nodes[STEPS].moment / nodes[STEPS].probability, square = 0;
    for (const Node *node = nodes; node < nodes + STEPS; node++)
        square += mean_square(node[0].cosine, node[1].cosine) *
                  (node[1].probability - node[0].probability) / nodes[STEPS].probability;
    Table table = {0};
    double tolerance = fmin(2e-5, 2e-4 * (1 - mean_cosine));
    for (size_t intervals = FEWEST_INTERVALS; intervals <= MOST_INTERVALS; intervals *= 2) {
        free(table.values);
        table = (Table){allocate(field.log, intervals, sizeof(double), field.path), intervals - 1};
        if (!table.values)
            return (Table){0};
        place_knots(nodes, &table);
        if (fabs(table_mean_cosine(&table) - mean_cosine) <= tolerance &&
            fabs(table_mean_square(&table) - square) <= 4e-5)
            break;
    }
    return table;
}

Table read_phase_function(Field field, double *mean_cosine) {
    Phase phase = read_phase(field);
    Node *nodes =
        all_well(field.log) ? allocate(field.log, STEPS + 1, sizeof *nodes, field.path) : NULL;
    Table table = {0};
    if (nodes)
        integrate(&phase, nodes);
    if (nodes && nodes[STEPS].probability > 1e-200)
        table = tabulate(nodes, field);
    else
        (void)refuse(child(field, "p"), "above 0 at some angles");
    /* That of what is drawn, so that musp holds exactly. */
    *mean_cosine = table_mean_cosine(&table);
    free(nodes);
    free(phase.degrees);
    return table;
}
