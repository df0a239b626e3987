#!/usr/bin/env bash
# Runs the archive's command with nothing set but the choice of driver.
set -euo pipefail
# shellcheck source=release/unpack.sh
source release/unpack.sh

varying=$(tar --utc -tvf "$archive" | grep -vE '^[-d]rw.r-.r-. 0/0 +[0-9]+ 2000-01-01 00:00 ' || true)
[[ -z $varying ]] || fail "these entries are links, or depend on who built them or when: $varying"

named=$(grep -oE '[-.A-Za-z0-9]+\.txt' "$prefix/THIRD_PARTY_NOTICES.md" | sort -u)
prints "$named" sort <(find "$prefix/licenses" -type f -size +1 -printf '%f\n')

for binary in "$prefix/bin/tessera" "$prefix/lib/libtessera_c.so"; do
  objdump -p "$binary" >headers
  others=$(grep -E 'NEEDED|R(UN)?PATH' headers | grep -vE 'ld-linux|lib(c|m|dl|pthread|OpenCL)\.so' || true)
  [[ -z $others ]] || fail "$binary needs $others"
  # An exported C++ runtime would serve the driver too, which may need a newer one.
  ! nm --dynamic --defined-only "$binary" | grep -E ' (_Z|__cxa)' || fail "$binary exports C++ symbols"
  glibc=$(grep -oE 'GLIBC_2\.[0-9]+' headers | sort -V | tail -n 1)
  ((${glibc#*.} <= 28)) || fail "$binary needs $glibc"
done
# A path of this machine would make the archive differ from another machine's.
! grep -rlF -e "${TESSERA_LOADER%/*}" -e /execroot/ "$prefix" || fail "these files name the build's folders"

environment=(PATH="$PATH" HOME="$HOME")
for name in "${!OCL_ICD_@}" TESSERA_DEVICE LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES "${!OCLGRIND_@}"; do
  [[ ! -v $name ]] || environment+=("$name=${!name}")
done

env -i "${environment[@]}" "$prefix/bin/tessera" run "$relu/model.onnx" --output-dir out \
  --input "x=$relu/test_data_set_0/input_0.pb" --output-format pb
# Both files end with the 60 floats.
cmp <(tail -c 240 out/y.pb) <(tail -c 240 "$relu/test_data_set_0/output_0.pb")

# sweep STATUS ARGUMENT...
sweep() {
  local status=0
  env -i "${environment[@]}" "$prefix/bin/tessera-sweep" "${@:2}" >printed 2>&1 || status=$?
  ((status == $1)) || fail "tessera-sweep ${*:2} exited with $status, not $1: $(<printed)"
}

sweep 0 'my results' --op prior_boxes
for file in printed 'my results/output.txt'; do
  grep -qE '^[1-9][0-9]* passed, 0 failed' "$file" || fail "no summary in $file: $(<"$file")"
done
grep -q prior_boxes 'my results/index.html' || fail "the report lacks the operator"
grep -q selected 'my results/devices.txt' || fail "no device is listed"

sweep 2 --op no_such_operator
for file in printed results/output.txt; do
  grep -q no_such_operator "$file" || fail "$file does not name the operator: $(<"$file")"
done
[[ -s results/devices.txt ]] || fail "the default folder was not used"

environment+=(OCL_ICD_VENDORS=/nonexistent OCL_ICD_FILENAMES=/nonexistent)
sweep 2
grep -q 'no OpenCL driver' printed || fail "the message does not name the cause: $(<printed)"

# A stand-in for the command presses Ctrl-C once its output is being kept.
mkdir stub
cp "$prefix/bin/tessera-sweep" stub
cat >stub/tessera <<'END'
#!/bin/sh
[ "$1" = conform ] || exit 0
trap 'sleep 0.2; echo last words; exit' INT
echo first words
until [ -s "$3/output.txt" ]; do sleep 0.01; done
kill -INT 0
END
chmod +x stub/tessera
setsid --fork --wait env --default-signal=INT stub/tessera-sweep stopped >printed 2>&1 || true
grep -q 'last words' stopped/output.txt || fail "Ctrl-C lost the last lines: $(<printed)"
