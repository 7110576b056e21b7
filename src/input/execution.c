/* The Session keys that say where and how to run. */
#include "input/reader.h"

#include "base/system.h"
#include "input/text.h"

#include <stdlib.h>
#include <string.h>

static void read_shard(Field field, Execution *execution) {
    enum { MAX_SHARDS = 1000000 };
    if (is_empty(field.json))
        return;
    const char *text = cJSON_IsString(field.json) ? field.json->valuestring : "";
    char *slash = NULL;
    char *end = NULL;
    long shard = strtol(text, &slash, 10);
    long shards = slash != text && *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (shard < 0 || shard >= shards || shards > MAX_SHARDS || !end || *end) {
        (void)refuse(field, "\"I/N\", with I from 0 to N - 1 and N at most %d", MAX_SHARDS);
        return;
    }
    execution->shard = (uint32_t)shard;
    execution->shards = (uint32_t)shards;
}

static void read_workload(Field field, Table *workload) {
    enum { MAX_SHARES = 1024 };
    if (is_empty(field.json) || !all_well(field.log))
        return;
    workload->values = allocate(field.log, MAX_SHARES, sizeof(double), field.path);
    if (!workload->values)
        return;
    workload->count = vector(field, 1, MAX_SHARES, NOT_NEGATIVE, workload->values);
    double total = 0;
    for (size_t i = 0; i < workload->count; i++)
        total += workload->values[i];
    if (total == 0)
        (void)refuse(field, "shares of which one is above 0");
}

/* MCX-CL's scripts ask for half precision with a compiler option. */
static bool take_half_option(char *options) {
    static const char option[] = "-DUSE_HALF";
    bool found = false;
    for (char *word = options; word && *word; word += strspn(word, " \t")) {
        size_t length = strcspn(word, " \t");
        if (strncmp(word, option, strlen(option)) == 0 && strchr("= \t", word[strlen(option)])) {
            const char *rest = word + length + strspn(word + length, " \t");
            memmove(word, rest, strlen(rest) + 1);
            found = true;
        } else {
            word += length;
        }
    }
    return found;
}

static void read_compilation(const Reader *reader, Execution *execution) {
    Field session = reader->session;
    execution->strict_maths = number_or(child(session, "OptLevel"), WHOLE(0, 4), 3) == 0;
    execution->compiler_options = text_copy(child(session, "CompilerOptions"));
    bool half = take_half_option(execution->compiler_options);
    Field precision = child(session, "Precision");
    execution->precision =
        (Precision)choice_or(precision, PRECISION_NAMES, half ? PRECISION_FP16 : PRECISION_FP32);
    if (half && execution->precision != PRECISION_FP16)
        (void)refuse(precision, "fp16 or absent while Session.CompilerOptions has -DUSE_HALF");
    if (execution->compiler_options && !*execution->compiler_options) {
        free(execution->compiler_options);
        execution->compiler_options = NULL;
    }
    Field kernel = child(session, "KernelFile");
    char *path = is_empty(kernel.json) ? NULL : find_file(reader, kernel, NULL);
    reader->simulation->provenance->kernel_file = path;
    if (path)
        execution->kernel_source = read_text(path, reader->log);
}

bool read_execution(Reader *reader) {
    Field session = reader->session;
    Execution *execution = &reader->simulation->execution;
    int runtime = choice_or(child(session, "Runtime"), RUNTIME_NAMES, 0);
    if (runtime)
        execution->runtime = format_text(reader->log, "%s", RUNTIME_NAMES[runtime]);
    execution->devices = text_copy(child(session, "Devices"));
    read_workload(child(session, "Workload"), &execution->workload);
    execution->cpu_threads = (int)number_or(child(session, "Threads"), WHOLE(0, 4096), 0);
    if (execution->cpu_threads > 0)
        limit_threads(execution->cpu_threads); /* for reading the rest of the input */
    uint32_t work_items = (uint32_t)number_or(child(session, "WorkItems"), WHOLE(0, 1 << 30), 0);
    uint32_t group_size = (uint32_t)number_or(child(session, "GroupSize"), WHOLE(0, 1 << 16), 0);
    if (!flag_or(child(session, "DoAutoThread"), true)) {
        execution->work_items = work_items;
        execution->group_size = group_size;
    }
    execution->gate_group = (uint32_t)number_or(child(session, "GateGroup"), WHOLE(0, 1e9), 0);
    read_compilation(reader, execution);
    read_shard(child(session, "Shard"), execution);
    execution->checkpoint_seconds = number_or(child(session, "Checkpoint"), BETWEEN(0, 1e9), 0);
    execution->resume = flag_or(child(session, "Resume"), false);
    return all_well(reader->log);
}
