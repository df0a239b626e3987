#!/usr/bin/env bash
# Usage: bench/python_cost.sh [--only tiny|large]
# Builds the wheel, and times calls from C++, C and Python.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."

./bazelw build --noshow_progress --show_result=0 --ui_event_filters=-info //bench:host_cost
exec conformance/with_wheel.sh toolchain bench.python_cost --host-cost bazel-bin/bench/host_cost "$@"
