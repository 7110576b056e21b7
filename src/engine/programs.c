/* Compiling the kernel for a job, and keeping the last few for later simulations. */
#include "base/hash.h"
#include "base/system.h"
#include "engine/state.h"
#include "runtime/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *or_empty(const char *text) { return text ? text : ""; }

/* The options, a newline, and the user's own source. NULL without memory. */
static char *program_key(const Engine *engine) {
    const Execution *execution = &engine->simulation->execution;
    const Tuning *tuning = &engine->tuning;
    char *key = NULL;
    int length = asprintf(
        &key,
        "-DHALF=%d -DFEATURES=%uU -DSOURCE_MASK=%uU -DLABEL_BITS=%u "
        "-DLONG_CELLS=%d -DGROUP_SIZE=%u -DCACHE_BITS=%u -DCACHE_TAG_BYTES=%u "
        "-DSTAGE_ROWS=%u -DGROUP_BYTES=%u -DSCATTERS=%u -DCROSSINGS=%u%s %s\n%s",
        execution->precision == PRECISION_FP16, engine->job.features, engine->job.source_types,
        engine->job.grid.label_bits, engine->long_cells, tuning->group_size, tuning->cache_bits,
        tuning->tag_bytes, tuning->stage_rows, group_bytes(tuning), tuning->scatters,
        tuning->crossings, execution->strict_maths ? " -DSTRICT_MATHS" : "",
        or_empty(execution->compiler_options), or_empty(execution->kernel_source));
    return length < 0 ? NULL : key;
}

static Program *build(Engine *engine, char *key, Log *log) {
    const char *own_source = engine->simulation->execution.kernel_source;
    char *newline = key + strlen(key) - strlen(or_empty(own_source)) - 1;
    *newline = '\0';
    Program *program = engine->device.runtime->build(
        engine->queue, own_source ? own_source : turbid_kernel_source(), key, log);
    *newline = '\n';
    return program;
}

static void forget(Engine *engine, KeptProgram *kept) {
    if (kept->program)
        engine->device.runtime->free_program(engine->queue, kept->program);
    free(kept->key);
    *kept = (KeptProgram){0};
}

static void name_arithmetic(Engine *engine) {
    const Execution *execution = &engine->simulation->execution;
    const Device *device = &engine->device;
    bool on_cpu = device->runtime == &cpu_runtime;
    const char *options = or_empty(execution->compiler_options);
    char custom[32] = "";
    if (!on_cpu && (*options || execution->kernel_source))
        (void)snprintf(custom, sizeof custom, ", custom %016llx",
                       (unsigned long long)hash_text(hash_text(HASH_START, options),
                                                     or_empty(execution->kernel_source)));
    (void)snprintf(engine->report.arithmetic, sizeof engine->report.arithmetic,
                   "kernel %d, %s, %s, %s, %s%s%s", KERNEL_VERSION, device->runtime->name,
                   execution->precision == PRECISION_FP16 ? "fp16" : "fp32",
                   on_cpu ? device->architecture : device->name, device->toolchain,
                   execution->strict_maths && !on_cpu ? ", strict maths" : "", custom);
}

static bool check_own_kernel(const Device *device, const char *source, Log *log) {
    if (device->runtime == &cpu_runtime)
        return fail(log, TURBID_BAD_INPUT,
                    "the CPU runtime's kernel is built in, so it cannot run the one given with -k; "
                    "use --runtime cuda, hip or opencl");
    const char *mark = strstr(source, "#define JOB_LAYOUT ");
    if (mark && strtol(mark + strlen("#define JOB_LAYOUT "), NULL, 10) == JOB_LAYOUT)
        return true;
    return fail(
        log, TURBID_BAD_INPUT,
        "the kernel given with -k lacks \"#define JOB_LAYOUT %d\", so it is not this "
        "release's and would misread its data; make your edits in a new copy from --showkernel",
        JOB_LAYOUT);
}

bool use_program(Engine *engine, Log *log) {
    const char *own_source = engine->simulation->execution.kernel_source;
    if (own_source && !check_own_kernel(&engine->device, own_source, log))
        return false;
    double start = now_ms();
    KeptProgram wanted = {program_key(engine), NULL};
    if (!wanted.key)
        return fail(log, TURBID_NO_MEMORY, "out of memory for the kernel's options");
    KeptProgram *kept = engine->kept;
    size_t place = 0;
    while (place + 1 < KEPT_PROGRAMS && kept[place].key && strcmp(kept[place].key, wanted.key) != 0)
        place++;
    if (kept[place].key && strcmp(kept[place].key, wanted.key) == 0) {
        wanted.program = kept[place].program;
        kept[place].program = NULL;
    } else {
        wanted.program = build(engine, wanted.key, log);
    }
    if (!wanted.program) {
        free(wanted.key);
        return false;
    }
    forget(engine, &kept[place]);
    memmove(kept + 1, kept, place * sizeof *kept);
    kept[0] = wanted;
    engine->program = wanted.program;
    engine->report.build_ms += now_ms() - start;
    name_arithmetic(engine);
    return true;
}

void free_programs(Engine *engine) {
    for (size_t i = 0; i < KEPT_PROGRAMS; i++)
        forget(engine, &engine->kept[i]);
}
