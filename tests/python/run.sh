#!/bin/sh
# tools/dev names an interpreter that has what requirements.txt lists.
python=${TENON_TEST_PYTHON:-python3}
"$python" -c 'import pytest' 2>/dev/null || {
    echo "skipped all: $python has no pytest"
    exit 77
}
exec "$python" -m pytest -q -rs -p no:cacheprovider "$(dirname "$0")" "$@"
