# shellcheck shell=bash
# Installs missing tools, for ./bazelw and the scripts in .ci/.
#
# Every installation is announced. It needs no consent as root or in CI, and asks for it on a
# terminal. Otherwise the script names what to install and exits with status 2.

TESSERA_TOOLS_DIR=${TESSERA_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tessera}

say() { printf 'tessera: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 2
}

# may_install WHAT
may_install() {
  if [[ $EUID -ne 0 && -z ${CI:-} ]]; then
    [[ -t 0 ]] || return 1
    local answer
    read -r -p "tessera: install $1? [y/N] " answer || return 1
    [[ $answer == [yY]* ]] || return 1
  fi
  say "installing $1"
}

# need_debian PACKAGE...
# Does nothing on other systems, where the build names each library that it cannot find.
need_debian() {
  command -v dpkg-query >/dev/null || return 0
  local installed package missing=() sudo=()
  installed=$(dpkg-query -W -f='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="install these packages and try again: sudo apt-get install ${missing[*]}"
  if [[ $EUID -ne 0 ]]; then
    command -v sudo >/dev/null || die "$advice"
    sudo=(sudo)
  fi
  may_install "Debian packages ${missing[*]}" || die "$advice"
  {
    "${sudo[@]}" apt-get update -qq &&
      "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
  } >&2 </dev/null || die "$advice"
}

# need_foreign_debian ARCHITECTURE PACKAGE...
# Prints a prefix that holds the packages. They are only unpacked, and dpkg knows nothing of them.
need_foreign_debian() {
  local root=$TESSERA_TOOLS_DIR/debian-$1 package missing=()
  for package in "${@:2}"; do
    [[ -e $root/unpacked/$package ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    may_install "Debian's $1 packages ${missing[*]} into $root" ||
      die "the $1 packages ${missing[*]} are missing; run this on a terminal, or with CI=true"
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1"
      -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::lists=$root/apt" -o "Dir::Cache=$root/apt"
      -o Dir::State::status=/dev/null)
    mkdir -p "$root/apt/partial" "$root/unpacked"
    (
      cd "$root/apt" && "${apt[@]}" update && "${apt[@]}" download "${missing[@]}" || exit
      for package in "${missing[@]}"; do
        dpkg-deb --extract "$package"_*.deb "$root" && touch "$root/unpacked/$package" || exit
      done
    ) >&2 </dev/null || die "could not unpack the $1 packages ${missing[*]}"
    rm -r "$root/apt"
  fi
  printf '%s\n' "$root/usr"
}

# need_conda NAME=VERSION [ADVICE [COMPANION...]]
# Prints the package's prefix. Each package has its own, so that their libraries cannot clash.
need_conda() {
  local prefix=$TESSERA_TOOLS_DIR/${1/=/-} manager
  if ! compgen -G "$prefix/conda-meta/${1/=/-}-*.json" >/dev/null; then
    local create=(create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$1" "${@:3}")
    manager=$(type -P micromamba mamba conda | head -n 1 || true)
    [[ -n $manager ]] ||
      die "$1 is missing. It comes from conda-forge: install micromamba (or mamba or conda)" \
        "and try again.${2:+ $2}"
    may_install "$1 from conda-forge into $prefix" ||
      die "install $1 and try again: $manager ${create[*]}"
    "$manager" "${create[@]}" >&2 </dev/null || die "$manager could not install $1"
  fi
  printf '%s\n' "$prefix"
}
