/* The parts of the CUDA driver API, NVRTC, the HIP module API and hiprtc that we call, declared
 * here so that building needs no SDK. test/runtime checks every line against the vendors' headers.
 * Handles and device addresses are pointers, and every function returns 0 for success. */
#ifndef TURBID_DEVICE_MODULE_API_H
#define TURBID_DEVICE_MODULE_API_H

#include <stddef.h>

/* Our name, CUDA's symbol, HIP's symbol, the parameters. */
#define MODULE_FUNCTIONS(X)                                                                        \
    X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int *))                                 \
    X(driver_version, cuDriverGetVersion, hipRuntimeGetVersion, (int *))                           \
    X(memory_info, cuMemGetInfo_v2, hipMemGetInfo, (size_t *, size_t *))                           \
    X(allocate_memory, cuMemAlloc_v2, hipMalloc, (void **, size_t))                                \
    X(release_memory, cuMemFree_v2, hipFree, (void *))                                             \
    X(fill_words, cuMemsetD32Async, hipMemsetD32Async, (void *, unsigned, size_t, void *))         \
    X(copy_to_device, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                                    \
      (void *, const void *, size_t, void *))                                                      \
    X(copy_to_host, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void *, void *, size_t, void *))    \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (void **, unsigned))                \
    X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (void *))                              \
    X(wait_for_stream, cuStreamSynchronize, hipStreamSynchronize, (void *))                        \
    X(load_module, cuModuleLoadData, hipModuleLoadData, (void **, const void *))                   \
    X(unload_module, cuModuleUnload, hipModuleUnload, (void *))                                    \
    X(find_kernel, cuModuleGetFunction, hipModuleGetFunction, (void **, void *, const char *))     \
    X(kernel_attribute, cuFuncGetAttribute, hipFuncGetAttribute, (int *, int, void *))             \
    X(launch_kernel, cuLaunchKernel, hipModuleLaunchKernel,                                        \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,       \
       void **, void **))

#define COMPILER_FUNCTIONS(X)                                                                      \
    X(version, nvrtcVersion, hiprtcVersion, (int *, int *))                                        \
    X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                             \
      (void **, const char *, const char *, int, const char **, const char **))                    \
    X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, (void **))                               \
    X(compile, nvrtcCompileProgram, hiprtcCompileProgram, (void *, int, const char **))            \
    X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, (void *, size_t *))               \
    X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, (void *, char *))                              \
    X(code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, (void *, size_t *))                         \
    X(code, nvrtcGetCUBIN, hiprtcGetCode, (void *, char *))

/* Our name, CUDA's, HIP's, the value of both. */
#define MODULE_CONSTANTS(X)                                                                        \
    X(MODULE_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                      \
    X(MODULE_NO_DEVICE, CUDA_ERROR_NO_DEVICE, hipErrorNoDevice, 100)                               \
    X(STREAM_INDEPENDENT, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)                         \
    X(KERNEL_REGISTERS, CU_FUNC_ATTRIBUTE_NUM_REGS, HIP_FUNC_ATTRIBUTE_NUM_REGS, 4)

/* What one vendor has alone: the result, the symbol, the parameters. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(int, cuInit, (unsigned))                                                                     \
    X(int, cuGetErrorString, (int, const char **))                                                 \
    X(int, cuDeviceGet, (int *, int))                                                              \
    X(int, cuDeviceGetName, (char *, int, int))                                                    \
    X(int, cuDeviceGetAttribute, (int *, int, int))                                                \
    X(int, cuDeviceTotalMem_v2, (size_t *, int))                                                   \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                               \
    X(int, cuDevicePrimaryCtxRelease_v2, (int))                                                    \
    X(int, cuCtxGetCurrent, (void **))                                                             \
    X(int, cuCtxSetCurrent, (void *))                                                              \
    X(int, cuFuncSetAttribute, (void *, int, int))

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(int, nvrtcGetNumSupportedArchs, (int *))                                                     \
    X(int, nvrtcGetSupportedArchs, (int *))                                                        \
    X(int, nvrtcGetPTXSize, (void *, size_t *))                                                    \
    X(int, nvrtcGetPTX, (void *, char *))

#define HIP_FUNCTIONS(X)                                                                           \
    X(const char *, hipGetErrorString, (int))                                                      \
    X(int, hipGetDevice, (int *))                                                                  \
    X(int, hipSetDevice, (int))                                                                    \
    X(int, hipGetDeviceProperties, (HipProperties *, int))

/* Our name, the vendor's, the value. */
#define CUDA_CONSTANTS(X)                                                                          \
    X(CUDA_MAX_GROUP_SIZE, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                           \
    X(CUDA_GROUP_MEMORY, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                       \
    X(CUDA_UNITS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                    \
    X(CUDA_PCI_BUS, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                                            \
    X(CUDA_PCI_DEVICE, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34)                                      \
    X(CUDA_L2_CACHE, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                        \
    X(CUDA_PCI_DOMAIN, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50)                                      \
    X(CUDA_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                \
    X(CUDA_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                \
    X(CUDA_UNIT_GROUP_MEMORY, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81)        \
    X(CUDA_GROUP_MEMORY_OPT_IN, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)         \
    X(CUDA_KERNEL_GROUP_MEMORY, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)

#define HIP_CONSTANTS(X)                                                                           \
    X(HIP_ARGUMENTS, HIP_LAUNCH_PARAM_BUFFER_POINTER, 1)                                           \
    X(HIP_ARGUMENT_BYTES, HIP_LAUNCH_PARAM_BUFFER_SIZE, 2)                                         \
    X(HIP_ARGUMENTS_END, HIP_LAUNCH_PARAM_END, 3)

/* The layout of ROCm 5, which ROCm 6 and 7 keep under the symbol hipGetDeviceProperties. */
typedef struct {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize, maxThreadsPerBlock;
    int unused_limits[9];
    size_t totalConstMem;
    int major, minor, multiProcessorCount, l2CacheSize;
    int unused_features[5];
    int pciDomainID, pciBusID, pciDeviceID;
    size_t maxSharedMemoryPerMultiProcessor;
    int isMultiGpuBoard, canMapHostMemory, gcnArch;
    char gcnArchName[256];
    char unused_rest[2048];
} HipProperties;

#define SHARED_VALUE(name, cuda, hip, value) name = (value),
#define OWN_VALUE(name, theirs, value) name = (value),
enum { MODULE_CONSTANTS(SHARED_VALUE) CUDA_CONSTANTS(OWN_VALUE) HIP_CONSTANTS(OWN_VALUE) };

#endif
