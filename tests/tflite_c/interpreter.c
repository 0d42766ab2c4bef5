#include "../../tools/tflite_c/abi.h"
#include "support/models.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define ASSERT_LITE(call) ck_assert_msg((call) == kTfLiteOk, "%s: %s", #call, reports)

static char reports[2048];

OS_VPRINTF(2) static void collect(void *user_data, const char *format, va_list args) {
    char *text = user_data;
    vsnprintf(text + strlen(text), sizeof reports - strlen(text), format, args);
}

static void assert_reported(const char *text) {
    ck_assert_msg(strstr(reports, text), "\"%s\" lacks \"%s\"", reports, text);
    reports[0] = '\0';
}

static void delete_interpreter(void *interpreter) {
    TfLiteInterpreterDelete(interpreter);
}

/* Takes over `options`, which may be NULL. */
static TfLiteInterpreter *open_path(const char *path, TfLiteInterpreterOptions *options) {
    TfLiteModel *model = TfLiteModelCreateFromFile(path);
    options = options ? options : TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetErrorReporter(options, collect, reports);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    TfLiteModelDelete(model);
    TfLiteInterpreterOptionsDelete(options);
    ck_assert_msg(interpreter, "%s", reports);
    return test_keep(interpreter, delete_interpreter);
}

/* Main graph and "step": total += 1; gives b - a. "peek" gives the total. */
static const char *difference_model(const char *type) {
    const char *path = test_temporary_path("model.json");
    const tn_type input = test_type(type), scalar = test_type("f32[]");
    tn_builder *b = test_builder();
    const tn_variable_attrs total = {tn_builder_variable(b, "total", &scalar, NULL, 0)};
    tn_builder_open_graph(b, "peek");
    tn_builder_output(b, "total", test_add_node(b, TN_OP_READ_VARIABLE, &total, NULL, NULL, 0));
    tn_builder_signature(b, "peek", tn_builder_close_graph(b));
    tn_builder_signature(b, "step", NULL);
    const tn_value *before = test_add_node(b, TN_OP_READ_VARIABLE, &total, NULL, NULL, 0);
    TEST_NODE(b, WRITE_VARIABLE, &total,
              TEST_NODE(b, ADD, NULL, before, test_constant(b, "f32[] 1")));
    const tn_value *minuend = tn_builder_input(b, "b", &input);
    tn_builder_output(b, "y", TEST_NODE(b, SUB, NULL, minuend, tn_builder_input(b, "a", &input)));
    ASSERT_OK(tn_model_save(test_finish(b, NULL), path, &test_error));
    return path;
}

static float peek(const TfLiteInterpreter *interpreter) {
    TfLiteSignatureRunner *runner = TfLiteInterpreterGetSignatureRunner(interpreter, "peek");
    float total;
    ASSERT_LITE(TfLiteSignatureRunnerAllocateTensors(runner));
    ASSERT_LITE(TfLiteSignatureRunnerInvoke(runner));
    ASSERT_LITE(TfLiteTensorCopyToBuffer(TfLiteSignatureRunnerGetOutputTensor(runner, "total"),
                                         &total, sizeof total));
    TfLiteSignatureRunnerDelete(runner);
    return total;
}

START_TEST(the_tensor_layout_is_tensorflow_lites) {
    if (sizeof(void *) == 8) {
        ck_assert_uint_eq(offsetof(TfLiteTensor, bytes), 40);
        ck_assert_uint_eq(offsetof(TfLiteTensor, quantization), 80);
        ck_assert_uint_eq(offsetof(TfLiteTensor, dims_signature), 104);
    }
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[?,2]"), NULL);
    const TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 1);
    ck_assert_int_eq(input->dims_signature->data[0], -1);
    ck_assert_int_eq(TfLiteTensorDim(input, 0), 1);
    ck_assert_int_eq(TfLiteTensorNumDims(input), 2);
    ck_assert_int_eq(TfLiteTensorType(input), 1);
    ck_assert_str_eq(TfLiteTensorName(input), "a");
    ck_assert_ptr_null(TfLiteInterpreterGetInputTensor(interpreter, 2));
    ck_assert_ptr_null(TfLiteInterpreterGetOutputTensor(interpreter, -1));
}
END_TEST

