/* What a file gives beyond its operators' results: signatures, storage, custom operators. */
#define _GNU_SOURCE

#include "graph/model.h"
#include "tflite/cases.h"

#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_model *load_named(const char *name) {
    const stored_case stored = stored_case_named(name);
    return stored_case_load(&stored);
}

static void set_named_input(tn_executable *executable, const char *name, const char *tensor) {
    size_t index;
    ASSERT_OK(tn_executable_find_input(executable, name, &index, &test_error));
    test_set_input(executable, index, tensor);
}

START_TEST(signature_names_follow_the_files_order) {
    tn_model *model = load_named("signatures");
    const tn_signature *signature = tn_model_signature(model, 0);
    ck_assert_str_eq(signature->key, "subtract");
    ck_assert_str_eq(signature->input_names[0], "x2");
    ck_assert_str_eq(signature->output_names[0], "difference");
    tn_executable *executable =
        test_compile(model, "interpreter", &(tn_compile_options){.signature = "subtract"});
    set_named_input(executable, "x1", "f32[1] 5");
    set_named_input(executable, "x2", "f32[1] 3");
    test_assert_tensor(test_run(executable), "f32[1] 2");
    test_set_input(executable, 0, "f32[1] 5");
    test_set_input(executable, 1, "f32[1] 3");
    test_assert_tensor(test_run(executable), "f32[1] -2");
}
END_TEST

/* Of the first value with one scale that is, or is not, a constant. */
static float first_scale(const tn_model *model, bool of_constant) {
    const tn_graph *graph = tn_model_graph(model);
    for (size_t i = 0; i < graph->value_count; i++) {
        const tn_value *value = graph->values[i];
        if (value->quant && value->quant->count == 1 && (value->data != NULL) == of_constant)
            return value->quant->scales[0];
    }
    return 0;
}

START_TEST(only_a_constant_may_have_an_infinite_scale) {
    stored_case stored = stored_case_named("FULLY_CONNECTED qu8");
    const float scale = first_scale(stored_case_load(&stored), _i), infinite = INFINITY;
    void *bytes = tn_tensor_data(test_tensor(test_format("u8[%zu] random", stored.model.size)));
    stored.model.data = memcpy(bytes, stored.model.data, stored.model.size);
    void *place = memmem(bytes, stored.model.size, &scale, sizeof scale);
    ck_assert_ptr_nonnull(place);
    memcpy(place, &infinite, sizeof infinite);
    tn_model *model;
    if (_i)
        ck_assert_float_eq(first_scale(stored_case_load(&stored), true), FLT_MAX);
    else
        ASSERT_FAILS(tn_model_load_memory(test_runtime, bytes, stored.model.size, TN_BORROW, &model,
                                          &test_error),
                     TN_ERROR_FORMAT, "scale inf is not finite");
}
END_TEST

START_TEST(a_reset_runs_the_initializer_again) {
    tn_executable *executable = test_compile(load_named("signatures"), "interpreter",
                                             &(tn_compile_options){.signature = "add"});
    set_named_input(executable, "amount", "f32[2] 10 20");
    test_assert_tensor(test_run(executable), "f32[2] 11 22");
    test_assert_tensor(test_run(executable), "f32[2] 21 42");
    ASSERT_OK(tn_executable_reset_state(executable, &test_error));
    test_assert_tensor(test_run(executable), "f32[2] 11 22");
}
END_TEST

/* Batch entry b gets `steps` steps of `inputs` [2, 6, 3], from step `first` on. */
static const int8_t *run_steps(tn_executable *executable, const int8_t *inputs, size_t first,
                               size_t steps) {
    tn_tensor *x = tn_executable_input(executable, 0);
    ASSERT_OK(tn_tensor_resize(x, &(tn_shape){3, {2, (int64_t)steps, 3}}, &test_error));
    for (size_t b = 0; b < 2; b++)
        memcpy((int8_t *)tn_tensor_data(x) + b * steps * 3, inputs + (b * 6 + first) * 3,
               steps * 3);
    return tn_tensor_data(test_run(executable));
}

START_TEST(an_integer_lstm_carries_each_entrys_state) {
    enum {
        UNITS = 4
    };
    tn_model *model = load_named("UNIDIRECTIONAL_SEQUENCE_LSTM qi8 of any length");
    const int8_t *inputs = tn_tensor_data(test_tensor("i8[2,6,3] random"));
    const int8_t *whole = run_steps(test_compile(model, "interpreter", NULL), inputs, 0, 6);
    tn_executable *halves = test_compile(model, _i ? "cpu" : "interpreter", NULL);
    for (size_t first = 0; first < 6; first += 3) {
        const int8_t *half = run_steps(halves, inputs, first, 3);
        for (size_t b = 0; b < 2; b++)
            ck_assert_mem_eq(half + b * 3 * UNITS, whole + (b * 6 + first) * UNITS, 3 * UNITS);
    }
}
END_TEST

START_TEST(constants_stay_in_the_file_and_stay_shared) {
    const stored_case stored = stored_case_named("shared buffer");
    tn_model *model = stored_case_load(&stored);
    const tn_graph *graph = tn_model_graph(model);
    ck_assert_uint_eq(graph->node_count, 2);
    const tn_value *constant = graph->nodes[0]->inputs[1];
    ck_assert_ptr_eq(constant, graph->nodes[1]->inputs[1]);
    ck_assert_ptr_nonnull(tn_model_file_of(model, constant->data));
    ck_assert_str_eq(tn_model_format(model), "circle");
    ck_assert_uint_eq(model->training_defaults.size, 8);
    ck_assert_mem_eq(model->training_defaults.data, "defaults", 8);
}
END_TEST

