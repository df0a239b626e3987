# Tessera::tessera is the static library, for C++20.
# Tessera::c_api is the same for C. It puts no Abseil on the include path.
# Tessera::c_api_shared is the C API as a shared library, which needs no C++ runtime.

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

function(_tessera_add_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

  add_library(Tessera::c_api STATIC IMPORTED)
  set_target_properties(Tessera::c_api PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libtessera.a")
  target_include_directories(Tessera::c_api INTERFACE "${prefix}/include")
  # A C project's linker does not add stdc++ or m.
  target_link_libraries(Tessera::c_api INTERFACE
    "${prefix}/lib/libtessera_abseil.a" OpenCL::OpenCL Threads::Threads stdc++ m)
  target_link_options(Tessera::c_api INTERFACE LINKER:--gc-sections)

  add_library(Tessera::c_api_shared SHARED IMPORTED)
  set_target_properties(Tessera::c_api_shared PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libtessera_c.so" IMPORTED_SONAME libtessera_c.so)
  target_include_directories(Tessera::c_api_shared INTERFACE "${prefix}/include")
  target_link_libraries(Tessera::c_api_shared INTERFACE OpenCL::OpenCL)

  add_library(Tessera::tessera INTERFACE IMPORTED)
  target_compile_features(Tessera::tessera INTERFACE cxx_std_20)
  target_include_directories(Tessera::tessera INTERFACE "${prefix}/include/tessera/third_party")
  target_link_libraries(Tessera::tessera INTERFACE Tessera::c_api)
endfunction()

if(NOT TARGET Tessera::tessera)
  _tessera_add_targets()
endif()
