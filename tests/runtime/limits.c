/* Small models that ask for a great deal of time or memory. */
#include "base/platform/platform.h"
#include "base/poison.h"
#include "support/models.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define POOL(pooling)                                                                              \
    &(tn_pool_attrs) {                                                                             \
        TEST_INTS(100000), .kind = (pooling)                                                       \
    }

/* Each would take seconds or hours. */
static const test_case long_nodes[] = {
    {TN_OP_POOL, POOL(TN_POOL_MAX), {"f64[1,300000,1]"}},
    {TN_OP_POOL, POOL(TN_POOL_AVERAGE), {"i8[1,300000,1] {1@0}"}},
    {TN_OP_CONV, NULL, {"f32[1,2000000,1]", "f32[1,100000,1]"}},
    {TN_OP_CONV, &(tn_conv_attrs){.groups = 8}, {"f32[1,2,300000,8]", "f32[8,1,30000,1]"}},
    {TN_OP_LRN, &(tn_lrn_attrs){1000000, 1, 1, 1}, {"f32[1,1,1000000]"}},
    {TN_OP_CONV, NULL, {"i8[1,2000000,1] {1@0}", "i8[1,100000,1] {1@0}"}, {"i8[] {1@0}"}},
    {TN_OP_HASH_SIGNS, NULL, {"f32[1000,32]", "i32[300000,1]"}},
};

START_TEST(a_time_limit_stops_a_long_node) {
    const test_case *row = &long_nodes[_i / 2];
    tn_builder *b = test_builder();
    const tn_value *inputs[] = {test_input(b, row->inputs[0]),
                                row->inputs[1] ? test_input(b, row->inputs[1]) : NULL};
    const tn_value *y =
        test_add_node(b, row->op, row->attrs, row->outputs[0], inputs, inputs[1] ? 2 : 1);
    tn_executable *exe = test_compile(test_finish(b, y), test_backends[_i % 2], NULL);
    tn_executable_set_timeout(exe, 0.1);
    /* An error that came only after the node would not name it. */
    ASSERT_FAILS(tn_executable_run(exe, &test_error), TN_ERROR_TIMEOUT, "node 0");
}
END_TEST

/* Folding its constants takes many milliseconds. */
static tn_model *slow_to_fold(void) {
    tn_builder *b = test_builder();
    const tn_value *matrix = test_constant(b, "f32[700,700] 1");
    const tn_value *product = TEST_NODE(b, MAT_MUL, NULL, matrix, matrix);
    const tn_value *x = test_input(b, "f32[?,700]");
    const tn_value *y = TEST_NODE(b, MAT_MUL, NULL, x, product);
    return test_finish(b, TEST_NODE(b, MAT_MUL, NULL, y, test_constant(b, "f32[700,1] 1")));
}

START_TEST(a_time_limit_covers_compiling) {
    tn_executable *exe;
    ASSERT_FAILS(
        test_try_compile(slow_to_fold(), "cpu", &(tn_compile_options){.timeout = 1e-3}, &exe),
        TN_ERROR_TIMEOUT, "compiling passed its time limit");
}
END_TEST

START_TEST(a_time_limit_covers_a_trainers_compiling) {
    const tn_compile_options compile = {sizeof compile, .timeout = 1e-3};
    const tn_train_options options = {sizeof options, &compile, .last_layers = 1};
    const tn_examples examples = {&(const tn_tensor *){test_tensor("f32[1,700] 1")}, 1,
                                  test_tensor("f32[1,1] 1")};
    tn_trainer *trainer;
    tn_status status = tn_trainer_create(slow_to_fold(), &options, &trainer, &test_error);
    if (status == TN_OK)
        status = tn_trainer_step(trainer, &examples, NULL, &test_error);
    tn_trainer_release(trainer);
    ASSERT_FAILS(status, TN_ERROR_TIMEOUT, "compiling passed its time limit");
}
END_TEST

START_TEST(memory_is_limited_to_the_machines) {
    const tn_type type = {TN_U8, .shape = {1, {(int64_t)tn_machine_memory() + 1}}};
    tn_tensor *tensor;
    if (!TEST_IS_32_BIT)
        ASSERT_FAILS(tn_tensor_create(test_runtime, &type, &tensor, &test_error), TN_ERROR_MEMORY,
                     "memory limit");
}
END_TEST

