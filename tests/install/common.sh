# shellcheck shell=bash disable=SC2034
# Shared by the test scripts, which take the source folder and the build folder first.
set -euo pipefail
source=$1 build=$2
data=${TENON_TEST_DATA:-$source/../shared}
digits=$source/tools/demo/digits.json
unset TENON_BACKEND_PATH LD_LIBRARY_PATH

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

# expect PATTERN COMMAND...: the command must succeed, and all that it prints must match.
expect() {
    local pattern=$1 output
    shift
    output=$("$@") || fail "$* exited with $?"
    [[ $output =~ ^$pattern$ ]] || fail "$* printed '$output', and not '$pattern'"
}
