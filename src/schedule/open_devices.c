#include "schedule/open_devices.h"

#include <string.h>

static Transport **transport_slot(OpenDevices *open_devices, const Device *device) {
    int runtime = 0;
    while (open_devices->catalog.runtimes[runtime].runtime != device->runtime)
        runtime++;
    return &open_devices
                ->transports[runtime][device - open_devices->catalog.runtimes[runtime].devices];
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
static size_t deal(DeviceShare *members, size_t count, const Ranks *ranks) {
    size_t dealt = 0;
    for (size_t i = (size_t)ranks->node_rank % count; i < count; i += (size_t)ranks->node_size)
        members[dealt++] = members[i];
    return dealt;
}

size_t open_devices_choose(OpenDevices *open_devices, const RunOptions *options, const Ranks *ranks,
                           DeviceShare *members, Log *log) {
    const Device *chosen[MAX_DEVICES];
    size_t count =
        (size_t)devices_choose(&open_devices->catalog, options, ranks->node_rank, chosen, log);
    if (count == 0 || !check_workload(&options->workload, count, log))
        return 0;
    bool fixed = count > 1 && options->workload.count > 0;
    int threads = options->cpu_threads ? options->cpu_threads : ranks->cores;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = fixed ? options->workload.values[i] : 0;
        if (!fixed || weight > 0)
            members[used++] = (DeviceShare){chosen[i], transport_slot(open_devices, chosen[i]),
                                            weight, open_devices, threads};
    }
    return used ? deal(members, used, ranks) : 0;
}

bool open_devices_fall_back(DeviceShare *member, const RunOptions *options) {
    bool named = options->runtime && strcmp(options->runtime, "auto") != 0;
    /* A user's own kernel or options are the likelier cause, and were meant for this compiler. */
    if (named || options->kernel_source || options->compiler_options)
        return false;
    OpenDevices *open_devices = member->open_devices;
    const Device *next =
        devices_fallback(&open_devices->catalog, member->device, options->precision);
    if (next)
        *member = (DeviceShare){next, transport_slot(open_devices, next), member->weight,
                                open_devices, member->threads};
    return next != NULL;
}

void open_devices_close(OpenDevices *open_devices) {
    for (int runtime = 0; runtime < RUNTIMES; runtime++)
        for (int i = 0; i < MAX_DEVICES; i++)
            if (open_devices->transports[runtime][i])
                transport_close(open_devices->transports[runtime][i]);
}
