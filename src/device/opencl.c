/* A queue on any OpenCL 1.2 device. A Buffer is OpenCL's memory object. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cache.h"
#include "device/host.h"
#include "device/opencl_devices.h"

typedef struct {
    OpenCL cl;
    Device device;
    void *handle, *context, *commands;
    uint64_t allocated;
} OpenCLQueue;

typedef struct Kernel {
    struct Kernel *next;
    void *handle;
    char name[];
} Kernel;

typedef struct {
    void *handle;
    char *report; /* the build log */
    Kernel *kernels;
} OpenCLProgram;

static OpenCLQueue *own(Queue *queue) { return (OpenCLQueue *)queue; }

#define ERROR_NAME(name, value) {(value), "CL_" #name},

static const char *error_name(int error) {
    static const struct {
        int error;
        const char *name;
    } names[] = {OPENCL_ERRORS(ERROR_NAME)};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i].error == error)
            return names[i].name;
    return "the driver refused";
}

static bool check(const OpenCLQueue *queue, int error, const char *what, Log *log) {
    bool is_full = error == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE ||
                   error == OPENCL_OUT_OF_HOST_MEMORY || error == OPENCL_INVALID_BUFFER_SIZE;
    return !error || fail(log, is_full ? TURBID_NO_MEMORY : TURBID_DEVICE_ERROR,
                          "OpenCL could not %s on %s: %s (error %d)", what, queue->device.name,
                          error_name(error), error);
}

static void close_queue(Queue *handle) {
    OpenCLQueue *queue = own(handle);
    if (queue && queue->commands) {
        (void)queue->cl.clFinish(queue->commands);
        (void)queue->cl.clReleaseCommandQueue(queue->commands);
    }
    if (queue && queue->context)
        (void)queue->cl.clReleaseContext(queue->context);
    free(queue);
}

static bool attach(OpenCLQueue *queue, Log *log) {
    const OpenCL *cl = &queue->cl;
    queue->handle = opencl_find(&queue->cl, &queue->device, log);
    if (!queue->handle)
        return false;
    intptr_t properties[] = {OPENCL_CONTEXT_PLATFORM, 0, 0};
    int error = cl->clGetDeviceInfo(queue->handle, OPENCL_DEVICE_PLATFORM, sizeof *properties,
                                    &properties[1], NULL);
    SignalHandlers handlers = signals_keep();
    if (!error)
        queue->context = cl->clCreateContext(properties, 1, &queue->handle, NULL, NULL, &error);
    signals_restore(&handlers);
    if (!error)
        queue->commands = cl->clCreateCommandQueue(queue->context, queue->handle, 0, &error);
    return check(queue, error, "open a queue", log);
}

static Queue *open_queue(const Device *device, Log *log) {
    OpenCLQueue *queue = allocate(log, 1, sizeof *queue, "a queue");
    if (!queue)
        return NULL;
    queue->device = *device;
    if (attach(queue, log))
        return (Queue *)queue;
    close_queue((Queue *)queue);
    return NULL;
}

/* ---- Programs. A cache entry is the build log, its terminator, then the driver's binary. ---- */

static bool load_cached(const OpenCLQueue *queue, const CacheKey *key, OpenCLProgram *program) {
    size_t size = 0;
    char *entry = cache_load(key, &size);
    size_t skipped = entry ? strlen(entry) + 1 : 0;
    void *handle = NULL;
    int error = 0;
    if (size > skipped) {
        const unsigned char *binary = (unsigned char *)entry + skipped;
        size -= skipped;
        handle = queue->cl.clCreateProgramWithBinary(queue->context, 1, &queue->handle, &size,
                                                     &binary, NULL, &error);
    }
    if (handle && !error &&
        queue->cl.clBuildProgram(handle, 1, &queue->handle, key->options, NULL, NULL) == 0) {
        *program = (OpenCLProgram){.handle = handle, .report = entry};
        return true;
    }
    if (handle)
        (void)queue->cl.clReleaseProgram(handle);
    free(entry);
    return false;
}

static void store_cached(const OpenCL *cl, const CacheKey *key, const OpenCLProgram *program) {
    size_t size = 0;
    if (cl->clGetProgramInfo(program->handle, OPENCL_PROGRAM_BINARY_SIZES, sizeof size, &size,
                             NULL) ||
        size == 0)
        return;
    size_t skipped = strlen(program->report) + 1;
    char *entry = malloc(skipped + size);
    if (!entry)
        return;
    memcpy(entry, program->report, skipped);
    char *binary = entry + skipped;
    if (!cl->clGetProgramInfo(program->handle, OPENCL_PROGRAM_BINARIES, sizeof binary,
                              (void *)&binary, NULL))
        cache_store(key, entry, skipped + size);
    free(entry);
}

