#include "cli/command.h"

#include "cli/flags.h"
#include "turbid.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void set_error(Command *command, const char *format,
                                                            ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command->error, sizeof command->error, format, arguments);
    va_end(arguments);
}
#define refuse(command, ...) (set_error(command, __VA_ARGS__), false)

static void note_ignored(Command *command, const char *word, const char *why) {
    if (command->ignored_count < MAX_IGNORED)
        snprintf(command->ignored[command->ignored_count++], sizeof *command->ignored,
                 "\"%.200s\" was ignored: %s", word, why);
}

/* ---- Words to JSON values ---- */

/* A finite decimal number that fills the first `length` characters. */
static bool read_number(const char *text, size_t length, double *number) {
    char *end;
    *number = strtod(text, &end);
    return length > 0 && strspn(text, "0123456789+-.eE") >= length && end == text + length &&
           isfinite(*number);
}

/* cJSON's own printing may change the last bit. */
static cJSON *exact_number(double number) {
    char text[32];
    snprintf(text, sizeof text, "%.17g", number);
    cJSON *item = cJSON_CreateRaw(text);
    if (item)
        item->valuedouble = number;
    return item;
}

static cJSON *read_numbers(const char *word) {
    static const char separators[] = ",; ";
    cJSON *list = cJSON_CreateArray();
    while (*(word += strspn(word, separators))) {
        size_t length = strcspn(word, separators);
        double number;
        if (!read_number(word, length, &number)) {
            cJSON_Delete(list);
            return NULL;
        }
        cJSON_AddItemToArray(list, exact_number(number));
        word += length;
    }
    return list;
}

/* NULL if the word is not of the kind that the flag takes. */
static cJSON *read_value(FlagValue takes, const char *word) {
    double number;
    bool numeric = read_number(word, strlen(word), &number);
    bool whole = numeric && number == floor(number);
    switch (takes) {
    case TAKES_SWITCH:
        return whole ? cJSON_CreateBool(number != 0) : NULL;
    case TAKES_LEVEL:
        return whole ? exact_number(number) : NULL;
    case TAKES_NUMBER:
        return numeric ? exact_number(number) : NULL;
    case TAKES_CODE:
        return numeric ? exact_number(number) : cJSON_CreateString(word);
    case TAKES_NUMBERS:
        return read_numbers(word);
    default:
        return cJSON_CreateString(word);
    }
}

/* ---- The override ---- */

/* The object that holds a dotted key, which is left pointing at its last part. */
static cJSON *section_of(cJSON *object, const char **key, bool create) {
    for (const char *dot; (dot = strchr(*key, '.')); *key = dot + 1) {
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)(dot - *key), *key);
        cJSON *section = cJSON_GetObjectItem(object, name);
        object = section || !create ? section : cJSON_AddObjectToObject(object, name);
    }
    return object;
}

const cJSON *command_override(const Command *command, const char *key) {
    const cJSON *section = section_of(command->overrides, &key, false);
    return cJSON_GetObjectItem(section, key);
}

static void unset(Command *command, const char *key) {
    cJSON *section = section_of(command->overrides, &key, false);
    cJSON_DeleteItemFromObject(section, key);
}

void command_withdraw(Command *command, const char *key) {
    unset(command, key);
    /* The text only gets shorter, by more than the slack that cJSON asks for. */
    cJSON_PrintPreallocated(command->overrides, command->overrides_json,
                            (int)strlen(command->overrides_json) + 1, false);
}

/* Takes over `value`. */
static bool put(Command *command, const char *key, cJSON *value) {
    unset(command, key);
    cJSON *section = section_of(command->overrides, &key, true);
    if (cJSON_AddItemToObject(section, key, value))
        return true;
    cJSON_Delete(value);
    return refuse(command, "not enough memory for the command line");
}

static bool set(Command *command, const char *key, const cJSON *value) {
    return put(command, key, cJSON_Duplicate(value, true));
}

static bool append_text(Command *command, const char *key, const char *text) {
    const char *earlier = cJSON_GetStringValue(command_override(command, key));
    if (!earlier)
        return put(command, key, cJSON_CreateString(text));
    char *joined;
    if (asprintf(&joined, "%s %s", earlier, text) < 0)
        return put(command, key, NULL);
    bool ok = put(command, key, cJSON_CreateString(joined));
    free(joined);
    return ok;
}

/* ---- What each flag does ---- */

static bool turn_detection_on(Command *command) {
    const cJSON *level = command_override(command, "Session.DoPartialPath");
    if (level && level->valuedouble != 0)
        return true;
    command->detection_implied = true;
    return put(command, "Session.DoPartialPath", exact_number(1));
}

