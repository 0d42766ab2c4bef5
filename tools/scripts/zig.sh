#!/usr/bin/env bash
# Zig's tools under their usual names: a copy of this script, called cc, ar or ranlib, lies beside a
# link to Zig, and a file with the target's triple.
set -euo pipefail
here=${0%/*} tool=${0##*/}
[[ $tool != ar ]] || exec "$here/zig" ar "${1%T}" "${@:2}" # its linker reads no thin archive
[[ $tool != ranlib ]] || exec "$here/zig" ranlib "$@"

triple=$(<"$here/triple")
system=${triple#*-} system=${system%%[-.]*}
# Left alone, Zig adds debug information and frame pointers, and with no -O its sanitizer.
arguments=(-target "$triple" -g0 -fomit-frame-pointer -fno-sanitize=undefined)
arguments+=(-fno-define-target-os-macros) # by which zlib and libpng would take macOS for Mac OS 9
# Zig's stand-in for musl has all its variables at one address, so a program that copied them, as one
# at a fixed position does, would take stderr for stdout.
[[ $triple != *-musl ]] || arguments+=(-fPIC)
while (($#)); do
    case $system:$1 in
    *:-march=armv8.2-a+*) arguments+=("-mcpu=baseline+v8_2a+${1#*+}") ;;
    *:-mavx512f) arguments+=(-mavx512f -mevex512) ;;
    # Meson speaks to Zig's linker as to GNU's, and CMake as to Apple's.
    macos:-Wl,-soname,*) ;;
    macos:-install_name) shift ;;
    macos:-Wl,-rpath,\$ORIGIN*) arguments+=("-Wl,-rpath,@loader_path") ;;
    macos:-o)
        [[ $2 != *.dylib ]] || arguments+=(-install_name "@rpath/${2##*/}")
        arguments+=(-o)
        ;;
    macos:-Xlinker) [[ $2 == -exported_symbols_list ]] && shift 3 || arguments+=("$1") ;;
    *) arguments+=("$1") ;;
    esac
    shift
done
exec "$here/zig" cc "${arguments[@]}"
