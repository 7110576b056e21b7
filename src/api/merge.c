/* turbid_merge. Shards are added to one tally in small pieces, so the memory does not grow with
 * their number. */
#include "api/context.h"
#include "base/file.h"
#include "input/load.h"
#include "input/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED = 40 };

typedef struct {
    const char *first_path;
    Simulation *simulation;
    const char **found; /* the file of each shard, or NULL */
    State state;        /* with the first shard's header */
} Merge;

/* The precision stays the one that ran, whatever the overrides say. */
static bool override(Input *input, const char *overrides, Log *log) {
    cJSON *precision = cJSON_Duplicate(member_at(input->document, "Session.Precision"), false);
    bool merged = input_merge(input, overrides, log);
    set_member(input->document, "Session.Precision", precision);
    return merged;
}

/* /labels stands in for a volume that the stored input lacks. state_compare then tells whether the
 * labels were all of it. */
static Simulation *stored_simulation(StateFile *file, const char *overrides, Log *log) {
    Log quiet = {0};
    char *json = state_read_input(file, &quiet);
    Input *input = json ? input_from_record(json, &quiet) : NULL;
    free(json);
    bool ready =
        input &&
        (member(input->document, "Shapes") || member_at(input->document, "Domain.Layers") ||
         state_read_labels(file, &input->volume, &quiet)) &&
        (!overrides || override(input, overrides, &quiet));
    Simulation *simulation = ready ? simulation_new(input, &quiet) : NULL;
    input_free(input);
    if (!simulation)
        log_error(log, quiet.status, "%s", quiet.error);
    return simulation;
}

static bool load_simulation(Merge *merge, StateFile *file, const char *overrides, Log *log) {
    Simulation *simulation = stored_simulation(file, overrides, log);
    merge->simulation = simulation;
    if (!simulation)
        return false;
    log->strict = simulation->run.strict;
    const StateHeader *header = &merge->state.header;
    Difference difference;
    if (!state_compare(file, merge->first_path, header, simulation, &difference, log))
        return false;
    const char *changed = simulation->run.shards                       ? "Session.Shard"
                          : simulation->run.target.error > 0           ? "Session.TargetError"
                          : simulation->run.photons != header->photons ? "Session.Photons"
                                                                       : difference.key;
    if (*changed)
        return fail(log, TURBID_BAD_INPUT,
                    "a merge cannot change the input that %s was run with, as it would in %s; only "
                    "the output's name, folder, format, compression and normalisation may be given",
                    merge->first_path, changed);
    merge->found = allocate(log, header->shards, sizeof *merge->found, "the list of shards");
    return merge->found != NULL;
}

static bool check_same_count(const Merge *merge, const char *path, const char *what, uint64_t own,
                             uint64_t first, Log *log) {
    return own == first || fail(log, TURBID_BAD_INPUT,
                                "%s and %s are shards of different inputs: %s is %" PRIu64
                                " in one and %" PRIu64 " in the other",
                                merge->first_path, path, what, first, own);
}

static bool check_belongs(const Merge *merge, StateFile *file, const StateHeader *own,
                          const char *path, Log *log) {
    const StateHeader *first = &merge->state.header;
    if (!check_same_count(merge, path, "the seed", own->seed, first->seed, log) ||
        !check_same_count(merge, path, "the photon count", own->photons, first->photons, log) ||
        !check_same_count(merge, path, "the number of shards", own->shards, first->shards, log))
        return false;
    Difference difference;
    if (!state_compare(file, path, own, merge->simulation, &difference, log))
        return false;
    if (*difference.key)
        return fail(log, TURBID_BAD_INPUT,
                    "%s and %s are shards of different inputs, first in %s: compare their /input",
                    merge->first_path, path, difference.key);
    return !merge->found[own->shard] ||
           fail(log, TURBID_BAD_INPUT, "duplicate shards: %s and %s are both shard %" PRIu64,
                merge->found[own->shard], path, own->shard);
}

