/* How the library reports: it never prints or exits. */
#ifndef TURBID_BASE_LOG_H
#define TURBID_BASE_LOG_H

#include "turbid.h"

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* One thread's error and its outlet for messages. All zeros is a silent log with no error. */
typedef struct {
    turbid_status status;
    char error[2048];
    bool strict; /* warnings are errors */
    turbid_message_fn *on_message;
    void *user;
} Log;

void log_error(Log *log, turbid_status status, const char *format, ...) PRINTF_LIKE(3, 4);
/* Records the error and is false, for `return fail(...)`. */
#define fail(log, ...) (log_error(log, __VA_ARGS__), false)
static inline bool all_well(const Log *log) { return log->status == TURBID_OK; }
/* Records a bad input unless there is an error already. Always false. */
bool complain(Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
/* False, with the warning as the error, when the log is strict. */
bool warn(Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
void notice(Log *log, const char *format, ...) PRINTF_LIKE(2, 3);

/* Zeroed memory, or NULL with an error that names `what` and the size. */
void *allocate(Log *log, size_t count, size_t size, const char *what);

#endif
