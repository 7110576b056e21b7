#include "cli/signals.h"

#include "base/os/machine.h"
#include "base/os/signals.h"
#include "cli/flags.h"

#include <stdatomic.h>
#include <stdlib.h>

/* These are global because a signal handler takes no argument. Any thread may run it. */
static atomic_bool deferring, requested;
static atomic_llong interrupted_ms;

static void on_stop(bool is_ctrl_c) {
    requested = true;
    if (!deferring)
        _Exit(EXIT_STOPPED);
    if (!is_ctrl_c)
        return;
    /* Wrappers such as timeout(1) pass on a signal that the process has had already, so only a
     * signal that comes some time later counts as a second request. */
    long long now = (long long)now_ms(), first = 0;
    if (!atomic_compare_exchange_strong(&interrupted_ms, &first, now) && now - first > 500)
        _Exit(EXIT_STOPPED);
}

void signals_install(void) { catch_stop_signals(on_stop); }

void signals_defer(void) {
    deferring = true;
    ignore_broken_pipes(); /* `mcxcl ... | head` must not lose the result */
}

void signals_stop_at_once(void) {
    deferring = false;
    if (requested)
        _Exit(EXIT_STOPPED);
}

bool stop_requested(void) { return requested; }
