#!/usr/bin/env bash
# Installs the package in fresh environments, from a wheel and from the last commit, and uses each.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH TENON_BACKEND_PATH LD_LIBRARY_PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

python3 -m venv from-wheel
from-wheel/bin/pip wheel --no-deps --wheel-dir wheels "$root"
from-wheel/bin/pip install --no-compile wheels/tenon-*-cp311-abi3-*.whl
from-wheel/bin/python "$root/tests/python/installed.py"
mkdir -p "$root/dist"
cp wheels/*.whl "$root/dist"
du -h "$root"/dist/*.whl

python3 -m venv from-git
from-git/bin/pip install --no-compile "git+file://$root"
from-git/bin/python "$root/tests/python/installed.py"
