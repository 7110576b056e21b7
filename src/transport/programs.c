/* Compiling the kernel for a problem, and keeping the last few for later simulations. */
#include "base/hash.h"
#include "base/system.h"
#include "device/cpu.h"
#include "transport/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *or_empty(const char *text) { return text ? text : ""; }

/* The options, a newline, and the user's own source. NULL without memory. */
static char *program_key(const Transport *transport) {
    const RunOptions *options = transport->problem.run;
    const Tuning *tuning = &transport->tuning;
    char *key = NULL;
    int length =
        asprintf(&key,
                 "-DHALF=%d -DFEATURES=%lluUL -DSOURCE_MASK=%uU -DLABEL_BITS=%u "
                 "-DLONG_CELLS=%d -DGROUP_SIZE=%u -DCACHE_BITS=%u -DCACHE_TAG_BYTES=%u "
                 "-DQUEUE_ROWS=%u -DGROUP_BYTES=%u -DSCATTERS=%u -DCROSSINGS=%u%s %s\n%s",
                 options->precision == PRECISION_FP16, transport->params.features,
                 transport->params.source_types, transport->params.grid.label_bits,
                 transport->long_cells, tuning->group_size, tuning->cache_bits, tuning->tag_bytes,
                 tuning->queue_rows, group_bytes(tuning), tuning->scatters, tuning->crossings,
                 options->strict_maths ? " -DSTRICT_MATHS" : "",
                 or_empty(options->compiler_options), or_empty(options->kernel_source));
    return length < 0 ? NULL : key;
}

static Program *build(Transport *transport, char *key, Log *log) {
    const char *own_source = transport->problem.run->kernel_source;
    char *newline = key + strlen(key) - strlen(or_empty(own_source)) - 1;
    *newline = '\0';
    Program *program = transport->device.runtime->build(
        transport->queue, own_source ? own_source : turbid_kernel_source(), key, log);
    *newline = '\n';
    return program;
}

static void forget(Transport *transport, KeptProgram *kept) {
    if (kept->program)
        transport->device.runtime->free_program(transport->queue, kept->program);
    free(kept->key);
    *kept = (KeptProgram){0};
}

static void name_arithmetic(Transport *transport) {
    const RunOptions *options = transport->problem.run;
    const Device *device = &transport->device;
    bool on_cpu = device->runtime == &cpu_runtime;
    const char *flags = or_empty(options->compiler_options);
    char custom[32] = "";
    if (!on_cpu && (*flags || options->kernel_source))
        (void)snprintf(custom, sizeof custom, ", custom %016llx",
                       (unsigned long long)hash_text(hash_text(HASH_START, flags),
                                                     or_empty(options->kernel_source)));
    (void)snprintf(transport->report.arithmetic, sizeof transport->report.arithmetic,
                   "kernel %d, %s, %s, %s, %s%s%s", KERNEL_VERSION, device->runtime->name,
                   options->precision == PRECISION_FP16 ? "fp16" : "fp32",
                   on_cpu ? device->architecture : device->name, device->toolchain,
                   options->strict_maths && !on_cpu ? ", strict maths" : "", custom);
}

static bool check_own_kernel(const Device *device, const char *source, Log *log) {
    if (device->runtime == &cpu_runtime)
        return fail(log, TURBID_BAD_INPUT,
                    "the CPU runtime's kernel is built in, so it cannot run the one given with -k; "
                    "use --runtime cuda, hip or opencl");
    const char *mark = strstr(source, "#define PARAMS_LAYOUT ");
    if (mark && strtol(mark + strlen("#define PARAMS_LAYOUT "), NULL, 10) == PARAMS_LAYOUT)
        return true;
    return fail(
        log, TURBID_BAD_INPUT,
        "the kernel given with -k lacks \"#define PARAMS_LAYOUT %d\", so it is not this "
        "release's and would misread its data; make your edits in a new copy from --showkernel",
        PARAMS_LAYOUT);
}

bool use_program(Transport *transport, Log *log) {
    const char *own_source = transport->problem.run->kernel_source;
    if (own_source && !check_own_kernel(&transport->device, own_source, log))
        return false;
    double start = now_ms();
    KeptProgram wanted = {program_key(transport), NULL};
    if (!wanted.key)
        return fail(log, TURBID_NO_MEMORY, "out of memory for the kernel's options");
    KeptProgram *kept = transport->kept;
    size_t place = 0;
    while (place + 1 < KEPT_PROGRAMS && kept[place].key && strcmp(kept[place].key, wanted.key) != 0)
        place++;
    if (kept[place].key && strcmp(kept[place].key, wanted.key) == 0) {
        wanted.program = kept[place].program;
        kept[place].program = NULL;
    } else {
        wanted.program = build(transport, wanted.key, log);
    }
    if (!wanted.program) {
        free(wanted.key);
        return false;
    }
    forget(transport, &kept[place]);
    memmove(kept + 1, kept, place * sizeof *kept);
    kept[0] = wanted;
    transport->program = wanted.program;
    transport->report.build_ms += now_ms() - start;
    name_arithmetic(transport);
    return true;
}

void free_programs(Transport *transport) {
    for (size_t i = 0; i < KEPT_PROGRAMS; i++)
        forget(transport, &transport->kept[i]);
}
