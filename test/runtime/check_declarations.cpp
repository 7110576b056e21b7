// Compiles only if our declarations of one vendor's API agree with that vendor's own headers.
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "device/module_api.h"
#include "device/opencl_api.h"

template <class T>
constexpr bool is_word = std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>;

// Passed in the same way and, where we read or write through a pointer, to something as wide.
template <class Ours, class Theirs> constexpr bool alike() {
    if constexpr (!is_word<Theirs> || sizeof(Ours) != sizeof(Theirs)) {
        return false;
    } else if constexpr (!std::is_pointer_v<Ours>) {
        return !std::is_pointer_v<Theirs>;
    } else if constexpr (std::is_void_v<std::remove_pointer_t<Ours>>) {
        return true;
    } else if constexpr (std::is_same_v<Ours, HipProperties *>) {
        return sizeof(HipProperties) >= sizeof(std::remove_pointer_t<Theirs>);
    } else {
        return std::is_pointer_v<Theirs> &&
               alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
    }
}

template <class R, class... Ours, class S, class... Theirs>
constexpr bool same_call(R (*)(Ours...), S (*)(Theirs...)) {
    if constexpr (sizeof...(Ours) != sizeof...(Theirs))
        return false;
    else
        return alike<R, S>() && (alike<Ours, Theirs>() && ...);
}

// A header renames a function by a macro when a newer symbol has replaced it.
#define QUOTED(name) #name
#define CHECK_CALL(result, symbol, text, parameters)                                               \
    static_assert(std::string_view(text) == QUOTED(symbol), text " has a newer symbol");           \
    static_assert(same_call(static_cast<result(*) parameters>(nullptr),                            \
                            static_cast<decltype(&symbol)>(nullptr)),                              \
                  text " is declared otherwise");
#define CHECK_OWN(result, symbol, parameters) CHECK_CALL(result, symbol, #symbol, parameters)
#define CHECK_VALUE(ours, theirs, value)                                                           \
    static_assert((long)ours == (long)theirs, #ours " has another value");

#if defined(CHECK_CUDA)
#include <cuda.h>
#include <nvrtc.h>
#define CHECK_SHARED(name, cuda, hip, parameters) CHECK_CALL(int, cuda, #cuda, parameters)
#define CHECK_SHARED_VALUE(name, cuda, hip, value) CHECK_VALUE(name, cuda, value)
CUDA_FUNCTIONS(CHECK_OWN)
NVRTC_FUNCTIONS(CHECK_OWN)
CUDA_CONSTANTS(CHECK_VALUE)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);

#elif defined(CHECK_HIP)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
#define hipDeviceProp_t hipDeviceProp_tR0000
hipError_t hipGetDeviceProperties(hipDeviceProp_t *, int);
#endif
#define CHECK_SHARED(name, cuda, hip, parameters) CHECK_CALL(int, hip, #hip, parameters)
#define CHECK_SHARED_VALUE(name, cuda, hip, value) CHECK_VALUE(name, hip, value)
#define CHECK_FIELD(name)                                                                          \
    static_assert(offsetof(HipProperties, name) == offsetof(hipDeviceProp_t, name) &&              \
                  std::is_same_v<decltype(HipProperties::name), decltype(hipDeviceProp_t::name)>);
HIP_FUNCTIONS(CHECK_OWN)
static_assert(hipSuccess == 0 && HIPRTC_SUCCESS == 0);
CHECK_FIELD(name)
CHECK_FIELD(totalGlobalMem)
CHECK_FIELD(sharedMemPerBlock)
CHECK_FIELD(maxThreadsPerBlock)
CHECK_FIELD(warpSize)
CHECK_FIELD(multiProcessorCount)
CHECK_FIELD(l2CacheSize)
CHECK_FIELD(pciDomainID)
CHECK_FIELD(pciBusID)
CHECK_FIELD(pciDeviceID)
CHECK_FIELD(gcnArchName)
// These constants are pointers, which the language compares only at run time.
#define DIFFERS(ours, theirs, value) || (intptr_t)(ours) != (intptr_t)(theirs)
#define WRONG_AT_RUN_TIME false HIP_CONSTANTS(DIFFERS)

#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#define CHECK_OPENCL_VALUE(name, value) CHECK_VALUE(OPENCL_##name, CL_##name, value)
OPENCL_FUNCTIONS(CHECK_OWN)
OPENCL_CONSTANTS(CHECK_OPENCL_VALUE)
OPENCL_ERRORS(CHECK_OPENCL_VALUE)
static_assert(CL_SUCCESS == 0 && sizeof(cl_device_pci_bus_info_khr) == 16 &&
              offsetof(cl_device_pci_bus_info_khr, pci_bus) == 4 &&
              offsetof(cl_device_pci_bus_info_khr, pci_device) == 8);
#endif

#ifdef CHECK_SHARED
MODULE_FUNCTIONS(CHECK_SHARED)
COMPILER_FUNCTIONS(CHECK_SHARED)
MODULE_CONSTANTS(CHECK_SHARED_VALUE)
#endif

#ifndef WRONG_AT_RUN_TIME
#define WRONG_AT_RUN_TIME false
#endif
int main() { return WRONG_AT_RUN_TIME; }
