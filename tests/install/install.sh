#!/usr/bin/env bash
# Installs, moves the prefix, and uses it as another project would.
. "$(dirname "$0")/common.sh"
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

meson install -C "$build" --no-rebuild --quiet --destdir "$work/staged"
prefix=$work/moved
mv "$work/staged$3" "$prefix"
lib=$prefix/$4
example=$source/docs/examples/smallest.c
result=$("$build/tests/install/smallest" "$digits")

# The tool finds its library and its plugins in the prefix, and nothing points back.
expect ".*cpu .*$lib/tenon/libtenon_backend_cpu.so.*" "$prefix/bin/tenon" backends
for file in "$prefix/bin/tenon" "$lib"/libtenon{,_text}.so "$lib"/tenon/*.so "$lib"/tenon/compat/*.so; do
    [[ $(readelf -d "$file") != *"$build"* ]] || fail "$file refers to the build folder"
done

export PKG_CONFIG_PATH=$lib/pkgconfig
for package in tenon tenon-static; do
    # shellcheck disable=SC2046
    cc "$example" $(pkg-config --cflags --libs $package) -o $package
    expect "$result" ./$package "$digits"
done
[[ $(readelf -d tenon-static) != *libtenon* ]] || fail "the static example needs libtenon"

# shellcheck disable=SC2046
cc "$source/docs/examples/generate.c" $(pkg-config --cflags --libs tenon-text) -o generate
expect '.+' ./generate "$source/tests/text/data/pieces.gguf" "the cat"

cmake -S "$source/docs/examples" -B cmake -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build cmake >/dev/null
expect "$result" cmake/smallest "$digits"
expect "$result" cmake/smallest_static "$digits"

# The example backend builds outside the tree, and shares a real model with cpu.
cp -r "$source/docs/examples/backend" backend
meson setup backend/build backend >/dev/null
ninja -C backend/build >/dev/null
[[ $(nm -D --undefined-only backend/build/libtenon_backend_example.so) != *tn_* ]] ||
    fail "the example backend imports from libtenon"
if [[ -d $data/models ]]; then
    split=(env TENON_BACKEND_PATH="$work/backend/build" "$prefix/bin/tenon")
    resnet=("$data/models/vision/resnet8_f32" -b example -b cpu --no-fallback)
    expect '1 passed, 0 failed' "${split[@]}" check "${resnet[@]}"
    expect '.*Backends.*cpu +[1-9].*example +[1-9].*' "${split[@]}" info "${resnet[@]}"
else
    echo "skipped the example backend's run: there is no $data"
fi

# Each header stands alone, in C and in C++.
for header in "$prefix"/include/tenon/*.h; do
    cc -std=c11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I"$prefix/include" "$header"
    c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I"$prefix/include" -x c++ "$header"
done

mkdir -p outer/subprojects
ln -s "$source" outer/subprojects/tenon
cp "$example" outer
cat >outer/meson.build <<'MESON'
project('outer', 'c')
executable('smallest', 'smallest.c', dependencies: dependency('tenon'))
MESON
meson setup --force-fallback-for=tenon outer/build outer >/dev/null
expect '.*subprojects/tenon/libtenon\.so.*' ninja -C outer/build -t commands smallest

exports() {
    nm -D --defined-only "$1" | awk '{ print $3 }' | LC_ALL=C sort
}
diff "$here/libtenon.symbols" <(exports "$lib/libtenon.so") || fail "libtenon's exports changed"
diff "$here/libtensorflowlite_c.symbols" <(exports "$lib/tenon/compat/libtensorflowlite_c.so") ||
    fail "libtensorflowlite_c's exports changed"
expect $'OrtGetApiBase\nOrtSessionOptionsAppendExecutionProvider_CPU' \
    grep -v ^VERS_ <(exports "$lib/tenon/compat/libonnxruntime.so.1")
strip -o stripped "$lib/tenon/compat/libonnxruntime.so.1.17.1"
(($(stat -c %s stripped) < 4000000)) || fail "libonnxruntime is not under 4 MB stripped"
for backend in interpreter cpu; do
    expect "tn_register_${backend}_backend" exports "$lib/tenon/libtenon_backend_$backend.so"
done

size=0
for file in "$lib/libtenon.so" "$lib"/tenon/libtenon_backend_{interpreter,cpu}.so; do
    strip -o stripped "$file"
    size=$((size + $(stat -c %s stripped)))
done
echo "libtenon, interpreter and cpu take $size bytes stripped"
((size < 3000000)) || fail "that is not under 3 MB"

complete_words() {
    COMP_WORDS=("$prefix/bin/tenon" "$@") COMP_CWORD=$#
    _tenon
    echo "${COMPREPLY[*]}"
}
. "$prefix/share/bash-completion/completions/tenon"
expect 'bench backends' complete_words b
expect '--top' complete_words run --to
expect 'interpreter' complete_words run -b int
for command in $(complete_words ''); do
    [[ $command == -* ]] || grep -Eq "^\.BI? \"?$command\b" "$prefix/share/man/man1/tenon.1" ||
        fail "the man page lacks $command"
done
