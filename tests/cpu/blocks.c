/* Weights in blocks and in halves: what their bytes mean, and products with them. */
#include "cpu/agree.h"
#include "tenon/half.h"

#include <math.h>
#include <stdlib.h>

typedef struct block_type {
    tn_dtype dtype;
    size_t factors_at, factor_count;
    /* From the gguf package's reader, for the block of `fill_pattern`: the sum of (i + 1) * x[i].
     */
    double checksum;
} block_type;

static const block_type types[] = {
    {TN_Q4_0, 0, 1, -233.0},    {TN_Q4_1, 0, 2, 1727.0},      {TN_Q5_0, 0, 1, -449.5},
    {TN_Q5_1, 0, 2, 3190.5},    {TN_Q8_0, 0, 1, 1440.5},      {TN_Q8_1, 0, 2, 688.0},
    {TN_Q2_K, 80, 2, 314255.0}, {TN_Q3_K, 108, 1, 124489.5},  {TN_Q4_K, 0, 2, 3804511.5},
    {TN_Q5_K, 0, 2, 8298320.5}, {TN_Q6_K, 208, 1, 1032340.5}, {TN_IQ4_NL, 0, 1, -3091.0},
};

static size_t block_bytes(const block_type *type) {
    return tn_dtype_describe(type->dtype)->block_bytes;
}

static void set_factors(const block_type *type, uint8_t *block, float first, float second) {
    const uint16_t halves[] = {tn_f32_to_f16(first), tn_f32_to_f16(second)};
    memcpy(block + type->factors_at, halves, type->factor_count * sizeof *halves);
}

static void fill_pattern(const block_type *type, uint8_t *block) {
    for (size_t i = 0; i < block_bytes(type); i++)
        block[i] = (uint8_t)((i * i * 37 + i * 101 + 11) % 251);
    set_factors(type, block, 0.5F, -0.25F);
}

/* The weights are within about 1. */
static const tn_value *random_blocks(tn_builder *builder, const block_type *type, int64_t columns,
                                     int64_t depth) {
    const tn_type matrix = {type->dtype, .shape = {2, {columns, depth}}};
    const size_t size = (uint32_t)tn_shape_bytes(&matrix.shape, type->dtype);
    const float unit = block_bytes(type) > 36 ? 0x1p-21F : 0x1p-17F;
    uint8_t *bytes = test_keep(malloc(size), free);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)test_random();
    for (size_t i = 0; i < size; i += block_bytes(type))
        set_factors(type, bytes + i, unit * (float)test_random_in(-1000, 1000),
                    unit * (float)test_random_in(-1000, 1000));
    return tn_builder_constant(builder, "w", &matrix, bytes, size);
}

static const float *reals_of(const tn_tensor *tensor) {
    return tn_tensor_data(tensor);
}

static tn_model *first_row_of(tn_builder *builder, const tn_type *type, const void *data) {
    const size_t size = (size_t)tn_shape_bytes(&type->shape, type->dtype);
    const tn_value *table = tn_builder_constant(builder, "w", type, data, size);
    return test_finish(builder,
                       TEST_NODE(builder, GATHER, NULL, table, test_constant(builder, "i32[] 0")));
}

START_TEST(blocks_mean_what_gguf_says_and_survive_saving) {
    const block_type *type = &types[_i];
    const int64_t length = tn_dtype_describe(type->dtype)->block_elements;
    const char *path = test_temporary_path("model.json");
    uint8_t block[256];
    tn_model *loaded;
    fill_pattern(type, block);
    const tn_type row = {type->dtype, .shape = {2, {1, length}}};
    ASSERT_OK(tn_model_save(first_row_of(test_builder(), &row, block), path, &test_error));
    ASSERT_OK(tn_model_load(test_runtime, path, &loaded, &test_error));
    const float *reals =
        reals_of(test_run(test_compile(TEST_KEEP(model, loaded), "interpreter", NULL)));
    double checksum = 0;
    for (int64_t i = 0; i < length; i++)
        checksum += (double)(i + 1) * reals[i];
    ck_assert_double_eq(checksum, type->checksum);
}
END_TEST

