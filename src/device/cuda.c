/* NVIDIA cards, through the driver API and NVRTC. */
#include <stdio.h>

#include "device/module.h"

#define BIND_SHARED(name, cuda, hip, parameters)                                                   \
    library_bind(&library, (void *)&table->name, #cuda);
#define BIND_OWN(result, name, parameters) library_bind(&library, (void *)&table->name, #name);

static const char *error_text(const Driver *driver, int error) {
    const char *text = NULL;
    return driver->cuGetErrorString(error, &text) == 0 && text ? text : "unknown error";
}

static bool load_driver(Driver *table, Log *log) {
    Library library = {0};
    if (!library_open(&library, CUDA_DRIVER, TOOLKIT_CUDA, SEARCH_EVERYWHERE))
        return fail(log, TURBID_NO_DEVICE, "no NVIDIA driver (cannot load " CUDA_DRIVER "%s)",
                    library.error);
    MODULE_FUNCTIONS(BIND_SHARED)
    CUDA_FUNCTIONS(BIND_OWN)
    if (library.missing)
        return fail(log, TURBID_NO_DEVICE, "the NVIDIA driver is older than CUDA 11: it lacks %s",
                    library.missing);
    int error = table->cuInit(0);
    if (error == MODULE_NO_DEVICE)
        return fail(log, TURBID_NO_DEVICE,
                    "the NVIDIA driver sees no card (CUDA_VISIBLE_DEVICES can hide them)");
    return !error || fail(log, TURBID_NO_DEVICE, "the NVIDIA driver does not start: %s (error %d)",
                          error_text(table, error), error);
}

static uint32_t attribute(const Driver *driver, int handle, int which) {
    int value = 0;
    return driver->cuDeviceGetAttribute(&value, which, handle) == 0 ? (uint32_t)value : 0;
}

/* 90 for sm_90. */
static int capability_of(const Driver *driver, int handle) {
    return (int)(10 * attribute(driver, handle, CUDA_MAJOR) +
                 attribute(driver, handle, CUDA_MINOR));
}

/* The newest architecture that this NVRTC knows and the card can run, or 0. */
static int newest_target(const Compiler *compiler, int capability) {
    int known[128];
    int count = 0;
    if (compiler->nvrtcGetNumSupportedArchs(&count) ||
        count > (int)(sizeof known / sizeof *known) || compiler->nvrtcGetSupportedArchs(known))
        return 0;
    int newest = 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= capability && known[i] > newest)
            newest = known[i];
    return newest;
}

static bool load_nvrtc(Compiler *table, const char *name, Search search, int capability) {
    Library library = {0};
    if (!library_open(&library, name, TOOLKIT_CUDA, search))
        return false;
    COMPILER_FUNCTIONS(BIND_SHARED)
    NVRTC_FUNCTIONS(BIND_OWN)
    int target = library.missing ? 0 : newest_target(table, capability);
    int major = 0;
    int minor = 0;
    if (!target || table->version(&major, &minor))
        return false;
    char builtins[64];
    (void)snprintf(builtins, sizeof builtins, NVRTC_BUILTINS, major, minor);
    library_open_beside(&library, builtins);
    /* For a card newer than NVRTC, the driver finishes the work from PTX. */
    if (target != capability) {
        table->code_size = table->nvrtcGetPTXSize;
        table->code = table->nvrtcGetPTX;
    }
    (void)snprintf(table->options, sizeof table->options,
                   "--gpu-architecture=%s_%d --std=c++17 --fmad=false",
                   target == capability ? "sm" : "compute", target);
    table->file_size = library_file_size(&library);
    return true;
}

/* CUDA 11 dropped the cards before sm_35, CUDA 12 those before sm_50, and CUDA 13 those before
 * sm_75. */
static bool explain_missing_nvrtc(int capability, int driver_release, Log *log) {
    if (capability < 35)
        return fail(log, TURBID_DEVICE_ERROR,
                    "there is an NVIDIA card, but no libnvrtc for it (sm_%d): it is too old for "
                    "CUDA 11",
                    capability);
    int release = capability < 50 ? 11 : capability < 75 ? 12 : 13;
    if (release > driver_release)
        release = driver_release;
    const char *wheel = release == 13 ? "==13.*" : release == 12 ? "-cu12" : "-cu11";
    return fail(log, TURBID_DEVICE_ERROR,
                "there is an NVIDIA card, but no libnvrtc for it (sm_%d): it needs that of CUDA "
                "11.2 to %d.x. Run pip install \"nvidia-cuda-nvrtc%s\", or name the folder of a "
                "CUDA %d toolkit in CUDA_HOME",
                capability, release, wheel, release);
}

/* A driver loads nothing from a later major release, and new releases drop old cards. */
static bool load_compiler(const Driver *driver, int handle, Compiler *compiler, Log *log) {
    static const struct {
        int release;
        const char *name;
    } releases[] = {{13, NVRTC_13}, {12, NVRTC_12}, {11, NVRTC_11}};
    int version = 0;
    (void)driver->driver_version(&version);
    int capability = capability_of(driver, handle);
    for (Search search = SEARCH_NAMED; search < SEARCHES; search++)
        for (size_t i = 0; i < sizeof releases / sizeof *releases; i++)
            if (releases[i].release <= version / 1000 &&
                load_nvrtc(compiler, releases[i].name, search, capability))
                return true;
    return explain_missing_nvrtc(capability, version / 1000, log);
}

