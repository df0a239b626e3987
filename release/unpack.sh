# shellcheck shell=bash
# Unpacks the archive away from Bazel's files, into $prefix, and moves to an empty folder.

fail() {
  echo "FAILED: $*"
  exit 1
}

# prints TEXT COMMAND...
prints() {
  local output
  output=$("${@:2}") || fail "${*:2} exited with $?"
  [[ $output == "$1" ]] || fail "${*:2} printed '$output', not '$1'"
}

# refuses TEXT COMMAND...
refuses() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded"
  [[ $output == *"$1"* ]] || fail "${*:2} did not say '$1': $output"
}

export archive=$PWD/release/tessera.tar.gz
export relu=$PWD/../onnx_testdata/files/data/node/test_relu
export HOME=$TEST_TMPDIR/home
mkdir -p "$TEST_TMPDIR/some place" "$HOME" "$TEST_TMPDIR/work"
tar -xzf "$archive" -C "$TEST_TMPDIR/some place"
prefix=$(echo "$TEST_TMPDIR/some place"/tessera-*)
export prefix version=${prefix##*/tessera-}
cp -RL release/application "$TEST_TMPDIR/work"
cd "$TEST_TMPDIR/work" || exit
