/* The devices of all runtimes, their numbers in -L and -G, and the choice among them.
 *
 * Numbers start at 1: GPUs first (CUDA, HIP, OpenCL), then the CPU, then OpenCL's other devices.
 * A card that two runtimes see has one number, and runs on the first unless another is named. */
#ifndef TURBID_DEVICE_DEVICES_H
#define TURBID_DEVICE_DEVICES_H

#include "device/runtime.h"
#include "model/simulation.h"

enum { RUNTIMES = 4, MAX_DEVICES = 64 };

typedef struct {
    const Runtime *runtime;
    bool asked;
    int count;
    Device devices[MAX_DEVICES];
    int numbers[MAX_DEVICES];
    char reason[512]; /* why count is 0 */
    bool card_unused; /* a card is there, but lacks its software */
} RuntimeDevices;

/* What is known so far. All zeros is a valid start, and there is nothing to free. Keep it from one
 * run to the next: a runtime is started only when it is needed, and then once. */
typedef struct {
    RuntimeDevices runtimes[RUNTIMES]; /* cuda, hip, opencl, cpu */
    int numbered;                      /* the highest number given out */
    int steps;                         /* of the numbering, taken so far */
} DeviceCatalog;

/* Asks every runtime and numbers every device. */
void devices_list(DeviceCatalog *catalog);

/* Fills `chosen` (room for MAX_DEVICES) with pointers into the catalog, in the order typed after
 * -G, and returns how many; 0 with an error. Without -G it takes one device of the best or the
 * named runtime: the `turn`-th, counted round, so that ranks on one node take different cards. */
int devices_choose(DeviceCatalog *catalog, const RunOptions *options, int turn,
                   const Device **chosen, Log *log);

/* The same card under the next runtime that can run it, or NULL. */
const Device *devices_fallback(DeviceCatalog *catalog, const Device *device, Precision precision);

#endif