static bool choose_dump(Command *command, const char *word) {
    bool level = word && word[0] >= '0' && word[0] <= '3' && !word[1];
    command->dump = word && !level ? word : "-";
    command->dump_without_json = level && word[0] >= '2';
    if (level && word[0] == '0')
        command->dump = NULL;
    return true;
}

static bool take_fragment(Command *command, const Flag *flag, const char **fragment,
                          const char *word) {
    if (*fragment)
        return refuse(command, "%s is given twice; join the two in one", flag->letter);
    *fragment = word;
    return true;
}

/* A request for information wins over work, wherever it stands. */
static bool choose_task(Command *command, Task task) {
    if (command->task < TASK_HELP)
        command->task = task;
    return true;
}

/* `word` is NULL when an optional value was left out. */
static bool apply(Command *command, const Flag *flag, const char *word, const cJSON *value) {
    switch (flag->action) {
    case DO_SET:
        command->detection_implied &= strcmp(flag->name, "--savedet") != 0;
        return !flag->key || set(command, flag->key, value);
    case DO_INPUT:
        command->input = word ? word : "-";
        return true;
    case DO_BENCHMARK:
        command->benchmark = word;
        return word || choose_task(command, TASK_LIST_BENCHMARKS);
    case DO_JSON:
        return take_fragment(command, flag, &command->json, word);
    case DO_SHAPES:
        return take_fragment(command, flag, &command->shapes, word);
    case DO_ROOT:
        return set(command, flag->key, value) && set(command, "Domain.VolumeRoot", value);
    case DO_ORIGIN: /* in MCX, -z 0 cannot undo the input's OriginType */
        unset(command, flag->key);
        return cJSON_IsFalse(value) || put(command, flag->key, exact_number(1));
    case DO_SEED:
        if (cJSON_IsString(value))
            return set(command, "Session.ReplayFile", value);
        /* Null removes the input's file, which would otherwise win over the seed. */
        return put(command, "Session.ReplayFile", cJSON_CreateNull()) &&
               set(command, flag->key, value);
    case DO_ADD_COLUMNS:
        return set(command, flag->key, value) &&
               (cJSON_IsFalse(value) || turn_detection_on(command));
    case DO_KERNEL: /* -k is the kernel in MCX-CL and the void time in MCX */
        return set(command, cJSON_IsString(value) ? flag->key : "Session.VoidTime", value);
    case DO_COMPILER_OPTION:
        return append_text(command, flag->key, value->valuestring);
    case DO_MASK:
        if (value->valuedouble > MASK_THEN_RUN)
            return refuse(command, "%s is %s; it must be 0, 1 or 2", flag->name, word);
        command->mask = (MaskDump)value->valuedouble;
        return true;
    case DO_DUMP:
        return choose_dump(command, word);
    case DO_LOG:
        command->log_to_file = value->valuedouble != 0;
        return true;
    case DO_MERGE:
        return choose_task(command, TASK_MERGE);
    case DO_SELFTEST:
        return choose_task(command, TASK_SELFTEST);
    case DO_HELP:
        return choose_task(command, TASK_HELP);
    case DO_VERSION:
        return choose_task(command, TASK_VERSION);
    case DO_LIST_DEVICES:
        return choose_task(command, TASK_LIST_DEVICES);
    case DO_PRINT_DEVICES:
        command->print_devices = true;
        return true;
    case DO_SHOW_KERNEL:
        return cJSON_IsFalse(value) || choose_task(command, TASK_SHOW_KERNEL);
    case DO_LANGUAGE:
        return word || choose_task(command, TASK_LIST_LANGUAGES);
    case DO_REFUSE:
        break;
    }
    return refuse(command, "%s: %s", flag->name, flag->help);
}

/* ---- The words ---- */

static bool looks_like_flag(const char *word) { return word[0] == '-' && word[1]; }

/* Word processors and PDF files turn hyphens into the dashes U+2010 to U+2015, or U+2212. */
static bool starts_with_dash(const char *word) {
    const unsigned char *byte = (const unsigned char *)word;
    return byte[0] == 0xe2 && ((byte[1] == 0x80 && byte[2] >= 0x90 && byte[2] <= 0x95) ||
                               (byte[1] == 0x88 && byte[2] == 0x92));
}

/* The long flag that a word was most likely meant to be, without its dashes. */
static const char *similar_flag(const char *word) {
    const char *names[MOST_FLAGS + 1] = {0};
    for (size_t i = 0; i < FLAG_COUNT; i++)
        names[i] = FLAGS[i].name + 2;
    return turbid_nearest_name(word + strspn(word, "-"), names);
}

static bool refuse_unknown(Command *command, const char *word) {
    char start[32];
    int length = word[1] == '-' ? (int)strcspn(word, "= ") : 2;
    snprintf(start, sizeof start, "%.*s", length, word);
    const char *similar = similar_flag(word);
    bool joined =
        find_flag(start) && (word[1] == '-' || !similar || !isalpha((unsigned char)word[2]));
    if (joined)
        return refuse(command, "unknown flag %.200s; write %s and its value as separate words",
                      word, start);
    if (similar)
        return refuse(command, "unknown flag %.200s; did you mean --%s?", word, similar);
    return refuse(command, "unknown flag %.200s; --help lists the flags", word);
}

