# cmake -DROOT=src -DOUTPUT=file.c -P embed_kernel.cmake
# Joins the kernel's headers into the one text that GPU compilers are given at run time.
# Every expansion is quoted, which keeps semicolons and backslashes as they are.
cmake_minimum_required(VERSION 3.22)

function(flatten name result)
    file(READ "${ROOT}/${name}" rest)
    set(rest "\n${rest}")
    set(done "")
    while(rest MATCHES "\n#include \"([a-z]+/[^\"\n]+)\"[^\n]*")
        set(line "${CMAKE_MATCH_0}")
        flatten("${CMAKE_MATCH_1}" included)
        string(FIND "${rest}" "${line}" start)
        string(LENGTH "${line}" length)
        math(EXPR end "${start} + ${length}")
        string(SUBSTRING "${rest}" 0 ${start} before)
        string(SUBSTRING "${rest}" ${end} -1 rest)
        string(REGEX REPLACE "\n$" "" included "${included}")
        string(APPEND done "${before}\n${included}")
    endwhile()
    string(SUBSTRING "${done}${rest}" 1 -1 done)
    set(${result} "${done}" PARENT_SCOPE)
endfunction()

set(source "")
if(EXISTS "${ROOT}/kernels/kernel.h")
    flatten(kernels/kernel.h source)
endif()

# Bytes, since C compilers need not accept a string literal of this length.
string(HEX "${source}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include \"turbid.h\"

static const unsigned char source[] = {
${bytes}0};

const char *turbid_kernel_source(void) { return (const char *)source; }
")
