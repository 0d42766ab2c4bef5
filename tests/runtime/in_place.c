/* Updates in place. The probe is a backend for updates of vectors of f32, which counts the runs
 * in which it has to copy, and its reshapes. */
#include "support/models.h"
#include "tenon/plugin.h"

static int copies, reshapes;

static tn_status supports(void *host, const tn_node *node, tn_error *reason) {
    (void)host, (void)reason;
    return (node->op == TN_OP_UPDATE_SLICE || node->op == TN_OP_UPDATE_CACHE) &&
                   node->inputs[0]->dtype == TN_F32
               ? TN_OK
               : TN_ERROR_UNSUPPORTED;
}

static tn_status reshape(void *host, const tn_call *call, tn_needs *needs, tn_error *err) {
    (void)host, (void)call, (void)needs, (void)err;
    reshapes++;
    return TN_OK;
}

static tn_status run(void *host, const tn_call *call, tn_error *err) {
    (void)host, (void)err;
    for (size_t n = 0; n < call->region->node_count; n++) {
        const tn_node *node = call->region->nodes[n];
        const tn_value *x = tn_call_input(call, node, 0), *update = tn_call_input(call, node, 1);
        float *y = tn_call_output(call, node, 0)->data;
        if (y != x->data) {
            copies++;
            memcpy(y, x->data, tn_value_bytes(x));
        }
        memcpy(y + tn_value_integer(tn_call_input(call, node, 2), 0), update->data,
               tn_value_bytes(update));
    }
    return TN_OK;
}

static tn_status register_probes(const tn_host *host, tn_error *err) {
    static const tn_backend_api probe = {
        TN_BACKEND_API_HEADER, "probe",    .flags = TN_BACKEND_UPDATES_IN_PLACE,
        .supports = supports,  .run = run, .reshape = reshape};
    static const tn_backend_api older = {sizeof older,         1,         0, "older",
                                         .supports = supports, .run = run};
    const tn_status status = tn_plugin_register(host, &probe, err);
    return status == TN_OK ? tn_plugin_register(host, &older, err) : status;
}

static const char *const backends[] = {"probe", "older", "interpreter", "cpu"};

static tn_executable *compile(tn_builder *b, const tn_value *output, int backend) {
    copies = reshapes = 0;
    ASSERT_OK(tn_runtime_add_plugin(test_runtime, register_probes, &test_error));
    return test_compile(test_finish(b, output), backends[backend], NULL);
}

/* The probe copies only where it must, and a plugin for 1.0 copies at every update. */
static void assert_copies(int backend, int needed, int updates) {
    ck_assert_int_eq(copies, backend == 0 ? needed : backend == 1 ? updates : 0);
}

static const tn_value *read_variable(tn_builder *b, const tn_variable_attrs *variable) {
    return test_add_node(b, TN_OP_READ_VARIABLE, variable, NULL, NULL, 0);
}

static tn_variable_attrs add_variable(tn_builder *b, const char *type_text) {
    const tn_type type = test_type(type_text);
    return (tn_variable_attrs){tn_builder_variable(b, type_text, &type, NULL, 0)};
}

/* Of input 0 at the place that input 1 has. */
static const tn_value *add_update(tn_builder *b, const tn_value *x) {
    const tn_value *update = test_input(b, "f32[?]");
    return TEST_NODE(b, UPDATE_SLICE, NULL, x, update, test_input(b, "i32[1]"));
}

static const tn_tensor *step(tn_executable *exe, const char *update, int place) {
    const size_t first = tn_executable_input_count(exe) - 2;
    test_set_input(exe, first, update);
    test_set_input(exe, first + 1, test_format("i32[1] %d", place));
    return test_run(exe);
}

static tn_executable *compile_cache(int backend) {
    tn_builder *b = test_builder();
    const tn_variable_attrs cache = add_variable(b, "f32[4]");
    const tn_value *updated = add_update(b, read_variable(b, &cache));
    TEST_NODE(b, WRITE_VARIABLE, &cache, updated);
    return compile(b, TEST_NODE(b, NEG, NULL, updated), backend);
}

