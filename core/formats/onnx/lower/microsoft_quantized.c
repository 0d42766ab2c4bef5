/* The quantized operators of the com.microsoft domain. Most are spelled as a float operator between
 * Dequantize and Quantize, which the passes fuse. */
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"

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

static void lower_where(tn_onnx_node *n) {
    store(n, choose(n->e, n->in[0], real_input(n, 1, 1), real_input(n, 4, 1)), 7);
}

enum {
    AVERAGE_POOL,
    GLOBAL_AVERAGE_POOL,
    CONV,
    MAX_POOL
};

/* The input and the result may have their channels last. Weights never do. */
static void lower_spatial(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    const int32_t rank = n->in[0]->shape.rank;
    const bool channels_last = n->variant == MAX_POOL || tn_onnx_flag(n, "channels_last", false);
    if (channels_last)
        n->in[0] = tn_onnx_channels_first(e, n->in[0], rank);
    if (n->variant == AVERAGE_POOL)
        store(n, tn_onnx_average_pool(n, real_input(n, 0, 1)), 3);
    else if (n->variant == GLOBAL_AVERAGE_POOL)
        store(
            n,
            reduce(e, TN_REDUCE_MEAN, real_input(n, 0, 1), tn_onnx_axes_from(e, n->in[0], 2), true),
            3);
    else
        tn_onnx_lower_as(n, n->variant == CONV ? "QLinearConv" : "MaxPool");
    if (channels_last && tn_onnx_ok(n->reader))
        n->out[0] = tn_onnx_channels_last(e, n->out[0], rank);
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

const tn_onnx_operator tn_onnx_microsoft_quantized_operators[] = {
    {"DequantizeLinear", tn_onnx_lower_dequantize, 2, 0,
     TN_ONNX_SEES_QUANTIZATION | TN_ONNX_DECODES},
    {"DynamicQuantizeLSTM", tn_onnx_lower_recurrent, 3, TN_OP_LSTM},
    {"DynamicQuantizeMatMul", lower_dynamic_mat_mul, 3},
    {"MatMulIntegerToFloat", lower_mat_mul_to_float, 4},
    {"NhwcMaxPool", lower_spatial, 1, MAX_POOL, TN_ONNX_MOVES},
    {"QGemm", lower_gemm, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearAdd", lower_binary, 2, TN_OP_ADD, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearAveragePool", lower_spatial, 2, AVERAGE_POOL, TN_ONNX_MOVES},
    {"QLinearConcat", lower_concat, 5, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearConv", lower_spatial, 8, CONV, TN_ONNX_MOVES},
    {"QLinearGlobalAveragePool", lower_spatial, 2, GLOBAL_AVERAGE_POOL, TN_ONNX_MOVES},
    {"QLinearLeakyRelu", lower_leaky_relu, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearMul", lower_binary, 2, TN_OP_MUL, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearSigmoid", lower_sigmoid, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearSoftmax", lower_softmax, 2, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearWhere", lower_where, 9, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QuantizeLinear", tn_onnx_lower_quantize, 2, 0, TN_ONNX_DECODES},
    {0},
};