START_TEST(a_quantized_model_gives_the_expected_bits) {
    const char *folder = test_data_path("models/audio/kws_int8");
    tn_tensor *input, *expected;
    if (!folder)
        return;
    ASSERT_OK(tn_tensor_load(test_runtime, test_format("%s/test_data_set_0/input_0.npy", folder),
                             TN_KIND_TENSOR, &input, &test_error));
    ASSERT_OK(tn_tensor_load(test_runtime, test_format("%s/test_data_set_0/output_0.npy", folder),
                             TN_KIND_TENSOR, &expected, &test_error));
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteXNNPackDelegateOptions settings = TfLiteXNNPackDelegateOptionsDefault();
    settings.num_threads = 2;
    TfLiteDelegate *delegate = TfLiteXNNPackDelegateCreate(&settings);
    TfLiteInterpreterOptionsAddDelegate(options, delegate);
    TfLiteInterpreter *interpreter = open_path(test_format("%s/model.tflite", folder), options);
    TfLiteXNNPackDelegateDelete(delegate);

    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ASSERT_LITE(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0),
                                           tn_tensor_data(input), tn_tensor_bytes(input)));
    ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
    ck_assert_uint_eq(TfLiteTensorByteSize(output), tn_tensor_bytes(expected));
    ck_assert_mem_eq(TfLiteTensorData(output), tn_tensor_data(expected), tn_tensor_bytes(expected));
    ck_assert_float_eq(TfLiteTensorQuantizationParams(output).scale, 1.0F / 256);
    ck_assert_int_eq(TfLiteTensorQuantizationParams(output).zero_point, -128);
    ck_assert_str_eq(reports, "");
    tn_tensor_release(input);
    tn_tensor_release(expected);
}
END_TEST

START_TEST(a_fixed_input_can_be_resized_and_keeps_the_rest) {
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[1]"), NULL);
    TfLiteTensor *b = TfLiteInterpreterGetInputTensor(interpreter, 0);
    TfLiteTensor *a = TfLiteInterpreterGetInputTensor(interpreter, 1);
    const TfLiteTensor *y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ASSERT_LITE(TfLiteTensorCopyFromBuffer(a, &(float){1}, sizeof(float)));
    ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
    for (int length = 3; length > 1; length--) {
        ASSERT_LITE(TfLiteInterpreterResizeInputTensor(interpreter, 0, &length, 1));
        ck_assert_int_eq(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
        assert_reported("call AllocateTensors");
        ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
        ck_assert_int_eq(TfLiteTensorDim(y, 0), length);
        ASSERT_LITE(TfLiteTensorCopyFromBuffer(b, (float[]){5, 6, 7}, length * sizeof(float)));
        ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
        ck_assert_float_eq(((float *)TfLiteTensorData(y))[1], 5);
    }
    ck_assert_float_eq(peek(interpreter), 3);
    ASSERT_LITE(TfLiteInterpreterResetVariableTensors(interpreter));
    ck_assert_float_eq(peek(interpreter), 0);
}
END_TEST

START_TEST(shapes_that_do_not_fit_can_be_mended) {
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[2]"), NULL);
    ck_assert_int_eq(TfLiteInterpreterResizeInputTensor(interpreter, 0, &(int){-1}, 1),
                     kTfLiteError);
    assert_reported("none negative");
    ASSERT_LITE(TfLiteInterpreterResizeInputTensor(interpreter, 0, &(int){3}, 1));
    ck_assert_int_eq(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteError);
    assert_reported("do not broadcast");
    ASSERT_LITE(TfLiteInterpreterResizeInputTensor(interpreter, 1, &(int){3}, 1));
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
    ck_assert_int_eq(
        TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), "", 1),
        kTfLiteError);
    assert_reported("tensor \"b\" has 12 bytes, and the buffer has 1");
}
END_TEST

START_TEST(a_runner_shares_the_main_graphs_tensors) {
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[?]"), NULL);
    ck_assert_int_eq(TfLiteInterpreterGetSignatureCount(interpreter), 2);
    ck_assert_str_eq(TfLiteInterpreterGetSignatureKey(interpreter, 1), "step");
    ck_assert_ptr_null(TfLiteInterpreterGetSignatureRunner(interpreter, "leap"));
    assert_reported("no signature is called \"leap\"");
    TfLiteSignatureRunner *runner = TfLiteInterpreterGetSignatureRunner(interpreter, "step");
    ck_assert_uint_eq(TfLiteSignatureRunnerGetInputCount(runner), 2);
    ck_assert_uint_eq(TfLiteSignatureRunnerGetOutputCount(runner), 1);
    ck_assert_str_eq(TfLiteSignatureRunnerGetInputName(runner, 0), "a");
    ck_assert_str_eq(TfLiteSignatureRunnerGetOutputName(runner, 0), "y");
    ck_assert_ptr_eq(TfLiteSignatureRunnerGetInputTensor(runner, "a"),
                     TfLiteInterpreterGetInputTensor(interpreter, 1));
    ck_assert_ptr_null(TfLiteSignatureRunnerGetInputTensor(runner, "y"));
    assert_reported("signature \"step\" has no input \"y\"");
    ASSERT_LITE(TfLiteSignatureRunnerResizeInputTensor(runner, "a", &(int){4}, 1));
    ASSERT_LITE(TfLiteSignatureRunnerAllocateTensors(runner));
    ck_assert_int_eq(TfLiteTensorDim(TfLiteSignatureRunnerGetOutputTensor(runner, "y"), 0), 4);
    TfLiteSignatureRunnerDelete(runner);
}
END_TEST

