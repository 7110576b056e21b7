/* The ways in which a process is asked to stop. */
#ifndef TURBID_BASE_OS_SIGNALS_H
#define TURBID_BASE_OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* For a command: SIGINT, SIGTERM, SIGUSR1, SIGHUP and SIGXCPU, or Windows' console events, call
 * `on_stop`, on any thread and under the rules of a signal handler. */
void catch_stop_signals(void (*on_stop)(bool is_ctrl_c));
/* Writing to a pipe that its reader has left is then an ordinary error. */
void ignore_broken_pipes(void);

/* A compiler built on LLVM takes over those signals when it first runs, and swallows SIGUSR1,
 * with which a scheduler asks for a checkpoint. */
enum { STOP_SIGNALS = 5 };
typedef struct {
#ifdef _WIN32
    char none;
#else
    struct sigaction actions[STOP_SIGNALS];
#endif
} SignalHandlers;

SignalHandlers signals_keep(void);
void signals_restore(const SignalHandlers *kept);

#endif
