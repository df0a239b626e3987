#!/usr/bin/env bash
# Usage: on_device.sh default|pocl|intel|oclgrind|machine|gpu COMMAND...
# Runs a command on one device. The configurations in .bazelrc put it before tests and binaries.
# ./bazelw sets TESSERA_LOADER and TESSERA_DRIVER to the folders of a locked loader and driver.
set -euo pipefail

die() {
  echo "tessera: $*" >&2
  exit 2
}

use_locked_loader() {
  [[ -d ${TESSERA_LOADER:-} ]] || return 0
  export LD_LIBRARY_PATH=$TESSERA_LOADER/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# use_only LIBRARY
use_only() {
  [[ -f $1 ]] ||
    die "there is no driver $1. ./bazelw sets TESSERA_DRIVER by the --config on its command line."
  use_locked_loader
  unset OCL_ICD_FILENAMES
  export OCL_ICD_VENDORS=$1
}

use_pocl() {
  use_only "${TESSERA_DRIVER:-}/lib/libpocl.so.2"
  # pocl looks there for its linker.
  export PATH=$TESSERA_DRIVER/bin:$PATH
  export POCL_CACHE_DIR=${POCL_CACHE_DIR:-${TEST_TMPDIR:-${TESSERA_DRIVER%/*/*}}/pocl}
}

# Fails if the machine has no device. Its drivers may have come without a loader.
use_machine() {
  local status=0
  "${0%/*}/has_device" &>/dev/null || status=$?
  if ((status == 127)); then
    use_locked_loader
    export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}
    status=0
    "${0%/*}/has_device" &>/dev/null || status=$?
  fi
  # A driver that crashes is still the user's driver, and must not be hidden.
  ((status != 1))
}

# Oclgrind leaves the exit status alone, so anything in its log is the failure.
under_oclgrind() {
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  local log=${TEST_UNDECLARED_OUTPUTS_DIR:-$scratch}/oclgrind.log status=0 writer
  # Every context, in every process, empties the log when it opens it. A pipe loses nothing.
  mkfifo "$scratch/pipe"
  cat "$scratch/pipe" >"$log" &
  exec {writer}>"$scratch/pipe"
  OCLGRIND_LOG=$scratch/pipe OCLGRIND_DATA_RACES=1 "$@" {writer}>&- || status=$?
  exec {writer}>&-
  wait
  if [[ -s $log ]]; then
    echo "FAILED: Oclgrind reported errors. Its log begins:" >&2
    head -n 60 "$log" >&2
    ((status != 0)) || status=1
  fi
  exit "$status"
}

devices='default, pocl, intel, oclgrind, machine, gpu'
(($# >= 2)) || die "usage: $0 DEVICE COMMAND..., where DEVICE is one of $devices"
export TESSERA_CONFIG=$1
shift
# By default a test depends on nothing that the machine has.
[[ $TESSERA_CONFIG != default || -z ${TEST_TMPDIR:-} ]] || TESSERA_CONFIG=pocl
# Where the loader is shown one driver, there is nothing to choose from.
[[ $TESSERA_CONFIG =~ default|machine|gpu ]] || unset TESSERA_DEVICE

case $TESSERA_CONFIG in
  default)
    use_machine || {
      echo "tessera: this machine has no OpenCL device, so pocl stands in, on the CPU" >&2
      use_pocl
    }
    ;;
  pocl) use_pocl ;;
  intel) use_only "${TESSERA_DRIVER:-}/lib/intel-ocl-cpu/libintelocl.so" ;;
  machine) use_machine || true ;;
  gpu)
    use_machine || true
    export TESSERA_DEVICE=${TESSERA_DEVICE:-gpu}
    ;;
  oclgrind)
    program=$(command -v oclgrind) || die "oclgrind is not on PATH. Install your system's package."
    prefix=$(dirname "$(dirname "$(readlink -f "$program")")")
    library=$(find "$prefix"/lib*/ -maxdepth 2 -name liboclgrind-rt-icd.so -print -quit)
    use_only "${library:-$prefix/lib/liboclgrind-rt-icd.so}"
    # It cannot interpret all that its optimiser makes, such as llvm.abs.
    OCLGRIND_BUILD_OPTIONS=-cl-opt-disable under_oclgrind "$@"
    ;;
  *) die "there is no device '$TESSERA_CONFIG'; choose from $devices" ;;
esac
exec "$@"
