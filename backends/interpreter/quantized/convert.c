/* Operators that change how numbers are stored, and nothing else about them. */
#include "common/loops.h"
#include "common/quant/dynamic.h"
#include "common/quant/unary.h"
#include "common/weights.h"
#include "interpreter/quantized/kernels.h"

bool tn_quantized_quantize_accepts(const tn_node *node) {
    const tn_value *output = node->outputs[0];
    return tn_weights_readable(node->inputs[0]) && output->quant &&
           tn_dtype_is_integer(output->dtype) && tn_dtype_describe(output->dtype)->bits <= 32;
}

/* Which of a value's scales the element at a flat index has. */
static size_t scale_index(const tn_value *value, size_t index) {
    const tn_quantization *quant = value->quant;
    if (quant->count == 1)
        return 0;
    const int32_t axis = tn_axis_resolve(quant->axis, value->shape.rank);
    const size_t inner = tn_dims_product(&value->shape, axis + 1, value->shape.rank);
    const size_t length = (size_t)value->shape.dims[axis];
    const size_t position = index / inner % length;
    if (quant->block_size == 0)
        return position;
    const size_t block = (size_t)quant->block_size;
    const size_t blocks = (length + block - 1) / block;
    return (index / inner / length * blocks + position / block) * inner + index % inner;
}

tn_status tn_quantized_quantize(const tn_kernel_call *k) {
    tn_value *y = k->outputs[0];
    for (size_t i = 0, count = tn_value_count(y); i < count; i++) {
        float real;
        tn_weights_read(k->inputs[0], (int64_t)i, 1, 1, &real);
        const tn_affine affine = tn_affine_at(y, scale_index(y, i));
        tn_store(y, i, tn_quantize(&affine, real, k->node->rounding));
    }
    return TN_OK;
}

bool tn_quantized_dequantize_accepts(const tn_node *node) {
    const tn_dtype output = node->outputs[0]->dtype;
    return (node->inputs[0]->quant || tn_dtype_is_block(node->inputs[0]->dtype)) &&
           tn_dtype_is_float(output) && output != TN_F64;
}

tn_status tn_quantized_dequantize(const tn_kernel_call *k) {
    tn_weights_read(k->inputs[0], 0, 1, (int64_t)tn_value_count(k->inputs[0]), k->outputs[0]->data);
    return TN_OK;
}

tn_status tn_quantized_gather(const tn_kernel_call *k) {
    const tn_gather_attrs *attrs = k->attrs;
    const tn_shape *shape = &k->inputs[0]->shape;
    const tn_value *indices = k->inputs[1];
    const int32_t axis = tn_axis_resolve(attrs->axis, shape->rank);
    const int32_t batch_dims = tn_axis_resolve(attrs->batch_dims, indices->shape.rank);
    const size_t per_batch = tn_dims_product(shape, batch_dims, axis);
    const size_t picks = tn_dims_product(&indices->shape, batch_dims, indices->shape.rank);
    const int64_t inner = (int64_t)tn_dims_product(shape, axis + 1, shape->rank);
    const int64_t length = shape->dims[axis];
    float *to = k->outputs[0]->data;
    for (size_t outer = 0, count = tn_dims_product(shape, 0, axis); outer < count; outer++)
        for (size_t i = 0; i < picks; i++, to += inner) {
            const int64_t index = tn_value_integer(indices, outer / per_batch * picks + i);
            if (index < -length || index >= length)
                return TN_KERNEL_FAIL(k, "index %lld is out of range for an axis of length %lld",
                                      (long long)index, (long long)length);
            const int64_t row = (int64_t)outer * length + (index < 0 ? index + length : index);
            tn_weights_read(k->inputs[0], row * inner, 1, inner, to);
        }
    return TN_OK;
}

tn_status tn_quantized_dynamic_quantize(const tn_kernel_call *k) {
    const float *x = k->inputs[0]->data;
    const size_t count = tn_value_count(k->inputs[0]);
    float min = 0;
    float max = 0;
    for (size_t i = 0; i < count; i++) {
        min = x[i] < min ? x[i] : min;
        max = x[i] > max ? x[i] : max;
    }
    const tn_affine affine = tn_affine_spanning(min, max);
    for (size_t i = 0; i < count; i++)
        tn_store(k->outputs[0], i, tn_quantize(&affine, x[i], TN_ROUNDING_HALF_EVEN));
    *(float *)k->outputs[1]->data = affine.scale;
    tn_store(k->outputs[2], 0, affine.zero_point);
    return TN_OK;
}

/* A Concat that rescales nothing is plain movement. */
bool tn_quantized_concat_accepts(const tn_node *node) {
    if (!tn_is_per_tensor(node->outputs[0]))
        return false;
    const tn_affine output = tn_affine_of(node->outputs[0]);
    bool rescales = false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || !tn_is_per_tensor(node->inputs[i]))
            return false;
        const tn_affine input = tn_affine_of(node->inputs[i]);
        rescales |= !tn_affine_same(&input, &output);
    }
    return rescales;
}

tn_status tn_quantized_concat(const tn_kernel_call *k) {
    tn_value *y = k->outputs[0];
    const int32_t rank = y->shape.rank;
    const int32_t axis = tn_axis_resolve(((const tn_axis_attrs *)k->attrs)->axis, rank);
    const size_t row = tn_dims_product(&y->shape, axis, rank);
    size_t start = 0;
    for (size_t input = 0; input < k->node->input_count; input++) {
        const tn_value *x = k->inputs[input];
        const tn_unary unary = tn_unary_of_concat(k->node, input);
        const bool copies = tn_affine_same(&unary.input, &unary.output);
        const size_t part = tn_dims_product(&x->shape, axis, x->shape.rank);
        for (size_t i = 0, count = tn_value_count(x); i < count; i++)
            tn_store(y, i / part * row + start + i % part,
                     copies ? tn_stored(x, i) : unary.apply(&unary, tn_stored(x, i)));
        start += part;
    }
    return TN_OK;
}
