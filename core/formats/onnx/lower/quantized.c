/* Quantization. Constant scales become the quantization of a value, which integer kernels and the
 * passes understand. With any others the arithmetic is spelled out. */
#include "base/number.h"
#include "formats/onnx/formula.h"
#include "formats/onnx/lower/shared.h"
#include "tenon/geometry.h"

#include <math.h>

const float *tn_onnx_scales(tn_emitter *e, const tn_value *constant) {
    tn_emit_spend(e, tn_value_count(constant)); /* any number of nodes may check the same ones */
    if (constant->dtype == TN_F32 && !constant->storage &&
        (uintptr_t)constant->data % _Alignof(float) == 0)
        return constant->data;
    const size_t count = tn_value_count(constant);
    float *scales = tn_emit_alloc(e, count, sizeof *scales);
    for (size_t i = 0; scales && i < count; i++)
        scales[i] = (float)tn_load_number(constant->dtype, constant->data, i);
    return scales;
}

/* NULL if all are 0. */
static const void *zero_points(tn_emitter *e, const tn_value *constant) {
    for (size_t i = 0; constant && i < tn_value_count(constant); i++) {
        if (tn_value_integer(constant, i) != 0) {
            void *copy = constant->storage ? tn_emit_alloc(e, tn_value_bytes(constant), 1) : NULL;
            return copy ? memcpy(copy, constant->data, tn_value_bytes(constant)) : constant->data;
        }
    }
    return NULL;
}

/* The scaling as the quantization of a value of this rank; NULL if it cannot be one. */
static const tn_quantization *quantization(tn_emitter *e, tn_onnx_scaling s, int32_t rank) {
    if (!tn_is_constant(s.scale) || !tn_dtype_is_float(s.scale->dtype) || s.scale->dtype == TN_F64)
        return NULL;
    const size_t count = tn_value_count(s.scale);
    if (s.zero_point && (!tn_is_constant(s.zero_point) || tn_value_count(s.zero_point) != count ||
                         !tn_dtype_is_integer(s.zero_point->dtype)))
        return NULL;
    const bool has_axis =
        s.axis >= -rank && s.axis < rank && (s.block_size || s.scale->shape.rank == 1);
    if (count == 0 || (count > 1 && !has_axis))
        return NULL;
    const float *scales = tn_onnx_scales(e, s.scale);
    tn_quantization *quant = tn_emit_alloc(e, 1, sizeof *quant);
    if (!quant)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(scales[i]) || (count == 1 && scales[i] <= 0))
            return NULL;
    *quant = (tn_quantization){scales, zero_points(e, s.zero_point), count,
                               s.zero_point ? s.zero_point->dtype : TN_I32};
    if (count > 1) {
        quant->axis = tn_axis_resolve(s.axis, rank);
        quant->block_size = (int32_t)s.block_size;
    }
    return quant;
}

/* The same stored numbers, carrying `quant`. */
static tn_value *attach(tn_emitter *e, tn_value *x, const tn_quantization *quant) {
    if (tn_quantization_equal(x->quant, quant))
        return x;
    const tn_type type = {x->dtype, x->kind, x->shape, quant};
    if (tn_is_constant(x))
        return tn_onnx_view_constant(e, x, &type, 0);
    return TN_EMIT_AS(e, BITCAST, &(tn_cast_attrs){x->dtype}, &type, x);
}

/* A scale or a zero point as `dtype`, in a shape that broadcasts to x. */
static tn_value *spread(tn_emitter *e, tn_value *parameter, tn_dtype dtype, tn_value *x,
                        tn_onnx_scaling s) {
    parameter = cast(e, tn_onnx_plain(e, parameter), dtype);
    if (parameter->shape.rank <= 1 && tn_shape_count(&parameter->shape) == 1)
        return as_scalar(e, parameter);
    if (s.block_size) {
        tn_value *places = count_to(e, length_of(e, x, s.axis));
        return gather(e, parameter, BY_NUMBER(e, DIV, places, (double)s.block_size), s.axis);
    }
    const bool is_vector = parameter->shape.rank == 1 || parameter->shape.rank == TN_UNKNOWN;
    return is_vector ? tn_onnx_along_axis(e, parameter, x, s.axis) : parameter;
}

static tn_value *without_zero_point(tn_emitter *e, tn_value *x, tn_onnx_scaling s, tn_dtype dtype) {
    x = cast(e, tn_onnx_plain(e, x), dtype);
    return s.zero_point ? BINARY(e, SUB, x, spread(e, s.zero_point, dtype, x, s)) : x;
}

