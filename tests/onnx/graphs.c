/* Scopes, control flow, functions, and what else takes more than one node. */
#include "onnx/writer.h"

#include <math.h>

static fields constant(const char *name, const char *tensor) {
    return initializer(name, tensor_proto(tensor));
}

static fields branch(const char *text, fields then_branch, fields else_branch) {
    return node_with(text, JOIN(graph_attribute("then_branch", then_branch),
                                graph_attribute("else_branch", else_branch)));
}

static fields loop(const char *text, fields body) {
    return node_with(
        text, graph_attribute("body", JOIN(input("i", "i64[]"), input("go", "bool[]"), body)));
}

static const tn_tensor *run_with(tn_executable *executable, const char *first_input) {
    test_set_input(executable, 0, first_input);
    return test_run(executable);
}

START_TEST(an_input_may_be_the_output_and_change_size) {
    const fields graph = JOIN(input("x", "i32[1,?]"), outputs("x"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    const char *const inputs[] = {"i32[1,2] 1 2", "i32[1,3] 3 4 5", "i32[1,2] 6 7"};
    for (size_t i = 0; i < TN_LENGTH(inputs); i++)
        test_assert_tensor(run_with(executable, inputs[i]), inputs[i]);
}
END_TEST

START_TEST(a_model_runs_at_other_shapes_than_it_declares) {
    const fields graph = JOIN(input("x", "f32[1,1,2]"), node("s = Softmax x"),
                              node("p = GlobalMaxPool s"), node("y = Flatten p"), outputs("y"));
    tn_model *model = NULL;
    ASSERT_OK(try_load(model_file(11, graph), &model));
    const tn_shape *shape = &(tn_shape){3, {3, 2, 2}};
    const tn_compile_options options = {.input_shapes = &shape, .input_shape_count = 1};
    test_assert_tensor(run_with(test_compile(model, test_backends[_i], &options), "f32[3,2,2] 0"),
                       "f32[3,2] 0.25");
}
END_TEST

START_TEST(branches_read_outer_values) {
    const fields inner = branch("t = If c", JOIN(node("u = Mul n w"), outputs("u")), outputs("w"));
    const fields graph =
        JOIN(input("c", "bool[]"), input("x", "f32[2]"), constant("w", "f32[2] 2 3"),
             node("n = Neg x"), branch("r = If c", JOIN(inner, outputs("t")), outputs("x")),
             node("y = Sum r n w"), outputs("y"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_set_input(executable, 1, "f32[2] 1 10");
    test_assert_tensor(run_with(executable, "bool[] 1"), "f32[2] -1 -37");
    test_assert_tensor(run_with(executable, "bool[] 0"), "f32[2] 2 3");
}
END_TEST

START_TEST(a_declared_rank_serves_after_branches_of_two_ranks) {
    const fields choice =
        branch("r = If c", outputs("m"), JOIN(node("s = ReduceSum m keepdims=0"), outputs("s")));
    const fields graph = JOIN(input("c", "bool[]"), constant("m", "f32[2,2] 1 2 3 4"), choice,
                              node("y = Einsum r equation=...i->i..."), outputs("y"));
    tn_model *model = NULL;
    ASSERT_FAILS(try_load(model_file(13, graph), &model), TN_ERROR_UNSUPPORTED, "value_info");
    const fields file = model_file(13, JOIN(graph, declared(GRAPH_VALUE_INFO, "r", "f32[?,?]")));
    test_assert_tensor(run_with(compile_file(file, test_backends[_i]), "bool[] 1"),
                       "f32[2,2] 1 3 2 4");
}
END_TEST

START_TEST(a_loop_needs_no_inputs) {
    const fields body = JOIN(input("sum", "i64[]"), node("next = Add sum i"), outputs("go next"));
    const fields graph = JOIN(constant("n", "i64[] 16"), constant("zero", "i64[] 0"),
                              loop("y = Loop n _ zero", body), outputs("y"));
    test_assert_tensor(test_run(compile_file(model_file(13, graph), test_backends[_i])),
                       "i64[] 120");
}
END_TEST

START_TEST(a_loop_swaps_values_and_may_take_no_trips) {
    const fields body = JOIN(input("p", "f32[2]"), input("q", "f32[2]"), outputs("go q p p"));
    const fields graph =
        JOIN(input("n", "i64[]"), constant("a", "f32[2] 1 2"), constant("b", "f32[2] 3 4"),
             loop("u v stack = Loop n _ a b", body), outputs("stack u v"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_assert_tensor(run_with(executable, "i64[] 3"), "f32[3,2] 1 2 3 4 1 2");
    test_assert_tensor(tn_executable_output(executable, 1), "f32[2] 3 4");
    test_assert_tensor(tn_executable_output(executable, 2), "f32[2] 1 2");
    test_assert_tensor(run_with(executable, "i64[] 0"), "f32[0,2]");
    test_assert_tensor(tn_executable_output(executable, 1), "f32[2] 1 2");
}
END_TEST

START_TEST(a_loop_ends_on_its_condition_and_its_values_grow) {
    const fields body = JOIN(input("v", "f32[?]"), node("longer = Concat v x axis=0"),
                             node("more = Less i two"), outputs("more longer"));
    const fields graph =
        JOIN(input("x", "f32[1]"), constant("two", "i64[] 2"), constant("yes", "bool[1] 1"),
             loop("y = Loop _ yes x", body), outputs("y"));
    test_assert_tensor(run_with(compile_file(model_file(13, graph), test_backends[_i]), "f32[1] 7"),
                       "f32[4] 7");
}
END_TEST

START_TEST(a_loop_gives_its_counter_the_declared_rank) {
    const fields body = JOIN(input("i", "i64[1]"), input("go", "bool[]"), outputs("go i"));
    const fields graph =
        JOIN(constant("n", "i64[] 3"), node_with("y = Loop n _", graph_attribute("body", body)),
             outputs("y"));
    test_assert_tensor(test_run(compile_file(model_file(13, graph), test_backends[_i])),
                       "i64[3,1] 0 1 2");
}
END_TEST

START_TEST(nodes_may_come_in_any_order) {
    const fields inner = JOIN(node("u = Add t n"), node("t = Neg n2"), outputs("u"));
    const fields graph = JOIN(input("c", "bool[]"), constant("x", "f32[1] 3"), node("y = Mul r n"),
                              branch("r = If c", inner, outputs("n2")), node("n2 = Add n n"),
                              node("n = Neg x"), outputs("y"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_assert_tensor(run_with(executable, "bool[] 1"), "f32[1] -9");
    test_assert_tensor(run_with(executable, "bool[] 0"), "f32[1] 18");
}
END_TEST

START_TEST(a_scan_follows_its_axes_and_directions) {
    const fields body =
        JOIN(input("s", "f32[2]"), input("e", "f32[2]"), node("t = Add s e"), outputs("t t"));
    const char *text =
        "_ y = Scan zero x num_scan_inputs=1 scan_input_axes=1, scan_input_directions=1, "
        "scan_output_axes=-1, scan_output_directions=1,";
    const fields graph = JOIN(input("x", "f32[2,?]"), constant("zero", "f32[2] 0"),
                              node_with(text, graph_attribute("body", body)), outputs("y"));
    test_assert_tensor(
        run_with(compile_file(model_file(16, graph), test_backends[_i]), "f32[2,3] 1 2 3 4 5 6"),
        "f32[2,3] 6 5 3 15 11 6");
}
END_TEST

START_TEST(functions_pass_on_attributes_and_absent_inputs) {
    const fields half =
        child_field(FUNCTION_DEFAULT_ATTRIBUTE,
                    JOIN(text_field(ATTRIBUTE_NAME, "slope"), {"\x15\0\0\0\x3f", 5}));
    const fields leak =
        function("Leak", "x top", "y",
                 JOIN(half, child_field(FUNCTION_NODE, node_proto("t = LeakyRelu x alpha=@slope")),
                      child_field(FUNCTION_NODE, node_proto("y = Clip t _ top"))));
    const fields outer = function(
        "Outer", "x", "y", child_field(FUNCTION_NODE, node_proto("y = local:Leak x slope=@rate")));
    const fields graph =
        JOIN(input("x", "f32[2]"), constant("one", "f32[] 1"), node("t = local:Outer x rate=0.25"),
             node("u = local:Outer t"), node("y = local:Leak u one slope=3.0"), outputs("y"));
    tn_executable *executable =
        compile_file(JOIN(model_file(13, graph), outer, leak), test_backends[_i]);
    test_assert_tensor(run_with(executable, "f32[2] -8 8"), "f32[2] -3 1");
}
END_TEST

START_TEST(integer_operators_see_stored_numbers) {
    const fields graph =
        JOIN(input("x", "f32[1]"), constant("s", "f32[] 0.5"), constant("t", "f32[] 2"),
             node("p = QuantizeLinear x s"), node("q = QuantizeLinear x t"),
             node("both = Concat p q axis=0"), node("sum = Add p q"),
             node("again = DequantizeLinear p t"), outputs("both sum again p"));
    tn_executable *executable = compile_file(model_file(21, graph), test_backends[_i]);
    test_assert_tensor(run_with(executable, "f32[1] 8"), "u8[2] 16 4");
    test_assert_tensor(tn_executable_output(executable, 1), "u8[1] 20");
    test_assert_tensor(tn_executable_output(executable, 2), "f32[1] 32");
    ck_assert_ptr_null(tn_tensor_type(tn_executable_output(executable, 3))->quant);
}
END_TEST

static fields narrow_constant(const char *name, int type, int64_t length, const char *bytes) {
    return initializer(name,
                       JOIN(number_field(TENSOR_DIMS, length), number_field(TENSOR_DATA_TYPE, type),
                            text_field(TENSOR_RAW_DATA, bytes)));
}

START_TEST(narrow_types_follow_their_values) {
    const fields same =
        function("Same", "x", "y", child_field(FUNCTION_NODE, node_proto("y = Transpose x")));
    const fields start =
        JOIN(narrow_constant("e4m3", 17, 2, "\x38\xc4"), narrow_constant("power", 24, 1, "\x80"),
             narrow_constant("int2", 26, 4, "\xe4"), node("moved = local:Same e4m3"));
    const fields graph = JOIN(start, node("y = DequantizeLinear moved power"),
                              node("z = Cast int2 to=6"), outputs("y z"));
    tn_executable *executable = compile_file(JOIN(model_file(25, graph), same), test_backends[_i]);
    test_assert_tensor(test_run(executable), "f32[2] 2 -6");
    test_assert_tensor(tn_executable_output(executable, 1), "i32[4] 0 1 -2 -1");
    tn_model *model = NULL;
    ASSERT_FAILS(
        try_load(JOIN(model_file(25, JOIN(start, node("y = Add moved moved"), outputs("y"))), same),
                 &model),
        TN_ERROR_UNSUPPORTED, "(Add): element type float8e4m3fn");
}
END_TEST

START_TEST(narrow_types_pass_through_control_flow) {
    const fields body = JOIN(input("v", "u8[2]"), node("w = Identity v"), outputs("go w v"));
    const fields scan =
        JOIN(input("item", "u8[2]"), node("real = Cast item to=1"), outputs("real item"));
    const fields graph = JOIN(
        input("c", "bool[]"), constant("two", "i64[] 2"), narrow_constant("a", 17, 2, "\x38\xc4"),
        narrow_constant("b", 17, 2, "\x40\x30"),
        branch("chosen = If c", outputs("a"), outputs("b")),
        loop("last all = Loop two _ chosen", body),
        node_with("y items = Scan all num_scan_inputs=1", graph_attribute("body", scan)),
        node("z = Cast items to=1"), node("maybe = Optional last"),
        node("surely = OptionalGetElement maybe"), node("u = Cast surely to=1"), outputs("y z u"));
    tn_executable *executable = compile_file(model_file(28, graph), test_backends[_i]);
    test_assert_tensor(run_with(executable, "bool[] 1"), "f32[2,2] 1 -3 1 -3");
    test_assert_tensor(run_with(executable, "bool[] 0"), "f32[2,2] 2 0.5 2 0.5");
    test_assert_tensor(tn_executable_output(executable, 1), "f32[2,2] 2 0.5 2 0.5");
    test_assert_tensor(tn_executable_output(executable, 2), "f32[2] 2 0.5");
}
END_TEST

START_TEST(six_bit_floats_are_packed_only_as_raw_data) {
    const fields listed = initializer(
        "b", JOIN(number_field(TENSOR_DIMS, 2), number_field(TENSOR_DATA_TYPE, 28),
                  number_field(TENSOR_INT32_DATA, 12), number_field(TENSOR_INT32_DATA, 63)));
    const fields graph = JOIN(narrow_constant("a", 27, 5, "\x48\xf8\xc1\x01"), listed,
                              node("y = Cast a to=1"), node("z = Cast b to=1"), outputs("y z"));
    tn_executable *executable = compile_file(model_file(28, graph), test_backends[_i]);
    test_assert_tensor(test_run(executable), "f32[5] 1 -0.125 7.5 -2 0.125");
    test_assert_tensor(tn_executable_output(executable, 1), "f32[2] 1 -28");
}
END_TEST

START_TEST(strings_are_sorted_and_hashed) {
    const fields graph =
        JOIN(node("words = Constant value_strings=hello,foo,hello,fo"),
             node("sorted _ y = Unique words"),
             node("z = com.microsoft:MurmurHash3 sorted positive=0"), outputs("y z"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_assert_tensor(test_run(executable), "i64[4] 2 1 2 0");
    test_assert_tensor(tn_executable_output(executable, 1),
                       "i32[3] 382126120 -156908512 613153351");
}
END_TEST

START_TEST(unsigned_numbers_pass_through_text) {
    const fields graph =
        JOIN(constant("x", "i64[1] -1"), node("most = Cast x to=13"), node("y = Cast most to=8"),
             node("back = Cast y to=13"), node("z = Equal back most"), outputs("y z"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    ck_assert_str_eq(((const tn_string *)tn_tensor_data(test_run(executable)))->data,
                     "18446744073709551615");
    test_assert_tensor(tn_executable_output(executable, 1), "bool[1] 1");
}
END_TEST

START_TEST(einsum_broadcasts_a_summed_length_that_only_the_run_tells) {
    const fields graph = JOIN(input("a", "f32[?,?]"), input("b", "f32[?,?]"),
                              node("y = Einsum a b equation=ij,jk"), outputs("y"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_set_input(executable, 1, "f32[2,1] 1 10");
    test_assert_tensor(run_with(executable, "f32[1,2] 2 3"), "f32[1,1] 32");
    test_assert_tensor(run_with(executable, "f32[2,1] 2 3"), "f32[2,1] 22 33");
}
END_TEST

START_TEST(small_log_probabilities_keep_their_digits) {
    static const char *const types[] = {"f32[1,2]", "f32[1,99]", "f64[1,2]"};
    for (size_t i = 0; i < TN_LENGTH(types); i++) {
        const fields graph =
            JOIN(input("s", test_format("%.3s[1,1]", types[i])),
                 constant("rest", test_format("%s 0", types[i])), constant("first", "i64[] 0"),
                 node("x = Concat s rest axis=1"), node("all = LogSoftmax x"),
                 node("best = Gather all first axis=1"), node("y = Cast best to=11"), outputs("y"));
        const tn_tensor *y = run_with(compile_file(model_file(13, graph), test_backends[_i]),
                                      test_format("%.3s[1,1] 40", types[i]));
        ck_assert_double_eq_tol(*(const double *)tn_tensor_data(y) / exp(-40), i == 1 ? -99 : -2,
                                1e-3);
    }
}
END_TEST

START_TEST(axes_that_turn_out_empty_mean_all) {
    const fields graph = JOIN(input("axes", "i64[?]"), constant("x", "f32[2,2] 1 2 3 4"),
                              node("y = ReduceSum x axes"), outputs("y"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    test_assert_tensor(run_with(executable, "i64[0]"), "f32[1,1] 10");
    test_assert_tensor(run_with(executable, "i64[1] 0"), "f32[1,2] 4 6");
}
END_TEST

START_TEST(random_numbers_change_until_the_state_is_reset) {
    const fields graph = JOIN(node("y = RandomUniform shape=64, low=2.0 high=3.0"), outputs("y"));
    tn_executable *executable = compile_file(model_file(13, graph), test_backends[_i]);
    uint32_t first[64];
    ASSERT_OK(tn_tensor_read(test_run(executable), first, sizeof first, &test_error));
    const float *second = tn_tensor_data(test_run(executable));
    ck_assert_mem_ne(first, second, sizeof first);
    for (size_t i = 0; i < TN_LENGTH(first); i++)
        ck_assert(second[i] >= 2 && second[i] <= 3);
    ASSERT_OK(tn_executable_reset_state(executable, &test_error));
    ck_assert_mem_eq(first, tn_tensor_data(test_run(executable)), sizeof first);
}
END_TEST

static tn_status count_elements(const tn_custom_call *call, tn_error *err) {
    (void)err;
    for (size_t i = 0; i < tn_value_count(call->outputs[0]); i++)
        ((int32_t *)call->outputs[0]->data)[i] = (int32_t)i;
    return TN_OK;
}

START_TEST(other_domains_reach_custom_operators) {
    const tn_custom_op op = {sizeof op, "com.example.Count", .run = count_elements};
    ASSERT_OK(tn_runtime_add_custom_op(test_runtime, &op, &test_error));
    const fields graph = JOIN(input("x", "f32[3]"), node("y = com.example:Count x"),
                              declared(GRAPH_OUTPUT, "y", "i32[3]"));
    test_assert_tensor(test_run(compile_file(model_file(13, graph), test_backends[_i])),
                       "i32[3] 0 1 2");
}
END_TEST

static fields packed_weights(const char *attributes) {
    /* A scale of 0.5, and codes that are 8 but for the first byte's 10 and 1. */
    const char *block =
        "u8[18] 0 56 26 136 136 136 136 136 136 136 136 136 136 136 136 136 136 136";
    return model_file(29, JOIN(initializer("w", tensor_proto(block)),
                               initializer("i", tensor_proto("i64[3] 0 1 16")),
                               node(test_format("all = DequantizePacked w %s", attributes)),
                               node("y = Gather all i axis=1"), outputs("y")));
}

START_TEST(packed_weights_are_decoded) {
    const fields file = packed_weights("format=gguf:q4_0 shape=1,32 output_dtype=10");
    test_assert_tensor(test_run(compile_file(file, test_backends[_i])), "f16[1,3] 1 0 -3.5");
}
END_TEST

START_TEST(packed_bytes_may_be_an_input) {
    static const char *const rows[][3] = {
        {"q4_0", "u8[18] 0 56 26 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", "f32[3] 1 -4 -3.5"},
        {"mxfp4", "u8[17] 128 243 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0", "f32[3] 3 1 -12"}};
    for (size_t i = 0; i < TN_LENGTH(rows); i++) {
        const fields graph =
            JOIN(input("w", "u8[?]"), constant("i", "i64[3] 0 1 16"),
                 node(test_format("all = DequantizePacked w format=gguf:%s shape=32,", rows[i][0])),
                 node("y = Gather all i"), outputs("y"));
        test_assert_tensor(
            run_with(compile_file(model_file(29, graph), test_backends[_i]), rows[i][1]),
            rows[i][2]);
    }
}
END_TEST

START_TEST(packed_weights_must_fit_a_known_format) {
    tn_model *model = NULL;
    ASSERT_FAILS(try_load(packed_weights("format=gguf:iq1_s shape=1,256"), &model),
                 TN_ERROR_UNSUPPORTED, "format \"gguf:iq1_s\" is not supported");
    ASSERT_FAILS(try_load(packed_weights("format=gguf:q8_0 shape=1,32"), &model), TN_ERROR_MODEL,
                 "whole blocks of q8_0");
    ASSERT_FAILS(try_load(packed_weights("format=gguf:q4_0 shape=2,16"), &model), TN_ERROR_MODEL,
                 "whole blocks of q4_0");
    ck_assert(try_load(packed_weights("format=gguf:q4_0 shape=2,32"), &model) != TN_OK);
}
END_TEST

TEST_SUITE(graphs) {
    test_add_for_each_backend(tests, packed_weights_are_decoded);
    tcase_add_test(tests, packed_weights_must_fit_a_known_format);
    test_add_for_each_backend(tests, an_input_may_be_the_output_and_change_size);
    test_add_for_each_backend(tests, a_model_runs_at_other_shapes_than_it_declares);
    test_add_for_each_backend(tests, branches_read_outer_values);
    test_add_for_each_backend(tests, a_declared_rank_serves_after_branches_of_two_ranks);
    test_add_for_each_backend(tests, a_loop_needs_no_inputs);
    test_add_for_each_backend(tests, a_loop_swaps_values_and_may_take_no_trips);
    test_add_for_each_backend(tests, a_loop_ends_on_its_condition_and_its_values_grow);
    test_add_for_each_backend(tests, a_loop_gives_its_counter_the_declared_rank);
    test_add_for_each_backend(tests, nodes_may_come_in_any_order);
    test_add_for_each_backend(tests, a_scan_follows_its_axes_and_directions);
    test_add_for_each_backend(tests, functions_pass_on_attributes_and_absent_inputs);
    test_add_for_each_backend(tests, integer_operators_see_stored_numbers);
    test_add_for_each_backend(tests, narrow_types_follow_their_values);
    test_add_for_each_backend(tests, packed_bytes_may_be_an_input);
    test_add_for_each_backend(tests, narrow_types_pass_through_control_flow);
    test_add_for_each_backend(tests, six_bit_floats_are_packed_only_as_raw_data);
    test_add_for_each_backend(tests, strings_are_sorted_and_hashed);
    test_add_for_each_backend(tests, unsigned_numbers_pass_through_text);
    test_add_for_each_backend(tests, einsum_broadcasts_a_summed_length_that_only_the_run_tells);
    test_add_for_each_backend(tests, small_log_probabilities_keep_their_digits);
    test_add_for_each_backend(tests, axes_that_turn_out_empty_mean_all);
    test_add_for_each_backend(tests, random_numbers_change_until_the_state_is_reset);
    test_add_for_each_backend(tests, other_domains_reach_custom_operators);
}
