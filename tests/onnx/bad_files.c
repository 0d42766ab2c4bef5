#include "onnx/writer.h"

/* Has subgraphs, a function, quantization and constants of several kinds. */
static fields varied_model(void) {
    const fields body = JOIN(input("i", "i64[]"), input("go", "bool[]"), input("v", "f32[1,2,3]"),
                             node("next = local:Layer v w"), outputs("go next q"));
    const fields graph =
        JOIN(input("x", "f32[1,2,3]"), initializer("w", tensor_proto("f32[2,2,1] 1")),
             initializer("s", tensor_proto("f32[] 0.5")), node("n = Constant value_int=2"),
             node("q = QuantizeLinear x s"),
             node_with("r stack = Loop n _ x", graph_attribute("body", body)),
             node("y = Einsum r w equation=abc,bde->ade"), outputs("y stack"));
    const fields layer =
        child_field(FUNCTION_NODE, node_proto("y = Conv x w pads=0,0 auto_pad=NOTSET"));
    return JOIN(function("Layer", "x w", "y", layer), model_file(13, graph));
}

static tn_status load_and_release(fields file) {
    tn_model *model = NULL;
    const tn_status status =
        tn_model_load_memory(test_runtime, file.data, file.size, TN_BORROW, &model, &test_error);
    if (status == TN_OK)
        tn_model_release(model);
    else
        ck_assert(test_error.message[0] && !strchr(test_error.message, '\n'));
    return status;
}

START_TEST(every_cut_is_refused) {
    const fields file = JOIN(number_field(MODEL_IR_VERSION, 10), varied_model());
    ASSERT_OK(load_and_release(file));
    for (size_t size = 0; size < file.size; size++)
        ck_assert_int_eq(load_and_release(JOIN({file.data, size})), TN_ERROR_FORMAT);
    ASSERT_FAILS(load_and_release((fields){file.data, file.size / 2}), TN_ERROR_FORMAT,
                 "damaged or cut short");
}
END_TEST

START_TEST(every_changed_byte_gives_a_model_or_an_error) {
    const fields file = varied_model();
    size_t refused = 0;
    for (size_t i = 0; i < file.size * 8; i++) {
        uint8_t *byte = (uint8_t *)file.data + i / 8;
        *byte ^= 1U << i % 8;
        refused += load_and_release(file) != TN_OK;
        *byte ^= 1U << i % 8;
    }
    ck_assert_uint_gt(refused, file.size * 4);
}
END_TEST

START_TEST(any_allocation_may_fail) {
    const fields file = varied_model();
    const size_t before = test_allocations();
    ASSERT_OK(load_and_release(file));
    for (size_t i = test_allocations() - before; i-- > 0;) {
        test_fail_allocation(i);
        ck_assert_int_eq(load_and_release(file), TN_ERROR_MEMORY);
    }
}
END_TEST

START_TEST(everything_unsupported_is_named_at_once) {
    const fields lists = child_field(
        TYPE_SEQUENCE, child_field(TYPE_ELEMENT, child_field(TYPE_SEQUENCE, NO_FIELDS)));
    const fields nested = child_field(
        GRAPH_INPUT, JOIN(text_field(VALUE_INFO_NAME, "s"), child_field(VALUE_INFO_TYPE, lists)));
    const fields branch = JOIN(node("t = ai.onnx.ml:Future x"), outputs("t"));
    const fields graph =
        JOIN(input("x", "f32[1]"), nested, node("a = Frobnicate x"), node("b = Frobnicate a"),
             node_with("c = If b", graph_attribute("then_branch", branch)), node("y = local:F c"),
             outputs("y"));
    const fields inner =
        function("F", "x", "y", child_field(FUNCTION_NODE, node_proto("y = ImageDecoder x")));
    ASSERT_FAILS(load_and_release(JOIN(model_file(13, graph), inner)), TN_ERROR_UNSUPPORTED,
                 "unsupported operators: Frobnicate, ai.onnx.ml.Future, ImageDecoder; "
                 "types: nested container");
}
END_TEST

static fields model_with_weight(fields tensor) {
    return model_file(13, JOIN(initializer("w", tensor), outputs("w")));
}

START_TEST(tensors_must_match_their_types) {
    const fields byte = text_field(TENSOR_RAW_DATA, "\2");
    const fields huge = number_field(TENSOR_DIMS, (int64_t)1 << 40);
    ASSERT_FAILS(load_and_release(model_with_weight(JOIN(tensor_header("f32[1000000000]"), byte))),
                 TN_ERROR_FORMAT,
                 TEST_IS_32_BIT
                     ? "f32[1000000000] is too large"
                     : "tensor \"w\": it has 1 bytes, but f32[1000000000] needs 4000000000");
    ASSERT_FAILS(load_and_release(model_with_weight(JOIN(tensor_header("bool[1]"), byte))),
                 TN_ERROR_FORMAT, "neither 0 nor 1");
    ASSERT_FAILS(
        load_and_release(model_with_weight(JOIN(huge, huge, tensor_header("u8[1]"), byte))),
        TN_ERROR_FORMAT, "tensor \"w\"");
    ASSERT_FAILS(load_and_release(model_with_weight(
                     JOIN(number_field(TENSOR_DIMS, -1), tensor_proto("u8[1] 0")))),
                 TN_ERROR_FORMAT, "negative");
    ASSERT_FAILS(load_and_release(model_with_weight(
                     JOIN(number_field(TENSOR_DIMS, 1), tensor_proto("u8[1,1,1,1,1,1,1,1] 0")))),
                 TN_ERROR_UNSUPPORTED, "rank is over 8");
}
END_TEST

