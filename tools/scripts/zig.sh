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
while (($#)); do
    case "$1 ${2:-}" in
    -march=armv8.2-a+*) arguments+=("-mcpu=baseline+v8_2a+${1#*+}") ;;
    "-mavx512f "*) arguments+=(-mavx512f -mevex512) ;;
    # Its linker for macOS lacks these two. dlopen takes a library as it does a bundle.
    "-bundle "*) arguments+=(-shared) ;;
    "-Xlinker -exported_symbols_list") shift 3 ;;
    "-install_name "*) arguments+=(-install_name "@rpath/${2##*/}") && shift ;;
    -Wl,-rpath,*) [[ $1 == */tenon/libraries/* ]] || arguments+=("$1") ;; # or it stays on macOS
    *) arguments+=("$1") ;;
    esac
    shift
done
exec "$here/zig" cc "${arguments[@]}"
