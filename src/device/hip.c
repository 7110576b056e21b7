/* AMD cards, through the HIP module API and hiprtc of ROCm 5 to 7. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/machine.h"
#include "device/host.h"
#include "device/module.h"

#define BIND_SHARED(name, cuda, hip, parameters) library_bind(&library, (void *)&table->name, #hip);
#define BIND_OWN(result, name, parameters) library_bind(&library, (void *)&table->name, #name);

/* Early releases of ROCm 5 have the compiler inside the runtime. */
static const struct Release {
    const char *runtime, *compiler;
} releases[] = {{HIP_7, HIPRTC(7)}, {HIP_6, HIPRTC(6)}, {HIP_5, HIPRTC(5)}};

static const char *error_text(const Driver *driver, int error) {
    const char *text = driver->hipGetErrorString(error);
    return text ? text : "unknown error";
}

static bool load_compiler(Compiler *table, Library runtime, const char *name, Log *log) {
    Library library = {0};
    library_open_beside(&runtime, name);
    if (!library_open(&library, name, TOOLKIT_ROCM, SEARCH_EVERYWHERE))
        library = runtime;
    COMPILER_FUNCTIONS(BIND_SHARED)
    table->file_size = library_file_size(&library);
    return !library.missing ||
           fail(log, TURBID_NO_DEVICE, "ROCm is installed without its compiler, %s", name);
}

static const struct Release *open_release(Library *library) {
    for (Search search = SEARCH_NAMED; search < SEARCHES; search++)
        for (size_t i = 0; i < sizeof releases / sizeof *releases; i++)
            if (library_open(library, releases[i].runtime, TOOLKIT_ROCM, search))
                return &releases[i];
    return NULL;
}

static bool load(Driver *table, Compiler *compiler, Log *log) {
    Library library = {0};
    const struct Release *release = open_release(&library);
    if (!release)
        return fail(log, TURBID_NO_DEVICE,
                    "no ROCm 5 to 7 (cannot load " HIP_7 ", " HIP_6 " or " HIP_5
                    "%s): install it, or "
                    "name its folder in ROCM_PATH",
                    library.error);
    if (hip_would_clash())
        return fail(log, TURBID_NO_DEVICE,
                    "this system's ROCm cannot start after its OpenCL in one process: name "
                    "--runtime hip in a run of its own");
    MODULE_FUNCTIONS(BIND_SHARED)
    HIP_FUNCTIONS(BIND_OWN)
    if (library.missing)
        return fail(log, TURBID_NO_DEVICE, "%s lacks %s", release->runtime, library.missing);
    return load_compiler(compiler, library, release->compiler, log);
}

/* hiprtc 5.2 aborts the process when asked for an architecture that came after it. */
static bool is_too_new(const char *architecture, int version) {
    enum { ROCM_5_5 = 50500000 };
    return version < ROCM_5_5 &&
           (strncmp(architecture, "gfx11", 5) == 0 || strncmp(architecture, "gfx12", 5) == 0 ||
            strncmp(architecture, "gfx94", 5) == 0 || strncmp(architecture, "gfx95", 5) == 0);
}

static bool describe_device(const Driver *driver, int index, Device *device, Log *log) {
    HipProperties card = {0};
    if (driver->hipGetDeviceProperties(&card, index) || strncmp(card.gcnArchName, "gfx", 3) != 0)
        return fail(log, TURBID_NO_DEVICE, "HIP cannot describe its card %d", index);
    int version = 0;
    (void)driver->driver_version(&version);
    if (is_too_new(card.gcnArchName, version))
        return fail(log, TURBID_DEVICE_ERROR,
                    "this release of ROCm is too old for the card (%.63s)", card.gcnArchName);
    *device =
        (Device){.runtime = &hip_runtime,
                 .index = index,
                 .vendor = VENDOR_AMD,
                 .is_gpu = true,
                 .has_fp16 = true,
                 .units = amd_units((uint32_t)card.multiProcessorCount, (uint32_t)card.warpSize),
                 .max_group_size = (uint32_t)card.maxThreadsPerBlock,
                 .group_memory = (uint32_t)card.sharedMemPerBlock,
                 .l2_cache = (uint32_t)card.l2CacheSize,
                 .memory = card.totalGlobalMem,
                 .max_buffer = card.totalGlobalMem};
    (void)snprintf(device->name, sizeof device->name, "%.127s",
                   card.name[0] ? card.name : card.gcnArchName);
    /* With its features, as in gfx906:sramecc+:xnack-, which the compiler takes too. */
    (void)snprintf(device->architecture, sizeof device->architecture, "%.63s", card.gcnArchName);
    (void)snprintf(device->toolchain, sizeof device->toolchain, "HIP %d.%d.%d", version / 10000000,
                   version / 100000 % 100, version % 100000);
    (void)snprintf(device->bus_id, sizeof device->bus_id, "%04x:%02x:%02x",
                   (unsigned)card.pciDomainID, (unsigned)card.pciBusID, (unsigned)card.pciDeviceID);
    return true;
}