/* Each run of 32 is whole steps of a scale of its own, so rounding it to bytes loses nothing. */
static void set_exact_input(tn_executable *executable, int rows, int64_t depth, uint64_t seed) {
    test_set_input(executable, 0, test_format("f32[%d,%d] 0", rows, (int)depth));
    float *x = tn_tensor_data(tn_executable_input(executable, 0));
    test_seed(seed);
    for (int64_t first = 0; first < rows * depth; first += 32) {
        const float scale = (float)test_random_in(0, 8) / 1024;
        const int64_t least = first % 96 ? -127 : 127; /* the largest sums that there can be */
        for (size_t i = 0; i < 32; i++)
            x[first + i] = scale * (float)test_random_in(least, 127);
        x[first + test_random() % 32] = scale * (test_random() % 2 ? 127.0F : -127.0F);
    }
}

static void check_products(const tn_model *model, int64_t depth) {
    static const int row_counts[] = {1, 3, 4, 17};
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    tn_executable *tuned[TEST_CPU_ISA_COUNT];
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++)
        tuned[i] = test_cpu_compile(model, test_cpu_isas[i], 2);
    for (size_t r = 0; r < TN_LENGTH(row_counts); r++) {
        set_exact_input(reference, row_counts[r], depth, r);
        const tn_tensor *expected = test_run(reference);
        for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
            if (!tuned[i])
                continue;
            set_exact_input(tuned[i], row_counts[r], depth, r);
            test_assert_same(test_run(tuned[i]), expected, 1e-4);
        }
    }
}

static const tn_mat_mul_attrs by_rows = {.transpose_b = true, .a_bits = 8};

/* With a bias, and a function for the epilogue. */
static const tn_model *layer_of(tn_builder *builder, const tn_value *weights) {
    const tn_value *x = test_input(builder, test_format("f32[?,%d]", (int)weights->shape.dims[1]));
    const tn_value *bias =
        test_constant(builder, test_format("f32[%d] random", (int)weights->shape.dims[0]));
    x = TEST_NODE(builder, MAT_MUL, &by_rows, x, weights, bias);
    return test_finish(builder, TEST_NODE(builder, LEAKY_RELU, NULL, x));
}

static const tn_model *layer_of_codes(const tn_type *type, const void *codes) {
    tn_builder *builder = test_builder();
    const size_t bytes = (size_t)tn_shape_bytes(&type->shape, type->dtype);
    return layer_of(builder, tn_builder_constant(builder, "w", type, codes, bytes));
}

START_TEST(block_products_agree) {
    const block_type *type = &types[_i / 2];
    const int64_t depth = _i % 2 ? 768 : tn_dtype_describe(type->dtype)->block_elements;
    tn_builder *builder = test_builder();
    check_products(layer_of(builder, random_blocks(builder, type, _i % 2 ? 37 : 1 + _i, depth)),
                   depth);
}
END_TEST

START_TEST(many_rows_and_columns_agree) {
    tn_builder *builder = test_builder();
    const tn_model *model = layer_of(builder, random_blocks(builder, &types[0], 300, 64));
    tn_executable *reference = test_compile(model, "interpreter", NULL);
    tn_executable *tuned = test_compile(model, "cpu:threads=2", NULL);
    set_exact_input(reference, 275, 64, 0);
    set_exact_input(tuned, 275, 64, 0);
    test_assert_same(test_run(tuned), test_run(reference), 1e-4);
}
END_TEST

/* As MatMulNBits has them. */
START_TEST(scales_and_zero_points_agree) {
    enum {
        COLUMNS = 19,
        DEPTH = 192
    };
    const int bits = 2 << _i % 3, block_size = _i / 3 % 2 ? 96 : 32;
    const bool has_own_zeros = _i / 6 % 2, fits_f16 = _i / 12;
    uint8_t codes[COLUMNS * DEPTH], zeros[COLUMNS * DEPTH / 32];
    float scales[TN_LENGTH(zeros)];
    for (size_t i = 0; i < sizeof codes; i++)
        codes[i] = (uint8_t)test_random();
    for (size_t i = 0; i < sizeof zeros; i++) {
        zeros[i] = (uint8_t)(has_own_zeros ? test_random() % (1 << bits) : 1U << (bits - 1));
        scales[i] = (float)test_random_in(-100, 100) / (float)((fits_f16 ? 128 : 99) << bits);
    }
    const tn_quantization quant = {scales, zeros, (size_t)COLUMNS * DEPTH / block_size,
                                   TN_U8,  1,     block_size};
    const tn_type type = {bits == 8   ? TN_U8
                          : bits == 4 ? TN_U4
                                      : TN_U2,
                          .shape = {2, {COLUMNS, DEPTH}}, &quant};
    check_products(layer_of_codes(&type, codes), DEPTH);
}
END_TEST