START_TEST(a_custom_allocation_is_used_until_undone) {
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[1]"), NULL);
    const TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const int index = TfLiteInterpreterGetInputTensorIndex(interpreter, 0);
    float frames[2] = {5, 7};
    for (size_t i = 0; i < TN_LENGTH(frames); i++) {
        const TfLiteCustomAllocation frame = {&frames[i], sizeof frames[i]};
        ASSERT_LITE(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, index, &frame, 0));
        ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
        ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
        ck_assert_ptr_eq(TfLiteTensorData(input), &frames[i]);
        ck_assert_float_eq(*(float *)TfLiteInterpreterGetOutputTensor(interpreter, 0)->data,
                           frames[i]);
    }
    ASSERT_LITE(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, index, NULL, 0));
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ck_assert(TfLiteTensorData(input) && TfLiteTensorData(input) != &frames[1]);
}
END_TEST

START_TEST(what_cannot_be_done_is_reported) {
    void *foreign[8] = {NULL};
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetNumThreads(options, -1);
    TfLiteInterpreterOptionsAddDelegate(options, (TfLiteDelegate *)foreign);
    TfLiteInterpreterOptionsAddBuiltinOp(options, 3, foreign, 1, 1);
    TfLiteInterpreterOptionsAddCustomOp(options, "Mine", foreign, 1, 1);
    TfLiteInterpreterOptionsAddOperator(options, (TfLiteOperator *)foreign);
    TfLiteInterpreterOptionsSetUseNNAPI(options, true);
    open_path(difference_model("f32[1]"), options);
    assert_reported("without a foreign delegate, a TfLiteRegistration for builtin operator 3, "
                    "a TfLiteRegistration for Mine, a TfLiteOperator, NNAPI");
    ck_assert_ptr_null(TfLiteModelCreate("nonsense", 8));
    ck_assert_ptr_null(TfLiteInterpreterCreate(NULL, NULL));
}
END_TEST

START_TEST(a_model_has_its_own_reporter) {
    ck_assert_ptr_null(TfLiteModelCreateWithErrorReporter("nonsense", 8, collect, reports));
    assert_reported("is not a");
    ck_assert_ptr_null(TfLiteModelCreateFromFileWithErrorReporter(
        test_temporary_path("absent.tflite"), collect, reports));
    assert_reported("absent.tflite");
    ck_assert_int_eq(TfLiteSchemaVersion(), 3);
    ck_assert_str_eq(TfLiteExtensionApisVersion(), TfLiteVersion());
}
END_TEST

START_TEST(indices_lead_to_tensors) {
    TfLiteInterpreter *interpreter = open_path(difference_model("f32[1]"), NULL);
    const int *inputs = TfLiteInterpreterInputTensorIndices(interpreter);
    const int *outputs = TfLiteInterpreterOutputTensorIndices(interpreter);
    ck_assert_str_eq(TfLiteInterpreterGetTensor(interpreter, inputs[0])->name, "b");
    ck_assert_str_eq(TfLiteInterpreterGetTensor(interpreter, inputs[1])->name, "a");
    ck_assert_ptr_eq(TfLiteInterpreterGetTensor(interpreter, outputs[0]),
                     TfLiteInterpreterGetOutputTensor(interpreter, 0));
    ck_assert_ptr_null(TfLiteInterpreterGetTensor(interpreter, 3));
    ck_assert_ptr_null(TfLiteInterpreterGetTensor(interpreter, -1));
}
END_TEST

/* Loops for as long as its input is true. */
static const char *endless_model(void) {
    const char *path = test_temporary_path("endless.json");
    tn_builder *b = test_builder();
    const tn_graph *graphs[2];
    for (size_t i = 0; i < TN_LENGTH(graphs); i++) {
        tn_builder_open_graph(b, NULL);
        tn_builder_output(b, NULL, test_input(b, "bool[]"));
        graphs[i] = tn_builder_close_graph(b);
    }
    const tn_while_attrs loop = {.condition = graphs[0], .body = graphs[1]};
    const tn_value *end = TEST_NODE_WITH(b, WHILE, &loop, 1, test_input(b, "bool[]"))[0];
    ASSERT_OK(tn_model_save(test_finish(b, end), path, &test_error));
    return path;
}

static atomic_bool invoked;

