/* FilterGradient and ClipGradient. */
#include "interpreter/network/network.h"
#include "interpreter/network/taps.h"

/* Adds one pair of pixels to the gradient of one tap. */
static void add_products(const tn_filter *f, const float *x, const float *dy, float *tap) {
    for (int64_t group = 0; group < f->groups; group++) {
        const float *outputs = dy + group * f->outputs;
        for (int64_t i = 0; i < f->inputs; i++) {
            const float input = x[group * f->inputs + i];
            float *sums = tap + group * f->group_stride + i * f->input_stride;
            for (int64_t o = 0; o < f->outputs; o++)
                sums[o] += input * outputs[o];
        }
    }
}

tn_status tn_run_filter_gradient(const tn_kernel_call *k) {
    const tn_value *x = k->inputs[0], *dy = k->inputs[1], *result = k->outputs[0];
    const tn_filter f = tn_filter_resolve(k->attrs, &result->shape);
    const tn_window window = tn_window_resolve(k->node, &x->shape, &result->shape, &dy->shape);
    const int64_t inputs = f.groups * f.inputs, outputs = f.groups * f.outputs;
    float *sums = memset(result->data, 0, tn_value_bytes(result));
    int64_t work = 0;
    for (int64_t pixel = 0; pixel < tn_shape_count(&dy->shape) / outputs; pixel++) {
        for (tn_tap_cursor t = tn_tap_cursor_of(&window, false, pixel); tn_tap_cursor_next(&t);) {
            add_products(&f, (const float *)x->data + t.pixel * inputs,
                         (const float *)dy->data + pixel * outputs, sums + t.tap * f.tap_stride);
            TN_TRY(tn_pace(k, &work, f.tap_stride));
        }
    }
    return TN_OK;
}

tn_status tn_run_clip_gradient(const tn_kernel_call *k) {
    const tn_clip_attrs *attrs = k->attrs;
    const float *y = k->inputs[0]->data, *dy = k->inputs[1]->data;
    float *dx = k->outputs[0]->data;
    for (size_t i = 0, count = tn_value_count(k->outputs[0]); i < count; i++)
        dx[i] = y[i] > attrs->min && y[i] < attrs->max ? dy[i] : 0;
    return TN_OK;
}
