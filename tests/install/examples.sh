#!/usr/bin/env bash
# Runs the C programs of docs/examples.
. "$(dirname "$0")/common.sh"
cd "$build/tests/install"

expect '0\.[0-9]{4}' ./smallest "$digits"
expect 192 ./while_loop
expect $'thread 0 sees a 0\nthread 1 sees a 1' ./threads "$digits"
model=$source/tests/text/data/pieces.gguf
[[ $(./generate "$model" "the cat") == $("$build/tenon" generate "$model" -p "the cat" -n 64 --temperature 0) ]] ||
    fail "the example and the tool generate different texts"

if [[ -d $data/wake-words ]]; then
    vad=$data/models/onnx/silero_vad/model.onnx
    wav_header=44
    expect '' ./streaming "$vad" < <(head -c 32000 /dev/zero)
    expect $'[0-9.]+ s: speech\n[0-9.]+ s: silence.*' ./streaming "$vad" < <(
        tail -c +$((wav_header + 1)) "$data/wake-words/alexa.wav"
        head -c 32000 /dev/zero
    )
else
    echo "skipped streaming: there is no $data"
fi

if [[ -d $data/digits ]]; then
    expect '.*accuracy 0\.9[0-9]+' ./fine_tune "$data"/digits/{cnn.tflite,x_train.npy,y_train.npy} /dev/null
else
    echo "skipped fine_tune: there is no $data"
fi