static bool compile(const OpenCLQueue *queue, const CacheKey *key, OpenCLProgram *program,
                    Log *log) {
    const OpenCL *cl = &queue->cl;
    const char *source = key->source;
    int error = 0;
    program->handle = cl->clCreateProgramWithSource(queue->context, 1, &source, NULL, &error);
    if (!check(queue, error, "read the kernel", log))
        return false;
    error = cl->clBuildProgram(program->handle, 1, &queue->handle, key->options, NULL, NULL);
    size_t size = 0;
    (void)cl->clGetProgramBuildInfo(program->handle, queue->handle, OPENCL_PROGRAM_BUILD_LOG, 0,
                                    NULL, &size);
    program->report = allocate(log, size + 1, 1, "the compiler's log");
    if (!program->report)
        return false;
    (void)cl->clGetProgramBuildInfo(program->handle, queue->handle, OPENCL_PROGRAM_BUILD_LOG, size,
                                    program->report, NULL);
    if (error)
        return fail(log, TURBID_DEVICE_ERROR, "the kernel does not compile for %s (%s):\n%s",
                    queue->device.name, error_name(error), program->report);
    store_cached(cl, key, program);
    return true;
}

static void free_program(Queue *handle, Program *built) {
    const OpenCL *cl = &own(handle)->cl;
    OpenCLProgram *program = (OpenCLProgram *)built;
    if (!program)
        return;
    (void)cl->clFinish(own(handle)->commands);
    while (program->kernels) {
        Kernel *kernel = program->kernels;
        program->kernels = kernel->next;
        (void)cl->clReleaseKernel(kernel->handle);
        free(kernel);
    }
    if (program->handle)
        (void)cl->clReleaseProgram(program->handle);
    free(program->report);
    free(program);
}

static const char *options_for(const Device *device) {
    if (device->vendor == VENDOR_NVIDIA)
        return "-DTARGET_NVIDIA=1 -cl-nv-verbose";
    if (device->vendor == VENDOR_AMD)
        return "-DTARGET_AMD=1";
    /* Oclgrind cannot run some of the intrinsics that its own optimiser and inliner make. */
    return strstr(device->name, "Oclgrind") ? "-cl-opt-disable -Dalways_inline=noinline" : "";
}

static Program *build(Queue *handle, const char *source, const char *options, Log *log) {
    const OpenCLQueue *queue = own(handle);
    const Device *device = &queue->device;
    char target[sizeof *device];
    (void)snprintf(target, sizeof target, "%s %s %s", device->name, device->architecture,
                   device->toolchain);
    size_t size = strlen(options) + 128;
    char *all_options = allocate(log, size, 1, "the compiler's options");
    OpenCLProgram *program = all_options ? allocate(log, 1, sizeof *program, "a program") : NULL;
    if (program) {
        /* Without -w, compilers built on clang print their count of warnings. */
        (void)snprintf(all_options, size, "-cl-std=CL1.2 -w %s %s", options_for(device), options);
        CacheKey key = {target, all_options, source};
        SignalHandlers handlers = signals_keep();
        if (!load_cached(queue, &key, program) && !compile(queue, &key, program, log)) {
            free_program(handle, (Program *)program);
            program = NULL;
        }
        signals_restore(&handlers);
    }
    free(all_options);
    return (Program *)program;
}

/* ---- Kernels ---- */

static void *find_kernel(const OpenCLQueue *queue, OpenCLProgram *program, const char *name,
                         Log *log) {
    for (Kernel *kernel = program->kernels; kernel; kernel = kernel->next)
        if (strcmp(kernel->name, name) == 0)
            return kernel->handle;
    Kernel *kernel = allocate(log, 1, sizeof *kernel + strlen(name) + 1, "a kernel");
    if (!kernel)
        return NULL;
    char what[128];
    (void)snprintf(what, sizeof what, "find the kernel %s", name);
    int error = 0;
    kernel->handle = queue->cl.clCreateKernel(program->handle, name, &error);
    if (!check(queue, error, what, log)) {
        free(kernel);
        return NULL;
    }
    memcpy(kernel->name, name, strlen(name) + 1);
    kernel->next = program->kernels;
    program->kernels = kernel;
    return kernel->handle;
}

/* NVIDIA's log has "Compiling entry function 'name'", and later "Used 64 registers". */
static uint32_t reported_registers(const char *report, const char *kernel) {
    char heading[128];
    (void)snprintf(heading, sizeof heading, "entry function '%s'", kernel);
    const char *section = strstr(report, heading);
    const char *used = section ? strstr(section, "Used ") : NULL;
    return used ? (uint32_t)strtoul(used + strlen("Used "), NULL, 10) : 0;
}

