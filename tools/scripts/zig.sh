#!/usr/bin/env bash
# Zig's tools under their usual names: a copy of this script, called cc, ar or ranlib, lies beside a
# link to Zig, and a file with the target's triple.
set -euo pipefail
here=${0%/*} tool=${0##*/}
[[ $tool != ar ]] || exec "$here/zig" ar "${1%T}" "${@:2}" # its linker reads no thin archive
[[ $tool != ranlib ]] || exec "$here/zig" ranlib "$@"

# Left alone, Zig adds debug information and frame pointers, and with no -O its sanitizer.
arguments=(-target "$(<"$here/triple")" -g0 -fomit-frame-pointer -fno-sanitize=undefined)
arguments+=(-fno-define-target-os-macros) # by which zlib and libpng would take macOS for Mac OS 9
for argument; do
    case $argument in
    -march=armv8.2-a+*) arguments+=("-mcpu=baseline+v8_2a+${argument#*+}") ;;
    -mavx512f) arguments+=(-mavx512f -mevex512) ;;
    *) arguments+=("$argument") ;;
    esac
done
exec "$here/zig" cc "${arguments[@]}"