static bool describe_device(const Driver *driver, int index, Device *device, Log *log) {
    *device =
        (Device){.runtime = &cuda_runtime, .index = index, .vendor = VENDOR_NVIDIA, .is_gpu = true};
    int handle = 0;
    size_t memory = 0;
    if (driver->cuDeviceGet(&handle, index) ||
        driver->cuDeviceGetName(device->name, sizeof device->name - 1, handle) ||
        driver->cuDeviceTotalMem_v2(&memory, handle))
        return fail(log, TURBID_NO_DEVICE, "the NVIDIA driver cannot describe its card %d", index);
    Compiler compiler = {0};
    if (!load_compiler(driver, handle, &compiler, log))
        return false;
    int version = 0;
    int major = 0;
    int minor = 0;
    (void)driver->driver_version(&version);
    (void)compiler.version(&major, &minor);
    (void)snprintf(device->toolchain, sizeof device->toolchain, "CUDA driver %d.%d, NVRTC %d.%d",
                   version / 1000, version % 1000 / 10, major, minor);
    int capability = capability_of(driver, handle);
    (void)snprintf(device->architecture, sizeof device->architecture, "sm_%d", capability);
    (void)snprintf(device->bus_id, sizeof device->bus_id, "%04x:%02x:%02x",
                   attribute(driver, handle, CUDA_PCI_DOMAIN),
                   attribute(driver, handle, CUDA_PCI_BUS),
                   attribute(driver, handle, CUDA_PCI_DEVICE));
    device->has_fp16 = capability >= 53;
    device->units = attribute(driver, handle, CUDA_UNITS);
    device->max_group_size = attribute(driver, handle, CUDA_MAX_GROUP_SIZE);
    device->group_memory = attribute(driver, handle, CUDA_GROUP_MEMORY_OPT_IN);
    if (device->group_memory == 0)
        device->group_memory = attribute(driver, handle, CUDA_GROUP_MEMORY);
    /* Since Volta, L1 gets what the groups leave. Its least size is not reported: it is 32 KB, and
     * since Ampere 28 KB (CUDA C++ Programming Guide, "Compute Capabilities"). */
    if (capability >= 70)
        device->l1_and_group_memory = attribute(driver, handle, CUDA_UNIT_GROUP_MEMORY) +
                                      (capability >= 80 ? 28 << 10 : 32 << 10);
    device->l2_cache = attribute(driver, handle, CUDA_L2_CACHE);
    device->memory = device->max_buffer = memory;
    return true;
}

static int list_devices(Device *devices, int capacity, Log *log) {
    Driver driver = {0};
    if (!load_driver(&driver, log))
        return 0;
    int present = 0;
    if (driver.count_devices(&present) || present == 0)
        log_error(log, TURBID_NO_DEVICE, "the NVIDIA driver sees no card");
    Log skipped = {0};
    int count = 0;
    for (int i = 0; i < present && count < capacity; i++)
        count += describe_device(&driver, i, &devices[count], &skipped);
    if (count == 0 && skipped.status)
        log_error(log, skipped.status, "%s", skipped.error);
    return count;
}

static bool attach(ModuleQueue *queue, Log *log) {
    Driver *driver = &queue->driver;
    if (!load_driver(driver, log))
        return false;
    int error = driver->cuDeviceGet(&queue->handle, queue->device.index);
    if (!error && !load_compiler(driver, queue->handle, &queue->compiler, log))
        return false;
    if (!error)
        error = driver->cuDevicePrimaryCtxRetain(&queue->context, queue->handle);
    return !error || fail(log, TURBID_DEVICE_ERROR, "CUDA could not open %s: %s (error %d)",
                          queue->device.name, error_text(driver, error), error);
}

static void detach(ModuleQueue *queue) {
    (void)queue->driver.cuDevicePrimaryCtxRelease_v2(queue->handle);
}

static void enter(ModuleQueue *queue) {
    (void)queue->driver.cuCtxGetCurrent(&queue->callers_context);
    (void)queue->driver.cuCtxSetCurrent(queue->context);
}

static void leave(ModuleQueue *queue) {
    (void)queue->driver.cuCtxSetCurrent(queue->callers_context);
}

/* A kernel must ask for more than 48 KB. */
static int allow_group_memory(ModuleQueue *queue, void *kernel, uint32_t bytes) {
    return queue->driver.cuFuncSetAttribute(kernel, CUDA_KERNEL_GROUP_MEMORY, (int)bytes);
}

static int launch_kernel(ModuleQueue *queue, void *kernel, const Launch *launch) {
    void *arguments[1 + MAX_BUFFERS] = {(void *)launch->parameters};
    for (int i = 0; i < launch->buffer_count; i++)
        arguments[1 + i] = (void *)&launch->buffers[i];
    return queue->driver.launch_kernel(kernel, launch->groups, 1, 1, launch->group_size, 1, 1,
                                       launch->group_memory, queue->stream, arguments, NULL);
}

static Queue *open_queue(const Device *device, Log *log) {
    static const Dialect dialect = {.name = "CUDA",
                                    .attach = attach,
                                    .detach = detach,
                                    .enter = enter,
                                    .leave = leave,
                                    .error_text = error_text,
                                    .allow_group_memory = allow_group_memory,
                                    .launch = launch_kernel};
    return module_open(&dialect, device, log);
}

const Runtime cuda_runtime = {
    .name = "cuda", .list = list_devices, .open = open_queue, MODULE_OPERATIONS};
