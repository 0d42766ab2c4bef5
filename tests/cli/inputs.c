/* Arrays and raw bytes, as `tenon run` takes them. */
#include "cli/tool.h"

#define F32 "'type': 'f32', 'shape': [1, 2]"
#define I32 "'type': 'i32', 'shape': [1, 2]"
#define QUANTIZED "'type': 'i8', 'shape': [1, 2], 'quantization': {'scale': 0.5, 'zero_point': -3}"

static const struct {
    const char *type, *given, *received, *error;
} arrays[] = {
    {F32, "f64[1,2] 0.25 -3", "f32[1,2] 0.25 -3"},
    {F32, "f32[2] 1 2", "f32[1,2] 1 2"},
    {F32, "i64[2] 1 2", "f32[1,2] 1 2"},
    {I32, "i64[1,2] -2147483648 7", "i32[1,2] -2147483648 7"},
    {QUANTIZED, "f32[1,2] 1.3 1000", "i8[1,2] 0 127"},
    {QUANTIZED, "i8[1,2] 5 -6", "i8[1,2] 5 -6"},
    {QUANTIZED, "i64[1,2] 5 -6", "i8[1,2] 5 -6"},
    {"'type': 'f16', 'shape': [null, 1]", "f32[3,1] 1 2 0.5", "f16[3,1] 1 2 0.5"},
    {"'type': 'i64', 'shape': []", "i32[1] 16000", "i64[] 16000"},
    {I32, "i64[1,2] 1 2147483648", NULL,
     "element 1 is 2147483648, which does not fit the model's i32"},
    {"'type': 'u64'", "i64[1] -1", NULL, "does not fit"},
    {"'type': 'bool'", "i64[2] 1 2", NULL, "does not fit"},
    {F32, "f64[1,2] 1e300 0", NULL, "does not fit"},
    {QUANTIZED, "f32[1,2] nan 0", NULL, "does not fit"},
    {I32, "f32[1,2] 1 2", NULL,
     "wrong type: the file holds f32[1,2], and the model takes i32[1,2]"},
    {F32, "i8[1,2] 1 2", NULL, "wrong type"},
    {QUANTIZED, "u8[1,2] 1 2", NULL, "wrong type"},
    {F32, "f32[2,1] 1 2", NULL,
     "wrong shape: the file holds f32[2,1], and the model takes f32[1,2]"},
};

START_TEST(arrays_are_converted_or_refused) {
    const char *file = write_tensor("entrée 1.npy", arrays[_i].given);
    if (arrays[_i].error)
        assert_refuses(TOOL("run", write_identity(arrays[_i].type), "-i", file), 1,
                       arrays[_i].error);
    else
        test_assert_tensor(received(arrays[_i].type, file, NULL), arrays[_i].received);
}

START_TEST(a_shape_can_replace_the_models) {
    const char *file = write_tensor("batch.npy", "f32[2,2] 1 2 3 4");
    test_assert_tensor(received(F32, file, "--shape=x=2x2"), "f32[2,2] 1 2 3 4");
    assert_refuses(TOOL("run", write_identity(F32), "-i", file, "--shape=y=2x2"), 1,
                   "no input 'y'; it has x");
}

START_TEST(raw_bytes_must_fill_the_input) {
    const char *file = write_bytes("x.bin", (float[]){1, 2, 3, 4}, 16);
    test_assert_tensor(received("'type': 'f32', 'shape': [null, 2]", file, NULL),
                       "f32[2,2] 1 2 3 4");
    assert_refuses(TOOL("run", write_identity(F32), "-i", file), 1,
                   "16 bytes where f32[1,2] takes 8");
}

START_TEST(inputs_go_by_name_and_then_in_order) {
    const char *model = write_json(
        "sub.json",
        "{'tenon': 1, 'inputs': [{'name': 'a=b', 'type': 'i32'}, {'name': 'c', 'type': 'i32'}],"
        " 'nodes': [{'op': 'Sub', 'inputs': ['a=b', 'c'], 'outputs': ['y']}], 'outputs': ['y'],"
        " 'signatures': [{'key': 'sub', 'inputs': ['left', 'right']}]}");
    const char *five = write_tensor("n=5.npy", "i32[] 5"), *two = write_tensor("2.npy", "i32[] 2");
    assert_contains(TOOL("run", model, "-i", five, "-i", two).out, "  3\n");
    assert_contains(TOOL("run", model, "-i", five, "-i", test_format("a=b=%s", two)).out, "  -3\n");
    assert_contains(TOOL("run", model, "-i", test_format("right=%s", five), "-i", two).out,
                    "  -3\n");
    assert_refuses(TOOL("run", model, "-i", five), 1, "needs -i FILE for 'c' (i32[*])");
    assert_refuses(TOOL("run", model, "-i", five, "-i", two, "-i", two), 1, "one file too many");
    assert_refuses(TOOL("run", model, "-i", test_temporary_path("absent.npy")), 1, "No such file");
}

START_TEST(only_bin_and_raw_files_are_raw) {
    const float numbers[] = {1, 2};
    test_assert_tensor(received(F32, write_bytes("x.RAW", numbers, 8), NULL), "f32[1,2] 1 2");
    assert_refuses(TOOL("run", write_identity(F32), "-i", write_bytes("x.dat", numbers, 8)), 1,
                   "name it .bin or .raw");
}

START_TEST(an_array_can_be_piped) {
    static const char *const names[] = {"-", "x=-", TEST_IS_WINDOWS ? "-" : "/dev/stdin"};
    pipe_to_tool(write_tensor("x.npy", "f64[2] 1 2"));
    test_assert_tensor(received(F32, names[_i], NULL), "f32[1,2] 1 2");
}

START_TEST(training_refuses_an_integer_that_does_not_fit) {
    const char *model = write_json(
        "bytes.json",
        "{'tenon': 1, 'inputs': [{'name': 'x', 'type': 'i8', 'shape': [null, 1]}], 'nodes': ["
        "{'op': 'Cast', 'inputs': ['x'], 'outputs': [{'name': 'f', 'type': 'f32'}]},"
        "{'op': 'MatMul', 'inputs': ['f', {'type': 'f32', 'data': [[1]]}], 'outputs': ['y']}],"
        " 'outputs': ['y']}");
    const char *y = write_tensor("y.npy", "f64[2,1] 0 125");
    const char *output = test_temporary_path("déjà vu/out.json");
    const char *fits = write_tensor("fits.npy", "i64[2,1] 0 127");
    assert_contains(assert_succeeds(TOOL("train", model, "--x", fits, "--y", y, "-o", output)),
                    "loss 2.0000");
    const char *large = write_tensor("large.npy", "i64[2,1] 0 300");
    assert_refuses(TOOL("train", model, "--x", large, "--y", y, "-o", output), 1,
                   "input \"x\": element 1 is 300, which does not fit the model's i8");
}

TEST_SUITE(inputs) {
    tcase_add_test(tests, training_refuses_an_integer_that_does_not_fit);
    tcase_add_test(tests, only_bin_and_raw_files_are_raw);
    tcase_add_loop_test(tests, arrays_are_converted_or_refused, 0, TN_LENGTH(arrays));
    tcase_add_test(tests, a_shape_can_replace_the_models);
    tcase_add_test(tests, raw_bytes_must_fill_the_input);
    tcase_add_test(tests, inputs_go_by_name_and_then_in_order);
    tcase_add_loop_test(tests, an_array_can_be_piped, 0, 3);
}
