cmake_minimum_required(VERSION 3.16)
project(Application C)

find_package(Tessera REQUIRED)
add_executable(version version.c)
target_link_libraries(version PRIVATE Tessera::c_api)

add_executable(version_shared version.c)
target_link_libraries(version_shared PRIVATE Tessera::c_api_shared)
