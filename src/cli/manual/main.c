/* Prints the manual page mcxcl(1), in roff, from the table of flags. */
#include "cli/flags.h"

#include <stdio.h>

static void print_escaped(const char *text) {
    for (; *text; text++) {
        if (*text == '-')
            putchar('\\');
        putchar(*text);
    }
}

static void print_flag(const Flag *flag) {
    printf(".TP\n\\fB");
    if (flag->letter) {
        print_escaped(flag->letter);
        printf("\\fR, \\fB");
    }
    print_escaped(flag->name);
    printf(" \\fI%s\\fR\n", flag->value);
    print_escaped(flag->help);
    printf(".\n");
    if (flag->key)
        printf("JSON key: \\fB%s\\fR.\n", flag->key);
}

int main(void) {
    if (!load_flags())
        return 1;
    printf(".TH MCXCL 1 \"\" \"Turbid " TURBID_VERSION "\"\n"
           ".SH NAME\n"
           "mcxcl \\- Monte Carlo transport of light in voxel volumes\n"
           ".SH SYNOPSIS\n"
           "\\fBmcxcl \\-f\\fR \\fIinput.json\\fR [\\fIflags\\fR]\n.br\n"
           "\\fBmcxcl \\-\\-bench\\fR \\fIname\\fR [\\fIflags\\fR]\n.br\n"
           "\\fBmcxcl \\-\\-merge\\fR \\fIfile\\fR... \\fB\\-s\\fR \\fIstem\\fR\n"
           ".SH DESCRIPTION\n"
           "Turbid simulates light in tissue on GPUs and CPUs.\n"
           "It reads the input files and flags of MCX and MCX\\-CL.\n"
           "A flag wins over the input file.\n"
           "Each flag and each value is a word of its own.\n"
           "A value in brackets is optional; a switch without one means 1.\n"
           ".SH OPTIONS\n");
    for (FlagGroup group = 0; group < GROUPS; group++) {
        printf(".SS %s\n", GROUP_TITLES[group]);
        for (const Flag *flag = FLAGS; flag < FLAGS + FLAG_COUNT; flag++)
            if (flag->group == group)
                print_flag(flag);
    }
    printf(".SH EXIT STATUS\n");
    for (size_t i = 0; i < EXIT_STATUS_COUNT; i++) {
        printf(".TP\n.B %d\n", EXIT_STATUSES[i].status);
        print_escaped(EXIT_STATUSES[i].meaning);
        printf(".\n");
    }
    printf(".SH ENVIRONMENT\n"
           ".TP\n.B MCXCL_OUTPUT_FORMAT\n"
           "The output format when neither the input nor \\-F names one.\n"
           ".TP\n.B TURBID_CACHE_DIR\n"
           "Where compiled kernels are kept.\n"
           ".TP\n.B NO_COLOR\n"
           "Turns off colour on a terminal.\n");
    return fflush(stdout) != 0;
}