static void *cancel_until_invoked(void *interpreter) {
    while (!invoked)
        TfLiteInterpreterCancel(interpreter);
    return NULL;
}

START_TEST(cancelling_ends_only_the_run_in_flight) {
    const char *path = endless_model();
    ck_assert_int_eq(TfLiteInterpreterCancel(open_path(path, NULL)), kTfLiteError);
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    ASSERT_LITE(TfLiteInterpreterOptionsEnableCancellation(options, true));
    TfLiteInterpreter *interpreter = open_path(path, TfLiteInterpreterOptionsCopy(options));
    TfLiteInterpreterOptionsDelete(options);
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    bool *goes_on = TfLiteTensorData(TfLiteInterpreterGetInputTensor(interpreter, 0));
    pthread_t canceller;
    *goes_on = true;
    ck_assert_int_eq(pthread_create(&canceller, NULL, cancel_until_invoked, interpreter), 0);
    ck_assert_int_eq(TfLiteInterpreterInvoke(interpreter), kTfLiteCancelled);
    invoked = true;
    pthread_join(canceller, NULL);
    *goes_on = false;
    ASSERT_LITE(TfLiteInterpreterCancel(interpreter));
    ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
}
END_TEST

/* A struct of 24 bytes or more is returned through a hidden pointer, which here is in the open. */
START_TEST(the_default_xnnpack_options_fit_older_headers) {
#ifdef __x86_64__
    void *(*volatile write_default)(void *) =
        (void *(*)(void *))(void (*)(void))TfLiteXNNPackDelegateOptionsDefault;
    uint64_t memory[4] = {1, 1, 1, 1};
    write_default(memory);
    ck_assert_uint_eq(memory[0], 0);
    ck_assert_uint_eq(memory[3], 1);
#endif
    ck_assert_uint_le(sizeof(TfLiteXNNPackDelegateOptions), 24);
}
END_TEST

START_TEST(strings_are_packed_as_in_tensorflow_lite) {
    static const char given[] = "\2\0\0\0\20\0\0\0\22\0\0\0\23\0\0\0abc";
    static const char doubled[] = "\2\0\0\0\20\0\0\0\24\0\0\0\26\0\0\0ababcc";
    const char *path = test_temporary_path("model.json");
    tn_builder *b = test_builder();
    const tn_value *x = tn_builder_input(b, "x", &(tn_type){TN_STRING, .shape = {1, {TN_UNKNOWN}}});
    tn_builder_output(b, "y", TEST_NODE(b, STRING_CONCAT, NULL, x, x));
    ASSERT_OK(tn_model_save(test_finish(b, NULL), path, &test_error));
    TfLiteInterpreter *interpreter = open_path(path, NULL);
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    ck_assert_int_eq(TfLiteTensorType(input), 5);
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ASSERT_LITE(TfLiteTensorCopyFromBuffer(input, given, sizeof given - 1));
    ck_assert_int_eq(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
    assert_reported("its 19 bytes are not the 1 packed strings");

    ASSERT_LITE(TfLiteInterpreterResizeInputTensor(interpreter, 0, (const int[]){2}, 1));
    ASSERT_LITE(TfLiteInterpreterAllocateTensors(interpreter));
    ASSERT_LITE(TfLiteInterpreterInvoke(interpreter));
    ck_assert_uint_eq(TfLiteTensorByteSize(output), sizeof doubled - 1);
    ck_assert_mem_eq(TfLiteTensorData(output), doubled, sizeof doubled - 1);

    ASSERT_LITE(TfLiteTensorRealloc(sizeof given - 2, input));
    ck_assert_int_eq(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
    assert_reported("its 18 bytes are not the 2 packed strings");
}
END_TEST

TEST_SUITE(tflite_c) {
    tcase_add_test(tests, strings_are_packed_as_in_tensorflow_lite);
    tcase_add_test(tests, a_model_has_its_own_reporter);
    tcase_add_test(tests, indices_lead_to_tensors);
    tcase_add_test(tests, cancelling_ends_only_the_run_in_flight);
    tcase_add_test(tests, the_default_xnnpack_options_fit_older_headers);
    tcase_add_test(tests, the_tensor_layout_is_tensorflow_lites);
    tcase_add_test(tests, a_quantized_model_gives_the_expected_bits);
    tcase_add_test(tests, a_fixed_input_can_be_resized_and_keeps_the_rest);
    tcase_add_test(tests, shapes_that_do_not_fit_can_be_mended);
    tcase_add_test(tests, a_runner_shares_the_main_graphs_tensors);
    tcase_add_test(tests, a_custom_allocation_is_used_until_undone);
    tcase_add_test(tests, what_cannot_be_done_is_reported);
}
