#!/usr/bin/env bash
# Usage: AR=... NM=... OBJCOPY=... merge_archives.sh OUTPUT ARCHIVE...
# Makes one archive of many, and appends ".tessera" to the private libraries' symbols.
#
# Members stay apart, so a program takes only those that it needs. Making the symbols local instead
# would need a partial link, and the linker would still fold COMDAT groups with the application's.
set -euo pipefail
export LC_ALL=C

# A mangled name that mentions one of these top-level namespaces, even as a template's argument.
private='NK?(6google8protobuf|4onnx|5Eigen|8nlohmann|3CLI)|onnx_2eproto'
own='^_ZNK?7tessera'

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
# An ar script cannot quote a path, and Bazel's may hold + or ~.
{
  echo "CREATE $scratch/merged"
  for ((i = 2; i <= $#; ++i)); do
    ln -s "$PWD/${!i}" "$scratch/$i"
    echo "ADDLIB $scratch/$i"
  done
  echo SAVE
} | "$AR" -DM

# Local symbols count too, since some of them name COMDAT groups.
"$NM" --portability --quiet "$scratch/merged" |
  awk -v private="$private" -v own="$own" \
    'NF > 1 && $1 ~ private && $1 !~ own && $1 !~ /\.tessera$/ && !seen[$1]++ { print $1, $1 ".tessera" }' \
    >"$scratch/names"
"$OBJCOPY" --enable-deterministic-archives --redefine-syms="$scratch/names" "$scratch/merged" "$1"
