# shellcheck shell=bash
# Debian's packages, for the checks that need what conda-forge lacks. The build needs none of them.

# need_debian PACKAGE...
need_debian() {
  grep -qx ID=debian /etc/os-release || return 0  # A check then names what it cannot find.
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "tessera: installing Debian's ${missing[*]}" >&2
  {
    "${sudo[@]}" apt-get update -qq &&
      "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  } >&2 </dev/null || die "could not install ${missing[*]}"
}

# unpack_debian ARCHITECTURE[/SUITE] FOLDER PACKAGE...
# Unpacks the packages and all that they depend on. It needs no root, and dpkg knows nothing of them.
unpack_debian() {
  local state=$2/apt architecture=${1%/*} file mirror
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state"
    -o Dir::Cache::archives=archives -o Dir::State::status=/dev/null -o Debug::NoLocking=1)
  mkdir -p "$state"/{lists,archives}/partial
  if [[ $1 == */* ]]; then
    # Another suite comes from the mirror of the machine's own.
    # shellcheck disable=SC2016  # apt expands it.
    read -r mirror < <(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
      "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)")
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${1#*/} main" \
      >"$state/sources.list"
    apt+=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-)
  fi
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends -y "${@:3}" >/dev/null
  for file in "$state"/archives/*.deb; do dpkg-deb --extract "$file" "$2"; done
  rm -r "$state"
}
