#include "common/loops.h"
#include "common/quant/binary.h"
#include "common/quant/unary.h"
#include "interpreter/quantized/kernels.h"

tn_status tn_quantized_unary(const tn_kernel_call *k) {
    const tn_unary unary = tn_unary_of(k->node);
    for (size_t i = 0, count = tn_value_count(k->outputs[0]); i < count; i++)
        tn_store(k->outputs[0], i, unary.apply(&unary, tn_stored(k->inputs[0], i)));
    return TN_OK;
}

tn_status tn_quantized_binary(const tn_kernel_call *k) {
    const tn_value *a = k->inputs[0];
    const tn_value *b = k->inputs[1];
    tn_value *y = k->outputs[0];
    const tn_binary binary = tn_binary_of(k->node);
    tn_loops loops;
    tn_loops_broadcast(&loops, &y->shape, (const tn_shape *[]){&a->shape, &b->shape}, 2);
    const tn_loop *row = tn_loops_row(&loops);
    size_t to = 0;
    tn_cursor at;
    for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops))
        for (ptrdiff_t i = 0; i < row->count; i++)
            tn_store(y, to++,
                     binary.apply(&binary, tn_stored(a, at.offsets[0] + i * row->strides[0]),
                                  tn_stored(b, at.offsets[1] + i * row->strides[1])));
    return TN_OK;
}

bool tn_quantized_add_n_accepts(const tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i] || !tn_is_per_tensor(node->inputs[i]))
            return false;
    return tn_is_per_tensor(node->outputs[0]);
}

size_t tn_quantized_add_n_scratch(const tn_kernel_call *k) {
    return tn_value_count(k->outputs[0]) * sizeof(float);
}

tn_status tn_quantized_add_n(const tn_kernel_call *k) {
    tn_value *y = k->outputs[0];
    float *sums = k->scratch;
    memset(sums, 0, tn_quantized_add_n_scratch(k));
    for (size_t input = 0; input < k->node->input_count; input++) {
        const tn_value *x = k->inputs[input];
        const tn_affine affine = tn_affine_of(x);
        tn_loops loops;
        tn_loops_broadcast(&loops, &y->shape, (const tn_shape *[]){&x->shape}, 1);
        const tn_loop *row = tn_loops_row(&loops);
        float *sum = sums;
        tn_cursor at;
        for (tn_cursor_start(&at, &loops, 0); at.rows_left > 0; tn_cursor_next(&at, &loops))
            for (ptrdiff_t i = 0; i < row->count; i++)
                *sum++ += tn_dequantize(&affine, tn_stored(x, at.offsets[0] + i * row->strides[0]));
    }
    const tn_affine output = tn_affine_of(y);
    for (size_t i = 0, count = tn_value_count(y); i < count; i++)
        tn_store(y, i, tn_quantize(&output, sums[i], k->node->rounding));
    return TN_OK;
}