START_TEST(nesting_is_limited) {
    fields graph = outputs("c");
    for (int depth = 1; depth <= 65; depth++) {
        const fields branches = JOIN(graph_attribute("then_branch", graph),
                                     graph_attribute("else_branch", outputs("c")));
        graph = JOIN(node_with("y = If c", branches), outputs("y"));
        const fields file = model_file(13, JOIN(input("c", "bool[]"), graph));
        ck_assert_int_eq(load_and_release(file), depth <= 64 ? TN_OK : TN_ERROR_LIMIT);
    }
}
END_TEST

/* A model that calls the function of these fields 2^40 times. */
static fields doubling_calls(const char *result, fields innermost) {
    fields file =
        JOIN(model_file(13, JOIN(input("x", "f32[1]"), node("y = local:F0 x"), outputs("y"))),
             function("F40", "x", result, innermost));
    for (int i = 0; i < 40; i++) {
        const fields call =
            child_field(FUNCTION_NODE, node_proto(test_format("y = local:F%d x", i + 1)));
        file = JOIN(file, function(test_format("F%d", i), "x", "y", JOIN(call, call)));
    }
    return file;
}

START_TEST(functions_cannot_recurse_or_multiply_without_end) {
    const fields file =
        model_file(13, JOIN(input("x", "f32[1]"), node("y = local:F0 x"), outputs("y")));
    const fields itself =
        function("F0", "x", "y", child_field(FUNCTION_NODE, node_proto("y = local:F0 x")));
    ASSERT_FAILS(load_and_release(JOIN(file, itself)), TN_ERROR_LIMIT, "nested more than 64 deep");

    const fields doubling = doubling_calls("x", NO_FIELDS);
    tn_runtime *runtime = NULL;
    tn_model *model = NULL;
    const tn_runtime_options options = {sizeof options, .max_nodes = 1000};
    ASSERT_OK(tn_runtime_create(&options, &runtime, &test_error));
    ASSERT_FAILS(
        tn_model_load_memory(runtime, doubling.data, doubling.size, TN_BORROW, &model, &test_error),
        TN_ERROR_LIMIT, "more than 1000 nodes");
    tn_runtime_release(runtime);
}
END_TEST

static fields repeated(fields part, int doublings) {
    while (doublings-- > 0)
        part = JOIN(part, part);
    return part;
}

/* Each has few nodes, so only the work within them can tell. */
START_TEST(functions_cannot_multiply_what_a_node_holds) {
    const fields padding = child_field(NODE_ATTRIBUTE, text_field(ATTRIBUTE_NAME, "__note"));
    const fields nodes[] = {
        JOIN(node_proto("y = Split x"), repeated(text_field(NODE_OUTPUT, ""), 12)),
        JOIN(node_proto("y = LeakyRelu x"), repeated(padding, 10)),
        JOIN(node_proto("y = Neg x"), child_field(NODE_NAME, repeated((fields){"n", 1}, 16))),
    };
    ASSERT_FAILS(load_and_release(doubling_calls("y", child_field(FUNCTION_NODE, nodes[_i]))),
                 TN_ERROR_LIMIT, "128 MiB plus 256 times its file's size");
}
END_TEST

static void note_operator(void *placed, const tn_placement *placement) {
    ((bool *)placed)[placement->node->op] = true;
}

static bool is_left_to_run(fields graph, tn_op op) {
    bool placed[TN_OP_LIMIT] = {false};
    tn_executable_list_placements(compile_file(model_file(13, graph), "interpreter"), note_operator,
                                  placed);
    return placed[op];
}

static const struct {
    const char *shape, *node;
    tn_op op;
} costly_constants[] = {
    {"i64[2] 2000 2000", "y = MatMul m m", TN_OP_MAT_MUL},
    {"i64[4] 1 1 1000 1000", "y = MaxPool m kernel_shape=500,500", TN_OP_POOL},
};

START_TEST(long_work_on_constants_is_left_to_the_run) {
    const fields graph =
        JOIN(initializer("one", tensor_proto("f32[1] 1")),
             initializer("shape", tensor_proto(costly_constants[_i].shape)),
             node("m = Expand one shape"), node(costly_constants[_i].node), outputs("y"));
    ck_assert(is_left_to_run(graph, costly_constants[_i].op));
}
END_TEST

START_TEST(empty_weights_get_no_vast_bias) {
    const fields graph =
        JOIN(input("x", "f32[?,0]"), initializer("w", tensor_header("f32[0,100000000]")),
             initializer("b", tensor_proto("f32[] 1")), node("t = MatMul x w"), node("y = Add t b"),
             outputs("y"));
    ck_assert(is_left_to_run(graph, TN_OP_ADD));
}
END_TEST

TEST_SUITE(bad_files) {
    tcase_add_test(tests, every_cut_is_refused);
    tcase_add_test(tests, every_changed_byte_gives_a_model_or_an_error);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, everything_unsupported_is_named_at_once);
    tcase_add_test(tests, tensors_must_match_their_types);
    tcase_add_test(tests, nesting_is_limited);
    tcase_add_test(tests, functions_cannot_recurse_or_multiply_without_end);
    tcase_add_loop_test(tests, functions_cannot_multiply_what_a_node_holds, 0, 3);
    tcase_add_loop_test(tests, long_work_on_constants_is_left_to_the_run, 0,
                        TN_LENGTH(costly_constants));
    tcase_add_test(tests, empty_weights_get_no_vast_bias);
}
