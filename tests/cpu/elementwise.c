/* The cpu backend's element-wise kernels and their fusion, against the interpreter. */
#include "cpu/shapes.h"

#include <math.h>

static const tn_value *add_node(tn_builder *builder, tn_op op, const tn_value *a,
                                const tn_value *b) {
    return test_add_node(builder, op, NULL, NULL, (const tn_value *[]){a, b}, b ? 2 : 1);
}

/* Takes operands from anywhere among the values so far. */
static const tn_value *any_node(tn_builder *builder, const tn_value *const *values, size_t count) {
    const tn_value *a = values[count - 1 - test_random() % 2];
    const tn_value *b = values[test_random() % count], *c = values[test_random() % count];
    switch (test_random() % 8) {
    case 0:
        return add_node(builder, (tn_op)ONE_OF(TN_OP_NEG, TN_OP_ABS, TN_OP_RELU, TN_OP_SIGN), a,
                        NULL);
    case 1:
        return TEST_NODE(builder, SELECT, NULL, TEST_NODE(builder, LESS, NULL, a, b), c, a);
    case 2:
        return TEST_NODE(builder, ADD_N, NULL, a, b, c);
    case 3:
        return TEST_NODE(builder, SUB, &(tn_arithmetic_attrs){TN_ACTIVATION_RELU1}, b, a);
    default:
        return add_node(
            builder, (tn_op)ONE_OF(TN_OP_ADD, TN_OP_MUL, TN_OP_MAX, TN_OP_MIN, TN_OP_PRELU), a, b);
    }
}

START_TEST(fused_graphs_agree_to_the_bit) {
    for (int round = 0; round < 200; round++) {
        const tn_shape shape = test_any_shape((int)test_random_in(0, 4), 12000);
        tn_builder *builder = test_builder();
        const tn_value *values[48];
        size_t count = 0;
        for (; count < 4; count++) {
            const tn_shape own = count == 3 && round % 4 ? shape : test_broadcast_source(&shape);
            values[count] = test_input(builder, test_typed("f32", &own));
        }
        if (round % 2) /* a value of the region's own, which may be written over */
            values[3] =
                TEST_NODE(builder, TRANSPOSE, NULL, TEST_NODE(builder, TRANSPOSE, NULL, values[3]));
        for (const size_t end = count + (size_t)ONE_OF(1, 2, 3, 8, 40); count < end; count++)
            values[count] = any_node(builder, values, count);
        if (round % 3 == 0)
            tn_builder_output(builder, NULL, values[test_random() % count]);
        test_cpu_agrees(
            test_finish(builder, TEST_NODE(builder, TRANSPOSE, NULL, values[count - 1])), 0);
    }
}
END_TEST

START_TEST(a_reduction_takes_its_terms_as_they_are_made) {
    for (int round = 0; round < 80; round++) {
        tn_shape shape = test_any_shape((int)test_random_in(1, 4), 30000);
        if (round % 19 == 0)
            shape.dims[test_random() % (size_t)shape.rank] = 0;
        const tn_shape smaller = test_broadcast_source(&shape);
        const int64_t axes[] = {test_random_in(0, shape.rank - 1),
                                test_random_in(0, shape.rank - 1)};
        const char *dtype = round % 4 ? "f32" : "f64";
        tn_builder *builder = test_builder();
        const tn_value *sum =
            TEST_NODE(builder, ADD, NULL, test_input(builder, test_typed(dtype, &shape)),
                      test_input(builder, test_typed(dtype, &smaller)));
        if (round % 3 == 0)
            tn_builder_output(builder, NULL, sum);
        const tn_reduce_attrs attrs = {.kind = ONE_OF(TN_REDUCE_MEAN, TN_REDUCE_MAX)};
        const tn_value *listed = test_list(builder, axes, 2);
        test_cpu_agrees(
            test_finish(builder, TEST_NODE(builder, REDUCE, &attrs,
                                           TEST_NODE(builder, SQUARE, NULL, sum), listed)),
            1e-5);
    }
    const tn_pool_attrs global = {.kernel = TEST_INTS(5, 7), .kind = TN_POOL_AVERAGE};
    tn_builder *builder = test_builder();
    const tn_value *x = TEST_NODE(builder, RELU, NULL, test_input(builder, "f32[2,5,7,9]"));
    const tn_model *model = test_finish(builder, TEST_NODE(builder, POOL, &global, x));
    ck_assert_str_eq(test_cpu_kernels(model), "elementwise_reduce");
    test_cpu_agrees(model, 1e-6);
}
END_TEST