/* The first two stay coded on cpu, with a depth that is cut into pieces; the last is widened. */
START_TEST(two_bit_weights_take_a_float_input) {
    enum {
        COLUMNS = 76,
        DEPTH = 1200,
        BLOCK = 16
    };
    static uint8_t codes[COLUMNS * DEPTH / 4], zeros[COLUMNS * DEPTH / BLOCK];
    static float scales[TN_LENGTH(zeros)];
    for (size_t i = 0; i < sizeof codes; i++)
        codes[i] = (uint8_t)test_random();
    for (size_t i = 0; i < sizeof zeros; i++) {
        zeros[i] = (uint8_t)(test_random() % 4);
        scales[i] = (float)test_random_in(-100, 100) / 999;
    }
    const tn_mat_mul_attrs attrs = {.transpose_b = _i < 2};
    const tn_quantization quant = {scales, zeros, sizeof zeros, TN_U8, attrs.transpose_b, BLOCK};
    const tn_shape shape = {2, {_i < 2 ? COLUMNS : DEPTH, _i < 2 ? DEPTH : COLUMNS}};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("f32[%d,%d]", _i ? 9 : 1, DEPTH));
    const tn_value *weights = tn_builder_constant(
        builder, "w", &(tn_type){TN_U2, .shape = shape, &quant}, codes, sizeof codes);
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, MAT_MUL, &attrs, x, weights)), 1e-4);
}
END_TEST

/* What compiling adds, where the table of a lookup is also the weights of a product. */
static uint64_t packed_size(tn_builder *builder, const tn_value *table, bool is_tied) {
    const tn_value *x =
        is_tied ? TEST_NODE(builder, GATHER, NULL, table, test_input(builder, "i64[1]"))
                : test_input(builder, test_format("f32[1,%d]", (int)table->shape.dims[1]));
    const tn_mat_mul_attrs attrs = {.transpose_b = true, .a_bits = is_tied ? 0 : 8};
    const tn_model *model = test_finish(builder, TEST_NODE(builder, MAT_MUL, &attrs, x, table));
    uint64_t before, after;
    tn_runtime_memory(test_runtime, &before, NULL);
    test_compile(model, "cpu:threads=1", NULL);
    tn_runtime_memory(test_runtime, &after, NULL);
    return after - before;
}

START_TEST(blocks_are_packed_at_their_stored_size) {
    tn_builder *builder = test_builder();
    const tn_value *table = random_blocks(builder, &types[_i], 4096, 4096);
    const double stored = (double)tn_shape_bytes(&table->shape, table->dtype);
    ck_assert_double_lt((double)packed_size(builder, table, _i % 2), 1.06 * stored);
}
END_TEST

START_TEST(a_tied_float_embedding_is_read_from_its_packed_form) {
    static const char *const tables[] = {"f16[133,40]", "bf16[80,7]", "f32[261,33]", "f32[3,64]"};
    tn_builder *builder = test_builder();
    const tn_value *table = test_constant(builder, test_format("%s random", tables[_i]));
    const tn_value *ids = test_input(builder, "i64[?]");
    const tn_value *rows = TEST_NODE(builder, GATHER, NULL, table, ids);
    rows = _i < 2 ? TEST_NODE(builder, CAST, NULL, rows) : rows;
    tn_builder_output(builder, "rows", rows);
    const tn_mat_mul_attrs attrs = {.transpose_b = true};
    const tn_model *model = test_finish(builder, TEST_NODE(builder, MAT_MUL, &attrs, rows, table));
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *both[] = {test_cpu_compile(model, test_cpu_isas[i], 1),
                                 test_compile(model, "interpreter", NULL)};
        for (size_t j = 0; both[0] && j < 2; j++) {
            test_set_input(both[j], 0, test_format("i64[%d] 0", (int)table->shape.dims[0]));
            for (int64_t row = 0; row < table->shape.dims[0]; row++)
                ((int64_t *)tn_tensor_data(tn_executable_input(both[j], 0)))[row] = -1 - row;
            test_run(both[j]);
        }
        for (size_t j = 0; both[0] && j < 2; j++)
            test_assert_same(tn_executable_output(both[0], j), tn_executable_output(both[1], j),
                             j ? 1e-4 : 0);
    }
}
END_TEST

