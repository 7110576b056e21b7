/* What the command says about itself. */
#ifndef TURBID_CLI_HELP_H
#define TURBID_CLI_HELP_H

void print_help(void);
void print_version(void);
void print_benchmarks(void);

#endif
