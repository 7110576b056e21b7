#include "device/opencl_devices.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/host.h"
#include "device/library.h"

enum {
    MAX_PLATFORMS = 16,
    MAX_HANDLES = 128,
    PCI_NVIDIA = 0x10de,
    PCI_AMD = 0x1002,
    PCI_INTEL = 0x8086
};

#define BIND(result, name, parameters) library_bind(&library, (void *)&cl->name, #name);

/* The drivers are loaded once for the process, so a ROCm that comes later is no danger. */
static bool load(OpenCL *cl, bool started_before, Log *log) {
    if (!started_before && opencl_would_clash())
        return fail(log, TURBID_NO_DEVICE,
                    "this system's OpenCL cannot start after its ROCm in one process: name "
                    "--runtime opencl in a run of its own");
    /* Tools such as Oclgrind preload their own OpenCL. */
    Library library = {0};
    if (!find_symbol(NULL, "clGetPlatformIDs") &&
        !library_open(&library, OPENCL_LOADER, TOOLKIT_CUDA, SEARCH_EVERYWHERE) &&
        !library_open(&library, OPENCL_LOADER, TOOLKIT_ROCM, SEARCH_EVERYWHERE))
        return fail(log, TURBID_NO_DEVICE, "no OpenCL loader (cannot load " OPENCL_LOADER "%s)",
                    library.error);
    OPENCL_FUNCTIONS(BIND)
    return !library.missing ||
           fail(log, TURBID_NO_DEVICE, "the OpenCL loader is older than 1.2: it lacks %s",
                library.missing);
}

static unsigned append_handles(const OpenCL *cl, void *platform, uint64_t types, void **handles,
                               unsigned count) {
    unsigned room = MAX_HANDLES - count;
    unsigned found = 0;
    if (room == 0 || cl->clGetDeviceIDs(platform, types, room, handles + count, &found))
        return count;
    return count + (found < room ? found : room);
}

static unsigned ask_platforms(const OpenCL *cl, void **handles, Log *log) {
    void *platforms[MAX_PLATFORMS];
    unsigned present = 0;
    if (cl->clGetPlatformIDs(MAX_PLATFORMS, platforms, &present) || present == 0) {
        log_error(log, TURBID_NO_DEVICE, "no OpenCL driver is registered " OPENCL_REGISTRY);
        return 0;
    }
    unsigned count = 0;
    for (unsigned p = 0; p < present && p < MAX_PLATFORMS; p++)
        count = append_handles(cl, platforms[p],
                               OPENCL_DEVICE_TYPE_CPU | OPENCL_DEVICE_TYPE_GPU |
                                   OPENCL_DEVICE_TYPE_ACCELERATOR,
                               handles, count);
    if (count == 0)
        log_error(log, TURBID_NO_DEVICE, "the installed OpenCL drivers see no device");
    return count;
}

/* Device.index is a place in this list. */
static unsigned find_handles(OpenCL *cl, void **handles, Log *log) {
    /* PoCL shows no device to a thread that asks while another is starting it. */
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    static bool started;
    pthread_mutex_lock(&starting);
    SignalHandlers handlers = signals_keep();
    unsigned count = load(cl, started, log) ? ask_platforms(cl, handles, log) : 0;
    started |= count > 0;
    signals_restore(&handlers);
    pthread_mutex_unlock(&starting);
    return count;
}

/* Any query may be refused; the answer is then zero or empty. */
static uint64_t number(const OpenCL *cl, void *handle, unsigned query) {
    uint64_t value = 0; /* little-endian, so a 32-bit answer fits too */
    return cl->clGetDeviceInfo(handle, query, sizeof value, &value, NULL) ? 0 : value;
}

typedef struct {
    char text[16384];
} Answer;

static const char *text(const OpenCL *cl, void *handle, unsigned query, Answer *answer) {
    *answer = (Answer){0};
    if (cl->clGetDeviceInfo(handle, query, sizeof answer->text - 1, answer->text, NULL))
        return "";
    size_t length = strlen(answer->text);
    while (length > 0 && answer->text[length - 1] == ' ')
        answer->text[--length] = '\0';
    return answer->text + strspn(answer->text, " ");
}

