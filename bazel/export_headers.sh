#!/usr/bin/env bash
# Usage: export_headers.sh FOLDER INDEX PUBLIC_HEADER...
# Copies the public headers into FOLDER, and all that they include into FOLDER/tessera/internal.
# INDEX has a line for each of Tessera's headers: its name in an #include, a tab, and its file.
set -euo pipefail

folder=$1
declare -A files copied
while IFS=$'\t' read -r name file; do files[$name]=$file; done <"$2"

# export_header NAME
# Sets `exported` to the header's new name.
export_header() {
  local name=$1 line text=
  [[ $name == tessera/* ]] || name=tessera/internal/$name
  if [[ -z ${copied[$1]:-} ]]; then
    copied[$1]=yes
    while IFS= read -r line; do
      if [[ $line =~ ^#include\ \"([^\"]+)\" && -n ${files[${BASH_REMATCH[1]}]:-} ]]; then
        export_header "${BASH_REMATCH[1]}"
        line="#include \"$exported\""
      elif [[ $line == '#include <CL/cl.h>' ]]; then
        text+=$'#ifndef CL_TARGET_OPENCL_VERSION\n#define CL_TARGET_OPENCL_VERSION 120\n#endif\n'
      fi
      text+=$line$'\n'
    done <"${files[$1]}"
    [[ -d $folder/${name%/*} ]] || mkdir -p "$folder/${name%/*}"
    printf '%s' "$text" >"$folder/$name"
  fi
  exported=$name
}

for header in "${@:3}"; do export_header "$header"; done
