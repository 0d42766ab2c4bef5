/* Building and running small graphs. */
#include "support/models.h"

#include <stdlib.h>

tn_builder *test_builder(void) {
    tn_builder *builder;
    ASSERT_OK(tn_builder_create(test_runtime, &builder, &test_error));
    return TEST_KEEP(builder, builder);
}

const tn_value *test_input(tn_builder *builder, const char *type) {
    const tn_type parsed = test_type(type);
    return tn_builder_input(builder, NULL, &parsed);
}

const tn_value *test_constant(tn_builder *builder, const char *tensor) {
    const tn_tensor *parsed = test_tensor(tensor);
    return tn_builder_constant(builder, NULL, tn_tensor_type(parsed), tn_tensor_data(parsed),
                               tn_tensor_bytes(parsed));
}

static tn_node_spec node_spec(tn_op op, const void *attrs, const tn_value *const *inputs,
                              size_t input_count) {
    return (tn_node_spec){sizeof(tn_node_spec), op,
                          .attrs = attrs,       .attrs_size = tn_op_describe(op)->attrs_size,
                          .inputs = inputs,     .input_count = input_count};
}

const tn_value *test_add_node(tn_builder *builder, tn_op op, const void *attrs, const char *output,
                              const tn_value *const *inputs, size_t input_count) {
    const tn_op_info *info = tn_op_describe(op);
    tn_node_spec spec = node_spec(op, attrs, inputs, input_count);
    const tn_type types[8] = {output ? test_type(output) : (tn_type){0}};
    spec.output_types = types;
    spec.output_count = info->min_outputs || !info->max_outputs ? info->min_outputs : 1;
    return tn_builder_node(builder, &spec);
}

tn_value *const *test_add_node_with(tn_builder *builder, tn_op op, const void *attrs,
                                    size_t output_count, const tn_value *const *inputs,
                                    size_t input_count) {
    tn_node_spec spec = node_spec(op, attrs, inputs, input_count);
    spec.output_count = output_count;
    const tn_node *node = tn_builder_node(builder, &spec)->producer;
    ASSERT_OK(tn_builder_status(builder, &test_error));
    return node ? node->outputs : NULL;
}

const char *const test_backends[] = {"interpreter", "cpu"};

void test_add_for_each_backend(TCase *tests, const TTest *test) {
    tcase_add_loop_test(tests, test, 0, TN_LENGTH(test_backends));
}

static tn_model *keep_model(tn_model *model) {
    if (model && getenv("TENON_TEST_SEEDS"))
        tn_model_save(model, test_temporary_path("seed.json"), NULL);
    return TEST_KEEP(model, model);
}

tn_model *test_finish(tn_builder *builder, const tn_value *output) {
    tn_model *model;
    if (output)
        tn_builder_output(builder, NULL, output);
    ASSERT_OK(tn_builder_finish(builder, &model, &test_error));
    return keep_model(model);
}

tn_backend *test_backend(const char *spec) {
    tn_backend *backend;
    ASSERT_OK(tn_backend_create(test_runtime, spec, &backend, &test_error));
    return TEST_KEEP(backend, backend);
}

tn_status test_try_compile(const tn_model *model, const char *backend,
                           const tn_compile_options *options, tn_executable **executable) {
    tn_backend *const backends[] = {test_backend(backend)};
    tn_compile_options settings = options ? *options : (tn_compile_options){0};
    settings.size = sizeof settings;
    settings.backends = backends;
    settings.backend_count = 1;
    const tn_status status = tn_compile(model, &settings, executable, &test_error);
    TEST_KEEP(executable, *executable);
    return status;
}

tn_executable *test_compile(const tn_model *model, const char *backend,
                            const tn_compile_options *options) {
    tn_executable *executable;
    ASSERT_OK(test_try_compile(model, backend, options, &executable));
    return executable;
}

void test_set_input(tn_executable *executable, size_t index, const char *tensor) {
    ck_assert_uint_lt(index, tn_executable_input_count(executable));
    ASSERT_OK(
        tn_tensor_copy(tn_executable_input(executable, index), test_tensor(tensor), &test_error));
}

const tn_tensor *test_run(tn_executable *executable) {
    ASSERT_OK(tn_executable_run(executable, &test_error));
    return tn_executable_output(executable, 0);
}

