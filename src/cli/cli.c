#include "cli/cli.h"

#include "base/os/files.h"
#include "base/os/machine.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/flags.h"
#include "cli/selftest.h"
#include "cli/signals.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    turbid_context *context;
    Command command;
    Console console;
    bool follower;
    bool named_mcx; /* callers of that program look for its files */
    bool warned;    /* of something on the command line */
    double start_ms;
    bool resuming;
    uint64_t earlier_photons; /* that a checkpoint holds already */
} Job;

/* Functions here return an exit status. */

/* Reports the library's error. It speaks of keys, so name the flag that the user typed. */
static int failure(Job *job) {
    const char *message = turbid_error_message(job->context);
    turbid_status status = turbid_error_status(job->context);
    if (status == TURBID_STOPPED) {
        console_message(&job->console, TURBID_WARNING, message);
        return EXIT_STOPPED;
    }
    for (const Flag *flag = FLAGS; flag < FLAGS + FLAG_COUNT; flag++) {
        if (flag->key && strstr(message, flag->key) && command_override(&job->command, flag->key)) {
            console_error(&job->console, status, "%s (%s sets %s)", message, flag->name, flag->key);
            return status;
        }
    }
    console_error(&job->console, status, "%s", message);
    return status;
}

/* Says that part of the command line has no effect, which --strict does not tolerate. */
static int warn_ignored(Job *job, const char *text) {
    if (!cJSON_IsTrue(command_override(&job->command, "Session.Strict"))) {
        console_message(&job->console, TURBID_WARNING, text);
        job->warned = true;
        return 0;
    }
    console_error(&job->console, TURBID_BAD_SYNTAX, "%s", text);
    return TURBID_BAD_SYNTAX;
}

/* Frees the text that the library returned. */
static cJSON *parse_reply(char *text) {
    cJSON *json = cJSON_Parse(text);
    turbid_text_free(text);
    return json;
}

static int list_devices(Job *job, FILE *out) {
    cJSON *listing = parse_reply(turbid_devices(job->context));
    if (!listing)
        return failure(job);
    const char *only = cJSON_GetStringValue(command_override(&job->command, "Session.Runtime"));
    bool known = report_devices(out, listing, only && strcasecmp(only, "auto") != 0 ? only : NULL);
    cJSON_Delete(listing);
    if (known)
        return 0;
    console_error(&job->console, TURBID_BAD_INPUT,
                  "--runtime is \"%.200s\"; it must be auto, cuda, opencl, hip or cpu", only);
    return TURBID_BAD_INPUT;
}

/* ---- From the command line to a simulation ---- */

static turbid_input *read_input(const Job *job) {
    const Command *command = &job->command;
    if (command->benchmark)
        return turbid_input_from_benchmark(job->context, command->benchmark);
    const char *input = command->input ? command->input : "-";
    if (input[strspn(input, " \t\r\n")] == '{' && !path_exists(input))
        return turbid_input_from_json(job->context, input);
    return turbid_input_from_file(job->context, input);
}

/* DebugFlag holds letters or bits; P is 4. */
static bool asks_for_progress(const Job *job, const turbid_input *input) {
    cJSON *flags = parse_reply(turbid_input_get(job->context, input, "Session.DebugFlag"));
    const char *text = cJSON_GetStringValue(flags);
    bool asked = text ? strpbrk(text, "Pp") || strtol(text, NULL, 10) & 4
                      : cJSON_IsNumber(flags) && flags->valueint & 4;
    cJSON_Delete(flags);
    return asked;
}

/* An input may put a number in quotes, or write true for 1. NaN if it is none of these. */
static double number_in(const cJSON *item) {
    const char *text = cJSON_GetStringValue(item);
    if (cJSON_IsTrue(item) || (text && strcasecmp(text, "true") == 0))
        return 1;
    return text ? strtod(text, NULL) : cJSON_GetNumberValue(item);
}

/* -x and -m turn detection on. Where the input has it on, its level stays. */
static void keep_detection_level(Job *job, const turbid_input *input) {
    static const char key[] = "Session.DoPartialPath";
    cJSON *own = parse_reply(turbid_input_get(job->context, input, key));
    if (job->command.detection_implied && number_in(own) > 0)
        command_withdraw(&job->command, key);
    cJSON_Delete(own);
}

/* The command line's warnings come before the input is read, and the input may be strict. */
static int honour_strict_key(Job *job, const turbid_input *input) {
    if (!job->warned)
        return 0;
    cJSON *key = parse_reply(turbid_input_get(job->context, input, "Session.Strict"));
    bool strict = number_in(key) > 0;
    cJSON_Delete(key);
    if (!strict)
        return 0;
    console_error(&job->console, TURBID_BAD_SYNTAX,
                  "part of the command line was ignored, and the input sets Session.Strict");
    return TURBID_BAD_SYNTAX;
}

