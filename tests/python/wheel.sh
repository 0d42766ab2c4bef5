#!/usr/bin/env bash
# Installs the package in fresh environments, and uses each: from the wheel that is given, or else
# from one that pip builds and from the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
wheel=${1:+$(realpath "$1")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH TENON_BACKEND_PATH LD_LIBRARY_PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

python3 -m venv from-wheel
if [[ -z $wheel ]]; then
    python3 -m venv from-git
    from-git/bin/pip install --no-compile "git+file://$root"
    from-git/bin/python "$root/tests/python/installed.py"

    from-wheel/bin/pip wheel --no-deps --wheel-dir wheels "$root"
    wheel=$(echo wheels/tenon_runtime-*-cp311-abi3-*.whl)
fi
# No compiler is on this path. installed.py checks that none of the machine's libraries is used.
PATH=$scratch/from-wheel/bin from-wheel/bin/pip install --no-compile --only-binary :all: "$wheel"
from-wheel/bin/python "$root/tests/python/installed.py"
