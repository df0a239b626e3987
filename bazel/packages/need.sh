# shellcheck shell=bash
# What ./bazelw and the other scripts share.

die() {
  printf 'tessera: %s\n' "$*" >&2
  exit 2
}

# need ENVIRONMENT...
# Installs environments of third_party/packages.lock, and prints the folder of each.
need() {
  [[ $OSTYPE == linux-gnu && $HOSTTYPE == x86_64 ]] ||
    die "the locked packages are for x86-64 Linux with glibc. For Arm, see docs/guide/installing.md."
  python3 -E -S -c 'import sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null ||
    die "the build needs Python 3.8 or later, as python3 on PATH. A virtual environment of one will do."
  python3 -B -E "${BASH_SOURCE[0]%/*}/install.py" "$@"
}