static bool count_registers(Queue *handle, Program *built, const Launch *launch, uint32_t *count,
                            Log *log) {
    OpenCLProgram *program = (OpenCLProgram *)built;
    *count = reported_registers(program->report, launch->kernel);
    return find_kernel(own(handle), program, launch->kernel, log) != NULL;
}

static bool launch_kernel(Queue *handle, Program *program, const Launch *launch, Log *log) {
    const OpenCLQueue *queue = own(handle);
    const OpenCL *cl = &queue->cl;
    void *kernel = find_kernel(queue, (OpenCLProgram *)program, launch->kernel, log);
    if (!kernel)
        return false;
    int error = cl->clSetKernelArg(kernel, 0, launch->parameter_bytes, launch->parameters);
    for (int i = 0; i < launch->buffer_count && !error; i++)
        error = cl->clSetKernelArg(kernel, (unsigned)i + 1, sizeof(void *),
                                   (const void *)&launch->buffers[i]);
    size_t group_size = launch->group_size;
    size_t work_items = launch->groups * group_size;
    if (!error)
        error = cl->clEnqueueNDRangeKernel(queue->commands, kernel, 1, NULL, &work_items,
                                           &group_size, 0, NULL, NULL);
    if (!error)
        error = cl->clFlush(queue->commands);
    char what[128];
    (void)snprintf(what, sizeof what, "launch %s as %u groups of %u", launch->kernel,
                   launch->groups, launch->group_size);
    return check(queue, error, what, log);
}

/* ---- Memory ---- */

/* OpenCL does not tell what other programs hold. */
static uint64_t free_memory(Queue *handle) {
    const OpenCLQueue *queue = own(handle);
    return queue->device.memory > queue->allocated ? queue->device.memory - queue->allocated : 0;
}

static void free_buffer(Queue *handle, Buffer *buffer) {
    OpenCLQueue *queue = own(handle);
    if (!buffer)
        return;
    size_t bytes = 0;
    (void)queue->cl.clGetMemObjectInfo(buffer, OPENCL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    queue->allocated -= bytes;
    (void)queue->cl.clReleaseMemObject(buffer);
}

static int fill_with_zeros(const OpenCLQueue *queue, Buffer *buffer, size_t offset, size_t bytes) {
    static const uint32_t pattern = 0;
    return queue->cl.clEnqueueFillBuffer(queue->commands, buffer, &pattern, sizeof pattern, offset,
                                         bytes, 0, NULL, NULL);
}

static Buffer *allocate_buffer(Queue *handle, size_t wanted, Log *log) {
    OpenCLQueue *queue = own(handle);
    size_t bytes = wanted ? wanted : 4;
    int error = 0;
    Buffer *buffer =
        queue->cl.clCreateBuffer(queue->context, OPENCL_MEM_READ_WRITE, bytes, NULL, &error);
    if (buffer)
        queue->allocated += bytes;
    /* Drivers find the memory only at its first use. */
    if (!error)
        error = fill_with_zeros(queue, buffer, 0, bytes);
    if (!error)
        error = queue->cl.clFinish(queue->commands);
    char what[64];
    (void)snprintf(what, sizeof what, "allocate %.3g GB", (double)bytes / 1e9);
    if (check(queue, error, what, log))
        return buffer;
    free_buffer(handle, buffer);
    return NULL;
}

static bool zero_buffer(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, Log *log) {
    const OpenCLQueue *queue = own(handle);
    return bytes == 0 ||
           check(queue, fill_with_zeros(queue, buffer, offset, bytes), "clear memory", log);
}

static bool write_buffer(Queue *handle, Buffer *buffer, size_t offset, size_t bytes,
                         const void *data, Log *log) {
    const OpenCLQueue *queue = own(handle);
    return bytes == 0 || check(queue,
                               queue->cl.clEnqueueWriteBuffer(queue->commands, buffer, OPENCL_TRUE,
                                                              offset, bytes, data, 0, NULL, NULL),
                               "write to memory", log);
}

static bool read_buffer(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, void *data,
                        Log *log) {
    const OpenCLQueue *queue = own(handle);
    touch_pages(data, bytes);
    int error = bytes ? queue->cl.clEnqueueReadBuffer(queue->commands, buffer, OPENCL_TRUE, offset,
                                                      bytes, data, 0, NULL, NULL)
                      : queue->cl.clFinish(queue->commands);
    return check(queue, error, "finish its work and read memory", log);
}

const Runtime opencl_runtime = {.name = "opencl",
                                .list = opencl_list,
                                .open = open_queue,
                                .close = close_queue,
                                .free_memory = free_memory,
                                .build = build,
                                .free_program = free_program,
                                .count_registers = count_registers,
                                .allocate = allocate_buffer,
                                .free_buffer = free_buffer,
                                .zero = zero_buffer,
                                .write = write_buffer,
                                .read = read_buffer,
                                .launch = launch_kernel};
