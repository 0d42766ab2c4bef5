# shellcheck shell=bash
# Release builds for Linux, macOS and Android. A TARGET is SYSTEM-PROCESSOR.

# The numbers are the oldest glibc, macOS and Android that the packages run on.
declare -A triples=(
    [linux-x86_64]=x86_64-linux-gnu.2.28
    [linux-aarch64]=aarch64-linux-gnu.2.28
    [musl-x86_64]=x86_64-linux-musl
    [macos-arm64]=aarch64-macos.11.0
    [macos-x86_64]=x86_64-macos.11.0
    [android-aarch64]=aarch64-linux-android28
)

# use_toolchain TARGET: exports CC, AR and RANLIB, and sets `cross_files` to Meson's options.
use_toolchain() {
    local triple=${triples[$1]} system=${1%%-*} folder=$cache/toolchains/$1 tool
    local link_args="'-s'"
    need_python dist tools/scripts/dist-requirements.txt
    PATH=$venv/bin:$PATH # Debian 12's Meson does not know Zig's linker
    mkdir -p "$folder"
    if [[ $system == android ]]; then
        local ndk=${ANDROID_NDK_HOME:?must name the folder of an Android NDK}
        printf "[constants]\nndk = '%s'\n" "$ndk" >"$folder/ndk.ini"
        cross_files=(--cross-file="$folder/ndk.ini" --cross-file="$root/tools/cross/android.ini")
        folder=$ndk/toolchains/llvm/prebuilt/linux-x86_64/bin
        export CC=$folder/$triple-clang AR=$folder/llvm-ar RANLIB=$folder/llvm-ranlib
        return
    fi
    ln -sf "$venv"/lib/python3*/site-packages/ziglang/zig "$folder/zig"
    echo "$triple" >"$folder/triple"
    for tool in cc ar ranlib; do
        install "$root/tools/scripts/zig.sh" "$folder/$tool"
    done
    mkdir -p "$cache/libraries/$1/licenses" # a little of its run-time library is linked in
    cp "$venv"/lib/python3*/site-packages/ziglang/LICENSE "$cache/libraries/$1/licenses/zig.txt"
    export CC=$folder/cc AR=$folder/ar RANLIB=$folder/ranlib
    if [[ $system == macos ]]; then
        # Away from a Mac, Meson cannot change the search paths as it installs.
        # Zig describes none of the system's libraries but libSystem, and the command needs libiconv.
        system=darwin link_args+=", '-Wl,-rpath,@loader_path/../lib', '-L$root/tools/scripts/macos'"
        link_args+=", '-Wl,-rpath,@loader_path/../lib/tenon/bundled'"
    else
        system=linux
    fi
    # Debian keeps Python's pyconfig.h in a folder for each processor. The stable ABI is the same on
    # all of these, so this machine's serves.
    need_packages python3-dev
    mkdir -p "$folder/include/${triple%%-*}-linux-gnu"
    ln -sf "/usr/include/$(uname -m)-linux-gnu"/python3* "$folder/include/${triple%%-*}-linux-gnu"
    cat >"$folder/cross.ini" <<INI
[binaries]
c = '$CC'
ar = '$AR'
strip = 'true' # the linker has done it
pkg-config = 'pkg-config'

[built-in options]
c_args = ['-idirafter', '$folder/include']
c_link_args = [$link_args]

[properties]
needs_exe_wrapper = true

[host_machine]
system = '$system'
cpu_family = '${triple%%-*}'
cpu = '${triple%%-*}'
endian = 'little'
INI
    cross_files=(--cross-file="$folder/cross.ini")
}

# build_release TARGET: builds into build-TARGET. For a linux target, that makes a wheel there too.
build_release() {
    local folder=$root/build-$1 options
    use_toolchain "$1"
    need_libraries "$1" all
    options=("${cross_files[@]}" --cross-file="$libraries/libraries.ini" -Dbundled="$libraries"
        -Dauto_features=enabled -D{tests,opencl}"=disabled" -Db_pie=true --prefix=/tenon)
    if [[ $1 != linux-* ]]; then
        configure "$folder" "${options[@]}" -Dpython=disabled
        ninja -C "$folder" >&2
        return
    fi
    options+=(-D{sndfile,soxr,tiff,zip}"=enabled" -Dpython.platlibdir=/python)
    rm -f "$folder"/*.whl
    _PYTHON_HOST_PLATFORM=$1 python -m build --wheel --no-isolation --outdir "$folder" \
        -Cbuild-dir="$folder" "${options[@]/#/-Csetup-args=}" >&2
}