START_TEST(a_run_of_nodes_is_one_step) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f32[5,7,9]");
    const tn_value *scaled =
        TEST_NODE(builder, MUL, NULL, x, test_constant(builder, "f32[9] random"));
    const tn_value *gate = TEST_NODE(builder, SIGMOID, NULL, scaled);
    const tn_model *model = test_finish(builder, TEST_NODE(builder, MUL, NULL, gate, scaled));
    ck_assert_str_eq(test_cpu_kernels(model), "elementwise");
    test_cpu_agrees(model, 1e-6);
}
END_TEST

static const char *const special_numbers =
    "f32[24] nan inf -inf 0 -0 1 -1 0.5 -0.5 1.5 2.5 -2.5 1e-40 1e-30 -1e-30 3e38 -3e38 88.5 -100 "
    "8388609 -8388607.5 200000 3.14159274 2147483648";

static void assert_within_ulps(const tn_tensor *got, const tn_tensor *expected, size_t count,
                               const char *name) {
    const float *a = tn_tensor_data(got), *b = tn_tensor_data(expected);
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])) &&
            !(isfinite(b[i]) && fabsf(a[i] - b[i]) <= fabsf(b[i]) * 0x1p-21F + 2e-38F))
            ck_abort_msg("%s, element %zu: got %.9g, expected %.9g", name, i, a[i], b[i]);
}

static void check_function(tn_op op, const char *operand, const char *input) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_constant(builder, input);
    const tn_model *model = test_finish(
        builder, add_node(builder, op, x, operand ? test_constant(builder, operand) : NULL));
    const tn_tensor *expected = test_run(test_compile(model, "interpreter", NULL));
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i], 1);
        if (tuned)
            assert_within_ulps(test_run(tuned), expected, tn_value_count(x),
                               tn_op_describe(op)->name);
    }
}

START_TEST(functions_are_within_a_few_ulps) {
    static const struct {
        tn_op op;
        const char *operand;
    } functions[] = {
        {TN_OP_EXP},
        {TN_OP_LOG},
        {TN_OP_SIN},
        {TN_OP_COS},
        {TN_OP_TAN},
        {TN_OP_ASIN},
        {TN_OP_ACOS},
        {TN_OP_ATAN},
        {TN_OP_ERF},
        {TN_OP_SOFTPLUS},
        {TN_OP_SQRT},
        {TN_OP_RSQRT},
        {TN_OP_RECIPROCAL},
        {TN_OP_SQUARE},
        {TN_OP_SIGN},
        {TN_OP_FLOOR},
        {TN_OP_CEIL},
        {TN_OP_ROUND},
        {TN_OP_POW, "f32[] 2"},
        {TN_OP_POW, "f32[] 3"},
        {TN_OP_POW, "f32[] 0.5"},
        {TN_OP_POW, "f32[] -1"},
        {TN_OP_POW, "f32[] 0.3"},
        {TN_OP_POW, "f32[] -2.9"},
        {TN_OP_POW, "f32[] 7"},
        {TN_OP_DIV, "f32[] 3"},
        {TN_OP_FLOOR_DIV, "f32[] 0.3"},
        {TN_OP_MOD, "f32[] -0.7"},
        {TN_OP_REM, "f32[] 0.7"},
        {TN_OP_ATAN2, "f32[] -2"},
        {TN_OP_MAX, "f32[] nan"},
        {TN_OP_MIN, "f32[] 1"},
        {TN_OP_SQUARED_DIFFERENCE, "f32[] 1"},
    };
    const char *const inputs[] = {special_numbers, "f32[3001] random -0.01 0.01",
                                  "f32[3001] random -3 3", "f32[3001] random -90 90",
                                  "f32[3001] random -99000 99000"};
    for (size_t i = 0; i < TN_LENGTH(functions); i++)
        for (size_t j = 0; j < TN_LENGTH(inputs); j++)
            check_function(functions[i].op, functions[i].operand, inputs[j]);
}
END_TEST

