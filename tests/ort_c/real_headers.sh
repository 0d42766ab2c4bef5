#!/usr/bin/env bash
# Checks our table against ONNX Runtime's header, and runs a program that is linked against the real
# library on ours. TENON_TEST_ONNXRUNTIME is a prefix that has both; `tools/dev test` makes one.
. "$(dirname "$0")/../install/common.sh"
here=$(cd "$(dirname "$0")" && pwd)
real=${TENON_TEST_ONNXRUNTIME:-}
if [[ ! -d $real ]]; then
    echo "skipped ONNX Runtime's own headers: TENON_TEST_ONNXRUNTIME names no folder"
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
compile=(c++ -std=c++17 -I"$(dirname "$(find "$real/" -name onnxruntime_c_api.h -print -quit)")")
"${compile[@]}" -fsyntax-only -Wno-ignored-attributes "$here/slots.cc"

model=$data/models/onnx/silero_vad/model.onnx
if [[ ! -f $model ]]; then
    echo "skipped the C++ program: there is no $data"
    exit
fi
[[ $3 == none ]] || compile+=("-fsanitize=$3")
"${compile[@]}" "$here/program.cc" -o "$work/program" -pthread -L"$real/lib" -lonnxruntime \
    -Wl,--allow-shlib-undefined
ln -s "$build/tools/ort_c/libonnxruntime.so" "$work/libonnxruntime.so.1"
ours=$(LD_LIBRARY_PATH=$work "$work/program" "$model" 2>&1) || fail "$ours"
[[ $ours == Tenon* ]] || fail "the program did not start quietly on Tenon: $ours"
diff "$here/program.txt" <(tail -n +2 <<<"$ours") || fail "ONNX Runtime prints otherwise"