static bool add_photons(Merge *merge, StateFile *file, const char *path, Log *log) {
    Accumulator *accumulator = &merge->state.accumulator;
    uint64_t before = ranges_total(&accumulator->photons);
    RangeSet done = {0};
    bool good = state_read_ranges(file, &merge->state.assigned, &done, log) &&
                state_add_tally(file, merge->simulation, accumulator, log);
    if (good && ranges_total(&accumulator->photons) != before + ranges_total(&done))
        good = fail(log, TURBID_BAD_INPUT,
                    "%s holds photons that another shard holds too: the shards of a job must all "
                    "be extended through the same values of -n",
                    path);
    ranges_free(&done);
    return good;
}

static bool spares_shard(const Merge *merge, const char *path, Log *log) {
    const OutputOptions *output = &merge->simulation->output;
    return output->format != FORMAT_H5 || !file_is_same(output->path, ".h5", path) ||
           fail(log, TURBID_BAD_INPUT,
                "the result would replace %s, which is being merged; give it another name", path);
}

static bool add_shard(Merge *merge, const char *path, const char *overrides, Log *log) {
    StateHeader header, *total = &merge->state.header;
    StateFile *file = state_open(path, STATE_SHARD, &header, log);
    if (!file)
        return false;
    if (!merge->simulation)
        *total = header;
    bool good = (merge->simulation ? check_belongs(merge, file, &header, path, log)
                                   : load_simulation(merge, file, overrides, log)) &&
                spares_shard(merge, path, log) && add_photons(merge, file, path, log);
    state_close(file);
    if (good)
        merge->found[header.shard] = path;
    if (header.transport_ms > total->transport_ms) /* shards run side by side */
        total->transport_ms = header.transport_ms;
    return good;
}

/* Names the missing shards as sbatch --array takes them: 3,7-9. */
static bool check_none_missing(const Merge *merge, Log *log) {
    uint64_t shards = merge->state.header.shards, missing = 0;
    char list[MOST_NAMED * 24 + 8] = "";
    int length = 0, named = 0;
    for (uint64_t first = 0; first < shards; first++) {
        if (merge->found[first])
            continue;
        uint64_t last = first;
        while (last + 1 < shards && !merge->found[last + 1])
            last++;
        missing += last - first + 1;
        if (named < MOST_NAMED) {
            length += sprintf(list + length, "%s%" PRIu64, named ? "," : "", first);
            if (last > first)
                length += sprintf(list + length, "-%" PRIu64, last);
        }
        named++;
        first = last;
    }
    return missing == 0 ||
           fail(log, TURBID_BAD_INPUT, "missing shard%s %s%s (%" PRIu64 " of %" PRIu64 ")",
                missing > 1 ? "s" : "", list, named > MOST_NAMED ? ",..." : "", missing, shards);
}

static void release_simulation(void *simulation) { simulation_free(simulation); }

static Result *conclude(Merge *merge, Log *log) {
    State *state = &merge->state;
    const RangeSet *photons = &state->accumulator.photons;
    if (!ranges_unbroken(photons) || ranges_total(photons) != state->header.photons) {
        log_error(log, TURBID_BAD_INPUT,
                  "the shards hold %" PRIu64 " photons, not the %" PRIu64 " of their job",
                  ranges_total(photons), state->header.photons);
        return NULL;
    }
    state->header.shards = 0;
    RunFacts facts = run_facts(state, END_ALL_PHOTONS);
    Result *result = result_new(merge->simulation, state->accumulator.tally, &facts, log);
    if (!result || !result_warn(result, log)) {
        result_free(result);
        return NULL;
    }
    result_take_rows(result, state->accumulator.tally);
    result_attach(result, (ResultAttachment){merge->simulation, release_simulation, NULL});
    merge->simulation = NULL;
    return result;
}

turbid_result *turbid_merge(turbid_context *context, const char *const *paths, size_t count,
                            const char *overrides) {
    Log *log = context_begin(context);
    if (count == 0) {
        log_error(log, TURBID_BAD_INPUT, "there are no shard files to merge");
        return NULL;
    }
    Merge merge = {.first_path = paths[0]};
    bool good = true;
    for (size_t i = 0; good && i < count; i++)
        good = add_shard(&merge, paths[i], overrides, log);
    Result *result = good && check_none_missing(&merge, log) ? conclude(&merge, log) : NULL;
    simulation_free(merge.simulation);
    state_free(&merge.state);
    free(merge.found);
    return result;
}