static void add_outputs(tn_builder *builder, const tn_op *ops, size_t count, const tn_value *a,
                        const tn_value *b) {
    for (size_t i = 0; i < count; i++)
        tn_builder_output(
            builder, NULL,
            add_node(builder, ops[i], a, tn_op_describe(ops[i])->min_inputs == 2 ? b : NULL));
}

START_TEST(integers_and_bools_agree) {
    static const tn_op arithmetic[] = {TN_OP_ADD, TN_OP_SUB,  TN_OP_MUL, TN_OP_NEG,
                                       TN_OP_ABS, TN_OP_SIGN, TN_OP_DIV, TN_OP_FLOOR_DIV,
                                       TN_OP_MOD, TN_OP_REM};
    static const tn_op logic[] = {TN_OP_AND, TN_OP_OR,  TN_OP_XOR,   TN_OP_NOT,
                                  TN_OP_MAX, TN_OP_MIN, TN_OP_EQUAL, TN_OP_NOT_EQUAL};
    static const tn_op order[] = {TN_OP_LESS,          TN_OP_LESS_EQUAL, TN_OP_GREATER,
                                  TN_OP_GREATER_EQUAL, TN_OP_EQUAL,      TN_OP_NOT_EQUAL};
    static const tn_op rest[] = {TN_OP_SHIFT_LEFT, TN_OP_SHIFT_RIGHT, TN_OP_POW, TN_OP_SQUARE,
                                 TN_OP_SQUARED_DIFFERENCE};
    static const char *const dtypes[] = {"i64", "i32", "i16", "i8", "u32", "u16", "u8"};
    for (size_t round = 0; round < 2 * TN_LENGTH(dtypes); round++) {
        const char *dtype = dtypes[round / 2];
        const bool is_signed = dtype[0] == 'i';
        tn_builder *builder = test_builder();
        const tn_value *a = test_constant(builder, test_format("%s[7,41] random %s", dtype,
                                                               round % 2   ? ""
                                                               : is_signed ? "-9 9"
                                                                           : "0 9"));
        const tn_value *b = test_constant(
            builder, test_format("%s[7,1] %s", dtype,
                                 is_signed ? "-1 1 2 -3 7 -9 100" : "1 2 3 7 9 33 200"));
        const tn_value *flags = test_input(builder, "bool[7,41]"),
                       *real = test_constant(builder, special_numbers);
        add_outputs(builder, arithmetic, TN_LENGTH(arithmetic), a, b);
        add_outputs(builder, logic, TN_LENGTH(logic), a, b);
        add_outputs(builder, rest, TN_LENGTH(rest), a, b);
        if (strcmp(dtype, "u32") != 0)
            tn_builder_output(
                builder, NULL,
                TEST_NODE(builder, CLIP, (&(tn_clip_attrs){-2.5F, round % 2 ? 1e30F : 6}), a));
        add_outputs(builder, order, TN_LENGTH(order), a, b);
        add_outputs(builder, order, TN_LENGTH(order), real,
                    test_constant(builder, "f32[3,1] nan 0 1.5"));
        add_outputs(builder, logic, TN_LENGTH(logic), flags, test_input(builder, "bool[41]"));
        test_cpu_agrees(test_finish(builder, TEST_NODE(builder, SELECT, NULL, flags, a, b)), 0);
    }
}
END_TEST

