/* The part of OpenCL 1.2 that we call, declared here so that building needs no SDK. test/runtime
 * checks every line against Khronos's headers. */
#ifndef TURBID_DEVICE_OPENCL_API_H
#define TURBID_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

/* The result, the symbol, the parameters. */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(int, clGetPlatformIDs, (unsigned, void **, unsigned *))                                      \
    X(int, clGetPlatformInfo, (void *, unsigned, size_t, void *, size_t *))                        \
    X(int, clGetDeviceIDs, (void *, uint64_t, unsigned, void **, unsigned *))                      \
    X(int, clGetDeviceInfo, (void *, unsigned, size_t, void *, size_t *))                          \
    X(void *, clCreateContext, (const intptr_t *, unsigned, void *const *, void *, void *, int *)) \
    X(int, clReleaseContext, (void *))                                                             \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                             \
    X(int, clReleaseCommandQueue, (void *))                                                        \
    X(void *, clCreateProgramWithSource, (void *, unsigned, const char **, const size_t *, int *)) \
    X(void *, clCreateProgramWithBinary,                                                           \
      (void *, unsigned, void *const *, const size_t *, const unsigned char **, int *, int *))     \
    X(int, clBuildProgram, (void *, unsigned, void *const *, const char *, void *, void *))        \
    X(int, clGetProgramInfo, (void *, unsigned, size_t, void *, size_t *))                         \
    X(int, clGetProgramBuildInfo, (void *, void *, unsigned, size_t, void *, size_t *))            \
    X(int, clReleaseProgram, (void *))                                                             \
    X(void *, clCreateKernel, (void *, const char *, int *))                                       \
    X(int, clSetKernelArg, (void *, unsigned, size_t, const void *))                               \
    X(int, clReleaseKernel, (void *))                                                              \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                           \
    X(int, clGetMemObjectInfo, (void *, unsigned, size_t, void *, size_t *))                       \
    X(int, clReleaseMemObject, (void *))                                                           \
    X(int, clEnqueueFillBuffer,                                                                    \
      (void *, void *, const void *, size_t, size_t, size_t, unsigned, void *const *, void **))    \
    X(int, clEnqueueWriteBuffer,                                                                   \
      (void *, void *, unsigned, size_t, size_t, const void *, unsigned, void *const *, void **))  \
    X(int, clEnqueueReadBuffer,                                                                    \
      (void *, void *, unsigned, size_t, size_t, void *, unsigned, void *const *, void **))        \
    X(int, clEnqueueNDRangeKernel,                                                                 \
      (void *, void *, unsigned, const size_t *, const size_t *, const size_t *, unsigned,         \
       void *const *, void **))                                                                    \
    X(int, clFlush, (void *))                                                                      \
    X(int, clFinish, (void *))

/* Khronos's names without their CL_. */
#define OPENCL_CONSTANTS(X)                                                                        \
    X(TRUE, 1)                                                                                     \
    X(PLATFORM_VERSION, 0x0901)                                                                    \
    X(DEVICE_TYPE_CPU, 2)                                                                          \
    X(DEVICE_TYPE_GPU, 4)                                                                          \
    X(DEVICE_TYPE_ACCELERATOR, 8)                                                                  \
    X(DEVICE_TYPE, 0x1000)                                                                         \
    X(DEVICE_VENDOR_ID, 0x1001)                                                                    \
    X(DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                            \
    X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                          \
    X(DEVICE_MAX_CLOCK_FREQUENCY, 0x100C)                                                          \
    X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                           \
    X(DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                              \
    X(DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                               \
    X(DEVICE_AVAILABLE, 0x1027)                                                                    \
    X(DEVICE_COMPILER_AVAILABLE, 0x1028)                                                           \
    X(DEVICE_NAME, 0x102B)                                                                         \
    X(DRIVER_VERSION, 0x102D)                                                                      \
    X(DEVICE_VERSION, 0x102F)                                                                      \
    X(DEVICE_EXTENSIONS, 0x1030)                                                                   \
    X(DEVICE_PLATFORM, 0x1031)                                                                     \
    X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035)                                                          \
    X(CONTEXT_PLATFORM, 0x1084)                                                                    \
    X(MEM_READ_WRITE, 1)                                                                           \
    X(MEM_SIZE, 0x1102)                                                                            \
    X(PROGRAM_BINARY_SIZES, 0x1165)                                                                \
    X(PROGRAM_BINARIES, 0x1166)                                                                    \
    X(PROGRAM_BUILD_LOG, 0x1183)                                                                   \
    X(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000)                                                  \
    X(DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001)                                                  \
    X(DEVICE_TOPOLOGY_AMD, 0x4037)                                                                 \
    X(DEVICE_BOARD_NAME_AMD, 0x4038)                                                               \
    X(DEVICE_WAVEFRONT_WIDTH_AMD, 0x4043)                                                          \
    X(DEVICE_PCI_BUS_INFO_KHR, 0x410F)                                                             \
    X(DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, 0x4254)

#define OPENCL_ERRORS(X)                                                                           \
    X(DEVICE_NOT_AVAILABLE, -2)                                                                    \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                           \
    X(OUT_OF_RESOURCES, -5)                                                                        \
    X(OUT_OF_HOST_MEMORY, -6)                                                                      \
    X(BUILD_PROGRAM_FAILURE, -11)                                                                  \
    X(INVALID_VALUE, -30)                                                                          \
    X(INVALID_COMMAND_QUEUE, -36)                                                                  \
    X(INVALID_BUILD_OPTIONS, -43)                                                                  \
    X(INVALID_KERNEL_NAME, -46)                                                                    \
    X(INVALID_ARG_INDEX, -49)                                                                      \
    X(INVALID_ARG_SIZE, -51)                                                                       \
    X(INVALID_KERNEL_ARGS, -52)                                                                    \
    X(INVALID_WORK_GROUP_SIZE, -54)                                                                \
    X(INVALID_BUFFER_SIZE, -61)

#define OPENCL_VALUE(name, value) OPENCL_##name = (value),
enum { OPENCL_CONSTANTS(OPENCL_VALUE) OPENCL_ERRORS(OPENCL_VALUE) };

/* Older NVIDIA drivers answer these instead of DEVICE_PCI_BUS_INFO_KHR. No header has them. */
enum { OPENCL_PCI_BUS_NV = 0x4008, OPENCL_PCI_SLOT_NV = 0x4009, OPENCL_PCI_DOMAIN_NV = 0x400A };

#endif
