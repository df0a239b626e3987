#!/bin/sh
# Usage: tessera-sweep [FOLDER] [FLAG...]
# Runs `tessera conform FLAG...`, and leaves its report, its output and the list of devices in FOLDER.
set -u
tessera=$(dirname "$(readlink -f "$0")")/tessera

folder=results
case ${1:--} in
  -h | --help)
    sed -n '2,3s/^# //p' "$0"
    exec "$tessera" conform --help
    ;;
  -*) ;;
  *) folder=$1 && shift ;;
esac

# Whatever keeps the command from starting, such as a missing library, is not a mismatch.
devices=$("$tessera" devices) && mkdir -p -- "$folder" || exit 2
printf '%s\n' "$devices" >"$folder/devices.txt" || exit 2

# After Ctrl-C the sweep still writes its report and its last lines, so wait for it.
trap 'trap - INT && kill -INT $$' INT

# A pipeline's status is its last command's, so the sweep's own comes back on descriptor 3.
exec 4>&1
status=$({ {
  "$tessera" conform --report "$folder" "$@" 2>&1 3>&- 4>&-
  echo $? >&3
} | tee -i -a "$folder/output.txt" >&4; } 3>&1)
exit "${status:-2}"
