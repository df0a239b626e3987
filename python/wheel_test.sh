#!/usr/bin/env bash
# Installs the wheel in a fresh virtual environment, and runs python/tests there.
set -euo pipefail

export POCL_CACHE_DIR=$TEST_TMPDIR/pocl_cache TESSERA_CACHE_DIR=$TEST_TMPDIR/tessera_cache
export POCL_WORK_GROUP_SPECIALIZATION=0 PYTHONDONTWRITEBYTECODE=1

# There is no network, so NumPy is the toolchain's.
python3 -m venv --system-site-packages "$TEST_TMPDIR/venv"
"$TEST_TMPDIR/venv/bin/pip" install --quiet --no-index --no-cache-dir python/wheel/*.whl
"$TEST_TMPDIR/venv/bin/python" -m unittest discover --start-directory python/tests -p '*_test.py'