static int list_cards(Device *devices, int capacity, Log *log) {
    Driver driver = {0};
    Compiler compiler = {0};
    if (!load(&driver, &compiler, log))
        return 0;
    int present = 0;
    int error = driver.count_devices(&present);
    if (error == MODULE_NO_DEVICE || (!error && present == 0))
        log_error(
            log, TURBID_NO_DEVICE,
            "ROCm sees no card (on Linux it needs access to /dev/kfd, and HIP_VISIBLE_DEVICES or "
            "ROCR_VISIBLE_DEVICES can hide them)");
    else if (error)
        log_error(log, TURBID_NO_DEVICE, "ROCm does not start: %s (error %d)",
                  error_text(&driver, error), error);
    Log skipped = {0};
    int count = 0;
    for (int i = 0; !error && i < present && count < capacity; i++)
        count += describe_device(&driver, i, &devices[count], &skipped);
    if (count == 0 && skipped.status)
        log_error(log, skipped.status, "%s", skipped.error);
    return count;
}

static bool card_is_offered(void) {
    static const char *const variables[] = {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *visible = getenv(variables[i]);
        if (visible && (!visible[0] || visible[0] == '-'))
            return false;
    }
    return surely_has_amd_gpu();
}

static int list_devices(Device *devices, int capacity, Log *log) {
    int count = list_cards(devices, capacity, log);
    if (count == 0 && log->status == TURBID_NO_DEVICE && card_is_offered())
        log_error(log, TURBID_DEVICE_ERROR, "there is an AMD card, but %s", log->error);
    return count;
}

static bool attach(ModuleQueue *queue, Log *log) {
    (void)snprintf(queue->compiler.options, sizeof queue->compiler.options,
                   "--offload-arch=%s -O3 -std=c++17 -ffp-contract=off -w",
                   queue->device.architecture);
    return load(&queue->driver, &queue->compiler, log);
}

/* HIP keeps its devices open until the process ends. */
static void detach(ModuleQueue *queue) { (void)queue; }

static void enter(ModuleQueue *queue) {
    (void)queue->driver.hipGetDevice(&queue->callers_device);
    (void)queue->driver.hipSetDevice(queue->device.index);
}

static void leave(ModuleQueue *queue) { (void)queue->driver.hipSetDevice(queue->callers_device); }

/* ROCm 5 promises only the form that takes the arguments as one block, laid out as a structure. */
static int launch_kernel(ModuleQueue *queue, void *kernel, const Launch *launch) {
    void *block[MAX_PARAMETER_BYTES / sizeof(void *) + MAX_BUFFERS] = {0};
    memcpy((void *)block, launch->parameters, launch->parameter_bytes);
    size_t used = (launch->parameter_bytes + sizeof(void *) - 1) / sizeof(void *);
    for (int i = 0; i < launch->buffer_count; i++)
        block[used++] = launch->buffers[i];
    size_t bytes = launch->buffer_count ? used * sizeof(void *) : launch->parameter_bytes;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): HIP's markers are small integers */
    void *extra[] = {(void *)HIP_ARGUMENTS, block, (void *)HIP_ARGUMENT_BYTES, &bytes,
                     (void *)HIP_ARGUMENTS_END};
    return queue->driver.launch_kernel(kernel, launch->groups, 1, 1, launch->group_size, 1, 1,
                                       launch->group_memory, queue->stream, NULL, extra);
}

static Queue *open_queue(const Device *device, Log *log) {
    static const Dialect dialect = {.name = "HIP",
                                    .attach = attach,
                                    .detach = detach,
                                    .enter = enter,
                                    .leave = leave,
                                    .error_text = error_text,
                                    .launch = launch_kernel};
    return module_open(&dialect, device, log);
}

const Runtime hip_runtime = {
    .name = "hip", .list = list_devices, .open = open_queue, MODULE_OPERATIONS};