START_TEST(a_variable_is_updated_where_it_lies) {
    tn_executable *exe = compile_cache(_i);
    step(exe, "f32[1] 1", 0);
    step(exe, "f32[1] 2", 1);
    test_assert_tensor(step(exe, "f32[1] 3", 3), "f32[4] -1 -2 0 -3");
    assert_copies(_i, 0, 3);
    const size_t allocations = test_allocations();
    test_run(exe);
    ck_assert_uint_eq(test_allocations(), allocations);
    if (_i != 1)
        ck_assert_uint_eq(tn_executable_memory(exe, TN_MEMORY_DYNAMIC), TN_ALIGNMENT);
    ASSERT_OK(tn_executable_reset_state(exe, &test_error));
    test_assert_tensor(test_run(exe), "f32[4] 0 0 0 -3");
}
END_TEST

START_TEST(long_inputs_and_the_shortest_each_keep_a_plan) {
    tn_executable *exe = compile_cache(_i);
    for (int round = 0; round < 3; round++) {
        test_assert_tensor(step(exe, "f32[3] 1 2 3", 1),
                           round ? "f32[4] -9 -1 -2 -3" : "f32[4] 0 -1 -2 -3");
        test_assert_tensor(step(exe, "f32[1] 9", 0), "f32[4] -9 -1 -2 -3");
    }
    ck_assert_int_eq(reshapes, _i ? 0 : 2);
    step(exe, "f32[2] 5", 0);
    step(exe, "f32[4] 6", 0);
    test_assert_tensor(step(exe, "f32[1] 7", 2), "f32[4] -6 -6 -7 -6");
    ck_assert_int_eq(reshapes, _i ? 0 : 4);
}
END_TEST

/* By a later node, by another variable, and by a second read before the write. */
START_TEST(an_old_value_that_is_still_needed_is_kept) {
    const int backend = _i % 4, reader = _i / 4;
    tn_builder *b = test_builder();
    const tn_variable_attrs cache = add_variable(b, "f32[2]"), copy = add_variable(b, "f32[?]");
    const tn_value *old = read_variable(b, &cache);
    if (reader == 1)
        TEST_NODE(b, WRITE_VARIABLE, &copy, old);
    const tn_value *updated = add_update(b, reader == 1 ? read_variable(b, &cache) : old);
    if (reader > 0)
        old = read_variable(b, reader == 1 ? &copy : &cache);
    TEST_NODE(b, WRITE_VARIABLE, &cache, updated);
    tn_executable *exe = compile(b, TEST_NODE(b, SUB, NULL, updated, old), backend);
    test_assert_tensor(step(exe, "f32[1] 5", 1), "f32[2] 0 5");
    test_assert_tensor(step(exe, "f32[1] 7", 1), "f32[2] 0 2");
    assert_copies(backend, 2, 2);
}
END_TEST

/* A backend may make the Slice a view, or fuse the Neg into the Add. */
START_TEST(earlier_readers_see_the_old_value) {
    tn_builder *b = test_builder();
    const tn_variable_attrs cache = add_variable(b, "f32[4]");
    const tn_value *old = read_variable(b, &cache), *negated = TEST_NODE(b, NEG, NULL, old);
    const tn_value *head =
        TEST_NODE(b, SLICE, NULL, old, test_constant(b, "i32[1] 0"), test_constant(b, "i32[1] 3"));
    const tn_value *updated =
        add_update(b, TEST_NODE(b, UPDATE_SLICE, NULL, old, head, test_constant(b, "i32[1] 1")));
    TEST_NODE(b, WRITE_VARIABLE, &cache, updated);
    tn_executable *exe = compile(b, TEST_NODE(b, ADD, NULL, negated, updated), _i);
    step(exe, "f32[1] 1", 0);
    step(exe, "f32[1] 3", 0);
    test_assert_tensor(step(exe, "f32[1] 7", 0), "f32[4] 4 2 1 0");
    assert_copies(_i, 0, 6);
}
END_TEST

