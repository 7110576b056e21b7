# The targets `octave` and `matlab`. Each fills a folder of that name with the scripts and one MEX
# file that holds the whole library.

set(mex_source utils/matlab/turbid_mex.c)

function(turbid_mex_folder name)
    set(folder "${PROJECT_BINARY_DIR}/${name}")
    set_target_properties(${name}_mex PROPERTIES OUTPUT_NAME turbid_mex PREFIX ""
                                                 LIBRARY_OUTPUT_DIRECTORY "${folder}")
    add_custom_target(${name} ${ARGN} DEPENDS ${name}_mex VERBATIM
        COMMAND "${CMAKE_COMMAND}" -E copy_directory "${PROJECT_SOURCE_DIR}/utils/matlab" "${folder}")
endfunction()

find_program(MKOCTFILE mkoctfile)
if(MKOCTFILE AND NOT TURBID_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND "${MKOCTFILE}" -p OCTINCLUDEDIR OUTPUT_VARIABLE octave_headers
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    add_library(octave_mex MODULE EXCLUDE_FROM_ALL ${mex_source})
    target_include_directories(octave_mex SYSTEM PRIVATE "${octave_headers}")
    target_link_libraries(octave_mex PRIVATE turbid_internal)
    set_target_properties(octave_mex PROPERTIES SUFFIX .mex)
    if(TURBID_TESTS)
        turbid_mex_folder(octave ALL)
    else()
        turbid_mex_folder(octave)
    endif()
endif()

option(TURBID_MATLAB "Build the MEX file for MATLAB" OFF)
if(TURBID_MATLAB)
    find_package(Matlab REQUIRED)
    get_filename_component(matlab_libraries "${Matlab_MEX_LIBRARY}" DIRECTORY)
    find_library(MATLAB_UT NAMES ut libut PATHS "${matlab_libraries}" NO_DEFAULT_PATH REQUIRED)
    matlab_add_mex(NAME matlab_mex MODULE EXCLUDE_FROM_ALL SRC ${mex_source} R2017b
                   LINK_TO turbid_internal "${MATLAB_UT}")
    turbid_mex_folder(matlab)
endif()
