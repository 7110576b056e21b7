# One CTest test for each test/unit/test_*.c and for each pytest file, so that they share the
# cores. The label `slow` holds what pytest marks so.

enable_testing()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(TURBID_PYTHON python3 CACHE STRING "A Python that has the packages of test/requirements.txt")

file(GLOB unit_tests CONFIGURE_DEPENDS test/unit/test_*.c)
foreach(source IN LISTS unit_tests)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE turbid_internal PkgConfig::CMOCKA)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
    add_test(NAME unit/${name} COMMAND ${name})
    set_tests_properties(unit/${name} PROPERTIES TIMEOUT 600)
endforeach()

target_compile_definitions(test_input PRIVATE "TURBID_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

function(add_pytest name file label markers)
    add_test(NAME ${name} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
             COMMAND "${TURBID_PYTHON}" -m pytest -q -p no:cacheprovider -m "${markers}"
                     "test/${file}")
    # pytest exits with 5 when the markers leave nothing of a file.
    set_tests_properties(${name} PROPERTIES
        LABELS ${label} SKIP_RETURN_CODE 5 TIMEOUT 900
        ENVIRONMENT "TURBID_BINARY=$<TARGET_FILE:mcxcl>;TURBID_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

file(GLOB_RECURSE pytest_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/test"
     test/test_*.py)
foreach(file IN LISTS pytest_files)
    string(REGEX REPLACE "\\.py$" "" name "${file}")
    file(READ "test/${file}" text)
    if(NOT text MATCHES "pytestmark = pytest.mark.(optional|slow)")
        add_pytest(${name} ${file} quick "not slow and not optional")
    endif()
    if(text MATCHES "mark.slow|\"slow\"")
        add_pytest(${name}:slow ${file} slow "slow and not optional")
    endif()
endforeach()
