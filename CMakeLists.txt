cmake_minimum_required(VERSION 3.22)
project(turbid VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Monte Carlo transport of light in voxel volumes")

option(TURBID_WERROR "Treat compiler warnings as errors" OFF)
option(TURBID_SANITIZE "Check the host code with ASan and UBSan" OFF)
option(TURBID_TESTS "Build the tests (needs cmocka)" OFF)
option(TURBID_FUZZ "Build the libFuzzer targets (needs clang and TURBID_SANITIZE)" OFF)
set(TURBID_BIN_DIR "${PROJECT_BINARY_DIR}/bin" CACHE PATH "Where the commands are built")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# ---- The library ----

if(WIN32)
    set(other_system posix)
else()
    set(other_system windows)
endif()
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE other_sources CONFIGURE_DEPENDS src/cli/*.c src/kernels/*.c src/mpi/*.c
     src/base/os/${other_system}/*.c)
list(REMOVE_ITEM library_sources ${other_sources})
turbid_choose_instruction_sets(library_sources)

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS src/kernels/*.h src/model/names.h)
add_custom_command(
    OUTPUT kernel_source.c
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/src" -DOUTPUT=kernel_source.c
            -P "${PROJECT_SOURCE_DIR}/cmake/embed_kernel.cmake"
    DEPENDS cmake/embed_kernel.cmake ${kernel_headers}
    VERBATIM)

add_library(turbid_objects OBJECT ${library_sources} kernel_source.c)
target_link_libraries(turbid_objects PUBLIC turbid_dependencies)

# The commands link this one, so that each is a single file that runs from anywhere. The unit
# tests link it to reach what the shared library hides.
add_library(turbid_internal STATIC $<TARGET_OBJECTS:turbid_objects>)
target_link_libraries(turbid_internal PUBLIC turbid_dependencies)

add_library(turbid SHARED $<TARGET_OBJECTS:turbid_objects>)
target_link_libraries(turbid PRIVATE turbid_dependencies)
target_include_directories(turbid INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(turbid PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR})

# ---- The command ----

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$")
add_library(mcxcl_objects OBJECT ${cli_sources})
target_link_libraries(mcxcl_objects PUBLIC turbid_dependencies)

add_executable(mcxcl src/cli/main.c)
target_link_libraries(mcxcl PRIVATE mcxcl_objects turbid_internal)
set_target_properties(mcxcl PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${TURBID_BIN_DIR}")

if(SKBUILD)
    include(cmake/python.cmake)
    return()
endif()
include(cmake/mpi.cmake OPTIONAL)
include(cmake/matlab.cmake)
include(cmake/install.cmake)
if(TURBID_TESTS)
    include(cmake/tests.cmake)
endif()
if(TURBID_FUZZ)
    include(cmake/fuzz.cmake)
endif()
