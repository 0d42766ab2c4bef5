#include "ops/layer.h"

tn_status tn_layer_check_one_scale(const tn_configure *c, const char *what, const tn_value *value) {
    if (value && value->quant && value->quant->count != 1)
        return tn_invalid(c, "%s must have one scale, not %zu", what, value->quant->count);
    return TN_OK;
}

tn_status tn_layer_check_float(const tn_configure *c, const char *what, const tn_value *value) {
    if (value && !tn_dtype_is_float(value->dtype))
        return tn_invalid(c, "%s must be of a float type, not %s", what,
                          tn_dtype_name(value->dtype));
    return TN_OK;
}

tn_status tn_layer_check_length(const tn_configure *c, const char *what, const tn_value *value,
                                int64_t count, bool may_be_single) {
    const int64_t actual = value ? tn_shape_count(&value->shape) : TN_UNKNOWN;
    if (tn_dims_agree(actual, count) || (may_be_single && actual == 1))
        return TN_OK;
    return tn_invalid(c, "%s has %lld elements, but needs %s%lld", what, (long long)actual,
                      may_be_single ? "1 or " : "", (long long)count);
}

tn_status tn_layer_check_spreads(const tn_configure *c, const char *what, const tn_value *value,
                                 const tn_shape *shape) {
    if (!value || !tn_has_rank(value) || shape->rank < 0)
        return TN_OK;
    const int32_t skipped = shape->rank - value->shape.rank;
    bool fits = skipped >= 0;
    for (int32_t axis = 0; fits && axis < value->shape.rank; axis++) {
        const int64_t dim = value->shape.dims[axis];
        fits = dim == 1 || tn_dims_agree(dim, shape->dims[skipped + axis]);
    }
    if (!fits)
        return tn_invalid(c, "%s %pS does not broadcast to %pS", what, (const void *)&value->shape,
                          (const void *)shape);
    return TN_OK;
}

static tn_status check_quantized_bits(const tn_configure *c, const char *what,
                                      const tn_value *value, int least) {
    const int bits = tn_dtype_describe(value->dtype)->bits;
    if (!tn_dtype_is_integer(value->dtype) || bits < least || bits > 16)
        return tn_invalid(c, "quantized %s must be an integer of %d to 16 bits, not %s", what,
                          least, tn_dtype_name(value->dtype));
    return TN_OK;
}

tn_status tn_layer_check_bytes(const tn_configure *c, const char *what, size_t index) {
    const tn_value *operand = tn_in(c, index);
    if (operand->quant || (operand->dtype != TN_I8 && operand->dtype != TN_U8))
        return tn_invalid(c, "%s must be plain i8 or u8", what);
    return tn_check_dtype(c, "a zero point", tn_in(c, 2 + index), operand->dtype);
}

tn_status tn_layer_check_a_bits(const tn_configure *c, int64_t bits) {
    return bits == 0 || bits == 8
               ? TN_OK
               : tn_invalid(c, "a_bits is %lld, and must be 0 or 8", (long long)bits);
}

tn_status tn_layer_check_weights(const tn_configure *c, const char *what, const tn_value *weights) {
    if (c->node->op == TN_OP_MAT_MUL && tn_in(c, 0)->dtype == TN_F32 &&
        (tn_dtype_is_block(weights->dtype) || weights->dtype == TN_F16 ||
         weights->dtype == TN_BF16))
        return TN_OK;
    if (!weights || !weights->quant)
        return tn_check_dtype(c, what, weights, tn_in(c, 0)->dtype);
    TN_TRY(tn_layer_check_float(c, "a plain input with quantized weights", tn_in(c, 0)));
    return check_quantized_bits(c, what, weights, 4);
}

static tn_status check_quantized_form(const tn_configure *c, const char *what,
                                      int32_t channel_axis) {
    const tn_value *x = tn_in(c, 0), *weights = tn_in(c, 1), *bias = tn_in(c, 2);
    const tn_value *y = tn_out(c, 0);
    const tn_quantization *quant = weights->quant;
    if (!quant)
        return tn_invalid(c, "input is quantized, but %s is not", what);
    TN_TRY(check_quantized_bits(c, "input", x, 8));
    TN_TRY(check_quantized_bits(c, what, weights, 4));
    TN_TRY(tn_layer_check_one_scale(c, "input", x));
    TN_TRY(tn_layer_check_one_scale(c, "output", y));
    if (quant->count != 1 && tn_has_rank(weights) &&
        (quant->block_size != 0 || quant->axis != channel_axis))
        return tn_invalid(c, "%s must have one scale, or one for each output channel", what);
    if (bias && (bias->dtype != TN_I64 || tn_dtype_size(x->dtype) != 2))
        TN_TRY(tn_check_dtype(c, "bias", bias, TN_I32));
    if (!y->quant && y->dtype != TN_I32)
        return tn_invalid(c, "input is quantized, so the output must be declared quantized or i32");
    return y->dtype == TN_I32 ? TN_OK : check_quantized_bits(c, "output", y, 8);
}

tn_status tn_layer_check_form(const tn_configure *c, const char *what, int32_t channel_axis) {
    const tn_value *x = tn_in(c, 0), *bias = tn_in(c, 2), *y = tn_out(c, 0);
    TN_TRY(tn_set_output(c, 0, x->quant && y->dtype != TN_DTYPE_NONE ? y->dtype : x->dtype, NULL));
    if (x->quant)
        return check_quantized_form(c, what, channel_axis);
    if (y->quant || (bias && bias->quant))
        return tn_invalid(c, "%s is quantized, but the input is not", y->quant ? "output" : "bias");
    TN_TRY(tn_layer_check_weights(c, what, tn_in(c, 1)));
    return tn_check_dtype(c, "bias", bias, x->dtype);
}
