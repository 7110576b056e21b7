/* The dynamic loader, and the names and places that each system gives to the vendors' libraries. */
#ifndef TURBID_BASE_OS_LOADER_H
#define TURBID_BASE_OS_LOADER_H

#include "base/os/files.h"

/* A bare name is left to the loader's own search. If a file exists and cannot be loaded, `error`
 * receives a colon and the reason. */
void *load_library(const char *path, char *error, size_t size);
/* NULL as the library means whatever was preloaded into the process. */
void *find_symbol(void *library, const char *name);
/* The file that holds this address, and the program's own, written into `path`; or NULL. */
const char *file_holding(const void *address, char path[LONGEST_PATH]);
const char *program_file(char path[LONGEST_PATH]);
/* Whether this process holds a Linux library whose path matches the pattern. */
bool library_is_loaded(const char *pattern);

/* Folders, and hiprtc's names, are patterns for any_match. NVRTC_BUILTINS is a format for the major
 * and minor version. */
#ifdef _WIN32
#define CUDA_DRIVER "nvcuda.dll"
#define NVRTC_13 "nvrtc64_130_0.dll"
#define NVRTC_12 "nvrtc64_120_0.dll"
#define NVRTC_11 "nvrtc64_112_0.dll"
#define NVRTC_BUILTINS "nvrtc-builtins64_%d%d.dll"
#define HIP_7 "amdhip64_7.dll"
#define HIP_6 "amdhip64_6.dll"
#define HIP_5 "amdhip64.dll"
#define HIPRTC(release) "hiprtc0" #release "??.dll"
#define OPENCL_LOADER "OpenCL.dll"
#define OPENCL_REGISTRY "with Windows"

#define CUDA_FOLDERS "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"
#define ROCM_FOLDERS "C:/Program Files/AMD/ROCm/*"
#define LIBRARY_FOLDERS "/{bin,bin/x64,bin/x86_64,Library/bin}"
#define PACKAGES_OF_A_PREFIX "/Lib/site-packages"
#define HOME_VARIABLE "APPDATA"
#define PACKAGES_OF_A_HOME "/Python/Python3*/site-packages"
#else
#define CUDA_DRIVER "libcuda.so.1"
#define NVRTC_13 "libnvrtc.so.13"
#define NVRTC_12 "libnvrtc.so.12"
#define NVRTC_11 "libnvrtc.so.11.2"
#define NVRTC_BUILTINS "libnvrtc-builtins.so.%d.%d"
#define HIP_7 "libamdhip64.so.7"
#define HIP_6 "libamdhip64.so.6"
#define HIP_5 "libamdhip64.so.5"
#define HIPRTC(release) "libhiprtc.so." #release
#ifdef __APPLE__
#define OPENCL_LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define OPENCL_REGISTRY "with macOS"
#else
#define OPENCL_LOADER "libOpenCL.so.1"
#define OPENCL_REGISTRY "in /etc/OpenCL/vendors"
#endif

#define CUDA_FOLDERS "/{usr/local/cuda,opt/cuda,usr/local/cuda-*,usr/local/nvidia,usr/lib/wsl}"
#define ROCM_FOLDERS "/opt/{rocm,rocm/core*,rocm-*}"
#define LIBRARY_FOLDERS "/{lib64,lib}"
#define PACKAGES_OF_A_PREFIX "/lib/python3*/{site,dist}-packages"
#define HOME_VARIABLE "HOME"
#define PACKAGES_OF_A_HOME "/.local" PACKAGES_OF_A_PREFIX
#endif

#endif