void test_assert_agree(tn_executable *a, tn_executable *b, double tolerance) {
    for (size_t i = 0; i < tn_executable_input_count(a); i++) {
        test_fill_random(tn_executable_input(a, i), NULL);
        ASSERT_OK(
            tn_tensor_copy(tn_executable_input(b, i), tn_executable_input(a, i), &test_error));
    }
    test_run(a);
    test_run(b);
    ck_assert_uint_eq(tn_executable_output_count(a), tn_executable_output_count(b));
    for (size_t i = 0; i < tn_executable_output_count(a); i++)
        test_assert_same(tn_executable_output(a, i), tn_executable_output(b, i), tolerance);
}

/* ---- One node ---- */

typedef enum hiding {
    HIDE_NOTHING,
    HIDE_DIMENSIONS,
    HIDE_RANKS
} hiding;

static bool is_graph_input(const char *text) {
    return text[0] && strncmp(text, "const ", strlen("const ")) != 0;
}

static const tn_value *add_operand(tn_builder *builder, const char *text, hiding hide) {
    if (!is_graph_input(text))
        return text[0] ? test_constant(builder, text) : NULL;
    tn_type type = test_type(text);
    for (int32_t i = 0; hide == HIDE_DIMENSIONS && i < type.shape.rank; i++)
        type.shape.dims[i] = TN_UNKNOWN;
    if (hide == HIDE_RANKS)
        type.shape.rank = TN_UNKNOWN;
    return tn_builder_input(builder, NULL, &type);
}

static tn_status build_case(const test_case *row, hiding hide, tn_model **model) {
    tn_builder *builder = test_builder();
    const tn_value *inputs[TN_LENGTH(row->inputs)];
    tn_type outputs[TN_LENGTH(row->outputs)] = {{0}};
    tn_node_spec spec = node_spec(row->op, row->attrs, inputs, 0);
    for (size_t i = 0; i < TN_LENGTH(inputs) && row->inputs[i]; i++)
        inputs[spec.input_count++] = add_operand(builder, row->inputs[i], hide);
    for (size_t i = 0; i < TN_LENGTH(outputs) && row->outputs[i]; i++)
        outputs[spec.output_count++] = test_type(row->outputs[i]);
    spec.output_types = outputs;
    spec.rounding = row->rounding;
    const tn_node *node = tn_builder_node(builder, &spec)->producer;
    for (size_t i = 0; node && i < node->output_count; i++)
        tn_builder_output(builder, NULL, node->outputs[i]);
    const tn_status status = tn_builder_finish(builder, model, &test_error);
    keep_model(*model);
    return status;
}

static void check_case_on(const test_case *row, const char *backend, hiding hide) {
    tn_model *model;
    tn_executable *exe = NULL;
    tn_status status = build_case(row, hide, &model);
    if (status == TN_OK)
        status = test_try_compile(model, backend, NULL, &exe);
    for (size_t i = 0, fed = 0; exe && i < TN_LENGTH(row->inputs) && row->inputs[i]; i++)
        if (is_graph_input(row->inputs[i]))
            test_set_input(exe, fed++, row->inputs[i]);
    if (status == TN_OK)
        status = tn_executable_run(exe, &test_error);

    const char *name = tn_op_describe(row->op)->name;
    const char *outcome = status == TN_OK ? "it ran" : test_error.message;
    if (row->error) {
        ck_assert_msg(status != TN_OK && strstr(outcome, row->error),
                      "%s on %s, hiding %d, should fail with \"%s\": %s", name, backend, hide,
                      row->error, outcome);
        return;
    }
    ck_assert_msg(status == TN_OK, "%s on %s, hiding %d: %s", name, backend, hide, outcome);
    ck_assert_ptr_nonnull(row->outputs[0]);
    for (size_t i = 0; i < TN_LENGTH(row->outputs) && row->outputs[i]; i++)
        test_assert_same(tn_executable_output(exe, i), test_tensor(row->outputs[i]),
                         row->tolerance ? row->tolerance : 1e-5);
}

void test_check_case(const test_case *row) {
    for (hiding hide = HIDE_NOTHING; hide <= HIDE_RANKS; hide++)
        for (size_t i = 0; i < TN_LENGTH(test_backends); i++)
            check_case_on(row, test_backends[i], hide);
}
