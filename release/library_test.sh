#!/usr/bin/env bash
# Builds the programs in application/ against the archive, with CMake and with pkg-config.
set -euo pipefail
# The applications get a compiler, OpenCL and a protobuf of their own from the locked packages.
libraries=$(readlink -f ../application_libraries/files/protoc) libraries=${libraries%/bin/*}
export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
search=-Wl,-rpath-link,$libraries/lib
# shellcheck source=release/unpack.sh
source release/unpack.sh
# CMake's programs would run with the loader that they were built with, which may miss a driver.
read -r _ _ LD_PRELOAD _ < <(LD_TRACE_LOADED_OBJECTS=1 "$prefix/bin/tessera" | grep libOpenCL)
export LD_PRELOAD
export POCL_WORK_GROUP_SPECIALIZATION=0
convolved='12 16 24 28'

# Whatever the application's libraries are, none can meet ours.
nm --demangle --extern-only --quiet "$prefix/lib/libtessera.a" >symbols
grep -q 'google::protobuf::.*\.tessera' symbols || fail "the library has no protobuf"
plain=$(grep -E ' [A-Za-z] ([a-z ]+ for )?(google::|onnx::|Eigen::|nlohmann::|CLI::|XXH)[^ ]*(\(|$)' symbols |
  grep -vE '\.tessera|tessera::' || true)
[[ -z $plain ]] || fail "these symbols can clash: $plain"

# CMake.
configure() { LDFLAGS=$search cmake --log-level=ERROR -DCMAKE_PREFIX_PATH="$prefix;$libraries" -S "$1" -B "$2" "${@:3}"; }

configure application cxx -DWANTED="$version"
cmake --build cxx
prints "$convolved" cxx/convolve
"$CC" cxx/libown_protobuf.so -Wl,-rpath,"$PWD/cxx" "$search" -o own_protobuf
prints 'backend-test 0 2.5' ./own_protobuf "$relu/model.onnx"
refuses 'compatible with requested version' configure application cxx -DWANTED=99

nm --demangle cxx/convolve >symbols
operators=$(sed -n 's/.* [Tt] tessera::ImplementationOf(tessera::\(\w*\) .*/\1/p' symbols | sort -u)
prints Conv2d xargs <<<"$operators"
! grep -E 'protobuf|Eigen' symbols || fail "a convolution links the reader or the references"

configure application/c c
cmake --build c
prints "$version" c/version
prints "$version" c/version_shared

# pkg-config. It escapes the space in the prefix, and xargs understands that.
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
mkdir opencl
ln -s "$libraries/include/CL" "$libraries/lib/libOpenCL.so" opencl
# with PACKAGE COMMAND...
with() { pkgconf --cflags --libs "$1" | xargs "${@:2}" -Iopencl -Lopencl; }

prints "$version" pkgconf --modversion tessera
with tessera "$CXX" -std=c++20 -fPIC -c application/convolve.cc
with tessera "$CXX" convolve.o -o convolve
prints "$convolved" ./convolve
with tessera-system-abseil "$CXX" -shared -Wl,-z,defs convolve.o -o libconvolve.so
"$CC" ./libconvolve.so "$search" -o shared
prints "$convolved" ./shared
with tessera "$CC" -std=c99 application/c/version.c -o version
prints "$version" ./version
with tessera-c "$CC" -std=c99 application/c/version.c -Wl,-rpath,"$prefix/lib" "$search" -o version
prints "$version" ./version

# All public headers are whole without the machine's Abseil, and refuse another.
(cd "$prefix/include" && printf '#include "%s"\n' tessera/*.h tessera/ops/*.h) >all.cc
with tessera "$CXX" -std=c++20 -M all.cc >included
! grep -E '/include/(absl|google|onnx|eigen3|nlohmann)/' included || fail "headers came from the machine"
mkdir -p other/absl/base
sed 's/^\(#define ABSL_LTS_RELEASE_VERSION\) .*/\1 20990101/' \
  "$prefix/include/tessera/third_party/absl/base/config.h" >other/absl/base/config.h
refuses 'another Abseil' with tessera "$CXX" -std=c++20 -Iother -E all.cc -o /dev/null
