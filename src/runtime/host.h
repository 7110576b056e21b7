/* Care of the host process that every vendor's runtime needs. */
#ifndef TURBID_RUNTIME_HOST_H
#define TURBID_RUNTIME_HOST_H

#include <signal.h>
#include <stddef.h>

/* A compiler built on LLVM takes over these signals when it first runs, and swallows SIGUSR1,
 * with which a scheduler asks for a checkpoint. */
enum { KEPT_SIGNALS = 4 };
typedef struct {
    struct sigaction actions[KEPT_SIGNALS];
} SignalHandlers;

SignalHandlers signals_keep(void);
void signals_restore(const SignalHandlers *kept);

/* For memory that a large read is about to overwrite. A driver's copy would fault fresh pages in
 * one by one, which takes longer than the transfer. */
void touch_pages(void *data, size_t bytes);

#endif
