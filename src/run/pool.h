/* The devices that a context has found and opened. They stay open from run to run, with their
 * compiled kernels. */
#ifndef TURBID_RUN_POOL_H
#define TURBID_RUN_POOL_H

#include "run/crew.h"
#include "run/team.h"
#include "runtime/devices.h"

/* All zeros is a valid start. */
struct Pool {
    DeviceCatalog catalog;
    Engine *engines[RUNTIMES][MAX_DEVICES]; /* laid out like the catalog */
};

/* Fills `members` (room for MAX_DEVICES) with this rank's devices and returns how many; 0 with an
 * error. */
size_t pool_choose(Pool *pool, const Execution *execution, const Team *team, Member *members,
                   Log *log);
/* Moves a member to its card's next runtime. False if the input rules that out or there is none. */
bool pool_fall_back(Member *member, const Execution *execution);
void pool_close(Pool *pool);

#endif
