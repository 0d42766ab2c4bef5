# shellcheck shell=bash
# The tests, on this machine.

fuzz_packages=(clang-14 libclang-rt-14-dev)

# ONNX Runtime's headers and library, for the test `ort_headers`. Only conda-forge has them.
use_onnxruntime() {
    export TENON_TEST_ONNXRUNTIME=${TENON_TEST_ONNXRUNTIME:-$cache/onnxruntime}
    [[ ! -d $TENON_TEST_ONNXRUNTIME ]] && command -v micromamba >/dev/null || return 0
    micromamba create --yes --quiet --no-deps --prefix "$TENON_TEST_ONNXRUNTIME" -c conda-forge \
        'onnxruntime-cpp=1.24.2=*cpu*' >&2
}

command_demo() {
    build_tool
    local words=(build/tenon run tools/demo/digits.json -i tools/demo/three.png
        --labels tools/demo/labels.txt --top 3)
    echo "\$ ${words[*]}"
    "${words[@]}"
}

command_test() {
    configure_tests build
    if (($# == 0)) || [[ " $* " == *" python "* ]]; then
        need_python test tests/python/requirements.txt
        export TENON_TEST_PYTHON=$venv/bin/python
    fi
    (($#)) && [[ " $* " != *" ort_headers "* ]] || use_onnxruntime
    run_tests build "$@"
}

command_sanitize() {
    configure_tests build-asan -Db_sanitize=address,undefined -Doptimization=1 -Db_lundef=false
    # The status must differ from the tool's own, or a test that expects a failure would pass.
    export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:exitcode=99
    export LSAN_OPTIONS="suppressions='$root/tests/opencl/leaks.supp':print_suppressions=0"
    # The OpenCL kernels are the same in both builds, and slow to compile.
    [[ -e build-asan/cache || ! -d build/cache ]] || ln -sfn ../build/cache build-asan/cache
    (($#)) && [[ " $* " != *" ort_headers "* ]] || use_onnxruntime
    run_tests build-asan "$@"
}

command_fuzz() {
    configure_tests build # its tests make the seeds
    need_packages "${fuzz_packages[@]}"
    CC=$(clang_tool clang) CFLAGS="-gline-tables-only -Wno-pass-failed" \
        configure build-fuzz -Dfuzz=true -Db_sanitize=address,undefined -Doptimization=1 \
        -Db_lundef=false -Dopencl=disabled -Dpython=disabled
    ninja -C build-fuzz tests/fuzz/fuzz >&2
    python3 tools/scripts/fuzz.py "$@"
}

command_graphs() {
    configure_tests build
    ninja -C build tests/test_passes libtenon_backend_cpu.so libtenon_backend_interpreter.so >&2
    TENON_TEST_GRAPHS=${1:-100000} CK_RUN_SUITE=random build/tests/test_passes
}

command_mutate() {
    build_tool
    python3 tools/scripts/mutate.py "$@"
}

command_threads() {
    configure_tests build-tsan -Db_sanitize=thread -Doptimization=1 -Db_lundef=false \
        -Dopencl=disabled -Dpython=disabled
    export TSAN_OPTIONS=halt_on_error=1
    CK_RUN_SUITE=threads run_tests build-tsan stress
}

command_coverage() {
    need_packages gcovr
    configure_tests build-coverage -Db_coverage=true -Doptimization=1 -Dpython=disabled
    find build-coverage -name '*.gcda' -delete
    [[ -e build-coverage/cache || ! -d build/cache ]] || ln -sfn ../build/cache build-coverage/cache
    run_tests build-coverage base runtime ops_tensor ops_network ops_quantized passes tflite onnx \
        json cpu cli train plugin opencl
    gcovr build-coverage -j "$(nproc)" --filter core/ --filter backends/ --gcov-ignore-parse-errors \
        --txt build-coverage/lines.txt --print-summary --fail-under-line 90
}
