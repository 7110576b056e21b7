#include "run/pool.h"

#include <cjson/cJSON.h>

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
            members[used++] = (Member){chosen[i], engine_slot(pool, chosen[i]), weight};
    }
    return used ? deal(members, used, team) : 0;
}

void pool_close(Pool *pool) {
    for (int runtime = 0; runtime < RUNTIMES; runtime++)
        for (int i = 0; i < MAX_DEVICES; i++)
            if (pool->engines[runtime][i])
                engine_close(pool->engines[runtime][i]);
}

/* ---- The listing ---- */

static bool describe_device(cJSON *list, const Device *device, int number) {
    cJSON *entry = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, entry) && cJSON_AddNumberToObject(entry, "number", number) &&
           cJSON_AddStringToObject(entry, "name", device->name) &&
           cJSON_AddStringToObject(entry, "architecture", device->architecture) &&
           cJSON_AddStringToObject(entry, "toolchain", device->toolchain) &&
           cJSON_AddStringToObject(entry, "bus_id", device->bus_id) &&
           cJSON_AddBoolToObject(entry, "gpu", device->is_gpu) &&
           cJSON_AddBoolToObject(entry, "fp16", device->has_fp16) &&
           cJSON_AddNumberToObject(entry, "units", device->units) &&
           cJSON_AddNumberToObject(entry, "max_group_size", device->max_group_size) &&
           cJSON_AddNumberToObject(entry, "group_memory", device->group_memory) &&
           cJSON_AddNumberToObject(entry, "memory", (double)device->memory) &&
           cJSON_AddNumberToObject(entry, "max_buffer", (double)device->max_buffer);
}

static bool describe_runtime(cJSON *list, const RuntimeDevices *found) {
    cJSON *entry = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(list, entry) ||
        !cJSON_AddStringToObject(entry, "name", found->runtime->name) ||
        (found->count == 0 && !cJSON_AddStringToObject(entry, "reason", found->reason)))
        return false;
    cJSON *devices = cJSON_AddArrayToObject(entry, "devices");
    bool good = devices != NULL;
    for (int i = 0; good && i < found->count; i++)
        good = describe_device(devices, &found->devices[i], found->numbers[i]);
    return good;
}

char *pool_describe(Pool *pool, Log *log) {
    devices_list(&pool->catalog);
    cJSON *root = cJSON_CreateObject();
    cJSON *runtimes = cJSON_AddNumberToObject(root, "count", pool->catalog.numbered)
                          ? cJSON_AddArrayToObject(root, "runtimes")
                          : NULL;
    bool good = runtimes != NULL;
    for (int i = 0; good && i < RUNTIMES; i++)
        good = describe_runtime(runtimes, &pool->catalog.runtimes[i]);
    char *text = good ? cJSON_PrintUnformatted(root) : NULL;
    cJSON_Delete(root);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory for the list of devices");
    return text;
}
