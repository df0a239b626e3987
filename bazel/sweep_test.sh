#!/usr/bin/env bash
# Usage: sweep_test.sh TOOL ARGUMENT...
# Runs `TOOL conform` as a Bazel test, for tessera_sweep_test in sweep.bzl.
set -euo pipefail

tool=./$1
shift
report=$TEST_UNDECLARED_OUTPUTS_DIR/report
flags=(--report "$report")

if [[ -n ${TEST_TOTAL_SHARDS:-} ]]; then
  touch "$TEST_SHARD_STATUS_FILE"
  # Bazel runs the shards side by side.
  flags+=(--shard "$TEST_SHARD_INDEX/$TEST_TOTAL_SHARDS")
  [[ " $* " == *" --jobs"[\ =]* ]] || flags+=(--jobs 1)
fi

# --test_filter holds patterns with ';' between them. One that starts with '-' excludes.
IFS=';' read -ra patterns <<<"${TESTBRIDGE_TEST_ONLY:-}"
for pattern in "${patterns[@]}"; do
  case $pattern in
    -?*) flags+=("--exclude=${pattern#-}") ;;
    ?*) flags+=("--filter=$pattern") ;;
  esac
done

status=0
"$tool" conform "$@" "${flags[@]}" || status=$?
[[ ! -f $report/junit.xml ]] || cp "$report/junit.xml" "$XML_OUTPUT_FILE"
exit "$status"