START_TEST(a_loop_copies_its_value_once) {
    tn_builder *b = test_builder();
    tn_while_attrs attrs = {0};
    for (int is_body = 0; is_body <= 1; is_body++) {
        tn_builder_open_graph(b, NULL);
        const tn_value *x = test_input(b, "f32[5]"), *i = test_input(b, "i32[1]");
        if (is_body)
            tn_builder_output(b, NULL,
                              TEST_NODE(b, UPDATE_SLICE, NULL, x, TEST_NODE(b, CAST, NULL, i), i));
        tn_builder_output(b, NULL,
                          is_body ? TEST_NODE(b, ADD, NULL, i, test_constant(b, "i32[] 1"))
                                  : TEST_NODE(b, LESS, NULL, i, test_constant(b, "i32[] 4")));
        *(is_body ? &attrs.body : &attrs.condition) = tn_builder_close_graph(b);
    }
    tn_value *const *results =
        TEST_NODE_WITH(b, WHILE, &attrs, 2, test_input(b, "f32[5]"), test_constant(b, "i32[1] 0"));
    tn_executable *exe = compile(b, results[0], _i);
    test_set_input(exe, 0, "f32[5] 9");
    test_assert_tensor(test_run(exe), "f32[5] 0 1 2 3 9");
    test_assert_tensor(tn_executable_input(exe, 0), "f32[5] 9");
    assert_copies(_i, 1, 4);
}
END_TEST

static tn_tensor *share(tn_executable *exe, const char *type, const char *contents) {
    tn_tensor *tensor = test_tensor(type);
    ASSERT_OK(tn_tensor_copy(tensor, test_tensor(contents), &test_error));
    ASSERT_OK(tn_executable_bind_input(exe, 0, tensor, &test_error));
    ASSERT_OK(tn_executable_bind_output(exe, 0, tensor, &test_error));
    return tensor;
}

START_TEST(an_input_that_is_an_output_too_is_updated_where_it_lies) {
    tn_builder *b = test_builder();
    const tn_value *first = TEST_NODE(b, UPDATE_SLICE, NULL, test_input(b, "f32[?]"),
                                      test_constant(b, "f32[1] 8"), test_constant(b, "i32[1] 0"));
    tn_executable *exe = compile(b, add_update(b, first), _i);
    test_set_input(exe, 0, "f32[3] 1 2 3");
    test_assert_tensor(step(exe, "f32[1] 5", 1), "f32[3] 8 5 3");
    test_assert_tensor(tn_executable_input(exe, 0), "f32[3] 1 2 3");
    copies = 0;
    const tn_tensor *cache = share(exe, "f32[?]", "f32[4] 1");
    step(exe, "f32[1] 5", 1);
    ck_assert_ptr_eq(step(exe, "f32[1] 6", 2), cache);
    test_assert_tensor(cache, "f32[4] 8 5 6 1");
    assert_copies(_i, 0, 4);
}
END_TEST

START_TEST(any_output_may_replace_an_input) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[?]");
    tn_executable *exe = compile(b, TEST_NODE(b, CONCAT, NULL, TEST_NODE(b, NEG, NULL, x), x), _i);
    const tn_tensor *both = share(exe, "f32[?]", "f32[1] 3");
    ASSERT_OK(tn_executable_prepare(exe, &test_error));
    test_run(exe);
    test_run(exe);
    test_assert_tensor(both, "f32[4] 3 -3 -3 3");
}
END_TEST

