# The target `fuzz` runs each test/fuzz/fuzz_NAME.c for a short while from a fixed seed, starting
# from test/fuzz/corpus/NAME. What it finds stays in the build folder.

set(TURBID_FUZZ_SECONDS 10 CACHE STRING "How long each fuzzer runs")

# Parsers reach no device, and the CPU kernels take long to compile.
set(parser_sources ${library_sources} src/cli/command.c src/cli/flags.c)
list(FILTER parser_sources EXCLUDE REGEX "/src/device/[^/]*$")
add_library(turbid_parsers STATIC EXCLUDE_FROM_ALL ${parser_sources})
target_compile_options(turbid_parsers PUBLIC -fsanitize=fuzzer-no-link -O1)
target_link_libraries(turbid_parsers PUBLIC turbid_dependencies)

add_custom_target(fuzz)
file(GLOB fuzzers CONFIGURE_DEPENDS test/fuzz/fuzz_*.c)
foreach(source IN LISTS fuzzers)
    get_filename_component(program "${source}" NAME_WE)
    string(REGEX REPLACE "^fuzz_" "" name "${program}")
    add_executable(${program} "${source}" test/fuzz/harness.c)
    target_link_libraries(${program} PRIVATE turbid_parsers -fsanitize=fuzzer)
    target_link_options(${program} PRIVATE LINKER:--wrap=physical_memory,--wrap=access)
    # The context and the transport refer to devices, which no parser calls.
    target_link_options(${program} PRIVATE -no-pie LINKER:--unresolved-symbols=ignore-all)

    set(folder "${PROJECT_BINARY_DIR}/fuzz/${name}")
    file(MAKE_DIRECTORY "${folder}/corpus")
    file(GLOB seeds "${PROJECT_SOURCE_DIR}/test/fuzz/corpus/${name}")
    file(GLOB dictionary "${PROJECT_SOURCE_DIR}/test/fuzz/${name}.dict")
    list(TRANSFORM dictionary PREPEND -dict=)
    add_custom_target(
        run_${program}
        COMMAND ${program} -seed=1 -max_total_time=${TURBID_FUZZ_SECONDS} -timeout=60
                -verbosity=0 -print_funcs=0 -print_final_stats=1 ${dictionary} corpus ${seeds}
        WORKING_DIRECTORY "${folder}"
        VERBATIM)
    add_dependencies(fuzz run_${program})
endforeach()
