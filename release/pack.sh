#!/usr/bin/env bash
# Usage: STRIP=... pack.sh OUTPUT MANIFEST VERSION
# MANIFEST has a line for each file or folder: its path, a tab, and its path in the archive.
set -euo pipefail
export LC_ALL=C
umask 022

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
top=$scratch/tessera-$3

while IFS=$'\t' read -r source place; do
  place=$top/$place
  [[ -d ${place%/*} ]] || mkdir -p "${place%/*}"
  cp -RLT --no-preserve=mode "$source" "$place"
done <"$2"
chmod +x "$top"/bin/*
shopt -s nullglob
"$STRIP" "$top/bin/tessera" "$top"/lib/*.so

# Another Abseil's Status would link, since a return type is no part of a function's symbol.
abseil=$(sed -n 's/^#define ABSL_LTS_RELEASE_VERSION //p' "$top/include/tessera/third_party/absl/base/config.h")
: "${abseil:?the archive needs one of the long-term support releases of Abseil}"
cat >>"$top/include/tessera/internal/core/status.h" <<END

#if ABSL_LTS_RELEASE_VERSION != $abseil
#error "This Tessera was built with Abseil $abseil, but another Abseil is first on the include path."
#endif
END

sed -i "s/@VERSION@/$3/" "$top"/lib/{cmake/Tessera,pkgconfig}/*

# Times, owners and order are fixed, so that the same inputs give the same archive.
tar -czf "$1" --format=gnu --sort=name --mtime=2000-01-01Z --owner=0 --group=0 --numeric-owner \
  -C "$scratch" "${top##*/}"
