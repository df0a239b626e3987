#!/usr/bin/env bash
# Usage: on_device.sh pocl|pocl7|intel|oclgrind|gpu COMMAND...
# Runs a command on one device. The configurations in .bazelrc put it before tests and binaries.
set -euo pipefail

die() {
  echo "tessera: $*" >&2
  exit 2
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

(($# >= 2)) || die "usage: $0 pocl|pocl7|intel|oclgrind|gpu COMMAND..."
export TESSERA_CONFIG=$1
shift

if [[ $TESSERA_CONFIG == gpu ]]; then
  TESSERA_DEVICE=${TESSERA_DEVICE:-gpu} exec "$@"
fi

# The loader is shown one driver, so there is nothing to choose from.
unset TESSERA_DEVICE
case $TESSERA_CONFIG in
  pocl) OCL_ICD_VENDORS=pocl.icd exec "$@" ;;
  pocl7 | intel)
    [[ -f ${TESSERA_DRIVER:-} ]] ||
      die "TESSERA_DRIVER is '${TESSERA_DRIVER:-}', which is no driver's library." \
        "./bazelw sets it when --config=$TESSERA_CONFIG is on its command line."
    OCL_ICD_VENDORS=$TESSERA_DRIVER exec "$@"
    ;;
  oclgrind)
    program=$(command -v oclgrind) || die "oclgrind is not on PATH. Install the Debian package oclgrind."
    prefix=$(dirname "$(dirname "$(readlink -f "$program")")")
    OCL_ICD_VENDORS=$(find "$prefix"/lib*/ -maxdepth 2 -name liboclgrind-rt-icd.so -print -quit)
    [[ -n $OCL_ICD_VENDORS ]] || die "liboclgrind-rt-icd.so is not under $prefix"
    export OCL_ICD_VENDORS
    # It cannot interpret all that its optimiser makes, such as llvm.abs.
    OCLGRIND_BUILD_OPTIONS=-cl-opt-disable under_oclgrind "$@"
    ;;
  *) die "there is no device '$TESSERA_CONFIG'; choose from pocl, pocl7, intel, oclgrind, gpu" ;;
esac
