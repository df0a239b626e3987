#!/usr/bin/env bash
# shellcheck disable=SC2329  # The checks are called by name.
set -uo pipefail
unset TEST_UNDECLARED_OUTPUTS_DIR
failed=0

# expect STATUS TEXT DEVICE COMMAND...
expect() {
  local output status
  output=$(bazel/on_device "${@:3}" 2>&1)
  status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  printf 'FAILED: %s\nExpected status %s and "%s", but got %s:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
  failed=1
}

sound='x[i] = i;' racing='x[0] = i;'

check_oclgrind() {
  expect 0 '' oclgrind bazel/run_statement "$sound"
  expect 1 'data race' oclgrind bazel/run_statement "$racing"
  expect 1 'Invalid read' oclgrind bazel/run_statement 'x[i] = x[i + 4];'
  expect 1 'Invalid write' oclgrind bazel/run_statement 'x[i + 1] = i;'
  # A later process must not wipe out what an earlier one logged.
  expect 1 'data race' oclgrind sh -c "bazel/run_statement '$racing' && bazel/run_statement '$sound'"
  expect 7 '' oclgrind sh -c 'exit 7'
}

check_on_device() {
  # As under `bazel run`. The test's own driver plays the machine's.
  export POCL_CACHE_DIR=$TEST_TMPDIR/pocl
  unset TEST_TMPDIR
  TESSERA_DRIVER=/nonexistent expect 0 '' default bazel/run_statement "$sound"
  [[ -z $(bazel/on_device default true 2>&1) ]] || { echo "FAILED: pocl replaced a device" && failed=1; }

  export OCL_ICD_VENDORS=/nonexistent OCL_ICD_FILENAMES=/nonexistent
  expect 0 'no OpenCL device, so pocl stands in' default bazel/run_statement "$sound"
  # No device stands in for one that was asked for.
  expect 1 '' machine bazel/run_statement "$sound"
  expect 1 '' gpu bazel/run_statement "$sound"
  TESSERA_DRIVER='' expect 2 TESSERA_DRIVER intel true
  expect 2 'choose from' opencl true
}

"check_$1"
exit "$failed"