static int modify_input(Job *job, turbid_input *input) {
    const Command *command = &job->command;
    if (job->named_mcx &&
        !turbid_input_merge(job->context, input, "{\"Session.Dialect\": \"mcx\"}"))
        return failure(job);
    if (command->json && !command->dump_without_json &&
        !turbid_input_merge(job->context, input, command->json))
        return failure(job);
    keep_detection_level(job, input);
    if (!turbid_input_merge(job->context, input, command->overrides_json) ||
        (command->shapes && !turbid_input_paint(job->context, input, command->shapes)))
        return failure(job);
    job->console.bar_wanted |= asks_for_progress(job, input);
    cJSON *resume = parse_reply(turbid_input_get(job->context, input, "Session.Resume"));
    job->resuming = number_in(resume) > 0;
    cJSON_Delete(resume);
    return honour_strict_key(job, input);
}

static int prepare(Job *job, turbid_simulation **simulation) {
    turbid_input *input = read_input(job);
    int status = input ? modify_input(job, input) : failure(job);
    if (!status && !(*simulation = turbid_simulation_new(job->context, input)))
        status = failure(job);
    turbid_input_free(input);
    return status;
}

/* ---- --dumpjson ---- */

/* The library knows the files that the input names, but not where the input itself came from. */
static bool is_the_input(const Command *command, const char *path) {
    const char *input = command->input ? command->input : "-";
    FileFacts file, source;
    return !command->benchmark && path_facts(path, &file) && file.kind == KIND_PLAIN &&
           (strcmp(input, "-") == 0 ? stream_facts(stdin, &source) : path_facts(input, &source)) &&
           same_file(&file, &source);
}

/* A pipe or a device must stay one. */
static bool write_to_stream(const char *path, const char *text) {
    FILE *stream = open_path(path, "w");
    if (!stream)
        return false;
    bool written = fputs(text, stream) >= 0 && fputc('\n', stream) >= 0;
    return fclose(stream) == 0 && written;
}

static int dump_json(Job *job, const turbid_simulation *simulation) {
    const char *path = job->command.dump;
    if (is_the_input(&job->command, path)) {
        console_error(&job->console, TURBID_BAD_INPUT,
                      "--dumpjson would replace %s, which is its input; give it another name",
                      path);
        return TURBID_BAD_INPUT;
    }
    FileFacts file, output;
    bool exists = path_facts(path, &file);
    bool printed = strcmp(path, "-") == 0 ||
                   (exists && stream_facts(stdout, &output) && same_file(&file, &output));
    if (!printed && (!exists || file.kind == KIND_PLAIN))
        return turbid_simulation_save_json(job->context, simulation, path) ? 0 : failure(job);
    char *text = turbid_simulation_json(job->context, simulation);
    if (!text)
        return failure(job);
    bool ok = printed ? puts(text) >= 0 : write_to_stream(path, text);
    if (!ok)
        console_error(&job->console, TURBID_FILE_ERROR, "--dumpjson cannot write %s: %s", path,
                      strerror(errno));
    turbid_text_free(text);
    return ok ? 0 : TURBID_FILE_ERROR;
}

/* ---- Running ---- */

/* Until photons have run there is nothing to save, and a driver's compiler may take minutes, so a
 * signal ends the process at once. A resumed run's first report is taken as its starting point. */
static bool on_progress(void *user, uint64_t done, uint64_t total) {
    Job *job = user;
    if (job->resuming)
        job->earlier_photons = done;
    job->resuming = false;
    if (done > job->earlier_photons || done + 1 >= total) {
        signals_defer();
        console_progress(&job->console, done, total);
    }
    return !stop_requested();
}

/* Saves, reports and frees the result, which is NULL if the run failed. */
static int deliver(Job *job, turbid_result *result) {
    if (!result)
        return turbid_error_status(job->context) == TURBID_OK ? 0 : failure(job);
    console_finish_progress(&job->console);
    cJSON *summary = turbid_result_save(job->context, result)
                         ? parse_reply(turbid_result_summary(job->context, result))
                         : NULL;
    int status = summary ? 0 : failure(job);
    if (summary)
        report_result(job->console.report, summary);
    cJSON_Delete(summary);
    turbid_result_free(result);
    return status;
}

static int simulate(Job *job, const turbid_simulation *simulation) {
    const Command *command = &job->command;
    if (job->follower && (command->dump || command->mask == MASK_ONLY))
        return 0;
    if (command->dump)
        return dump_json(job, simulation);
    signals_defer();
    if (!job->follower) {
        if (command->mask && !turbid_simulation_save_mask(job->context, simulation))
            return failure(job);
        if (command->mask == MASK_ONLY)
            return 0;
        if (!turbid_simulation_check_output(job->context, simulation))
            return failure(job);
        if (!command->log_to_file)
            fprintf(job->console.report, "Turbid %s\n", turbid_version());
        fprintf(job->console.report, "init complete : %.0f ms\n", now_ms() - job->start_ms);
        fflush(job->console.report);
    }
    turbid_checkpoint_on_stop(job->context, true);
    turbid_on_progress(job->context, on_progress, job);
    signals_stop_at_once();
    return deliver(job, turbid_run(job->context, simulation));
}

