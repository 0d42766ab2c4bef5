/* Softmax, LogSoftmax and L2Norm, a line along the axis at a time. The fixed-point formulas fix the
 * output's quantization; a node that has another goes through real numbers. */
#include "common/loops.h"
#include "common/quant/softmax.h"
#include "interpreter/quantized/kernels.h"

#include <math.h>

typedef struct line {
    const tn_node *node;
    const tn_value *x;
    tn_value *y;
    tn_affine input, output;
    size_t first, stride, count;
} line;

static int32_t get(const line *l, size_t index) {
    return tn_stored(l->x, l->first + index * l->stride);
}

static void set(const line *l, size_t index, int32_t stored) {
    tn_store(l->y, l->first + index * l->stride, stored);
}

static void for_each_line(const tn_kernel_call *k, int64_t declared_axis,
                          void (*run)(const line *)) {
    const tn_shape *shape = &k->inputs[0]->shape;
    const int32_t axis = tn_axis_resolve(declared_axis, shape->rank);
    line l = {
        .node = k->node,
        .x = k->inputs[0],
        .y = k->outputs[0],
        .input = tn_affine_of(k->inputs[0]),
        .output = tn_affine_of(k->outputs[0]),
        .stride = tn_dims_product(shape, axis + 1, shape->rank),
        .count = (size_t)shape->dims[axis],
    };
    for (size_t i = 0, lines = tn_value_count(l.x) / l.count; i < lines; i++) {
        l.first = i / l.stride * l.stride * l.count + i % l.stride;
        run(&l);
    }
}

static int32_t largest_of(const line *l) {
    int32_t largest = l->input.min;
    for (size_t i = 0; i < l->count; i++)
        largest = get(l, i) > largest ? get(l, i) : largest;
    return largest;
}

static void softmax_of_reals(const line *l) {
    const float scale = ((const tn_softmax_attrs *)l->node->attrs)->beta * l->input.scale;
    float largest = -INFINITY;
    for (size_t i = 0; i < l->count; i++)
        largest = fmaxf(largest, scale * (float)get(l, i));
    float total = 0;
    for (size_t i = 0; i < l->count; i++)
        total += expf(scale * (float)get(l, i) - largest);
    for (size_t i = 0; i < l->count; i++) {
        const float power = scale * (float)get(l, i) - largest;
        const float real = l->node->op == TN_OP_SOFTMAX ? expf(power) / total : power - logf(total);
        set(l, i, tn_quantize(&l->output, real, l->node->rounding));
    }
}

static void softmax_8_bits(const line *l, const tn_softmax *softmax) {
    const int32_t largest = largest_of(l);
    int64_t total = 0;
    for (size_t i = 0; i < l->count; i++)
        total += tn_softmax_term(tn_softmax_weight(softmax, largest - get(l, i)));
    if (l->node->op == TN_OP_LOG_SOFTMAX) {
        const int32_t log_total = tn_fixed_log(tn_saturate(total, 0, INT32_MAX));
        for (size_t i = 0; i < l->count; i++)
            set(l, i, tn_log_softmax_result(softmax, log_total, largest - get(l, i)));
        return;
    }
    const tn_multiplier normalizer = tn_softmax_normalizer(softmax, total);
    for (size_t i = 0; i < l->count; i++) {
        const int32_t weight = tn_softmax_weight(softmax, largest - get(l, i));
        set(l, i, tn_affine_offset(&l->output, tn_rescale(weight, normalizer)));
    }
}

static void softmax_of_whole_weights(const line *l) {
    const int32_t largest = largest_of(l);
    int64_t total = 0;
    for (size_t i = 0; i < l->count; i++)
        total += tn_real_softmax_weight(l->node, largest - get(l, i));
    const float factor = tn_real_softmax_factor(&l->output, total);
    for (size_t i = 0; i < l->count; i++) {
        const float weight = (float)tn_real_softmax_weight(l->node, largest - get(l, i));
        set(l, i, tn_affine_round(&l->output, weight * factor, l->node->rounding));
    }
}

static void softmax_line(const line *l) {
    tn_softmax softmax;
    tn_wide_softmax wide;
    if (tn_softmax_prepare(l->node, &softmax))
        softmax_8_bits(l, &softmax);
    else if (tn_real_softmax_accepts(l->node))
        softmax_of_whole_weights(l);
    else if (tn_wide_softmax_prepare(l->node, &wide))
        tn_wide_softmax_line(&wide, (int16_t *)l->y->data + l->first,
                             (const int16_t *)l->x->data + l->first, l->count, l->stride);
    else
        softmax_of_reals(l);
}

tn_status tn_quantized_softmax(const tn_kernel_call *k) {
    for_each_line(k, ((const tn_softmax_attrs *)k->attrs)->axis, softmax_line);
    return TN_OK;
}

static void l2_norm_line(const line *l) {
    int64_t squares = 0;
    for (size_t i = 0; i < l->count; i++)
        squares += (int64_t)(get(l, i) - l->input.zero_point) * (get(l, i) - l->input.zero_point);
    if (l->node->rounding == TN_ROUNDING_HALF_EVEN || tn_dtype_size(l->x->dtype) != 1 ||
        l->output.scale != 1.0F / 128 || squares > INT32_MAX) {
        const float length = fmaxf(sqrtf((float)squares) * l->input.scale,
                                   ((const tn_norm_attrs *)l->node->attrs)->epsilon);
        for (size_t i = 0; i < l->count; i++)
            set(l, i,
                tn_quantize(&l->output, tn_dequantize(&l->input, get(l, i)) / length,
                            l->node->rounding));
        return;
    }
    /* The factor of 128 goes in before the rounding for u8, and after it for i8. */
    const int32_t early_shift = l->x->dtype == TN_U8 ? 7 : 0;
    tn_multiplier inverse = tn_fixed_inverse_sqrt((int32_t)squares);
    inverse.shift += 7 - early_shift;
    for (size_t i = 0; i < l->count; i++) {
        const int32_t steps = (get(l, i) - l->input.zero_point) * (1 << early_shift);
        set(l, i, tn_affine_offset(&l->output, tn_rescale(steps, inverse)));
    }
}

tn_status tn_quantized_l2_norm(const tn_kernel_call *k) {
    for_each_line(k, ((const tn_norm_attrs *)k->attrs)->axis, l2_norm_line);
    return TN_OK;
}
