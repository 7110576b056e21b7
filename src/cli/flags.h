/* The flags: the command's own, and those of the library's keys. Parsing, --help and the manual
 * page all read this one list. */
#ifndef TURBID_CLI_FLAGS_H
#define TURBID_CLI_FLAGS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    GROUP_INPUT,
    GROUP_PHYSICS,
    GROUP_OUTPUT,
    GROUP_DETECTION,
    GROUP_DEVICES,
    GROUP_BATCH,
    GROUP_TUNING,
    GROUP_INFORMATION,
    GROUP_LEGACY,
    GROUPS
} FlagGroup;

/* Which word a flag takes after it, and what that becomes. */
typedef enum {
    TAKES_NOTHING,
    TAKES_SWITCH,   /* the next word if it starts with a digit, otherwise 1: true or false */
    TAKES_LEVEL,    /* likewise, kept as a number */
    TAKES_NUMBER,   /* always the next word, even if it starts with `-` */
    TAKES_TEXT,     /* likewise */
    TAKES_CODE,     /* likewise: a number if it reads as one, otherwise text */
    TAKES_NUMBERS,  /* likewise: a list */
    TAKES_OPTIONAL, /* the next word, unless it is a flag */
    TAKES_FILES     /* every word up to the next flag */
} FlagValue;

typedef enum {
    DO_SET, /* overrides the key, or has no effect if there is none */
    DO_INPUT,
    DO_BENCHMARK,
    DO_JSON,
    DO_SHAPES,
    DO_ROOT,
    DO_ORIGIN,
    DO_SEED,
    DO_ADD_COLUMNS,
    DO_KERNEL,
    DO_COMPILER_OPTION,
    DO_MASK,
    DO_DUMP,
    DO_LOG,
    DO_MERGE,
    DO_SELFTEST,
    DO_HELP,
    DO_VERSION,
    DO_LIST_DEVICES,
    DO_PRINT_DEVICES,
    DO_SHOW_KERNEL,
    DO_LANGUAGE,
    DO_REFUSE
} FlagAction;

typedef struct {
    FlagGroup group;
    const char *letter; /* "-n", or NULL */
    const char *name;   /* "--photon" */
    FlagValue takes;
    const char *value; /* as the help shows it */
    FlagAction action;
    const char *key; /* the JSON key that it overrides, or NULL */
    const char *help;
} Flag;

enum { MOST_FLAGS = 256 };

/* Fills FLAGS, once. False when out of memory. */
bool load_flags(void);

extern Flag FLAGS[MOST_FLAGS];
extern size_t FLAG_COUNT;
extern const char *const GROUP_TITLES[GROUPS];

/* Lower statuses are the values of turbid_status. Schedulers know 75 as "try again later". */
enum { EXIT_SELFTEST_FAILED = 7, EXIT_STOPPED = 75 };

typedef struct {
    int status;
    const char *meaning;
} ExitStatus;

extern const ExitStatus EXIT_STATUSES[];
extern const size_t EXIT_STATUS_COUNT;

/* By letter or by name; NULL if there is none. */
const Flag *find_flag(const char *word);

void print_help(void);
void print_version(void);
void print_benchmarks(void);

#endif
