#include "common/quant/affine.h"
#include "interpreter/mobile/mobile.h"

enum {
    INPUT,
    FEATURE_WEIGHTS,
    TIME_WEIGHTS,
    STATE,
    BIAS
};

/* The product of `count` elements of `a` and of `b`, less b's zero point. The sum wraps. */
static uint32_t dot(const tn_value *a, size_t a_start, const tn_value *b, size_t b_start,
                    int64_t zero_point, size_t count) {
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)(tn_stored_get(a->dtype, a->data, a_start + i) *
                          (tn_stored_get(b->dtype, b->data, b_start + i) - zero_point));
    return sum;
}

/* Drops each filter's oldest feature, and adds its newest. */
static void advance_state(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[INPUT], *weights = k->inputs[FEATURE_WEIGHTS];
    const tn_value *last = k->inputs[STATE];
    const size_t filters = (size_t)weights->shape.dims[0], depth = (size_t)weights->shape.dims[1];
    const size_t memory = (size_t)k->inputs[TIME_WEIGHTS]->shape.dims[1];
    const tn_affine input = tn_affine_of(x), state = tn_affine_of(last);
    const tn_multiplier to_state =
        tn_multiplier_from(input.scale * tn_affine_of(weights).scale / state.scale);
    for (size_t i = 0; i < tn_value_count(last); i++) {
        const size_t row = i / memory;
        int32_t stored;
        if ((i + 1) % memory != 0) {
            stored = tn_stored_get(last->dtype, last->data, i + 1);
        } else {
            const uint32_t feature = dot(weights, row % filters * depth, x, row / filters * depth,
                                         input.zero_point, depth);
            stored = tn_affine_offset(&state, tn_rescale((int32_t)feature, to_state));
        }
        tn_stored_set(last->dtype, k->outputs[1]->data, i, stored);
    }
}

tn_status tn_run_integer_svdf(const tn_kernel_call *k) {
    const tn_value *weights = k->inputs[TIME_WEIGHTS], *bias = tn_kernel_input(k, BIAS);
    tn_value *y = k->outputs[0];
    const size_t units = (size_t)y->shape.dims[1];
    const size_t span = (size_t)(((const tn_svdf_attrs *)k->attrs)->rank * weights->shape.dims[1]);
    const tn_affine state = tn_affine_of(k->inputs[STATE]), output = tn_affine_of(y);
    const tn_multiplier to_output =
        tn_multiplier_from(state.scale * tn_affine_of(weights).scale / output.scale);
    advance_state(k);
    for (size_t i = 0; i < tn_value_count(y); i++) {
        const uint32_t sum =
            dot(weights, i % units * span, k->outputs[1], i * span, state.zero_point, span) +
            (bias ? (uint32_t)tn_value_integer(bias, i % units) : 0);
        tn_stored_set(y->dtype, y->data, i,
                      tn_affine_offset(&output, tn_rescale((int32_t)sum, to_output)));
    }
    return TN_OK;
}
