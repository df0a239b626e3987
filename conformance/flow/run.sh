#!/usr/bin/env bash
# Usage: conformance/flow/run.sh
# Compares Tessera with ONNX Runtime on small models of control flow and of sizes from data.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=bazel/packages/need.sh
source bazel/packages/need.sh

cases=$(mktemp -d)
trap 'rm -r "$cases"' EXIT
"$(need models)/bin/python" -m conformance.flow "$cases"
./bazelw run ${TESSERA_CONFIG:+"--config=$TESSERA_CONFIG"} //tools:tessera -- \
  check --atol 1e-6 "$cases"
