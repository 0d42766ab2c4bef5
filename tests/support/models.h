/* Small models for tests. Everything returned here lasts until the test ends, and any failure that
 * is not asked for fails the test.
 *
 * A tensor is written as text: its type, its shape, any quantization, then its stored elements.
 *
 *     "f32[2,2] 1 -2.5 nan inf"      "i64[] 3"       "f32[?,4]"  (partial; "f32[*]": any rank)
 *     "i8[3] {0.5@-1} 4 5 6"         scale 0.5, zero point -1
 *     "i8[2,1] {axis=0 1 2} 1 1"     a scale for each row; "block=32" makes blocks along the axis
 *     "f32[8,16] random"             seeded: floats in -1..1, integers over their whole range
 *     "i32[16] random -500 500"      within bounds
 *     "f32[4] 7"                     one element fills the tensor
 *     "const f32[2] 1 2"             as a node's input: a constant rather than a graph input
 */
#ifndef TENON_TESTS_MODELS_H
#define TENON_TESTS_MODELS_H

#include "support/support.h"

tn_type test_type(const char *text);
tn_tensor *test_tensor(const char *text);

/* As "random" does. `bounds` is NULL, or the lowest and the highest number. */
void test_fill_random(tn_tensor *tensor, const double *bounds);

/* Type and shape must match, and integers too. Floats need |got - expected| <= tolerance *
 * (1 + |expected|), with NaN equal to NaN. */
void test_assert_same(const tn_tensor *got, const tn_tensor *expected, double tolerance);
void test_assert_tensor(const tn_tensor *got, const char *expected); /* tolerance 1e-5 */

/* ---- Building and running graphs ---- */

tn_builder *test_builder(void);
const tn_value *test_input(tn_builder *builder, const char *type);
const tn_value *test_constant(tn_builder *builder, const char *tensor);

/* Adds a node; `output` is NULL or the type of its first output. Returns that output. */
const tn_value *test_add_node(tn_builder *builder, tn_op op, const void *attrs, const char *output,
                              const tn_value *const *inputs, size_t input_count);
#define TEST_NODE(builder, OP, attrs, ...) TEST_NODE_AS(builder, OP, attrs, NULL, __VA_ARGS__)
#define TEST_NODE_AS(builder, OP, attrs, output, ...)                                              \
    test_add_node(builder, TN_OP_##OP, attrs, output, (const tn_value *[]){__VA_ARGS__},           \
                  TN_LENGTH(((const tn_value *[]){__VA_ARGS__})))

/* An attribute's list: .strides = TEST_INTS(2, 2). */
#define TEST_INTS(...)                                                                             \
    { (const int64_t[]){__VA_ARGS__}, TN_LENGTH(((const int64_t[]){__VA_ARGS__})) }

/* Adds `output`, unless it is NULL, and finishes the model. */
tn_model *test_finish(tn_builder *builder, const tn_value *output);

tn_backend *test_backend(const char *spec);

/* Adds a test that runs once for each of test_backends[_i]. */
extern const char *const test_backends[2];
void test_add_for_each_backend(TCase *tests, const TTest *test);

/* Adds a node with any number of outputs, and returns them. */
tn_value *const *test_add_node_with(tn_builder *builder, tn_op op, const void *attrs,
                                    size_t output_count, const tn_value *const *inputs,
                                    size_t input_count);
#define TEST_NODE_WITH(builder, OP, attrs, output_count, ...)                                      \
    test_add_node_with(builder, TN_OP_##OP, attrs, output_count,                                   \
                       (const tn_value *[]){__VA_ARGS__},                                          \
                       TN_LENGTH(((const tn_value *[]){__VA_ARGS__})))

/* Compiles for one backend, such as "cpu:threads=2". `options` may be NULL, and needs no size. */
tn_executable *test_compile(const tn_model *model, const char *backend,
                            const tn_compile_options *options);
tn_status test_try_compile(const tn_model *model, const char *backend,
                           const tn_compile_options *options, tn_executable **executable);

void test_set_input(tn_executable *executable, size_t index, const char *tensor);

/* Runs, and returns output 0. */
const tn_tensor *test_run(tn_executable *executable);

/* Runs both on the same seeded random inputs, of the shapes that `a` has now, and compares. */
void test_assert_agree(tn_executable *a, tn_executable *b, double tolerance);

/* ---- One node ---- */

typedef struct test_case {
    tn_op op;
    const void *attrs;      /* NULL for the defaults */
    const char *inputs[26]; /* "" for one that is absent */
    const char *outputs[4]; /* their quantization is declared to the node */
    tn_rounding rounding;
    double tolerance;  /* 0 means 1e-5 */
    const char *error; /* if set, building or running must fail with this in the message */
} test_case;

/* Runs the case on `interpreter` and on `cpu`: as written, and with the inputs' dimensions, then
 * their ranks, hidden until the run. */
void test_check_case(const test_case *row);

#endif
