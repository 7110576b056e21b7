/* The Session keys that say where and how to run. */
#include "input/reader.h"

#include "base/system.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void read_shard(Field field, RunOptions *options) {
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
    options->shard = (uint32_t)shard;
    options->shards = (uint32_t)shards;
}

static void read_workload(Field field, Table *workload) {
    enum { MAX_SHARES = 1024 };
    if (is_empty(field.json) || !all_well(field.log))
        return;
    workload->values = allocate(field.log, MAX_SHARES, sizeof(double), field.path);
    if (!workload->values)
        return;
    workload->count = vector(field, 1, MAX_SHARES, key_at(field.path)->range, workload->values);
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

static void read_compilation(const Reader *reader, RunOptions *options) {
    Field session = reader->session;
    options->strict_maths = key_value(reader->document, "Session.OptLevel") == 0;
    bool half = take_half_option(options->compiler_options);
    Field precision = child(session, "Precision");
    if (half && is_empty(precision.json))
        options->precision = PRECISION_FP16;
    if (half && options->precision != PRECISION_FP16)
        (void)refuse(precision, "fp16 or absent while Session.CompilerOptions has -DUSE_HALF");
    if (options->compiler_options && !*options->compiler_options) {
        free(options->compiler_options);
        options->compiler_options = NULL;
    }
    Field kernel = child(session, "KernelFile");
    char *path = is_empty(kernel.json) ? NULL : find_file(reader, kernel, NULL);
    reader->simulation->provenance->kernel_file = path;
    if (path)
        options->kernel_source = read_text(path, reader->log);
}

bool read_execution(Reader *reader) {
    Field session = reader->session;
    RunOptions *options = &reader->simulation->run;
    read_workload(child(session, "Workload"), &options->workload);
    if (options->cpu_threads > 0)
        limit_threads(options->cpu_threads); /* for reading the rest of the input */
    if (key_value(reader->document, "Session.DoAutoThread") != 0)
        options->work_items = options->group_size = 0;
    read_compilation(reader, options);
    read_shard(child(session, "Shard"), options);
    return all_well(reader->log);
}
