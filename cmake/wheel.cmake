# Builds against glibc 2.28, which utils/dependencies.sh puts beside the libraries that it builds.
set(CMAKE_C_COMPILER gcc)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_PREFIX_PATH)
get_filename_component(CMAKE_SYSROOT "${CMAKE_PREFIX_PATH}/../glibc/x86_64-conda-linux-gnu/sysroot"
                       ABSOLUTE)
# Without -B, Debian's gcc finds its own C library first.
set(CMAKE_C_FLAGS_INIT "-fPIC -B${CMAKE_SYSROOT}/usr/lib64")
set(TURBID_STATIC ON)
