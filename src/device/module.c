#include "device/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cache.h"
#include "device/host.h"

typedef struct {
    void *module;
    void *code; /* HIP may read it as late as the first launch */
} ModuleProgram;

static ModuleQueue *own(Queue *queue) { return (ModuleQueue *)queue; }

static bool finish_call(ModuleQueue *queue, int error, const char *what, Log *log) {
    queue->dialect->leave(queue);
    if (error && log)
        log_error(log, error == MODULE_OUT_OF_MEMORY ? TURBID_NO_MEMORY : TURBID_DEVICE_ERROR,
                  "%s could not %s on %s: %s (error %d)", queue->dialect->name, what,
                  queue->device.name, queue->dialect->error_text(&queue->driver, error), error);
    return !error;
}

/* Makes `call` with the device current. The log may be NULL. */
#define TRY(queue, call, what, log)                                                                \
    ((queue)->dialect->enter(queue), finish_call(queue, call, what, log))

/* A kernel's fault surfaces here. */
static bool wait_for(ModuleQueue *queue, Log *log) {
    return TRY(queue, queue->driver.wait_for_stream(queue->stream), "finish its work", log);
}

Queue *module_open(const Dialect *dialect, const Device *device, Log *log) {
    ModuleQueue *queue = allocate(log, 1, sizeof *queue, "a queue");
    if (!queue)
        return NULL;
    queue->dialect = dialect;
    queue->device = *device;
    if (dialect->attach(queue, log)) {
        if (TRY(queue, queue->driver.create_stream(&queue->stream, STREAM_INDEPENDENT),
                "create a stream", log))
            return (Queue *)queue;
        dialect->detach(queue);
    }
    free(queue);
    return NULL;
}

void module_close(Queue *handle) {
    ModuleQueue *queue = own(handle);
    if (!queue)
        return;
    wait_for(queue, NULL);
    TRY(queue, queue->driver.destroy_stream(queue->stream), "", NULL);
    queue->dialect->detach(queue);
    free(queue);
}

/* ---- Programs ---- */

static void report_build(const ModuleQueue *queue, void *unit, int error, Log *log) {
    size_t size = 0;
    char *text = queue->compiler.log_size(unit, &size) == 0 ? calloc(size + 1, 1) : NULL;
    if (text)
        (void)queue->compiler.log(unit, text);
    log_error(log, TURBID_DEVICE_ERROR, "the kernel does not compile for %s (%s, error %d):\n%s",
              queue->device.name, queue->device.toolchain, error, text ? text : "");
    free(text);
}

static int compile_with(const Compiler *compiler, void *unit, char *options, const char **words) {
    int count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(options, " \t\r\n", &rest); word;
         word = strtok_r(NULL, " \t\r\n", &rest))
        words[count++] = word;
    SignalHandlers handlers = signals_keep();
    int error = compiler->compile(unit, count, words);
    signals_restore(&handlers);
    return error;
}

static void *compile(const ModuleQueue *queue, const CacheKey *key, size_t *size, Log *log) {
    const Compiler *compiler = &queue->compiler;
    char *options = strdup(key->options);
    const char **words = calloc(strlen(key->options) / 2 + 1, sizeof *words);
    void *unit = NULL;
    char *code = NULL;
    if (!options || !words || compiler->create(&unit, key->source, "turbid.cu", 0, NULL, NULL)) {
        log_error(log, TURBID_NO_MEMORY, "out of memory while starting the kernel's compiler");
    } else {
        int error = compile_with(compiler, unit, options, words);
        if (!error)
            error = compiler->code_size(unit, size);
        if (!error)
            code = allocate(log, *size + 1, 1, "the compiled kernel");
        if (code)
            error = compiler->code(unit, code);
        if (error) {
            report_build(queue, unit, error, log);
            free(code);
            code = NULL;
        }
        (void)compiler->destroy(&unit);
    }
    free((void *)words);
    free(options);
    return code;
}

static bool load_code(ModuleQueue *queue, ModuleProgram *program, Log *log) {
    if (program->code && TRY(queue, queue->driver.load_module(&program->module, program->code),
                             "load the compiled kernel", log))
        return true;
    free(program->code);
    program->code = NULL;
    return false;
}

static bool build(ModuleQueue *queue, const CacheKey *key, ModuleProgram *program, Log *log) {
    size_t size = 0;
    program->code = cache_load(key, &size);
    if (load_code(queue, program, NULL))
        return true;
    program->code = compile(queue, key, &size, log);
    if (!load_code(queue, program, log))
        return false;
    cache_store(key, program->code, size);
    return true;
}

Program *module_build(Queue *handle, const char *source, const char *options, Log *log) {
    ModuleQueue *queue = own(handle);
    char target[sizeof queue->device.toolchain + 32];
    (void)snprintf(target, sizeof target, "%s %llu", queue->device.toolchain,
                   (unsigned long long)queue->compiler.file_size);
    size_t size = sizeof queue->compiler.options + strlen(options) + 1;
    char *all_options = allocate(log, size, 1, "the compiler's options");
    ModuleProgram *program = all_options ? allocate(log, 1, sizeof *program, "a program") : NULL;
    if (program) {
        (void)snprintf(all_options, size, "%s %s", queue->compiler.options, options);
        if (!build(queue, &(CacheKey){target, all_options, source}, program, log)) {
            free(program);
            program = NULL;
        }
    }
    free(all_options);
    return (Program *)program;
}

