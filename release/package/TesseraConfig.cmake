# Defines Tessera::tessera, for C++20, and Tessera::c_api, which puts no Abseil on the include path.
#
# Set Tessera_SYSTEM_ABSEIL to use an installed Abseil @ABSEIL_VERSION@ in place of the one in this
# package. A shared library must, since that one is not position-independent.

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)
if(Tessera_SYSTEM_ABSEIL)
  find_dependency(absl @ABSEIL_VERSION@)
endif()

function(_tessera_add_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

  add_library(Tessera::abseil INTERFACE IMPORTED)
  if(Tessera_SYSTEM_ABSEIL)
    target_link_libraries(Tessera::abseil INTERFACE absl::statusor absl::str_format absl::strings)
  else()
    target_include_directories(Tessera::abseil INTERFACE "${prefix}/include/tessera/third_party")
    target_link_libraries(Tessera::abseil INTERFACE "${prefix}/lib/libtessera_abseil.a")
  endif()

  add_library(Tessera::c_api STATIC IMPORTED)
  set_target_properties(Tessera::c_api PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libtessera.a")
  target_include_directories(Tessera::c_api INTERFACE "${prefix}/include")
  # A C project's linker does not add the last two.
  target_link_libraries(Tessera::c_api INTERFACE
    $<LINK_ONLY:Tessera::abseil> OpenCL::OpenCL Threads::Threads stdc++ m)

  add_library(Tessera::tessera INTERFACE IMPORTED)
  target_compile_features(Tessera::tessera INTERFACE cxx_std_20)
  target_link_libraries(Tessera::tessera INTERFACE Tessera::c_api Tessera::abseil)
endfunction()

if(NOT TARGET Tessera::tessera)
  _tessera_add_targets()
endif()
