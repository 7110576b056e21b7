/* What the command says about itself. */

#include "cli/flags.h"
#include "turbid.h"

#include <stdio.h>
#include <string.h>

enum { HELP_INDENT = 30, HELP_WIDTH = 100 };

/* Prints a paragraph to the right of `column` characters that the line already holds. */
static void print_wrapped(int column, const char *text) {
    if (column >= HELP_INDENT) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int length = (int)strlen(text);
        if (length > HELP_WIDTH - HELP_INDENT) {
            length = HELP_WIDTH - HELP_INDENT;
            while (length > 1 && text[length] != ' ')
                length--;
        }
        printf("%*s%.*s\n", HELP_INDENT - column, "", length, text);
        text += length + (text[length] == ' ');
        column = 0;
    }
}

void print_help(void) {
    printf("Turbid %s: Monte Carlo transport of light in voxel volumes\n\n"
           "Usage: mcxcl -f input.json [flags]\n"
           "       mcxcl --bench cube60 -n 1e7\n"
           "       mcxcl --merge FILE... -s STEM\n\n"
           "A flag wins over the input file. Each flag and each value is a word of its own.\n"
           "A value in brackets is optional; a switch without one means 1.\n",
           turbid_version());
    for (FlagGroup group = 0; group < GROUPS; group++) {
        printf("\n%s:\n", GROUP_TITLES[group]);
        for (const Flag *flag = FLAGS; flag < FLAGS + FLAG_COUNT; flag++)
            if (flag->group == group)
                print_wrapped(printf("  %2s %s %s", flag->letter ? flag->letter : "", flag->name,
                                     flag->value),
                              flag->help);
    }
    printf("\nExit status:\n");
    for (size_t i = 0; i < EXIT_STATUS_COUNT; i++)
        printf("  %2d  %s\n", EXIT_STATUSES[i].status, EXIT_STATUSES[i].meaning);
}

/* Scripts that were written for MCX look for these labels. */
void print_version(void) {
    const char *version = turbid_version();
    int major_length = (int)strcspn(version, ".");
    const char *minor = version + major_length + 1;
    printf("MCX Revision:\tnone; this is Turbid, an independent implementation\n"
           "Version:\t%s\nMajor:\t%.*s\nMinor:\t%.*s\n",
           version, major_length, version, (int)strcspn(minor, "."), minor);
}

void print_benchmarks(void) {
    printf("Built-in benchmarks:\n");
    for (size_t i = 0; turbid_benchmark_name(i); i++)
        printf("\t%s\n", turbid_benchmark_name(i));
}