START_TEST(a_vast_tensor_of_zeros_takes_no_pages_until_it_is_used) {
    const int64_t size = (128 << 20) + 5;
    const long before = test_count_pages().resident;
    tn_runtime *runtime;
    tn_tensor *tensor;
    ASSERT_OK(tn_runtime_create(NULL, &runtime, &test_error));
    ASSERT_OK(
        tn_tensor_create(runtime, &(tn_type){TN_U8, .shape = {1, {size}}}, &tensor, &test_error));
    if (!TN_POISONS)
        ck_assert_int_lt(test_count_pages().resident - before,
                         size / 4 / test_count_pages().page_size);
    const uint8_t *data = tn_tensor_data(tensor);
    ck_assert(data[0] == 0 && memcmp(data, data + 1, (size_t)size - 1) == 0);
    tn_tensor_release(tensor);
    tn_runtime_release(runtime);
}
END_TEST

#define RESIZE(how)                                                                                \
    &(tn_resize_attrs) {                                                                           \
        .mode = (how), .axes = TEST_INTS(1)                                                        \
    }

/* Each would need tables of hundreds of megabytes. */
static const test_case vast_nodes[] = {
    {TN_OP_PAD, &(tn_pad_attrs){TN_PAD_EDGE}, {"f32[2]", "const i64[1,2] 0 30000000"}},
    {TN_OP_RESIZE, RESIZE(TN_RESIZE_NEAREST), {"f32[1,2]", "const i64[1] 30000000"}},
    {TN_OP_RESIZE, RESIZE(TN_RESIZE_CUBIC), {"f32[1,4]", "const i64[1] 10000000"}},
    {TN_OP_RESIZE, RESIZE(TN_RESIZE_LINEAR), {"u8[1,2]", "const i64[1] 10000000"}},
    {TN_OP_DFT, &(tn_dft_attrs){.axis = 1}, {"f32[1,4,1]", "const i64[] 3000017"}},
    {TN_OP_CONV, NULL, {"f32[1,4,6000000,1]", "f32[4,2,3000000,1]"}},
    {TN_OP_MAT_MUL_INTEGER, NULL, {"u8[1,2]", "u8[2,10000000]"}},
    {TN_OP_MAT_MUL, NULL, {"f32[1,2]", "f32[2,30000000]"}},
};

START_TEST(compiling_touches_nothing_as_large_as_the_values) {
    const test_case *row = &vast_nodes[_i / 2];
#ifdef __GLIBC__
    mallopt(M_PERTURB, 0); /* Meson has malloc fill what it returns */
#endif
    tn_runtime_release(test_runtime); /* whose allocator has no zeros but by writing them */
    ASSERT_OK(tn_runtime_create(NULL, &test_runtime, &test_error));
    tn_builder *b = test_builder();
    const bool is_constant = strncmp(row->inputs[1], "const ", 6) == 0;
    const tn_value *x = test_input(b, row->inputs[0]);
    const tn_value *inputs[] = {x, is_constant ? test_constant(b, row->inputs[1] + 6)
                                               : test_input(b, row->inputs[1])};
    const tn_value *y = test_add_node(b, row->op, row->attrs, NULL, inputs, 2);
    if (row->op == TN_OP_MAT_MUL) /* which a pass would like to make a bias */
        y = TEST_NODE(b, ADD, NULL, y, test_constant(b, "f32[] 1"));
    const tn_model *model = test_finish(b, y);
    const long before = test_count_pages().resident;
    test_compile(model, test_backends[_i % 2], NULL);
    if (!TN_POISONS)
        ck_assert_int_lt(test_count_pages().resident - before,
                         (32 << 20) / test_count_pages().page_size);
}
END_TEST

TEST_SUITE(limits) {
    tcase_add_loop_test(tests, compiling_touches_nothing_as_large_as_the_values, 0,
                        2 * TN_LENGTH(vast_nodes));
    tcase_add_loop_test(tests, a_time_limit_stops_a_long_node, 0, 2 * TN_LENGTH(long_nodes));
    tcase_add_test(tests, a_time_limit_covers_compiling);
    tcase_add_test(tests, a_time_limit_covers_a_trainers_compiling);
    tcase_add_test(tests, memory_is_limited_to_the_machines);
    tcase_add_test(tests, a_vast_tensor_of_zeros_takes_no_pages_until_it_is_used);
}
