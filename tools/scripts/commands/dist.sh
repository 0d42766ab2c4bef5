# shellcheck shell=bash
# Packages.

command_wheel() {
    need_packages "${build_packages[@]}" binutils git python3-dev python3-venv
    tests/python/wheel.sh
}

dist_targets=(linux-x86_64 linux-aarch64 musl-x86_64 macos-arm64 macos-x86_64 windows-x86_64 web)

# pack_archive TARGET FOLDER: installs that build into an archive, whose path it sets as `archive`.
pack_archive() {
    local name staged=$2/staged
    name=tenon-$(sed -n 's/^#define TN_VERSION "\(.*\)"/\1/p' include/tenon/base.h)-$1
    rm -rf "$staged"
    meson install -C "$2" --no-rebuild --quiet --destdir "$staged"
    mv "$staged/tenon" "$staged/$name"
    if [[ $1 == windows-* ]]; then
        archive=$root/dist/$name.zip
        (cd "$staged" && python3 -m zipfile --create "$archive" "$name")
    else
        archive=$root/dist/$name.tar.gz
        tar --create --gzip --file "$archive" --owner=0 --group=0 --numeric-owner --sort=name \
            --directory "$staged" "$name"
    fi
    rm -r "$staged"
}

# pack_wheel TARGET: the wheel has its libraries already, so it lacks only auditwheel's tag.
pack_wheel() {
    local wheel=("build-$1"/*-linux_*.whl) tag=manylinux_2_28_${1#*-} report
    report=$(auditwheel show --json "${wheel[@]}")
    [[ $report == *"\"overall_tag\": \"$tag\""* ]] || {
        echo "$report"$'\n'"auditwheel does not find the wheel to be $tag" >&2
        exit 1
    }
    mv "build-$1/$(wheel tags --platform-tag "$tag" "${wheel[@]}")" dist
    [[ $1 != linux-$(uname -m) ]] || tests/python/wheel.sh dist/*-"$tag".whl
}

# Sets `runner` to the words that start a program of TARGET here. There are none for some.
find_runner() {
    case $1 in
    linux-x86_64) runner=(env) ;;
    linux-aarch64)
        need_packages qemu-user libc6:arm64
        runner=(qemu-aarch64)
        ;;
    musl-x86_64)
        need_packages musl
        runner=(env)
        ;;
    windows-x86_64) runner=(wine) ;;
    *) runner=() ;;
    esac
}

make_packages() {
    case $1 in
    web)
        pack_web "$root/dist"
        return
        ;;
    windows-x86_64)
        build_windows -Dbundled="$cache/libraries/$1" -Dstrip=true --prefix=/tenon
        pack_archive "$1" "$root/build-windows"
        export CC=x86_64-w64-mingw32-gcc
        ;;
    *)
        build_release "$1"
        pack_archive "$1" "$root/build-$1"
        [[ $1 != linux-* ]] || pack_wheel "$1"
        ;;
    esac
    [[ $1 != linux-x86_64 ]] || unset CC AR RANLIB # try it with the compiler that a user has
    find_runner "$1"
    tests/install/archive.sh "$root" "$archive" "${runner[@]}"
}

command_dist() {
    local target known=("${dist_targets[@]}" android-aarch64)
    for target; do
        [[ " ${known[*]} " != *" $target "* ]] || continue
        echo "Usage: tools/dev dist [TARGET...]"
        echo "The targets are ${dist_targets[*]},"
        echo "and android-aarch64 where ANDROID_NDK_HOME is set. With none, all are made."
        [[ $target == --help ]] && exit 0 || exit 2
    done
    if (($# == 0)); then
        set -- "${dist_targets[@]}" ${ANDROID_NDK_HOME:+android-aarch64}
        rm -f dist/tenon[-_]*
    fi
    mkdir -p dist
    for target; do
        echo "== $target"
        (make_packages "$target") # each has a compiler of its own in its environment
    done
    (cd dist && sha256sum tenon[-_]* >SHA256SUMS && du -h -- *)
}
