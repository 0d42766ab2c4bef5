#!/usr/bin/env bash
# Builds the firmware example for a Cortex-M4, runs it under QEMU, and prints what it takes.
. "$(dirname "$0")/../install/common.sh"
if [[ ! -d $data/models ]] || ! type arm-none-eabi-gcc qemu-system-arm >/dev/null 2>&1; then
    echo "skipped firmware: it needs $data, arm-none-eabi-gcc and qemu-system-arm"
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A version 1 .npy file without its header, whose length is in bytes 8 and 9.
elements() {
    tail -c +$((11 + $(od -An -tu2 -j8 -N2 "$1"))) "$1"
}

# build_library CASE...: the smallest library for those cases.
build_library() {
    rm -rf library
    # shellcheck disable=SC2046
    meson setup library "$source" --cross-file "$source/tools/cross/cortex-m4.ini" -Dwerror=true \
        $("$build/tenon" info --build-config "${@/#/$data/models/}") >/dev/null
    ninja -C library --quiet libtenon.a
}

# run CASE [FLAG...]: prints what the firmware does, and succeeds if that does.
run() {
    local case=$data/models/$1
    elements "$case/test_data_set_0/input_0.npy" >input
    "$source/docs/examples/firmware/build.sh" library/libtenon.a "$case/model.tflite" input \
        firmware.elf -Werror "${@:2}"
    timeout 300 qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel firmware.elf \
        2>&1 </dev/null
}

section() {
    arm-none-eabi-size -A firmware.elf | awk -v name="$1" '$1 == name { print $2 }'
}

# check CASE: sets `code`, `block` and `ram`.
check() {
    local output expected
    output=$(run "$1") || fail "$1: $output"
    expected=$(elements "$data/models/$1/test_data_set_0/output_0.npy" | od -An -tu1 -v | xargs)
    [[ $output =~ ^output\ $expected.block\ ([0-9]+).stack\ ([0-9]+)$ ]] || fail "$1 gave $output"
    block=${BASH_REMATCH[1]}
    code=$(($(section .text) + $(section .data)))
    ram=$((block + BASH_REMATCH[2] + $(section .data) + $(section .bss) - 256 * 1024))
    echo "$1: code $code, block $block, stack ${BASH_REMATCH[2]}, RAM $ram"
    [[ $(arm-none-eabi-nm firmware.elf) != *@(malloc|_sbrk)* ]] || fail "$1 links malloc"
}

# refuses TEXT CASE [FLAG...]
refuses() {
    local output
    ! output=$(run "${@:2}") && [[ $output == *"$1"* ]] || fail "${*:2} gave '$output', not '$1'"
}

build_library audio/kws_int8
check audio/kws_int8
((code <= 96 * 1024 && ram <= 40 * 1024)) || fail "kws_int8 must fit 96 KB of code and 40 KB of RAM"
run audio/kws_int8 -DBLOCK_SIZE="$block" >/dev/null || fail "the block that it asked for is too small"
refuses 'out of memory' audio/kws_int8 -DBLOCK_SIZE=$((block - 8))
refuses 'ADD (add it to -Dtflite_operators)' vision/resnet8_int8
refuses 'see -Dtypes' vision/vww_f32
check audio/anomaly_int8
check vision/vww_int8

build_library vision/resnet8_int8
check vision/resnet8_int8
