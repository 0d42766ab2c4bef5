/* The quantized operators of the com.microsoft domain. Most are spelled as a float operator between
 * Dequantize and Quantize, which the passes fuse. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

/* The tensor at this input, whose scale and zero point follow it. */
static tn_value *real_input(const tn_onnx_node *n, size_t index, int64_t axis) {
    const tn_onnx_scaling scaling = {tn_onnx_required(n, index + 1), tn_onnx_optional(n, index + 2),
                                     axis};
    return tn_onnx_dequantize(n, tn_onnx_required(n, index), scaling, TN_F32);
}

/* Quantizes the result by the scale at this input and the zero point that follows it. */
static void store(tn_onnx_node *n, tn_value *y, size_t index) {
    const tn_onnx_scaling scaling = {tn_onnx_required(n, index), tn_onnx_optional(n, index + 1)};
    n->out[0] = tn_onnx_quantize(n, y, scaling, n->in[scaling.zero_point ? index + 1 : 0]->dtype);
}

static void lower_binary(tn_onnx_node *n) {
    store(n, tn_onnx_apply(n->e, (tn_op)n->variant, real_input(n, 0, 1), real_input(n, 3, 1)), 6);
}

static void lower_sigmoid(tn_onnx_node *n) {
    store(n, UNARY(n->e, SIGMOID, real_input(n, 0, 1)), 3);
}

static void lower_leaky_relu(tn_onnx_node *n) {
    const tn_leaky_relu_attrs attrs = {tn_onnx_float(n, "alpha", 0.01F)};
    store(n, TN_EMIT(n->e, LEAKY_RELU, &attrs, real_input(n, 0, 1)), 3);
}

static void lower_softmax(tn_onnx_node *n) {
    store(n,
          tn_onnx_softmax(n->e, TN_OP_SOFTMAX, real_input(n, 0, 1), tn_onnx_axis(n, "axis", -1),
                          tn_onnx_int(n, "opset", 13)),
          3);
}

static tn_value *pooled_input(const tn_onnx_node *n) {
    if (tn_onnx_flag(n, "channels_last", false))
        tn_onnx_unsupported(n, "channels_last is not supported");
    return real_input(n, 0, 1);
}

static void lower_average_pool(tn_onnx_node *n) {
    store(n, tn_onnx_average_pool(n, pooled_input(n)), 3);
}

static void lower_global_average_pool(tn_onnx_node *n) {
    tn_value *x = pooled_input(n);
    store(n, reduce(n->e, TN_REDUCE_MEAN, x, tn_onnx_axes_from(n->e, x, 2), true), 3);
}

static void lower_concat(tn_onnx_node *n) {
    const size_t count = (n->input_count - 2) / 3;
    tn_value **parts = tn_onnx_scratch(n->reader, count, sizeof *parts);
    if (!parts)
        return;
    for (size_t i = 0; i < count; i++)
        parts[i] = real_input(n, 2 + 3 * i, 1);
    const tn_axis_attrs attrs = {tn_onnx_axis(n, "axis", 0)};
    store(n, tn_emit(n->e, TN_OP_CONCAT, &attrs, NULL, parts, count), 0);
}

static void lower_gemm(tn_onnx_node *n) {
    enum {
        A,
        A_SCALE,
        A_ZERO,
        B,
        B_SCALE,
        B_ZERO,
        BIAS,
        Y_SCALE
    };
    tn_emitter *e = n->e;
    tn_value *a = real_input(n, A, 1);
    tn_value *b = real_input(n, B, !tn_onnx_flag(n, "transB", false));
    tn_value *bias = tn_onnx_optional(n, BIAS);
    if (bias && tn_onnx_ok(n->reader)) {
        tn_value *scale = BY_NUMBER(e, MUL, BINARY(e, MUL, n->in[A_SCALE], n->in[B_SCALE]),
                                    tn_onnx_float(n, "alpha", 1));
        bias = BINARY(e, MUL, cast(e, tn_onnx_plain(e, bias), TN_F32), scale);
    }
    n->out[0] = tn_onnx_gemm(n, a, b, bias);
    if (n->in[Y_SCALE])
        store(n, n->out[0], Y_SCALE);
}

tn_value *tn_onnx_scaled_product(tn_emitter *e, tn_value *const a[3], tn_value *const b[3],
                                 tn_value *bias) {
    tn_value *sums = TN_EMIT(e, MAT_MUL_INTEGER, NULL, a[0], b[0], a[2], b[2]);
    return add_optional(e, BINARY(e, MUL, cast(e, sums, a[1]->dtype), BINARY(e, MUL, a[1], b[1])),
                        bias);
}

