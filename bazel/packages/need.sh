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
  local status=127
  # An older Python could not even parse the installer.
  if type -P python3 >/dev/null; then
    python3 -B -E -c 'import sys
if sys.version_info < (3, 8): sys.exit(127)
sys.path[0] = sys.argv.pop(1)
import install
install.leave(install.main())' "${BASH_SOURCE[0]%/*}" "$@" && return
    status=$?
  fi
  ((status == 127)) || return "$status"
  die "the build needs Python 3.8 or later, as python3 on PATH. A virtual environment of one will do."
}
