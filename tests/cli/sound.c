/* Recordings as inputs. */
#include "cli/tool.h"

#include <math.h>

/* Three frames of 16-bit stereo at 8000 Hz: (0, 0), (1/2, 0) and (-1, -1). */
static const char *write_recording(void) {
    static const char wave[] =
        "RIFF\x30\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\x40\x1f\0\0\0\x7d\0\0\4\0\x10\0"
        "data\x0c\0\0\0\0\0\0\0\0\x40\0\0\0\x80\0\x80";
    return write_bytes("recording.wav", wave, sizeof wave - 1);
}

static const struct {
    const char *type, *expected, *error;
} rows[] = {
    {"'type': 'f32', 'shape': [1, 3]", "f32[1,3] 0 0.25 -1"},
    {"'type': 'f32', 'shape': [null, null]", "f32[1,3] 0 0.25 -1"},
    {"'type': 'f32', 'shape': [null, 3, 1]", "f32[1,3,1] 0 0.25 -1"},
    {"'type': 'i16', 'shape': [3]", "i16[3] 0 8192 -32768"},
    {"'type': 'f32', 'shape': [1, 512]", NULL,
     "has 3 samples (0.000 s at 8000 Hz), and the model takes f32[1,512]"},
    {"'type': 'f32', 'shape': [49, 10]", NULL, "not one channel of samples"},
};

START_TEST(samples_fill_one_dimension) {
    if (rows[_i].error)
        assert_refuses(TOOL("run", write_identity(rows[_i].type), "-i", write_recording()), 1,
                       rows[_i].error);
    else
        test_assert_tensor(received(rows[_i].type, write_recording(), NULL), rows[_i].expected);
}

START_TEST(a_damaged_recording_is_refused) {
    assert_refuses(
        TOOL("run", write_identity("'type': 'f32'"), "-i", write_bytes("cut.wav", "RIFF", 4)), 1,
        "cannot read the recording");
}

static double tone(double hertz, size_t frame, uint32_t rate) {
    return 0.4 * sin(2 * acos(-1) * hertz * (double)frame / rate);
}

/* A tenth of a second at 44100 Hz. The higher tone is one that 16000 Hz cannot carry. */
static const char *write_chord(void) {
    static struct {
        char header[44];
        int16_t samples[4410];
    } wave = {"RIFF\x98\x22\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x44\xac\0\0\x88\x58\1\0\2\0\x10\0"
              "data\x74\x22\0"};
    for (size_t i = 0; i < TN_LENGTH(wave.samples); i++)
        wave.samples[i] = (int16_t)lround(32768 * (tone(440, i, 44100) + tone(12000, i, 44100)));
    return write_bytes("chord.wav", &wave, sizeof wave);
}

static void assert_is_low_tone(const tn_tensor *got, uint32_t rate) {
    const float *samples = tn_tensor_data(got);
    const size_t count = rate / 10, edge = 150;
    ck_assert_uint_eq(tn_tensor_bytes(got), count * sizeof *samples);
    for (size_t i = edge; i < count - edge; i++)
        ck_assert_double_eq_tol(samples[i], tone(440, i, rate), 1e-3);
}

START_TEST(a_recording_is_resampled_to_the_given_rate) {
    assert_is_low_tone(received("'type': 'f32'", write_chord(), "--sample-rate=8000"), 8000);
    assert_contains(TOOL("run", write_identity("'type': 'f32'"), "-i", write_chord()).err,
                    "at 44100 Hz, as recorded");
}

/* data/make_files.py wrote the model. */
START_TEST(the_models_metadata_gives_the_rate) {
    const char *model = sample_path("sound.tflite");
    pipe_to_tool(write_chord());
    assert_is_low_tone(received_by(model, "-", NULL), 16000);
    const tool_result result = TOOL("run", model, "-i", write_chord(), "--json");
    assert_contains(result.err, "at 16000 Hz, resampled from 44100 Hz");
    const cJSON *report = parse_json(result.out);
    ck_assert_int_eq(json_at(report, "recordings/0/sample_rate")->valueint, 16000);
    ck_assert_str_eq(json_at(report, "outputs/0/value_labels/0")->valuestring, "quiet");
    assert_refuses(TOOL("run", model, "-i", write_chord(), "--sample-rate=8000"), 1,
                   "800 samples (0.100 s at 8000 Hz)");
}

START_TEST(a_model_may_take_both_channels) {
    const char *model =
        write_json("stereo.json",
                   "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'f32', 'shape': [null, 2]}],"
                   " 'outputs': ['x'], 'metadata': [{'name': 'input.0.channels', 'text': '2'}]}");
    test_assert_tensor(received_by(model, write_recording(), NULL), "f32[3,2] 0 0 0.5 0 -1 -1");
}

TEST_SUITE(sound) {
    tcase_add_test(tests, a_recording_is_resampled_to_the_given_rate);
    tcase_add_test(tests, the_models_metadata_gives_the_rate);
    tcase_add_test(tests, a_model_may_take_both_channels);
    tcase_add_loop_test(tests, samples_fill_one_dimension, 0, TN_LENGTH(rows));
    tcase_add_test(tests, a_damaged_recording_is_refused);
}
