#include "cli/flags.h"

#include "turbid.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <string.h>

/* The flags that set no key of the input, and second names. */
static const Flag OWN_FLAGS[] = {
    {GROUP_INPUT, "-f", "--input", TAKES_OPTIONAL, "[FILE]", DO_INPUT, NULL,
     "A JSON or legacy .inp file, JSON text, or - for standard input"},
    {GROUP_INPUT, "-Q", "--bench", TAKES_OPTIONAL, "[NAME]", DO_BENCHMARK, NULL,
     "A built-in benchmark; without a name, list them"},
    {GROUP_INPUT, "-j", "--json", TAKES_TEXT, "JSON", DO_JSON, NULL,
     "Keys to merge over the input; other flags win over them"},
    {GROUP_INPUT, "-P", "--shapes", TAKES_TEXT, "JSON", DO_SHAPES, NULL,
     "Paint {\"Shapes\": [...]} over the volume"},
    {GROUP_OUTPUT, "-M", "--dumpmask", TAKES_LEVEL, "[0|1|2]", DO_MASK, NULL,
     "Write labels and detector marks to STEM_vol; 1 then exits, 2 runs"},
    {GROUP_OUTPUT, NULL, "--dumpjson", TAKES_OPTIONAL, "[FILE]", DO_DUMP, NULL,
     "Print the resolved input, or write it to FILE, and exit; 2 or 3 leaves out -j, 0 runs as "
     "usual"},
    {GROUP_OUTPUT, "-l", "--log", TAKES_LEVEL, "[0|1]", DO_LOG, NULL,
     "Send the report to STEM.log (unnamed.log without -s)"},
    {GROUP_DEVICES, "-L", "--listgpu", TAKES_NOTHING, "", DO_LIST_DEVICES, NULL,
     "List the devices and exit"},
    {GROUP_DEVICES, "-I", "--printgpu", TAKES_NOTHING, "", DO_PRINT_DEVICES, NULL,
     "List the devices, then run"},
    {GROUP_DEVICES, NULL, "--selftest", TAKES_NOTHING, "", DO_SELFTEST, NULL,
     "Check the chosen devices against exact answers and exit"},
    {GROUP_BATCH, NULL, "--merge", TAKES_FILES, "FILE...", DO_MERGE, NULL,
     "Join shards into one result, named by -s"},
    {GROUP_TUNING, NULL, "--showkernel", TAKES_SWITCH, "[0|1]", DO_SHOW_KERNEL, NULL,
     "Print the kernel's source and exit"},
    {GROUP_INFORMATION, "-h", "--help", TAKES_NOTHING, "", DO_HELP, NULL,
     "Print this help and exit"},
    {GROUP_INFORMATION, "-v", "--version", TAKES_NOTHING, "", DO_VERSION, NULL,
     "Print the version and exit"},
    {GROUP_LEGACY, NULL, "--devicelist", TAKES_TEXT, "DEVICES", DO_SET, "Session.Devices",
     "The same as -G"},
    {GROUP_LEGACY, NULL, "--move", TAKES_SWITCH, "[0|1]", DO_ADD_COLUMNS, "Session.DoDCS",
     "The same as -m"},
    {GROUP_LEGACY, "-y", "--lang", TAKES_OPTIONAL, "[NAME]", DO_LANGUAGE, NULL,
     "No effect: messages are in English"},
    {GROUP_LEGACY, "-R", "--skipradius", TAKES_NUMBER, "R", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, "-p", "--printlen", TAKES_NUMBER, "N", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, NULL, "--atomic", TAKES_SWITCH, "[0|1]", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, NULL, "--internalsrc", TAKES_SWITCH, "[0|1]", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, NULL, "--reflectin", TAKES_SWITCH, "[0|1]", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, NULL, "--faststep", TAKES_SWITCH, "[0|1]", DO_SET, NULL, "No effect"},
    {GROUP_LEGACY, "-i", "--interactive", TAKES_NOTHING, "", DO_REFUSE, NULL,
     "There are no prompts: put the answers in a .inp file and pass it with -f"},
    {GROUP_LEGACY, "-N", "--net", TAKES_OPTIONAL, "[NAME]", DO_REFUSE, NULL,
     "There is no network client: download the input and pass it with -f"},
};

/* The flags that do more than to set their key. */
static const struct {
    const char *name;
    FlagValue takes;
    FlagAction action;
} SPECIAL_FLAGS[] = {
    {"--root", TAKES_TEXT, DO_ROOT},
    {"--srcfrom0", TAKES_SWITCH, DO_ORIGIN},
    {"--seed", TAKES_CODE, DO_SEED},
    {"--saveref", TAKES_SWITCH, DO_SET}, /* unlike its key, it takes 2 for 1 */
    {"--saveexit", TAKES_SWITCH, DO_ADD_COLUMNS},
    {"--momentum", TAKES_SWITCH, DO_ADD_COLUMNS},
    {"--kernel", TAKES_CODE, DO_KERNEL},
    {"--compileropt", TAKES_TEXT, DO_COMPILER_OPTION},
};

