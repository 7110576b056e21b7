# mcxcl-mpi, when MPI is found. Nothing else links MPI.

option(TURBID_MPI "Build mcxcl-mpi if MPI is found" ON)
if(TURBID_MPI AND NOT SKBUILD)
    find_package(MPI QUIET COMPONENTS C)
endif()

if(TURBID_MPI AND MPI_C_FOUND)
    add_executable(mcxcl-mpi src/mpi/main.c)
    target_link_libraries(mcxcl-mpi PRIVATE mcxcl_objects turbid_internal MPI::MPI_C)
    # A cluster's MPI usually lies in a module's folder, outside the loader's own path.
    set_target_properties(mcxcl-mpi PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${TURBID_BIN_DIR}"
                                               INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS mcxcl-mpi)
elseif(TURBID_MPI AND NOT SKBUILD)
    message(STATUS "MPI was not found, so mcxcl-mpi is left out")
endif()