static int run(Job *job) {
    const Command *command = &job->command;
    bool unnamed = !command->input && !command->benchmark;
    /* MCX reads standard input here, but a user at a terminal has more likely forgotten -f. */
    if (unnamed && stream_is_terminal(stdin)) {
        console_error(&job->console, TURBID_BAD_SYNTAX,
                      "no input: give -f FILE, or try --bench cube60");
        return TURBID_BAD_SYNTAX;
    }
    int status =
        command->print_devices && !job->follower ? list_devices(job, job->console.report) : 0;
    turbid_simulation *simulation = NULL;
    if (!status)
        status = prepare(job, &simulation);
    if (!status)
        status = simulate(job, simulation);
    turbid_simulation_free(simulation);
    return status;
}

static int merge(Job *job) {
    const Command *command = &job->command;
    job->console.bar_wanted = false;
    turbid_result *result =
        turbid_merge(job->context, command->shards, command->shard_count, command->overrides_json);
    signals_defer();
    return deliver(job, result);
}

static int selftest(Job *job) {
    const char *overrides = job->command.overrides_json;
    if (!selftest_accepts(job->context, overrides))
        return failure(job);
    return run_selftest(job->context, overrides) ? EXIT_SELFTEST_FAILED : 0;
}

/* ---- The command ---- */

static int inform(Job *job) {
    switch (job->command.task) {
    case TASK_VERSION:
        print_version();
        return 0;
    case TASK_LIST_DEVICES:
        return list_devices(job, stdout);
    case TASK_LIST_BENCHMARKS:
        print_benchmarks();
        return 0;
    case TASK_LIST_LANGUAGES:
        puts("Messages are in English only.");
        return 0;
    case TASK_SHOW_KERNEL:
        fputs(turbid_kernel_source(), stdout);
        return 0;
    default:
        print_help();
        return 0;
    }
}

/* Whether a plain file there holds something other than a log of ours or of MCX's. */
static bool holds_no_log(const char *path) {
    static const char *const marks[] = {"Turbid ", "MCXCL ERROR", "kernel complete",
                                        "Monte Carlo eXtreme"};
    FileFacts facts;
    if (!path_facts(path, &facts) || facts.kind != KIND_PLAIN || facts.size == 0)
        return false;
    char head[1 << 14] = "";
    FILE *file = open_path(path, "r");
    if (file) {
        head[fread(head, 1, sizeof head - 1, file)] = '\0';
        fclose(file);
    }
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(head, marks[i]))
            return false;
    return true;
}

/* The shards of a job run at once, so each has a log of its own. */
static bool open_log(Job *job) {
    const char *stem = cJSON_GetStringValue(command_override(&job->command, "Session.ID"));
    const char *shard = cJSON_GetStringValue(command_override(&job->command, "Session.Shard"));
    char part[32] = "", path[LONGEST_PATH + 64];
    if (shard)
        snprintf(part, sizeof part, ".shard%ld", strtol(shard, NULL, 10));
    snprintf(path, sizeof path, "%s%s.log", stem ? stem : "unnamed", part);
    if (!is_the_input(&job->command, path) && !holds_no_log(path))
        return console_open_log(&job->console, path);
    console_error(
        &job->console, TURBID_FILE_ERROR,
        "-l would replace %s, which is no earlier log; give the run another name with -s, "
        "or remove that file",
        path);
    return false;
}

static int perform(Job *job) {
    const Command *command = &job->command;
    if (job->follower && command->task != TASK_RUN)
        return 0;
    if (command->task >= TASK_HELP)
        return inform(job);
    if (command->dump)
        job->console.report = stderr;
    if (command->log_to_file && !job->follower && !open_log(job))
        return TURBID_FILE_ERROR;
    for (int i = 0; i < command->ignored_count; i++)
        if (warn_ignored(job, command->ignored[i]))
            return TURBID_BAD_SYNTAX;
    if (command->task == TASK_SELFTEST)
        return selftest(job);
    return command->task == TASK_MERGE ? merge(job) : run(job);
}

static bool is_named_mcx(const char *path) {
    const char *name = base_name(path);
    return strcmp(name, "mcx") == 0 || strcasecmp(name, "mcx.exe") == 0;
}

int cli_main(int argc, char **argv, turbid_context *context, bool follower) {
    Job job = {.context = context,
               .console = console_new(follower),
               .follower = follower,
               .named_mcx = argc > 0 && is_named_mcx(argv[0]),
               .start_ms = now_ms()};
    signals_install();
    turbid_on_message(context, console_message, &job.console);
    int status = TURBID_BAD_SYNTAX;
    if (command_parse(&job.command, argc - 1, (const char *const *)argv + 1))
        status = perform(&job);
    else
        console_error(&job.console, status, "%s", job.command.error);
    bool prints_data = job.command.dump || job.command.task >= TASK_HELP;
    if ((fflush(stdout) != 0 || ferror(stdout)) && prints_data && !status) {
        status = TURBID_FILE_ERROR;
        console_error(&job.console, status, "cannot write to standard output");
    }
    turbid_on_message(context, NULL, NULL);
    turbid_on_progress(context, NULL, NULL);
    console_close(&job.console);
    command_free(&job.command);
    return status;
}
