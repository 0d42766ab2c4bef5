/* The softmaxes and the norms against the interpreter. */
#include "cpu/agree.h"

static const int lengths[] = {1, 2, 3, 7, 8, 9, 12, 13, 24, 25, 33, 64, 100, 2100};

static int any_length(void) {
    return lengths[test_random() % TN_LENGTH(lengths)];
}

/* A result that can be overwritten, and is not centred on zero. */
static const tn_value *temporary(tn_builder *builder, const char *type) {
    return TEST_NODE(builder, EXP, NULL, test_input(builder, type));
}

START_TEST(softmaxes_agree) {
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const int inner = _i % 3 ? 1 : (int)test_random_in(2, 19);
    const tn_value *x = temporary(
        builder, test_format("f32[%d,%d,%d]", (int)test_random_in(1, 21), any_length(), inner));
    const tn_softmax_attrs attrs = {1, _i % 5 ? 1 : -7.5F};
    const tn_op op = _i % 2 ? TN_OP_SOFTMAX : TN_OP_LOG_SOFTMAX;
    test_cpu_agrees(test_finish(builder, test_add_node(builder, op, &attrs, NULL, &x, 1)), 5e-6);
}
END_TEST

START_TEST(norms_agree) {
    static const tn_op ops[] = {TN_OP_LAYER_NORM, TN_OP_RMS_NORM, TN_OP_L2_NORM};
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const char *row = test_format("%d,%d", any_length(), _i % 2 ? 1 : (int)test_random_in(2, 11));
    const tn_value *inputs[3] = {
        temporary(builder, test_format("f32[%d,%s]", (int)test_random_in(1, 11), row))};
    for (size_t i = 1; i < 3; i++)
        inputs[i] =
            test_constant(builder, test_format("f32[%s] random", test_random() % 3 ? row : ""));
    const tn_op op = ops[_i % 3];
    const size_t count = op == TN_OP_L2_NORM ? 1 : (size_t)test_random_in(1, 3);
    const tn_value *y = test_add_node(builder, op, &(tn_norm_attrs){1, 1e-3F}, NULL, inputs, count);
    test_cpu_agrees(test_finish(builder, y), 1e-5);
}
END_TEST

/* Scales for each channel of channels-first data, among others, and rows beyond the first cache. */
START_TEST(norms_with_broadcast_parameters_agree) {
    static const char *const shapes[] = {"3,1,1", "3,2,1", "2,1", "2,1,1,1", "1"};
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const int length = _i % 4 ? any_length() : 5003;
    const tn_value *inputs[3] = {temporary(builder, test_format("f32[2,3,2,%d]", length))};
    for (size_t i = 1; i < 3; i++) {
        const size_t choice = test_random() % (TN_LENGTH(shapes) + 1);
        const char *dims = choice < TN_LENGTH(shapes) ? shapes[choice] : test_format("%d", length);
        inputs[i] = test_constant(builder, test_format("f32[%s] random", dims));
    }
    const tn_value *y = test_add_node(builder, _i % 3 ? TN_OP_LAYER_NORM : TN_OP_RMS_NORM,
                                      &(tn_norm_attrs){2, 1e-3F}, NULL, inputs, 3);
    test_cpu_agrees(test_finish(builder, y), 1e-5);
}
END_TEST

START_TEST(group_norms_agree) {
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const int groups = (int)test_random_in(0, 4);
    const int channels = (groups ? groups : 1) * (int)test_random_in(1, 20);
    const tn_value *inputs[] = {
        temporary(builder, test_format("f32[2,%d,3,%d]", any_length(), channels)),
        test_constant(builder, test_format("f32[%d] random", _i % 3 ? channels : 1)),
        test_constant(builder, test_format("f32[%d] random", _i % 4 ? channels : 1)),
    };
    const tn_value *y =
        test_add_node(builder, TN_OP_GROUP_NORM, &(tn_group_norm_attrs){groups, 1e-3F}, NULL,
                      inputs, (size_t)test_random_in(1, 3));
    test_cpu_agrees(test_finish(builder, _i % 2 ? TEST_NODE(builder, SILU, NULL, y) : y), 1e-5);
}
END_TEST

START_TEST(local_response_norms_agree) {
    static const float betas[] = {0.5F, 0.75F, 1.3F};
    test_seed((uint64_t)_i);
    tn_builder *builder = test_builder();
    const tn_value *x = temporary(builder, test_format("f32[2,3,%d]", any_length()));
    const tn_lrn_attrs attrs = {test_random_in(1, 12), 2, 0.3F, betas[_i % 3]};
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, LRN, &attrs, x)), 1e-5);
}
END_TEST

START_TEST(extreme_numbers_agree) {
    static const tn_op ops[] = {TN_OP_SOFTMAX, TN_OP_LOG_SOFTMAX, TN_OP_LAYER_NORM, TN_OP_RMS_NORM,
                                TN_OP_L2_NORM};
    static const char *const rows[] = {
        "1 nan 2", "1 inf 2", "1 -inf 2", "-inf -inf -inf", "1e30 -1e30 3e30", "0 0 0",
    };
    const char *row = rows[_i / TN_LENGTH(ops)];
    for (int copies = 1; copies <= 11; copies += 10) {
        const char *text = test_format("f32[4,%d]", 3 * copies);
        for (int i = 0; i < 4 * copies; i++)
            text = test_format("%s %s", text, row);
        tn_builder *builder = test_builder();
        const tn_value *x = test_input(builder, test_format("f32[4,%d]", 3 * copies));
        const tn_model *model = test_finish(
            builder, test_add_node(builder, ops[_i % TN_LENGTH(ops)], NULL, NULL, &x, 1));
        tn_executable *reference = test_compile(model, "interpreter", NULL);
        test_set_input(reference, 0, text);
        for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
            tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[isa], 1);
            if (!tuned)
                continue;
            test_set_input(tuned, 0, text);
            test_assert_same(test_run(tuned), test_run(reference), 1e-5);
        }
    }
}
END_TEST

TEST_SUITE(norms) {
    tcase_add_loop_test(tests, softmaxes_agree, 0, 60);
    tcase_add_loop_test(tests, norms_agree, 0, 48);
    tcase_add_loop_test(tests, norms_with_broadcast_parameters_agree, 0, 24);
    tcase_add_loop_test(tests, group_norms_agree, 0, 20);
    tcase_add_loop_test(tests, local_response_norms_agree, 0, 15);
    tcase_add_loop_test(tests, extreme_numbers_agree, 0, 30);
}