static void find_bus_id(const OpenCL *cl, void *handle, Device *device) {
    unsigned pci[4] = {0}; /* domain, bus, device, function */
    unsigned char topology[24] = {0};
    Answer answer;
    if (strstr(text(cl, handle, OPENCL_DEVICE_EXTENSIONS, &answer), "cl_khr_pci_bus_info")) {
        if (cl->clGetDeviceInfo(handle, OPENCL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, pci, NULL))
            return;
    } else if (device->vendor == VENDOR_NVIDIA &&
               cl->clGetDeviceInfo(handle, OPENCL_PCI_BUS_NV, sizeof *pci, &pci[1], NULL) == 0) {
        pci[0] = (unsigned)number(cl, handle, OPENCL_PCI_DOMAIN_NV);
        pci[2] = (unsigned)number(cl, handle, OPENCL_PCI_SLOT_NV) >> 3;
    } else if (device->vendor == VENDOR_AMD &&
               cl->clGetDeviceInfo(handle, OPENCL_DEVICE_TOPOLOGY_AMD, sizeof topology, topology,
                                   NULL) == 0) {
        pci[1] = topology[21]; /* it ends with bus, device, function */
        pci[2] = topology[22];
    } else {
        return;
    }
    (void)snprintf(device->bus_id, sizeof device->bus_id, "%04x:%02x:%02x", pci[0], pci[1], pci[2]);
}

/* OpenCL has no query for L2: CL_DEVICE_GLOBAL_MEM_CACHE_SIZE is one unit's L1 in ROCm, and does
 * not name a level elsewhere. So this is about the least that cards of the generation have. */
