/* Recordings as inputs. */
#include "cli/tool.h"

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

TEST_SUITE(sound) {
    tcase_add_loop_test(tests, samples_fill_one_dimension, 0, TN_LENGTH(rows));
    tcase_add_test(tests, a_damaged_recording_is_refused);
}
