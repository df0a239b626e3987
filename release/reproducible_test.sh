#!/usr/bin/env bash
# Builds the archive and the wheel here, and again from a copy with a cache of its own, and compares
# them. It runs Bazel, so it is no Bazel test.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
options=(--color=no --curses=no --show_progress_rate_limit=30 //release //python:wheel)
digests() { sha256sum bazel-bin/release/tessera.tar.gz bazel-bin/python/wheel/*.whl; }

cd "$root"
./bazelw build "${options[@]}"
first=$(digests)

mkdir "$scratch/another checkout"
git ls-files -z --cached --others --exclude-standard | tar --null -cT - | tar -xmC "$scratch/another checkout"
cd "$scratch/another checkout"
umask 077
TESSERA_TOOLS_DIR=$scratch/cache ./bazelw --batch build "${options[@]}"
second=$(digests)

printf '%s\n' "$first" "$second"
if [[ $first != "$second" ]]; then
  echo "FAILED: the two builds differ"
  exit 1
fi
echo "PASSED: two builds are identical"
