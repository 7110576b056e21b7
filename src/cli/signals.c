#include "cli/signals.h"

#include "cli/flags.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* A handler can reach nothing but globals. Any thread may run it. */
static atomic_bool requested;
static atomic_llong interrupted_ms;

static void stop_now(int signal_number) {
    (void)signal_number;
    _exit(EXIT_STOPPED);
}

static void ask_to_stop(int signal_number) {
    requested = true;
    if (signal_number != SIGINT)
        return;
    /* Wrappers such as timeout(1) pass on a signal that the process has had already, so only one
     * that comes later is a person insisting. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000, first_ms = 0;
    if (!atomic_compare_exchange_strong(&interrupted_ms, &first_ms, now_ms) &&
        now_ms - first_ms > 500)
        stop_now(signal_number);
}

static void handle_stops(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
}

void signals_install(void) {
    handle_stops(stop_now);
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then an ordinary write error */
}

void signals_defer(void) {
    handle_stops(ask_to_stop);
    signal(SIGPIPE, SIG_IGN); /* `mcxcl ... | head` must not lose the result */
}

bool stop_requested(void) { return requested; }