START_TEST(a_convolution_is_one_node_on_the_files_weights) {
    tn_model *model = load_named(_i ? "DEPTHWISE_CONV_2D qi8 by qi8" : "CONV_2D qi8 by qi8");
    const tn_graph *graph = tn_model_graph(model);
    ck_assert_uint_eq(graph->node_count, 1);
    ck_assert_uint_eq(graph->value_count, 4);
    ck_assert_ptr_nonnull(tn_model_file_of(model, graph->nodes[0]->inputs[1]->data));
}
END_TEST

/* The table is 3 GiB too, in a sparse file. */
START_TEST(a_constant_can_lie_beyond_two_gigabytes) {
    if (sizeof(size_t) < 8)
        return;
    const uint8_t last_row[] = {1, 2, 3, 4};
    const char *path = test_temporary_path("large.tflite");
    write_bytes(path, stored_case_named("table at 3 GiB").model);
    const int file = open(path, O_WRONLY);
    ck_assert_int_eq(pwrite(file, last_row, 4, ((off_t)6 << 30) - 4), 4);
    close(file);
    tn_executable *executable = test_compile(test_load_sparse(path), test_backends[_i], NULL);
    test_set_input(executable, 0, "i32[] 805306367");
    test_assert_tensor(test_run(executable), "u8[4] 1 2 3 4");
}
END_TEST

static tn_status run_scale(const tn_custom_call *call, tn_error *err) {
    (void)err;
    for (size_t i = 0; i < tn_value_count(call->inputs[0]); i++)
        ((float *)call->outputs[0]->data)[i] =
            ((const float *)call->inputs[0]->data)[i] * (float)*(const uint8_t *)call->options.data;
    return TN_OK;
}

START_TEST(a_registered_operator_gets_its_options) {
    const tn_custom_op scale = {sizeof scale, "Scale", .run = run_scale};
    ASSERT_OK(tn_runtime_add_custom_op(test_runtime, &scale, &test_error));
    tn_executable *executable = test_compile(load_named("custom"), "cpu", NULL);
    test_set_input(executable, 0, "f32[2] 1 -2");
    test_assert_tensor(test_run(executable), "f32[2] 3 -6");
}
END_TEST

START_TEST(nesting_is_limited) {
    const tn_runtime_options options = {sizeof options, .max_nesting = 4 + (uint32_t)_i};
    const tn_bytes bytes = stored_case_named("nested five deep").model;
    tn_runtime *runtime;
    tn_model *model = NULL;
    ASSERT_OK(tn_runtime_create(&options, &runtime, &test_error));
    const tn_status status =
        tn_model_load_memory(runtime, bytes.data, bytes.size, TN_BORROW, &model, &test_error);
    if (options.max_nesting < 5)
        ASSERT_FAILS(status, TN_ERROR_LIMIT, "nested more than 4 deep");
    else
        ASSERT_OK(status);
    tn_model_release(model);
    tn_runtime_release(runtime);
}
END_TEST

static const struct {
    const char *manifest;
    tn_status status;
    const char *message;
} packages[] = {
    {"{\"major-version\": \"1\", \"models\": [\"net.circle\"], \"model-types\": [\"circle\"]}"},
    {NULL, TN_ERROR_IO, "no nnpackage"},
    {"{\"models\": ", TN_ERROR_FORMAT, "not JSON"},
    {"{\"models\": []}", TN_ERROR_FORMAT, "lists no model"},
    {"{\"models\": [\"a/../../net.circle\"]}", TN_ERROR_FORMAT, "outside the package"},
    {"{\"models\": [\"a\", \"b\"], \"model-connect\": [{}]}", TN_ERROR_UNSUPPORTED, "several"},
};

START_TEST(a_package_names_its_model) {
    const stored_case stored = stored_case_named("RMS_NORM");
    const char *folder = test_temporary_path("package"), *manifest = packages[_i].manifest;
    ck_assert_int_eq(mkdir(folder, 0700), 0);
    ck_assert_int_eq(mkdir(test_format("%s/metadata", folder), 0700), 0);
    write_bytes(test_format("%s/net.circle", folder), stored.model);
    if (manifest)
        write_bytes(test_format("%s/metadata/MANIFEST", folder),
                    (tn_bytes){manifest, strlen(manifest)});
    tn_model *model;
    const tn_status status = tn_model_load(test_runtime, folder, &model, &test_error);
    if (packages[_i].message) {
        ASSERT_FAILS(status, packages[_i].status, packages[_i].message);
        return;
    }
    ASSERT_OK(status);
    stored_case_check(&stored, test_compile(TEST_KEEP(model, model), "interpreter", NULL));
}
END_TEST

TEST_SUITE(reader) {
    tcase_add_test(tests, signature_names_follow_the_files_order);
    tcase_add_loop_test(tests, only_a_constant_may_have_an_infinite_scale, 0, 2);
    tcase_add_test(tests, a_reset_runs_the_initializer_again);
    tcase_add_loop_test(tests, an_integer_lstm_carries_each_entrys_state, 0, 2);
    tcase_add_test(tests, constants_stay_in_the_file_and_stay_shared);
    tcase_add_loop_test(tests, a_convolution_is_one_node_on_the_files_weights, 0, 2);
    test_add_for_each_backend(tests, a_constant_can_lie_beyond_two_gigabytes);
    tcase_add_test(tests, a_registered_operator_gets_its_options);
    tcase_add_loop_test(tests, nesting_is_limited, 0, 2);
    tcase_add_loop_test(tests, a_package_names_its_model, 0, TN_LENGTH(packages));
}
