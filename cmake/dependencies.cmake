# The system libraries. GPU drivers are not among them: they are loaded at run time.

find_package(Threads REQUIRED)
add_library(turbid_dependencies INTERFACE)

# The toolchain files of the wheel and of Windows ask for what utils/dependencies.sh has built.
if(TURBID_STATIC)
    set(archives hdf5_hl hdf5 nifti2 znz matio cjson lz4 lzma z)
    list(TRANSFORM archives REPLACE ".+" "${CMAKE_PREFIX_PATH}/lib/lib\\0.a")
    target_include_directories(turbid_dependencies SYSTEM INTERFACE "${CMAKE_PREFIX_PATH}/include"
                               "${CMAKE_PREFIX_PATH}/include/nifti")
    target_link_libraries(turbid_dependencies INTERFACE ${archives} Threads::Threads
                          ${CMAKE_DL_LIBS} m)
    # Their symbols stay inside, so another HDF5 in the process, such as h5py's, never meets ours.
    file(CONFIGURE OUTPUT exports.map CONTENT "{ global: turbid_*; local: *; };")
    string(APPEND CMAKE_SHARED_LINKER_FLAGS
           " -Wl,--no-undefined,--version-script=\"${PROJECT_BINARY_DIR}/exports.map\"")
    return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(CODECS IMPORTED_TARGET libcjson zlib liblzma liblz4 matio)
find_package(HDF5 COMPONENTS C HL)
# nifti_clib has no pkg-config file, and Debian's CMake package of it names files that do not exist.
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti)
find_library(NIFTI_LIBRARY nifti2)
if(NOT CODECS_FOUND OR NOT HDF5_FOUND OR NOT NIFTI_INCLUDE_DIR OR NOT NIFTI_LIBRARY)
    message(FATAL_ERROR "Turbid needs the development files of cJSON, HDF5, nifti_clib, matio, "
                        "zlib, liblzma and liblz4. On Debian or Ubuntu, utils/setup.sh installs them.")
endif()

target_include_directories(turbid_dependencies SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS}
                           ${NIFTI_INCLUDE_DIR})
target_link_libraries(turbid_dependencies INTERFACE ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES}
                      ${NIFTI_LIBRARY} PkgConfig::CODECS Threads::Threads ${CMAKE_DL_LIBS} m)
