/* The HIP and hiprtc calls that Turbid makes, passed on to CUDA and NVRTC. Built as
 * libamdhip64.so.6, it runs our HIP host code on an NVIDIA card. It is compiled against the real
 * headers of both, so the signatures and the constants are theirs and not ours. It says nothing
 * about the code that AMD's compiler makes. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cuda.h>
#include <nvrtc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The two number their errors alike. */
#define PASS(call) ((hipError_t)(call))
#define PASS_RTC(call) ((hiprtcResult)(call))
#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

static _Thread_local int current_device;

static int attribute(CUdevice_attribute which, int device) {
    int value = 0;
    cuDeviceGetAttribute(&value, which, device);
    return value;
}

hipError_t hipGetDeviceCount(int *count) {
    CUresult error = cuInit(0);
    return PASS(error ? error : cuDeviceGetCount(count));
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *card, int device) {
    *card = (hipDeviceProp_t){
        .gcnArchName = "gfx900:xnack-",
        .sharedMemPerBlock =
            (size_t)attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, device),
        .maxThreadsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device),
        .multiProcessorCount = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device),
        .pciDomainID = attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, device),
        .pciBusID = attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device),
        .pciDeviceID = attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, device)};
    cuDeviceGetName(card->name, sizeof card->name, device);
    return PASS(cuDeviceTotalMem(&card->totalGlobalMem, device));
}

hipError_t hipSetDevice(int device) {
    CUcontext context = NULL;
    CUresult error = cuDevicePrimaryCtxRetain(&context, device);
    current_device = device;
    return PASS(error ? error : cuCtxSetCurrent(context));
}

hipError_t hipGetDevice(int *device) {
    *device = current_device;
    return hipSuccess;
}

hipError_t hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

const char *hipGetErrorString(hipError_t error) {
    const char *text = NULL;
    cuGetErrorString((CUresult)error, &text);
    return text;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) { return PASS(cuMemGetInfo(free, total)); }
hipError_t hipMalloc(void **ptr, size_t size) { return PASS(cuMemAlloc((CUdeviceptr *)ptr, size)); }
hipError_t hipFree(void *ptr) { return PASS(cuMemFree(ADDRESS(ptr))); }

hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream) {
    return PASS(cuMemsetD32Async(ADDRESS(dst), (unsigned)value, count, (CUstream)stream));
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, void *src, size_t sizeBytes, hipStream_t stream) {
    return PASS(cuMemcpyHtoDAsync(ADDRESS(dst), src, sizeBytes, (CUstream)stream));
}

hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t sizeBytes, hipStream_t stream) {
    return PASS(cuMemcpyDtoHAsync(dst, ADDRESS(src), sizeBytes, (CUstream)stream));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    return PASS(cuStreamCreate((CUstream *)stream,
                               flags == hipStreamNonBlocking ? CU_STREAM_NON_BLOCKING : 0));
}

hipError_t hipStreamDestroy(hipStream_t stream) { return PASS(cuStreamDestroy((CUstream)stream)); }
hipError_t hipStreamSynchronize(hipStream_t stream) {
    return PASS(cuStreamSynchronize((CUstream)stream));
}
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    return PASS(cuModuleLoadData((CUmodule *)module, image));
}
hipError_t hipModuleUnload(hipModule_t module) { return PASS(cuModuleUnload((CUmodule)module)); }

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
    return PASS(cuModuleGetFunction((CUfunction *)function, (CUmodule)module, kname));
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attrib, hipFunction_t hfunc) {
    if (attrib != HIP_FUNC_ATTRIBUTE_NUM_REGS)
        return hipErrorInvalidValue;
    return PASS(cuFuncGetAttribute(value, CU_FUNC_ATTRIBUTE_NUM_REGS, (CUfunction)hfunc));
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
    if (kernelParams || !extra || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
        extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END)
        return hipErrorInvalidValue;
    void *block[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, extra[1], CU_LAUNCH_PARAM_BUFFER_SIZE,
                     extra[3], CU_LAUNCH_PARAM_END};
    return PASS(cuLaunchKernel((CUfunction)f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
                               blockDimZ, sharedMemBytes, (CUstream)stream, NULL, block));
}

hiprtcResult hiprtcVersion(int *major, int *minor) { return PASS_RTC(nvrtcVersion(major, minor)); }

hiprtcResult hiprtcCreateProgram(hiprtcProgram *prog, const char *src, const char *name,
                                 int numHeaders, const char **headers, const char **includeNames) {
    return PASS_RTC(
        nvrtcCreateProgram((nvrtcProgram *)prog, src, name, numHeaders, headers, includeNames));
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram prog, int numOptions, const char **options) {
    char architecture[64];
    (void)snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d",
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, current_device),
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, current_device));
    const char *translated[numOptions + 1];
    for (int i = 0; i < numOptions; i++) {
        translated[i] = options[i];
        if (strcmp(options[i], "--offload-arch=gfx900:xnack-") == 0)
            translated[i] = architecture;
        else if (strcmp(options[i], "-ffp-contract=off") == 0)
            translated[i] = "--fmad=false";
        else if (strcmp(options[i], "-O3") == 0)
            translated[i] = "--ftz=false"; /* as on the CUDA runtime, so that the bits can agree */
    }
    return PASS_RTC(nvrtcCompileProgram((nvrtcProgram)prog, numOptions, translated));
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *prog) {
    return PASS_RTC(nvrtcDestroyProgram((nvrtcProgram *)prog));
}
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram prog, size_t *logSizeRet) {
    return PASS_RTC(nvrtcGetProgramLogSize((nvrtcProgram)prog, logSizeRet));
}
hiprtcResult hiprtcGetProgramLog(hiprtcProgram prog, char *log) {
    return PASS_RTC(nvrtcGetProgramLog((nvrtcProgram)prog, log));
}
hiprtcResult hiprtcGetCodeSize(hiprtcProgram prog, size_t *codeSizeRet) {
    return PASS_RTC(nvrtcGetCUBINSize((nvrtcProgram)prog, codeSizeRet));
}
hiprtcResult hiprtcGetCode(hiprtcProgram prog, char *code) {
    return PASS_RTC(nvrtcGetCUBIN((nvrtcProgram)prog, code));
}
