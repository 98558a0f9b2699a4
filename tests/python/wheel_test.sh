#!/usr/bin/env bash
# wheel_test.sh WHEEL
#
# Installs the wheel in a new environment outside the checkout, and runs the README's job there.
set -euo pipefail
wheel=$(realpath "$1")
readme=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/README.md
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
python3 -m venv env
env/bin/pip install --quiet --no-index --disable-pip-version-check "$wheel"

# Only what every Linux has may come from outside the wheel.
if ldd env/lib/*/site-packages/stepcast/_core*.so | grep '=>' |
  grep -vE "$scratch|lib(c|m|z|dl|rt|pthread|gcc_s|stdc\+\+)\.so"; then
  echo "the wheel lacks those libraries" >&2
  exit 1
fi
seconds=$(awk '/^Iteration time/ {print $3}' "$readme")
env/bin/stepcast run llama3-70b | grep "Iteration time *$seconds s"
env/bin/python -c "
import stepcast
step = stepcast.run('llama3-70b')
assert f'{step.step_time_s:.3f}' == '$seconds' and 'Stage 7' in step.plot().svg"
