#!/usr/bin/env bash
# Cross-builds the archive and the wheel for aarch64, and runs both under QEMU on Debian's arm64
# pocl. It runs Bazel, so it is no Bazel test.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=bazel/packages/need.sh
source bazel/packages/need.sh
# shellcheck source=.ci/debian.sh
source .ci/debian.sh

cross=$(need aarch64)
sandbox=$(need sandbox)
root=$(mktemp -d)
trap 'chmod -R u+w "$root"; rm -rf "$root"' EXIT

./bazelw build --color=no --curses=no --show_progress_rate_limit=30 --config=aarch64 //release //python:wheel
mkdir "$root/work"
tar -xf bazel-bin/release/tessera.tar.gz -C "$root/work" --strip-components=1
python3 -m zipfile --extract bazel-bin/python/wheel/*manylinux_2_28_aarch64.whl "$root/work"
unpack_debian arm64 "$root" pocl-opencl-icd ocl-icd-libopencl1 python3-numpy

# This QEMU also emulates the programs that its program starts: the workers, and pocl's linker.
qemu=$cross/bin/qemu-execve-aarch64
emulated() {
  "$sandbox/bin/bwrap" --bind "$root" / --proc /proc --dev /dev --ro-bind /sys /sys --tmpfs /tmp \
    --ro-bind /lib64 /lib64 --ro-bind /lib/x86_64-linux-gnu /lib/x86_64-linux-gnu \
    --ro-bind "$cross" "$cross" --chdir /work --unshare-net --clearenv \
    --setenv PATH /usr/bin --setenv HOME /work --setenv QEMU_EXECVE "$qemu" --setenv QEMU_CPU cortex-a72 \
    --setenv POCL_WORK_GROUP_SPECIALIZATION 0 --setenv POCL_LLVM_CPU_NAME cortex-a72 \
    --setenv LD_LIBRARY_PATH /usr/lib/aarch64-linux-gnu/blas:/usr/lib/aarch64-linux-gnu/lapack \
    "$qemu" "$@"
}

# Debian's glibc is newer, so the command is first loaded with the oldest, and an empty OpenCL.
oldest=$cross/aarch64-conda-linux-gnu/sysroot/lib64
install -D bazel-bin/external/tessera_opencl/opencl_interface.so "$root/empty/libOpenCL.so.1"
emulated -E LD_BIND_NOW=1 "$oldest/ld-linux-aarch64.so.1" --library-path "$oldest:/empty" bin/tessera --version

grep -v '^#' conformance/every_kernel.cases | awk 'NF && ++n % 6 == 0' >"$root/work/some.cases"
emulated bin/tessera conform --cases some.cases | tee "$root/printed"
grep -qE '^[1-9][0-9]* passed, 0 failed, 0 skipped' "$root/printed"
echo "PASSED: the aarch64 command's sweep"

emulated /usr/bin/python3 -c '
import numpy, tessera
a = numpy.arange(12, dtype="f4").reshape(3, 4)
assert (tessera.Context().run("matmul", a, a.T) == a @ a.T).all()'
echo "PASSED: the aarch64 wheel's product"