Flag FLAGS[MOST_FLAGS];
size_t FLAG_COUNT;

static const char *text_of(const cJSON *row, const char *name) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(row, name));
}

static FlagValue value_for(const char *type) {
    static const struct {
        const char *type;
        FlagValue takes;
    } kinds[] = {{"switch", TAKES_SWITCH}, {"level", TAKES_LEVEL}, {"integer", TAKES_NUMBER},
                 {"real", TAKES_NUMBER},   {"choice", TAKES_CODE}, {"letters", TAKES_CODE},
                 {"reals", TAKES_NUMBERS}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(type, kinds[i].type) == 0)
            return kinds[i].takes;
    return TAKES_TEXT;
}

/* A default of 0 or off goes without saying. */
static const char *help_with_default(cJSON *row) {
    const cJSON *usual = cJSON_GetObjectItem(row, "default");
    const char *help = text_of(row, "help");
    char text[512];
    if (cJSON_IsString(usual))
        snprintf(text, sizeof text, "%s (default %s)", help, usual->valuestring);
    else if (usual && usual->valueint > 0)
        snprintf(text, sizeof text, "%s (default %.15g)", help,
                 cJSON_IsTrue(usual) ? 1 : usual->valuedouble);
    else
        return help;
    return cJSON_AddStringToObject(row, "flag_help", text) ? text_of(row, "flag_help") : help;
}

static Flag flag_of(cJSON *row) {
    static const char *const topics[] = {"input",   "physics", "output", "detection",
                                         "devices", "batch",   "tuning"}; /* as in FlagGroup */
    Flag flag = {.letter = text_of(row, "flag_letter"),
                 .name = text_of(row, "flag"),
                 .takes = value_for(text_of(row, "type")),
                 .value = text_of(row, "flag_value"),
                 .action = DO_SET,
                 .key = text_of(row, "path"),
                 .help = help_with_default(row)};
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++)
        if (strcmp(topics[i], text_of(row, "flag_topic")) == 0)
            flag.group = (FlagGroup)i;
    for (size_t i = 0; i < sizeof SPECIAL_FLAGS / sizeof *SPECIAL_FLAGS; i++) {
        if (strcmp(SPECIAL_FLAGS[i].name, flag.name) == 0) {
            flag.takes = SPECIAL_FLAGS[i].takes;
            flag.action = SPECIAL_FLAGS[i].action;
        }
    }
    return flag;
}

static void add_own_flags(bool of_the_input) {
    for (size_t i = 0; i < sizeof OWN_FLAGS / sizeof *OWN_FLAGS && FLAG_COUNT < MOST_FLAGS; i++)
        if ((OWN_FLAGS[i].group == GROUP_INPUT) == of_the_input)
            FLAGS[FLAG_COUNT++] = OWN_FLAGS[i];
}

bool load_flags(void) {
    static cJSON *keys; /* the flags' texts lie in it */
    if (keys)
        return true;
    char *text = turbid_input_keys();
    keys = cJSON_Parse(text);
    turbid_text_free(text);
    if (!keys)
        return false;
    add_own_flags(true);
    for (cJSON *row = keys->child; row && FLAG_COUNT < MOST_FLAGS; row = row->next)
        if (text_of(row, "flag"))
            FLAGS[FLAG_COUNT++] = flag_of(row);
    add_own_flags(false);
    return true;
}

const char *const GROUP_TITLES[GROUPS] = {
    [GROUP_INPUT] = "Input",
    [GROUP_PHYSICS] = "Photons and physics",
    [GROUP_OUTPUT] = "Output",
    [GROUP_DETECTION] = "Detected photons",
    [GROUP_DEVICES] = "Devices",
    [GROUP_BATCH] = "Batch jobs and error bars",
    [GROUP_TUNING] = "Tuning and the kernel",
    [GROUP_INFORMATION] = "Information",
    [GROUP_LEGACY] = "Recognised for MCX scripts",
};

const ExitStatus EXIT_STATUSES[] = {
    {TURBID_OK, "Success"},
    {TURBID_BAD_INPUT, "A value, key or combination cannot be run"},
    {TURBID_BAD_SYNTAX, "The command line or a file cannot be parsed"},
    {TURBID_FILE_ERROR, "A file cannot be found, read or written"},
    {TURBID_NO_DEVICE, "The runtime or device that was asked for is absent"},
    {TURBID_DEVICE_ERROR, "A device or its compiler failed"},
    {TURBID_NO_MEMORY, "Not enough memory"},
    {EXIT_SELFTEST_FAILED, "The self-test failed"},
    {EXIT_STOPPED, "Stopped by a signal such as SIGINT or SIGTERM; --resume carries on"},
};
const size_t EXIT_STATUS_COUNT = sizeof EXIT_STATUSES / sizeof *EXIT_STATUSES;

const Flag *find_flag(const char *word) {
    for (const Flag *flag = FLAGS; flag < FLAGS + FLAG_COUNT; flag++)
        if (strcmp(word, flag->name) == 0 || (flag->letter && strcmp(word, flag->letter) == 0))
            return flag;
    return NULL;
}
