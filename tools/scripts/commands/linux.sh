# shellcheck shell=bash
# Linux on other processors.

arm_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libcjson-dev:arm64)
x86_packages=(gcc-i686-linux-gnu libc6-dev-i386-cross libcjson-dev:i386 check:i386)

# check_arm_variant CPU ISA [quick]: QEMU's CPU must have that instruction set as its best.
check_arm_variant() {
    local tenon=(qemu-aarch64 -cpu "$1" build-arm/tenon) backend=cpu:isa=$2 operator refusal
    local data=${TENON_TEST_DATA:-../shared} cases=(models/audio tflite-ops) count=2 status=0
    [[ -n ${3:-} ]] || cases+=(models/vision) count=8
    echo "$2, on $1"
    refusal=$("${tenon[@]}" conform -b cpu:isa=none 2>&1) || true
    [[ $refusal == *"this CPU has $2,"* ]] || {
        echo "FAIL $2 is not the first choice: $refusal"
        status=1
    }
    if [[ -d $data ]]; then
        "${tenon[@]}" check -b "$backend" "${cases[@]/#/$data/}" || status=1
    else
        echo "skipped the models and operator cases: there is no $data"
    fi
    for operator in Conv ConvTranspose MatMul MatMulInteger; do
        "${tenon[@]}" conform -b "$backend" --only $operator --cases $count \
            -o build-arm/conform-failures | sed -n "/^FAIL/p; \$s/^/$operator: /p" || status=1
    done
    return $status
}

command_arm() {
    [[ $* == "" || $* == quick ]] || {
        usage >&2
        exit 2
    }
    need_packages "${build_packages[@]}" "${arm_packages[@]}"
    configure build-arm --cross-file tools/cross/aarch64.ini "${without_readers[@]}"
    ninja -C build-arm tenon libtenon_backend_cpu.so libtenon_backend_interpreter.so >&2
    local status=0
    check_arm_variant cortex-a53 neon "$@" || status=1
    check_arm_variant neoverse-n1 neon_dot "$@" || status=1
    check_arm_variant max neon_i8mm "$@" || status=1
    return $status
}

command_test32() {
    need_packages "${build_packages[@]}" "${x86_packages[@]}"
    configure build-32 --cross-file tools/cross/i686.ini -Dtests=enabled -Doptimization=1 \
        "${without_readers[@]}" -Dopencl=disabled -Dpython=disabled
    run_tests build-32 base runtime ops_tensor ops_network ops_quantized passes tflite onnx json cpu
}
