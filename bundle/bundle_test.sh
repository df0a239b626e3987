#!/usr/bin/env bash
# Unpacks the bundle away from Bazel's files, and runs it with nothing set but the choice of driver.
set -euo pipefail

fail() {
  echo "FAILED: $*"
  exit 1
}

place="$TEST_TMPDIR/some place"
mkdir -p "$place" "$TEST_TMPDIR/home" "$TEST_TMPDIR/work"
tar -xzf bundle/tessera-conformance.tar.gz -C "$place"
bundle=$place/tessera-conformance
cd "$TEST_TMPDIR/work"

[[ -s $bundle/README.md && -z $(find "$bundle" -type l) ]] || fail "a file is missing, or a link"
others=$(ldd "$bundle/tessera" | grep -vE 'linux-vdso|ld-linux|lib(c|m|dl|pthread|OpenCL)\.so' || true)
[[ -z $others ]] || fail "the command needs $others"

environment=(PATH=/usr/bin:/bin HOME="$TEST_TMPDIR/home")
for name in OCL_ICD_VENDORS TESSERA_DEVICE LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES "${!OCLGRIND_@}"; do
  [[ ! -v $name ]] || environment+=("$name=${!name}")
done

# sweep STATUS ARGUMENT...
sweep() {
  local status=0
  env -i "${environment[@]}" "$bundle/sweep.sh" "${@:2}" >printed 2>&1 || status=$?
  ((status == $1)) || fail "sweep.sh ${*:2} exited with $status, not $1: $(<printed)"
}

sweep 0 'my results' --op prior_boxes
for file in printed 'my results/output.txt'; do
  grep -qE '^[1-9][0-9]* passed, 0 failed' "$file" || fail "no summary in $file: $(<"$file")"
done
grep -q prior_boxes 'my results/index.html' || fail "the report lacks the operator"
grep -q selected 'my results/devices.txt' || fail "no device is listed"

sweep 2 --op no_such_operator
grep -q no_such_operator printed || fail "the message does not name the operator: $(<printed)"
[[ -s results/devices.txt ]] || fail "the default folder was not used"

environment+=(OCL_ICD_VENDORS=/nonexistent)
sweep 2
grep -q 'no OpenCL driver' printed || fail "the message does not name the cause: $(<printed)"