static void describe_nvidia(const OpenCL *cl, void *handle, Device *device) {
    unsigned capability =
        (unsigned)(10 * number(cl, handle, OPENCL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                   number(cl, handle, OPENCL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
    if (capability)
        (void)snprintf(device->architecture, sizeof device->architecture, "sm_%u", capability);
    uint64_t l2_a_unit = capability == 80 || capability >= 89 ? 384 << 10 : 72 << 10;
    device->l2_cache = device->units * l2_a_unit;
    /* The driver reports 48 KB of group memory, but on Hopper it compiles for all that there is. */
    if (capability == 90) {
        device->unpromised_group_memory = 200 << 10;
        device->l1_and_group_memory = 256 << 10;
    }
}

static void find_names(const OpenCL *cl, void *handle, Device *device) {
    Answer answer;
    (void)snprintf(device->name, sizeof device->name, "%.127s",
                   text(cl, handle, OPENCL_DEVICE_NAME, &answer));
    if (device->vendor == VENDOR_AMD && strncmp(device->name, "gfx", 3) == 0) {
        (void)snprintf(device->architecture, sizeof device->architecture, "%.63s", device->name);
        const char *board = text(cl, handle, OPENCL_DEVICE_BOARD_NAME_AMD, &answer);
        if (board[0])
            (void)snprintf(device->name, sizeof device->name, "%.127s", board);
    }
    void *platform = NULL;
    char version[512] = "";
    if (cl->clGetDeviceInfo(handle, OPENCL_DEVICE_PLATFORM, sizeof platform, (void *)&platform,
                            NULL) == 0)
        (void)cl->clGetPlatformInfo(platform, OPENCL_PLATFORM_VERSION, sizeof version - 1, version,
                                    NULL);
    (void)snprintf(device->toolchain, sizeof device->toolchain, "%.120s, driver %.60s", version,
                   text(cl, handle, OPENCL_DRIVER_VERSION, &answer));
}

static bool is_gpu(const OpenCL *cl, void *handle) {
    return (number(cl, handle, OPENCL_DEVICE_TYPE) & OPENCL_DEVICE_TYPE_GPU) != 0;
}

/* A unit is what has group memory of its own. Intel counts the execution units that share it. */
static uint32_t count_units(const OpenCL *cl, void *handle) {
    uint32_t counted = (uint32_t)number(cl, handle, OPENCL_DEVICE_MAX_COMPUTE_UNITS);
    uint64_t vendor = is_gpu(cl, handle) ? number(cl, handle, OPENCL_DEVICE_VENDOR_ID) : 0;
    if (vendor == PCI_AMD)
        return amd_units(counted, (uint32_t)number(cl, handle, OPENCL_DEVICE_WAVEFRONT_WIDTH_AMD));
    uint64_t sharing =
        vendor == PCI_INTEL ? number(cl, handle, OPENCL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL) : 0;
    return sharing ? (uint32_t)((counted + sharing - 1) / sharing) : counted;
}

static bool describe_device(const OpenCL *cl, void *handle, int index, Device *device, Log *log) {
    *device =
        (Device){.runtime = &opencl_runtime,
                 .index = index,
                 .is_gpu = is_gpu(cl, handle),
                 .units = count_units(cl, handle),
                 .max_group_size = (uint32_t)number(cl, handle, OPENCL_DEVICE_MAX_WORK_GROUP_SIZE),
                 .group_memory = (uint32_t)number(cl, handle, OPENCL_DEVICE_LOCAL_MEM_SIZE),
                 .memory = number(cl, handle, OPENCL_DEVICE_GLOBAL_MEM_SIZE),
                 .max_buffer = number(cl, handle, OPENCL_DEVICE_MAX_MEM_ALLOC_SIZE)};
    Answer answer;
    const char *extensions = text(cl, handle, OPENCL_DEVICE_EXTENSIONS, &answer);
    device->has_fp16 = strstr(extensions, "cl_khr_fp16") != NULL;
    /* The vendor selects compiler extensions, which other makers' drivers for its cards lack. */
    uint64_t vendor = device->is_gpu ? number(cl, handle, OPENCL_DEVICE_VENDOR_ID) : 0;
    if (vendor == PCI_NVIDIA && strstr(extensions, "cl_nv_compiler_options"))
        device->vendor = VENDOR_NVIDIA;
    else if (vendor == PCI_AMD && strstr(extensions, "cl_amd_device_attribute_query"))
        device->vendor = VENDOR_AMD;
    if (device->vendor == VENDOR_NVIDIA)
        describe_nvidia(cl, handle, device);
    find_names(cl, handle, device);
    if (device->is_gpu)
        find_bus_id(cl, handle, device);
    if (strcmp(text(cl, handle, OPENCL_DEVICE_VERSION, &answer), "OpenCL 1.2") < 0)
        return fail(log, TURBID_NO_DEVICE, "%s lacks OpenCL 1.2", device->name);
    return (number(cl, handle, OPENCL_DEVICE_AVAILABLE) &&
            number(cl, handle, OPENCL_DEVICE_COMPILER_AVAILABLE)) ||
           fail(log, TURBID_NO_DEVICE, "%s is unavailable or has no compiler", device->name);
}

/* Arithmetic lanes x MHz. A compute unit has about 128 lanes at NVIDIA, 64 at AMD and 8 at Intel.
 */
static uint64_t throughput(const OpenCL *cl, void *handle) {
    uint64_t vendor = number(cl, handle, OPENCL_DEVICE_VENDOR_ID);
    uint64_t lanes = vendor == PCI_NVIDIA ? 128 : vendor == PCI_AMD ? 64 : 8;
    uint64_t units = vendor == PCI_AMD ? count_units(cl, handle)
                                       : number(cl, handle, OPENCL_DEVICE_MAX_COMPUTE_UNITS);
    return lanes * units * number(cl, handle, OPENCL_DEVICE_MAX_CLOCK_FREQUENCY);
}

/* A GPU beats any other device, and a card with its own memory beats an integrated one. */
static bool is_stronger(const OpenCL *cl, void *one, void *other) {
    if (!is_gpu(cl, one) || !is_gpu(cl, other))
        return is_gpu(cl, one);
    bool integrated = number(cl, one, OPENCL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
    if (integrated != (number(cl, other, OPENCL_DEVICE_HOST_UNIFIED_MEMORY) != 0))
        return !integrated;
    return throughput(cl, one) > throughput(cl, other);
}

int opencl_list(Device *devices, int capacity, Log *log) {
    OpenCL cl;
    void *handles[MAX_HANDLES];
    int present = (int)find_handles(&cl, handles, log);
    Log skipped = {0};
    int count = 0;
    for (int i = 0; i < present && count < capacity; i++) {
        Device device;
        if (!describe_device(&cl, handles[i], i, &device, &skipped))
            continue;
        /* Equals keep the drivers' order. */
        int place = count++;
        for (; place > 0 && is_stronger(&cl, handles[i], handles[devices[place - 1].index]);
             place--)
            devices[place] = devices[place - 1];
        devices[place] = device;
    }
    if (count == 0 && skipped.status)
        log_error(log, skipped.status, "%s", skipped.error);
    return count;
}

void *opencl_find(OpenCL *cl, const Device *device, Log *log) {
    void *handles[MAX_HANDLES];
    if ((int)find_handles(cl, handles, log) > device->index)
        return handles[device->index];
    log_error(log, TURBID_NO_DEVICE, "OpenCL no longer sees %s", device->name);
    return NULL;
}
