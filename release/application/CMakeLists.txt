cmake_minimum_required(VERSION 3.16)
project(Application CXX)

find_package(Tessera ${WANTED} REQUIRED)
add_compile_options(-Wall -Wextra -Werror)

add_executable(convolve convolve.cc)
target_include_directories(convolve PRIVATE .)
target_link_libraries(convolve PRIVATE Tessera::tessera)

# A shared library that loads models. It even holds main.
find_package(Protobuf REQUIRED)
add_library(own_protobuf SHARED own_protobuf.cc third_party/onnx.proto)
protobuf_generate(TARGET own_protobuf)
target_include_directories(own_protobuf PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_options(own_protobuf PRIVATE LINKER:-z,defs)
target_link_libraries(own_protobuf PRIVATE Tessera::tessera protobuf::libprotobuf)
