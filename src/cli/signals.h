/* SIGINT, SIGTERM, SIGUSR1, SIGHUP and SIGXCPU stop the command. */
#ifndef TURBID_CLI_SIGNALS_H
#define TURBID_CLI_SIGNALS_H

#include <stdbool.h>

/* From now on they end the process at once, since there is nothing to save yet. */
void signals_install(void);
/* From now on they only ask. A second Ctrl-C still ends the process. */
void signals_defer(void);
/* Undoes signals_defer, and ends the process if one has asked meanwhile. */
void signals_stop_at_once(void);
bool stop_requested(void);

#endif