/* Rounds a float that counts steps, and stores it. The cast saturates. */
static tn_value *store_steps(tn_emitter *e, tn_value *steps, tn_onnx_scaling s, tn_dtype dtype) {
    steps = cast(e, UNARY(e, ROUND, steps), TN_F32);
    if (s.zero_point)
        steps = BINARY(e, ADD, steps, spread(e, s.zero_point, TN_F32, steps, s));
    return cast(e, steps, dtype);
}

static tn_dtype division_type(const tn_onnx_node *n, tn_onnx_scaling s) {
    return tn_onnx_dtype_attribute(n, "precision",
                                   tn_dtype_is_float(s.scale->dtype) ? s.scale->dtype : TN_F32);
}

tn_value *tn_onnx_quantize(const tn_onnx_node *n, tn_value *x, tn_onnx_scaling scaling,
                           tn_dtype dtype) {
    tn_emitter *e = n->e;
    const tn_dtype precision = division_type(n, scaling);
    x = cast(e, tn_onnx_plain(e, x), precision);
    const tn_type type = {
        dtype, .quant = precision == TN_F32 ? quantization(e, scaling, x->shape.rank) : NULL};
    if (type.quant)
        return TN_EMIT_AS(e, QUANTIZE, NULL, &type, x);
    tn_value *steps = BINARY(e, DIV, x, spread(e, scaling.scale, precision, x, scaling));
    return store_steps(e, steps, scaling, dtype);
}

tn_value *tn_onnx_dequantize(const tn_onnx_node *n, tn_value *x, tn_onnx_scaling scaling,
                             tn_dtype dtype) {
    tn_emitter *e = n->e;
    const tn_quantization *quant =
        tn_dtype_is_float(x->dtype) ? NULL : quantization(e, scaling, x->shape.rank);
    if (quant)
        return TN_EMIT_AS(e, DEQUANTIZE, NULL, &(tn_type){dtype}, attach(e, x, quant));
    tn_value *steps = without_zero_point(e, x, scaling, TN_F32);
    return cast(e, BINARY(e, MUL, steps, spread(e, scaling.scale, TN_F32, x, scaling)), dtype);
}

static tn_onnx_scaling linear_scaling(const tn_onnx_node *n) {
    return (tn_onnx_scaling){n->in[1], tn_onnx_optional(n, 2), tn_onnx_axis(n, "axis", 1),
                             tn_onnx_int(n, "block_size", 0) ? tn_onnx_size(n, "block_size") : 0};
}

static tn_value *quantize_narrow(const tn_onnx_node *n, const tn_onnx_narrow *type) {
    tn_emitter *e = n->e;
    const tn_onnx_scaling s = linear_scaling(n);
    if (type->encoding == TN_ONNX_TWO_BITS) {
        const int least = type->storage == TN_I4 ? -2 : 0;
        tn_value *steps =
            cast(e, tn_onnx_plain(e, tn_onnx_quantize(n, n->in[0], s, type->storage)), TN_I8);
        return cast(e, BY_NUMBER(e, MIN, BY_NUMBER(e, MAX, steps, least), least + 3),
                    type->storage);
    }
    const tn_dtype precision = division_type(n, s);
    tn_value *x = cast(e, n->in[0], precision);
    x = BINARY(e, DIV, x, spread(e, s.scale, precision, x, s));
    if (s.zero_point)
        x = BINARY(e, ADD, x, spread(e, s.zero_point, precision, x, s));
    return tn_onnx_encode(e, x, type, tn_onnx_read_rounding(n));
}

void tn_onnx_lower_quantize(tn_onnx_node *n) {
    const tn_value *zero_point = tn_onnx_optional(n, 2);
    tn_onnx_dismiss(n, "saturate"); /* integers always do */
    n->narrow_out[0] = tn_onnx_narrow_attribute(n, "output_dtype", n->narrow_in[2]);
    if (n->narrow_out[0]) {
        n->out[0] = quantize_narrow(n, n->narrow_out[0]);
        return;
    }
    const tn_dtype dtype =
        tn_onnx_dtype_attribute(n, "output_dtype", zero_point ? zero_point->dtype : TN_U8);
    if (zero_point && zero_point->dtype != dtype)
        tn_onnx_invalid(n, "output_dtype is not the type of the zero point");
    n->out[0] = tn_onnx_quantize(n, n->in[0], linear_scaling(n), dtype);
}

void tn_onnx_lower_dequantize(tn_onnx_node *n) {
    n->out[0] = tn_onnx_dequantize(n, n->in[0], linear_scaling(n),
                                   tn_onnx_dtype_attribute(n, "output_dtype", n->in[1]->dtype));
}

