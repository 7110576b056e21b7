/* A command line, parsed. Flags that describe the simulation become one JSON override. */
#ifndef TURBID_CLI_COMMAND_H
#define TURBID_CLI_COMMAND_H

#include <cjson/cJSON.h>
#include <stdbool.h>

typedef enum {
    TASK_RUN,
    TASK_MERGE,
    TASK_SELFTEST,
    TASK_HELP, /* this one and those after it only print information */
    TASK_VERSION,
    TASK_LIST_DEVICES,
    TASK_LIST_BENCHMARKS,
    TASK_LIST_LANGUAGES,
    TASK_SHOW_KERNEL
} Task;

typedef enum { MASK_NONE, MASK_ONLY, MASK_THEN_RUN } MaskDump;

enum { MAX_IGNORED = 16 };

/* Text points into argv. */
typedef struct {
    Task task;
    const char *input; /* a path, JSON text or "-"; NULL if not given */
    const char *benchmark;
    const char *json;   /* -j */
    const char *shapes; /* -P */
    cJSON *overrides;
    char *overrides_json; /* the same, as text */

    const char *const *shards; /* --merge */
    int shard_count;
    const char *dump; /* where --dumpjson goes: "-", a path or NULL */
    bool dump_without_json;
    MaskDump mask;
    bool print_devices;
    bool log_to_file;
    bool detection_implied; /* by -x or -m, and not set by -d */

    char ignored[MAX_IGNORED][320]; /* a warning for each of the first things without effect */
    int ignored_count;
    char error[512];
} Command;

/* `words` are the arguments without the program's name. False, with `error`, if they make no
 * sense. Either way the command must be freed. */
bool command_parse(Command *command, int count, const char *const *words);
void command_free(Command *command);

/* What the flags gave a key such as "Session.ID"; NULL if nothing. */
const cJSON *command_override(const Command *command, const char *key);
/* Takes a key out of the overrides again. */
void command_withdraw(Command *command, const char *key);

#endif
