/* The whole command, shared by mcxcl and mcxcl-mpi. */
#ifndef TURBID_CLI_CLI_H
#define TURBID_CLI_CLI_H

#include "turbid.h"

/* Returns the exit status. A follower (an MPI rank above 0) takes part in the run, prints only
 * errors and writes no file. */
int cli_main(int argc, char **argv, turbid_context *context, bool follower);

#endif
