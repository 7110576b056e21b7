# The system libraries. GPU drivers are not among them: they are loaded at run time.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CODECS IMPORTED_TARGET libcjson zlib liblzma liblz4)
find_package(HDF5 COMPONENTS C HL)
if(NOT CODECS_FOUND OR NOT HDF5_FOUND)
    message(FATAL_ERROR "Turbid needs the development files of cJSON, HDF5, zlib, liblzma and "
                        "liblz4. On Debian or Ubuntu, utils/setup.sh installs them.")
endif()

add_library(turbid_dependencies INTERFACE)
target_include_directories(turbid_dependencies SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS})
target_link_libraries(turbid_dependencies INTERFACE ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES}
                      PkgConfig::CODECS Threads::Threads ${CMAKE_DL_LIBS} m)
