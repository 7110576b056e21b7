#include "base/os/signals.h"

#include <stddef.h>

static const int stop_signals[STOP_SIGNALS] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGXCPU};

/* Global because a signal handler takes no argument. */
static void (*stop)(bool is_ctrl_c);

static void on_signal(int number) { stop(number == SIGINT); }

void catch_stop_signals(void (*on_stop)(bool is_ctrl_c)) {
    stop = on_stop;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, now;
    for (int i = 0; i < STOP_SIGNALS; i++)
        /* nohup ignores SIGHUP so that the run outlives its terminal. */
        if (stop_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &now) == 0 && now.sa_handler != SIG_IGN))
            (void)sigaction(stop_signals[i], &action, NULL);
    (void)signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then an ordinary write error */
}

void ignore_broken_pipes(void) { (void)signal(SIGPIPE, SIG_IGN); }

SignalHandlers signals_keep(void) {
    SignalHandlers kept = {0};
    for (int i = 0; i < STOP_SIGNALS; i++)
        (void)sigaction(stop_signals[i], NULL, &kept.actions[i]);
    return kept;
}

void signals_restore(const SignalHandlers *kept) {
    for (int i = 0; i < STOP_SIGNALS; i++) {
        /* LLVM's handlers ask for the alternate stack. One that does not is left alone: the
         * program itself may have set it meanwhile. */
        struct sigaction now;
        if (sigaction(stop_signals[i], NULL, &now) == 0 && (now.sa_flags & SA_ONSTACK))
            (void)sigaction(stop_signals[i], &kept->actions[i], NULL);
    }
}
