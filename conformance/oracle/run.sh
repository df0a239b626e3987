#!/usr/bin/env bash
# Usage: conformance/oracle/run.sh [OPTION...]
# Installs the peers, builds the wheel and runs the oracles on it. --help lists the options.

# pocl would otherwise compile each kernel again for each size of work-group.
export POCL_WORK_GROUP_SPECIALIZATION=0
exec "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../with_wheel.sh" oracle conformance.oracle "$@"
