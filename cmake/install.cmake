# What `cmake --install` gives: the command, the library and its header, a CMake package, a
# pkg-config file and the manual page. The installed tree can be moved.

include(CMakePackageConfigHelpers)

add_executable(write_manual src/cli/manual/main.c src/cli/flags.c)
target_link_libraries(write_manual PRIVATE turbid_internal)
add_custom_command(OUTPUT mcxcl.1 COMMAND write_manual > mcxcl.1 DEPENDS write_manual)
add_custom_target(manual ALL DEPENDS mcxcl.1)

file(RELATIVE_PATH pkgconfig_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/turbid.pc.in turbid.pc @ONLY)
write_basic_package_version_file(turbid-config-version.cmake COMPATIBILITY SameMajorVersion)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/turbid")
install(TARGETS mcxcl)
install(TARGETS turbid EXPORT turbid)
install(EXPORT turbid NAMESPACE turbid:: FILE turbid-config.cmake DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/turbid-config-version.cmake" DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/turbid.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/mcxcl.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES src/turbid.h TYPE INCLUDE)
install(FILES LICENSE NOTICE.md TYPE DOC)