START_TEST(a_shared_cache_can_grow) {
    tn_builder *b = test_builder();
    const tn_value *cache = test_input(b, "f16[2,?,1]"), *x = test_input(b, "f32[2,1,1]");
    const tn_value *start = test_input(b, "i64[1]");
    const tn_value *end = TEST_NODE(b, ADD, NULL, start, test_constant(b, "i64[] 1"));
    tn_executable *exe = compile(b, TEST_NODE(b, UPDATE_CACHE, NULL, cache, x, start, end), _i);
    const tn_tensor *both = share(exe, "f16[2,?,1]", "f16[2,2,1] 0");
    for (int i = 0; i < 4; i++) {
        test_set_input(exe, 1, test_format("f32[2,1,1] %d %d", i + 1, i + 5));
        test_set_input(exe, 2, test_format("i64[1] %d", i));
        test_run(exe);
    }
    test_assert_tensor(both, "f16[2,4,1] 1 2 3 4 5 6 7 8");
}
END_TEST

static void count_region_nodes(void *count, const tn_placement *placed) {
    *(int *)count += placed->region >= 0;
}

/* As in a decoder from ONNX Runtime GenAI, whose mask tells where to write, and the least length.
 */
START_TEST(a_mask_that_grows_needs_no_new_plan) {
    tn_builder *b = test_builder();
    const tn_value *cache = test_input(b, "f32[?]"), *x = test_input(b, "f32[1]");
    const tn_value *mask = test_input(b, "i32[?]");
    const tn_value *start =
        TEST_NODE(b, REDUCE, NULL, TEST_NODE(b, CAST, &(tn_cast_attrs){TN_I64}, mask),
                  test_constant(b, "i64[1] 0"));
    tn_executable *exe = compile(b,
                                 TEST_NODE(b, UPDATE_CACHE, &(tn_update_cache_attrs){0}, cache, x,
                                           start, TEST_NODE(b, SHAPE, NULL, mask)),
                                 _i);
    int in_regions = 0;
    tn_executable_list_placements(exe, count_region_nodes, &in_regions);
    ck_assert_int_eq(in_regions, 1);
    const tn_tensor *both = share(exe, "f32[?]", "f32[6] 0");
    for (int i = 0; i < 6; i++) {
        test_set_input(exe, 1, test_format("f32[1] %d", i + 1));
        test_set_input(exe, 2, test_format("i32[%d] 1", i));
        reshapes = 0;
        test_run(exe);
        ck_assert(i < 2 || reshapes == 0); /* each of the two frames is planned once */
    }
    test_assert_tensor(both, "f32[6] 1 2 3 4 5 6");
}
END_TEST

START_TEST(two_outputs_cannot_share_a_tensor) {
    tn_builder *b = test_builder();
    const tn_value *x = test_input(b, "f32[1]");
    tn_builder_output(b, NULL, TEST_NODE(b, ABS, NULL, x));
    tn_executable *exe = compile(b, TEST_NODE(b, NEG, NULL, x), 0);
    ASSERT_FAILS(tn_executable_bind_output(exe, 1, share(exe, "f32[1]", "f32[1] 0"), &test_error),
                 TN_ERROR_ARGUMENT, "two outputs cannot share");
}
END_TEST

TEST_SUITE(in_place) {
    const int count = TN_LENGTH(backends);
    tcase_add_test(tests, two_outputs_cannot_share_a_tensor);
    tcase_add_loop_test(tests, a_variable_is_updated_where_it_lies, 0, count);
    tcase_add_loop_test(tests, long_inputs_and_the_shortest_each_keep_a_plan, 0, count);
    tcase_add_loop_test(tests, an_old_value_that_is_still_needed_is_kept, 0, 3 * count);
    tcase_add_loop_test(tests, earlier_readers_see_the_old_value, 0, count);
    tcase_add_loop_test(tests, a_loop_copies_its_value_once, 0, count);
    tcase_add_loop_test(tests, an_input_that_is_an_output_too_is_updated_where_it_lies, 0, count);
    tcase_add_loop_test(tests, any_output_may_replace_an_input, 0, count);
    tcase_add_loop_test(tests, a_shared_cache_can_grow, 0, count);
    tcase_add_loop_test(tests, a_mask_that_grows_needs_no_new_plan, 0, count);
}
