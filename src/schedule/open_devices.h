/* The devices that a context has found and opened. They stay open from run to run, with their
 * compiled kernels. */
#ifndef TURBID_SCHEDULE_OPEN_DEVICES_H
#define TURBID_SCHEDULE_OPEN_DEVICES_H

#include "device/devices.h"
#include "schedule/dispatcher.h"
#include "schedule/ranks.h"

/* All zeros is a valid start. */
struct OpenDevices {
    DeviceCatalog catalog;
    Transport *transports[RUNTIMES][MAX_DEVICES]; /* laid out like the catalog */
};

/* Fills `members` (room for MAX_DEVICES) with this rank's devices and returns how many; 0 with an
 * error. */
size_t open_devices_choose(OpenDevices *open_devices, const RunOptions *options, const Ranks *ranks,
                           DeviceShare *members, Log *log);
/* Moves a member to its card's next runtime. False if the input rules that out or there is none. */
bool open_devices_fall_back(DeviceShare *member, const RunOptions *options);
void open_devices_close(OpenDevices *open_devices);

#endif
