#include "cli/console.h"

#include "base/os/files.h"
#include "base/os/machine.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_WIDTH = 40 };

static bool is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return stream_is_terminal(stream) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool has_log(const Console *console) {
    return console->report != stdout && console->report != stderr;
}

Console console_new(bool errors_only) {
    bool terminal = is_terminal(stdout);
    return (Console){.report = stdout,
                     .errors_only = errors_only,
                     .bar_wanted = terminal,
                     .bar_on_terminal = terminal};
}

bool console_open_log(Console *console, const char *path) {
    FILE *log = open_path(path, "w");
    if (!log) {
        console_error(console, TURBID_FILE_ERROR, "cannot write the log %s: %s", path,
                      strerror(errno));
        return false;
    }
    console->report = log;
    fprintf(log, "Turbid %s\n", turbid_version()); /* by which a later run knows it for a log */
    return true;
}

/* The reader of a pipe may leave early on purpose. */
static bool lost_text(FILE *stream) {
    FileFacts facts;
    return (fflush(stream) != 0 || ferror(stream)) && stream_facts(stream, &facts) &&
           facts.kind != KIND_PIPE;
}

void console_close(Console *console) {
    bool logged = has_log(console), lost = lost_text(console->report);
    if (logged)
        lost |= fclose(console->report) != 0;
    console->report = stderr;
    if (lost)
        console_message(console, TURBID_WARNING,
                        logged ? "the log could not be written in full"
                               : "standard output could not be written in full");
}

/* ---- Messages ---- */

static void leave_bar(Console *console) {
    if (console->bar_visible)
        fputs(console->bar_on_terminal ? "\r\033[K" : "\n", stdout);
    console->bar_visible = false;
    fflush(stdout);
}

/* Messages quote the user's files, whose control characters must not drive the terminal. */
static void print_line(FILE *stream, const char *colour, const char *label, const char *text) {
    char *plain = strdup(text);
    for (char *c = plain; c && *c; c++)
        if ((unsigned char)*c < ' ' && *c != '\n' && *c != '\t')
            *c = '?';
    bool coloured = colour && is_terminal(stream) && !getenv("NO_COLOR");
    fprintf(stream, "%s%s%s%s\n", coloured ? colour : "", label, coloured ? "\033[0m" : "",
            plain ? plain : "not enough memory");
    fflush(stream);
    free(plain);
}

static void print_problem(Console *console, const char *colour, const char *label,
                          const char *text) {
    leave_bar(console);
    print_line(stderr, colour, label, text);
    if (has_log(console))
        print_line(console->report, NULL, label, text);
}

void console_message(void *user, turbid_level level, const char *text) {
    Console *console = user;
    if (console->errors_only)
        return;
    if (level == TURBID_WARNING) {
        print_problem(console, "\033[1;33m", "WARNING: ", text);
    } else {
        leave_bar(console);
        print_line(console->report, NULL, "", text);
    }
}

void console_error(Console *console, int status, const char *format, ...) {
    char label[32], text[4096];
    snprintf(label, sizeof label, "MCXCL ERROR(-%d): ", status); /* as MCX scripts expect */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_problem(console, "\033[1;31m", label, text);
}

/* ---- The progress bar ---- */

static void print_time_left(const Console *console, uint64_t done, uint64_t total) {
    double elapsed = 1e-3 * (now_ms() - console->first_ms);
    if (done <= console->first_done || done >= total || elapsed < 0.3)
        return;
    double seconds = elapsed * (double)(total - done) / (double)(done - console->first_done);
    if (seconds < 100)
        printf("  %.0f s left", seconds + 0.5);
    else if (seconds < 6000)
        printf("  %.0f min left", seconds / 60);
    else
        printf("  %.1f h left", seconds / 3600);
}

static void draw_bar(Console *console, uint64_t done, uint64_t total) {
    int percent = done < total ? (int)(100 * (double)done / (double)total) : 100;
    if (!console->bar_on_terminal && console->bar_visible && percent == console->bar_percent)
        return; /* a file grows with every redraw */
    char bar[BAR_WIDTH + 1] = "";
    int filled = percent * (BAR_WIDTH - 1) / 100;
    memset(bar, '=', filled);
    bar[filled] = '>';
    printf("%sProgress: [%-*s] %3d%%", console->bar_visible ? "\r" : "", BAR_WIDTH, bar, percent);
    print_time_left(console, done, total);
    if (console->bar_on_terminal)
        fputs("\033[K", stdout);
    fflush(stdout);
    console->bar_visible = true;
    console->bar_percent = percent;
}

void console_progress(Console *console, uint64_t done, uint64_t total) {
    if (!console->bar_wanted || console->errors_only)
        return;
    if (!console->first_done) {
        console->first_done = done;
        console->first_ms = now_ms();
    }
    draw_bar(console, done, total);
}

void console_finish_progress(Console *console) {
    console_progress(console, 1, 1);
    if (console->bar_visible)
        putchar('\n');
    console->bar_visible = false;
}
