#include "cli/signals.h"

#include "cli/flags.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* These are global because a signal handler takes no argument. Any thread may run it. */
static atomic_bool deferring, requested;
static atomic_llong interrupted_ms;

static void on_stop(int signal_number) {
    requested = true;
    if (!deferring)
        _exit(EXIT_STOPPED);
    if (signal_number != SIGINT)
        return;
    /* Wrappers such as timeout(1) pass on a signal that the process has had already, so only a
     * signal that comes some time later counts as a second request. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000, first_ms = 0;
    if (!atomic_compare_exchange_strong(&interrupted_ms, &first_ms, now_ms) &&
        now_ms - first_ms > 500)
        _exit(EXIT_STOPPED);
}

void signals_install(void) {
    struct sigaction action = {.sa_handler = on_stop, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGXCPU, &action, NULL);
    /* nohup ignores SIGHUP so that the run outlives its terminal. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then an ordinary write error */
}

void signals_defer(void) {
    deferring = true;
    signal(SIGPIPE, SIG_IGN); /* `mcxcl ... | head` must not lose the result */
}

void signals_stop_at_once(void) {
    deferring = false;
    if (requested)
        _exit(EXIT_STOPPED);
}

bool stop_requested(void) { return requested; }
