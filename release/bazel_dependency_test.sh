#!/usr/bin/env bash
# Usage: release/bazel_dependency_test.sh [BAZEL_BUILD_OPTION...]
# Depends on this checkout's last commit from a new workspace, as docs/guide/installing.md describes.
# It needs git and a Bazel of its own, so it is no Bazel test.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=bazel/packages/need.sh
source "$root/bazel/packages/need.sh"
scratch=$(mktemp -d)
bazel() { "$root/bazelw" --output_base="$scratch/output" "$@"; }
trap 'bazel shutdown; chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cp -R "$root/release/application" "$scratch"
cd "$scratch/application"

cat >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

git_repository(name = "tessera", remote = "file://$root", commit = "$(git -C "$root" rev-parse HEAD)")

load("@tessera//third_party:repositories.bzl", "tessera_repositories")

tessera_repositories()

# The application's own, which Tessera must neither hide nor use.
[
    new_local_repository(
        name = name,
        path = "c",
        build_file_content = "filegroup(name = 'own', visibility = ['//visibility:public'])",
    )
    for name in ("abseil", "eigen", "json", "opencl", "protobuf", "protoc", "xxhash")
]
END
echo 'softmax src=2x1..3 log=all' >own.sweep
cat >BUILD.bazel <<'END'
load("@tessera//bazel:sweep.bzl", "tessera_sweep_test")

tessera_sweep_test(name = "sweep_test", srcs = ["own.sweep"], shard_count = 2)

cc_binary(
    name = "gather",
    srcs = ["gather.cc", "core/status.h"],
    copts = ["-std=c++20"],
    data = ["@json//:own", "@protobuf//:own"],
    deps = ["@tessera//tessera/ops:indexing"],
)
END

# With Bzlmod, Bazel would download its own rules.
options=(--noenable_bzlmod --color=no --curses=no --show_progress_rate_limit=30 "$@")
# The sandbox would hide a cache folder that lies in /tmp.
options+=(--noincompatible_sandbox_hermetic_tmp)
bazel build "${options[@]}" --nobuild //:sweep_test @tessera//:tessera @tessera//tessera{,/ops}:all @tessera//tools:tessera
bazel build "${options[@]}" //:gather
# The locked pocl needs a newer libstdc++ than the machine's compiler may have linked.
printed=$(TESSERA_LOADER=$(need loader) TESSERA_DRIVER=$(need pocl) TESSERA_CACHE_DIR=$scratch/cache \
  LD_PRELOAD=$(need pocl)/lib/libstdc++.so.6 "$root/bazel/on_device.sh" pocl bazel-bin/gather)
if [[ $printed != '30 10' ]]; then
  echo "FAILED: the program printed '$printed'"
  exit 1
fi
echo "PASSED: another workspace depends on Tessera"