static void lower_dynamic_quantize(tn_onnx_node *n) {
    tn_emit_node(n->e, TN_OP_DYNAMIC_QUANTIZE, NULL, n->in, 1, n->out, 3, NULL);
}

static void lower_mat_mul_integer(tn_onnx_node *n) {
    n->out[0] = tn_emit(n->e, TN_OP_MAT_MUL_INTEGER, NULL, NULL, tn_onnx_inputs(n, 4), 4);
}

static void lower_conv_integer(tn_onnx_node *n) {
    n->out[0] =
        tn_onnx_integer_conv(n, n->in[0], tn_onnx_optional(n, 2), n->in[1], tn_onnx_optional(n, 3));
}

/* The operands of QLinearConv and QLinearMatMul. */
enum {
    X,
    X_SCALE,
    X_ZERO,
    W,
    W_SCALE,
    W_ZERO,
    Y_SCALE,
    Y_ZERO,
    BIAS
};

/* Gives x and w their quantization, and y's type its own, if all three are constant and the
 * activations have one scale each. */
static bool attach_all(tn_onnx_node *n, int64_t weight_axis, tn_type *y) {
    tn_emitter *e = n->e;
    tn_value **in = n->in;
    const tn_quantization *x = quantization(e, (tn_onnx_scaling){in[X_SCALE], in[X_ZERO]}, 0);
    const tn_quantization *w =
        quantization(e, (tn_onnx_scaling){in[W_SCALE], in[W_ZERO], weight_axis}, in[W]->shape.rank);
    *y = (tn_type){in[Y_ZERO]->dtype,
                   .quant = quantization(e, (tn_onnx_scaling){in[Y_SCALE], in[Y_ZERO]}, 0)};
    if (!x || !w || !y->quant)
        return false;
    in[X] = attach(e, in[X], x);
    in[W] = attach(e, in[W], w);
    return true;
}

static tn_value *requantize(const tn_onnx_node *n, tn_value *sums, int64_t row_axis,
                            int64_t column_axis) {
    tn_emitter *e = n->e;
    const tn_onnx_scaling rows = {NULL, n->in[Y_ZERO], row_axis};
    const tn_onnx_scaling columns = {.axis = column_axis};
    tn_value *factor = BINARY(e, MUL, spread(e, n->in[X_SCALE], TN_F32, sums, rows),
                              spread(e, n->in[W_SCALE], TN_F32, sums, columns));
    factor = BINARY(e, DIV, factor, spread(e, n->in[Y_SCALE], TN_F32, sums, rows));
    return store_steps(e, BINARY(e, MUL, cast(e, sums, TN_F32), factor), rows,
                       n->in[Y_ZERO]->dtype);
}

static void lower_linear_conv(tn_onnx_node *n) {
    tn_value **in = n->in;
    tn_value *bias = tn_onnx_plain(n->e, tn_onnx_optional(n, BIAS));
    tn_type y;
    if (attach_all(n, 0, &y)) {
        n->out[0] = tn_onnx_conv(n, in[X], in[W], bias, &y);
        return;
    }
    tn_value *sums = tn_onnx_integer_conv(n, in[X], in[X_ZERO], in[W], in[W_ZERO]);
    if (bias)
        sums = BINARY(n->e, ADD, sums, tn_onnx_along_axis(n->e, bias, sums, 1));
    n->out[0] = requantize(n, sums, 1, 1);
}

static void lower_linear_mat_mul(tn_onnx_node *n) {
    tn_emitter *e = n->e;
    tn_value **in = n->in;
    tn_type y;
    if (attach_all(n, -1, &y)) {
        n->out[0] = TN_EMIT_AS(e, MAT_MUL, NULL, &y, in[X], in[W]);
        return;
    }
    tn_value *sums = TN_EMIT(e, MAT_MUL_INTEGER, NULL, tn_onnx_plain(e, in[X]),
                             tn_onnx_plain(e, in[W]), in[X_ZERO], in[W_ZERO]);
    n->out[0] = requantize(n, sums, -2, -1);
}

const tn_onnx_operator tn_onnx_quantized_operators[] = {
    {"ConvInteger", lower_conv_integer, 2},
    {"DequantizeLinear", tn_onnx_lower_dequantize, 2, 0,
     TN_ONNX_SEES_QUANTIZATION | TN_ONNX_DECODES},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 1},
    {"MatMulInteger", lower_mat_mul_integer, 2},
    {"QLinearConv", lower_linear_conv, 8, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QLinearMatMul", lower_linear_mat_mul, 8, 0, TN_ONNX_SEES_QUANTIZATION},
    {"QuantizeLinear", tn_onnx_lower_quantize, 2, 0, TN_ONNX_DECODES},
    {0},
};
