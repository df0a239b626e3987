#!/usr/bin/env bash
# Usage: conformance/oracle/run.sh [OPTION...]
# Installs the peers, builds the wheel and runs the oracles on it. --help lists the options.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=bazel/install.sh
source bazel/install.sh

# The builds that use neither CUDA nor MKL, which are many times larger.
peers=$(need_conda pytorch-cpu=2.10.0 '' 'pytorch=2.10.0=cpu_generic*' 'torchvision=0.25.0=cpu*' \
  'onnxruntime=1.24.2=*cpu' onnx=1.21.0 ml_dtypes=0.5.4 numpy=2.5.4 python=3.12)

./bazelw build --noshow_progress --show_result=0 --ui_event_filters=-info //python:wheel
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
"$peers/bin/python" -m zipfile --extract bazel-bin/python/wheel/*.whl "$package"

# pocl would otherwise compile each kernel again for each size of work-group.
POCL_WORK_GROUP_SPECIALIZATION=0 PYTHONPATH=$package "$peers/bin/python" -m conformance.oracle "$@"