START_TEST(casts_agree) {
    static const tn_dtype types[] = {TN_F32, TN_F64, TN_F16, TN_BF16, TN_I8,  TN_I16,
                                     TN_I32, TN_I64, TN_U8,  TN_U16,  TN_BOOL};
    const char *const inputs[] = {special_numbers,
                                  "f32[70] random -300 300",
                                  "f64[70] random -7e4 7e4",
                                  "f16[70] random -300 300",
                                  "bf16[70] random -1e10 1e10",
                                  "i8[70] random",
                                  "i16[70] random",
                                  "i32[70] random",
                                  "i64[70] random",
                                  "u8[70] random",
                                  "u16[70] random",
                                  "u32[70] random",
                                  "bool[70] random"};
    tn_builder *builder = test_builder();
    for (size_t i = 0; i < TN_LENGTH(inputs); i++) {
        const tn_value *x = test_constant(builder, inputs[i]);
        for (size_t j = 0; j < TN_LENGTH(types); j++) {
            const tn_dtype to = types[j];
            const bool rounds_twice =
                (x->dtype == TN_F64 && to == TN_F16) ||
                (to == TN_BF16 && x->dtype != TN_F32 && tn_dtype_size(x->dtype) > 2);
            if (to != x->dtype && !rounds_twice)
                tn_builder_output(builder, NULL, TEST_NODE(builder, CAST, &(tn_cast_attrs){to}, x));
        }
    }
    test_cpu_agrees(test_finish(builder, NULL), 0);
}
END_TEST

/* Each node of a fused run is rounded to its own type, so exact arithmetic gives the same bits. */
START_TEST(other_floats_agree) {
    static const tn_op exact[] = {
        TN_OP_ADD,  TN_OP_SUB,           TN_OP_MUL,    TN_OP_DIV,      TN_OP_MAX,   TN_OP_MIN,
        TN_OP_ABS,  TN_OP_NEG,           TN_OP_SIGN,   TN_OP_FLOOR,    TN_OP_CEIL,  TN_OP_ROUND,
        TN_OP_SQRT, TN_OP_RECIPROCAL,    TN_OP_SQUARE, TN_OP_RELU,     TN_OP_PRELU, TN_OP_REM,
        TN_OP_LESS, TN_OP_GREATER_EQUAL, TN_OP_EQUAL,  TN_OP_NOT_EQUAL};
    static const tn_op close[] = {TN_OP_EXP,
                                  TN_OP_LOG,
                                  TN_OP_TANH,
                                  TN_OP_SIGMOID,
                                  TN_OP_ERF,
                                  TN_OP_SIN,
                                  TN_OP_COS,
                                  TN_OP_SINH,
                                  TN_OP_COSH,
                                  TN_OP_ASINH,
                                  TN_OP_ACOSH,
                                  TN_OP_ATANH,
                                  TN_OP_POW,
                                  TN_OP_RSQRT,
                                  TN_OP_SOFTPLUS,
                                  TN_OP_SILU,
                                  TN_OP_HARD_SWISH,
                                  TN_OP_HARD_SIGMOID,
                                  TN_OP_LEAKY_RELU,
                                  TN_OP_ELU,
                                  TN_OP_GELU,
                                  TN_OP_MOD,
                                  TN_OP_SQUARED_DIFFERENCE};
    static const struct {
        const char *dtype;
        double tolerance;
    } types[] = {{"f64", 1e-15}, {"f16", 1e-3}, {"bf16", 8e-3}};
    for (size_t round = 0; round < 4 * TN_LENGTH(types); round++) {
        const char *dtype = types[round / 4].dtype;
        tn_builder *builder = test_builder();
        const tn_value *a = test_constant(
            builder, round & 2
                         ? test_format("%s[1203] random -8 8", dtype)
                         : test_format("%s[11] nan inf -inf 0 -0 1 -1 0.5 2.5 60000 -710", dtype));
        const tn_value *b = test_constant(builder, test_format("%s[3,1] -2 0.75 3", dtype));
        if (round % 2) {
            add_outputs(builder, close, TN_LENGTH(close), a, b);
        } else {
            add_outputs(builder, exact, TN_LENGTH(exact), a, b);
            const tn_value *sum =
                TEST_NODE(builder, ADD_N, NULL, TEST_NODE(builder, MUL, NULL, a, b), a, b);
            tn_builder_output(
                builder, NULL,
                TEST_NODE(
                    builder, SELECT, NULL, TEST_NODE(builder, GREATER, NULL, sum, a),
                    TEST_NODE(builder, SUB, &(tn_arithmetic_attrs){TN_ACTIVATION_RELU6}, sum, b),
                    a));
        }
        test_cpu_agrees(test_finish(builder, NULL), round % 2 ? types[round / 4].tolerance : 0);
    }
}
END_TEST

