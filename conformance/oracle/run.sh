#!/usr/bin/env bash
# Usage: conformance/oracle/run.sh [OPTION...]
# Installs the peers, builds the wheel and runs the oracles on it. --help lists the options.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=bazel/packages/need.sh
source bazel/packages/need.sh

peers=$(need oracle)
TESSERA_LOADER=$(need loader)
TESSERA_DRIVER=$(need pocl)
export TESSERA_LOADER TESSERA_DRIVER

./bazelw build --noshow_progress --show_result=0 --ui_event_filters=-info //python:wheel //bazel:on_device
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
"$peers/bin/python" -m zipfile --extract bazel-bin/python/wheel/*.whl "$package"

# pocl would otherwise compile each kernel again for each size of work-group.
POCL_WORK_GROUP_SPECIALIZATION=0 PYTHONPATH=$package \
  bazel-bin/bazel/on_device "${TESSERA_CONFIG:-default}" "$peers/bin/python" -m conformance.oracle "$@"
