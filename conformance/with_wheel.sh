#!/usr/bin/env bash
# Usage: conformance/with_wheel.sh ENVIRONMENT MODULE [ARGUMENT...]
# Builds the wheel, and runs a Python module with it in one of the locked environments.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=bazel/packages/need.sh
source bazel/packages/need.sh

peers=$(need "$1")
TESSERA_LOADER=$(need loader)
TESSERA_DRIVER=$(need pocl)
export TESSERA_LOADER TESSERA_DRIVER

./bazelw build --noshow_progress --show_result=0 --ui_event_filters=-info //python:wheel //bazel:on_device
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
"$peers/bin/python" -m zipfile --extract bazel-bin/python/wheel/*.whl "$package"

PYTHONPATH=$package bazel-bin/bazel/on_device "${TESSERA_CONFIG:-default}" "$peers/bin/python" -m "${@:2}"
