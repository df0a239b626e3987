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
  type -P python3 >/dev/null || die "python3 is missing. The build needs Python 3.8 or later."
  python3 -B -E "${BASH_SOURCE[0]%/*}/install.py" "$@"
}
