#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void log_error(Log *log, turbid_status status, const char *format, ...) {
    /* The arguments may quote the error that this one replaces. */
    char text[sizeof log->error];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(log->error, text, strlen(text) + 1);
    log->status = status;
}

bool complain(Log *log, const char *format, ...) {
    if (!all_well(log))
        return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(log->error, sizeof log->error, format, arguments);
    va_end(arguments);
    log->status = TURBID_BAD_INPUT;
    return false;
}

bool warn(Log *log, const char *format, ...) {
    char text[sizeof log->error];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (log->strict)
        return fail(log, TURBID_BAD_INPUT, "%s (an error because of --strict)", text);
    if (log->on_message)
        log->on_message(log->user, TURBID_WARNING, text);
    return true;
}

void notice(Log *log, const char *format, ...) {
    char text[sizeof log->error];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (log->on_message)
        log->on_message(log->user, TURBID_NOTICE, text);
}

void *allocate(Log *log, size_t count, size_t size, const char *what) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        log_error(log, TURBID_NO_MEMORY, "out of memory: %s needs %.3g GB", what,
                  (double)count * (double)size / 1e9);
    return memory;
}
