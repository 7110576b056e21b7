# How every file is compiled.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
# Assertions catch our own mistakes, so they stay in.
set(CMAKE_C_FLAGS_RELEASE -O2)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
    # Relative paths let several checkouts share the cache.
    set(CMAKE_C_COMPILER_LAUNCHER
        "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
endif()

include_directories(src)
add_compile_definitions(_GNU_SOURCE "TURBID_VERSION=\"${PROJECT_VERSION}\"")
# Without contraction, a photon's history does not depend on which products are also stored.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic)
if(WIN32)
    add_compile_definitions(_FILE_OFFSET_BITS=64 __USE_MINGW_ANSI_STDIO=1)
    # gcc would check formats as Microsoft's printf reads them, and MinGW's own is used. It also
    # takes the stack to be aligned for AVX, which on Windows it is not.
    add_compile_options(-include base/os/windows/libc.h -Wno-format -Wa,-muse-unaligned-vector-move)
    add_link_options(-static -Wl,--stack,8388608)
endif()
if(TURBID_WERROR)
    add_compile_options(-Werror)
endif()
if(TURBID_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=address,undefined)
endif()

# The CPU kernel is compiled once for each instruction set; the runtime chooses at start-up.
function(turbid_choose_instruction_sets sources)
    set(avx2 -mavx2 -mfma -mprfchw)
    set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mprfchw)
    if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT TURBID_SANITIZE)
        # With 16 registers, constants are best read from memory and independent chains interleaved.
        list(APPEND avx2 -mtune-ctrl=^inter_unit_moves_to_vec -fschedule-insns -fsched-pressure)
    endif()
    foreach(source IN LISTS ${sources})
        set(options -O2 -fno-math-errno -Wno-psabi)
        if(source MATCHES "/src/device/cpu_(avx2|avx512)[^/]*$")
            list(APPEND options ${${CMAKE_MATCH_1}})
            if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64|AMD64")
                list(REMOVE_ITEM ${sources} "${source}")
            endif()
        endif()
        if(source MATCHES "/src/device/cpu_[^/]*$")
            set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "${options}")
        endif()
    endforeach()
    set(${sources} "${${sources}}" PARENT_SCOPE)
endfunction()