/* The tolerance above is absolute for small results, and so says little of them. */
START_TEST(f64_functions_keep_their_digits_at_the_ends_of_the_range) {
    static const struct {
        tn_op op;
        const char *input;
    } rows[] = {
        {TN_OP_EXP, "f64[999] random -708 709"},    {TN_OP_LOG, "f64[999] random 0 1e-310"},
        {TN_OP_LOG, "f64[999] random 0.999 1.001"}, {TN_OP_LOG, "f64[999] random 0 1e280"},
        {TN_OP_TANH, "f64[999] random -1e-9 1e-9"}, {TN_OP_SIGMOID, "f64[999] random -700 40"},
    };
    for (size_t r = 0; r < TN_LENGTH(rows); r++) {
        tn_builder *builder = test_builder();
        const tn_model *model = test_finish(
            builder, add_node(builder, rows[r].op, test_constant(builder, rows[r].input), NULL));
        const double *expected = tn_tensor_data(test_run(test_compile(model, "interpreter", NULL)));
        for (size_t isa = 0; isa < TEST_CPU_ISA_COUNT; isa++) {
            tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[isa], 1);
            const double *got = tuned ? tn_tensor_data(test_run(tuned)) : NULL;
            for (size_t i = 0; got && i < 999; i++)
                if (!(fabs(got[i] - expected[i]) <= fabs(expected[i]) * 0x1p-50))
                    ck_abort_msg("row %zu: got %.17g, expected %.17g", r, got[i], expected[i]);
        }
    }
}
END_TEST

START_TEST(spectra_and_f64_softmaxes_agree) {
    static const tn_op parts[] = {TN_OP_ABS, TN_OP_REAL, TN_OP_IMAG},
                       softmaxes[] = {TN_OP_SOFTMAX, TN_OP_LOG_SOFTMAX};
    static const char *const scores[] = {"f64[700,3] random -30 30", "f64[3,2100] random -800 800",
                                         "f64[3,2] nan 1 -inf 2 inf 0"};
    tn_builder *builder = test_builder();
    const tn_value *pairs =
        test_constant(builder, "f32[5,2] 3 -4 3e38 1e38 inf nan nan 1 3e-30 4e-30");
    add_outputs(builder, parts, TN_LENGTH(parts),
                TEST_NODE(builder, BITCAST, &(tn_cast_attrs){TN_C64}, pairs), NULL);
    for (size_t i = 0; i < TN_LENGTH(scores); i++)
        add_outputs(builder, softmaxes, TN_LENGTH(softmaxes), test_constant(builder, scores[i]),
                    NULL);
    test_cpu_agrees(test_finish(builder, NULL), 1e-14);
}
END_TEST

START_TEST(a_computed_divisor_of_zero_is_refused) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "i32[3]");
    const tn_value *divisor = TEST_NODE(builder, SUB, NULL, x, test_constant(builder, "i32[] 2"));
    tn_executable *executable = test_cpu_compile(
        test_finish(builder, TEST_NODE(builder, DIV, NULL, x, divisor)), "baseline", 1);
    test_set_input(executable, 0, "i32[3] 4 3 1");
    test_assert_tensor(test_run(executable), "i32[3] 2 3 -1");
    test_set_input(executable, 0, "i32[3] 4 3 2");
    ASSERT_FAILS(tn_executable_run(executable, &test_error), TN_ERROR_ARGUMENT, "division by zero");
}
END_TEST

TEST_SUITE(elementwise) {
    tcase_add_test(tests, fused_graphs_agree_to_the_bit);
    tcase_add_test(tests, a_reduction_takes_its_terms_as_they_are_made);
    tcase_add_test(tests, spectra_and_f64_softmaxes_agree);
    tcase_add_test(tests, a_run_of_nodes_is_one_step);
    tcase_add_test(tests, functions_are_within_a_few_ulps);
    tcase_add_test(tests, integers_and_bools_agree);
    tcase_add_test(tests, casts_agree);
    tcase_add_test(tests, other_floats_agree);
    tcase_add_test(tests, f64_functions_keep_their_digits_at_the_ends_of_the_range);
    tcase_add_test(tests, a_computed_divisor_of_zero_is_refused);
}