/* As TFLite has them: in blocks, or nibbles with a scale for each column or with just one. */
START_TEST(signed_weights_agree) {
    enum {
        COLUMNS = 21,
        DEPTH = 128
    };
    uint8_t codes[COLUMNS * DEPTH];
    float scales[COLUMNS * DEPTH / 32];
    for (size_t i = 0; i < sizeof codes; i++)
        codes[i] = (uint8_t)test_random();
    for (size_t i = 0; i < TN_LENGTH(scales); i++)
        scales[i] = (float)test_random_in(1, 100) / 9999;
    const tn_quantization in_blocks = {scales, .count = TN_LENGTH(scales), .axis = 1,
                                       .block_size = 32};
    const tn_quantization by_column = {scales, .count = _i == 2 ? COLUMNS : 1};
    const tn_type type = {_i ? TN_I4 : TN_I8, .shape = {2, {COLUMNS, DEPTH}},
                          _i < 2 ? &in_blocks : &by_column};
    check_products(layer_of_codes(&type, codes), DEPTH);
}
END_TEST

START_TEST(half_weights_agree) {
    static const int sizes[][3] = {{1, 5, 3}, {2, 700, 70}, {9, 33, 130}, {1, 64, 16}};
    const int *size = sizes[_i / 4];
    const tn_mat_mul_attrs attrs = {.transpose_b = _i / 2 % 2};
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, test_format("f32[%d,%d]", size[0], size[1]));
    const tn_value *weights = test_constant(
        builder, test_format("%s[%d,%d] random", _i % 2 ? "bf16" : "f16",
                             size[1 + attrs.transpose_b], size[2 - attrs.transpose_b]));
    test_cpu_agrees(test_finish(builder, TEST_NODE(builder, MAT_MUL, &attrs, x, weights)), 1e-4);
}
END_TEST

START_TEST(a_half_model_keeps_its_large_weights_small) {
    tn_builder *builder = test_builder();
    const tn_value *x = test_input(builder, "f16[2,256]");
    x = TEST_NODE(builder, MAT_MUL, NULL, x, test_constant(builder, "f16[256,4096] random"));
    const tn_model *model = test_finish(builder, x);
    uint64_t before, after;
    tn_runtime_memory(test_runtime, &before, NULL);
    tn_executable *tuned =
        test_compile(model, "cpu:threads=1", &(tn_compile_options){.no_fallback = true});
    tn_runtime_memory(test_runtime, &after, NULL);
    test_assert_agree(test_compile(model, "interpreter", NULL), tuned, 1e-3);
    ck_assert_uint_lt(after - before, (uint64_t)3 * 256 * 4096);
}
END_TEST

START_TEST(a_tied_embedding_is_read_from_its_packed_form) {
    tn_builder *builder = test_builder();
    const tn_value *table = random_blocks(builder, &types[_i], 21, 512);
    const tn_value *rows =
        TEST_NODE(builder, GATHER, NULL, table, test_constant(builder, "i64[4] 0 17 -1 6"));
    tn_builder_output(builder, "rows", rows);
    const tn_model *model =
        test_finish(builder, TEST_NODE(builder, MAT_MUL, &by_rows, rows, table));
    const tn_tensor *expected = test_run(test_compile(model, "interpreter", NULL));
    for (size_t i = 0; i < TEST_CPU_ISA_COUNT; i++) {
        tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[i], 1);
        if (tuned)
            test_assert_same(test_run(tuned), expected, 0);
    }
}
END_TEST

