#include "run/pool.h"

#include <string.h>

static Engine **engine_slot(Pool *pool, const Device *device) {
    int runtime = 0;
    while (pool->catalog.runtimes[runtime].runtime != device->runtime)
        runtime++;
    return &pool->engines[runtime][device - pool->catalog.runtimes[runtime].devices];
}

/* Scripts written for MCX pad -W with zeros, and give it whatever the number of devices. */
static bool check_workload(const Table *workload, size_t devices, Log *log) {
    if (workload->count == 0 || devices == 1)
        return true;
    double total = 0;
    bool spare = false;
    for (size_t i = 0; i < workload->count; i++) {
        total += workload->values[i];
        spare |= i >= devices && workload->values[i] != 0;
    }
    if (workload->count < devices || spare)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.Workload (-W) has %zu shares, but Session.Devices (-G) selects %zu "
                    "devices: give one share for each",
                    workload->count, devices);
    return total > 0 ||
           fail(log, TURBID_BAD_INPUT, "Session.Workload (-W) is all zeros: no device would run");
}

/* Deals the devices round the ranks of a node; with too few, ranks share. */
static size_t deal(Member *members, size_t count, const Team *team) {
    size_t dealt = 0;
    for (size_t i = (size_t)team->node_rank % count; i < count; i += (size_t)team->node_size)
        members[dealt++] = members[i];
    return dealt;
}

size_t pool_choose(Pool *pool, const Execution *execution, const Team *team, Member *members,
                   Log *log) {
    const Device *chosen[MAX_DEVICES];
    size_t count = (size_t)devices_choose(&pool->catalog, execution, team->node_rank, chosen, log);
    if (count == 0 || !check_workload(&execution->workload, count, log))
        return 0;
    bool fixed = count > 1 && execution->workload.count > 0;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = fixed ? execution->workload.values[i] : 0;
        if (!fixed || weight > 0)
            members[used++] = (Member){chosen[i], engine_slot(pool, chosen[i]), weight, pool};
    }
    return used ? deal(members, used, team) : 0;
}

bool pool_fall_back(Member *member, const Execution *execution) {
    bool named = execution->runtime && strcmp(execution->runtime, "auto") != 0;
    /* A user's own kernel or options are the likelier cause, and were meant for this compiler. */
    if (named || execution->kernel_source || execution->compiler_options)
        return false;
    Pool *pool = member->pool;
    const Device *next = devices_fallback(&pool->catalog, member->device, execution->precision);
    if (next)
        *member = (Member){next, engine_slot(pool, next), member->weight, pool};
    return next != NULL;
}

void pool_close(Pool *pool) {
    for (int runtime = 0; runtime < RUNTIMES; runtime++)
        for (int i = 0; i < MAX_DEVICES; i++)
            if (pool->engines[runtime][i])
                engine_close(pool->engines[runtime][i]);
}
