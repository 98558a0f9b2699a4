#!/usr/bin/env bash
# install_test.sh CMAKE BUILD prefix|TGZ|DEB
#
# Installs in one of three ways. Then runs the program, and builds the docs' example of the library,
# in a folder that holds nothing of the project.
set -euo pipefail
cmake=$1
build=$2
way=$3
manual=$(cd "$(dirname "${BASH_SOURCE[0]}")/../docs" && pwd)/guides/install.md
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

pack() { "$(dirname "$cmake")/cpack" --config "$build/CPackConfig.cmake" -G "$way" -B packages; }
case $way in
  prefix) "$cmake" --install "$build" --prefix prefix >/dev/null ;;
  TGZ)
    pack
    mkdir prefix
    tar -xzf packages/stepcast-*.tar.gz --strip-components=1 -C prefix
    ;;
  DEB)
    # A conda environment's libraries belong to no Debian package.
    if [[ -n ${CONDA_PREFIX:-} ]] || ! command -v dpkg-shlibdeps; then exit 77; fi
    pack
    dpkg-deb --field packages/stepcast_*.deb Depends | grep libyaml-cpp
    dpkg-deb --extract packages/stepcast_*.deb root
    mv root/usr prefix
    ;;
esac

test -f prefix/share/stepcast/configs/llama3-70b.yaml
# The presets are inside the program, so it must not need even these.
rm -r prefix/share
mkdir elsewhere
cd elsewhere
PATH="$scratch/prefix/bin:$PATH"

stepcast run llama3-70b --format json >result.json
grep '"parameters": 70553706496' result.json

cat >job.yaml <<'CONFIG'
model: llama3-8b
cluster: {base: dgx-a100, devices: 16}
training: {seq_len: 4096, global_batch: 32}
CONFIG
stepcast run job.yaml --out results >summary.txt
grep 'Iteration time' summary.txt
test "$(wc -l <results/devices.csv)" -eq 17

code_block() { awk -v fence='```' -v kind="$1" '$0 == fence {on = 0} on; $0 == fence kind {on = 1}' "$manual"; }
code_block cpp >main.cpp
code_block cmake >CMakeLists.txt
"$cmake" -G Ninja -B built -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
"$cmake" --build built
built/what_if | tee printed.txt
seconds=$(awk '/"step_time_s"/ {printf "%g", $2}' result.json)
grep -x "tp 4: $seconds s, ok" printed.txt
