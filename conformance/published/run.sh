#!/usr/bin/env bash
# Usage: conformance/published/run.sh [OPTION...] [TASK...]
# Builds the wheel, and compares it with ONNX Runtime on published models. --help lists the options.
exec "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../with_wheel.sh" models conformance.published "$@"