void module_free_program(Queue *handle, Program *program) {
    ModuleQueue *queue = own(handle);
    ModuleProgram *loaded = (ModuleProgram *)program;
    if (!loaded)
        return;
    wait_for(queue, NULL);
    TRY(queue, queue->driver.unload_module(loaded->module), "", NULL);
    free(loaded->code);
    free(loaded);
}

/* ---- Kernels ---- */

static void *prepare_kernel(ModuleQueue *queue, Program *program, const Launch *launch, Log *log) {
    char what[128];
    (void)snprintf(what, sizeof what, "prepare the kernel %s with %u bytes on chip", launch->kernel,
                   launch->group_memory);
    void *module = ((ModuleProgram *)program)->module;
    void *kernel = NULL;
    if (!TRY(queue, queue->driver.find_kernel(&kernel, module, launch->kernel), what, log))
        return NULL;
    if (launch->group_memory && queue->dialect->allow_group_memory &&
        !TRY(queue, queue->dialect->allow_group_memory(queue, kernel, launch->group_memory), what,
             log))
        return NULL;
    return kernel;
}

bool module_count_registers(Queue *handle, Program *program, const Launch *launch, uint32_t *count,
                            Log *log) {
    ModuleQueue *queue = own(handle);
    const Driver *driver = &queue->driver;
    void *kernel = prepare_kernel(queue, program, launch, log);
    if (!kernel)
        return false;
    int registers = 0; /* stays so if the driver refuses the query */
    queue->dialect->enter(queue);
    (void)driver->kernel_attribute(&registers, KERNEL_REGISTERS, kernel);
    queue->dialect->leave(queue);
    *count = (uint32_t)registers;
    return true;
}

bool module_launch(Queue *handle, Program *program, const Launch *launch, Log *log) {
    ModuleQueue *queue = own(handle);
    if (launch->parameter_bytes > MAX_PARAMETER_BYTES || launch->buffer_count > MAX_BUFFERS)
        return fail(log, TURBID_DEVICE_ERROR, "the kernel %s has too many arguments",
                    launch->kernel);
    char what[128];
    (void)snprintf(what, sizeof what, "launch %s as %u groups of %u", launch->kernel,
                   launch->groups, launch->group_size);
    void *kernel = prepare_kernel(queue, program, launch, log);
    return kernel && TRY(queue, queue->dialect->launch(queue, kernel, launch), what, log);
}

/* ---- Memory ---- */

static void *address(Buffer *buffer, size_t offset) { return (char *)buffer + offset; }

uint64_t module_free_memory(Queue *handle) {
    ModuleQueue *queue = own(handle);
    size_t unused = 0;
    size_t total = 0;
    return TRY(queue, queue->driver.memory_info(&unused, &total), "", NULL) ? unused
                                                                            : queue->device.memory;
}

Buffer *module_allocate(Queue *handle, size_t bytes, Log *log) {
    ModuleQueue *queue = own(handle);
    char what[64];
    (void)snprintf(what, sizeof what, "allocate %.3g GB", (double)bytes / 1e9);
    void *buffer = NULL;
    if (!TRY(queue, queue->driver.allocate_memory(&buffer, bytes ? bytes : 4), what, log))
        return NULL;
    if (module_zero(handle, buffer, 0, bytes, log))
        return buffer;
    module_free_buffer(handle, buffer);
    return NULL;
}

void module_free_buffer(Queue *handle, Buffer *buffer) {
    ModuleQueue *queue = own(handle);
    if (!buffer)
        return;
    wait_for(queue, NULL);
    TRY(queue, queue->driver.release_memory(buffer), "", NULL);
}

bool module_zero(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, Log *log) {
    ModuleQueue *queue = own(handle);
    return bytes == 0 ||
           TRY(queue,
               queue->driver.fill_words(address(buffer, offset), 0, bytes / 4, queue->stream),
               "clear memory", log);
}

bool module_write(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, const void *data,
                  Log *log) {
    ModuleQueue *queue = own(handle);
    return bytes == 0 ||
           (TRY(queue,
                queue->driver.copy_to_device(address(buffer, offset), data, bytes, queue->stream),
                "write to memory", log) &&
            wait_for(queue, log));
}

bool module_read(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, void *data, Log *log) {
    ModuleQueue *queue = own(handle);
    touch_pages(data, bytes);
    /* Waiting first keeps the driver's staging buffers free for other threads meanwhile. */
    return wait_for(queue, log) &&
           (bytes == 0 ||
            (TRY(queue,
                 queue->driver.copy_to_host(data, address(buffer, offset), bytes, queue->stream),
                 "read memory", log) &&
             wait_for(queue, log)));
}
