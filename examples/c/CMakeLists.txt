cmake_minimum_required(VERSION 3.22)
project(depth C)

find_package(turbid 1 REQUIRED)
add_executable(depth depth.c)
target_link_libraries(depth PRIVATE turbid::turbid)
