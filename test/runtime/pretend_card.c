/* A driver with one card that does everything except run a kernel, so that the real compilers can
 * be driven without a GPU. PRETEND_ARCHITECTURE names the card, and PRETEND_FIGURES may give its
 * "units,KB of L2,KB of group memory in a unit,KB for one group". It stands in for libcuda.so.1 or,
 * with -DPRETEND_HIP=version, for libamdhip64. Like a real driver, it refuses calls without a
 * context. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/module_api.h"

enum { INVALID_VALUE = 1, INVALID_IMAGE = 200, NO_CONTEXT = 201, LAUNCH_FAILED = 719 };
static const size_t MEMORY = (size_t)8 << 30;
static const char FAILURE[] = "this card is pretence";
static char anything;

static const char *architecture(void) {
    const char *name = getenv("PRETEND_ARCHITECTURE");
    return name ? name : "";
}

enum { UNITS, L2_KB, UNIT_KB, GROUP_KB };

static int figure(int which, int otherwise) {
    const char *text = getenv("PRETEND_FIGURES");
    for (int i = 0; text && i < which; i++)
        text += strcspn(text, ",") + 1;
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

#ifdef PRETEND_HIP
#define NAME(cuda, hip) hip
static bool has_context(void) { return true; }
#else
#define NAME(cuda, hip) cuda
static _Thread_local void *context;
static bool has_context(void) { return context != NULL; }
#endif

static int outcome(void) { return has_context() ? 0 : NO_CONTEXT; }

static int answer(int *slot, int value) {
    *slot = value;
    return 0;
}

static int give_handle(void **slot) {
    *slot = &anything;
    return outcome();
}

int NAME(cuDeviceGetCount, hipGetDeviceCount)(int *count) { return answer(count, 1); }
int NAME(cuDriverGetVersion, hipRuntimeGetVersion)(int *version) {
    return answer(version, NAME(13000, PRETEND_HIP));
}
int NAME(cuMemGetInfo_v2, hipMemGetInfo)(size_t *unused, size_t *total) {
    *unused = *total = MEMORY;
    return outcome();
}
int NAME(cuMemAlloc_v2, hipMalloc)(void **memory, size_t bytes) {
    *memory = bytes <= MEMORY ? malloc(bytes) : NULL;
    return *memory ? outcome() : MODULE_OUT_OF_MEMORY;
}
int NAME(cuMemFree_v2, hipFree)(void *memory) {
    free(memory);
    return outcome();
}
int NAME(cuMemsetD32Async, hipMemsetD32Async)(unsigned *words, unsigned value, size_t count,
                                              void *stream) {
    for (size_t i = 0; i < count; i++)
        words[i] = value;
    return stream ? outcome() : INVALID_VALUE;
}
int NAME(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(void *to, const void *from, size_t bytes,
                                                   void *stream) {
    memcpy(to, from, bytes);
    return stream ? outcome() : INVALID_VALUE;
}
int NAME(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(void *to, const void *from, size_t bytes,
                                                   void *stream) {
    return NAME(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(to, from, bytes, stream);
}
int NAME(cuStreamCreate, hipStreamCreateWithFlags)(void **stream) { return give_handle(stream); }
int NAME(cuStreamDestroy_v2, hipStreamDestroy)(void) { return outcome(); }
int NAME(cuStreamSynchronize, hipStreamSynchronize)(void) { return outcome(); }
int NAME(cuModuleLoadData, hipModuleLoadData)(void **module, const char *code) {
    bool is_code = strncmp(code, "\177ELF", 4) == 0 || strstr(code, ".target sm_");
    return is_code ? give_handle(module) : INVALID_IMAGE;
}
int NAME(cuModuleUnload, hipModuleUnload)(void) { return outcome(); }
int NAME(cuModuleGetFunction, hipModuleGetFunction)(void **kernel) { return give_handle(kernel); }
int NAME(cuFuncGetAttribute, hipFuncGetAttribute)(void) { return INVALID_VALUE; }
int NAME(cuLaunchKernel, hipModuleLaunchKernel)(void) { return LAUNCH_FAILED; }

#ifdef PRETEND_HIP
const char *hipGetErrorString(void) { return FAILURE; }
int hipGetDevice(int *device) { return answer(device, 0); }
int hipSetDevice(int device) { return device == 0 ? 0 : INVALID_VALUE; }
int hipGetDeviceProperties(HipProperties *card) {
    *card = (HipProperties){.name = "Pretend card",
                            .totalGlobalMem = MEMORY,
                            .sharedMemPerBlock = (size_t)figure(GROUP_KB, 64) << 10,
                            .warpSize = strncmp(architecture(), "gfx1", 4) == 0 ? 32 : 64,
                            .maxThreadsPerBlock = 1024,
                            .multiProcessorCount = figure(UNITS, 4),
                            .l2CacheSize = figure(L2_KB, 4096) << 10};
    (void)snprintf(card->gcnArchName, sizeof card->gcnArchName, "%s", architecture());
    return 0;
}
#else
int cuInit(void) { return 0; }
/* NVRTC asks any driver that it finds for this. */
int cuGetExportTable(void) { return INVALID_VALUE; }
int cuGetErrorString(int error, const char **text) {
    *text = error == LAUNCH_FAILED ? FAILURE : "misuse";
    return 0;
}
int cuDeviceGet(int *device, int index) { return answer(device, index); }
int cuDeviceGetName(char *name, int size) {
    return snprintf(name, (size_t)size, "Pretend card") < 0;
}
int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = MEMORY;
    return 0;
}
int cuDeviceGetAttribute(int *value, int which) {
    int capability = (int)strtol(architecture() + strcspn(architecture(), "123456789"), NULL, 10);
    const int values[128] = {[CUDA_MAX_GROUP_SIZE] = 1024,
                             [CUDA_UNITS] = figure(UNITS, 4),
                             [CUDA_L2_CACHE] = figure(L2_KB, 51200) << 10,
                             [CUDA_UNIT_GROUP_MEMORY] = figure(UNIT_KB, 228) << 10,
                             [CUDA_MAJOR] = capability / 10,
                             [CUDA_MINOR] = capability % 10,
                             [CUDA_GROUP_MEMORY_OPT_IN] = figure(GROUP_KB, 227) << 10};
    return answer(value, values[which]);
}
int cuDevicePrimaryCtxRetain(void **primary) {
    *primary = &anything;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }
int cuCtxGetCurrent(void **current) {
    *current = context;
    return 0;
}
int cuCtxSetCurrent(void *current) {
    context = current;
    return 0;
}
int cuFuncSetAttribute(void) { return outcome(); }
#endif
