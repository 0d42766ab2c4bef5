/* Finds speech in a stream with the Silero VAD model, 32 ms at a time, and prints when it starts
 * and stops. Reads 16-bit mono samples at 16 kHz from stdin:
 *
 *     arecord -q -t raw -f S16_LE -r 16000 | ./streaming silero_vad.onnx
 *
 * This model takes its state as an input and gives the next as an output. One that keeps its state
 * in variables, as most TFLite ones do, needs nothing but run after run. */
#include <tenon/tenon.h>

#include <stdio.h>

enum {
    RATE = 16000,
    FRAME = 512,
    OVERLAP = 64
};
enum {
    SAMPLES_INPUT,
    STATE_INPUT,
    RATE_INPUT
};
enum {
    SPEECH_OUTPUT,
    STATE_OUTPUT
};

static tn_status listen(tn_executable *exe, tn_error *err) {
    float *window = tn_tensor_data(tn_executable_input(exe, SAMPLES_INPUT));
    int16_t samples[FRAME];
    bool speaking = false;
    *(int64_t *)tn_tensor_data(tn_executable_input(exe, RATE_INPUT)) = RATE;
    for (long frame = 0; fread(samples, sizeof samples, 1, stdin) == 1; frame++) {
        /* A run leaves its inputs as they were, so the overlap is still there. */
        memcpy(window, window + FRAME, OVERLAP * sizeof *window);
        for (int i = 0; i < FRAME; i++)
            window[OVERLAP + i] = samples[i] / 32768.0F;
        if (tn_executable_run(exe, err) ||
            tn_tensor_copy(tn_executable_input(exe, STATE_INPUT),
                           tn_executable_output(exe, STATE_OUTPUT), err))
            return err->code;
        const float speech =
            *(const float *)tn_tensor_data(tn_executable_output(exe, SPEECH_OUTPUT));
        if (speaking ? speech < 0.35F : speech > 0.5F) {
            speaking = !speaking;
            printf("%.2f s: %s\n", (double)frame * FRAME / RATE, speaking ? "speech" : "silence");
            fflush(stdout);
        }
    }
    return TN_OK;
}

int main(int argc, char **argv) {
    const tn_shape *shapes[] = {&(tn_shape){2, {1, OVERLAP + FRAME}}, &(tn_shape){3, {2, 1, 128}}};
    const tn_compile_options options = {sizeof options, .input_shapes = shapes,
                                        .input_shape_count = 2};
    tn_error err;
    tn_runtime *runtime = NULL;
    tn_model *model = NULL;
    tn_executable *exe = NULL;
    if (argc != 2)
        return fprintf(stderr, "usage: %s MODEL < SAMPLES\n", argv[0]), 2;
    const bool failed = tn_runtime_create(NULL, &runtime, &err) ||
                        tn_model_load(runtime, argv[1], &model, &err) ||
                        tn_compile(model, &options, &exe, &err) || listen(exe, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);

    tn_executable_release(exe);
    tn_model_release(model);
    tn_runtime_release(runtime);
    return failed;
}
