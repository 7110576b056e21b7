/* The devices that a context has found and opened. They stay open from run to run, with their
 * compiled kernels. */
#ifndef TURBID_RUN_POOL_H
#define TURBID_RUN_POOL_H

#include "run/crew.h"
#include "run/team.h"
#include "runtime/devices.h"

/* All zeros is a valid start. */
typedef struct {
    DeviceCatalog catalog;
    Engine *engines[RUNTIMES][MAX_DEVICES]; /* laid out like the catalog */
} Pool;

/* Fills `members` (room for MAX_DEVICES) with this rank's devices and returns how many; 0 with an
 * error. */
size_t pool_choose(Pool *pool, const Execution *execution, const Team *team, Member *members,
                   Log *log);
void pool_close(Pool *pool);

#endif
