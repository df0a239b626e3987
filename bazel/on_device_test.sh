#!/usr/bin/env bash
set -uo pipefail
unset TESSERA_DRIVER TEST_UNDECLARED_OUTPUTS_DIR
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
expect 0 '' oclgrind bazel/run_statement "$sound"
expect 1 'data race' oclgrind bazel/run_statement "$racing"
expect 1 'Invalid read' oclgrind bazel/run_statement 'x[i] = x[i + 4];'
expect 1 'Invalid write' oclgrind bazel/run_statement 'x[i + 1] = i;'
# A later process must not wipe out what an earlier one logged.
expect 1 'data race' oclgrind sh -c "bazel/run_statement '$racing' && bazel/run_statement '$sound'"
expect 7 '' oclgrind sh -c 'exit 7'

# No device stands in for one that is missing.
expect 2 TESSERA_DRIVER intel true
expect 2 'choose from' opencl true
exit "$failed"