static void lower_mat_mul_to_float(tn_onnx_node *n) {
    tn_value *const a[] = {n->in[0], n->in[2], tn_onnx_optional(n, 4)};
    tn_value *const b[] = {n->in[1], n->in[3], tn_onnx_optional(n, 5)};
    n->out[0] = tn_onnx_scaled_product(n->e, a, b, tn_onnx_optional(n, 6));
}

static void lower_dynamic_mat_mul(tn_onnx_node *n) {
    tn_value *a[3];
    tn_emit_node(n->e, TN_OP_DYNAMIC_QUANTIZE, NULL, n->in, 1, a, 3, NULL);
    n->out[0] = tn_onnx_scaled_product(n->e, a, tn_onnx_inputs(n, 4) + 1, tn_onnx_optional(n, 4));
}

/* Runs in float on the weights' real values, as a hybrid layer does. They are stored transposed,
 * with a scale for each direction or for each of its columns. */
static void lower_dynamic_lstm(tn_onnx_node *n) {
    enum {
        FIRST_SCALE = 8
    };
    tn_emitter *e = n->e;
    for (size_t i = 0; i < 2; i++) {
        tn_value *by_columns = TN_EMIT_INTS(e, 0, 1, -1);
        const tn_onnx_scaling scaling = {
            regroup(e, tn_onnx_required(n, FIRST_SCALE + 2 * i), by_columns),
            regroup(e, tn_onnx_required(n, FIRST_SCALE + 2 * i + 1), by_columns)};
        n->in[1 + i] = BINARY(e, TRANSPOSE, tn_onnx_dequantize(n, n->in[1 + i], scaling, TN_F32),
                              TN_EMIT_INTS(e, 0, 2, 1));
    }
    tn_onnx_lower_recurrent(n);
}

/* ---- Weights in blocks ---- */

/* Whether a constant of bytes holds exactly these rows of elements, each padded to a whole byte. */
static bool holds_rows(const tn_value *value, int64_t rows, int64_t columns, int64_t bits) {
    int64_t bytes = 0;
    return tn_is_constant(value) && value->dtype == TN_U8 &&
           tn_checked_mul(rows, (columns * bits + 7) / 8, &bytes) &&
           tn_shape_count(&value->shape) == bytes;
}

/* Sets the zero points from packed rows. Without any, each is the middle of the range. */
static void read_zero_points(tn_emitter *e, tn_quantization *quant, const tn_value *packed,
                             size_t blocks, tn_dtype dtype) {
    const bool padded = dtype == TN_U4 && blocks % 2;
    quant->zero_point_type = padded ? TN_U8 : dtype;
    if (packed && !padded) {
        quant->zero_points = packed->data;
        return;
    }
    const tn_shape shape = {1, {(int64_t)quant->count}};
    const size_t size = (size_t)tn_shape_bytes(&shape, quant->zero_point_type);
    uint8_t *points = tn_emit_alloc(e, size, 1);
    const uint8_t middle = padded ? 8 : dtype == TN_U4 ? 0x88 : 0x80;
    for (size_t i = 0; points && i < size; i++)
        points[i] = packed ? (uint8_t)tn_load_integer(TN_U4, packed->data, i + i / blocks) : middle;
    quant->zero_points = points;
}

