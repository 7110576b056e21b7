#include "cli/cli.h"

#include "base/os/machine.h"

#include <stdio.h>

int main(int argc, char **argv) {
    prepare_command(&argc, &argv);
    turbid_context *context = turbid_context_new();
    if (!context) {
        fputs("mcxcl: not enough memory\n", stderr);
        return TURBID_NO_MEMORY;
    }
    int status = cli_main(argc, argv, context, false);
    turbid_context_free(context);
    return status;
}
