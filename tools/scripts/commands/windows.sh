# shellcheck shell=bash
# Windows on x86-64: built by MinGW-w64, and run under Wine.

# configure_windows FOLDER "LIBRARY..." [MESON OPTION...]
configure_windows() {
    local folder=$1 names
    read -ra names <<<"$2"
    need_packages gcc-mingw-w64-x86-64-win32
    CC=x86_64-w64-mingw32-gcc need_libraries windows-x86_64 "${names[@]}"
    configure "$folder" --cross-file tools/cross/windows.ini \
        --cross-file "$libraries/libraries.ini" -Dpython=disabled "${@:3}"
}

# Wine gets a folder of its own, and installs nothing into it or into the desktop's menus.
# Its debugger would turn a crash into the exit status 0.
use_wine() {
    need_packages wine wine64
    export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEPATH=$libraries/bin LC_ALL=C.UTF-8
    export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
    [[ -d $WINEPREFIX ]] || wine wineboot --init >&2
}

# build_windows [MESON OPTION...]
# shellcheck disable=SC2120
build_windows() {
    configure_windows build-windows all -Dauto_features=enabled -Dtests=disabled "$@"
    ninja -C build-windows >&2
    use_wine
}

# check_on_windows BUILD CASES...: runs a copy of the command from a folder whose name no Windows
# code page can spell, on cases that are reached through that folder too.
check_on_windows() (
    local home="$root/$1/é 模型" data
    data=$(realpath "${TENON_TEST_DATA:-../shared}")
    rm -rf "$home"
    mkdir "$home"
    cp "$1"/{tenon.exe,libtenon*.dll} tools/demo/digits.* "$home"
    cd "$home"
    wine tenon.exe diff "$home/digits.json" -b cpu:threads=2 -b interpreter || exit
    cp tenon.exe dot.exe
    [[ $(WINEPATH="$WINEPATH;;C:\\" wine tenon.exe info digits.json --graph model.svg 2>&1) == \
        *"needs Graphviz"* ]] || {
        echo "FAIL dot.exe was taken from the current directory"
        exit 1
    }
    if [[ -d $data ]]; then
        ln -s "$data" shared
        wine tenon.exe check "${@:2}"
    else
        echo "skipped the models: there is no $data"
    fi
)

# MSVC's dialect, as Clang speaks it, in C and in C++. Only string.h comes from a C library.
check_headers_for_msvc() {
    local language header mock=build-windows/msvc
    need_packages clang-14
    mkdir -p "$mock"
    printf '%s\n' '#include <stddef.h>' 'void *memcpy(void *, const void *, size_t);' \
        'int memcmp(const void *, const void *, size_t);' 'void *memset(void *, int, size_t);' \
        >"$mock/string.h"
    for language in /TC /TP; do
        for header in include/tenon/*.h; do
            "$(clang_tool clang)" --driver-mode=cl --target=x86_64-pc-windows-msvc /Zs /W4 /WX \
                -Wpedantic -Wno-unused-function /Iinclude /I"$mock" $language "$header" || return
        done
    done
    # That header has macros such as IN, ERROR and max.
    printf '#include <%s>\n' windows.h "$root"/include/tenon/*.h |
        x86_64-w64-mingw32-gcc -Wall -Werror -fsyntax-only -Iinclude -xc - || return
    ! grep -n '__builtin\|__typeof' -r include/tenon # which Clang takes even so
}

lint_windows() {
    local flags=(--target=x86_64-w64-mingw32 -std=c11 -D_FILE_OFFSET_BITS=64
        -I{include,core,tools,tests,build/config} -idirafter build/tidy/check)
    need_packages gcc-mingw-w64-x86-64-win32
    mkdir -p build/tidy/check
    cp "$(pkg-config --variable=includedir check)"/check{,_stdint}.h \
        "$(pkg-config --variable=includedir libcjson)"/cjson/cJSON.h build/tidy/check
    printf '%s\n' "${flags[@]/#-I/-I$root/}" | sed "s|^build/|$root/&|" \
        >build/tidy/check/compile_flags.txt
    sources '*/windows*.c' | tidy -p build/tidy/check
}

command_windows() {
    local status=0
    if [[ $* == quick ]]; then
        configure_windows build-windows-quick cjson -Dauto_features=disabled -Doptimization=0
        ninja -C build-windows-quick tenon.exe libtenon_backend_{cpu,interpreter}.dll \
            tools/ort_c/onnxruntime.dll tools/tflite_c/tensorflowlite_c.dll >&2
        use_wine
        check_on_windows build-windows-quick shared/models/audio/kws_int8
        return
    elif [[ ${1:-} == bench ]]; then
        build_tool
        build_windows
        need_python bench tools/bench/requirements.txt
        "$venv/bin/python" tools/bench/windows.py "${@:2}"
        return
    elif (($#)); then
        usage >&2
        exit 2
    fi
    configure_windows build-windows all
    configure_windows build-windows check -Dauto_features=enabled -Dtests=enabled
    use_wine
    WINEPATH+=";/usr/x86_64-w64-mingw32/lib" # Check needs the DLL of POSIX threads
    check_headers_for_msvc || status=1
    run_tests build-windows || status=1
    check_on_windows build-windows shared/models || status=1
    wine build-windows/tenon.exe conform -b cpu -o build-windows/conform-failures | tail -n 20 ||
        status=1
    return $status
}