START_TEST(what_is_not_finite_stays_in_its_row) {
    tn_builder *builder = test_builder();
    const tn_model *model = layer_of(builder, random_blocks(builder, &types[0], 1, 64));
    tn_executable *tuned = test_cpu_compile(model, test_cpu_isas[_i], 1);
    for (int rows = 3; tuned && rows <= 4; rows++) {
        set_exact_input(tuned, rows, 64, 0);
        float *x = tn_tensor_data(tn_executable_input(tuned, 0));
        x[40] = NAN;
        x[2 * 64 + 3] = -INFINITY;
        const float *y = reals_of(test_run(tuned));
        ck_assert(isnan(y[0]) && isfinite(y[1]) && !isfinite(y[2]));
    }
}
END_TEST

START_TEST(weights_are_quantized_to_the_nearest_step) {
    const tn_type type = {_i ? TN_Q4_0 : TN_Q8_0, .shape = {2, {1, 96}}};
    const float step = _i ? 0.125F : 1.0F / 127;
    float weights[96] = {-1};
    uint8_t blocks[3 * 34];
    for (size_t i = 1; i < 64; i++)
        weights[i] = i == 40 ? 1 : (float)test_random_in(-870, 870) / 1000;
    ASSERT_OK(tn_quantize_weights(type.dtype, blocks, TN_F32, weights, 96, &test_error));
    const float *reals = reals_of(
        test_run(test_compile(first_row_of(test_builder(), &type, blocks), "interpreter", NULL)));
    for (size_t i = 0; i < 96; i++)
        ck_assert_float_eq_tol(reals[i], weights[i], i < 64 ? step / 2 + 0x1p-11F : 1e-30F);
    ASSERT_FAILS(tn_quantize_weights(type.dtype, blocks, TN_F32, weights, 40, &test_error),
                 TN_ERROR_ARGUMENT, "not whole blocks");
    weights[70] = NAN;
    ASSERT_FAILS(tn_quantize_weights(type.dtype, blocks, TN_F32, weights, 96, &test_error),
                 TN_ERROR_ARGUMENT, "cannot hold");
}
END_TEST

START_TEST(blocks_are_refused_elsewhere) {
    static const char *const messages[] = {"not a multiple of 32", "can be q4_0", "input 0 is q4_0",
                                           "output cannot be q4_0"};
    tn_builder *builder = test_builder();
    const tn_type type = {TN_Q4_0, .shape = {2, {_i ? 1 : 2, _i ? 32 : 16}}};
    const tn_value *value = _i == 1
                                ? tn_builder_input(builder, "x", &type)
                                : tn_builder_constant(builder, "w", &type, (uint8_t[18]){0}, 18);
    if (_i == 2)
        tn_builder_node(builder, &(tn_node_spec){sizeof(tn_node_spec), TN_OP_TRANSPOSE,
                                                 .inputs = &value, .input_count = 1});
    tn_builder_output(builder, NULL, value);
    ASSERT_FAILS(tn_builder_status(builder, &test_error), TN_ERROR_MODEL, messages[_i]);
}
END_TEST

TEST_SUITE(blocks) {
    tcase_add_loop_test(tests, blocks_mean_what_gguf_says_and_survive_saving, 0, TN_LENGTH(types));
    tcase_add_loop_test(tests, block_products_agree, 0, 2 * TN_LENGTH(types));
    tcase_add_test(tests, many_rows_and_columns_agree);
    tcase_add_loop_test(tests, scales_and_zero_points_agree, 0, 24);
    tcase_add_loop_test(tests, two_bit_weights_take_a_float_input, 0, 3);
    tcase_add_loop_test(tests, blocks_are_packed_at_their_stored_size, 0, TN_LENGTH(types));
    tcase_add_loop_test(tests, a_tied_float_embedding_is_read_from_its_packed_form, 0, 4);
    tcase_add_loop_test(tests, signed_weights_agree, 0, 4);
    tcase_add_loop_test(tests, half_weights_agree, 0, 16);
    tcase_add_test(tests, a_half_model_keeps_its_large_weights_small);
    tcase_add_loop_test(tests, a_tied_embedding_is_read_from_its_packed_form, 0, TN_LENGTH(types));
    tcase_add_loop_test(tests, what_is_not_finite_stays_in_its_row, 0, TEST_CPU_ISA_COUNT);
    tcase_add_loop_test(tests, weights_are_quantized_to_the_nearest_step, 0, 2);
    tcase_add_loop_test(tests, blocks_are_refused_elsewhere, 0, 4);
}
