#!/usr/bin/env bash
# Usage: bazel/farm/loopback_test.sh [REPORT_FOLDER]
# Runs a sharded sweep through BuildGrid on loopback, on two BuildBox workers with different drivers,
# and merges the tests' reports. It runs Bazel, so it is no Bazel test. It needs Debian's apt, and
# Python 3.11 or later with venv. While it runs, any user of this machine can run commands through it.
set -euo pipefail

scratch=$(mktemp -d)
report=$(realpath -m "${1:-$scratch/report}")
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=bazel/packages/need.sh
source bazel/packages/need.sh
# shellcheck source=.ci/debian.sh
source .ci/debian.sh

fail() {
  tail -n 20 "$scratch"/*.log
  echo "FAILED: $*"
  exit 1
}

# Later releases of BuildGrid need PostgreSQL.
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile buildgrid==0.2.53

# Only Debian's unstable suite has BuildBox, so it runs with that suite's C library.
unpack_debian amd64/sid "$scratch/debian" buildbox
libraries=$scratch/debian/usr/lib/x86_64-linux-gnu
for name in buildbox-worker buildbox-run-hosttools; do
  printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
    "$libraries/ld-linux-x86-64.so.2" "$libraries" "$scratch/debian/usr/bin/$name" >"$scratch/$name"
  chmod +x "$scratch/$name"
done

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
address=127.0.0.1:$port
export no_grpc_proxy=127.0.0.1
sed "s/:PORT/:$port/" bazel/farm/buildgrid.yml >"$scratch/buildgrid.yml"
env -C "$scratch" venv/bin/bgd server start buildgrid.yml &>"$scratch/server.log" &
servers+=($!)
until { : <"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null; do
  kill -0 "${servers[0]}" 2>/dev/null || fail "BuildGrid did not start"
  sleep 0.5
done

# A test inherits its worker's environment, in which the loader sees one driver.
for driver in intel pocl; do
  TESSERA_LOADER=$(need loader) TESSERA_DRIVER=$(need "$driver") bazel/on_device.sh "$driver" \
    "$scratch/buildbox-worker" "--remote=http://$address" --platform "driver=$driver" \
    --platform OSFamily=linux "--buildbox-run=$scratch/buildbox-run-hosttools" \
    --runner-arg=--disable-localcas "--runner-arg=--workspace-path=$scratch" "$driver" \
    &>"$scratch/$driver.log" &
  servers+=($!)
done

options=(--color=no --curses=no --show_progress_rate_limit=30)
./bazelw build "${options[@]}" //bazel/farm:on_{intel,pocl}
# A test waits for ever if no worker has its properties.
timeout 600 ./bazelw test "${options[@]}" --config=remote "--remote_executor=grpc://$address" \
  //bazel/farm:on_{intel,pocl} || fail "the tests did not pass"

declare -A platforms=([intel]='Intel(R) OpenCL' [pocl]='Portable Computing Language')
for driver in "${!platforms[@]}"; do
  for shard in "bazel-testlogs/bazel/farm/on_$driver"/shard_*/test.outputs/report; do
    grep -qF "\"platform\":\"${platforms[$driver]}\"" "$shard/report.json" ||
      fail "$shard is not from the worker with $driver"
  done
done
bazel-bin/tools/tessera report merge bazel-testlogs/bazel/farm/on_*/shard_*/test.outputs/report \
  --report "$report" || fail "the reports do not merge into one without gaps"
echo "PASSED: two workers with different drivers each ran two shards"