/* How many of the `count` words that follow a flag are its own. */
static int words_taken(FlagValue takes, int count, const char *const *words) {
    int taken = 0;
    switch (takes) {
    case TAKES_NOTHING:
        return 0;
    case TAKES_SWITCH:
    case TAKES_LEVEL:
        return count > 0 && isdigit((unsigned char)words[0][0]);
    case TAKES_OPTIONAL:
        return count > 0 && !looks_like_flag(words[0]);
    case TAKES_FILES:
        while (taken < count && !looks_like_flag(words[taken]))
            taken++;
        return taken;
    default:
        return count > 0;
    }
}

static bool parse_flag(Command *command, const Flag *flag, int taken, const char *const *words) {
    bool is_switch = flag->takes == TAKES_SWITCH || flag->takes == TAKES_LEVEL;
    if (!taken && !is_switch && flag->takes != TAKES_NOTHING && flag->takes != TAKES_OPTIONAL)
        return refuse(command, "%s needs a value: %s %s", words[0], words[0], flag->value);
    if (flag->takes == TAKES_FILES) {
        command->shards = words + 1;
        command->shard_count = taken;
    }
    const char *word = taken ? words[1] : is_switch ? "1" : NULL;
    cJSON *value = read_value(flag->takes, word ? word : "");
    if (!value)
        return refuse(command, "%s is \"%.200s\"; it must be %s", words[0], taken ? words[1] : "",
                      is_switch                      ? "a whole number, such as 0 or 1"
                      : flag->takes == TAKES_NUMBERS ? "numbers with commas between them"
                                                     : "a number, such as 10, 0.5 or 1e6");
    /* Often a shell variable that was never set. It must not erase the input's key, and a run
     * without it would be another run, unless it only names or places the work. */
    bool blank = word && !*word && flag->key && flag->action != DO_COMPILER_OPTION;
    bool harmless = flag->action == DO_ROOT || flag->group == GROUP_DEVICES;
    if (blank && harmless)
        note_ignored(command, words[0], "its value is empty");
    bool ok = blank ? harmless || refuse(command, "the value of %s is empty", words[0])
                    : apply(command, flag, word, value);
    cJSON_Delete(value);
    return ok;
}

static bool check_combination(Command *command) {
    if (command->task == TASK_RUN && command->input && command->benchmark)
        return refuse(command, "-f and --bench both name the input; give one of them");
    bool has_input = command->input || command->benchmark || command->json || command->shapes;
    if (command->task == TASK_RUN && command->dump && command->mask)
        note_ignored(command, "-M", "--dumpjson exits before the mask is written");
    if (command->task == TASK_MERGE && (has_input || command->dump || command->mask))
        return refuse(command, "--merge takes its input from the shards, so it cannot be "
                               "combined with -f, --bench, -j, -P, -M or --dumpjson");
    if (command->task == TASK_SELFTEST &&
        (has_input || command->dump || command->mask || command->shards))
        return refuse(command, "--selftest runs its own cases and exits, so it cannot be "
                               "combined with -f, --bench, -j, -P, -M, --dumpjson or --merge");
    return true;
}

bool command_parse(Command *command, int count, const char *const *words) {
    *command = (Command){.task = count ? TASK_RUN : TASK_HELP, .overrides = cJSON_CreateObject()};
    if (!load_flags())
        return refuse(command, "not enough memory for the command line");
    for (int i = 0; i < count; i++) {
        if (starts_with_dash(words[i]))
            return refuse(command, "%.200s starts with a typographic dash; type it again with -",
                          words[i]);
        if (!*words[i]) /* a shell variable that holds no further flags */
            continue;
        if (!looks_like_flag(words[i]))
            return refuse(command, "\"%.200s\" is neither a flag nor a flag's value; %s", words[i],
                          i ? "a value is one word, and a switch takes 0 or 1"
                            : "give an input as -f FILE");
        const Flag *flag = find_flag(words[i]);
        if (!flag)
            return refuse_unknown(command, words[i]);
        int taken = words_taken(flag->takes, count - i - 1, words + i + 1);
        if (!parse_flag(command, flag, taken, words + i))
            return false;
        i += taken;
    }
    command->overrides_json = cJSON_PrintUnformatted(command->overrides);
    if (!command->overrides_json)
        return refuse(command, "not enough memory for the command line");
    return check_combination(command);
}

void command_free(Command *command) {
    cJSON_Delete(command->overrides);
    cJSON_free(command->overrides_json);
}
