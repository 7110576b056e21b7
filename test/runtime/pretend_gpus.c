/* Preloaded, it has PoCL's devices describe themselves as GPUs. PRETEND_GPUS gives each one's
 * "vendor,units,MHz,integrated,detail", in hexadecimal for the vendor, with spaces between devices.
 * The detail is NVIDIA's compute capability, AMD's wavefront, the execution units of Intel's
 * subslice, or 0. The n-th is named "GPU n" and sits on PCI bus n. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/opencl_api.h"

typedef int Query(void *device, unsigned query, size_t size, void *answer, size_t *used);

/* Turbid first meets the devices in the driver's order. */
static unsigned number_of(void *device) {
    static void *met[16];
    unsigned number = 0;
    while (met[number] && met[number] != device)
        number++;
    met[number] = device;
    return number;
}

static uint64_t field(unsigned number, unsigned which) {
    const char *text = getenv("PRETEND_GPUS");
    for (unsigned i = 0; text && i < 5 * number + which; i++)
        text += strcspn(text, ", ") + 1;
    return text ? strtoull(text, NULL, which == 0 ? 16 : 10) : 0;
}

static int give(void *answer, const void *value, size_t size) {
    memcpy(answer, value, size);
    return 0;
}

int clGetDeviceInfo(void *device, unsigned query, size_t size, void *answer, size_t *used) {
    unsigned number = number_of(device);
    switch (query) {
    case OPENCL_DEVICE_TYPE:
        return give(answer, &(uint64_t){OPENCL_DEVICE_TYPE_GPU}, size);
    case OPENCL_DEVICE_VENDOR_ID:
        return give(answer, &(uint64_t){field(number, 0)}, size);
    case OPENCL_DEVICE_MAX_COMPUTE_UNITS:
        return give(answer, &(uint64_t){field(number, 1)}, size);
    case OPENCL_DEVICE_MAX_CLOCK_FREQUENCY:
        return give(answer, &(uint64_t){field(number, 2)}, size);
    case OPENCL_DEVICE_HOST_UNIFIED_MEMORY:
        return give(answer, &(uint64_t){field(number, 3)}, size);
    case OPENCL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
        return give(answer, &(uint64_t){field(number, 4) / 10}, size);
    case OPENCL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV:
        return give(answer, &(uint64_t){field(number, 4) % 10}, size);
    case OPENCL_DEVICE_WAVEFRONT_WIDTH_AMD:
    case OPENCL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL:
        return give(answer, &(uint64_t){field(number, 4)}, size);
    case OPENCL_DEVICE_PCI_BUS_INFO_KHR:
        return give(answer, (unsigned[4]){0, number}, size);
    case OPENCL_DEVICE_EXTENSIONS:
        return snprintf(answer, size, "cl_khr_pci_bus_info%s",
                        field(number, 4) ? " cl_nv_compiler_options" : "") < 0;
    case OPENCL_DEVICE_NAME:
        return snprintf(answer, size, "GPU %u", number) < 0;
    default:
        return (__extension__(Query *) dlsym(RTLD_NEXT, __func__))(device, query, size, answer,
                                                                   used);
    }
}
