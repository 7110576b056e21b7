# What goes into a wheel: the library inside the package, and the command on the PATH.

# A wheel cannot hold symbolic links, so the library goes in under its plain name.
install(PROGRAMS $<TARGET_FILE:turbid> DESTINATION turbid RENAME libturbid.so)
install(TARGETS mcxcl RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(FILES NOTICE.md DESTINATION "${SKBUILD_METADATA_DIR}/licenses")
if(TURBID_STATIC)
    install(DIRECTORY "${CMAKE_PREFIX_PATH}/licenses/"
            DESTINATION "${SKBUILD_METADATA_DIR}/licenses/third-party")
endif()