static void lower_mat_mul_n_bits(tn_onnx_node *n) {
    enum {
        A,
        WEIGHTS,
        SCALES,
        ZERO_POINTS,
        GROUP_INDICES,
        BIAS
    };
    tn_emitter *e = n->e;
    const int64_t depth = tn_onnx_size(n, "K");
    const int64_t rows = tn_onnx_size(n, "N");
    const int64_t block_size = tn_onnx_size(n, "block_size");
    const int64_t bits = tn_onnx_int(n, "bits", 4);
    const int64_t blocks = (depth + block_size - 1) / block_size;
    const tn_value *scales = n->in[SCALES];
    const tn_value *zero_points = tn_onnx_optional(n, ZERO_POINTS);
    tn_onnx_dismiss(n, "accuracy_level");            /* the least precision that would do */
    tn_onnx_allow_default(n, "weight_prepacked", 0); /* the other layouts are a GPU's */
    if ((bits != 4 && bits != 8) || n->in[GROUP_INDICES] || !tn_is_constant(n->in[WEIGHTS]) ||
        !tn_is_constant(scales) || (zero_points && zero_points->dtype != TN_U8))
        tn_onnx_unsupported(n, "only constant weights of 4 or 8 bits are supported, with integer "
                               "zero points and no g_idx");
    else if (block_size % 2 || !holds_rows(n->in[WEIGHTS], rows, blocks * block_size, bits) ||
             tn_shape_count(&scales->shape) != rows * blocks ||
             (zero_points && !holds_rows(zero_points, rows, blocks, bits)))
        tn_onnx_invalid(n, "its weights, scales and zero points do not fit K, N and block_size");
    tn_quantization *quant = tn_emit_alloc(e, 1, sizeof *quant);
    if (!quant)
        return;
    const tn_type type = {bits == 4 ? TN_U4 : TN_U8, .shape = {2, {rows, blocks * block_size}},
                          quant};
    *quant = (tn_quantization){tn_onnx_scales(e, scales), .count = tn_value_count(scales),
                               .axis = 1, .block_size = (int32_t)block_size};
    read_zero_points(e, quant, zero_points, (size_t)blocks, type.dtype);

    tn_value *a = cast(e, n->in[A], TN_F32);
    if (depth % block_size) { /* the last block is padded, so pad the input to match */
        tn_value *shape =
            CONCAT(e, 0, dims_of(e, a, 0, -1), TN_EMIT_INTS(e, blocks * block_size - depth));
        a = CONCAT(e, -1, a, BINARY(e, EXPAND, number_like(e, a, 0), shape));
    }
    tn_value *y = TN_EMIT(e, MAT_MUL, &(tn_mat_mul_attrs){.transpose_b = true}, a,
                          tn_onnx_view_constant(e, n->in[WEIGHTS], &type, 0),
                          cast(e, tn_onnx_optional(n, BIAS), TN_F32));
    n->out[0] = cast(e, y, n->in[A]->dtype);
}

/* Makes each byte of the last axis two numbers, the low half first. */
static tn_value *unpack_halves(tn_emitter *e, tn_value *bytes) {
    tn_value *halves = TN_EMIT(e, BITCAST, &(tn_cast_attrs){TN_U4}, bytes);
    tn_value *length = BY_NUMBER(e, MUL, dims_of(e, bytes, -1, INT64_MAX), 2);
    return reshape(e, cast(e, halves, TN_U8), CONCAT(e, 0, dims_of(e, bytes, 0, -1), length));
}

/* Only the gathered rows are dequantized. */
static void lower_gather_blocks(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int32_t rank = tn_onnx_rank(n, n->in[0]);
    const int64_t bits = tn_onnx_int(n, "bits", 4);
    if (tn_axis_resolve(tn_onnx_axis(n, "gather_axis", 0), rank) != 0 || rank < 2 ||
        tn_axis_resolve(tn_onnx_axis(n, "quantize_axis", 1), rank) != rank - 1 ||
        (bits != 4 && bits != 8))
        tn_onnx_unsupported(n, "only rows of 4 or 8 bits, with blocks along them, are supported");
    tn_value *rows = gather(e, n->in[0], n->in[1], 0);
    tn_onnx_scaling scaling = {gather(e, n->in[2], n->in[1], 0),
                               tn_onnx_optional(n, 3) ? gather(e, n->in[3], n->in[1], 0) : NULL, -1,
                               tn_onnx_has(n, "block_size") ? tn_onnx_size(n, "block_size") : 128};
    const bool packed = rows->dtype == TN_U8 && bits == 4;
    if (packed && scaling.zero_point)
        scaling.zero_point = unpack_halves(e, scaling.zero_point);
    if (rows->dtype == TN_U8 && !scaling.zero_point)
        scaling.zero_point = number_like(e, rows, packed ? 8 : 128);
    n->out[0] =
        tn_onnx_dequantize(n, packed ? unpack_halves(e, rows) : rows, scaling, n->in[2]->dtype);
}

const tn_onnx_operator tn_onnx_microsoft_quantized_operators[] = {
    {"DequantizeLinear", tn_onnx_lower_dequantize, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"DynamicQuantizeLSTM", lower_dynamic_lstm, 3, TN_OP_LSTM},
    {"DynamicQuantizeMatMul", lower_dynamic_mat_mul, 3},
    {"GatherBlockQuantized", lower_gather_blocks, 3},
    {"MatMulIntegerToFloat", lower_mat_mul_to_float, 4},
    {"MatMulNBits", lower_mat_mul_n_bits, 3},
    {"QGemm", lower_gemm, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearAdd", lower_binary, 2, TN_OP_ADD, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearAveragePool", lower_average_pool, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearConcat", lower_concat, 5, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearGlobalAveragePool", lower_global_average_pool, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearLeakyRelu", lower_leaky_relu, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearMul", lower_binary, 2, TN_OP_MUL, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearSigmoid", lower_sigmoid, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearSoftmax", lower_softmax, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QuantizeLinear", tn_onnx_lower_quantize, 2},
    {0},
};
