/* Where words go: the report to standard output or a log, problems to standard error. */
#ifndef TURBID_CLI_CONSOLE_H
#define TURBID_CLI_CONSOLE_H

#include "turbid.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *report; /* stdout, stderr (while stdout carries data), or the log of -l */
    bool errors_only;

    bool bar_wanted, bar_on_terminal, bar_visible;
    int bar_percent;
    /* The first sign of progress. Timing from it leaves out compilation and resumed photons. */
    double first_ms;
    uint64_t first_done;
} Console;

Console console_new(bool errors_only);
/* Sends the report to that file. */
bool console_open_log(Console *console, const char *path);
void console_close(Console *console);

/* A turbid_message_fn, whose `user` is the console. */
void console_message(void *user, turbid_level level, const char *text);
__attribute__((format(printf, 3, 4))) void console_error(Console *console, int status,
                                                         const char *format, ...);

void console_progress(Console *console, uint64_t done, uint64_t total);
void console_finish_progress(Console *console);

/* From turbid_result_summary. */
void report_result(FILE *out, const cJSON *summary);
/* From turbid_devices: every runtime, or only the one named. False if there is no such one. */
bool report_devices(FILE *out, const cJSON *listing, const char *only);

#endif
