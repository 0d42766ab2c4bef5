#!/usr/bin/env bash
# Uses a release's archive as a user would. Usage: archive.sh SOURCE ARCHIVE [RUNNER...]
# CC is a compiler for the archive's system. With no RUNNER, programs are linked but not run.
. "$(dirname "$0")/common.sh"
archive=$2 runner=("${@:3}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cmake -E tar xf "$archive"
mv tenon-* moved
prefix=$work/moved exe='' system=Linux
case ${archive##*/} in
*-windows-*) system=Windows exe=.exe ;;
*-macos-*) system=Darwin ;;
esac
for package in cjson pcre2 libsndfile; do
    [[ -s $prefix/share/doc/tenon/licenses/$package.txt ]] || fail "$package has no licence"
done
! grep -rl -e "$source/" -e /tenon/libraries/ "$prefix" || fail "those refer to where they were built"
if [[ $system == Darwin ]]; then # linking would succeed even if the loader could find nothing
    for file in "$prefix"/{bin/tenon,lib/libtenon_text.dylib}; do
        grep -q @rpath/libtenon.0.dylib "$file" || fail "$file does not seek libtenon by its rpath"
        ! grep -qF "\$ORIGIN" "$file" || fail "$file has an rpath that macOS does not understand"
    done
fi

export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
for program in smallest:tenon smallest:tenon-static generate:tenon-text; do
    read -ra flags < <(pkg-config --cflags --libs "${program#*:}")
    "${CC:-cc}" "$source/docs/examples/${program%:*}.c" "${flags[@]}" -o "${program#*:}$exe"
done
cmake -S "$source/docs/examples" -B cmake -G Ninja --no-warn-unused-cli \
    -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_SYSTEM_NAME=$system -DCMAKE_INSTALL_NAME_TOOL=/bin/true >/dev/null
cmake --build cmake >/dev/null
if ((${#runner[@]} == 0)); then
    echo "linked programs against ${archive##*/}, which cannot run here"
    exit
fi

run() {
    WINEPATH=$prefix/bin "${runner[@]}" "$1$exe" "${@:2}" | tr -d '\r'
}
tenon() {
    run "$prefix/bin/tenon" "$@"
}

result=$(run ./tenon "$digits")
[[ $result == *[0-9]* ]] || fail "the example printed '$result'"
for program in ./tenon-static cmake/smallest cmake/smallest_static; do
    expect "$result" run $program "$digits"
done
expect '.+' run ./tenon-text "$source/tests/text/data/pieces.gguf" "the cat"
expect '.*cpu .*moved.*' tenon backends

# Each bundled reader.
cp "$source"/tests/cli/data/* "$source"/tools/demo/three.png .
python3 - <<'PYTHON'
import wave

with wave.open("silence.wav", "wb") as file:
    file.setparams((1, 2, 8000, 0, "NONE", ""))
    file.writeframes(bytes(1600))
print(*[0] * 64, sep=",", file=open("row.csv", "w"))
print("names:", [f"digit{n}" for n in range(10)], file=open("labels.yaml", "w"))
PYTHON
expect '.*digit3.*' tenon run "$digits" -i three.png --labels labels.yaml --top 1
for file in progressive.jpg lossless.webp grey.tif colour.bmp animated.gif row.csv; do
    expect '.+' tenon run "$digits" -i $file
done
expect '.+' tenon run sound.tflite -i silence.wav

if [[ -d $data/models ]]; then
    expect '.*2 passed, 0 failed' tenon check -b cpu "$data"/models/{audio/kws_int8,vision/resnet8_f32}
fi
echo "ran ${archive##*/}"
